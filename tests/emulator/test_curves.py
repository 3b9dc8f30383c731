import math

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.utils.estimator_checks import check_estimator

from patency import Emulator, InvalidInputError
from patency.emulator.curves.polynomial import Polynomials
from patency.emulator.curves.separable import Separable, evidence, spectrum
from patency.emulator.curves.signal import METHODS
from patency.emulator.kernels import Kernel
from tests.support.reference import data

TIMES = np.linspace(0, 1, 40)
X, POINTS = np.split(np.random.default_rng(0).uniform([0.2, 1, -1], [5, 2, 1], (380, 3)), [80])


def wave(x):
    rate, height, tilt = x.T[:, :, None]
    return height * np.exp(-rate * TIMES) * np.sin(6 * TIMES + tilt)


@pytest.fixture(scope="module", params=METHODS)
def emulator(request):
    return Emulator(request.param).fit(X, wave(X), TIMES)


def test_it_predicts_new_curves_with_honest_intervals(emulator):
    mean, std = emulator.predict(POINTS, return_std=True)
    assert emulator.score(POINTS, wave(POINTS)) > 0.999
    assert 0.85 < np.mean(np.abs(mean - wave(POINTS)) < 1.96 * std) < 0.995


def test_the_gradient_matches_finite_differences(emulator):
    step = 1e-3 * np.eye(3)
    expected = (emulator.predict(POINTS[0] + step) - emulator.predict(POINTS[0] - step)).T / 2e-3
    np.testing.assert_allclose(emulator.gradient(POINTS[:1])[0], expected, atol=2e-5)


def test_it_is_saved_without_a_pickle_and_comes_back_the_same(emulator, tmp_path):
    emulator.save(tmp_path / "saved")
    with np.load(tmp_path / "saved", allow_pickle=False) as arrays:
        assert all(array.dtype != object for array in arrays.values())
    again = Emulator.load(tmp_path / "saved")
    np.testing.assert_allclose(
        again.predict(POINTS, True), emulator.predict(POINTS, True), atol=1e-9
    )


@pytest.mark.parametrize("method", ["gp-pca", "pce-pca"])
def test_the_uncertainty_includes_what_the_components_drop(method):
    mean, std = Emulator(method, components=1).fit(X, wave(X)).predict(POINTS, return_std=True)
    assert np.mean(std**2) == pytest.approx(np.mean((mean - wave(POINTS)) ** 2), rel=0.5)


def test_kronecker_algebra_matches_a_dense_process():
    x, t, y = X[:9] / 5, TIMES[::8], wave(X[:9])[:, ::8]
    across, along = (
        Kernel.typical(np.zeros(3, bool), nugget=1e-3),
        Kernel.typical(np.zeros(1, bool)),
    )
    in_time = along(t[:, None], t[:, None])
    model = Separable.given(x, t, y, across, along)

    dense = np.kron(across(x, x), in_time) + 1e-3 * np.eye(y.size)
    cross = np.kron(across(POINTS[:4] / 5, x), in_time)
    scale = y.ravel() @ np.linalg.solve(dense, y.ravel()) / y.size
    variance = scale * (1 + 1e-3 - np.sum(cross * np.linalg.solve(dense, cross.T).T, axis=1))
    np.testing.assert_allclose(
        (model.mean(POINTS[:4] / 5) @ model.basis).ravel(),
        cross @ np.linalg.solve(dense, y.ravel()),
    )
    np.testing.assert_allclose((model.variance(POINTS[:4] / 5) @ model.basis**2).ravel(), variance)

    values, vectors = spectrum(in_time)
    value, by_correlations, by_nugget = evidence(values, y @ vectors, across(x, x), 1e-3)
    assert value == pytest.approx(-0.5 * np.linalg.slogdet(2 * math.pi * math.e * scale * dense)[1])
    push = across(x / 2, x / 2)
    slopes = approx_fprime(
        [0, 0],
        lambda h: evidence(values, y @ vectors, across(x, x) + h[0] * push, 1e-3 + h[1])[0],
        1e-8,
    )
    assert slopes == pytest.approx([np.vdot(by_correlations, push), by_nugget], rel=1e-3)


def test_a_polynomials_left_out_errors_are_those_of_refitting():
    x, y = X[:30] / [5, 2, 2], wave(X[:30])[:, :3]
    refitted = Polynomials.fit(x[1:], y[1:], 2, shared=True).mean(x[:1])[0]
    np.testing.assert_allclose(Polynomials.fit(x, y, 2, shared=True).residuals[0], y[0] - refitted)


def test_sobol_indices_over_time_match_the_analytic_ones():
    curves = np.outer(X[:, 1], TIMES) + np.outer(X[:, 2], 1 - TIMES)
    first, total = Emulator("pce-time").fit(X, curves).sensitivity([(0.2, 5), (1, 2), (-1, 1)])
    share = TIMES**2 / (TIMES**2 + 4 * (1 - TIMES) ** 2)
    np.testing.assert_allclose([first.T, total.T], [[0 * share, share, 1 - share]] * 2, atol=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_repeated_runs_a_fixed_parameter_and_a_constant_signal_do_no_harm(method):
    x = np.vstack([X, X[:5]]) * [1, 0, 1] + [0, 1.5, 0]
    curves = np.stack([wave(x), np.full((len(x), len(TIMES)), 7.0)], axis=1)
    mean, std = Emulator(method).fit(x, curves).predict(x[:3] * [1.01, 1, 1], return_std=True)
    np.testing.assert_allclose(mean, curves[:3], atol=0.02)
    assert std.max() < 0.02


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_keeps_scikit_learns_conventions():
    check_estimator(Emulator("pce-time"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "gp_pca"}, "did you mean 'gp-pca'"),
        ({"method": "pce-time", "order": 9}, "220 terms"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(InvalidInputError, match=message):
        Emulator(**settings).fit(X, wave(X))


def test_the_secret_pressures_from_the_first_wave():
    runs = np.load(data("secret2023/runs.npz"))
    first, pressure = runs["wave"] == 1, runs["Y"][:, 2]
    for method in ("auto", *METHODS):
        predicted = (
            Emulator(method).fit(runs["X"][first], pressure[first]).predict(runs["X"][~first])
        )
        assert np.mean((predicted - pressure[~first]) ** 2) < (0.033 if method == "auto" else 0.2)


@pytest.mark.parametrize(
    ("y", "times"),
    [(np.full((9, 2), 1e160), None), (np.ones((9, 2)), [0, np.inf]), (np.ones((9, 2, 0)), None)],
)
def test_curves_that_cannot_be_modelled_are_refused(y, times):
    with pytest.raises(InvalidInputError):
        Emulator().fit(np.arange(9.0)[:, None], y, times)
