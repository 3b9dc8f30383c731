"""Integration in time by backward differentiation formulae (BDF), for either discretisation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from patency.errors import SimulationError
from patency.solver.result import Array
from patency.solver.stent.kernels import SPECIFIC, TOTAL, Cells, Step
from patency.solver.stent.model import DAY, Model
from patency.solver.stent.outputs import History

ORDER = 4


@dataclass(frozen=True)
class System:
    """The model discretised in space. Arrays have the cells' shape."""

    cells: Cells
    coating: Array
    """The volume of each cell that is coating, m³. What is neither that nor wall is blood."""
    to_lumen: Array
    """With `to_perivascular`, the rates at which free drug leaves for good, m³/s."""
    to_perivascular: Array
    advance: Callable[[Step], bool]
    """Solves a step, or says that it could not."""
    add_up: Callable[[Array], Array] = np.asarray
    """Sums over the processes that share the cells."""


def march(
    model: Model,
    system: System,
    times: Array,
    observe: Callable[[int, Step], object] = lambda n, step: None,
) -> History:
    """Follow the drug from its load in the coating through `times`, in s from zero."""
    volume, tissue = system.cells.volume, system.cells.tissue
    wall = volume * tissue
    blood = np.maximum(volume - wall - system.coating, 0)
    coating_volume, wall_volume = system.add_up(np.array([system.coating.sum(), wall.sum()]))
    # What these weights take from c, in turn: the coating, the blood, the part of the cells
    # with tissue that is not tissue, and the two exits.
    with_tissue = volume * (tissue > 0)
    weights_of_free = np.stack(
        [system.coating, blood, with_tissue - wall, system.to_lumen, system.to_perivascular]
    ).reshape(5, -1)

    # The load is one ring's, and spread over whatever coating there is: only shares are reported.
    concentration = model.load / model.geometry.coating_volume
    free = previous = concentration * system.coating / np.where(volume > 0, volume, 1)
    states = np.zeros((ORDER, 3, *volume.shape))  # that at times[n] is in slot n % ORDER
    states[0, TOTAL] = free
    losses = np.zeros((ORDER, 2))
    # Mol bound to receptors, in the coating, in the wall, and gone each way.
    amounts = np.zeros((len(times), 5))
    amounts[0, 1] = concentration * system.coating.sum()

    intervals = np.diff(times)
    growths = intervals / np.r_[np.inf, intervals[:-1]]
    for n, (length, weights, growth) in enumerate(zip(*bdf(times), growths, strict=True), start=1):
        state = states[n % ORDER]
        past = (weights @ states.reshape(ORDER, -1)).reshape(state.shape)
        free, previous = np.maximum(free + growth * (free - previous), free / 2), free
        if not system.advance(step := Step(length, past, state, free)):
            raise SimulationError(f"Newton's method did not converge at day {times[n] / DAY:.3g}")
        in_coating, in_blood, beside_wall, *rates = weights_of_free @ free.ravel()
        lumen, perivascular = losses[n % ORDER] = weights @ losses + length * np.array(rates)
        in_wall = np.vdot(with_tissue, state[TOTAL]) - beside_wall
        bound = np.vdot(wall, state[SPECIFIC])
        amounts[n] = bound, in_coating, in_wall, in_blood + lumen, perivascular
        observe(n, step)

    bound, *where = system.add_up(amounts).T
    saturation = bound / (model.specific.sites * wall_volume)
    return History(times, saturation, *(each / (concentration * coating_volume) for each in where))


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
