"""The emulators of curves, on the pulmonary model's pressure.

`python -m benchmarks.emulators talk` redraws the talk's comparison of the four methods.
`python -m benchmarks.emulators speed` times them beside scikit-learn and chaospy.
"""

import resource
import sys
import time
import warnings

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import patency
from benchmarks.pulmonary_runs import BOX, held_out_runs, pressure, training_runs
from patency.emulator.curves.signal import KERNELS, METHODS

SIZES = (100, 300, 1000)
ORDERS = (2, 3, 5)
TESTS, INVERSIONS = 200, 12
SKLEARN_COMPONENTS = 6


def scores(emulator: patency.Emulator) -> list[float]:
    """Medians over the test runs of the talk's three errors: forward MSE, inverse MSE and RSE."""
    X, Y = held_out_runs(TESTS)
    inverse = []
    for truth, curve in zip(X[:INVERSIONS], Y, strict=False):
        found = patency.calibrate(emulator, curve, BOX, seed=0, draws=0).estimate
        inverse.append([np.mean((pressure(found) - curve) ** 2), np.sum((found / truth - 1) ** 2)])
    forward = np.mean((emulator.predict(X) - Y) ** 2, axis=1)
    return [np.median(forward), *np.median(inverse, axis=0)]


def talk() -> None:
    figure = Figure(figsize=(12, 4.6), layout="constrained")
    panels = figure.subplots(1, 3)
    print("| Method | Setting | Forward MSE | Inverse MSE | RSE |", f"(at {SIZES[-1]} runs)")
    for colour, method in enumerate(METHODS):
        key, settings = ("kernel", KERNELS) if method.startswith("gp") else ("order", ORDERS)
        for setting, style in zip(settings, (":", "--", "-"), strict=True):
            sizes = [size for size in SIZES if setting != 5 or size > 126]  # its count of terms
            made = (
                patency.Emulator(method, **{key: setting}).fit(*training_runs(n)) for n in sizes
            )
            table = np.array(list(map(scores, made)))
            for axes, column in zip(panels, table.T, strict=True):
                axes.loglog(sizes, column, f"C{colour}.{style}", label=f"{method}, {key} {setting}")
            print(f"| {method} | {setting} |", *(f"{e:.1e} |" for e in table[-1]), flush=True)
    for axes, title in zip(
        panels, ("Forward MSE (mmHg²)", "Inverse MSE (mmHg²)", "RSE"), strict=True
    ):
        axes.set(title=title, xlabel="training runs")
        axes.set_xticks(SIZES, list(map(str, SIZES)))
        axes.tick_params(which="minor", labelbottom=False)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig("docs/images/emulators.png", dpi=90)


def by_scikit_learn(X, Y):
    from sklearn.decomposition import PCA
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import ConstantKernel, Matern

    low, span, pca = X.min(axis=0), np.ptp(X, axis=0), PCA(SKLEARN_COMPONENTS).fit(Y)
    kernel = ConstantKernel() * Matern(np.ones(X.shape[1]), nu=2.5)
    models = [
        GaussianProcessRegressor(kernel, alpha=1e-8, normalize_y=True).fit((X - low) / span, column)
        for column in pca.transform(Y).T
    ]
    return lambda x: pca.inverse_transform(
        np.column_stack([m.predict((x - low) / span) for m in models])
    )


def by_chaospy(X, Y, order=5):
    import chaospy

    uniform = chaospy.Iid(chaospy.Uniform(-1, 1), X.shape[1])
    low, span = X.min(axis=0), np.ptp(X, axis=0)
    fitted = chaospy.fit_regression(
        chaospy.generate_expansion(order, uniform), (2 * (X - low) / span - 1).T, Y
    )
    return lambda x: fitted(*(2 * (x - low) / span - 1).T).T


def speed() -> None:
    (X, Y), (points, truth) = training_runs(1000), held_out_runs(TESTS)
    print("| Method | Fit (s) | MSE | In the 95% interval |")
    for method, order in [*((each, None) for each in (*METHODS, "auto")), ("pce-time", 5)]:
        began = time.process_time()
        emulator = patency.Emulator(method, order=order).fit(X, Y)
        seconds = time.process_time() - began
        mean, std = emulator.predict(points, return_std=True)
        error, held = np.mean((mean - truth) ** 2), np.mean(np.abs(mean - truth) < 1.96 * std)
        print(f"| {method} {order or ''} | {seconds:.2f} | {error:.1e} | {held:.0%} |", flush=True)
    print(f"Peak memory so far: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
    warnings.simplefilter("ignore")
    import chaospy  # noqa: F401  its import is not its fit

    for name, fit in (("chaospy, order 5", by_chaospy), ("scikit-learn", by_scikit_learn)):
        began = time.process_time()
        predict = fit(X, Y)
        seconds = time.process_time() - began
        print(
            f"| {name} | {seconds:.2f} | {np.mean((predict(points) - truth) ** 2):.1e} | |",
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        {"talk": talk, "speed": speed}[sys.argv[1]]()
