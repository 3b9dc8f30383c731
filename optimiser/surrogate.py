"""The models of a study: a regression for each needed output, and a classifier of failures.

Only their kernels are stored, as plain JSON:

    {"outputs": {NAME: KERNEL}, "success": KERNEL or null, "reviewed_at": finished trials}
    KERNEL = {"shape": ..., "length_scales": {PARAMETER: ...}, "nugget": ...}

Whatever depends closely on the data (warps, means, variances, sites) is worked out afresh on
conditioning, so stored kernels stay usable after new trials or an edit of the study.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from patency.emulator.arrays import Flags, Floats
from patency.emulator.classification import classify, pinned, tune_classifier
from patency.emulator.kernels import SHAPES, Kernel
from patency.emulator.process import GaussianProcess
from patency.emulator.regression import Regression, Targets, regress, tune_regression
from patency.emulator.warps import candidate_warps
from patency.optimiser.history import History, Output
from patency.optimiser.space import Space

MAX_TUNING_POINTS = 128
MAX_REGRESSION_POINTS = 300
MAX_CLASSIFIER_POINTS = 160
REVIEW_GROWTH = 1.1  # start afresh, with every shape of kernel, when the data have grown this much
SUCCESS_DOUBT = 4.0  # a pinned latent is too sure between trials, so its variance is widened
NOISY_START = 1e-3  # the evidence is flat in a tiny nugget, so noise is found only from above


def fit_kernels(history: History, previous: Mapping[str, Any]) -> dict[str, Any]:
    """The most probable kernels, climbing from the `previous` ones."""
    if not history.informative:
        return {"outputs": {}, "success": None, "reviewed_at": 0}
    space, count = history.space, len(history.points)
    reviewed_at = previous.get("reviewed_at", 0)
    review = not reviewed_at <= count < REVIEW_GROWTH * reviewed_at

    outputs = {}
    for name, output in history.outputs.items():
        stored = previous.get("outputs", {}).get(name)
        starts = [_load(stored, space)] if stored else []
        if review or not stored:
            starts += [Kernel.typical(space.categorical, shape, NOISY_START) for shape in SHAPES]
        data = _regression_data(history, output, MAX_TUNING_POINTS)
        outputs[name] = _dump(tune_regression(starts, *data), space)

    success = None
    if not history.succeeded.all():
        stored = previous.get("success")
        labelled = _classifier_data(history, MAX_TUNING_POINTS)
        kernel = tune_classifier(_load(stored, space), *labelled, rounds=1 if stored else 4)
        success = _dump(kernel, space)
    return {"outputs": outputs, "success": success, "reviewed_at": count if review else reviewed_at}


@dataclass(frozen=True, slots=True)
class Surrogate:
    """The models, conditioned on a history."""

    outputs: dict[str, Regression]
    success: GaussianProcess | None
    """The classifier's latent function, positive where runs succeed; None if none has failed."""

    @classmethod
    def of(cls, history: History, kernels: Mapping[str, Any]) -> Self:
        outputs = {
            name: regress(
                _load(kernels.get("outputs", {}).get(name), history.space),
                *_regression_data(history, output, MAX_REGRESSION_POINTS),
            )
            for name, output in history.outputs.items()
        }
        if history.succeeded.all():
            return cls(outputs, None)
        kernel = _load(kernels.get("success"), history.space)
        latent = classify(kernel, *_classifier_data(history, MAX_CLASSIFIER_POINTS))
        return cls(outputs, pinned(latent, SUCCESS_DOUBT))

    def believing(self, points: Floats) -> Self:
        """As if trials at points (m, d) had come out as predicted."""
        if not len(points):
            return self
        outputs = {
            name: replace(model, process=model.process.believing(points))
            for name, model in self.outputs.items()
        }
        return replace(self, outputs=outputs)


def _regression_data(history: History, output: Output, size: int) -> tuple[Floats, Targets]:
    rows = history.subset(np.isfinite(output.values), size)
    values = output.values[rows]
    return history.points[rows], Targets.of(values, candidate_warps(values, output.limits))


def _classifier_data(history: History, size: int) -> tuple[Floats, Flags]:
    """Each class gets half of the room, and whatever the other leaves unused."""
    succeeded = history.succeeded
    failures = history.subset(~succeeded, max(size // 2, size - int(succeeded.sum())))
    rows = np.append(failures, history.subset(succeeded, size - len(failures)))
    return history.points[rows], succeeded[rows]


def _dump(kernel: Kernel, space: Space) -> dict[str, Any]:
    length_scales = dict(zip(space.axes, kernel.length_scales.tolist(), strict=True))
    return {"shape": kernel.shape, "length_scales": length_scales, "nugget": kernel.nugget}


def _load(stored: Mapping[str, Any] | None, space: Space) -> Kernel:
    """A stored kernel, with typical values for whatever it does not cover."""
    typical = Kernel.typical(space.categorical)
    if stored is None:
        return typical
    defaults = zip(space.axes, typical.length_scales, strict=True)
    length_scales = np.array([stored["length_scales"].get(*default) for default in defaults])
    return Kernel(stored["shape"], length_scales, stored["nugget"], space.categorical)
