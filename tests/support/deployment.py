"""A running service, embedded or distributed, whose processes a test can harm."""

import json
import sqlite3
import sys
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.http import Study, ok, wait_until
from tests.support.servers import frozen

LEASE = 2
SIMULATOR = Path(__file__).with_name("simulator.py")


class Deployment:
    """The API is one process, and each runner another: a worker or, embedded, a second server."""

    def __init__(self, machine, postgres=None, redis=None, lease=LEASE):
        self.machine, self.postgres, self.redis = machine, postgres, redis
        machine.settings["lease_seconds"] = lease
        if postgres:
            machine.settings |= {"database_url": postgres.new_database(), "broker_url": redis.url()}
        self.ledger = machine.folder / "ledger"
        self.ledger.mkdir()
        self.simulators = machine.folder / "simulators.toml"
        self.simulators.write_text("")
        self.register(
            "test",
            command=[sys.executable, "-IS", str(SIMULATOR), "{input}", "{output}"],
            **{"options.ledger": str(self.ledger)},
        )
        self.api = machine.serve()
        self.client = self.api.client

    def register(self, name, **table):
        """Offer a simulator on the runners that start from now on."""
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in table.items()]
        with self.simulators.open("a") as file:
            file.writelines([f"[simulators.{name}]\n", *lines])

    def start_runner(self, slots=1, **settings):
        verb = ["worker"] if self.redis else ["serve", "--port", 0]
        options = ["--slots", slots, "--simulators", self.simulators]
        runner = self.machine.start(*verb, *options, **settings)
        runner.wait_for_output("worker ready|Serving on")
        return runner

    def study(self, budget=1, method="sobol", wall_limit_s=None, **options):
        simulator = {"name": "test", "options": options, "wall_limit_s": wall_limit_s}
        return Study.create(self.client, budget=budget, method=method, simulator=simulator)

    def runs(self):
        """Every simulation that has started, by its own account."""
        path = self.ledger / "runs"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in lines]

    def wait_for_runs(self, count):
        return wait_until(lambda: len(runs := self.runs()) >= count and runs)

    def let_finish(self, run=None):
        (self.ledger / f"open-{run['pid'] if run else 'all'}").touch()

    def simulations(self):
        """The processes, however orphaned, that are in some trial's work folder."""
        found = []
        for process in self.machine.processes():
            with suppress(psutil.Error):
                if "/work/" in process.cwd().removeprefix(str(self.machine.folder)):
                    found.append(process)
        return found

    @contextmanager
    def frozen(self, *processes):
        """Never inside a SQLite transaction, which would hold up the others until the thaw."""
        with ExitStack() as stack:
            with closing(sqlite3.connect(self.machine.home / "patency.db", timeout=60)) as lock:
                lock.execute("BEGIN IMMEDIATE")
                stack.enter_context(frozen(*processes))
            yield

    def endings(self, study, number=0):
        attempts = ok(study.client.get(f"{study.url}/trials/{number}/attempts"))["attempts"]
        return [attempt["ending"] for attempt in attempts]

    def check_the_promise(self, study, state="finished"):
        """Returns the trials, once the study has ended."""
        final, trials = study.wait_for(state), study.trials()
        assert [trial["number"] for trial in trials] == list(range(len(trials)))
        assert not any(trial["state"] in ("queued", "running") for trial in trials)
        spent = sum(trial["state"] != "cancelled" for trial in trials)
        assert spent == final["spent"] <= final["budget"]
        runs = {run["pid"]: run for run in self.runs()}
        for trial in trials:
            endings = self.endings(study, trial["number"])
            assert None not in endings
            assert sum(ending in ("complete", "failed") for ending in endings) <= 1
            if pid := (trial["outputs"] or {}).get("pid"):
                assert trial["parameters"].items() <= runs[pid].items()
        wait_until(lambda: not self.simulations())
        return trials
