"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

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
