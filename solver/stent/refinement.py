"""Solve at two resolutions, extrapolate, and refine if they disagree."""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from patency.errors import SimulationError
from patency.solver.result import Array, Result
from patency.solver.stent.grid import build_times
from patency.solver.stent.model import Model
from patency.solver.stent.outputs import History, summarise

UNRESOLVED = 0.2  # no result if extrapolation on the last grid moves a main output by more
MAIN_OUTPUTS = ("saturation_deficit", "peak_drug_content_ug_g")
TIME_DOUBLINGS = 3
UNDERSHOOT = 1e-4  # how far below zero a series may dip, as a share of its peak

Solver = Callable[[int, Array], History]
"""A resolution and the times → the history."""


class Level(NamedTuple):
    """What an accuracy setting spends."""

    resolutions: tuple[int, ...]
    """The grids to try, in order. With default options the first two usually do."""
    steps: int
    settled: float
    """Go on to the next grid if extrapolation moves a main output by more than this share."""


def converge(model: Model, level: Level, solver: Solver) -> Result:
    try:
        with np.errstate(all="raise", under="ignore"):
            return _refine(model, level, solver)
    except ArithmeticError as error:
        raise SimulationError(
            f"the inputs span more orders of magnitude than the solver can resolve ({error})"
        ) from error


def _refine(model: Model, level: Level, solver: Solver) -> Result:
    coarse = _march_stably(model, level, solver)
    for before, resolution in zip(level.resolutions, level.resolutions[1:], strict=False):
        fine = solver(resolution, coarse.time)
        result = summarise(model, extrapolate(coarse, fine, resolution / before))
        plain = summarise(model, fine).outputs
        change = max(
            abs(result.outputs[name] - plain[name]) / max(plain[name], sys.float_info.min)
            for name in MAIN_OUTPUTS
        )
        if change <= level.settled:
            break
        coarse = fine
    if change > UNRESOLVED:
        raise SimulationError(
            f"the two finest grids leave an output uncertain by {change:.0%}; try a higher accuracy"
        )
    return result


def _march_stably(model: Model, level: Level, solver: Solver) -> History:
    """March, with more steps if a decay is so fast that the formula overshoots zero."""
    for doubling in range(TIME_DOUBLINGS + 1):
        history = solver(level.resolutions[0], build_times(model, level.steps << doubling))
        if not (_undershoots(history.saturation) or _undershoots(history.wall)):
            return history
    raise SimulationError(f"the solution still oscillates with {len(history.time) - 1} time steps")


def _undershoots(series: Array) -> bool:
    return bool(series[series.argmax() :].min() < -UNDERSHOOT * series.max())


def extrapolate(coarse: History, fine: History, ratio: float) -> History:
    """Richardson's cancellation of the second-order error, for grids `ratio` apart in spacing."""
    time, saturation, coating, wall, lumen, perivascular = (
        good + (good - rough) / (ratio**2 - 1) for rough, good in zip(coarse, fine, strict=True)
    )
    # A share near zero can land just below it. The lumen covers that, so the sum is unchanged.
    for share in (coating, wall, perivascular):
        lumen += np.minimum(share, 0)
        np.maximum(share, 0, out=share)
    return History(time, np.clip(saturation, 0, 1), coating, wall, lumen, perivascular)
