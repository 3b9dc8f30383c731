"""Which workers are alive, and what each can run."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, delete, select

from patency.errors import nearest
from patency.service.records import AnyRow, Study
from patency.solver.catalogue import BUILT_IN
from patency.storage.clock import NOW
from patency.storage.database import Database, upsert
from patency.storage.tables import workers

LOCAL_PREFIX = "local:"
"""Marks a simulator that a study file defines. No name that HTTP accepts has a colon."""


@dataclass(frozen=True, slots=True)
class Registration:
    id: str
    name: str
    slots: int
    simulators: dict[str, str]
    """A line about each, by name."""
    study_id: str | None = None
    draining: bool = False


def register(database: Database, worker: Registration, lease_seconds: float) -> None:
    """Announce a worker. It counts as gone unless it does so again within the lease."""
    renewed = {"expires_at": NOW + lease_seconds, "draining": worker.draining}
    with database.write() as connection:
        connection.execute(
            upsert(connection, workers)
            .values(asdict(worker) | renewed | {"started_at": NOW})
            .on_conflict_do_update(index_elements=["id"], set_=renewed)
        )


def deregister(database: Database, worker_id: str) -> None:
    with database.write() as connection:
        connection.execute(delete(workers).where(workers.c.id == worker_id))


@dataclass(frozen=True, slots=True)
class Capacity:
    """The workers that are alive at one moment."""

    workers: Sequence[AnyRow]

    @property
    def simulators(self) -> set[str]:
        return {name for worker in self.workers for name in worker.simulators}

    def slots_for(self, study: Study) -> int:
        return sum(
            worker.slots
            for worker in self.workers
            if study.simulator in worker.simulators
            and worker.study_id in (None, study.id)
            and not worker.draining
            and worker.id not in study.refusals
        )

    def why_waiting(self, study: Study) -> str | None:
        refusals = (study.refusals.get(worker.id) for worker in self.workers)
        if refusal := next(filter(None, refusals), None):
            return refusal
        if study.simulator is None or self.slots_for(study):
            return None
        if study.simulator.startswith(LOCAL_PREFIX):
            return "waiting for `patency run`, which alone may run the simulator in a study file"
        known = {name for name in self.simulators if not name.startswith(LOCAL_PREFIX)}
        meant = nearest(study.simulator, known.union(BUILT_IN))
        hint = "" if meant in (None, study.simulator) else f"; did you mean {meant!r}?"
        if study.simulator in BUILT_IN and (how := BUILT_IN[study.simulator].installation):
            hint = f". {how}"
        return f"waiting: no worker can run the simulator {study.simulator!r}{hint}"


_ALIVE = select(workers).where(workers.c.expires_at > NOW).order_by(workers.c.started_at)


def load_capacity(connection: Connection) -> Capacity:
    return Capacity(connection.execute(_ALIVE).all())
