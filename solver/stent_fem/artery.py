"""The shared model in SI units, with what only `stent-fem` can represent."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from patency.solver.stent.inputs import Parameters
from patency.solver.stent.model import MICROMETRE, Model
from patency.solver.stent_fem.inputs import Options

CORNER_RADII = {"square": 0.0, "rounded": 0.5, "round": 1.0}  # in half widths


class Blood(NamedTuple):
    flow: float  # m³/s
    density: float  # kg/m³
    viscosity: float  # Pa s
    diffusivity: float  # m²/s


class Side(NamedTuple):
    """From a strut's centre to midway to the next, or to the wall's end."""

    centre: float
    direction: int
    length: float


@dataclass(frozen=True)
class Artery:
    model: Model
    blood: Blood | None
    """None if the lumen is a sink. The solution is then symmetric, and only z ≥ 0 is solved."""
    sides: tuple[Side, ...]

    @classmethod
    def from_inputs(cls, parameters: Parameters, options: Options) -> Self:
        model = Model.from_inputs(parameters, options)
        half = model.geometry.half_strut
        geometry = replace(
            model.geometry,
            corner_radius=CORNER_RADII[options.strut_shape] * half,
            centre_depth=(2 * options.embedded_fraction - 1) * half,
        )
        last, spacing = options.struts - 1, options.spacing_um * MICROMETRE
        sides = [
            Side(
                (strut - last / 2) * spacing,
                direction,
                spacing / 2 if 0 <= strut + direction <= last else options.end_um * MICROMETRE,
            )
            for strut in range(options.struts)
            for direction in (-1, 1)
        ]
        model = replace(model, geometry=geometry)
        if options.lumen == "sink":
            return cls(model, None, tuple(sides[options.struts :]))
        blood = Blood(
            options.blood_flow_ml_s * 1e-6,
            options.blood_density_kg_m3,
            options.blood_viscosity_pa_s,
            options.blood_diffusivity_m2_s,
        )
        return cls(model, blood, tuple(sides))
