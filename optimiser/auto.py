"""The `auto` method: expected improvement × the probabilities of feasibility and of success."""

import math
from functools import partial
from typing import Any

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
from patency.optimiser.search import climb, maximise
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
RESOLVED_GAIN = 1e-3  # when no more than this is expected, look for another basin
VENTURE_GAIN = 3e-2  # what another basin must offer
LEAST_VENTURE = 1e-3  # and what must be expected of it, given the chance of failing

REFERENCE_MARGIN = 0.3  # how far past the ends of a front volume counts, as a share of its extent
MAX_ANCHORS = 30


class Auto:
    modelling = Modelling()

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

    spread = float(objective.predict_mean(objective.inputs).std()) or math.sqrt(objective.variance)

    def improvement(gain: float) -> Acquisition:
        score = partial(log_expected_improvement, target=incumbent - gain * spread)
        return Acquisition([Term(objective, score)])

    def promise(acquisition: Acquisition, point: Floats | None) -> float:
        return 0.0 if point is None else math.exp(acquisition(point[None])[0]) / spread

    careful = improvement(LEAST_GAIN) + chances
    point = maximise(careful, anchors, taken, rng)
    expected = promise(careful, point)
    if expected > RESOLVED_GAIN or not surrogate.latent:
        return point

    # That hold hides any basin beyond a failing region, so it is lifted for a large gain.
    bold = improvement(VENTURE_GAIN) + chances.unbounded
    venture = maximise(bold, anchors, taken, rng)
    return venture if promise(bold, venture) > max(expected, LEAST_VENTURE) else point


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
