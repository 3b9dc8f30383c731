import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, Matern

from patency.emulator.kernels import SHAPES, Kernel, whitener
from patency.emulator.regression import Targets, regress, tune_regression
from patency.emulator.tuning import Posterior
from patency.emulator.warps import Warp, candidate_warps

NUMERIC = np.zeros(3, bool)
SCALES = np.array([0.4, 0.7, 1.5])
INPUTS = np.random.default_rng(0).random((30, 3))
POINTS = np.random.default_rng(1).random((20, 3))
IDENTITY = [Warp("linear", 0.0, 1.0)]
ORACLES = {
    "matern12": Matern(SCALES, nu=0.5),
    "matern32": Matern(SCALES, nu=1.5),
    "matern52": Matern(SCALES, nu=2.5),
    "squared_exponential": RBF(SCALES),
}


def smooth(x):
    return np.sin(4 * x[:, 0]) + x[:, 1] ** 2


def oracle(shape, mean, variance, inputs, values, nugget=1e-4):
    model = GaussianProcessRegressor(
        variance * ORACLES[shape], alpha=variance * nugget, optimizer=None
    )
    return model.fit(inputs, values - mean)


def fitted(values, inputs=INPUTS):
    targets = Targets.of(values, candidate_warps(values))
    starts = [Kernel.typical(NUMERIC, shape, 1e-3) for shape in SHAPES]
    return regress(tune_regression(starts, inputs, targets), inputs, targets)


@pytest.mark.parametrize("shape", SHAPES)
def test_predictions_match_scikit_learn(shape):
    values = smooth(INPUTS)
    kernel = Kernel(shape, SCALES, 1e-4, NUMERIC)
    process = regress(kernel, INPUTS, Targets.of(values, IDENTITY)).process
    expected = oracle(shape, process.mean, process.variance, INPUTS, values)
    mean, std = expected.predict(POINTS, return_std=True)
    np.testing.assert_allclose(process.predict(POINTS), [mean + process.mean, std], rtol=1e-7)


@pytest.mark.parametrize("shape", SHAPES)
def test_profiled_mean_and_variance_maximise_scikit_learns_likelihood(shape):
    values = smooth(INPUTS)
    kernel = Kernel(shape, SCALES, 1e-4, NUMERIC)
    best = Targets.of(values, IDENTITY).profile(whitener(kernel(INPUTS, INPUTS), 1e-4))

    def likelihood(shift, factor):
        model = oracle(shape, best.mean + shift, best.variance * factor, INPUTS, values)
        return model.log_marginal_likelihood_value_

    assert best.log_evidence == pytest.approx(likelihood(0, 1), rel=1e-9)
    for nudge in [(0.02, 1), (-0.02, 1), (0, 1.02), (0, 0.98)]:
        assert likelihood(*nudge) < best.log_evidence


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("categorical", [False, True])
def test_gradients_match_finite_differences(shape, categorical):
    inputs, point = INPUTS.copy(), POINTS[0].copy()
    if categorical:
        inputs[:, 2], point[2] = np.arange(30) % 3, 2
    values = np.exp(smooth(inputs))
    targets = Targets.of(values, candidate_warps(values))
    tilts = np.array([[0, 0.3, -0.1], [0.3, 0, 0.2], [-0.1, 0.2, 0]])
    start = Kernel(shape, SCALES, 1e-3, np.array([False, False, categorical]), tilts)
    posterior = Posterior(start, inputs, targets.evidence)
    theta = posterior.origin()
    assert len(theta) == (5 if categorical else 7)
    for part in (posterior.log_evidence, posterior.log_prior):
        expected = approx_fprime(theta, lambda at, part=part: part(at)[0], 1e-6)
        np.testing.assert_allclose(part(theta)[1], expected, rtol=1e-3)

    kernel = posterior.kernel(theta)
    process = regress(kernel, inputs, targets).process
    mean, std, *gradients = process.predict_with_gradients(point)
    np.testing.assert_allclose([mean, std], np.ravel(process.predict(point[None])))
    expected = approx_fprime(point, lambda at: np.ravel(process.predict(at[None])), 1e-7)
    expected[:, kernel.categorical] = 0
    np.testing.assert_allclose(gradients, expected, rtol=1e-3, atol=1e-5)
    np.testing.assert_allclose(process.mean_with_gradient(point)[1], gradients[0])


def test_categories_have_no_order():
    kernel = Kernel.typical(np.array([True]))
    correlations = kernel(np.array([[0.0]]), np.array([[0.0], [1.0], [7.0]]))[0]
    assert correlations[0] == 1 > correlations[1] == correlations[2]


def test_believing_matches_conditioning_on_the_predictions():
    values = smooth(INPUTS)
    kernel = Kernel("matern52", SCALES, 1e-4, NUMERIC)
    process = regress(kernel, INPUTS, Targets.of(values, IDENTITY)).process
    believed = np.append(values, process.predict(POINTS[:5])[0])
    inputs = np.vstack([INPUTS, POINTS[:5]])
    expected = oracle("matern52", process.mean, process.variance, inputs, believed)
    mean, std = expected.predict(POINTS, return_std=True)
    actual = process.believing(POINTS[:5]).predict(POINTS)
    np.testing.assert_allclose(actual, [mean + process.mean, std], rtol=1e-6)


@pytest.mark.parametrize("sign", [1, -1])
def test_fitting_undoes_an_exponential_and_ignores_an_idle_input(sign):
    model = fitted(sign * np.exp(5 * smooth(INPUTS)))
    assert (model.warp.kind, model.warp.centre) == ("log", 0)
    truth = model.warp(sign * np.exp(5 * smooth(POINTS)))
    np.testing.assert_allclose(model.process.predict(POINTS)[0], truth, atol=0.05)
    scales = model.process.kernel.length_scales
    assert scales[2] > 10 * scales[0]


def test_fitting_measures_noise_and_finds_none_in_exact_data():
    rng = np.random.default_rng(2)
    inputs = rng.random((120, 3))
    values = smooth(inputs) + 0.1 * rng.standard_normal(120)
    start = [Kernel.typical(NUMERIC, nugget=1e-3)]
    for data, noise in [(values, 0.1), (smooth(inputs), 0.0)]:
        targets = Targets.of(data, IDENTITY)
        process = regress(tune_regression(start, inputs, targets), inputs, targets).process
        found = np.sqrt(process.kernel.nugget * process.variance)
        assert found == pytest.approx(noise, rel=0.2, abs=1e-3)


def test_a_singular_matrix_is_mended():
    w = whitener(np.ones((4, 4)), 0.0)
    np.testing.assert_allclose(np.linalg.inv(w.T @ w), np.ones((4, 4)), atol=1e-3)


def test_warp_slopes_match_finite_differences():
    values = np.exp(smooth(INPUTS))
    for warp in candidate_warps(values, [1.5]):
        slopes = (warp(values + 1e-6) - warp(values - 1e-6)) / 2e-6
        np.testing.assert_allclose(np.exp(warp.log_slope(values)), slopes, rtol=1e-6)


@given(
    st.lists(st.floats(-1e100, 1e100), min_size=1, max_size=12),
    st.lists(st.floats(-1e100, 1e100), max_size=2),
)
def test_every_candidate_warp_is_finite_and_keeps_order(values, thresholds):
    ordered = np.sort(values + thresholds)
    for warp in candidate_warps(np.array(values), thresholds):
        warped = warp(ordered)
        assert np.isfinite(warped).all()
        assert (np.diff(warped) >= 0).all()
        assert np.isfinite(warp.log_slope(ordered)).all()


def test_a_tilted_kernel_follows_a_ridge_across_the_axes():
    inputs, points = INPUTS[:20, :2], POINTS[:, :2]

    def ridge(x):
        return np.sin(9 * x[:, 0] + 7 * x[:, 1])

    def error(tilted):
        targets = Targets.of(ridge(inputs), IDENTITY)
        start = Kernel.typical(NUMERIC[:2], "squared_exponential", tilted=tilted)
        process = regress(tune_regression([start], inputs, targets), inputs, targets).process
        return np.abs(process.predict_mean(points) - ridge(points)).mean()

    assert error(tilted=True) < error(tilted=False) / 10
