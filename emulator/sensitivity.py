"""Sobol indices of any cheap function, by Saltelli's estimates."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from patency.emulator.arrays import Floats

LEAST_BASE = 2**8


def sobol_indices(
    function: Callable[[Floats], Floats], columns: int, predictions: int
) -> tuple[Floats, Floats]:
    """First-order and total indices, each (outputs, d), from about so many predictions.

    `function` maps points of the unit cube, (m, d), to outputs, (m, outputs).
    """
    from scipy import stats

    def padded(unit: Floats) -> Floats:
        # SciPy squeezes a lone output or parameter out of its result, and then trips on it.
        return np.vstack([function(unit.T).T, unit[0]])

    size = max(LEAST_BASE, 2 ** int(math.log2(predictions / (columns + 2))))
    evenly: Any = [stats.uniform()] * columns
    with np.errstate(invalid="ignore", divide="ignore"):
        found = stats.sobol_indices(func=padded, n=size, dists=evenly, rng=0)
    first, total = (
        np.clip(i, 0, 1).reshape(-1, columns)[:-1] for i in (found.first_order, found.total_order)
    )
    return first, total
