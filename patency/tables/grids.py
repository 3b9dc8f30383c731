"""A file as grids of cells: each sheet of a workbook, or text split by each likely separator."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from patency.errors import InvalidInputError

MAX_RUNS = 100_000
MAX_COLUMNS = 2_000
MAX_ROWS = 2**20  # empty ones included; as many as Excel has
MAX_LINE = 1_000_000  # characters
SEPARATORS = (",", ";", "\t", "|")
SPACES = " "
"""Stands for runs of spaces, as in COMSOL's and MATLAB's aligned text."""

_BRACKETED = r"[(\[][^()\[\]]*[)\]]"

Rows = Iterator[tuple[int, list[object]]]
"""Each row's number as an editor shows it, and its cells."""


@dataclass(frozen=True)
class Grid:
    rows: Rows
    separator: str | None = None
    """None for a sheet."""
    sheet: str | None = None


def grids(content: bytes, encoding: str | None) -> Iterator[Grid]:
    if content.startswith(b"PK\x03\x04"):
        from patency.tables.workbooks import sheets

        yield from sheets(content)
        return
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InvalidInputError("file", "an old .xls or a locked workbook; save it as .xlsx or CSV")
    text = _decode(content, encoding)
    if max(map(text.count, "\r\n")) > MAX_ROWS:
        raise InvalidInputError("file", f"more than {MAX_ROWS:,} lines; import it in parts")
    for separator in SEPARATORS:
        yield Grid(_separated(text, separator), separator)
    yield Grid(_aligned(text), SPACES)


def _decode(content: bytes, encoding: str | None) -> str:
    advice = "name its encoding, such as cp1252 or utf-16, with --encoding (over HTTP, ?encoding=)"
    try:
        text = content.decode(encoding or "utf-8").removeprefix("\ufeff")
    except LookupError:
        raise InvalidInputError("encoding", f"{encoding!r} is not a known encoding") from None
    except ValueError:
        text = "\0"
    if "\0" in text:
        raise InvalidInputError("file", f"it is not {encoding or 'UTF-8'} text; {advice}")
    return text


def _lines(text: str) -> Iterator[str]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if len(line) > MAX_LINE:
            raise InvalidInputError(f"row {number}", f"longer than {MAX_LINE:,} characters")
        yield line


def _separated(text: str, separator: str) -> Rows:
    held: list[str] = []

    def lines() -> Iterator[str]:
        for line in _lines(text):
            # A quote in a comment would otherwise swallow the lines after it.
            held.append(line if held else re.sub(r'^%[^"]*"[^"]*$', "%", line))
            yield held[-1]

    split = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    reader = split(lines())
    try:
        for cells in reader:
            if len(held) > 1:  # a cell of several lines, or a stray quote that has swallowed runs
                next(split(held, strict=True))
            held.clear()
            yield reader.line_num, list(cells)
    except csv.Error as error:
        row = reader.line_num - len(held) + 1
        raise InvalidInputError(f"row {row}", f"{error}; is a quote left open?") from None


def _aligned(text: str) -> Rows:
    words = partial(
        re.findall, rf"{_BRACKETED}(?!\S)|\S+(?: {_BRACKETED})?"
    )  # a name keeps its unit
    for number, line in enumerate(_lines(text), 1):
        yield number, words(re.sub(r"^\s*([%#])\s*", r"\1", line))
