"""Ask and tell over HTTP on Postgres, beside Optuna on the same server, and what a planner feeds.

Run as `python -m benchmarks.service_speed [TRIALS ...]`, with Optuna and the programs of
environment.yml installed. Optuna is called in process, with no HTTP in between, as its users do.
"""

import http.client
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
import optuna

from tests.support.http import Study, bearer, ok, wait_until
from tests.support.machine import Machine
from tests.support.servers import Postgres, Redis

NAMES = [f"x{index}" for index in range(6)]
OPTUNA_AT_MOST = 2_000  # it takes many minutes to fill a larger study
TRIAL_SECONDS = 1.5 * 3600


def outputs(design: dict[str, float]) -> dict[str, float]:
    x = np.array([design[name] for name in NAMES])
    return {"f": float(np.sum((x - 0.3) ** 2) + np.sin(5 * x[0] * x[1])), "c": float(x.mean())}


def old_designs(count: int) -> list[dict[str, float]]:
    rows = np.random.default_rng(0).random((count, len(NAMES))).tolist()
    return [dict(zip(NAMES, row, strict=True)) for row in rows]


def timed(times: list[float], call: Callable[..., object], *arguments: object):
    started = time.perf_counter()
    result = call(*arguments)
    times.append(1000 * (time.perf_counter() - started))
    return result


def filled_study(server, method: str, trials: int) -> Study:
    parameters = {name: {"low": 0, "high": 1} for name in NAMES}
    study = Study.create(server.client, budget=10**6, method=method, parameters=parameters)
    runs = [{"parameters": design, "outputs": outputs(design)} for design in old_designs(trials)]
    ok(server.client.post(f"{study.url}/trials", json=runs))
    wait_until(lambda: study.get()["model"]["current"])
    return study


def poster(server, study: Study) -> Callable[[str, object], dict]:
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"))

    def post(path: str, body: object) -> dict:
        connection.request("POST", study.url + path, json.dumps(body).encode(), bearer())
        reply = connection.getresponse()
        assert reply.status == 200, reply.read()
        return json.load(reply)

    return post


Step = Callable[[list[float], list[float]], None]
"""One ask and one tell, which add their milliseconds to the two lists."""


def ours(server, method: str, trials: int) -> Step:
    """With `auto`, each ask includes a refit."""
    post = poster(server, filled_study(server, method, trials))

    def step(asks: list[float], tells: list[float]) -> None:
        (trial,) = timed(asks, post, "/ask", {})["trials"]
        result = {"outputs": outputs(trial["parameters"])}
        timed(tells, post, f"/trials/{trial['number']}/tell", result)

    return step


def optunas(url: str, trials: int) -> Step:
    sampler = optuna.samplers.QMCSampler(qmc_type="sobol", scramble=True, seed=0)
    study = optuna.create_study(storage=url.replace("://", "+psycopg://"), sampler=sampler)
    space = {name: optuna.distributions.FloatDistribution(0, 1) for name in NAMES}
    study.add_trials(
        optuna.trial.create_trial(params=design, distributions=space, value=outputs(design)["f"])
        for design in old_designs(trials)
    )

    def step(asks: list[float], tells: list[float]) -> None:
        trial = timed(asks, study.ask, space)
        timed(tells, study.tell, trial, outputs(trial.params)["f"])

    return step


def medians(steps: dict[str, Step], rounds: int) -> dict[str, list[float]]:
    """They take turns of ten steps, so that all meet the machine at the same speeds."""
    times = {name: ([], []) for name in steps}
    for _, name, _ in product(range(rounds), steps, range(10)):
        steps[name](*times[name])
    return {name: list(map(statistics.median, pair)) for name, pair in times.items()}


def tells_while_refitting(server, trials: int) -> float:
    """Median milliseconds of tells in a burst, which keeps the planner busy throughout."""
    post = poster(server, filled_study(server, "auto", trials))
    tells = []
    for trial in post("/ask", {"count": 100})["trials"]:
        result = {"outputs": outputs(trial["parameters"])}
        timed(tells, post, f"/trials/{trial['number']}/tell", result)
    return statistics.median(tells)


def main(sizes: list[int]) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres, Redis() as redis:
        url = postgres.new_database()
        machine = Machine(Path(folder), database_url=url, broker_url=redis.url())
        try:
            server = machine.serve()
            for trials in sizes:
                steps = {}
                if trials <= OPTUNA_AT_MOST:
                    steps["Optuna, Sobol"] = optunas(postgres.new_database(), trials)
                found = medians(steps | {"Patency, sobol": ours(server, "sobol", trials)}, 20)
                found |= medians({"Patency, auto": ours(server, "auto", trials)}, 3)
                print(f"{trials:,} trials in the study")
                for name, (ask, tell) in found.items():
                    print(f"  {name:16} ask {ask:7.1f} ms   tell {tell:5.1f} ms")
                print(f"  tells during refits: {tells_while_refitting(server, trials):.1f} ms")
                slots = TRIAL_SECONDS / (sum(found["Patency, auto"]) / 1000)
                print(f"  one refit and design for each 1.5-hour trial feeds {slots:,.0f} slots")
        finally:
            machine.close()


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [100, 1_000, 10_000])
