"""`patency run examples/stent.toml` over several seeds: result, wall time and memory.

Run as `python -m benchmarks.stent_study [SEEDS]`. Memory is the peak of the resident sizes of
all the run's processes added together, so shared libraries count once for each.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

EXAMPLE = Path(__file__).parents[1] / "examples" / "stent.toml"
TARGET = 0.0136


def run(seed: int, folder: Path, **environment: str) -> tuple[float, float, float]:
    """The best feasible deficit, the seconds and the megabytes of one run in a new home."""
    folder = Path(tempfile.mkdtemp(dir=folder))
    study = folder / "study.toml"
    study.write_text(EXAMPLE.read_text().replace("seed = 1", f"seed = {seed}"))
    started = time.perf_counter()
    process = psutil.Popen(
        [sys.executable, "-m", "patency", "run", str(study), "--json"],
        env=os.environ | {"PATENCY_HOME": str(folder)} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.1)
    seconds = time.perf_counter() - started
    best = json.load(process.stdout)["best"]
    return best["outputs"]["saturation_deficit"], seconds, peak / 1e6


def main(seeds: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cache = {"NUMBA_CACHE_DIR": str(folder / "kernels")}
        row = "{:>26} {:9.6f} {:6.1f} s {:5.0f} MB".format
        print(row("first run, which compiles", *run(1, folder, **cache)))
        runs = []
        for seed in range(101, 101 + seeds):
            runs.append(run(seed, folder, **cache))
            print(row(f"seed {seed}", *runs[-1]), flush=True)
    print(row("median", *map(statistics.median, zip(*runs, strict=True))))
    print(f"{sum(deficit <= TARGET for deficit, *_ in runs)} of {seeds} reach {TARGET}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
