"""How often calibration's 90% intervals hold the truth, for subjects with correlated noise.

Run as `python -m benchmarks.calibration [SUBJECTS [POINTS]]`, where POINTS of the 512 are observed.
Each subject has its own kind, size and length of noise; one kind, a damped oscillation, is not
among those that calibration knows.
"""

import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

import patency
from benchmarks.pulmonary_runs import BOX, pressure, training_runs

RUNS = 300
KINDS = {
    "exponential": lambda r: np.exp(-r),
    "Matérn 3/2": lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
    "smooth, with white noise": lambda r: np.exp(-(r**2) / 2) + 0.05 * (r == 0),
    "damped oscillation": lambda r: np.exp(-r) * np.cos(r),
}


def main(subjects: int = 100, points: int = 512) -> None:
    rng = np.random.default_rng(2027)
    emulator = patency.Emulator().fit(*training_runs(RUNS))
    lags = np.abs(np.subtract.outer(*[np.arange(512) / 512] * 2))
    held, seconds, r_hats = [], [], []
    for subject in range(subjects):
        truth, kind = rng.uniform(*np.transpose(BOX)), list(KINDS.values())[subject % len(KINDS)]
        root = np.linalg.cholesky(kind(lags / rng.uniform(0.02, 0.15)) + 1e-9 * np.eye(512))
        observed = pressure(truth) + rng.uniform(0.2, 1) * root @ rng.standard_normal(512)
        observed[np.setdiff1d(np.arange(512), np.arange(points) * 512 // points)] = np.nan
        began = time.process_time()
        fit = patency.calibrate(emulator, observed, BOX, seed=subject)
        seconds.append(time.process_time() - began)
        low, high = fit.interval(0.9).T
        held.append((low <= truth) & (truth <= high))
        r_hats.append(fit.r_hat.max())
    print(f"Coverage {np.mean(held):.0%}; by parameter {np.mean(held, axis=0).round(2)}")
    print(*(f"{name}: {np.mean(held[n :: len(KINDS)]):.0%};" for n, name in enumerate(KINDS)))
    print(f"Seconds: median {np.median(seconds):.1f}, longest {max(seconds):.1f}")
    print(f"R-hat over 1.05: {np.sum(np.array(r_hats) > 1.05)}; the largest {max(r_hats):.2f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
