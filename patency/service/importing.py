"""Add runs that were made elsewhere. They inform the model, and cost no budget."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Annotated, Any

from pydantic import FailFast, model_validator
from sqlalchemy import insert

from patency.errors import ConflictError, InvalidInputError, Problem
from patency.parameters import Design
from patency.replies import Imported, TrialView
from patency.schema import MAX_PROBLEMS, AtMost, Schema
from patency.service import lifecycle
from patency.service.records import StudyKey, load_history, load_study, update_study
from patency.spec import StudySpec
from patency.storage.clock import NOW
from patency.storage.database import Database
from patency.storage.tables import trials
from patency.tables.grids import MAX_RUNS
from patency.tables.runs import read_runs
from patency.trial import LEARNED_FROM, Report, Trial, TrialState, Verdict, check_design, judge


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
    trials: Annotated[list[Run], FailFast(), AtMost(MAX_RUNS)]

    @model_validator(mode="before")
    @classmethod
    def _accept_a_page_or_a_bare_list(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if key != "next"}
        return {"trials": data} if isinstance(data, list) else data


def import_runs(database: Database, key: StudyKey, runs: Runs) -> Imported:
    """All of them or, if any is invalid, none."""
    spec = _terms(database, key)
    return _store(database, key, spec, _judged(spec, runs), len(runs.trials))


def import_table(
    database: Database,
    key: StudyKey,
    content: bytes,
    encoding: str | None = None,
    headings: Mapping[str, str] | None = None,
) -> Imported:
    """The same for a CSV or xlsx file."""
    spec = _terms(database, key)
    table = read_runs(spec, content, encoding, headings)
    imported = _store(database, key, spec, table.runs, len(table.runs) + table.unfinished)
    return imported.model_copy(update={"notes": table.notes})


def _terms(database: Database, key: StudyKey) -> StudySpec:
    with database.read() as connection:
        return load_study(connection, key).spec


def _store(
    database: Database,
    key: StudyKey,
    spec: StudySpec,
    runs: Sequence[tuple[Design, Verdict]],
    given: int,
) -> Imported:
    """Runs are read and judged beforehand, so that the study is locked only briefly."""
    with database.write() as connection:
        study = load_study(connection, key, lock=True)
        lifecycle.refuse_if_cancelled(study)
        if study.spec != spec:
            raise ConflictError("the study's terms changed during the import; send it again")
        history = load_history(connection, study.id)
        known = {_identity(spec, t.parameters, t) for t in history if t.state in LEARNED_FROM}
        rows: list[dict[str, Any]] = []
        for design, verdict in runs:
            if (identity := _identity(spec, design, verdict)) not in known:
                known.add(identity)
                row = {"number": study.next_number + len(rows), "parameters": design}
                rows.append(row | lifecycle.result_columns(spec, design, verdict))
        if rows:
            shared = {"study_id": study.id, "imported": True, "created_at": NOW, "finished_at": NOW}
            connection.execute(insert(trials).values(shared), rows)
            update_study(connection, study.id, next_number=study.next_number + len(rows))
            lifecycle.outdate_model(connection, study)
            lifecycle.settle(connection, load_study(connection, key))
    return Imported(
        imported=len(rows),
        skipped=given - len(rows),
        failed=sum(row["state"] is TrialState.FAILED for row in rows),
        out_of_bounds=sum(not spec.admits(row["parameters"]) for row in rows),
    )


def _identity(spec: StudySpec, design: Design, result: Trial | Verdict) -> Hashable:
    """What the study learns from a run, to fewer digits than a spreadsheet keeps."""
    values: list[object] = [design[name] for name in spec.parameters]
    if result.state is TrialState.COMPLETE and result.outputs:
        values += (result.outputs[name] for name in spec.needed_outputs)
    # Rounding in binary: a decimal rounded twice can land on the other side of a tie.
    return tuple(_rounded(value) if isinstance(value, float) else value for value in values)


def _rounded(value: float) -> float:
    mantissa, exponent = math.frexp(value)
    return math.ldexp(round(mantissa * 2**36), exponent - 36) if exponent < 1024 else value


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
