import json

import pytest

import patency

DESIGN = {"drug_mass_ug": 10, "coating_diffusivity_m2_s": 4.5e-17, "coating_thickness_um": 10}
WORDS = [f"{name}={value}" for name, value in DESIGN.items()]


def test_the_command_gives_what_python_does(machine):
    expected = patency.simulate("stent", DESIGN, duration_days=7)
    run = machine.run("simulate", "stent", *WORDS, "duration_days=7", "--json")
    printed = json.loads(run.printed())
    assert printed["outputs"] == expected.outputs
    assert printed["series"]["time_days"][-1] == pytest.approx(7)


def test_with_no_inputs_it_lists_them(machine):
    assert "wall_thickness_um" in machine.run("simulate", "stent").printed()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["stnt"], "did you mean 'stent'"),
        (["stent", "drug_mass_ug", "10"], "expected NAME=VALUE"),
        (["stent", *WORDS, "wall_thickness_um=20"], "wall"),
        (["stent", *WORDS, "duration_days=4,5"], "valid number"),
    ],
)
def test_bad_input_is_named(machine, words, message):
    assert message in machine.run("simulate", *words, expect=2).logged()
