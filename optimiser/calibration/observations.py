"""Observed curves, and how to read a simulator's curves at their times."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import make_interp_spline

from patency.emulator.arrays import Floats
from patency.emulator.curves.estimator import Emulator
from patency.errors import InvalidInputError, unknown
from patency.findings import MAX_OBSERVED

OVERHANG = 1.01  # steps by which an observation may lie beyond the emulator's times


@dataclass(frozen=True)
class Observation:
    signal: int
    times: Floats
    values: Floats
    reading: Floats
    """(T, points): a curve at the emulator's times → its linear interpolant at these."""


def observations(
    observed: ArrayLike | Mapping[Any, ArrayLike], times: ArrayLike | None, emulator: Emulator
) -> list[Observation]:
    """NaN marks what was not observed: a gap, or a whole signal."""
    grid, names, signals = emulator.times_, emulator.signal_names_, len(emulator.signals_)
    if hasattr(observed, "columns"):  # a DataFrame
        observed = dict(cast(Mapping[Any, ArrayLike], observed))
    if isinstance(observed, Mapping):
        numbers: dict[Any, int] = {
            key: n for keys in (range(signals), names) for n, key in enumerate(keys)
        }
        for key in observed.keys() - numbers.keys():
            raise InvalidInputError(
                "observed", unknown("signal", str(key), map(str, names or numbers))
            )
        rows = {numbers[key]: _numbers("observed", values) for key, values in observed.items()}
    else:
        rows = dict(enumerate(np.atleast_2d(_numbers("observed", observed))))
        if len(rows) != signals:
            cause = f"the emulator has {signals} signals; give a row for each, or {{signal: curve}}"
            raise InvalidInputError("observed", cause)

    when = grid if times is None else _numbers("times", times)
    found = []
    for signal, values in rows.items():
        if values.shape != when.shape or values.ndim != 1:
            cause = (
                f"it has the shape {values.shape}, but there are {when.size} times; give `times`"
            )
            raise InvalidInputError("observed", cause)
        if np.isinf(values).any() or not np.isfinite(when).all():
            raise InvalidInputError(
                "observed", "a value or a time is infinite, or a time is missing"
            )
        if len(known := np.flatnonzero(~np.isnan(values))):
            known = known[np.argsort(when[known], kind="stable")]
            found.append(
                Observation(signal, when[known], values[known], _reading(grid, when[known]))
            )
    if not found:
        raise InvalidInputError("observed", "it holds no value")
    return found


def _numbers(field: str, values: ArrayLike) -> Floats:
    try:
        return np.atleast_1d(np.asarray(values, float))
    except (TypeError, ValueError) as error:
        raise InvalidInputError(field, f"expected an array of numbers ({error})") from None


def _reading(grid: Floats, times: Floats) -> Floats:
    if len(times) > MAX_OBSERVED:
        raise InvalidInputError(
            "observed", f"more than {MAX_OBSERVED:,} points; average them first"
        )
    if len(grid) == 1:
        return np.ones((1, len(times)))
    first, last = (
        grid[0] - OVERHANG * (grid[1] - grid[0]),
        grid[-1] + OVERHANG * (grid[-1] - grid[-2]),
    )
    if times[0] < first or times[-1] > last:
        raise InvalidInputError(
            "times",
            f"they run from {times[0]:g} to {times[-1]:g}, but the emulator's from {grid[0]:g} to "
            f"{grid[-1]:g}; give them in its units, and for one cycle",
        )
    return np.asarray(make_interp_spline(grid, np.eye(len(grid)), k=1)(times).T)
