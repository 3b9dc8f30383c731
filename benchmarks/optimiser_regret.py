"""Regret of `auto` on constrained problems with known optima, and its time a suggestion.

python benchmarks/optimiser_regret.py [PROBLEM ...] [--failures] [--budget 40] [--seeds 10]
"""

import argparse
import math
import random
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import patency


@dataclass(frozen=True)
class Problem:
    """`evaluate` gives the objective, then the constraints, each met at or below its limit."""

    bounds: list[dict[str, Any]]
    evaluate: Callable[..., tuple[float, ...]]
    optimum: float
    limits: tuple[float, ...] = (0,)


def townsend(x: float, y: float) -> tuple[float, ...]:
    t = math.atan2(x, y)
    lobe = 2 * math.cos(t) - math.cos(2 * t) / 2 - math.cos(3 * t) / 4 - math.cos(4 * t) / 8
    value = -(math.cos((x - 0.1) * y) ** 2) - x * math.sin(3 * x + y)
    return value, x**2 + y**2 - lobe**2 - (2 * math.sin(t)) ** 2


def gramacy(x: float, y: float) -> tuple[float, ...]:
    wave = 1.5 - x - 2 * y - 0.5 * math.sin(2 * math.pi * (x**2 - 2 * y))
    return x + y, wave, x**2 + y**2 - 1.5


def gardner(x: float, y: float) -> tuple[float, ...]:
    return math.sin(x) + y, math.sin(x) * math.sin(y) + 0.95


def spring(wire: float, coil: float, turns: float) -> tuple[float, ...]:
    shear = (4 * coil**2 - wire * coil) / (12566 * (coil * wire**3 - wire**4))
    return (
        (turns + 2) * coil * wire**2,
        1 - coil**3 * turns / (71785 * wire**4),
        shear + 1 / (5108 * wire**2) - 1,
        1 - 140.45 * wire / (coil**2 * turns),
        (wire + coil) / 1.5 - 1,
    )


def stent(mass: float, diffusivity: float, thickness: float) -> tuple[float, ...]:
    """Its optimum is not known exactly, so its regret is the saturation deficit itself."""
    design = {
        "drug_mass_ug": mass,
        "coating_diffusivity_m2_s": diffusivity,
        "coating_thickness_um": thickness,
    }
    outputs = patency.simulate("stent", design).outputs
    return outputs["saturation_deficit"], outputs["peak_drug_content_ug_g"]


def between(low: float, high: float, log: bool = False) -> dict[str, Any]:
    return {"low": low, "high": high, "log": log}


PROBLEMS = {
    "townsend": Problem([between(-2.25, 2.5), between(-2.5, 1.75)], townsend, -2.0239883624),
    "gramacy": Problem([between(0, 1)] * 2, gramacy, 0.5997880520, (0, 0)),
    "gardner": Problem([between(0, 6)] * 2, gardner, math.asin(0.95) - 1),
    "spring": Problem(
        [between(0.05, 0.2), between(0.25, 1.3), between(2, 15)], spring, 0.0126652328, (0,) * 4
    ),
    "stent": Problem(
        [between(5, 25), between(1e-18, 1e-13, True), between(1, 10)], stent, 0, (150,)
    ),
    "stent-narrow": Problem(
        [between(5, 10), between(1e-18, 1e-16, True), between(7, 10)], stent, 0, (150,)
    ),
}


def solve(
    problem: Problem, seed: int, *, failures: bool = False, pending: int = 1, **terms: Any
) -> tuple[patency.Optimiser, float]:
    """Run a study to its budget; also gives the optimiser's CPU seconds a suggestion.

    With `failures`, an infeasible run returns nothing. Pending trials end in random order.
    """
    limits = {f"c{index}": {"max": limit} for index, limit in enumerate(problem.limits)}
    optimiser = patency.Optimiser(
        {
            "seed": seed,
            "parameters": {f"x{index}": bounds for index, bounds in enumerate(problem.bounds)},
            "objective": {"minimise": "f"},
            "constraints": {} if failures else limits,
            **terms,
        }
    )
    order, running, seconds, budget = random.Random(seed), [], 0.0, optimiser.spec.budget
    for finished in range(budget):
        began = time.process_time()
        while len(running) < min(pending, budget - finished):
            running.append(optimiser.ask())
        seconds += time.process_time() - began
        trial = running.pop(order.randrange(len(running)))
        value, *others = problem.evaluate(*trial.parameters.values())
        if failures and any(c > limit for c, limit in zip(others, problem.limits, strict=True)):
            optimiser.tell(trial, failed="infeasible")
        else:
            optimiser.tell(trial, {"f": value, **dict(zip(limits, others, strict=True))})
    return optimiser, seconds / budget


def regret(problem: Problem, optimiser: patency.Optimiser) -> float:
    best = optimiser.best
    value = best.outputs["f"] if best and best.outputs else None
    return math.inf if value is None else value - problem.optimum


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS)[:4])
    parser.add_argument("--failures", action="store_true", help="infeasible runs return nothing")
    parser.add_argument("--budget", type=int, default=40)
    parser.add_argument("--initial", type=int)
    parser.add_argument("--pending", type=int, default=1)
    parser.add_argument("--seeds", type=int, default=10)
    options = vars(parser.parse_args())
    seeds = options.pop("seeds")
    for name in options.pop("problems"):
        runs = [solve(PROBLEMS[name], seed, **options) for seed in range(seeds)]
        regrets = sorted(regret(PROBLEMS[name], optimiser) for optimiser, _ in runs)
        milliseconds = 1e3 * statistics.median(seconds for _, seconds in runs)
        print(
            f"{name}: median {statistics.median(regrets):.4g}, {milliseconds:.0f} ms a suggestion"
        )
        print("   ", *(f"{value:.4g}" for value in regrets), flush=True)


if __name__ == "__main__":
    main()
