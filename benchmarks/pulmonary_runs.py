"""Runs of the pulmonary model on its synthetic tree, over the published ranges."""

from functools import cache

import numpy as np
from scipy.stats.qmc import Sobol, scale

import patency

NAMES = ("stiffness_dyn_cm2", "r1_scale", "r2_scale", "c_scale")
BOX = [(2e4, 1e5), *[(0.05, 2.5)] * 3]


def pressure(values) -> np.ndarray:
    design = dict(zip(NAMES, values, strict=True))
    return patency.simulate("pulmonary", design).series["pressure_mmhg"]


@cache
def training_runs(count: int) -> tuple[np.ndarray, np.ndarray]:
    X = scale(Sobol(len(BOX), rng=0).random_base2(count.bit_length())[:count], *np.transpose(BOX))
    return X, np.array([pressure(row) for row in X])


@cache
def held_out_runs(count: int) -> tuple[np.ndarray, np.ndarray]:
    X = np.random.default_rng(1).uniform(*np.transpose(BOX), (count, len(BOX)))
    return X, np.array([pressure(row) for row in X])
