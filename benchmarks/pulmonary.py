"""The pulmonary solver's time and error, and the emulators, on outside data.

Run as `python -m benchmarks.pulmonary`, with PATENCY_REFERENCE_DATA set.
"""

import time

import numpy as np
from threadpoolctl import threadpool_limits

import patency
from patency.emulator.curves.signal import METHODS
from tests.support.reference import BOX, MOUSE, SECRET_BOX, columns, data, mouse_options


def mouse(values) -> dict:
    design = dict(zip(MOUSE, values, strict=True))
    return patency.simulate("pulmonary", design, **mouse_options()).series


def rms(a, b) -> float:
    return float(np.sqrt(np.mean((a - b) ** 2)))


def main() -> None:
    series, theirs = mouse(MOUSE.values()), columns("mouse21/reference_mpa.csv")["p_mmHg"]
    print(f"Mouse: {rms(series['pressure_mmhg'], theirs):.4f} mmHg RMS from the authors' solver")
    X = np.random.default_rng(0).uniform(*np.transpose(BOX), (1000, len(BOX)))
    began = time.process_time()
    Y = [mouse(x)["pressure_mmhg"] for x in X]
    print(f"A warm run: {time.process_time() - began:.1f} ms on average over the box")

    emulator, seen = (
        patency.Emulator().fit(X, Y, series["time_s"]),
        columns("mouse21/measured_512.csv"),
    )
    began = time.process_time()
    fit = patency.calibrate(emulator, seen["p_mmHg"], BOX, 0, times=seen["t_s"])
    seconds = time.process_time() - began
    fitted = np.interp(
        seen["t_s"], series["time_s"], mouse(fit.estimate)["pressure_mmhg"], period=0.11
    )
    print(f"Measured mouse: {rms(fitted, seen['p_mmHg']):.3f} mmHg RMS at {fit.estimate}")
    print(f"  {seconds:.1f} s with {emulator.method_}; R-hat {fit.r_hat.max():.2f}")
    began = time.process_time()
    fit = patency.calibrate(
        emulator,
        seen["p_mmHg"],
        BOX,
        0,
        times=seen["t_s"],
        simulator=lambda x: mouse(x)["pressure_mmhg"],
    )
    print(f"  {time.process_time() - began:.1f} s with the solver; R-hat {fit.r_hat.max():.2f}")

    runs = np.load(data("secret2023/runs.npz"))
    first, X, Y = runs["wave"] == 1, runs["X"], runs["Y"][:, 2]
    for method in (*METHODS, "auto"):
        emulator = patency.Emulator(method).fit(X[first], Y[first])
        print(f"SECRET, {method}: MSE {rms(emulator.predict(X[~first]), Y[~first]) ** 2:.3f}")
    fit = patency.calibrate(emulator, runs["obs"][2], SECRET_BOX, seed=0)
    print("99% intervals:", *(f"{low:.4g} to {high:.4g};" for low, high in fit.interval(0.99)))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
