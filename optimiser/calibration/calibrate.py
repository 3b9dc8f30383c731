"""`patency.calibrate`: the least-squares estimate, and the posterior."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri

from patency.emulator.arrays import Flags, Floats
from patency.emulator.curves.box import Bounds, Box
from patency.emulator.curves.estimator import Emulator
from patency.errors import InvalidInputError, SimulationError
from patency.findings import MAX_DRAWS
from patency.optimiser.calibration import chains, schedule
from patency.optimiser.calibration.convergence import effective_size, r_hat
from patency.optimiser.calibration.noise import Noise
from patency.optimiser.calibration.observations import observations
from patency.optimiser.calibration.posterior import Comparison, Squares

RIVAL_MODE = 10  # how far a mode's log density may lie below the best, and still be explored
UNDETERMINED = 0.5  # of a parameter's range, filled by its 90% interval
OVERREACH = 0.25  # of the runs' range, by which bounds may pass them
BAND_DRAWS = 400
PROBES = 100

Simulator = Callable[[Floats], ArrayLike]
Curves = Callable[[Floats], Floats]
"""Points (m, d) → the observed signals' curves, (observations, m, T)."""


@dataclass(frozen=True)
class Calibration:
    estimate: Floats
    """(parameters,), by least squares."""
    samples: Floats
    """(draws, parameters), from the posterior."""
    r_hat: Floats
    """For each parameter. Above 1.05, the chains disagree and the samples cannot be trusted."""
    ess: Floats
    """For each parameter, how many independent draws the samples are worth."""
    undetermined: Flags
    """Whether a parameter's 90% interval fills more than half of its bounds."""
    noise_std: dict[int, float]
    """For each observed signal. With `noise_length`, in units of time, it covers whatever the
    simulator cannot fit as well as errors of measurement."""
    noise_length: dict[int, float]
    emulator: Emulator

    def interval(self, level: float = 0.9) -> Floats:
        """Each parameter's central interval, (parameters, 2)."""
        return np.quantile(self._drawn(), _shares(level)[::2], axis=0).T

    def band(self, level: float = 0.95) -> Floats:
        """The low end, the median and the high end of every signal's noise-free curve, whether
        it was observed or not. The emulator's own error is included."""
        rng = np.random.default_rng(0)
        drawn = rng.choice(self._drawn(), BAND_DRAWS)
        errors = rng.standard_normal((BAND_DRAWS, 1))
        curves = np.stack(
            [s.mean(drawn) + errors * s.std(drawn) for s in self.emulator.signals_], axis=1
        )
        return np.quantile(curves, _shares(level), axis=0).reshape(3, *self.emulator.shape_)

    def _drawn(self) -> Floats:
        if not len(self.samples):
            raise InvalidInputError("draws", "with 0 there is only the estimate, and no posterior")
        return self.samples


def _shares(level: float) -> list[float]:
    """Those below the ends and the middle of a central interval."""
    if not 0 < level < 1:
        raise InvalidInputError("level", "expected a share between 0 and 1, such as 0.9")
    return [(1 - level) / 2, 0.5, (1 + level) / 2]


def calibrate(
    emulator: Emulator,
    observed: ArrayLike | Mapping[Any, ArrayLike],
    bounds: Bounds | None = None,
    seed: int | None = None,
    *,
    times: ArrayLike | None = None,
    log: Sequence[bool] | None = None,
    correlated: bool = True,
    draws: int | None = None,
    simulator: Simulator | None = None,
    progress: Callable[[float], object] = lambda share: None,
) -> Calibration:
    """Infer the parameters behind `observed`, which has the shape of one prediction.

    NaN marks what was not observed; or give {name or number: curve}. `times`, in the units that
    the emulator was fitted with, are the observations' own. The prior is uniform within `bounds`,
    by default the range of the emulator's runs, and on a log scale for the parameters that `log`
    flags. `draws` is 8,000 by default; with 0, only the estimate is made. With a `simulator`, which
    maps parameters to one prediction, the draws (then 1,600) are corrected by delayed acceptance,
    at about one simulation each. Chains that disagree are run for longer, and thinned to `draws`.
    """
    if draws is not None and not 0 <= draws <= MAX_DRAWS:
        raise InvalidInputError("draws", f"expected 0 to {MAX_DRAWS:,}")
    box, rng = _prior(emulator, bounds, log), np.random.default_rng(seed)
    seen = observations(observed, times, emulator)
    comparisons = [Comparison(each, emulator.signals_[each.signal], box) for each in seen]
    minima, _ = Squares.plain(comparisons).search(rng)
    estimate = box(minima[0])
    if draws == 0:
        unknown = np.full(len(estimate), np.nan)
        none = np.empty((0, len(estimate)))
        return Calibration(estimate, none, unknown, unknown, unknown > 0, {}, {}, emulator)
    if (count := sum(len(each.values) for each in seen)) <= len(estimate):
        raise InvalidInputError(
            "observed",
            f"{len(estimate)} parameters can fit {count} values exactly, which leaves none to show "
            "the size of the noise; a posterior needs more values than parameters",
        )

    for each in comparisons:
        each.check_reach(minima[0])
    draws = draws or (1_600 if simulator else 8_000)
    # The fit absorbs part of the noise, and with few values to spare it may absorb nearly all.
    doubt = np.sqrt(count / chdtri(count - len(estimate), 0.95))
    scales = [doubt * each.misfit(minima[0]) for each in comparisons]
    infer = partial(_noises, comparisons, scales, rng, correlated)
    noises, modes = _reweighed(comparisons, infer, minima)
    progress(0.2)

    def emulated(points: Floats) -> Floats:
        return np.array([each.curves(points) for each in comparisons])

    target = _likelihood(comparisons, noises, emulated)
    cloud = schedule.laplace(Squares.whitened(comparisons, noises), modes, rng)
    points, proposal = schedule.warm_up(target, modes, cloud, rng)
    progress(0.4)
    if simulator is None:
        sampler = partial(chains.metropolis, target=target, rng=rng)
        drawn = schedule.converge(sampler, points, proposal, max(draws, schedule.FEWEST), rng)
        return _summary(emulator, comparisons, noises, estimate, drawn, draws)

    simulated = partial(_simulated, simulator, emulator, comparisons)
    if np.isnan(curves := simulated(modes[:1])).any():
        raise SimulationError(f"the simulator fails at the best fit, {box(modes[0])}")
    noises = infer(modes[0], curves[:, 0])
    probes = np.vstack([modes[:1], rng.choice(proposal.earlier, PROBES).clip(0, 1)])
    cheap = _likelihood(comparisons, noises, _corrected(emulated, simulated, probes))
    progress(0.5)
    exact = _likelihood(comparisons, noises, simulated)
    drawn = schedule.converge_exactly(cheap, exact, points, proposal, draws, rng)
    return _summary(emulator, comparisons, noises, estimate, drawn, draws)


def _prior(emulator: Emulator, bounds: Bounds | None, log: Sequence[bool] | None) -> Box:
    box = emulator.box(bounds, log)
    least, most = emulator.inputs_.min(axis=0), emulator.inputs_.max(axis=0)
    for n, span in enumerate(box.span):
        if least[n] == most[n]:
            raise InvalidInputError("emulator", f"parameter {n} is the same in every run; drop it")
        if span <= 0:
            raise InvalidInputError(f"bounds.{n}", "low must be less than high")
    with np.errstate(all="ignore"):  # runs at or below zero have no logarithm, and cover any low
        first, last = box.unit(least), box.unit(most)
        beyond = np.maximum(first, 1 - last) > OVERREACH * (last - first)
    for n in np.flatnonzero(beyond).tolist():
        known = f"{least[n]:g} to {most[n]:g}"
        raise InvalidInputError(f"bounds.{n}", f"the emulator's runs cover only {known}")
    return box


def _noises(
    comparisons: Sequence[Comparison],
    scales: Sequence[float],
    rng: np.random.Generator,
    correlated: bool,
    point: Floats,
    exact: Floats | None = None,
) -> list[Noise]:
    return [
        each.noise(point, scales[n], rng, correlated, None if exact is None else exact[n])
        for n, each in enumerate(comparisons)
    ]


def _reweighed(
    comparisons: Sequence[Comparison], infer: Callable[[Floats], list[Noise]], minima: Floats
) -> tuple[list[Noise], Floats]:
    """The noises, and the modes worth exploring under them, best first. Correlated noise weighs
    the residuals anew, which moves the best fit, and so the noise."""
    for _ in range(2):
        noises = infer(minima[0])
        squares = Squares.whitened(comparisons, noises)
        minima, costs = squares.minima(np.unique(minima.round(3), axis=0))
    return noises, minima[costs < costs[0] + RIVAL_MODE]


def _summary(
    emulator: Emulator,
    comparisons: Sequence[Comparison],
    noises: Sequence[Noise],
    estimate: Floats,
    drawn: Floats,
    draws: int,
) -> Calibration:
    unit = drawn.reshape(-1, len(estimate))
    unit = unit[np.linspace(0, len(unit) - 1, int(draws)).round().astype(int)]
    by_signal = {each.seen.signal: noise for each, noise in zip(comparisons, noises, strict=True)}
    return Calibration(
        estimate,
        comparisons[0].box(unit),
        r_hat(drawn),
        np.minimum(effective_size(drawn), draws),
        np.ptp(np.quantile(unit, [0.05, 0.95], axis=0), axis=0) > UNDETERMINED,
        {signal: noise.size for signal, noise in by_signal.items()},
        {signal: noise.length for signal, noise in by_signal.items()},
        emulator,
    )


def _likelihood(
    comparisons: Sequence[Comparison], noises: Sequence[Noise], curves: Curves
) -> chains.LogDensity:
    """A point at which the simulator failed has none."""

    def log_density(points: Floats) -> Floats:
        parts = zip(comparisons, noises, curves(points), strict=True)
        with np.errstate(invalid="ignore"):
            total = sum(noise.log_likelihood(each.residuals(c)) for each, noise, c in parts)
        return np.asarray(np.nan_to_num(total, nan=-1e300))

    return log_density


def _corrected(emulated: Curves, simulated: Curves, probes: Floats) -> Curves:
    """The emulator, plus a linear fit to its errors at the probes: the closer it is to the
    simulator, the fewer simulations are spent on moves that are then refused."""
    errors = simulated(probes) - emulated(probes)
    ran = np.isfinite(errors).all(axis=(0, 2))
    centre, errors = probes[ran].mean(axis=0), errors[:, ran]
    bias, slopes = errors.mean(axis=1, keepdims=True), np.linalg.pinv(probes[ran] - centre) @ errors
    return lambda points: emulated(points) + bias + (points - centre) @ slopes


def _simulated(
    simulator: Simulator, emulator: Emulator, comparisons: Sequence[Comparison], points: Floats
) -> Floats:
    """NaN where the simulator fails."""
    curves = np.full((len(points), len(emulator.signals_), len(emulator.times_)), np.nan)
    for row, point in zip(curves, comparisons[0].box(points), strict=True):
        try:
            result = np.asarray(simulator(point), float)
        except SimulationError:
            continue
        if result.shape != emulator.shape_:
            raise InvalidInputError(
                "simulator", f"it gave the shape {result.shape}, not {emulator.shape_}"
            )
        row[:] = result
    return curves.swapaxes(0, 1)[[each.seen.signal for each in comparisons]]
