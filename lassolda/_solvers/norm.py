"""Lasso-LDA under any norm, of which only the prox is known.

A short proximal step splits the ties and frees the zeros that should not hold, and a
descent on the resulting face finishes the job. Where that shows the norm to be curved,
or stalls, the semismooth Newton method takes over.
"""

import numpy as np

from .._data.base import Data
from .._penalties.norm import Norm, lengths
from .._types import Array
from .faces import EPSILON, Face
from .lagrangian import Restricted, proximal_points
from .screening import Screening
from .working_set import largest

# The most clusters that one descent is asked to merge.
_MERGERS = 1500


class NormSolver(Screening):
    """The solver for a `Norm`."""

    name = "proximal"

    @staticmethod
    def supports(data: Data, penalty: object) -> bool:
        return isinstance(penalty, Norm)

    def __init__(self, data: Data, penalty: Norm, start: Array | None = None) -> None:
        super().__init__(data, start)
        self.norm, self.usable = penalty, data.shape[1]
        self.free, self.free_coefs = penalty.unpenalised(data)
        self.is_curved = penalty.is_spectral
        # The rows outside the set without which the last solve could not go on.
        self.needed = np.empty(0, dtype=int)

    def _level(self, alpha: float) -> float:
        return self.norm.dual_norm(self.gradient)

    def _screen(self, held: Array, alphas: Array) -> Array:
        p = self.usable
        if self.is_curved or self.norm.null_space(p).size or not alphas[-1]:
            return np.arange(p)
        chosen = np.zeros(p, dtype=bool)
        chosen[held] = chosen[self.needed] = True
        chosen[largest(lengths(self.gradient) * ~chosen, 32)] = True
        # Add the rows that a long proximal step moves, at ever lower α while few do.
        step = 10 / (self.data.deviations.max() or 1) ** 2
        V, room = self.point.dense(0, p) + step * self.gradient, 2 * chosen.sum() + 256
        for i, alpha in enumerate(alphas[0] * 0.9 ** np.arange(10)):
            moved = chosen | (lengths(self.norm.prox(V, step * alpha)) > 0)
            if i and moved.sum() > room:
                break
            chosen = moved
        return np.flatnonzero(chosen) if 2 * chosen.sum() < p else np.arange(p)

    def _solve(self, alphas: Array, values: Array, known: int, tol: float) -> int:
        problem, basis = self._pose()
        B = values[max(known - 1, 0)]
        B, self.needed = B if basis is None else basis.T @ B, self.needed[:0]
        for i in range(known, len(alphas)):
            if not alphas[i]:
                values[i] = self.columns.least_squares()
                continue
            B = self._minimise(problem, alphas[i], B, tol * self.null / 2)
            values[i] = B if basis is None else basis @ B
            if self.free.size:
                (residual,) = self.columns.residuals(values[[i]])
                values[i] += self.free_coefs @ (self.free.T @ residual)
            if len(self.needed):
                return i + 1
        return len(alphas)

    def _is_optimal(self, alphas: Array, G: Array, tol: float) -> Array:
        features, optimal = self.columns.features, np.zeros(len(alphas), dtype=bool)
        for i in range(len(alphas) - bool(len(self.needed))):
            level = self.norm.dual_norm(G[i]) / (1 + tol / 4)
            inside = np.zeros_like(G[i])
            inside[features] = G[i, features]
            if level > alphas[i] and level > self.norm.dual_norm(inside):
                break
            optimal[i] = True
        return optimal

    def _pose(self) -> tuple[Restricted, Array | None]:
        """The problem on the set, and the basis in which its variable is written."""
        features, (columns, target) = self.columns.features, self.columns.reduced
        null_space = self.norm.null_space(self.usable)
        if null_space.size:
            # What costs nothing is fitted apart, and new rows of A hold it at zero.
            A, T, free = self.columns.matrix, self.data.target, self.free
            anchors = np.linalg.qr(null_space)[0] * self.data.deviations.max()
            columns = np.ascontiguousarray(np.c_[(A - free @ (free.T @ A)).T, anchors])
            target = np.pad(
                (T - free @ (free.T @ T)).T, [(0, 0), (0, anchors.shape[1])]
            )
        if not self.norm.is_spectral or len(columns) <= columns.shape[1]:
            return Restricted(self.norm, columns, target.T, features, self.usable), None
        # The solution lies in the span of A's rows.
        basis, columns = np.linalg.qr(columns)
        basis[self.data.deviations == 0] = 0
        rank = len(columns)
        return Restricted(self.norm, columns, target.T, np.arange(rank), rank), basis

    def _minimise(
        self, problem: Restricted, alpha: float, B: Array, tol: float
    ) -> Array:
        """A point with a gap of `tol`, or the best that rounding allows."""
        gap = np.inf
        if not B.any() and problem.gap(alpha, B)[0] <= tol:
            return B
        if not self.is_curved:
            B, gap = self._descend(problem, alpha, B, tol)
        if gap <= max(2 * tol, problem.rounding) or len(self.needed):
            return B
        if len(B) < problem.p:
            self.needed = np.arange(problem.p)
            return B
        return proximal_points(problem, alpha, B, tol)

    def _descend(
        self, problem: Restricted, alpha: float, B: Array, tol: float
    ) -> tuple[Array, float]:
        """Alternate proximal steps and faces. Returns the best point and its gap."""
        # Scaled to the new α, the first gradient leaves the old face as it is.
        G = problem.columns @ problem.shrunk_residual(alpha, B)
        best, least, lowest, stalls = B, np.inf, np.inf, 0
        while least > tol and stalls < problem.patience(least, 10):
            V, X, step = _short_step(problem, alpha, B, G)
            rows, linked = self.norm.face(X)
            slots = problem.slots[rows]
            self.needed = rows[slots < 0]
            # A corner of a polyhedral norm has at most n·d distinct lengths.
            surplus = len(np.unique(lengths(X[rows]))) - problem.target.size
            if len(self.needed) or surplus > _MERGERS:
                break
            B, cost, is_full = X[problem.rows], 0.0, True
            if len(rows):
                W = (V[rows] - X[rows]) * (alpha / step)
                residual = problem.residual(B)
                face = Face(problem.columns[slots], X[rows], W, linked, residual)
                B[slots], cost, is_full = face.search(8 * EPSILON * self.null)
            gap, objective, true_cost, G = problem.gap(alpha, B)
            self.is_curved = abs(cost - true_cost) > 1e-9 * objective
            if self.is_curved:
                break
            falls = is_full and objective < lowest - 8 * EPSILON * self.null
            stalls = 0 if falls or gap < least / 2 else stalls + 1
            lowest = min(lowest, objective)
            if gap < least:
                best, least = B, gap
        self.norm.check(V, step)
        return best, least


def _short_step(
    problem: Restricted, alpha: float, B: Array, G: Array
) -> tuple[Array, Array, float]:
    """V, X = prox(V, step) and the step, where X is a proximal gradient step from B.

    V is moved far out along V − X, so that this subgradient has all its digits.
    """
    rate = 1 / (problem.lengths @ problem.lengths or 1)
    V = problem.padded(B + rate * G)
    X = problem.norm.prox(V, rate * alpha)
    stretch = max(np.abs(B).max() / (np.abs(V - X).max() or np.inf), 1)
    V, step = X + stretch * (V - X), stretch * rate * alpha
    return V, problem.norm.prox(V, step), step
