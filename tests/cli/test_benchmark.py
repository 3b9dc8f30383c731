import json

import numpy as np
import pytest
from typer.testing import CliRunner

from patency.benchmark import archive
from patency.benchmark.archive import Archive, Case
from patency.benchmark.comparison import Comparison, Plan
from patency.benchmark.paper_figures import STENT_CASES, stent_figure
from patency.benchmark.runs import Run
from patency.cli.main import app
from patency.errors import InvalidInputError, SetupError

SMALL = ["--problems=toy,line", "--methods=mean-bm,sobol", "--seeds=2", "--budget=8", "--initial=4"]


@pytest.fixture
def benchmark(tmp_path):
    def invoke(*words):
        arguments = ["benchmark", f"--out={tmp_path}", "--slots=1", *words]
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    return invoke


def test_it_scores_and_draws_and_then_resumes(benchmark, tmp_path, monkeypatch):
    first = json.loads(benchmark("comparison", "toy", *SMALL, "--json").stdout)
    assert [score["method"] for score in first["comparison"]] == ["mean-bm", "sobol"]
    assert len(first["figures"]) == 3
    assert sorted(first["figures"]) == sorted(map(str, tmp_path.glob("*.png")))

    monkeypatch.setattr(archive, "solve", None)
    again = benchmark("comparison", *SMALL)
    assert "Using 8 of 8 runs" in again.stderr
    assert f"{first['comparison'][1]['regret']:.1e}" in again.stdout


def test_an_archive_outlives_a_line_cut_short(tmp_path):
    cases = [Case("toy", "sobol", seed, 8, 0) for seed in range(2)]
    (tmp_path / "runs.jsonl").write_text('{"problem": "to')
    made = dict(Archive(tmp_path, slots=1).run(cases))
    kept = Archive(tmp_path).kept()
    assert made[cases[0]].infeasible.any()
    assert [kept[c].values.tolist() for c in cases] == [made[c].values.tolist() for c in cases]
    assert Archive(tmp_path, fresh=True).kept() == {}


def test_scores_match_a_worked_example():
    # On the line a value of 10 is the median feasible one, and 0 the optimum.
    plan = Plan(["line"], ["sobol", "cei"], seeds=2, budget=3, initial=1)
    values = [[np.inf, 9, 1], [5, np.inf, 0.01], [1, 2, 3], [4, np.inf, np.inf]]
    runs = {case: Run(np.array(row), 0) for case, row in zip(plan.cases, values, strict=True)}
    cei, sobol = Comparison.of(plan, runs).scores()
    assert (cei.regret, sobol.regret) == pytest.approx((0.02, 0.1), rel=0.02)
    assert (cei.infeasible, sobol.infeasible) == (0.75, 0)
    assert (cei.accuracy_rank, cei.efficiency_rank, cei.seeds_ahead_of_sobol) == (1, 1.5, 1)


def test_the_stent_figure_shows_each_runs_best_so_far():
    run = Run(np.array([np.inf, 0.02, 0.03, *[0.014] * 87]), 0)
    lines = stent_figure(dict.fromkeys(STENT_CASES, run)).axes[0].lines[:10]
    assert [list(line.get_ydata()[1:4]) for line in lines] == [[0.02, 0.02, 0.014]] * 10


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("toi", "did you mean 'toy'"),
        ("--methods=mean-mb", "did you mean 'mean-bm'"),
        ("--problems=sin", "did you mean 'sine'"),
        ("--budget=10", "less than the budget"),
    ],
)
def test_bad_input_is_named(benchmark, word, message):
    with pytest.raises(InvalidInputError, match=message):
        benchmark(word)


def test_a_folder_that_cannot_be_made_is_named(benchmark, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match="cannot use the folder"):
        benchmark("toy", f"--out={tmp_path / 'file'}")
