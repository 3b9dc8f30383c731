"""A command-line simulator of the hyperbola that misbehaves to order.

Each run signs a ledger as it starts, so that tests know what ran without asking the service.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

inputs = json.loads(Path(sys.argv[1]).read_text())
ledger, pid = Path(inputs["ledger"]), os.getpid()
fault = inputs.get("fault") if inputs["x"] >= inputs.get("fault_from", 0) else None

if fault == "stubborn grandchild":
    stubborn = "trap '' TERM; echo; while :; do sleep 1; done"
    for escapes in (False, True) if sys.platform == "linux" else (False,):
        shell = ["sh", "-c", stubborn]
        subprocess.Popen(shell, stdout=subprocess.PIPE, start_new_session=escapes).stdout.readline()
print("started", flush=True)
with (ledger / "runs").open("a") as runs:
    runs.write(json.dumps(inputs | {"pid": pid, "time": time.time()}) + "\n")

time.sleep(inputs.get("seconds", 0))
while inputs.get("gated") and not any((ledger / f"open-{who}").exists() for who in ("all", pid)):
    time.sleep(0.02)

match fault:
    case "segfault":
        os.kill(pid, signal.SIGSEGV)
    case "out of memory":
        os.kill(pid, signal.SIGKILL)
    case "hang":
        time.sleep(1000)
    case "write nothing":
        sys.exit()
    case "flood":
        for _ in range(100):
            sys.stdout.buffer.write(b"\xff\0noise\n" * 100_000)
        sys.exit("\ndiverged at last")
    case "fill the disk":
        with Path("field.dat").open("wb") as field:
            for _ in range(100):
                field.write(bytes(1_000_000))

x, y = inputs["x"], inputs["y"]
Path(sys.argv[2]).write_text(json.dumps({"f": x + y, "c": x * y, "pid": pid}))
