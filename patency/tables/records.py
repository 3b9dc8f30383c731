"""The rows under a table's header, by column name, with errors gathered by row and column."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

from patency.errors import InvalidInputError, Problem, unknown
from patency.schema import MAX_PROBLEMS
from patency.tables.grids import MAX_RUNS, SPACES, grids
from patency.tables.headers import Header, find_header
from patency.tables.numbers import Notation, may_be_unit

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
        headings: Mapping[str, str] | None = None,
        remarks: Sequence[str] = (),
    ) -> Self:
        """`headings` says what the table calls those columns that have other names there."""
        called = dict(headings or {})
        for name in called.keys() - {*needed, *optional, *remarks}:
            raise InvalidInputError("columns", unknown("column", name, [*needed, *optional]))
        names = {called.get(name, name): name for name in (*needed, *called)}
        if len(names) < len({*needed, *called}):
            raise InvalidInputError("columns", "one heading is given for two columns")
        others = ([n for n in each if n not in {*called, *names}] for each in (optional, remarks))
        header = find_header(grids(content, encoding), list(names), *others)
        notes = header.notes
        header = replace(header, columns={names.get(h, h): at for h, at in header.columns.items()})
        comments: list[int] = []
        records = dict(_records(header, comments))
        if comments:
            notes.append(
                "rows that start with % or # were skipped as comments: "
                f"{len(comments):,}, from row {comments[0]}"
            )
        short = [row for row, cells in records.items() if any(n not in cells for n in needed)]
        if short and header.grid.separator:
            notes.append(
                f"rows that end early were read as empty there: {len(short):,}, from row {short[0]}"
            )
        return cls(records, notes, header.grid.separator)

    def without_units(self, inputs: Sequence[str], outputs: Sequence[str] = ()) -> Self:
        """Less a first row of units, and its repeats. These columns are of numbers, and every true
        row has one among the `inputs`."""
        for row, first in islice(self.records.items(), 1):
            cells = [first.get(name) for name in (*inputs, *outputs)]
            worded = any(not is_blank(c) and str(c).strip() != "1" for c in cells[: len(inputs)])
            if worded and all(map(may_be_unit, cells)):
                units = ", ".join(str(cell) for cell in cells if not is_blank(cell))
                note = f"row {row} was read as units, and none was converted: {units:.200}"
                rest = {number: each for number, each in self.records.items() if each != first}
                return replace(self, records=rest, notes=[*self.notes, note])
        return self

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
