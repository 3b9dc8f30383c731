"""Run one simulation in a child process, and say how it ended. No database is involved."""

import json
import math
import os
import shutil
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from patency.errors import SetupError
from patency.service.claims import Claim, Killed, NotStarted, Outcome, Stopped
from patency.worker import command_line, paths
from patency.worker.log import Log
from patency.worker.process import Process
from patency.worker.results import INPUT_FILE, OUTPUT_FILE, failure, read_output
from patency.worker.simulators import Offer

ATTEND_SECONDS = 0.05
FROZEN_SECONDS = 1  # a longer wait for one of those means that the machine stood still
FULL_DISK_BYTES = 1_000_000
_CANNOT_EXECUTE = (126, 127)  # the shell's codes for "not executable" and "not found"


@dataclass(frozen=True, slots=True)
class Job:
    claim: Claim
    offer: Offer
    work: Path
    log: Log
    should_stop: Callable[[], bool]
    files: Mapping[str, bytes] = field(default_factory=dict)
    """To put in the work folder first."""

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
            for name, content in job.files.items():
                (job.work / name).write_bytes(content)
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
        folder = job.offer.folder
        line = command_line.prepare(template, job.offer, job.inputs, job.work, job.log)
        (job.work / INPUT_FILE).write_text(json.dumps(job.inputs))
        environment = dict(self._environment)
        if paths.modules_run(template, folder):
            search = filter(None, [str(folder), environment.get("PYTHONPATH")])
            environment["PYTHONPATH"] = os.pathsep.join(search)
        with _copied(line.to_copy, job.work):
            process = Process(line.arguments, job.work, environment)
            try:
                interruption = _wait(job, process)
            finally:
                process.close(job.log)
        if interruption is None and process.exit_code == 0:
            return read_output(job.work, job.claim.spec, job.log)
        last_line = job.log.last_line()
        absent = ["No module named", *paths.missing_scripts(template[1:], folder)]
        if interruption is None and (
            process.exit_code in _CANNOT_EXECUTE or any(each in last_line for each in absent)
        ):
            return NotStarted(last_line or f"exit code {process.exit_code}")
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
        return read_output(job.work, job.claim.spec, job.log)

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


@contextmanager
def _copied(files: Sequence[Path], work: Path) -> Iterator[None]:
    """A copy that the run leaves as it was is removed, so that it is not kept as an artefact."""
    copies = [Path(shutil.copy2(file, work)) for file in files]
    written = {copy: copy.stat().st_mtime_ns for copy in copies}
    yield
    for copy, when in written.items():
        with suppress(OSError):
            if copy.stat().st_mtime_ns == when:
                copy.unlink()


def _wait(job: Job, process: Process, channel: int | None = None) -> Outcome | None:
    """Wait until the process exits or answers. Returns an outcome if we must stop it first."""
    elapsed, last = 0.0, time.monotonic()
    while not process.attend(job.log, ATTEND_SECONDS, channel) and process.exit_code is None:
        if job.should_stop():
            return Stopped()
        now = time.monotonic()
        elapsed, last = elapsed + min(now - last, FROZEN_SECONDS), now
        if elapsed > job.wall_limit:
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
    last = job.log.last_words()
    return failure(f"the simulator ended with {reason}" + (f": {last}" if last else ""))
