import math
from functools import partial

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import approx_fprime

from patency.emulator.kernels import Kernel
from patency.emulator.regression import Targets, regress
from patency.emulator.warps import Warp
from patency.optimiser.acquisition import (
    Acquisition,
    Term,
    log_expected_improvement,
    log_probability_within,
)

MEANS = [-30.0, -2.0, 0.0, 0.3, 1.0, 5.0, 60.0, 1999.0, 2002.0, 1e5]
INTERVALS = [(-math.inf, 0.5), (0.5, math.inf), (-1.0, 0.5), (0.0, 1e-3)]
TERMS = [partial(log_expected_improvement, target=0.5)] + [
    partial(log_probability_within, low=low, high=high) for low, high in INTERVALS
]


def log_integral(weight, low, high, mean, std):
    """log ∫ weight(y) N(y; mean, std²) dy, about the density's peak so that nothing underflows."""
    peak = min(max(mean, low), high)
    z = (peak - mean) / std
    reach = 40 / max(abs(z), 1)
    ends = max((low - peak) / std, -reach), min((high - peak) / std, reach)
    area, _ = quad(
        lambda t: weight(peak + std * t) * math.exp(-z * t - t * t / 2), *ends, epsabs=0, points=[0]
    )
    return math.log(area) - z * z / 2 - math.log(2 * math.pi) / 2


@pytest.mark.parametrize("mean", MEANS)
def test_log_expected_improvement_matches_quadrature(mean):
    expected = log_integral(lambda y: 0.5 - y, -math.inf, 0.5, mean, 2.0)
    actual = log_expected_improvement(mean, 2.0, target=0.5)[0]
    assert actual == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("mean", MEANS)
@pytest.mark.parametrize(("low", "high"), INTERVALS)
def test_log_probability_matches_quadrature(mean, low, high):
    expected = log_integral(lambda y: 1.0, low, high, mean, 2.0)
    actual = log_probability_within(mean, 2.0, low=low, high=high)[0]
    assert actual == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("term", TERMS)
def test_derivatives_match_finite_differences(term):
    mean, std, step = np.array(MEANS), np.full(len(MEANS), 2.0), 1e-4
    _, by_mean, by_std = term(mean, std)
    for actual, (dm, ds) in [(by_mean, (step, 0)), (by_std, (0, step))]:
        expected = (term(mean + dm, std + ds)[0] - term(mean - dm, std - ds)[0]) / (2 * step)
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-7)


def test_the_gradient_of_a_sum_of_terms_matches_finite_differences():
    inputs = np.random.default_rng(0).random((8, 2))
    targets = Targets.of(np.sin(5 * inputs).sum(axis=1), [Warp("linear", 0.0, 1.0)])
    process = regress(Kernel.typical(np.zeros(2, bool)), inputs, targets).process
    acquisition = Acquisition([Term(process, term) for term in TERMS])
    point = np.array([0.3, 0.6])
    value, gradient = acquisition.with_gradient(point)
    assert value == pytest.approx(acquisition(point[None])[0])
    expected = approx_fprime(point, lambda at: acquisition(at[None])[0], 1e-7)
    np.testing.assert_allclose(gradient, expected, rtol=1e-4)
