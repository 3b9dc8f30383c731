"""Designs as points: one column for each parameter that varies.

A range maps to [0, 1]. A choice maps to the codes 0, 1, 2, …, which the kernels only compare for
equality. Old designs may lie outside the present terms, and so do their points.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from patency.emulator.arrays import Flags, Floats
from patency.emulator.kernels import Kernel
from patency.parameters import Choice, Design, Fixed, Range, Value
from patency.spec import StudySpec

FAR_AWAY = 1e6  # any further and a squared distance could overflow, to no purpose
EDGE = 1e-12  # a coordinate this near a bound means the bound itself


def _numbers(values: Sequence[Value | None]) -> Floats:
    return np.array([math.nan if v is None or isinstance(v, str) else v for v in values], float)


@dataclass(frozen=True, slots=True)
class Interval:
    """A range. Each value of an integer one owns the cell within a half of it."""

    terms: Range

    @property
    def size(self) -> int | None:
        return int(self.terms.high) - int(self.terms.low) + 1 if self.terms.integer else None

    def level(self, index: int) -> Value:
        return int(self.terms.low) + index

    def encode(self, values: Sequence[Value | None]) -> Floats:
        return self._coordinates(_numbers(values))

    def decode(self, coordinate: float) -> Value:
        value = float(self._values(np.array([coordinate]))[0])
        return int(value) if self.terms.integer else value

    def place(self, uniform: Floats) -> Floats:
        return self._coordinates(self._values(uniform)) if self.terms.integer else uniform

    @property
    def _is_log(self) -> bool:
        """Between close bounds the two scales agree, and logarithms would lose the digits."""
        return self.terms.log and self.terms.high > (1 + 1e-6) * self.terms.low

    def _ends(self) -> tuple[float, float]:
        half = 0.5 * self.terms.integer
        low, high = self.terms.low - half, self.terms.high + half
        return (math.log(low), math.log(high)) if self._is_log else (low, high)

    def _coordinates(self, values: Floats) -> Floats:
        low, high = self._ends()
        if self._is_log:
            values = np.log(np.where(values > 0, values, np.nan))
        with np.errstate(over="ignore"):
            return np.clip((values - low) / (high - low), -FAR_AWAY, FAR_AWAY)

    def _values(self, coordinates: Floats) -> Floats:
        low, high = self._ends()
        values = low + coordinates * (high - low)
        if self._is_log:
            values = np.exp(values)
        if self.terms.integer:
            values = values.round()
        values[coordinates <= EDGE] = self.terms.low
        values[coordinates >= 1 - EDGE] = self.terms.high
        return values.clip(self.terms.low, self.terms.high)


@dataclass(frozen=True, slots=True)
class Levels:
    """Unordered values. The first `size` may be proposed; the rest occur in old designs only."""

    values: tuple[Value, ...]
    size: int

    def level(self, index: int) -> Value:
        return self.values[index]

    def encode(self, values: Sequence[Value | None]) -> Floats:
        codes: dict[Value | None, int] = {value: code for code, value in enumerate(self.values)}
        return np.array([codes.get(value, math.nan) for value in values], float)

    def decode(self, coordinate: float) -> Value:
        return self.values[int(coordinate)]

    def place(self, uniform: Floats) -> Floats:
        return np.minimum(np.floor(uniform * self.size), self.size - 1)


@dataclass(frozen=True, slots=True)
class Pinned:
    """A number that is fixed now but varied over `past` in old designs."""

    value: Value
    past: Interval
    size: int = 1

    def level(self, index: int) -> Value:
        return self.value

    def encode(self, values: Sequence[Value | None]) -> Floats:
        return self.past.encode(values)

    def decode(self, coordinate: float) -> Value:
        return self.value

    def place(self, uniform: Floats) -> Floats:
        return np.full(len(uniform), self.encode([self.value])[0])


Axis = Interval | Levels | Pinned
"""`size` counts the values that may be proposed, None for a continuum, and `level` lists them.
`encode` gives NaN for a value that has no place. `place` spreads [0, 1] over allowed coordinates.
"""


def _axis(kind: Range | Choice | Fixed, seen: Sequence[Value]) -> Axis:
    if isinstance(kind, Range):
        return Interval(kind)
    allowed = kind.choices if isinstance(kind, Choice) else (kind.value,)
    values = tuple(dict.fromkeys((*allowed, *seen)))
    if isinstance(kind, Fixed) and not any(isinstance(value, str | bool) for value in values):
        low, high = min(map(float, values)), max(map(float, values))
        if 0 < high - low < math.inf:
            past = Range(low=low, high=high, log=0 < 100 * low <= high)
            return Pinned(kind.value, Interval(past))
    return Levels(values, len(allowed))


@dataclass(frozen=True)
class Space:
    """The map between a study's designs and points (d,)."""

    axes: dict[str, Axis]
    template: Design
    """Every parameter in the study's order, with the values of those that have no axis."""

    @classmethod
    def of(cls, spec: StudySpec, designs: Sequence[Design] = ()) -> Self:
        """The study's space, with room for `designs` made under earlier terms."""
        axes: dict[str, Axis] = {}
        template: Design = {}
        for name, kind in spec.parameters.items():
            seen = [] if isinstance(kind, Range) else [d[name] for d in designs if name in d]
            axis = _axis(kind, seen)
            template[name] = axis.level(0)
            if not (isinstance(axis, Levels) and len(axis.values) == 1):
                axes[name] = axis
        return cls(axes, template)

    @cached_property
    def categorical(self) -> Flags:
        return np.array([isinstance(axis, Levels) for axis in self.axes.values()], bool)

    @cached_property
    def ordered(self) -> Flags:
        """The columns along which a search can slide."""
        return np.array([isinstance(axis, Interval) for axis in self.axes.values()], bool)

    @cached_property
    def continuous(self) -> Flags:
        return np.array([axis.size is None for axis in self.axes.values()], bool)

    @cached_property
    def free(self) -> int:
        """How many parameters can take more than one value."""
        return sum(axis.size != 1 for axis in self.axes.values())

    @property
    def size(self) -> int | None:
        """How many designs there are; None if a parameter is continuous."""
        sizes = [axis.size for axis in self.axes.values()]
        return None if None in sizes else math.prod(filter(None, sizes))

    @property
    def middle(self) -> Design:
        return self.decode(self.place(np.full((1, self.free), 0.5))[0])

    def encode(self, designs: Sequence[Design]) -> Floats:
        """Points (n, d), with NaN for a value that is missing or has no place on its axis."""
        points = np.empty((len(designs), len(self.axes)))
        for column, (name, axis) in enumerate(self.axes.items()):
            points[:, column] = axis.encode([design.get(name) for design in designs])
        return points

    def decode(self, point: Floats) -> Design:
        pairs = zip(self.axes.items(), point.tolist(), strict=True)
        return self.template | {name: axis.decode(at) for (name, axis), at in pairs}

    def place(self, uniform: Floats) -> Floats:
        """Allowed points (m, d) from rows of the unit cube (m, free)."""
        points = np.empty((len(uniform), len(self.axes)))
        draws = iter(uniform.T)
        for column, axis in enumerate(self.axes.values()):
            points[:, column] = axis.place(np.zeros(len(points)) if axis.size == 1 else next(draws))
        return points

    def snap(self, points: Floats) -> Floats:
        """The nearest allowed points to points (m, d)."""
        snapped = np.empty_like(points)
        for column, axis in enumerate(self.axes.values()):
            at = points[:, column]
            if isinstance(axis, Levels):
                snapped[:, column] = np.minimum(at, axis.size - 1)
            else:
                snapped[:, column] = axis.place(at.clip(0, 1))
        return snapped

    def every_design(self) -> Iterator[Design]:
        """All the designs of a discrete space, lazily, since there may be 2⁵³ on one axis."""
        for index in range(self.size or 0):
            design, rest = dict(self.template), index
            for name, axis in self.axes.items():
                rest, level = divmod(rest, axis.size or 1)
                design[name] = axis.level(level)
            yield design

    @cached_property
    def ruler(self) -> Kernel:
        """Measures distance with each range, and each change of choice, as 1."""
        return replace(Kernel.typical(self.categorical), length_scales=np.ones(len(self.axes)))

    def clearance(self, points: Floats, others: Floats) -> Floats:
        """The distance from each of points (m, d) to the nearest of others (n, d), as (m,)."""
        r2 = self.ruler.squared_distances(points, others)
        return np.asarray(np.sqrt(r2.min(axis=1, initial=np.inf)))
