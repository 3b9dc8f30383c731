"""Run one trial, in either deployment: claim it, simulate under a lease, report."""

import logging
import re
import shutil
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from patency.errors import NotFoundError
from patency.logs import Outage
from patency.service import claims
from patency.service.claims import Claim, Finished, Outcome
from patency.service.workers import Registration
from patency.storage.database import OUTAGES, Database
from patency.worker.jobs import files_for
from patency.worker.log import Log
from patency.worker.process import child_environment
from patency.worker.results import OUTPUT_FILE, collect_artefacts
from patency.worker.simulation import Job, Simulations
from patency.worker.simulators import Offer

MAX_HEARTBEAT_SECONDS = 2  # so that a cancel, and the live log, do not wait on a long lease
RETRY_SECONDS = 0.5

logger = logging.getLogger("patency.worker")


@dataclass(frozen=True)
class Site:
    """What the slots of one worker share."""

    database: Database
    registration: Registration
    offers: Mapping[str, Offer]
    work: Path
    lease_seconds: float
    threads: int
    """For each simulation, or for each of its ranks."""
    ranks: int = 1
    stopping: threading.Event = field(default_factory=threading.Event)

    @property
    def heartbeat_seconds(self) -> float:
        return min(self.lease_seconds / 5, MAX_HEARTBEAT_SECONDS)

    def folder_of(self, claim: Claim) -> Path:
        return self.work / f"{claim.study_id}-{claim.number}-{claim.attempt}"

    def remove_abandoned_folders(self) -> None:
        """Those of runners that died before they could."""
        for folder in self.work.glob("*"):
            parts = re.fullmatch(r"(\w+)-(\d{1,9})-(\d{1,9})", folder.name)
            if parts and claims.abandoned(self.database, parts[1], int(parts[2]), int(parts[3])):
                shutil.rmtree(folder, ignore_errors=True)


class Slot:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._simulations = Simulations(child_environment(site.threads, site.ranks))

    def run_one_trial(self) -> bool:
        """Returns whether there was one to run."""
        site = self._site
        claim = claims.claim(site.database, site.registration, site.lease_seconds)
        if claim is None:
            return False
        which = {"study": claim.study_id, "trial": claim.number, "attempt": claim.attempt}
        logger.info("attempt started", extra=which)
        log = Log()
        with self._leased(claim, log) as fenced, suppress(NotFoundError):  # the study was deleted
            job = Job(
                claim,
                site.offers[claim.simulator],
                site.folder_of(claim),
                log,
                should_stop=lambda: fenced.is_set() or site.stopping.is_set(),
                files=files_for(site.database, claim),
            )
            outcome = self._clear_up(job, self._simulations.run(job))
            self._report(claim, outcome, log)
            logger.info("attempt ended", extra=which | {"outcome": type(outcome).__name__.lower()})
        return True

    def close(self) -> None:
        self._simulations.close()

    @contextmanager
    def _leased(self, claim: Claim, log: Log) -> Iterator[threading.Event]:
        """Renews the lease meanwhile. The event is set once the trial is no longer ours."""
        fenced, done = threading.Event(), threading.Event()

        def beat() -> None:
            # An unreachable database is no reason to stop: the run may yet be accepted.
            outage = Outage(logger, "the database", OUTAGES)
            stored = 0
            while not done.wait(self._site.heartbeat_seconds):
                size = log.size
                with outage:
                    text = log.text() if size > stored else None
                    if not claims.renew(self._site.database, claim, text, log.progress()):
                        fenced.set()
                        return
                    stored = size

        threading.Thread(target=beat, daemon=True).start()
        try:
            yield fenced
        finally:
            done.set()

    def _clear_up(self, job: Job, outcome: Outcome) -> Outcome:
        """Take the files to keep, and remove the folder before the report: it may have filled
        the disk that the database is on."""
        if isinstance(outcome, Finished):
            succeeded = outcome.report.failed is None
            if succeeded:
                (job.work / OUTPUT_FILE).unlink(missing_ok=True)
            definition = job.offer.definition
            kept, left = collect_artefacts(job.work, definition.artefacts if definition else ["*"])
            outcome = replace(outcome, artefacts=kept)
            if left:
                job.log.note(f"not stored, being past the caps or the free space: {left!r:.500}")
            if left and succeeded:
                job.log.note(f"they remain on {self._site.registration.name} in {job.work}")
                return outcome
        shutil.rmtree(job.work, ignore_errors=True)
        return outcome

    def _report(self, claim: Claim, outcome: Outcome, log: Log) -> None:
        """A result is worth hours, so it waits for the database however long that takes."""
        outage = Outage(logger, "the database", OUTAGES)
        while True:
            with outage, suppress(NotFoundError):  # the study was deleted
                claims.report(self._site.database, claim, outcome, log.text())
            if not outage.ongoing:
                return
            if self._site.stopping.is_set() and not isinstance(outcome, Finished):
                return
            time.sleep(RETRY_SECONDS)
