"""Options and arguments that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from typer import Argument, Option

from patency.errors import InvalidInputError

AsJson = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]
Slots = Annotated[
    int | None, Option(min=1, max=1024, help="Simulations at once. [default: the usable cores]")
]
Threads = Annotated[
    int | None, Option(min=1, help="Threads for each simulation. [default: cores / slots]")
]
Simulators = Annotated[
    Path | None, Option(metavar="FILE", help="A TOML file of your own simulators to offer.")
]
Earlier = Annotated[
    Path | None, Option("--import", metavar="TABLE", help="Earlier runs, to learn from first.")
]
Encoding = Annotated[str | None, Option(help="Of a CSV file that is not UTF-8, such as cp1252.")]
Headings = Annotated[
    list[str] | None, Argument(metavar="NAME=HEADING", help="Where the table has other names.")
]


def assigned(assignments: Sequence[str]) -> dict[str, Any]:
    """NAME=VALUE pairs. The values stay text, for a schema to read."""
    inputs: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InvalidInputError(assignment, "expected NAME=VALUE, with no spaces")
        if name in inputs:
            raise InvalidInputError(name, "given twice")
        inputs[name] = value
    return inputs


class EarlierRuns(NamedTuple):
    """What `--import` names, and how to read it."""

    path: Path
    columns: dict[str, str]
    encoding: str | None

    @classmethod
    def of(cls, path: Path | None, headings: list[str] | None, encoding: str | None) -> Self | None:
        if path is None and (headings or encoding):
            raise InvalidInputError("", "NAME=HEADING and --encoding go with --import")
        return cls(path, assigned(headings or []), encoding) if path else None
