"""Increasing maps of an output, under which it may look more like a Gaussian process."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from patency.emulator.arrays import Floats

SHIFTS = (3.0, 1.0, 0.3, 0.1, 0.03)
KNEES = (1.0, 0.3, 0.1)


@dataclass(frozen=True, slots=True)
class Warp:
    """With u = (y − centre) / scale: u, asinh u, or log u.

    A log with a negative scale is the mirror image, −log u, for outputs below the centre.
    """

    kind: Literal["linear", "asinh", "log"]
    centre: float
    scale: float

    def __call__(self, values: Floats) -> Floats:
        u = (values - self.centre) / self.scale
        if self.kind == "log":
            # Past the pole the answer is −∞ or ∞, which keeps thresholds there in order.
            with np.errstate(divide="ignore"):
                return np.asarray(np.sign(self.scale) * np.log(np.maximum(u, 0.0)))
        return np.arcsinh(u) if self.kind == "asinh" else u

    def inverse(self, warped: Floats) -> Floats:
        """The values that give these. Past the range of a double they are held at its edge."""
        bounded = np.clip(warped, -300, 300)
        if self.kind == "log":
            return np.asarray(self.centre + self.scale * np.exp(np.sign(self.scale) * bounded))
        return self.centre + self.scale * (np.sinh(bounded) if self.kind == "asinh" else warped)

    def log_slope(self, values: Floats) -> Floats:
        """log dz/dy at each value."""
        offsets = values - self.centre
        if self.kind == "log":
            return np.asarray(-np.log(np.abs(offsets)))
        if self.kind == "asinh":
            return np.asarray(-np.log(np.hypot(offsets, self.scale)))
        return np.full(len(values), -np.log(self.scale))


def standardising(values: Floats) -> Warp:
    return Warp("linear", float(values.mean()), float(values.std()) or 1.0)


def candidate_warps(values: Floats, thresholds: Sequence[float] = ()) -> list[Warp]:
    """The warps worth trying on values (n,). Each is finite at the values and the thresholds.

    A log's pole keeps its distance from the data: the likelihood grows without limit as the
    pole nears a value, however poor the fit.
    """
    middle = float(np.median(values))
    everything = np.append(values, thresholds)
    low, high = float(everything.min()), float(everything.max())
    warps = [Warp("linear", middle, float(np.ptp(values)) or high - low or 1.0)]
    if len(values) < 3 or np.ptp(values) == 0:
        return warps
    if low > 0 or high < 0:
        warps.append(Warp("log", 0.0, middle))
    for end, side in ((low, 1.0), (high, -1.0)):
        reach = side * _typical_distance(values, end)
        poles = (end - shift * reach for shift in SHIFTS)
        warps += [Warp("log", pole, reach) for pole in poles if pole != end]
    for centre in thresholds or (middle,):
        reach = _typical_distance(values, centre)
        warps += [Warp("asinh", centre, knee * reach) for knee in KNEES]
    return warps


def _typical_distance(values: Floats, origin: float) -> float:
    """The upper median of the distances that are not zero."""
    distances = np.sort(np.abs(values[values != origin] - origin))
    return float(distances[len(distances) // 2])
