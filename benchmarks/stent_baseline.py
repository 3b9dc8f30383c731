"""The stent model in plain SciPy: the baseline for the solver's speed.

About 2,800 cells, 240 BDF2 steps, and a SuperLU factorisation at every Newton iteration. It has
the solver's graded grids and fluxes, and likewise eliminates the bound species, but it shares
none of its time stepping or algebra, so it is also a check of those.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from patency.errors import SimulationError
from patency.solver.result import Array, Result
from patency.solver.stent.grid import build_grid, build_times
from patency.solver.stent.inputs import ModelOptions, Parameters
from patency.solver.stent.model import Model
from patency.solver.stent.outputs import History, summarise
from patency.solver.stent.transport import drug_transport

RESOLUTION = 3.49
STEPS = 240
TOLERANCE = 1e-3  # on Newton's update, relative to c plus the receptors' dissociation constant


def solve(design: dict[str, float], resolution: float = RESOLUTION, steps: int = STEPS) -> Result:
    model = Model.from_inputs(Parameters.parse(design), ModelOptions())
    grid, times = build_grid(model, resolution), build_times(model, steps)
    transport = drug_transport(model, grid)
    active = grid.wall | grid.coating
    volume, wall = grid.volume[active], grid.wall[active]
    exits = np.stack([transport.to_lumen[active], transport.to_perivascular[active]])

    centre, inner, outer, left, right = (part.ravel() for part in transport.stencil[:5])
    width = active.shape[1]
    matrix = sparse.diags_array(
        [inner[width:], left[1:], centre, right[:-1], outer[:-width]],
        offsets=[-width, -1, 0, 1, width],
        format="csc",
    )[active.ravel()][:, active.ravel()]

    on, off, sites = np.array([model.nonspecific, model.specific]).T[:, :, None]
    sites = sites * wall
    free = ~wall * model.load / volume[~wall].sum()
    now = before = (free, np.zeros_like(sites), np.zeros(2))  # total, bound, lost
    rows = [(0.0, model.load, 0.0, 0.0, 0.0)]

    def bind(past: Array, step: float, free: Array) -> tuple[Array, Array]:
        positive = np.maximum(free, 0)
        damping = 1 + step * (off + on * positive)
        bound = (np.clip(past, 0, sites) + step * on * sites * positive) / damping
        slope = step * on * (sites - bound) / damping
        return bound + slope * (free - positive), slope

    intervals = np.diff(times)
    for interval, ratio in zip(intervals, intervals / np.r_[np.inf, intervals[:-1]], strict=True):
        step, lean = interval * (1 + ratio) / (1 + 2 * ratio), ratio**2 / (1 + 2 * ratio)
        total, past, lost = (a + lean * (a - b) for a, b in zip(now, before, strict=True))
        for _ in range(100):
            bound, slope = bind(past, step, free)
            stored, capacity = free + bound.sum(axis=0), 1 + slope.sum(axis=0)
            residual = volume * (stored - total) / step + matrix @ free
            jacobian = matrix + sparse.diags_array(volume * capacity / step, format="csc")
            update = splu(jacobian).solve(-residual)
            free = free + update
            if (np.abs(update) <= TOLERANCE * (np.abs(free) + off[1] / on[1])).all():
                break
        else:
            raise SimulationError("the baseline did not converge")
        total, bound = stored + capacity * update, bind(past, step, free)[0]
        before, now = now, (total, bound, lost + step * (exits @ free))
        drug = volume * total
        rows.append((volume @ bound[1], drug[~wall].sum(), drug[wall].sum(), *now[2]))

    receptors, *amounts = np.array(rows).T
    shares = (amount / model.load for amount in amounts)
    return summarise(model, History(times, receptors / (volume @ sites[1]), *shares))
