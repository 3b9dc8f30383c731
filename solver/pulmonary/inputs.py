"""The pulmonary model's parameters and options."""

from typing import Annotated

from pydantic import BeforeValidator, Field, WithJsonSchema

from patency.errors import InvalidInputError, unknown
from patency.schema import Number, Schema
from patency.solver.pulmonary.network import Inflow, Label, Network, Positive, as_inflow, as_network
from patency.solver.pulmonary.synthetic import synthetic_inflow, synthetic_network

OUTPUTS = ("systolic_pressure_mmhg", "diastolic_pressure_mmhg", "mean_pressure_mmhg")
TABLES = ("network", "inflow")
_A_TABLE = WithJsonSchema({"type": ["array", "object", "null"]})


class Parameters(Schema):
    stiffness_dyn_cm2: Positive
    """Eh/r0 of the vessels' walls."""
    r1_scale: Positive
    """Multiplies every outlet's proximal resistance."""
    r2_scale: Positive
    """Multiplies every outlet's distal resistance."""
    c_scale: Positive
    """Multiplies every outlet's compliance."""


def _listed(sites: object) -> object:
    return str(sites).split(",") if isinstance(sites, str | int) else sites


class Options(Schema):
    network: Annotated[Network | None, BeforeValidator(as_network), _A_TABLE] = None
    """A table of vessels. By default, a synthetic tree of 21 with a mouse's dimensions."""
    inflow: Annotated[Inflow | None, BeforeValidator(as_inflow), _A_TABLE] = None
    """A table of time_s and flow_ml_s over one cycle. By default, a synthetic one."""
    friction: Annotated[Number, Field(ge=0)] = 8
    """K in the friction term −K π ν Q/A; 8 is Poiseuille's."""
    density: Positive = 1.055
    """Of blood, g/cm³."""
    viscosity: Annotated[Number, Field(ge=0)] = 0.049
    """Of blood, poise."""
    p0: Number = 0
    """The pressure at which vessels have the table's radius, dyn/cm²."""
    sites: Annotated[tuple[Label, ...], BeforeValidator(_listed), Field(max_length=100)] = ()
    """More places to report: a vessel's id for its middle, or ID:SHARE of the way along it."""

    @property
    def tree(self) -> Network:
        return self.network or synthetic_network()

    @property
    def cycle(self) -> Inflow:
        return self.inflow or synthetic_inflow()

    def places(self) -> list[tuple[int, float]]:
        """For each site, its vessel's index and the share of the way along."""
        ids = [vessel.id for vessel in self.tree.vessels]
        places = []
        for site in self.sites:
            vessel, _, share = (site, "", "0.5") if site in ids else site.rpartition(":")
            if vessel not in ids:
                raise InvalidInputError("sites", unknown("vessel", vessel or site, ids[:30]))
            if not (share.replace(".", "", 1).isdecimal() and float(share) <= 1):
                raise InvalidInputError("sites", f"in {site!r}, expected a share from 0 to 1")
            places.append((ids.index(vessel), float(share)))
        return places


def check_sites(parameters: Parameters, options: Options) -> None:
    options.places()
