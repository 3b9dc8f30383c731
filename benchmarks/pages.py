"""How long each view of a study takes to be drawn in Chromium, for 200 trials and for 50,000.

Run as `python -m benchmarks.pages`. A page counts as drawn when every figure in view is.
"""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from tests.support.http import Study, ok
from tests.support.machine import Machine

NAMES = "abcd"
DRAWN = """() => [...document.querySelectorAll("figure")]
    .filter((figure) => figure.getBoundingClientRect().top < innerHeight)
    .every((figure) => figure.querySelector(".main-svg"))"""


def table(rows: int) -> str:
    """Runs of a smooth simulator that fails in one corner."""
    x = np.random.default_rng(rows).random((rows, len(NAMES)))
    f = np.where(x[:, 0] + x[:, 1] > 1.6, np.nan, np.sin(4 * x).sum(axis=1) + x[:, 0] * x[:, 2])
    lines = (",".join(map(str, row)) for row in np.column_stack([x, f, x[:, 1] * x[:, 3]]).tolist())
    return "\n".join([",".join([*NAMES, "f", "limited"]), *lines])


def filled_study(client, rows: int) -> Study:
    parameters = {name: {"low": 0, "high": 1} for name in NAMES}
    study = Study.create(client, parameters=parameters, constraints={"limited": {"max": 0.4}})
    ok(client.post(f"{study.url}/trials", content=table(rows)))
    return study


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        machine = Machine(Path(folder))
        try:
            server = machine.serve()
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1280, "height": 900})
            page.goto(server.wait_for_output(r"http\S+sign-in\S+")[0])
            print("| Trials | View | First (s) | Median of the next three |")
            for rows in (200, 50_000):
                study = filled_study(server.client, rows)
                time.sleep(3)  # for the refit
                for view in ("overview", "model", "trials"):
                    times = []
                    for _ in range(4):
                        page.goto("about:blank")
                        began = time.perf_counter()
                        page.goto(f"{server.url}/dashboard/{study.id}?view={view}")
                        page.wait_for_function(DRAWN)
                        times.append(time.perf_counter() - began)
                    print(
                        f"| {rows} | {view} | {times[0]:.2f} | {statistics.median(times[1:]):.2f} |"
                    )
        finally:
            machine.close()


if __name__ == "__main__":
    main()
