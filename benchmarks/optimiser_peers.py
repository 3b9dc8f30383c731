"""`auto` beside Optuna, BoTorch or Ax, from the same ten starting points.

Run as `python -m benchmarks.optimiser_peers [--help]` in an environment that has the peers. The
peers are slow, so their runs are kept in a folder and used again; Patency's never are.
"""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu
from threadpoolctl import threadpool_limits

from patency.benchmark.runs import Run, geometric_mean, solve
from patency.solver.problems.suite import expand, problem

START, HALFWAY, BUDGET = 10, 35, 60


def peer_run(peer: str, name: str, seed: int, *, failures: bool, folder: Path) -> Run:
    path = folder / f"{peer}{'-failures' * failures}-{name}-{seed}.json"
    if not path.exists():
        from benchmarks import peers

        optuna = partial(peers.with_optuna, failures=failures)
        solvers = {"optuna": optuna, "botorch": peers.with_botorch, "ax": peers.with_ax}
        run = solvers[peer](problem(name), seed, BUDGET)
        path.write_text(json.dumps([run.values.tolist(), run.seconds]))
    values, seconds = json.loads(path.read_text())
    return Run(np.array(values), seconds)


def our_run(name: str, seed: int, *, failures: bool) -> Run:
    return solve(problem(name), seed, BUDGET, failures=failures, initial=START)[1]


def report(runs: dict[str, dict[str, list[Run]]], names: list[str]) -> None:
    """Geometric means of regret. A star: `auto` is worse there at equal budget (p < 0.05)."""
    columns = [(who, trials) for who in runs for trials in (HALFWAY, BUDGET)]
    regrets = {
        (who, trials, name): problem(name).regret(
            np.array([run.best_after(trials) for run in runs[who][name]])
        )
        for who, trials in columns
        for name in names
    }
    print("| Problem |", *(f"{who} at {trials} |" for who, trials in columns))
    print("|---" * (1 + len(columns)) + "|")
    for name in names:
        cells = []
        for who, trials in columns:
            theirs, ours = regrets[who, trials, name], regrets.get(("auto", trials, name))
            beaten = ours is not None and mannwhitneyu(theirs, ours, alternative="less")[1] < 0.05
            cells.append(f"{geometric_mean(theirs):.1e}{' *' * bool(beaten)} |")
        print(f"| {name} |", *cells)
    means = (geometric_mean(np.array([regrets[*column, n] for n in names])) for column in columns)
    print("| **all** |", *(f"{mean:.1e} |" for mean in means))
    for who, by_name in runs.items():
        every = [run for name in names for run in by_name[name]]
        wasted = np.mean([run.infeasible[START:].mean() for run in every])
        seconds = np.median([run.seconds for run in every])
        print(f"{who}: {wasted:.0%} of suggestions infeasible, {1000 * seconds:.0f} ms each")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=["held-out"])
    parser.add_argument("--who", nargs="+", default=["auto", "optuna", "botorch"])
    parser.add_argument("--failures", action="store_true", help="infeasible runs return nothing")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--folder", type=Path, default=Path("build/peers"))
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    names = expand(given.problems)
    who = [each for each in given.who if not (given.failures and each == "botorch")]

    runs = {each: {name: [] for name in names} for each in who}
    for each in who:
        run = our_run if each == "auto" else partial(peer_run, each, folder=given.folder)
        for seed in range(given.seeds):
            for name in names:
                runs[each][name].append(run(name, seed, failures=given.failures))
    report(runs, names)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
