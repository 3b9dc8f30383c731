"""Keep a SQLite home to one host at a time.

On a cluster the default home is on a shared disk. SQLite's processes agree through shared memory,
so two hosts at once would corrupt the database.
"""

import fcntl
import socket
from functools import cache
from pathlib import Path
from typing import IO

from patency.errors import SetupError

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")  # the same in all of a host's containers


@cache
def occupy(folder: Path) -> IO[str]:
    """Hold a lock in `folder`, named after this host, until the process ends."""
    ours = folder / (_BOOT_ID.read_text().strip() if _BOOT_ID.exists() else "local")
    with folder.with_suffix(".lock").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        for theirs in set(folder.iterdir()) - {ours}:
            _remove_or_refuse(theirs)
        ours.write_text(socket.gethostname())
        fcntl.flock(held := ours.open(), fcntl.LOCK_SH)
    return held


def _remove_or_refuse(theirs: Path) -> None:
    with theirs.open("r+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SetupError(
                f"{theirs.parents[1]} is in use on {lock.read().strip()}, and SQLite is safe on "
                "only one host at a time. Run this there, or set another PATENCY_HOME"
            ) from None
    theirs.unlink()
