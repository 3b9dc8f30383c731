"""The `pulmonary` simulator: cut the vessels into cells, and find the periodic state."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from patency.errors import SimulationError
from patency.solver.pulmonary.inputs import OUTPUTS, Options, Parameters
from patency.solver.pulmonary.kernels import PRESSURE, WINDKESSEL, Tree, cycle
from patency.solver.pulmonary.network import WINDKESSEL as WINDKESSEL_COLUMNS
from patency.solver.result import Array, Result

MMHG = 1333.22  # dyn/cm²
SAMPLES = 512
CELLS_ALONG = 32  # the longest path from the inlet
COURANT = 0.95
PERIODIC = 2e-5  # of the peak pressure: the most by which a cycle may end away from its start
MAX_CYCLES = 60
MAX_WORK = 2e9  # steps × cells in one cycle
REFINEMENTS = 4


class Cells(NamedTuple):
    """The edges of each vessel."""

    first: NDArray[np.int64]
    number: NDArray[np.int64]


def solve(parameters: Parameters, options: Options) -> Result:
    times, flows = np.array(options.cycle.time_s), np.array(options.cycle.flow_ml_s)
    times -= times[0]
    with np.errstate(all="ignore"):  # the kernel reports what goes wrong
        tree, cells = discretise(parameters, options)
        record = _periodic_record(tree, times, flows)

    sampled = times[-1] * np.arange(1, SAMPLES + 1) / SAMPLES
    pressure = (record[:, 0, 0] + options.p0) / MMHG
    series = {
        "time_s": sampled,
        "pressure_mmhg": pressure,
        "flow_ml_s": np.interp(sampled, times, flows),
    }
    for site, (vessel, share) in zip(options.sites, options.places(), strict=True):
        edges = cells.first[vessel] + np.arange(cells.number[vessel])
        p, q = _along(record, tree, edges, share, times[-1] / SAMPLES)
        series[f"pressure_mmhg@{site}"] = (p + options.p0) / MMHG
        series[f"flow_ml_s@{site}"] = q
        series[f"area_cm2@{site}"] = tree.area[edges[0]] * (1 + tree.softness[edges[0]] * p) ** 2
    values = pressure.max(), pressure.min(), pressure.mean()
    return Result(dict(zip(OUTPUTS, map(float, values), strict=True)), series)


def discretise(parameters: Parameters, options: Options) -> tuple[Tree, Cells]:
    """The grid depends on the tree alone, so that outputs are smooth in the parameters."""
    vessels = options.tree.vessels
    index = {vessel.id: number for number, vessel in enumerate(vessels)}
    reach: dict[str | None, float] = {None: 0.0}
    for vessel in vessels:
        reach[vessel.id] = reach[vessel.parent] + vessel.length_cm
    lengths = np.array([vessel.length_cm for vessel in vessels])
    count = np.maximum(np.rint(lengths * CELLS_ALONG / max(reach.values())), 1).astype(int)
    ends = np.cumsum(count)  # each vessel's last node

    start = np.arange(ends[-1], dtype=np.uint64)
    start[ends - count] = [0 if v.parent is None else ends[index[v.parent]] for v in vessels]
    stiffness = np.array([v.stiffness_dyn_cm2 or parameters.stiffness_dyn_cm2 for v in vessels])
    areas = np.pi * np.array([vessel.radius_cm for vessel in vessels]) ** 2
    length, area, softness = np.repeat([lengths / count, areas, 0.75 / stiffness], count, axis=1)

    def to_nodes(of_edge: Array) -> Array:
        starting = np.bincount(start.astype(int), of_edge, ends[-1] + 1)
        return np.asarray((starting + np.r_[0, of_edge]) / 2)

    outlets = [vessel for vessel in vessels if vessel.c_cm5_dyn]
    windkessels = np.array([[getattr(v, name) for v in outlets] for name in WINDKESSEL_COLUMNS])
    r1, r2, compliance = windkessels * [
        [parameters.r1_scale],
        [parameters.r2_scale],
        [parameters.c_scale],
    ]
    tree = Tree(
        start,
        length,
        area,
        softness,
        linear=to_nodes(2 * area * length * softness),
        quadratic=to_nodes(area * length * softness**2),
        outlets=ends[[index[vessel.id] for vessel in outlets]].astype(np.uint64),
        r1=r1,
        r2=r2,
        compliance=compliance,
        density=float(options.density),
        drag=options.friction * math.pi * options.viscosity / options.density,
        venous=-float(options.p0),
    )
    return tree, Cells(ends - count, count)


def _periodic_record(tree: Tree, times: Array, flows: Array) -> Array:
    """With the longest stable step that divides the samples' interval, judged by the waves' speed
    at a guess of the peak pressure, and shortened if the run shows that to be too long."""
    period = times[-1]
    mean_flow = np.trapezoid(flows, times) / period
    mean = mean_flow / np.sum(1 / (tree.r1 + tree.r2))
    peak = tree.venous + mean + (flows.max() - mean_flow) / np.sum(1 / tree.r1)
    stretch = np.maximum(1 + tree.softness * peak, 1)
    waves = np.sqrt(stretch / (2 * tree.density * tree.softness))
    wanted = period * np.max(
        (waves + np.abs(flows).max() / tree.area[0] / stretch**2) / tree.length
    )

    rest = np.zeros((5, len(tree.linear)))
    rest[PRESSURE] = tree.venous + mean
    rest[WINDKESSEL, : len(tree.outlets)] = mean * tree.r2 / (tree.r1 + tree.r2)
    # The volume that has entered by each time, exact for an inflow that is linear between samples.
    entered = np.r_[0, np.cumsum(np.diff(times) * (flows[1:] + flows[:-1]) / 2)]
    for refinement in range(REFINEMENTS):
        wanted *= 1.6 if refinement else 1 / COURANT
        if not wanted * len(tree.length) < MAX_WORK:
            raise SimulationError(
                f"a cycle would take {wanted:.1e} steps: the stiffness or the resistances are too "
                f"great for the shortest cell, of {tree.length.min():.2g} cm"
            )
        every = math.ceil(wanted / SAMPLES)
        wanted = every * SAMPLES
        moments = np.linspace(0, period, wanted + 1)
        piece = np.minimum(np.searchsorted(times, moments, "right") - 1, len(times) - 2)
        partial = (moments - times[piece]) * (flows[piece] + np.interp(moments, times, flows)) / 2
        inflow = np.diff(entered[piece] + partial) * wanted / period
        if (record := _settle(tree, inflow, period / wanted, every, rest)) is not None:
            return record
    raise SimulationError("no periodic flow was found: a vessel collapses, or a shock forms")


def _settle(tree: Tree, inflow: Array, dt: float, every: int, rest: Array) -> Array | None:
    """Cycle until nothing changes. Anderson's acceleration spares the Windkessels' slow filling:
    each cycle starts from the blend of earlier ends that would best have closed on itself."""
    record = np.empty((SAMPLES, 2, rest.shape[1]))
    state, ends, gaps = rest.copy(), [], []
    for number in range(MAX_CYCLES):
        before = state[:2].copy()
        if not cycle(tree, inflow, dt, state, every, record) <= 1:
            return None
        gap = (state[:2] - before).ravel()
        if not np.isfinite(gap).all():
            return None
        if number and np.abs(gap).max() <= PERIODIC * np.abs(record[:, 0, 0] - tree.venous).max():
            return record
        if number:  # the first cycle's fast transients would only mislead
            ends.append(state.copy())
            gaps.append(gap)
        if len(gaps) > 1:
            weights = np.linalg.lstsq(np.diff(gaps, axis=0).T, gap, rcond=1e-9)[0]
            state -= np.tensordot(weights, np.diff(ends, axis=0), 1)
    return None


def _along(
    record: Array, tree: Tree, edges: Array, share: float, interval: float
) -> tuple[Array, Array]:
    """Pressure and flow at a share of the way along the vessel that has these edges."""
    cell = min(int(share * len(edges)), len(edges) - 1)
    edge, within = edges[cell], share * len(edges) - cell
    near, far = record[:, 0, tree.start[edge]], record[:, 0, edge + 1]
    pressure = near + within * (far - near)
    area = tree.area[edge] * (1 + tree.softness[edge] * pressure) ** 2
    swelling = (np.roll(area, -1) - np.roll(area, 1)) / (2 * interval)
    return pressure, record[:, 1, edge] - (within - 0.5) * tree.length[edge] * swelling
