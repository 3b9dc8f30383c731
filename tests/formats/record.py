"""Record what this version stores, for later versions to open: `python -m tests.formats.record N`.

Run it once for each released format, into a new folder N. Never record over an old one.
"""

import gzip
import json
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from patency import Emulator
from patency.emulator.curves.signal import METHODS
from patency.service import archive, claims, planner, projects, studies, workers
from patency.service.records import StudyKey
from patency.settings import Settings
from patency.spec import StudySpec
from patency.storage.migrate import open_database
from patency.trial import Report
from tests.support import studies as example
from tests.support.http import TOKEN
from tests.support.servers import Postgres

POINTS = [[0.3, 1.2], [0.8, 1.7]]


def fill(database) -> str:
    """A study part of the way through, with every kind of evidence. Returns its export."""
    projects.ensure_token(database, TOKEN)
    spec = StudySpec.parse(example.study(name="Müller's hyperbola", simulator={"name": "own"}))
    study = studies.create_study(database, projects.authenticate(database, TOKEN), spec)
    worker = workers.Registration("worker", "host:1", 1, {"own": ""})
    workers.register(database, worker, 60)
    for number in range(12):
        planner.Planner(database, "planner").plan_all()
        claim = claims.claim(database, worker, 60)
        told = (
            {"failed": "diverged"}
            if number == 3
            else {"outputs": example.outputs(claim.parameters)}
        )
        evidence = {"time_s": [0.0, 1.0], "load": [0.5, None]}, {"mesh.bin": bytes(range(256))}
        claims.report(
            database, claim, claims.Finished(Report(**told), *evidence), f"run {number}\n"
        )
    planner.Planner(database, "planner").plan_all()
    workers.deregister(database, worker.id)
    exported = archive.export_study(database, StudyKey(study.id)).model_dump_json()
    database.close()
    return json.dumps({"id": study.id, "export": json.loads(exported)})


def main(folder: Path) -> None:
    def keep(name, content):
        with (folder / f"{name}.gz").open("xb") as file:
            file.write(gzip.compress(content, mtime=0))

    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home, Postgres() as postgres:
        keep("sqlite.json", fill(open_database(Settings(home=home))).encode())
        with closing(sqlite3.connect(Path(home, "patency.db"))) as connection:
            connection.execute("VACUUM INTO ?", [str(Path(home, "copy.db"))])
        keep("patency.db", Path(home, "copy.db").read_bytes())
        url = postgres.new_database()
        keep("postgres.json", fill(open_database(Settings(home=home, database_url=url))).encode())
        keep("postgres.sql", subprocess.check_output(["pg_dump", "--no-owner", url]))

    X = np.random.default_rng(0).uniform([0.1, 1], [1, 2], (15, 2))
    predictions = {}
    for method in METHODS:
        emulator = Emulator(method).fit(X, X[:, 1:] * np.exp(-X[:, :1] * np.arange(6)))
        emulator.save(folder / f"{method}.npz")
        predictions[method] = np.array(emulator.predict(POINTS, return_std=True)).tolist()
    keep("predictions.json", json.dumps(predictions).encode())


if __name__ == "__main__":
    main(Path(__file__).with_name(sys.argv[1]))
