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
    held = ours.open("a+")
    fcntl.flock(held, fcntl.LOCK_SH)
    if not held.tell():
        print(socket.gethostname(), file=held, flush=True)
    for theirs in set(folder.iterdir()) - {ours}:
        with theirs.open("a+") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                held.close()
                host = theirs.read_text().partition("\n")[0]
                raise SetupError(
                    f"{folder.parent} is in use on {host}, and SQLite is safe on only one host at "
                    "a time. Run this there, or set another PATENCY_HOME or PATENCY_DATABASE_URL"
                ) from None
        theirs.unlink(missing_ok=True)
    return held
