"""A file as grids of cells: each sheet of a workbook, or text split by each likely separator."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from patency.errors import InvalidInputError

MAX_RUNS = 100_000
MAX_UNZIPPED_BYTES = 500_000_000
MAX_COLUMNS = 2_000
SEPARATORS = (",", ";", "\t", "|")
SPACES = " "
"""Stands for runs of spaces, as in COMSOL's and MATLAB's aligned text."""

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
        yield from _sheets(content)
        return
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InvalidInputError("file", "an old .xls or a locked workbook; save it as .xlsx or CSV")
    text = _decode(content, encoding)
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


def _separated(text: str, separator: str) -> Rows:
    # A quote in a comment would otherwise swallow the lines after it.
    lines = (re.sub(r'^%[^"]*"[^"]*$', "%", line) for line in io.StringIO(text, newline=None))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, list(cells)
    except csv.Error as error:
        raise InvalidInputError(
            f"row {reader.line_num}", f"{error}; is a quote left open?"
        ) from None


def _aligned(text: str) -> Rows:
    words = partial(re.findall, r"\S+(?: [(\[][^()\[\]]*[)\]])?")  # a unit stays with its name
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        yield number, words(re.sub(r"^\s*([%#])\s*", r"\1", line))


def _sheets(content: bytes) -> Iterator[Grid]:
    from openpyxl import load_workbook

    def rows(sheet: Any) -> Rows:
        try:
            sheet.reset_dimensions()  # some programs state them wrongly
            for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
                yield number, list(cells[:MAX_COLUMNS])
        except Exception as error:
            raise _damaged(error) from None

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size <= MAX_UNZIPPED_BYTES:
            sheets = load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets
    except Exception as error:  # a damaged workbook raises errors of every kind
        raise _damaged(error) from None
    if size > MAX_UNZIPPED_BYTES:
        raise InvalidInputError("file", f"it unzips to more than {MAX_UNZIPPED_BYTES:,} bytes")
    for sheet in sheets:
        yield Grid(rows(sheet), sheet=sheet.title)


def _damaged(error: Exception) -> InvalidInputError:
    return InvalidInputError("file", f"not a readable .xlsx workbook: {error!r:.200}")
