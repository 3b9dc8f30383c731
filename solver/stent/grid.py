"""Graded grids in space and time.

Every grid is a smooth map of a uniform one, with a fixed number of cells. Outputs are therefore
smooth in the parameters, and their error is a power series in 1/resolution that extrapolates.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from patency.solver.result import Array
from patency.solver.stent.model import Model

Mask = NDArray[np.bool_]
K = dict(lum=4e-4*1.5, per=4e-4, ct=1000., top=0.1, den0=0.3, den1=1., hea=0.3, emb=2., str=1.5,t0=0.1,t1=1e-4,tau=0.15, mid=1.,
 n_lc=2,n_ls=1,n_e=3,n_c=2,n_w=5,n_s=1,n_d=1,n_h=2,n_t=24)


class Span(NamedTuple):
    """A stretch of one axis, whose cells grow geometrically from each end.

    Cell widths are proportional to (x + start_scale)(length − x + end_scale), so a scale is the
    thickness of the layer to resolve at that end.
    """

    length: float
    cells: int
    start_scale: float
    end_scale: float

    def place(self, share: Array) -> Array:
        """Distances from the start of the points at `share` (0 to 1) of the cell count."""
        length, _, start, end = self
        growth = np.expm1(share * (math.log1p(length / start) + math.log1p(length / end)))
        return start * (length + end) * growth / (length + end + start * (1 + growth))


@dataclass(frozen=True)
class Axis:
    """Cells along one direction, in m."""

    faces: Array  # (cells + 1,)
    centres: Array  # (cells,)

    @classmethod
    def join(cls, origin: float, spans: list[Span], resolution: int) -> "Axis":
        points = [np.array([origin])]
        for span in spans:
            halves = 2 * span.cells * resolution
            points.append(points[-1][-1] + span.place(np.arange(1, halves + 1) / halves))
        joined = np.concatenate(points)
        return cls(faces=joined[::2], centres=joined[1::2])


@dataclass(frozen=True)
class Grid:
    """A tensor grid over the half z ≥ 0. Rows run outwards in r and columns along z.

    Areas and volumes count both halves of the ring.
    """

    r: Axis
    z: Axis
    coating: Mask  # (rows, columns)
    wall: Mask  # (rows, columns)
    lumen: Mask  # (rows, columns)
    healthy: Mask  # (columns,): where endothelium covers the wall

    @property
    def radial_area(self) -> Array:
        """Of the faces normal to r: (rows + 1, columns), m²."""
        return np.outer(2 * np.pi * self.r.faces, 2 * np.diff(self.z.faces))

    @property
    def axial_area(self) -> Array:
        """Of the faces normal to z: (rows, 1), m²."""
        return 2 * np.pi * np.diff(self.r.faces**2)[:, None]

    @property
    def volume(self) -> Array:
        """(rows, columns), m³."""
        return self.axial_area * np.diff(self.z.faces)


def build_grid(model: Model, resolution: int) -> Grid:
    """A grid with 13 × 6 cells for each unit of `resolution` in each direction."""
    shape = model.geometry
    strut, coating, wall = shape.half_strut, shape.coating_thickness, shape.wall_thickness
    healthy_length = shape.half_length - shape.reach - shape.denuded_length
    depletion = _softmin(math.sqrt(model.coating_diffusivity * K["ct"]*model.duration/2.6e6), K["mid"]*coating)
    flat = 1e3
    radial = [
        Span(coating, K["n_lc"], depletion, flat * coating),
        Span(strut, K["n_ls"], K["str"]*coating, flat*strut),
        Span(strut, K["n_e"], K["lum"] * wall, K["emb"]*coating),
        Span(coating, K["n_c"], flat * coating, depletion),
        Span(wall - shape.reach, K["n_w"], K["top"] * shape.reach, K["per"] * wall),
    ]
    axial = [
        Span(strut, K["n_s"], flat * strut, K["str"]*coating),
        Span(coating, K["n_c"], flat * coating, depletion),
        Span(shape.denuded_length, K["n_d"], K["den0"] * shape.reach, K["den1"] * shape.reach),
        Span(healthy_length, K["n_h"], K["hea"] * shape.reach, flat * shape.half_length),
    ]
    axial = [span for span in axial if span.length > 1e-9 * coating]
    r = Axis.join(shape.lumen_radius - shape.reach, radial, resolution)
    z = Axis.join(0.0, axial, resolution)

    depth = (r.centres - shape.lumen_radius)[:, None]
    from_strut_centre = np.maximum(np.abs(depth), z.centres)
    outside = from_strut_centre > shape.reach
    return Grid(
        r=r,
        z=z,
        coating=~outside & (from_strut_centre > strut),
        wall=outside & (depth > 0),
        lumen=outside & (depth < 0),
        healthy=z.centres > shape.reach + shape.denuded_length,
    )


def build_times(model: Model, resolution: int) -> Array:
    """Times from 0 to the duration, in s: quadratic at first, then geometric, then even."""
    emptying = model.geometry.coating_thickness**2 / model.coating_diffusivity
    early = _softmin(K["t0"] * emptying, K["t1"] * model.duration)
    late = K["tau"] * model.duration
    end = math.asinh(math.sqrt(late / early * math.expm1(model.duration / late)))
    stretched = np.linspace(0, end, K["n_t"] * resolution + 1)
    times = late * np.log1p(early / late * np.sinh(stretched) ** 2)
    times[-1] = model.duration
    return times


def _softmin(a: float, b: float) -> float:
    """About the smaller of two positive numbers, without a kink where they cross."""
    return 1 / (1 / a + 1 / b)
