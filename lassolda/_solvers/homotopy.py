"""The weighted Lasso by homotopy on a screened set of columns.

Any β is the optimum for some thresholds. Sliding those to α·weights moves β along
a piecewise linear path, so one routine follows the path in α, repairs a point when
screening missed a column, and finishes another solver's answer.
"""

from typing import Any

import numpy as np

from .._data.base import Data
from .._penalties.norms import Norms
from .._points import Points
from .._types import Array
from .active_set import Quadratic, count_entrants, follow
from .coordinate import descend
from .working_set import WorkingSet, entry_levels, grown, largest

# From about this many non-zeros on, the Cholesky factor no longer fits in cache.
_CROWD = 512


class LassoHomotopy:
    """The solver for two classes under weighted ℓ1, with any bounds that admit zero."""

    name = "homotopy"

    @staticmethod
    def supports(data: Data, penalty: Any) -> bool:
        return isinstance(penalty, Norms) and penalty.is_l1 and len(data.classes) == 2

    def __init__(self, data: Data, penalty: Norms, start: Array | None = None) -> None:
        self.weights = penalty.weights
        if penalty.is_bounded:
            self.weights = np.where(np.equal(*penalty.box), np.inf, self.weights)
        if start is not None:
            start = start.ravel().clip(*penalty.box) * (self.weights < np.inf)
        self.homotopy = Homotopy(
            data, start, penalty.box if penalty.is_bounded else None
        )

    def path(self, alphas: Array, tol: float) -> Points:
        """The solutions at descending alphas, with a gap of at most `tol`."""
        # Only coordinate descent gains by stopping early, and by default it does not.
        self.homotopy.slack = tol / 100 if tol > 1e-9 else 0.0
        return self.homotopy.path(alphas, self.weights)


class Homotopy:
    """A solver that starts each call from the last one's answer, or from `start`."""

    def __init__(
        self,
        data: Data,
        start: Array | None = None,
        box: tuple[Array, Array] | None = None,
    ) -> None:
        self.data, self.set, self.box = data, WorkingSet(data.design), box
        self.slack = 0.0  # the error of a gradient that is allowed, over its threshold
        self.signs = box and np.sign(box[1]) + np.sign(box[0])
        self.target = data.target[:, 0]
        self.target_norm = float(np.linalg.norm(self.target))
        self.correlations = self.gradient = data.correlations[:, 0]
        self.beta, self.descends = (
            np.empty(0),
            box is None and data.shape[0] > data.shape[1],
        )
        self.factor, self.order, self.rank = np.empty((0, 0)), np.empty(0, int), 0
        if start is not None:
            self._admit(np.flatnonzero(start), np.empty(0, bool))
            self.beta = start.ravel()[self.set.features]

    def path(self, alphas: Array, weights: Array) -> Points:
        """The solutions at descending alphas."""
        done, parts = 0, []
        block = np.empty((0, len(self.set)))
        for _ in range(100 + 20 * len(alphas)):
            valid, reserve = self._check(block, weights, alphas[done:])
            block = grown(block, len(block), len(self.set))
            parts.append(Points(self.set.features.copy(), block[:valid, :, None]))
            done += valid
            if done == len(alphas):
                break
            if valid < len(block):
                self.beta = block[valid].copy()
            block = self.follow(alphas[done:], weights[self.set.features], reserve // 4)
            self._measure_gradient()
        else:
            raise ArithmeticError("its working set did not settle")
        return Points.join(parts)

    def follow(self, alphas: Array, weights: Array, entries: int = 0) -> Array:
        """Solutions on the working set alone, until `entries` features have entered."""
        block = np.zeros((len(alphas), len(self.set)))
        done = 0
        while self.descends:
            support = np.count_nonzero(self.beta)
            if support < _CROWD or not self._descend(alphas[done], weights):
                break
            block[done], done = self.beta, done + 1
            entries -= int(np.count_nonzero(self.beta) - support)
            if entries <= 0 or done == len(alphas):
                return block[:done]
        # The kernel pauses now and then, so that Python can see Ctrl-C.
        for _ in range(1000 + len(self.set)):
            count, self.rank, entries, paused = follow(
                self.fit,
                np.ascontiguousarray(alphas[done:]),
                weights,
                entries,
                self.beta,
                self.factor,
                self.order,
                self.rank,
                block[done:],
            )
            done += count
            if not paused:
                return block[:done]
        raise ArithmeticError("its steps went round in a cycle")

    def _thresholds(self, alphas: Array, block: Array) -> Array:
        """The Lasso's α at each point of the block."""
        return alphas[: len(block)]

    def _descend(self, alpha: float, weights: Array) -> bool:
        """Try coordinate descent, which is the faster on many unrelated columns.

        A sweep costs about as much as one step of the homotopy, and lets in any number
        of features. It is not tried again once it has failed to converge.
        """
        fit, B, finite = self.fit, self.beta[:, None].copy(), np.isfinite(weights)
        levels = np.where(finite, alpha * np.where(finite, weights, 0), np.inf)
        correlations = fit.correlations[:, None].copy()
        allowed = self.slack * levels.min()
        error, _ = descend(
            fit.gram, correlations, fit.target_norm, levels, B, 1.0, 0.0, allowed, 40
        )
        self.descends = not error
        if self.descends:
            self.beta = B[:, 0]
        return self.descends

    def _screen(self, weights: Array, last: float, block: Array) -> tuple[Array, int]:
        """Admit the features nearest to entering. Returns their slots and number."""
        n, p = self.data.shape
        if len(self.set) == p:
            return np.empty(0, int), 10 * p
        support = int(np.count_nonzero(self.beta))
        reserve = max(64, min(n, 256) // 2 + support // 2, min(n // 8, 512))
        scores, least = entry_levels(self.gradient, weights), 0.8 * last
        if self.signs is not None:
            # A gradient on the wrong side here may be on the right one before or after.
            scores *= np.where((self.signs * self.gradient < 0) & (weights > 0), -1, 1)
            least = -np.inf if len(block) else least
        wanted = largest(scores, support + reserve, least)
        pinned = block.any(axis=0) | (self.beta != 0)
        pinned[self.order[: self.rank]] = True
        return self._admit(wanted, pinned), reserve

    def _admit(self, wanted: Array, pinned: Array) -> Array:
        fresh = self.set.admit(wanted, pinned)
        self.beta = grown(self.beta, len(self.set))
        order = min(len(self.set), self.data.shape[0] - 1)
        if order > len(self.factor):
            self.factor = grown(self.factor[: self.rank, : self.rank], order, order)
        self.order, features = grown(self.order, order), self.set.features
        box = [bound[features] for bound in self.box] if self.box else [np.empty(0)] * 2
        self.fit = Quadratic(
            self.set.padded_gram, self.correlations[features], self.target_norm, *box
        )
        return fresh

    def _measure_gradient(self) -> None:
        if len(self.set) < self.data.shape[1]:
            residual = self.target - self.set.fits(self.beta)
            self.gradient = self.data.design.tdot(residual)

    def _check(self, block: Array, weights: Array, alphas: Array) -> tuple[int, int]:
        """Screen at the block's end, and count the leading points that stay optimal.

        Also returns how many features the screen sought.
        """
        fresh, reserve = self._screen(weights, alphas[-1], block)
        if not (len(block) and len(fresh)):
            return len(block), reserve
        block, features = grown(block, len(block), len(self.set)), self.set.features
        entrants = count_entrants(
            self.fit,
            np.ascontiguousarray(self._thresholds(alphas, block)),
            weights[features],
            block,
            fresh,
        )
        valid = int(np.argmax(entrants > 0)) if entrants.any() else len(block)
        if 0 < valid < len(block) - 1 and entrants[-1] > reserve / 2:
            # The end went so far astray that the first entrants may have been missed.
            self.beta = block[valid].copy()
            self._measure_gradient()
            sure, reserve = self._check(block[: valid + 1], weights, alphas)
            return min(valid, sure), reserve
        return valid, reserve
