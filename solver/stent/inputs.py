"""The stent model's parameters and options, in the units that users see."""

from typing import Annotated, Literal

from pydantic import Field

from patency.errors import InvalidInputError
from patency.schema import Number, Schema

OUTPUTS = (
    "saturation_deficit",
    "peak_drug_content_ug_g",
    "released_fraction",
    "coating_fraction",
    "wall_fraction",
    "lumen_fraction",
    "perivascular_fraction",
)
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Accuracy = Literal["draft", "standard", "fine", "refined"]


class Parameters(Schema):
    """The design of the coating."""

    drug_mass_ug: Positive
    """Drug loaded on the whole ring."""
    coating_diffusivity_m2_s: Positive
    """Diffusivity of the drug in the coating."""
    coating_thickness_um: Positive
    """Thickness of the coating around the strut."""


class ModelOptions(Schema):
    """The artery, the strut and the drug, whichever solver is used. Defaults are for sirolimus."""

    lumen_radius_um: Positive = 1500
    """Inner radius of the wall."""
    wall_thickness_um: Positive = 500
    """Distance from the lumen to the perivascular side."""
    segment_length_um: Positive = 1000
    """Length of artery that one strut serves."""
    strut_width_um: Positive = 81
    """Width of the strut, and its height."""
    denuded_length_um: NonNegative = 81
    """Length without endothelium on each side, from the coating's edge."""
    radial_diffusivity_m2_s: Positive = 7e-12
    """Diffusivity of free drug across the wall."""
    axial_diffusivity_m2_s: Positive = 4e-11
    """Diffusivity of free drug along the wall."""
    darcy_permeability_m2: Positive = 2e-18
    """Permeability of the wall to plasma."""
    plasma_viscosity_pa_s: Positive = 7.2e-4
    """Dynamic viscosity of plasma."""
    pressure_drop_pa: NonNegative = 9332.5
    """Pressure in the lumen above that on the perivascular side."""
    duration_days: Positive = 30
    """The period simulated."""
    endothelial_conductivity_m_pa_s: NonNegative = 2.2e-12
    """Hydraulic conductivity of healthy endothelium."""
    endothelial_permeability_m_s: NonNegative = 3.6e-6
    """Permeability of healthy endothelium to the drug."""
    sieving_coefficient: Annotated[Number, Field(ge=0, le=1)] = 0.855
    """Share of the drug that plasma carries through healthy endothelium."""
    nonspecific_on_m3_mol_s: NonNegative = 2
    """Rate of binding to non-specific sites."""
    nonspecific_off_per_s: NonNegative = 5.2e-3
    """Rate of release from non-specific sites."""
    nonspecific_sites_mol_m3: NonNegative = 0.363
    """Density of non-specific sites."""
    specific_on_m3_mol_s: NonNegative = 800
    """Rate of binding to receptors."""
    specific_off_per_s: NonNegative = 1.6e-4
    """Rate of release from receptors."""
    specific_sites_mol_m3: Positive = 3.3e-3
    """Density of receptors."""
    molar_mass_g_mol: Positive = 914.2
    """Molar mass of the drug."""
    tissue_density_kg_m3: Positive = 983
    """Density of the wall."""


class Options(ModelOptions):
    """With the option that both solvers have."""

    accuracy: Accuracy = "standard"
    """How finely space and time are resolved: draft, standard (within 1%), fine or refined."""


GEOMETRY = (
    "coating_thickness_um",
    "strut_width_um",
    "denuded_length_um",
    "wall_thickness_um",
    "lumen_radius_um",
    "segment_length_um",
)


def check_geometry(parameters: Parameters, options: ModelOptions, embedded: float = 0.5) -> None:
    """Refuse a coated strut that does not fit in its artery, with this share of it in the wall."""
    for name, share, room, consequence in (
        ("wall_thickness_um", embedded, 1, "pierces a wall {:g} µm thick"),
        ("lumen_radius_um", 1 - embedded, 1, "closes a lumen of radius {:g} µm"),
        ("segment_length_um", 0.5, 0.5, "fills the half segment of {:g} µm"),
    ):
        reach = share * options.strut_width_um + parameters.coating_thickness_um
        if reach >= (limit := room * getattr(options, name)):
            cause = f"{share:g} × strut_width_um + coating_thickness_um is {reach:g} µm"
            raise InvalidInputError(name, f"the coated strut {consequence.format(limit)}: {cause}")
    beside = options.segment_length_um / 2 - reach
    if options.denuded_length_um > beside * (1 + 1e-12):  # an exact fit must survive rounding
        raise InvalidInputError(
            "denuded_length_um",
            f"{options.denuded_length_um:g} µm does not fit in the {beside:g} µm between the "
            "coating and the segment's end; shorten it or raise segment_length_um",
        )
