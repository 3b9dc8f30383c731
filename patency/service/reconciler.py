"""Take back the trials of workers and clients that have gone silent."""

import fcntl
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import ColumnElement, delete, or_, select, update

from patency.errors import NotFoundError
from patency.service import lifecycle
from patency.service.records import StudyKey, load_study, of_trial
from patency.service.workers import deregister
from patency.storage.clock import NOW
from patency.storage.database import Database, upsert
from patency.storage.tables import roles, studies, trials, workers
from patency.trial import TrialState

ROLE_SECONDS = 3
FORGET_WORKERS_SECONDS = 86_400

logger = logging.getLogger("patency.reconciler")


class Reconciler:
    def __init__(self, database: Database, node_id: str, lease_seconds: float, locks: Path) -> None:
        self._database = database
        self._node_id = node_id
        self._lease_seconds = lease_seconds
        self._locks = locks
        self._watching_since = self._last_tick = time.time()
        self.leads = False
        """Whether this process holds the role. Only one of several does."""

    @property
    def period(self) -> float:
        return min(1.0, self._lease_seconds / 8)

    def tick(self) -> None:
        try:
            self._reclaim_from_dead_runners()
            as_of = self._hold_role()
            self.leads = as_of is not None
            # Wall time, since the monotonic clock stands still while a laptop sleeps.
            now = time.time()
            if abs(now - self._last_tick) > self._lease_seconds / 2:
                self._watching_since = now
            self._last_tick = now
            if as_of is not None:
                self._expire(as_of, watched=now - self._watching_since)
        except BaseException:
            self._last_tick = 0
            raise

    def resign(self) -> None:
        """Free what this process holds, so that another need not wait for it to expire."""
        _release(self._database, self._node_id)

    def _hold_role(self) -> float | None:
        """The database's time, if this process now holds the role."""
        mine = {"holder": self._node_id, "expires_at": NOW + ROLE_SECONDS}
        free = or_(roles.c.holder == self._node_id, roles.c.expires_at < NOW)
        with self._database.write() as connection:
            vacant = connection.scalar(select(NOW - roles.c.expires_at).with_for_update())
            if vacant is not None and vacant > 0:
                # Too long to be watched afresh after every break, so their clock stops instead.
                long = (
                    trials.c.state == TrialState.RUNNING,
                    trials.c.lease_seconds > self._lease_seconds,
                )
                later = trials.c.lease_expires_at + vacant
                connection.execute(update(trials).where(*long).values(lease_expires_at=later))
            taken_at: float | None = connection.scalar(
                upsert(connection, roles)
                .values(name="reconciler", **mine)
                .on_conflict_do_update(index_elements=["name"], set_=mine, where=free)
                .returning(NOW)
            )
            forgotten = workers.c.expires_at < NOW - FORGET_WORKERS_SECONDS
            connection.execute(delete(workers).where(forgotten))
            return taken_at

    def _expire(self, as_of: float, watched: float) -> None:
        """Whatever kept us from the database may have kept heartbeats from it too, so a lease
        runs out only once we have watched without a break for its length, or for a worker's.

        `as_of` was read before `watched` was, so a break that begins after that expires nothing.
        """
        expired = [trials.c.lease_expires_at < as_of]
        if watched < self._lease_seconds:
            expired.append(trials.c.lease_seconds <= watched)
        self._take_back("its lease ran out", *expired)

    def _reclaim_from_dead_runners(self) -> None:
        """A runner on this machine holds a file lock, so its death is known at once."""
        with self._database.read() as connection:
            registered = connection.scalars(select(workers.c.id)).all()
        for worker_id in registered:
            if _is_abandoned(lock := self._locks / worker_id):
                self._take_back("its runner died", trials.c.worker_id == worker_id)
                _release(self._database, worker_id)
                deregister(self._database, worker_id)
                lock.unlink(missing_ok=True)

    def _take_back(self, reason: str, *which: ColumnElement[bool]) -> None:
        query = select(trials).where(trials.c.state == TrialState.RUNNING, *which)
        with self._database.read() as connection:
            suspects = connection.execute(query).all()
        for suspect in suspects:
            with suppress(NotFoundError), self._database.write() as connection:
                study = load_study(connection, StudyKey(suspect.study_id), lock=True)
                again = query.where(of_trial(trials, study.id, suspect.number))
                if trial := connection.execute(again.with_for_update(key_share=True)).first():
                    lifecycle.take_back(connection, study, trial, lost_because=reason)
                    where = {"study": study.id, "trial": trial.number, "attempt": trial.attempt}
                    logger.warning("attempt lost", extra=where | {"reason": reason})


def is_minded(database: Database) -> bool:
    """Whether some process is running on this database."""
    with database.read() as connection:
        return bool(connection.scalar(select(roles.c.expires_at > NOW)))


def _release(database: Database, node_id: str) -> None:
    with database.write() as connection:
        held = update(roles).where(roles.c.holder == node_id, roles.c.expires_at > NOW)
        connection.execute(held.values(expires_at=NOW))
        connection.execute(update(studies).where(studies.c.planner == node_id).values(planner=None))


@contextmanager
def proof_of_life(locks: Path, node_id: str) -> Iterator[None]:
    """Hold the lock that shows this process to be alive. Take it before registering."""
    with (locks / node_id).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
        (locks / node_id).unlink()


def _is_abandoned(path: Path) -> bool:
    try:
        with path.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (FileNotFoundError, BlockingIOError):
        return False
    return True
