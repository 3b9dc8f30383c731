"""The rows under a table's header, by column name, with errors gathered by row and column."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from patency.errors import InvalidInputError, Problem
from patency.schema import MAX_PROBLEMS
from patency.tables.grids import MAX_RUNS, SPACES, grids
from patency.tables.headers import Header, find_header
from patency.tables.numbers import Notation

Record = dict[str, object]


@dataclass(frozen=True)
class Table:
    records: dict[int, Record]
    """By row number."""
    notes: list[str]
    separator: str | None

    @classmethod
    def read(
        cls,
        content: bytes,
        encoding: str | None,
        needed: Sequence[str],
        optional: Sequence[str] = (),
    ) -> Self:
        header = find_header(grids(content, encoding), needed, optional)
        comments: list[int] = []
        records, notes = dict(_records(header, comments)), header.notes
        if comments:
            notes.append(
                "rows that start with % or # were skipped as comments: "
                f"{len(comments):,}, from row {comments[0]}"
            )
        return cls(records, notes, header.grid.separator)

    def notation(self, numeric: Sequence[str]) -> Notation:
        cells = (record.get(name) for record in self.records.values() for name in numeric)
        return Notation.of(cells, self.separator)

    def convert(self, readers: dict[str, Callable[[object], object]]) -> dict[int, Record]:
        """Every cell by its column's reader, which refuses one by raising ValueError."""
        converted: dict[int, Record] = {row: {} for row in self.records}
        problems = []
        for row, record in self.records.items():
            for name, reader in readers.items():
                try:
                    converted[row][name] = reader(record.get(name))
                except ValueError as error:
                    problems.append(Problem(f"row {row}, column {name}", str(error)))
            if len(problems) >= MAX_PROBLEMS:
                break
        if problems:
            raise InvalidInputError(*problems[0], *problems[1:MAX_PROBLEMS])
        return converted


def is_blank(cell: object) -> bool:
    return cell is None or not str(cell).strip()


def _records(header: Header, comments: list[int]) -> Iterator[tuple[int, Record]]:
    """`comments` gains the skipped rows that are wide enough to have been meant as records."""
    width, separator = len(header.labels), header.grid.separator
    count = 0
    for row, cells in header.grid.rows:
        if all(map(is_blank, cells)):
            continue
        if str(cells[0]).lstrip().startswith(("%", "# ")):
            comments += [row] * (len(cells) > max(header.columns.values()))
            continue
        record = {name: cells[at] for name, at in header.columns.items() if at < len(cells)}
        if (
            all(str(cell).strip() == header.labels[header.columns[n]] for n, cell in record.items())
            and record
        ):
            continue  # the header again, where files were joined
        overflows = separator is not None and not all(map(is_blank, cells[width:]))
        if overflows or (separator == SPACES and len(cells) < width):
            hint = "; do its numbers have decimal commas?" if separator == "," else ""
            raise InvalidInputError(
                f"row {row}", f"{len(cells)} cells under {width} headings{hint}"
            )
        if (count := count + 1) > MAX_RUNS:
            raise InvalidInputError("file", f"more than {MAX_RUNS:,} rows; import it in parts")
        yield row, record
