import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from patency import InvalidInputError
from patency.spec import StudySpec
from patency.trial import Report, Trial, TrialState, judge, least_infeasible, score
from tests.support.studies import study


def with_x(x):
    return {"parameters": {"x": x}}


@pytest.mark.parametrize(
    ("change", "field", "cause"),
    [
        ({"budgt": 3}, "budgt", "did you mean 'budget'"),
        ({"Budget": 3}, "Budget", "did you mean 'budget'"),
        ({"budget": 0}, "budget", "greater than or equal to 1"),
        ({"budget": True}, "budget", "not true or false"),
        ({"budget": 10**7}, "budget", "less than or equal to 1000000"),
        ({"method": "sobel"}, "method", "did you mean 'sobol'"),
        ({"name": "a\0b"}, "name", "control characters"),
        (with_x({"low": 0, "hihg": 1}), "parameters.x.hihg", "did you mean 'high'"),
        (with_x({"low": 1, "high": 1}), "parameters.x", "value = 1"),
        (with_x({"low": 2, "high": 1}), "parameters.x", "must be less than"),
        (with_x({"low": 0, "high": 1, "log": True}), "parameters.x", "positive low"),
        (with_x({"low": math.nan, "high": 1}), "parameters.x.low", "finite"),
        (with_x({"low": -1e308, "high": 1e308}), "parameters.x", "overflows"),
        (with_x({"low": 0.5, "high": 3, "integer": True}), "parameters.x", "whole bounds"),
        (with_x({"choices": ["a", "a"]}), "parameters.x.choices", "twice"),
        (with_x([0, 1]), "parameters.x", "low and high"),
        ({"parameters": {"input": {"value": 1}}}, "", "reserved"),
        ({"parameters": {"f": {"value": 1}}}, "", "both a parameter and an output"),
        ({"objective": {}}, "objective", "minimise or to maximise"),
        ({"objective": "f"}, "objective", "expected a table"),
        ({"constraints": {"c": {}}}, "constraints.c", "min, max or both"),
        ({"simulator": {"command": ["ls"]}}, "simulator.command", "only in a file"),
        ({"simulator": {"name": "s", "options": {"a": math.inf}}}, "simulator.options", "JSON"),
    ],
)
def test_a_bad_study_is_refused_by_field_and_cause(change, field, cause):
    with pytest.raises(InvalidInputError) as refusal:
        StudySpec.parse(study(**change))
    assert refusal.value.problems[0].field == field
    assert cause in refusal.value.problems[0].message


def test_either_spelling_of_the_objective_means_the_same():
    assert StudySpec.parse(study(objective={"maximize": "f"})).objective.signs == {"f": -1}
    assert StudySpec.parse(study(objective={"minimize": ["f"]})) == StudySpec.parse(study())


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["x", "low", "high", "max", "name", "value"]), inner)
    ),
)


@given(st.sampled_from(list(StudySpec.model_fields)), anything)
def test_any_value_is_refused_or_survives_storage(key, value):
    try:
        spec = StudySpec.parse(study(**{key: value}))
    except InvalidInputError:
        return
    assert StudySpec.model_validate_json(spec.model_dump_json()) == spec


SPEC = StudySpec.parse(study(constraints={"c": {"min": 1, "max": 2}}))


@given(st.floats(), st.floats())
def test_a_result_is_feasible_exactly_when_finite_and_within_its_limits(f, c):
    verdict = judge(SPEC, Report(outputs={"f": f, "c": c, "spare": math.nan}))
    finite = math.isfinite(f) and math.isfinite(c)
    assert verdict.state == ("complete" if finite else "failed")
    assert verdict.feasible == (1 <= c <= 2 if finite else None)
    assert score(SPEC, {"x": 0, "y": 0}, verdict) == (f if verdict.feasible else None)
    assert score(SPEC, {"x": 0, "y": 1.1}, verdict) is None


def test_the_nearest_miss_does_not_depend_on_the_units_of_a_limit():
    spec = StudySpec.parse(study(constraints={"a": {"max": 0}, "b": {"max": 0}}))
    trials = [
        Trial(number, TrialState.COMPLETE, {"x": 0, "y": 0}, {"f": 0, "a": a, "b": b}, False)
        for number, (a, b) in enumerate([(1000, 0), (100, 0.001), (0, 0.01)])
    ]
    assert least_infeasible(spec, trials).number == 1
