"""A Gaussian process conditioned on data: what both regression and classification predict with."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from patency.emulator.arrays import Floats
from patency.emulator.kernels import Kernel, whitener

Z95 = 1.959964  # standard deviations on each side of a 95% interval
LEAST_VARIANCE = 1e-15  # of the prior's; anything smaller is rounding error


@dataclass(frozen=True, slots=True)
class GaussianProcess:
    """The posterior of f ~ GP(mean, variance × k), given targets y at the inputs.

    μ(x) = mean + k(x)ᵀ α        σ²(x) = variance × (1 − |W k(x)|²)
    """

    kernel: Kernel
    mean: float
    variance: float
    inputs: Floats
    """(n, d)"""
    noise: Floats
    """Each target's noise variance over the signal's, (n,)."""
    whitener: Floats
    """W, with Wᵀ W = (K + diag(noise))⁻¹, (n, n)."""
    weights: Floats
    """α = Wᵀ W (y − mean), (n,)."""

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """μ and σ of the noise-free f at points (m, d), each (m,)."""
        k = self.kernel(points, self.inputs)
        whitened = k @ self.whitener.T
        unexplained = np.maximum(1 - np.einsum("ij,ij->i", whitened, whitened), LEAST_VARIANCE)
        return self.mean + k @ self.weights, np.sqrt(self.variance * unexplained)

    def predict_mean(self, points: Floats) -> Floats:
        """μ alone, which costs n times less."""
        return self.mean + self.kernel(points, self.inputs) @ self.weights

    def leave_one_out(self) -> tuple[Floats, Floats]:
        """For each target: itself less its prediction from the others, and the σ of that."""
        precision = np.einsum("ij,ij->j", self.whitener, self.whitener)
        return self.weights / precision, np.sqrt(self.variance / precision)

    def mean_with_gradient(self, point: Floats) -> tuple[float, Floats]:
        """μ at one point (d,), and its gradient (d,)."""
        k, k_gradient = self.kernel.with_gradient(point, self.inputs)
        return self.mean + float(k @ self.weights), self.weights @ k_gradient

    def predict_with_gradients(self, point: Floats) -> tuple[float, float, Floats, Floats]:
        """μ and σ at one point (d,), then their gradients, each (d,)."""
        k, k_gradient = self.kernel.with_gradient(point, self.inputs)
        whitened = self.whitener @ k
        std = math.sqrt(self.variance * max(1 - float(whitened @ whitened), LEAST_VARIANCE))
        std_gradient = (whitened @ self.whitener) @ k_gradient * (-self.variance / std)
        return self.mean + float(k @ self.weights), std, self.weights @ k_gradient, std_gradient

    def believing(self, points: Floats) -> Self:
        """The process after seeing its own mean at points (m, d): σ shrinks there, μ stays."""
        inputs = np.vstack([self.inputs, points])
        noise = np.append(self.noise, np.full(len(points), self.kernel.nugget))
        return replace(
            self,
            inputs=inputs,
            noise=noise,
            whitener=whitener(self.kernel(inputs, inputs), noise),
            weights=np.append(self.weights, np.zeros(len(points))),
        )
