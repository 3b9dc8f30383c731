"""Problems drawn at random from a Gaussian process, so that nobody can have tuned to them."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy.optimize import minimize

from patency.solver.problems.problem import Problem
from patency.solver.result import Array

FEATURES = 200
SAMPLE = 30_000
POLISHED = 40


@cache
def drawn_problem(seed: int) -> Problem:
    """One constraint in 2 to 5 dimensions. Every third has skewed outputs."""
    rng = np.random.default_rng(seed)
    dimensions = 2 + seed % 4
    objective, constraint = (_draw(rng, dimensions) for _ in range(2))
    sample = rng.random((SAMPLE, dimensions))
    level = np.quantile(constraint(sample), rng.uniform(0.15, 0.5))
    skew = np.expm1 if seed % 3 == 0 else np.positive

    def formula(*coordinates: Any) -> tuple[Any, Any]:
        x = np.stack(coordinates, axis=-1)
        return skew(objective(x)), skew(constraint(x) - level)

    bounds = [(0.0, 1.0)] * dimensions
    return Problem(formula, bounds, least_value(formula, bounds, sample))


def _draw(rng: np.random.Generator, dimensions: int) -> Callable[[Array], Array]:
    """By random Fourier features; a Student t spectrum gives a Matérn kernel, here of order 7/2."""
    length_scales = rng.uniform(0.12, 0.3, dimensions) * np.sqrt(dimensions)
    spectrum = rng.standard_normal((FEATURES, dimensions)) / length_scales
    frequencies = spectrum / np.sqrt(rng.chisquare(7, (FEATURES, 1)) / 7)
    phases = rng.uniform(0, 2 * np.pi, FEATURES)
    weights = rng.standard_normal(FEATURES) * np.sqrt(2 / FEATURES)
    return lambda x: np.cos(x @ frequencies.T + phases) @ weights


def least_value(
    formula: Callable[..., Sequence[Any]], bounds: Sequence[tuple[float, float]], sample: Array
) -> float:
    """The constrained minimum: SLSQP from the best of a sample (m, d), and from others of it."""
    values, *others = formula(*sample.T)
    ranked = np.lexsort((values, np.maximum(np.max(others, axis=0), 0)))
    starts = np.vstack([sample[ranked[:POLISHED]], sample[:POLISHED]])
    within: Any = {"type": "ineq", "fun": lambda x: -np.array(formula(*x)[1:])}
    scale = abs(values[ranked[0]]) or 1.0

    def cost(x: Array) -> float:
        return float(formula(*x)[0] / scale)

    def polish(start: Array) -> Sequence[Any]:
        end = minimize(cost, start, method="SLSQP", bounds=bounds, constraints=[within], tol=1e-11)
        return formula(*end.x)

    return float(min(value for value, *rest in map(polish, starts) if max(rest) < 1e-6))
