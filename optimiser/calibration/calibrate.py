"""`patency.calibrate`: the least-squares estimate, and the posterior."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from patency.emulator.arrays import Flags, Floats
from patency.emulator.curves.estimator import Emulator
from patency.errors import InvalidInputError, SimulationError
from patency.findings import CONVERGED
from patency.optimiser.calibration import chains
from patency.optimiser.calibration.convergence import effective_size, r_hat
from patency.optimiser.calibration.noise import Noise
from patency.optimiser.calibration.observations import observations
from patency.optimiser.calibration.posterior import Comparison, Squares

CHAINS = 16
WARM_UP = (40, 60, 100)  # steps, after each lot of which the proposal is made anew
RETRIES = 2
RIVAL_MODE = 10  # how far a mode's log density may lie below the best, and still be explored
UNDETERMINED = 0.5  # of a parameter's range, filled by its 90% interval
OVERREACH = 0.25  # of the runs' range, by which bounds may pass them
BAND_DRAWS = 400

Simulator = Callable[[Floats], ArrayLike]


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
        return np.quantile(self.samples, [(1 - level) / 2, (1 + level) / 2], axis=0).T

    def band(self, level: float = 0.95) -> Floats:
        """The low end, the median and the high end of every signal's noise-free curve, whether
        it was observed or not. The emulator's own error is included."""
        rng = np.random.default_rng(0)
        drawn = rng.choice(self.samples, BAND_DRAWS)
        errors = rng.standard_normal((BAND_DRAWS, 1))
        curves = np.stack(
            [s.mean(drawn) + errors * s.std(drawn) for s in self.emulator.signals_], axis=1
        )
        return np.quantile(curves, [(1 - level) / 2, 0.5, (1 + level) / 2], axis=0).reshape(
            3, *self.emulator.shape_
        )


def calibrate(
    emulator: Emulator,
    observed: ArrayLike | Mapping[Any, ArrayLike],
    bounds: Sequence[tuple[float, float]] | None = None,
    seed: int | None = None,
    *,
    times: ArrayLike | None = None,
    correlated: bool = True,
    draws: int | None = None,
    simulator: Simulator | None = None,
    progress: Callable[[float], object] = lambda share: None,
) -> Calibration:
    """Infer the parameters behind `observed`, which has the shape of one prediction.

    NaN marks what was not observed; or give {name or number: curve}. `times`, in the units that
    the emulator was fitted with, are the observations' own. The prior is uniform within `bounds`,
    by default the range of the emulator's runs. `draws` is 8,000 by default; with 0, only the
    estimate is made. With a `simulator`, which maps parameters to one prediction, the draws
    (then 1,600) are corrected by delayed acceptance, at one simulation each at most.
    """
    check_is_fitted(emulator)
    rng = np.random.default_rng(seed)
    low, span = _box(emulator, bounds)
    seen = observations(observed, times, emulator)
    comparisons = [Comparison(each, emulator.signals_[each.signal], low, span) for each in seen]
    minima, _ = Squares.plain(comparisons).search(rng)
    estimate = low + minima[0] * span
    if draws == 0:
        unknown = np.full(len(low), np.nan)
        return Calibration(
            estimate, np.empty((0, len(low))), unknown, unknown, unknown > 0, {}, {}, emulator
        )

    # Correlated noise weighs the residuals anew, which moves the best fit, and so the noise.
    scaled = [(each, each.misfit(minima[0])) for each in comparisons]
    for _ in range(2):
        noises = [each.noise(minima[0], scale, rng, correlated) for each, scale in scaled]
        squares = Squares.whitened(comparisons, noises)
        minima, costs = squares.minima(np.unique(minima.round(3), axis=0))
    progress(0.2)

    def emulated(points: Floats) -> Floats:
        return _log_likelihood(comparisons, noises, [each.curves(points) for each in comparisons])

    state, proposal = _warm_up(squares, minima[costs < costs[0] + RIVAL_MODE], emulated, rng)
    steps = max(-(-(draws or (1_600 if simulator else 8_000)) // CHAINS), 8)
    progress(0.4)
    for _ in range(1 + RETRIES):
        state, drawn = chains.run(state, proposal, emulated, 500 if simulator else steps, rng)
        if r_hat(drawn).max() < CONVERGED:
            break
        proposal = chains.Proposal.like(drawn.reshape(-1, len(low)))
    if simulator:
        progress(0.5)
        run = partial(_simulated, simulator, emulator, comparisons)
        curves = run(minima[:1])
        if np.isnan(curves).any():
            raise SimulationError(f"the simulator fails at the best fit, {low + minima[0] * span}")
        exact = [
            each.noise(minima[0], scale, rng, correlated, c[0])
            for (each, scale), c in zip(scaled, curves, strict=True)
        ]
        drawn = chains.delayed_acceptance(
            state,
            proposal,
            emulated,
            lambda points: _log_likelihood(comparisons, exact, run(points)),
            steps * 5 // 4,
            rng,
        )[:, -steps:]
        noises = exact

    unit = drawn.reshape(-1, len(low))
    return Calibration(
        estimate,
        low + unit * span,
        r_hat(drawn),
        effective_size(drawn),
        np.ptp(np.quantile(unit, [0.05, 0.95], axis=0), axis=0) > UNDETERMINED,
        {each.signal: noise.size for each, noise in zip(seen, noises, strict=True)},
        {each.signal: noise.length for each, noise in zip(seen, noises, strict=True)},
        emulator,
    )


def _box(emulator: Emulator, bounds: Sequence[tuple[float, float]] | None) -> tuple[Floats, Floats]:
    least, most = emulator.inputs_.min(axis=0), emulator.inputs_.max(axis=0)
    ends = np.column_stack([least, most]) if bounds is None else np.asarray(bounds, float)
    if ends.shape != (len(least), 2):
        raise InvalidInputError("bounds", f"expected {len(least)} pairs of low and high")
    for column, (low, high) in enumerate(ends):
        slack = OVERREACH * (most[column] - least[column])
        if not low < high:
            raise InvalidInputError(
                f"bounds.{column}", f"low ({low:g}) must be less than high ({high:g})"
            )
        if low < least[column] - slack or high > most[column] + slack:
            known = f"{least[column]:g} to {most[column]:g}"
            raise InvalidInputError(f"bounds.{column}", f"the emulator's runs cover only {known}")
    return ends[:, 0], ends[:, 1] - ends[:, 0]


def _log_likelihood(
    comparisons: Sequence[Comparison], noises: Sequence[Noise], curves: Sequence[Floats] | Floats
) -> Floats:
    """A point at which the simulator failed has none."""
    parts = zip(comparisons, noises, curves, strict=True)
    with np.errstate(invalid="ignore"):
        total = np.sum(
            [noise.log_likelihood(each.residuals(c)) for each, noise, c in parts], axis=0
        )
    return np.asarray(np.nan_to_num(total, nan=-1e300))


def _simulated(
    simulator: Simulator, emulator: Emulator, comparisons: Sequence[Comparison], points: Floats
) -> Floats:
    """The observed signals' true curves, (observations, m, T)."""
    curves = np.full((len(points), len(emulator.signals_), len(emulator.times_)), np.nan)
    for row, point in zip(curves, comparisons[0].low + points * comparisons[0].span, strict=True):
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


def _warm_up(
    squares: Squares, modes: Floats, target: chains.LogDensity, rng: np.random.Generator
) -> tuple[chains.State, chains.Proposal]:
    """The chains set out from Laplace's approximation at each mode."""
    d = modes.shape[1]
    clouds = []
    for mode in modes:
        jacobian = squares.jacobian(mode)
        root = np.linalg.qr(np.vstack([jacobian, np.sqrt(12) * np.eye(d)]), mode="r")
        clouds.append(mode + np.linalg.solve(root, rng.standard_normal((d, 200))).T)
    cloud = rng.permutation(np.vstack(clouds))
    starts = np.resize(modes, (CHAINS, d))
    state, proposal = chains.State(starts, target(starts)), chains.Proposal.like(cloud)
    for steps in WARM_UP:
        state, drawn = chains.run(state, proposal, target, steps, rng)
        recent = drawn[:, steps // 3 :].reshape(-1, d)
        # A little of the cloud keeps chains that have not yet moved from freezing the proposal.
        proposal = chains.Proposal.like(np.vstack([recent, cloud[:CHAINS]]))
    return state, proposal
