import math

import numpy as np
import pytest

from patency import ConflictError, InvalidInputError, NotFoundError, NothingToAskError, Optimiser

STUDY = {
    "budget": 3,
    "seed": 0,
    "parameters": {"x": {"low": 0, "high": 1}},
    "objective": {"minimize": "f"},
    "constraints": {"c": {"max": 0}},
}


@pytest.fixture
def optimiser():
    return Optimiser(STUDY)


def test_the_budget_counts_asks_and_not_imports(optimiser):
    optimiser.add({"x": 0.5}, {"f": 1, "c": 0})
    optimiser.add({"x": 0.6}, failed="diverged")
    assert [optimiser.ask().number for _ in range(3)] == [2, 3, 4]
    with pytest.raises(NothingToAskError, match="budget of 3"):
        optimiser.ask()


def test_the_same_tell_is_accepted_twice_and_a_different_one_is_not(optimiser):
    trial = optimiser.ask()
    told = optimiser.tell(trial, {"f": np.float32(1.5), "c": np.array(-1), "extra": math.nan})
    assert optimiser.tell(trial.number, {"f": 1.5, "c": -1, "extra": math.nan}) == told
    with pytest.raises(ConflictError):
        optimiser.tell(trial, failed="diverged")
    assert optimiser.trials == [told]


def test_bad_tells_are_refused_and_change_nothing(optimiser):
    trial = optimiser.ask()
    with pytest.raises(InvalidInputError, match=r"outputs\.c"):
        optimiser.tell(trial, {"f": 1})
    with pytest.raises(InvalidInputError, match="either outputs or failed"):
        optimiser.tell(trial)
    with pytest.raises(InvalidInputError, match="trial"):
        optimiser.tell(trial.parameters, {"f": 1, "c": 0})
    with pytest.raises(NotFoundError):
        optimiser.tell(-1, {"f": 1, "c": 0})
    with pytest.raises(InvalidInputError, match="unknown parameter"):
        optimiser.add({"y": 1}, {"f": 1, "c": 0})
    assert optimiser.trials == [trial]


def test_a_trial_of_another_optimiser_is_refused(optimiser):
    optimiser.ask()
    with pytest.raises(InvalidInputError, match="another optimiser"):
        optimiser.tell(Optimiser(STUDY | {"seed": 1}).ask(), {"f": 1, "c": 0})


def test_not_a_number_fails_the_trial(optimiser):
    assert optimiser.tell(optimiser.ask(), {"f": math.inf, "c": 0}).state == "failed"
    assert optimiser.ask().number == 1


def test_the_best_is_feasible_and_within_the_bounds(optimiser):
    optimiser.add({"x": 0.1}, {"f": -9, "c": 1})
    optimiser.add({"x": np.int64(2)}, {"f": -5, "c": -1})
    assert optimiser.best is None
    optimiser.add({"x": 0.2}, {"f": 2, "c": -1})
    assert optimiser.add({"x": 0.3}, {"f": 1, "c": 0}) == optimiser.best


def test_changing_a_returned_trial_does_not_change_the_history(optimiser):
    trial = optimiser.ask()
    x = trial.parameters.pop("x")
    assert optimiser.tell(trial, {"f": 1, "c": 0}).parameters == {"x": x}


def test_a_seed_repeats_a_study_and_no_seed_does_not():
    assert Optimiser(STUDY).ask() == Optimiser(STUDY).ask()
    unseeded = STUDY | {"seed": None}
    assert Optimiser(unseeded).ask() != Optimiser(unseeded).ask()


def test_outputs_too_large_to_square_are_still_optimised_but_not_predicted():
    terms = {"parameters": {"x": {"low": 0, "high": 1}}, "objective": {"minimise": "f"}}
    optimiser = Optimiser(terms | {"budget": 15, "seed": 0})
    for _ in range(15):
        trial = optimiser.ask()
        optimiser.tell(trial, {"f": 1e200 * (1 + (trial.parameters["x"] - 0.3) ** 2)})
    assert optimiser.best.parameters["x"] == pytest.approx(0.3, abs=0.003)
    with pytest.raises(ConflictError, match="too large to predict"):
        optimiser.predict({"x": 0.5})


def test_a_log_scale_between_close_bounds_keeps_every_design():
    parameters = {"n": {"low": 10**15, "high": 10**15 + 3, "integer": True, "log": True}}
    optimiser = Optimiser({"budget": 9, "parameters": parameters, "objective": {"minimise": "f"}})
    assert sorted(optimiser.ask().parameters["n"] - 10**15 for _ in range(4)) == [0, 1, 2, 3]
