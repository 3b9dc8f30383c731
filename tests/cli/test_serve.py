import signal
import tomllib

import httpx

from tests.support.http import Study, bearer, ok, wait_until
from tests.support.studies import STENT


def test_the_stent_study_runs_over_http(machine):
    client = machine.serve().client
    created = ok(client.post("/studies", json=tomllib.loads(STENT.read_text())))
    study = Study(client, created["id"])
    assert study.wait_for("finished")["best"]["outputs"]["saturation_deficit"] <= 0.0136
    wait_until(lambda: study.get()["model"]["trials"] == 40)


def test_the_model_is_refitted_after_each_tell_without_another_ask(machine):
    study = Study.create(machine.serve().client)
    fits = []
    for told, trial in enumerate(study.answer(count=6)["trials"], 1):
        ok(study.tell(trial, failed="diverged") if told == 3 else study.tell(trial))
        wait_until(lambda told=told: study.get()["model"]["trials"] == told)
        fits.append(study.get()["model"]["fitted_at"])
    assert fits == sorted(set(fits))


def test_the_first_start_prints_a_token_once_and_stores_only_its_hash(machine):
    first = machine.serve(token=None)
    token = first.wait_for_output(r"PATENCY_TOKEN=(\S+)")[1]
    assert first.url.startswith("http://127.0.0.1:")
    assert httpx.get(f"{first.url}/studies").status_code == 401
    first.send_signal(signal.SIGTERM)
    assert first.wait(30) == 0
    assert machine.processes() == []

    second = machine.serve(token=None)
    assert second.client.get("/studies", headers=bearer(token)).status_code == 200
    assert "TOKEN" not in second.printed()
    for path in filter(lambda path: path.is_file(), machine.home.rglob("*")):
        assert token.encode() not in path.read_bytes()


def test_a_port_in_use_is_named(machine):
    port = httpx.URL(machine.serve().url).port
    second = machine.run("serve", "--port", port, expect=1)
    assert f"port {port}: Address already in use" in second.logged()
