"""Every change to the state of a trial, and what follows for its study.

    queued ⇄ running → complete | failed        outputs are accepted from queued and lost too
       ↓        ↓
    cancelled  lost

Each function expects its caller to hold the study's lock.
"""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    Update,
    bindparam,
    exists,
    insert,
    select,
    update,
)

from patency.errors import ConflictError
from patency.parameters import Design
from patency.replies import StudyState
from patency.service.records import (
    THE_TRIAL,
    AnyRow,
    Study,
    StudyKey,
    load_history,
    load_study,
    of_trial,
    pending_in,
    update_study,
)
from patency.spec import StudySpec
from patency.storage.clock import NOW
from patency.storage.tables import attempts, trials
from patency.trial import TrialState, Verdict, score

MAX_LOST_ATTEMPTS = 3


class Ending(StrEnum):
    """How a worker's attempt ended. At most one of a trial's is `complete` or `failed`."""

    COMPLETE = "complete"
    FAILED = "failed"
    LOST = "lost"  # its lease ran out, or its process was killed
    RETURNED = "returned"  # its worker was stopped, or could not start the simulator
    DISCARDED = "discarded"  # the trial was cancelled, or had a result from elsewhere


_LEASE_END = NOW + bindparam("lease", type_=Double)
_QUEUE = insert(trials).values(state=TrialState.QUEUED, created_at=NOW)
_HAND_OUT = (
    insert(trials)
    .values(state=TrialState.RUNNING, attempt=1, created_at=NOW, started_at=NOW)
    .values(lease_seconds=bindparam("lease"), lease_expires_at=_LEASE_END)
    .returning(trials)
)
_FINISH = (
    update(trials)
    .where(THE_TRIAL)
    .values(finished_at=NOW, lease_expires_at=None, progress=None)
    .returning(trials)
)


def queue(connection: Connection, study: Study, designs: Sequence[Design]) -> None:
    """Make trials for workers to claim."""
    connection.execute(_QUEUE, _spend(connection, study, designs))


def hand_out(
    connection: Connection,
    study: Study,
    designs: Sequence[Design],
    ask_key: str | None,
    lease_seconds: float | None,
) -> list[AnyRow]:
    """Make trials that an outside client is running."""
    terms = {"ask_key": ask_key, "lease": lease_seconds}
    rows = [row | terms for row in _spend(connection, study, designs)]
    return sorted(connection.execute(_HAND_OUT, rows), key=lambda row: row.number)


def _spend(connection: Connection, study: Study, designs: Sequence[Design]) -> list[dict[str, Any]]:
    count = len(designs)
    update_study(
        connection, study.id, spent=study.spent + count, next_number=study.next_number + count
    )
    return [
        {"study_id": study.id, "number": number, "parameters": design}
        for number, design in enumerate(designs, study.next_number)
    ]


def starting(lease_seconds: float | None) -> Update:
    """The update that begins a queued trial's next attempt. It needs the trial's lock alone."""
    return (
        update(trials)
        .values(state=TrialState.RUNNING, attempt=trials.c.attempt + 1, started_at=NOW)
        .values(lease_seconds=lease_seconds)
        .values(lease_expires_at=None if lease_seconds is None else NOW + lease_seconds)
        .returning(trials)
    )


def is_current(trial: AnyRow, attempt: int | None) -> bool:
    """Whether that attempt, or any if None, is the one running."""
    return trial.state == TrialState.RUNNING and attempt in (None, trial.attempt)


def accepts(trial: AnyRow, verdict: Verdict, attempt: int | None) -> bool:
    """The first result wins. A failure counts only from the current attempt, since an
    abandoned one may have failed by being abandoned."""
    if verdict.state is TrialState.FAILED:
        return is_current(trial, attempt)
    return trial.state in (TrialState.QUEUED, TrialState.RUNNING, TrialState.LOST)


def result_columns(spec: StudySpec, design: Design, verdict: Verdict) -> dict[str, Any]:
    columns = {name: getattr(verdict, name) for name in Verdict.__slots__}
    return columns | {"score": score(spec, design, verdict)}


def accept(connection: Connection, study: Study, trial: AnyRow, verdict: Verdict) -> AnyRow:
    """Store a trial's result."""
    columns = result_columns(study.spec, trial.parameters, verdict)
    row = connection.execute(_FINISH, {"study": study.id, "trial": trial.number, **columns}).one()
    if trial.worker_id is not None:
        _end_attempts(connection, study, trial.number, Ending.DISCARDED)
    outdate_model(connection, study)
    settle(connection, study)
    return row


def outdate_model(connection: Connection, study: Study) -> None:
    if study.spec.has_model:
        update_study(connection, study.id, revision=study.revision + 1)


def take_back(
    connection: Connection, study: Study, trial: AnyRow, *, lost_because: str | None
) -> None:
    """End a running attempt that gave no result, and queue the trial again if it should be."""
    _end_attempts(connection, study, trial.number, Ending.LOST if lost_because else Ending.RETURNED)
    lost = trial.lost_attempts + bool(lost_because)
    this = of_trial(trials, study.id, trial.number)
    released = update(trials).where(this)
    released = released.values(lost_attempts=lost, lease_expires_at=None, progress=None)
    if lost >= MAX_LOST_ATTEMPTS:
        failure = f"{lost} attempts were lost, the last because {lost_because}"
        connection.execute(released.values(state=TrialState.LOST, failure=failure, finished_at=NOW))
        settle(connection, study)
    elif study.spec.admits(trial.parameters):
        connection.execute(released.values(state=TrialState.QUEUED, worker_id=None, ask_key=None))
    else:
        cancel(connection, study, this)


def cancel(connection: Connection, study: Study, *which: ColumnElement[bool]) -> Study:
    """Cancel pending trials and refund them. Their workers stop at the next heartbeat."""
    cancelled = connection.execute(
        update(trials)
        .where(pending_in(study.id), *which)
        .values(state=TrialState.CANCELLED, finished_at=NOW, lease_expires_at=None, progress=None)
        .returning(trials.c.number, trials.c.worker_id)
    ).all()
    for trial in cancelled:
        if trial.worker_id is not None:
            _end_attempts(connection, study, trial.number, Ending.DISCARDED)
    update_study(connection, study.id, spent=study.spent - len(cancelled))
    study = load_study(connection, StudyKey(study.id))
    settle(connection, study)
    return study


def exhaust(connection: Connection, study: Study, reason: str) -> None:
    """Note that the study has no design left to try."""
    update_study(connection, study.id, exhausted=True, reason=reason)
    settle(connection, replace(study, exhausted=True, reason=reason))


def pause(connection: Connection, study: Study, reason: str) -> None:
    if study.state is StudyState.RUNNING:
        update_study(connection, study.id, state=StudyState.PAUSED, reason=reason, exhausted=False)


def refuse_if_cancelled(study: Study) -> None:
    if study.state is StudyState.CANCELLED:
        raise ConflictError("the study is cancelled, which is final")


def why_no_more(study: Study) -> str:
    if study.exhausted and study.reason:
        return study.reason
    return f"the budget of {study.spec.budget} trials is spent"


def settle(connection: Connection, study: Study) -> None:
    """Finish the study if it has nothing left to hand out or to wait for."""
    if study.state not in (StudyState.RUNNING, StudyState.PAUSED):
        return
    designs = study.spec.design_count
    if study.remaining and (designs is None or study.next_number < designs):
        return
    if connection.scalar(select(exists().where(pending_in(study.id)))):
        return
    if not study.remaining:
        update_study(connection, study.id, state=StudyState.FINISHED, reason=why_no_more(study))
    elif _count_designs_tried(connection, study) == designs:
        reason = f"the search space is used up: every design has been tried ({designs} in all)"
        exhaust(connection, study, reason)


def _count_designs_tried(connection: Connection, study: Study) -> int:
    designs = (trial.parameters for trial in load_history(connection, study.id))
    return len({frozenset(design.items()) for design in designs if study.spec.admits(design)})


def _end_attempts(connection: Connection, study: Study, number: int, ending: Ending) -> None:
    connection.execute(
        update(attempts)
        .where(of_trial(attempts, study.id, number), attempts.c.ending.is_(None))
        .values(ending=ending, ended_at=NOW)
    )
