"""A study in the terminal. Users' names go through `Text`, so they are never read as markup."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.table import Table
from rich.text import Text

from patency.cli.terminal import table
from patency.replies import StudyView, TrialView
from patency.wording import aim, number, result_of, searched, tally

Show = Callable[[StudyView], None]


@contextmanager
def live(console: Console, study: StudyView) -> Iterator[Show]:
    """A progress bar over the best design so far; in a log file, a line as trials end."""
    if not console.is_terminal:
        yield _line_by_line(console, study)
        return
    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TimeRemainingColumn(),
        speed_estimate_period=86_400,  # the default half minute is shorter than a real trial
    )
    task = progress.add_task(study.name, total=study.budget, completed=study.ended)
    with Live(progress, console=console, transient=True, auto_refresh=False) as screen:

        def show(now: StudyView) -> None:
            progress.update(task, total=now.budget, completed=now.ended)
            best = design(now, now.best, "Best so far") if now.best else Text(standing(now))
            screen.update(Group(progress, Text(tally(now), "dim"), "", best), refresh=True)

        yield show


def standing(study: StudyView) -> str:
    if study.best and study.best.outputs:
        (name,) = study.objective.signs
        return f"best {name} {number(study.best.outputs[name])}"
    return f"{len(study.pareto)} on the Pareto front" if study.pareto else "nothing feasible yet"


def _line_by_line(console: Console, study: StudyView) -> Show:
    shown = study.ended

    def show(now: StudyView) -> None:
        nonlocal shown
        # A long study gets a line for each fiftieth of its budget, and a sweep for each tenth.
        if (
            now.ended - shown >= max(now.budget // (50 if now.has_model else 10), 1)
            or shown < now.ended == now.budget
        ):
            shown = now.ended
            console.print(f"{shown}/{now.budget} trials, {standing(now)}")

    return show


def summary(study: StudyView) -> RenderableType:
    """The closing report: the best feasible design or, failing that, what came nearest."""
    progress = f"{study.state}, {study.ended}/{study.budget} trials"
    parts: list[RenderableType] = [Text(f"{study.name} ({study.id}): {progress}\n{tally(study)}")]
    if study.state == "finished" and study.spent < study.budget:
        parts.append(Text(f"Finished early: {study.reason}"))
    elif study.state != "finished" and study.reason:
        parts.append(Text(f"It is {study.state}: {study.reason}"))
    if failure := study.latest_failure:
        parts.append(Text(f"Latest failure, trial {failure.number}: {failure.failure}", "yellow"))
    if study.best:
        parts += ["", design(study, study.best, "Best feasible design")]
        if noisy := study.model.noisy:
            parts.append(Text(f"The model chose it, as these look noisy: {', '.join(noisy)}"))
    elif study.pareto:
        title = f"Pareto front: {len(study.pareto)} feasible designs"
        parts += ["", Text(title, "bold"), trials_table(study, study.pareto, results=False)]
    else:
        parts.append(Text("No feasible design was found.", "bold red"))
        if miss := study.nearest_miss:
            parts += ["", design(study, miss, "Nearest miss, which is NOT feasible")]
    return Group(*parts)


def design(study: StudyView, trial: TrialView, title: str) -> Table:
    rows = table("", "value", "terms", title=f"{title}: trial {trial.number}")
    for name, kind in study.parameters.items():
        rows.add_row(
            Text(name),
            Text(number(trial.parameters[name])),
            Text(searched(kind, trial.parameters[name]), "dim"),
        )
    if trial.outputs is None:
        return rows
    rows.add_section()
    for name in study.needed_outputs:
        value = trial.outputs.get(name)
        sign, limit = study.objective.signs.get(name), study.constraints.get(name)
        broken = limit is not None and value is not None and limit.excess(value) > 0
        style = "red" if broken else "" if sign is None else "bold green"
        rows.add_row(Text(name), Text(number(value), style), Text(aim(study, name), "dim"))
    return rows


def trials_table(study: StudyView, trials: Sequence[TrialView], *, results: bool = True) -> Text:
    """A line a trial, and no number ever broken across two. Long names wrap at underscores.

    It is plain text because Rich takes a second to lay out a table of a thousand rows.
    """
    names = [*study.needed_outputs, *study.parameters]
    headings = [
        re.split("(?<=_)(?=.{4})", name) for name in ("trial", *["result"] * results, *names)
    ]
    rows = [*zip_longest(*headings, fillvalue="")]
    header = len(rows)
    for trial in trials:
        values = (trial.outputs or {}) | trial.parameters
        cells = (number(values[name], 4) if name in values else "" for name in names)
        rows.append((str(trial.number), *[result_of(study, trial)] * results, *cells))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.rjust, row, widths)).rstrip() for row in rows]
    lines.insert(header, "─" * (sum(widths) + 2 * len(widths) - 2))
    return Text("\n".join(lines), no_wrap=True, overflow="ignore")
