"""A study with all its trials at one moment: what pages, reports and exports are made from."""

from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import func, select

from patency.replies import StudyView
from patency.service.records import StudyKey, load_history, load_study
from patency.service.views import view_studies
from patency.storage.clock import NOW
from patency.storage.database import Database
from patency.storage.tables import attempts, trials
from patency.trial import Trial


@dataclass(frozen=True)
class Overview:
    study: StudyView
    trials: list[Trial]


class Span(NamedTuple):
    """A time for which somebody ran a trial, in seconds since 1970."""

    number: int
    worker: str | None
    """None for an outside client."""
    ending: str
    start: float
    end: float


def get_overview(database: Database, key: StudyKey) -> Overview:
    with database.read() as connection:
        (study,) = view_studies(connection, [load_study(connection, key)])
        return Overview(study, load_history(connection, study.id))


def latest_spans(database: Database, key: StudyKey, limit: int) -> list[Span]:
    query = (
        select(
            trials.c.number,
            attempts.c.worker,
            func.coalesce(attempts.c.ending, trials.c.state),
            func.coalesce(attempts.c.started_at, trials.c.started_at),
            func.coalesce(attempts.c.ended_at, trials.c.finished_at, NOW),
        )
        .outerjoin(attempts)
        .where(trials.c.study_id == key.id, trials.c.started_at.is_not(None))
        .order_by(trials.c.number.desc())
        .limit(limit)
    )
    with database.read() as connection:
        load_study(connection, key)
        return [Span(*row) for row in reversed(connection.execute(query).all())]
