"""Methods side by side: which runs that takes, and the scores made from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self, get_args

import numpy as np
from scipy.stats import rankdata

from patency.benchmark.archive import Case
from patency.benchmark.runs import Run, geometric_mean
from patency.emulator.arrays import Floats
from patency.errors import InvalidInputError
from patency.optimiser.papers.methods import PAPER_METHODS
from patency.solver.problems.suite import expand, problem
from patency.spec import Method, StudySpec

METHOD_GROUPS = {"papers": (*PAPER_METHODS, "sqp", "sobol"), "all": get_args(Method)}


@dataclass(frozen=True, slots=True)
class Plan:
    """Every method on every problem, with each seed."""

    problems: Sequence[str]
    methods: Sequence[str]
    seeds: int
    budget: int
    initial: int

    @classmethod
    def of(
        cls, problems: list[str], methods: list[str], seeds: int, budget: int, initial: int
    ) -> Self:
        """Expand the groups, and refuse now whatever would stop a run later."""
        if initial >= budget:
            raise InvalidInputError("initial", f"must be less than the budget of {budget}")
        problems, methods = expand(problems), expand(methods, METHOD_GROUPS)
        for name, method in product(problems, methods):
            StudySpec.parse(problem(name).study | {"method": method, "budget": budget})
        return cls(problems, methods, seeds, budget, initial)

    @property
    def cases(self) -> list[Case]:
        return [
            Case(name, method, seed, self.budget, self.initial)
            for seed, name, method in product(range(self.seeds), self.problems, self.methods)
        ]


@dataclass(frozen=True, slots=True)
class Score:
    """One method over all the problems and seeds."""

    method: str
    regret: float
    """The geometric mean, at the end of the budget."""
    infeasible: float
    """The share of the trials after the start."""
    accuracy_rank: float
    """Its place among the methods by regret, averaged over the problems."""
    efficiency_rank: float
    """The mean of that and of its like by the share of infeasible trials."""
    seeds_ahead_of_sobol: int | None
    """With how many seeds its regret over the problems is less than a sweep's, if that was run."""
    regret_by_problem: dict[str, float]


@dataclass(frozen=True, slots=True)
class Comparison:
    plan: Plan
    regrets: Floats
    """After each trial, (seeds, problems, methods, trials)."""
    infeasible: Floats
    """The share of the trials after the start, (seeds, problems, methods)."""

    @classmethod
    def of(cls, plan: Plan, runs: Mapping[Case, Run]) -> Self:
        shape = plan.seeds, len(plan.problems), len(plan.methods)
        regrets = [problem(case.problem).regret(runs[case].incumbents) for case in plan.cases]
        infeasible = [runs[case].infeasible[plan.initial :].mean() for case in plan.cases]
        return cls(plan, np.reshape(regrets, (*shape, -1)), np.reshape(infeasible, shape))

    def scores(self) -> list[Score]:
        """Best first."""
        methods, final = self.plan.methods, self.regrets[..., -1]
        by_problem, by_seed = (np.apply_along_axis(geometric_mean, axis, final) for axis in (0, 1))
        accuracy = rankdata(by_problem, axis=1).mean(axis=0)
        safety = rankdata(self.infeasible.mean(axis=0), axis=1).mean(axis=0)
        sweep = by_seed[:, methods.index("sobol")] if "sobol" in methods else None
        scores = (
            Score(
                method,
                geometric_mean(final[..., column]),
                float(self.infeasible[..., column].mean()),
                float(accuracy[column]),
                float(accuracy[column] + safety[column]) / 2,
                None if sweep is None else int(np.sum(by_seed[:, column] < sweep)),
                dict(zip(self.plan.problems, by_problem[:, column].tolist(), strict=True)),
            )
            for column, method in enumerate(methods)
        )
        return sorted(scores, key=lambda score: score.regret)
