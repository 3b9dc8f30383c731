"""What a worker does with trials: claim one, keep its lease, and report how it ended."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sqlalchemy import ColumnElement, Connection, Text, and_, cast, func, insert, select, update

from patency.errors import InvalidInputError
from patency.parameters import Design
from patency.replies import StudyState
from patency.service import lifecycle
from patency.service.lifecycle import Ending
from patency.service.records import (
    AnyRow,
    Study,
    StudyKey,
    load_study,
    load_trial,
    of_trial,
    update_study,
)
from patency.service.workers import LOCAL_PREFIX, Registration, load_capacity
from patency.spec import StudySpec
from patency.storage.clock import NOW
from patency.storage.database import Database, allow_time_to_send
from patency.storage.tables import artefacts, attempts, series, studies, trials
from patency.trial import LEARNED_FROM, Report, TrialState, Verdict, judge


@dataclass(frozen=True, slots=True)
class Claim:
    """One attempt at a trial. `(study_id, number, attempt)` fences all that its worker does."""

    study_id: str
    number: int
    attempt: int
    simulator: str
    spec: StudySpec
    parameters: Design

    @property
    def attempt_row(self) -> ColumnElement[bool]:
        this_trial = of_trial(attempts, self.study_id, self.number)
        return and_(this_trial, attempts.c.attempt == self.attempt)


@dataclass(frozen=True, slots=True)
class Finished:
    """The simulator ran to an end, good or bad."""

    report: Report
    series: Mapping[str, list[float | None]] = field(default_factory=dict)
    artefacts: Mapping[str, bytes] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """In bytes, at most."""
        return 26 * sum(map(len, self.series.values())) + sum(map(len, self.artefacts.values()))


@dataclass(frozen=True, slots=True)
class Killed:
    """Something else killed the simulator: a shutdown, perhaps, or a lack of memory."""

    reason: str


@dataclass(frozen=True, slots=True)
class NotStarted:
    """The simulator cannot run at all, which says nothing about the design."""

    reason: str


@dataclass(frozen=True, slots=True)
class Stopped:
    """The worker stopped the simulator: it is shutting down, or the trial is no longer its own."""


Outcome = Finished | Killed | NotStarted | Stopped

_CLAIMABLE = and_(trials.c.state == TrialState.QUEUED, studies.c.state == StudyState.RUNNING)
_others = trials.alias("others")
_RUNNING_IN_STUDY = (
    select(func.count())
    .where(_others.c.study_id == trials.c.study_id, _others.c.state == TrialState.RUNNING)
    .scalar_subquery()
)


def count_claimable(database: Database) -> dict[str, int]:
    """The trials that are waiting for a shared worker, by simulator."""
    query = (
        select(studies.c.simulator, func.count())
        .join(trials)
        .where(_CLAIMABLE, ~studies.c.simulator.startswith(LOCAL_PREFIX))
        .group_by(studies.c.simulator)
    )
    with database.read() as connection:
        return dict(connection.execute(query).all())


def abandoned(database: Database, study_id: str, number: int, attempt: int) -> bool:
    """Whether an attempt was given up, and no result from it could still be accepted."""
    query = (
        select(attempts.c.attempt)
        .join(trials)
        .where(of_trial(attempts, study_id, number), attempts.c.attempt == attempt)
        .where(attempts.c.ending.in_([Ending.LOST, Ending.DISCARDED]))
        .where(trials.c.state.in_([*LEARNED_FROM, TrialState.CANCELLED]))
    )
    with database.read() as connection:
        return connection.scalar(query) is not None


def claim(database: Database, worker: Registration, lease_seconds: float) -> Claim | None:
    """Take the oldest queued trial of the study that has the fewest running."""
    query = (
        select(trials.c.study_id, trials.c.number, studies.c.simulator, studies.c.spec)
        .join(studies)
        .where(_CLAIMABLE, studies.c.simulator.in_(worker.simulators))
        # As text: Postgres's ->> decodes every escape in the document, and some it cannot.
        .where(~cast(studies.c.refusals, Text).contains(f'"{worker.id}":', autoescape=True))
        .order_by(_RUNNING_IN_STUDY, trials.c.created_at, trials.c.number)
        .limit(1)
    )
    if worker.study_id is not None:
        query = query.where(trials.c.study_id == worker.study_id)
    with database.write() as connection:
        locked = query.with_for_update(of=trials, skip_locked=True, key_share=True)
        if (found := connection.execute(locked).first()) is None:
            return None
        study_id, number, simulator, spec = found
        start = lifecycle.starting(lease_seconds).values(worker_id=worker.id)
        trial = connection.execute(start.where(of_trial(trials, study_id, number))).one()
        connection.execute(
            insert(attempts)
            .values(study_id=study_id, number=number, attempt=trial.attempt)
            .values(worker=worker.name, started_at=NOW)
        )
    spec = StudySpec.model_validate(spec)
    return Claim(study_id, number, trial.attempt, simulator, spec, trial.parameters)


def renew(database: Database, claim: Claim, log: str | None, progress: float | None = None) -> bool:
    """Extend the lease and store the log so far. False means: stop the simulation."""
    with database.write() as connection:
        renewed = connection.execute(
            update(trials)
            .where(of_trial(trials, claim.study_id, claim.number))
            .where(trials.c.attempt == claim.attempt, trials.c.state == TrialState.RUNNING)
            .values(lease_expires_at=NOW + trials.c.lease_seconds)
            .values(progress=trials.c.progress if progress is None else progress)
        )
        if log is not None:
            connection.execute(update(attempts).where(claim.attempt_row).values(log=log))
        return bool(renewed.rowcount)


def report(database: Database, claim: Claim, outcome: Outcome, log: str) -> None:
    """Record how an attempt ended. Safe to repeat, should the reply to the commit be lost."""
    key = StudyKey(claim.study_id)
    with database.write() as connection:
        study = load_study(connection, key, lock=True)
        trial = load_trial(connection, study.id, claim.number, lock=True)
        connection.execute(update(attempts).where(claim.attempt_row).values(log=log))
        last_chance = trial.lost_attempts + 1 >= lifecycle.MAX_LOST_ATTEMPTS
        if isinstance(outcome, Killed) and last_chance:
            # Killed yet again, under a worker that lives on: it is the design that does it.
            outcome = Finished(Report(failed=outcome.reason))
        if isinstance(outcome, Finished):
            _finish(connection, study, trial, claim, outcome)
        elif lifecycle.is_current(trial, claim.attempt):
            lost_because = outcome.reason if isinstance(outcome, Killed) else None
            lifecycle.take_back(connection, study, trial, lost_because=lost_because)
            if isinstance(outcome, NotStarted):
                name = connection.scalar(select(attempts.c.worker).where(claim.attempt_row))
                reason = f"the simulator cannot start on {name}: {outcome.reason}"
                _excuse(connection, load_study(connection, key), trial.worker_id, reason)


def _excuse(connection: Connection, study: Study, worker_id: str, reason: str) -> None:
    """Leave the study to the other workers, or pause it if there are none."""
    reason = reason.replace("\0", "").encode(errors="replace").decode()
    study = replace(study, refusals=study.refusals | {worker_id: reason})
    update_study(connection, study.id, refusals=study.refusals)
    if not load_capacity(connection).slots_for(study):
        lifecycle.pause(connection, study, reason)


def _finish(
    connection: Connection, study: Study, trial: AnyRow, claim: Claim, run: Finished
) -> None:
    try:
        verdict = judge(study.spec, run.report)
    except InvalidInputError as lacking:
        # Nobody is there to refuse it to. The outputs are kept, so that mending a misspelt
        # name in the study brings the trial back.
        verdict = Verdict(TrialState.FAILED, run.report.outputs, None, str(lacking))
    if not lifecycle.accepts(trial, verdict, claim.attempt):
        return
    ended = update(attempts).values(ending=Ending(verdict.state), ended_at=NOW)
    connection.execute(ended.where(claim.attempt_row))
    lifecycle.accept(connection, study, trial, verdict)
    this = {"study_id": study.id, "number": trial.number}
    allow_time_to_send(connection, run.size)
    if run.series:
        connection.execute(insert(series), this | {"curves": run.series})
    for name, content in run.artefacts.items():
        connection.execute(insert(artefacts), this | {"name": name, "content": content})
