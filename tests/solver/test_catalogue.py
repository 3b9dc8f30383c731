"""Checking inputs and studies against the built-in simulators."""

import subprocess
import sys

import pytest

from patency import InvalidInputError, simulate
from patency.solver.catalogue import BUILT_IN, check_study
from patency.spec import StudySpec

DESIGN = {"drug_mass_ug": 10, "coating_diffusivity_m2_s": 5e-17, "coating_thickness_um": 10}


def study(parameters=(), options=(), **changes):
    box = {name: {"low": value / 2, "high": value} for name, value in DESIGN.items()}
    box = {name: kind for name, kind in (box | dict(parameters)).items() if kind}
    terms = {
        "budget": 5,
        "parameters": box,
        "objective": {"minimise": "saturation_deficit"},
        "simulator": {"name": "stent", "options": dict(options)},
    }
    return StudySpec.parse(terms | changes)


def test_the_catalogue_loads_no_heavy_library():
    code = "import sys, patency.solver.catalogue; print({'numba', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_every_input_is_described():
    for simulator in BUILT_IN.values():
        fields = simulator.parameters.model_fields | simulator.options.model_fields
        assert all(field.description for field in fields.values())


def test_an_input_may_be_given_in_either_place():
    usual = simulate("stent", DESIGN, strut_width_um=100, accuracy="draft")
    swapped = simulate("stent", {"strut_width_um": 100, "accuracy": "draft"}, **DESIGN)
    assert swapped.outputs == usual.outputs
    assert tuple(usual.outputs) == BUILT_IN["stent"].outputs


@pytest.mark.parametrize(
    ("name", "parameters", "options", "message"),
    [
        ("stnet", DESIGN, {}, "did you mean 'stent'"),
        ("stent", DESIGN, {"duration_day": 3}, "options.duration_day: .*'duration_days'"),
        ("stent", DESIGN, {"drug_mass_ug": 3}, "both"),
        ("stent", DESIGN, {"accuracy": "best"}, "options.accuracy: .*'refined'"),
        ("stent", {}, {}, "parameters.drug_mass_ug: Field required"),
        ("stent", DESIGN | {"drug_mass_ug": float("nan")}, {}, "parameters.drug_mass_ug"),
        ("stent", DESIGN, {"wall_thickness_um": 50}, "pierces"),
        ("stent", DESIGN, {"lumen_radius_um": 50}, "closes"),
        ("stent", DESIGN, {"segment_length_um": 100}, "fills"),
        ("stent", DESIGN, {"denuded_length_um": 450}, "does not fit"),
    ],
)
def test_bad_input_is_refused_with_its_cause(name, parameters, options, message):
    with pytest.raises(InvalidInputError, match=message):
        simulate(name, parameters, **options)


@pytest.mark.parametrize(
    "spec",
    [
        study(),
        study({"strut_width_um": {"choices": [2000, 60]}}),
        study({"wall_thickness_um": {"low": 10, "high": 500}}),
        study({"drug_mass_ug": None}, {"drug_mass_ug": 7}),
        study({"x": {"value": 1}}, simulator={"name": "someone-elses"}),
        study({"x": {"value": 1}}, simulator=None),
    ],
)
def test_a_study_with_some_possible_design_passes(spec):
    check_study(spec)


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        (study({"mass": {"value": 1}}), "parameters.mass"),
        (study({"drug_mass_ug": None}), "parameters.drug_mass_ug"),
        (study({"drug_mass_ug": {"low": 0, "high": 1}}), "parameters.drug_mass_ug"),
        (study({"drug_mass_ug": {"choices": [1, "lots"]}}), "parameters.drug_mass_ug"),
        (study({"sieving_coefficient": {"low": 0, "high": 2}}), "parameters.sieving_coefficient"),
        (study(options={"duration_days": -1}), "simulator.options.duration_days"),
        (study(options={"wall_thickness_um": 45}), "simulator.options.wall_thickness_um"),
        (study(objective={"minimise": "deficit"}), "objective"),
        (study(constraints={"peak": {"max": 1}}), "constraints.peak"),
    ],
)
def test_a_study_that_cannot_run_is_refused(spec, field):
    with pytest.raises(InvalidInputError) as caught:
        check_study(spec)
    assert caught.value.problems[0].field == field
