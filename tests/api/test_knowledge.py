"""What the model knows, and the kinds of study that lean on it."""

import random

import pytest

from tests.support import studies
from tests.support.http import Study, ok


def with_runs(client, count, outputs=studies.outputs, **terms):
    study = Study.create(client, **terms)
    generator = random.Random(0)
    designs = [{"x": generator.random(), "y": generator.random()} for _ in range(count)]
    runs = [{"parameters": design, "outputs": outputs(design)} for design in designs]
    ok(client.post(f"{study.url}/trials", json=runs))
    return study


@pytest.mark.parametrize("method", ["auto", "sobol", "cei"])
def test_the_model_predicts_ranks_the_parameters_and_checks_itself(client, method):
    def outputs(design):
        return studies.outputs(design) | {"f": design["x"] + 2 * design["y"]}

    study = with_runs(client, 20, outputs, method=method)
    designs = [{"x": 0.8, "y": 0.7}, {"x": 0.2, "y": 0.3}]
    safe, unsafe = ok(client.post(f"{study.url}/predict", json={"designs": designs}))["predictions"]
    assert safe["outputs"]["f"]["mean"] == pytest.approx(2.2, abs=0.02)
    assert safe["probability_of_feasibility"] > 0.9 > 0.1 > unsafe["probability_of_feasibility"]

    shares = ok(client.get(f"{study.url}/sensitivity"))["outputs"]["f"]
    assert [shares[name]["total"] for name in "xy"] == pytest.approx([0.2, 0.8], abs=0.02)
    checks = ok(client.get(f"{study.url}/diagnostics"))["outputs"]["c"]
    assert (checks["r_squared"] > 0.99, len(checks["trials"])) == (True, 20)


def test_there_is_no_prediction_without_a_result_or_for_half_a_design(client):
    study = Study.create(client)
    assert client.get(f"{study.url}/sensitivity").status_code == 409
    study.run(1)
    for path in ("sensitivity", "diagnostics"):
        ok(client.get(f"{study.url}/{path}"))
    refusal = client.post(f"{study.url}/predict", json={"designs": [{"x": 0}]})
    assert (refusal.status_code, "parameters.y" in refusal.text) == (422, True)


def test_a_pareto_study_shows_its_front_and_no_best(client):
    study = Study.create(client, objective={"minimise": "f", "maximise": "c"})
    feasible = [trial for trial in study.run(10) if trial["feasible"]]

    def beats(one, other):
        a, b = one["outputs"], other["outputs"]
        return a != b and a["f"] <= b["f"] and a["c"] >= b["c"]

    front = [trial for trial in feasible if not any(beats(rival, trial) for rival in feasible)]
    assert len(front) > 1
    assert study.get()["pareto"] == sorted(front, key=lambda trial: trial["outputs"]["f"])
    assert study.get()["best"] is None


def test_the_nearest_miss_is_shown_only_while_nothing_is_feasible(client):
    study = with_runs(client, 5, constraints={"c": {"min": 2}})
    assert study.get()["nearest_miss"] == max(study.trials(), key=lambda t: t["outputs"]["c"])
    assert ok(study.change(constraints={"c": {"min": 0}}))["nearest_miss"] is None


def test_under_noise_the_best_is_not_the_luckiest(client):
    noise = random.Random(1)
    study = with_runs(client, 60, lambda d: {"f": d["x"] + noise.gauss(0, 0.2)}, constraints={})
    lucky = {"parameters": {"x": 0.5, "y": 0.5}, "outputs": {"f": -0.5}}
    ok(client.post(f"{study.url}/trials", json=[lucky]))

    def refitted_with(noisy):
        assert ok(study.change(noisy=noisy))["noisy"] is noisy
        ok(client.get(f"{study.url}/diagnostics"))
        view = study.get()
        return view["model"]["noisy"], view["best"]["parameters"]["x"] < 0.25

    assert refitted_with(True) == (["f"], True)
    assert refitted_with(False) == ([], False)
    assert refitted_with(None) == (["f"], True)


def test_a_study_that_stops_improving_finishes_until_its_rule_is_lifted(client):
    study = Study.create(client, budget=50, initial=2, stop={"patience": 3})
    while trials := study.answer()["trials"]:
        ok(study.tell(trials[0], outputs={"f": trials[0]["number"], "c": 1}))
    renamed = ok(study.change(name="done"))
    assert (renamed["state"], renamed["spent"]) == ("finished", 5)
    assert "converged" in renamed["reason"]
    assert ok(study.change(stop={}))["state"] == "running"
    assert study.ask()["number"] == 5


@pytest.mark.parametrize("method", ["auto", "sobol"])
def test_past_its_time_limit_a_study_finishes_once_its_trials_end(client, method):
    study = Study.create(client, method=method)
    trial = study.ask()
    ok(study.change(stop={"time_limit_s": 0.001}))
    assert "time limit" in study.answer()["reason"]
    ok(study.tell(trial))
    assert study.get()["state"] == "finished"
