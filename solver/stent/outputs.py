"""The stent model's outputs and series, from the history that any solver records."""

from typing import NamedTuple

import numpy as np

from patency.errors import SimulationError
from patency.solver.result import Array, Result
from patency.solver.stent.inputs import OUTPUTS
from patency.solver.stent.model import DAY, Model

MASS_TOLERANCE = 1e-6


class History(NamedTuple):
    """Arrays of shape (times,). The last four are shares of the load, and add up to one."""

    time: Array  # s, from zero
    saturation: Array  # Rs2 (6)
    coating: Array
    wall: Array
    lumen: Array
    perivascular: Array


def summarise(model: Model, history: History) -> Result:
    """The outputs and series. Raises `SimulationError` if drug has been made or lost."""
    imbalance = np.abs(history.coating + history.wall + history.lumen + history.perivascular - 1)
    if not (imbalance.max() <= MASS_TOLERANCE and np.isfinite(history.saturation).all()):
        raise SimulationError(
            f"the drug's mass balance is out by {imbalance.max():.1e} of the load; "
            "the inputs span more orders of magnitude than the solver can resolve"
        )
    tissue = model.tissue_density * model.geometry.wall_volume
    load_ug_g = 1e6 * model.load * model.molar_mass / tissue
    content = load_ug_g * history.wall  # DC (7)
    released = 1 - history.coating
    values = (
        _mean(1 - history.saturation, history.time),  # (9), over T
        _peak(content),
        released[-1],
        history.coating[-1],
        history.wall[-1],
        history.lumen[-1],
        history.perivascular[-1],
    )
    return Result(
        outputs=dict(zip(OUTPUTS, map(float, values), strict=True)),
        series={
            "time_days": history.time / DAY,
            "receptor_saturation": history.saturation,
            "drug_content_ug_g": content,
            "released_fraction": released,
        },
    )


def _mean(samples: Array, time: Array) -> float:
    """The mean over time, by the trapezium rule with its Euler–Maclaurin correction."""
    share = time / time[-1]
    correction = np.diff(share) ** 2 @ np.diff(np.gradient(samples, share, edge_order=2)) / 12
    return float(np.trapezoid(samples, share) - correction)


def _peak(samples: Array) -> float:
    """The maximum of a smooth curve, which may lie between its samples.

    A cubic Hermite interpolant, unlike a parabola through the top three, does not jump when
    another sample becomes the greatest.
    """
    slope = np.gradient(samples, edge_order=2)
    rise = np.diff(samples)
    x = np.linspace(0, 1, 65)[:, None]
    bulge = x * (1 - x) * ((1 - x) * (slope[:-1] - rise) - x * (slope[1:] - rise))
    return float(max((samples[:-1] + x * rise + bulge).max(), samples.max()))
