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
LEAST_GAIN = 1e-6  # of the objective's spread; without it a resolved basin is polished for ever


def suggest(
    history: History, surrogate: Surrogate, taken: Taken, rng: np.random.Generator
) -> Floats | None:
    """The next point to try; None if the search met no point that is still free."""
    space = history.space
    pending = taken.pending[-MAX_BELIEVED:]
    surrogate = surrogate.believing(pending)
    objective = surrogate.outputs[history.objective].process

    terms: list[tuple[GaussianProcess, Term]] = []
    limits: list[Boundary] = []
    for name, output in history.outputs.items():
        if output.limits:
            model = surrogate.outputs[name]
            low, high = model.warp(np.array([output.low, output.high])).tolist()
            terms.append((model.process, partial(log_probability_within, low=low, high=high)))
            ends = ((low, 1.0), (high, -1.0))
            limits += [Boundary(model.process, *end) for end in ends if math.isfinite(end[0])]

    # The objective stays unknown where runs fail, so its promise there would outweigh any
    # probability. The search is therefore also held to where success is more likely than not.
    success: list[Boundary] = []
    if surrogate.success:
        terms.append((surrogate.success, partial(log_probability_within, low=0.0, high=math.inf)))
        success.append(Boundary(surrogate.success, 0.0, 1.0))

    # With nothing feasible there is nothing to improve on, and the search is for feasibility.
    hopeful = pending
    for boundary in limits + success:
        hopeful = hopeful[boundary.margins(hopeful) >= 0]
    target = _target(history, surrogate, hopeful)
    if math.isfinite(target) or not terms:
        target = target if math.isfinite(target) else objective.mean
        terms.append((objective, partial(log_expected_improvement, target=target)))

    # Optima tend to lie on a limit, on a ridge too thin for scattered points to find.
    best = space.snap(history.points[history.ranking()[:1]])[0]
    descent = Boundary(objective, 0.0, -1e4 / math.sqrt(objective.variance))
    predicted = climb(descent.margin_with_gradient, limits + success, best, space)
    return maximise(Acquisition(terms, success), np.array([best, predicted]), taken, rng)


def _target(history: History, surrogate: Surrogate, hopeful: Floats) -> float:
    """The warped objective to beat, counting on the pending points that look feasible."""
    model = surrogate.outputs[history.objective]
    best = history.ranking()[:5]
    rivals = np.vstack([history.points[best[history.feasible[best]]], hopeful])
    # The model's mean is the value itself unless the output is noisy, and then it is wiser.
    target = model.process.predict(rivals)[0].min(initial=np.inf)
    return float(target - LEAST_GAIN * model.process.predict(model.process.inputs)[0].std())
