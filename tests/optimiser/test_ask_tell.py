import math

import numpy as np
import pytest

from patency import (
    ConflictError,
    InvalidInputError,
    NotFoundError,
    NothingToAskError,
    Optimiser,
)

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
