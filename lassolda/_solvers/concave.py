"""Folded concave penalties, by minimising one weighted ℓ1 tangent after another.

Each α starts from the Lasso's solution at that α, and not from its neighbour's answer,
so that a point does not depend on the path that it is part of. That also lets all the
points of a path take their steps together, with one call of the penalty for each.
"""

from collections.abc import Callable
from itertools import compress
from typing import Any

import numpy as np

from .._data.base import Data
from .._penalties.concave import Concave
from .._penalties.norms import Norms
from .._points import Points, Run
from .._types import Array
from .anderson import DEPTH, extrapolate
from .blocks import BlockDescent
from .homotopy import LassoHomotopy
from .kernels import NOISE
from .tangents import Tangents
from .working_set import WorkingSet, largest

# Each point works on its support and up to so many of the features nearest to entering.
_RESERVE = 32


def reweigh(
    penalty: Concave,
    alphas: Array,
    sizes: Array,
    solve: Callable[[Array, Array], tuple[Array, Array]],
    tols: Array,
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
    tols : ndarray of shape (m,)
        The change of a weight, over the weight at zero, that counts as none.
    """
    which, alphas = np.arange(len(alphas)), alphas[:, None]
    tops = penalty.weights(0 * alphas, alphas)[:, 0]
    weights = penalty.weights(sizes, alphas)
    history, depths = np.empty((len(which), DEPTH + 1, 2, sizes.shape[1])), 0 * which
    least, best = np.full(len(which), np.inf), 0 * which
    for step in range(2000):
        present = weights[which]
        sizes, errors = solve(which, present)
        if not np.isfinite(sizes).all():
            raise ArithmeticError("a tangent problem had no finite solution")
        ahead = penalty.weights(sizes, alphas[which])
        errors = np.maximum(errors, np.abs(ahead - present).max(axis=1)) / tops[which]
        best[which[errors < least[which]]] = step
        least[which] = np.minimum(least[which], errors)
        # Rounding may keep the weights from settling as closely as was asked.
        stalled = (step > best[which] + 8) & (errors < 1e-9)
        unsettled = (errors > tols[which]) & ~stalled
        if step > 200:  # without extrapolation, every step is sure to descend
            depths[:] = 0
        extrapolate(which, ahead, tops, weights, history, depths)
        which = which[unsettled]
        if not len(which):
            return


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

    reweigh(penalty, np.array([alpha]), np.zeros((1, p)), solve, np.array([tol / 20]))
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
        support = starts.sizes.max()
        entries = max(self.data.shape) * starts.values.shape[2]
        count = max(2**21 // max(entries, (support + _RESERVE) ** 2), 1)
        parts = [slice(first, first + count) for first in range(0, len(alphas), count)]
        return Points.join(
            [self._settle(alphas[at], levels[at], starts.pick(at), tol) for at in parts]
        )

    def _settle(
        self, alphas: Array, levels: Array, starts: Points, tol: float
    ) -> Points:
        """Reweigh on a few features for each point, until no other one would enter."""
        used, which = starts.features, np.arange(len(alphas))
        coefs = np.zeros((len(alphas), *self.data.correlations.shape))
        coefs[:, used] = starts.values
        # The last digits are dear, so a point first finds its features.
        fine, chosen = np.zeros(len(alphas), dtype=bool), [used[:0]] * len(alphas)
        for _ in range(100):
            points = Points(used, coefs[np.ix_(which, used)])
            complete, chosen = self._screen(levels[which], points, chosen)
            unsettled = ~(complete & fine[which]) & points.values.any(axis=(1, 2))
            fine[which] |= complete
            which, chosen = which[unsettled], list(compress(chosen, unsettled))
            if not len(which):
                return Points(used, coefs[:, used])
            tangents = Tangents(self.data, self.set, alphas[which], chosen)
            at = which[tangents.places[0]], np.concatenate(chosen)
            tangents.coefs[tangents.places] = coefs[at]
            sizes = np.linalg.norm(tangents.coefs, axis=2)
            tols = np.where(fine[which], tol / 20, 1e-2)
            reweigh(self.penalty, alphas[which], sizes, tangents.solve, tols)
            coefs[at] = tangents.coefs[tangents.places]
            used = np.union1d(used, at[1][coefs[at].any(axis=1)])
        raise ArithmeticError("its working set did not settle")

    def _screen(
        self, levels: Array, points: Points, chosen: list[Array]
    ) -> tuple[Array, list[Array]]:
        """Whether each point's chosen features were enough, and its next ones."""
        data, (m, s, d) = self.data, points.values.shape
        flat = points.values.transpose(0, 2, 1).reshape(m * d, s)
        fits = data.design.dot_on(points.features, flat.T)
        gradients = data.design.tdot(np.tile(data.target, m) - fits).T.reshape(m, d, -1)
        sizes = np.linalg.norm(points.values, axis=2)
        noise = np.linalg.norm(data.target) + sizes @ data.deviations[points.features]
        complete, features = np.zeros(m, dtype=bool), []
        for i, G in enumerate(gradients):
            scores = np.abs(G[0]) if d == 1 else np.sqrt(np.einsum("dp,dp->p", G, G))
            over = scores > levels[i] + NOISE * noise[i] * data.deviations
            over[chosen[i]] = False
            complete[i] = len(chosen[i]) and not over.any()
            support = points.features[sizes[i] > 0]
            scores[support] = np.inf
            nearest = largest(scores, len(support) + _RESERVE, 0.8 * levels[i])
            features.append(np.sort(nearest))
        return complete, features
