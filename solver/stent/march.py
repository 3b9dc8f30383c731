"""Integration in time, on one grid, by backward differentiation formulae (BDF)."""

import numpy as np

from patency.errors import SimulationError
from patency.solver.result import Array
from patency.solver.stent.grid import Grid
from patency.solver.stent.kernels import SPECIFIC, TOTAL, advance, allocate
from patency.solver.stent.model import DAY, Model
from patency.solver.stent.outputs import History
from patency.solver.stent.transport import drug_transport

ORDER = 4


def march(model: Model, grid: Grid, times: Array) -> History:
    """Follow the drug from its load in the coating through `times`, in s from zero."""
    transport = drug_transport(model, grid)
    volume, scratch = grid.volume, allocate(transport.stencil)
    reactions = model.nonspecific, model.specific
    regions = np.stack([volume * grid.coating, volume * grid.wall]).reshape(2, -1)
    exits = np.stack([transport.to_lumen, transport.to_perivascular]).reshape(2, -1)

    free = previous = grid.coating * (model.load / regions[0].sum())
    states = np.zeros((ORDER, 3, *volume.shape))  # that at times[n] is in slot n % ORDER
    states[0, TOTAL] = free
    losses = np.zeros((ORDER, 2))
    # Mol bound to receptors, in the coating, in the wall, and lost through each exit.
    amounts = np.zeros((len(times), 5))
    amounts[0, 1] = model.load

    intervals = np.diff(times)
    growths = intervals / np.r_[np.inf, intervals[:-1]]
    for n, (step, weights, growth) in enumerate(zip(*bdf(times), growths, strict=True), start=1):
        state = states[n % ORDER]
        past = (weights @ states.reshape(ORDER, -1)).reshape(state.shape)
        free, previous = np.maximum(free + growth * (free - previous), free / 2), free
        if not advance(
            transport.stencil, volume, grid.wall, reactions, step, past, state, free, scratch
        ):
            raise SimulationError(f"Newton's method did not converge at day {times[n] / DAY:.3g}")
        losses[n % ORDER] = weights @ losses + step * (exits @ free.ravel())
        amounts[n, 0] = regions[1] @ state[SPECIFIC].ravel()
        amounts[n, 1:3] = regions @ state[TOTAL].ravel()
        amounts[n, 3:] = losses[n % ORDER]

    receptors = model.specific.sites * regions[1].sum()
    return History(times, amounts[:, 0] / receptors, *(amounts[:, 1:].T / model.load))


def bdf(times: Array) -> tuple[Array, Array]:
    """The formulae yₙ = Σₘ weightₘ yₘ + step · y′ₙ for n ≥ 1, which rise in order to `ORDER`.

    They differentiate the polynomial through yₙ and the values before it. Returns the steps,
    (times − 1,), and the weights, (times − 1, ORDER), with that of yₘ in column m % ORDER.
    """
    n = np.arange(1, len(times))[:, None]
    m = n - 1 - (n - 1 - np.arange(ORDER)) % ORDER
    nearness = (m >= 0) / np.where(m >= 0, times[n] - times[np.maximum(m, 0)], 1)  # 1/(tₙ − tₘ)
    steps = 1 / nearness.sum(axis=1)
    own, other = nearness[:, :, None], nearness[:, None, :]
    factors = np.divide(own, own - other, where=own != other, out=np.ones((len(n), ORDER, ORDER)))
    return steps, steps[:, None] * nearness * factors.prod(axis=2)
