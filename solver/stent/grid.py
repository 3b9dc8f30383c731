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
K = dict(lum=2e-4, per=1e-4, ct=1000., top=0.5, den0=0.3, den1=1., hea=0.3, emb=2., str=1.5,t0=0.2,t1=5e-4,tau=1.5,et=8, mid=1.,
 n_lc=2,n_ls=1,n_e=2,n_c=2,n_w=10,ew=15,eh=3,cen=1,order=4,n_s=1,n_d=1,n_h=2,n_t=25)


K.update(n_w=14,ew=25,n_e=3,ee=3,emb=.5,ed=2,hend=1,ls=3,n_h=4,eh=8,n_d=2,den0=.3,den1=.1,hea=.1,top=.3,lum=3e-4)
class Span(NamedTuple):
    """A stretch of one axis, whose cells grow geometrically from each end.

    Cell widths are proportional to (x + start_scale)(length − x + end_scale), so a scale is the
    thickness of the layer to resolve at that end.
    """

    length: float
    cells: int
    start_scale: float
    end_scale: float
    even: float = 0.0

    def place(self, share: Array) -> Array:
        """Distances from the start of the points at `share` (0 to 1) of the cell count."""
        length, _, start, end, even = self
        def position(folds):
            growth = np.expm1(folds)
            return start * (length + end) * growth / (length + end + start * (1 + growth))
        folds = np.linspace(0, math.log1p(length / start) + math.log1p(length / end), 1025)
        count = folds + even * position(folds) / length
        return position(np.interp(share * count[-1], count, folds))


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
        return cls(faces=joined[::2], centres=K['cen']*joined[1::2]+(1-K['cen'])*(joined[:-1:2]+joined[2::2])/2)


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
        Span(strut, K["n_ls"], K["str"]*coating, K["ls"]*strut),
        Span(strut, K["n_e"], K["lum"] * wall, K["emb"]*strut, K["ee"]),
        Span(coating, K["n_c"], flat * coating, depletion),
        Span(wall - shape.reach, K["n_w"], K["top"] * shape.reach, K["per"] * wall, K["ew"]),
    ]
    axial = [
        Span(strut, K["n_s"], flat * strut, K["str"]*coating),
        Span(coating, K["n_c"], flat * coating, depletion),
        Span(shape.denuded_length, K["n_d"], K["den0"] * shape.reach, K["den1"] * shape.reach, K["ed"]),
        Span(healthy_length, K["n_h"], K["hea"] * shape.reach, K["hend"] * shape.half_length, K["eh"]),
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
    on, off, sites = model.nonspecific
    late = K["tau"] * (1+ on*sites/(off+1/model.duration)) * model.geometry.wall_thickness**2/model.radial_diffusivity
    folds = np.linspace(0, math.asinh(math.sqrt(model.duration/early)), 1025)
    table = early*np.sinh(folds)**2
    count = folds + K["et"]*table/(table+late)
    times = early*np.sinh(np.interp(np.linspace(0,count[-1],K["n_t"] * resolution + 1),count,folds))**2
    times[-1] = model.duration
    return times


def _softmin(a: float, b: float) -> float:
    """About the smaller of two positive numbers, without a kink where they cross."""
    return 1 / (1 / a + 1 / b)
