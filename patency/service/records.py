"""Studies and trials as the rest of the service reads and locks them."""

import math
from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import ColumnElement, Connection, Row, Table, and_, bindparam, select, update

from patency.errors import NotFoundError
from patency.replies import StudyState
from patency.spec import MAX_PARALLEL, StudySpec
from patency.storage.clock import NOW
from patency.storage.tables import studies, trials
from patency.trial import PENDING, Trial, TrialState

JOB_SIMULATOR = "job:curves"
"""Marks a study that stands for a job. No name that HTTP accepts has a colon."""
NOT_A_JOB = studies.c.simulator.is_distinct_from(JOB_SIMULATOR)

AnyRow = Row[*tuple[Any, ...]]


@dataclass(frozen=True, slots=True)
class StudyKey:
    """Names a study. With a project, it finds only a study of that project."""

    id: str
    project_id: int | None = None


@dataclass(frozen=True, slots=True)
class Study:
    """A row of `STUDIES`; the table explains the columns."""

    id: str
    project_id: int
    spec: StudySpec
    state: StudyState
    reason: str | None
    simulator: str | None
    refusals: dict[str, str]
    spent: int
    next_number: int
    exhausted: bool
    revision: int
    model_revision: int
    model_trials: int
    hyperparameters: dict[str, Any] | None
    fitted_at: float | None
    created_at: float
    age_seconds: float

    @classmethod
    def from_row(cls, row: AnyRow) -> Self:
        columns: dict[str, Any] = {name: getattr(row, name) for name in cls.__slots__}
        columns.update(spec=StudySpec.model_validate(row.spec), state=StudyState(row.state))
        return cls(**columns)

    @property
    def remaining(self) -> int:
        """How many more trials may be made."""
        return 0 if self.exhausted else self.spec.budget - self.spent

    @property
    def model_is_stale(self) -> bool:
        return self.model_revision < self.revision

    @property
    def parallel(self) -> int:
        """Trials that workers run at once. By default, few enough to learn in eight rounds."""
        default = max(2, math.ceil(self.spec.budget / 8))
        default = MAX_PARALLEL if self.spec.method == "sobol" else default
        return self.spec.parallel or default


# Statements on the path of every ask and tell are built once: building one costs more than
# the database takes to run it.
STUDIES = select(studies, (NOW - studies.c.created_at).label("age_seconds"))
_STUDY = STUDIES.where(studies.c.id == bindparam("study"))
_LOCKED_STUDY = _STUDY.with_for_update(key_share=True)  # FOR NO KEY UPDATE
_UPDATE_STUDY = update(studies).where(studies.c.id == bindparam("study"))
THE_TRIAL = and_(trials.c.study_id == bindparam("study"), trials.c.number == bindparam("trial"))
_TRIAL = select(trials).where(THE_TRIAL)
_LOCKED_TRIAL = _TRIAL.with_for_update(key_share=True)


def load_study(connection: Connection, key: StudyKey, *, lock: bool = False) -> Study:
    """With `lock`, nobody else can add or end its trials until the transaction ends."""
    row = connection.execute(_LOCKED_STUDY if lock else _STUDY, {"study": key.id}).first()
    if row is None or key.project_id not in (None, row.project_id):
        raise NotFoundError(f"there is no study {key.id!r}")
    return Study.from_row(row)


def update_study(connection: Connection, study_id: str, **values: object) -> None:
    connection.execute(_UPDATE_STUDY, {"study": study_id, **values})


def load_trial(connection: Connection, study_id: str, number: int, *, lock: bool = False) -> AnyRow:
    query = _LOCKED_TRIAL if lock else _TRIAL
    row = connection.execute(query, {"study": study_id, "trial": number}).first()
    if row is None:
        raise NotFoundError(f"study {study_id} has no trial {number}")
    return row


def load_history(connection: Connection, study_id: str, *which: ColumnElement[bool]) -> list[Trial]:
    """The study's trials, or those that meet the conditions, as the optimiser takes them."""
    rows = connection.execute(
        select(*(trials.c[name] for name in Trial.__slots__))
        .where(trials.c.study_id == study_id, *which)
        .order_by(trials.c.number)
    )
    return [Trial(number, TrialState(state), *rest) for number, state, *rest in rows.all()]


def of_trial(table: Table, study_id: str, number: int) -> ColumnElement[bool]:
    return and_(table.c.study_id == study_id, table.c.number == number)


def pending_in(study_id: str) -> ColumnElement[bool]:
    return and_(trials.c.study_id == study_id, trials.c.state.in_(PENDING))
