import json
from pathlib import Path

import pytest

from tests.support.http import Study, ok
from tests.support.studies import STENT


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
