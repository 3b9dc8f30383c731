import json
import math
from dataclasses import asdict, replace
from itertools import combinations, islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from patency import NothingToAskError
from patency.optimiser.history import History
from patency.optimiser.planning import clearly_different, propose, refit, sweep
from patency.spec import StudySpec
from patency.trial import Report, Trial, TrialState, judge

UNIT = {"low": 0, "high": 1}


def study(parameters=None, **terms):
    parameters = parameters or {"x": UNIT, "y": UNIT}
    base = {"budget": 100, "seed": 1, "objective": {"minimise": "f"}}
    return StudySpec.parse(base | terms | {"parameters": parameters})


def finished(spec, number, design, outputs):
    report = Report(outputs=outputs) if outputs else Report(failed="crashed")
    return Trial(number, parameters=design, **asdict(judge(spec, report)))


def bowl(design):
    return {"f": (design["x"] - 0.3) ** 2 + (design["y"] - 0.6) ** 2}


def swept(spec, count, function=bowl):
    designs = sweep(spec.model_copy(update={"method": "sobol"}), 0)
    return [finished(spec, n, d, function(d)) for n, d in enumerate(islice(designs, count))]


def first(spec, trials, count=1, previous=None):
    stored = json.loads(json.dumps(refit(spec, trials, previous), allow_nan=False))
    return list(islice(propose(spec, trials, stored), count))


def distance(a, b):
    return math.dist(a.values(), b.values())


@pytest.mark.parametrize("known", [0, 20])
@pytest.mark.parametrize("names", ["x", "xy"])
def test_thirty_two_designs_in_a_row_are_clearly_different(known, names):
    spec = study(dict.fromkeys(names, UNIT))
    designs = first(spec, swept(spec, known, lambda design: bowl({"y": 0} | design)), 32)
    gap = 0.03 if names == "xy" else 0.25 / 32
    assert min(distance(*pair) for pair in combinations(designs, 2)) >= gap
    assert all(clearly_different(spec, designs[n], designs[:n]) for n in range(32))


@pytest.mark.parametrize("known", [0, 3, 12])
def test_yielded_designs_count_exactly_as_pending_trials_do(known):
    spec = study()
    trials = swept(spec, known)
    stored = refit(spec, trials, None)
    for design in list(islice(propose(spec, trials, stored), 5)):
        assert next(propose(spec, trials, stored)) == design
        trials = [*trials, Trial(len(trials), TrialState.QUEUED, design)]


@pytest.mark.parametrize("state", [TrialState.LOST, TrialState.CANCELLED])
def test_an_abandoned_design_teaches_nothing_and_is_not_handed_out_again(state):
    spec = study()
    trials = swept(spec, 12)
    (design,) = first(spec, trials)
    later = [*trials, Trial(12, state, design)]
    assert refit(spec, later, None) == refit(spec, trials, None)
    assert distance(first(spec, later)[0], design) >= 0.03


def test_clearly_different_measures_on_each_parameters_own_scale():
    spec = study({"d": {"low": 1e-18, "high": 1e-13, "log": True}, "k": {"choices": ["a", "b"]}})
    design = {"d": 1e-18, "k": "a"}
    assert not clearly_different(spec, design, [{"d": 1.1e-18, "k": "a"}])
    assert clearly_different(spec, design, [{"d": 1e-17, "k": "a"}, {"d": 1e-18, "k": "b"}])
    assert clearly_different(spec, design, [{"d": -1.0, "k": "a"}])


def test_a_sweep_is_stratified_seeded_and_can_start_anywhere():
    spec = study(method="sobol")
    designs = list(islice(sweep(spec, 0), 64))
    assert len({(int(8 * d["x"]), int(8 * d["y"])) for d in designs}) == 64
    assert list(islice(sweep(spec, 37), 5)) == designs[37:42]
    assert first(spec, swept(spec, 10), 3) == designs[10:13]
    assert next(sweep(study(method="sobol", seed=2), 0)) != designs[0]
    assert sweep(study(), 0) is None
    assert sweep(study({"k": {"choices": [1, 2]}}, method="sobol"), 0) is None


def test_imported_trials_count_towards_the_start():
    trials = [replace(trial, imported=True) for trial in swept(study(), 16)]
    assert distance(first(study(initial=16), trials)[0], {"x": 0.3, "y": 0.6}) < 0.02
    assert first(study(initial=17), trials) == [next(sweep(study(method="sobol"), 16))]


@pytest.mark.parametrize("method", ["auto", "sobol"])
def test_a_discrete_space_is_used_up_without_a_repeat(method):
    integer = {"low": 1, "high": 7, "integer": True, "log": True}
    spec = study(
        {"n": integer, "k": {"choices": ["a", 2, False]}, "v": {"value": 3}}, method=method
    )
    trials = []
    for number in range(21):
        (design,) = first(spec, trials)
        trial = finished(spec, number, design, {"f": design["n"]} if number % 5 else None)
        trials.append(trial if number % 4 else Trial(number, TrialState.CANCELLED, design))
    assert len({tuple(trial.parameters.values()) for trial in trials}) == 21
    with pytest.raises(NothingToAskError, match="used up"):
        first(spec, trials)


def test_the_last_of_many_combinations_is_found():
    spec = study({"n": {"low": 0, "high": 2999, "integer": True}})
    trials = [Trial(n, TrialState.LOST, {"n": n + (n >= 1234)}) for n in range(2999)]
    assert first(spec, trials) == [{"n": 1234}]


@pytest.mark.parametrize(
    ("now", "expected"),
    [({"low": 0.9, "high": 0.95}, 0.9), ({"value": 0.9}, 0.9), ({"value": 0.1}, 0.1)],
)
def test_trials_outside_narrowed_bounds_still_inform_the_model(now, expected):
    def valley(design):
        return {"f": (design["x"] - design["y"] / 2) ** 2 + design["y"]}

    trials = swept(study(), 32, valley)
    previous = refit(study(), trials, None)
    (design,) = first(study({"x": UNIT, "y": now}), trials, previous=previous)
    assert design == pytest.approx({"x": expected / 2, "y": expected}, abs=0.02)


def test_trials_of_a_removed_choice_still_inform_the_model():
    before = study({"x": UNIT, "k": {"choices": ["a", "b", "c"]}})
    trials = swept(before, 18, lambda d: {"f": (d["x"] - 0.3) ** 2 - 0.01 * (d["k"] == "a")})
    after = study({"x": UNIT, "k": {"choices": ["c", "b"]}})
    history = History.of(after, trials)
    assert len(history.points) == 18
    assert history.admitted.tolist() == [trial.parameters["k"] != "a" for trial in trials]
    assert all(map(after.admits, first(after, trials, 6, refit(before, trials, None))))


def test_only_what_cannot_be_encoded_is_dropped():
    spec = study({"x": {"low": 1, "high": 10, "log": True}})
    trials = [finished(spec, n, {"x": x}, {"f": 1}) for n, x in enumerate([-1, 0, 100, 10, "a"])]
    np.testing.assert_allclose(History.of(spec, trials).points, [[2], [1]])


def test_feasibility_follows_an_edited_limit():
    spec = study(constraints={"c": {"max": 0.9}})
    trials = swept(spec, 24, lambda design: bowl(design) | {"c": design["y"]})
    (design,) = first(study(constraints={"c": {"max": 0.2}}), trials)
    assert design == pytest.approx({"x": 0.3, "y": 0.2}, abs=0.01)


def test_a_long_study_keeps_what_matters():
    spec = study()
    trials = swept(spec, 10_000, lambda design: bowl(design) if design["x"] < 0.8 else None)
    assert distance(first(spec, trials)[0], {"x": 0.3, "y": 0.6}) < 1e-3


KINDS = [
    UNIT,
    {"low": 1e-18, "high": 1e-13, "log": True},
    {"low": -1e300, "high": 1e300},
    {"low": 1e9, "high": 1e9 + 1e-6, "log": True},
    {"low": -3, "high": 3, "integer": True},
    {"low": 1, "high": 2**53, "integer": True, "log": True},
    {"choices": ["a", 2.5, True]},
    {"choices": [4]},
    {"value": "steel"},
    {"value": 2},
]
LIMITS = [{"max": 0}, {"min": 1}, {"min": -1, "max": 1}, {"min": 1e200, "max": 1e300}]
VALUES = st.sampled_from([0.0, 1.0, -1e50, 1e50, 1e-300, 1.7e308, None]) | st.floats(-9, 9)
ENDINGS = st.tuples(st.sampled_from([TrialState.COMPLETE] * 6 + list(TrialState)), VALUES, VALUES)


@st.composite
def studies(draw):
    return study(
        {"x": draw(st.sampled_from(KINDS[:4]))} | {n: draw(st.sampled_from(KINDS)) for n in "yz"},
        objective={draw(st.sampled_from(["minimise", "maximise"])): "f"},
        constraints=draw(st.dictionaries(st.sampled_from("fc"), st.sampled_from(LIMITS))),
        initial=0,
    )


@pytest.mark.filterwarnings("error")
@given(studies(), studies(), st.booleans(), st.lists(ENDINGS, max_size=14), st.integers(1, 14))
def test_any_history_gives_plain_designs_within_the_bounds(old, new, edited, endings, distinct):
    designs = list(islice(propose(old, [], None), distinct))
    trials = [
        finished(old, number, designs[number % distinct], {"f": f, "c": c})
        if state == TrialState.COMPLETE
        else Trial(number, state, designs[number % distinct])
        for number, (state, f, c) in enumerate(endings)
    ]
    spec = new if edited else old
    for design in first(spec, trials, 2, refit(old, trials[:-1], None)):
        assert spec.admits(design)
        assert list(design) == list(spec.parameters)
        assert {type(value) for value in design.values()} <= {bool, int, float, str}
