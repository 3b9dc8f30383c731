"""The process that runs Python simulators. It stays warm, as imports cost more than a solve.

Standard input is a socket. Each line on it is a job, answered by a line: null, or the reason
why the simulator cannot start. A job's result goes in the work folder, as a command's does.
"""

import json
import logging
import os
import signal
import socket
import sys
import traceback
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from patency.errors import KilledError, PatencyError, SetupError
from patency.starting import collect_seldom

Simulator = Callable[[dict[str, Any]], object]


def main() -> None:
    channel = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # a simulator that reads must not eat jobs
    for line in channel.makefile():
        job = json.loads(line)
        os.chdir(job["work"])
        reply = None
        try:
            result = _run(_load(job), job["inputs"])
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            reply = _describe(error)
        else:
            Path(job["output"]).write_text(result)
        channel.sendall(f"{json.dumps(reply)}\n".encode())


def _load(job: Mapping[str, Any]) -> Simulator:
    if job["function"] is None:
        collect_seldom()
        return partial(_built_in, job["simulator"])
    if job["folder"] not in sys.path:
        sys.path.insert(0, job["folder"])
    function: Simulator = resolve_name(job["function"])
    if not callable(function):
        raise TypeError(f"{job['function']} is not a function")
    return function


def _built_in(name: str, inputs: dict[str, Any]) -> object:
    from patency.solver.catalogue import simulate

    logging.basicConfig(format="%(message)s")
    logging.getLogger("patency.solver").setLevel(logging.INFO)
    result = simulate(name, inputs)
    result.save_files(Path())
    return result.outputs | {"series": result.series}


def _run(simulator: Simulator, inputs: dict[str, Any]) -> str:
    try:
        return json.dumps(simulator(inputs), default=_plain)
    except SetupError:
        raise  # the machine is at fault, not the design
    except KilledError:
        signal.raise_signal(signal.SIGKILL)  # so that the worker sees what happened
        raise
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        return json.dumps({"failed": _describe(error)})


def _plain(value: Any) -> object:
    """NumPy's arrays and scalars as Python's. Anything else is no output, and is ignored later."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _describe(error: BaseException) -> str:
    text = str(error) if isinstance(error, PatencyError) else f"{type(error).__name__}: {error}"
    return text.encode(errors="replace").decode()[:1000]


if __name__ == "__main__":
    main()
