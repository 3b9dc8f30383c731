"""A logistic Gaussian process classifier by Laplace's approximation, as in the stent paper.

A latent f ~ GP(0, k / g) gives the label true with probability 1 / (1 + exp(−f)), so the kernel's
nugget g is one over the latent's variance. Equation numbers are those of Rasmussen and Williams,
Gaussian Processes for Machine Learning.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit, log_expit

from patency.emulator.arrays import Flags, Floats
from patency.emulator.kernels import Kernel, whitener
from patency.emulator.process import GaussianProcess
from patency.emulator.tuning import tune

NUGGET_BOUNDS = (1e-4, 1.0)
MAX_STEPS = 50
TOLERANCE = 1e-6
LEAST_CURVATURE = 1e-12


@dataclass(frozen=True, slots=True)
class _Mode:
    chance: Floats
    """Of the label true at each input, (n,)."""
    weights: Floats
    """a = C⁻¹ f, where C = K / g."""
    whitener: Floats
    """Its square is R = (C + W⁻¹)⁻¹, where W is the likelihood's curvature."""
    log_evidence: float

    @property
    def curvature(self) -> Floats:
        return _curvature(self.chance)


def _curvature(chance: Floats) -> Floats:
    return np.maximum(chance * (1 - chance), LEAST_CURVATURE)


def _find_mode(covariance: Floats, labels: Flags) -> _Mode:
    """Newton's method (3.18), with the step halved if it overshoots."""

    def height(weights: Floats) -> float:
        latent = covariance @ weights
        return float(log_expit(np.where(labels, latent, -latent)).sum() - weights @ latent / 2)

    weights = np.zeros(len(labels))
    level, gain = height(weights), math.inf
    for _ in range(MAX_STEPS):
        latent = covariance @ weights
        chance = expit(latent)
        curvature = _curvature(chance)
        w = whitener(covariance, 1 / curvature)
        if gain < TOLERANCE:
            break
        step = w @ (latent + (labels - chance) / curvature) @ w - weights
        while (gain := height(weights + step) - level) < -TOLERANCE:
            step /= 2
        weights, level = weights + step, level + gain
    log_determinant = np.log(w.diagonal()).sum() - np.log(curvature).sum() / 2
    return _Mode(chance, weights, w, level + float(log_determinant))


def evidence(labels: Flags, correlations: Floats, nugget: float) -> tuple[float, Floats, float]:
    """The approximate log marginal likelihood (3.32), and its derivatives in K and g (5.21)."""
    covariance = correlations / nugget
    mode = _find_mode(covariance, labels)
    a, r = mode.weights, mode.whitener.T @ mode.whitener
    variances = covariance.diagonal() - np.square(mode.whitener @ covariance).sum(axis=0)
    by_mode = -variances / 2 * mode.curvature * (1 - 2 * mode.chance)
    moved = by_mode - r @ (covariance @ by_mode)
    by_covariance = np.outer(a / 2 + moved, a) - r / 2
    by_nugget = -float(np.vdot(by_covariance, covariance)) / nugget
    return mode.log_evidence, by_covariance / nugget, by_nugget


def tune_laplace(start: Kernel, inputs: Floats, labels: Flags) -> Kernel:
    return tune(start, inputs, partial(evidence, labels), NUGGET_BOUNDS)[0]


def classify_laplace(kernel: Kernel, inputs: Floats, labels: Flags) -> GaussianProcess:
    """The approximate posterior of the latent f, given labels (n,) at inputs (n, d)."""
    g = kernel.nugget
    mode = _find_mode(kernel(inputs, inputs) / g, labels)
    noise, w = g / mode.curvature, mode.whitener / math.sqrt(g)
    return GaussianProcess(kernel, 0.0, 1 / g, inputs, noise, w, mode.weights / g)
