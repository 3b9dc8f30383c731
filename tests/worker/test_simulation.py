"""Users' own simulators, run for real in child processes."""

import json
import sys
import textwrap

import psutil
import pytest

from patency import InvalidInputError
from patency.service.claims import Claim, Killed, NotStarted
from patency.spec import StudySpec
from patency.worker.log import Log
from patency.worker.process import child_environment
from patency.worker.results import MAX_ARTEFACT_BYTES, collect_artefacts
from patency.worker.simulation import Job, Simulations
from patency.worker.simulators import Definition, Offer, offers_with
from tests.support.http import wait_until
from tests.support.servers import need
from tests.support.studies import study


class Bench:
    def __init__(self, folder):
        self.folder = folder / "my {x} models"
        self.folder.mkdir()
        self.simulations = Simulations(child_environment(threads=3))
        self.count = 0

    def write(self, name, text):
        (self.folder / name).write_text(textwrap.dedent(text))

    def run(self, parameters=None, study_options=None, **definition):
        self.count += 1
        spec = StudySpec.parse(study(simulator={"name": "mine", "options": study_options or {}}))
        claim = Claim("s", self.count, 1, "mine", spec, parameters or {"x": 1e-18, "y": 2})
        self.log = Log()
        self.work = self.folder.parent / f"work-{self.count}"
        offer = Offer("", Definition.parse(definition), self.folder)
        return self.simulations.run(Job(claim, offer, self.work, self.log, lambda: False))

    def writing(self, content):
        (self.folder / "canned.json").write_bytes(content)
        return self.run(command=["cp", "canned.json", "{output}"])


@pytest.fixture
def bench(tmp_path, monkeypatch):
    for name in ("PATENCY_TOKEN", "PATENCY_DATABASE_URL", "PGPASSWORD"):
        monkeypatch.setenv(name, "hunter2")
    bench = Bench(tmp_path)
    yield bench
    bench.simulations.close()


def test_a_command_gets_values_as_separate_words_and_paths_beside_its_file(bench):
    bench.write("echo.py", "import json, sys; print(json.dumps(sys.argv[1:]))")
    bench.write("mesh.msh", "")
    text = "a b; $(touch pwned) {x}"
    words = [
        "{x}",
        "--y={y}",
        "{alloy}",
        "./mesh.msh",
        "--mesh=./mesh.msh",
        "${x}",
        "{print $1}",
        ".",
    ]
    parameters = {"x": 1e-18, "y": 2, "alloy": text}
    bench.run(parameters, command=[sys.executable, "echo.py", *words], choices={"alloy": [text]})
    mesh = str(bench.folder / "mesh.msh")
    expected = ["1e-18", "--y=2", text, mesh, f"--mesh={mesh}", "${x}", "{print $1}", "."]
    assert json.loads(bench.log.text().splitlines()[-1]) == expected
    assert f"./mesh.msh means {mesh}, which all trials share" in bench.log.text()
    assert json.loads((bench.work / "input.json").read_text()) == parameters


@pytest.mark.parametrize("where", ["parameters", "study_options"])
@pytest.mark.parametrize("value", ["/etc/passwd", "; touch pwned", "-rf", ["a"]])
def test_a_study_cannot_put_its_own_text_on_a_command_line(bench, where, value):
    outcome = bench.run(**{where: {"z": value}}, command=["sh", "-c", "echo ran; cat {z}"])
    assert isinstance(outcome, NotStarted)
    assert "may not go on its command line" in outcome.reason
    assert bench.log.text() == ""


def test_a_study_cannot_replace_the_operators_options(bench):
    for where in ("parameters", "study_options"):
        outcome = bench.run(
            **{where: {"mesh": "/etc/passwd"}}, function="json:dumps", options={"mesh": "a.msh"}
        )
        assert "fixes mesh" in outcome.reason


def test_files_left_by_a_run_by_hand_are_not_shared_between_trials(bench):
    for name in ("input.json", "output.json", "results.csv", "mesh.msh"):
        bench.write(name, "7")
    bench.write(
        "solve.py",
        """
        import json, sys
        given, output, table, mesh = (word.removeprefix("--out=") for word in sys.argv[1:])
        open(table, "w").write("new")
        json.dump({"f": json.load(open(given))["y"], "c": open(mesh).read()}, open(output, "w"))
        """,
    )
    words = ["input.json", "./output.json", "--out=results.csv", "mesh.msh"]
    outcome = bench.run(command=[sys.executable, "solve.py", *words])
    assert outcome.report.outputs == {"f": 2, "c": 7}
    assert (bench.folder / "results.csv").read_text() == "7"
    assert collect_artefacts(bench.work, ["*.csv", "*.msh"]) == ({"results.csv": b"new"}, [])
    assert "results.csv is a copy" in bench.log.text()


def test_a_module_beside_the_file_can_be_run(bench):
    bench.write("solve.py", """open("output.json", "w").write('{"f": 1, "c": 2}')""")
    assert bench.run(command=[sys.executable, "-m", "solve"]).report.outputs == {"f": 1, "c": 2}


def test_children_that_leave_the_process_group_end_with_the_run(bench):
    need("setsid")
    script = "setsid sh -c 'echo $$ > pid; exec sleep 100' & until [ -s pid ]; do :; done"
    bench.run(command=["sh", "-c", script])
    stray = int((bench.work / "pid").read_text())

    def has_ended():
        try:
            return psutil.Process(stray).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(has_ended, seconds=20)


def test_a_child_sees_its_thread_count_and_no_secret(bench):
    bench.run(command=["env"])
    assert "OPENBLAS_NUM_THREADS=3" in bench.log.text()
    assert "hunter2" not in bench.log.text()


@pytest.mark.parametrize(
    ("definition", "reason"),
    [
        ({"command": ["./solv"]}, "no program ./solv"),
        ({"command": ["./model.py"]}, "not executable"),
        ({"command": [sys.executable, "modle.py"]}, "no script modle.py"),
        ({"command": [sys.executable, "-X", "dev", "modle.py"]}, "modle.py"),
        ({"command": [sys.executable, "-m", "modle"]}, "No module named modle"),
        ({"command": ["./windows.sh"]}, "Windows line endings"),
        ({"command": ["echo", "{ouput}"]}, "did you mean 'output'"),
        ({"command": ["sh", "-c", "no-such-solver"]}, "not found"),
        ({"function": "modle:run"}, "No module named 'modle'"),
        ({"function": "model:rn"}, "no attribute 'rn'"),
    ],
)
def test_a_simulator_that_cannot_start_is_not_a_failed_design(bench, definition, reason):
    bench.write("model.py", "def run(inputs): pass")
    bench.write("windows.sh", "#!/bin/sh\r\ntrue\r\n")
    (bench.folder / "windows.sh").chmod(0o755)
    outcome = bench.run(**definition)
    assert isinstance(outcome, NotStarted)
    assert reason in outcome.reason


@pytest.mark.parametrize(
    "content",
    [
        b'{"f": 1, "c": 2, "t": [0, NaN]}',
        b'\xef\xbb\xbf{"f": 1.0, "c": 2e0,\r\n"series": {"t": [0, null]}}\r\n',
        b'{"f": [1], "c": [2], "t": [0, null]}',
        b'{"f": "1", "c": "2", "t": [0, Infinity], "mesh": "fine", "grid": [[1]], "": 3}',
    ],
)
def test_outputs_are_read_as_other_languages_write_them(bench, content):
    outcome = bench.writing(content)
    assert (outcome.report.outputs, outcome.series) == ({"f": 1, "c": 2}, {"t": [0, None]})


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b'{"failed": "mesh inverted"}', "mesh inverted"),
        (b'{"failed": true, "f": 1, "c": 1}', "no reason was given"),
        (b'{"f": true, "c": 1}', "outputs.f: expected a number"),
        (b'{"f": 1,', "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"1.5", "must map names to numbers"),
        (b'{"f": "1,5", "c": 1}', "outputs.f"),
    ],
    ids=range(7),
)
def test_unreadable_outputs_fail_with_the_cause(bench, content, reason):
    assert reason in bench.writing(content).report.failed


def test_a_function_stays_warm_and_is_restarted_after_a_crash(bench):
    bench.write(
        "solver.py",
        """
        import os, time
        import numpy as np

        def run(inputs):
            print("x is", inputs["x"])
            open("note.txt", "w").close()
            if inputs["x"] == 1: raise ArithmeticError("diverged")
            if inputs["x"] == 2: os.abort()
            if inputs["x"] == 3: time.sleep(100)
            return {"f": np.float32(1), "c": os.getpid(), "t": np.arange(3)}
        """,
    )

    def run(x, **more):
        return bench.run({"x": x}, function="solver:run", **more)

    first = run(0)
    assert (first.series, bench.log.text()) == ({"t": [0, 1, 2]}, "x is 0\n")
    assert run(1).report.failed == "ArithmeticError: diverged"
    assert "Traceback" in bench.log.text()
    assert run(0) == first
    assert (bench.work / "note.txt").exists()
    assert "Aborted" in run(2).report.failed
    assert "wall limit" in run(3, wall_limit_s=0.5).report.failed
    assert run(0).report.outputs["c"] != first.report.outputs["c"]


@pytest.mark.parametrize(("error", "ending"), [("SetupError", NotStarted), ("KilledError", Killed)])
def test_a_fault_of_the_machine_is_not_a_failed_design(bench, error, ending):
    bench.write("model.py", f"from patency.errors import *\ndef run(_): raise {error}('no')")
    assert isinstance(bench.run(function="model:run"), ending)


@pytest.mark.parametrize(
    ("printed", "reason"),
    [
        ("ERROR: gap too small\nLicence returned.", "gap too small"),
        ("step 9\nprogress: 5%", "step 9"),
    ],
)
def test_the_reason_for_a_crash_is_its_cause_and_not_its_farewell(bench, printed, reason):
    outcome = bench.run(command=["sh", "-c", 'echo "$0"; exit 3', printed])
    assert outcome.report.failed.endswith(reason)


def test_links_and_pipes_are_neither_outputs_nor_artefacts(bench):
    bench.write("secret.json", '{"f": 1, "c": 1}')
    script = 'ln -s "$0" output.json; ln -s "${0%/*}" home; mkfifo pipe; mkdir a; echo hi >a/b.txt'
    assert (
        "without writing" in bench.run(command=["sh", "-c", script, "./secret.json"]).report.failed
    )
    assert collect_artefacts(bench.work, ["*"]) == ({"a/b.txt": b"hi\n"}, [])


def test_artefacts_follow_the_patterns_and_the_cap(tmp_path):
    for name, size in [("a.vtu", 10), ("b.vtu", MAX_ARTEFACT_BYTES), ("c.tmp", 1)]:
        with (tmp_path / name).open("w") as file:
            file.truncate(size)
    assert collect_artefacts(tmp_path, ["*.vtu"]) == ({"a.vtu": bytes(10)}, ["b.vtu"])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('[simulators.a]\ncommand = "./solve {x}"', "list its words"),
        ('[simulators.a]\ncommand = ["{x}"]', "cannot be a placeholder"),
        ('[simulators.a]\nfunction = "model.py:run"', "module:function"),
        ('[simulators.a]\ncomand = ["x"]', "did you mean 'command'"),
        ('[simulators.a]\ncommand = ["x"]\nartefacts = ["../*"]', "within the work folder"),
        ('[simulators.stent]\ncommand = ["x"]', "built-in"),
        ('[simulator]\ncommand = ["x"]', "did you mean 'simulators'"),
        ('[simulators.a]\ncommand =\xa0["x"]', r"\\xa0"),
    ],
)
def test_a_bad_simulators_file_is_refused(tmp_path, table, message):
    (tmp_path / "s.toml").write_text(table)
    with pytest.raises(InvalidInputError, match=message):
        offers_with(tmp_path / "s.toml")
