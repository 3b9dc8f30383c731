"""`patency benchmark`: run what the folder lacks, print the scores and draw the figures."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from matplotlib.figure import Figure
from rich.console import Console
from rich.progress import track
from rich.table import Table

from patency.benchmark import paper_figures, talk_figures
from patency.benchmark.archive import Archive, Case
from patency.benchmark.comparison import Comparison, Plan, Score
from patency.benchmark.runs import Run
from patency.cli.terminal import table
from patency.errors import InvalidInputError, SetupError, unknown
from patency.wording import number

PARTS = ("comparison", "toy", "stent")
DOTS_PER_INCH = 90


def run_benchmark(parts: Sequence[str], plan: Plan, archive: Archive, *, as_json: bool) -> None:
    for part in parts:
        if part not in PARTS:
            raise InvalidInputError("part", unknown("part", part, PARTS))
    try:
        archive.folder.mkdir(parents=True, exist_ok=True)
        results = _run_parts(parts or PARTS, plan, archive, Console(quiet=as_json))
    except OSError as error:
        raise SetupError(f"cannot use the folder {archive.folder}: {error}") from error
    if as_json:
        print(json.dumps(results))


def _run_parts(
    parts: Sequence[str], plan: Plan, archive: Archive, console: Console
) -> dict[str, Any]:
    results: dict[str, Any] = {"figures": []}

    def save(name: str, figure: Figure) -> None:
        path = archive.folder / f"{name}.png"
        figure.savefig(path, dpi=DOTS_PER_INCH)
        results["figures"].append(str(path))
        console.out(f"Drew {path}", highlight=False)

    if "comparison" in parts:
        comparison = Comparison.of(plan, _gather(plan.cases, archive))
        scores = comparison.scores()
        results["comparison"] = [asdict(score) for score in scores]
        console.print(_scores_table(scores, plan))
        save("accuracy", talk_figures.accuracy(comparison))
        save("accuracy-efficiency", talk_figures.efficiency(comparison))
    if "toy" in parts:
        save("toy", paper_figures.toy_figure())
    if "stent" in parts:
        runs = _gather(paper_figures.STENT_CASES, archive)
        results["stent"] = [_outcome(case, runs[case]) for case in paper_figures.STENT_CASES]
        rows = table(*results["stent"][0], title="The stent, in the paper's narrowed box")
        for outcome in results["stent"]:
            rows.add_row(*map(number, outcome.values()))
        console.print(rows)
        save("stent-against-sqp", paper_figures.stent_figure(runs))
    return results


def _gather(cases: Sequence[Case], archive: Archive) -> dict[Case, Run]:
    console, runs = Console(stderr=True), archive.kept()
    missing = [case for case in cases if case not in runs]
    if kept := len(cases) - len(missing):
        message = f"Using {kept} of {len(cases)} runs from {archive.folder}; --fresh repeats them."
        console.out(message, highlight=False)
    running = archive.run(missing)
    return runs | dict(track(running, "Running", len(missing), console=console, transient=True))


def _scores_table(scores: Sequence[Score], plan: Plan) -> Table:
    rows = table(
        *("method", "regret", "infeasible", "accuracy\nrank", "efficiency\nrank"),
        "seeds ahead\nof sobol",
        title=f"After {plan.budget} trials on {', '.join(plan.problems)}",
    )
    for score in scores:
        ahead = score.seeds_ahead_of_sobol
        rows.add_row(
            score.method,
            f"{score.regret:.1e}",
            f"{score.infeasible:.0%}",
            f"{score.accuracy_rank:.1f}",
            f"{score.efficiency_rank:.1f}",
            "" if ahead is None or score.method == "sobol" else f"{ahead} of {plan.seeds}",
        )
    return rows


def _outcome(case: Case, run: Run) -> dict[str, Any]:
    return {
        "method": case.method,
        "seed": case.seed,
        "start": case.initial,
        "deficit": None if run.infeasible.all() else run.best_after(case.budget),
        "infeasible": int(run.infeasible.sum()),
    }
