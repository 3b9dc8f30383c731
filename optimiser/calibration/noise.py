"""The likelihood of one signal's residual r, whose noise is of unknown size and kind.

    r ~ N(0, σ² (K + ρ I) + Fᵀ F)

K is a correlation in time of some shape and length ℓ, ρ the share of white noise, and Fᵀ F the
emulator's own error. The hypotheses h = (shape, ℓ, ρ, σ) lie on a grid, and are summed out by
importance sampling: a few dozen are drawn by their evidence m(h) with the parameters linearised,
and then  p(r) ∝ mean of p(r | h) / m(h).  That leaves the chains only the parameters to explore.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from patency.emulator.arrays import Floats
from patency.emulator.curves.separable import spectrum
from patency.emulator.kernels import SHAPES, whitener

MAX_POINTS = 512  # more are thinned, as their correlations cost n²
MAX_BINS = 128  # and these are averaged in bins, which smooth curves lose little by
LENGTHS = np.geomspace(0.002, 1, 24)  # of the observed span
WHITE_SHARES = 10.0 ** np.array([-7, -6, -5, -4, -3.5, -3, -2.5, -2, -1.5, -1, -0.5, 0, 0.5])
# σ, over the root mean square of the least-squares residual. A smooth noise can mimic anything, and
# with no cap it would trade a good fit for a far worse one with slightly better wiggles.
SIZES = np.geomspace(1e-3, 3, 130)
HYPOTHESES = 32


class Correlation(NamedTuple):
    """K among the bins, as its eigenvalues and eigenvectors."""

    length: float
    values: Floats
    vectors: Floats


def binning(points: int) -> Floats:
    """(points, bins), with orthonormal columns, so that white noise stays white."""
    kept = np.arange(0, points, math.ceil(points / MAX_POINTS))
    weights = np.zeros((points, min(len(kept), MAX_BINS)))
    for column, rows in enumerate(np.array_split(kept, weights.shape[1])):
        weights[rows, column] = len(rows) ** -0.5
    return weights


@lru_cache(maxsize=4)
def _correlations(packed_times: bytes, correlated: bool) -> list[Correlation]:
    times = np.frombuffer(packed_times)
    bins = binning(len(times))
    if not (correlated and np.ptp(times)):
        return [Correlation(0.0, np.ones(bins.shape[1]), np.eye(bins.shape[1]))]
    used = bins.any(axis=1)
    # On an even grid there are few distinct lags.
    lags, where = np.unique(
        np.abs(times[used, None] - times[used]).astype(np.float32), return_inverse=True
    )
    return [
        Correlation(
            length,
            *spectrum(
                bins[used].T @ shape((lags.astype(float) / length) ** 2)[0][where] @ bins[used]
            ),
        )
        for shape in SHAPES.values()
        for length in LENGTHS * np.ptp(times)
    ]


@dataclass(frozen=True)
class Noise:
    whiteners: Floats
    """(bins, hypotheses × bins)"""
    offsets: Floats
    """log(|W| / m) for each hypothesis."""
    size: float
    """The posterior median of the noise's standard deviation."""
    length: float
    """And of its length in time."""

    @classmethod
    def infer(
        cls,
        times: Floats,
        residual: Floats,
        scale: float,
        error_modes: Floats,
        parameter_modes: Floats,
        rng: np.random.Generator,
        *,
        correlated: bool,
    ) -> Self:
        """From a binned residual at a good fit, and the `scale` of the least-squares one. The
        modes, (·, bins), are factors of what the emulator's error and the parameters' prior add
        to its covariance."""
        family = _correlations(times.tobytes(), correlated)
        modes = np.vstack([error_modes, parameter_modes])
        # A perfect fit still leaves the doubt of rounding.
        sizes = SIZES * max(scale, 1e-7 * float(np.abs(modes).max()), 1e-100)
        evidence = np.array([_evidence(each, residual, modes, sizes**2) for each in family])

        chances = softmax(evidence).ravel()
        strata = (rng.random() + np.arange(HYPOTHESES)) / HYPOTHESES
        drawn = np.minimum(np.searchsorted(np.cumsum(chances), strata), len(chances) - 1)
        whiteners, offsets, found = [], [], []
        for kind, share, size in zip(*np.unravel_index(drawn, evidence.shape), strict=True):
            length, values, vectors = family[kind]
            within = (vectors * values) @ vectors.T + error_modes.T @ error_modes / sizes[size] ** 2
            whiteners.append(whitener(within, WHITE_SHARES[share]) / sizes[size])
            offsets.append(np.log(whiteners[-1].diagonal()).sum() - evidence[kind, share, size])
            found.append((sizes[size] * math.sqrt(1 + WHITE_SHARES[share]), length))
        return cls(np.vstack(whiteners).T, np.array(offsets), *np.median(found, axis=0).tolist())

    def log_likelihood(self, residuals: Floats) -> Floats:
        """Of binned residuals (m, bins), up to a constant."""
        whitened = (residuals @ self.whiteners).reshape(len(residuals), HYPOTHESES, -1)
        each = self.offsets - 0.5 * np.einsum("ijk,ijk->ij", whitened, whitened)
        return np.asarray(np.logaddexp.reduce(each, axis=1))

    def whiten(self, residuals: Floats) -> Floats:
        """(..., bins), under a middling hypothesis."""
        return residuals @ np.split(self.whiteners, HYPOTHESES, axis=1)[HYPOTHESES // 2]


def _evidence(
    correlation: Correlation, residual: Floats, modes: Floats, variances: Floats
) -> Floats:
    """log N(r; 0, σ² (K + ρ I) + Gᵀ G) for each ρ and σ², by the spectrum of the whitened G."""
    spread = correlation.values + WHITE_SHARES[:, None]
    r = residual @ correlation.vectors / np.sqrt(spread)
    g = (modes @ correlation.vectors).T / np.sqrt(spread)[:, :, None]
    directions, sizes, _ = np.linalg.svd(g, full_matrices=False)
    along = np.einsum("si,sij->sj", r, directions)
    beyond = np.sum((r - np.einsum("sij,sj->si", directions, along)) ** 2, axis=1)
    totals = variances[:, None] + sizes[:, None] ** 2
    misfit = beyond[:, None] / variances + np.sum(along[:, None] ** 2 / totals, axis=2)
    volume = np.log(totals).sum(axis=2) + (len(residual) - sizes.shape[1]) * np.log(variances)
    return np.asarray(-0.5 * (misfit + volume + np.log(spread).sum(axis=1)[:, None]))
