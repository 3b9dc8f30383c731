import numpy as np
import pytest

from patency import InvalidInputError, Optimiser
from patency.benchmark.runs import shared_start, solve
from patency.optimiser.sqp import STEP
from patency.solver.problems.suite import problem
from patency.spec import StudySpec
from tests.support.planning import run_with_restarts
from tests.support.studies import outputs, study


def run(simulate=outputs, at_once=1, **changes):
    return run_with_restarts(StudySpec.parse(study(method="sqp", **changes)), simulate, at_once)


def points(trials):
    return np.array([list(trial.parameters.values()) for trial in trials])


def feasible_values(trials):
    return [trial.outputs["f"] for trial in trials if trial.feasible]


@pytest.mark.parametrize(("name", "budget"), [("toy", 15), ("g04", 60), ("three-bar-truss", 60)])
def test_it_reaches_published_optima_from_the_feasible_side(name, budget):
    chosen = problem(name)
    best = solve(chosen, 0, budget, method="sqp")[1].best_after(budget)
    assert chosen.regret(best) < 2e-4


def test_it_sets_out_from_a_sobol_point_and_pays_for_its_slopes():
    gramacy = problem("gramacy")
    first, *beside = points(solve(gramacy, 3, 3, method="sqp")[0].trials)
    np.testing.assert_allclose(first, shared_start(gramacy, 3, 1)[0])
    np.testing.assert_allclose(beside - first, STEP * np.eye(2), atol=1e-12)


def test_it_maximises_within_two_sided_limits_on_a_log_scale():
    parameters = {"x": {"low": 0.01, "high": 1, "log": True}, "y": {"low": 0, "high": 1}}
    limits = {"c": {"min": 0.1, "max": 0.25}, "skew": {"min": -0.1, "max": 0.45}}
    trials = run(
        lambda d: outputs(d) | {"skew": d["x"] - d["y"] + 0.45 * (d["x"] * d["y"] * 4)},
        budget=90,
        parameters=parameters,
        constraints=limits,
        objective={"maximise": "f"},
    )
    # On x·y = 1/4 the skew allows y − x up to 0.55, and (x + y)² = (y − x)² + 4xy.
    assert max(feasible_values(trials)) == pytest.approx(np.hypot(0.55, 1), abs=1e-3)


def test_a_restart_changes_no_design():
    optimiser = Optimiser(study(method="sqp"))
    for _ in range(20):
        trial = optimiser.ask()
        optimiser.tell(trial, outputs(trial.parameters))
    assert run() == optimiser.trials


def test_while_one_climb_waits_others_start_and_no_design_is_repeated():
    trials = run(at_once=4, budget=100)
    assert len(np.unique(points(trials), axis=0)) == 100
    assert set(map(tuple, points(run(budget=12)))) <= set(map(tuple, points(trials)))
    assert min(feasible_values(trials)) == pytest.approx(1, abs=1e-4)


def test_it_backs_away_from_crashes():
    trials = run(lambda d: outputs(d) if d["x"] * d["y"] > 0.22 else None, budget=60)
    assert any(trial.outputs is None for trial in trials)
    assert min(feasible_values(trials)) == pytest.approx(1, abs=1e-4)


def test_a_climb_that_stalls_at_an_infeasible_corner_gives_way_to_the_next():
    gramacy = problem("gramacy")
    tried = points(solve(gramacy, 0, 16, method="sqp")[0].trials)
    assert np.isclose(tried, [1, 0]).all(axis=1).any()
    assert np.isclose(tried, shared_start(gramacy, 0, 2)[1]).all(axis=1).any()


def test_a_discrete_parameter_is_refused():
    with pytest.raises(InvalidInputError, match="sqp needs slopes"):
        Optimiser(study(method="sqp", parameters={"n": {"low": 0, "high": 5, "integer": True}}))
