"""How much a design is worth trying: a sum of terms in log space, each about one model.

A term maps a prediction N(μ, σ²) to its value and its derivatives in μ and σ. It takes arrays or
single numbers alike. Logs keep a slope where the plain values underflow to zero, which is nearly
everywhere once the models are sharp.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr

from patency.emulator.arrays import Floats
from patency.emulator.process import GaussianProcess

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)

Scored = tuple[Floats, Floats, Floats]
Term = Callable[[Any, Any], Scored]


def _log_density(z: Floats) -> Floats:
    return -0.5 * z * z - LOG_ROOT_TWO_PI


def _mills_ratio(z: Floats) -> Floats:
    """Φ(z) / φ(z), which stays finite for z up to 37."""
    return np.asarray(math.sqrt(math.pi / 2) * erfcx(-z / math.sqrt(2)))


def log_expected_improvement(mean: Floats, std: Floats, *, target: float) -> Scored:
    """log E[max(target − Y, 0)] = log σ + log h(z), with h = φ + z Φ and z = (target − μ) / σ.

    Valid for every finite z. Below zero h underflows, so φ is factored out: h = φ (1 + z Φ/φ).
    That bracket cancels to 1/z², and below −1000 its series takes over.
    """
    z = (target - mean) / std
    negative = np.minimum(z, 0.0)
    density = np.exp(_log_density(np.maximum(z, 0.0)) + LOG_ROOT_TWO_PI)
    cumulative = np.where(z < 0, _mills_ratio(negative), ndtr(z) * math.sqrt(2 * math.pi))
    h = np.where(z < -1e3, 1 / (3 + z * z), density + z * cumulative)
    scaled = std * h
    return np.log(scaled) + _log_density(negative), -cumulative / scaled, density / scaled


def log_probability_within(mean: Floats, std: Floats, *, low: float, high: float) -> Scored:
    """log P(low ≤ Y ≤ high). One of the ends may be infinite."""
    if math.isinf(low) or math.isinf(high):
        side, end = (1.0, high) if math.isinf(low) else (-1.0, low)
        z = side * (end - mean) / std
        slope = 1 / (std * _mills_ratio(np.minimum(z, 35.0)))
        return log_ndtr(z), -side * slope, -z * slope
    # Mirror so that the interval lies mostly in the lower tail, where log Φ is accurate.
    side_of = np.where(mean > (low + high) / 2, 1.0, -1.0)
    middle, half = side_of * ((low + high) / 2 - mean) / std, (high - low) / 2 / std
    near, far = middle + half, middle - half
    log_near = log_ndtr(near)
    log_ratio = np.minimum(log_ndtr(far) - log_near, -1e-300)
    share = -np.expm1(log_ratio)
    at_near = 1 / (std * share * _mills_ratio(np.minimum(near, 35.0)))
    at_far = np.exp(log_ratio) / (std * share * _mills_ratio(far))
    return log_near + np.log(share), side_of * (at_far - at_near), far * at_far - near * at_near


@dataclass(frozen=True, slots=True)
class Boundary:
    """The region where a process's mean lies on one side of a level: side × (μ − level) ≥ 0."""

    process: GaussianProcess
    level: float
    side: float

    def margins(self, points: Floats) -> Floats:
        return self.side * (self.process.predict(points)[0] - self.level)

    def margin_with_gradient(self, point: Floats) -> tuple[float, Floats]:
        mean, gradient = self.process.mean_with_gradient(point)
        return self.side * (mean - self.level), self.side * gradient


@dataclass(frozen=True, slots=True)
class Acquisition:
    """A function to maximise, within all of its boundaries if that is possible."""

    terms: Sequence[tuple[GaussianProcess, Term]]
    boundaries: Sequence[Boundary] = ()

    def __call__(self, points: Floats) -> Floats:
        """Values at points (m, d), as (m,)."""
        values = np.zeros(len(points))
        for process, term in self.terms:
            values += term(*process.predict(points))[0]
        return values

    def with_gradient(self, point: Floats) -> tuple[float, Floats]:
        """The value at one point (d,), and its gradient (d,)."""
        total, gradient = 0.0, np.zeros(len(point))
        for process, term in self.terms:
            mean, std, mean_gradient, std_gradient = process.predict_with_gradients(point)
            value, by_mean, by_std = term(mean, std)
            total += float(value)
            gradient += by_mean * mean_gradient + by_std * std_gradient
        return total, gradient
