"""Cell-centred finite volumes for the plasma's flow and the free drug's transport.

Both are five-point operators. Each face has two half cells in series, which makes flux and
concentration continuous across the coating's surface; a half cell of no resistance is a sink.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from patency.solver.result import Array
from patency.solver.stent.grid import Grid, Mask
from patency.solver.stent.kernels import Cells, Stencil, advance, allocate, solve_stencil
from patency.solver.stent.march import System
from patency.solver.stent.model import Model


class Faces(NamedTuple):
    """A value on each face, boundaries included."""

    radial: Array  # (rows + 1, columns)
    axial: Array  # (rows, columns + 1)


@dataclass(frozen=True)
class Transport:
    """Rates in m³/s: multiplied by the free concentration, each gives mol/s."""

    stencil: Stencil
    """The net flow of drug out of each cell."""
    to_lumen: Array  # (rows, columns)
    to_perivascular: Array  # (rows, columns)


def discretise(model: Model, grid: Grid) -> System:
    transport = drug_transport(model, grid)
    stencil = transport.stencil
    layout = stencil.centre, stencil.first, stencil.stop
    cells = Cells(
        grid.volume, grid.wall.astype(np.float64), *layout, model.nonspecific, model.specific
    )
    scratch = allocate(stencil)
    return System(
        cells,
        grid.volume * grid.coating,
        transport.to_lumen,
        transport.to_perivascular,
        lambda step: advance(stencil, cells, step, scratch),
    )


def darcy_flow(model: Model, grid: Grid) -> Faces:
    """Plasma's flow through each face towards greater r or z, m³/s."""
    resistivity = np.where(grid.wall, 1 / model.mobility, np.inf)
    conductance = _conductance(grid, *[np.where(grid.lumen, 0, resistivity)] * 2)
    membrane = _endothelium(grid)
    tissue = conductance.radial[membrane]
    lining = model.endothelial_conductivity * grid.radial_area[membrane]
    conductance.radial[membrane] = tissue * lining / (tissue + lining)

    stencil = _assemble(conductance, conductance, grid.wall)
    source = model.pressure_drop * _towards(grid.lumen, conductance, conductance) * grid.wall
    pressure = np.where(grid.lumen, model.pressure_drop, solve_stencil(stencil, source))
    return Faces(
        -conductance.radial * np.diff(pressure, axis=0, prepend=0, append=0),
        -conductance.axial * np.diff(pressure, axis=1, prepend=0, append=0),
    )


def drug_transport(model: Model, grid: Grid) -> Transport:
    """Advection and diffusion by the Scharfetter–Gummel flux.

    It is second order, and free of oscillations at any Péclet number. The flux through a face
    is `forward` × the concentration before it − `backward` × the concentration after it.
    """

    def resistivity(in_wall: float) -> Array:
        regions = [grid.wall, grid.coating, grid.lumen]
        return np.select(regions, [1 / in_wall, 1 / model.coating_diffusivity, 0], np.inf)

    flow = darcy_flow(model, grid)
    conductance = _conductance(
        grid, resistivity(model.radial_diffusivity), resistivity(model.axial_diffusivity)
    )
    backward = Faces(*map(_against_flow, conductance, flow))
    forward = Faces(*map(_against_flow, conductance, (-flow.radial, -flow.axial)))

    # Eliminate the concentration just under the endothelium, where the two fluxes are equal.
    membrane = _endothelium(grid)
    area = grid.radial_area[membrane]
    transfer = area * model.endothelial_transfer(flow.radial[membrane] / area)
    backward.radial[membrane] *= transfer / (transfer + forward.radial[membrane])

    active = grid.wall | grid.coating
    to_lumen = _towards(grid.lumen, forward, backward) * active
    to_lumen[0] += backward.radial[0] * active[0]
    to_perivascular = np.zeros_like(to_lumen)
    to_perivascular[-1] = forward.radial[-1]
    return Transport(_assemble(forward, backward, active), to_lumen, to_perivascular)


def _endothelium(grid: Grid) -> Mask:
    """The radial faces that healthy endothelium covers: (rows + 1, columns)."""
    return np.pad(grid.lumen[:-1] & grid.wall[1:] & grid.healthy, ((1, 1), (0, 0)))


def _conductance(grid: Grid, radial_resistivity: Array, axial_resistivity: Array) -> Faces:
    """Area over resistance. Beyond the grid lie sinks in r, and planes of no flux in z."""
    r, z = grid.r, grid.z
    radial = np.zeros((r.faces.size, z.centres.size))
    radial[:-1] += radial_resistivity * (r.centres - r.faces[:-1])[:, None]
    radial[1:] += radial_resistivity * (r.faces[1:] - r.centres)[:, None]
    axial = np.zeros((r.centres.size, z.faces.size))
    axial[:, :-1] += axial_resistivity * (z.centres - z.faces[:-1])
    axial[:, 1:] += axial_resistivity * (z.faces[1:] - z.centres)
    axial[:, [0, -1]] = np.inf
    return Faces(
        grid.radial_area / np.where(radial > 0, radial, np.inf),
        grid.axial_area / np.where(axial > 0, axial, np.inf),
    )


def _against_flow(conductance: Array, flow: Array) -> Array:
    """G · Pe / (exp(Pe) − 1), with Pe = flow / G: the rate at which drug moves upstream."""
    moving = flow != 0
    peclet = np.minimum(flow[moving] / conductance[moving], 700)  # exp overflows beyond
    rate = conductance.copy()
    rate[moving] = flow[moving] / np.expm1(peclet)
    return rate


def _towards(region: Mask, forward: Faces, backward: Faces) -> Array:
    """Each cell's rate of flow to its neighbours in `region`: (rows, columns)."""
    padded = np.pad(region, 1)
    rate: Array = (
        backward.radial[:-1] * padded[:-2, 1:-1]
        + forward.radial[1:] * padded[2:, 1:-1]
        + backward.axial[:, :-1] * padded[1:-1, :-2]
        + forward.axial[:, 1:] * padded[1:-1, 2:]
    )
    return rate


def _assemble(forward: Faces, backward: Faces, active: Mask) -> Stencil:
    """The net outflow of the `active` cells, when every other cell holds zero."""
    padded = np.pad(active, 1)
    outflow = (
        backward.radial[:-1] + forward.radial[1:] + backward.axial[:, :-1] + forward.axial[:, 1:]
    )
    first = active.argmax(axis=1)
    return Stencil(
        centre=outflow * active,
        inner=-forward.radial[:-1] * (active & padded[:-2, 1:-1]),
        outer=-backward.radial[1:] * (active & padded[2:, 1:-1]),
        left=-forward.axial[:, :-1] * (active & padded[1:-1, :-2]),
        right=-backward.axial[:, 1:] * (active & padded[1:-1, 2:]),
        first=first.astype(np.uint64),
        stop=(first + active.sum(axis=1)).astype(np.uint64),
    )
