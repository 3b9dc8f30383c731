"""A worker: some slots, and its entry in the register. What wakes it is up to the deployment."""

import logging
import os
import queue
import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

from joblib import cpu_count

from patency.errors import SetupError
from patency.logs import Outage
from patency.service.workers import Registration, deregister, register
from patency.settings import Settings
from patency.storage.database import OUTAGES, Database
from patency.worker.jobs import JOB_OFFERS
from patency.worker.paths import find_program
from patency.worker.simulators import Offer
from patency.worker.slot import Site, Slot

logger = logging.getLogger("patency.worker")


def usable_cores() -> int:
    """Within this process's affinity and its container's quota."""
    return int(cpu_count())


@dataclass(frozen=True)
class Capabilities:
    offers: Mapping[str, Offer]
    slots: int | None = None
    """Simulations at once. By default, as many as the cores allow."""
    threads: int | None = None
    """For each simulation. By default, an equal share of the cores."""
    study_id: str | None = None


class Runner:
    """A context manager. Leave it only once every call of `work` has returned."""

    def __init__(
        self, database: Database, settings: Settings, worker_id: str, able: Capabilities
    ) -> None:
        self.offers = {**able.offers, **JOB_OFFERS}
        cores = usable_cores() // settings.ranks
        self.slots = able.slots or max(1, cores // (able.threads or 1))
        self.registration = Registration(
            worker_id,
            name=f"{socket.gethostname()}:{os.getpid()}",
            slots=self.slots,
            simulators={name: offer.summary for name, offer in self.offers.items()},
            study_id=able.study_id,
        )
        self._site = Site(
            database,
            self.registration,
            self.offers,
            settings.folder("work"),
            settings.lease_seconds,
            threads=able.threads or max(1, cores // self.slots),
            ranks=settings.ranks,
        )
        self._free: queue.LifoQueue[Slot] = queue.LifoQueue()  # the last used is the warmest
        for _ in range(self.slots):
            self._free.put(Slot(self._site))
        self.draining = False
        """Set it to take no new trial, and let the running ones end."""
        self._gone = threading.Event()
        self._chores = [
            threading.Thread(target=chore, daemon=True)
            for chore in (self._keep_registered, self._keep_tidy)
        ]

    def __enter__(self) -> Self:
        self._check_programs()
        self._register()
        for thread in self._chores:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._gone.set()
        for thread in self._chores:
            thread.join()
        while not self._free.empty():
            self._free.get().close()
        with suppress(*OUTAGES):
            deregister(self._site.database, self.registration.id)
            self._site.remove_abandoned_folders()

    def work(self, on_ended: Callable[[], object] = lambda: None) -> None:
        """Run trials in one slot until none is queued. Call from up to `slots` threads."""
        if self.draining:
            return
        slot = self._free.get()
        try:
            while not self.draining and slot.run_one_trial():
                on_ended()
        finally:
            self._free.put(slot)

    def wait_until_idle(self) -> None:
        """Meant for when it is draining."""
        while self._free.qsize() < self.slots:
            time.sleep(0.05)

    def stop(self) -> None:
        """Stop the running simulations, and hand their trials back."""
        self.draining = True
        self._site.stopping.set()

    def _check_programs(self) -> None:
        """A fault is no reason to withhold the other simulators, and may yet be mended."""
        for name, offer in self._site.offers.items():
            if offer.definition and offer.definition.command:
                try:
                    find_program(offer.definition.command, offer.folder)
                except SetupError as error:
                    logger.warning("the simulator %s cannot start here: %s", name, error)

    def _keep_tidy(self) -> None:
        outage = Outage(logger, "the database", OUTAGES)
        while not self._gone.wait(self._site.lease_seconds):
            with outage:
                self._site.remove_abandoned_folders()

    def _register(self) -> None:
        registration = replace(self.registration, draining=self.draining)
        register(self._site.database, registration, self._site.lease_seconds)

    def _keep_registered(self) -> None:
        outage = Outage(logger, "the database", OUTAGES)
        while not self._gone.wait(self._site.heartbeat_seconds):
            with outage:
                self._register()
