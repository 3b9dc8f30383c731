"""A calibration job's own work, without the service around it."""

import json
from pathlib import Path

import numpy as np
import pytest

from patency import InvalidInputError
from patency.findings import CurvesResult
from patency.service.jobs import RESULT_FILE, SAMPLES_FILE
from patency.worker.curves import run_job
from patency.worker.jobs import RUNS_FILE

TIMES = np.linspace(0, 1, 20)
STUDY = {
    "budget": 12,
    "parameters": {name: {"low": 1e-3, "high": 1e3, "log": True} for name in ("rate", "idle")},
    "objective": {"minimise": "f"},
}


def calibrated(**observed):
    runs = [
        ({"rate": 10**x, "idle": 10**y}, {"rise": list(x * TIMES), "steady": list(TIMES)})
        for x, y in np.random.default_rng(0).uniform(-3, 3, (40, 2))
    ]
    Path(RUNS_FILE).write_text("\n".join(map(json.dumps, [STUDY, *runs])))
    asked = {"observed": observed, "method": "pce-time", "correlated": False, "draws": 1600}
    run_job({"kind": "calibrate", "asked": asked})
    return CurvesResult.model_validate_json(Path(RESULT_FILE).read_text()).subject.parameters


def test_the_studys_log_scales_set_the_prior(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = calibrated(rise=list(TIMES + 1e-4 * np.random.default_rng(0).standard_normal(20)))
    assert found["rate"].median == pytest.approx(10, rel=0.05)
    assert 0.3 < found["idle"].median < 3
    low, high = map(float, found["rate"].interval.split(" to "))
    assert low < high
    assert len(Path(SAMPLES_FILE).read_text().splitlines()) == 1 + 1600


def test_a_signal_that_never_varies_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidInputError, match="steady is the same in every run"):
        calibrated(steady=list(TIMES))
