"""What `stent-fem` takes beyond the options of `stent`. Nothing here needs FEniCSx."""

from typing import Annotated, Literal

from pydantic import Field

from patency.errors import InvalidInputError
from patency.schema import Number, Whole
from patency.solver.stent import inputs as shared
from patency.solver.stent.inputs import Parameters, Positive

INSTALLATION = (
    "stent-fem needs FEniCSx and gmsh, which pip cannot install. Make an environment with "
    "`micromamba create -n patency -c conda-forge python=3.12 fenics-dolfinx=0.11 python-gmsh "
    "openmpi pip` and install Patency in it, or use Dockerfile.worker"
)
GEOMETRY = (*shared.GEOMETRY, "struts", "strut_spacing_um", "embedded_fraction")


class Options(shared.Options):
    """The blood's defaults are assumptions, typical of a coronary artery at rest."""

    lumen: Literal["flow", "sink"] = "flow"
    """Blood that carries the drug away, or the paper's perfect sink."""
    blood_flow_ml_s: Positive = 1.0
    """Steady flow through the artery."""
    blood_density_kg_m3: Positive = 1060
    """Density of blood."""
    blood_viscosity_pa_s: Positive = 3.5e-3
    """Dynamic viscosity of blood, which is taken to be Newtonian."""
    blood_diffusivity_m2_s: Positive = 1.5e-10
    """Diffusivity of the drug in blood."""
    struts: Annotated[Whole, Field(ge=1, le=20)] = 1
    """Rings, each with the whole drug mass and a segment's length of artery."""
    strut_spacing_um: Positive | None = None
    """From one ring's centre to the next. By default, the segment length."""
    strut_shape: Literal["square", "rounded", "round"] = "square"
    """The section: square, with corners rounded at a quarter of its width, or a circle."""
    embedded_fraction: Annotated[Number, Field(ge=0, le=1)] = 0.5
    """The share of the bare strut's height that lies in the wall."""
    fields: bool = True
    """Whether to make files for ParaView, and a picture."""

    @property
    def spacing_um(self) -> float:
        return self.strut_spacing_um or self.segment_length_um

    @property
    def end_um(self) -> float:
        """From the last ring's centre to the end of the artery's wall."""
        return (self.struts * self.segment_length_um - (self.struts - 1) * self.spacing_um) / 2


def check_geometry(parameters: Parameters, options: Options) -> None:
    shared.check_geometry(parameters, options, options.embedded_fraction)
    width = options.strut_width_um + 2 * parameters.coating_thickness_um
    if options.struts > 1 and options.spacing_um <= width:
        raise InvalidInputError(
            "strut_spacing_um", f"coated struts {width:g} µm wide would overlap at this spacing"
        )
    if options.end_um <= width / 2:
        raise InvalidInputError(
            "strut_spacing_um",
            f"{options.struts} struts so far apart do not fit in {options.struts} segments of "
            f"{options.segment_length_um:g} µm; raise segment_length_um",
        )
