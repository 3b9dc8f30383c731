"""CPU time of a suggestion against the number of past trials, in 6-D with one constraint.

Run as `python -m benchmarks.optimiser_time [TRIALS ...]` in an environment that has the peers.
"""

import resource
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

import patency

PARAMETERS = {f"x{index}": {"low": 0, "high": 1} for index in range(6)}
STEPS = 12
OPTUNA_STEPS = 4
OPTUNA_AT_MOST = 1000


def outputs(design: dict[str, float]) -> dict[str, float]:
    x = np.array(list(design.values()))
    return {"f": np.sin(5 * x).sum() + x @ x, "c": np.cos(3 * x).sum() + x[0] * x[1]}


def designs(count: int) -> list[dict[str, float]]:
    rows = np.random.default_rng(0).random((count, len(PARAMETERS))).tolist()
    return [dict(zip(PARAMETERS, row, strict=True)) for row in rows]


def ours(past: int) -> Callable[[], object]:
    terms = {"objective": {"minimise": "f"}, "constraints": {"c": {"max": 0}}}
    optimiser = patency.Optimiser({"budget": 99, "seed": 0, "parameters": PARAMETERS} | terms)
    for design in designs(past):
        optimiser.add(design, outputs(design))
    return lambda: optimiser.tell(trial := optimiser.ask(), outputs(trial.parameters))


def optunas(past: int) -> Callable[[], object]:
    from benchmarks.peers import optuna_space, optuna_study

    study, space = optuna_study(0), optuna_space(PARAMETERS)

    def step() -> None:
        trial = study.ask(space)
        value, constraint = outputs({name: trial.params[name] for name in space}).values()
        trial.set_user_attr("c", [constraint])
        study.tell(trial, value)

    for design in designs(past):
        study.enqueue_trial(design)
        step()
    return step


def milliseconds(step: Callable[[], object], steps: int) -> tuple[float, float]:
    """The first step, which starts cold, and the mean of the rest."""
    times = []
    for _ in range(steps):
        began = time.process_time()
        step()
        times.append(1e3 * (time.process_time() - began))
    return times[0], statistics.mean(times[1:])


def main() -> None:
    sizes = list(map(int, sys.argv[1:] or (50, 200, 1000, 10_000)))
    ours(20)()  # loads the libraries
    mine = [milliseconds(ours(past), STEPS) for past in sizes]
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
    optunas(20)()
    print("| Past trials | Patency, first (ms) | then | Optuna, first | then |")
    for past, times in zip(sizes, mine, strict=True):
        theirs = milliseconds(optunas(past), OPTUNA_STEPS) if past <= OPTUNA_AT_MOST else ()
        print(f"| {past} |", *(f"{each:.0f} |" for each in (*times, *theirs)))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
