"""The Pareto front of a table of costs."""

import numpy as np

from patency.emulator.arrays import Floats, Indices


def non_dominated(costs: Floats) -> Indices:
    """The rows of costs (n, k) that no other equals or beats throughout, by first cost."""
    rest = np.lexsort(costs.T[::-1])
    kept = []
    while len(rest):
        kept.append(rest[0])
        rest = rest[np.any(costs[rest] < costs[rest[0]], axis=1)]
    return np.array(kept, np.intp)
