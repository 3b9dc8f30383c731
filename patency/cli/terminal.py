"""What goes in and out of the terminal."""

from pydantic import BaseModel
from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text


def table(*headings: str, title: str | None = None) -> Table:
    made = Table(box=box.SIMPLE_HEAD, title=title and Text(title, "bold"), title_justify="left")
    for heading in headings:
        made.add_column(heading, overflow="fold", justify="right" if heading == "value" else "left")
    made.columns[0].no_wrap = True  # names and ids, which users copy
    return made


def messages() -> Console:
    """For what is not the result."""
    return Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def emit(result: BaseModel, for_people: RenderableType, as_json: bool) -> None:
    if as_json:
        print(result.model_dump_json(ensure_ascii=True))
    else:
        Console().print(for_people, soft_wrap=isinstance(for_people, Text), crop=False)
