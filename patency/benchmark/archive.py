"""A folder of finished runs, so that a benchmark resumes, and is redrawn without being rerun."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from patency.benchmark.runs import Run, solve
from patency.solver.problems.suite import problem


class Case(NamedTuple):
    """All that decides a run."""

    problem: str
    method: str
    seed: int
    budget: int
    initial: int


@dataclass(frozen=True, slots=True)
class Archive:
    folder: Path
    fresh: bool = False
    """Whether to run again what is already kept."""
    slots: int | None = None
    """Runs at once; by default, one for each usable core."""

    @property
    def _path(self) -> Path:
        return self.folder / "runs.jsonl"

    def kept(self) -> dict[Case, Run]:
        """The latest run of each case."""
        runs: dict[Case, Run] = {}
        if self.fresh or not self._path.exists():
            return runs
        for line in self._path.read_text().splitlines():
            with suppress(json.JSONDecodeError):  # a line that a crash cut short
                record = json.loads(line)
                values = np.array([np.inf if v is None else v for v in record.pop("values")])
                seconds = record.pop("seconds")
                runs[Case(**record)] = Run(values, seconds)
        return runs

    def run(self, cases: Sequence[Case]) -> Iterator[tuple[Case, Run]]:
        """Run the cases, keeping each as it ends."""
        parallel = Parallel(self.slots or -1, return_as="generator")
        with self._path.open("a") as file:
            for case, run in zip(cases, parallel(map(delayed(_run), cases)), strict=True):
                values = [None if np.isinf(value) else value for value in run.values.tolist()]
                record = case._asdict() | {"values": values, "seconds": run.seconds}
                # The newline comes first, to end any line that was cut short.
                print("\n" + json.dumps(record), end="", file=file, flush=True)
                yield case, run


def _run(case: Case) -> Run:
    name, method, seed, budget, initial = case
    return solve(problem(name), seed, budget, method=method, initial=initial, noisy=False)[1]
