"""What the models know: predictions, which parameters matter, and how far to trust either.

These always come from the models of `auto`, whatever method chose the trials.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from patency.emulator.arrays import LARGEST, Floats
from patency.emulator.process import Z95
from patency.emulator.regression import Regression
from patency.emulator.sensitivity import sobol_indices
from patency.errors import ConflictError, InvalidInputError
from patency.findings import Diagnostics, Estimate, LeftOut, Prediction, SobolIndex
from patency.optimiser.history import TAMED_FROM, History
from patency.optimiser.planning import one_thread, refit
from patency.optimiser.surrogate import MAX_REGRESSION_POINTS, Modelling, Stored, Surrogate
from patency.spec import StudySpec
from patency.trial import Trial, check_design

SENSITIVITY_PREDICTIONS = 2**15
BATCH = 256  # points at once, whose correlations then stay in the cache
_NODES, _WEIGHTS = hermegauss(15)


class Insight:
    def __init__(self, spec: StudySpec, trials: Sequence[Trial], fitted: Stored | None) -> None:
        """`fitted` is a refit to these very trials, if there is one."""
        self._spec = spec
        self._history = History.of(spec, trials)
        self._modelling = Modelling()
        if not self._modelling.can_fit(self._history):
            raise ConflictError(
                "there is no model until a trial is complete and a parameter varies"
            )
        for name, output in self._history.outputs.items():
            if np.nanmax(np.abs(output.values)) > TAMED_FROM:
                raise ConflictError(f"{name} is too large to predict; report its logarithm")
        if not fitted or fitted.get("method") != "auto":
            fitted = refit(spec.model_copy(update={"method": "auto"}), trials, None)
        self._noisy = fitted["noisy"]
        with one_thread():
            self._surrogate = Surrogate.of(self._history, self._modelling, fitted)

    def predict(self, designs: Sequence[Mapping[str, Any]]) -> list[Prediction]:
        points = self._points(designs)
        outputs = {name: self._estimates(name, points) for name in self._surrogate.outputs}
        success = np.exp(self._surrogate.success()(points))
        feasibility = success * np.exp(self._surrogate.feasibility()(points))
        return [
            Prediction(
                outputs={name: estimates[row] for name, estimates in outputs.items()},
                probability_of_success=success[row],
                probability_of_feasibility=feasibility[row],
            )
            for row in range(len(points))
        ]

    def sensitivity(self) -> dict[str, dict[str, SobolIndex]]:
        """By output, then parameter: Saltelli's estimates on the model's median, with each
        parameter uniform on its own scale."""
        space = self._history.space
        models = self._surrogate.outputs

        def medians(unit: Floats) -> Floats:
            batches = np.array_split(space.place(unit), max(1, len(unit) // BATCH))
            return np.vstack(
                [np.column_stack([_median(m, b) for m in models.values()]) for b in batches]
            )

        with one_thread():
            first, total = sobol_indices(medians, space.free, SENSITIVITY_PREDICTIONS)
        varying = [name for name, axis in space.axes.items() if axis.size != 1]
        return {
            output: {
                name: SobolIndex(first_order=first[row, column], total=total[row, column])
                for column, name in enumerate(varying)
            }
            for row, output in enumerate(models)
        }

    def diagnostics(self) -> dict[str, Diagnostics]:
        return {name: self._diagnose(name) for name in self._surrogate.outputs}

    def _points(self, designs: Sequence[Mapping[str, Any]]) -> Floats:
        space = self._history.space
        fixed = {
            n: v
            for n, v in space.template.items()
            if n not in space.axes or space.axes[n].size == 1
        }
        checked = [check_design(self._spec, fixed | dict(design)) for design in designs]
        points = space.encode(checked)
        for design, point in zip(checked, points, strict=True):
            unplaced = [name for name, at in zip(space.axes, point, strict=True) if math.isnan(at)]
            unplaced += [n for n in fixed if n not in space.axes and design[n] != fixed[n]]
            for name in unplaced:
                raise InvalidInputError(
                    f"parameters.{name}", f"the model knows nothing of the value {design[name]!r}"
                )
        return points

    def _sign(self, name: str) -> float:
        return self._spec.objective.signs.get(name, 1.0)

    def _interval(self, name: str, mean: Floats, std: Floats) -> Floats:
        """The ends of the 95% interval, (2, m), in the output's own units and sign."""
        ends = self._surrogate.outputs[name].warp.inverse(mean + np.outer([-Z95, Z95], std))
        return np.sort(self._sign(name) * ends, axis=0)

    def _estimates(self, name: str, points: Floats) -> list[Estimate]:
        model = self._surrogate.outputs[name]
        mean, std = model.process.predict(points)
        values = self._sign(name) * model.warp.inverse(mean + np.outer(_NODES, std))
        values = values.clip(-LARGEST, LARGEST)
        centre = np.average(values, axis=0, weights=_WEIGHTS)
        spread = np.sqrt(np.average((values - centre) ** 2, axis=0, weights=_WEIGHTS))
        columns = zip(centre, spread, *self._interval(name, mean, std), strict=True)
        return [Estimate(mean=m, std=s, low=low, high=high) for m, s, low, high in columns]

    def _diagnose(self, name: str) -> Diagnostics:
        history, model = self._history, self._surrogate.outputs[name]
        rows = history.subset(self._modelling.rows(history, name), MAX_REGRESSION_POINTS)
        values = history.outputs[name].values[rows]
        residuals, stds = model.process.leave_one_out()
        means = model.warp(values) - residuals
        observed, predicted = self._sign(name) * np.array([values, model.warp.inverse(means)])
        error, variance = np.mean((observed - predicted) ** 2), observed.var()
        noise = math.sqrt(model.process.variance * model.process.kernel.nugget)
        per_unit = math.exp(-model.warp.log_slope(np.median(values, keepdims=True))[0])
        columns = zip(
            history.numbers[rows],
            observed,
            predicted,
            *self._interval(name, means, stds),
            strict=True,
        )
        return Diagnostics(
            rmse=math.sqrt(error),
            r_squared=1 - error / variance if variance else None,
            coverage=np.mean(np.abs(residuals) <= Z95 * stds),
            noise_std=noise * per_unit if name in self._noisy else 0.0,
            trials=[
                LeftOut(**dict(zip(LeftOut.model_fields, row, strict=True))) for row in columns
            ],
        )


def _median(model: Regression, points: Floats) -> Floats:
    return model.warp.inverse(model.process.predict_mean(points))
