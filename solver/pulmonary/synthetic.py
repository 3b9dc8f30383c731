"""A synthetic subject of a mouse's size, made by rule. It is no measurement."""

import math
from functools import cache

from patency.solver.pulmonary.network import Inflow, Network

PERIOD = 0.11  # s
SYSTOLE = 0.5  # share of the period
MEAN_FLOW = 0.18  # ml/s
MEAN_PRESSURE = 17_000  # dyn/cm², about 13 mmHg
DECAY = 0.09  # s, of pressure in diastole


@cache
def synthetic_network() -> Network:
    """A trunk divides into two lungs, along each of which the main vessel sheds side branches."""
    rows: list[dict[str, object]] = []
    outlets: dict[int, float] = {}

    def grow(parent: int | None, radius: float, branchings: int) -> None:
        index = len(rows)
        length = round(max(radius, 0.02) * (9 if branchings else 6), 3)
        rows.append({"id": index, "parent": parent, "length_cm": length, "radius_cm": radius})
        if parent is None:
            grow(index, 0.75 * radius, 5)
            grow(index, 0.6 * radius, 4)
        elif branchings:
            grow(index, 0.9 * radius, branchings - 1)
            grow(index, 0.62 * radius, 0)
        else:
            outlets[index] = radius**3  # flow divides as Murray's law has it

    grow(None, 0.048, 1)
    for index, weight in outlets.items():
        resistance = MEAN_PRESSURE / MEAN_FLOW * sum(outlets.values()) / weight
        rows[index] |= {"r1_dyn_s_cm5": 0.2 * resistance, "r2_dyn_s_cm5": 0.8 * resistance}
        rows[index]["c_cm5_dyn"] = DECAY / resistance
    return Network.of(dict(enumerate(rows, 1)))


@cache
def synthetic_inflow() -> Inflow:
    """A smooth ejection that peaks early."""
    phases = [step / 512 for step in range(513)]
    shape = [math.sin(math.pi * min(phase / SYSTOLE, 1) ** 0.8) ** 2 for phase in phases]
    scale = MEAN_FLOW * 512 / sum(shape)
    return Inflow(time_s=[PERIOD * p for p in phases], flow_ml_s=[scale * each for each in shape])
