"""Figures of what the models know."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from patency.emulator.arrays import Floats
from patency.figures.plotting import (
    LIMIT_LINE,
    MARKERS,
    Figure,
    Json,
    axis,
    band,
    figure,
    limit_lines,
    line,
    output_axis,
    parameter_axis,
    position,
    text,
)
from patency.figures.progress import by_kind, marks
from patency.findings import Diagnostics, Prediction, SobolIndex
from patency.optimiser.insight import Insight
from patency.optimiser.space import Space
from patency.parameters import Design, Range, Value
from patency.replies import StudyView
from patency.trial import Trial

GRID = 41
MAX_SLICES = 12
MAX_BARS = 20
_DOTS = {"mode": "markers", "marker": {"color": "--warn", "size": 9}}
# Both leave the markers readable, on a light page and a dark one.
OUTPUT_COLOURS = [[0, "rgba(70,140,210,0.03)"], [1, "rgba(120,70,190,0.6)"]]
CHANCE_COLOURS = [
    [0, "rgba(220,110,60,0.45)"],
    [0.5, "rgba(160,160,160,0.05)"],
    [1, "rgba(50,170,110,0.35)"],
]


@dataclass(frozen=True)
class Through:
    """The models along lines and planes through one design."""

    study: StudyView
    insight: Insight
    space: Space
    centre: Design

    @classmethod
    def of(cls, study: StudyView, insight: Insight, centre: Design | None) -> Self:
        space = Space.of(study)
        return cls(study, insight, space, centre or space.middle)

    def values(self, name: str) -> list[Value]:
        """Across a parameter's range, on its own scale."""
        if (along := self.space.axes.get(name)) is None:
            return [self.centre[name]]
        return list(dict.fromkeys(map(along.decode, along.place(np.linspace(0, 1, GRID)).tolist())))

    def placed(self, name: str, values: Sequence[Value]) -> list[Value]:
        return [position(self.study.parameters[name], value) for value in values]


def surfaces(
    through: Through, output: str, names: Sequence[str], trials: Sequence[Trial]
) -> list[Figure]:
    """The output and the probability of feasibility, with the limit and the trials on top."""
    if len(names) < 2:
        return []
    x, y = names
    study, xs, ys = through.study, through.values(x), through.values(y)
    found = through.insight.predict([through.centre | {x: a, y: b} for b in ys for a in xs])
    shape = len(ys), len(xs)
    means = np.reshape([each.outputs[output].mean for each in found], shape)
    chances = np.reshape([each.probability_of_feasibility for each in found], shape)
    plane = {"x": through.placed(x, xs), "y": through.placed(y, ys)}
    smooth = all(isinstance(study.parameters[name], Range) for name in (x, y))

    def place(name: str) -> Any:
        return lambda trial: position(study.parameters[name], trial.parameters[name])

    on_top = marks(by_kind(study, trials), place(x), place(y))
    if smooth and (excess := _excess(study, found).reshape(shape)).min() < 0 < excess.max():
        level = {"start": 0, "end": 0, "size": 1, "coloring": "none"}
        edge = {"type": "contour", "z": excess.round(5).tolist(), "contours": level}
        look = {"line": LIMIT_LINE, "name": "limit", "showlegend": True, "hoverinfo": "skip"}
        on_top.insert(0, plane | edge | look)

    def drawn(title: str, z: Any, **look: Any) -> Figure:
        field = {
            "type": "heatmap",
            "z": z.tolist(),
            "zsmooth": "best" if smooth else False,
            "name": "",
        }
        bar = {
            "colorbar": {"thickness": 10, "outlinewidth": 0, "exponentformat": "power"}
            | look.pop("ticks", {})
        }
        across, up = (
            parameter_axis(name, study.parameters[name], showgrid=False) for name in (x, y)
        )
        return figure(title, [plane | field | bar | look, *on_top], across, up, 420)

    # Colour goes by rank, or one bad corner would wash out the good region.
    shares = np.linspace(0, 1, 6)
    ranks = np.searchsorted(np.sort(means, axis=None), means) / means.size
    ticks = {
        "tickvals": shares.tolist(),
        "ticktext": [f"{q:.3g}" for q in np.quantile(means, shares)],
    }
    hover = {"text": np.char.mod("%.4g", means).tolist(), "hovertemplate": "%{text}"}
    return [
        drawn(
            f"Predicted {output}",
            ranks.round(3),
            zmin=0,
            zmax=1,
            colorscale=OUTPUT_COLOURS,
            ticks=ticks,
            **hover,
        ),
        drawn(
            "Probability of feasibility",
            chances.round(3),
            zmin=0,
            zmax=1,
            colorscale=CHANCE_COLOURS,
        ),
    ]


def _excess(study: StudyView, found: Sequence[Prediction]) -> Floats:
    """Positive where a design is expected to fail or break a limit. Unlike the probability of
    that, it is smooth enough to draw a clean line from."""
    worst = np.array([0.5 - each.probability_of_success for each in found])
    for name, limit in study.constraints.items():
        past = np.array([limit.excess(each.outputs[name].mean) for each in found])
        worst = np.maximum(worst, np.tanh(past / (np.median(np.abs(past)) or 1.0)))
    return worst


def slice_along(through: Through, output: str, name: str) -> Figure:
    study, values = through.study, through.values(name)
    kind = study.parameters[name]
    *found, centre = through.insight.predict(
        [*(through.centre | {name: v} for v in values), through.centre]
    )
    x = through.placed(name, values)
    mean, low, high = zip(
        *((e.mean, e.low, e.high) for e in (p.outputs[output] for p in found)), strict=True
    )
    if isinstance(kind, Range):
        data = [band(x, low, high, "95%"), line(x, mean, "mean")]
    else:
        data = [_with_bars(x, mean, low, high) | {"name": "mean, 95%"}]
    unsafe = [
        m if p.probability_of_feasibility < 0.5 else None for m, p in zip(mean, found, strict=True)
    ]
    if set(unsafe) != {None}:
        marked = line(x, unsafe, "likely infeasible", "--warn", width=3)
        data.append(marked if isinstance(kind, Range) else marked | _DOTS)
    if study.best:
        here = {"x": [position(kind, through.centre[name])], "y": [centre.outputs[output].mean]}
        data.append(
            here
            | {"mode": "markers", "marker": MARKERS["best"], "showlegend": False, "name": "best"}
        )
    shapes = limit_lines(study.constraints.get(output))
    y = output_axis(output, [*low, *high])
    return figure(f"Along {name}", data, parameter_axis(name, kind), y, 290, shapes=shapes)


def sensitivity(indices: Mapping[str, SobolIndex]) -> Figure:
    names = sorted(indices, key=lambda name: indices[name].total)[-MAX_BARS:]
    bars = {"type": "bar", "orientation": "h", "y": list(map(text, names))}
    data = [
        bars
        | {
            "x": [indices[n].total for n in names],
            "name": "with interactions",
            "marker": {"color": "--accent"},
        },
        bars
        | {
            "x": [indices[n].first_order for n in names],
            "name": "alone",
            "marker": {"color": "--faint"},
        },
    ]
    x, height = axis("share of the variance", range=[0, 1]), max(340, 90 + 26 * len(names))
    return figure("Sensitivity (Sobol indices)", data, x, axis("", "category"), height)


def predicted_against_observed(output: str, checks: Diagnostics) -> Figure:
    columns = ((t.trial, t.observed, t.predicted, t.low, t.high) for t in checks.trials)
    numbers, observed, predicted, low, high = zip(*columns, strict=True)
    ends = min(observed), max(observed)
    points = {
        "customdata": numbers,
        "hovertemplate": "trial %{customdata}<br>%{x}, %{y}<extra></extra>",
    }
    data = [
        line(ends, ends, "", "--faint", width=1),
        _with_bars(observed, predicted, low, high) | points,
    ]
    x, y = (
        output_axis(f"{n} {output}", [*observed, *predicted]) for n in ("observed", "predicted")
    )
    return figure("Predicted against observed", data, x, y, showlegend=False)


def _with_bars(
    x: Sequence[Any], y: Sequence[float], low: Sequence[float], high: Sequence[float]
) -> Json:
    bars = {"array": np.subtract(high, y).tolist(), "arrayminus": np.subtract(y, low).tolist()}
    look = {"color": "--faint", "thickness": 1, "width": 0}
    return {
        "x": list(x),
        "y": list(y),
        "mode": "markers",
        "marker": MARKERS["feasible"],
        "error_y": bars | look,
    }
