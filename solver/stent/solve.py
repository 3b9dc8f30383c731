"""The `stent` simulator: finite volumes on a tensor grid, with the lumen as a perfect sink."""

from collections.abc import Mapping

from patency.solver.result import Array, Result
from patency.solver.stent.grid import build_grid
from patency.solver.stent.inputs import Accuracy, Options, Parameters
from patency.solver.stent.march import march
from patency.solver.stent.model import Model
from patency.solver.stent.outputs import History
from patency.solver.stent.refinement import UNRESOLVED, Level, converge
from patency.solver.stent.transport import discretise

LEVELS: Mapping[Accuracy, Level] = {
    "draft": Level(resolutions=(1, 2), steps=130, settled=UNRESOLVED),
    "standard": Level(resolutions=(2, 3, 4, 6), steps=180, settled=0.01),
    "fine": Level(resolutions=(3, 4, 6), steps=260, settled=0.01),
    "refined": Level(resolutions=(4, 6, 8), steps=400, settled=0.04),
}


def solve(parameters: Parameters, options: Options) -> Result:
    """Simulate one design, whose geometry has passed `check_geometry`."""
    model = Model.from_inputs(parameters, options)

    def solver(resolution: int, times: Array) -> History:
        return march(model, discretise(model, build_grid(model, resolution)), times)

    return converge(model, LEVELS[options.accuracy], solver)
