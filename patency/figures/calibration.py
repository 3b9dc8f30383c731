"""Figures of an emulator of curves, and of a subject calibrated through it."""

import math
from collections.abc import Mapping
from itertools import starmap

from patency.figures.plotting import Figure, Json, axis, band, figure, line, thinned
from patency.findings import CurvesResult, Inferred

MAX_CORNER = 6
MAX_POINTS = 1_000
PALETTE = ("--accent", "--warn", "--good", "--bad", "--faint", "--ink")


def validation(result: CurvesResult) -> list[Figure]:
    figures, t, across = [], result.times, axis(result.clock or "index")
    for name, checks in result.signals.items():
        worst = [
            line(t, checks.worst_run, "simulated", "--ink"),
            line(t, checks.worst_predicted, "emulated", dash="dash"),
        ]
        ranked = sorted(checks.total_indices.items(), key=lambda each: -sum(each[1]))
        indices = [
            line(t, values, each, colour)
            for (each, values), colour in zip(ranked, PALETTE, strict=False)
        ]
        figures += [
            figure(
                f"Left-out error in {name}",
                [line(t, checks.rms_error, "")],
                across,
                axis("root mean square", rangemode="tozero"),
                290,
            ),
            figure("The worst run, predicted from the others", worst, across, axis(name), 290),
            figure(
                f"What moves {name}",
                indices,
                across,
                axis("total Sobol index", rangemode="tozero"),
                290,
            ),
        ]
    return figures


def fits(result: CurvesResult) -> list[Figure]:
    figures = []
    signals = result.subject.signals if result.subject else {}
    for name, fit in sorted(signals.items(), key=lambda each: not each[1].observed):
        data = [
            band(result.times, fit.low, fit.high, "95%"),
            line(result.times, fit.median, "median"),
        ]
        if result.subject and fit.observed:
            x, y = (
                list(thinned(each, MAX_POINTS))
                for each in (result.subject.observed_times, fit.observed)
            )
            data.insert(
                0,
                {
                    "x": x,
                    "y": y,
                    "name": "observed",
                    "mode": "markers",
                    "marker": {"color": "--faint", "size": 3},
                },
            )
        title = (
            f"The fit to {name}" if fit.observed else f"Predicted {name}, which was not observed"
        )
        figures.append(figure(title, data, axis(result.clock or "index"), axis(name)))
    return figures


def corner(parameters: Mapping[str, Inferred]) -> Figure:
    """Each parameter's posterior on the diagonal, and each pair's below it."""
    parameters = dict(starmap(_on_its_scale, parameters.items()))
    names = list(parameters)[:MAX_CORNER]
    data: list[Json] = []
    axes: Json = {}
    for row, up in enumerate(names):
        for column, across in enumerate(names[: row + 1]):
            n = len(axes) // 2 + 1
            x, y = ("x", "y") if n == 1 else (f"x{n}", f"y{n}")
            at = {
                "xaxis": x,
                "yaxis": y,
                "x": parameters[across].samples,
                "hoverinfo": "skip",
                "showlegend": False,
            }
            if row == column:
                data.append(
                    at | {"type": "histogram", "nbinsx": 24, "marker": {"color": "--accent"}}
                )
            else:
                dots = {"color": "--accent", "size": 3, "opacity": 0.4}
                data.append(at | {"y": parameters[up].samples, "mode": "markers", "marker": dots})
                estimate = {
                    "x": [parameters[across].estimate],
                    "y": [parameters[up].estimate],
                    "showlegend": n == 2,
                }
                look = {
                    "name": "least squares",
                    "mode": "markers",
                    "marker": {"color": "--bad", "symbol": "x", "size": 8},
                }
                data.append(at | estimate | look)
            last, first = row == len(names) - 1, column == 0 < row
            # A column shares the axis of its first panel, the one on the diagonal.
            top = column * (column + 3) // 2 + 1
            shared = {"matches": "x" if top == 1 else f"x{top}"} if row > column else {}
            axes[f"xaxis{x[1:]}"] = axis(
                across * last,
                domain=_share(column, len(names)),
                anchor=y,
                showticklabels=last,
                nticks=5,
                **shared,
            )
            axes[f"yaxis{y[1:]}"] = axis(
                up * first,
                domain=_share(len(names) - 1 - row, len(names)),
                anchor=x,
                showticklabels=first,
                nticks=5,
            )
    return figure("The posterior", data, {}, {}, 140 + 140 * len(names), **axes)


def _on_its_scale(name: str, found: Inferred) -> tuple[str, Inferred]:
    """Plotly cannot bin on a log axis."""
    if not found.log:
        return name, found
    logs = {"samples": list(map(math.log10, found.samples)), "estimate": math.log10(found.estimate)}
    return f"log₁₀ {name}", found.model_copy(update=logs)


def _share(index: int, count: int) -> list[float]:
    return [(index + 0.03) / count, (index + 0.97) / count]
