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


def need(*programs):
    """Skip a test whose programs are not installed. In CI, fail it."""
    if missing := [name for name in programs if not shutil.which(name)]:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"needs {', '.join(missing)}, which environment.yml provides")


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

    def __init__(self, *options, hosts=("127.0.0.1",)):
        self.options = options
        self.hosts = hosts
        self.port = free_port()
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
                **self.user(),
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

    def user(self):
        return {}


class Postgres(Server):
    stop_signal = signal.SIGQUIT  # as a crash: the next start recovers from the log

    def user(self):
        """Postgres refuses to run as root."""
        return {"user": "nobody"} if os.geteuid() == 0 else {}

    def command(self):
        data = self.folder / "data"
        if not data.exists():
            if self.user():
                shutil.chown(self.folder, "nobody")
            initdb = ["initdb", "--no-sync", "-A", "trust", "-U", "patency", "-E", "UTF8", data]
            subprocess.run(initdb, check=True, capture_output=True, cwd=self.folder, **self.user())
            with (data / "pg_hba.conf").open("a") as rules:
                rules.write("host all all samenet trust\n")
        hosts = ",".join(self.hosts)
        return ["postgres", "-D", data, "-p", self.port, "-h", hosts, "-k", "", *self.options]

    def url(self, name="postgres"):
        return f"postgresql://patency@{self.hosts[0]}:{self.port}/{name}"

    def answers(self):
        psycopg.connect(self.url()).close()
        return True

    def new_database(self):
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


class Redis(Server):
    def command(self):
        network = ["--bind", *self.hosts, "--port", self.port, "--protected-mode", "no"]
        return ["redis-server", *network, "--save", "", *self.options]

    def url(self):
        return f"redis://{self.hosts[0]}:{self.port}/0"

    def client(self):
        return redis.Redis.from_url(self.url())

    def answers(self):
        with self.client() as client:
            return client.ping()
