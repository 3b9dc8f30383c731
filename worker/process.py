"""A child process that cannot outlive its parent."""

import os
import secrets
import selectors
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from patency.worker.log import Log

GRACE_SECONDS = 3
"""From SIGTERM to SIGKILL: time for a wrapper to cancel its job or return its licence."""

# The watchdog leads the child's process group and reads a pipe that only we hold. However we
# die, the pipe closes and it ends the group. Unlike a thread in the child, it works for any
# program; unlike Linux's parent-death signal, it reaches grandchildren.
_WATCHDOG = """
trap '' HUP INT TERM; echo; read -r _
tagged() { grep -lzxF "$0" /proc/[0-9]*/environ | cut -d/ -f3; }
kill -TERM $(tagged) || kill -TERM 0; sleep 1; kill -KILL $(tagged); kill -KILL 0
"""
TAG = "SIMULATION_TAG"
"""A variable that descendants inherit. On Linux it finds those that leave the process group."""


class Process:
    """A program in a process group of its own, with both its output streams in one pipe."""

    def __init__(
        self,
        arguments: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        channel: int | None = None,
    ) -> None:
        """`channel` is a file descriptor to give it as standard input."""
        tag = secrets.token_hex(16)
        self._tag = f"{TAG}={tag}"
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, self._tag],
            stderr=subprocess.DEVNULL,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            process_group=0,
            env={"PATH": os.defpath},
        )
        assert self._watchdog.stdout is not None
        self._watchdog.stdout.readline()  # it now ignores SIGTERM
        try:
            self._child = subprocess.Popen(
                arguments,
                stdin=subprocess.DEVNULL if channel is None else channel,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=folder,
                env={**environment, TAG: tag},
                process_group=self._watchdog.pid,
            )
        except BaseException:
            with self._watchdog:
                self._watchdog.kill()
            raise
        assert self._child.stdout is not None
        self._output = self._child.stdout.fileno()
        os.set_blocking(self._output, False)

    @property
    def exit_code(self) -> int | None:
        """None while it runs; negative if a signal ended it."""
        return self._child.poll()

    def attend(self, log: Log, seconds: float, channel: int | None = None) -> bool:
        """Wait a while for output, and log it. Returns whether `channel` can be read."""
        with selectors.PollSelector() as selector:
            for descriptor in {self._output, channel or self._output}:
                selector.register(descriptor, selectors.EVENT_READ)
            ready = [key.fd for key, _ in selector.select(seconds)]
        with suppress(BlockingIOError):
            # One read empties the pipe, so all that was printed before a reply is in the log.
            if chunk := os.read(self._output, 1 << 20):
                log.add(chunk)
            elif channel not in ready:
                with suppress(subprocess.TimeoutExpired):
                    self._child.wait(seconds)
        return channel in ready

    def close(self, log: Log) -> None:
        """End it and everything that it started: politely, then not."""
        if self.exit_code is None:
            self._signal(signal.SIGTERM)
            deadline = time.monotonic() + GRACE_SECONDS
            while self.exit_code is None and time.monotonic() < deadline:
                self.attend(log, 0.02)
        self._signal(signal.SIGKILL)
        self._child.kill()  # in case it left the group
        self.attend(log, 0)
        with self._child, self._watchdog:
            pass

    def _signal(self, number: signal.Signals) -> None:
        # The watchdog is not reaped until we close, so its id cannot have been reused.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._watchdog.pid, number)
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                pid = int(entry.name)
                left = os.getpgid(pid) != self._watchdog.pid
                if left and self._tag.encode() in (entry / "environ").read_bytes():
                    os.kill(pid, number)


def child_environment(threads: int, ranks: int = 1) -> dict[str, str]:
    """Ours without its secrets, since a simulator's log is shown to whoever asked for it."""
    secret = ("PATENCY_", "CELERY_", "PGPASS")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(secret)}
    libraries = ("OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR")
    counts = {f"{library}_NUM_THREADS": str(threads) for library in libraries}
    counts |= {"VECLIB_MAXIMUM_THREADS": str(threads), "PATENCY_RANKS": str(ranks)}
    return inherited | counts | {"PYTHONUNBUFFERED": "1"}
