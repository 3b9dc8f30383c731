"""Stationary correlation kernels.

Symbols, here and in the models that use them:

    n, m    numbers of points
    d       number of input columns, each scaled to about [0, 1]
    ℓ       length scales, (d,)
    T       tilts, (d, d), symmetric and zero on the diagonal: they turn the kernel's axes
    A       diag(1/ℓ) (I + T), with zero rows for categorical columns
    r²      |(x − x′) A|², plus 1/ℓⱼ² for each categorical column j in which x and x′ differ
    g       nugget: the variance of the noise over that of the signal
    K       correlations among the n training points, (n, n)
"""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import lapack
from scipy.spatial.distance import cdist

from patency.emulator.arrays import Flags, Floats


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


@dataclass(frozen=True)
class Kernel:
    """k(x, x′) = shape(r²), with g added between a training point and itself."""

    shape: str
    length_scales: Floats
    nugget: float
    categorical: Flags
    tilts: Floats | None = None
    """None if the axes are to stay along the columns."""

    @classmethod
    def typical(
        cls, categorical: Flags, shape: str = "matern52", nugget: float = 1e-8, tilted: bool = False
    ) -> Self:
        """The kernel to assume before seeing data."""
        d = len(categorical)
        tilts = np.zeros((d, d)) if tilted else None
        return cls(shape, np.full(d, typical_length_scale(d)), nugget, categorical, tilts)

    def as_json(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in asdict(self).items()}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        fields: dict[str, Any] = {
            k: np.array(v) if isinstance(v, list) else v for k, v in stored.items()
        }
        return cls(**fields)

    @cached_property
    def metric(self) -> Floats:
        """A."""
        turn = np.eye(len(self.categorical)) + (0.0 if self.tilts is None else self.tilts)
        return np.asarray(turn * (~self.categorical / self.length_scales)[:, None])

    @cached_property
    def categories(self) -> list[int]:
        """The categorical columns."""
        return list(np.flatnonzero(self.categorical))

    def squared_distances(self, a: Floats, b: Floats) -> Floats:
        """r² between the rows of a (m, d) and of b (n, d), as (m, n)."""
        r2 = cdist(a @ self.metric, b @ self.metric, "sqeuclidean")
        for column in self.categories:
            r2 += (a[:, column, None] != b[:, column]) / self.length_scales[column] ** 2
        return r2

    def __call__(self, a: Floats, b: Floats) -> Floats:
        """Correlations between the rows of a (m, d) and of b (n, d), as (m, n)."""
        return SHAPES[self.shape](self.squared_distances(a, b))[0]

    def with_gradient(self, point: Floats, inputs: Floats) -> tuple[Floats, Floats]:
        """k(point, inputs), (n,), and its gradient in the point, (n, d); 0 where categorical."""
        offsets = (point - inputs) @ self.metric
        r2 = np.einsum("ij,ij->i", offsets, offsets)
        for column in self.categories:
            r2 += (point[column] != inputs[:, column]) / self.length_scales[column] ** 2
        k, slope = SHAPES[self.shape](r2)
        return k, (2 * slope[:, None] * offsets) @ self.metric.T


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
