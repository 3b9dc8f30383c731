"""One simulation, on all the ranks of a communicator."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from patency.errors import SimulationError
from patency.solver.result import Array, Result
from patency.solver.stent.inputs import Accuracy, Parameters
from patency.solver.stent.kernels import Step
from patency.solver.stent.march import march
from patency.solver.stent.outputs import History
from patency.solver.stent.refinement import UNRESOLVED, Level, converge
from patency.solver.stent_fem.artery import Artery
from patency.solver.stent_fem.domain import Domain
from patency.solver.stent_fem.fields import Recording
from patency.solver.stent_fem.flows import Flows
from patency.solver.stent_fem.inputs import Options
from patency.solver.stent_fem.meshing import triangulate
from patency.solver.stent_fem.transport import discretise

LEVELS: Mapping[Accuracy, Level] = {
    "draft": Level(resolutions=(1, 2), steps=130, settled=UNRESOLVED),
    "standard": Level(resolutions=(2, 3, 4), steps=180, settled=0.04),
    "fine": Level(resolutions=(3, 4, 6), steps=260, settled=0.02),
    "refined": Level(resolutions=(4, 6, 8), steps=400, settled=0.02),
}
# A sink's layers are sharper than blood leaves them, and it has far fewer nodes to pay for.
SINK_LEVELS: Mapping[Accuracy, Level] = {
    **LEVELS,
    "standard": LEVELS["fine"]._replace(steps=180, settled=0.04),
}
REPORT_EVERY = 10  # steps

logger = logging.getLogger("patency.solver")


def run(comm: Any, parameters: Parameters, options: Options) -> Result:
    artery = Artery.from_inputs(parameters, options)
    level = (LEVELS if artery.blood else SINK_LEVELS)[options.accuracy]
    recordings: list[Recording] = []
    # A solve's work grows about as the cube of its resolution. Most runs need the first two.
    first, second = (resolution**3 for resolution in level.resolutions[:2])

    def solver(resolution: int, times: Array) -> History:
        domain = Domain(comm, _mesh(comm, artery, resolution), artery.model.geometry.lumen_radius)
        flows = Flows.solve(domain, artery)
        recordings[:] = [recording := Recording(domain, artery, flows, times)]
        done = sum(earlier**3 for earlier in level.resolutions if earlier < resolution)
        work = max(first + second, done + resolution**3)
        stage = f"mesh {resolution}, of {len(domain.triangulation.points):,} nodes"

        def observe(n: int, step: Step) -> None:
            recording.observe(n, step)
            if comm.rank == 0 and n % REPORT_EVERY == 0:
                share = (done + resolution**3 * n / (len(times) - 1)) / work
                logger.info("progress: %.0f%% (%s)", 100 * share, stage)

        return march(artery.model, discretise(domain, artery, flows), times, observe)

    result = converge(artery.model, level, solver)
    return replace(result, files=recordings[0].files()) if options.fields else result


def _mesh(comm: Any, artery: Artery, resolution: int) -> Any:
    """Made on one rank. Its failure is raised on all, or the others would wait for ever."""
    made: object = None
    if comm.rank == 0:
        try:
            made = triangulate(artery, resolution)
        except SimulationError as error:
            made = error
    if isinstance(made := comm.bcast(made), SimulationError):
        raise made
    return made
