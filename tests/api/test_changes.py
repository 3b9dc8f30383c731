import pytest

from tests.support.http import Study, ok


def test_a_paused_study_hands_out_nothing_but_takes_results(client):
    study = Study.create(client)
    trial = study.ask()
    assert ok(study.change(state="paused"))["state"] == "paused"
    answer = study.answer()
    assert answer["trials"] == []
    assert "paused" in answer["reason"]
    assert answer["retry_after"] > 0
    assert ok(study.tell(trial))["state"] == "complete"
    assert ok(study.change(state="running"))["reason"] is None
    assert study.ask()["number"] == 1


def test_cancelling_a_study_keeps_its_results_and_is_final(client):
    study = Study.create(client)
    (done,) = study.run(1)
    pending = study.ask()
    cancelled = ok(study.change(state="cancelled"))
    assert (cancelled["counts"]["cancelled"], cancelled["spent"]) == (1, 1)
    assert study.trial(0) == done
    assert study.tell(pending).status_code == 409
    assert study.change(state="running").status_code == 409
    assert study.change(budget=99).status_code == 409
    run = {"parameters": {"x": 0, "y": 0}, "failed": "diverged"}
    assert client.post(f"{study.url}/trials", json=[run]).status_code == 409
    assert study.answer()["retry_after"] is None


def test_a_cancelled_trial_returns_to_the_budget(client):
    study = Study.create(client, budget=1)
    first = study.ask()
    for _ in range(2):
        assert ok(study.post(first, "cancel"))["state"] == "cancelled"
    (second,) = study.run(1)
    assert second["parameters"] != first["parameters"]
    assert study.post(second, "cancel").status_code == 409
    assert study.get()["state"] == "finished"


def test_the_budget_can_rise_and_fall_but_not_below_what_is_spent(client):
    study = Study.create(client, budget=2)
    study.run(2)
    assert ok(study.change(budget=9))["state"] == "running"
    study.run(1)
    assert "3 trials are spent" in study.change(budget=2).json()["detail"]
    assert ok(study.change(budget=3))["state"] == "finished"


def test_new_limits_and_bounds_rejudge_every_trial_and_steer_the_search(client):
    study = Study.create(client, budget=40)
    before = study.run(15)

    tighter = ok(study.change(constraints={"c": {"min": 0.36}}))
    assert [t["feasible"] for t in study.trials()] == [t["outputs"]["c"] >= 0.36 for t in before]
    assert tighter["best"] is None or tighter["best"]["outputs"]["c"] >= 0.36

    narrowed = ok(study.change(parameters={"x": {"low": 0.8, "high": 1}}))
    assert narrowed["best"] is None or narrowed["best"]["parameters"]["x"] >= 0.8
    # So few trials suffice only because the old ones, now out of bounds, still teach.
    after = study.run(6)
    assert all(trial["parameters"]["x"] >= 0.8 for trial in after)
    final = study.get()
    assert final["best"]["outputs"]["f"] == pytest.approx(0.8 + 0.36 / 0.8, abs=5e-3)
    assert final["model"]["trials"] == 20

    lifted = ok(study.change(constraints={"c": None}, parameters={"x": {"low": 0, "high": 1}}))
    assert lifted["best"]["outputs"]["f"] == min(t["outputs"]["f"] for t in before + after)


@pytest.mark.parametrize(
    ("change", "field", "cause"),
    [
        ({"parameters": {"z": {"value": 1}}}, "parameters.z", "cannot be added"),
        ({"parameters": {"x": {"low": 1, "high": 0}}}, "parameters.x", "less than"),
        ({"constraints": {"cc": {"max": 1}}}, "constraints.cc", "did you mean 'c'"),
        ({"constraints": {}}, "constraints", '{"c": null}'),
        ({"objective": {"minimise": "g"}}, "objective", "trial 0"),
        ({"simulator": {"name": "stent"}}, "simulator", "unknown key"),
        ({"state": "finished"}, "state", "'paused'"),
    ],
)
def test_a_refused_change_changes_nothing(client, change, field, cause):
    study = Study.create(client)
    study.run(1)
    before = study.get()
    response = study.change(budget=99, **change)
    assert (response.status_code, response.json()["problems"][0]["field"]) == (422, field)
    assert cause in response.json()["detail"]
    assert study.get() == before


def test_a_deleted_study_is_gone_and_others_stay(client):
    doomed, kept = Study.create(client), Study.create(client)
    doomed.run(1), kept.run(1)
    assert client.delete(doomed.url).status_code == 204
    assert client.get(doomed.url).status_code == 404
    assert len(kept.trials()) == 1
