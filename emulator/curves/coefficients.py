"""What a model of a basis's coefficients must do, and the basis of principal components."""

from typing import Any, Protocol

import numpy as np

from patency.emulator.arrays import Floats

KEPT_VARIANCE = 1 - 1e-8
MAX_COMPONENTS = 20


class Coefficients(Protocol):
    @property
    def choices(self) -> dict[str, Any]:
        """Plain JSON. Given back to the fit, with the same data, it makes the same model."""

    def mean(self, points: Floats) -> Floats:
        """At points (m, d), as (m, k)."""

    def variance(self, points: Floats) -> Floats:
        """(m, k)"""

    def gradient(self, point: Floats) -> Floats:
        """Of the mean at one point, (k, d)."""

    def left_out(self) -> tuple[Floats, Floats]:
        """Each run less its prediction from the others, and that one's variance; each (n, k)."""


def principal_components(centred: Floats, most: int | None) -> tuple[Floats, Floats]:
    """The scores (n, k) and the basis (k, T). By default, all that the curves need."""
    left, sizes, basis = np.linalg.svd(centred, full_matrices=False)
    needed = 1 + int(np.searchsorted(np.cumsum(sizes**2), KEPT_VARIANCE * (sizes @ sizes)))
    # Left-out errors are judged in a basis that the run helped to make, so it must stay small.
    count = min(most or min(needed, MAX_COMPONENTS, max(len(centred) // 3, 1)), len(sizes))
    return left[:, :count] * sizes[:count], basis[:count]
