"""A whole study as one JSON document, so that it can move to another service."""

from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    ValidationError,
)
from sqlalchemy import Connection, Table, insert, select

from patency.errors import InvalidInputError
from patency.parameters import Design
from patency.replies import StudyState, StudyView
from patency.schema import Name, Schema, invalid_input
from patency.service import lifecycle
from patency.service.lifecycle import Ending
from patency.service.records import StudyKey, load_study, update_study
from patency.service.studies import get_study, insert_study, once
from patency.spec import MAX_BUDGET, StudySpec
from patency.storage.database import Database
from patency.storage.tables import artefacts, attempts, series, trials
from patency.trial import LEARNED_FROM, PENDING, TrialState, Verdict, check_design, judge_outputs

FORMAT = 1

Item = TypeVar("Item")
Many = Annotated[list[Item], Field(fail_fast=True)]
ByName = Annotated[dict[Name, Item], Field(fail_fast=True)]
Count = Annotated[int, Field(ge=0, le=MAX_BUDGET)]
Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]


def _from_seconds(time: object) -> object:
    return (
        datetime.fromtimestamp(time, UTC) if isinstance(time, float) and 0 < time < 1e11 else time
    )


Time = Annotated[AwareDatetime, BeforeValidator(_from_seconds)]


class Attempt(Schema):
    attempt: Count
    worker: Text
    ending: Ending | None
    started_at: Time
    ended_at: Time | None
    log: Text


class ArchivedTrial(Schema):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    state: TrialState
    parameters: Design
    outputs: ByName[FiniteFloat | None] | None
    failure: Text | None
    imported: bool
    attempt: Count
    created_at: Time
    started_at: Time | None
    finished_at: Time | None
    attempts: Many[Attempt] = Field(default_factory=list)
    series: ByName[Many[FiniteFloat | None]] = Field(default_factory=dict)
    artefacts: ByName[bytes] = Field(default_factory=dict)
    """In base64, with the URL-safe alphabet."""


class Archive(Schema):
    format: Literal[1]
    study: StudySpec
    state: StudyState
    reason: Text | None
    created_at: Time
    trials: Many[ArchivedTrial]
    """In order of number, from 0."""


class _Stamp(BaseModel):
    format: int


def read_archive(content: bytes) -> Archive:
    try:
        return Archive.model_validate_json(content)
    except ValidationError as error:
        problems = invalid_input(error.errors())
    with suppress(ValidationError):
        if (stamp := _Stamp.model_validate_json(content).format) > FORMAT:
            problems = InvalidInputError("format", f"a newer Patency wrote it ({stamp}); upgrade")
    raise problems


def export_study(database: Database, key: StudyKey) -> Archive:
    with database.read() as connection:
        study = load_study(connection, key)

        def by_trial(table: Table) -> dict[int, list[dict[str, Any]]]:
            rows = defaultdict(list)
            query = select(table).where(table.c.study_id == study.id).order_by(*table.primary_key)
            for row in connection.execute(query).mappings():
                rows[row["number"]].append(dict(row))
            return rows

        # Trials first: what belongs to one is there by the time that it has ended.
        listed, made, curves, files = map(by_trial, (trials, attempts, series, artefacts))
    archived = [
        _only(ArchivedTrial, row)
        | {
            "attempts": [_only(Attempt, attempt) for attempt in made.get(number, ())],
            "series": curves[number][0]["curves"] if number in curves else {},
            "artefacts": {file["name"]: file["content"] for file in files.get(number, ())},
        }
        for number, (row,) in listed.items()
    ]
    whole = {"study": study.spec, "state": study.state, "reason": study.reason, "trials": archived}
    return Archive.model_validate(whole | {"format": FORMAT, "created_at": study.created_at})


def _only(schema: type[Schema], row: dict[str, Any]) -> dict[str, Any]:
    return {name: row[name] for name in row.keys() & schema.model_fields.keys()}


def import_study(
    database: Database, project_id: int, archive: Archive, retry_key: str | None = None
) -> StudyView:
    """As a new study. One that was running arrives paused, as it may still be running there."""
    with database.write() as connection:
        restore = partial(_restore, connection, project_id, archive)
        study_id = once(connection, project_id, retry_key, restore)
    return get_study(database, StudyKey(study_id))


def _restore(connection: Connection, project_id: int, archive: Archive) -> str:
    spec = archive.study
    spent = sum(not t.imported and t.state is not TrialState.CANCELLED for t in archive.trials)
    if spent > spec.budget:
        raise InvalidInputError("trials", f"{spent} trials overspend a budget of {spec.budget}")
    study_id = insert_study(connection, project_id, spec, created_at=archive.created_at.timestamp())
    rows: dict[Table, list[dict[str, Any]]] = {trials: [], attempts: [], series: [], artefacts: []}
    for number, trial in enumerate(archive.trials):
        this = {"study_id": study_id, "number": number}
        try:
            rows[trials].append(this | _trial_columns(spec, trial))
            rows[attempts] += (this | columns for columns in _attempt_columns(trial))
        except InvalidInputError as error:
            field, message = error.problems[0]
            raise InvalidInputError(f"trials.{number}.{field}", message) from None
        rows[series] += [this | {"curves": trial.series}] * bool(trial.series)
        rows[artefacts] += (this | {"name": n, "content": c} for n, c in trial.artefacts.items())
    for table, its_rows in rows.items():
        if its_rows:
            connection.execute(insert(table), its_rows)
    counts = {"spent": spent, "next_number": len(archive.trials)}
    update_study(connection, study_id, state=archive.state, reason=archive.reason, **counts)
    study = load_study(connection, StudyKey(study_id))
    lifecycle.outdate_model(connection, study)
    lifecycle.pause(connection, study, "it was imported; resume it to carry on here")
    return study_id


def _in_seconds(record: Schema, *left_out: str) -> dict[str, Any]:
    kept = ((name, value) for name, value in record if name not in left_out)
    return {name: v.timestamp() if isinstance(v, datetime) else v for name, v in kept}


def _trial_columns(spec: StudySpec, trial: ArchivedTrial) -> dict[str, Any]:
    # Only the names are checked: a parameter that is now a range may once have had words.
    names = check_design(spec, dict.fromkeys(trial.parameters, 0))
    design = {name: trial.parameters[name] for name in names}
    state = TrialState.QUEUED if trial.state in PENDING else trial.state
    verdict = Verdict(state, trial.outputs, None, trial.failure)
    if state is TrialState.COMPLETE:
        verdict = judge_outputs(spec, trial.outputs or {})
    columns = _in_seconds(trial, "attempts", "series", "artefacts") | {"parameters": design}
    return columns | lifecycle.result_columns(spec, design, verdict)


def _attempt_columns(trial: ArchivedTrial) -> list[dict[str, Any]]:
    numbers = [attempt.attempt for attempt in trial.attempts]
    accepted = sum(each.ending in (Ending.COMPLETE, Ending.FAILED) for each in trial.attempts)
    repeated = len(set(numbers)) < len(numbers) or max(numbers, default=0) > trial.attempt
    if repeated or accepted > (trial.state in LEARNED_FROM):
        raise InvalidInputError("attempts", "they contradict one another, or the trial")
    return [
        _in_seconds(each) | {"ending": each.ending or Ending.RETURNED} for each in trial.attempts
    ]
