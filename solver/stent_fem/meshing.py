"""The artery's mesh. Thin layers are woven from long, flat cells, and gmsh fills the rest.

One side of one strut, which is then mirrored and repeated:

       axis ┌──────────────────────────┐
            │         lumen            │
            ├────╮                     │
            │ ╭╮ ├─────────────────────┤  the blood's boundary layer
      y = 0   ││ ├───┴═════════════════┤  denuded wall, then endothelium
            │ ╰╯ ├─────────────────────┤  the layer of empty receptors
            ├────╯        wall         │
            ├──────────────────────────┤  and that at the perivascular side
      y = W └──────────────────────────┘
"""

from functools import cache

import numpy as np

from patency.solver.result import Array
from patency.solver.stent.grid import Axis, Span, coating_skin
from patency.solver.stent_fem.artery import Artery
from patency.solver.stent_fem.patches import Patch, Region, Triangulation, filled, woven

ENDOTHELIUM_THICKNESS = 1e-9
"""It is a membrane, drawn as one layer of cells so thin that only its conductances matter."""
UPSTREAM, DOWNSTREAM = 3, 6  # radii of bare lumen beyond the wall's ends
WALL_STRETCH = 2.0  # drug spreads faster along the wall than across it


def triangulate(artery: Artery, resolution: int) -> Triangulation:
    mesher = _Mesher(artery, resolution)
    side_of_length = cache(mesher.side)
    patches = [
        patch._replace(points=patch.points * (side.direction, 1) + (side.centre, 0))
        for side in artery.sides
        for patch in side_of_length(side.length)
    ]
    if artery.blood:
        end, radius = artery.sides[-1], artery.model.geometry.lumen_radius
        for direction, radii in ((-1, UPSTREAM), (1, DOWNSTREAM)):
            z = mesher.nodes(end.centre + end.length, Span(radii * radius, 6, start=end.length / 2))
            y = mesher.across_lumen.copy()
            y[0] = -ENDOTHELIUM_THICKNESS * mesher.is_healthy(np.array(end.length))
            patches.append(woven(_grid(direction * z, y), Region.LUMEN))
    return Triangulation.sewn(patches)


def _grid(z: Array, y: Array) -> Array:
    """Points (rows, columns, 2), from z along the columns and y down the rows."""
    return np.stack(np.broadcast_arrays(z, y[:, None]), axis=-1)


def _upright(z: float, y: Array) -> Array:
    return _grid(np.array([z]), y)[:, 0]


class _Mesher:
    def __init__(self, artery: Artery, resolution: int) -> None:
        self.resolution = resolution
        self.shape = shape = artery.model.geometry
        self.flowing = artery.blood is not None
        wall, reach = shape.wall_thickness, shape.reach
        self.deepest, self.highest = shape.centre_depth + reach, shape.centre_depth - reach

        # Each layer's rows, as distances from its surface.
        self.sink_rows = self._layer(min(wall / 50, (wall - self.deepest) / 3), 5, wall / 10_000)
        self.wall_rows = self._layer(min(reach / 8, self.deepest / 2), 4, wall / 10_000)
        self.blood_rows = self._layer(min(reach / 5, -self.highest / 2), 2, reach / 20)
        skin = coating_skin(artery.model)
        through = self.nodes(0, Span(shape.coating_thickness, 4, start=skin / 2, even=0.5))
        self.ring = self._ring(through / shape.coating_thickness)

    def nodes(self, origin: float, *spans: Span) -> Array:
        return Axis.join(origin, list(spans), self.resolution).faces

    def evenly(self, start: float, stop: float, cells: int) -> Array:
        return np.linspace(start, stop, cells * self.resolution + 1, dtype=np.float64)

    def _layer(self, thickness: float, cells: int, finest: float) -> Array:
        return self.nodes(0, Span(thickness, cells, start=finest))

    def _ring(self, shares: Array) -> list[Array]:
        """The coating's points, from its surface inwards, in four stretches: in the open lumen,
        beside the blood's layer, beside the wall's, and in the depth of the wall."""
        shape = self.shape
        outer, inner = shape.outline(shape.coating_thickness), shape.outline(0)
        along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(outer, axis=0), axis=1))]
        in_blood = np.interp(-self.blood_rows[::-1], outer[:, 1], along)
        in_wall = np.interp(self.wall_rows, outer[:, 1], along)

        def spread(start: float, corner: float, stop: float) -> Array:
            """With a point on the corner, and the finest cells there and at a layer."""
            if shape.corner_radius:
                return self.evenly(start, stop, 8)
            fine = shape.reach / 4
            first, second = Span(corner - start, 3, fine, fine), Span(stop - corner, 3, fine, fine)
            return self.nodes(start, first, second)

        stretches = (
            spread(0, shape.reach, in_blood[0]),
            in_blood,
            in_wall,
            spread(in_wall[-1], along[-1] - shape.reach, along[-1]),
        )

        def on(outline: Array, distances: Array) -> Array:
            return np.column_stack([np.interp(distances, along, axis) for axis in outline.T])

        depth = shares[:, None, None]
        return [on(outer, each) * (1 - depth) + on(inner, each) * depth for each in stretches]

    @property
    def across_lumen(self) -> Array:
        """y from the wall to the axis, where two sides meet or the bare lumen begins."""
        layer, radius = self.blood_rows[-1], self.shape.lumen_radius
        core = self.nodes(layer, Span(radius - layer, 6, start=self.shape.reach))
        return -np.concatenate([self.blood_rows, core[1:]])

    def side(self, length: float) -> list[Patch]:
        shape = self.shape
        in_blood, in_wall = (stretch[0] for stretch in self.ring[1:3])
        edge = in_wall[0, 0]
        denuded = min(shape.denuded_length, length - edge)
        spans = [
            Span(denuded, 5, start=shape.reach / 32, end=shape.reach / 50, even=1.2),
            Span(length - edge - denuded, 6, start=shape.reach / 25, even=4),
        ]
        z = self.nodes(edge, *(span for span in spans if span.length > 1e-6 * shape.reach))

        def layer(beside: Array) -> Array:
            """Rows that reach from points on the coating to the side's end."""
            # Sheared cells let c dip below zero, so the rows come back in line as soon as they can.
            shift = beside[:, 0] - edge
            run = min(max(2 * shift.max(), z[1] - edge), length - edge)
            return _grid(z + np.outer(shift, np.maximum(1 - (z - edge) / run, 0)), beside[:, 1])

        wall, blood = layer(in_wall), layer(in_blood[::-1])
        blood[0, :, 1] = -ENDOTHELIUM_THICKNESS * self.is_healthy(z)
        if self.is_healthy(z[1]):
            # Endothelium reaches the coating, and must cover the corner or that would drain.
            blood[0, 0] = blood[1, 0]
        patches = [
            *(woven(stretch, Region.COATING) for stretch in self.ring),
            woven(wall, Region.WALL),
            *self._deep_wall(length, wall[-1]),
            woven(np.array([wall[0], blood[0]]), Region.ENDOTHELIUM),
        ]
        if self.flowing:
            return [*patches, woven(blood, Region.LUMEN), self._open_lumen(length, blood[-1])]
        wetted = np.vstack([self.ring[0][0], in_blood[:-1], blood[0]])
        return [*patches, Patch(wetted, np.empty((0, 3), np.int64), Region.LUMEN)]

    def is_healthy(self, z: Array) -> Array:
        """1 where the endothelium is whole, at distances z from a strut's centre."""
        edge = self.ring[2][0, 0, 0]
        return np.asarray(z > (edge + self.shape.denuded_length) * (1 + 1e-6), float)

    def _deep_wall(self, length: float, top: Array) -> list[Patch]:
        """The saturation front crosses all of it, and wants even cells."""
        rows = self.shape.wall_thickness - self.sink_rows
        floor = _grid(self.evenly(0, length, 8), rows)
        below_strut = Span(rows[-1] - self.deepest, 14, start=self.shape.reach / 2, even=20)
        edges = [
            top,
            _upright(length, self.evenly(top[-1, 1], rows[-1], 14)),
            floor[-1, ::-1],
            _upright(0, self.nodes(self.deepest, below_strut)[::-1]),
            self.ring[3][0, ::-1],
        ]
        return [woven(floor, Region.WALL), filled(edges, Region.WALL, WALL_STRETCH)]

    def _open_lumen(self, length: float, bottom: Array) -> Patch:
        radius, coating = self.shape.lumen_radius, self.ring[0][0]
        above_strut = Span(radius + self.highest, 8, start=self.shape.reach / 4)
        edges = [
            bottom,
            _upright(length, self.across_lumen[len(self.blood_rows) - 1 :]),
            _grid(self.evenly(length, 0, 1), np.array([-radius]))[0],
            _upright(0, -self.nodes(-self.highest, above_strut)[::-1]),
            coating,
        ]
        return filled(edges, Region.LUMEN, 1.0)
