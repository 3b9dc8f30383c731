"""The manual's examples, run as they are printed."""

import json
import re
import subprocess
import tomllib

import pytest

from patency.solver.catalogue import check_study
from patency.spec import StudySpec
from tests.support.http import TOKEN
from tests.support.servers import need
from tests.support.studies import ROOT


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


def test_whole_studies_run_from_curl(machine):
    need("curl", "jq")
    settings = {"PATENCY_URL": machine.serve().url, "PATENCY_TOKEN": TOKEN}
    printed = subprocess.check_output(
        ["bash", "-ec", "".join(blocks("http.md", "bash"))],
        cwd=ROOT,
        env=machine.environment | settings,
        timeout=120,
    )
    stent, parabola = map(json.loads, printed.splitlines())
    assert stent["state"] == "finished"
    assert stent["best"]["saturation_deficit"] <= 0.0137
    assert 1 <= parabola["x"] < 1.05


def test_the_study_file_is_valid():
    spec = StudySpec.parse(tomllib.loads(blocks("studies.md", "toml")[0]))
    check_study(spec)
    assert spec.simulator.name == "stent"


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", ["client.md", "optimiser.md"])
def test_the_python_walk_throughs_find_the_optimum(page, client, monkeypatch):
    monkeypatch.setenv("PATENCY_URL", str(client.base_url))
    monkeypatch.setenv("PATENCY_TOKEN", TOKEN)
    made = {}
    exec(blocks(page, "python")[0], made)
    best = (made.get("study") or made["optimiser"]).best
    assert best.parameters == pytest.approx({"x": 0.5, "y": 0.5}, abs=0.03)


def test_the_curves_walk_through_recovers_its_parameters():
    made = {}
    exec(blocks("curves.md", "python")[0], made)
    assert made["fit"].estimate == pytest.approx([1.5, 2], abs=0.03)
