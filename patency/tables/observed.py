"""Observed curves, from a table with a column for the times and one for each signal."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from patency.errors import InvalidInputError, unknown
from patency.tables.records import Table
from patency.trial import clock_of

HINT = "to use other headings, name them: SERIES=HEADING, or `columns` in Python"


def read_observed(
    content: bytes, series: Sequence[str], headings: Mapping[str, str], encoding: str | None
) -> dict[str, list[float | None]]:
    """By the names of the simulator's `series`. `headings` says what the table calls them."""
    for name in headings.keys() - series:
        raise InvalidInputError("columns", unknown("series", name, series))
    called = {name: headings.get(name, name) for name in series}
    clock = clock_of(series)
    needed = [heading for name, heading in called.items() if name == clock or name in headings]
    optional = [heading for heading in called.values() if heading not in needed]
    try:
        table = Table.read(content, encoding, needed or optional[:1], optional)
    except InvalidInputError as error:
        raise InvalidInputError(
            error.problems[0].field, f"{error.problems[0].message}; {HINT}"
        ) from None
    present = [h for h in called.values() if any(h in record for record in table.records.values())]
    if not set(present) - {called.get(clock or "")}:
        signals = ", ".join(name for name in series if name != clock)
        raise InvalidInputError("file", f"no column is headed by a series ({signals}); {HINT}")
    rows: list[dict[str, Any]] = list(
        table.convert(dict.fromkeys(present, table.notation(present).read)).values()
    )
    return {
        name: [row[heading] if math.isfinite(row[heading]) else None for row in rows]
        for name, heading in called.items()
        if heading in present
    }
