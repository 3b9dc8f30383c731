"""Fitting an emulator of a study's curves, and calibrating through one, as durable jobs.

A job is stored as a hidden study of one trial. It is therefore claimed, leased, retried and
logged as any trial is, and its files are that trial's artefacts.
"""

from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import FailFast, Field, FiniteFloat, model_validator
from sqlalchemy import Connection, Text, cast, func, select

from patency.errors import ConflictError, InvalidInputError, NotFoundError, unknown
from patency.findings import MAX_DRAWS, MAX_OBSERVED, CurvesResult, Job, JobList
from patency.parameters import MAX_INTEGER, Choice, Design, Range
from patency.schema import AtMost, Name, Schema, Whole
from patency.service import lifecycle
from patency.service.records import (
    JOB_SIMULATOR,
    STUDIES,
    Study,
    StudyKey,
    load_study,
    load_trial,
    of_trial,
)
from patency.service.studies import insert_study, once
from patency.service.workers import load_capacity
from patency.solver.catalogue import BUILT_IN
from patency.spec import StudySpec
from patency.storage.database import Database
from patency.storage.tables import artefacts, series, studies, trials
from patency.trial import PENDING, TrialState, clock_of

MIN_RUNS = 10
MAX_RUNS = 3_000
MAX_SIGNALS = 8
RESULT_FILE, EMULATOR_FILE, SAMPLES_FILE = "result.json", "emulator.npz", "samples.csv"

Column = Annotated[list[FiniteFloat | None], Field(min_length=1), FailFast(), AtMost(MAX_OBSERVED)]


class Emulate(Schema):
    signals: Annotated[tuple[Name, ...], AtMost(MAX_SIGNALS)] = ()
    """The series to emulate. By default, all those that vary from run to run."""
    method: Literal["auto", "gp-time", "gp-pca", "pce-time", "pce-pca"] = "auto"
    label: Name | None = None
    """To tell it from other jobs, such as the subject's name."""


class Calibrate(Emulate):
    observed: Annotated[dict[Name, Column], Field(min_length=1), AtMost(MAX_SIGNALS + 1)]
    """Columns named as the simulator's series are: its times, and one signal or more."""
    emulator: Annotated[str, Field(pattern="^[0-9a-f]{12}$")] | None = None
    """An earlier job, whose emulator is used again."""
    correlated: bool = True
    """Whether noise may be correlated in time."""
    exact: bool = False
    """Correct the posterior against the simulator itself, which must be built in."""
    draws: Annotated[Whole, Field(ge=128, le=MAX_DRAWS)] | None = None
    """From the posterior: by default 8,000, or 1,600 if `exact`."""
    seed: Annotated[Whole, Field(ge=0, le=MAX_INTEGER)] = 0

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if len(set(map(len, self.observed.values()))) > 1:
            raise ValueError("observed: the columns differ in length")
        return self


def start_job(
    database: Database, key: StudyKey, asked: Emulate, retry_key: str | None = None
) -> Job:
    with database.write() as connection:
        source = load_study(connection, key)
        job_id = once(
            connection, source.project_id, retry_key, partial(_begin, connection, source, asked)
        )
        return _view(connection, load_study(connection, StudyKey(job_id)))


def _begin(connection: Connection, source: Study, asked: Emulate) -> str:
    _check(connection, source, asked)
    design: Design = {"kind": "calibrate" if isinstance(asked, Calibrate) else "emulate"}
    terms = {
        "name": asked.label or design["kind"],
        "budget": 1,
        "method": "sobol",
        "parameters": {"kind": {"value": design["kind"]}},
        "objective": {"minimise": "runs"},
        "simulator": {
            "name": "job",
            "options": {"asked": asked.model_dump(mode="json"), "study": source.id},
        },
    }
    columns = {"simulator": JOB_SIMULATOR, "parent": source.id}
    job_id = insert_study(connection, source.project_id, StudySpec.parse(terms), **columns)
    lifecycle.queue(connection, load_study(connection, StudyKey(job_id)), [design])
    return job_id


def _check(connection: Connection, source: Study, asked: Emulate) -> None:
    spec = source.spec
    for name, kind in spec.parameters.items():
        if isinstance(kind, Choice):
            raise ConflictError(f"an emulator takes numbers, but {name} is a choice; fix its value")
    if not any(isinstance(kind, Range) for kind in spec.parameters.values()):
        raise ConflictError("no parameter varies")
    ours = series.c.study_id == source.id
    if (count := connection.execute(select(func.count()).where(ours)).scalar_one()) < MIN_RUNS:
        raise ConflictError(
            f"{count} trials have curves, and an emulator needs at least {MIN_RUNS}"
        )
    names = connection.execute(select(series.c.curves).where(ours).limit(1)).scalar_one()
    observed = asked.observed if isinstance(asked, Calibrate) else {}
    for field, given in (("signals", asked.signals), ("observed", observed)):
        for name in (name for name in given if name not in names):
            raise InvalidInputError(field, unknown("series", name, names))
    if isinstance(asked, Calibrate):
        if not observed.keys() - {clock_of(names)}:
            raise InvalidInputError("observed", "it has times, but no signal")
        if asked.exact and not (spec.simulator and spec.simulator.name in BUILT_IN):
            raise InvalidInputError("exact", "only a built-in simulator can be run from a job")
        if (
            asked.emulator
            and _file(connection, _load(connection, source.id, asked.emulator).id, EMULATOR_FILE)
            is None
        ):
            raise ConflictError(f"job {asked.emulator} has no emulator yet")


def _load(connection: Connection, study_id: str, job_id: str) -> Study:
    row = (
        job_id.isalnum()
        and connection.execute(_jobs_of(study_id).where(studies.c.id == job_id)).first()
    )
    if not row:
        raise NotFoundError(f"study {study_id} has no job {job_id!r}")
    return Study.from_row(row)


def _jobs_of(study_id: str) -> Any:
    return STUDIES.where(studies.c.parent == study_id, studies.c.simulator == JOB_SIMULATOR)


def _file(connection: Connection, job_id: str, name: str) -> bytes | None:
    query = select(artefacts.c.content).where(
        of_trial(artefacts, job_id, 0), artefacts.c.name == name
    )
    content: bytes | None = connection.scalar(query)
    return content


def _view(connection: Connection, job: Study, *, with_result: bool = True) -> Job:
    trial = load_trial(connection, job.id, 0)
    waiting = trial.state in PENDING and not load_capacity(connection).slots_for(job)
    result = _file(connection, job.id, RESULT_FILE) if with_result else None
    return Job(
        id=job.id,
        kind=trial.parameters["kind"],
        label=job.spec.name,
        created_at=job.created_at,
        state=trial.state,
        progress=trial.progress,
        reason=(job.reason or "waiting: no worker is alive") if waiting else trial.failure,
        result=CurvesResult.model_validate_json(result) if result else None,
    )


def get_job(database: Database, key: StudyKey, job_id: str) -> Job:
    with database.read() as connection:
        return _view(connection, _load(connection, load_study(connection, key).id, job_id))


def list_jobs(database: Database, key: StudyKey) -> JobList:
    """Oldest first, without their results."""
    with database.read() as connection:
        query = _jobs_of(load_study(connection, key).id).order_by(studies.c.created_at)
        found = map(Study.from_row, connection.execute(query).all())
        return JobList(jobs=[_view(connection, job, with_result=False) for job in found])


def get_job_file(database: Database, key: StudyKey, job_id: str, name: str) -> bytes:
    with database.read() as connection:
        content = _file(
            connection, _load(connection, load_study(connection, key).id, job_id).id, name
        )
    if content is None:
        raise NotFoundError(f"job {job_id} has no {name}")
    return content


def runs_with_curves(database: Database, study_id: str, most: int = MAX_RUNS) -> bytes:
    """What a job works from, as lines of JSON: the study's terms, then the design and the curves
    of each of its first complete trials. They run to many megabytes, so they pass unparsed."""
    query = (
        select(cast(trials.c.parameters, Text), cast(series.c.curves, Text))
        .join(series)
        .where(trials.c.study_id == study_id, trials.c.state == TrialState.COMPLETE)
        .order_by(trials.c.number)
        .limit(most)
    )
    with database.read() as connection:
        terms = load_study(connection, StudyKey(study_id)).spec.model_dump_json()
        runs = (f"[{design},{curves}]" for design, curves in connection.execute(query))
        return "\n".join([terms, *runs]).encode()
