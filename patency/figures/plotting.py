"""What all figures share. A colour such as `--ink` is filled in from the page's theme."""

import html
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from patency.parameters import Parameter, Range, Value
from patency.spec import Limit
from patency.wording import number

Json = dict[str, Any]
Item = TypeVar("Item")

MARKERS: dict[str, Json] = {
    "feasible": {"color": "--accent", "symbol": "circle", "size": 7},
    "infeasible": {"color": "--warn", "symbol": "circle-open", "size": 7},
    "out of bounds": {"color": "--faint", "symbol": "square-open", "size": 6},
    "failed": {"color": "--bad", "symbol": "x", "size": 7},
    "on the front": {"color": "--good", "symbol": "diamond", "size": 10},
    "best": {
        "color": "--good",
        "symbol": "star",
        "size": 16,
        "line": {"color": "--card", "width": 1},
    },
}
LIMIT_LINE = {"color": "--bad", "dash": "dash", "width": 1.5}
SKEWED = 10  # positive values that span more than this factor get a log axis


@dataclass(frozen=True)
class Figure:
    title: str
    data: list[Json]
    layout: Json
    height: int


def figure(
    title: str, data: list[Json], x: Json, y: Json, height: int = 340, **layout: Any
) -> Figure:
    shared = {
        "xaxis": x,
        "yaxis": y,
        "font": {"color": "--ink", "family": "system-ui, sans-serif", "size": 12},
        "paper_bgcolor": "--card",
        "plot_bgcolor": "--card",
        "margin": {"l": 8, "r": 12, "t": 28, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hovermode": "closest",
    }
    return Figure(title, data, shared | layout, height)


def text(value: object) -> str:
    """Plotly reads some HTML in its labels, and users' names must stay text."""
    return html.escape(number(value), quote=False)


def axis(title: str, kind: str = "linear", **more: Any) -> Json:
    look = {"gridcolor": "--line", "zeroline": False, "automargin": True, "exponentformat": "power"}
    look |= {"minexponent": 4, "minorloglabels": "complete"}
    return {"title": {"text": text(title), "standoff": 6}, "type": kind} | look | more


def parameter_axis(name: str, kind: Parameter, **more: Any) -> Json:
    scale = ("log" if kind.log else "linear") if isinstance(kind, Range) else "category"
    return axis(name, scale, **more)


def output_axis(name: str, values: Iterable[float | None]) -> Json:
    known = [value for value in values if value is not None and math.isfinite(value)]
    if known and 0 < SKEWED * min(known) < max(known):
        return axis(name, "log", tickformat="~g")
    return axis(name)


def position(kind: Parameter, value: Value) -> Value:
    """On a `parameter_axis`."""
    return value if isinstance(kind, Range) else text(value)


def limit_lines(limit: Limit | None, along: str = "y") -> list[Json]:
    across = "x" if along == "y" else "y"
    return [
        {
            "type": "line",
            "line": LIMIT_LINE,
            f"{across}ref": "paper",
            f"{across}0": 0,
            f"{across}1": 1,
        }
        | {f"{along}0": end, f"{along}1": end, "name": f"limit {end:g}", "showlegend": True}
        for end in ((limit.min, limit.max) if limit else ())
        if end is not None
    ]


def band(x: Sequence[Any], low: Sequence[float], high: Sequence[float], name: str) -> Json:
    outline = {"x": [*x, *x[::-1]], "y": [*high, *low[::-1]], "mode": "lines", "line": {"width": 0}}
    return outline | {
        "name": name,
        "fill": "toself",
        "fillcolor": "rgba(70,140,210,0.22)",
        "hoverinfo": "skip",
    }


def line(
    x: Sequence[Any], y: Sequence[Any], name: str, colour: str = "--accent", **style: Any
) -> Json:
    return {
        "x": list(x),
        "y": list(y),
        "name": text(name),
        "mode": "lines",
        "line": {"color": colour} | style,
    }


def thinned(items: Sequence[Item], most: int) -> Sequence[Item]:
    """Evenly, since a browser draws only so many marks in a second."""
    return items[:: math.ceil(len(items) / most) or 1]
