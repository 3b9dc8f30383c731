"""A probit Gaussian process classifier, by expectation propagation (EP).

A latent f ~ GP(0, k) gives the label true with probability Φ(f / √g). As the nugget g vanishes
the likelihood becomes a step, so the classifier can place a deterministic boundary between two
points however close they are. Laplace's approximation cannot: its mode collapses to zero.

EP stands in for each label with a site, a noisy observation of f. Given the sites, the rest is
ordinary regression (Rasmussen and Williams, Gaussian Processes for Machine Learning, 3.6).
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import erfcx, log_ndtr

from patency.emulator.arrays import Flags, Floats
from patency.emulator.kernels import Kernel, whitener
from patency.emulator.process import GaussianProcess
from patency.emulator.tuning import tune

MAX_SWEEPS = 60
DAMPING = 0.6  # sites are updated all at once, and neighbours would overshoot together
TOLERANCE = 0.01  # on a cavity's mean, in its standard deviations
LEAST_SHRINKAGE = 1e-6  # a site that says less is noisy enough to lose its cavity to rounding


@dataclass(frozen=True, slots=True)
class Sites:
    """Observations of f that stand in for the labels: values and noise variances, each (n,)."""

    values: Floats
    noise: Floats

    def evidence(self, correlations: Floats, nugget: float) -> tuple[float, Floats, float]:
        """log N(values; 0, K + g I + diag(noise)) up to a constant, and its derivatives.

        At EP's fixed point these are also the derivatives of EP's own evidence.
        """
        w = whitener(correlations, self.noise + nugget)
        whitened = w @ self.values
        weights = whitened @ w
        value = np.log(w.diagonal()).sum() - 0.5 * whitened @ whitened
        sensitivity = 0.5 * (weights[:, None] * weights - w.T @ w)
        return float(value), sensitivity, sensitivity.trace()

    def cavities(self, correlations: Floats, nugget: float) -> tuple[Floats, Floats]:
        """The mean and variance of f + ε at each point, predicted from all the other sites."""
        w = whitener(correlations, self.noise + nugget)
        spread = 1 / np.einsum("ij,ij->j", w, w)
        return self.values - spread * (w @ self.values @ w), np.maximum(spread - self.noise, nugget)


def propagate(kernel: Kernel, inputs: Floats, labels: Flags, start: Sites | None = None) -> Sites:
    """Run EP to its fixed point. The sites observe f + ε, whose sign is the label."""
    signs = np.where(labels, 1.0, -1.0)
    correlations = kernel(inputs, inputs)
    sites = start or Sites(signs, np.ones(len(signs)))
    last_mean = np.full(len(signs), np.inf)
    for _ in range(MAX_SWEEPS):
        mean, variance = sites.cavities(correlations, kernel.nugget)
        std = np.sqrt(variance)
        if np.all(np.abs(mean - last_mean) < TOLERANCE * std):
            break
        last_mean = mean

        # Cutting a cavity off at zero takes away this share of its variance.
        z = np.maximum(signs * mean / std, -30.0)
        hazard = math.sqrt(2 / math.pi) / erfcx(-np.minimum(z, 30.0) / math.sqrt(2))
        shrinkage = np.maximum(hazard * (z + hazard), LEAST_SHRINKAGE)
        new = DAMPING * shrinkage / (variance * (1 - shrinkage))
        old = (1 - DAMPING) / sites.noise
        values = mean + signs * std / (z + hazard)
        sites = Sites((new * values + old * sites.values) / (new + old), 1 / (new + old))
    return sites


def tune_classifier(start: Kernel, inputs: Floats, labels: Flags, rounds: int) -> Kernel:
    """Alternate between EP and the most probable kernel for its sites."""
    kernel, sites = start, None
    for _ in range(rounds):
        sites = propagate(kernel, inputs, labels, sites)
        kernel, _ = tune(kernel, inputs, sites.evidence)
    return kernel


def log_leave_one_out(kernel: Kernel, inputs: Floats, labels: Flags) -> float:
    """The sum of the log probabilities that the labels get, each from all the others."""
    sites = propagate(kernel, inputs, labels)
    mean, variance = sites.cavities(kernel(inputs, inputs), kernel.nugget)
    return float(log_ndtr(np.where(labels, mean, -mean) / np.sqrt(variance)).sum())


def classify(kernel: Kernel, inputs: Floats, labels: Flags) -> GaussianProcess:
    """The posterior of the latent f, given labels (n,) at inputs (n, d)."""
    sites = propagate(kernel, inputs, labels)
    noise = sites.noise + kernel.nugget
    w = whitener(kernel(inputs, inputs), noise)
    return GaussianProcess(kernel, 0.0, 1.0, inputs, noise, w, w @ sites.values @ w)


def pinned(latent: GaussianProcess, variance: float) -> GaussianProcess:
    """The latent as if its means at the inputs were exact, with the same mean everywhere.

    EP's Gaussians spill over zero, which leaves a known label about a tenth in doubt however
    often it is seen. This one is sure at the inputs and doubts only between them, by `variance`.
    """
    noise = np.full(len(latent.inputs), latent.kernel.nugget)
    w = whitener(latent.kernel(latent.inputs, latent.inputs), noise)
    return replace(latent, variance=variance, noise=noise, whitener=w)
