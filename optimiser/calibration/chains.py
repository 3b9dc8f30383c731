"""Metropolis–Hastings in the unit cube, with all the chains stepping together."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from patency.emulator.arrays import Floats

DEGREES = 4  # of freedom in the independent proposal, whose tails must outlast the target's
INDEPENDENT_SHARE = 0.5

LogDensity = Callable[[Floats], Floats]
"""Points (m, d) within the cube → (m,)."""


class State(NamedTuple):
    points: Floats
    densities: Floats


@dataclass(frozen=True)
class Proposal:
    """Made from earlier draws, and then held fixed, so that the chains stay reversible.

    Half the moves are fresh draws from a Student t fitted to those. The rest add the difference
    between two of them, at any scale: that follows a curved ridge, and hops between modes.
    """

    earlier: Floats
    mean: Floats
    root: Floats
    inverse_root: Floats

    @classmethod
    def like(cls, earlier: Floats) -> Self:
        covariance = np.atleast_2d(np.cov(earlier.T))
        floor = 1e-10 * covariance.diagonal() + 1e-24
        root = np.asarray(np.linalg.cholesky(covariance + np.diag(floor)).T, float)
        return cls(earlier, earlier.mean(axis=0), root, np.asarray(np.linalg.inv(root), float))

    def _log_density(self, points: Floats) -> Floats:
        distances = np.sum(((points - self.mean) @ self.inverse_root) ** 2, axis=1)
        return np.asarray(-(DEGREES + points.shape[1]) / 2 * np.log1p(distances / DEGREES))

    def step(self, state: State, target: LogDensity, rng: np.random.Generator) -> State:
        chains, d = state.points.shape
        if rng.random() < INDEPENDENT_SHARE:
            widths = np.sqrt(DEGREES / rng.chisquare(DEGREES, (chains, 1)))
            moved = self.mean + widths * rng.standard_normal((chains, d)) @ self.root
            return decide(
                state,
                moved,
                target,
                self._log_density(state.points) - self._log_density(moved),
                rng,
            )
        a, b = self.earlier[rng.integers(len(self.earlier), size=(2, chains))]
        scales = np.minimum(10 ** rng.uniform(-1.2, 0.4, (chains, 1)), 1)
        return decide(state, state.points + scales * (a - b), target, 0.0, rng)


def decide(
    state: State,
    moved: Floats,
    target: LogDensity,
    correction: Floats | float,
    rng: np.random.Generator,
) -> State:
    densities = np.full(len(moved), -np.inf)
    if (inside := np.all((moved >= 0) & (moved <= 1), axis=1)).any():
        densities[inside] = target(moved[inside])
    accepted = densities - state.densities + correction > -rng.exponential(size=len(moved))
    return State(
        np.where(accepted[:, None], moved, state.points),
        np.where(accepted, densities, state.densities),
    )


def run(
    state: State, proposal: Proposal, target: LogDensity, steps: int, rng: np.random.Generator
) -> tuple[State, Floats]:
    """The last state, and the draws (chains, steps, d)."""
    draws = []
    for _ in range(steps):
        state = proposal.step(state, target, rng)
        draws.append(state.points)
    return state, np.stack(draws, axis=1)


def delayed_acceptance(
    state: State,
    proposal: Proposal,
    cheap: LogDensity,
    exact: LogDensity,
    steps: int,
    rng: np.random.Generator,
    stride: int = 12,
) -> Floats:
    """Draws (chains, steps, d) from the exact density, which is evaluated once a step at most.

    A short chain on the cheap density proposes each move. It is reversible with respect to that
    density, so the move is accepted by the ratio of exact to cheap (Christen and Fox, 2005).
    """
    ratios = State(state.points, exact(state.points) - state.densities)
    draws = []
    for _ in range(steps):
        here = cheap(ratios.points)
        moved, _ = run(State(ratios.points, here), proposal, cheap, stride, rng)
        stayed = np.all(moved.points == ratios.points, axis=1, keepdims=True)
        elsewhere = np.where(stayed, np.nan, moved.points)  # NaN is outside, and costs nothing
        ratios = decide(ratios, elsewhere, lambda points: exact(points) - cheap(points), 0.0, rng)
        draws.append(ratios.points)
    return np.stack(draws, axis=1)
