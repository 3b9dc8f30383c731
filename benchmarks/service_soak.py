"""A study under random kills, freezes and flushes: `python -m benchmarks.service_soak [--help]`.

Workers run one study while a client asks and tells another. A watcher notes each result when it
first appears. At the end none may be missing or changed, and each must be that of a run in the
simulators' own ledger.
"""

import argparse
import random
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from tests.support import studies
from tests.support.deployment import LEASE, Deployment
from tests.support.http import Study, ok
from tests.support.machine import Machine
from tests.support.servers import Postgres, Redis, frozen

WORKERS, SLOTS = 3, 4


class Chaos:
    def __init__(self, deployment: Deployment, seed: int) -> None:
        self.deployment = deployment
        self.random = random.Random(seed)
        self.workers = [deployment.start_runner(SLOTS) for _ in range(WORKERS)]
        self.done: Counter[str] = Counter()
        self._deck: list = []

    def strike(self) -> None:
        """Harms are dealt from a shuffled deck, so that even a short soak meets every one."""
        if not self._deck:
            self._deck = [
                *(self.kill_a_worker, self.freeze_a_worker) * 2,
                *(self.kill_the_api, self.freeze_the_api, self.kill_the_planner),
                *(self.flush_redis, self.freeze_redis, self.restart_redis),
                *(self.crash_postgres, self.freeze_postgres),
            ]
            self.random.shuffle(self._deck)
        harm = self._deck.pop()
        harm()
        self.done[harm.__name__] += 1

    def kill_a_worker(self) -> None:
        self.workers.pop(self.random.randrange(WORKERS)).kill()
        self.workers.append(self.deployment.start_runner(SLOTS))

    def kill_the_api(self) -> None:
        old = self.deployment.api
        old.kill()
        old.wait()
        self.deployment.api = self.deployment.machine.serve(port=httpx.URL(old.url).port)

    def kill_the_planner(self) -> None:
        for planner in self.deployment.api.children():
            planner.kill()

    def flush_redis(self) -> None:
        self.deployment.redis.client().flushall()

    def restart_redis(self) -> None:
        self._restart(self.deployment.redis)

    def crash_postgres(self) -> None:
        self._restart(self.deployment.postgres)

    def freeze_a_worker(self) -> None:
        self._freeze(self.random.choice(self.workers))

    def freeze_the_api(self) -> None:
        self._freeze(self.deployment.api)

    def freeze_redis(self) -> None:
        self._freeze(self.deployment.redis.process)

    def freeze_postgres(self) -> None:
        self._freeze(self.deployment.postgres.process)

    def _freeze(self, process) -> None:
        with frozen(process):
            time.sleep(self.random.uniform(0.5, 2) * LEASE)

    def _restart(self, server) -> None:
        server.stop()
        time.sleep(self.random.uniform(0, LEASE))
        server.start()


def persist(call, *arguments, **keywords):
    """Retry through outages, as a client should."""
    for _ in range(600):
        try:
            reply = call(*arguments, **keywords)
            if reply.status_code != 503:
                return ok(reply)
        except httpx.TransportError:
            pass
        time.sleep(0.2)
    raise TimeoutError("the service did not come back")


def ask_and_tell(study: Study, stop: threading.Event) -> list[dict]:
    told: list[dict] = []
    while not stop.wait(0.1):
        key = {"Idempotency-Key": str(len(told))}
        (trial,) = persist(study.client.post, f"{study.url}/ask", headers=key)["trials"]
        told.append(persist(study.tell, trial))
    return told


def watch(study: Study, stop: threading.Event) -> dict[int, dict]:
    seen: dict[int, dict] = {}
    query = {"state": "complete", "limit": 10_000}
    while not stop.wait(1):
        for trial in persist(study.client.get, f"{study.url}/trials", params=query)["trials"]:
            seen.setdefault(trial["number"], trial)
    return seen


def soak(deployment: Deployment, budget: int, seed: int) -> None:
    chaos = Chaos(deployment, seed)
    study = deployment.study(budget=budget, seconds=0.4)
    outside = Study.create(deployment.client, method="sobol", budget=10**6)
    stop = threading.Event()
    started = time.monotonic()
    with ThreadPoolExecutor() as pool:
        telling, watching = (
            pool.submit(ask_and_tell, outside, stop),
            pool.submit(watch, study, stop),
        )
        try:
            while persist(deployment.client.get, study.url)["state"] == "running":
                chaos.strike()
                time.sleep(chaos.random.uniform(0.5, 2))
        finally:
            stop.set()

    trials = deployment.check_the_promise(study)
    assert len(trials) == budget
    assert all(trials[number] == trial for number, trial in watching.result().items())
    complete = [trial for trial in trials if trial["state"] == "complete"]
    assert all(studies.outputs(t["parameters"]).items() <= t["outputs"].items() for t in complete)
    assert outside.trials() == telling.result()
    endings = Counter(e for number in range(budget) for e in deployment.endings(study, number))
    assert endings["complete"] == len(complete)
    print(f"{time.monotonic() - started:.0f} s, {chaos.done.total()} faults: {dict(chaos.done)}")
    print(f"trials: {dict(Counter(trial['state'] for trial in trials))}")
    print(f"attempts: {dict(endings)}; simulations started: {len(deployment.runs())}")
    print(f"outside tells acknowledged and kept: {len(telling.result())}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres, Redis() as redis:
        machine = Machine(Path(folder))
        try:
            soak(Deployment(machine, postgres, redis), given.trials, given.seed)
        finally:
            machine.close()
            logs = machine.logs().splitlines()
            tracebacks = [line for line in logs if "Traceback" in line]
            print(f"tracebacks in the logs: {len(tracebacks)}", *tracebacks, sep="\n")


if __name__ == "__main__":
    main()
