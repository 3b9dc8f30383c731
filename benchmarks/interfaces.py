"""Seconds and megabytes for each everyday task through each interface, at two sizes.

Run as `python -m benchmarks.interfaces`. The server and the local home are on SQLite. Each time
is the median of three; the memory is the peak of the process that does the work.
"""

import csv
import os
import re
import statistics
import tempfile
import time
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import patency
from benchmarks.filled import NAMES, TERMS, table
from tests.support.http import TOKEN
from tests.support.machine import Machine
from tests.support.studies import ROOT, study

SIZES = (200, 2_000)  # trials
SWEEPS = (64, 640)  # runs with curves
REPEATS = 3
PULMONARY = ROOT / "examples" / "pulmonary"
DESIGN, RESULT = dict.fromkeys(NAMES, 0.5), {"f": 9, "limited": 0}
STENT = ("drug_mass_ug=9", "coating_diffusivity_m2_s=1e-16", "coating_thickness_um=6")

Tasks = Iterator[tuple[str, Callable[[], object]]]


class Commands:
    def __init__(self, machine: Machine, **settings: object) -> None:
        self.machine, self.settings, self.megabytes = machine, settings, 0.0

    def __call__(self, *words: object) -> Callable[[], None]:
        def run() -> None:
            program = self.machine.start(*words, **self.settings)
            _, status, usage = os.wait4(program.pid, 0)
            assert status == 0, program.logged()
            self.megabytes = max(self.megabytes, usage.ru_maxrss / 1024)

        return run


def in_python(runs: Path) -> Tasks:
    optimiser = patency.Optimiser(study(**TERMS))

    def add_all() -> None:
        for row in csv.DictReader(runs.open()):
            values = {name: float(cell) for name, cell in row.items()}
            optimiser.add({name: values.pop(name) for name in NAMES}, values)

    yield "import", add_all
    yield "ask", optimiser.ask
    yield "tell", lambda: optimiser.tell(len(optimiser.trials) - 1, RESULT)
    yield "predict", lambda: optimiser.predict(DESIGN)
    yield "list the trials", lambda: optimiser.trials


def over_http(client: patency.Client, runs: Path) -> Tasks:
    ours = client.create(study(**TERMS))
    yield "import", lambda: ours.import_table(runs)
    yield "ask", ours.ask
    number = ours.trials[-1].number
    yield "tell", lambda: ours.tell(number, RESULT)
    yield "predict", lambda: ours.predict(DESIGN)
    yield "list the trials", lambda: ours.trials
    yield "list the studies", client.studies
    for kind in ("csv", "xlsx", "json"):
        yield f"export .{kind}", lambda kind=kind: ours.export(runs.with_name(f"out.{kind}"))
    yield "report", lambda: ours.export(runs.with_name("out.html"))


def by_command(client: patency.Client, command: Commands, runs: Path) -> Tasks:
    ours = client.create(study(**TERMS))
    yield "import", command("import", ours.id, runs)
    yield "ask", command("ask", ours.id)
    yield "tell", command("tell", ours.id, ours.trials[-1].number, "f=9", "limited=0")
    yield "predict", command("predict", ours.id, "a=0.5")
    yield "list the trials", command("trials", ours.id)
    yield "list the studies", command("list")
    for kind in ("csv", "xlsx", "json"):
        yield f"export .{kind}", command("export", ours.id, f"out.{kind}")
    yield "report", command("report", ours.id)


def curves_in_python(sweep) -> Tasks:
    trials = [trial for trial in sweep.trials if trial.state == "complete"]
    X, series = [[*t.parameters.values()] for t in trials], list(map(sweep.series, trials))
    Y, emulator = [each["pressure_mmhg"] for each in series], patency.Emulator()
    yield "fit an emulator", lambda: emulator.fit(X, Y, series[0]["time_s"])
    times, observed = np.loadtxt(PULMONARY / "subject.csv", delimiter=",", skiprows=3).T
    yield "calibrate through it", lambda: patency.calibrate(emulator, observed, seed=0, times=times)


def curves_over_http(sweep) -> Tasks:
    yield "fit an emulator", lambda: sweep.wait_for(sweep.emulate(["pressure_mmhg"]))
    given = {"observed": PULMONARY / "subject.csv", "emulator": sweep.jobs()[-1].id}
    yield "calibrate through it", lambda: sweep.wait_for(sweep.calibrate(**given))


def curves_by_command(sweep, command: Commands) -> Tasks:
    yield "fit an emulator", command("emulate", sweep.id, "--signal", "pressure_mmhg")
    words = sweep.id, PULMONARY / "subject.csv", "--emulator", sweep.jobs()[-1].id
    yield "calibrate through it", command("calibrate", *words)


def seconds(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def peak_megabytes(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def starts(machine: Machine) -> None:
    machine.environment["NUMBA_CACHE_DIR"] = str(machine.folder / "kernels")
    command = Commands(machine)
    tasks = {
        "`patency --help`": command("--help"),
        "`patency simulate stent`, which compiles": command("simulate", "stent", *STENT),
        "the same again": command("simulate", "stent", *STENT),
        "`patency serve`, on a new home": lambda: machine.serve().kill(),
    }
    for name, task in tasks.items():
        print(f"{name}: {seconds(task):.2f} s", flush=True)


def main() -> None:
    times = defaultdict(lambda: defaultdict(list))

    def measure(interface: str, size: int, tasks: Tasks) -> None:
        for name, task in tasks:
            times[name][interface, size].append(seconds(task))

    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(Path(folder))
        try:
            starts(machine)
            server, runs = machine.serve(), machine.folder / "runs.csv"
            client = patency.Client(server.url, TOKEN)
            commands = {"Command": Commands(machine, url=server.url), "Local": Commands(machine)}
            for size, rows in enumerate(SIZES):
                runs.write_text(table(rows))
                for _ in range(REPEATS):
                    measure("Python", size, in_python(runs))
                    measure("HTTP", size, over_http(client, runs))
                    for name, command in commands.items():
                        measure(name, size, by_command(client, command, runs))
            peaks = [peak_megabytes(os.getpid()), peak_megabytes(server.pid)]
            peaks += (command.megabytes for command in commands.values())
            terms = tomllib.loads((PULMONARY / "study.toml").read_text())
            for size, budget in enumerate(SWEEPS):
                (sweep := client.create(terms | {"budget": budget})).wait()
                for _ in range(REPEATS):
                    measure("Python", size, curves_in_python(sweep))
                    measure("HTTP", size, curves_over_http(sweep))
                    measure("Command", size, curves_by_command(sweep, commands["Command"]))
        finally:
            machine.close()
    interfaces = ("Python", "HTTP", *commands)
    print("| Usual size, ten times |", *(f"{name} |" for name in interfaces))
    for name, row in times.items():
        cells = ([row[each, size] for size in (0, 1) if row[each, size]] for each in interfaces)
        medians = (", ".join(f"{statistics.median(each):.2f}" for each in cell) for cell in cells)
        print(f"| {name} |", *(f"{cell} |" for cell in medians))
    print("| Memory before the curves (MB) |", *(f"{peak:.0f} |" for peak in peaks))


if __name__ == "__main__":
    main()
