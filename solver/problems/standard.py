"""Problems from the literature on constrained optimisation.

Each formula gives the objective, then constraints that are met at or below zero. The names g04 to
g24 are those of the CEC 2006 collection.
"""

from typing import Any

import numpy as np
from numpy import cos, exp, pi, sin, sqrt

from patency.solver.catalogue import simulate
from patency.solver.problems.problem import Problem

X = Any  # a number, or an array of them
Values = tuple[X, ...]


def townsend(x: X, y: X) -> Values:
    t = np.arctan2(x, y)
    lobe = 2 * cos(t) - cos(2 * t) / 2 - cos(3 * t) / 4 - cos(4 * t) / 8
    value = -(cos((x - 0.1) * y) ** 2) - x * sin(3 * x + y)
    return value, x**2 + y**2 - lobe**2 - (2 * sin(t)) ** 2


def stent(mass: X, diffusivity: X, thickness: X) -> Values:
    design = {
        "drug_mass_ug": float(mass),
        "coating_diffusivity_m2_s": float(diffusivity),
        "coating_thickness_um": float(thickness),
    }
    outputs = simulate("stent", design).outputs
    return outputs["saturation_deficit"], outputs["peak_drug_content_ug_g"]


def gramacy(x: X, y: X) -> Values:
    return x + y, 1.5 - x - 2 * y - sin(2 * pi * (x**2 - 2 * y)) / 2, x**2 + y**2 - 1.5


def gardner(x: X, y: X) -> Values:
    return sin(x) + y, sin(x) * sin(y) + 0.95


def branin(x: X, y: X) -> Values:
    valley = (y - 5.1 * x**2 / (4 * pi**2) + 5 * x / pi - 6) ** 2
    return valley + 10 * (1 - 1 / (8 * pi)) * cos(x) + 10, (x - 2.5) ** 2 + (y - 7.5) ** 2 - 50


def mishra_bird(x: X, y: X) -> Values:
    value = sin(y) * exp((1 - cos(x)) ** 2) + cos(x) * exp((1 - sin(y)) ** 2) + (x - y) ** 2
    return value, (x + 5) ** 2 + (y + 5) ** 2 - 25


def three_bar_truss(a: X, b: X) -> Values:
    stiffness = sqrt(2) * a**2 + 2 * a * b
    stresses = (sqrt(2) * a + b) / stiffness, b / stiffness, 1 / (a + sqrt(2) * b)
    return 100 * (2 * sqrt(2) * a + b), *(2 * stress - 2 for stress in stresses)


def spring(wire: X, coil: X, turns: X) -> Values:
    shear = (4 * coil**2 - wire * coil) / (12566 * (coil * wire**3 - wire**4))
    return (
        (turns + 2) * coil * wire**2,
        1 - coil**3 * turns / (71785 * wire**4),
        shear + 1 / (5108 * wire**2) - 1,
        1 - 140.45 * wire / (coil**2 * turns),
        (wire + coil) / 1.5 - 1,
    )


def pressure_vessel(shell: X, head: X, radius: X, length: X) -> Values:
    cost = 0.6224 * shell * radius * length + 1.7781 * head * radius**2
    cost += shell**2 * (3.1661 * length + 19.84 * radius)
    volume = pi * radius**2 * (length + 4 / 3 * radius)
    return cost, 0.0193 * radius - shell, 0.00954 * radius - head, 1_296_000 - volume


def welded_beam(weld: X, length: X, height: X, width: X) -> Values:
    load, span, young, rigidity = 6000, 14, 30e6, 12e6
    direct = load / (sqrt(2) * weld * length)
    arm = sqrt(length**2 + (weld + height) ** 2) / 2
    polar = 2 * sqrt(2) * weld * length * (length**2 / 12 + (weld + height) ** 2 / 4)
    twisting = load * (span + length / 2) * arm / polar
    buckling = 4.013 * young * height * width**3 / (6 * span**2)
    buckling *= 1 - height / (2 * span) * sqrt(young / (4 * rigidity))
    return (
        1.10471 * weld**2 * length + 0.04811 * height * width * (span + length),
        sqrt(direct**2 + direct * twisting * length / arm + twisting**2) - 13_600,
        6 * load * span / (width * height**2) - 30_000,
        weld - width,
        4 * load * span**3 / (young * height**3 * width) - 0.25,
        load - buckling,
    )


_DEPTHS = np.array([1.0, 1.2, 3.0, 3.2])
_WIDTHS = np.array(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
)
_WELLS = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


def hartmann6(*coordinates: X) -> Values:
    x = np.stack(coordinates, axis=-1)
    wells = exp(-np.sum(_WIDTHS * (x[..., None, :] - _WELLS) ** 2, axis=-1))
    return -wells @ _DEPTHS, np.linalg.norm(x, axis=-1) - 1


def g04(a: X, b: X, c: X, d: X, e: X) -> Values:
    u = 85.334407 + 0.0056858 * b * e + 0.0006262 * a * d - 0.0022053 * c * e
    v = 80.51249 + 0.0071317 * b * e + 0.0029955 * a * b + 0.0021813 * c**2
    w = 9.300961 + 0.0047026 * c * e + 0.0012547 * a * c + 0.0019085 * c * d
    value = 5.3578547 * c**2 + 0.8356891 * a * e + 37.293239 * a - 40792.141
    return value, u - 92, -u, v - 110, 90 - v, w - 25, 20 - w


def g06(x: X, y: X) -> Values:
    rings = 100 - (x - 5) ** 2 - (y - 5) ** 2, (x - 6) ** 2 + (y - 5) ** 2 - 82.81
    return (x - 10) ** 3 + (y - 20) ** 3, *rings


def g07(a: X, b: X, c: X, d: X, e: X, f: X, g: X, h: X, i: X, j: X) -> Values:
    value = a**2 + b**2 + a * b - 14 * a - 16 * b + (c - 10) ** 2 + 4 * (d - 5) ** 2 + (e - 3) ** 2
    value += 2 * (f - 1) ** 2 + 5 * g**2 + 7 * (h - 11) ** 2 + 2 * (i - 10) ** 2 + (j - 7) ** 2
    return (
        value + 45,
        4 * a + 5 * b - 3 * g + 9 * h - 105,
        10 * a - 8 * b - 17 * g + 2 * h,
        -8 * a + 2 * b + 5 * i - 2 * j - 12,
        3 * (a - 2) ** 2 + 4 * (b - 3) ** 2 + 2 * c**2 - 7 * d - 120,
        5 * a**2 + 8 * b + (c - 6) ** 2 - 2 * d - 40,
        a**2 + 2 * (b - 2) ** 2 - 2 * a * b + 14 * e - 6 * f,
        (a - 8) ** 2 / 2 + 2 * (b - 4) ** 2 + 3 * e**2 - f - 30,
        -3 * a + 6 * b + 12 * (i - 8) ** 2 - 7 * j,
    )


def g08(x: X, y: X) -> Values:
    value = -(sin(2 * pi * x) ** 3) * sin(2 * pi * y) / (x**3 * (x + y))
    return value, x**2 - y + 1, 1 - x + (y - 4) ** 2


def g09(a: X, b: X, c: X, d: X, e: X, f: X, g: X) -> Values:
    value = (a - 10) ** 2 + 5 * (b - 12) ** 2 + c**4 + 3 * (d - 11) ** 2 + 10 * e**6
    return (
        value + 7 * f**2 + g**4 - 4 * f * g - 10 * f - 8 * g,
        2 * a**2 + 3 * b**4 + c + 4 * d**2 + 5 * e - 127,
        7 * a + 3 * b + 10 * c**2 + d - e - 282,
        23 * a + b**2 + 6 * f**2 - 8 * g - 196,
        4 * a**2 + b**2 - 3 * a * b + 2 * c**2 + 5 * f - 11 * g,
    )


def g24(x: X, y: X) -> Values:
    return -x - y, y - 2 - 2 * (x * (x - 2)) ** 2, y - 4 * ((x - 1) * (x - 3)) ** 2


FROM_THE_PAPERS = {
    "toy": Problem(lambda x: (x**2 - 100, x + 1), [(-10, 5)], -99),
    "sine": Problem(lambda x: (sin(x), x - 4), [(0, 2 * pi)], sin(4)),
    "line": Problem(lambda x: (-2 * x, x), [(-10, 10)], 0),
    "townsend": Problem(townsend, [(-2.25, 2.5), (-2.5, 1.75)], -2.0239883624),
    # The best that long studies have found, and the median of the feasible among 256 designs.
    "stent": Problem(
        stent,
        [(5, 25), (1e-18, 1e-13), (1, 10)],
        optimum=0.013388,
        limit=150,
        log_scales=(1,),
        known_typical=0.01831,
    ),
}

# The box that the paper searched, with no log scale. Its optimum is where the limit crosses the
# edge of greatest mass and thickness, and the median is that of the feasible among 64 designs.
NARROWED_STENT = Problem(
    stent, [(5, 10), (1e-18, 1e-16), (7, 10)], optimum=0.0136994, limit=150, known_typical=0.01907
)

STANDARD = {
    "gramacy": Problem(gramacy, [(0, 1)] * 2, 0.5997880520),
    "gardner": Problem(gardner, [(0, 6)] * 2, np.arcsin(0.95) - 1),
    "mishra-bird": Problem(mishra_bird, [(-10, 0), (-6.5, 0)], -106.7645367),
    "spring": Problem(spring, [(0.05, 0.2), (0.25, 1.3), (2, 15)], 0.0126652328),
    "welded-beam": Problem(welded_beam, [(0.125, 2), (0.1, 10), (0.1, 10), (0.1, 2)], 1.7248523),
    "g04": Problem(g04, [(78, 102), (33, 45), *[(27, 45)] * 3], -30665.53867),
    "g07": Problem(g07, [(-10, 10)] * 10, 24.30620907),
    "branin": Problem(branin, [(-5, 10), (0, 15)], 0.3978873577),
    "three-bar-truss": Problem(three_bar_truss, [(0.001, 1)] * 2, 263.8958434),
    "g06": Problem(g06, [(13, 100), (0, 100)], -6961.813876),
    "g08": Problem(g08, [(0.001, 10)] * 2, -0.0958250414),
    "g24": Problem(g24, [(0, 3), (0, 4)], -5.508013272),
    "pressure-vessel": Problem(pressure_vessel, [(0.0625, 10)] * 2 + [(10, 200)] * 2, 5885.332774),
    "hartmann6": Problem(hartmann6, [(0, 1)] * 6, -3.322368011),
    "g09": Problem(g09, [(-10, 10)] * 7, 680.6300574),
}
