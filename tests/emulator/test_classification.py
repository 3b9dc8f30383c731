import numpy as np
from scipy.special import ndtr
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import Matern

from patency.emulator.classification import classify, pinned, tune_classifier
from patency.emulator.kernels import Kernel


def probability(latent, points):
    """P(label is true) = Φ(μ / √(σ² + g)) at points (m, d), as (m,)."""
    mean, std = latent.predict(points)
    return np.asarray(ndtr(mean / np.sqrt(std**2 + latent.kernel.nugget)))


def fitted(inputs, labels):
    start = Kernel.typical(np.zeros(inputs.shape[1], bool))
    return classify(tune_classifier(start, inputs, labels, rounds=4), inputs, labels)


def test_probabilities_match_rejection_sampling_of_the_exact_posterior():
    rng = np.random.default_rng(0)
    inputs, labels = np.array([[0.1], [0.3], [0.55], [0.9]]), np.array([True, True, False, True])
    points = np.linspace(0, 1, 9)[:, None]
    covariance = Matern(0.3, nu=2.5)(np.vstack([inputs, points])) + 0.1 * np.eye(13)
    signs = rng.multivariate_normal(np.zeros(13), covariance, 400_000) > 0
    exact = signs[(signs[:, :4] == labels).all(axis=1), 4:].mean(axis=0)

    kernel = Kernel("matern52", np.array([0.3]), 0.1, np.array([False]))
    latent = classify(kernel, inputs, labels)
    np.testing.assert_allclose(probability(latent, points), exact, atol=0.02)


def test_a_disc_is_classified_as_well_as_by_scikit_learn():
    rng = np.random.default_rng(1)
    inputs, points = rng.random((80, 2)), rng.random((2000, 2))
    labels, truth = (np.hypot(*(x - 0.5).T) < 0.35 for x in (inputs, points))
    ours = probability(fitted(inputs, labels), points)
    oracle = GaussianProcessClassifier(1.0 * Matern(0.5, nu=2.5)).fit(inputs, labels)
    theirs = oracle.predict_proba(points)[:, 1]
    assert np.mean((ours > 0.5) == (theirs > 0.5)) > 0.97
    assert np.mean((ours - truth) ** 2) < np.mean((theirs - truth) ** 2)


def test_a_boundary_is_placed_between_points_a_ten_thousandth_apart():
    offsets = 10.0 ** np.arange(-4, 0, 0.5) / 2
    inputs = 0.4 + np.append(-offsets, offsets)[:, None]
    latent = fitted(inputs, inputs[:, 0] > 0.4)
    below, above = probability(latent, np.array([[0.3998], [0.4002]]))
    assert below < 0.05 < 0.95 < above


def test_contradictory_labels_give_their_frequency():
    inputs, labels = np.full((40, 1), 0.5), np.arange(40) % 4 > 0
    assert abs(probability(fitted(inputs, labels), inputs[:1])[0] - 0.75) < 0.05


def test_pinning_keeps_the_boundary_and_removes_doubt_at_the_inputs():
    inputs = np.array([[0.1], [0.5], [0.9]])
    latent = fitted(inputs, np.array([False, True, True]))
    sure = pinned(latent, 4.0)
    points = np.linspace(0, 1, 11)[:, None]
    np.testing.assert_array_equal(sure.predict(points)[0], latent.predict(points)[0])
    assert probability(latent, inputs)[0] > 0.01
    np.testing.assert_allclose(probability(sure, inputs), [0, 1, 1], atol=1e-9)
