"""Outside data, which may not be redistributed and so lies wherever PATENCY_REFERENCE_DATA says."""

import os
from pathlib import Path

import numpy as np
import pytest

MOUSE = {"stiffness_dyn_cm2": 51682, "r1_scale": 0.21, "r2_scale": 0.88, "c_scale": 1.44}
BOX = [(2e4, 1e5), *[(0.05, 2.5)] * 3]
SECRET_BOX = [(9e4, 3e5), (0.83, 0.89), (20, 50), (20, 50)]


def data(name):
    if not (folder := os.environ.get("PATENCY_REFERENCE_DATA")):
        pytest.skip("needs outside data: set PATENCY_REFERENCE_DATA to its folder")
    return Path(folder, name)


def columns(name):
    return np.genfromtxt(data(name), delimiter=",", names=True, dtype=None, encoding="utf-8")


def mouse_options():
    tables = {name: data(f"mouse21/{name}.csv") for name in ("network", "inflow")}
    return tables | {"friction": 4.90964}
