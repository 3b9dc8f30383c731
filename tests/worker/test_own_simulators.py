"""Users' own simulators, through `patency run` and through the service."""

import json
import shutil
import time
import tomllib

import pytest

from patency.worker.simulators import read_study_file
from tests.support.http import Study, ok, wait_until
from tests.support.studies import ROOT, STENT

BEAM = ROOT / "examples" / "beam"
# At the optimum the beam is 8 times as high as wide, and its second moment is 2e6/3 mm⁴.
LEAST_MASS = 7.85e-3 * (8e6 * 8) ** 0.5 / 8


@pytest.mark.parametrize("name", ["by-command.toml", "by-function.toml"])
def test_the_examples_run_and_learn_where_the_beam_buckles(machine, name):
    study = json.loads(machine.run("run", BEAM / name, "--json").printed())
    assert study["counts"]["failed"] > 0
    assert LEAST_MASS <= study["best"]["outputs"]["mass_kg"] < 1.1 * LEAST_MASS
    assert list((machine.home / "work").iterdir()) == []


@pytest.mark.parametrize("name", ["beam", "beam-function"])
def test_a_runs_log_series_and_files_are_served(deployment, name):
    deployment.simulators = BEAM / "simulators.toml"
    deployment.start_runner(home=deployment.machine.home / ("away" if deployment.redis else ""))
    spec = tomllib.loads((BEAM / "on-workers.toml").read_text())
    study = Study.create(deployment.client, **spec | {"budget": 8, "simulator": {"name": name}})
    best = study.wait_for("finished")["best"]

    def get(path):
        return deployment.client.get(f"{study.url}/trials/{best['number']}/{path}")

    assert get("log").text.startswith("second moment of area")
    assert ok(get("series"))["deflection_mm"][-1] == best["outputs"]["tip_deflection_mm"]
    section = get("artefacts/section.txt")
    assert section.text == "{:.2f} mm by {:.2f} mm\n".format(*best["parameters"].values())
    assert ok(get("artefacts"))["artefacts"] == [
        {"name": "section.txt", "bytes": len(section.text)}
    ]
    assert section.headers["content-disposition"].startswith("attachment")
    assert section.headers["x-content-type-options"] == "nosniff"
    assert get("artefacts/%2E%2E%2F%2E%2E%2Fpatency.db").status_code == 404


def test_the_log_is_served_while_the_simulator_runs(deployment):
    deployment.start_runner()
    study = deployment.study(gated=True)
    wait_until(lambda: deployment.client.get(f"{study.url}/trials/0/log").text == "started\n")
    assert study.trial(0)["state"] == "running"


def test_a_misspelt_output_fails_trials_that_mending_the_study_brings_back(deployment):
    deployment.start_runner()
    simulator = {"name": "test"}
    study = Study.create(
        deployment.client, budget=2, objective={"minimise": "F"}, simulator=simulator
    )
    assert study.wait_for("finished")["counts"]["failed"] == 2
    assert "outputs.F: the study needs this output (given: f, c, pid)" in study.trial(0)["failure"]
    assert ok(study.change(objective={"minimise": "f"}))["counts"]["complete"] == 2


def test_a_typo_in_the_command_can_be_mended_with_the_budget_whole(machine, tmp_path):
    path = shutil.copytree(BEAM, tmp_path / "beam") / "by-command.toml"
    text = path.read_text().replace("budget = 30", "budget = 3")
    path.write_text(text.replace("beam.py", "baem.py"))
    stopped = machine.run("run", path, "--json", expect=1)
    assert "there is no script baem.py" in stopped.logged()

    path.write_text(text)
    study = json.loads(machine.run("run", path, "--json").printed())
    assert study["id"] == json.loads(stopped.printed())["id"]
    assert study["counts"]["complete"] + study["counts"]["failed"] == 3

    path.write_text(text.replace('"python3"', '"python3", "-O"'))
    assert "the simulator was edited" in machine.run("run", path, expect=1).logged()


@pytest.mark.parametrize("name", ["by-command.toml", "by-function.toml"])
def test_a_script_that_only_failed_can_be_mended_but_not_one_with_results(machine, tmp_path, name):
    path = shutil.copytree(BEAM, tmp_path / "beam") / name
    path.write_text(path.read_text().replace("budget = 30", "budget = 3"))
    script = path.with_name("beam.py")
    working = script.read_text()
    script.write_text("def simulate(inputs): 1 / 0\nif __name__ == '__main__': simulate({})")
    assert "no trial completed" in machine.run("run", path, expect=1).logged()

    script.write_text(working)
    mended = json.loads(machine.run("run", path, "--json").printed())
    assert mended["model"]["trials"] == mended["spent"] == 3

    script.write_text(f"{working}# a remark\n")
    assert "the simulator was edited" in machine.run("run", path, expect=1).logged()
    assert json.loads(machine.run("run", path, "--json", "--same-physics").printed()) == mended


@pytest.mark.parametrize("name", ["by-command.toml", "by-function.toml"])
def test_an_edit_to_a_module_that_the_script_imports_is_an_edit_to_the_simulator(tmp_path, name):
    folder = shutil.copytree(BEAM, tmp_path / "beam")
    with (folder / "beam.py").open("a") as script:
        script.write("import numpy\nfrom materials import alloys")
    (folder / "materials").mkdir()
    (folder / "materials" / "alloys.py").write_text("from .steel import E")

    def identity_with(file, text):
        (folder / file).write_text(text)
        return read_study_file(folder / name).simulator

    first = identity_with("materials/steel.py", "E = 200")
    assert identity_with("unused.py", "E = 1") == first
    assert identity_with("materials/steel.py", "E = 210") != first


def test_a_server_on_the_same_home_neither_runs_nor_shows_a_files_command(machine, tmp_path):
    path = tmp_path / "study.toml"
    command = 'command = ["sh", "-c", "echo >> $0; sleep 60", "./ledger"]'
    path.write_text(STENT.read_text().replace('name = "stent"', command))
    (tmp_path / "ledger").touch()
    run = machine.start("run", path, "--slots", 1)
    wait_until((tmp_path / "ledger").read_text)
    run.terminate()
    run.wait(30)

    client = machine.serve().client
    time.sleep(2)
    (study,) = ok(client.get("/studies"))["studies"]
    assert (study["counts"]["queued"], study["counts"]["running"]) == (1, 0)
    assert "patency run" in study["reason"]
    assert (tmp_path / "ledger").read_text() == "\n"
    assert "ledger" not in json.dumps(study)


@pytest.mark.parametrize(
    "simulator",
    [
        {"command": ["touch", "pwned"]},
        {"name": "stent", "command": ["touch", "pwned"]},
        {"function": "os:system"},
        {"name": "os:system"},
        {"name": "/bin/sh"},
        {"name": "local:0123456789abcdef"},
        {"name": "test", "artefacts": ["/etc/*"]},
        {"name": "stent", "options": {"accuracy": "/etc/passwd"}},
    ],
    ids=str,
)
def test_http_has_no_way_to_name_code_or_a_path(client, simulator):
    spec = tomllib.loads(STENT.read_text())
    refusal = client.post("/studies", json=spec | {"simulator": simulator})
    assert refusal.status_code == 422
    assert refusal.json()["problems"][0]["field"].startswith("simulator.")
