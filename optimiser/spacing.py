"""Keeping new designs away from those that have been handed out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from patency.emulator.arrays import Flags, Floats
from patency.optimiser.space import Space
from patency.parameters import Design
from patency.trial import LEARNED_FROM, PENDING, Trial

CLEAR_DISTANCE = 0.03
REPEAT_DISTANCE = 1e-7
ABANDONED_MEMORY = 8  # trials for which the surroundings of a lost or cancelled one are avoided


def clear_distance(space: Space, crowd: int) -> float:
    """How far apart designs must be to differ clearly; less if a crowd would not fit otherwise."""
    dimensions = max(int(space.ordered.sum()), 1)
    return float(min(CLEAR_DISTANCE, 0.25 * (crowd + 1) ** (-1 / dimensions)))


def encodable(space: Space, designs: Sequence[Design]) -> Floats:
    """The points of those designs that have one."""
    points = space.encode(designs)
    return points[~np.isnan(points).any(axis=1)]


@dataclass(frozen=True, slots=True)
class Taken:
    """The points that a new design must avoid, each (·, d)."""

    space: Space
    pending: Floats
    abandoned: Floats
    """Lately lost or cancelled. The models have not changed, and would pick them again."""
    used: Floats
    """Every trial's point."""

    @classmethod
    def of(cls, space: Space, trials: Sequence[Trial]) -> Self:
        latest = trials[-ABANDONED_MEMORY:]
        return cls(
            space,
            encodable(space, [t.parameters for t in trials if t.state in PENDING]),
            encodable(
                space, [t.parameters for t in latest if t.state not in PENDING + LEARNED_FROM]
            ),
            encodable(space, [t.parameters for t in trials]),
        )

    def including(self, design: Design) -> Self:
        point = self.space.encode([design])
        return replace(
            self, pending=np.vstack([self.pending, point]), used=np.vstack([self.used, point])
        )

    def leaves_room(self, points: Floats) -> Flags:
        """Whether each of points (m, d) differs clearly from the pending and abandoned ones."""
        crowd = np.vstack([self.pending, self.abandoned])
        return self.space.clearance(points, crowd) >= clear_distance(self.space, len(crowd))

    def repeats(self, point: Floats) -> bool:
        return bool(self.space.clearance(point[None], self.used)[0] < REPEAT_DISTANCE)
