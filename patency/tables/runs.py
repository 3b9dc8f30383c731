"""Earlier runs of a study, from a table with a column for each parameter and needed output."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from unicodedata import normalize

from patency.errors import nearest
from patency.spec import Choice, Design, Fixed, Parameter, Range, StudySpec, Value, plain_value
from patency.tables.numbers import Notation
from patency.tables.records import Table, is_blank
from patency.tables.writing import unguarded
from patency.trial import LEARNED_FROM, Report, TrialState, Verdict, judge, judge_outputs

_UNFINISHED = set(TrialState) - set(LEARNED_FROM)


@dataclass(frozen=True)
class TableOfRuns:
    runs: list[tuple[Design, Verdict]]
    unfinished: int
    """Rows of an export that had no result."""
    notes: list[str]


def read_runs(spec: StudySpec, content: bytes, encoding: str | None = None) -> TableOfRuns:
    """All the rows or, with an error for each bad cell, none."""
    fixed = [name for name, kind in spec.parameters.items() if isinstance(kind, Fixed)]
    needed = [name for name in (*spec.parameters, *spec.needed_outputs) if name not in fixed]
    extras = [name for name in ("state", "failure") if name not in (*needed, *fixed)]
    table = Table.read(content, encoding, needed, [*fixed, *extras])
    finished = {
        row: record
        for row, record in table.records.items()
        if "state" not in extras or record.get("state") not in _UNFINISHED
    }
    numeric = [
        name
        for name, kind in spec.parameters.items()
        if isinstance(kind, Range) or not any(isinstance(level, str) for level in _levels(kind))
    ]
    notation = table.notation([*numeric, *spec.needed_outputs])
    readers: dict[str, Any] = {n: partial(_value, k, notation) for n, k in spec.parameters.items()}
    readers |= {
        name: partial(_output, notation, name in spec.objective.signs)
        for name in spec.needed_outputs
    }

    runs = []
    records: dict[int, Any] = replace(table, records=finished).convert(readers)
    for row, record in records.items():
        verdict = judge_outputs(spec, {name: record[name] for name in spec.needed_outputs})
        state = finished[row].get("state") if "state" in extras else None
        if str(state).strip().casefold() == "failed" and verdict.state is not TrialState.FAILED:
            verdict = judge(spec, Report(failed="the table marks it as failed"))
        reason = finished[row].get("failure") if "failure" in extras else None
        if verdict.state is TrialState.FAILED and not is_blank(reason):
            verdict = judge(spec, Report(failed=unguarded(str(reason))))
        runs.append(({name: record[name] for name in spec.parameters}, verdict))
    return TableOfRuns(runs, len(table.records) - len(finished), table.notes)


def _output(notation: Notation, is_objective: bool, cell: object) -> float | None:
    if not is_objective and (flag := str(cell).strip().casefold()) in ("true", "false"):
        return float(flag == "true")
    return value if math.isfinite(value := notation.read(cell)) else None


def _value(kind: Parameter, notation: Notation, cell: object) -> Value:
    if is_blank(cell) and isinstance(kind, Fixed):
        return kind.value
    if is_blank(cell) and isinstance(kind, Choice) and "" in kind.choices:
        return ""
    if is_blank(cell):
        raise ValueError("it is empty, and a run needs a value for every parameter")
    if not isinstance(kind, Range):
        return _level(_levels(kind), notation, cell)
    if not math.isfinite(number := notation.read(cell)):
        raise ValueError(f"{cell!r:.60} is not a finite number")
    return plain_value(int(number) if kind.integer and number.is_integer() else number)


def _levels(kind: Choice | Fixed) -> tuple[Value, ...]:
    return kind.choices if isinstance(kind, Choice) else (kind.value,)


def _level(levels: tuple[Value, ...], notation: Notation, cell: object) -> Value:
    """The level that a cell spells; or, for a run outside the study's terms, the cell itself."""
    text = unguarded(str(cell).strip())
    for spelling in (str, lambda value: normalize("NFKC", str(value)).strip().casefold()):
        if same := [level for level in levels if spelling(level) == spelling(text)]:
            return same[0]
    words = [level for level in levels if isinstance(level, str)]
    try:
        number = notation.read(cell)
        close = [v for v in levels if not isinstance(v, str) and math.isclose(v, number)]
        value = close[0] if close else plain_value(number)
    except ValueError:
        if not words:
            raise
        value = text
    if value not in levels and (meant := nearest(text, words)):
        raise ValueError(f"{text!r:.60} is not a choice; did you mean {meant!r}?")
    return plain_value(value)
