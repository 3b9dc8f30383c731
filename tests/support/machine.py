"""Real `patency` processes on a home of their own, none of which outlives its test."""

import os
import re
import subprocess
import sys
from contextlib import suppress

import httpx
import psutil

from tests.support.http import TOKEN, bearer, wait_until

PATENCY = [sys.executable, "-P", "-m", "patency"]


class Program(psutil.Popen):
    """A process whose output goes to files."""

    def __init__(self, arguments, environment, stem):
        self._paths = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self._paths[0].open("w") as out, self._paths[1].open("w") as err:
            super().__init__(
                [str(argument) for argument in arguments],
                env=environment,
                cwd=stem.parent,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
            )

    def printed(self):
        return self._paths[0].read_text()

    def logged(self):
        return self._paths[1].read_text()

    def wait_for_output(self, pattern):
        def found():
            alive = self.poll() is None
            match = re.search(pattern, self.printed() + self.logged())
            assert match or alive, self.logged()
            return match

        return wait_until(found)


class Machine:
    def __init__(self, folder, **settings):
        self.folder = folder
        self.home = folder / "home"
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("PATENCY_")}
        # Every descendant inherits this, however it is orphaned.
        self.environment["TEST_MACHINE"] = str(folder)
        self.settings = {"home": self.home, "token": TOKEN} | settings
        self._programs = []
        self._clients = []

    def start(self, *arguments, prefix=(), **settings):
        given = {k: v for k, v in (self.settings | settings).items() if v is not None}
        environment = self.environment | {f"PATENCY_{k.upper()}": str(v) for k, v in given.items()}
        stem = self.folder / f"{arguments[0]}-{len(self._programs)}"
        self._programs.append(Program([*prefix, *PATENCY, *arguments], environment, stem))
        return self._programs[-1]

    def run(self, *arguments, expect=0, **settings):
        program = self.start(*arguments, **settings)
        assert program.wait(120) == expect, program.logged()
        return program

    def serve(self, *arguments, port=0, **settings):
        """A running server, with a `url` and a `client`."""
        server = self.start("serve", "--port", port, *arguments, **settings)
        server.url = server.wait_for_output(r"Serving on (\S+)")[1]
        server.client = httpx.Client(base_url=server.url, headers=bearer(), timeout=60)
        self._clients.append(server.client)
        return server

    def processes(self):
        """All that this machine's programs started and that still live."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("TEST_MACHINE") == str(self.folder):
                    found.append(process)
        return found

    def close(self):
        for client in self._clients:
            client.close()
        for process in [*self._programs, *self.processes()]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for program in self._programs:
            program.wait()

    def logs(self):
        """All but the requests."""
        lines = (line for program in self._programs for line in program.logged().splitlines())
        return "\n".join(line for line in lines if '"message": "request"' not in line)
