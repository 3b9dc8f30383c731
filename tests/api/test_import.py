import pytest

from tests.support import studies
from tests.support.http import Study, ok

DESIGNS = [{"x": x, "y": y} for x in (0.1, 0.4, 0.7, 1.2) for y in (0.1, 0.4, 0.7, 1.2)]
RUNS = [{"parameters": design, "outputs": studies.outputs(design)} for design in DESIGNS]


def test_imported_runs_cost_no_budget_and_inform_the_next_ask(client):
    study = Study.create(client, budget=1)
    crash = {"parameters": {"x": 0, "y": 0}, "failed": "diverged"}
    url = f"{study.url}/trials"
    assert ok(client.post(url, json={"trials": [*RUNS, crash]})) == {
        "imported": 17,
        "skipped": 0,
        "failed": 1,
        "out_of_bounds": 7,
        "notes": [],
    }
    again = ok(client.post(url, json=[crash, *RUNS]))
    assert (again["imported"], again["skipped"]) == (0, 17)
    assert (study.get()["spent"], study.get()["best"]["outputs"]["f"]) == (0, pytest.approx(1.1))
    trial = study.ask()
    assert trial["number"] == 17
    assert trial["parameters"] == pytest.approx({"x": 0.5, "y": 0.5}, abs=0.1)


def test_one_bad_run_refuses_them_all_by_place(client):
    study = Study.create(client)
    bad = [
        {"parameters": {"x": 0}, "failed": "no y"},
        {"parameters": DESIGNS[0], "outputs": {"f": 1}},
    ]
    response = client.post(f"{study.url}/trials", json=RUNS + bad)
    fields = [problem["field"] for problem in response.json()["problems"]]
    assert fields == ["trials.16.parameters.y", "trials.17.outputs.c"]
    assert study.trials() == []


def test_a_studys_list_of_trials_can_be_imported_as_it_is(client):
    source, copy = Study.create(client), Study.create(client)
    (complete,) = source.run(1)
    source.tell(source.ask(), failed="diverged")
    source.tell(source.ask(), outputs={"f": None, "c": 1})
    source.ask()
    page = ok(client.get(f"{source.url}/trials"))
    assert ok(client.post(f"{copy.url}/trials", json=page)) == {
        "imported": 3,
        "skipped": 1,
        "failed": 2,
        "out_of_bounds": 0,
        "notes": [],
    }
    assert [t["failure"] for t in copy.trials()] == [None, "diverged", "not a finite number: f"]
    assert copy.trial(0)["outputs"] == complete["outputs"]
    assert ok(client.post(f"{source.url}/trials", json=page))["imported"] == 0
