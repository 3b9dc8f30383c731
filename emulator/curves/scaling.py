"""Parameters to the unit cube. Resistances, rates and the like act in proportion, so a positive
parameter is put on a log scale, or one part way to it, if that predicts better."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from patency.emulator.arrays import Floats
from patency.emulator.curves.coefficients import principal_components
from patency.emulator.curves.polynomial import Polynomials

BENDS = (0.25, 0.6, 1.0)
JUDGING_RUNS = 250
CLEAR_GAIN = 0.9
MAX_BENT_COLUMNS = 20


@dataclass(frozen=True)
class Scaling:
    """u = log(1 + b v) / log(1 + b) for v in [0, 1]. b = 0 is linear; high/low − 1 is the log."""

    low: Floats
    span: Floats
    bends: Floats
    """b"""

    @classmethod
    def of(cls, inputs: Floats, bends: Floats | None = None) -> Self:
        span = np.ptp(inputs, axis=0)
        straight = np.zeros(inputs.shape[1])
        return cls(
            inputs.min(axis=0), np.where(span > 0, span, 1.0), straight if bends is None else bends
        )

    @classmethod
    def fit(cls, inputs: Floats, curves: Floats) -> Self:
        """Column by column, by the left-out error of a quick polynomial."""
        rows = np.random.default_rng(0).permutation(len(inputs))[:JUDGING_RUNS]
        scores, _ = principal_components(curves[rows] - curves.mean(axis=0), 5)

        def error(scaling: Self) -> float:
            model = Polynomials.fit(scaling(inputs[rows]), scores, None, shared=False)
            return float(np.sum(model.residuals**2))

        best = cls.of(inputs)
        least = error(best)
        for column in np.flatnonzero(best.low > 0)[:MAX_BENT_COLUMNS]:
            for share in BENDS:
                bends = best.bends.copy()
                bends[column] = (1 + best.span[column] / best.low[column]) ** share - 1
                if (found := error(trial := replace(best, bends=bends))) < CLEAR_GAIN * least:
                    best, least = trial, found
        return best

    def _parts(self, inputs: Floats) -> tuple[Floats, Floats, Floats]:
        """v, b, and v held at 0: below the runs the map goes on straight, clear of the pole."""
        v = (inputs - self.low) / self.span
        return v, np.maximum(self.bends, 1e-9), np.maximum(v, 0)

    def __call__(self, inputs: Floats) -> Floats:
        v, b, held = self._parts(inputs)
        return np.asarray((np.log1p(b * held) + b * (v - held)) / np.log1p(b))

    def slope(self, inputs: Floats) -> Floats:
        _, b, held = self._parts(inputs)
        return np.asarray(b / (1 + b * held) / np.log1p(b) / self.span)
