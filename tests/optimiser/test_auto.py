"""Seeded studies that must reach a known optimum."""

import math
import statistics

import numpy as np
import pytest

from patency import NothingToAskError, Optimiser
from patency.benchmark.runs import solve
from patency.solver.problems.suite import problem

SQUARE = {"x": {"low": 0, "high": 1}, "y": {"low": 0, "high": 1}}


def run(function, budget, parameters=SQUARE, **terms):
    base = {"budget": budget, "seed": 0, "objective": {"minimise": "f"}}
    optimiser = Optimiser(base | terms | {"parameters": parameters})
    for _ in range(budget):
        trial = optimiser.ask()
        outputs = function(**trial.parameters)
        optimiser.tell(trial, outputs, failed=None if outputs else "crashed")
    return optimiser


def bowl(x, y):
    return {"f": (x - 0.3) ** 2 + (y - 0.6) ** 2}


def two_at_a_time(name, budget, **terms):
    optimiser = Optimiser(problem(name).study | {"seed": 0, "budget": budget} | terms)
    for _ in range(budget // 2):
        for trial in [optimiser.ask(), optimiser.ask()]:
            optimiser.tell(trial, problem(name).evaluate(trial.parameters))
    return optimiser.best


@pytest.mark.parametrize("name", ["gramacy", "gardner", "spring"])
def test_constrained_optima_with_two_trials_pending(name):
    assert -1e-9 < two_at_a_time(name, 40).outputs["f"] - problem(name).optimum < 1e-5


def test_an_optimum_on_the_edge_of_a_failing_region():
    gramacy = problem("gramacy")
    runs = [solve(gramacy, seed, 60, failures=True)[1] for seed in range(3)]
    assert statistics.median(run.best_after(60) for run in runs) - gramacy.optimum < 1e-3


def test_the_stent_over_its_full_box():
    assert two_at_a_time("stent", 40).outputs["f"] <= 0.0136


def test_the_stent_in_the_papers_narrowed_box():
    narrowed = {
        "x1": {"low": 5, "high": 10},
        "x2": {"low": 1e-18, "high": 1e-16, "log": True},
        "x3": {"low": 7, "high": 10},
    }
    design = list(two_at_a_time("stent", 20, parameters=narrowed).parameters.values())
    assert design == pytest.approx([10, 5.1e-17, 10], rel=0.03, abs=0)


@pytest.mark.parametrize("ending", [None, {"f": math.nan}, {"f": 1e50}])
def test_a_region_that_gives_no_usable_result_is_left_alone(ending):
    optimiser = run(lambda x, y: ending if x > 0.5 else bowl(x, y), 30)
    assert optimiser.best.outputs["f"] < 1e-5
    assert sum(trial.parameters["x"] > 0.5 for trial in optimiser.trials[10:]) <= 4


def test_crashes_at_random_do_not_hide_the_optimum():
    rng = np.random.default_rng(0)
    optimiser = run(lambda x, y: bowl(x, y) if rng.random() > 0.25 else None, 40)
    assert optimiser.best.outputs["f"] < 1e-4


def test_a_tiny_feasible_region_is_found():
    def island(x, y):
        return {"f": x + y, "c": math.hypot(x - 0.8, y - 0.7)}

    optimiser = run(island, 30, constraints={"c": {"max": 0.02}})
    assert not any(trial.feasible for trial in optimiser.trials[:5])
    assert optimiser.best.outputs["f"] == pytest.approx(1.5 - 0.02 * math.sqrt(2), abs=2e-3)


def test_maximising_within_a_band_and_below_a_cap_on_the_objective():
    optimiser = run(
        lambda x, y: {"f": x + 2 * y, "c": x - y},
        25,
        objective={"maximise": "f"},
        constraints={"c": {"min": 0.2, "max": 0.25}, "f": {"max": 2}},
    )
    assert optimiser.best.outputs["f"] == pytest.approx(2, abs=1e-4)


def test_every_kind_of_parameter_at_once():
    def mixed(rate, layers, metal, width):
        penalty = {"steel": 1.0, "cobalt": 0.0, "nitinol": 0.5}[metal]
        return {"f": (math.log10(rate) + 4) ** 2 + (layers - 13) ** 2 / 20 + penalty + width}

    parameters = {
        "rate": {"low": 1e-6, "high": 1, "log": True},
        "layers": {"low": 1, "high": 20, "integer": True},
        "metal": {"choices": ["steel", "cobalt", "nitinol"]},
        "width": {"value": 3},
    }
    expected = {"rate": pytest.approx(1e-4, rel=0.05), "layers": 13, "metal": "cobalt", "width": 3}
    assert run(mixed, 35, parameters).best.parameters == expected


@pytest.mark.parametrize("outputs", [None, {"f": 7.0}])
def test_with_nothing_to_learn_the_designs_spread_out(outputs):
    optimiser = run(lambda x, y: outputs, 20)
    cells = {tuple(min(int(3 * v), 2) for v in t.parameters.values()) for t in optimiser.trials}
    assert len(cells) == 9


def test_a_resolved_basin_gets_no_more_of_the_budget():
    points = np.array([list(trial.parameters.values()) for trial in run(bowl, 50).trials])
    gaps = [np.linalg.norm(points[:n] - points[n], axis=1).min() for n in range(30, 50)]
    assert min(gaps) > 1e-3


def test_a_study_stops_once_it_has_converged():
    with pytest.raises(NothingToAskError, match="converged: 6 trials"):
        run(bowl, 40, stop={"patience": 6})


def test_until_something_is_feasible_there_is_a_nearest_miss_and_no_best():
    optimiser = run(lambda x, y: {"f": -x, "c": x + y}, 12, constraints={"c": {"max": -1}})
    assert optimiser.best is None
    assert optimiser.nearest_miss.parameters == {"x": 0, "y": 0}
