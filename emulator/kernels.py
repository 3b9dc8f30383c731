"""Stationary correlation kernels, and the search for their hyperparameters.

Symbols, here and in the models that use them:

    n, m    numbers of points
    d       number of input columns, each scaled to about [0, 1]
    ℓ       length scales, (d,)
    r²      Σⱼ (xⱼ − x′ⱼ)² / ℓⱼ², where two different codes in a categorical column differ by 1
    g       nugget: the variance of the noise over that of the signal
    K       correlations among the n training points, (n, n)
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from patency.emulator.arrays import Flags, Floats

LENGTH_SCALE_BOUNDS = (5e-3, 1e2)
NUGGET_BOUNDS = (1e-12, 1.0)
LOG_LENGTH_SCALE_SPREAD = 1.0
NUGGET_PENALTY = 0.2  # log prior lost for each factor of e: most simulators are deterministic


def matern12(r2: Floats) -> tuple[Floats, Floats]:
    """k = exp(−r), and dk/dr². That is infinite at r = 0, where it is only ever multiplied by 0."""
    r = np.sqrt(r2)
    k = np.exp(-r)
    return k, -0.5 * k / np.maximum(r, 1e-12)


def matern32(r2: Floats) -> tuple[Floats, Floats]:
    """k = (1 + s) exp(−s) with s = √3 r, and dk/dr²."""
    s = np.sqrt(3 * r2)
    decay = np.exp(-s)
    return (1 + s) * decay, -1.5 * decay


def matern52(r2: Floats) -> tuple[Floats, Floats]:
    """k = (1 + s + s²/3) exp(−s) with s = √5 r, and dk/dr²."""
    s = np.sqrt(5 * r2)
    decay = np.exp(-s)
    linear = (1 + s) * decay
    return linear + 5 / 3 * r2 * decay, -5 / 6 * linear


def squared_exponential(r2: Floats) -> tuple[Floats, Floats]:
    """k = exp(−r²/2), and dk/dr²."""
    # The cap keeps products of correlations from becoming subnormal numbers, which are slow.
    k = np.exp(-0.5 * np.minimum(r2, 200.0))
    return k, -0.5 * k


SHAPES = {shape.__name__: shape for shape in (matern12, matern32, matern52, squared_exponential)}


def typical_length_scale(columns: int) -> float:
    """The prior median of ℓ. It grows as distances in the unit cube do."""
    return 0.25 * math.sqrt(columns)


def squared_distances(a: Floats, b: Floats, categorical: Flags, scales: Floats) -> Floats:
    """r² between the rows of a (m, d) and of b (n, d), as (m, n)."""
    weights = np.where(categorical, 0.0, 1 / scales)
    r2 = cdist(a * weights, b * weights, "sqeuclidean")
    for column in np.flatnonzero(categorical):
        r2 += (a[:, column, None] != b[:, column]) / scales[column] ** 2
    return r2


def squared_differences(a: Floats, b: Floats, categorical: Flags) -> Floats:
    """Each column's unscaled share of r², (..., d), for a and b that broadcast together."""
    return np.minimum((a - b) ** 2, np.where(categorical, 1.0, np.inf))


@dataclass(frozen=True, slots=True)
class Kernel:
    """k(x, x′) = shape(r²), with g added between a training point and itself."""

    shape: str
    length_scales: Floats
    nugget: float
    categorical: Flags

    @classmethod
    def typical(cls, categorical: Flags, shape: str = "matern52", nugget: float = 1e-8) -> Self:
        """The kernel to assume before seeing data."""
        columns = len(categorical)
        return cls(shape, np.full(columns, typical_length_scale(columns)), nugget, categorical)

    def __call__(self, a: Floats, b: Floats) -> Floats:
        """Correlations between the rows of a (m, d) and of b (n, d), as (m, n)."""
        return SHAPES[self.shape](squared_distances(a, b, self.categorical, self.length_scales))[0]

    def with_gradient(self, point: Floats, inputs: Floats) -> tuple[Floats, Floats]:
        """k(point, inputs), (n,), and its gradient in the point, (n, d); 0 where categorical."""
        offsets = point - inputs
        weights = self.length_scales**-2
        if self.categorical.any():
            r2 = squared_differences(point, inputs, self.categorical) @ weights
            offsets[:, self.categorical] = 0
        else:
            r2 = offsets**2 @ weights
        k, slope = SHAPES[self.shape](r2)
        return k, slope[:, None] * offsets * (2 * weights)


def whitener(correlations: Floats, noise: Floats | float) -> Floats:
    """W = L⁻¹, where L Lᵀ = K + diag(noise), so that the inverse of that matrix is Wᵀ W.

    If rounding makes the matrix indefinite, the least power of ten that mends it is added.
    """
    for jitter in (0.0, *(10.0**power for power in range(-11, 1))):
        matrix = correlations.copy()
        np.fill_diagonal(matrix, correlations.diagonal() + noise + jitter)
        factor, failed = lapack.dpotrf(matrix.T, lower=1, overwrite_a=1)
        if not failed:
            return np.asarray(lapack.dtrtri(factor, lower=1, overwrite_c=1)[0])
    raise np.linalg.LinAlgError("the correlations are not finite")


Evidence = Callable[[Floats, float], tuple[float, Floats, float]]
"""(K, g) → the log marginal likelihood, and its derivatives in K, (n, n), and in g."""


def log_posterior(kernel: Kernel, differences: Floats, evidence: Evidence) -> tuple[float, Floats]:
    """Log evidence plus log prior, and its gradient in (log ℓ, log g), (d + 1,).

    `differences`, (n, n, d), are the squared differences among the training points.
    The prior is log-normal in each ℓ and a power law in g.
    """
    weights = kernel.length_scales**-2
    flat = differences.reshape(-1, len(weights))
    correlations, slope = SHAPES[kernel.shape]((flat @ weights).reshape(differences.shape[:2]))
    value, sensitivity, by_nugget = evidence(correlations, kernel.nugget)

    surprise = np.log(kernel.length_scales / typical_length_scale(len(weights)))
    surprise /= LOG_LENGTH_SCALE_SPREAD
    value -= 0.5 * float(surprise @ surprise) + NUGGET_PENALTY * math.log(kernel.nugget)
    gradient = np.empty(len(weights) + 1)
    gradient[:-1] = -2 * weights * ((sensitivity * slope).ravel() @ flat)
    gradient[:-1] -= surprise / LOG_LENGTH_SCALE_SPREAD
    gradient[-1] = kernel.nugget * by_nugget - NUGGET_PENALTY
    return float(value), gradient


def tune(
    start: Kernel, inputs: Floats, evidence: Evidence, nuggets: tuple[float, float] = NUGGET_BOUNDS
) -> tuple[Kernel, float]:
    """Climb from `start` to the most probable ℓ and g; also gives their log posterior."""
    differences = squared_differences(inputs[:, None], inputs, start.categorical)
    # The posterior is far flatter in log g than in log ℓ; stretching evens out the steps.
    stretch = np.append(np.full(inputs.shape[1], 0.5), 4.0)

    def kernel_at(position: Floats) -> Kernel:
        values = np.exp(position * stretch)
        return replace(start, length_scales=values[:-1], nugget=float(values[-1]))

    def loss(position: Floats) -> tuple[float, Floats]:
        value, gradient = log_posterior(kernel_at(position), differences, evidence)
        return -value, -gradient * stretch

    last = math.inf

    def stop_when_level(intermediate_result: Any) -> None:
        nonlocal last
        if last - intermediate_result.fun < 0.01:
            raise StopIteration
        last = intermediate_result.fun

    bounds = np.log([LENGTH_SCALE_BOUNDS] * inputs.shape[1] + [nuggets]) / stretch[:, None]
    position = np.log(np.append(start.length_scales, start.nugget)) / stretch
    result = minimize(
        loss,
        position.clip(*bounds.T),
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        callback=stop_when_level,
        options={"maxfun": 40, "maxls": 6, "gtol": 0.03},
    )
    return kernel_at(result.x), -float(result.fun)
