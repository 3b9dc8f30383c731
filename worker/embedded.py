"""The embedded deployment: a thread for each slot, in the process that plans the trials."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from patency.logs import Outage
from patency.service.coordinator import Coordinator
from patency.service.reconciler import proof_of_life
from patency.settings import Settings
from patency.storage.database import OUTAGES, Database
from patency.worker.runner import Capabilities, Runner

POLL_SECONDS = 0.5  # other processes on the same home queue trials unannounced

logger = logging.getLogger("patency.worker")


@contextmanager
def embedded(database: Database, settings: Settings, able: Capabilities) -> Iterator[Coordinator]:
    """Plan and run trials in the background. On leaving, running ones go back in the queue."""
    coordinator = Coordinator(database, settings, able.study_id)
    runner = Runner(database, settings, coordinator.node_id, able)
    wake_ups = threading.Semaphore(0)
    coordinator.on_queued = wake_ups.release

    def mind_a_slot() -> None:
        outage = Outage(logger, "the database", OUTAGES)
        while not runner.draining:
            with outage:
                runner.work(on_ended=coordinator.wake_planner)
            wake_ups.acquire(timeout=POLL_SECONDS)

    threads = [threading.Thread(target=mind_a_slot, daemon=True) for _ in range(runner.slots)]
    with proof_of_life(coordinator.locks, coordinator.node_id), runner, coordinator:
        for thread in threads:
            thread.start()
        try:
            yield coordinator
        finally:
            runner.stop()
            wake_ups.release(len(threads))
            for thread in threads:
                thread.join()
