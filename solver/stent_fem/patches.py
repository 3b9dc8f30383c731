"""Patches of triangles, and the mesh that they make when sewn together. Points are (z, y)."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import gmsh
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from patency.errors import SimulationError
from patency.solver.result import Array
from patency.solver.stent.model import MICROMETRE

Integers = NDArray[np.int64]
SEAM = 1e-13  # m: points this near are one


class Region(IntEnum):
    COATING = 0
    WALL = 1
    ENDOTHELIUM = 2
    LUMEN = 3


class Patch(NamedTuple):
    points: Array
    triangles: Integers
    region: Region


def woven(grid: Array, region: Region) -> Patch:
    """From points (rows, columns, 2), whose cells may be as thin as a layer needs."""
    index = np.arange(grid[..., 0].size).reshape(grid.shape[:2])
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    points = grid.reshape(-1, 2)
    # The shorter diagonal avoids angles near 180°. Rounding must not be what breaks a tie.
    ac, bd = (np.linalg.norm(points[p] - points[q], axis=-1) for p, q in ((a, c), (b, d)))
    triangles = np.where(ac <= bd * (1 + 1e-9), [[a, b, c], [a, c, d]], [[a, b, d], [b, c, d]])
    return Patch(points, np.moveaxis(triangles, 1, -1).reshape(-1, 3), region)


def filled(edges: Sequence[Array], region: Region, stretch: float) -> Patch:
    """The inside of a chain of edges, by gmsh, with no new point on them. Triangles follow the
    edges' spacing, and are `stretch` times as long in z as in y."""
    unit = np.array([stretch, 1]) * MICROMETRE
    outline = np.vstack([edge[:-1] for edge in edges]) / unit
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    try:
        gmsh.option.setNumber("General.Terminal", 0)
        shapes = gmsh.model.geo
        corners = [shapes.addPoint(z, y, 0) for z, y in outline]
        lines = [shapes.addLine(*ends) for ends in zip(corners, np.roll(corners, -1), strict=True)]
        for line in lines:
            shapes.mesh.setTransfiniteCurve(line, 2)
        shapes.addPlaneSurface([shapes.addCurveLoop(lines)])
        shapes.synchronize()
        gmsh.model.mesh.generate(2)
        tags, coordinates, _ = gmsh.model.mesh.getNodes()
        triangles = gmsh.model.mesh.getElementsByType(2)[1].reshape(-1, 3).astype(np.int64)
    except Exception as error:  # gmsh raises nothing narrower
        raise SimulationError(f"gmsh could not mesh the {region.name.lower()}: {error}") from None
    finally:
        gmsh.finalize()
    if not len(triangles):
        raise SimulationError(f"gmsh could not mesh the {region.name.lower()}")
    points = coordinates.reshape(-1, 3)[np.argsort(tags), :2] * unit
    return Patch(points, np.searchsorted(np.sort(tags).astype(np.int64), triangles), region)


@dataclass(frozen=True)
class Triangulation:
    points: Array
    """(nodes, 2)"""
    triangles: Integers
    """(cells, 3)"""
    regions: Integers
    """(cells,)"""
    belongs: NDArray[np.bool_]
    """Whether each node is a point of each region, (regions, nodes). A sink has no triangles."""

    @classmethod
    def sewn(cls, patches: Sequence[Patch]) -> Self:
        """Coincident points become one, and the triangles that thereby collapse are dropped."""
        points = np.vstack([patch.points for patch in patches])
        starts = np.cumsum([0, *(len(patch.points) for patch in patches)])
        triangles = np.vstack([p.triangles + n for p, n in zip(patches, starts, strict=False)])
        regions = np.concatenate([np.full(len(p.triangles), p.region) for p in patches])
        pairs = KDTree(points).query_pairs(SEAM, output_type="ndarray")
        touching = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(points),) * 2)
        groups = connected_components(touching, directed=False)[1]
        _, first, node = np.unique(groups, return_index=True, return_inverse=True)
        triangles = node[triangles].astype(np.int64)
        whole = np.all(triangles != np.roll(triangles, 1, axis=1), axis=1)
        belongs = np.zeros((len(Region), len(first)), bool)
        belongs[np.repeat([patch.region for patch in patches], np.diff(starts)), node] = True
        return cls(points[first], triangles[whole], regions[whole], belongs)
