"""Input far past the limits is refused before any work is done on its items."""

import sqlite3
import tracemalloc
from contextlib import closing
from pathlib import Path

import pytest

from patency import InvalidInputError
from patency.files import read_toml
from patency.service.archive import read_archive
from patency.service.importing import Runs
from patency.service.jobs import Calibrate
from patency.service.knowledge import Designs
from patency.service.trials import Tell
from patency.spec import StudySpec
from tests.support.http import Study, ok
from tests.support.studies import STENT, study

MANY = 100_000
BAD_ITEMS = [[]] * MANY
BAD_KEYS = dict.fromkeys(f"\n{n}" for n in range(MANY))


@pytest.mark.parametrize(
    ("schema", "body"),
    [
        (StudySpec, study(parameters=BAD_KEYS)),
        (StudySpec, study(parameters={"x": {"choices": BAD_ITEMS}})),
        (StudySpec, study(objective={"minimise": BAD_ITEMS})),
        (StudySpec, study(constraints=BAD_KEYS)),
        (StudySpec, study(simulator={"name": "a", "options": BAD_KEYS})),
        (Tell, {"outputs": BAD_KEYS}),
        (Runs, BAD_ITEMS),
        (Runs, [{"parameters": BAD_KEYS, "failed": "a"}]),
        (Designs, {"designs": [{"x": None}] * 10_000}),
        (Calibrate, {"observed": {"p": BAD_ITEMS[:20_000]}}),
    ],
    ids=range(10),
)
def test_many_bad_items_take_no_memory_to_refuse(schema, body):
    tracemalloc.start()
    with pytest.raises(InvalidInputError):
        schema.parse(body)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1_000_000


@pytest.mark.parametrize("part", ["a", " 'a.b' ", '"\\""'])
def test_a_toml_key_of_very_many_parts_is_refused(client, part):
    body = ".".join([part] * 10_000) + " = 1"
    reply = client.post("/studies", content=body, headers={"Content-Type": "application/toml"})
    assert "more than 20 parts" in reply.json()["detail"]


def test_options_too_deep_to_be_read_back_are_never_stored(client):
    body = STENT.read_text().replace('"stent"', '"a"') + f"options.o = {'[' * 220}{']' * 220}"
    reply = client.post("/studies", content=body, headers={"Content-Type": "application/toml"})
    assert "nested over 100 deep" in reply.json()["detail"]
    assert ok(client.get("/studies"))["studies"] == []


def test_an_endless_file_is_refused():
    with pytest.raises(InvalidInputError, match="larger than"):
        read_toml(Path("/dev/zero"))


def test_an_archive_from_a_newer_version_is_called_that():
    with pytest.raises(InvalidInputError, match="a newer Patency"):
        read_archive(b'{"format": 2, "novelty": 1}')


def test_a_damaged_database_is_named(machine):
    server = machine.serve()
    ok(Study.create(server.client).change(state="paused"))
    server.terminate()
    server.wait(30)
    with closing(sqlite3.connect(path := machine.home / "patency.db")) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        query = "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = ?"
        page, size = connection.execute(query, ["studies"]).fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    logged = machine.run("list", expect=1).logged()
    assert f"{path} is damaged" in logged
    assert "Traceback" not in logged
