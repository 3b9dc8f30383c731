"""Emulating and calibrating through the service."""

import json
import tomllib

import numpy as np
import pytest

from patency import Client, ConflictError, Emulator, InvalidInputError, simulate
from tests.support.http import TOKEN, ok, wait_until
from tests.support.studies import ROOT

EXAMPLE = ROOT / "examples" / "pulmonary"
TRUTH = {"stiffness_dyn_cm2": 5e4, "r1_scale": 0.6, "r2_scale": 1.1, "c_scale": 0.8}


def test_one_command_goes_from_nothing_to_a_calibrated_subject(machine):
    run = machine.run("calibrate", EXAMPLE / "study.toml", EXAMPLE / "subject.csv", "--json")
    subject = json.loads(run.printed())["result"]["subject"]
    for name, inferred in subject["parameters"].items():
        assert min(inferred["samples"]) < TRUTH[name] < max(inferred["samples"])
    assert subject["parameters"]["r2_scale"]["median"] == pytest.approx(1.1, abs=0.1)
    truth = simulate("pulmonary", TRUTH, sites=["1"]).series["pressure_mmhg@1"]
    np.testing.assert_allclose(subject["signals"]["pressure_mmhg@1"]["median"], truth, atol=0.8)
    assert (
        "The posterior"
        in (machine.folder / run.logged().partition("Report: ")[2].strip()).read_text()
    )


def test_a_job_survives_the_death_of_its_worker_and_its_emulator_is_used_again(
    distributed, tmp_path
):
    client = Client(distributed.api.url, TOKEN)
    study = client.create(tomllib.loads((EXAMPLE / "study.toml").read_text()) | {"budget": 40})
    with pytest.raises(ConflictError, match="0 trials have curves"):
        study.emulate()
    worker = distributed.start_runner()
    study.wait()
    with pytest.raises(InvalidInputError, match="did you mean 'pressure_mmhg'"):
        study.emulate(["presure_mmhg"])

    job = study.emulate(["pressure_mmhg"], method="pce-pca")
    url = f"/studies/{study.id}/jobs/{job.id}"
    wait_until(lambda: ok(distributed.client.get(url))["state"] == "running", every=0.01)
    worker.kill()
    distributed.start_runner()
    assert study.wait_for(job).result.runs == 40
    assert [each.id for each in client.studies()] == [study.id]

    study.save_emulator(job, tmp_path / "emulator.npz")
    assert list(Emulator.load(tmp_path / "emulator.npz").feature_names_in_) == list(TRUTH)
    table = tmp_path / "subject.csv"
    table.write_text((EXAMPLE / "subject.csv").read_text().replace("time_s,pressure_mmhg", "t,P"))
    with pytest.raises(InvalidInputError, match="no column is headed by a series"):
        study.calibrate(table, columns={"time_s": "t"})
    columns = {"time_s": "t", "pressure_mmhg": "p"}
    result = study.wait_for(study.calibrate(table, columns=columns, emulator=job.id)).result
    assert result.signals["pressure_mmhg"].method == "pce-pca"
    assert result.subject.parameters["r2_scale"].median == pytest.approx(1.1, abs=0.2)
    assert "The posterior" in distributed.client.get(f"/dashboard/{study.id}?view=curves").text
