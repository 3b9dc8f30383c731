"""Pause, resume or cancel a study, or change its terms while it runs."""

import json
from typing import Annotated, Literal

from sqlalchemy import Connection, update

from patency.errors import InvalidInputError, unknown
from patency.parameters import Parameters
from patency.replies import StudyState, StudyView
from patency.schema import AtMost, Name, Schema
from patency.service import lifecycle
from patency.service.records import (
    THE_TRIAL,
    Study,
    StudyKey,
    load_history,
    load_study,
    update_study,
)
from patency.service.studies import get_study
from patency.solver.catalogue import check_study
from patency.spec import (
    MAX_CONSTRAINTS,
    Budget,
    Limit,
    Method,
    Objective,
    Parallel,
    Stop,
    StudySpec,
)
from patency.storage.database import Database
from patency.storage.tables import trials
from patency.trial import Trial, TrialState, Verdict, judge_outputs


class StudyChange(Schema):
    """Whatever is left out stays as it is."""

    state: Literal["running", "paused", "cancelled"] | None = None
    """Pausing lets running trials end. Cancelling stops them, and is final."""
    name: Name | None = None
    budget: Budget | None = None
    method: Method | None = None
    parallel: Parallel | None = None
    """Null restores the default."""
    noisy: bool | None = None
    """Null lets the data decide."""
    stop: Stop | None = None
    """Replaces the old reasons to stop; `{}` removes them."""
    parameters: Parameters | None = None
    """New bounds for the parameters named."""
    objective: Objective | None = None
    constraints: Annotated[dict[Name, Limit | None], AtMost(MAX_CONSTRAINTS)] | None = None
    """New limits for the outputs named; null removes one."""

    def applied_to(self, spec: StudySpec) -> StudySpec:
        if self.constraints == {} and spec.constraints:
            removal = json.dumps(dict.fromkeys(spec.constraints), ensure_ascii=False)
            raise InvalidInputError(
                "constraints", f"only the limits named are changed; to remove all, send {removal}"
            )
        terms = {name: value for name, value in self if value is not None and name != "state"}
        terms |= {
            name: getattr(self, name) for name in self.model_fields_set & {"parallel", "noisy"}
        }
        terms["parameters"] = spec.parameters | (self.parameters or {})
        limits = spec.constraints | (self.constraints or {})
        terms["constraints"] = {name: limit for name, limit in limits.items() if limit}
        return StudySpec.parse(dict(spec) | terms)


def change_study(database: Database, key: StudyKey, change: StudyChange) -> StudyView:
    with database.write() as connection:
        study = load_study(connection, key, lock=True)
        study = revise(connection, study, change.applied_to(study.spec))
        if change.state is not None:
            set_state(connection, study, StudyState(change.state))
    return get_study(database, key)


def set_state(connection: Connection, study: Study, state: StudyState) -> None:
    """A finished study has nothing to pause, resume or cancel, and stays as it is."""
    if state is StudyState.RUNNING:
        update_study(connection, study.id, refusals={})
    if study.state in (state, StudyState.FINISHED):
        return
    lifecycle.refuse_if_cancelled(study)
    reason = None if state is StudyState.RUNNING else f"{state} on request"
    update_study(connection, study.id, state=state, reason=reason, exhausted=False)
    if state is StudyState.CANCELLED:
        lifecycle.cancel(connection, study)


def revise(connection: Connection, study: Study, spec: StudySpec) -> Study:
    """Put a locked study under new terms. Every trial is kept, and judged by them afresh."""
    old = study.spec
    if spec == old:
        return study
    if spec == old.model_copy(update={"name": spec.name, "parallel": spec.parallel}):
        # Neither bears on whether there is more to try.
        update_study(connection, study.id, spec=spec.model_dump(mode="json"))
        return load_study(connection, StudyKey(study.id))
    lifecycle.refuse_if_cancelled(study)
    _check_same_parameters(old, spec)
    check_study(spec)
    rules = ("parameters", "objective", "constraints")
    rules_changed = any(getattr(spec, name) != getattr(old, name) for name in rules)
    if rules_changed:
        study = _judge_afresh(connection, study, spec)
    if spec.budget < study.spent:
        study = _shorten_queue(connection, study, spec.budget)
    update_study(
        connection, study.id, spec=spec.model_dump(mode="json"), budget=spec.budget, exhausted=False
    )
    if study.state is StudyState.FINISHED:
        update_study(connection, study.id, state=StudyState.RUNNING, reason=None)
    study = load_study(connection, StudyKey(study.id))
    if rules_changed or (spec.method, spec.noisy) != (old.method, old.noisy):
        lifecycle.outdate_model(connection, study)
    lifecycle.settle(connection, study)
    return load_study(connection, StudyKey(study.id))


def _shorten_queue(connection: Connection, study: Study, budget: int) -> Study:
    is_queued = trials.c.state == TrialState.QUEUED
    queued = [trial.number for trial in load_history(connection, study.id, is_queued)]
    surplus = queued[budget - study.spent :]
    study = lifecycle.cancel(connection, study, is_queued, trials.c.number.in_(surplus))
    if budget < study.spent:
        raise InvalidInputError("budget", f"{study.spent} trials are spent; it cannot be less")
    return study


def _check_same_parameters(old: StudySpec, new: StudySpec) -> None:
    why = "a study's parameters cannot be added or removed, as its trials would not fit"
    for name in new.parameters.keys() - old.parameters.keys():
        raise InvalidInputError(
            f"parameters.{name}", f"{unknown('parameter', name, old.parameters)} ({why})"
        )
    for name in old.parameters.keys() - new.parameters.keys():
        raise InvalidInputError(f"parameters.{name}", f"{why}; fix it with value = …")


def _judge_afresh(connection: Connection, study: Study, spec: StudySpec) -> Study:
    history = load_history(connection, study.id)
    judged = [
        {"study": study.id, "trial": trial.number}
        | lifecycle.result_columns(spec, trial.parameters, verdict)
        for trial in history
        if (verdict := _new_verdict(spec, trial))
    ]
    if judged:
        connection.execute(update(trials).where(THE_TRIAL), judged)
    queued = TrialState.QUEUED
    outside = [t.number for t in history if t.state is queued and not spec.admits(t.parameters)]
    return lifecycle.cancel(
        connection, study, trials.c.state == queued, trials.c.number.in_(outside)
    )


def _new_verdict(spec: StudySpec, trial: Trial) -> Verdict | None:
    if trial.outputs is None:
        return None
    try:
        return judge_outputs(spec, trial.outputs)
    except InvalidInputError as error:
        if trial.state is TrialState.FAILED:
            return None
        lacking = error.problems[0].field.removeprefix("outputs.")
        raise InvalidInputError(
            "objective" if lacking in spec.objective.signs else f"constraints.{lacking}",
            f"trial {trial.number} cannot be judged by it: "
            + unknown("output", lacking, trial.outputs),
        ) from None
