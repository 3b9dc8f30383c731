"""The `auto` method: expected improvement × the probabilities of feasibility and of success."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from patency.emulator.arrays import Floats
from patency.optimiser.acquisition import (
    Acquisition,
    Boundary,
    JointTerm,
    Term,
    log_expected_improvement,
)
from patency.optimiser.front import non_dominated
from patency.optimiser.history import History
from patency.optimiser.hypervolume import HypervolumeGain
from patency.optimiser.search import climb, maximise, survey
from patency.optimiser.spacing import Taken
from patency.optimiser.surrogate import (
    MAX_REGRESSION_POINTS,
    Modelling,
    Stored,
    Surrogate,
    fit_kernels,
)

# Gains, as shares of the spread of the warped objective.
LEAST_GAIN = 1e-6  # a smaller one does not count, or a basin would be polished for ever
SLIGHT_GAIN = 1e-3
LARGE_GAIN = 3e-2

NEAR = 3e-3  # each trial this near the best one doubles the least gain, up to a slight one
DOUBT = 4.0  # widens the classifier's variance: a pocket of success may hide among failures

REFERENCE_MARGIN = 0.3  # how far past the ends of a front volume counts, as a share of its extent
MAX_ANCHORS = 30


class _Offer(NamedTuple):
    point: Floats | None
    gain: float
    """What is expected of it, its chances included."""
    negligible: bool
    repeats: bool
    """Whether it lies next to an earlier trial."""

    @property
    def worthless(self) -> bool:
        return self.negligible and self.repeats


class Auto:
    modelling = Modelling(tilted=True)

    def fit(self, history: History, previous: Stored) -> dict[str, Any]:
        return fit_kernels(history, self.modelling, previous)

    def condition(self, history: History, kernels: Stored, initial: int) -> partial[Floats | None]:
        return partial(suggest, Surrogate.of(history, self.modelling, kernels))


def suggest(surrogate: Surrogate, taken: Taken, rng: np.random.Generator) -> Floats | None:
    surrogate = surrogate.believing(taken.pending)
    history, objective = surrogate.history, surrogate.objective.process
    feasibility, success = surrogate.feasibility(), surrogate.success()
    allowed = feasibility + success
    # The objective stays unknown where runs fail, so its promise there would outweigh any
    # probability. The search is therefore held to where success is more likely than not.
    chances = feasibility.unbounded + success

    # Optima tend to lie on a limit, on a ridge too thin for scattered points to find.
    best = history.space.snap(history.points[history.ranking[:1]])[0]
    descent = Boundary(objective, 0.0, -1e4 / math.sqrt(objective.variance))
    summit = climb(descent.margin_with_gradient, allowed.boundaries, best, history.space)
    anchors = np.array([best, summit])

    incumbent = surrogate.incumbent(taken.pending)
    if incumbent is None:
        return maximise(chances, anchors, taken, rng)
    if len(history.objectives) > 1:
        gain, front = _hypervolume_gain(surrogate, taken.pending[allowed.admits(taken.pending)])
        anchors = np.vstack([anchors, history.space.snap(rng.permutation(front)[:MAX_ANCHORS])])
        return maximise(gain + chances, anchors, taken, rng)

    crowd = int(np.sum(history.space.clearance(history.points, best[None]) < NEAR))
    least_gain = min(LEAST_GAIN * 2.0 ** min(crowd, 20), SLIGHT_GAIN)
    search = _Improvement(surrogate, incumbent, least_gain, anchors, taken, rng)

    offer = search(least_gain, allowed)
    # Staying where designs are probably allowed hides any basin beyond, so as this one runs out
    # the limits, and then the failing regions, may be entered for a large gain.
    if offer.gain < LARGE_GAIN and (feasibility.boundaries or offer.worthless):
        venture = search(LARGE_GAIN, chances)
        if venture.gain > offer.gain or offer.worthless:
            offer = venture
    # Most of those fail, so every third trial still goes to what the basin has left to give.
    its_turn = len(taken.used) % 3 or offer.negligible
    if offer.gain < SLIGHT_GAIN and surrogate.latent and its_turn:
        venture = search(LARGE_GAIN, (feasibility + surrogate.success(DOUBT)).unbounded)
        if venture.gain > SLIGHT_GAIN:
            offer = venture
    # Models that expect nothing anywhere are right or too sure, and only new ground can tell.
    return survey(allowed, taken, rng) if offer.worthless else offer.point


@dataclass(frozen=True)
class _Improvement:
    """Searches for the design that is expected to beat the incumbent by the most."""

    surrogate: Surrogate
    incumbent: float
    least_gain: float
    anchors: Floats
    taken: Taken
    rng: np.random.Generator

    @cached_property
    def _spread(self) -> float:
        objective = self.surrogate.objective.process
        return float(objective.predict_mean(objective.inputs).std()) or math.sqrt(
            objective.variance
        )

    def __call__(self, margin: float, chances: Acquisition) -> _Offer:
        """Only what lies past the `margin` counts."""
        score = partial(log_expected_improvement, target=self.incumbent - margin * self._spread)
        acquisition = Acquisition([Term(self.surrogate.objective.process, score)]) + chances
        if (point := maximise(acquisition, self.anchors, self.taken, self.rng)) is None:
            return _Offer(None, 0, negligible=True, repeats=True)
        gain = math.exp(acquisition(point[None])[0]) / self._spread
        clearance = self.taken.space.clearance(point[None], self.taken.used)[0]
        return _Offer(point, gain, gain < self.least_gain / 10, clearance < NEAR)


def _hypervolume_gain(surrogate: Surrogate, hopeful: Floats) -> tuple[Acquisition, Floats]:
    """The gain over the front of the feasible trials and `hopeful` points, and its points."""
    history = surrogate.history
    models = [surrogate.outputs[name] for name in history.objectives]
    rows = history.ranking[history.feasible[history.ranking]][:MAX_REGRESSION_POINTS]
    points = np.vstack([history.points[rows], hopeful])
    if not len(points):  # every trial is outside bounds that have since moved
        points = history.space.snap(history.points[history.ranking[:1]])
    costs = np.column_stack([m.warp.inverse(m.process.predict_mean(points)) for m in models])
    front = non_dominated(costs)
    # A front of one or two points has no extent to speak of, so the data's stands in.
    breadth = np.ptp(np.nanpercentile(history.costs, [25, 75], axis=0), axis=0) / len(front)
    extent = np.maximum(np.ptp(costs[front], axis=0), breadth)
    worst = costs[front].max(axis=0)
    reference = worst + np.maximum(REFERENCE_MARGIN * extent, 1e-9 * np.abs(worst) + 1e-100)
    gain = HypervolumeGain.over(costs[front], reference, [model.warp for model in models])
    return Acquisition([JointTerm([model.process for model in models], gain)]), points[front]
