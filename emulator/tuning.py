"""The search for a kernel's most probable hyperparameters. The symbols are those of `kernels`.

They travel as one vector θ: log ℓ, then log g, then the tilts that are free.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import minimize

from patency.emulator.arrays import Flags, Floats
from patency.emulator.kernels import SHAPES, Kernel, typical_length_scale

LENGTH_SCALE_BOUNDS = (5e-3, 1e2)
NUGGET_BOUNDS = (1e-12, 1.0)
STEEPEST_TILT = 0.95
MAX_TILTED = 4  # columns; among more, the pairs are too many to learn from a study's trials

SHARED_SPREAD = 1.0  # of log ℓ: the part that all columns have in common
OWN_SPREAD = 0.5  # and each column's own
TILT_SPREAD = 0.4  # between two columns; less among more
NUGGET_PENALTY = 0.2  # log prior lost for each factor of e: most simulators are deterministic

Evidence = Callable[[Floats, float], tuple[float, Floats, float]]
"""(K, g) → the log marginal likelihood, and its derivatives in K, (n, n), and in g."""


@dataclass(frozen=True)
class Posterior:
    """Over the kernels of the same shape and freedom as `start`, given data at the inputs."""

    start: Kernel
    inputs: Floats
    evidence: Evidence

    @cached_property
    def free_tilts(self) -> Flags:
        """(d, d), above the diagonal."""
        ordered = ~self.start.categorical
        allowed = self.start.tilts is not None and ordered.sum() <= MAX_TILTED
        return np.triu(np.outer(ordered, ordered), 1) & allowed

    @cached_property
    def tilt_spread(self) -> float:
        return TILT_SPREAD / math.pow(max(int(np.sum(~self.start.categorical)) - 1, 1), 1.5)

    def origin(self) -> Floats:
        """θ of the start."""
        start = self.start
        tilts = np.empty(0) if start.tilts is None else start.tilts[self.free_tilts]
        return np.append(np.log([*start.length_scales, start.nugget]), tilts)

    def kernel(self, theta: Floats) -> Kernel:
        d = self.inputs.shape[1]
        upper = np.zeros((d, d))
        upper[self.free_tilts] = theta[d + 1 :]
        tilts = None if self.start.tilts is None else upper + upper.T
        return replace(
            self.start, length_scales=np.exp(theta[:d]), nugget=math.exp(theta[d]), tilts=tilts
        )

    def log_evidence(self, theta: Floats) -> tuple[float, Floats]:
        """With its gradient in θ."""
        kernel, x = self.kernel(theta), self.inputs
        r2 = kernel.squared_distances(x, x)
        correlations, slope = SHAPES[kernel.shape](r2)
        value, sensitivity, by_nugget = self.evidence(correlations, kernel.nugget)
        # Coincident points add nothing, and left in they would swamp the sums with rounding.
        by_r2 = (sensitivity + sensitivity.T) / 2 * slope * (r2 > 0)
        z = x @ kernel.metric
        by_metric = 4 * x.T @ (by_r2.sum(axis=1)[:, None] * z - by_r2 @ z)
        by_scales = -np.einsum("ij,ij->i", by_metric, kernel.metric)
        for column in kernel.categories:
            differing = by_r2[x[:, column, None] != x[:, column]].sum()
            by_scales[column] = -2 * differing / kernel.length_scales[column] ** 2
        by_turn = by_metric / kernel.length_scales[:, None]
        by_tilts = (by_turn + by_turn.T)[self.free_tilts]
        return value, np.concatenate([by_scales, [kernel.nugget * by_nugget], by_tilts])

    def log_prior(self, theta: Floats) -> tuple[float, Floats]:
        """Log-normal in ℓ, with columns alike until shown otherwise; a power law in g; normal in
        the tilts. With its gradient in θ."""
        d = self.inputs.shape[1]
        surprise, tilts = theta[:d] - math.log(typical_length_scale(d)), theta[d + 1 :]
        shared = surprise.sum() / (d + (OWN_SPREAD / SHARED_SPREAD) ** 2)
        pull, righting = (surprise - shared) / OWN_SPREAD**2, tilts / self.tilt_spread**2
        value = -0.5 * (surprise @ pull + tilts @ righting) - NUGGET_PENALTY * theta[d]
        return float(value), -np.concatenate([pull, [NUGGET_PENALTY], righting])


def tune(
    start: Kernel, inputs: Floats, evidence: Evidence, nuggets: tuple[float, float] = NUGGET_BOUNDS
) -> tuple[Kernel, float]:
    """Climb from `start` to the most probable kernel; also gives its log posterior."""
    posterior = Posterior(start, inputs, evidence)
    counts = [inputs.shape[1], 1, int(posterior.free_tilts.sum())]
    # The posterior is far flatter in log g than in the rest; stretching evens out the steps.
    stretch = np.repeat([0.5, 4.0, posterior.tilt_spread], counts)
    ends = [np.log(LENGTH_SCALE_BOUNDS), np.log(nuggets), [-STEEPEST_TILT, STEEPEST_TILT]]
    bounds = np.repeat(np.array(ends), counts, axis=0) / stretch[:, None]

    def loss(position: Floats) -> tuple[float, Floats]:
        likelihood, by_likelihood = posterior.log_evidence(position * stretch)
        prior, by_prior = posterior.log_prior(position * stretch)
        return -(likelihood + prior), -(by_likelihood + by_prior) * stretch

    last = math.inf

    def stop_when_level(intermediate_result: Any) -> None:
        nonlocal last
        if last - intermediate_result.fun < 0.01:
            raise StopIteration
        last = intermediate_result.fun

    result = minimize(
        loss,
        (posterior.origin() / stretch).clip(*bounds.T),
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        callback=stop_when_level,
        options={"maxfun": 40, "maxls": 6, "gtol": 0.03},
    )
    return posterior.kernel(result.x * stretch), -float(result.fun)
