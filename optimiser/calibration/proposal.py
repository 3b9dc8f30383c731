"""A mixture of Student t densities, fitted to earlier draws: it can follow bends and modes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from patency.emulator.arrays import Floats

DEGREES = 2  # of freedom: chains would stick in any gap that lighter tails left between components
COMPONENTS = 12
SUPPORT = 12  # distinct draws that a component needs, for each parameter
MAX_FITTED = 2_000
ITERATIONS = 10


@dataclass(frozen=True)
class Proposal:
    earlier: Floats
    weights: Floats
    means: Floats
    """(components, d)"""
    roots: Floats
    """(components, d, d): L, where L Lᵀ is the covariance of a component's draws."""

    @classmethod
    def like(cls, earlier: Floats, rng: np.random.Generator) -> Self:
        """By expectation–maximisation, from the cells around a few random draws."""
        points, d = rng.permutation(earlier)[:MAX_FITTED], earlier.shape[1]
        count = np.clip(len(np.unique(points[:, 0])) // (SUPPORT * d), 1, COMPONENTS)
        white = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[0]
        shares = np.eye(count)[
            :, np.linalg.norm(white - white[:count, None], axis=2).argmin(axis=0)
        ]
        for _ in range(ITERATIONS):
            shares += 1e-12  # no component is left empty
            sizes = shares.sum(axis=1)
            means = shares @ points / sizes[:, None]
            offsets = points - means[:, None]
            scatters = (shares[:, None] * offsets.mT) @ offsets
            pooled = scatters.sum(axis=0) / len(points)
            pooled += np.diag(1e-10 * pooled.diagonal() + 1e-24)
            # A few draws' worth of the pooled covariance keeps a component from collapsing.
            covariances = (scatters + 2 * d * pooled) / (sizes[:, None, None] + 2 * d)
            roots = np.asarray(np.linalg.cholesky(covariances), float)
            fitted = cls(earlier, sizes / len(points), means, roots)
            shares = softmax(fitted._parts(points), axis=0)
        return fitted

    @cached_property
    def _whiteners(self) -> Floats:
        return np.asarray(np.linalg.inv(self.roots).mT, float)

    def _parts(self, points: Floats) -> Floats:
        """Each component's weighted log density, (components, m), up to a constant."""
        whitened = (points - self.means[:, None]) @ self._whiteners
        distances = np.einsum("kmi,kmi->km", whitened, whitened)
        heights = np.log(self.weights) - np.log(self.roots.diagonal(0, 1, 2)).sum(axis=1)
        decay = (DEGREES + points.shape[1]) / 2 * np.log1p(distances / DEGREES)
        return np.asarray(heights[:, None] - decay)

    def log_density(self, points: Floats) -> Floats:
        return np.asarray(np.logaddexp.reduce(self._parts(points)))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        which = rng.choice(len(self.weights), count, p=self.weights / self.weights.sum())
        widths = np.sqrt(DEGREES / rng.chisquare(DEGREES, (count, 1)))
        normal = rng.standard_normal((count, self.means.shape[1], 1))
        return np.asarray(self.means[which] + widths * (self.roots[which] @ normal)[..., 0])

    def shifts(self, count: int, rng: np.random.Generator) -> Floats:
        """Symmetric steps: differences between earlier draws, at any scale."""
        a, b = self.earlier[rng.integers(len(self.earlier), size=(2, count))]
        return np.asarray(np.minimum(10 ** rng.uniform(-1.2, 0.4, (count, 1)), 1) * (a - b))
