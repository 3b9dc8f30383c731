"""Metropolis–Hastings in the unit cube, with all the chains stepping together."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from patency.emulator.arrays import Floats
from patency.optimiser.calibration.proposal import Proposal

INDEPENDENT_SHARE = 0.8
BATCH = 8  # steps

LogDensity = Callable[[Floats], Floats]
"""Points (m, d) within the cube → (m,)."""


class State(NamedTuple):
    points: Floats
    densities: Floats


def evaluate(target: LogDensity, points: Floats) -> State:
    densities = np.full(points.shape[:-1], -np.inf)
    if (inside := np.all((points >= 0) & (points <= 1), axis=-1)).any():
        densities[inside] = target(points[inside])
    return State(points, densities)


def decide(
    state: State, moved: State, correction: Floats | float, rng: np.random.Generator
) -> State:
    gain = moved.densities - state.densities + correction
    accepted = gain > -rng.exponential(size=len(gain))
    return State(
        np.where(accepted[:, None], moved.points, state.points),
        np.where(accepted, moved.densities, state.densities),
    )


def metropolis(
    points: Floats, proposal: Proposal, target: LogDensity, rng: np.random.Generator
) -> Iterator[Floats]:
    """Each step's points, (chains, d). A step is at random a fresh draw or a shift, so any number
    of them is reversible. Fresh draws do not depend on the chains, and are evaluated in bulk."""
    state, count = evaluate(target, points), len(points)
    while True:
        independent = rng.random(BATCH) < INDEPENDENT_SHARE
        drawn = proposal.draw(int(independent.sum() * count), rng).reshape(-1, *points.shape)
        fresh = map(State, *evaluate(target, drawn))
        for leap in independent:
            if leap:
                moved = next(fresh)
                back, forth = proposal.log_density(np.vstack([state.points, moved.points])).reshape(
                    2, -1
                )
                state = decide(state, moved, back - forth, rng)
            else:
                moved = evaluate(target, state.points + proposal.shifts(count, rng))
                state = decide(state, moved, 0.0, rng)
            yield state.points


def take(chain: Iterator[Floats], steps: int) -> Floats:
    """(chains, steps, d)"""
    return np.stack([next(chain) for _ in range(steps)], axis=1)


def delayed_acceptance(
    points: Floats,
    proposal: Proposal,
    cheap: LogDensity,
    exact: LogDensity,
    rng: np.random.Generator,
) -> Iterator[Floats]:
    """Steps on the exact density, which is evaluated once in each at most.

    A short chain on the cheap density proposes each move. It is reversible with respect to that
    density, so the move is accepted by the ratio of exact to cheap (Christen and Fox, 2005).
    """

    def ratio(points: Floats) -> Floats:
        return exact(points) - cheap(points)

    state = evaluate(ratio, points)
    while True:
        moved = take(metropolis(state.points, proposal, cheap, rng), BATCH)[:, -1]
        moved[np.all(moved == state.points, axis=1)] = np.nan  # outside, so it costs nothing
        state = decide(state, evaluate(ratio, moved), 0.0, rng)
        yield state.points
