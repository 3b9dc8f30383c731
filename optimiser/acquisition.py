"""How much a design is worth trying: a sum of terms, each a function of models' predictions.

The two scores here map a prediction N(μ, σ²) to a value and its derivatives in μ and σ, for arrays
or single numbers alike. They are logs, which keep a slope where the plain values underflow to
zero: nearly everywhere, once the models are sharp.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr

from patency.emulator.arrays import Flags, Floats
from patency.emulator.process import GaussianProcess

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
NUDGE = 1e-4  # of a prediction's σ

Scored = tuple[Floats, Floats, Floats]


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
    log_ratio = np.minimum(log_ndtr(far) - log_near, -1e-100)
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
        return self.side * (self.process.predict_mean(points) - self.level)

    def margin_with_gradient(self, point: Floats) -> tuple[float, Floats]:
        mean, gradient = self.process.mean_with_gradient(point)
        return self.side * (mean - self.level), self.side * gradient


@dataclass(frozen=True, slots=True)
class Term:
    """A score of one model's prediction, with exact derivatives."""

    process: GaussianProcess
    score: Callable[[Any, Any], Scored]

    def __call__(self, points: Floats) -> Floats:
        return self.score(*self.process.predict(points))[0]

    def with_gradient(self, point: Floats) -> tuple[float, Floats]:
        mean, std, mean_gradient, std_gradient = self.process.predict_with_gradients(point)
        value, by_mean, by_std = self.score(mean, std)
        return float(value), by_mean * mean_gradient + by_std * std_gradient


@dataclass(frozen=True, slots=True)
class JointTerm:
    """A score of k models' predictions: means and stds, each (k, m), to values (m,).

    The score's derivatives come from central differences in one batched call, which costs no
    more than writing them out would, and lets each score read as its formula.
    """

    processes: Sequence[GaussianProcess]
    score: Callable[[Floats, Floats], Floats]

    def __call__(self, points: Floats) -> Floats:
        return self.score(*np.stack([process.predict(points) for process in self.processes], 1))

    def with_gradient(self, point: Floats) -> tuple[float, Floats]:
        predictions = (process.predict_with_gradients(point) for process in self.processes)
        means, stds, mean_gradients, std_gradients = zip(*predictions, strict=True)
        steps = NUDGE * np.array(stds + stds)
        nudges = np.hstack([np.diag(steps), -np.diag(steps), np.zeros((len(steps), 1))])
        values = self.score(*np.split(np.array(means + stds)[:, None] + nudges, 2))
        up, down = np.split(values[:-1], 2)
        return float(values[-1]), (up - down) / (2 * steps) @ (mean_gradients + std_gradients)


@dataclass(frozen=True, slots=True)
class Acquisition:
    """A function to maximise, within all of its boundaries if that is possible."""

    terms: Sequence[Term | JointTerm] = ()
    boundaries: Sequence[Boundary] = ()

    def __add__(self, other: "Acquisition") -> "Acquisition":
        return Acquisition([*self.terms, *other.terms], [*self.boundaries, *other.boundaries])

    @property
    def unbounded(self) -> "Acquisition":
        return Acquisition(self.terms)

    def __call__(self, points: Floats) -> Floats:
        """Values at points (m, d), as (m,)."""
        return sum((term(points) for term in self.terms), np.zeros(len(points)))

    def admits(self, points: Floats) -> Flags:
        """Whether each of points (m, d) is within all the boundaries."""
        within = np.ones(len(points), bool)
        for boundary in self.boundaries:
            within &= boundary.margins(points) >= 0
        return within

    def with_gradient(self, point: Floats) -> tuple[float, Floats]:
        """The value at one point (d,), and its gradient (d,)."""
        total, gradient = 0.0, np.zeros(len(point))
        for term in self.terms:
            value, slope = term.with_gradient(point)
            total += value
            gradient += slope
        return total, gradient
