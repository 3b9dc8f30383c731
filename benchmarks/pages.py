"""How long each view of a study takes to be drawn in Chromium, by the number of its trials.

Run as `python -m benchmarks.pages`. A page counts as drawn when every figure in view is.
"""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.filled import filled_study
from tests.support.machine import Machine

DRAWN = """() => [...document.querySelectorAll("figure")]
    .filter((figure) => figure.getBoundingClientRect().top < innerHeight)
    .every((figure) => figure.querySelector(".main-svg"))"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        machine = Machine(Path(folder))
        try:
            server = machine.serve()
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1280, "height": 900})
            page.goto(server.wait_for_output(r"http\S+sign-in\S+")[0])
            print("| Trials | View | First (s) | Median of the next three |")
            for rows in (200, 2_000, 50_000):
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
