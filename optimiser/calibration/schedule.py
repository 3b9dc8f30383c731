"""Where the chains start, when their proposal is refitted, and how long they run."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from patency.emulator.arrays import Floats
from patency.optimiser.calibration.chains import LogDensity, delayed_acceptance, metropolis, take
from patency.optimiser.calibration.convergence import r_hat
from patency.optimiser.calibration.posterior import Squares
from patency.optimiser.calibration.proposal import Proposal

CHAINS = 16
POWERS = (0.01, 0.01, 0.03, 0.1, 0.3, 1, 1, 1)
LOT = 24  # steps at each power, after which the proposal is made anew
THINNINGS = (1, 2, 4, 8)
SETTLING = 10  # steps on the simulator, which are not kept
AGREED = 1.03  # R-hat; short of the 1.05 at which results are doubted, to leave a margin
FEWEST = 100 * CHAINS  # draws; in shorter chains, even independent ones may not agree

Sampler = Callable[[Floats, Proposal], Iterator[Floats]]
"""Starting points and a proposal → each step's points, (chains, d)."""


def laplace(squares: Squares, modes: Floats, rng: np.random.Generator) -> Floats:
    """Draws from Laplace's approximation at each mode."""
    d = modes.shape[1]
    clouds = []
    for mode in modes:
        root = np.linalg.qr(np.vstack([squares.jacobian(mode), np.sqrt(12) * np.eye(d)]), mode="r")
        clouds.append(mode + np.linalg.solve(root, rng.standard_normal((d, 200))).T)
    return rng.permutation(np.vstack(clouds))


def warm_up(
    target: LogDensity, modes: Floats, cloud: Floats, rng: np.random.Generator
) -> tuple[Floats, Proposal]:
    """The chains set out from the modes, with a proposal like the `cloud` around those. A density
    raised to a small power has wide ridges, along which they can spread before it is sharpened."""

    def tempered(power: float, points: Floats) -> Floats:
        return power * target(points)

    points, history = np.resize(modes, (CHAINS, modes.shape[1])), [cloud]
    proposal = Proposal.like(cloud, rng)
    for power in POWERS:
        points = np.vstack([modes, points[len(modes) :]])  # so that no mode is forgotten
        drawn = take(metropolis(points, proposal, partial(tempered, power), rng), LOT)
        history.append(np.vstack(list(drawn)))
        # A little of the cloud keeps chains that have not yet moved from freezing the proposal.
        points, proposal = (
            drawn[:, -1],
            Proposal.like(np.vstack([*history[-3:], cloud[:CHAINS]]), rng),
        )
    return points, proposal


def converge(
    sampler: Sampler,
    points: Floats,
    proposal: Proposal,
    draws: int,
    rng: np.random.Generator,
    thinnings: Sequence[int] = THINNINGS,
) -> Floats:
    """(chains, steps, d), all under one proposal. A run whose chains disagree becomes warm-up:
    the next has a proposal fitted to it, is twice as long, and is thinned."""
    steps = max(math.ceil(draws / CHAINS), 8)
    for thinning in thinnings:
        drawn = take(sampler(points, proposal), steps * thinning)[:, thinning - 1 :: thinning]
        if r_hat(drawn).max() < AGREED:
            break
        points, proposal = drawn[:, -1], Proposal.like(np.vstack(list(drawn)), rng)
    return drawn


def converge_exactly(
    cheap: LogDensity,
    exact: LogDensity,
    points: Floats,
    proposal: Proposal,
    draws: int,
    rng: np.random.Generator,
) -> Floats:
    """By delayed acceptance, whose simulations are too dear for the longest run."""
    points, proposal = warm_up(cheap, points[: CHAINS // 4], proposal.earlier, rng)
    sampler = partial(delayed_acceptance, cheap=cheap, exact=exact, rng=rng)
    points = take(sampler(points, proposal), SETTLING)[:, -1]
    return converge(sampler, points, proposal, draws, rng, THINNINGS[:-1])
