import json
import os
import pty
import signal
import subprocess

import pytest

from tests.support.http import Study, wait_until
from tests.support.machine import PATENCY
from tests.support.studies import STENT


def stent_file(folder, *edits, name="study.toml"):
    text = STENT.read_text()
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    (folder / name).write_text(text)
    return folder / name


def budget(trials):
    return "budget = 40", f"budget = {trials}"


def result(machine, path, *options):
    return json.loads(machine.run("run", path, "--json", *options).printed())


def test_the_example_finds_the_optimum_of_the_full_box(machine):
    study = result(machine, STENT)
    assert (study["state"], study["counts"]["complete"]) == ("finished", 40)
    assert study["model"]["trials"] == 40
    assert study["best"]["outputs"]["saturation_deficit"] <= 0.0136
    assert study["best"]["outputs"]["peak_drug_content_ug_g"] <= 150
    assert machine.processes() == []
    assert Study(machine.serve().client, study["id"]).get() == study


def test_the_narrowed_box_gives_the_papers_optimum(machine, tmp_path):
    narrowed = [("high = 25", "high = 10"), ("1e-13", "1e-16"), ("low = 1,", "low = 7,")]
    best = result(machine, stent_file(tmp_path, *narrowed))["best"]
    assert list(best["parameters"].values()) == pytest.approx([10, 5.1e-17, 10], rel=0.03, abs=0)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_no_process_and_resumes(machine, tmp_path, stop):
    path = stent_file(tmp_path, budget(16))
    first = machine.start("run", path)
    first.wait_for_output(r"\d+/16 trials")
    first.send_signal(stop)
    if stop != signal.SIGKILL:
        assert first.wait(30) == 130
        assert "Run the same command to resume" in first.logged()
        assert "Traceback" not in first.logged()
    wait_until(lambda: not machine.processes())

    # Were the dead run's leases waited out, this would not end.
    second = machine.run("run", path, "--json", lease_seconds=3600)
    assert "Resuming after" in second.logged()
    study = json.loads(second.printed())
    trials = Study(machine.serve().client, study["id"]).trials()
    assert [trial["state"] for trial in trials] == ["complete"] * 16
    assert len({json.dumps(trial["parameters"]) for trial in trials}) == 16


def test_edited_terms_carry_on_but_an_edited_simulator_is_refused(machine, tmp_path):
    first = result(machine, stent_file(tmp_path, budget(6)))
    second = result(machine, stent_file(tmp_path, budget(12), ("max = 150", "max = 90")))
    assert (second["id"], second["counts"]["complete"]) == (first["id"], 12)
    assert second["best"]["outputs"]["peak_drug_content_ug_g"] <= 90

    thicker = ('name = "stent"', 'name = "stent"\noptions = { wall_thickness_um = 600 }')
    path = stent_file(tmp_path, budget(12), thicker)
    assert "--fresh" in machine.run("run", path, expect=1).logged()
    assert result(machine, path, "--fresh")["id"] != first["id"]
    assert Study(machine.serve().client, first["id"]).get() == second


def test_runs_share_a_home_with_each_other_and_with_a_server(machine, tmp_path):
    one, other = (stent_file(tmp_path, budget(10), name=name) for name in ("a.toml", "b.toml"))
    runs = [machine.start("run", path, "--json") for path in (one, one, other)]
    machine.serve()
    assert [run.wait(120) for run in runs] == [0, 0, 0]
    studies = [json.loads(run.printed()) for run in runs]
    assert studies[0]["id"] == studies[1]["id"] != studies[2]["id"]
    assert [study["counts"]["complete"] for study in studies] == [10, 10, 10]


def test_a_terminal_shows_live_progress_and_names_stay_text(machine, tmp_path):
    path = stent_file(tmp_path, budget(12), ("sirolimus coating", "[red]x[/oops]"))
    ours, theirs = pty.openpty()
    environment = machine.environment | {"PATENCY_HOME": str(machine.home), "TERM": "xterm"}
    with subprocess.Popen(
        [*PATENCY, "run", path], stdout=theirs, stderr=theirs, env=environment
    ) as run:
        screen = b""
        while b"at most 150" not in screen.partition(b"Best feasible design")[2]:
            screen += os.read(ours, 1 << 16)
    os.close(ours), os.close(theirs)
    assert run.returncode == 0
    for expected in (b"[red]x[/oops]", "━".encode(), b"Best so far", b"12 complete"):
        assert expected in screen


def test_a_pareto_study_ends_with_its_front(machine, tmp_path):
    both = ('"saturation_deficit"', '["saturation_deficit", "peak_drug_content_ug_g"]')
    path = stent_file(tmp_path, budget(10), both)
    printed = machine.run("run", path).printed()
    assert f"Pareto front: {len(result(machine, path)['pareto'])} feasible designs" in printed


def test_a_noisy_study_that_stops_early_says_both(machine, tmp_path):
    terms = ("budget = 40", "budget = 40\nnoisy = true\nstop = { patience = 2, tolerance = 0.9 }")
    printed = machine.run("run", stent_file(tmp_path, terms)).printed()
    assert "Finished early: it has converged" in printed
    assert "these look noisy: saturation_deficit" in printed


def test_with_nothing_feasible_the_nearest_miss_is_called_a_miss(machine, tmp_path):
    printed = machine.run("run", stent_file(tmp_path, budget(4), ("= 150", "= 1"))).printed()
    assert "No feasible design" in printed
    assert "NOT feasible" in printed
    assert "Best" not in printed


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("budget =", "budgte ="), "budgte: unknown key 'budgte'; did you mean 'budget'?"),
        (("budget = 40", "budget = 4 0"), "line 4"),
        (("drug_mass_ug", "drug_mass"), "did you mean 'drug_mass_ug'?"),
        (('"saturation_deficit"', '"saturation"'), "did you mean 'saturation_deficit'?"),
        (('name = "stent"', 'name = "stnet"'), "not built in; did you mean 'stent'?"),
        (('[simulator]\nname = "stent"', ""), "give a [simulator]"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(machine, tmp_path, edit, message):
    run = machine.run("run", stent_file(tmp_path, edit), "--json", expect=2)
    assert message in run.logged()
    assert run.printed() == ""


def test_a_file_saved_on_windows_is_the_same_study(machine, tmp_path):
    path = stent_file(tmp_path, budget(1))
    first = result(machine, path)
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert result(machine, path) == first


def test_a_run_learns_from_earlier_ones_first(machine, tmp_path):
    heads = (
        "drug_mass_ug;coating_diffusivity_m2_s;coating_thickness_um;saturation_deficit;Höchstwert"
    )
    (tmp_path / "old.csv").write_text(f"{heads}\n10;5e-17;10;0,001;99", encoding="cp1252")
    words = "--import", "old.csv", "peak_drug_content_ug_g=Höchstwert", "--encoding", "cp1252"
    study = result(machine, stent_file(tmp_path, budget(1)), *words)
    assert (study["imported"], study["spent"], study["best"]["number"]) == (1, 1, 0)


def test_a_home_that_cannot_be_made_is_named(machine):
    assert "set PATENCY_HOME" in machine.run("run", STENT, home=STENT / "x", expect=1).logged()
