"""The ranges over which parameters are taken to be uniform."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from patency.emulator.arrays import Flags, Floats
from patency.errors import InvalidInputError

Bounds = Sequence[tuple[float, float]] | Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class Box:
    """A map from the unit cube, which is linear in each parameter or in its logarithm."""

    low: Floats
    span: Floats
    """With `low`, of the logarithm where `log` says so."""
    log: Flags

    @classmethod
    def of(
        cls, runs: Floats, names: Sequence[str], bounds: Bounds | None, log: Sequence[bool] | None
    ) -> Self:
        """By default, the range of the `runs`."""
        count = runs.shape[1]
        if isinstance(bounds, Mapping):
            if bounds.keys() != set(names):
                known = ", ".join(names) or "its parameters have no names, so give a list"
                raise InvalidInputError("bounds", f"expected the emulator's parameters: {known}")
            bounds = [bounds[name] for name in names]
        try:
            ends = np.array(np.c_[runs.min(0), runs.max(0)] if bounds is None else bounds, float)
        except (TypeError, ValueError):
            ends = np.empty(0)
        if ends.shape != (count, 2) or not np.isfinite(ends).all():
            raise InvalidInputError("bounds", f"expected {count} pairs of low and high")
        flags = np.zeros(count, bool) if log is None else np.array(log, bool)
        if flags.shape != (count,) or (ends[flags] <= 0).any():
            raise InvalidInputError("log", f"expected {count} flags, true only for positive bounds")
        ends[flags] = np.log(ends[flags])
        return cls(ends[:, 0], ends[:, 1] - ends[:, 0], flags)

    def __call__(self, points: Floats) -> Floats:
        values = self.low + points * self.span
        return np.exp(values, out=values, where=self.log)

    def slope(self, point: Floats) -> Floats:
        return np.where(self.log, self(point), 1) * self.span

    def unit(self, values: Floats) -> Floats:
        """The inverse map."""
        return (np.log(values, out=values.copy(), where=self.log) - self.low) / self.span
