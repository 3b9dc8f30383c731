"""Keeps studies moving, for `patency run` and `patency serve`: a planner and a reconciler."""

import json
import logging
import os
import secrets
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from patency import logs
from patency.service.reconciler import Reconciler
from patency.settings import Settings
from patency.storage.database import OUTAGES, Database

RESTART_SECONDS = 0.5

logger = logging.getLogger("patency.coordinator")


class Coordinator:
    """A context manager. Set `on_queued` to hear when there may be trials to claim."""

    def __init__(self, database: Database, settings: Settings, study_id: str | None = None) -> None:
        self.node_id = secrets.token_hex(6)
        self.locks = settings.folder("runners")
        self.reconciler = Reconciler(database, self.node_id, settings.lease_seconds, self.locks)
        self.on_queued: Callable[[], object] = lambda: None
        self._planner_settings = {
            "database_url": database.url.render_as_string(hide_password=False),
            "node_id": self.node_id,
            "study_id": study_id,
            "structured_logs": logs.are_structured(),
        }
        self._planner: subprocess.Popen[bytes] | None = None
        self._planner_lock = threading.Lock()
        self._stopping = threading.Event()
        self._threads = [
            threading.Thread(target=work, daemon=True)
            for work in (self._mind_planner, self._reconcile)
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._planner_lock:
            self._stopping.set()
            if self._planner is not None:
                self._planner.kill()
        for thread in self._threads:
            thread.join()
        with suppress(*OUTAGES):
            self.reconciler.resign()

    def wake_planner(self) -> None:
        """Spare the planner the wait until its next look at the database. Never blocks."""
        with self._planner_lock, suppress(BlockingIOError, BrokenPipeError):
            if self._planner is not None and self._planner.stdin is not None:
                os.write(self._planner.stdin.fileno(), b"\n")

    def _mind_planner(self) -> None:
        while True:
            with self._planner_lock:
                if self._stopping.is_set():
                    return
                planner = self._planner = self._start_planner()
            for _ in planner.stdout or ():
                self.on_queued()
            with self._planner_lock, planner:
                self._planner = None
            if not self._stopping.wait(RESTART_SECONDS):
                logger.warning("the planner died; restarting", extra={"code": planner.returncode})

    def _start_planner(self) -> subprocess.Popen[bytes]:
        planner = subprocess.Popen(
            [sys.executable, "-P", "-m", "patency.service.planner"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for this process to act on
        )
        assert planner.stdin is not None
        # The URL may hold a password, which a command line would show to other users.
        with suppress(BrokenPipeError):
            os.write(planner.stdin.fileno(), f"{json.dumps(self._planner_settings)}\n".encode())
        os.set_blocking(planner.stdin.fileno(), False)
        return planner

    def _reconcile(self) -> None:
        outage = logs.Outage(logger, "the database", OUTAGES)
        while True:
            with outage:
                self.reconciler.tick()
            if self._stopping.wait(self.reconciler.period):
                return
