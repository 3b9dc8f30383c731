"""The talk's two comparisons: accuracy, and accuracy against the share of infeasible trials."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from patency.benchmark.comparison import Comparison
from patency.benchmark.runs import geometric_mean
from patency.optimiser.papers import criteria, handlings
from patency.optimiser.papers.methods import PAPER_METHODS
from patency.solver.problems.problem import LEAST_REGRET

REGRET = "Regret (geometric mean)"

_COLOURS: dict[object, str] = {
    handlings.by_probability: "tab:blue",
    handlings.by_entropy: "tab:green",
    handlings.by_lagrangian: "tab:orange",
    handlings.by_barrier: "tab:red",
    "hcw-ucb": "tab:purple",
    "auto": "tab:cyan",
    "sqp": "black",
    "sobol": "tab:grey",
}
_STROKES: dict[object, tuple[str, str]] = {
    criteria.expected_improvement: ("-", "o"),
    criteria.confidence_bound: ("--", "^"),
    criteria.predicted_mean: (":", "s"),
}


def _style(name: str) -> dict[str, Any]:
    """The colour tells the handling of the constraints; the line and marker, the criterion."""
    method = PAPER_METHODS.get(name)
    line, marker = _STROKES[method.criterion] if method else ("-.", "D")
    colour = _COLOURS[method.handling if method and not method.hidden else name]
    return {"color": colour, "linestyle": line, "marker": marker, "label": name}


def _title(comparison: Comparison) -> str:
    plan = comparison.plan
    problems = plan.problems
    on = ", ".join(problems) if len(problems) <= 3 else f"{len(problems)} problems"
    return f"{on}; {plan.budget} trials; seeds: {plan.seeds}"


def accuracy(comparison: Comparison) -> Figure:
    plan = comparison.plan
    widths = [5, 1 + 0.35 * len(plan.problems)]
    figure = Figure(figsize=(sum(widths) + 2, 4.6), layout="constrained")
    progress, table = figure.subplots(1, 2, width_ratios=widths)
    trials = np.arange(1, plan.budget + 1)
    for score in comparison.scores():
        regrets = comparison.regrets[:, :, plan.methods.index(score.method)]
        means = [geometric_mean(regrets[..., trial - 1]) for trial in trials]
        progress.plot(trials, means, markevery=[-1], **_style(score.method))
    progress.set(xlabel="Trials", ylabel=REGRET, yscale="log")
    progress.xaxis.set_major_locator(MaxNLocator(integer=True))
    progress.legend(loc="lower left", frameon=False, fontsize="small", handlelength=4)
    _by_problem(figure, table, comparison)
    figure.suptitle(f"Accuracy: {_title(comparison)}")
    return figure


def _by_problem(figure: Figure, axes: Axes, comparison: Comparison) -> None:
    scores, problems = comparison.scores(), comparison.plan.problems
    regrets = [list(score.regret_by_problem.values()) for score in scores]
    cells = axes.imshow(regrets, cmap="Blues_r", norm=LogNorm(LEAST_REGRET, 1), aspect="auto")
    axes.set_xticks(range(len(problems)), problems, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(scores)), [score.method for score in scores])
    figure.colorbar(cells, label="Final regret (darker is better)")


def efficiency(comparison: Comparison) -> Figure:
    figure = Figure(figsize=(7, 4.4), layout="constrained")
    axes = figure.subplots()
    for score in comparison.scores():
        style: dict[str, Any] = _style(score.method) | {"linestyle": "none"}
        axes.plot(score.infeasible, score.regret, markersize=8, alpha=0.85, **style)
    axes.set(xlabel="Infeasible trials after the start", ylabel=REGRET, yscale="log")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(alpha=0.3)
    axes.set_title(f"Accuracy and efficiency (lower left is better)\n{_title(comparison)}")
    figure.legend(loc="outside right center", frameon=False)
    return figure
