import json
import subprocess
import sys
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.http import TOKEN, Study, ok

CHECKS = "not_a_server_error,status_code_conformance,response_schema_conformance"


def test_metrics_workers_and_logs_tell_of_the_work(deployment):
    deployment.start_runner(slots=3)
    study = deployment.study(budget=2, gated=True)
    deployment.wait_for_runs(2)
    client = deployment.client

    (worker,) = [w for w in ok(client.get("/workers"))["workers"] if "test" in w["simulators"]]
    assert (worker["slots"], worker["busy"]) == (3, 2)
    simulators = {each["name"]: each for each in ok(client.get("/simulators"))["simulators"]}
    assert simulators["test"]["slots"] == 3
    assert "drug_mass_ug" in simulators["stent"]["parameters"]["properties"]
    assert str(deployment.ledger) not in json.dumps([worker, simulators])

    samples = {
        (sample.name, *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for sample in family.samples
    }
    assert samples["patency_trials", "running"] == samples["patency_slots", "busy"] == 2
    assert samples["patency_request_seconds_count", "/studies", "201", "POST"] == 1

    study.get()
    deployment.api.wait_for_output(study.id)
    entries = [json.loads(line) for line in deployment.api.logged().splitlines()]
    assert {"level": "INFO", "path": "/studies", "status": 201}.items() <= entries[0].items()
    assert TOKEN not in deployment.api.logged()


def test_schemathesis_finds_no_server_error(deployment, tmp_path):
    """It is given real studies, so that its requests reach past the 404s."""
    keeper = Study.create(deployment.client, budget=10_000, method="sobol")
    keeper.answer(count=50)
    (tmp_path / "schemathesis.toml").write_text(f'parameters = {{ study_id = "{keeper.id}" }}')

    def check(*selection):
        checked = subprocess.run(
            [
                Path(sys.executable).with_name("schemathesis"),
                *("run", f"{deployment.api.url}/openapi.json", *selection, "--seed", "1"),
                *("--max-examples", "25", "--phases", "coverage,fuzzing", "--checks", CHECKS),
                *("--header", f"Authorization: Bearer {TOKEN}"),
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=False,
        )
        assert checked.returncode == 0, checked.stdout[-6000:]

    check("--exclude-method", "DELETE", "--exclude-method", "PATCH")
    assert len(keeper.trials()) > 50
    check("--include-method", "PATCH")
    check("--include-method", "DELETE")
    assert "Traceback" not in deployment.api.logged()
