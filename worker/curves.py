"""A job, in its child process: fit an emulator to a study's curves and, if asked, calibrate."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from pandas import DataFrame
from pydantic_core import from_json

from patency.emulator.arrays import Floats
from patency.emulator.curves.estimator import MIN_RUNS, Emulator
from patency.errors import InvalidInputError
from patency.findings import Band, CurvesResult, Inferred, Subject, Validation
from patency.optimiser.calibration.calibrate import calibrate
from patency.parameters import Design, Fixed, Range
from patency.service.jobs import (
    EMULATOR_FILE,
    MAX_SIGNALS,
    RESULT_FILE,
    SAMPLES_FILE,
    Calibrate,
    Emulate,
)
from patency.solver.catalogue import simulate
from patency.spec import StudySpec
from patency.tables.writing import to_csv
from patency.trial import clock_of
from patency.worker.jobs import EARLIER_FILE, RUNS_FILE

MAX_TIMES = 1_024
SHOWN_DRAWS = 500

Series = Mapping[str, Any]


@dataclass(frozen=True)
class Layout:
    """How a study's designs and series become an emulator's arrays."""

    spec: StudySpec
    bounds: dict[str, tuple[float, float]]
    fixed: Design
    clock: str | None
    times: Floats

    @classmethod
    def of(cls, spec: StudySpec, first: Series) -> Self:
        """The times are the first run's. Others are interpolated to them."""
        kinds = spec.parameters.items()
        clock = clock_of(first)
        times = np.array(first[clock] if clock else range(max(map(len, first.values()))), float)
        kept = np.unique(np.linspace(0, len(times) - 1, MAX_TIMES).round().astype(int))
        bounds = {name: (kind.low, kind.high) for name, kind in kinds if isinstance(kind, Range)}
        return cls(
            spec,
            bounds,
            {n: kind.value for n, kind in kinds if isinstance(kind, Fixed)},
            clock,
            times[kept],
        )

    @property
    def log(self) -> list[bool]:
        return [kind.log for kind in self.spec.parameters.values() if isinstance(kind, Range)]

    def curves(self, series: Series, signals: Sequence[str]) -> Floats:
        """(signals, T), with NaN for a curve that is missing or stops short."""
        rows = np.full((len(signals), len(self.times)), np.nan)
        end = self.times[-1] - 1e-6 * np.ptp(self.times)
        for row, name in zip(rows, signals, strict=True):
            values = np.array(series.get(name, ()), float)
            own = np.array(series.get(self.clock, ()) if self.clock else range(len(values)), float)
            if len(own) == len(values) > 0 and own[-1] >= end:
                row[:] = np.interp(self.times, own, values)
        return rows


def run_job(inputs: dict[str, Any]) -> dict[str, float]:
    asked = (Calibrate if inputs["kind"] == "calibrate" else Emulate).parse(inputs["asked"])
    terms, *runs = map(from_json, Path(RUNS_FILE).read_bytes().splitlines())
    layout = Layout.of(StudySpec.parse(terms), runs[0][1])
    share = 0.5 if isinstance(asked, Calibrate) else 1.0
    if Path(EARLIER_FILE).exists():
        emulator = Emulator.load(EARLIER_FILE)
        if list(emulator.feature_names_in_) != list(layout.bounds):
            raise InvalidInputError("emulator", "other parameters varied when it was fitted")
    else:
        emulator = _fit(layout, runs, asked, _reporter(0, share))
    emulator.save(EMULATOR_FILE)
    result = CurvesResult(
        runs=len(emulator.inputs_),
        clock=layout.clock,
        times=emulator.times_.tolist(),
        signals=_validations(emulator, layout.log),
        subject=_calibrated(layout, emulator, asked) if isinstance(asked, Calibrate) else None,
    )
    Path(RESULT_FILE).write_text(result.model_dump_json(ensure_ascii=True))
    return {"runs": result.runs}


def _reporter(start: float, end: float) -> Callable[[float], None]:
    return lambda share: print(f"progress: {100 * (start + share * (end - start)):.0f}%")


def _fit(
    layout: Layout, runs: list[Any], asked: Emulate, progress: Callable[[float], None]
) -> Emulator:
    # A run in which a parameter that is now fixed had another value is of another simulator.
    runs = [(design, series) for design, series in runs if layout.fixed.items() <= design.items()]
    if not runs:
        raise InvalidInputError("", "no run has the values at which parameters are now fixed")
    curves = [series for _, series in runs]
    signals = _signals(layout, curves, asked)
    X = DataFrame([design for design, _ in runs])[list(layout.bounds)]
    Y = np.array([layout.curves(series, signals) for series in curves])
    whole = np.isfinite(Y).all(axis=(1, 2))
    census = f"{whole.sum()} of {len(runs)} runs have whole curves of {', '.join(signals)}"
    if whole.sum() < MIN_RUNS:
        raise InvalidInputError("signals", f"only {census}, and an emulator needs {MIN_RUNS}")
    print(census)
    return Emulator(asked.method).fit(X[whole], Y[whole], layout.times, signals, progress)


def _signals(layout: Layout, runs: Sequence[Series], asked: Emulate) -> list[str]:
    """Those asked for, or else those that vary; and any that were observed."""

    def varies(name: str) -> bool:
        first = layout.curves(runs[0], [name])
        differs = ((layout.curves(series, [name]) != first).any() for series in runs)
        return bool(np.isfinite(first).all()) and any(differs)

    names = [name for name in runs[0] if name != layout.clock]
    wanted = set(asked.signals or list(filter(varies, names))[:MAX_SIGNALS])
    if isinstance(asked, Calibrate):
        observed = [name for name in names if name in asked.observed]
        if not any(map(varies, observed)):
            cause = f"{', '.join(observed)} is the same in every run, so it tells nothing"
            raise InvalidInputError("observed", cause)
        wanted.update(observed)
    if not (signals := [name for name in names if name in wanted]):
        raise InvalidInputError("signals", "no series differs from run to run")
    return signals


def _validations(emulator: Emulator, log: Sequence[bool]) -> dict[str, Validation]:
    found, (_, totals) = {}, emulator.sensitivity(log=log)
    for n, (signal, total) in enumerate(zip(emulator.signals_, totals, strict=True)):
        worst = np.sum(signal.errors**2, axis=1).argmax()
        found[emulator.signal_names_[n]] = Validation(
            method=signal.method,
            errors=emulator.validation_[n],
            rms_error=np.sqrt(np.mean(signal.errors**2, axis=0)).tolist(),
            worst_run=emulator.curves_[n, worst].tolist(),
            worst_predicted=(emulator.curves_[n, worst] - signal.errors[worst]).tolist(),
            total_indices=dict(
                zip(emulator.feature_names_in_, total.T.round(4).tolist(), strict=True)
            ),
        )
    return found


def _calibrated(layout: Layout, emulator: Emulator, asked: Calibrate) -> Subject:
    columns = {name: np.array(values, float) for name, values in asked.observed.items()}
    times = columns.pop(layout.clock or "", emulator.times_)

    def simulator(values: Floats) -> Floats:
        assert layout.spec.simulator is not None
        design = layout.fixed | dict(zip(layout.bounds, values.tolist(), strict=True))
        result = simulate(layout.spec.simulator.name, layout.spec.simulator.options | design)
        return layout.curves(result.series, emulator.signal_names_)

    fit = calibrate(
        emulator,
        columns,
        list(layout.bounds.values()),
        asked.seed,
        times=times,
        log=layout.log,
        draws=asked.draws,
        correlated=asked.correlated,
        simulator=simulator if asked.exact else None,
        progress=_reporter(0.5, 1),
    )
    Path(SAMPLES_FILE).write_bytes(to_csv([list(layout.bounds), *fit.samples.tolist()]))
    shown = np.random.default_rng(0).permutation(fit.samples)[:SHOWN_DRAWS]
    ends, bands = fit.interval(0.9), fit.band(0.95)
    parameters = {
        name: Inferred(
            estimate=fit.estimate[n],
            median=np.median(fit.samples[:, n]),
            low=ends[n, 0],
            high=ends[n, 1],
            r_hat=fit.r_hat[n],
            ess=fit.ess[n],
            undetermined=bool(fit.undetermined[n]),
            at_a_bound=_presses(fit.samples[:, n], *layout.bounds[name]),
            log=layout.log[n],
            samples=shown[:, n].tolist(),
        )
        for n, name in enumerate(layout.bounds)
    }

    def misfit(name: str, median: Floats) -> float:
        residuals = np.interp(times, emulator.times_, median) - columns[name]
        return float(np.sqrt(np.nanmean(residuals**2)))

    signals = {
        name: Band(
            **dict(zip(("low", "median", "high"), bands[:, n].tolist(), strict=True)),
            observed=asked.observed.get(name),
            misfit=misfit(name, bands[1, n]) if n in fit.noise_std else None,
            noise_std=fit.noise_std.get(n),
            noise_length=fit.noise_length.get(n),
        )
        for n, name in enumerate(emulator.signal_names_)
    }
    return Subject(parameters=parameters, signals=signals, observed_times=times.tolist())


def _presses(draws: Floats, low: float, high: float) -> bool:
    """Whether the draws are about as dense at a bound as anywhere. Even ones would give 0.1."""
    first, middle, last = np.quantile(draws, [0.05, 0.5, 0.95])
    return bool(first - low < 0.12 * (middle - low) or high - last < 0.12 * (high - middle))
