"""Refit each study after its trials end, and queue trials for the slots that are free.

This runs as a process of its own, so that neither requests nor heartbeats wait for the
mathematics. Its parent sends a line of settings, then a line whenever there may be work; the
planner answers with a line whenever it has queued a trial, and exits when its parent does.
"""

import json
import logging
import os
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Connection, and_, func, make_url, or_, select, update

from patency import logs
from patency.errors import NotFoundError
from patency.replies import StudyState
from patency.service import lifecycle
from patency.service.proposals import Proposal, Proposer, sweep
from patency.service.records import STUDIES, Study, StudyKey, load_study, pending_in
from patency.service.workers import Capacity, load_capacity
from patency.starting import collect_seldom
from patency.storage.clock import NOW
from patency.storage.database import OUTAGES, Database
from patency.storage.tables import studies, trials
from patency.trial import TrialState

POLL_SECONDS = 0.1  # results from workers on other hosts arrive unannounced
LEASE_SECONDS = 10  # it only saves work: two planners on one study would still be correct

logger = logging.getLogger("patency.planner")

_STALE = studies.c.model_revision < studies.c.revision
_HAS_BUDGET = and_(studies.c.state == StudyState.RUNNING, studies.c.spent < studies.c.budget)


@dataclass(frozen=True)
class Planner:
    database: Database
    node_id: str
    study_id: str | None = None
    """Set to plan for this study alone."""
    on_queued: Callable[[], object] = lambda: None

    def plan_all(self) -> None:
        """One round over the studies that need it."""
        free = or_(
            studies.c.planner.is_(None),
            studies.c.planner == self.node_id,
            studies.c.planner_expires_at < NOW,
        )
        query = STUDIES.where(free)
        if self.study_id is not None:
            query = query.where(studies.c.id == self.study_id)
        with self.database.read() as connection:
            capacity = load_capacity(connection)
            runnable = and_(_HAS_BUDGET, studies.c.simulator.in_(capacity.simulators))
            found = connection.execute(query.where(or_(_STALE, runnable))).all()
            due = [
                study
                for study in map(Study.from_row, found)
                if study.model_is_stale or _room(connection, study, capacity)
            ]
        for study in due:
            this = update(studies).where(studies.c.id == study.id)
            lease = this.values(planner=self.node_id, planner_expires_at=NOW + LEASE_SECONDS)
            with self.database.write() as connection:
                if not connection.execute(lease.where(free)).rowcount:
                    continue
            self._plan_safely(study, capacity)
            with self.database.write() as connection:
                connection.execute(this.where(free).values(planner=None))

    def _plan_safely(self, study: Study, capacity: Capacity) -> None:
        try:
            self._plan(study, capacity)
        except NotFoundError:
            pass  # deleted meanwhile
        except OUTAGES:
            raise
        except Exception as error:
            # One study must not stop the others, nor fail over and over unseen.
            logger.exception("planning failed", extra={"study": study.id})
            with self.database.write() as connection:
                given_up = update(studies).where(studies.c.id == study.id)
                connection.execute(given_up.values(model_revision=studies.c.revision))
                study = load_study(connection, StudyKey(study.id), lock=True)
                lifecycle.pause(connection, study, f"the optimiser failed: {error!r}")

    def _plan(self, study: Study, capacity: Capacity) -> None:
        key = StudyKey(study.id)
        with self.database.read() as connection:
            room = _room(connection, study, capacity)
        if not study.model_is_stale and (swept := sweep(study, room)):
            self._queue(swept, capacity)
            return
        proposer = Proposer(self.database, key)
        # One at a time, so that the first free slot need not wait for the last one's design.
        for _ in range(room):
            if not self._queue(proposer.take(1), capacity):
                return

    def _queue(self, proposal: Proposal, capacity: Capacity) -> bool:
        with self.database.write() as connection:
            study = load_study(connection, StudyKey(proposal.basis.id), lock=True)
            proposal = proposal.recheck(connection, study)
            if designs := proposal.designs[: _room(connection, study, capacity)]:
                lifecycle.queue(connection, study, designs)
            elif proposal.refusal and not proposal.refusal.temporary:
                lifecycle.exhaust(connection, study, str(proposal.refusal))
        if designs:
            self.on_queued()
        return bool(designs)


def _room(connection: Connection, study: Study, capacity: Capacity) -> int:
    """How many trials to queue. None waits behind its own study's, as it would miss their
    results."""
    wanted = min(study.parallel, capacity.slots_for(study))
    if study.state is not StudyState.RUNNING or not (wanted and study.remaining):
        return 0
    for_workers = or_(trials.c.state == TrialState.QUEUED, trials.c.worker_id.is_not(None))
    pending = connection.execute(select(func.count()).where(pending_in(study.id), for_workers))
    return max(0, min(wanted - pending.scalar_one(), study.remaining))


def main() -> None:
    collect_seldom()
    settings = json.loads(sys.stdin.readline())
    logs.configure(structured=settings["structured_logs"])
    planner = Planner(
        Database.at(make_url(settings["database_url"])),
        settings["node_id"],
        settings["study_id"],
        on_queued=lambda: print(flush=True),
    )
    woken = threading.Event()

    def listen() -> None:
        for _ in sys.stdin:
            woken.set()
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    outage = logs.Outage(logger, "the database", OUTAGES)
    while True:
        woken.clear()
        with outage:
            planner.plan_all()
        woken.wait(POLL_SECONDS)


if __name__ == "__main__":
    main()
