"""Find a table's header: the first row that names every column that is needed."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat

from patency.errors import InvalidInputError, nearest
from patency.tables.grids import MAX_COLUMNS, Grid, Rows
from patency.tables.numbers import may_be_unit
from patency.tables.writing import unguarded

MAX_PREAMBLE = 1_000  # rows
MAX_PREAMBLE_CELLS = 100_000

_UNIT = re.compile(r"\s{0,9}[(\[][^()\[\]]*[)\]]$")


@dataclass(frozen=True)
class Header:
    grid: Grid
    """Its rows go on from the one after the header."""
    labels: list[str]
    columns: dict[str, int]
    """Where each name that was found is."""

    @property
    def notes(self) -> list[str]:
        return [
            f"the column {label!r} was read as {name}, with no conversion of its unit"
            for name, column in self.columns.items()
            if not _agrees(label := self.labels[column], name)
        ]


def find_header(
    grids: Iterable[Grid], needed: Sequence[str], optional: Sequence[str], remarks: Sequence[str]
) -> Header:
    """`remarks` are optional too, and of several columns with such a name the first will do."""
    found: list[Header] = []
    nearest_row: tuple[int, list[str], list[str]] = (0, list(needed), [])
    faults: list[InvalidInputError] = []
    for grid in grids:
        for number, labels in _candidates(_preamble(grid, faults), needed):
            matches = _matches(labels, [*needed, *optional, *remarks])
            missing = [name for name in needed if name not in matches]
            if not missing:
                found.append(Header(grid, labels, _columns(matches, number, remarks)))
                break
            if (len(missing), -len(labels)) < (len(nearest_row[1]), -len(nearest_row[2])):
                nearest_row = number, missing, labels
        if found and grid.sheet is None:
            break
    if len(found) > 1:
        sheets = " and ".join(repr(header.grid.sheet) for header in found)
        raise InvalidInputError("file", f"the sheets {sheets} all hold runs; import one at a time")
    if not found:
        raise faults[0] if faults else _no_header(*nearest_row)
    return found[0]


def _candidates(rows: Rows, needed: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Each row's labels, alone and then as the units of the row above."""
    above: list[str] = []
    for number, cells in rows:
        labels = [_label(cell) for cell in cells[:MAX_COLUMNS]]
        if labels and labels[0] not in needed:
            labels[0] = labels[0].lstrip("%# ")
        yield number, labels
        if any(above) and any(labels) and all(map(may_be_unit, labels)):
            units = (unit.strip("()[]") for unit in chain(labels, repeat("")))
            yield number - 1, [f"{a} ({u})" if u else a for a, u in zip(above, units, strict=False)]
        above = labels


def _preamble(grid: Grid, faults: list[InvalidInputError]) -> Rows:
    """Where a header may be. Text that one separator cannot split may yet suit another."""
    seen = 0
    try:
        for number, cells in islice(grid.rows, MAX_PREAMBLE):
            yield number, cells
            if (seen := seen + len(cells)) > MAX_PREAMBLE_CELLS:
                return
    except InvalidInputError as error:
        if grid.sheet is not None:
            raise
        faults.append(error)


def _label(cell: object) -> str:
    return "" if cell is None else unguarded(str(cell)[:400].strip())


def _folded(label: str) -> str:
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", label)).strip().casefold()


def _unit_words(label: str) -> list[str]:
    unit = _UNIT.search(unicodedata.normalize("NFKC", label).replace("μ", "u"))
    return re.findall(r"[^\W_]+", unit[0]) if unit else []


def _with_unit(label: str) -> str:
    """`Density (µg/m³)` as `density_ug_m3` is folded."""
    words = _unit_words(label)
    return _folded(" ".join([_UNIT.sub("", label), *words]) if words else label)


def _agrees(label: str, name: str) -> bool:
    """Whether the label has no unit, or the name's. A name with capitals tells mW from MW."""
    same_case = name.islower() or name.endswith("_".join(_unit_words(label)))
    return _folded(name) == _folded(label) or (_folded(name) == _with_unit(label) and same_case)


def _matches(labels: list[str], names: Sequence[str]) -> dict[str, list[int]]:
    """By the strictest reading that gives any: as written, in any case, with the unit as part of
    the name, or less the unit."""
    matches: dict[str, list[int]] = {}
    free = dict(enumerate(labels))
    for reading in (str, _folded, _with_unit, lambda label: _folded(_UNIT.sub("", label))):
        places: dict[str, list[int]] = {}
        for column, label in free.items():
            places.setdefault(reading(label), []).append(column)
        for name in names:
            key = name if reading is str else _folded(name)
            if name not in matches and (columns := places.pop(key, None)):
                matches[name] = columns
                free = {column: label for column, label in free.items() if column not in columns}
    return matches


def _columns(matches: dict[str, list[int]], row: int, remarks: Sequence[str]) -> dict[str, int]:
    for name, columns in matches.items():
        if len(columns) > 1 and name not in remarks:
            both = " and ".join(str(column + 1) for column in columns[:5])
            raise InvalidInputError(f"row {row}", f"columns {both} could each be {name}")
    return {name: columns[0] for name, columns in matches.items()}


def _no_header(row: int, missing: list[str], labels: list[str]) -> InvalidInputError:
    if not labels:
        return InvalidInputError("file", "it is empty")
    hints = (
        f"{name} (is it {meant!r}?)" if (meant := nearest(name, labels)) else name
        for name in missing
    )
    return InvalidInputError(
        "file",
        f"no row names every column that is needed. The nearest is row {row}, which lacks "
        f"{', '.join(islice(hints, 20))}. To read one from another heading, add NAME=HEADING",
    )
