"""Polynomial chaos: least squares on products of Legendre polynomials, up to a total order.

The terms are listed by order, so one QR factorisation gives the fit, and the leave-one-out
error, at every order at once.
"""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any, Self

import numpy as np
from numpy.polynomial.legendre import legder, legvander
from scipy.linalg import solve_triangular

from patency.emulator.arrays import Floats, Indices
from patency.errors import InvalidInputError

MAX_ORDER = 20
MAX_TERMS = 1_500
MOST_TERMS_PER_RUN = 0.8
DEGENERATE = 1e-9  # a term this near to a blend of earlier ones, as on a grid, is left out


def exponents(columns: int, order: int) -> Indices:
    """Of each term, (terms, d), lowest total first."""
    products = (
        p
        for total in range(order + 1)
        for p in combinations_with_replacement(range(columns), total)
    )
    return np.array([np.bincount(np.array(p, int), minlength=columns) for p in products])


def terms(points: Floats, powers: Indices) -> Floats:
    """(m, terms)"""
    legendre = legvander(2 * points - 1, int(powers.max()))
    values = np.ones((len(points), len(powers)))
    for column, degrees in enumerate(powers.T):
        values *= legendre[:, column, degrees]
    return values


@dataclass(frozen=True)
class Polynomials:
    powers: Indices
    coefficients: Floats
    """(terms, k)"""
    orders: Indices
    """(k,)"""
    inverse: Floats
    """R⁻¹. Its leading block is that of any lower order."""
    residuals: Floats
    """Left out, (n, k)."""
    inflations: Floats
    """1 + the leverage of each run were it new, (n, k)."""

    @classmethod
    def fit(cls, inputs: Floats, scores: Floats, order: int | None, *, shared: bool) -> Self:
        """Without an `order`, each column gets the one that predicts it best; if `shared`, all
        get the one that predicts them best together."""
        n, d = inputs.shape
        room = min(MOST_TERMS_PER_RUN * n, MAX_TERMS)
        if order is not None and math.comb(d + order, d) > min(n - 1, MAX_TERMS):
            needed, most = math.comb(d + order, d), min(n - 1, MAX_TERMS)
            cause = f"it has {needed} terms, but {n} runs allow {most}"
            raise InvalidInputError("order", cause)
        top = max((p for p in range(MAX_ORDER + 1) if math.comb(d + p, d) <= room), default=0)
        powers = exponents(d, top if order is None else order)
        q, r = np.linalg.qr(design := terms(inputs, powers))
        if not (distinct := np.abs(r.diagonal()) > DEGENERATE * math.sqrt(n)).all():
            powers, (q, r) = powers[distinct], np.linalg.qr(design[:, distinct])
        totals, projected = powers.sum(axis=1), q.T @ scores

        def left_out(kept: Any) -> tuple[Floats, Floats]:
            inflation = 1 / np.maximum(1 - np.square(q) @ kept, 1e-12)
            return (scores - q @ (projected * kept)) * inflation, inflation

        inverse = solve_triangular(r, np.eye(len(r)))
        orders = np.full(scores.shape[1], totals.max())
        if order is None:
            # The left-out error flatters a fit that swings between the runs, which the design's
            # conditioning foretells (Chapelle, Vapnik and Bengio, 2002).
            swing = np.sum(inverse**2 / (2 * powers + 1).prod(axis=1)[:, None], axis=0)
            errors = np.array(
                [
                    np.sum(left_out(within[:, None])[0] ** 2, axis=0) * (1 + swing @ within)
                    for within in totals <= np.arange(top + 1)[:, None]
                ]
            )
            orders[:] = errors.sum(axis=1).argmin() if shared else errors.argmin(axis=0)
        kept = totals[:, None] <= orders
        used = slice(int(kept.any(axis=1).sum()))
        coefficients = inverse[used] @ (projected * kept)
        return cls(powers[used], coefficients, orders, inverse[used, used], *left_out(kept))

    @property
    def choices(self) -> dict[str, Any]:
        return {"order": int(self.orders.max())}

    @property
    def _misfit(self) -> Floats:
        return np.asarray(np.mean(self.residuals**2 / self.inflations, axis=0))

    def mean(self, points: Floats) -> Floats:
        return terms(points, self.powers) @ self.coefficients

    def variance(self, points: Floats) -> Floats:
        kept = self.powers.sum(axis=1)[:, None] <= self.orders
        return np.asarray(
            self._misfit * (1 + (terms(points, self.powers) @ self.inverse) ** 2 @ kept)
        )

    def gradient(self, point: Floats) -> Floats:
        top = max(int(self.powers.max()), 1)
        values = legvander(2 * point - 1, top)
        slopes = 2 * values[:, :-1] @ legder(np.eye(top + 1))
        columns = np.arange(len(point))
        # For each column in turn, its polynomial's slope times the others' values.
        factors = np.where(
            np.eye(len(point), dtype=bool)[:, None],
            slopes[columns, self.powers],
            values[columns, self.powers],
        )
        return np.asarray((factors.prod(axis=2) @ self.coefficients).T)

    def left_out(self) -> tuple[Floats, Floats]:
        return self.residuals, self._misfit * self.inflations
