"""Steady, axisymmetric flow of blood in the lumen, on Taylor–Hood elements.

    ρ (v·∇)v = −∇p + μ ∇²v,   ∇·v = 0

with Poiseuille's profile at the inlet, no slip on wall and coating, v_r = 0 on the axis, and
μ ∂v/∂n = p n at the outlet. For all w and q, over the rings dV = 2πr dz dr:

    ∫ ρ (v·∇)v·w + μ (∇v:∇w + v_r w_r / r²) − p ∇·w − q ∇·v dV = 0

where ∇·v = ∂v_z/∂z + ∂v_r/∂r + v_r / r. The plasma that seeps into the wall, at a ten-millionth
of the blood's speed, is left out here.
"""

from typing import Any

import basix.ufl
import numpy as np
import ufl
from dolfinx import fem, mesh
from dolfinx.fem.petsc import NonlinearProblem
from mpi4py import MPI
from ufl import dot, grad, inner

from patency.errors import SimulationError
from patency.solver.result import Array
from patency.solver.stent_fem.artery import Blood
from patency.solver.stent_fem.compiling import compiling
from patency.solver.stent_fem.domain import DIRECT, measure

NEWTON = {
    "snes_linesearch_type": "basic",
    "snes_rtol": 0,
    "snes_atol": 0,
    "snes_stol": 1e-3,  # of the last step; what is left is its square
    "snes_max_it": 12,
    "snes_divergence_tolerance": -3,  # none: the equations' residuals have different units
}
CONTINUATIONS = ((1.0,), (0.125, 0.25, 0.5, 0.75, 1.0))
"""Shares of the density to solve for in turn. The second is tried if the first diverges."""


def blood_flow(lumen: Any, radius: float, blood: Blood) -> tuple[Any, Any]:
    """The velocity and the pressure on a mesh of the lumen."""
    elements = [
        basix.ufl.element("Lagrange", "triangle", 2, shape=(2,)),
        basix.ufl.element("Lagrange", "triangle", 1),
    ]
    space = fem.functionspace(lumen, basix.ufl.mixed_element(elements))
    flow = fem.Function(space)
    (v, p), (w, q) = ufl.split(flow), ufl.TestFunctions(space)
    rho, mu = fem.Constant(lumen, 0.0), fem.Constant(lumen, float(blood.viscosity))
    r, (ring, dx) = ufl.SpatialCoordinate(lumen)[1], measure(lumen, degree=5)

    def div(u: Any) -> Any:
        return ufl.div(u) + u[1] / r

    inertia = rho * dot(grad(v) * v, w)
    friction = mu * (inner(grad(v), grad(w)) + v[1] * w[1] / r**2)
    residual = (inertia + friction - p * div(w) - q * div(v)) * ring * dx

    def poiseuille(x: Array) -> Array:
        axial = 2 * blood.flow / (np.pi * radius**2) * (1 - (x[1] / radius) ** 2)
        return np.array([axial, np.zeros_like(axial)])

    with compiling(lumen.comm) as jit:
        problem = NonlinearProblem(
            residual,
            flow,
            bcs=_conditions(lumen, space.sub(0), poiseuille),
            petsc_options_prefix="blood_",
            petsc_options=DIRECT | NEWTON,
            jit_options=jit,
        )

    def converges(share: float) -> bool:
        rho.value = share * blood.density
        problem.solve()
        return bool(problem.solver.getConvergedReason() > 0)

    for shares in CONTINUATIONS:
        flow.x.array[:] = 0
        flow.sub(0).interpolate(poiseuille)
        if all(map(converges, shares)):
            return flow.sub(0).collapse(), flow.sub(1).collapse()
    reynolds = 2 * blood.density * blood.flow / (np.pi * radius * blood.viscosity)
    raise SimulationError(
        f"no steady flow of blood was found at a Reynolds number of {reynolds:.0f}"
    )


def ends(lumen: Any) -> tuple[float, float]:
    """z of the inlet and of the outlet."""
    z = lumen.geometry.x[:, 0]
    return (
        lumen.comm.allreduce(z.min(initial=np.inf), MPI.MIN),
        lumen.comm.allreduce(z.max(initial=-np.inf), MPI.MAX),
    )


def _conditions(lumen: Any, velocities: Any, inflow: Any) -> list[Any]:
    lumen.topology.create_connectivity(1, 2)
    boundary = mesh.exterior_facet_indices(lumen.topology)
    z, r, _ = mesh.compute_midpoints(lumen, 1, boundary).T
    inlet, outlet, axis = (abs(gap) < 1e-12 for gap in (*(z - end for end in ends(lumen)), r))

    def fixed(part: Any, where: Any, profile: Any = None) -> Any:
        value = fem.Function(part.collapse()[0])
        if profile:
            value.interpolate(profile)
        unknowns = fem.locate_dofs_topological((part, value.function_space), 1, boundary[where])
        return fem.dirichletbc(value, unknowns, part)

    return [
        fixed(velocities, inlet, inflow),
        fixed(velocities.sub(1), axis),
        fixed(velocities, ~(inlet | outlet | axis)),
    ]
