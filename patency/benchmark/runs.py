"""One method on one problem with one seed."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats.qmc import Sobol

from patency.emulator.arrays import Flags, Floats
from patency.errors import NothingToAskError
from patency.optimiser.ask_tell import Optimiser
from patency.solver.problems.problem import Problem


@dataclass(frozen=True, slots=True)
class Run:
    values: Floats
    """Each trial's objective, (trials,); infinite where it was infeasible."""
    seconds: float
    """The optimiser's CPU time for each suggestion."""

    @property
    def infeasible(self) -> Flags:
        return np.isinf(self.values)

    @property
    def incumbents(self) -> Floats:
        """The best feasible value after each trial."""
        return np.minimum.accumulate(self.values)

    def best_after(self, trials: int) -> float:
        return float(self.values[:trials].min())


def shared_start(problem: Problem, seed: int, size: int) -> Floats:
    """The points of the unit cube, (size, d), from which every method and every peer sets out."""
    engine = Sobol(len(problem.bounds), rng=np.random.default_rng(seed))
    return np.asarray(engine.random_base2(size.bit_length())[:size])


def solve(
    problem: Problem, seed: int, budget: int, *, failures: bool = False, **terms: Any
) -> tuple[Optimiser, Run]:
    """Run a study to its budget. With `failures`, an infeasible run returns nothing.

    A start of `initial` designs is `shared_start`'s.
    """
    study = problem.study | {"seed": seed, "budget": budget} | terms
    optimiser = Optimiser(study | {"constraints": {}} if failures else study)
    values, seconds = [], 0.0
    for _ in range(budget):
        began = time.process_time()
        try:
            trial = optimiser.ask()
        except NothingToAskError:
            break
        seconds += time.process_time() - began
        outputs = problem.evaluate(trial.parameters)
        feasible = problem.is_feasible(outputs)
        values.append(outputs["f"] if feasible else np.inf)
        if failures and not feasible:
            optimiser.tell(trial, failed="infeasible")
        else:
            optimiser.tell(trial, outputs)
    return optimiser, Run(np.array(values), seconds / len(values))


def geometric_mean(regrets: Floats) -> float:
    return float(np.exp(np.log(regrets).mean()))
