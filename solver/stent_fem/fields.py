"""The fields of a run, as files: a series for ParaView, and a picture."""

import tempfile
from pathlib import Path

import numpy as np
from dolfinx import fem, io
from mpi4py import MPI

from patency.solver.result import Array
from patency.solver.stent.kernels import NONSPECIFIC, SPECIFIC, Step
from patency.solver.stent.model import DAY
from patency.solver.stent_fem.artery import Artery
from patency.solver.stent_fem.domain import Domain
from patency.solver.stent_fem.flows import Flows
from patency.solver.stent_fem.patches import Region

SNAPSHOTS = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0)  # shares of the duration


class Recording:
    def __init__(self, domain: Domain, artery: Artery, flows: Flows, times: Array) -> None:
        self._domain, self._artery, self._flows, self._times = domain, artery, flows, times
        self._wanted = np.searchsorted(times, times[-1] * np.array(SNAPSHOTS))
        self._snapshots: dict[float, dict[str, Array]] = {}

    def observe(self, n: int, step: Step) -> None:
        if n in self._wanted:
            fields = {
                "free_drug_mol_m3": step.free,
                "nonspecific_bound_mol_m3": step.state[NONSPECIFIC],
                "receptor_saturation": step.state[SPECIFIC] / self._artery.model.specific.sites,
            }
            gathered = {name: self._domain.gather(values[0]) for name, values in fields.items()}
            self._snapshots[self._times[n] / DAY] = gathered

    def files(self) -> dict[str, bytes]:
        """Empty on all ranks but the first."""
        domain = self._domain
        steady = {
            "blood_velocity_m_s": self._blood_velocity(),
            "plasma_pressure_pa": domain.gather(self._flows.plasma_pressure.x.array),
        }
        if domain.comm.rank:
            return {}
        from patency.solver.stent_fem.picture import draw

        picture = draw(self._artery, domain.triangulation, steady, self._snapshots)
        return self._for_paraview(steady) | {"fields.png": picture}

    def _blood_velocity(self) -> Array:
        """At every node, with the third component that ParaView wants of a vector."""
        domain, blood = self._domain, self._flows.blood
        velocity = np.zeros((len(domain.triangulation.points), 3))
        if blood is not None:
            lumen = blood.function_space.mesh
            linear = fem.Function(fem.functionspace(lumen, ("Lagrange", 1, (2,))))
            linear.interpolate(blood)
            vertices = self._flows.lumen_vertices[lumen.geometry.dofmaps[0]]
            nodes = domain.mesh.geometry.input_global_indices[vertices]
            values = linear.x.array.reshape(-1, 2)[linear.function_space.dofmap.list]
            for their_nodes, their_values in domain.comm.allgather((nodes, values)):
                velocity[their_nodes, :2] = their_values
        return velocity

    def _for_paraview(self, steady: dict[str, Array]) -> dict[str, bytes]:
        radius = self._artery.model.geometry.lumen_radius
        whole = Domain(MPI.COMM_SELF, self._domain.triangulation, radius)
        regions = whole.by_region({region: float(region) for region in Region})
        regions.name = "region"
        with tempfile.TemporaryDirectory() as folder:
            with io.XDMFFile(MPI.COMM_SELF, Path(folder, "fields.xdmf"), "w") as file:
                file.write_mesh(whole.mesh)
                for day, fields in self._snapshots.items():
                    file.write_function(regions, day)
                    for name, values in (fields | steady).items():
                        space = fem.functionspace(whole.mesh, ("Lagrange", 1, values.shape[1:]))
                        function = fem.Function(space, name=name)
                        function.x.array[:] = values[whole.nodes].ravel()
                        file.write_function(function, day)
            return {path.name: path.read_bytes() for path in Path(folder).iterdir()}
