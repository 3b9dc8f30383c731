"""The workers, their simulators and the load on them, as a project sees them."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, select

from patency.replies import StudyState, View, WorkerList, WorkerView
from patency.service.records import JOB_SIMULATOR, NOT_A_JOB
from patency.service.workers import load_capacity
from patency.solver.catalogue import BUILT_IN
from patency.storage.database import Database
from patency.storage.tables import studies, trials
from patency.trial import TrialState


class SimulatorView(View):
    name: str
    description: str
    slots: int
    """On all the workers that can run it now."""
    parameters: dict[str, Any] | None = None
    """A JSON Schema. This and the rest are known for built-in simulators only."""
    options: dict[str, Any] | None = None
    outputs: tuple[str, ...] | None = None


class SimulatorList(View):
    simulators: list[SimulatorView]


def list_workers(database: Database) -> WorkerList:
    """The live workers that all projects share, so not those of `patency run`."""
    running = select(trials.c.worker_id).where(trials.c.state == TrialState.RUNNING)
    with database.read() as connection:
        busy = Counter(connection.scalars(running))
        shared = [row for row in load_capacity(connection).workers if row.study_id is None]
    for row in shared:
        row.simulators.pop(JOB_SIMULATOR, None)  # which every worker offers, and no study can name
    return WorkerList(
        workers=[WorkerView.model_validate(r._asdict() | {"busy": busy[r.id]}) for r in shared]
    )


def list_simulators(database: Database) -> SimulatorList:
    descriptions: dict[str, str] = {}
    slots: Counter[str] = Counter()
    for worker in list_workers(database).workers:
        descriptions |= worker.simulators
        slots.update(dict.fromkeys(worker.simulators, 0 if worker.draining else worker.slots))
    built_in = [
        SimulatorView(
            name=name,
            description=entry.summary,
            slots=slots[name],
            parameters=entry.parameters.model_json_schema(),
            options=entry.options.model_json_schema(),
            outputs=entry.outputs,
        )
        for name, entry in BUILT_IN.items()
    ]
    registered = [
        SimulatorView(name=name, description=description, slots=slots[name])
        for name, description in sorted(descriptions.items())
        if name not in BUILT_IN
    ]
    return SimulatorList(simulators=built_in + registered)


@dataclass(frozen=True, slots=True)
class Census:
    """A project's totals."""

    studies: dict[str, int]
    trials: dict[str, int]
    lost_attempts: int
    stale_models: int


def take_census(database: Database, project_id: int) -> Census:
    ours = (studies.c.project_id == project_id) & NOT_A_JOB
    stale = select(func.count()).where(ours, studies.c.model_revision < studies.c.revision)
    by_state = select(trials.c.state, func.count(), func.sum(trials.c.lost_attempts))
    with database.read() as connection:
        states = Counter(connection.scalars(select(studies.c.state).where(ours)))
        rows = connection.execute(by_state.join(studies).where(ours).group_by(trials.c.state)).all()
        return Census(
            studies={state: states[state] for state in StudyState},
            trials={state: sum(n for s, n, _ in rows if s == state) for state in TrialState},
            lost_attempts=sum(lost for *_, lost in rows),
            stale_models=connection.execute(stale).scalar_one(),
        )
