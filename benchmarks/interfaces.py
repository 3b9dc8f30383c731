"""Seconds for each everyday call, from Python over HTTP and from the command line.

Run as `python -m benchmarks.interfaces`. The commands speak to a server on SQLite.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import patency
from benchmarks.pages import NAMES, filled_study, table
from tests.support.http import TOKEN
from tests.support.machine import Machine

SIZES = (200, 2_000, 50_000)


def seconds(call: Callable[[], object]) -> str:
    began = time.perf_counter()
    call()
    return f"{time.perf_counter() - began:.2f}"


def calls(machine: Machine, server, rows: int) -> dict[str, Callable[[], object]]:
    client, folder = patency.Client(server.url, TOKEN), machine.folder
    study = client.study(filled_study(server.client, 1).id)
    (folder / "runs.csv").write_text(table(rows))
    asked = []

    def command(*words: object) -> Callable[[], object]:
        return lambda: machine.run(*words, url=server.url)

    return {
        "import CSV": lambda: study.import_table(folder / "runs.csv"),
        "ask, with its refit": lambda: asked.append(study.ask()),
        "tell": lambda: study.tell(asked.pop(), {"f": 9, "limited": 0}),
        "list the studies": client.studies,
        "predict": lambda: study.predict(dict.fromkeys(NAMES, 0.5)),
        "all trials as a DataFrame": study.dataframe,
        **{
            f"export .{kind}": lambda kind=kind: study.export(folder / f"out.{kind}")
            for kind in ("csv", "xlsx", "json", "html")
        },
        "`patency ask`": command("ask", study.id),
        "`patency show`": command("show", study.id),
        "`patency show`, local home": lambda: machine.run("show", study.id),
        "`patency --help`": command("--help"),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(Path(folder))
        try:
            server = machine.serve()
            for call in calls(machine, server, 20).values():
                call()  # loads the libraries
            timed = [{n: seconds(c) for n, c in calls(machine, server, r).items()} for r in SIZES]
        finally:
            machine.close()
    print("| Trials |", *(f"{rows:,} |" for rows in SIZES))
    for name in timed[0]:
        print(f"| {name} |", *(f"{each[name]} |" for each in timed))


if __name__ == "__main__":
    main()
