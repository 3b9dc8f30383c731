"""Several objectives, all minimised: the dominated volume that a design would add.

k   objectives
p   points on the front
b   boxes, which together make up the region that the front does not yet dominate
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.special import ndtr

from patency.emulator.arrays import Floats, Indices
from patency.emulator.warps import Warp
from patency.optimiser.front import non_dominated

_Box = list[tuple[int, int]]
"""For each objective, the indices of the two cuts that it lies between."""


def _boxes(ranks: Indices, top: Sequence[int]) -> Iterator[_Box]:
    """Slice along the last objective; each slab is the same problem with one objective fewer."""
    if ranks.shape[1] == 1:
        yield [(0, int(ranks.min(initial=top[0])))]
        return
    levels = [0, *np.unique(ranks[:, -1]).tolist(), top[-1]]
    for low, high in pairwise(levels):
        below = ranks[ranks[:, -1] <= low, :-1]
        if below.shape[1] > 1:
            below = below[non_dominated(below.astype(float))]
        yield from ([*box, (low, high)] for box in _boxes(below, top[:-1]))


@dataclass(frozen=True, slots=True)
class HypervolumeGain:
    """The log of the expected gain in dominated volume, measured in the outputs' own units.

    A box adds Πⱼ ∫ P(Yⱼ < s) ds, over its extent in each objective. The models are Gaussian in a
    warp of each output, which is taken as straight between neighbouring cuts; each integral is
    then a difference of two expected improvements.
    """

    cuts: Sequence[Floats]
    """For each objective, rising and warped. Index 0 of a box stands for −∞, before the first."""
    slopes: Sequence[Floats]
    """Of the output against its warp, below each cut."""
    boxes: Indices
    """(b, k, 2)"""

    @classmethod
    def over(cls, front: Floats, reference: Floats, warps: Sequence[Warp]) -> Self:
        """For a front (p, k), counting volume up to `reference` (k,), which is worse throughout."""
        cuts, slopes, ranks = [], [], []
        for costs, edge, warp in zip(front.T, reference, warps, strict=True):
            levels = np.unique(np.append(costs, edge))
            # A warp with a pole above the data gives ∞ past it, where the model sees no chance.
            warped = np.minimum(warp(levels), warp(costs).max() + 10)
            steps = np.diff(levels) / np.maximum(np.diff(warped), 1e-300)
            cuts.append(warped)
            slopes.append(np.append(np.exp(-warp.log_slope(levels[:1])), steps) / np.ptp(levels))
            ranks.append(1 + np.searchsorted(levels, costs))
        boxes = _boxes(np.column_stack(ranks), [len(each) for each in cuts])
        return cls(cuts, slopes, np.array(list(boxes)))

    def __call__(self, means: Floats, stds: Floats) -> Floats:
        volumes = np.ones((len(self.boxes), means.shape[1]))
        for j, (cuts, slopes) in enumerate(zip(self.cuts, self.slopes, strict=True)):
            z = (cuts[:, None] - means[j]) / stds[j]
            improvement = stds[j] * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi))
            pieces = slopes[:, None] * np.diff(improvement, axis=0, prepend=0)
            integrals = np.vstack([np.zeros(means.shape[1]), np.cumsum(pieces, axis=0)])
            volumes *= integrals[self.boxes[:, j, 1]] - integrals[self.boxes[:, j, 0]]
        return np.asarray(np.log(np.maximum(volumes.sum(axis=0), 1e-300)))
