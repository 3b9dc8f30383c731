"""`stent-fem` against independent answers. FEniCSx is imported only within the tests."""

import csv
import json
import os
import signal
import subprocess
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import psutil
import pytest

from patency import InvalidInputError, simulate
from patency.solver.stent.inputs import Parameters
from patency.solver.stent_fem.artery import Artery, Blood
from patency.solver.stent_fem.inputs import Options
from tests.support.http import wait_until

DESIGN = {"drug_mass_ug": 10, "coating_diffusivity_m2_s": 4.5e-17, "coating_thickness_um": 10}
MAIN = ("saturation_deficit", "peak_drug_content_ug_g")
FATES = ("coating_fraction", "wall_fraction", "lumen_fraction", "perivascular_fraction")
QUICK = {"accuracy": "draft", "fields": False}
with Path(__file__).with_name("stent_reference.csv").open() as file:
    REFERENCE = [{k: float(v) for k, v in row.items()} for row in csv.DictReader(file)]


def main(outputs):
    return [outputs[name] for name in MAIN]


def fem(**options):
    return simulate("stent-fem", DESIGN, **QUICK | options).outputs


@pytest.mark.parametrize("row", REFERENCE)
def test_with_a_sink_it_agrees_with_the_reference(fenicsx, row):
    design = {name: row[name] for name in DESIGN}
    outputs = simulate("stent-fem", design, lumen="sink", fields=False).outputs
    assert main(outputs) == pytest.approx(main(row), rel=0.01)


@pytest.mark.parametrize(
    "options",
    [
        {"wall_thickness_um": 250, "strut_width_um": 140, "pressure_drop_pa": 20_000},
        {"denuded_length_um": 0, "endothelial_permeability_m_s": 5e-8, "duration_days": 90},
    ],
)
def test_with_a_sink_it_agrees_with_the_finite_volumes(fenicsx, options):
    ours, theirs = (
        fem(lumen="sink", accuracy="standard", **options),
        simulate("stent", DESIGN, **options).outputs,
    )
    assert ours == pytest.approx(theirs, rel=0.01, abs=1e-4)
    assert main(ours) == pytest.approx(main(theirs), rel=0.01)


def test_evenly_spaced_struts_over_a_sink_are_one_strut_repeated(fenicsx):
    assert fem(lumen="sink", struts=2) == pytest.approx(fem(lumen="sink"), rel=1e-4)


def test_as_mixing_grows_the_lumen_becomes_a_sink(fenicsx):
    sink = np.array(main(fem(lumen="sink")))
    runs = [fem(blood_diffusivity_m2_s=value) for value in (1.5e-10, 1e-8, 1e-5)]
    gaps = np.abs([main(outputs) / sink - 1 for outputs in runs])
    assert gaps[0].min() > 5e-3
    assert np.all(np.diff(gaps, axis=0) < 0)
    assert gaps[-1].max() < 5e-4
    assert [sum(run[fate] for fate in FATES) for run in runs] == pytest.approx([1] * 3, abs=1e-9)


def test_flow_in_a_bare_tube_is_poiseuilles(fenicsx):
    from dolfinx import mesh
    from mpi4py import MPI

    from patency.solver.stent_fem.blood import blood_flow

    radius, length, blood = 1.5e-3, 1e-2, Blood(1e-6, 1060, 3.5e-3, 0)
    tube = mesh.create_rectangle(MPI.COMM_SELF, [[0, 0], [length, radius]], [12, 6])
    velocity, pressure = blood_flow(tube, radius, blood)
    r = velocity.function_space.tabulate_dof_coordinates()[:, 1]
    profile = 2 * blood.flow / (np.pi * radius**2) * (1 - (r / radius) ** 2)
    np.testing.assert_allclose(velocity.x.array.reshape(-1, 2).T, [profile, 0 * r], atol=1e-8)
    z = pressure.function_space.tabulate_dof_coordinates()[:, 0]
    slope = 8 * blood.viscosity * blood.flow / (np.pi * radius**4)
    np.testing.assert_allclose(pressure.x.array, slope * (length - z), atol=1e-6)


def test_a_manufactured_solution_converges_at_second_order(fenicsx):
    import ufl
    from dolfinx import fem, mesh
    from dolfinx.fem.petsc import LinearProblem
    from mpi4py import MPI

    from patency.solver.stent_fem.compiling import compiling
    from patency.solver.stent_fem.domain import DIRECT, measure
    from patency.solver.stent_fem.transport import transport

    def error(cells):
        square = mesh.create_rectangle(MPI.COMM_SELF, [[0, 1], [1, 2]], [cells, cells])
        space = fem.functionspace(square, ("Lagrange", 1))
        z, r = ufl.SpatialCoordinate(square)
        exact = ufl.sin(np.pi * z) * ufl.sin(np.pi * r)
        a, diffusivity = ufl.as_vector([2 + r, 3 / r]), ufl.as_matrix([[1.5, 0], [0, 0.4]])
        source = ufl.div(r * (a * exact - diffusivity * ufl.grad(exact))) / r
        c, w, (ring, dx) = (
            ufl.TrialFunction(space),
            ufl.TestFunction(space),
            measure(square, degree=4),
        )
        square.topology.create_connectivity(1, 2)
        edge = fem.locate_dofs_topological(space, 1, mesh.exterior_facet_indices(square.topology))
        with compiling(square.comm) as jit:
            solution = LinearProblem(
                transport(c, w, a, diffusivity) * ring * dx,
                source * w * ring * dx,
                bcs=[fem.dirichletbc(0.0, edge, space)],
                petsc_options_prefix="test_",
                petsc_options=DIRECT,
                jit_options=jit,
            ).solve()
            return (
                fem.assemble_scalar(fem.form((solution - exact) ** 2 * dx, jit_options=jit)) ** 0.5
            )

    errors = [error(cells) for cells in (16, 32, 64)]
    assert -np.diff(np.log2(errors)) == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("shape", ["square", "rounded", "round"])
@pytest.mark.parametrize(("embedded", "thickness"), [(0, 1), (0.5, 10), (1, 1), (0.2, 30)])
def test_every_section_is_meshed_without_a_gap_or_an_overlap(fenicsx, shape, embedded, thickness):
    from patency.solver.stent_fem.meshing import DOWNSTREAM, UPSTREAM, triangulate

    options = Options(strut_shape=shape, embedded_fraction=embedded, struts=2, strut_spacing_um=250)
    design = Parameters(**DESIGN | {"coating_thickness_um": thickness})
    mesh = triangulate(Artery.from_inputs(design, options), 2)
    a, b, c = np.moveaxis(1e6 * mesh.points[mesh.triangles], 1, 0)
    area = np.abs(np.linalg.det(np.stack([b - a, c - a], axis=1))).sum() / 2
    corner = {"square": 0, "rounded": 81 / 4, "round": 81 / 2}[shape]
    struts = 2 * (81**2 - (4 - np.pi) * corner**2)
    whole = 2000 * (500 + 1500) + (UPSTREAM + DOWNSTREAM) * 1500**2
    assert whole - area == pytest.approx(struts, rel=0.01)
    edges = np.sort(mesh.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1)
    assert len(mesh.points) - len(np.unique(edges, axis=0)) + len(mesh.triangles) == -1  # two holes


def command(*options):
    inputs = [f"{name}={value}" for name, value in (DESIGN | {"accuracy": "draft"}).items()]
    return [sys.executable, "-m", "patency", "simulate", "stent-fem", "--json", *inputs, *options]


def listens_to_the_outside(process):
    try:
        if Path(f"/proc/{process.pid}/ns/net").readlink() != Path("/proc/self/ns/net").readlink():
            return False
        listening = [c for c in process.net_connections() if c.status == "LISTEN"]
    except (psutil.Error, OSError):
        return False
    return any(c.laddr.ip not in ("127.0.0.1", "::1") for c in listening)


def test_two_ranks_give_what_one_does_and_neither_listens_to_the_outside(fenicsx, tmp_path):
    outputs = []
    for ranks in "12":
        with (tmp_path / "out").open("w") as out:
            arguments = command(
                "strut_shape=round", "duration_days=0.01", "--save", tmp_path / ranks
            )
            run = psutil.Popen(arguments, env=os.environ | {"PATENCY_RANKS": ranks}, stdout=out)

        def ended(run=run):
            assert not any(map(listens_to_the_outside, [run, *run.children(recursive=True)]))
            return run.poll() is not None

        wait_until(ended, seconds=300, every=0.3)
        outputs.append(json.loads((tmp_path / "out").read_text())["outputs"])
        names = {
            a.get("Name") for a in ET.parse(tmp_path / ranks / "fields.xdmf").iter("Attribute")
        }
        assert names >= {"free_drug_mol_m3", "receptor_saturation", "blood_velocity_m_s"}
        assert (tmp_path / ranks / "fields.png").read_bytes().startswith(b"\x89PNG")
    assert outputs[1] == pytest.approx(outputs[0], rel=1e-6)


def test_a_kill_during_compilation_does_not_block_the_next_run(fenicsx, tmp_path):
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    first = subprocess.Popen(command("lumen=sink"), env=environment, process_group=0)
    claim = wait_until(lambda: next(tmp_path.rglob("*.c"), None), every=0.005)
    os.killpg(first.pid, signal.SIGKILL)
    first.wait()
    assert not claim.with_suffix(".c.cached").exists()
    subprocess.run(command("lumen=sink"), env=environment, check=True, timeout=200)


def test_without_a_compiler_the_machine_is_blamed(fenicsx, tmp_path):
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "CC": str(tmp_path / "absent")}
    run = subprocess.run(command("lumen=sink"), env=environment, capture_output=True, text=True)
    assert "error: FEniCSx cannot compile" in run.stderr


def test_without_fenicsx_it_says_how_to_install_it():
    code = "import sys, patency; sys.modules['dolfinx'] = None;"
    code += f"patency.simulate('stent-fem', {DESIGN})"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "SetupError: stent-fem needs FEniCSx" in printed
    assert "fenics-dolfinx=0.11" in printed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"struts": 2, "strut_spacing_um": 100}, "would overlap"),
        ({"struts": 3, "strut_spacing_um": 1460}, "do not fit"),
        ({"embedded_fraction": 1, "wall_thickness_um": 90}, "pierces a wall"),
    ],
)
def test_struts_that_do_not_fit_are_refused(options, message):
    with pytest.raises(InvalidInputError, match=message):
        simulate("stent-fem", DESIGN, **options)
