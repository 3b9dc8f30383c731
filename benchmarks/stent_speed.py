"""The stent solver's time against its accuracy: python -m benchmarks.stent_speed"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import patency
from benchmarks import stent_baseline
from benchmarks.stent_cases import designs, errors
from patency.solver.result import Array, Result
from patency.solver.stent.inputs import Accuracy

BASELINE = "plain SciPy"


class Runs(NamedTuple):
    seconds: Array
    results: list[Result]

    def errors(self, truth: "Runs") -> Array:
        """For each design, the larger error of the two main outputs."""
        pairs = zip(self.results, truth.results, strict=True)
        return np.array([np.abs(errors(a.outputs, b.outputs)).max() for a, b in pairs])


def measure(solve: Callable[[dict[str, float]], Result], sample: list[dict[str, float]]) -> Runs:
    seconds, results = [], []
    for design in sample:
        start = time.process_time()
        results.append(solve(design))
        seconds.append(time.process_time() - start)
    return Runs(np.array(seconds), results)


def plot(runs: dict[str, Runs], truth: Runs, path: Path) -> None:
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, run in runs.items():
        marker = "s" if name == BASELINE else "o"
        axes.loglog(run.seconds, 100 * run.errors(truth), marker, alpha=0.7, label=name)
    axes.axhline(1, color="grey", linestyle="--", linewidth=1)
    axes.set(xlabel="CPU time of one solve (s)", ylabel="Error against refined (%)")
    axes.set_title("Stent solver: one point for each random design")
    figure.legend(loc="outside right center", frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", type=int, default=9)
    parser.add_argument("--plot", type=Path, default=Path("docs/images/stent-speed.png"))
    arguments = parser.parse_args()

    sample = list(islice(designs(seed=7), arguments.designs))
    patency.simulate("stent", sample[0])  # loads the kernels
    runs = {
        level: measure(partial(patency.simulate, "stent", accuracy=level), sample)
        for level in get_args(Accuracy)
    }
    runs[BASELINE] = measure(stent_baseline.solve, sample)

    print("| Solver | Median time (s) | Speed-up | Median error | Worst error |")
    print("|---|---|---|---|---|")
    for name, run in runs.items():
        seconds, error = np.median(run.seconds), run.errors(runs["refined"])
        speed_up = np.median(runs[BASELINE].seconds) / seconds
        print(
            f"| {name} | {seconds:.3f} | {speed_up:.1f} "
            f"| {np.median(error):.2%} | {error.max():.2%} |"
        )
    truth = runs.pop("refined")
    plot(runs, truth, arguments.plot)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
