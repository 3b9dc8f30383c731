"""`gp-time`: one Gaussian process over parameters and time, with a separable kernel.

The covariance of all n T values is σ² (Kₓ ⊗ Kₜ + g I). With Kₓ = U S Uᵀ and Kₜ = V Λ Vᵀ it is
diagonal in the basis U ⊗ V, with entries σ² Dᵢⱼ = σ² (sᵢ λⱼ + g), so nothing larger than n × n or
T × T is ever factorised. The rows of Vᵀ are the basis of curves.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from patency.emulator.arrays import Floats
from patency.emulator.curves.independent import tuning_rows
from patency.emulator.kernels import Kernel
from patency.emulator.tuning import tune

TUNING_TIMES = 64
ROUNDS = 2


def spectrum(correlations: Floats) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(correlations)
    return np.maximum(values, 0), vectors


def evidence(
    other: Floats, rotated: Floats, correlations: Floats, nugget: float
) -> tuple[float, Floats, float]:
    """log p(Y) with σ² profiled out, and its derivatives in one factor and in g.

    `other` holds the other factor's eigenvalues, and `rotated` the data in its eigenvectors.
    """
    values, vectors = spectrum(correlations)
    diagonal = np.outer(values, other) + nugget
    weights = (projected := vectors.T @ rotated) / diagonal
    variance = np.vdot(weights, projected) / diagonal.size
    value = -0.5 * (
        diagonal.size * math.log(2 * math.pi * math.e * variance) + np.log(diagonal).sum()
    )
    inner = (weights * other) @ weights.T / variance - np.diag((other / diagonal).sum(axis=1))
    by_nugget = np.vdot(weights, weights) / variance - np.sum(1 / diagonal)
    return float(value), 0.5 * vectors @ inner @ vectors.T, float(0.5 * by_nugget)


def tune_separable(
    inputs: Floats, times: Floats, curves: Floats, shapes: Sequence[str]
) -> tuple[Kernel, Kernel]:
    """Kₓ, which holds g, and Kₜ: each shape by likelihood, and the best by left-out error."""
    rows, columns = (
        tuning_rows(len(inputs)),
        slice(None, None, math.ceil(len(times) / TUNING_TIMES)),
    )
    x, t, y = inputs[rows], times[columns, None], curves[rows, columns]

    def tuned(shape: str) -> tuple[Kernel, Kernel]:
        across = Kernel.typical(np.zeros(x.shape[1], bool), shape, 1e-6, tilted=True)
        along = replace(
            Kernel.typical(np.zeros(1, bool), "matern52"), length_scales=np.array([0.1])
        )
        for _ in range(ROUNDS if y.any() else 0):
            values, vectors = spectrum(along(t, t))
            across, _ = tune(across, x, partial(evidence, values, y @ vectors))
            values, vectors = spectrum(across(x, x))
            along, _ = tune(
                replace(along, nugget=across.nugget), t, partial(evidence, values, y.T @ vectors)
            )
            across = replace(across, nugget=along.nugget)
        return across, along

    def error(kernels: tuple[Kernel, Kernel]) -> float:
        model = Separable.given(inputs, times[columns], curves[:, columns], *kernels)
        return float(np.sum(model.left_out()[0] ** 2))

    candidates = list(map(tuned, shapes))
    return min(candidates, key=error) if candidates[1:] else candidates[0]


@dataclass(frozen=True)
class Separable:
    across: Kernel
    along: Kernel
    inputs: Floats
    basis: Floats
    """Vᵀ"""
    along_values: Floats
    """λ"""
    vectors: Floats
    """U"""
    precisions: Floats
    """1/D, (n, T)."""
    weights: Floats
    """(Kₓ λⱼ + g I)⁻¹ zⱼ for each coefficient j, (n, T)."""
    scale: float
    """σ²"""

    @classmethod
    def given(
        cls, inputs: Floats, times: Floats, curves: Floats, across: Kernel, along: Kernel
    ) -> Self:
        values, vectors = spectrum(across(inputs, inputs))
        along_values, along_vectors = spectrum(along(times[:, None], times[:, None]))
        precisions = 1 / (np.outer(values, along_values) + across.nugget)
        projected = vectors.T @ curves @ along_vectors
        scale = float(np.mean(projected**2 * precisions))
        weights = vectors @ (projected * precisions)
        return cls(
            across,
            along,
            inputs,
            along_vectors.T,
            along_values,
            vectors,
            precisions,
            weights,
            scale,
        )

    @property
    def choices(self) -> dict[str, Any]:
        return {
            "kernel": self.across.shape,
            "kernels": [self.across.as_json(), self.along.as_json()],
        }

    def mean(self, points: Floats) -> Floats:
        return self.across(points, self.inputs) @ self.weights * self.along_values

    def variance(self, points: Floats) -> Floats:
        explained = (self.across(points, self.inputs) @ self.vectors) ** 2 @ self.precisions
        left = np.maximum(self.along_values * (1 - self.along_values * explained), 0)
        return np.asarray(self.scale * (left + self.across.nugget))

    def gradient(self, point: Floats) -> Floats:
        return (self.weights * self.along_values).T @ self.across.with_gradient(point, self.inputs)[
            1
        ]

    def left_out(self) -> tuple[Floats, Floats]:
        precision = self.vectors**2 @ self.precisions
        return self.weights / precision, self.scale / precision
