"""The compiled inner loops: a five-point linear solve, and one implicit step of the drug.

The binding kinetics here serve `stent-fem` too. The kernels share a file because Numba's cache
notices changes only in a kernel's own file. They index with unsigned integers and allocate
nothing, which lets the loops vectorise and compile quickly.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from patency.solver.compiled import kernel
from patency.solver.result import Array
from patency.solver.stent.model import Binding

TOTAL, NONSPECIFIC, SPECIFIC = range(3)
"""The layers of a state, (3, rows, columns): the total c + b₁ + b₂, b₁ and b₂, in mol/m³."""

MAX_ITERATIONS = 60
NEWTON_TOLERANCE = 0.3
"""On the last update, relative to the concentration over which a binding curve bends.

What is left is of the order of its square, in the few cells at the front, and the next step
makes it good: the total is conserved exactly.
"""


class Stencil(NamedTuple):
    """A five-point matrix, as (rows, columns) coefficients of each cell and of its neighbours.

    Row i has unknowns in columns first[i] ≤ j < stop[i]. Other cells hold zero.
    """

    centre: Array
    inner: Array
    outer: Array
    left: Array
    right: Array
    first: NDArray[np.uint64]
    stop: NDArray[np.uint64]


class Cells(NamedTuple):
    """Where drug is stored: finite volumes, or the lumped nodes of finite elements.

    Arrays are (rows, columns), and row i has unknowns in columns first[i] ≤ j < stop[i].
    """

    volume: Array
    tissue: Array
    """The share of the volume that is wall, and so binds."""
    outflow: Array
    """The diagonal of the transport matrix."""
    first: NDArray[np.uint64]
    stop: NDArray[np.uint64]
    nonspecific: Binding
    specific: Binding


class Step(NamedTuple):
    """The equation volume · (total(c) − past total) / length + transport · c = 0."""

    length: float
    past: Array
    state: Array
    """Receives the new state."""
    free: Array
    """Holds a guess at c, and receives c."""


class Scratch(NamedTuple):
    """Working memory, which must be zero outside the stencil's unknowns."""

    diagonal: Array  # (rows, columns)
    solution: Array  # (rows, columns)
    inverses: Array  # (rows, columns, columns)
    line: Array  # (columns,)


def allocate(stencil: Stencil) -> Scratch:
    rows, columns = shape = stencil.centre.shape
    return Scratch(*map(np.zeros, (shape, shape, (rows, columns, columns), columns)))


def solve_stencil(stencil: Stencil, source: Array) -> Array:
    """The (rows, columns) array that the stencil maps to `source`."""
    scratch = allocate(stencil)
    scratch.diagonal[:] = stencil.centre
    scratch.solution[:] = source
    _eliminate(stencil, scratch)
    return scratch.solution


@kernel
def _eliminate(stencil: Stencil, scratch: Scratch) -> None:
    """Block Thomas: replace the right-hand side in `scratch.solution` with the solution.

    `scratch.diagonal` stands in for the stencil's centre. With T the tridiagonal block of a row,
    its Schur complement is Sᵢ = Tᵢ − diag(innerᵢ) Sᵢ₋₁⁻¹ diag(outerᵢ₋₁). The matrix is dominant
    on its diagonal, so Gauss–Jordan inverts each one without pivoting.
    """
    _, inner, outer, left, right, firsts, stops = stencil
    diagonal, x, inverses, line = scratch
    one = np.uint64(1)
    for i in range(len(x)):
        first, stop = firsts[i], stops[i]
        below = max(i - 1, 0)  # the first row has no inner coefficients
        for j in range(first, stop):
            coupling = -inner[i, j]
            x[i, j] += coupling * x[below, j]
            for k in range(first, stop):
                inverses[i, j, k] = coupling * inverses[below, j, k] * outer[below, k]
            inverses[i, j, j] += diagonal[i, j]
            if j > first:
                inverses[i, j, j - one] += left[i, j]
            if j + one < stop:
                inverses[i, j, j + one] += right[i, j]

        for pivot in range(first, stop):
            reciprocal = 1 / inverses[i, pivot, pivot]
            for k in range(first, stop):
                line[k] = inverses[i, pivot, k] * reciprocal
            for j in range(first, stop):
                factor = inverses[i, j, pivot]
                for k in range(first, stop):
                    inverses[i, j, k] -= factor * line[k]
                # Stored before the loop, this would stall its vector loads and double the time.
                inverses[i, j, pivot] = -factor * reciprocal
            for k in range(first, stop):
                inverses[i, pivot, k] = line[k]
            inverses[i, pivot, pivot] = reciprocal

        for k in range(first, stop):
            line[k] = x[i, k]
        for j in range(first, stop):
            total = 0.0
            for k in range(first, stop):
                total += inverses[i, j, k] * line[k]
            x[i, j] = total

    for i in range(len(x) - 2, -1, -1):
        for j in range(firsts[i], stops[i]):
            total = 0.0
            for k in range(firsts[i], stops[i]):
                total += inverses[i, j, k] * outer[i, k] * x[i + 1, k]
            x[i, j] -= total


@kernel
def _bind(binding: Binding, past: float, step: float, free: float) -> tuple[float, float, float]:
    """Solve b = past + step · (on · c · (sites − b) − off · b), equations (4) and (5), for b.

    Returns b, db/dc and the bend κ, such that b(c + δ) = b + (db/dc) δ / (1 + κ δ). A multistep
    history can overshoot, so `past` is clipped and the curve goes on straight below c = 0. That
    keeps it rising and concave, which is what makes Newton's method converge.
    """
    on, off, sites = binding
    positive = max(free, 0.0)
    damping = 1 / (1 + step * (off + on * positive))
    bound = (min(max(past, 0.0), sites) + step * on * sites * positive) * damping
    bend = step * on * damping
    slope = bend * (sites - bound)
    return bound + slope * (free - positive), slope, bend


@kernel
def advance(stencil: Stencil, cells: Cells, step: Step, scratch: Scratch) -> bool:
    """Take a step by Newton's method, with transport by the stencil. False if that fails."""
    for _ in range(MAX_ITERATIONS):
        linearise(cells, step, scratch.diagonal, scratch.solution)
        _eliminate(stencil, scratch)
        if absorb(cells, step, scratch.diagonal, scratch.solution) <= NEWTON_TOLERANCE:
            return True
    return False


@kernel
def linearise(cells: Cells, step: Step, diagonal: Array, source: Array) -> None:
    """Newton's linear system for the next c. With the bound species eliminated, only the
    diagonal of its matrix differs from that of transport."""
    length, past, free = step.length, step.past, step.free
    for i in range(len(free)):
        for j in range(cells.first[i], cells.stop[i]):
            intercept, slope = 0.0, 1.0  # of the tangent to total(c)
            tissue = cells.tissue[i, j]
            if tissue > 0:
                b1, slope1, _ = _bind(
                    cells.nonspecific, past[NONSPECIFIC, i, j], length, free[i, j]
                )
                b2, slope2, _ = _bind(cells.specific, past[SPECIFIC, i, j], length, free[i, j])
                intercept = tissue * (b1 + b2 - (slope1 + slope2) * free[i, j])
                slope += tissue * (slope1 + slope2)
            diagonal[i, j] = cells.outflow[i, j] + cells.volume[i, j] / length * slope
            source[i, j] = cells.volume[i, j] / length * (past[TOTAL, i, j] - intercept)


@kernel
def absorb(cells: Cells, step: Step, diagonal: Array, solution: Array) -> float:
    """Update c and the state from the linear system's solution. Returns the size of the update."""
    length, past, state, free = step
    worst = 0.0
    for i in range(len(free)):
        for j in range(cells.first[i], cells.stop[i]):
            old, new = free[i, j], solution[i, j]
            state[TOTAL, i, j] = free[i, j] = new
            tissue = cells.tissue[i, j]
            if tissue == 0:
                continue
            past1, past2 = past[NONSPECIFIC, i, j], past[SPECIFIC, i, j]
            b1, slope1, bend1 = _bind(cells.nonspecific, past1, length, old)
            b2, slope2, bend2 = _bind(cells.specific, past2, length, old)
            change = new - old
            # The tangent's total is the one that balances the fluxes, to rounding.
            state[TOTAL, i, j] += tissue * (b1 + b2 + (slope1 + slope2) * change)
            state[NONSPECIFIC, i, j] = _bind(cells.nonspecific, past1, length, new)[0]
            state[SPECIFIC, i, j] = _bind(cells.specific, past2, length, new)[0]
            worst = max(worst, abs(max(new, 0.0) - max(old, 0.0)) * max(bend1, bend2))
            if old >= 0 and change * bend2 > NEWTON_TOLERANCE:
                share = tissue * slope2 * cells.volume[i, j] / (length * diagonal[i, j])
                free[i, j] = old + _leap(change * bend2, share) / bend2
    return worst


@kernel
def _leap(newton: float, share: float) -> float:
    """A better update for a cell whose receptors are filling, where Newton's method creeps.

    It solves the cell's own equation, (1 − share) x + share · x / (1 + x) = newton, in units of
    1/κ. `share` is the receptors' part of the Jacobian's diagonal.
    """
    rest = max(1 - share, 1e-12)
    return (newton - 1 + math.sqrt((newton - 1) ** 2 + 4 * rest * newton)) / (2 * rest)
