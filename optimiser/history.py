"""The one adapter from trials to arrays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from patency.emulator.arrays import LARGEST, Flags, Floats, Indices
from patency.optimiser.front import non_dominated
from patency.optimiser.space import Space
from patency.spec import StudySpec
from patency.trial import LEARNED_FROM, Trial, TrialState

TAMED_FROM = LARGEST / 1e3
DIVERGENCE_GAP = 1e6
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


@dataclass(frozen=True, slots=True)
class Output:
    """One needed output over the n finished trials. An objective is signed so less is better."""

    values: Floats
    """(n,), NaN where the trial gave none."""
    low: float
    high: float
    """The limits, signed as the values are; infinite where there is none."""

    @property
    def limits(self) -> list[float]:
        return [limit for limit in (self.low, self.high) if math.isfinite(limit)]

    @property
    def excess(self) -> Floats:
        """How far each value lies outside the limits: 0 within them, NaN if it is missing."""
        return np.asarray(np.abs(self.values - self.values.clip(self.low, self.high)))


@dataclass(frozen=True)
class History:
    """What the n finished trials teach, judged by the study's present terms."""

    space: Space
    numbers: Indices
    points: Floats
    """(n, d)"""
    succeeded: Flags
    admitted: Flags
    """Whether the design lies within the present bounds."""
    outputs: dict[str, Output]
    objectives: tuple[str, ...]

    @classmethod
    def of(cls, spec: StudySpec, trials: Sequence[Trial]) -> Self:
        space = Space.of(spec, [trial.parameters for trial in trials])
        finished = [trial for trial in trials if trial.state in LEARNED_FROM]
        points = space.encode([trial.parameters for trial in finished])
        encoded = ~np.isnan(points).any(axis=1)
        finished, points = [finished[row] for row in np.flatnonzero(encoded)], points[encoded]

        objectives = tuple(spec.objective.signs)
        outputs = {name: _output(spec, name, finished) for name in spec.needed_outputs}
        succeeded = np.array([trial.state == TrialState.COMPLETE for trial in finished], bool)
        for name, output in outputs.items():
            harmful = (output.excess > 0) | ((name in objectives) & (output.values > 0))
            succeeded &= ~(harmful & _absurd(output.values))
        outputs = {
            name: replace(output, values=np.where(succeeded, output.values, np.nan))
            for name, output in outputs.items()
        }
        admitted = np.all(np.abs(space.snap(points) - points) < 1e-9, axis=1)
        numbers = np.array([trial.number for trial in finished], np.intp)
        return cls(space, numbers, points, succeeded, admitted, outputs, objectives)

    @property
    def constrained(self) -> bool:
        """Whether anything can go wrong: a limit to break, or a failure that has been seen."""
        return any(output.limits for output in self.outputs.values()) or not self.succeeded.all()

    @cached_property
    def within_limits(self) -> Flags:
        return np.asarray(np.all([output.excess == 0 for output in self.outputs.values()], axis=0))

    @property
    def feasible(self) -> Flags:
        """The trials that could be the best: within the bounds and within every limit."""
        return self.admitted & self.within_limits

    @property
    def costs(self) -> Floats:
        """The objectives side by side, (n, objectives)."""
        return np.column_stack([self.outputs[name].values for name in self.objectives])

    def front(self) -> Indices:
        """The feasible rows that no other beats in every objective."""
        rows = np.flatnonzero(self.feasible)
        return rows[non_dominated(self.costs[rows])]

    @cached_property
    def ranking(self) -> Indices:
        """Rows from best to worst: feasible ones by objective, then the nearest misses."""
        violation = np.zeros(len(self.points))
        for output in self.outputs.values():
            excess = output.excess
            violation += excess / (np.median(excess[excess > 0]) if np.any(excess > 0) else 1.0)
        first = self.outputs[self.objectives[0]].values
        dominated = np.ones(len(first), bool)
        if len(self.objectives) > 1:
            dominated[self.front()] = False
            # In a fixed shuffle, so that any few of them are spread along the whole front.
            first = (self.numbers.astype(float) * GOLDEN_RATIO) % 1
        return np.lexsort((first, dominated, violation, ~self.feasible))

    def balanced_subset(self, labels: Flags, known: Flags, size: int) -> Indices:
        """For a classifier: each class gets half of the room, and whatever the other leaves."""
        yes, no = known & labels, known & ~labels
        rows = self.subset(no, max(size // 2, size - int(yes.sum())))
        return np.append(rows, self.subset(yes, size - len(rows)))

    def subset(self, rows: Flags, size: int) -> Indices:
        """At most `size` of the flagged rows, so that cubic algebra never stalls a long study.

        A third are the best, a third the nearest to the very best, and the rest are spread
        evenly over the order of the trials, to keep the broad picture.
        """
        if rows.sum() <= size:
            return np.flatnonzero(rows)
        ranking = self.ranking
        nearest = np.argsort(self.space.clearance(self.points, self.points[ranking[:1]]))
        if len(self.objectives) > 1:
            nearest = ranking[size // 3 :]  # a front has no one centre, so it gets two thirds
        chosen = np.union1d(
            ranking[rows[ranking]][: size // 3], nearest[rows[nearest]][: size // 3]
        )
        rest = np.setdiff1d(np.flatnonzero(rows), chosen)
        spread = np.linspace(0, len(rest) - 1, size - len(chosen)).astype(int)
        return np.union1d(chosen, rest[spread])


def _output(spec: StudySpec, name: str, trials: Sequence[Trial]) -> Output:
    sign = spec.objective.signs.get(name, 1.0)
    values = sign * np.array([(trial.outputs or {}).get(name) for trial in trials], float)
    ends = [-math.inf, math.inf]
    if limit := spec.constraints.get(name):
        for side, end in enumerate((limit.min, limit.max)):
            if end is not None:
                ends[side] = float(_tamed(np.array(end)))
    low, high = sorted(sign * end for end in ends)
    return Output(_tamed(values), low, high)


def _tamed(values: Floats) -> Floats:
    """Past TAMED_FROM they grow as their logarithm: in the same order, but safe to square."""
    beyond = np.log(np.maximum(np.abs(values) / TAMED_FROM, 1))
    return np.asarray(values.clip(-TAMED_FROM, TAMED_FROM) * (1 + beyond))


def _absurd(values: Floats) -> Flags:
    """Values that dwarf both 1 and all the smaller ones, such as a wrapper's 1e50 for divergence.

    No warp makes such a cliff smooth, whereas the classifier is made for cliffs.
    """
    sizes = np.sort(np.abs(values[np.abs(values) > 0]))
    cliffs = sizes[1:][sizes[1:] > DIVERGENCE_GAP * np.maximum(sizes[:-1], 1.0)]
    return np.asarray(np.abs(values) >= cliffs.min(initial=np.inf))
