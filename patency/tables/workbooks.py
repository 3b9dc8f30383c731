"""The sheets of an .xlsx file."""

import io
import zipfile
from collections.abc import Iterator
from functools import cache, partial
from string import digits
from typing import Any
from xml.parsers import expat

from openpyxl import load_workbook
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.utils import column_index_from_string

from patency.errors import InvalidInputError
from patency.tables.grids import MAX_COLUMNS, MAX_ROWS, Grid, Rows

MAX_UNZIPPED_BYTES = 500_000_000
MAX_CELLS = 20_000_000  # empty ones included
MAX_STYLE_TAGS = 400_000
EXCEL_COLUMNS = 2**14


def sheets(content: bytes) -> Iterator[Grid]:
    book = cache(partial(load_workbook, io.BytesIO(content), read_only=True))
    cells_left = MAX_CELLS

    def numbered(title: str, *, data_only: bool) -> Iterator[tuple[int, Any]]:
        try:
            sheet = book(data_only=data_only)[title]
            sheet.reset_dimensions()  # some programs state them wrongly
            yield from enumerate(sheet.iter_rows(), 1)
        except Exception as error:
            raise _damaged(error) from None

    def is_void(cell: Any) -> bool:
        return cell is not EMPTY_CELL and cell.value is None and cell.data_type == "n"

    def rows(title: str) -> Rows:
        nonlocal cells_left
        formulae = numbered(title, data_only=False)
        for number, cells in numbered(title, data_only=True):
            cells_left -= len(cells)
            if number > MAX_ROWS or cells_left < 0:
                raise InvalidInputError(
                    "file", f"the sheet {title!r} is too large; copy its runs to a new workbook"
                )
            if not (cells := cells[:MAX_COLUMNS]):
                continue
            if any(map(is_void, cells)):
                # A formula that was never calculated must not pass for a failed run's empty cell.
                written = next(row for at, row in formulae if at == number)
                cells = [w if is_void(c) else c for c, w in zip(cells, written, strict=False)]
            yield number, [cell.value for cell in cells]

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _vet(archive)
        found = book(data_only=True).worksheets
    except InvalidInputError:
        raise
    except Exception as error:  # a damaged workbook raises errors of every kind
        raise _damaged(error) from None
    for sheet in found:
        yield Grid(rows(sheet.title), sheet=sheet.title)


def _vet(archive: zipfile.ZipFile) -> None:
    """openpyxl builds all the styles, and each whole row, before any limit of ours could apply."""
    if sum(member.file_size for member in archive.infolist()) > MAX_UNZIPPED_BYTES:
        raise InvalidInputError("file", f"it unzips to more than {MAX_UNZIPPED_BYTES:,} bytes")
    for name in archive.namelist():
        if name == "xl/styles.xml" and archive.read(name).count(b"<") > MAX_STYLE_TAGS:
            raise InvalidInputError(
                "file", "it has too many styles; copy its runs to a new workbook"
            )
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            parser = expat.ParserCreate()
            parser.StartElementHandler = _Order().check
            with archive.open(name) as sheet:
                parser.ParseFile(sheet)


class _Order:
    """Follows a sheet's tags. openpyxl drops a row or a cell that is out of order, unsaid."""

    row = column = 0

    def check(self, tag: str, attributes: dict[str, str]) -> None:
        tag, stated = tag.rpartition(":")[2], attributes.get("r")
        if tag == "row":
            last, self.row, self.column = self.row, int(float(stated or self.row + 1)), 0
            if self.row <= last:
                raise ValueError(f"row {self.row} comes after row {last}")
        elif tag == "c":
            last = self.column
            self.column = column_index_from_string(stated.rstrip(digits)) if stated else last + 1
            if not last < self.column <= EXCEL_COLUMNS:
                raise ValueError(f"row {self.row} has cells out of order, or too many")


def _damaged(error: Exception) -> InvalidInputError:
    return InvalidInputError("file", f"not a readable .xlsx workbook: {error!r:.200}")
