"""Run Python on several ranks of this host.

Open MPI's launcher listens on every interface, and no setting stops that (open-mpi/ompi#14441).
Where the system allows, it is therefore given a network of its own, with only a loopback.
"""

import fcntl
import logging
import os
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

UNSHARE = ["unshare", "--map-root-user", "--net"]
SIOCSIFFLAGS, IFF_UP = 0x8914, 0x1

logger = logging.getLogger("patency.solver")


def mpiexec(ranks: int, arguments: list[str]) -> int:
    """Returns the exit code. An exception on any rank ends them all."""
    launcher = Path(sys.executable).with_name("mpiexec")  # the one that mpi4py was built for
    # Unbound, since a worker's slots would otherwise all take the same cores.
    options = ["-n", str(ranks), "--bind-to", "none", "--oversubscribe"]
    program = [sys.executable, "-P", "-m", "mpi4py", *arguments]
    if (
        shutil.which(UNSHARE[0])
        and not subprocess.run([*UNSHARE, "true"], capture_output=True).returncode
    ):
        # It is root in name only: outside the namespace it has the caller's rights.
        prefix = [*UNSHARE, sys.executable, "-P", "-m", __name__]
        options.append("--allow-run-as-root")
    else:
        logger.warning("there are no network namespaces here, so mpiexec listens on all interfaces")
        prefix = []
    return subprocess.call([*prefix, str(launcher), *options, *program], stdin=subprocess.DEVNULL)


if __name__ == "__main__":
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    os.execv(sys.argv[1], sys.argv[1:])
