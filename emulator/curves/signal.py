"""The emulator of one signal, by any of the four methods."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from patency.emulator.arrays import Floats
from patency.emulator.curves.coefficients import Coefficients, principal_components
from patency.emulator.curves.independent import Processes
from patency.emulator.curves.polynomial import Polynomials
from patency.emulator.curves.scaling import Scaling
from patency.emulator.curves.separable import Separable, tune_separable
from patency.emulator.kernels import Kernel
from patency.emulator.process import Z95

METHODS = ("gp-time", "gp-pca", "pce-time", "pce-pca")
KERNELS = ("matern32", "matern52", "squared_exponential")
MAX_ERROR_MODES = 24


class Recipe(NamedTuple):
    """None leaves a choice to cross-validation."""

    method: str
    kernel: str | None = None
    order: int | None = None
    components: int | None = None


@dataclass(frozen=True)
class Signal:
    method: str
    scaling: Scaling
    centre: Floats
    """The mean curve."""
    basis: Floats
    model: Coefficients
    dropped: Floats
    """What the basis cannot express of each run, (n, T)."""

    @classmethod
    def fit(
        cls,
        inputs: Floats,
        curves: Floats,
        times: Floats,
        recipe: Recipe,
        scaling: Scaling,
        tuned: Mapping[str, Any] | None = None,
    ) -> Self:
        """`tuned`, an earlier fit's `choices`, spares the search for kernels."""
        x, centre = scaling(inputs), curves.mean(axis=0)
        # Constant curves would leave a variance of zero, and the processes would assume 1.
        size = float(np.sqrt(np.mean((curves - centre) ** 2))) or 1e-150
        centred = (curves - centre) / size
        shapes = (recipe.kernel,) if recipe.kernel else KERNELS
        kernels = [Kernel.from_json(each) for each in (tuned or {}).get("kernels", ())]
        model: Coefficients
        if recipe.method == "gp-time":
            t = (times - times[0]) / (np.ptp(times) or 1.0)
            across, along = kernels or tune_separable(x, t, centred, shapes)
            model = separable = Separable.given(x, t, centred, across, along)
            scores, basis = centred @ separable.basis.T, separable.basis
        elif recipe.method == "pce-time":
            scores, basis = centred, np.eye(len(times))
            model = Polynomials.fit(x, scores, recipe.order, shared=True)
        else:
            scores, basis = principal_components(centred, recipe.components)
            if recipe.method == "pce-pca":
                model = Polynomials.fit(x, scores, recipe.order, shared=False)
            else:
                model = (
                    Processes.given(x, scores, kernels)
                    if kernels
                    else Processes.fit(x, scores, shapes)
                )
        return cls(
            recipe.method, scaling, centre, size * basis, model, size * (centred - scores @ basis)
        )

    @property
    def choices(self) -> dict[str, Any]:
        chosen = {"method": self.method, "bends": self.scaling.bends.tolist()}
        return chosen | self.model.choices

    def mean(self, inputs: Floats) -> Floats:
        """(m, T)"""
        return self.centre + self.model.mean(self.scaling(inputs)) @ self.basis

    def std(self, inputs: Floats) -> Floats:
        return self._widening * self._std(self.model.variance(self.scaling(inputs)))

    def gradient(self, point: Floats) -> Floats:
        """(T, d)"""
        return self.basis.T @ self.model.gradient(self.scaling(point)) * self.scaling.slope(point)

    @cached_property
    def errors(self) -> Floats:
        """Each run less its prediction from the others, (n, T)."""
        return self.model.left_out()[0] @ self.basis + self.dropped

    def error_modes(self, point: Floats) -> Floats:
        """F, (modes, T), such that the error near a point has about the covariance Fᵀ F: the
        left-out errors' pattern in time, at the size that the model expects there."""
        scores, basis = principal_components(self.errors, MAX_ERROR_MODES)
        sizes = np.linalg.norm(scores, axis=0)
        local = np.linalg.norm(self.std(point[None])) / (np.linalg.norm(sizes) or 1.0)
        return np.asarray(local * sizes[:, None] * basis)

    def _std(self, variances: Floats) -> Floats:
        return np.asarray(np.sqrt(variances @ self.basis**2 + self._dropped_variance))

    @cached_property
    def _dropped_variance(self) -> Floats:
        return np.asarray(np.mean(self.dropped**2, axis=0))

    @cached_property
    def _widening(self) -> float:
        """The factor that makes the 95% intervals hold 95% of the left-out values."""
        stds = np.maximum(self._std(self.model.left_out()[1]), 1e-300)
        return float(np.quantile(np.abs(self.errors) / stds, 0.95)) / Z95
