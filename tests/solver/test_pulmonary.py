import itertools

import numpy as np
import pandas as pd
import pytest
from pandas import read_csv

from patency import InvalidInputError, simulate
from patency.solver.catalogue import check_study, read_study
from patency.solver.pulmonary.solve import MMHG
from patency.spec import StudySpec
from tests.support.reference import BOX, MOUSE, columns, data, mouse_options

UNSCALED = MOUSE | {"r1_scale": 1, "r2_scale": 1, "c_scale": 1}
FORK = """id,parent,length_cm,radius_cm,r1_dyn_s_cm5,r2_dyn_s_cm5,c_cm5_dyn
a,,0.4,0.05,,,
b,a,0.3,0.04,3e4,1.2e5,6e-7
c,a,0.3,0.03,5e4,2e5,4e-7
"""


def rms(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def test_the_mouse_agrees_with_the_authors_solver():
    ours = simulate("pulmonary", MOUSE, **mouse_options()).series
    theirs = columns("mouse21/reference_mpa.csv")
    np.testing.assert_allclose(ours["time_s"], theirs["t_s"])
    assert rms(ours["pressure_mmhg"], theirs["p_mmHg"]) < 0.02


@pytest.mark.parametrize(
    ("case", "sites"),
    [
        ("cca", {"0": "mid"}),
        ("uta", {"0": "mid"}),
        ("bif", {"0": "aorta_mid", "0:1": "junction", "1": "iliac_mid"}),
    ],
)
def test_the_benchmarks_of_boileau_and_others(case, sites):
    rows = pd.read_csv(data("boileau2015/parameters.csv")).query("case == @case")
    rows = rows.iloc[[0, 1, 1]] if case == "bif" else rows
    network = {
        "id": list(range(len(rows))),
        "parent": [None, 0, 0][: len(rows)],
        "length_cm": 100 * rows.length_m,
        "radius_cm": 100 * rows.radius_diastolic_m,
        "stiffness_dyn_cm2": 10 * rows.E_Pa * rows.wall_thickness_m / rows.radius_diastolic_m,
        "r1_dyn_s_cm5": 1e-5 * rows.R1_Pa_s_m3,
        "r2_dyn_s_cm5": 1e-5 * rows.R2_Pa_s_m3,
        "c_cm5_dyn": 1e5 * rows.C_m3_Pa,
    }
    first = rows.iloc[0]
    blood = {"density": 1.06, "viscosity": 0.04, "friction": 2 * (first.zeta + 2)}
    tables = {"network": network, "inflow": data(f"boileau2015/{case}_inflow.csv")}
    ours = simulate(
        "pulmonary", UNSCALED, p0=10 * first.P_diastolic_Pa, sites=[*sites], **tables, **blood
    ).series
    for site, name in sites.items():
        theirs = columns(f"boileau2015/{case}_{name}_fv1d.csv")
        pressure, flow = (
            np.interp(
                theirs["t_s"], ours["time_s"], ours[f"{series}@{site}"], period=first.period_s
            )
            for series in ("pressure_mmhg", "flow_ml_s")
        )
        assert rms(pressure * MMHG / 1e4, theirs["p_kPa"]) < 0.01 * theirs["p_kPa"].max()
        assert rms(flow, theirs["q_ml_s"]) < 0.02 * theirs["q_ml_s"].max()


def test_small_waves_see_the_impedance_of_a_lossy_line():
    length, radius, r1, r2, c, stiffness, period = 1.0, 0.05, 2e4, 1e5, 1e-6, 5e4, 0.03
    vessel = {"id": 0, "length_cm": length, "radius_cm": radius}
    vessel |= {"r1_dyn_s_cm5": r1, "r2_dyn_s_cm5": r2, "c_cm5_dyn": c}
    times, omega = np.linspace(0, period, 2049), 2 * np.pi / period
    inflow = {"time_s": times, "flow_ml_s": 1e-5 * np.sin(omega * times)}
    parameters = UNSCALED | {"stiffness_dyn_cm2": stiffness}
    ours = simulate("pulmonary", parameters, network=[vessel], inflow=inflow).series

    area = np.pi * radius**2
    series = 8 * np.pi * 0.049 / area**2 + 1j * omega * 1.055 / area
    shunt = 1j * omega * 1.5 * area / stiffness
    line, turn = np.sqrt(series / shunt), np.tanh(np.sqrt(series * shunt) * length)
    load = r1 + r2 / (1 + 1j * omega * r2 * c)
    impedance = line * (load + line * turn) / (line + load * turn)
    expected = 1e-5 * (impedance * np.exp(1j * omega * ours["time_s"])).imag / MMHG
    assert rms(ours["pressure_mmhg"], expected) < 2e-3 * np.abs(expected).max()


@pytest.mark.parametrize("options", [dict, mouse_options])
def test_it_is_stable_over_the_whole_box(options):
    inside = np.random.default_rng(0).uniform(*np.transpose(BOX), (30, 4))
    for values in [*itertools.product(*BOX), *inside]:
        pressure = simulate("pulmonary", dict(zip(MOUSE, values, strict=True)), **options()).series[
            "pressure_mmhg"
        ]
        # Instability shows first as a zigzag from sample to sample.
        assert np.abs(np.diff(np.r_[pressure, pressure], 4)).mean() < 5e-3 * np.ptp(pressure)


def test_what_flows_in_flows_out(tmp_path):
    (tmp_path / "fork.csv").write_text(FORK)
    series = simulate(
        "pulmonary", MOUSE, network=tmp_path / "fork.csv", sites=["b:1", "c:1"]
    ).series
    out = series["flow_ml_s@b:1"] + series["flow_ml_s@c:1"]
    assert out.mean() == pytest.approx(series["flow_ml_s"].mean(), rel=1e-4)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("c,a", "c,z", "row 4: vessel c has the parent z, which is not in the table"),
        ("a,,", "a,b,", "row 2: vessel a .* form a cycle"),
        ("c,a", "c,", "row 4: vessel c has no parent"),
        ("c,a", "b,a", "row 4: vessel b is listed twice"),
        (",4e-7", ",", "row 4: vessel c is an outlet, and its Windkessel lacks c_cm5_dyn"),
        ("c,a", "c,b", "row 3: vessel b has both daughters and a Windkessel"),
        ("0.04", "-1", "row 3.radius_cm: Input should be greater than 0"),
    ],
)
def test_a_broken_table_is_refused_by_row(tmp_path, old, new, message):
    (tmp_path / "tree.csv").write_text(FORK.replace(old, new))
    with pytest.raises(InvalidInputError, match=message):
        simulate("pulmonary", MOUSE, network=tmp_path / "tree.csv")


def test_a_table_may_be_in_any_common_form(tmp_path):
    path = tmp_path / "fork.csv"
    path.write_text(FORK)
    frame, expected = read_csv(path), simulate("pulmonary", MOUSE, network=path).outputs
    path.write_text(FORK.replace("a,,", "a,-1,").replace(",,,", ",0,0,0"))
    for network in (path, read_csv(path), frame.convert_dtypes(), frame.to_dict()):
        assert simulate("pulmonary", MOUSE, network=network).outputs == pytest.approx(expected)
    assert "flow_ml_s@3" in simulate("pulmonary", MOUSE, sites=[3]).series


def test_a_study_files_table_travels_as_data_and_a_path_never_does(tmp_path):
    (tmp_path / "tree.csv").write_text("Fork\n" + FORK.replace(",", ";").replace(".", ","))
    lines = ["budget = 1", "objective.minimise = 'mean_pressure_mmhg'"]
    lines += [f"parameters.{name}.value = {value}" for name, value in MOUSE.items()]
    lines += ["simulator.name = 'pulmonary'", "simulator.options.network = 'tree.csv'"]
    (tmp_path / "study.toml").write_text("\n".join(lines))
    terms = read_study(tmp_path / "study.toml")
    check_study(StudySpec.parse(terms))
    options = terms["simulator"]["options"]
    by_path = simulate("pulmonary", MOUSE, network=tmp_path / "tree.csv")
    assert simulate("pulmonary", MOUSE | options).outputs == by_path.outputs

    options["network"] = str(tmp_path / "tree.csv")
    for refused in (
        lambda: check_study(StudySpec.parse(terms)),
        lambda: simulate("pulmonary", MOUSE | options),
    ):
        with pytest.raises(InvalidInputError, match="give the table as data"):
            refused()
