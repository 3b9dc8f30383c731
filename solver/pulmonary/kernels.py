"""The compiled inner loop: one cardiac cycle on a staggered grid, by leapfrog.

    A_t + Q_x = 0
    Q_t + (Q²/A)_x + (A/ρ) p_x = −K π ν Q/A
    A = A0 (1 + s p)²,  with s = 3/(4f) and p measured from p0

Pressure lives at nodes, and flow on the edges between them, half a step ahead. A junction is a
node like any other, so it conserves flow and has one static pressure. Edge e ends at node e + 1.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from patency.solver.compiled import kernel
from patency.solver.result import Array

PRESSURE, WINDKESSEL, FLOW, LAST_PRESSURE, CONVECTION = range(5)
"""The rows of a state, (5, nodes). The last two are what a step keeps of the one before."""


class Tree(NamedTuple):
    start: NDArray[np.uint64]
    """The node at which each edge begins."""
    length: Array
    area: Array
    softness: Array
    """s."""
    linear: Array
    """With `quadratic`: a node holds a volume of const + linear p + quadratic p²."""
    quadratic: Array
    outlets: NDArray[np.uint64]
    r1: Array
    r2: Array
    compliance: Array
    density: float
    drag: float
    """K π ν."""
    venous: float
    """The pressure into which the Windkessels drain, −p0."""


@kernel
def cycle(tree: Tree, inflow: Array, dt: float, state: Array, every: int, record: Array) -> float:
    """Advance the state by a step for each of `inflow`'s values, which are means over the steps.

    After `every` steps, `record` (times, 2, nodes) takes the pressures, and the flows at that
    moment. Returns the greatest Courant number that it saw, or NaN if a vessel collapsed.
    """
    p, stored, q = state[PRESSURE], state[WINDKESSEL], state[FLOW]
    last, convection = state[LAST_PRESSURE], state[CONVECTION]
    nodes, edges = len(p), len(tree.start)
    gain, slope = np.empty(nodes), np.empty(nodes)
    upstream, last_upstream = np.empty(edges), np.empty(edges)
    # A Windkessel, by the trapezium rule, draws conductance × (mean p − venous − decay × stored).
    decay = 1 / (1 + dt / (2 * tree.r2 * tree.compliance))
    charging = decay * dt / (2 * tree.compliance)
    conductance = 1 / (tree.r1 + charging)
    courant = 0.0

    for step in range(len(inflow)):
        gain[0] = inflow[step]
        for e in range(edges):
            gain[e + 1] = q[e]
        for e in range(edges):
            gain[tree.start[e]] -= q[e]
        for i in range(nodes):
            slope[i] = tree.linear[i] + 2 * tree.quadratic[i] * p[i]
        for k in range(len(tree.outlets)):
            i = tree.outlets[k]
            gain[i] -= conductance[k] * (p[i] - tree.venous - decay[k] * stored[k])
            slope[i] += conductance[k] * dt / 2
        for i in range(nodes):  # the root of quadratic δ² + slope δ = gain dt
            volume, last[i] = gain[i] * dt, p[i]
            p[i] += (
                2 * volume / (slope[i] + math.sqrt(slope[i] ** 2 + 4 * tree.quadratic[i] * volume))
            )
        for k in range(len(tree.outlets)):
            i = tree.outlets[k]
            drawn = conductance[k] * ((p[i] + last[i]) / 2 - tree.venous - decay[k] * stored[k])
            stored[k] = 2 * (decay[k] * stored[k] + charging[k] * drawn) - stored[k]

        for e in range(edges):
            upstream[e], last_upstream[e] = p[tree.start[e]], last[tree.start[e]]
        for e in range(edges):
            gain[e] = q[e]
        for e in range(edges):
            area, s, length = tree.area[e], tree.softness[e], tree.length[e]
            near, far = area * (1 + s * upstream[e]) ** 2, area * (1 + s * p[e + 1]) ** 2
            was_near = area * (1 + s * last_upstream[e]) ** 2
            was_far = area * (1 + s * last[e + 1]) ** 2
            # The flow at an end of the edge differs from that at its middle by what swells between.
            q_near = q[e] + (near - was_near) * length / (2 * dt)
            q_far = q[e] - (far - was_far) * length / (2 * dt)
            now = 2 * (q_far**2 / (far + was_far) - q_near**2 / (near + was_near)) / length
            # Adams–Bashforth: under forward Euler this term is unstable.
            carried, convection[e] = 1.5 * now - 0.5 * convection[e], now
            middle = (near + far) / 2
            push = middle / tree.density * (p[e + 1] - upstream[e]) / length
            friction = tree.drag * dt / (2 * middle)
            q[e] = (q[e] * (1 - friction) - dt * (push + carried)) / (1 + friction)

        if (step + 1) % every == 0:
            sample = step // every
            for i in range(nodes):
                record[sample, 0, i] = p[i]
            for e in range(edges):
                record[sample, 1, e] = (gain[e] + q[e]) / 2
            if sample % 8 == 0:
                for e in range(edges):
                    stretch = 1 + tree.softness[e] * upstream[e]
                    if not stretch > 0:
                        return math.nan
                    wave = math.sqrt(stretch / (2 * tree.density * tree.softness[e]))
                    speed = wave + abs(q[e]) / (tree.area[e] * stretch**2)
                    courant = max(courant, speed * dt / tree.length[e])
    return courant
