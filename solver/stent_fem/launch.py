"""The `stent-fem` simulator: start MPI safely, in this process or on several ranks."""

import gc
import logging
import os
import pickle
import signal
import sys
import tempfile
from pathlib import Path

from patency.errors import KilledError, PatencyError, SetupError, SimulationError
from patency.settings import Settings
from patency.solver.result import Result
from patency.solver.stent.inputs import Parameters
from patency.solver.stent_fem.inputs import Options
from patency.solver.stent_fem.ranks import mpiexec

KILLED = [code for n in (signal.SIGKILL, signal.SIGTERM) for code in (128 + n, -n)]

logger = logging.getLogger("patency.solver")


def keep_mpi_on_this_host() -> None:
    """Left to itself, Open MPI listens on every interface as it starts."""
    os.environ.setdefault("OMPI_MCA_btl", "self,sm")
    os.environ.setdefault("OMPI_MCA_pml", "ob1")
    # Ranks otherwise spin as they wait, which on shared cores starves the one they wait for.
    os.environ.setdefault("OMPI_MCA_mpi_yield_when_idle", "1")


def solve(parameters: Parameters, options: Options) -> Result:
    """Simulate one design, whose geometry has passed `check_geometry`."""
    keep_mpi_on_this_host()
    ranks = Settings.from_environment().ranks
    if ranks > 1:
        return _on_ranks(ranks, parameters, options)
    from mpi4py import MPI

    from patency.solver.stent_fem.run import run

    gc.collect()  # the last run's meshes and factors, too few objects for Python to hurry over
    return run(MPI.COMM_SELF, parameters, options)


def _on_ranks(ranks: int, parameters: Parameters, options: Options) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        job, reply = Path(folder, "job"), Path(folder, "reply")
        job.write_bytes(pickle.dumps((parameters, options, logger.getEffectiveLevel())))
        code = mpiexec(ranks, ["-m", __name__, str(job), str(reply)])
        if not reply.exists():
            if code in KILLED:
                raise KilledError("a rank was killed (out of memory?)")
            kind = SetupError if job.exists() else SimulationError
            raise kind(f"mpiexec ended with exit code {code}; see what it printed")
        outcome: Result | PatencyError = pickle.loads(reply.read_bytes())
    if isinstance(outcome, PatencyError):
        raise outcome
    return outcome


def _as_a_rank(job: Path, reply: Path) -> None:
    from mpi4py import MPI

    from patency.solver.stent_fem.run import run

    comm = MPI.COMM_WORLD
    parameters, options, level = comm.bcast(None if comm.rank else pickle.loads(job.read_bytes()))
    logging.basicConfig(format="%(message)s")
    logger.setLevel(level)
    if comm.rank == 0:
        job.unlink()  # which shows that MPI started
    outcome: Result | PatencyError
    try:
        outcome = run(comm, parameters, options)
    except PatencyError as error:
        outcome = error
    if comm.rank == 0:
        reply.write_bytes(pickle.dumps(outcome))


if __name__ == "__main__":
    _as_a_rank(*map(Path, sys.argv[1:]))
