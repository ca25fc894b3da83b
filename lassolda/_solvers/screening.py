"""A path of Lasso-LDA, solved on a few columns at a time.

Several alphas are solved on a screened set of columns, each from a point extrapolated
along the path, and are then checked on all p columns together.
"""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.linalg import lapack

from .._data.base import Data
from .._points import Points
from .._types import Array
from .kernels import NOISE

# Alphas that are solved between two passes over X.
_BATCH = 16


class Columns:
    """Some columns of A, beside the target T."""

    def __init__(self, data: Data, features: Array) -> None:
        self.data, self.features = data, features
        self.matrix = data.design.columns(features)

    @cached_property
    def reduced(self) -> tuple[Array, Array]:
        """Aᵀ and Tᵀ or, if the columns are few, shorter rows with the same products."""
        A, T = self.matrix, self.data.target
        if 2 * A.shape[1] < len(A):
            A, T = np.hsplit(_triangle(np.hstack([A, T])), [A.shape[1]])
        return np.ascontiguousarray(A.T), np.ascontiguousarray(T.T)

    def residuals(self, values: Array) -> Array:
        """T − AB for each of m points, of shape (m, n, d)."""
        return self.data.target - Points(self.features, values).projected(self.matrix)

    def gradients(self, residuals: Array) -> Array:
        """Aᵀr on all p columns for each of m residuals, of shape (m, p, d)."""
        m, n, d = residuals.shape
        products = self.data.design.tdot(residuals.transpose(1, 0, 2).reshape(n, -1))
        return products.T.reshape(m, d, -1).transpose(0, 2, 1)

    def least_squares(self) -> Array:
        """A solution at α = 0, whose rank does not depend on the columns' units."""
        lengths = self.data.deviations[self.features]
        units = np.where(lengths > 0, lengths, np.inf)
        A, T = self.matrix / units, self.data.target
        if (np.abs(T.T @ A) <= NOISE * np.linalg.norm(T)).all():  # only rounding to fit
            T = 0 * T
        return np.linalg.lstsq(A, T)[0] / units[:, None]

    def place(self, points: Points) -> Array:
        """The points' values on these columns."""
        m, _, d = points.values.shape
        slots = np.full(self.data.shape[1], -1)
        slots[self.features] = np.arange(len(self.features))
        slots = slots[points.features]
        values = np.zeros((m, len(self.features), d))
        values[:, slots[slots >= 0]] = points.values[:, slots >= 0]
        return values


class Screening(ABC):
    """The loop that solvers on a working set share. It starts from `start`, or zero.

    Attributes
    ----------
    usable : int
        How many features a set must hold for none to be left to check.
    """

    usable: int

    def __init__(self, data: Data, start: Array | None) -> None:
        self.data, self.null = data, float(np.vdot(data.target, data.target)) / 2
        self.point = Points.of(np.zeros(data.coef_shape) if start is None else start)
        self.columns = Columns(data, self.point.features)
        self.gradient = data.correlations
        if start is not None:
            residuals = self.columns.residuals(self.point.values)
            self.gradient = self.columns.gradients(residuals)[0]

    @abstractmethod
    def _level(self, alpha: float) -> float:
        """The α that the present point suits, on the way to `alpha`."""

    @abstractmethod
    def _screen(self, held: Array, alphas: Array) -> Array:
        """The `held` features, and those that the gradient says these alphas need."""

    @abstractmethod
    def _solve(self, alphas: Array, values: Array, known: int, tol: float) -> int:
        """Fill in `values` on the set, after the `known` points that lead up to them.

        With none known, values[0] holds the start. Returns how many are now filled.
        """

    @abstractmethod
    def _is_optimal(self, alphas: Array, G: Array, tol: float) -> Array:
        """Whether each point is as good on all features as it is on the set."""

    def path(self, alphas: Array, tol: float) -> Points:
        """The solutions at descending alphas, each to a gap of `tol` if it can be."""
        stages, asked = _stages(alphas, self._level(alphas[0]))
        parts, trail = [], self.point
        done = known = failures = 0
        while done < len(stages):
            # After repeated failures at one α the set only grows, so it cannot cycle.
            held = self.columns.features if failures > 1 else self.point.features
            features = self._screen(held, stages[done:])
            if not np.array_equal(features, self.columns.features):
                self.columns = Columns(self.data, features)
            elif failures > 1:
                raise ArithmeticError("no feature is left that would close the gap")
            whole = len(features) == self.usable
            batch = stages[done - known : None if whole else done + _BATCH]
            values = np.zeros((len(batch), len(features), self.gradient.shape[1]))
            values[: known or 1] = self.columns.place(trail if known else self.point)
            count = self._solve(batch, values, known, tol)
            first = count - 1 if whole else known
            residuals = self.columns.residuals(values[first:count])
            G, valid = self.columns.gradients(residuals), count
            if not whole:
                optimal = self._is_optimal(batch[known:count], G, tol)
                valid = known + int(np.append(optimal, False).argmin())
            points, last = Points(features, values), min(valid, count - 1)
            self.point, self.gradient = points.pick([last]).trimmed(), G[last - first]
            wanted = np.flatnonzero(asked[done : done + valid - known])
            parts.append(points.pick(known + wanted))
            done, failures = done + valid - known, 0 if valid > known else failures + 1
            known = min(valid, 3) if valid == count else 0
            trail = points.pick(slice(valid - known, valid))
        return Points.join(parts)


def _triangle(M: Array) -> Array:
    """The R of M = QR."""
    gram = M.T @ M
    R, failed = lapack.dpotrf(gram)
    # Cholesky's method is the faster, but loses a column that nearly repeats others.
    if failed or (R.diagonal() ** 2 < 1e-4 * gram.diagonal()).any():
        R = np.linalg.qr(M, mode="r")
    return R


def _stages(alphas: Array, level: float) -> tuple[Array, Array]:
    """The alphas with steps put into each long fall, and which were asked for."""
    stages, asked = [], []
    for high, low in pairwise([level, *alphas.tolist()]):
        if 0 < 2 * low < high:
            count = min(int(math.log2(high) - math.log2(low)), 100)
            stages += np.geomspace(high, low, count + 2)[1:-1].tolist()
        asked.append(len(stages))
        stages.append(low)
    return np.array(stages), np.isin(np.arange(len(stages)), asked)
