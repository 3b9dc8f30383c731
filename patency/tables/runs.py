"""Earlier runs of a study, from a table with a column for each parameter and needed output."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any
from unicodedata import normalize

from patency.errors import InvalidInputError, nearest
from patency.parameters import Choice, Design, Fixed, Parameter, Range, Value, plain_value
from patency.schema import MAX_PROBLEMS
from patency.spec import StudySpec
from patency.tables.numbers import Notation
from patency.tables.records import Table, is_blank
from patency.tables.states import ending_of, says_failed
from patency.tables.writing import unguarded
from patency.trial import Report, Verdict, judge, judge_outputs

_STATES, _NOTES = ("state", "status"), ("notes", "note", "comments", "comment")


@dataclass(frozen=True)
class TableOfRuns:
    runs: list[tuple[Design, Verdict]]
    unfinished: int
    """Rows of an export that had no result."""
    notes: list[str]


def read_runs(
    spec: StudySpec,
    content: bytes,
    encoding: str | None = None,
    headings: Mapping[str, str] | None = None,
) -> TableOfRuns:
    """All the rows or, with an error for each bad cell, none."""
    fixed = [name for name, kind in spec.parameters.items() if isinstance(kind, Fixed)]
    needed = [name for name in (*spec.parameters, *spec.needed_outputs) if name not in fixed]
    remarks = [name for name in (*_STATES, "failure", *_NOTES) if name not in (*needed, *fixed)]
    table = Table.read(content, encoding, needed, fixed, headings, remarks)
    ranges = [name for name, kind in spec.parameters.items() if isinstance(kind, Range)]
    table = table.without_units(ranges, spec.needed_outputs)

    def said(row: int, names: Sequence[str]) -> list[str]:
        cells = (table.records[row].get(name) for name in names if name in remarks)
        return [unguarded(str(cell).strip()) for cell in cells if not is_blank(cell)]

    states = {row: said(row, _STATES) for row in table.records}
    endings = {row: ending_of(words) for row, words in states.items()}
    finished = {row: each for row, each in table.records.items() if endings[row] != "unfinished"}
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

    runs, doubtful = [], {}
    records: dict[int, Any] = replace(table, records=finished).convert(readers)
    for row, record in records.items():
        verdict = judge_outputs(spec, {name: record[name] for name in spec.needed_outputs})
        if endings[row] == "failed" or verdict.failure:
            marked = f"the table marks it as {', '.join(states[row])}"
            ours = marked if endings[row] == "failed" else str(verdict.failure)
            why = "; ".join(said(row, ["failure"]) or [ours, *said(row, _NOTES)])
            verdict = verdict if why == verdict.failure else judge(spec, Report(failed=why))
        if endings[row] == "unknown":
            doubtful[", ".join(states[row]), verdict.state] = row
        runs.append(({name: record[name] for name in spec.parameters}, verdict))
    notes = [
        f"runs marked {word!r:.60}, as in row {row}, were read as {state}"
        for (word, state), row in islice(doubtful.items(), MAX_PROBLEMS)
    ]
    return TableOfRuns(runs, len(table.records) - len(finished), table.notes + notes)


def read_design(spec: StudySpec, typed: Mapping[str, str]) -> Design:
    """Some of a design's values, from a command line."""
    design: Design = dict(typed)
    for name in typed.keys() & spec.parameters.keys():
        try:
            design[name] = _value(spec.parameters[name], Notation("."), typed[name])
        except ValueError as error:
            raise InvalidInputError(name, str(error)) from None
    return design


def _output(notation: Notation, is_objective: bool, cell: object) -> float | None:
    if not is_objective and (word := str(cell).strip().casefold()) in ("true", "false"):
        return float(word == "true")
    try:
        return value if math.isfinite(value := notation.read(cell)) else None
    except ValueError:
        if says_failed(cell):
            return None
        raise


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
