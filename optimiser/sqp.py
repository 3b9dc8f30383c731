"""The `sqp` baseline: SLSQP from one Sobol point after another, finite differences and all.

SciPy's solver wants to call the simulator, whereas here it must wait to be told. So each ask
replays it over the trials, up to the first design that has no result. That leaves no state to
store. While one climb waits for pending trials, the next one starts.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize

from patency.emulator.arrays import Floats
from patency.optimiser.history import History
from patency.optimiser.sampling import sobol_designs
from patency.optimiser.space import Space
from patency.parameters import Design, Value
from patency.spec import StudySpec
from patency.trial import PENDING, Trial

STEP = 1e-5  # of a parameter's range
INSIDE = 1e-5  # SLSQP ends on either side of a limit, so it aims this far within
STALLED = 1e-6  # a climb that moves less than this has ended, as at an infeasible corner
FAILED = 1e3  # what a failed run seems to cost, so that the line search backs away

_Key = tuple[Value, ...]


class _NeedsRuns(Exception):
    """Ends a replay. With no designs, the climb is waiting or has met a dead end."""

    def __init__(self, *designs: Design) -> None:
        self.designs = designs


class _Ledger:
    """The results so far: the objective, then each limit's margin, which is safe if positive."""

    def __init__(self, history: History, space: Space, trials: Sequence[Trial]) -> None:
        self.space = space
        columns = [history.costs[:, 0]]
        for output in history.outputs.values():
            ends = ((output.low, 1.0), (output.high, -1.0))
            columns += [side * (output.values - end) for end, side in ends if np.isfinite(end)]
        rows = dict(zip(history.numbers.tolist(), np.column_stack(columns), strict=True))
        nothing = np.full(len(columns), np.nan)
        self._results: dict[_Key, Floats | None] = {
            self._key(t.parameters): None if t.state in PENDING else rows.get(t.number, nothing)
            for t in trials
        }

    def _key(self, design: Design) -> _Key:
        return tuple(design[name] for name in self.space.template)

    def hand_out(self, design: Design) -> bool:
        """Mark a design as pending; False if it was already known."""
        new = self._key(design) not in self._results
        self._results.setdefault(self._key(design), None)
        return new

    def results(self, points: Floats) -> Floats:
        """(m, 1 + limits) at points (m, d); NaN where a run gave none."""
        designs = [self.space.decode(point) for point in points]
        found = [row for d in designs if (row := self._results.get(self._key(d))) is not None]
        if len(found) < len(designs):
            raise _NeedsRuns(*designs)
        return np.array(found)


def sqp_designs(spec: StudySpec, history: History, trials: Sequence[Trial]) -> Iterator[Design]:
    ledger = _Ledger(history, Space.of(spec), trials)
    for start in sobol_designs(ledger.space, spec.seed, 0):
        try:
            _climb(ledger, ledger.space.encode([start])[0])
        except _NeedsRuns as needed:
            yield from filter(ledger.hand_out, needed.designs)


def _climb(ledger: _Ledger, start: Floats) -> None:
    def slopes(point: Floats) -> Floats:
        """Forward differences, (1 + limits, d); backward ones at an upper bound."""
        steps = np.where(point + STEP > 1, -STEP, STEP)
        here, *beside = ledger.results(np.vstack([point, point + np.diag(steps)]))
        differences = (np.array(beside) - here).T / steps
        if not np.isfinite(differences).all():
            raise _NeedsRuns
        return np.asarray(differences)

    first = ledger.results(start[None])[0]
    if np.isnan(first).any():
        return
    # Each output is measured by how much it changes across the box, at the start's slope.
    units = np.linalg.norm(slopes(start), axis=1)
    units[units == 0] = 1.0
    failed = np.append(first[0] / units[0] + FAILED, np.full(len(first) - 1, -1.0))

    def values(point: Floats) -> Floats:
        scaled = ledger.results(point[None])[0] / units
        return np.where(np.isnan(scaled), failed, scaled)

    within: Any = {
        "type": "ineq",
        "fun": lambda point: values(point)[1:] - INSIDE,
        "jac": lambda point: slopes(point)[1:] / units[1:, None],
    }

    def cost(point: Floats) -> float:
        return float(values(point)[0])

    iterates = [start]

    def slope(point: Floats) -> Floats:
        if 0 < np.abs(point - iterates[-1]).max() < STALLED:
            raise _NeedsRuns
        iterates.append(point.copy())
        return np.asarray(slopes(point)[0] / units[0])

    limits = [within] if len(units) > 1 else []
    minimize(cost, start, jac=slope, method="SLSQP", bounds=Bounds(0, 1), constraints=limits)
