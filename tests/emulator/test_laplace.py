from functools import partial

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

from patency.emulator.kernels import Kernel
from patency.emulator.laplace import classify_laplace, evidence, tune_laplace
from patency.emulator.tuning import Posterior

ORDERED = np.zeros(2, bool)
INPUTS, POINTS = np.split(np.random.default_rng(0).random((540, 2)), [40])
SCALES = np.array([0.3, 0.6])


def in_disc(points):
    return np.hypot(*(points - 0.5).T) < 0.38


def oracle(nugget):
    kernel = ConstantKernel(1 / nugget) * Matern(SCALES, nu=1.5)
    return GaussianProcessClassifier(kernel, optimizer=None).fit(INPUTS, in_disc(INPUTS))


@pytest.mark.parametrize("nugget", [1.0, 1e-2, 1e-4])
def test_the_latent_is_scikit_learns(nugget):
    latent = classify_laplace(Kernel("matern32", SCALES, nugget, ORDERED), INPUTS, in_disc(INPUTS))
    mean, std = latent.predict(POINTS)
    their_mean, their_variance = oracle(nugget).latent_mean_and_variance(POINTS)
    np.testing.assert_allclose(mean, their_mean, atol=1e-4)
    np.testing.assert_allclose(std**2, their_variance, rtol=1e-4)


@pytest.mark.parametrize("nugget", [1.0, 1e-2, 1e-4])
def test_the_evidence_and_its_gradient_are_scikit_learns(nugget):
    kernel, theirs = Kernel("matern32", SCALES, nugget, ORDERED), oracle(nugget)
    posterior = Posterior(kernel, INPUTS, partial(evidence, in_disc(INPUTS)))
    value, gradient = posterior.log_evidence(posterior.origin())
    expected, (by_variance, *by_scales) = theirs.log_marginal_likelihood(theirs.kernel_.theta, True)
    assert value == pytest.approx(expected, abs=1e-5)
    np.testing.assert_allclose(gradient, [*by_scales, -by_variance], atol=1e-4)


def test_tuning_mends_a_kernel_that_cannot_see_the_disc():
    def accuracy(kernel):
        latent = classify_laplace(kernel, INPUTS, in_disc(INPUTS))
        return np.mean((latent.predict_mean(POINTS) > 0) == in_disc(POINTS))

    start = Kernel("matern32", np.full(2, 5.0), 0.1, ORDERED)
    assert accuracy(start) < 0.7
    assert accuracy(tune_laplace(start, INPUTS, in_disc(INPUTS))) > 0.85


def test_opposite_labels_at_one_point_leave_even_odds():
    inputs, labels = np.full((6, 2), 0.5), np.arange(6) % 2 == 0
    kernel = tune_laplace(Kernel.typical(ORDERED, "matern32", 0.1), inputs, labels)
    latent = classify_laplace(kernel, inputs, labels)
    assert latent.predict_mean(inputs[:1]) == pytest.approx(0, abs=1e-6)
