"""The two steady flows that carry the drug."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from dolfinx import mesh

from patency.solver.stent_fem.artery import Artery
from patency.solver.stent_fem.blood import blood_flow
from patency.solver.stent_fem.domain import Domain
from patency.solver.stent_fem.patches import Region
from patency.solver.stent_fem.plasma import plasma_flow


@dataclass(frozen=True)
class Flows:
    plasma: Any
    """An expression for the velocity in the wall."""
    plasma_pressure: Any
    blood: Any = None
    """The velocity, on a mesh of the lumen alone; None with a sink."""
    maps: list[Any] = field(default_factory=list)
    """From that mesh to the whole, for forms that mix the two."""
    lumen_vertices: Any = None
    """The whole mesh's number for each point of the lumen's."""

    @classmethod
    def solve(cls, domain: Domain, artery: Artery) -> Self:
        plasma = plasma_flow(domain, artery.model)
        if artery.blood is None:
            return cls(*plasma)
        cells = np.flatnonzero(domain.regions == Region.LUMEN).astype(np.int32)
        lumen, cell_map, _, vertices = mesh.create_submesh(domain.mesh, 2, cells)
        velocity, _ = blood_flow(lumen, artery.model.geometry.lumen_radius, artery.blood)
        return cls(*plasma, velocity, [cell_map], vertices)
