"""Figures of what has been run. Only the study's own recommendation is ever marked as best."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from itertools import combinations
from typing import Any

from patency.figures.plotting import (
    MARKERS,
    Figure,
    Json,
    axis,
    figure,
    limit_lines,
    line,
    output_axis,
    text,
    thinned,
)
from patency.parameters import Fixed, Range, Value
from patency.replies import StudyView
from patency.service.overview import Span
from patency.trial import Trial, TrialState
from patency.wording import result_of

MAX_MARKS = 600  # of each kind
MAX_LINES = 150
MAX_AXES = 14
ENDING_COLOURS = {"complete": "--accent", "running": "--good", "failed": "--bad", "lost": "--warn"}

Kinds = dict[str, Sequence[Trial]]


def by_kind(study: StudyView, trials: Sequence[Trial]) -> Kinds:
    """The finished trials, in the order in which to draw them."""
    groups = defaultdict(list)
    for trial in trials:
        groups[result_of(study, trial)].append(trial)
    return {kind: groups[kind] for kind in MARKERS if groups[kind]}


def marks(kinds: Kinds, x: Callable[[Trial], Any], y: Callable[[Trial], Any]) -> list[Json]:
    traces = []
    for kind, trials in kinds.items():
        shown = thinned(trials, MAX_MARKS)
        name = kind if len(shown) == len(trials) else f"{kind} ({len(shown)} of {len(trials):,})"
        points = {
            "x": list(map(x, shown)),
            "y": list(map(y, shown)),
            "customdata": [t.number for t in shown],
        }
        hover = "trial %{customdata}<br>%{x}, %{y}<extra></extra>"
        traces.append(
            points
            | {"name": name, "mode": "markers", "marker": MARKERS[kind], "hovertemplate": hover}
        )
    return traces


def _output(name: str) -> Callable[[Trial], Any]:
    return lambda trial: (trial.outputs or {}).get(name)


def best_so_far(study: StudyView, trials: Sequence[Trial]) -> list[Figure]:
    """For each objective. Failed trials have no value, and get a lane of their own."""
    kinds = by_kind(study, trials)
    if not kinds:
        return []
    failed = {"failed": kinds.pop("failed")} if "failed" in kinds else {}
    eligible = [t for k in ("feasible", "best", "on the front") for t in kinds.get(k, ())]
    eligible.sort(key=lambda trial: trial.number)
    figures = []
    for name, sign in study.objective.signs.items():
        value, steps = _output(name), list[tuple[int, float]]()
        for trial in eligible:
            if not steps or sign * value(trial) < sign * steps[-1][1]:
                steps.append((trial.number, value(trial)))
        data = marks(kinds, lambda trial: trial.number, value)
        if steps:
            numbers, values = zip(*steps, (trials[-1].number, steps[-1][1]), strict=True)
            label = "luckiest so far" if name in study.model.noisy else "best feasible so far"
            data.insert(0, line(numbers, values, label, "--good", shape="hv"))
        y = output_axis(name, (v for trace in data for v in trace["y"]))
        data += (
            each | {"yaxis": "y2"} for each in marks(failed, lambda t: t.number, lambda _: "failed")
        )
        lane = {"yaxis2": axis("", "category", domain=[0.93, 1], showgrid=False)} if failed else {}
        y["domain"] = [0, 0.9 if failed else 1]
        shapes = limit_lines(study.constraints.get(name))
        figures.append(
            figure(f"Progress in {name}", data, axis("trial"), y, 380, shapes=shapes, **lane)
        )
    return figures


def pareto_fronts(study: StudyView, trials: Sequence[Trial]) -> list[Figure]:
    """For each pair of objectives."""
    kinds = by_kind(
        study, [t for t in trials if t.state is TrialState.COMPLETE and study.is_pareto]
    )
    figures = []
    for a, b in combinations(study.objective.signs if kinds else (), 2):
        data = marks(kinds, _output(a), _output(b))
        x, y = (output_axis(n, (v for t in data for v in t[at])) for n, at in ((a, "x"), (b, "y")))
        shapes = limit_lines(study.constraints.get(a), "x") + limit_lines(study.constraints.get(b))
        figures.append(figure(f"Pareto front: {b} against {a}", data, x, y, 400, shapes=shapes))
    return figures


def parallel_coordinates(study: StudyView, trials: Sequence[Trial]) -> Figure | None:
    """As plain lines, which unlike Plotly's own need no graphics card."""
    kinds = {kind: thinned(each, MAX_LINES) for kind, each in by_kind(study, trials).items()}
    if not kinds:
        return None
    varying = [name for name, kind in study.parameters.items() if not isinstance(kind, Fixed)]
    outputs = study.needed_outputs[: MAX_AXES // 2]
    names = [*varying[: MAX_AXES - len(outputs)], *outputs]
    rows = {
        t.number: {**(t.outputs or {}), **t.parameters} for each in kinds.values() for t in each
    }
    scales = [_scale(study, name, [row.get(name) for row in rows.values()]) for name in names]

    data = []
    for kind, shown in kinds.items():
        heights = [
            [*(s.get(rows[t.number].get(n)) for n, s in zip(names, scales, strict=True)), None]
            for t in shown
        ]
        chosen = kind in ("best", "on the front")
        trace = line(
            [*range(len(names)), None] * len(shown),
            [h for each in heights for h in each],
            kind,
            MARKERS[kind]["color"],
            width=3 if kind == "best" else 1.2,
        )
        data.append(trace | {"opacity": 1 if chosen else 0.35, "hoverinfo": "skip"})
    labels = [
        {
            "x": column,
            "y": height,
            "text": _short(value),
            "showarrow": False,
            "font": {"size": 10},
            "bgcolor": "--card",
            "yshift": 10 if height == 1 else -10 if height == 0 else 0,
        }
        for column, scale in enumerate(scales)
        for value, height in scale.items()
        if height in (0, 1) or len(scale) <= 6
    ]
    x = axis(
        "",
        tickvals=list(range(len(names))),
        ticktext=list(map(text, names)),
        gridcolor="--faint",
        range=[-0.3, len(names) - 0.7],
    )
    return figure(
        "Parallel coordinates",
        data,
        x,
        {"visible": False, "range": [-0.1, 1.1]},
        380,
        annotations=labels,
    )


def _short(value: Value | None) -> str:
    return f"{value:.3g}" if isinstance(value, float) else text(value)


def _scale(study: StudyView, name: str, values: list[Any]) -> dict[Value | None, float]:
    """Each value's height on its axis, from 0 to 1."""
    known = list(dict.fromkeys(value for value in values if value is not None))
    kind = study.parameters.get(name)
    if kind is None or isinstance(kind, Range):
        logged = kind.log if kind else output_axis(name, known)["type"] == "log"
        known = [v for v in known if not isinstance(v, str) and (v > 0 or not logged)]
        places = [math.log(value) if logged else value / 2 for value in known]
    else:
        places = list(range(len(known)))
    low, high = min(places, default=0), max(places, default=0)
    return {
        v: (at - low) / (high - low) if high > low else 0.5
        for v, at in zip(known, places, strict=True)
    }


def timeline(spans: Sequence[Span]) -> Figure | None:
    """A lane for each run at once on each worker."""
    if not spans:
        return None
    free_at: dict[str, list[float]] = defaultdict(list)
    bars = defaultdict(list)
    for span in sorted(spans, key=lambda span: span.start):
        ends = free_at[who := span.worker or "clients"]
        lane = next((n for n, end in enumerate(ends) if end <= span.start), len(ends))
        ends[lane : lane + 1] = [span.end]
        bars[span.ending].append((span, f"{text(who)} · {lane + 1}"))
    data = [
        {
            "type": "bar",
            "orientation": "h",
            "name": ending,
            "base": [datetime.fromtimestamp(span.start, UTC).isoformat() for span, _ in each],
            "x": [1000 * (span.end - span.start) for span, _ in each],
            "y": [lane for _, lane in each],
            "customdata": [span.number for span, _ in each],
            "hovertemplate": "trial %{customdata}<extra></extra>",
            "marker": {
                "color": ENDING_COLOURS.get(ending, "--faint"),
                "line": {"color": "--card", "width": 0.5},
            },
        }
        for ending, each in bars.items()
    ]
    height = min(130 + 24 * sum(map(len, free_at.values())), 700)
    y = axis("", "category", categoryorder="category descending")
    return figure(
        "The latest trials, by worker",
        data,
        axis("UTC", "date"),
        y,
        height,
        barmode="overlay",
        showlegend=True,
    )
