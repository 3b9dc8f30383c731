"""Whether a study should stop before its budget is spent."""

import numpy as np

from patency.errors import NothingToAskError
from patency.optimiser.history import History
from patency.spec import Stop


def check_time(stop: Stop, age_seconds: float) -> None:
    if stop.time_limit_s is not None and age_seconds >= stop.time_limit_s:
        raise NothingToAskError(f"the time limit of {stop.time_limit_s:g} s has passed")


def check_progress(stop: Stop, history: History, first_chosen: int) -> None:
    """Refuse once `patience` trials have passed without a gain. Those before the first feasible
    one do not count, nor do those numbered below `first_chosen`, which the method did not pick."""
    if stop.patience is None or not history.feasible.any():
        return
    costs = history.costs
    least_gain = stop.tolerance * np.ptp(np.nanpercentile(costs, [25, 75], axis=0), axis=0)
    gains: list[int] = []
    for row in np.flatnonzero(history.feasible).tolist():
        if np.any(costs[row] < costs[gains] - least_gain, axis=1).all():
            gains.append(row)
    idle = np.sum(history.numbers[gains[-1] + 1 :] >= first_chosen)
    if idle >= stop.patience:
        raise NothingToAskError(f"it has converged: {idle} trials in a row brought no improvement")
