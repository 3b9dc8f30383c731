"""Figures 2 and 3 of the stent paper, drawn from Patency's own runs."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from patency.benchmark.archive import Case
from patency.benchmark.runs import Run, solve
from patency.optimiser.acquisition import JointTerm
from patency.optimiser.history import History
from patency.optimiser.papers.handlings import log_passing
from patency.optimiser.papers.methods import PAPER_METHODS
from patency.solver.problems.suite import problem

METHOD = "hcw-ucb"
TOY_START, TOY_BUDGET = 5, 20
STENT, STENT_BUDGET = "stent-narrowed", 90
START_COLOURS = {20: "cyan", 30: "blue", 40: "green", 50: "magenta", 60: "red"}  # the paper's

STENT_CASES = [
    Case(STENT, method, seed, STENT_BUDGET, initial if method == METHOD else 0)
    for method in (METHOD, "sqp")
    for seed, initial in enumerate(START_COLOURS)
]


def toy_figure() -> Figure:
    """Figure 2: the emulator, the acquisition and the classifier after a study of the toy."""
    toy, method = problem("toy"), PAPER_METHODS[METHOD]
    optimiser, run = solve(toy, 0, TOY_BUDGET, method=METHOD, initial=TOY_START)
    history = History.of(optimiser.spec, optimiser.trials)
    models = method.condition(history, method.fit(history, {}), TOY_START)

    points = np.linspace(0, 1, 601)[:, None]
    x, tried = toy.designs(points)[:, 0], toy.designs(history.points)[:, 0]
    truth, constraint = toy.formula(x)
    objective = models.surrogate.objective
    mean, std = objective.process.predict(points)
    low, middle, high = (objective.warp.inverse(mean + z * std) for z in (-2, 0, 2))
    acquisition = models.acquisition(points[:0], np.random.default_rng(0))

    figure = Figure(figsize=(11, 3.7), layout="constrained")
    emulator, merit, classifier = panels = figure.subplots(1, 3, sharex=True)
    emulator.plot(x, middle, label="emulator's mean ± 2σ")
    emulator.fill_between(x, low, high, alpha=0.2)
    emulator.plot(x, truth, "k:", label="true function")
    emulator.plot(tried, run.values, "o", color="tab:blue", markersize=4, label="trials")
    emulator.set(title="Emulator, from the feasible trials", ylabel="f")
    merit.plot(x, np.exp(acquisition(points)))
    merit.set(title="Acquisition, to be maximised", ylabel="UCB × probability")
    classifier.plot(x, np.exp(JointTerm(models.classifiers, log_passing)(points)))
    classifier.plot(tried, ~run.infeasible, "o", color="tab:blue", markersize=4)
    classifier.set(title="Classifier", ylabel="Probability of feasibility")
    best = tried[run.values.argmin()]
    for axes in panels:
        axes.axvline(x[np.abs(constraint).argmin()], color="green", linestyle="--", label="limit")
        axes.axvline(best, color="red", linestyle=":", label=f"best trial, x = {best:.3f}")
        axes.set(xlabel="x")
    figure.legend(*emulator.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.suptitle(f"{METHOD} on the toy, after {TOY_BUDGET} trials")
    return figure


def stent_figure(runs: Mapping[Case, Run]) -> Figure:
    """Figure 3: the best feasible deficit so far in each of `STENT_CASES`, and a closer look."""
    stent, trials = problem(STENT), np.arange(1, STENT_BUDGET + 1)
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    whole, close = panels = figure.subplots(1, 2, sharex=True)
    for axes in panels:
        for case in STENT_CASES:
            if case.method == METHOD:
                look = "-", START_COLOURS[case.initial], f"{METHOD}, start of {case.initial}"
            else:
                look = "--", "black", "sqp" if case.seed == 0 else ""
            line, colour, label = look
            axes.step(trials, runs[case].incumbents, line, where="post", color=colour, label=label)
        axes.axhline(stent.optimum, color="grey", linewidth=0.8, label="optimum")
        axes.set(xlabel="Simulations", ylabel="Best feasible saturation deficit")
    finals = np.array([runs[case].best_after(STENT_BUDGET) for case in STENT_CASES])
    gap = finals[np.isfinite(finals)].max() - stent.optimum
    close.set(title="Near the optimum", ylim=(stent.optimum - 0.1 * gap, stent.optimum + 2 * gap))
    whole.set(title="Bayesian optimisation against SQP")
    whole.legend(frameon=False, fontsize="small")
    return figure
