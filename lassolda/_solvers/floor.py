"""The least feasible α of the Dantzig problem without ridge.

Σβ ranges over Rᵀz, so the floor is min ‖δ − Rᵀz‖∞: a Chebyshev approximation. The
exchange method solves its dual, max δᵀw subject to Rw = 0 and ‖w‖₁ = 1, in far fewer
pivots than the Dantzig path would take to get there.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from .._data.base import Data
from .._data.moments import Moments
from .._types import Array
from .working_set import largest


class Floor(NamedTuple):
    """The floor, with w as evidence from below and z from above. None is checked."""

    alpha: float
    witness: Array
    scores: Array


def find_floor(data: Data, usable: Array) -> Floor:
    """The floor where β may be non-zero on the `usable` features alone."""
    R, (n, p) = data.covariance.factor, data.shape
    if n <= 4 * p or R.is_light(p):
        return _by_exchange(data, usable)
    # Tall data has the floor of its moments, and the same coefficients reach it.
    moments = Moments(data.covariance.toarray(), data.delta, data.proportions)
    found, columns = _by_exchange(moments, usable), np.flatnonzero(usable)
    units = np.where(data.deviations > 0, data.deviations, 1)[columns]
    factor = moments.covariance.factor.columns(columns) / units
    coef = np.linalg.lstsq(factor, found.scores)[0] / units
    return found._replace(scores=R.dot_on(columns, coef))


def _by_exchange(data: Data, usable: Array) -> Floor:
    R, delta = data.covariance.factor, data.delta
    norms = np.sqrt(data.covariance.diagonal())
    norms[norms == 0] = np.abs(delta).max()
    span, spanning = _span(data, norms, usable)
    size = 4 * len(span)
    others = np.abs(delta)
    others[spanning] = 0
    if not others.any():
        others[:], others[spanning] = 1, 0
    if not others.any():
        return Floor(0.0, 0 * delta, np.zeros(len(span)))

    # Each column of the basis is a signed row of the constraint, over a 1.
    rows = np.append(spanning, others.argmax())
    coordinates = span.T @ R.columns(rows)
    w = np.append(np.linalg.solve(coordinates[:, :-1], -coordinates[:, -1]), 1)
    signs = np.where(w * np.copysign(1, delta[rows] @ w) < 0, -1.0, 1.0)
    for _ in range(100 + len(span)):
        basis = np.vstack([span.T @ R.columns(rows) * signs, np.ones(len(rows))])
        inverse = np.linalg.inv(basis)
        dual = signs * delta[rows] @ inverse
        scores = span @ dual[:-1]
        residuals = np.abs(delta - R.tdot(scores))
        level = max(float(dual[-1]), 0.0)
        if residuals.max() <= level * (1 + 1e-11):
            witness = np.zeros(len(delta))
            np.add.at(witness, rows, signs * inverse[:, -1])
            return Floor(level, witness, scores)
        pool = largest(residuals, size)
        _exchange(R.columns(pool).T @ span, pool, delta, rows, signs, inverse)
    raise ArithmeticError("its search for the floor did not settle")


def _exchange(
    coordinates: Array,
    pool: Array,
    delta: Array,
    rows: Array,
    signs: Array,
    inverse: Array,
) -> None:
    """Swap the worst rows of the pool into the basis, in place."""
    for _ in range(len(rows)):
        dual = signs * delta[rows] @ inverse
        residuals = delta[pool] - coordinates @ dual[:-1]
        worst = np.abs(residuals).argmax()
        if abs(residuals[worst]) <= dual[-1] * (1 + 1e-12):
            return
        sign = np.copysign(1, residuals[worst])
        rates = inverse @ np.append(sign * coordinates[worst], 1)
        falling = np.flatnonzero(rates > 1e-11 * rates.max())
        if not len(falling):
            raise ArithmeticError("its basis lost rank")
        leaving = falling[(inverse[falling, -1] / rates[falling]).argmin()]
        pivot_row = inverse[leaving] / rates[leaving]
        inverse -= np.outer(rates, pivot_row)
        inverse[leaving], rows[leaving], signs[leaving] = pivot_row, pool[worst], sign


def _span(data: Data, norms: Array, usable: Array) -> tuple[Array, Array]:
    """An orthonormal basis for the usable columns of R, and columns that span it."""
    R, n = data.covariance.factor, data.shape[0]
    probe = np.random.default_rng(0).standard_normal(n) / np.sqrt(n)
    span, spanning = np.empty((n, 0)), np.empty(0, dtype=int)
    wanted = largest((np.abs(data.delta) + 1e-300) * usable, 4 * n)
    while len(wanted):
        wanted, rank = np.union1d(spanning, wanted), len(spanning)
        span, factor, order = qr(
            R.columns(wanted) / norms[wanted], mode="economic", pivoting=True
        )
        kept = np.flatnonzero(np.abs(factor.diagonal()) > 1e-10)
        span, spanning = span[:, kept], wanted[order[kept]]
        if len(spanning) == rank > 0:
            break
        beyond = np.abs(R.tdot(probe - span @ (span.T @ probe))) / norms
        wanted = largest(beyond * usable, 4 * n, 1e-11)
    return span, spanning
