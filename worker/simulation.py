"""Run one simulation in a child process, and say how it ended. No database is involved."""

import json
import math
import shutil
import signal
import socket
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from patency.errors import SetupError
from patency.service.claims import Claim, Killed, NotStarted, Outcome, Stopped
from patency.worker import command_line
from patency.worker.process import Log, Process
from patency.worker.results import INPUT_FILE, OUTPUT_FILE, failure, read_output
from patency.worker.simulators import Offer

ATTEND_SECONDS = 0.05
FULL_DISK_BYTES = 1_000_000
_CANNOT_EXECUTE = (126, 127)  # the shell's codes for "not executable" and "not found"


@dataclass(frozen=True, slots=True)
class Job:
    claim: Claim
    offer: Offer
    work: Path
    log: Log
    should_stop: Callable[[], bool]

    @property
    def inputs(self) -> dict[str, object]:
        """The design, the study's options and the operator's, which may be paths or secrets and
        so are not a study's to replace."""
        simulator, definition = self.claim.spec.simulator, self.offer.definition
        asked = {**(simulator.options if simulator else {}), **self.claim.parameters}
        fixed = definition.options if definition else {}
        for name in asked.keys() & fixed.keys():
            if asked[name] != fixed[name]:
                raise SetupError(f"its own file fixes {name}, so a study cannot set it")
        return {**asked, **fixed}

    @property
    def wall_limit(self) -> float:
        """A study may shorten the operator's limit, but not lengthen it."""
        sources = (self.offer.definition, self.claim.spec.simulator)
        return min((source and source.wall_limit_s) or math.inf for source in sources)


@dataclass(frozen=True, slots=True)
class _WarmChild:
    simulator: str
    process: Process
    channel: socket.socket


class Simulations:
    """Runs one job at a time, keeping the child of a Python simulator warm between them."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._warm: _WarmChild | None = None

    def run(self, job: Job) -> Outcome:
        definition = job.offer.definition
        try:
            job.work.mkdir(parents=True)
            if definition and definition.command:
                return self._run_command(job, definition.command)
            return self._run_function(job, definition.function if definition else None)
        except (SetupError, OSError, ValueError) as error:
            self.close()
            return NotStarted(str(error))

    def close(self, log: Log | None = None) -> None:
        if self._warm is not None:
            self._warm.process.close(log or Log())
            self._warm.channel.close()
            self._warm = None

    def _run_command(self, job: Job, template: Sequence[str]) -> Outcome:
        arguments = command_line.arguments(template, job.offer, job.inputs, job.work)
        (job.work / INPUT_FILE).write_text(json.dumps(job.inputs))
        process = Process(arguments, job.work, self._environment)
        try:
            interruption = _wait(job, process)
        finally:
            process.close(job.log)
        if interruption is None and process.exit_code == 0:
            return read_output(job.work, job.claim.spec.needed_outputs, job.log)
        if interruption is None and process.exit_code in _CANNOT_EXECUTE:
            return NotStarted(job.log.last_line() or f"exit code {process.exit_code}")
        return interruption or _death(job, process)

    def _run_function(self, job: Job, function: str | None) -> Outcome:
        child = self._warm_child(job)
        request = {
            "simulator": job.claim.simulator,
            "function": function,
            "folder": str(job.offer.folder),
            "inputs": job.inputs,
            "work": str(job.work),
            "output": str(job.work / OUTPUT_FILE),
        }
        reply = b""
        interruption = None
        with suppress(ConnectionError):
            child.channel.sendall(f"{json.dumps(request)}\n".encode())
            interruption = _wait(job, child.process, child.channel.fileno())
            with suppress(BlockingIOError):
                reply = child.channel.recv(1 << 16, socket.MSG_DONTWAIT)
        if not reply:
            # A dying child closes the channel a moment before its exit code can be had.
            interruption = interruption or _wait(job, child.process)
            self.close(job.log)
            return interruption or _death(job, child.process)
        if reason := json.loads(reply):
            raise SetupError(reason)
        return read_output(job.work, job.claim.spec.needed_outputs, job.log)

    def _warm_child(self, job: Job) -> _WarmChild:
        """One simulator to a child, since two users' modules may have the same name."""
        warm = self._warm
        if warm and warm.simulator == job.claim.simulator and warm.process.exit_code is None:
            return warm
        self.close()
        ours, theirs = socket.socketpair()
        with theirs:
            arguments = [sys.executable, "-P", "-m", "patency.worker.child"]
            process = Process(arguments, job.work, self._environment, theirs.fileno())
        self._warm = _WarmChild(job.claim.simulator, process, ours)
        return self._warm


def _wait(job: Job, process: Process, channel: int | None = None) -> Outcome | None:
    """Wait until the process exits or answers. Returns an outcome if we must stop it first."""
    deadline = time.monotonic() + job.wall_limit
    while not process.attend(job.log, ATTEND_SECONDS, channel) and process.exit_code is None:
        if job.should_stop():
            return Stopped()
        if time.monotonic() > deadline:
            return failure(f"stopped at the wall limit of {job.wall_limit:g} s")
    return None


def _death(job: Job, process: Process) -> Outcome:
    code = process.exit_code or 0
    if job.should_stop():
        return Stopped()
    if -code in (signal.SIGKILL, signal.SIGTERM):
        return Killed(f"it was killed by {signal.Signals(-code).name} (out of memory?)")
    reason = f"exit code {code}" if code >= 0 else f"signal {-code} ({signal.strsignal(-code)})"
    if job.work.exists() and shutil.disk_usage(job.work).free < FULL_DISK_BYTES:
        reason += ", with the disk full"
    last = job.log.last_line()
    return failure(f"the simulator ended with {reason}" + (f": {last}" if last else ""))
