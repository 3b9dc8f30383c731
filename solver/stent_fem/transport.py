"""The drug in coating, wall, endothelium and lumen, on linear elements.

    ∂(c + b₁ + b₂)/∂t + ∇·(a c − D ∇c) = 0

For all w, with τ the weight of streamline diffusion:

    ∫ ∂(c + b₁ + b₂)/∂t w + (D ∇c − a c)·∇w + τ (a·∇c)(a·∇w) dV + ∫_outlet a·n c w dS = 0

               a                 D along z    D along r
    coating    0                 D_coat       D_coat
    wall       plasma's u        D_axial      D_radial
    lumen      blood's v         D_blood      D_blood
    membrane   σ u               0            P ε

Across the membrane c is linear, so its flux is Kedem and Katchalsky's: P Δc + σ Jv mean(c).
The first term is lumped at the nodes, where the shared kernels do the binding. The rest is
assembled once; Newton's method then changes only the matrix's diagonal.
"""

from typing import Any

import numpy as np
import ufl
from dolfinx import fem
from dolfinx.fem.petsc import assemble_matrix
from dolfinx.la import InsertMode
from mpi4py import MPI
from petsc4py import PETSc
from ufl import dot, grad

from patency.solver.result import Array
from patency.solver.stent import kernels
from patency.solver.stent.kernels import Cells, Step
from patency.solver.stent.march import System
from patency.solver.stent_fem.artery import Artery
from patency.solver.stent_fem.compiling import compiling
from patency.solver.stent_fem.domain import Domain, measure
from patency.solver.stent_fem.flows import Flows
from patency.solver.stent_fem.meshing import ENDOTHELIUM_THICKNESS
from patency.solver.stent_fem.patches import Region

DRAIN = 1e12
"""A sink drains a node this many times faster than it exchanges with its neighbours. That holds
c at zero, and the drain's own flux is the loss, so the balance closes to rounding."""


def transport(c: Any, w: Any, a: Any, diffusivity: Any) -> Any:
    """The integrand for advection by a and diffusion, stabilised along the streamlines.

    τ = ((2|a|/h)² + 9 (4D/h²)²)^(−½), with h and D taken along a. It upwinds where advection
    rules, and is of second order in h where diffusion does.
    """
    local = ufl.JacobianInverse(ufl.domain.extract_unique_domain(w)) * a
    crossings = abs(local[0]) + abs(local[1]) + abs(local[0] + local[1])  # 2|a|/h
    speed2 = dot(a, a) + 1e-60
    spreading = dot(a, diffusivity * a) / speed2 * crossings**2 / speed2  # 4D/h²
    tau = 1 / ufl.sqrt(crossings**2 + 9 * spreading**2 + 1e-60)
    return dot(diffusivity * grad(c) - a * c, grad(w)) + tau * dot(a, grad(c)) * dot(a, grad(w))


def discretise(domain: Domain, artery: Artery, flows: Flows) -> System:
    model, blood = artery.model, artery.blood
    c, w = ufl.TrialFunction(domain.space), ufl.TestFunction(domain.space)
    ring, dx = measure(domain.mesh, subdomain_data=domain.region_tags())
    isotropic = {
        Region.COATING: model.coating_diffusivity,
        Region.LUMEN: blood.diffusivity if blood else 0.0,
    }
    across = {Region.ENDOTHELIUM: model.endothelial_permeability * ENDOTHELIUM_THICKNESS}
    axial = domain.by_region(isotropic | {Region.WALL: model.axial_diffusivity})
    radial = domain.by_region(isotropic | across | {Region.WALL: model.radial_diffusivity})
    diffusivity = ufl.diag(ufl.as_vector([axial, radial]))
    carried = domain.by_region({Region.WALL: 1.0, Region.ENDOTHELIUM: model.sieving})

    form = transport(c, w, carried * flows.plasma, diffusivity) * ring * dx
    if flows.blood:
        # The diffusion is there already, but τ needs to know of it.
        moving = transport(c, w, flows.blood, diffusivity) - dot(diffusivity * grad(c), grad(w))
        form += moving * ring * dx(int(Region.LUMEN))
    indicator = domain.by_region({})
    with compiling(domain.comm) as jit:
        compiled = fem.form(form, jit_options=jit, entity_maps=flows.maps)
        lumping = fem.form(indicator * w * ring * dx, jit_options=jit)
    matrix = assemble_matrix(compiled)
    matrix.assemble()

    def volumes(region: Region) -> Array:
        indicator.x.array[:] = domain.by_region({region: 1.0}).x.array
        vector = fem.assemble_vector(lumping)
        vector.scatter_reverse(InsertMode.add)
        return np.array(vector.array[None, : domain.owned])

    coating, wall, lumen = map(volumes, (Region.COATING, Region.WALL, Region.LUMEN))
    volume = coating + wall + lumen
    exchange = np.array(matrix.getDiagonal().array[None])
    to_lumen, to_perivascular = _exits(domain, matrix, flowing=blood is not None)
    cells = Cells(
        volume,
        np.divide(wall, volume, out=np.zeros_like(wall), where=wall > 0),
        exchange + to_lumen + to_perivascular,
        np.zeros(1, np.uint64),
        np.full(1, domain.owned, np.uint64),
        model.nonspecific,
        model.specific,
    )
    return System(cells, coating, to_lumen, to_perivascular, _Newton(matrix, cells), domain.add_up)


def _exits(domain: Domain, matrix: Any, *, flowing: bool) -> tuple[Array, Array]:
    """Each node's rate of loss with the blood, and to the perivascular side, m³/s."""
    nodes = domain.nodes[: domain.owned]
    drain = DRAIN * np.abs(matrix.getDiagonal().array) + 1e-30  # a sealed node exchanges nothing
    if flowing:
        # The form takes nothing through the outlet, so a uniform c piles up there at ∫ a·n w dS,
        # negated. That is the outlet's term, lumped.
        ones, piling = matrix.createVecs()
        ones.set(1.0)
        matrix.mult(ones, piling)
        z = domain.triangulation.points[:, 0]
        inlet, outlet = (np.abs(z[nodes] - end) < 1e-12 for end in (z.min(), z.max()))
        to_lumen = drain * inlet - piling.array * outlet
    else:
        to_lumen = drain * domain.triangulation.belongs[Region.LUMEN, nodes]
    return to_lumen[None], (drain * domain.outermost()[: domain.owned])[None]


class _Newton:
    """Takes steps. The matrix keeps its pattern, so PETSc keeps its symbolic factorisation."""

    def __init__(self, matrix: Any, cells: Cells) -> None:
        self._matrix, self._cells = matrix, cells
        self._comm = matrix.comm.tompi4py()
        self._vectors = [matrix.createVecLeft() for _ in range(3)]
        self._solver = PETSc.KSP().create(matrix.comm)
        self._solver.setOperators(matrix)
        self._solver.setType("preonly")
        self._solver.pc.setType("lu")
        # PETSc's own LU is the faster, but works on one rank only.
        self._solver.pc.setFactorSolverType("petsc" if self._comm.size == 1 else "mumps")
        self._solver.pc.setFactorPivot(zeropivot=0.0)  # in m³/s, every pivot is tiny

    def __call__(self, step: Step) -> bool:
        diagonal, source, solution = self._vectors
        for _ in range(kernels.MAX_ITERATIONS):
            kernels.linearise(self._cells, step, diagonal.array[None], source.array[None])
            self._matrix.setDiagonal(diagonal)
            self._solver.solve(source, solution)
            if self._solver.getConvergedReason() < 0:
                return False
            update = kernels.absorb(self._cells, step, diagonal.array[None], solution.array[None])
            if self._comm.allreduce(update, MPI.MAX) <= kernels.NEWTON_TOLERANCE:
                return True
        return False
