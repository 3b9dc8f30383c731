import json
from functools import partial
from pathlib import Path

import pytest
from typer.testing import CliRunner

from patency import InvalidInputError, SimulationError
from patency.cli.main import app
from patency.service import claims
from patency.trial import Report
from tests.support.http import TOKEN, Study, ok
from tests.support.studies import ROOT, STENT
from tests.support.workers import enlist


@pytest.mark.parametrize("where", ["home", "server"])
def test_a_study_from_init_to_report(machine, where):
    if where == "server":
        machine.settings["url"] = machine.serve().url

    def run(*words, expect=0):
        return json.loads(machine.run(*words, "--json", expect=expect).printed())

    file = machine.folder / run("init")["path"]
    assert "exists already" in machine.run("init", expect=2).logged()
    file.write_text(file.read_text().partition("[simulator]")[0].replace("= 40", "= 1"))
    study = run("submit", file)["id"]
    (trial,) = run("ask", "sirolimus coating")["trials"]
    assert run(
        "tell", study, trial["number"], "saturation_deficit=0.5", "peak_drug_content_ug_g=9"
    )["feasible"]
    assert "budget" in run("ask", study, expect=1)["reason"]
    assert run("watch", file)["state"] == "finished"

    file.write_text(file.read_text().replace("max = 150", "max = 5"))
    assert run("change", study, "--terms", file, "--budget", 2)["best"] is None
    table = machine.folder / run("export", study, "trials.csv")["path"]
    table.write_bytes(table.read_bytes().replace(b",9.0,", b",4.0,"))
    assert run("import", study, table)["imported"] == 1
    assert run("list")["studies"][0]["best"]["number"] == 1
    assert "Best feasible design" in (machine.folder / run("report", study)["path"]).read_text()


@pytest.fixture
def run(client, tmp_path, monkeypatch):
    """A command in this process, which speaks to a server."""
    monkeypatch.setenv("PATENCY_URL", str(client.base_url))
    monkeypatch.setenv("PATENCY_TOKEN", TOKEN)
    monkeypatch.chdir(tmp_path)
    invoke = partial(CliRunner().invoke, app, catch_exceptions=False)
    return lambda *words, **options: invoke(list(map(str, words)), **options)


def test_a_study_starts_from_a_spreadsheet_which_no_slip_can_overwrite(run, client):
    heads = "drug_mass_ug,coating_diffusivity_m2_s,coating_thickness_um,saturation_deficit,{}"
    Path("old.csv").write_text(old := heads.format("Peak") + "\n30,1e-16,5,0.1,99\n9,1e-16,5,,")
    with pytest.raises(InvalidInputError, match="lacks peak_drug_content_ug_g"):
        run("submit", STENT, "--import", "old.csv")
    assert ok(client.get("/studies"))["studies"] == []

    Path("one.csv").write_text(heads.format("P") + "\n7,1e-16,5,0.1,99")
    words = "--import", "one.csv", "peak_drug_content_ug_g=P", "--json"
    study = json.loads(run("submit", STENT, *words).stdout)
    assert (study["state"], study["imported"]) == ("running", 1)
    said = run("import", STENT, "old.csv", "peak_drug_content_ug_g=Peak").stdout
    assert said == "Imported 2 runs, 1 failed, 1 outside the bounds.\n"

    with pytest.raises(InvalidInputError, match="more than an export"):
        run("export", STENT, "old.csv")
    assert Path("old.csv").read_text() == old
    for name in ("new.xlsx", "new.csv") * 2:
        run("export", STENT, name)
    with Path("new.csv").open("a") as table:
        table.write(",,,,,,8,1e-16,5,0.1,99")
    with pytest.raises(InvalidInputError, match="more than an export"):
        run("export", STENT, "new.csv")


def test_a_files_own_simulator_can_be_tried_on_one_design(run):
    study = ROOT / "examples" / "beam" / "by-command.toml"
    once = run("simulate", study, "width_mm=20", "--json", "--save", "kept")
    assert json.loads(once.stdout)["outputs"]["mass_kg"] == pytest.approx(7.85e-3 * 20 * 90)
    assert sorted(path.name for path in Path("kept").iterdir()) == ["section.txt", "series.csv"]
    with pytest.raises(SimulationError, match="buckles"):
        run("simulate", study, "width_mm=5", "height_mm=160")


def test_trials_can_be_looked_into_and_ranges_changed(run, client, database, tmp_path):
    study = Study.create(client, simulator={"name": "mine"})
    study.run(9)
    worker = enlist(database, 1)
    assert "0/1" in run("workers").stdout
    crash = claims.Finished(Report(failed="[bold]diverged"), {}, {"plots/a b.txt": b"kept"})
    claims.report(database, claims.claim(database, worker, 60), crash, "step 1\nstep 2\n")
    assert "trial 9: [bold]diverged" in run("show", study.id).stdout
    assert "step 1\nstep 2" in run("trial", study.id, 9, "--save", tmp_path).stdout
    assert (tmp_path / "plots" / "a b.txt").read_text() == "kept"

    run("cancel", study.id, study.ask()["number"])
    rows = [line.split() for line in run("trials", study.id).stdout.splitlines()]
    assert rows[0] == ["trial", "result", "f", "c", "x", "y"]
    assert [row[:2] for row in rows[-2:]] == [["9", "failed"], ["10", "cancelled"]]

    expected = json.loads(run("predict", study.id, "x=0.5", "y=0.6", "--json").stdout)
    assert expected["outputs"]["f"]["mean"] == pytest.approx(1.1, abs=0.02)
    assert "x: 0.2 to 1 (was 0 to 1)" in run("change", study.id, "x=0.2:", "c=:0.9").stdout
    assert study.get()["constraints"] == {"c": {"min": 0.25, "max": 0.9}}

    assert run("delete", study.id, input="n\n").exit_code == 1
    study.get()
    run("delete", study.id, "--yes")
    assert client.get(study.url).status_code == 404


def test_a_laptops_study_is_confirmed_then_moves_whole_to_a_server(machine, client):
    file = machine.folder / "stent.toml"
    file.write_text(
        STENT.read_text().replace("budget = 40", "budget = 12") + 'options = { accuracy = "draft" }'
    )
    run = machine.run("run", file, "--json")
    study = json.loads(run.printed())
    assert "Best feasible design" in Path(run.logged().partition("Report: ")[2].strip()).read_text()

    # A thinner wall holds the same drug in less tissue, which breaks the limit.
    words = (
        "confirm",
        file,
        "stent",
        "wall_thickness_um=200",
        "segment_length_um=500",
        "--count",
        2,
        "--json",
    )
    check = json.loads(machine.run(*words, expect=3).printed())
    assert check["simulator"]["options"]["accuracy"] == "draft"
    first, _ = check["designs"]
    assert (first["trial"], first["original"]) == (
        study["best"]["number"],
        study["best"]["outputs"],
    )
    assert first["no_longer_feasible"]
    assert first["confirmed"]["peak_drug_content_ug_g"] > 150

    machine.run("export", study["id"], "whole.json")
    moved = json.loads(machine.run("import", "whole.json", "--json", url=client.base_url).printed())
    assert moved["best"] == study["best"]
    again = ok(client.get(f"{Study(client, moved['id']).url}/export.json"))
    assert again == json.loads((machine.folder / "whole.json").read_text())
    assert again["trials"][0]["series"]["time_days"][-1] == pytest.approx(30)
