"""The residuals and the likelihood of observed curves, as functions of points in the unit cube."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import least_squares
from scipy.stats.qmc import Sobol

from patency.emulator.arrays import Floats
from patency.emulator.curves.box import Box
from patency.emulator.curves.signal import Signal
from patency.errors import InvalidInputError
from patency.optimiser.calibration.noise import Noise, binning
from patency.optimiser.calibration.observations import Observation

SCREENED = 8  # 2⁸ points, of which the best become starts
STARTS = 8
ENOUGH_TO_JUDGE = 10  # values, whose spread then stands for the signal's


@dataclass(frozen=True)
class Comparison:
    """One observation beside its signal's emulator."""

    seen: Observation
    signal: Signal
    box: Box

    @cached_property
    def _bins(self) -> Floats:
        return binning(len(self.seen.times))

    @cached_property
    def binned_values(self) -> Floats:
        return self.seen.values @ self._bins

    @cached_property
    def _binned_reading(self) -> Floats:
        return self.seen.reading @ self._bins

    def curves(self, points: Floats) -> Floats:
        return self.signal.mean(self.box(points))

    def slopes(self, point: Floats) -> Floats:
        """(d, T)"""
        return (self.signal.gradient(self.box(point)) * self.box.slope(point)).T

    def binned(self, curves: Floats) -> Floats:
        return curves @ self._binned_reading

    def residuals(self, curves: Floats) -> Floats:
        """Binned."""
        return self.binned_values - self.binned(curves)

    def misfit(self, point: Floats) -> float:
        """The root mean square of the residual."""
        return float(
            np.sqrt(np.mean((self.curves(point[None]) @ self.seen.reading - self.seen.values) ** 2))
        )

    def check_reach(self, best: Floats) -> None:
        """Were the best fit far worse than a flat line, a posterior would be sure and wrong."""
        values, misfit = self.seen.values, self.misfit(best)
        leeway = values.std() + self.signal.std(self.box(best[None])).max()
        if len(values) >= ENOUGH_TO_JUDGE and misfit > 2 * leeway:
            fitted = self.curves(best[None])
            raise InvalidInputError(
                "observed",
                f"nothing within the bounds fits it: it runs from {values.min():.3g} to "
                f"{values.max():.3g}, and the nearest curve from {fitted.min():.3g} to "
                f"{fitted.max():.3g}. Check its units, or widen the bounds",
            )

    def noise(
        self,
        point: Floats,
        scale: float,
        rng: np.random.Generator,
        correlated: bool,
        exact: Floats | None = None,
    ) -> Noise:
        """Inferred near a good fit. The emulator's error counts, unless given the `exact` curve."""
        errors = self.signal.error_modes(self.box(point))
        curve, errors = (
            (self.curves(point[None])[0], errors) if exact is None else (exact, errors[:0])
        )
        prior = self.slopes(point) / np.sqrt(12)  # the standard deviation of a uniform
        modes = self.binned(errors), self.binned(prior)
        return Noise.infer(
            self.seen.times, self.residuals(curve), scale, *modes, rng, correlated=correlated
        )


Weighing = Callable[[Floats], Floats]
"""A linear map from curves at the emulator's times, (..., T), to what is to be least."""


@dataclass(frozen=True)
class Squares:
    """A sum of squares over the observations: of `targets` less the weighed curves."""

    comparisons: Sequence[Comparison]
    weighings: Sequence[Weighing]
    targets: Floats

    @classmethod
    def plain(cls, comparisons: Sequence[Comparison]) -> "Squares":
        """Each signal counts in units of its own spread."""

        def weighing(reading: Floats) -> Weighing:
            return lambda curves: curves @ reading

        seen = [each.seen for each in comparisons]
        pairs = [(each, each.values.std() or np.abs(each.values).max() or 1) for each in seen]
        targets = np.concatenate([each.values / spread for each, spread in pairs])
        return cls(
            comparisons, [weighing(each.reading / spread) for each, spread in pairs], targets
        )

    @classmethod
    def whitened(cls, comparisons: Sequence[Comparison], noises: Sequence[Noise]) -> "Squares":
        def weighing(each: Comparison, noise: Noise) -> Weighing:
            return lambda curves: noise.whiten(each.binned(curves))

        pairs = list(zip(comparisons, noises, strict=True))
        targets = [noise.whiten(each.binned_values) for each, noise in pairs]
        return cls(comparisons, [weighing(*pair) for pair in pairs], np.concatenate(targets))

    def _joined(self, ask: Callable[[Comparison], Floats]) -> Floats:
        pairs = zip(self.comparisons, self.weighings, strict=True)
        return np.hstack([weigh(ask(each)) for each, weigh in pairs])

    def residuals(self, points: Floats) -> Floats:
        return self._joined(lambda each: each.curves(points)) - self.targets

    def jacobian(self, point: Floats) -> Floats:
        return self._joined(lambda each: each.slopes(point)).T

    def minima(self, starts: Floats) -> tuple[Floats, Floats]:
        """The point reached from each start, and half its sum of squares; best first."""

        def residuals(point: Floats) -> Floats:
            return self.residuals(point[None]).ravel()

        ends = [
            least_squares(residuals, start, self.jacobian, (0, 1), max_nfev=60, gtol=1e-12)
            for start in starts
        ]
        ends.sort(key=lambda end: end.cost)
        return np.array([end.x for end in ends]), np.array([end.cost for end in ends])

    def search(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """`minima` from the best of a space-filling sample."""
        points = Sobol(len(self.comparisons[0].box.low), rng=rng).random_base2(SCREENED)
        return self.minima(points[np.argsort(np.sum(self.residuals(points) ** 2, axis=1))[:STARTS]])
