"""Runs and whole studies, in and out."""

import csv
import io

import numpy as np
import pytest
from openpyxl import load_workbook

from tests.support.http import Study, ok

FORMULA = '=HYPERLINK("x");=1+1'


def post_table(study, content):
    return study.client.post(
        f"{study.url}/trials", content=content, headers={"Content-Type": "text/csv"}
    )


def export(study, kind):
    reply = study.client.get(f"{study.url}/export.{kind}")
    assert reply.status_code == 200
    return reply.content


def test_last_years_spreadsheet_guides_the_next_ask_and_adds_nothing_twice(client):
    study = Study.create(client)
    points = np.random.default_rng(0).uniform(0, 1.5, (25, 2)).round(4)
    table = "Runs of last year\n\nX;Y;F;C\n" + "".join(
        f"{x};{y};{x + y};{x * y}\n" for x, y in points
    )
    table = table.replace(".", ",") + "0,01;0,01;;\n"
    assert (
        post_table(study, table + "oops;1;1;1\n").json()["problems"][0]["field"]
        == "row 30, column x"
    )
    assert study.trials() == []
    assert ok(post_table(study, table))["imported"] == 26
    assert ok(post_table(study, table))["imported"] == 0
    assert (study.get()["counts"]["failed"], study.get()["spent"]) == (1, 0)
    assert study.ask()["parameters"] == pytest.approx({"x": 0.5, "y": 0.5}, abs=0.03)


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_an_export_holds_no_formula_marks_only_the_feasible_best_and_imports_again(client, kind):
    parameters = {"@x": {"low": 0, "high": 1}, "state": {"choices": [FORMULA, "-"]}}
    study = Study.create(client, parameters=parameters, method="sobol")
    for outputs in ({"f": -9, "c": 0}, {"f": 1 / 3, "c": 1, "extra": 2}):
        ok(study.tell(study.ask(), outputs=outputs))
    ok(study.tell(study.ask(), failed=FORMULA))
    content = export(study, kind)

    if kind == "csv":
        rows = list(csv.reader(io.StringIO(content.decode("utf-8-sig"))))
        assert not [cell for row in rows for cell in row if cell.startswith(("=", "@"))]
    else:
        cells = list(load_workbook(io.BytesIO(content)).active)
        assert "f" not in {cell.data_type for row in cells for cell in row}
        rows = [[str(cell.value) for cell in row] for row in cells]
    assert [row[3] for row in rows] == ["best", "False", "True", "False"]

    assert ok(post_table(study, content))["imported"] == 0
    other = Study.create(client, parameters=parameters)
    assert ok(post_table(other, content))["imported"] == 3
    for ours, theirs in zip(study.trials(), other.trials(), strict=True):
        x, choice = ours["parameters"].values()
        assert theirs["parameters"] == {"@x": pytest.approx(x, rel=1e-14), "state": choice}
        assert (theirs["feasible"], theirs["failure"]) == (ours["feasible"], ours["failure"])


def test_trials_from_before_a_parameter_changed_its_kind_still_travel(client):
    words, numbers = {"choices": ["", "a"]}, {"low": 0, "high": 1}
    study = Study.create(client, parameters={"x": numbers, "y": words})
    assert ok(post_table(study, "x,y,f,c\n0.5,,1,1\n"))["imported"] == 1
    ok(client.patch(study.url, json={"parameters": {"x": words}}))
    assert ok(post_table(study, export(study, "csv")))["imported"] == 0
    ok(client.patch(study.url, json={"parameters": {"y": numbers}}))
    moved = client.post("/archives", content=export(study, "json")).json()
    (trial,) = ok(client.get(f"/studies/{moved['id']}/trials"))["trials"]
    assert trial["parameters"] == {"x": 0.5, "y": ""}


def test_an_archive_that_contradicts_itself_is_refused(client):
    study = Study.create(client)
    study.run(2)
    archive = ok(client.get(f"{study.url}/export.json"))
    del archive["trials"][1]["outputs"]["c"]
    assert (
        client.post("/archives", json=archive).json()["problems"][0]["field"]
        == "trials.1.outputs.c"
    )
    assert client.post("/archives", json=archive | {"format": 2}).status_code == 422
    assert len(ok(client.get("/studies"))["studies"]) == 1


def test_a_study_of_fifty_thousand_trials_still_lists_plots_and_exports(client):
    study = Study.create(client)
    points = np.random.default_rng(0).random((50_000, 2)).tolist()
    table = "x,y,f,c\n" + "".join(f"{x},{y},{x + y},{x * y}\n" for x, y in points)
    assert ok(post_table(study, table))["imported"] == 50_000
    least = min(x + y for x, y in points if x * y >= 0.25)
    assert ok(client.get("/studies"))["studies"][0]["best"]["outputs"]["f"] == least
    for view in ("overview", "model", "trials"):
        page = client.get(f"/dashboard/{study.id}", params={"view": view})
        assert "<figure" in page.text
        assert len(page.content) < 1_000_000
    assert export(study, "csv").count(b"\n") == 50_001
