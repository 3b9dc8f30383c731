"""Studies and trials as users see them: the replies of the HTTP interface."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, ConfigDict
from sqlalchemy import Connection, func, select

from patency.optimiser.front import recommend
from patency.service.records import AnyRow, Study, StudyState, load_history
from patency.service.workers import Capacity, load_capacity
from patency.spec import Design, StudySpec
from patency.storage.tables import trials
from patency.trial import Outputs, Trial, TrialState, least_infeasible


class View(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    @classmethod
    def of(cls, row: AnyRow) -> Self:
        return cls.model_validate(row._asdict())


class TrialView(View):
    """One design and what became of it."""

    number: int
    state: TrialState
    parameters: Design
    outputs: Outputs | None
    """Null stands for NaN or infinity."""
    feasible: bool | None
    """Whether every output is within its limits; null unless the trial is complete."""
    failure: str | None
    """Why the trial failed or was lost."""
    imported: bool
    attempt: int
    """How many times it has been handed out."""
    progress: float | None
    """From 0 to 1, while it runs, if its simulator says."""
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    lease_expires_at: datetime | None


class ModelView(View):
    """The latest fit of the emulator and the classifier."""

    trials: int
    """How many trials it learned from."""
    fitted_at: datetime | None
    current: bool
    """False while a refit is due."""
    noisy: list[str]
    """The outputs that it takes to differ from run to run."""


class StudyView(StudySpec):
    """A study's terms and its progress."""

    id: str
    state: StudyState
    reason: str | None
    """Why the study is paused, finished, waiting or short of a worker."""
    counts: dict[TrialState, int]
    spent: int
    """Trials that have used up budget: all but the queued, the cancelled and the imported."""
    best: TrialView | None
    """The best feasible trial within the present bounds; under noise, the best by the model.
    Null for a study of several objectives."""
    pareto: list[TrialView]
    """For such a study, the feasible trials that no other beats in every objective."""
    nearest_miss: TrialView | None
    """While nothing is feasible, the trial that is least past its limits."""
    model: ModelView
    created_at: datetime


def view_studies(connection: Connection, studies: Sequence[Study]) -> list[StudyView]:
    counts: dict[str, dict[TrialState, int]] = defaultdict(lambda: dict.fromkeys(TrialState, 0))
    for state, study_id, count in connection.execute(
        select(trials.c.state, trials.c.study_id, func.count())
        # Naming every state lets the count come from the index on (state, study) alone.
        .where(trials.c.state.in_(TrialState), trials.c.study_id.in_(s.id for s in studies))
        .group_by(trials.c.state, trials.c.study_id)
    ):
        counts[study_id][TrialState(state)] = count
    capacity = load_capacity(connection)
    return [
        StudyView(
            **dict(study.spec),
            id=study.id,
            state=study.state,
            reason=_reason(study, capacity),
            counts=counts[study.id],
            spent=max(0, study.spent - counts[study.id][TrialState.QUEUED]),
            **_standings(connection, study),
            model=ModelView(
                trials=study.model_trials,
                fitted_at=study.fitted_at,
                current=not study.model_is_stale,
                noisy=_fitted(study).get("noisy", []),
            ),
            created_at=study.created_at,
        )
        for study in studies
    ]


def _fitted(study: Study) -> dict[str, Any]:
    return (study.spec.has_model and study.hyperparameters) or {}


def _standings(connection: Connection, study: Study) -> dict[str, Any]:
    def views(chosen: Sequence[Trial]) -> list[TrialView]:
        numbers = trials.c.number.in_(trial.number for trial in chosen)
        query = select(trials).where(trials.c.study_id == study.id, numbers)
        return [TrialView.of(row) for row in connection.execute(query.order_by(trials.c.score))]

    fitted = _fitted(study)
    contenders = trials.c.score.is_not(None)
    if not study.spec.is_pareto:
        # Only the model's pick and the least score can be the best, however long the study.
        least = select(trials.c.number).where(trials.c.study_id == study.id, contenders)
        number = connection.scalar(least.order_by(trials.c.score, trials.c.number).limit(1))
        contenders = trials.c.number.in_([number, *fitted.get("recommended", [])])
    front = views(recommend(study.spec, load_history(connection, study.id, contenders), fitted))
    misses = [] if front else load_history(connection, study.id, ~trials.c.feasible)
    miss = least_infeasible(study.spec, misses)
    return {
        "best": front[0] if front and not study.spec.is_pareto else None,
        "pareto": front if study.spec.is_pareto else [],
        "nearest_miss": views([miss])[0] if miss else None,
    }


def _reason(study: Study, capacity: Capacity) -> str | None:
    if study.state is StudyState.RUNNING:
        return capacity.why_waiting(study)
    return study.reason
