"""What an outside client does with trials: read them, report on them, keep or drop them."""

from typing import Annotated

from pydantic import Field
from sqlalchemy import select, update

from patency.errors import ConflictError
from patency.replies import TrialPage, TrialView
from patency.schema import Schema, Whole
from patency.service import lifecycle
from patency.service.records import AnyRow, StudyKey, load_study, load_trial, of_trial
from patency.spec import StudySpec
from patency.storage.clock import NOW
from patency.storage.database import Database
from patency.storage.tables import trials
from patency.trial import LEARNED_FROM, PENDING, Report, TrialState, judge, read_outputs


class Heartbeat(Schema):
    attempt: Annotated[Whole, Field(ge=1)] | None = None
    """The `attempt` that the ask gave. It stops a client whose lease ran out from being taken
    for the one that has the trial now."""


class Tell(Report, Heartbeat):
    """What a run gave: outputs, or the reason why there are none."""


def tell(database: Database, key: StudyKey, number: int, told: Tell) -> TrialView:
    """Store a result. Telling the same again is harmless; telling another is a conflict."""
    with database.write() as connection:
        study = load_study(connection, key, lock=True)
        trial = load_trial(connection, study.id, number, lock=True)
        if _repeats(study.spec, trial, told):
            return TrialView.of(trial)
        verdict = judge(study.spec, told)
        if lifecycle.accepts(trial, verdict, told.attempt):
            return TrialView.of(lifecycle.accept(connection, study, trial, verdict))
    if trial.state in LEARNED_FROM:
        raise ConflictError(f"trial {number} already has a different result")
    raise _not_current(trial)


def _repeats(spec: StudySpec, trial: AnyRow, told: Tell) -> bool:
    if trial.state not in LEARNED_FROM:
        return False
    outputs = told.outputs and read_outputs(spec, told.outputs)
    return trial.outputs == outputs and told.failed in (None, trial.failure)


def _not_current(trial: AnyRow) -> ConflictError:
    if trial.state == TrialState.RUNNING:
        return ConflictError(f"trial {trial.number} has moved on to attempt {trial.attempt}")
    return ConflictError(f"trial {trial.number} is {trial.state}, not running")


def heartbeat(database: Database, key: StudyKey, number: int, beat: Heartbeat) -> TrialView:
    """Renew a lease. A conflict tells the client that it can stop its run."""
    with database.write() as connection:
        study = load_study(connection, key)
        trial = load_trial(connection, study.id, number, lock=True)
        if not lifecycle.is_current(trial, beat.attempt) or trial.worker_id is not None:
            raise _not_current(trial)
        renewed = update(trials).values(lease_expires_at=NOW + trials.c.lease_seconds)
        this = of_trial(trials, study.id, number)
        return TrialView.of(connection.execute(renewed.where(this).returning(trials)).one())


def cancel_trial(database: Database, key: StudyKey, number: int) -> TrialView:
    with database.write() as connection:
        study = load_study(connection, key, lock=True)
        trial = load_trial(connection, study.id, number, lock=True)
        if trial.state not in (*PENDING, TrialState.CANCELLED):
            raise _not_current(trial)
        lifecycle.cancel(connection, study, trials.c.number == number)
        return TrialView.of(load_trial(connection, study.id, number))


def get_trial(database: Database, key: StudyKey, number: int) -> TrialView:
    with database.read() as connection:
        return TrialView.of(load_trial(connection, load_study(connection, key).id, number))


def list_trials(
    database: Database,
    key: StudyKey,
    after: int | None,
    limit: int,
    state: TrialState | None = None,
) -> TrialPage:
    """A study's trials, in order of number."""
    query = select(trials).where(trials.c.study_id == key.id).order_by(trials.c.number)
    if after is not None:
        query = query.where(trials.c.number > after)
    if state is not None:
        query = query.where(trials.c.state == state)
    with database.read() as connection:
        load_study(connection, key)
        rows = connection.execute(query.limit(limit + 1)).all()
    page = [TrialView.of(row) for row in rows[:limit]]
    return TrialPage(trials=page, next=str(page[-1].number) if rows[limit:] else None)
