"""What the verbs on whole studies do."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import typer
from rich.text import Text

from patency.cli import display
from patency.cli.connecting import Service, find
from patency.cli.options import EarlierRuns, assigned
from patency.cli.terminal import emit, messages, table
from patency.errors import InvalidInputError, unknown
from patency.files import read_bytes
from patency.parameters import Choice, Range
from patency.replies import StudyPage, StudyState, StudyView, WorkerList
from patency.solver.catalogue import read_study
from patency.spec import Limit, StudySpec
from patency.tables.records import Table
from patency.wording import differences, duration, imported, tally

CHANGEABLE = {"name", "budget", "method", "parallel", "noisy", "stop", "parameters", "objective"}


def _headline(study: StudyView) -> str:
    why = f" ({study.reason})" if study.reason else ""
    return f"Study {study.id}, {study.name}: {study.state}{why}"


def _announce(study: StudyView, as_json: bool) -> None:
    emit(study, Text(_headline(study)), as_json)


def submit(path: Path, earlier: EarlierRuns | None, as_json: bool) -> None:
    client = Service.connect().client
    study = client.create(path, paused=earlier is not None)
    if earlier is not None:
        try:
            done = study.import_table(
                earlier.path, columns=earlier.columns, encoding=earlier.encoding
            )
        except BaseException:
            study.delete()
            raise
        messages().print(imported(done))
        study.change(state="running")
    _announce(now := study.status(), as_json)
    if any(other.name == now.name and other.id != now.id for other in client.studies()):
        messages().print("Another study has this name, so refer to each by its id.")


def list_studies(as_json: bool) -> None:
    studies = Service.connect().client.studies()
    rows = table("id", "name", "state", "trials", "standing", "left")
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
    emit(study, display.summary(study), as_json)


def watch(reference: str, as_json: bool) -> int:
    study = find(reference)
    now = study.status()
    if now.state is StudyState.RUNNING and now.reason:
        messages().print(now.reason)
    with display.live(messages(), now) as update:
        for now in study.watch():
            update(now)
    emit(now, display.summary(now), as_json)
    return int(now.state is not StudyState.FINISHED)


def change(
    reference: str, terms: dict[str, Any], ranges: Sequence[str], path: Path | None, as_json: bool
) -> None:
    study = find(reference)
    now = study.status()
    terms = {name: value for name, value in terms.items() if value is not None}
    if path and ranges:
        raise InvalidInputError("", "give new ranges or --terms, not both")
    if not (terms := (_terms_in(path, now) if path else _ranges(assigned(ranges), now)) | terms):
        raise InvalidInputError("", "give NAME=LOW:HIGH, --budget, --state or --terms")
    changed = study.change(**terms)
    lines = [_headline(changed), *(f"  {line}" for line in differences(now, changed))]
    if now.best and now.best.number not in changed.recommended_numbers:
        lines.append(
            f"  trial {now.best.number} is no longer the best: {display.standing(changed)}"
        )
    emit(changed, Text("\n".join(lines)), as_json)


def _terms_in(path: Path, study: StudyView) -> dict[str, Any]:
    spec = StudySpec.parse(read_study(path))
    if spec.simulator != study.simulator:
        raise InvalidInputError("simulator", "it cannot change; submit the file as a new study")
    limits = {name: dict(limit) for name, limit in spec.constraints.items()}
    terms = spec.model_dump(mode="json", include=CHANGEABLE)
    return terms | {"constraints": dict.fromkeys(study.constraints) | limits}


def _ranges(given: Mapping[str, str], study: StudyView) -> dict[str, Any]:
    """An end that is left out stays as it is."""
    terms: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for name, text in given.items():
        if name not in (known := [*study.parameters, *study.needed_outputs]):
            raise InvalidInputError(name, unknown("parameter or output", name, known))
        if isinstance(study.parameters.get(name), Choice):
            raise InvalidInputError(name, "it is a choice; edit the study's file, and use --terms")
        if len(ends := text.split(":")) != 2 or not any(ends):
            raise InvalidInputError(name, "expected LOW:HIGH, LOW: or :HIGH")
        old = study.parameters.get(name) or study.constraints.get(name)
        kept = dict(old) if isinstance(old, Range | Limit) else {}
        is_parameter = name in study.parameters
        keys = ("low", "high") if is_parameter else ("min", "max")
        new = {key: end for key, end in zip(keys, ends, strict=True) if end}
        terms["parameters" if is_parameter else "constraints"][name] = kept | new
    return terms


def delete(reference: str, *, sure: bool) -> None:
    study = find(reference)
    now = study.status()
    if not sure:
        question = f"Delete {now.name!r} ({tally(now)}), with its logs and files, for good?"
        typer.confirm(question, abort=True, err=True)
    study.delete()
    print(f"Study {now.id} is deleted.")


def list_workers(as_json: bool) -> None:
    workers = Service.connect().client.workers()
    rows = table("worker", "busy", "simulators")
    for each in workers:
        busy = f"{each.busy}/{each.slots}" + ", draining" * each.draining
        rows.add_row(Text(each.name), busy, Text(", ".join(each.simulators)))
    emit(WorkerList(workers=workers), rows if workers else "No worker is alive.", as_json)


def import_file(
    reference: str, path: Path | None, headings: Sequence[str], encoding: str | None, as_json: bool
) -> None:
    if path is not None:
        done = find(reference).import_table(path, columns=assigned(headings), encoding=encoding)
        emit(done, Text(imported(done)), as_json)
    elif reference.lower().endswith(".json"):
        _announce(Service.connect().client.import_study(reference).status(), as_json)
    else:
        raise InvalidInputError("", "give a study and a table, or one exported .json file")


def export(reference: str, path: Path | None, as_json: bool, *, force: bool = False) -> None:
    study = find(reference)
    path = path or Path(f"report-{study.id}.html")
    # `import` takes the same two arguments, and a slip must not destroy the only record of runs.
    if (
        not force
        and path.suffix.lower() in (".csv", ".xlsx")
        and _holds_other_runs(path, study.status())
    ):
        raise InvalidInputError(
            str(path), "it holds more than an export of this study; to replace it, add --force"
        )
    study.export(path)
    print(json.dumps({"path": str(path)}) if as_json else f"Wrote {path}")


def _holds_other_runs(path: Path, study: StudyView) -> bool:
    if not (path.is_file() and (content := read_bytes(path))):
        return False
    try:
        records = Table.read(content, None, ["trial", "in_bounds"]).records.values()
    except InvalidInputError:
        return True
    exported = map(str, range(min(len(records), sum(study.counts.values()))))
    return [str(record.get("trial")) for record in records] != list(exported)
