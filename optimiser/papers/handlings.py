"""Ways to make a criterion respect the constraints. Each gives the function to maximise.

Outputs are standardised, and each limit is written c(x) ≤ 0.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit, ndtri

from patency.emulator.arrays import Floats
from patency.emulator.process import GaussianProcess
from patency.optimiser.acquisition import Acquisition, Boundary, JointTerm
from patency.optimiser.papers.criteria import Criterion, Standing
from patency.optimiser.surrogate import MAX_REGRESSION_POINTS, Surrogate

ENTROPY_PEAK = 2 / 3  # w
ENTROPY_POWER = 5  # ω₂; the criterion's power, ω₁, is 1
DRAWS = 32
INSIDE = 1e-3  # a penalty method nears a limit from outside, so it aims this far within
FIRST_RHO = 2.0**-5
LEAST_RHO = 2.0**-12
LEAST_SLACK = 1e-10


@dataclass(frozen=True, slots=True)
class Situation:
    surrogate: Surrogate
    classifiers: Sequence[GaussianProcess]
    """Latents that are positive where a design passes."""
    incumbent: float | None
    """The best feasible objective, if there is one."""
    initial: int
    rng: np.random.Generator

    @property
    def objective(self) -> GaussianProcess:
        return self.surrogate.objective.process

    def standing(self, best: float) -> Standing:
        history = self.surrogate.history
        worst = float(self.objective.predict_mean(self.objective.inputs).max())
        return Standing(best, worst, len(history.points), history.space.free)


Handling = Callable[[Criterion, Situation], Acquisition]


def log_passing(means: Floats, stds: Floats) -> Floats:
    """log p, the probability of passing every test, from the classifiers' latents (tests, m).

    It is taken at the latents' means. Laplace's variance barely shrinks where labels are sure,
    so an average over it would stay high however often a place had failed.
    """
    return np.asarray(log_expit(means).sum(axis=0))


def by_probability(criterion: Criterion, situation: Situation) -> Acquisition:
    """criterion × p, where p is the classifiers' probability that every constraint is met."""
    return _weighted(criterion, situation, lambda log_p: log_p)


def by_entropy(criterion: Criterion, situation: Situation) -> Acquisition:
    """criterion × S⁵, where S = 2p(1 − p) / (p − 2wp + w²) peaks just inside the boundary."""

    def log_weight(log_p: Floats) -> Floats:
        log_q = np.log(np.maximum(-np.expm1(log_p), 1e-300))
        below = np.exp(log_p) * (1 - 2 * ENTROPY_PEAK) + ENTROPY_PEAK**2
        return np.asarray(ENTROPY_POWER * (math.log(2) + log_p + log_q - np.log(below)))

    return _weighted(criterion, situation, log_weight)


def _weighted(
    criterion: Criterion, situation: Situation, log_weight: Callable[[Floats], Floats]
) -> Acquisition:
    classifiers = situation.classifiers
    if situation.incumbent is None and classifiers:
        return Acquisition([JointTerm(classifiers, log_passing)])
    now = situation.standing(situation.incumbent or 0.0)
    terms = [JointTerm([situation.objective], lambda mean, std: criterion(mean, std, now))]
    if classifiers:
        terms.append(JointTerm(classifiers, lambda mean, std: log_weight(log_passing(mean, std))))
    return Acquisition(terms)


def by_lagrangian(criterion: Criterion, situation: Situation) -> Acquisition:
    """The criterion of Y = f + Σ λc + Σ max(0, c)² / 2ρ, as a mixture over draws of the c."""
    limits = situation.surrogate.feasibility().boundaries
    history = situation.surrogate.history
    points = history.points[history.subset(history.succeeded, MAX_REGRESSION_POINTS)]
    values = situation.objective.predict_mean(points)
    margins = np.reshape([limit.margins(points) for limit in limits], (len(limits), len(points)))
    seen = INSIDE - margins
    multipliers, rho = replay_updates(values, seen, situation.initial)
    now = situation.standing(float(np.min(values + _penalty(seen, multipliers, rho))))
    # One draw from each of equally likely strata, paired at random between constraints.
    strata = np.tile(ndtri((np.arange(DRAWS) + 0.5) / DRAWS), (len(limits), 1))
    draws = situation.rng.permuted(strata, axis=1)[:, :, None]

    def score(means: Floats, stds: Floats) -> Floats:
        c = _excess(limits, means[1:])[:, None] + INSIDE + stds[1:, None] * draws
        return criterion(means[0] + _penalty(c, multipliers, rho), stds[:1], now)

    processes = [situation.objective, *(limit.process for limit in limits)]
    return Acquisition([JointTerm(processes, score)], situation.surrogate.success().boundaries)


def _penalty(c: Floats, multipliers: Floats, rho: float) -> Floats:
    """Summed over the first axis of c, that of the constraints."""
    return np.asarray((c.T @ multipliers).T + np.square(np.maximum(c, 0)).sum(axis=0) / (2 * rho))


def replay_updates(values: Floats, c: Floats, initial: int) -> tuple[Floats, float]:
    """λ and ρ after one of Gramacy's updates for each trial since the start. Replaying them
    leaves no state to store, or to spoil by an edit of the study."""
    multipliers, rho = np.zeros(len(c)), FIRST_RHO
    for known in range(initial + 1, len(values) + 1):
        lowest = c[:, np.argmin(values[:known] + _penalty(c[:, :known], multipliers, rho))]
        multipliers = np.maximum(0, multipliers + lowest / rho)
        if np.any(lowest > 0):
            rho = max(rho / 2, LEAST_RHO)
    return multipliers, rho


def by_barrier(criterion: Criterion, situation: Situation) -> Acquisition:
    """criterion + σ_f² Σ (log(−μ_c) − σ_c² / 2μ_c²), where every μ_c is feasible."""
    feasibility, success = situation.surrogate.feasibility(), situation.surrogate.success()
    if situation.incumbent is None:
        return feasibility.unbounded + success
    limits = feasibility.boundaries
    now = situation.standing(situation.incumbent)

    def score(means: Floats, stds: Floats) -> Floats:
        slack = np.maximum(-_excess(limits, means[1:]), LEAST_SLACK)
        barrier = stds[0] ** 2 * np.sum(np.log(slack) - (stds[1:] / slack) ** 2 / 2, axis=0)
        # asinh keeps the order, and tames a barrier of −1e20 for the climb.
        return np.asarray(np.arcsinh(1e3 * (np.exp(criterion(means[:1], stds[:1], now)) + barrier)))

    processes = [situation.objective, *(limit.process for limit in limits)]
    return Acquisition([JointTerm(processes, score)], [*limits, *success.boundaries])


def _excess(limits: Sequence[Boundary], means: Floats) -> Floats:
    """The mean of each c, (limits, m), from that of its output."""
    sides, levels = np.array([(limit.side, limit.level) for limit in limits]).reshape(-1, 2).T
    return np.asarray(sides[:, None] * (levels[:, None] - means))
