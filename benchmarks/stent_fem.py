"""`stent-fem` on one core: its time and error, and what flow and strut shape do to the optimum.

Run as `python -m benchmarks.stent_fem speed` or `… optimum` where FEniCSx is installed.
"""

import resource
import statistics
import sys
import time
from itertools import islice

from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import patency
from benchmarks.stent_cases import designs, errors, varied_designs

VARIANTS = {
    "sink, square": {"lumen": "sink"},
    "flow, square": {},
    "flow, rounded": {"strut_shape": "rounded"},
    "flow, round": {"strut_shape": "round"},
}
NARROWED = {"drug_mass_ug": 10, "coating_thickness_um": 10}
DIFFUSIVITY = "coating_diffusivity_m2_s"
LIMIT = 150


def timed(design: dict, **options: object) -> tuple[dict, float]:
    began = time.process_time()
    outputs = patency.simulate("stent-fem", design, fields=False, **options).outputs
    return outputs, time.process_time() - began


def speed() -> None:
    timed(next(designs(0)), accuracy="draft")  # compiles
    cases = {
        "sink, against `stent` at `fine`": (
            [*islice(designs(1), 4), *islice(varied_designs(2), 6)],
            {"lumen": "sink"},
            lambda design: patency.simulate("stent", design, accuracy="fine").outputs,
        ),
        "flow, against `fine`": (
            list(islice(designs(3), 2)),
            {},
            lambda design: timed(design, accuracy="fine")[0],
        ),
    }
    print("| Lumen | Designs | Median time (s) | Longest | Worst error |")
    for name, (chosen, options, truth) in cases.items():
        outputs, seconds = zip(*(timed(design, **options) for design in chosen), strict=True)
        gaps = [abs(e) for o, d in zip(outputs, chosen, strict=True) for e in errors(o, truth(d))]
        times = f"{statistics.median(seconds):.1f} | {max(seconds):.1f}"
        print(f"| {name} | {len(chosen)} | {times} | {max(gaps):.2%} |", flush=True)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


def optimum() -> None:
    """In the paper's narrowed box the most mass and the thickest coating are best, which leaves
    the diffusivity."""
    figure = Figure(figsize=(6.5, 4), layout="constrained")
    axes = figure.subplots()
    print("| Variant | Best diffusivity (m²/s) | Deficit | Peak content |")
    for name, options in VARIANTS.items():
        optimiser = patency.Optimiser(
            {
                "budget": 7,
                "seed": 0,
                "parameters": {DIFFUSIVITY: {"low": 3e-17, "high": 1e-16, "log": True}},
                "objective": {"minimise": "saturation_deficit"},
                "constraints": {"peak_drug_content_ug_g": {"max": LIMIT}},
            }
        )
        for _ in range(optimiser.spec.budget):
            trial = optimiser.ask()
            optimiser.tell(
                trial, timed(NARROWED | trial.parameters, accuracy="draft", **options)[0]
            )
        deficit, peak, *_ = optimiser.best.outputs.values()
        best = optimiser.best.parameters[DIFFUSIVITY]
        print(f"| {name} | {best:.3g} | {deficit:.5f} | {peak:.1f} |", flush=True)
        runs = sorted([*trial.outputs.values()][1::-1] for trial in optimiser.trials)
        (line,) = axes.plot(*zip(*runs, strict=True), ".-", label=name)
        axes.plot(peak, deficit, "*", color=line.get_color(), markersize=13)
    axes.axvline(LIMIT, color="grey", linestyle="--")
    axes.set(xlabel="peak drug content (µg/g)", ylabel="saturation deficit")
    axes.legend(frameon=False)
    figure.savefig("docs/images/stent-fem-optimum.png", dpi=100)


if __name__ == "__main__":
    with threadpool_limits(1):
        {"speed": speed, "optimum": optimum}[sys.argv[1]]()
