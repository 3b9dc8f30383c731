"""Optuna's GP sampler, BoTorch and Ax, as their documentation sets them up for constraints.

Each takes a problem, a seed and a budget, sets out from the shared start, and gives a `Run`.
"""

import logging
import time
import warnings

import numpy as np
import optuna
import torch
from ax.api.client import Client
from ax.api.configs import RangeParameterConfig
from botorch.acquisition.analytic import (
    LogConstrainedExpectedImprovement,
    LogProbabilityOfFeasibility,
)
from botorch.exceptions import ModelFittingError
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from gpytorch.mlls import ExactMarginalLogLikelihood

from patency.benchmark.runs import Run, shared_start
from patency.solver.problems.problem import Problem

START = 10

warnings.simplefilter("ignore")
logging.disable(logging.WARNING)
torch.set_num_threads(1)


def optuna_study(seed: int, objectives: int = 1, *, constrained: bool = True) -> optuna.Study:
    sampler = optuna.samplers.GPSampler(
        seed=seed,
        n_startup_trials=START,
        deterministic_objective=True,
        constraints_func=(lambda trial: trial.user_attrs["c"]) if constrained else None,
    )
    return optuna.create_study(sampler=sampler, directions=["minimize"] * objectives)


def optuna_space(parameters: dict) -> dict:
    return {n: optuna.distributions.FloatDistribution(**terms) for n, terms in parameters.items()}


def with_optuna(problem: Problem, seed: int, budget: int, *, failures: bool = False) -> Run:
    """With `failures` it is told infinity, which serves it better than being told of a failure."""
    study = optuna_study(seed, constrained=not failures)
    space = optuna_space(problem.study["parameters"])
    for design in problem.designs(shared_start(problem, seed, START)).tolist():
        study.enqueue_trial(dict(zip(space, design, strict=True)))
    values = []
    began = time.process_time()
    for _ in range(budget):
        trial = study.ask(space)
        outputs = problem.evaluate({name: trial.params[name] for name in space})
        value, *others = outputs.values()
        values.append(value if problem.is_feasible(outputs) else np.inf)
        trial.set_user_attr("c", [other - problem.limit for other in others])
        study.tell(trial, values[-1] if failures else value)
    return Run(np.array(values), (time.process_time() - began) / (budget - START))


def botorch_suggestion(points: torch.Tensor, outputs: torch.Tensor) -> torch.Tensor:
    """Points (n, d) in the unit cube; outputs (n, 1 + constraints), each best when low."""
    model = SingleTaskGP(points, outputs)
    try:
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    except ModelFittingError:
        model.eval()
    limits = dict.fromkeys(range(1, outputs.shape[1]), (None, 0.0))
    feasible = outputs[(outputs[:, 1:] <= 0).all(dim=1), 0]
    if len(feasible):
        acquisition = LogConstrainedExpectedImprovement(
            model, feasible.min(), objective_index=0, constraints=limits, maximize=False
        )
    else:
        acquisition = LogProbabilityOfFeasibility(model, limits)
    cube = torch.tensor([[0.0], [1.0]], dtype=torch.double).expand(2, points.shape[1])
    return optimize_acqf(acquisition, cube, q=1, num_restarts=10, raw_samples=512)[0][0]


def with_botorch(problem: Problem, seed: int, budget: int) -> Run:
    torch.manual_seed(seed)
    points, rows, values = shared_start(problem, seed, START).tolist(), [], []
    began = time.process_time()
    for number in range(budget):
        if number >= START:
            told = (torch.tensor(table, dtype=torch.double) for table in (points, rows))
            points.append(botorch_suggestion(*told).tolist())
        design = problem.designs(np.array([points[number]]))[0]
        outputs = problem.evaluate(dict(enumerate(design)))
        value, *others = outputs.values()
        rows.append([value, *(other - problem.limit for other in others)])
        values.append(value if problem.is_feasible(outputs) else np.inf)
    return Run(np.array(values), (time.process_time() - began) / (budget - START))


def with_ax(problem: Problem, seed: int, budget: int) -> Run:
    """It is told that the outputs have no noise, as Optuna is."""
    terms, client = problem.study, Client(random_seed=seed)
    client.configure_experiment(
        [
            RangeParameterConfig(
                name, (each["low"], each["high"]), "float", scaling="log" if each["log"] else None
            )
            for name, each in terms["parameters"].items()
        ]
    )
    client.configure_optimization("-f", [f"{c} <= {problem.limit}" for c in terms["constraints"]])
    client.configure_generation_strategy(initialization_budget=START, initialize_with_center=False)
    start, values = problem.designs(shared_start(problem, seed, START)).tolist(), []
    began = time.process_time()
    for count in range(budget):
        if count < START:
            design = dict(zip(terms["parameters"], start[count], strict=True))
            number = client.attach_trial(design)
        else:
            ((number, design),) = client.get_next_trials(1).items()
        outputs = problem.evaluate({name: design[name] for name in terms["parameters"]})
        values.append(outputs["f"] if problem.is_feasible(outputs) else np.inf)
        client.complete_trial(number, {name: (value, 0.0) for name, value in outputs.items()})
    return Run(np.array(values), (time.process_time() - began) / (budget - START))
