"""CPU time of a suggestion against the number of past trials, in 6-D with one constraint.

python benchmarks/optimiser_time.py [TRIALS ...]
"""

import statistics
import sys
import time

import numpy as np

import patency

NAMES = [f"x{index}" for index in range(6)]
STEPS = 15


def outputs(design: dict[str, float]) -> dict[str, float]:
    x = np.array(list(design.values()))
    return {"f": np.sin(5 * x).sum() + x @ x, "c": np.cos(3 * x).sum() + x[0] * x[1]}


def milliseconds(past: int, failures: bool) -> list[float]:
    """The time of each of a run of asks, refit included. The first starts cold."""
    optimiser = patency.Optimiser(
        {
            "budget": STEPS,
            "seed": 0,
            "parameters": {name: {"low": 0, "high": 1} for name in NAMES},
            "objective": {"minimise": "f"},
            "constraints": {"c": {"max": 0}},
        }
    )
    for row in np.random.default_rng(0).random((past, len(NAMES))):
        design = dict(zip(NAMES, row, strict=True))
        if failures and row[0] + row[1] > 1.3:
            optimiser.add(design, failed="crashed")
        else:
            optimiser.add(design, outputs(design))
    times = []
    for _ in range(STEPS):
        began = time.process_time()
        trial = optimiser.ask()
        times.append(1e3 * (time.process_time() - began))
        optimiser.tell(trial, outputs(trial.parameters))
    return times


def main() -> None:
    print("past trials  failures  first (ms)  mean of the rest (ms)")
    for past in map(int, sys.argv[1:] or (50, 200, 1000, 10_000)):
        for failures in (False, True):
            cold, *warm = milliseconds(past, failures)
            print(f"{past:11}  {failures!s:8}  {cold:10.0f}  {statistics.mean(warm):21.0f}")


if __name__ == "__main__":
    main()
