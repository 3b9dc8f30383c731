"""Compiled forms are kept on disk. A compilation that is killed must not block the next."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cffi import VerificationError

from patency.errors import SetupError


@contextmanager
def compiling(comm: Any) -> Iterator[dict[str, object]]:
    """Gives the `jit_options` for forms made within.

    FFCx claims a form by creating its `.c` file, and others then wait for a `.c.cached`, for ever
    if the claimant died. The kernel frees this lock however its holder dies, so to the next
    holder any open claim is a dead one.
    """
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "patency" / "forms"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / "lock").open("w") as lock:
            if comm.rank == 0:  # which compiles for all
                fcntl.flock(lock, fcntl.LOCK_EX)
                for claim in cache.glob("*.c"):
                    if not claim.with_suffix(".c.cached").exists():
                        claim.unlink()
            yield {"cache_dir": cache, "cffi_extra_compile_args": ["-O1", "-g0"]}
    except (OSError, VerificationError, RuntimeError) as error:  # the last, on several ranks
        cause = str(error).partition("\n")[0]
        raise SetupError(f"FEniCSx cannot compile its forms in {cache}: {cause}") from error
