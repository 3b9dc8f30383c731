"""Add runs that were made elsewhere. They inform the model, and cost no budget."""

from collections.abc import Hashable
from typing import Any

from pydantic import Field, model_validator
from sqlalchemy import insert

from patency.errors import InvalidInputError, Problem
from patency.schema import MAX_PROBLEMS, Schema
from patency.service import lifecycle
from patency.service.records import StudyKey, load_history, load_study, update_study
from patency.service.views import TrialView, View
from patency.spec import Design, StudySpec
from patency.storage.clock import NOW
from patency.storage.database import Database
from patency.storage.tables import trials
from patency.trial import LEARNED_FROM, Report, Trial, TrialState, Verdict, check_design, judge

MAX_RUNS = 100_000


class Run(Report):
    """A design, which may lie outside the bounds, and what it gave."""

    parameters: Design
    state: TrialState | None = None
    """Marks a trial as a study lists it. It is skipped unless it is complete or failed."""

    @model_validator(mode="before")
    @classmethod
    def _accept_a_listed_trial(cls, data: Any) -> Any:
        if not isinstance(data, dict) or data.get("state") is None:
            return data
        run = {key: value for key, value in data.items() if key not in _ONLY_LISTED}
        if data["state"] == TrialState.COMPLETE:
            return run
        return {"failed": data.get("failure") or True} | run | {"outputs": None}


_ONLY_LISTED = TrialView.model_fields.keys() - Run.model_fields.keys()


class Runs(Schema):
    trials: list[Run] = Field(max_length=MAX_RUNS)

    @model_validator(mode="before")
    @classmethod
    def _accept_a_page_or_a_bare_list(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if key != "next"}
        return {"trials": data} if isinstance(data, list) else data


class Imported(View):
    imported: int
    skipped: int
    """Runs that the study already had, with the same design and result, and unfinished ones."""


def import_runs(database: Database, key: StudyKey, runs: Runs) -> Imported:
    """All of them or, if any is invalid, none."""
    with database.write() as connection:
        study = load_study(connection, key, lock=True)
        lifecycle.refuse_if_cancelled(study)
        history = load_history(connection, study.id)
        known = {_identity(t.parameters, t) for t in history if t.state in LEARNED_FROM}
        rows: list[dict[str, Any]] = []
        for design, verdict in _judged(study.spec, runs):
            if (identity := _identity(design, verdict)) not in known:
                known.add(identity)
                row = {"number": study.next_number + len(rows), "parameters": design}
                rows.append(row | lifecycle.result_columns(study.spec, design, verdict))
        if rows:
            shared = {"study_id": study.id, "imported": True, "created_at": NOW, "finished_at": NOW}
            connection.execute(insert(trials).values(shared), rows)
            update_study(connection, study.id, next_number=study.next_number + len(rows))
            lifecycle.outdate_model(connection, study)
            lifecycle.settle(connection, load_study(connection, key))
    return Imported(imported=len(rows), skipped=len(runs.trials) - len(rows))


def _judged(spec: StudySpec, runs: Runs) -> list[tuple[Design, Verdict]]:
    judged = []
    problems: list[Problem] = []
    for index, run in enumerate(runs.trials):
        if run.state not in (None, *LEARNED_FROM):
            continue
        try:
            judged.append((check_design(spec, run.parameters), judge(spec, run)))
        except InvalidInputError as error:
            problems += (Problem(f"trials.{index}.{f}", cause) for f, cause in error.problems)
    if problems:
        raise InvalidInputError(*problems[0], *problems[1:MAX_PROBLEMS])
    return judged


def _identity(design: Design, result: Trial | Verdict) -> Hashable:
    outputs = result.outputs if result.state is TrialState.COMPLETE else None
    return frozenset(design.items()), frozenset((outputs or {}).items())
