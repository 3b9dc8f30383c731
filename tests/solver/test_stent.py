"""The stent solver against independent answers, and its promises on any input."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from patency import SimulationError, simulate
from patency.solver.stent import kernels
from patency.solver.stent.grid import build_grid, build_times
from patency.solver.stent.inputs import ModelOptions, Parameters
from patency.solver.stent.march import ORDER, bdf, march
from patency.solver.stent.model import Model
from patency.solver.stent.outputs import History, summarise
from patency.solver.stent.transport import darcy_flow, discretise, drug_transport

DESIGN = {"drug_mass_ug": 12, "coating_diffusivity_m2_s": 3e-17, "coating_thickness_um": 8}
FATES = ("coating_fraction", "wall_fraction", "lumen_fraction", "perivascular_fraction")
with Path(__file__).with_name("stent_reference.csv").open() as file:
    REFERENCE = [{key: float(text) for key, text in row.items()} for row in csv.DictReader(file)]


def model(**options):
    return Model.from_inputs(Parameters.parse(DESIGN), ModelOptions.parse(options))


def observed_order(coarse, medium, fine):
    return np.log2((medium - coarse) / (fine - medium))


@pytest.mark.parametrize("row", REFERENCE)
def test_agrees_with_the_reference(row):
    outputs = simulate("stent", {name: row[name] for name in DESIGN}).outputs
    for name in row.keys() - DESIGN.keys():
        assert outputs[name] == pytest.approx(row[name], rel=0.005)


@pytest.mark.parametrize(
    "options", [{"denuded_length_um": 0}, {"pressure_drop_pa": 0, "duration_days": 1}]
)
def test_agrees_with_a_finer_solution_on_changed_options(options):
    standard = simulate("stent", DESIGN, **options).outputs
    fine = simulate("stent", DESIGN, accuracy="fine", **options).outputs
    assert standard == pytest.approx(fine, rel=0.01, abs=1e-4)


def test_a_thin_coating_releases_as_a_slab_does():
    thickness, diffusivity = 0.1e-6, 1e-20
    design = DESIGN | {"coating_thickness_um": 0.1, "coating_diffusivity_m2_s": diffusivity}
    series = simulate("stent", design).series
    later = series["time_days"] > 0.1
    modes = (np.arange(200)[:, None] + 0.5) * np.pi
    fourier = diffusivity * series["time_days"][later] * 86_400 / thickness**2
    slab = 1 - (2 / modes**2 * np.exp(-(modes**2) * fourier)).sum(axis=0)
    np.testing.assert_allclose(series["released_fraction"][later], slab, rtol=0.004)


def test_plasma_crosses_a_bare_wall_as_it_would_a_thick_pipe():
    bare = Model.from_inputs(
        Parameters.parse(DESIGN | {"coating_thickness_um": 0.1}),
        ModelOptions(strut_width_um=1, denuded_length_um=499.4),
    )
    pipe = 2 * np.pi * 1e-3 * bare.mobility * bare.pressure_drop / np.log(2000 / 1500)
    assert darcy_flow(bare, build_grid(bare, 3)).radial[-1].sum() == pytest.approx(pipe, rel=2e-3)


def test_space_converges_at_second_order():
    stent = model()
    times = build_times(stent, 40)
    runs = [march(stent, discretise(stent, build_grid(stent, n)), times) for n in (2, 4, 8)]
    for name in History._fields[1:]:
        final = [getattr(run, name)[-1] for run in runs]
        assert observed_order(*final) == pytest.approx(2, abs=0.4), name


def test_time_converges_at_better_than_third_order():
    stent = model()
    grid = build_grid(stent, 1)
    left = [
        march(stent, discretise(stent, grid), build_times(stent, steps)).coating[-1]
        for steps in (50, 100, 200)
    ]
    assert 3 < observed_order(*left) < ORDER + 0.5


def test_the_time_formula_is_exact_for_a_quartic():
    times = np.cumsum(np.random.default_rng(0).uniform(0.5, 1, 12))
    steps, weights = bdf(times)
    for n in range(ORDER, len(times)):
        past = sum(weights[n - 1, m % ORDER] * times[m] ** 4 for m in range(n - ORDER, n))
        assert past + steps[n - 1] * 4 * times[n] ** 3 == pytest.approx(times[n] ** 4)


def test_the_linear_solver_inverts_the_stencil():
    grid = build_grid(model(), 1)
    stencil = drug_transport(model(), grid).stencil
    x = np.random.default_rng(0).uniform(1, 2, grid.wall.shape) * (grid.wall | grid.coating)
    source = stencil.centre * x
    for part, shift, axis in zip(stencil[1:5], (1, -1, 1, -1), (0, 0, 1, 1), strict=True):
        source += part * np.roll(x, shift, axis)
    np.testing.assert_allclose(kernels.solve_stencil(stencil, source), x, rtol=1e-8)


def test_outputs_are_smooth_along_the_ridge():
    x = np.linspace(-0.1, 0.1, 9)
    designs = [DESIGN | {"coating_diffusivity_m2_s": 3e-17 * np.exp(shift)} for shift in x]
    outputs = [simulate("stent", design).outputs for design in designs]
    for name in ("saturation_deficit", "peak_drug_content_ug_g"):
        values = np.array([output[name] for output in outputs])
        np.testing.assert_allclose(np.polyval(np.polyfit(x, values, 2), x), values, rtol=5e-4)


SCALABLE = sorted(ModelOptions.model_fields.keys() - {"sieving_coefficient", "segment_length_um"})


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(
    mass=st.floats(5, 25),
    exponent=st.floats(-18, -13),
    thickness=st.floats(1, 10),
    factors=st.dictionaries(st.sampled_from(SCALABLE), st.floats(0.5, 2), max_size=5),
)
def test_any_design_conserves_drug_and_stays_physical(mass, exponent, thickness, factors):
    design = dict(zip(DESIGN, (mass, 10**exponent, thickness), strict=True))
    options = {name: ModelOptions.model_fields[name].default * by for name, by in factors.items()}
    result = simulate("stent", design, **options)
    outputs, series = result.outputs, result.series
    assert sum(outputs[fate] for fate in FATES) == pytest.approx(1, abs=1e-9)
    assert min(outputs.values()) >= 0
    assert np.diff(series["released_fraction"]).min() > -1e-4
    assert 1 <= outputs["peak_drug_content_ug_g"] / series["drug_content_ug_g"].max() < 1.01
    mean = np.trapezoid(1 - series["receptor_saturation"], series["time_days"])
    assert mean / series["time_days"][-1] == pytest.approx(outputs["saturation_deficit"], rel=0.01)


@pytest.mark.parametrize(
    "inputs", [{"coating_thickness_um": 1e-300}, {"duration_days": 1e305}, {"drug_mass_ug": 1e308}]
)
def test_absurd_magnitudes_are_an_error(inputs):
    with pytest.raises(SimulationError):
        simulate("stent", DESIGN | inputs)


def test_a_step_that_does_not_converge_is_an_error(monkeypatch):
    monkeypatch.setattr("patency.solver.stent.transport.advance", lambda *_: False)
    with pytest.raises(SimulationError, match="did not converge"):
        simulate("stent", DESIGN)


def test_missing_drug_is_an_error():
    with pytest.raises(SimulationError, match="mass balance"):
        summarise(model(), History(np.arange(3.0), *np.full((5, 3), 0.2499)))


def test_it_runs_where_no_cache_can_be_written(monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_LOCATOR_CLASSES", "UserProvidedCacheLocator")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    code = (
        f"import patency; patency.simulate('stent', {DESIGN}, accuracy='draft');"
        "from patency.solver.stent.kernels import advance; print(advance.stats.cache_path)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "None"
