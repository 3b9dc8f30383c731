"""Darcy flow of plasma through the endothelium and the wall.

    u = −M ∇p,   ∇·u = 0:      ∫ M ∇p·∇q dV = 0 for all q

with p = Δp towards the lumen and 0 at the perivascular side. In the wall M = K/μ. Across an
endothelium of thickness ε it is Lp ε, which makes u the inflow Jv = Lp (Δp − p); along it, 0.
"""

from typing import Any

import numpy as np
import ufl
from dolfinx import fem
from dolfinx.fem.petsc import LinearProblem
from ufl import dot, grad

from patency.solver.stent.model import Model
from patency.solver.stent_fem.compiling import compiling
from patency.solver.stent_fem.domain import DIRECT, Domain, measure
from patency.solver.stent_fem.meshing import ENDOTHELIUM_THICKNESS
from patency.solver.stent_fem.patches import Region


def plasma_flow(domain: Domain, model: Model) -> tuple[Any, Any]:
    """The velocity, as an expression, and the pressure."""
    across = model.endothelial_conductivity * ENDOTHELIUM_THICKNESS
    axial = domain.by_region({Region.WALL: model.mobility})
    radial = domain.by_region({Region.WALL: model.mobility, Region.ENDOTHELIUM: across})
    mobility = ufl.diag(ufl.as_vector([axial, radial]))
    p, q = ufl.TrialFunction(domain.space), ufl.TestFunction(domain.space)
    ring, dx = measure(domain.mesh)

    belongs = domain.triangulation.belongs[:, domain.nodes]
    outermost = domain.outermost()
    known = fem.Function(domain.space)
    known.x.array[:] = model.pressure_drop * ~outermost
    fixed = np.flatnonzero(belongs[Region.LUMEN] | ~belongs[Region.WALL] | outermost)
    with compiling(domain.comm) as jit:
        problem = LinearProblem(
            dot(mobility * grad(p), grad(q)) * ring * dx,
            domain.constant(0) * q * dx,
            bcs=[fem.dirichletbc(known, fixed.astype(np.int32))],
            petsc_options_prefix="plasma_",
            petsc_options=DIRECT | {"ksp_error_if_not_converged": True},
            jit_options=jit,
        )
    pressure = problem.solve()
    return -mobility * grad(pressure), pressure
