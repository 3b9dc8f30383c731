"""Observed curves, from a table with a column for the times and one for each signal."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from patency.errors import InvalidInputError
from patency.tables.records import Table
from patency.trial import clock_of


def read_observed(
    content: bytes, series: Sequence[str], headings: Mapping[str, str], encoding: str | None
) -> tuple[dict[str, list[float | None]], list[str]]:
    """The columns by the names of the simulator's `series`, and notes on how they were read."""
    clock = clock_of(series)
    needed = [clock] if clock else list(headings or series[:1])
    table = Table.read(content, encoding, needed, [n for n in series if n not in needed], headings)
    present = [name for name in series if any(name in row for row in table.records.values())]
    if not set(present) - {clock}:
        signals = ", ".join(name for name in series if name != clock)
        raise InvalidInputError(
            "file",
            f"no column is headed by a series ({signals}). To read one from another heading, "
            "add NAME=HEADING",
        )
    table = table.without_units(present)
    rows: dict[int, Any] = table.convert(dict.fromkeys(present, table.notation(present).read))
    columns = {name: [row[name] for row in rows.values()] for name in present}
    finite = {n: [v if math.isfinite(v) else None for v in each] for n, each in columns.items()}
    return finite, table.notes
