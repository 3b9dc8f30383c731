"""What the verbs on single trials and designs do."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Group, RenderableType
from rich.text import Text

from patency.cli import display
from patency.cli.connecting import find
from patency.cli.options import assigned
from patency.cli.terminal import emit, messages, table
from patency.files import write_folder
from patency.replies import TrialPage
from patency.tables.runs import read_design
from patency.wording import aim, number, result_of


def ask(reference: str, count: int, as_json: bool) -> int:
    answer = find(reference).ask_for(count)
    # In full, since these are the values to simulate.
    lines = [
        f"trial {trial.number}: " + " ".join(f"{n}={v}" for n, v in trial.parameters.items())
        for trial in answer.trials
    ]
    emit(answer, Text("\n".join(lines)), as_json)
    if answer.reason:
        messages().print(answer.reason)
    return int(not answer.trials)


def tell(
    reference: str, trial: int, outputs: Sequence[str], failed: str | None, as_json: bool
) -> None:
    told = find(reference).tell(trial, assigned(outputs) or None, failed=failed)
    verdict = "is feasible" if told.feasible else "is infeasible"
    verdict = f"failed: {told.failure}" if told.failure else verdict
    emit(told, Text(f"Trial {told.number} {verdict}"), as_json)


def cancel(reference: str, trial: int, as_json: bool) -> None:
    cancelled = find(reference).cancel(trial)
    emit(cancelled, f"Trial {trial} is cancelled, and returns to the budget.", as_json)


def list_trials(reference: str, as_json: bool) -> None:
    study = find(reference)
    trials = study.trials
    shown = (
        display.trials_table(study.status(), trials) if trials and not as_json else "No trial yet."
    )
    emit(TrialPage(trials=trials, next=None), shown, as_json)


def show_trial(reference: str, trial: int, save: Path | None, as_json: bool) -> None:
    study = find(reference)
    now, found, log = study.status(), study.trial(trial), study.log(trial)
    parts: list[RenderableType] = [display.design(now, found, result_of(now, found).capitalize())]
    if found.failure:
        parts.append(Text(found.failure, "yellow"))
    if log:
        parts += [Text("Log", "bold"), Text.from_ansi(log.rstrip())]
    emit(found, Group(*parts), as_json)
    if save:
        write_folder(save, files := study.artefacts(trial))
        messages().print(f"Saved {len(files)} of its files in {save}")


def predict(reference: str, values: Sequence[str], as_json: bool) -> None:
    study = find(reference)
    design = read_design(now := study.status(), assigned(values))
    if now.foremost:
        design = now.foremost.parameters | design
    expected = study.predict(design)
    rows = table("", "value", "95% interval", "terms")
    for name, value in design.items():
        rows.add_row(Text(name), Text(number(value)))
    rows.add_section()
    for name, each in expected.outputs.items():
        interval = f"{number(each.low)} to {number(each.high)}"
        rows.add_row(Text(name), number(each.mean), interval, Text(aim(now, name), "dim"))
    chances = (
        f"It gives a result with probability {expected.probability_of_success:.0%}, "
        f"and is feasible with {expected.probability_of_feasibility:.0%}."
    )
    emit(expected, Group(rows, chances), as_json)
