import pytest

from tests.support.http import Study, ok


def test_asking_and_telling_finds_the_optimum_and_finishes(client):
    study = Study.create(client, budget=25)
    told = study.run(25)
    final = study.get()
    assert (final["state"], final["counts"]["complete"]) == ("finished", 25)
    assert final["best"] == min((t for t in told if t["feasible"]), key=lambda t: t["outputs"]["f"])
    assert final["best"]["outputs"]["f"] == pytest.approx(1, abs=2e-3)
    answer = study.answer()
    assert (answer["trials"], answer["retry_after"]) == ([], None)
    assert "budget of 25" in answer["reason"]


def test_an_ask_needs_no_body(client):
    study = Study.create(client)
    (trial,) = ok(client.post(f"{study.url}/ask"))["trials"]
    assert (trial["number"], trial["state"], trial["outputs"]) == (0, "running", None)


@pytest.mark.parametrize("method", ["auto", "sobol"])
def test_a_batch_stops_at_the_budget(client, method):
    study = Study.create(client, budget=3, method=method)
    answer = study.answer(count=5)
    assert [trial["number"] for trial in answer["trials"]] == [0, 1, 2]
    assert "budget" in answer["reason"]
    assert study.get()["state"] == "running"


def test_the_same_key_gives_the_same_trials(client):
    study = Study.create(client, budget=4)
    first = study.answer("a", count=2)["trials"]
    assert study.answer("b", count=2)["trials"] != first
    assert study.answer("a", count=2)["trials"] == first
    mistaken = study.answer("a", count=1)
    assert (mistaken["trials"], "Idempotency-Key" in mistaken["reason"]) == (first, True)


@pytest.mark.parametrize("result", [{"outputs": {"f": 1, "c": 0.1}}, {"failed": "diverged"}])
def test_the_same_tell_again_succeeds_and_a_different_one_conflicts(client, result):
    study = Study.create(client)
    trial = study.ask()
    stored = ok(study.tell(trial, **result))
    assert ok(study.tell(trial, **result)) == stored
    assert study.tell(trial, outputs={"f": 2, "c": 0.1}).status_code == 409
    assert study.tell(trial, failed="crashed").status_code == 409
    assert study.trial(0) == stored


@pytest.mark.parametrize("value", ["NaN", "Infinity", "-Infinity", "null", "1e999"])
def test_an_output_that_is_no_number_fails_the_trial_and_the_next_ask_works(client, value):
    study = Study.create(client, initial=1)
    study.ask()
    for _ in range(2):
        body = f'{{"outputs": {{"f": {value}, "c": 1}}}}'
        trial = ok(client.post(f"{study.url}/trials/0/tell", content=body))
        assert (trial["state"], trial["failure"]) == ("failed", "not a finite number: f")
    assert study.ask()["number"] == 1


def test_a_missing_output_is_refused_by_name_and_the_trial_waits(client):
    study = Study.create(client)
    trial = study.ask()
    response = study.tell(trial, outputs={"f": 1})
    assert (response.status_code, response.json()["problems"][0]["field"]) == (422, "outputs.c")
    assert ok(study.tell(trial))["state"] == "complete"


def test_the_best_is_never_an_infeasible_trial(client):
    study = Study.create(client, objective={"maximise": "f"})
    study.tell(study.ask(), outputs={"f": 9, "c": 0})
    assert study.get()["best"] is None
    study.tell(study.ask(), outputs={"f": 1, "c": 0.25})
    study.tell(study.ask(), outputs={"f": 2, "c": 1})
    assert study.get()["best"]["number"] == 2


def test_a_small_discrete_space_is_used_up_without_repeats(client):
    space = {"x": {"low": 1, "high": 3, "integer": True}, "y": {"choices": [0.5, 2]}}
    study = Study.create(client, parameters=space)
    designs = {tuple(trial["parameters"].values()) for trial in study.run(6)}
    assert designs == {(x, y) for x in (1, 2, 3) for y in (0.5, 2)}
    final = study.get()
    assert (final["state"], "used up" in final["reason"]) == ("finished", True)
    assert final["reason"] in study.answer()["reason"]
    assert ok(study.change(budget=99))["state"] == "finished"
    assert ok(study.change(parameters={"y": {"choices": [0.5, 2, 3]}}))["state"] == "running"


def test_trials_are_listed_in_pages(client):
    study = Study.create(client, method="sobol", budget=2500)
    for _ in range(3):
        study.answer(count=1000)
    numbers, after = [], {}
    while after is not None:
        page = ok(client.get(f"{study.url}/trials", params=after))
        numbers += [trial["number"] for trial in page["trials"]]
        after = page["next"] and {"after": page["next"]}
    assert numbers == list(range(2500))


def test_a_page_that_ends_at_trial_0_has_a_next_and_a_misspelt_query_is_refused(client):
    study = Study.create(client)
    study.answer(count=2)
    url = f"{study.url}/trials"
    assert (after := ok(client.get(url, params={"limit": 1}))["next"])
    assert [t["number"] for t in ok(client.get(url, params={"after": after}))["trials"]] == [1]
    refusal = client.get(url, params={"stat": "failed"})
    assert (refusal.status_code, "did you mean 'state'" in refusal.text) == (422, True)


def test_a_tell_reads_outputs_as_a_worker_does(client):
    study = Study.create(client)
    trial = study.ask()
    for value in (True, "fine", [1, 2]):
        refusal = study.tell(trial, outputs={"f": value, "c": 1})
        assert (refusal.status_code, refusal.json()["problems"][0]["field"]) == (422, "outputs.f")
    for _ in range(2):
        told = ok(study.tell(trial, outputs={"f": [2], "c": True, "mesh": "fine", "t": [1, 2]}))
        assert told["outputs"] == {"f": 2, "c": 1}
    for body in ({"failed": True}, {"outputs": {"failed": True, "f": 1, "c": 1}}):
        assert ok(study.tell(study.ask(), **body))["state"] == "failed"
