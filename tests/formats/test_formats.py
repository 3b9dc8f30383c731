"""What users stored with any released version opens, whole."""

import gzip
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from patency import Emulator
from tests.formats.record import POINTS
from tests.support.http import Study, ok
from tests.support.servers import need

pytestmark = pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda p: p.name
)


def stored(folder, name):
    return gzip.decompress((folder / f"{name}.gz").read_bytes())


def holds(now, then):
    """A later version may add fields, but may lose or change none."""
    if isinstance(then, dict):
        return all(key == "format" or (key in now and holds(now[key], then[key])) for key in then)
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_database_opens_whole_and_its_study_carries_on(folder, kind, machine, request):
    if kind == "sqlite":
        machine.home.mkdir()
        (machine.home / "patency.db").write_bytes(stored(folder, "patency.db"))
    else:
        need("psql")
        url = machine.settings["database_url"] = request.getfixturevalue("postgres").new_database()
        subprocess.run(["psql", "-q", url], input=stored(folder, "postgres.sql"), check=True)
    then = json.loads(stored(folder, f"{kind}.json"))
    client = machine.serve(token=None).client  # so the stored token is the one that opens it
    study = Study(client, then["id"])
    assert holds(ok(client.get(f"{study.url}/export.json")), then["export"])
    assert [trial["state"] for trial in study.run(2)] == ["complete"] * 2

    moved = Study(client, ok(client.post("/archives", json=then["export"]))["id"])
    assert holds(ok(client.get(f"{moved.url}/export.json"))["trials"], then["export"]["trials"])


def test_saved_emulators_predict_as_they_did(folder):
    for method, then in json.loads(stored(folder, "predictions.json")).items():
        now = Emulator.load(folder / f"{method}.npz").predict(POINTS, return_std=True)
        np.testing.assert_allclose(now, then, atol=1e-5)
