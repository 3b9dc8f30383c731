"""The `auto` method: expected improvement × the probabilities of feasibility and of success."""

import math
from functools import partial

import numpy as np

from patency.emulator.arrays import Floats
from patency.emulator.process import GaussianProcess
from patency.optimiser.acquisition import (
    Acquisition,
    Boundary,
    Term,
    log_expected_improvement,
    log_probability_within,
)
from patency.optimiser.history import History
from patency.optimiser.search import climb, maximise
from patency.optimiser.spacing import Taken
from patency.optimiser.surrogate import Surrogate

MAX_BELIEVED = 128

# Gains, as shares of the spread of the warped objective.
LEAST_GAIN = 1e-6  # a smaller one does not count, or a basin would be polished for ever
RESOLVED_GAIN = 1e-3  # when no more than this is expected, look for another basin
VENTURE_GAIN = 3e-2  # what another basin must offer
LEAST_VENTURE = 1e-3  # and what must be expected of it, given the chance of failing


def suggest(
    history: History, surrogate: Surrogate, taken: Taken, rng: np.random.Generator
) -> Floats | None:
    """The next point to try; None if the search met no point that is still free."""
    pending = taken.pending[-MAX_BELIEVED:]
    surrogate = surrogate.believing(pending)
    objective = surrogate.outputs[history.objective].process
    feasibility, success = _feasibility(history, surrogate), _success(surrogate.success)
    boundaries = [*feasibility.boundaries, *success.boundaries]
    chances = [*feasibility.terms, *success.terms]

    # Optima tend to lie on a limit, on a ridge too thin for scattered points to find.
    best = history.space.snap(history.points[history.ranking()[:1]])[0]
    descent = Boundary(objective, 0.0, -1e4 / math.sqrt(objective.variance))
    anchors = np.array([best, climb(descent.margin_with_gradient, boundaries, best, history.space)])

    incumbent = _incumbent(history, objective, pending, boundaries)
    if incumbent is None:
        return maximise(Acquisition(chances, success.boundaries), anchors, taken, rng)
    spread = float(objective.predict(objective.inputs)[0].std()) or math.sqrt(objective.variance)

    def improvement(gain: float) -> tuple[GaussianProcess, Term]:
        return objective, partial(log_expected_improvement, target=incumbent - gain * spread)

    def promise(acquisition: Acquisition, point: Floats | None) -> float:
        return 0.0 if point is None else math.exp(acquisition(point[None])[0]) / spread

    # The objective stays unknown where runs fail, so its promise there would outweigh any
    # probability. The search is therefore held to where success is more likely than not.
    careful = Acquisition([improvement(LEAST_GAIN), *chances], success.boundaries)
    point = maximise(careful, anchors, taken, rng)
    expected = promise(careful, point)
    if expected > RESOLVED_GAIN or not surrogate.success:
        return point

    # That hold hides any basin beyond a failing region, so it is lifted for a large gain.
    bold = Acquisition([improvement(VENTURE_GAIN), *chances])
    venture = maximise(bold, anchors, taken, rng)
    return venture if promise(bold, venture) > max(expected, LEAST_VENTURE) else point


def _feasibility(history: History, surrogate: Surrogate) -> Acquisition:
    """The log probability of meeting every limit, and where the models' means meet them."""
    terms: list[tuple[GaussianProcess, Term]] = []
    boundaries: list[Boundary] = []
    for name, output in history.outputs.items():
        if output.limits:
            model = surrogate.outputs[name]
            low, high = model.warp(np.array([output.low, output.high])).tolist()
            terms.append((model.process, partial(log_probability_within, low=low, high=high)))
            ends = ((low, 1.0), (high, -1.0))
            boundaries += [Boundary(model.process, *end) for end in ends if math.isfinite(end[0])]
    return Acquisition(terms, boundaries)


def _success(latent: GaussianProcess | None) -> Acquisition:
    """The log probability that a run gives a result, and where that is more likely than not."""
    if latent is None:
        return Acquisition([])
    positive = partial(log_probability_within, low=0.0, high=math.inf)
    return Acquisition([(latent, positive)], [Boundary(latent, 0.0, 1.0)])


def _incumbent(
    history: History, objective: GaussianProcess, pending: Floats, boundaries: list[Boundary]
) -> float | None:
    """The warped objective to beat, counting on the pending points that look feasible.

    None means that the search is for feasibility alone.
    """
    for boundary in boundaries:
        pending = pending[boundary.margins(pending) >= 0]
    best = history.ranking()[:5]
    rivals = np.vstack([history.points[best[history.feasible[best]]], pending])
    if not len(rivals):
        return None if boundaries else objective.mean
    # The model's mean is the value itself unless the output is noisy, and then it is wiser.
    return float(objective.predict(rivals)[0].min())
