import math
import tomllib
from itertools import combinations, islice

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.signal import argrelmax

from patency import Optimiser
from patency.benchmark.runs import solve
from patency.optimiser.history import History
from patency.optimiser.papers import criteria, handlings
from patency.optimiser.papers.methods import PAPER_METHODS
from patency.optimiser.planning import propose
from patency.solver.catalogue import check_study
from patency.solver.problems.suite import problem
from patency.spec import StudySpec
from tests.support.planning import finished, run_with_restarts
from tests.support.studies import ROOT, outputs, study

each_method = pytest.mark.parametrize("method", PAPER_METHODS)
NOW = criteria.Standing(best=0.2, worst=3.0, trials=9, dimensions=2)
ROOT_BETA = math.sqrt(2 * math.log(10**3 * math.pi**2 / 0.3))
TWO_LIMITS = {"c": {"min": 0.25}, "skew": {"min": -0.6, "max": 0.4}}


def hyperbola(design):
    """The least is 1, at the centre. Part of the feasible region crashes."""
    if design["x"] > 0.85:
        return None
    return outputs(design) | {"skew": design["x"] - design["y"]}


def least(trials):
    return min((trial.outputs["f"] for trial in trials if trial.feasible), default=math.inf)


@each_method
def test_each_method_improves_on_its_start_with_restarts_crashes_and_trials_in_pairs(method):
    spec = StudySpec.parse(study(method=method, budget=36, initial=16, constraints=TWO_LIMITS))
    trials = run_with_restarts(spec, hyperbola, at_once=2)
    assert any(trial.outputs is None for trial in trials[:16])
    assert least(trials) - 1 < (least(trials[:16]) - 1) / 2
    assert len({tuple(trial.parameters.values()) for trial in trials}) == 36


@each_method
def test_a_restart_changes_no_design_and_pending_trials_are_kept_apart(method):
    optimiser = Optimiser(study(method=method, initial=8, constraints=TWO_LIMITS))
    for _ in range(10):
        trial = optimiser.ask()
        result = hyperbola(trial.parameters)
        optimiser.tell(trial, result, failed=None if result else "crashed")
    restarted = run_with_restarts(optimiser.spec.model_copy(update={"budget": 10}), hyperbola)
    assert restarted == optimiser.trials
    pending = [list(optimiser.ask().parameters.values()) for _ in range(4)]
    assert min(math.dist(*pair) for pair in combinations(pending, 2)) > 0.02


@each_method
@pytest.mark.parametrize(
    "simulate",
    [lambda d: None, lambda d: {"f": 1.0, "c": 1.0}, lambda d: {"f": d["x"], "c": d["x"] - 9}],
    ids=["all crash", "constant", "none feasible"],
)
def test_a_study_that_teaches_nothing_still_gets_new_designs(method, simulate):
    trials = run_with_restarts(StudySpec.parse(study(method=method, budget=6)), simulate)
    assert len({tuple(trial.parameters.values()) for trial in trials}) == 6


@each_method
def test_each_method_maximises_over_mixed_parameters_with_no_constraint(method):
    parameters = {
        "x": {"low": 0.01, "high": 100, "log": True},
        "n": {"low": 0, "high": 4, "integer": True},
        "kind": {"choices": ["a", "b"]},
    }
    terms = {"parameters": parameters, "objective": {"maximise": "f"}, "constraints": {}}
    trials = run_with_restarts(
        StudySpec.parse(study(method=method, budget=14, initial=6, **terms)),
        lambda d: {"f": math.log10(d["x"]) + d["n"] + (d["kind"] == "b")},
    )
    assert max(trial.outputs["f"] for trial in trials) > 6.9


def test_a_latin_hypercube_start_has_one_design_in_each_stripe():
    optimiser = Optimiser(study(method="hcw-ucb", start="latin-hypercube", initial=7))
    points = np.array([list(optimiser.ask().parameters.values()) for _ in range(7)])
    assert np.sort((points * 7).astype(int), axis=0).T.tolist() == [list(range(7))] * 2


@pytest.mark.parametrize(("method", "regret"), [("cei", 0.02), ("ei-al", 1e-3), ("mean-bm", 2e-4)])
def test_an_optimum_on_the_limit_is_reached_from_the_feasible_side(method, regret):
    sine = problem("sine")
    assert sine.regret(solve(sine, 0, 30, method=method, initial=10)[1].best_after(30)) < regret


def test_expected_improvement_of_a_mixture_matches_quadrature():
    means, stds = np.array([[0.0], [1.5]]), np.array([[0.4], [1.0]])
    expected, _ = integrate.quad(
        lambda y: (NOW.best - y) * stats.norm.pdf(y, means, stds).mean(), -10, NOW.best
    )
    assert np.exp(criteria.expected_improvement(means, stds, NOW)) == pytest.approx(expected)


def test_the_confidence_bound_of_a_mixture_uses_its_moments():
    mixture = stats.Mixture([stats.Normal(mu=0, sigma=0.4), stats.Normal(mu=1.5, sigma=1)])
    expected = NOW.worst - mixture.mean() + ROOT_BETA * mixture.standard_deviation()
    merit = criteria.confidence_bound(np.array([[0.0], [1.5]]), np.array([[0.4], [1.0]]), NOW)
    assert np.exp(merit) == pytest.approx(expected)


@pytest.mark.parametrize("criterion", [criteria.confidence_bound, criteria.predicted_mean])
def test_a_merit_keeps_falling_past_the_worst_value(criterion):
    means = np.linspace(0, 10, 10_001)[None]
    assert np.all(np.diff(criterion(means, np.full_like(means, 0.01), NOW)) < 0)


def test_gramacys_updates_match_a_worked_example():
    # The second point has the least Lagrangian at first: −3 + 0.25² × 16 = −2. That makes λ = 8
    # and ρ = 1/64, when it costs 1 and the first costs −0.5. Then λ = 8 − 64/16.
    values, c = np.array([0.0, -3.0, 5.0]), np.array([[-1 / 16, 0.25, 0.0]])
    multipliers, rho = handlings.replay_updates(values, c, initial=1)
    assert (multipliers.tolist(), rho) == ([4.0], 1 / 64)


def wavy(design):
    x = design["x"]
    return {"f": math.sin(11 * x) - x, "c": math.cos(7 * x)}


def conditioned(method, places=(0.03, 0.2, 0.33, 0.52, 0.7, 0.95)):
    """The study, its trials and its models, which a few trials leave unsure. c is at most 0.5."""
    terms = {"parameters": {"x": {"low": 0, "high": 1}}, "constraints": {"c": {"max": 0.5}}}
    spec = StudySpec.parse(study(method=method, initial=len(places), **terms))
    trials = [finished(spec, n, {"x": x}, wavy({"x": x})) for n, x in enumerate(places)]
    history, chosen = History.of(spec, trials), PAPER_METHODS[method]
    return spec, trials, chosen.condition(history, chosen.fit(history, {}), len(places))


def acquisition(models):
    return models.acquisition(np.empty((0, 1)), np.random.default_rng(0))


def predictions(models, points):
    """The mean and σ of f, then of c measured from its limit, all standardised."""
    f, c = models.surrogate.outputs.values()
    mean, std = c.process.predict(points)
    return *f.process.predict(points), mean - c.warp(np.array(0.5)), std


GRID = np.linspace(0, 1, 401)[:, None]


def test_the_classifier_methods_follow_the_talks_formulae():
    models = conditioned("cei")[2]
    mean, std = models.surrogate.objective.process.predict(GRID)
    gain = models.surrogate.incumbent(GRID[:0]) - mean
    improvement = gain * stats.norm.cdf(gain / std) + std * stats.norm.pdf(gain / std)
    p = 1 / (1 + np.exp(-models.classifiers[0].predict_mean(GRID)))
    entropy = 2 * p * (1 - p) / (p - 4 / 3 * p + 4 / 9)
    for method, weight in (("cei", p), ("ei-ae", entropy**5)):
        values = np.exp(acquisition(conditioned(method)[2])(GRID))
        np.testing.assert_allclose(values, improvement * weight, rtol=1e-6, atol=1e-12)


def test_the_lagrangians_improvement_matches_quadrature():
    models = conditioned("ei-al")[2]

    def penalty(c):  # no update has been made, so λ is 0
        return np.maximum(c + handlings.INSIDE, 0) ** 2 / (2 * handlings.FIRST_RHO)

    f, _, c, _ = predictions(models, models.surrogate.history.points)
    best = np.min(f + penalty(c))
    mean, std, c_mean, c_std = predictions(models, GRID[::10])
    z = np.linspace(-6, 6, 301)
    y = (mean + std * z[:, None, None]) + penalty(c_mean + c_std * z[:, None])
    weights = stats.norm.pdf(z) * (z[1] - z[0])
    expected = np.einsum("i,j,ijm->m", weights, weights, np.maximum(best - y, 0))
    values = np.exp(acquisition(models)(GRID[::10]))
    np.testing.assert_allclose(values, expected, atol=0.03 * expected.max())


def test_the_barrier_is_the_expected_log_of_the_slack():
    models = conditioned("mean-bm", np.linspace(0, 1, 7).tolist())[2]
    mean, std, c_mean, c_std = predictions(models, GRID)
    row = np.where(c_mean < -6 * c_std, c_std / -c_mean, 0).argmax()
    slack = stats.norm(-c_mean[row], c_std[row])
    expected = slack.expect(np.log, lb=1e-9, ub=slack.isf(1e-12))
    worst = predictions(models, models.surrogate.history.points)[0].max()
    merit = np.sinh(acquisition(models)(GRID)[row]) / 1e3
    barrier = (merit - (worst - mean[row])) / std[row] ** 2
    assert abs(barrier - expected) < 0.1 * abs(np.log(slack.mean()) - expected)
    assert acquisition(models).admits(GRID).tolist() == (c_mean <= 0).tolist()


def test_the_papers_method_regresses_on_feasible_trials_alone():
    _, trials, models = conditioned("hcw-ucb")
    feasible = [trial.parameters["x"] for trial in trials if trial.feasible]
    assert len(feasible) < len(trials)
    assert models.surrogate.objective.process.inputs[:, 0].tolist() == feasible


def test_a_round_of_the_papers_method_is_the_local_optima_best_first():
    spec, trials, models = conditioned("hcw-ucb")
    heights = acquisition(models)(GRID)
    (peaks,) = argrelmax(np.pad(heights, 1, constant_values=-np.inf))
    expected = GRID[peaks - 1, 0][np.argsort(-heights[peaks - 1])][:4]
    chosen = [design["x"] for design in islice(propose(spec, trials, None), 4)]
    np.testing.assert_allclose(chosen, expected, atol=0.01)


def test_the_papers_study_file_searches_the_benchmarks_box():
    spec = StudySpec.parse(tomllib.loads((ROOT / "examples" / "stent-paper.toml").read_text()))
    check_study(spec)
    assert [(p.low, p.high) for p in spec.parameters.values()] == problem("stent-narrowed").bounds
