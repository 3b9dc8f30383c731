"""A trial's curves, against time or position if it gave one."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from patency.figures.plotting import Figure, axis, figure, limit_lines, line
from patency.spec import Limit
from patency.trial import clock_of

MAX_CURVES = 24


def curves(
    series: Mapping[str, Sequence[float | None]], limits: Mapping[str, Limit]
) -> list[Figure]:
    """A limit on `peak_NAME`, `max_NAME` or `min_NAME` is drawn on the curve `NAME`."""
    clock = clock_of(series) or _abscissa(series)
    figures = []
    for name in [name for name in series if name != clock][:MAX_CURVES]:
        values = series[name]
        timed = clock is not None and len(series[clock]) == len(values)
        x, label = (series[clock], clock) if clock and timed else (range(len(values)), "index")
        bounds = (limits.get(f"{extreme}_{name}") for extreme in ("peak", "max", "min"))
        shapes = [shape for limit in bounds for shape in limit_lines(limit)]
        data = [line(x, values, name) | {"showlegend": False}]
        figures.append(
            figure(name, data, axis(label), axis(""), 280, shapes=shapes, showlegend=True)
        )
    return figures


def _abscissa(series: Mapping[str, Sequence[float | None]]) -> str | None:
    """The first series, if it rises throughout and the next is as long."""
    if len(series) < 2:
        return None
    (name, first), (_, second), *_ = series.items()
    rises = all(a is not None and b is not None and a < b for a, b in pairwise(first))
    return name if rises and len(first) == len(second) else None
