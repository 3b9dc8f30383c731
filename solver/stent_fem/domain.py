"""A triangulation as DOLFINx holds it: shared among ranks, in coordinates x = (z, r)."""

from collections.abc import Mapping
from typing import Any

import basix.ufl
import numpy as np
import ufl
from dolfinx import fem, mesh
from mpi4py import MPI
from numpy.typing import NDArray

from patency.solver.result import Array
from patency.solver.stent_fem.patches import SEAM, Region, Triangulation

DIRECT = {"ksp_type": "preonly", "pc_type": "lu", "pc_factor_mat_solver_type": "mumps"}


def measure(msh: Any, kind: str = "dx", degree: int = 2, **options: Any) -> tuple[Any, Any]:
    """2πr and dx, whose product is the volume of a ring; or the same for ds and its area."""
    r = ufl.SpatialCoordinate(msh)[1]
    return 2 * np.pi * r, ufl.Measure(kind, msh, metadata={"quadrature_degree": degree}, **options)


class Domain:
    def __init__(self, comm: Any, triangulation: Triangulation, lumen_radius: float) -> None:
        self.comm, self.triangulation = comm, triangulation
        mine = slice(None if comm.rank == 0 else 0)
        points = triangulation.points + np.array([0, lumen_radius])
        element = basix.ufl.element("Lagrange", "triangle", 1, shape=(2,))
        self.mesh = mesh.create_mesh(comm, triangulation.triangles[mine], element, points[mine])
        self.space = fem.functionspace(self.mesh, ("Lagrange", 1))
        self.owned = self.space.dofmap.index_map.size_local
        """How many unknowns are this rank's own. Copies of its neighbours' follow them."""
        self.regions = triangulation.regions[self.mesh.topology.original_cell_index]
        self.nodes = np.empty(self.owned + self.space.dofmap.index_map.num_ghosts, np.int64)
        """The triangulation's number for each unknown."""
        geometry = self.mesh.geometry
        self.nodes[self.space.dofmap.list] = geometry.input_global_indices[geometry.dofmaps[0]]

    def by_region(self, values: Mapping[Region, float]) -> Any:
        """A coefficient that is constant in each region, and zero in those not named."""
        function = fem.Function(fem.functionspace(self.mesh, ("DG", 0)))
        table = np.array([values.get(region, 0.0) for region in Region])
        function.x.array[function.function_space.dofmap.list[:, 0]] = table[self.regions]
        return function

    def region_tags(self) -> Any:
        cells = np.arange(len(self.regions), dtype=np.int32)
        return mesh.meshtags(self.mesh, 2, cells, self.regions.astype(np.int32))

    def outermost(self) -> NDArray[np.bool_]:
        """Whether each unknown lies on the perivascular side."""
        depth = self.triangulation.points[:, 1]
        return np.asarray(depth[self.nodes] > depth.max() - SEAM)

    def constant(self, value: float) -> Any:
        """Unlike a plain number, it leaves a form's compiled code the same whatever its value."""
        return fem.Constant(self.mesh, float(value))

    def gather(self, values: Array) -> Array:
        """Each rank's own values, (owned, ...), as one array over the triangulation's nodes."""
        whole = np.zeros((len(self.triangulation.points), *values.shape[1:]))
        whole[self.nodes[: self.owned]] = values[: self.owned]
        return self.add_up(whole)

    def add_up(self, values: Array) -> Array:
        return np.asarray(self.comm.allreduce(values, MPI.SUM))
