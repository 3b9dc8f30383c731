import numpy as np
import pytest
from pandas import DataFrame
from scipy.signal import lfilter
from scipy.stats import t as student
from scipy.stats.qmc import Sobol, scale

from patency import Emulator, InvalidInputError, calibrate, simulate
from patency.errors import SimulationError
from patency.optimiser.calibration.convergence import effective_size, r_hat
from tests.support.reference import BOX, MOUSE, SECRET_BOX, columns, data, mouse_options

TIMES = np.linspace(0, 1, 100)
SHAPES = np.array([np.sin(6 * TIMES), np.cos(9 * TIMES), 0 * TIMES])
TRUTH, BOUNDS = np.array([0.5, -0.3, 0.0]), [(-3, 3)] * 3
X = np.random.default_rng(0).uniform(-3, 3, (60, 3))


@pytest.fixture(scope="module")
def linear():
    """Two signals, and a third parameter that neither depends on."""
    curves = np.stack([X @ SHAPES, 10 + X @ SHAPES**2], axis=1)
    return Emulator("pce-time", order=1).fit(X, curves, TIMES, ["flow", "pressure"])


def noise(length, seed=1):
    covariance = 0.2**2 * np.exp(-np.abs(TIMES[:, None] - TIMES) / length)
    return covariance, np.random.default_rng(seed).multivariate_normal(
        0 * TIMES, covariance, method="cholesky"
    )


@pytest.mark.parametrize("length", [1e-6, 0.04])
def test_a_linear_models_posterior_is_that_of_generalised_least_squares(linear, length):
    covariance, errors = noise(length)
    observed = TRUTH @ SHAPES + errors
    fit = calibrate(linear, {"flow": observed}, BOUNDS, seed=0)

    weighed = np.linalg.solve(covariance, SHAPES[:2].T).T
    posterior = np.linalg.inv(weighed @ SHAPES[:2].T)
    stds = np.sqrt(posterior.diagonal())
    assert fit.estimate[:2] == pytest.approx(np.linalg.lstsq(SHAPES[:2].T, observed)[0], abs=1e-6)
    assert fit.samples[:, :2].mean(axis=0) == pytest.approx(
        posterior @ weighed @ observed, abs=0.5 * stds.min()
    )
    assert fit.samples[:, :2].std(axis=0) == pytest.approx(stds, rel=0.35)
    assert fit.noise_std[0] == pytest.approx(0.2, rel=0.3)
    assert fit.undetermined.tolist() == [False, False, True]
    assert fit.r_hat.max() < 1.05

    low, _, high = fit.band(0.999)[:, 1]
    assert np.all((low < 10 + TRUTH @ SHAPES**2) & (high > 10 + TRUTH @ SHAPES**2))


def test_taking_correlated_noise_for_white_is_overconfident(linear):
    observed = {0: TRUTH @ SHAPES + noise(0.04)[1]}
    white, default = (
        calibrate(linear, observed, BOUNDS, 0, draws=2000, correlated=c) for c in (False, True)
    )
    assert white.samples[:, 0].std() < 0.6 * default.samples[:, 0].std()


def test_observations_may_be_on_another_grid_in_any_order_with_gaps(linear):
    times = np.random.default_rng(0).random(37)
    observed = 0.5 * np.sin(6 * times) - 0.3 * np.cos(9 * times)
    observed[5] = np.nan
    fit = calibrate(linear, [observed, np.full(37, np.nan)], BOUNDS, 0, times=times, draws=0)
    assert fit.estimate[:2] == pytest.approx(TRUTH[:2], abs=1e-3)


@pytest.mark.parametrize("bias", [0.015, 0.2])
def test_delayed_acceptance_removes_a_bias_of_the_emulators(linear, bias):
    def simulator(x):
        return [(x + np.array([bias, 0, 0])) @ SHAPES, 10 + x @ SHAPES**2]

    observed = {0: TRUTH @ SHAPES + noise(1e-6)[1]}
    plain, exact = (
        calibrate(linear, observed, BOUNDS, 0, draws=4000, simulator=s) for s in (None, simulator)
    )
    assert plain.samples[:, 0].mean() - exact.samples[:, 0].mean() == pytest.approx(bias, abs=0.005)
    assert exact.r_hat.max() < 1.05


def test_delayed_acceptance_keeps_to_where_the_simulator_runs(linear):
    observed = TRUTH @ SHAPES + noise(1e-6)[1]

    def simulator(x):
        if abs(x[2] - best) > 1:
            raise SimulationError("out of range")
        return [x @ SHAPES, 10 + x @ SHAPES**2]

    best = calibrate(linear, {0: observed}, BOUNDS, 0, draws=0).estimate[2]
    fit = calibrate(linear, {0: observed}, BOUNDS, 0, correlated=False, simulator=simulator)
    assert np.abs(fit.samples[:, 2] - best).max() <= 1
    assert fit.r_hat.max() < 1.05


@pytest.mark.parametrize("seed", range(3))
def test_the_chains_agree_around_a_thin_ring(seed):
    emulator = Emulator("pce-time", order=2).fit(
        X[:, :2], (X[:, :1] ** 2 + X[:, 1:2] ** 2) * SHAPES[0]
    )
    observed = 4 * SHAPES[0] + 3 * noise(1e-6)[1]
    fit = calibrate(emulator, observed, BOUNDS[:2], seed, correlated=False, draws=3001)
    assert fit.samples.shape == (3001, 2)
    assert fit.r_hat.max() < 1.05
    angles = np.arctan2(*fit.samples.T)
    assert np.histogram(angles, 4, (-np.pi, np.pi))[0] / 3001 == pytest.approx(0.25, abs=0.05)
    (square,), (misfit,), *_ = np.linalg.lstsq(SHAPES[:1].T, observed)
    squares = np.sum(fit.samples**2, axis=1)
    assert squares.mean() == pytest.approx(square, abs=0.015)
    assert squares.std() == pytest.approx(np.sqrt(misfit / 97 / np.sum(SHAPES[0] ** 2)), rel=0.1)


def test_with_few_values_the_intervals_are_students(linear):
    shapes, times = SHAPES[:2, ::25], TIMES[::25]
    observed = TRUTH[:2] @ shapes + 0.1 * noise(1e-6)[1][::25]
    fit = calibrate(linear, {0: observed}, BOUNDS, 0, times=times, correlated=False)
    variances = (
        np.linalg.lstsq(shapes.T, observed)[1] / 2 * np.linalg.inv(shapes @ shapes.T).diagonal()
    )
    widths = 2 * student.ppf(0.95, 2) * np.sqrt(variances)
    assert np.ptp(fit.interval(0.9)[:2], axis=1) == pytest.approx(widths, rel=0.1)


def test_named_columns_and_a_prior_on_a_log_scale():
    runs = DataFrame({"rate": 10 ** X[:, 0], "idle": 10 ** X[:, 1]})
    emulator = Emulator("pce-time", order=1).fit(runs, X[:, :1] * SHAPES[0], signals="flow")
    observed = DataFrame({"flow": -2 * SHAPES[0] + noise(1e-6)[1]})
    bounds = {"idle": (1e-2, 1e2), "rate": (1e-3, 1e3)}
    fit = calibrate(emulator, observed, bounds, 0, log=[True, True], correlated=False, draws=1600)
    assert fit.estimate[0] == pytest.approx(0.01, rel=0.2)
    assert np.log10(fit.interval(0.5)[1]) == pytest.approx([-1, 1], abs=0.3)


def test_several_signals_are_scored(linear):
    assert linear.score(X, np.stack([X @ SHAPES, 10 + X @ SHAPES**2], 1)) == pytest.approx(1)


def test_both_modes_of_a_symmetric_model_are_found():
    emulator = Emulator("pce-time", order=2).fit(X[:, :1], X[:, :1] ** 2 * SHAPES[0])
    fit = calibrate(emulator, 4 * SHAPES[0] + noise(1e-6)[1], BOUNDS[:1], 0)
    assert np.mean(fit.samples > 0) == pytest.approx(0.5, abs=0.1)
    assert np.abs(fit.samples).mean() == pytest.approx(2, abs=0.03)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"observed": {"flow": TIMES[:50]}}, "give `times`"),
        ({"observed": {"flw": TIMES}}, "did you mean 'flow'"),
        ({"times": 1000 * TIMES}, "in its units"),
        ({"bounds": [(-30, 3)] * 3}, "runs cover only"),
        ({"bounds": [(1, 1)] * 3}, "must be less than"),
        ({"bounds": {"a": (0, 1)}}, "have no names"),
        ({"log": [True] * 3}, "only for positive bounds"),
        ({"observed": {"flow": ["high"]}}, "expected an array of numbers"),
        ({"observed": {"flow": TIMES[:3]}, "times": TIMES[:3]}, "more values than parameters"),
        ({"draws": -1}, "expected 0 to"),
    ],
)
def test_bad_input_is_named(linear, given, message):
    with pytest.raises(InvalidInputError, match=message):
        calibrate(linear, **{"observed": {"flow": TIMES}} | given)


def test_the_diagnostics_on_autoregressive_chains():
    draws = lfilter([1], [1, -0.8], np.random.default_rng(0).standard_normal((8, 4000, 1)), axis=1)
    assert effective_size(draws) == pytest.approx(32_000 * 0.2 / 1.8, rel=0.1)
    assert r_hat(draws) < 1.01
    draws[0] += 3
    assert r_hat(draws) > 1.1


def test_the_secret_observation():
    runs = np.load(data("secret2023/runs.npz"))
    emulator = Emulator().fit(runs["X"][:100], runs["Y"][:100, 2])
    low, high = calibrate(emulator, runs["obs"][2], SECRET_BOX, seed=0).interval(0.99).T
    assert np.all((low < runs["true_theta"]) & (runs["true_theta"] < high))
    assert high[1] - low[1] < 0.04


def test_the_measured_mouse():
    def series(x):
        return simulate("pulmonary", dict(zip(MOUSE, x, strict=True)), **mouse_options()).series

    measured, designs = (
        columns("mouse21/measured_512.csv"),
        scale(Sobol(4, rng=0).random(512), *np.transpose(BOX)),
    )
    times = series(designs[0])["time_s"]
    emulator = Emulator("gp-pca").fit(designs, [series(x)["pressure_mmhg"] for x in designs], times)
    fit = calibrate(emulator, measured["p_mmHg"], BOX, 0, times=measured["t_s"], draws=0)
    fitted = np.interp(measured["t_s"], times, series(fit.estimate)["pressure_mmhg"], period=0.11)
    assert np.sqrt(np.mean((fitted - measured["p_mmHg"]) ** 2)) <= 0.36


def test_data_that_nothing_fits_are_refused_rather_than_taken_for_noise(linear):
    in_kilopascals = 0.133 * (10 + TRUTH @ SHAPES**2)
    with pytest.raises(InvalidInputError, match="nothing within the bounds fits"):
        calibrate(linear, {"pressure": in_kilopascals}, BOUNDS)
