"""How often `auto` finds Townsend's narrow global basin, and how soon it solves the stent.

Run as `python -m benchmarks.optimiser_targets`.
"""

import numpy as np
from threadpoolctl import threadpool_limits

from patency.benchmark.runs import solve
from patency.solver.problems.suite import problem

SEEDS = range(100, 120)
IN_THE_BASIN = 0.1  # of the optimum; the next best is 0.36 away
GOOD_DEFICIT, STENT_BUDGET = 0.0137, 14


def main() -> None:
    townsend = problem("townsend")
    for failures, budget, initial in ((False, 40, 10), (False, 40, None), (True, 90, 10)):
        runs = [solve(townsend, s, budget, failures=failures, initial=initial)[1] for s in SEEDS]
        found = sum(run.best_after(budget) < townsend.optimum + IN_THE_BASIN for run in runs)
        print(f"Townsend, {failures=}, {budget=}, {initial=}: {found} of {len(SEEDS)} seeds")
    runs = [solve(problem("stent"), seed, STENT_BUDGET)[1] for seed in SEEDS]
    needed = [1 + np.argmax([*(run.values <= GOOD_DEFICIT), True]) for run in runs]
    print(f"Stent: a feasible {GOOD_DEFICIT} after {np.median(needed):g} trials at the median")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
