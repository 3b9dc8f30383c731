"""`gp-pca`: a Gaussian process of its own for each principal component."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from patency.emulator.arrays import Floats, Indices
from patency.emulator.kernels import Kernel
from patency.emulator.process import GaussianProcess
from patency.emulator.regression import Targets, regress, tune_regression
from patency.emulator.warps import Warp

TUNING_RUNS = 200  # kernels are tuned on this many, then conditioned on all
JUDGING_COMPONENTS = 3  # the largest, on which the shapes of kernel compete


def tuning_rows(runs: int) -> Indices:
    """At random: a stride would pick a corner of a Sobol sequence or of a grid."""
    return np.random.default_rng(0).permutation(runs)[:TUNING_RUNS]


@dataclass(frozen=True)
class Processes:
    each: Sequence[GaussianProcess]

    @classmethod
    def fit(cls, inputs: Floats, scores: Floats, shapes: Sequence[str]) -> Self:
        rows = tuning_rows(len(inputs))

        def tuned(start: Kernel, column: Floats) -> Kernel:
            return tune_regression([start], inputs[rows], _targets(column[rows]))

        def leading(shape: str) -> Processes:
            start = Kernel.typical(np.zeros(inputs.shape[1], bool), shape, 1e-5, tilted=True)
            columns = scores[:, :JUDGING_COMPONENTS]
            return cls.given(inputs, columns, [tuned(start, column) for column in columns.T])

        best = min(map(leading, shapes), key=lambda model: np.sum(model.left_out()[0] ** 2))
        kernels = [process.kernel for process in best.each]
        for column in scores.T[len(kernels) :]:
            kernels.append(tuned(kernels[-1], column))
        rest = slice(len(best.each), None)
        return cls([*best.each, *cls.given(inputs, scores[:, rest], kernels[rest]).each])

    @classmethod
    def given(cls, inputs: Floats, scores: Floats, kernels: Sequence[Kernel]) -> Self:
        pairs = zip(kernels, scores.T, strict=True)
        return cls([regress(kernel, inputs, _targets(column)).process for kernel, column in pairs])

    @property
    def choices(self) -> dict[str, Any]:
        kernels = [process.kernel.as_json() for process in self.each]
        return {"kernel": self.each[0].kernel.shape, "kernels": kernels}

    def mean(self, points: Floats) -> Floats:
        return np.column_stack([process.predict_mean(points) for process in self.each])

    def variance(self, points: Floats) -> Floats:
        return np.column_stack(
            [p.predict(points)[1] ** 2 + p.variance * p.kernel.nugget for p in self.each]
        )

    def gradient(self, point: Floats) -> Floats:
        return np.array([process.mean_with_gradient(point)[1] for process in self.each])

    def left_out(self) -> tuple[Floats, Floats]:
        residuals, stds = np.stack([process.leave_one_out() for process in self.each], axis=-1)
        return residuals, stds**2


def _targets(column: Floats) -> Targets:
    return Targets.of(column, [Warp("linear", 0.0, 1.0)])
