"""How busy `auto` keeps many slots: `python -m benchmarks.service_slots [--help]`.

The simulations sleep. A slot counts as busy only while one does, by the simulations' own clocks,
from the first one's start to the last one's.
"""

import argparse
import tempfile
from pathlib import Path

from tests.support.deployment import Deployment
from tests.support.http import Study
from tests.support.machine import Machine
from tests.support.servers import Postgres, Redis


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--slots", type=int, default=16, help="on each worker")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--trials", type=int, default=300)
    given = parser.parse_args()
    slots = given.workers * given.slots

    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres, Redis() as redis:
        machine = Machine(Path(folder))
        try:
            deployment = Deployment(machine, postgres, redis, lease=60)
            for _ in range(given.workers):
                deployment.start_runner(given.slots)
            simulator = {"name": "test", "options": {"seconds": given.seconds}}
            terms = {"budget": given.trials, "parallel": slots, "simulator": simulator}
            study = Study.create(deployment.client, **terms)
            study.wait_for("finished", seconds=3600, every=2)
            starts = [run["time"] for run in deployment.runs()]
        finally:
            machine.close()
    first, last = min(starts), max(starts)
    busy = sum(min(given.seconds, last - start) for start in starts) / (slots * (last - first))
    print(f"{len(starts)} runs on {slots} slots: {busy:.1%} busy for {last - first:.0f} s")


if __name__ == "__main__":
    main()
