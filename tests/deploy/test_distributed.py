import json
import os
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.support.http import Study, ok, wait_until
from tests.support.servers import need
from tests.support.studies import ROOT, STENT


def check(study):
    assert (study["state"], study["counts"]["complete"]) == ("finished", 40)
    assert study["best"]["outputs"]["saturation_deficit"] <= 0.0136


def test_the_stent_study_waits_for_workers_and_completes_on_two(distributed):
    study = Study.create(distributed.client, **tomllib.loads(STENT.read_text()))
    assert "no worker can run" in study.get()["reason"]
    workers = [distributed.start_runner(), distributed.start_runner()]
    check(study.wait_for("finished", seconds=120))
    assert all("attempt ended" in worker.logged() for worker in workers)
    series = ok(distributed.client.get(f"{study.url}/trials/0/series"))
    assert series["time_days"][-1] == pytest.approx(30)


@pytest.mark.skipif(os.geteuid() or not shutil.which("ip"), reason="needs root and iproute2")
def test_the_stent_study_completes_with_workers_in_separate_network_namespaces(tmp_path):
    need("initdb", "postgres", "redis-server")
    script = [sys.executable, "-m", "tests.deploy.separate_hosts", tmp_path]
    printed = subprocess.check_output(["unshare", "--net", "--mount", *script], cwd=ROOT)
    result = json.loads(printed.splitlines()[-1])
    check(result["study"])
    assert result["workers"] == 2
    assert result["peers"] == ["192.0.2.1", "192.0.2.2", "192.0.2.3"]


def test_a_dump_restores_to_a_service_that_carries_on(distributed, postgres, tmp_path):
    need("pg_dump", "pg_restore")
    worker = distributed.start_runner()
    study = distributed.study(budget=3, gated=True)
    distributed.let_finish(distributed.wait_for_runs(1)[0])
    distributed.wait_for_runs(2)
    kept = study.trial(0)
    settings, restored = distributed.machine.settings, postgres.new_database()
    subprocess.run(
        ["pg_dump", "-Fc", "-f", tmp_path / "dump", settings["database_url"]], check=True
    )
    worker.kill(), distributed.api.kill()

    subprocess.run(["pg_restore", "-d", restored, tmp_path / "dump"], check=True)
    settings["database_url"] = restored
    study = Study(distributed.machine.serve(token=None).client, study.id)
    distributed.let_finish()
    distributed.start_runner()
    trials = distributed.check_the_promise(study)
    assert (trials[0], [trial["state"] for trial in trials]) == (kept, ["complete"] * 3)


@pytest.mark.parametrize(
    ("verb", "settings", "message"),
    [
        ("worker", {}, "PATENCY_DATABASE_URL: set it"),
        ("serve", {"broker_url": "redis://127.0.0.1:1"}, "PATENCY_DATABASE_URL: set it"),
        ("worker", {"database_url": "postgresql://127.0.0.1:1/a"}, "PATENCY_BROKER_URL"),
        ("serve", {"database_url": "mysql://me:hunter2@127.0.0.1/a"}, "expected postgresql://"),
        ("serve", {"database_url": "postgresql://me:hunter2@127.0.0.1:1/a"}, "refused"),
        ("serve", {"lease_seconds": "soon"}, "PATENCY_LEASE_SECONDS"),
    ],
)
def test_a_wrong_setting_is_named_without_its_password(machine, verb, settings, message):
    program = machine.start(verb, *["--port", 0] * (verb == "serve"), **settings)
    assert program.wait(60) != 0
    assert message in program.logged()
    assert "hunter2" not in program.logged()
    assert "Traceback" not in program.logged()


def test_a_study_on_the_full_model_completes_through_a_worker(fenicsx, distributed):
    terms = tomllib.loads(STENT.read_text()) | {"budget": 2}
    terms["simulator"] = {"name": "stent-fem", "options": {"accuracy": "draft"}}
    study = Study.create(distributed.client, **terms)
    assert "fenics-dolfinx" in study.get()["reason"]
    distributed.start_runner()
    wait_until(lambda: any(0 < (t["progress"] or 0) < 1 for t in study.trials()), seconds=200)
    assert study.wait_for("finished", seconds=300)["counts"]["complete"] == 2
    files = ok(distributed.client.get(f"{study.url}/trials/0/artefacts"))["artefacts"]
    assert [file["name"] for file in files] == ["fields.h5", "fields.png", "fields.xdmf"]
