"""Gaussian process regression on a warped output.

Only the kernel is searched for. Given it, the best constant mean and signal variance have closed
forms, and one factorisation prices every candidate warp, so all three are profiled out.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from patency.emulator.arrays import Floats
from patency.emulator.kernels import SHAPES, Kernel, whitener
from patency.emulator.process import GaussianProcess
from patency.emulator.tuning import NUGGET_PENALTY, tune
from patency.emulator.warps import Warp

LEAST_NOISE = 1e-7  # a smaller nugget is rounding
CLEAR = 3.0  # log Bayes factor


@dataclass(frozen=True, slots=True)
class Regression:
    """warp(output) follows the process."""

    warp: Warp
    process: GaussianProcess


class Profile(NamedTuple):
    """The most likely warp, mean and variance under one kernel."""

    log_evidence: float
    warp: Warp
    mean: float
    variance: float
    weights: Floats


@dataclass(frozen=True, slots=True)
class Targets:
    """One output's n values under each of w candidate warps."""

    warps: Sequence[Warp]
    warped: Floats
    """(n, w)"""
    log_jacobians: Floats
    """Σᵢ log dz/dy, which makes likelihoods under different warps comparable, (w,)."""

    @classmethod
    def of(cls, values: Floats, warps: Sequence[Warp]) -> Self:
        return cls(
            warps,
            np.column_stack([warp(values) for warp in warps]),
            np.array([warp.log_slope(values).sum() for warp in warps]),
        )

    def profile(self, whitener: Floats) -> Profile:
        """Maximise log p(y) = −n/2 (log 2π variance + 1) + log |W| + log Jacobian."""
        n = len(whitener)
        ones, whitened = whitener.sum(axis=1), whitener @ self.warped
        means = ones @ whitened / (ones @ ones)
        residuals = whitened - ones[:, None] * means
        variances = np.einsum("ij,ij->j", residuals, residuals) / n
        # A constant output says nothing of its variance; assuming 1 keeps the model curious.
        variances[variances < 1e-200] = 1.0
        scores = self.log_jacobians - n / 2 * np.log(variances)
        best = int(scores.argmax())
        constant = np.log(whitener.diagonal()).sum() - n / 2 * math.log(2 * math.pi * math.e)
        return Profile(
            float(scores[best] + constant),
            self.warps[best],
            float(means[best]),
            float(variances[best]),
            residuals[:, best] @ whitener,
        )

    def evidence(self, correlations: Floats, nugget: float) -> tuple[float, Floats, float]:
        """log p(y), its derivative in K, (α αᵀ / variance − Wᵀ W) / 2, and that in g.

        What is profiled out sits at a maximum, so it adds nothing to the derivative.
        """
        w = whitener(correlations, nugget)
        best = self.profile(w)
        fit = best.weights[:, None] * (best.weights / best.variance)
        sensitivity = 0.5 * (fit - w.T @ w)
        return best.log_evidence, sensitivity, sensitivity.trace()


def tune_regression(starts: Iterable[Kernel], inputs: Floats, targets: Targets) -> Kernel:
    """The most probable kernel that can be reached from any of the starts."""
    if not np.ptp(targets.warped):
        return next(iter(starts))
    climbs = (tune(start, inputs, targets.evidence) for start in starts)
    return max(climbs, key=lambda climb: climb[1])[0]


def is_noisy(kernel: Kernel, inputs: Floats, targets: Targets) -> bool:
    """Whether the tuned kernel's nugget is noise, rather than roughness that it cannot follow.

    Kinks, steps and ripples call for a nugget too. Unlike noise, they fade between close points,
    so the tuned kernel must beat by a clear margin even rough kernels that have no noise.
    """
    if kernel.nugget < LEAST_NOISE or not np.ptp(targets.warped):
        return False
    _, noisy = tune(kernel, inputs, targets.evidence)
    exact = (LEAST_NOISE / 100, LEAST_NOISE / 100)
    # Each is charged the same prior for its nugget, so that only the data decide.
    noisy += NUGGET_PENALTY * math.log(kernel.nugget / exact[0])
    tilted = kernel.tilts is not None
    rivals = (Kernel.typical(kernel.categorical, shape, tilted=tilted) for shape in SHAPES)
    return all(tune(rival, inputs, targets.evidence, exact)[1] < noisy - CLEAR for rival in rivals)


def regress(kernel: Kernel, inputs: Floats, targets: Targets) -> Regression:
    """Condition on targets at inputs (n, d), under the warp that suits this kernel best."""
    noise = np.full(len(inputs), kernel.nugget)
    w = whitener(kernel(inputs, inputs), noise)
    best = targets.profile(w)
    process = GaussianProcess(kernel, best.mean, best.variance, inputs, noise, w, best.weights)
    return Regression(best.warp, process)
