"""Maximising an acquisition: score many candidates at once, then climb from the best few."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize

from patency.emulator.arrays import Flags, Floats, Indices
from patency.optimiser.acquisition import Acquisition, Boundary
from patency.optimiser.space import Space
from patency.optimiser.spacing import Taken

SCATTERED = 400
NEARBY = 300
CLIMBS = 3
CLIMB_SEPARATION = 0.1
MAX_STEPS = 25
INSIDE = 1e-9  # SLSQP ends on either side of a boundary, so it aims this far within

Smooth = Callable[[Floats], tuple[float, Floats]]
"""A point (d,) → a value and its gradient (d,)."""


def maximise(
    acquisition: Acquisition, anchors: Floats, taken: Taken, rng: np.random.Generator
) -> Floats | None:
    """The best point found that is not taken, if any. Anchors (a, d) are promising places."""
    space = taken.space
    scattered = space.place(rng.random((SCATTERED, space.free)))
    # Half go to the faces of the box, where optima often lie and uniform points never do.
    to_face = space.ordered & (rng.random(scattered.shape) < 0.4)
    to_face[::2] = False
    scattered = space.snap(np.where(to_face, scattered.round(), scattered))
    points = np.vstack([anchors, scattered, _around(anchors, NEARBY, space, rng)])
    points = points[_order(acquisition, points, taken)]

    peaks: list[Floats] = []
    rest = points
    while len(rest) and len(peaks) < CLIMBS:
        peaks.append(climb(acquisition.with_gradient, acquisition.boundaries, rest[0], space))
        rest = rest[space.clearance(rest, np.array([rest[0], peaks[-1]])) > CLIMB_SEPARATION]
    if not peaks:
        return None

    # A peak may be taken, or a step in a discrete column away from a better one.
    summits = np.array(peaks)
    points = np.vstack([summits, points[:50], _around(summits, NEARBY // 3, space, rng)])
    ranked = points[_order(acquisition, points, taken)]
    return next((point for point in ranked if not taken.repeats(point)), None)


def survey(chances: Acquisition, taken: Taken, rng: np.random.Generator) -> Floats | None:
    """A point in the widest gap between trials, among those that the chances favour."""
    space = taken.space
    points = space.place(rng.random((SCATTERED, space.free)))
    points = points[taken.leaves_room(points)]
    worth = space.clearance(points, taken.used) * np.exp(chances(points))
    return next((point for point in points[np.argsort(-worth)] if not taken.repeats(point)), None)


def climb(height: Smooth, boundaries: Sequence[Boundary], start: Floats, space: Space) -> Floats:
    """An allowed point at a local maximum of `height` within the boundaries."""
    point = _slide(height, boundaries, start, space.ordered)
    snapped = space.snap(point[None])[0]
    if np.array_equal(snapped, point):
        return point
    # Rounding the integers has moved the best values of the other columns.
    return _slide(height, boundaries, snapped, space.continuous)


def _slide(height: Smooth, boundaries: Sequence[Boundary], start: Floats, columns: Flags) -> Floats:
    """Sequential quadratic programming in the flagged columns."""
    if not columns.any():
        return start
    # SLSQP's first step is the gradient, which may be 1e8 beside a limit. These units tame it.
    unit = 0.1 / max(float(np.linalg.norm(height(start)[1][columns])), 1.0) ** 0.5

    def point_at(position: Floats) -> Floats:
        point = start.copy()
        point[columns] += unit * position
        return point

    def loss(position: Floats) -> tuple[float, Floats]:
        value, gradient = height(point_at(position))
        return -value, -unit * gradient[columns]

    @lru_cache(maxsize=1)
    def margins(position: bytes) -> tuple[Floats, Floats]:
        point = point_at(np.frombuffer(position))
        values, gradients = zip(*(b.margin_with_gradient(point) for b in boundaries), strict=True)
        return np.array(values) - INSIDE, unit * np.array(gradients)[:, columns]

    within: Any = {
        "type": "ineq",
        "fun": lambda position: margins(position.tobytes())[0],
        "jac": lambda position: margins(position.tobytes())[1],
    }
    result = minimize(
        loss,
        np.zeros(columns.sum()),
        jac=True,
        method="SLSQP",
        bounds=Bounds(-start[columns] / unit, (1 - start[columns]) / unit),
        constraints=[within] if boundaries else [],
        options={"maxiter": MAX_STEPS, "ftol": 1e-4},
    )
    point = point_at(result.x)
    point[columns] = point[columns].clip(0, 1)
    return point if np.isfinite(point).all() else start


def _around(centres: Floats, count: int, space: Space, rng: np.random.Generator) -> Floats:
    """Allowed points near the centres, at distances spread evenly over five decades."""
    points = centres[np.arange(count) % len(centres)]
    steps = 10 ** rng.uniform(-5.5, -0.5, (count, 1)) * rng.standard_normal(points.shape)
    # A coordinate on a bound is usually there for a reason, so it mostly stays.
    stays = ((points == 0) | (points == 1)) & (rng.random(points.shape) < 0.7)
    points = np.where(space.ordered & ~stays, points + steps, points)
    discrete = ~space.continuous
    if discrete.any():
        redrawn = discrete & (rng.random(points.shape) < 0.5 / discrete.sum())
        points = np.where(redrawn, space.place(rng.random((count, space.free))), points)
    return space.snap(points)


def _order(acquisition: Acquisition, points: Floats, taken: Taken) -> Indices:
    """The rows that have room, best first, with those outside a boundary after all the rest."""
    order = np.lexsort((-acquisition(points), ~acquisition.admits(points)))
    return order[taken.leaves_room(points)[order]]
