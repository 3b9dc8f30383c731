"""Graded grids in space and time.

Every grid is a smooth map of a uniform one, with a fixed number of cells. Outputs are therefore
smooth in the parameters, and their error is a power series in 1/resolution that extrapolates.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from patency.solver.result import Array
from patency.solver.stent.model import Model

Mask = NDArray[np.bool_]

_TABLE = np.linspace(0, 1, 1025)  # where a map is sampled in order to invert it


class Span(NamedTuple):
    """A stretch of one axis, whose cells grow geometrically from each end and then level off.

    The density of cells is proportional to 1/(x + start) + 1/(length − x + end) + even/length,
    so `start` and `end` are the thicknesses of the layers to resolve there.
    """

    length: float
    cells: int  # for each unit of resolution
    start: float = math.inf
    end: float = math.inf
    even: float = 0.0

    def place(self, shares: Array) -> Array:
        """Distances from the start of the points at `shares` (0 to 1) of the cell count."""
        start, end = self.length / self.start, self.length / self.end

        def position(folds: Array) -> Array:
            growth = np.expm1(folds)
            return (1 + end) * growth / (start + end + start * end + end * growth)

        folds = _TABLE * (math.log1p(start) + math.log1p(end))
        count = folds + self.even * position(folds)
        return self.length * position(np.interp(shares * count[-1], count, folds))


@dataclass(frozen=True)
class Axis:
    """Cells along one direction, in m."""

    faces: Array  # (cells + 1,)
    centres: Array  # (cells,)

    @classmethod
    def join(cls, origin: float, spans: list[Span], resolution: float) -> Self:
        points = [np.array([origin])]
        for span in spans:
            halves = 2 * round(span.cells * resolution)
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


def build_grid(model: Model, resolution: float) -> Grid:
    """A grid of 25 rows and up to 11 columns for each unit of `resolution`.

    Four things need cells: the coating's depleted skin; the layer of empty receptors at each
    sink, well under a micron thick; the singular flow where the endothelium begins; and the
    saturation front, which crosses the whole wall and so wants even cells.
    """
    shape = model.geometry
    strut, coating, reach = shape.half_strut, shape.coating_thickness, shape.reach
    wall = shape.wall_thickness
    skin = coating_skin(model)
    sink = wall / 5000
    radial = [
        Span(coating, 3, start=skin, even=0.5),
        Span(strut, 1, start=1.5 * coating, end=3 * strut),
        Span(strut, 3, start=sink, end=strut / 2, even=2.5),
        Span(coating, 3, end=skin, even=0.5),
        Span(wall - reach, 15, start=reach / 8, end=sink, even=50),
    ]
    healthy_length = shape.half_length - reach - shape.denuded_length
    axial = [
        Span(strut, 1, end=1.5 * coating),
        Span(coating, 3, end=skin, even=0.5),
        Span(shape.denuded_length, 2, start=reach / 8, end=reach / 25, even=1.2),
        Span(healthy_length, 5, start=reach / 5, end=shape.half_length, even=25),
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


def coating_skin(model: Model) -> float:
    """The thickness of coating that is depleted while the wall first fills, m."""
    early = math.sqrt(model.coating_diffusivity * model.duration / 200)
    return _softmin(early, model.geometry.coating_thickness)


def build_times(model: Model, steps: int) -> Array:
    """`steps` + 1 times from 0 to the duration, in s.

    They grow quadratically while release goes as √t, and geometrically after that. Extra steps
    fall where the wall drains, since a decay through several decades sets the late saturation.
    """
    emptying = model.geometry.coating_thickness**2 / model.coating_diffusivity
    early = _softmin(emptying / 5, model.duration / 2000)
    on, off, sites = model.nonspecific
    retardation = 1 + on * sites / (off + 1 / model.duration)
    draining = 1.5 * retardation * model.geometry.wall_thickness**2 / model.radial_diffusivity

    folds = _TABLE * math.asinh(math.sqrt(model.duration / early))
    table = early * np.sinh(folds) ** 2
    count = folds + 8 * table / (table + draining)
    even = np.linspace(0, count[-1], steps + 1)
    times: Array = early * np.sinh(np.interp(even, count, folds)) ** 2
    times[-1] = model.duration
    return times


def _softmin(a: float, b: float) -> float:
    """About the smaller of two positive numbers, without a kink where they cross."""
    return 1 / (1 / a + 1 / b)
