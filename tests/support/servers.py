"""Real Postgres and Redis servers, each on a free loopback port."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest
import redis

from tests.support.http import wait_until

# Postgres refuses to run as root.
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
NOT_ROOT = [] if os.geteuid() else AS_NOBODY


def need(*programs):
    """Skip a test whose programs are not installed. In CI, fail it."""
    if missing := [name for name in programs if not shutil.which(name)]:
        give_up(f"needs {', '.join(missing)}: see Testing in docs/architecture.md")


def give_up(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def free_port():
    """Below the range that the kernel gives to outgoing connections, so that it is still free
    when a stopped server starts again."""
    while True:
        port = 10_000 + secrets.randbelow(20_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


@contextmanager
def frozen(*processes):
    """Stop processes and all their descendants meanwhile."""
    stopped = []
    waiting = list(processes)
    try:
        while waiting:
            with suppress(psutil.NoSuchProcess):
                process = waiting.pop()
                process.suspend()
                stopped.append(process)
                waiting += process.children()
        yield
    finally:
        for process in stopped:
            with suppress(psutil.NoSuchProcess):
                process.resume()


class Server:
    """A context manager. `stop` and `start` keep its port and its files."""

    stop_signal = signal.SIGKILL

    def __init__(self, *options, host="127.0.0.1", port=None):
        self.options = options
        self.host = host
        self.port = port or free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="patency-"))
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        log = self.folder / "log"
        with log.open("a") as output:
            self.process = psutil.Popen(
                [str(word) for word in self.command()],
                cwd=self.folder,
                stdout=output,
                stderr=output,
            )

        def ready():
            assert self.process.poll() is None, log.read_text()
            with suppress(psycopg.OperationalError, redis.ConnectionError):
                return self.answers()

        wait_until(ready)

    def stop(self):
        if self.process.poll() is None:
            self.process.send_signal(self.stop_signal)
            self.process.wait()


class Postgres(Server):
    stop_signal = signal.SIGQUIT  # as a crash: the next start recovers from the log

    password = "unused"

    def command(self):
        data = self.folder / "data"
        if not data.exists():
            self.take_files()
            initdb = ["initdb", "--no-sync", "-A", "trust", "-U", "patency", "-E", "UTF8", data]
            subprocess.run([*NOT_ROOT, *initdb], check=True, capture_output=True, cwd=self.folder)
            with (data / "pg_hba.conf").open("a") as rules:
                rules.write("host all all samenet trust\n")
        network = ["-p", self.port, "-h", self.host, "-k", ""]
        return [*NOT_ROOT, "postgres", "-D", data, *network, *self.options]

    def take_files(self):
        """Let Postgres read what has been put in its folder."""
        if NOT_ROOT:
            subprocess.run(["chown", "-R", "65534", self.folder], check=True)

    def url(self, name="postgres"):
        return f"postgresql://patency:{self.password}@{self.host}:{self.port}/{name}"

    def answers(self):
        psycopg.connect(self.url()).close()
        return True

    def new_database(self, options=""):
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)


class Redis(Server):
    def command(self):
        network = ["--bind", self.host, "--port", self.port, "--protected-mode", "no"]
        return ["redis-server", *network, "--save", "", *self.options]

    def url(self):
        return f"redis://{self.host}:{self.port}/0"

    def client(self):
        return redis.Redis.from_url(self.url())

    def answers(self):
        with self.client() as client:
            return client.ping()
