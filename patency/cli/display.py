"""A study in the terminal. Users' names go through `Text`, so they are never read as markup."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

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
from patency.trial import Trial
from patency.wording import aim, bounds, number, tally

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
            best = _design(now, now.best, "Best so far") if now.best else Text(standing(now))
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
        # A long study gets a line for each fiftieth of its budget.
        if now.ended - shown >= max(now.budget // 50, 1) or shown < now.ended == now.budget:
            shown = now.ended
            console.print(f"{shown}/{now.budget} trials, {standing(now)}")

    return show


def summary(study: StudyView, failure: Trial | None) -> RenderableType:
    """The closing report: the best feasible design or, failing that, what came nearest."""
    parts: list[RenderableType] = [Text(f"{study.name} (study {study.id}): {tally(study)}")]
    if study.state == "finished" and study.spent < study.budget:
        parts.append(Text(f"Finished early: {study.reason}"))
    elif study.state != "finished" and study.reason:
        parts.append(Text(f"It is {study.state}: {study.reason}"))
    if failure:
        parts.append(Text(f"Latest failure, trial {failure.number}: {failure.failure}", "yellow"))
    if study.best:
        parts += ["", _design(study, study.best, "Best feasible design")]
        if noisy := study.model.noisy:
            parts.append(Text(f"The model chose it, as these look noisy: {', '.join(noisy)}"))
    elif study.pareto:
        parts += ["", _front(study)]
    else:
        parts.append(Text("No feasible design was found.", "bold red"))
        if miss := study.nearest_miss:
            parts += ["", _design(study, miss, "Nearest miss, which is NOT feasible")]
    return Group(*parts)


def _design(study: StudyView, trial: TrialView, title: str) -> Table:
    rows = table("", "value", "terms", title=f"{title}: trial {trial.number}")
    for name, kind in study.parameters.items():
        rows.add_row(Text(name), Text(number(trial.parameters[name])), Text(bounds(kind), "dim"))
    rows.add_section()
    for name in study.needed_outputs:
        value = (trial.outputs or {}).get(name)
        sign, limit = study.objective.signs.get(name), study.constraints.get(name)
        broken = limit is not None and value is not None and limit.excess(value) > 0
        style = "red" if broken else "" if sign is None else "bold green"
        rows.add_row(Text(name), Text(number(value), style), Text(aim(study, name), "dim"))
    return rows


def _front(study: StudyView) -> Table:
    rows = table("trial", title=f"Pareto front: {len(study.pareto)} feasible designs")
    for name in (*study.needed_outputs, *study.parameters):
        rows.add_column(Text(name), justify="right", overflow="fold")
    for trial in study.pareto:
        values = [(trial.outputs or {})[name] for name in study.needed_outputs]
        cells = (trial.number, *values, *(trial.parameters[name] for name in study.parameters))
        rows.add_row(*(Text(number(cell)) for cell in cells))
    return rows
