"""The models of a study: a regression for each needed output, and a classifier of failures.

Only their kernels are stored, as plain JSON:

    {"outputs": {NAME: KERNEL}, "success": KERNEL or null, "reviewed_at": finished trials}
    KERNEL = {"shape": ..., "length_scales": {PARAMETER: ...}, "nugget": ...,
              "tilts": [[PARAMETER, PARAMETER, ...], ...] or null}

Whatever depends closely on the data (warps, means, variances, sites) is worked out afresh on
conditioning, so stored kernels stay usable after new trials or an edit of the study.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from patency.emulator.arrays import Flags, Floats
from patency.emulator.classification import classify, log_leave_one_out, pinned, tune_classifier
from patency.emulator.kernels import Kernel
from patency.emulator.process import GaussianProcess
from patency.emulator.regression import Regression, Targets, regress, tune_regression
from patency.emulator.warps import candidate_warps, standardising
from patency.optimiser.acquisition import Acquisition, Boundary, Term, log_probability_within
from patency.optimiser.history import History
from patency.optimiser.space import Space

MAX_TUNING_POINTS = 128
MAX_REGRESSION_POINTS = 300
MAX_CLASSIFIER_POINTS = 160
MAX_BELIEVED = 128
REVIEW_GROWTH = 1.1  # start afresh, with every shape of kernel, when the data have grown this much
SUCCESS_DOUBT = 4.0  # a pinned latent is too sure between trials, so its variance is widened
CHANCE_NUGGET = 2.0  # the classifier's, when runs fail at random; above any that tuning gives
CHANCE_MARGIN = 1.0  # in log probability
FARTHEST_LIMIT = 1e9  # in the prior's standard deviations
NOISY_START = 1e-3  # the evidence is flat in a tiny nugget, so noise is found only from above

Stored = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Modelling:
    """How outputs are regressed."""

    shapes: tuple[str, ...] = ("matern52", "squared_exponential")
    warped: bool = True
    tilted: bool = False
    feasible_only: bool = False
    objectives_only: bool = False
    """For methods that learn of limits, and of failures, from classifiers of their own."""

    def names(self, history: History) -> tuple[str, ...]:
        return history.objectives if self.objectives_only else tuple(history.outputs)

    def rows(self, history: History, name: str) -> Flags:
        known = np.isfinite(history.outputs[name].values)
        return known & history.within_limits if self.feasible_only else known

    def can_fit(self, history: History) -> bool:
        """Whether there is a choice to make, and a value of every output to model."""
        modelled = self.names(history)
        return history.space.free > 0 and all(self.rows(history, n).any() for n in modelled)

    def data(self, history: History, name: str, size: int) -> tuple[Floats, Targets]:
        output = history.outputs[name]
        rows = history.subset(self.rows(history, name), size)
        values = output.values[rows]
        warps = candidate_warps(values, output.limits) if self.warped else [standardising(values)]
        return history.points[rows], Targets.of(values, warps)


def fit_kernels(history: History, modelling: Modelling, previous: Stored) -> dict[str, Any]:
    """The most probable kernels, climbing from the `previous` ones."""
    if not modelling.can_fit(history):
        return {}
    space, count = history.space, len(history.points)
    reviewed_at = previous.get("reviewed_at", 0)
    review = not reviewed_at <= count < REVIEW_GROWTH * reviewed_at
    fresh = partial(Kernel.typical, space.categorical, tilted=modelling.tilted)

    outputs = {}
    for name in modelling.names(history):
        stored = previous.get("outputs", {}).get(name)
        starts = [load_kernel(stored, space)] if stored else []
        if review or not stored:
            starts += [fresh(shape, NOISY_START) for shape in modelling.shapes]
        data = modelling.data(history, name, MAX_TUNING_POINTS)
        outputs[name] = dump_kernel(tune_regression(starts, *data), space)

    success = None
    if not (modelling.objectives_only or history.succeeded.all()):
        stored = previous.get("success")
        start = load_kernel(stored, space) if stored else None
        success = dump_kernel(_tune_success(history, start, fresh(), review), space)
    return {"outputs": outputs, "success": success, "reviewed_at": count if review else reviewed_at}


def _tune_success(history: History, last: Kernel | None, fresh: Kernel, review: bool) -> Kernel:
    """A failing region, unless chance explains the failures better. Climbing never leads from
    one account to the other, so a review sets them side by side."""
    labelled = _successes(history, MAX_TUNING_POINTS)
    by_chance = last is not None and last.nugget == CHANCE_NUGGET
    if last and by_chance and not review:
        return last
    start, rounds = (last, 1) if last and not by_chance else (fresh, 4)
    region = tune_classifier(start, *labelled, rounds)
    if not review:
        return region
    chance = replace(fresh, length_scales=4 * fresh.length_scales, nugget=CHANCE_NUGGET)
    odds = log_leave_one_out(chance, *labelled) - log_leave_one_out(region, *labelled)
    return chance if odds > CHANCE_MARGIN else region


@dataclass(frozen=True, slots=True)
class Surrogate:
    """The models, conditioned on a history."""

    history: History
    outputs: dict[str, Regression]
    latent: GaussianProcess | None
    """The classifier's, positive where runs succeed; None if none has failed."""

    @classmethod
    def of(cls, history: History, modelling: Modelling, kernels: Stored) -> Self:
        outputs = {
            name: regress(
                load_kernel(kernels.get("outputs", {}).get(name), history.space),
                *modelling.data(history, name, MAX_REGRESSION_POINTS),
            )
            for name in modelling.names(history)
        }
        if modelling.objectives_only or history.succeeded.all():
            return cls(history, outputs, None)
        kernel = load_kernel(kernels.get("success"), history.space)
        latent = classify(kernel, *_successes(history, MAX_CLASSIFIER_POINTS))
        return cls(history, outputs, pinned(latent, SUCCESS_DOUBT))

    @property
    def objective(self) -> Regression:
        """The first, which is the only one unless the study is a Pareto study."""
        return self.outputs[self.history.objectives[0]]

    def believing(self, points: Floats) -> Self:
        """As if trials at points (m, d) had come out as predicted."""
        if not len(points):
            return self
        outputs = {
            name: replace(model, process=model.process.believing(points[-MAX_BELIEVED:]))
            for name, model in self.outputs.items()
        }
        return replace(self, outputs=outputs)

    def feasibility(self) -> Acquisition:
        """The log probability of meeting every limit, and where the models' means meet them."""
        terms, boundaries = [], []
        for name, model in self.outputs.items():
            output = self.history.outputs[name]
            if output.limits:
                low, high = (_warped_limit(model, end) for end in (output.low, output.high))
                terms.append(
                    Term(model.process, partial(log_probability_within, low=low, high=high))
                )
                ends = ((low, 1.0), (high, -1.0))
                boundaries += [Boundary(model.process, *e) for e in ends if math.isfinite(e[0])]
        return Acquisition(terms, boundaries)

    def success(self, doubt: float = 1.0) -> Acquisition:
        """The log probability that a run gives a result, and where that is more likely than not."""
        if self.latent is None:
            return Acquisition()
        positive = partial(log_probability_within, low=0.0, high=math.inf)
        latent = replace(self.latent, variance=doubt * self.latent.variance)
        return Acquisition([Term(latent, positive)], [Boundary(latent, 0.0, 1.0)])

    def incumbent(self, pending: Floats) -> float | None:
        """The warped objective to beat, counting on the pending points that look feasible.

        None if no trial is feasible, so that the search is for feasibility alone.
        """
        history, objective = self.history, self.objective.process
        allowed = self.feasibility() + self.success()
        best = history.ranking[:MAX_TUNING_POINTS]
        feasible = history.points[best[history.feasible[best]]]
        rivals = np.vstack([feasible, pending[allowed.admits(pending)]])
        if not len(rivals):
            return None if history.constrained else objective.mean
        # The model's mean is the value itself unless the output is noisy, and then it is wiser.
        return float(objective.predict_mean(rivals).min())


def _warped_limit(model: Regression, limit: float) -> float:
    """A limit that is out of all reach is brought nearer, so that the scores stay finite."""
    if math.isinf(limit):
        return limit
    mean, reach = model.process.mean, FARTHEST_LIMIT * math.sqrt(model.process.variance)
    with np.errstate(over="ignore"):
        return float(np.clip(model.warp(np.array(limit)), mean - reach, mean + reach))


def _successes(history: History, size: int) -> tuple[Floats, Flags]:
    rows = history.balanced_subset(history.succeeded, np.ones_like(history.succeeded), size)
    return history.points[rows], history.succeeded[rows]


def dump_kernel(kernel: Kernel, space: Space) -> dict[str, Any]:
    names, tilts = list(space.axes), None
    if kernel.tilts is not None:
        pairs = np.argwhere(np.triu(kernel.tilts))
        tilts = [[names[i], names[j], float(kernel.tilts[i, j])] for i, j in pairs]
    return {
        "shape": kernel.shape,
        "length_scales": dict(zip(names, kernel.length_scales.tolist(), strict=True)),
        "nugget": kernel.nugget,
        "tilts": tilts,
    }


def load_kernel(stored: Stored | None, space: Space) -> Kernel:
    """A stored kernel, with typical values for whatever it does not cover."""
    typical = Kernel.typical(space.categorical)
    if stored is None:
        return typical
    defaults = zip(space.axes, typical.length_scales, strict=True)
    length_scales = np.array([stored["length_scales"].get(*default) for default in defaults])
    tilts = None
    if stored["tilts"] is not None:
        columns = {name: i for i, name in enumerate(space.axes) if not space.categorical[i]}
        tilts = np.zeros((len(space.axes),) * 2)
        for a, b, tilt in stored["tilts"]:
            if a in columns and b in columns:
                tilts[columns[a], columns[b]] = tilts[columns[b], columns[a]] = tilt
    return Kernel(stored["shape"], length_scales, stored["nugget"], space.categorical, tilts)
