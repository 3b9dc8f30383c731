"""What the verbs of `remote` do."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.text import Text

from patency.cli import display
from patency.cli.connecting import connect, find
from patency.cli.terminal import assigned, emit, messages, table
from patency.errors import InvalidInputError
from patency.replies import StudyPage, StudyState, StudyView
from patency.solver.catalogue import read_study
from patency.spec import StudySpec
from patency.wording import duration

CHANGEABLE = {"name", "budget", "method", "parallel", "noisy", "stop", "parameters", "objective"}


def _announce(study: StudyView, as_json: bool) -> None:
    why = f" ({study.reason})" if study.reason else ""
    emit(study, Text(f"Study {study.id}, {study.name}: {study.state}{why}"), as_json)


def submit(path: Path, as_json: bool) -> None:
    _announce(connect().create(path).status(), as_json)


def list_studies(as_json: bool) -> None:
    studies = connect().studies()
    rows = table("id", "name", "state", "trials", "standing", "time left")
    rows.columns[0].no_wrap = True
    for each in studies:
        left = "" if each.seconds_left is None else duration(each.seconds_left)
        cells = (
            each.id,
            each.name,
            each.state,
            f"{each.ended}/{each.budget}",
            display.standing(each),
            left,
        )
        rows.add_row(*map(Text, cells))
    emit(StudyPage(studies=studies, next=None), rows if studies else "No study yet.", as_json)


def show(reference: str, as_json: bool) -> None:
    study = find(reference).status()
    emit(study, display.summary(study, None), as_json)


def watch(reference: str, as_json: bool) -> int:
    study = find(reference)
    now = study.status()
    if now.state is StudyState.RUNNING and now.reason:
        messages().print(now.reason)
    with display.live(messages(), now) as update:
        for now in study.watch():
            update(now)
    emit(now, display.summary(now, None), as_json)
    return int(now.state is not StudyState.FINISHED)


def change(
    reference: str, budget: int | None, state: str | None, path: Path | None, as_json: bool
) -> None:
    study = find(reference)
    terms: dict[str, Any] = {}
    if path:
        spec, old = StudySpec.parse(read_study(path)), study.status()
        if spec.simulator != old.simulator:
            raise InvalidInputError("simulator", "it cannot change; submit the file as a new study")
        terms = spec.model_dump(mode="json", include=CHANGEABLE)
        limits = {name: dict(limit) for name, limit in spec.constraints.items()}
        terms["constraints"] = dict.fromkeys(old.constraints) | limits
    terms |= {
        name: value for name, value in (("budget", budget), ("state", state)) if value is not None
    }
    if not terms:
        raise InvalidInputError("", "give --budget, --state or --terms")
    _announce(study.change(**terms), as_json)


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
    verdict = told.failure or ("feasible" if told.feasible else "infeasible")
    emit(told, Text(f"Trial {told.number} is {told.state}: {verdict}"), as_json)


def import_file(words: Sequence[str], encoding: str | None, as_json: bool) -> None:
    match words:
        case [path] if path.lower().endswith(".json"):
            _announce(connect().import_study(path).status(), as_json)
        case [reference, path]:
            done = find(reference).import_table(path, encoding=encoding)
            counts = (
                f"Imported {done.imported} runs. Skipped {done.skipped}, as known or unfinished."
            )
            emit(
                done, Text("\n".join([counts, *(f"Note: {note}" for note in done.notes)])), as_json
            )
        case _:
            raise InvalidInputError("", "give a study and a table, or one exported .json file")


def export(reference: str, path: Path | None, as_json: bool) -> None:
    study = find(reference)
    study.export(path := path or Path(f"report-{study.id}.html"))
    print(json.dumps({"path": str(path)}) if as_json else f"Wrote {path}")
