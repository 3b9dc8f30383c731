"""What a test problem is, and how a result on it is scored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from patency.solver.result import Array

LEAST_REGRET = 1e-4
_BATCH = 2**15
_MAX_BATCHES = 1000
_ENOUGH_FEASIBLE = 500


@dataclass(frozen=True)
class Problem:
    """Minimise the first value of `formula`, keeping each of the others at or below its limit."""

    formula: Callable[..., Sequence[Any]]
    """Takes one argument a parameter: all numbers, or all arrays."""
    bounds: Sequence[tuple[float, float]]
    optimum: float
    limit: float = 0.0
    log_scales: tuple[int, ...] = ()
    """The parameters that are searched in their logarithm."""
    known_typical: float | None = None
    """`typical`, for a formula that is too slow to sample."""

    def designs(self, unit: Array) -> Array:
        """Parameter values (m, d) from points of the unit cube (m, d)."""
        low, high = np.array(self.bounds, float).T
        values = low + unit * (high - low)
        for column in self.log_scales:
            values[:, column] = low[column] * (high[column] / low[column]) ** unit[:, column]
        return np.asarray(values.clip(low, high))

    def evaluate(self, parameters: Mapping[str, Any]) -> dict[str, float]:
        """The objective `f`, then the constraints `c1`, `c2`, …"""
        with np.errstate(all="ignore"):
            value, *others = map(float, self.formula(*map(np.float64, parameters.values())))
        return {"f": value} | {f"c{index}": other for index, other in enumerate(others, 1)}

    def is_feasible(self, outputs: Mapping[str, float]) -> bool:
        value, *others = outputs.values()
        return bool(np.isfinite(value)) and all(other <= self.limit for other in others)

    @cached_property
    def study(self) -> dict[str, Any]:
        """The terms of a study of it, but for the budget."""
        parameters = {
            f"x{column + 1}": {"low": low, "high": high, "log": column in self.log_scales}
            for column, (low, high) in enumerate(self.bounds)
        }
        centre = self.designs(np.full((1, len(self.bounds)), 0.5))[0]
        _, *limited = self.evaluate(dict(zip(parameters, centre, strict=True)))
        return {
            "parameters": parameters,
            "objective": {"minimise": "f"},
            "constraints": {name: {"max": self.limit} for name in limited},
        }

    @cached_property
    def typical(self) -> float:
        """The median of the objective over the feasible part of the box."""
        if self.known_typical is not None:
            return self.known_typical
        rng = np.random.default_rng(0)
        found: list[float] = []
        for _ in range(_MAX_BATCHES):
            values, *others = self.formula(*self.designs(rng.random((_BATCH, len(self.bounds)))).T)
            found += values[np.all(np.array(others) <= self.limit, axis=0)].tolist()
            if len(found) >= _ENOUGH_FEASIBLE:
                break
        return float(np.median(found))

    def regret(self, best: Array) -> Array:
        """The gap to the optimum as a share of a typical feasible design's, held within
        [LEAST_REGRET, 1]: finding the right basin counts, and polishing does not."""
        return np.clip((best - self.optimum) / (self.typical - self.optimum), LEAST_REGRET, 1.0)
