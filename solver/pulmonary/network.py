"""The model's two tables, a tree of vessels and an inflow: as data, or from CSV and xlsx files."""

from collections.abc import Container, Mapping
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, FailFast, Field, FiniteFloat, model_validator

from patency.errors import InvalidInputError
from patency.files import read_bytes
from patency.schema import AtMost, Name, Number, Schema
from patency.tables.records import Table, is_blank

MAX_VESSELS = 5_000
MAX_SAMPLES = 100_000
WINDKESSEL = ("r1_dyn_s_cm5", "r2_dyn_s_cm5", "c_cm5_dyn")
LABELS = ("id", "parent")
NO_TABLE = "expected a table: a DataFrame, a list of rows, or a list for each column"


def _absent(cell: object) -> object:
    return None if is_blank(cell) or str(cell) in ("nan", "<NA>") else cell


def _label(cell: object) -> object:
    """A spreadsheet or a DataFrame may turn 3 into 3.0."""
    cell = _absent(cell)
    return cell if cell is None else str(cell).strip().removesuffix(".0")


Label = Annotated[Name, BeforeValidator(_label)]
Positive = Annotated[Number, Field(gt=0)]
Size = Annotated[Number, Field(gt=0, le=10_000)]
Optional = Annotated[Positive | None, BeforeValidator(_absent)]
Samples = Annotated[list[FiniteFloat], Field(min_length=2), FailFast(), AtMost(MAX_SAMPLES)]


class Vessel(Schema):
    id: Label
    parent: Annotated[Name | None, BeforeValidator(_label)] = None
    length_cm: Size
    radius_cm: Size
    """At the pressure p0."""
    r1_dyn_s_cm5: Annotated[Annotated[Number, Field(ge=0)] | None, BeforeValidator(_absent)] = None
    r2_dyn_s_cm5: Optional = None
    c_cm5_dyn: Optional = None
    stiffness_dyn_cm2: Optional = None
    """Eh/r0, in place of the parameter."""


def _columns(table: Any) -> Any:
    """From a DataFrame, a list of rows, or columns already."""
    if isinstance(table, str | Path):
        raise ValueError("give the table as data; a path is read only from a study's own file")
    if isinstance(table, list | tuple) and all(isinstance(row, Mapping) for row in table):
        names = dict.fromkeys(name for row in table for name in row)
        return {name: [row.get(name) for row in table] for name in names}
    if hasattr(table, "keys"):
        return {name: _cells(table[name]) for name in table}
    raise ValueError(NO_TABLE)


def _cells(column: Any) -> Any:
    """A DataFrame's `to_dict` gives each column by its index."""
    if isinstance(column, Mapping):
        return list(column.values())
    return column.tolist() if hasattr(column, "tolist") else column


def as_network(table: Any) -> Any:
    if table is None or isinstance(table, Network):
        return table
    columns = _columns(table)
    if not all(isinstance(column, list | tuple) for column in columns.values()):
        raise ValueError(NO_TABLE)
    if len(set(map(len, columns.values()))) > 1:
        raise ValueError("the columns differ in length")
    rows = zip(*columns.values(), strict=True)
    return Network.of({n: dict(zip(columns, row, strict=True)) for n, row in enumerate(rows, 1)})


def as_inflow(table: Any) -> Any:
    return table if table is None or isinstance(table, Inflow) else _columns(table)


class Network(Schema):
    vessels: tuple[Vessel, ...]
    """Each after its parent."""

    @classmethod
    def of(cls, rows: Mapping[int, Mapping[str, object]]) -> Self:
        """From rows by their numbers, which errors give."""
        if not 0 < len(rows) <= MAX_VESSELS:
            raise ValueError(f"expected 1 to {MAX_VESSELS} vessels, not {len(rows)}")
        ids = {_label(cells.get("id")) for cells in rows.values()}
        vessels = {
            row: Vessel.parse(_without_fillers(cells, ids), under=f"row {row}")
            for row, cells in rows.items()
        }
        return cls(vessels=tuple(vessels[row] for row in _from_the_root(vessels)))

    def as_data(self) -> list[dict[str, Any]]:
        return [vessel.model_dump(exclude_none=True) for vessel in self.vessels]


def _without_fillers(cells: Mapping[str, object], ids: Container[object]) -> dict[str, object]:
    """A table of numbers has no empty cells: 0 or -1 stands for no parent, and zeros for no
    Windkessel."""
    parent = _label(cells.get("parent"))
    fillers = ["parent"] if parent in ("0", "-1") and parent not in ids else []
    if all(_label(cells.get(name)) == "0" for name in WINDKESSEL):
        fillers += WINDKESSEL
    return {name: cell for name, cell in cells.items() if name not in fillers}


def _from_the_root(vessels: dict[int, Vessel]) -> list[int]:
    """The rows in an order that has parents first. Refuses what is no tree with closed outlets."""

    def refuse(row: int, cause: str) -> InvalidInputError:
        return InvalidInputError(f"row {row}", f"vessel {vessels[row].id} {cause}")

    children: dict[str | None, list[int]] = {None: []}
    for row, vessel in vessels.items():
        if vessel.id in children:
            raise refuse(row, "is listed twice")
        children[vessel.id] = []
    for row, vessel in vessels.items():
        if vessel.parent not in children:
            raise refuse(row, f"has the parent {vessel.parent}, which is not in the table")
        children[vessel.parent].append(row)
    order = list(children[None])
    if len(order) > 1:
        raise refuse(order[1], f"has no parent, but the inlet is vessel {vessels[order[0]].id}")
    for row in order:
        order += children[vessels[row].id]
    for row in sorted(vessels.keys() - set(order)):
        raise refuse(row, "is cut off from the inlet: its parents form a cycle")
    for row, vessel in vessels.items():
        lacking = [name for name in WINDKESSEL if getattr(vessel, name) is None]
        if lacking and not children[vessel.id]:
            raise refuse(row, f"is an outlet, and its Windkessel lacks {', '.join(lacking)}")
        if len(lacking) < len(WINDKESSEL) and children[vessel.id]:
            raise refuse(row, "has both daughters and a Windkessel")
    return order


class Inflow(Schema):
    """One cycle, with both its ends."""

    time_s: Samples
    flow_ml_s: Samples

    @model_validator(mode="after")
    def _check_one_cycle(self) -> Self:
        times, flows = self.time_s, self.flow_ml_s
        if len(times) != len(flows):
            raise ValueError("the columns differ in length")
        for before, after in pairwise(times):
            if after <= before:
                raise ValueError(f"time_s must rise, but {after:g} follows {before:g}")
        if abs(flows[-1] - flows[0]) > 0.05 * (max(flows) - min(flows)):
            raise ValueError("the flow ends far from where it starts; give one whole cycle")
        return self

    def as_data(self) -> dict[str, Any]:
        return self.model_dump()


def load_table(option: str, path: Path) -> Network | Inflow:
    """The file is read each time, but parsed only when its content is new."""
    content = read_bytes(path)
    try:
        return _parsed(option, content)
    except ValueError as error:
        raise InvalidInputError(str(path), str(error)) from None


@lru_cache(maxsize=8)
def _parsed(option: str, content: bytes) -> Network | Inflow:
    fields = (Vessel if option == "network" else Inflow).model_fields
    optional = [name for name in fields if name == "stiffness_dyn_cm2"]
    table = Table.read(content, None, [name for name in fields if name not in optional], optional)
    table = table.without_units(numeric := [name for name in fields if name not in LABELS])
    notation = table.notation(numeric)
    rows = table.convert({name: _label if name in LABELS else notation.read for name in fields})
    if option == "network":
        return Network.of(rows)
    for row, cells in rows.items():
        if None in map(_absent, cells.values()):
            raise InvalidInputError(f"row {row}", "a value is missing")
    return Inflow.parse(_columns(list(rows.values())))
