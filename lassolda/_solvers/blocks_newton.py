"""Newton's method for a sum of norms, on the rows that are not zero.

The Hessian of a norm c‖x‖ is (c/‖x‖)(I − uuᵀ). So the inverse of the penalty's
Hessian is D⁻¹ ⊗ I + WC⁻¹Wᵀ, with D and C diagonal and a column of W for each
norm. With M = AᵀA + D, which all d columns of B share, the step for a gradient g is

    M⁻¹(g + DWt),  where  (C + WᵀQW)·t = WᵀDM⁻¹g  and  Q = D − DM⁻¹D.

No matrix of order rows × d is formed.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.linalg import blas, lapack
from scipy.sparse.linalg import LinearOperator, cg

from .._types import Array
from .blocks_descent import Restricted, descend
from .faces import cluster_images
from .kernels import NOISE

Solve = Callable[[Array], Array]


def minimise(problem: Restricted, alpha: float, B: Array, tol: float) -> float:
    """Move B to a gap of `tol`, and return the rounding that `descend` reports.

    Sweeps of coordinate descent choose the support, and alternate with Newton steps
    on it. Both lower the objective.
    """
    residual = np.empty_like(problem.target)
    sweeps, face, before, least, stalls = _patience(problem, B), None, np.inf, np.inf, 0
    for _ in range(500):
        error, noise, done = descend(problem, alpha, tol, sweeps, B, residual)
        stalls, least = (0, error) if error < least / 2 else (stalls + 1, least)
        # Where large coefficients cancel, a gradient within rounding may still be far
        # from the optimum, and Newton's method can still tell.
        patience = 0 if noise < 100 * NOISE * problem.scale else 3
        if done or (error <= noise and stalls >= patience):
            return noise
        if stalls > 8 and error <= 1e3 * noise:
            return error
        # Damping in step with the error tames the flat directions of dependent columns.
        damping = NOISE * max(error / noise, 0.01) / 2
        stale, short = error > before / 20, True
        # A sweep after a short step would only bring back the row that it dropped.
        while short and len(rows := np.flatnonzero(np.vecdot(B, B))):
            if face is None or stale or not np.array_equal(rows, face.rows):
                face = _Face(problem, alpha, rows)
            short = face.step(B, residual, damping)
        sweeps, before = 1, error
    raise ArithmeticError("Newton's method did not converge")


def _patience(problem: Restricted, B: Array) -> int:
    """How many sweeps cost half as much as Newton's method, up to about a second."""
    (m, n), d, s = problem.columns.shape, B.shape[1], np.count_nonzero(B[:, 0])
    order = min(s, n * d if problem.weights.any() else n)
    newton = 1e6 + s * order * max(order, n) / 2
    return 3 + int(min(newton / 2, 1e9) / (1 + m * d * (n + 50)))


class _Face:
    """The problem at one α on the support of B, where it is smooth."""

    def __init__(self, problem: Restricted, alpha: float, rows: Array) -> None:
        self.rows, self.blocks = rows, problem.blocks[rows]
        self.columns, self.squares = problem.columns[rows], problem.lengths[rows] ** 2
        self.a, self.mu = alpha * problem.weights[rows], alpha * problem.ridge
        self.b = alpha * problem.block_weights[self.blocks]
        self.grouped = bool(self.b.any())
        self.inverse: Solve | None = None

    def step(self, B: Array, residual: Array, damping: float) -> bool:
        """Improve B and (T − AB)ᵀ in place. Returns whether a zero cut the step short.

        The Hessian is factorised at the first step, and kept for later ones.
        """
        start = B[self.rows]
        squares = np.vecdot(start, start)
        sizes, totals = np.sqrt(squares), np.sqrt(self._by_block(squares))
        slopes = self.a / sizes + self.b / totals + self.mu
        gradient = self.columns @ residual.T
        while self.inverse is None:
            try:
                self.inverse = self._invert(start, sizes, totals, damping)
            except np.linalg.LinAlgError:
                if not damping < 1:
                    raise ArithmeticError("its Hessian is not finite") from None
                damping *= 100
        direction = self.inverse(gradient - slopes[:, None] * start)

        # How many times over the full step would take each row, or its block, to zero.
        outward = np.vecdot(start, direction)
        rates = (self.a > 0) * outward / -squares
        if self.grouped:
            rates = np.maximum(
                rates, (self.b > 0) * self._by_block(outward) / -(totals**2)
            )
        for rate in _trial_rates(rates):
            move = direction / rate
            dropped = rates >= rate
            move[dropped] = -start[dropped]
            end, image = start + move, move.T @ self.columns
            # The change of the objective, written so that nothing large cancels.
            growth, after = np.vecdot(move, start + end), np.vecdot(end, end)
            costs = self.a / (sizes + np.sqrt(after)) + self.mu / 2
            if self.grouped:
                costs += self.b / (totals + np.sqrt(self._by_block(after)))
            if costs @ growth + np.vdot(image, image) / 2 < np.vdot(gradient, move):
                B[self.rows] = end
                residual -= image
                return rate > 1 and bool(dropped.any())
        return False

    def _by_block(self, values: Array) -> Array:
        """For each row, the sum of the values in its block."""
        return np.bincount(self.blocks, values)[self.blocks] if self.grouped else values

    def _invert(self, B: Array, sizes: Array, totals: Array, damping: float) -> Solve:
        """The inverse of the Hessian plus damping·diag(AᵀA)."""
        A, U = self.columns, B / sizes[:, None]
        (s, n), d = A.shape, B.shape[1]
        # Solving on the side of the samples loses as many digits as D is small.
        flat = self.mu + self.squares * max(damping, 1e-12 * (s > n))
        block_curvature = self.b / totals
        row_curvature = self.a / sizes * (d > 1)  # an absolute value is straight
        radial = flat + block_curvature
        D = radial + row_curvature
        M = _Ridge(A, D)

        curved = np.flatnonzero(row_curvature)
        C = radial[curved] * (D[curved] / row_curvature[curved])
        if self.grouped:
            shares = sizes / totals * block_curvature / radial
            firsts = np.diff(self.blocks, prepend=-1).astype(bool) & (
                block_curvature > 0
            )
            groups = np.maximum(firsts.cumsum() - 1, 0)
            C = np.append(C, np.bincount(groups, shares * sizes / totals * flat))
            reply = _through_groups(M, U, C, curved, groups, shares)
        elif len(curved):
            reply = _through_rows(M, U, C, curved)
        else:
            return M.solve
        DU = D[:, None] * U
        return lambda g: M.solve(g + DU * reply(np.vecdot(DU, M.solve(g))[:, None]))


class _Factor:
    """The Cholesky factor of a symmetric matrix, overwritten, plus a diagonal."""

    def __init__(self, matrix: Array, diagonal: Array | float) -> None:
        np.einsum("ii->i", matrix)[:] += diagonal
        self.lower, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError

    def solve(self, values: Array) -> Array:
        return lapack.dpotrs(self.lower, values, lower=True)[0]


class _Ridge:
    """M = FFᵀ + diag(D), factorised on the smaller side of F."""

    def __init__(self, F: Array, D: Array) -> None:
        self.F, self.D, self.wide = F, D[:, None], len(F) > F.shape[1]
        if self.wide:
            scaled = F / np.sqrt(self.D)
            self.factor = _Factor(scaled.T @ scaled, 1.0)
        else:
            self.gram = F @ F.T
            self.factor = _Factor(self.gram.copy(), D)

    def solve(self, values: Array) -> Array:
        if not self.wide:
            return self.factor.solve(values)
        inner = self.factor.solve(self.F.T @ (values / self.D))
        return (values - self.F @ inner) / self.D

    def whiten(self, vectors: Array) -> Array:
        """vectors·L⁻ᵀ, for a wide M. With LLᵀ = I + FᵀD⁻¹F, Q = (FL⁻ᵀ)(FL⁻ᵀ)ᵀ."""
        return blas.dtrsm(1.0, self.factor.lower, vectors.T, lower=True).T

    def coupling(self) -> Array:
        """Q = D − DM⁻¹D, for an M that is not wide."""
        half = lapack.dtrtri(self.factor.lower, lower=True)[0]
        Q = half.T @ half
        Q *= self.D
        diagonal = np.vecdot(Q, self.gram)  # of DM⁻¹FFᵀ, in which nothing cancels
        Q *= -self.D.T
        np.fill_diagonal(Q, diagonal)
        return Q


def _through_groups(
    M: _Ridge, U: Array, C: Array, curved: Array, groups: Array, shares: Array
) -> Solve:
    """The map Sᵀ(C + WᵀQW)⁻¹S, where column k of W is U weighted by row k of S."""
    column = shares[:, None]

    def gather(values: Array) -> Array:
        sums = cluster_images(np.ascontiguousarray(values), column, groups)
        return np.concatenate([values[curved], sums]) if len(curved) else sums

    if M.wide:
        s, d = U.shape
        outer = gather((U[:, :, None] * M.F[:, None]).reshape(s, -1))
        half = M.whiten(outer.reshape(len(C) * d, -1)).reshape(len(C), -1)
        solve = _Ridge(half, C).solve
    else:
        solve = _Factor(gather(gather(M.coupling() * (U @ U.T)).T), C).solve

    def reply(values: Array) -> Array:
        found = solve(gather(values))
        full = column * found[len(curved) :][groups]
        full[curved] += found[: len(curved)]
        return full

    return reply


def _through_rows(M: _Ridge, U: Array, C: Array, curved: Array) -> Solve:
    """The same map where S only picks the `curved` rows, so WᵀQW = Q ∘ UUᵀ there."""
    V = U[curved]
    if not M.wide:
        solve = _Factor(
            M.coupling().take(curved, 0).take(curved, 1) * (V @ V.T), C
        ).solve
    else:
        half = M.whiten(M.F[curved])
        diagonal = C + np.vecdot(half, half)
        # A ridge makes solutions dense, but also this system well conditioned.
        if len(C) > 2 * half.shape[1] * V.shape[1] or np.mean(C / diagonal) > 0.25:
            solve = partial(_iterate, half, V, C, diagonal)
        else:
            schur = half @ half.T
            schur *= V @ V.T
            solve = _Factor(schur, C).solve

    def reply(values: Array) -> Array:
        full = np.zeros_like(values)
        full[curved] = solve(values[curved])
        return full

    return reply


def _iterate(half: Array, V: Array, C: Array, diagonal: Array, values: Array) -> Array:
    """Roughly (C + half·halfᵀ ∘ VVᵀ)⁻¹values, by conjugate gradients."""
    roots = np.sqrt(diagonal)

    def product(t: Array) -> Array:
        t = t / roots
        return (C * t + np.vecdot(half @ ((V.T * t) @ half).T, V)) / roots

    system = LinearOperator((len(C), len(C)), product, dtype=float)
    return (cg(system, values[:, 0] / roots, rtol=1e-3, maxiter=200)[0] / roots)[
        :, None
    ]


def _trial_rates(rates: Array) -> Iterator[float]:
    """Reciprocal step lengths: 1, then ever fewer rows taken to zero, then shorter."""
    yield 1.0
    crossing = -np.sort(-rates[rates > 1])
    count, rate = len(crossing), 1.0
    while count:
        rate = crossing[count - 1]
        yield rate
        count //= 2
    for halvings in range(1, 12):
        yield rate * 2**halvings
