"""The stent model in SI units, apart from any discretisation.

Equation numbers are those of the paper cited in docs/stent-model.md.

    coating   ∂c/∂t = D_coat ∇²c                                   (2)
    wall      ∂(c + b₁ + b₂)/∂t + u·∇c = ∇·(D ∇c)                  (3)
              ∂bᵢ/∂t = k_on,i c (Bᵢ − bᵢ) − k_off,i bᵢ             (4, 5)
              u = −(K/μ) ∇p,  ∇·u = 0                              (Darcy)

c is free drug, b₁ and b₂ are drug bound to non-specific sites and to receptors, all in mol/m³.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

from patency.solver.result import Array
from patency.solver.stent.geometry import Geometry
from patency.solver.stent.inputs import ModelOptions, Parameters

MICROMETRE = 1e-6
DAY = 86_400.0


class Binding(NamedTuple):
    """A saturable, reversible reaction: ∂b/∂t = on · c · (sites − b) − off · b."""

    on: float  # m³/(mol s)
    off: float  # 1/s
    sites: float  # mol/m³


@dataclass(frozen=True)
class Model:
    """Everything that defines one simulation."""

    geometry: Geometry
    load: float  # mol, on the whole ring
    duration: float  # s
    coating_diffusivity: float  # m²/s
    radial_diffusivity: float  # m²/s
    axial_diffusivity: float  # m²/s
    mobility: float  # K/μ, m²/(Pa s)
    pressure_drop: float  # Pa
    endothelial_conductivity: float  # m/(Pa s)
    endothelial_permeability: float  # m/s
    sieving: float
    nonspecific: Binding
    specific: Binding
    molar_mass: float  # kg/mol
    tissue_density: float  # kg/m³

    @classmethod
    def from_inputs(cls, parameters: Parameters, options: ModelOptions) -> Self:
        return cls(
            geometry=Geometry(
                lumen_radius=options.lumen_radius_um * MICROMETRE,
                wall_thickness=options.wall_thickness_um * MICROMETRE,
                half_length=options.segment_length_um / 2 * MICROMETRE,
                half_strut=options.strut_width_um / 2 * MICROMETRE,
                coating_thickness=parameters.coating_thickness_um * MICROMETRE,
                denuded_length=options.denuded_length_um * MICROMETRE,
            ),
            load=parameters.drug_mass_ug * 1e-6 / options.molar_mass_g_mol,
            duration=options.duration_days * DAY,
            coating_diffusivity=parameters.coating_diffusivity_m2_s,
            radial_diffusivity=options.radial_diffusivity_m2_s,
            axial_diffusivity=options.axial_diffusivity_m2_s,
            mobility=options.darcy_permeability_m2 / options.plasma_viscosity_pa_s,
            pressure_drop=options.pressure_drop_pa,
            endothelial_conductivity=options.endothelial_conductivity_m_pa_s,
            endothelial_permeability=options.endothelial_permeability_m_s,
            sieving=options.sieving_coefficient,
            nonspecific=Binding(
                float(options.nonspecific_on_m3_mol_s),
                float(options.nonspecific_off_per_s),
                float(options.nonspecific_sites_mol_m3),
            ),
            specific=Binding(
                float(options.specific_on_m3_mol_s),
                float(options.specific_off_per_s),
                float(options.specific_sites_mol_m3),
            ),
            molar_mass=options.molar_mass_g_mol * 1e-3,
            tissue_density=options.tissue_density_kg_m3,
        )

    def endothelial_transfer(self, inflow: Array) -> Array:
        """Kedem–Katchalsky: the drug's total flux to the lumen is (P − ½ σ Jv) c. Both in m/s."""
        return self.endothelial_permeability - self.sieving * inflow / 2
