"""Li, Sun and Toh's semismooth Newton method, for a norm of which the prox is known.

A proximal point step of length σ from B₀ goes to B(u) = prox(B₀ + σAᵀu, σα), where
the residual u solves u − T + A·B(u) = 0. That is the gradient of a smooth, strongly
convex function of only n·d variables, so Newton's method finds it. Every iterate is
an output of the prox, and has its zeros and ties literally.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from .._penalties.norm import Norm, lengths
from .._types import Array
from .faces import EPSILON, cluster_images, factor

Operator = Callable[[Array], Array]


class Restricted:
    """min ‖T − AB‖²/2 + α·P(B), where B is zero but on some of its p rows.

    Attributes
    ----------
    columns : ndarray of shape (s, n)
        Aᵀ on those rows.
    target : ndarray of shape (n, d)
    slots : ndarray of int, of shape (p,)
        Each row's place among them, or −1.
    rounding : float
        A gap that may be all that float64 allows.
    """

    def __init__(
        self, norm: Norm, columns: Array, target: Array, rows: Array, p: int
    ) -> None:
        self.norm, self.columns, self.target = norm, columns, target
        self.rows, self.p, self.lengths = rows, p, lengths(columns)
        self.slots = np.full(p, -1)
        self.slots[rows] = np.arange(len(rows))
        self.rounding = 1e3 * EPSILON * float(np.vdot(target, target))

    def patience(self, gap: float, usual: int) -> int:
        """For how many rounds a gap may fail to halve before it is taken as final."""
        return 3 if gap <= self.rounding else usual

    def padded(self, values: Array) -> Array:
        """The values on all p rows."""
        if len(values) == self.p:
            return values
        full = np.zeros((self.p, values.shape[1]))
        full[self.rows] = values
        return full

    def residual(self, B: Array) -> Array:
        return self.target - self.columns.T @ B

    def shrunk_residual(self, alpha: float, B: Array) -> Array:
        """The residual, scaled so that a step at α leaves the last α's B in place."""
        residual = self.residual(B)
        level = self.norm.dual_norm(self.padded(self.columns @ residual))
        return residual * (alpha / level) if level > alpha and B.any() else residual

    def gap(self, alpha: float, B: Array) -> tuple[float, float, float, Array]:
        """The duality gap, the objective, α·P(B) and Aᵀ(T − AB)."""
        residual = self.residual(B)
        G, fit = self.columns @ residual, float(np.vdot(residual, residual)) / 2
        level = self.norm.dual_norm(self.padded(G))
        scale = alpha / level if level > alpha else 1
        cost = alpha * self.norm.value(self.padded(B))
        return (
            (1 - scale) ** 2 * fit + cost - scale * float(np.vdot(G, B)),
            fit + cost,
            cost,
            G,
        )


def proximal_points(problem: Restricted, alpha: float, B: Array, tol: float) -> Array:
    """A point with a gap of `tol`, or the best one met, for a problem on all rows."""
    shortest = 1 / (problem.lengths.max() or 1) ** 2
    least, u = problem.gap(alpha, B)[0], problem.shrunk_residual(alpha, B)
    sigma, best, stalls = 10 * shortest, B, 0
    while least > tol and stalls < problem.patience(least, 25):
        point = _Step(problem, B, u, sigma, alpha)
        count = point.settle()
        gap = problem.gap(alpha, point.X)[0]
        stalls = 0 if gap < least / 2 else stalls + 1
        if gap < least:
            best, least = point.X, gap
        # Long steps converge fast, and short ones take away their rounding.
        if _norm(point.X - B) < 100 * point.noise or count > 30:
            sigma = max(sigma / 30, shortest)
        elif count <= 6:
            sigma *= 10
        B, u = point.X, point.u
        if stalls or least <= tol:
            problem.norm.check(point.V, point.step)
    return best


class _Step:
    """The search for one proximal point: X = prox(V), and the error of u."""

    def __init__(
        self, problem: Restricted, B: Array, u: Array, sigma: float, alpha: float
    ) -> None:
        self.problem, self.B, self.sigma, self.step = problem, B, sigma, sigma * alpha
        self._move_to(u, B + sigma * (problem.columns @ u))

    def settle(self) -> int:
        """Take Newton steps until the error is small beside X − B; say how many."""
        problem = self.problem
        self.noise = EPSILON * _norm(self.V[self.X != 0])
        floor = 4 * (
            self.noise * problem.lengths.max() + EPSILON * _norm(problem.target)
        )
        for count in range(1, 41):
            u, V, du = self.u, self.V, -self._newton()
            dV = problem.columns @ (self.sigma * du)
            # The function is convex, so a secant search on its slope finds a fall.
            first = float(np.vdot(self.error, du))
            low, high, t = (0.0, first), (1.0, 0.0), 1.0
            for _ in range(20):
                self._move_to(u + t * du, V + t * dV)
                if _norm(self.error) <= floor:
                    return count
                slope = float(np.vdot(self.error, du))
                if slope <= -first / 10 and (t == 1 or slope >= first / 2):
                    break
                low, high = ((t, slope), high) if slope < 0 else (low, (t, slope))
                share = min(max(low[1] / (low[1] - high[1] or 1), 0.2), 0.8)
                t = low[0] + share * (high[0] - low[0])
            else:
                return 40
            if _norm(self.error) <= 0.3 * _norm(self.X - self.B) / math.sqrt(
                self.sigma
            ):
                break
        return count

    def _move_to(self, u: Array, V: Array) -> None:
        self.u, self.V, self.X = u, V, self.problem.norm.prox(V, self.step)
        self.error = u - self.problem.residual(self.X)

    def _newton(self) -> Array:
        """(I + σAJAᵀ)⁻¹·error, where J is the Jacobian of the prox."""
        norm, V, X = self.problem.norm, self.V, self.X
        rows = np.flatnonzero(lengths(X) > 0)
        if not len(rows):
            return self.error
        columns = self.problem.columns
        if len(rows) < len(X):
            columns = columns[rows]
        if norm.jacobian:
            M = norm.jacobian(columns, V[rows], self.step)
            return _inverse(M.T @ M, self.sigma)(self.error)
        reach = 1e-8 * math.sqrt(_norm(V[rows]) * _norm(X[rows]))

        def product(du: Array) -> Array:
            dV, near = columns @ du, V.copy()
            h = reach / (_norm(dV) or 1)
            near[rows] += h * dV
            dX = (norm.prox(near, self.step) - X)[rows] / h
            return du + self.sigma * (columns.T @ dX)

        solve = _inverse(_as_groups(columns, V[rows], X[rows]), self.sigma)
        return _conjugate_gradients(product, solve, self.error)


def _as_groups(columns: Array, V: Array, X: Array) -> Array:
    """A guess at AJAᵀ: that rows which shrink alike lie in one Euclidean norm."""
    sizes = lengths(X)
    kept = sizes / np.maximum(lengths(V), sizes)
    order = kept.argsort()
    groups = np.empty_like(order)
    groups[order] = np.append(0, np.diff(kept[order]) > 1e-9 * kept[order][1:]).cumsum()
    shares = np.sqrt((1 - kept) / np.bincount(groups, sizes**2)[groups])
    radial = cluster_images(columns, X * shares[:, None], groups)
    whole = columns * np.sqrt(kept)[:, None]
    return np.kron(whole.T @ whole, np.eye(X.shape[1])) + radial.T @ radial


def _inverse(gram: Array, sigma: float) -> Operator:
    """(I + σ·gram)⁻¹."""
    lower = factor(gram, 1 / sigma)
    return lambda v: lapack.dpotrs(lower, v.ravel() / sigma, True)[0].reshape(v.shape)


def _conjugate_gradients(product: Operator, solve: Operator, right: Array) -> Array:
    """A rough solution of product(x) = right, with `solve` as the preconditioner."""
    x, residual, direction = np.zeros_like(right), right, solve(right)
    first = size = np.vdot(right, direction)
    for _ in range(right.size):
        if not size > 1e-4 * first:
            break
        image = product(direction)
        # The operator is at least the identity, whatever a finite difference says.
        length = size / max(np.vdot(direction, image), np.vdot(direction, direction))
        x, residual = x + length * direction, residual - length * image
        guess, last = solve(residual), size
        size = np.vdot(residual, guess)
        direction = guess + size / last * direction
    return x if np.vdot(x, right) > 0 else solve(right)


def _norm(values: Array) -> float:
    return math.sqrt(np.vdot(values, values))
