"""Every figure of docs/performance.md: `python -m benchmarks`."""

import subprocess
import sys

COMMANDS = (
    "optimiser_peers held-out",
    "optimiser_peers held-out --failures",
    "optimiser_targets",
    "optimiser_pareto",
    "optimiser_time",
    "stent_accuracy",
    "stent_speed --designs 5",
    "stent_study",
    "stent_fem speed",
    "pulmonary",
    "emulators speed",
    "emulators talk",
    "calibration",
    "service_speed",
    "service_slots",
    "service_soak",
    "interfaces",
    "pages",
)

failed = []
for command in COMMANDS:
    module, *arguments = command.split()
    print(f"\n## {command}\n", flush=True)
    if subprocess.call([sys.executable, "-m", f"benchmarks.{module}", *arguments]):
        failed.append(command)
sys.exit(f"These failed: {', '.join(failed)}" if failed else 0)
