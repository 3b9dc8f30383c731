"""A study's progress and standing, worked out from its trials."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from sqlalchemy import Connection, func, select

from patency.optimiser.standing import recommend
from patency.replies import ModelView, StudyState, StudyView, TrialView
from patency.service.records import Study, load_history
from patency.service.workers import Capacity, load_capacity
from patency.storage.tables import trials
from patency.trial import LEARNED_FROM, Trial, TrialState, least_infeasible

LATEST = 50  # trials, from whose durations the time left is estimated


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
            imported=_imported(study, counts[study.id]),
            **_standings(connection, study),
            latest_failure=_latest_failure(connection, study, counts[study.id]),
            model=ModelView(
                trials=study.model_trials,
                fitted_at=study.fitted_at,
                current=not study.model_is_stale,
                noisy=_fitted(study).get("noisy", []),
            ),
            seconds_left=_seconds_left(connection, study, counts[study.id]),
            created_at=study.created_at,
        )
        for study in studies
    ]


def _imported(study: Study, counts: dict[TrialState, int]) -> int:
    """Every other trial is cancelled or has spent budget."""
    return max(0, study.next_number - study.spent - counts[TrialState.CANCELLED])


def _latest_failure(
    connection: Connection, study: Study, counts: dict[TrialState, int]
) -> TrialView | None:
    if not counts[TrialState.FAILED] + counts[TrialState.LOST]:
        return None
    query = select(trials).where(trials.c.study_id == study.id, trials.c.failure.is_not(None))
    row = connection.execute(query.order_by(trials.c.number.desc()).limit(1)).first()
    return TrialView.of(row) if row else None


def _seconds_left(
    connection: Connection, study: Study, counts: dict[TrialState, int]
) -> float | None:
    if study.state is not StudyState.RUNNING or not (running := counts[TrialState.RUNNING]):
        return None
    durations = connection.scalars(
        select(trials.c.finished_at - trials.c.started_at)
        .where(
            trials.c.study_id == study.id, trials.c.number >= study.next_number - running - LATEST
        )
        .where(trials.c.state.in_(LEARNED_FROM), trials.c.started_at.is_not(None))
    ).all()
    to_come = study.remaining + counts[TrialState.QUEUED] + running / 2
    return fmean(durations) * to_come / running if durations else None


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
