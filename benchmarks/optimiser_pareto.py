"""Dominated volume on constrained problems of two and three objectives, beside Optuna's.

Run as `python -m benchmarks.optimiser_pareto [SEEDS]` in an environment that has the peers. Both
get the same ten starting points and 30 suggestions. Optuna's runs are kept, and used again.
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from joblib import Memory
from optuna._hypervolume import compute_hypervolume
from threadpoolctl import threadpool_limits

import patency
from benchmarks.peers import START, optuna_space, optuna_study

BUDGET = 40


class Problem(NamedTuple):
    formula: Callable[..., tuple[list[float], list[float]]]
    """The objectives, and the constraints, which are met at or below zero."""
    bounds: list[tuple[float, float]]
    reference: list[float]


def binh_korn(x, y):
    costs = [4 * x**2 + 4 * y**2, (x - 5) ** 2 + (y - 5) ** 2]
    return costs, [(x - 5) ** 2 + y**2 - 25, 7.7 - (x - 8) ** 2 - (y + 3) ** 2]


def constr(x, y):
    return [x, (1 + y) / x], [6 - y - 9 * x, 1 + y - 9 * x]


def srinivas(x, y):
    costs = [2 + (x - 2) ** 2 + (y - 1) ** 2, 9 * x - (y - 1) ** 2]
    return costs, [x**2 + y**2 - 225, x - 3 * y + 10]


def tanaka(x, y):
    ripple = 1 + 0.1 * np.cos(16 * np.arctan2(x, y))
    return [x, y], [ripple - x**2 - y**2, (x - 0.5) ** 2 + (y - 0.5) ** 2 - 0.5]


def two_bar_truss(a, b, height):
    long, short = np.hypot(4, height), np.hypot(1, height)
    stress = max(20 * long / (height * a), 80 * short / (height * b))
    return [a * long + b * short, stress], [stress - 1e5]


def capped_sphere(u, v, *rest):
    """DTLZ2 with a cap on the first objective."""
    radius, u, v = 1 + sum((each - 0.5) ** 2 for each in rest), u * np.pi / 2, v * np.pi / 2
    costs = radius * np.array([np.cos(u) * np.cos(v), np.cos(u) * np.sin(v), np.sin(u)])
    return costs.tolist(), [costs[0] - 0.7]


PROBLEMS = {
    "binh-korn": Problem(binh_korn, [(0, 5), (0, 3)], [150, 55]),
    "constr": Problem(constr, [(0.1, 1), (0, 5)], [1.1, 10]),
    "srinivas": Problem(srinivas, [(-20, 20)] * 2, [245, 25]),
    "tanaka": Problem(tanaka, [(0, np.pi)] * 2, [1.2, 1.2]),
    "two-bar-truss": Problem(two_bar_truss, [(1e-5, 0.01)] * 2 + [(1, 3)], [0.06, 1.1e5]),
    "capped-sphere": Problem(capped_sphere, [(0, 1)] * 4, [1.1] * 3),
}


def parameters(problem: Problem) -> dict:
    return {f"x{i}": {"low": low, "high": high} for i, (low, high) in enumerate(problem.bounds)}


def ours(problem: Problem, seed: int) -> list[dict]:
    costs, limits = problem.formula(*np.mean(problem.bounds, axis=1))
    objectives, limited = (
        [f"f{i}" for i in range(len(costs))],
        [f"c{i}" for i in range(len(limits))],
    )
    terms = {"objective": {"minimise": objectives}, "parameters": parameters(problem)}
    terms["constraints"] = {name: {"max": 0} for name in limited}
    optimiser = patency.Optimiser({"budget": BUDGET, "seed": seed, "initial": START} | terms)
    for _ in range(BUDGET):
        trial = optimiser.ask()
        costs, limits = problem.formula(*trial.parameters.values())
        optimiser.tell(trial, dict(zip(objectives + limited, costs + limits, strict=True)))
    return [trial.parameters for trial in optimiser.trials]


@Memory("build/peers", verbose=0).cache
def optunas(name: str, seed: int, start: list[dict]) -> list[dict]:
    problem = PROBLEMS[name]
    study, space = optuna_study(seed, len(problem.reference)), optuna_space(parameters(problem))
    for design in start:
        study.enqueue_trial(design)
    for _ in range(BUDGET):
        trial = study.ask(space)
        costs, limits = problem.formula(*(trial.params[name] for name in space))
        trial.set_user_attr("c", limits)
        study.tell(trial, costs)
    return [{name: trial.params[name] for name in space} for trial in study.trials]


def volume(problem: Problem, designs: list[dict]) -> float:
    results = (problem.formula(*design.values()) for design in designs)
    reference = np.array(problem.reference, float)
    kept = [costs for costs, limits in results if max(limits) <= 0 and all(costs < reference)]
    return compute_hypervolume(np.array(kept), reference) if kept else 0.0


def main(seeds: int = 10) -> None:
    print("| Problem | Patency's mean volume over Optuna's | Seeds ahead |")
    for name, problem in PROBLEMS.items():
        volumes = []
        for seed in range(seeds):
            mine = ours(problem, seed)
            theirs = optunas(name, seed, mine[:START])
            volumes.append([volume(problem, designs) for designs in (mine, theirs)])
        mine, theirs = np.transpose(volumes)
        print(f"| {name} | {mine.mean() / theirs.mean():.3f} | {sum(mine > theirs)} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
