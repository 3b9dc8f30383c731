"""How numbers and tables look in the terminal."""

from rich import box
from rich.table import Table
from rich.text import Text


def number(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else "NaN" if value is None else str(value)


def table(*headings: str, title: str | None = None) -> Table:
    made = Table(box=box.SIMPLE_HEAD, title=title and Text(title, "bold"), title_justify="left")
    for heading in headings:
        made.add_column(heading, overflow="fold", justify="right" if heading == "value" else "left")
    return made
