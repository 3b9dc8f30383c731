"""R-hat and effective sample size, on split chains and normal scores (Vehtari et al., 2021)."""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from patency.emulator.arrays import Floats


def _scores(draws: Floats) -> Floats:
    """(chains, steps, d) → (2 chains, steps / 2, d)."""
    half = draws.shape[1] // 2
    split = np.concatenate([draws[:, :half], draws[:, -half:]])
    ranks = rankdata(split.reshape(-1, split.shape[2]), axis=0)
    return np.asarray(ndtri((ranks - 3 / 8) / (len(ranks) + 1 / 4)).reshape(split.shape))


def _variances(scores: Floats) -> tuple[Floats, Floats]:
    """Within the chains, and overall."""
    within = np.maximum(scores.var(axis=1, ddof=1).mean(axis=0), 1e-12)
    return within, within * (1 - 1 / scores.shape[1]) + scores.mean(axis=1).var(axis=0, ddof=1)


def r_hat(draws: Floats) -> Floats:
    """For each parameter, the worse of that for location and that for spread."""
    folded = np.abs(draws - np.median(draws, axis=(0, 1)))
    ratios = [
        overall / within for within, overall in map(_variances, map(_scores, (draws, folded)))
    ]
    return np.asarray(np.sqrt(np.max(ratios, axis=0)))


def effective_size(draws: Floats) -> Floats:
    """Correlations are summed in pairs while those stay positive and fall (Geyer's rule)."""
    scores = _scores(draws)
    chains, steps, d = scores.shape
    spectra = (
        np.abs(np.fft.rfft(scores - scores.mean(axis=1, keepdims=True), 2 * steps, axis=1)) ** 2
    )
    covariances = np.fft.irfft(spectra, axis=1)[:, : steps // 2 * 2].mean(axis=0) / (steps - 1)
    within, overall = _variances(scores)
    pairs = (1 - (within - covariances) / overall).reshape(-1, 2, d).sum(axis=1)
    time = 2 * np.minimum.accumulate(np.maximum(pairs, 0)).sum(axis=0) - 1
    return np.asarray(chains * steps / np.maximum(time, 1))
