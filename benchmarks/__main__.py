"""Every figure of docs/performance.md: `python -m benchmarks`."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

# These count trials and errors, so they may share the machine.
COUNTED = (
    "optimiser_peers held-out",
    "optimiser_peers held-out --failures",
    "optimiser_peers held-out --who auto ax --seeds 3",
    "emulators talk",
    "stent_accuracy",
    "optimiser_pareto",
    "optimiser_targets",
    "service_soak",
)
TIMED = (
    "optimiser_time",
    "stent_speed --designs 5",
    "stent_study",
    "stent_fem speed",
    "pulmonary",
    "emulators speed",
    "calibration",
    "service_speed",
    "service_slots",
    "interfaces",
    "pages",
)


def succeeds(command: str) -> bool:
    module, *arguments = command.split()
    began = time.monotonic()
    words = [sys.executable, "-m", f"benchmarks.{module}", *arguments]
    done = subprocess.run(words, stdout=subprocess.PIPE, text=True, check=False)
    print(f"## {command} ({time.monotonic() - began:.0f} s)\n\n{done.stdout}", flush=True)
    return done.returncode == 0


with ThreadPoolExecutor(os.cpu_count()) as pool:
    results = dict(zip(COUNTED, pool.map(succeeds, COUNTED), strict=True))
results |= {command: succeeds(command) for command in TIMED}
if failed := [command for command, passed in results.items() if not passed]:
    sys.exit(f"These failed: {', '.join(failed)}")
