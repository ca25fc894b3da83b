"""Folded concave penalties, by minimising one weighted ℓ1 tangent after another.

Each α starts from the Lasso's solution at that α, and not from its neighbour's answer,
so that a point does not depend on the path that it is part of. That also lets all the
points of a path take their steps together, with one call of the penalty for each.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._data.base import Data
from .._penalties.concave import Concave
from .._penalties.norms import Norms
from .._points import Points, Run
from .._types import Array
from .blocks import BlockDescent
from .homotopy import LassoHomotopy
from .kernels import NOISE, kernel
from .tangents import Tangents
from .working_set import WorkingSet, largest

# Each point works on its support and up to so many of the features nearest to entering.
_RESERVE = 48


def reweigh(
    penalty: Concave,
    alphas: Array,
    sizes: Array,
    solve: Callable[[Array, Array], tuple[Array, Array]],
    tol: float,
) -> None:
    """Solve the tangents at m points until each solution is where its tangent touches.

    Parameters
    ----------
    alphas : ndarray of shape (m,)
    sizes : ndarray of shape (m, s)
        Where the first tangents touch.
    solve : callable
        From the indices of some points and their weights, to the sizes of their
        solutions and the error that is left in each, in units of the weights.
    tol : float
        The change of a weight, over the weight at zero, that counts as none.
    """
    which, alphas = np.arange(len(alphas)), alphas[:, None]
    tops = penalty.weights(0 * alphas, alphas)[:, 0]
    weights = penalty.weights(sizes, alphas)
    changes = np.zeros_like(weights)
    least, stalls = np.full(len(which), np.inf), np.zeros(len(which), dtype=int)
    for _ in range(2000):
        sizes, errors = solve(which, weights[which])
        if not np.isfinite(sizes).all():
            raise ArithmeticError("a tangent problem had no finite solution")
        ahead = penalty.weights(sizes, alphas[which])
        which = _advance(
            which, ahead, errors, tops, tol, weights, changes, least, stalls
        )
        if not len(which):
            return


@kernel
def _advance(
    which: Array,
    ahead: Array,
    errors: Array,
    tops: Array,
    tol: float,
    weights: Array,
    changes: Array,
    least: Array,
    stalls: Array,
) -> Array:
    """Move the weights to those `ahead`, or beyond. Returns the unsettled points."""
    unsettled = np.zeros(len(which), dtype=np.bool_)
    for row, i in enumerate(which):
        size = now = across = before = 0.0
        for j in range(weights.shape[1]):
            change, last = ahead[row, j] - weights[i, j], changes[i, j]
            size = max(size, abs(change))
            now, across, before = (
                now + change**2,
                across + change * last,
                before + last**2,
            )
            weights[i, j], changes[i, j] = ahead[row, j], change
        error = max(size, errors[row]) / tops[i]
        stalls[i], least[i] = (
            0 if error < least[i] else stalls[i] + 1,
            min(error, least[i]),
        )
        # Rounding may keep the weights from settling as closely as was asked.
        unsettled[row] = error > (max(tol, 1e-9) if stalls[i] > 8 else tol)
        if across > 0:
            rate = across / before
            if 1 - rate * across / now < max(abs(1 - rate) / 2, 0.02) ** 2:
                # The changes form a geometric series, so skip ahead along it.
                skip = min(rate / abs(1 - rate), 0.1 * tops[i] / size)
                for j in range(weights.shape[1]):
                    weights[i, j] = min(
                        max(weights[i, j] + skip * changes[i, j], 0), tops[i]
                    )
                    changes[i, j] = 0.0
    return which[unsettled]


def settle(
    penalty: Concave,
    alpha: float,
    solve_tangent: Callable[[Array], Run],
    p: int,
    tol: float,
) -> Run:
    """One stationary point, by any solver of the problem under ℓ1 with p weights."""
    runs: list[Run] = []

    def solve(_: Array, weights: Array) -> tuple[Array, Array]:
        runs[:] = [solve_tangent(weights[0])]
        return np.linalg.norm(runs[0].points.dense(0, p), axis=1)[None], np.zeros(1)

    reweigh(penalty, np.array([alpha]), np.zeros((1, p)), solve, tol / 1e3)
    return runs[0]


class Reweighting:
    """The solver for the Lasso under a concave penalty, with any number of classes."""

    name = "reweighting"

    @staticmethod
    def supports(data: Data, penalty: Any) -> bool:
        return isinstance(penalty, Concave)

    def __init__(
        self, data: Data, penalty: Concave, start: Array | None = None
    ) -> None:
        """`start` is only a guess at the Lasso's solution, from which each α starts."""
        self.data, self.penalty = data, penalty
        Lasso: Any = LassoHomotopy if len(data.classes) == 2 else BlockDescent
        self.lasso = Lasso(data, Norms(np.ones(data.shape[1])), start)
        self.set = WorkingSet(data.design)

    def path(self, alphas: Array, tol: float) -> Points:
        """Stationary points at descending alphas."""
        levels = alphas * self.penalty.weights(0 * alphas, alphas)
        starts = self.lasso.path(levels, tol)
        support = starts.values.any(axis=2).sum(axis=1).max()
        entries = max(self.data.shape) * starts.values.shape[2]
        count = max(2**21 // max(entries, (support + _RESERVE) ** 2), 1)
        parts = []
        for first in range(0, len(alphas), count):
            at = slice(first, first + count)
            # The last digits are dear, so find the features before paying for them.
            rough = self._settle(alphas[at], levels[at], starts.pick(at), 1e-2)
            parts.append(self._settle(alphas[at], levels[at], rough, tol / 1e3))
        return Points.join(parts)

    def _settle(
        self, alphas: Array, levels: Array, starts: Points, tol: float
    ) -> Points:
        """Reweigh on a few features for each point, until no other one would enter."""
        used = starts.features
        coefs = np.zeros((len(alphas), *self.data.correlations.shape))
        coefs[:, used] = starts.values
        which = np.arange(len(alphas))
        chosen: list[Array] = []
        for _ in range(100):
            points = Points(used, coefs[np.ix_(which, used)])
            which, chosen = self._screen(which, levels, points, chosen)
            if not len(which):
                return Points(used, coefs[:, used])
            tangents = Tangents(self.data, self.set, alphas[which], chosen)
            at = which[tangents.places[0]], np.concatenate(chosen)
            tangents.coefs[tangents.places] = coefs[at]
            sizes = np.linalg.norm(tangents.coefs, axis=2)
            reweigh(self.penalty, alphas[which], sizes, tangents.solve, tol)
            coefs[at] = tangents.coefs[tangents.places]
            used = np.union1d(used, at[1][coefs[at].any(axis=1)])
        raise ArithmeticError("its working set did not settle")

    def _screen(
        self, which: Array, levels: Array, points: Points, chosen: list[Array]
    ) -> tuple[Array, list[Array]]:
        """The points that are not yet known to be stationary, and features for each."""
        data, (m, s, d) = self.data, points.values.shape
        flat = points.values.transpose(0, 2, 1).reshape(m * d, s)
        residuals = np.tile(data.target, m) - data.design.dot_on(
            points.features, flat.T
        )
        gradients = data.design.tdot(residuals).T.reshape(m, d, -1)
        sizes = np.linalg.norm(points.values, axis=2)
        noise = NOISE * (
            np.linalg.norm(data.target) + sizes @ data.deviations[points.features]
        )
        unsettled, features = [], []
        for row, i in enumerate(which):
            G, support = gradients[row], points.features[sizes[row] > 0]
            scores = np.abs(G[0]) if d == 1 else np.sqrt(np.einsum("dp,dp->p", G, G))
            if chosen:
                over = scores > levels[i] + noise[row] * data.deviations
                over[chosen[row]] = False
            if over.any() if chosen else len(support):
                scores[support] = np.inf
                unsettled.append(i)
                features.append(
                    np.sort(largest(scores, len(support) + _RESERVE, 0.8 * levels[i]))
                )
        return np.array(unsettled, dtype=int), features
