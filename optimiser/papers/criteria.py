"""What makes a prediction N(μ, σ²) attractive, before any constraint. Less is better throughout."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import logsumexp

from patency.emulator.arrays import Floats
from patency.optimiser.acquisition import log_expected_improvement

DELTA = 0.1


@dataclass(frozen=True, slots=True)
class Standing:
    """Where the search stands, in the units of the prediction."""

    best: float
    worst: float
    trials: int
    dimensions: int


class Criterion(Protocol):
    def __call__(self, mean: Floats, std: Floats, now: Standing) -> Floats:
        """The log of a positive merit, for equally likely normals (mixture, m), as (m,)."""


def expected_improvement(mean: Floats, std: Floats, now: Standing) -> Floats:
    """E[max(best − Y, 0)]."""
    each = log_expected_improvement(mean, std, target=now.best)[0]
    return each[0] if len(each) == 1 else np.asarray(logsumexp(each, axis=0) - math.log(len(each)))


def confidence_bound(mean: Floats, std: Floats, now: Standing) -> Floats:
    """−μ + √β σ with β = 2 log(l^(d/2 + 2) π² / 3δ), after l trials in d dimensions."""
    beta = 2 * math.log((now.trials + 1) ** (now.dimensions / 2 + 2) * math.pi**2 / (3 * DELTA))
    spread = np.sqrt(np.mean(std**2, axis=0) + np.var(mean, axis=0))
    return _log_margin(now.worst - mean.mean(axis=0) + math.sqrt(beta) * spread)


def predicted_mean(mean: Floats, std: Floats, now: Standing) -> Floats:
    """−μ."""
    return _log_margin(now.worst - mean.mean(axis=0))


def _log_margin(margin: Floats) -> Floats:
    """A merit is measured from the worst value seen, so that it is positive: a negative one times
    a probability would reward infeasibility. Below the knee the log goes on along its tangent."""
    knee = 1e-3
    return np.asarray(np.log(np.maximum(margin, knee)) + np.minimum(margin - knee, 0) / knee)
