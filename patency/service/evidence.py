"""What a worker's run left behind: its attempts, log, series and artefacts."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from sqlalchemy import Connection, func, select

from patency.errors import NotFoundError
from patency.replies import View
from patency.service.lifecycle import Ending
from patency.service.records import StudyKey, load_study, load_trial, of_trial
from patency.storage.database import Database
from patency.storage.tables import artefacts, attempts, series

Curves = dict[str, list[float | None]]


class AttemptView(View):
    attempt: int
    worker: str
    ending: Ending | None
    """Null while it runs."""
    started_at: datetime
    ended_at: datetime | None


class AttemptList(View):
    attempts: list[AttemptView]


class ArtefactView(View):
    name: str
    bytes: int


class ArtefactList(View):
    artefacts: list[ArtefactView]


@contextmanager
def _reading(database: Database, key: StudyKey, number: int) -> Iterator[Connection]:
    with database.read() as connection:
        load_trial(connection, load_study(connection, key).id, number)
        yield connection


def list_attempts(database: Database, key: StudyKey, number: int) -> AttemptList:
    columns = (attempts.c[name] for name in AttemptView.model_fields)
    query = select(*columns).where(of_trial(attempts, key.id, number)).order_by(attempts.c.attempt)
    with _reading(database, key, number) as connection:
        return AttemptList(attempts=[AttemptView.of(row) for row in connection.execute(query)])


def get_log(database: Database, key: StudyKey, number: int, attempt: int | None) -> str:
    """By default, of the attempt whose result was accepted, or else of the latest."""
    accepted = func.coalesce(attempts.c.ending, "").in_([Ending.COMPLETE, Ending.FAILED])
    query = select(attempts.c.log).where(of_trial(attempts, key.id, number))
    if attempt is not None:
        query = query.where(attempts.c.attempt == attempt)
    with _reading(database, key, number) as connection:
        log = connection.scalar(query.order_by(accepted.desc(), attempts.c.attempt.desc()).limit(1))
    if log is None and attempt is not None:
        raise NotFoundError(f"no worker made attempt {attempt} at trial {number}")
    return str(log or "")


def get_series(database: Database, key: StudyKey, number: int) -> Curves:
    with _reading(database, key, number) as connection:
        query = select(series.c.curves).where(of_trial(series, key.id, number))
        return connection.scalar(query) or {}


def list_artefacts(database: Database, key: StudyKey, number: int) -> ArtefactList:
    query = (
        select(artefacts.c.name, func.length(artefacts.c.content).label("bytes"))
        .where(of_trial(artefacts, key.id, number))
        .order_by(artefacts.c.name)
    )
    with _reading(database, key, number) as connection:
        return ArtefactList(artefacts=[ArtefactView.of(row) for row in connection.execute(query)])


def get_artefact(database: Database, key: StudyKey, number: int, name: str) -> bytes:
    query = select(artefacts.c.content).where(
        of_trial(artefacts, key.id, number), artefacts.c.name == name
    )
    with _reading(database, key, number) as connection:
        content: bytes | None = connection.scalar(query) if name.isprintable() else None
    if content is None:
        raise NotFoundError(f"trial {number} has no artefact {name!r}")
    return content
