"""Descent on the face of a norm: the points with the same zeros and ties.

On a face, a polyhedral norm of the row norms is linear in the length z that each
cluster of tied rows shares. So the objective is a quadratic in z. The walk to its
minimum merges clusters that meet, and drops those that reach zero.

With more than two classes a row may also turn. Its norm is curved in those directions,
and eliminating them from Newton's equations leaves the same quadratic in a new metric.
"""

import numpy as np
from numba import uintp
from scipy.linalg import blas, lapack

from .._data.jit import kernel
from .._penalties.norm import lengths
from .._types import Array

EPSILON = np.finfo(float).eps
_TINY = 1e-200  # keeps a column of zeros from dividing by zero


class Face:
    """Newton's step from X, on the rows where it is not zero.

    Parameters
    ----------
    columns : ndarray of shape (s, n)
        Aᵀ, in an order in which only consecutive rows can tie.
    X, W : ndarray of shape (s, d)
        The point, and a subgradient there of α·P.
    linked : ndarray of bool, of shape (s − 1,)
        Whether P has a kink where a row's length meets that of the next.
    residual : ndarray of shape (n, d)
    """

    def __init__(
        self, columns: Array, X: Array, W: Array, linked: Array, residual: Array
    ) -> None:
        self.columns, self.residual, self.X, sizes = columns, residual, X, lengths(X)
        self.directions = U = X / sizes[:, None]
        self.slopes = np.vecdot(W, U)
        tied = linked & (np.abs(sizes[1:] - sizes[:-1]) <= 8 * EPSILON * sizes[1:])
        starts = np.flatnonzero(np.append(True, ~tied))
        self.clusters, self.start = np.append(0, (~tied).cumsum()), sizes[starts]
        M, r = cluster_images(columns, U, self.clusters), residual.ravel()
        can_turn = X.shape[1] > 1
        if can_turn:
            floor = 1e-10 * lengths(columns) ** 2 + _TINY
            curvatures = np.maximum(self.slopes / sizes, floor)
            metric = _metric(columns / np.sqrt(curvatures)[:, None], U)
            M = blas.dtrsm(1.0, metric, M.T, lower=True).T
            r = blas.dtrsv(metric, r, lower=True)
        gram = M @ M.T
        upper = factor(gram, _TINY).T
        descent = M @ r - np.add.reduceat(self.slopes, starts)
        self.end = _walk(upper, descent, self.start, linked[starts[1:] - 1])
        self.turns = 0 * U
        if can_turn:
            r = blas.dtrsv(metric, r - (self.end - self.start) @ M, lower=True, trans=1)
            G = columns @ r.reshape(residual.shape)
            across = G - U * np.vecdot(G, U)[:, None]
            self.turns = across / (curvatures * sizes)[:, None]

    def search(self, noise: float) -> tuple[Array, float, bool]:
        """A lower point, α·P there if P is linear, and whether the step was full."""
        before = self.slopes @ self.start[self.clusters]
        for share in 0.5 ** np.arange(20):
            sizes = (share * self.end + (1 - share) * self.start)[self.clusters]
            U = self.directions + share * self.turns
            B, cost = U * (sizes / lengths(U))[:, None] + 0.0, self.slopes @ sizes
            image = self.columns.T @ (B - self.X)
            if cost - before <= np.vdot(image, self.residual - image / 2) + noise:
                break
        return B, float(cost), bool(share == 1)


def _metric(columns: Array, U: Array) -> Array:
    """The Cholesky factor of I + Σⱼ aⱼaⱼᵀ ⊗ (I − uⱼuⱼᵀ), over the columns aⱼ."""
    along = cluster_images(columns, U, np.arange(len(U)))
    return factor(np.kron(columns.T @ columns, np.eye(U.shape[1])) - along.T @ along, 1)


def factor(matrix: Array, ridge: float) -> Array:
    """The lower Cholesky factor of a Gram matrix, overwritten, plus a ridge."""
    diagonal = np.einsum("ii->i", matrix)
    diagonal += ridge + 4 * len(matrix) * EPSILON * np.abs(diagonal)
    lower, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise ArithmeticError("its Hessian is lost in rounding")
    return lower


@kernel
def cluster_images(columns: Array, B: Array, clusters: Array) -> Array:
    """A times each cluster's rows of B, of shape (clusters, n·d)."""
    n, d = columns.shape[1], B.shape[1]
    images = np.zeros((clusters.max() + 1, n * d))
    for j in range(len(clusters)):
        image = images[clusters[j]]
        for c in range(d):
            for i in range(n):
                image[uintp(i * d + c)] += B[j, c] * columns[j, i]
    return images


@kernel
def _walk(upper: Array, descent: Array, start: Array, linked: Array) -> Array:
    """Where z ends, if it heads for the minimum and keeps each equality that it meets.

    The Hessian is RᵀR for R = `upper`. In the coordinates Rz, a new equality only
    projects the rest of the step, so nothing is factorised again.
    """
    k = len(start)
    z, rest = start.copy(), _solve_lower(upper, descent.copy())
    merged, dropped = np.zeros(k, np.bool_), np.zeros(k, np.bool_)
    normals = np.zeros((k, k))
    for count in range(k):
        step = rest.copy()
        for i in range(k - 1, -1, -1):
            total = 0.0
            for j in range(uintp(i + 1), uintp(k)):
                total += upper[i, j] * step[j]
            step[i] = (step[i] - total) / upper[i, i]
        _impose(step, merged, dropped)
        share, first, is_merge = 1.0, -1, False
        for i in range(k):
            if step[i] < 0 and z[i] < -share * step[i]:
                share, first, is_merge = z[i] / -step[i], i, False
            if i < k - 1 and linked[i]:
                sign = 1.0 if start[i] > start[i + 1] else -1.0
                room, rate = sign * (z[i] - z[i + 1]), sign * (step[i + 1] - step[i])
                if rate > 0 and room < share * rate:
                    share, first, is_merge = room / rate, i, True
        share = max(share, 0.0)
        for i in range(k):
            z[i] += share * step[i]
        if first < 0:
            break
        normal = normals[count]
        normal[first] = 1.0
        if is_merge:
            merged[first], normal[first + 1] = True, -1.0
        else:
            dropped[first] = True
        _impose(z, merged, dropped)
        _solve_lower(upper, normal)
        for i in range(2 * count):  # Gram–Schmidt needs a second pass
            _project(normal, normals[i % count], 1.0)
        _project(rest, normal, 1 - share)
    for i in range(k):
        z[i] = max(z[i], 0.0)
    return z


@kernel
def _project(values: Array, normal: Array, scale: float) -> None:
    """Take away the part of the values along `normal`, and scale what is left."""
    product = square = 0.0
    for i in range(uintp(len(values))):
        product += values[i] * normal[i]
        square += normal[i] * normal[i]
    for i in range(uintp(len(values))):
        values[i] = scale * (values[i] - product / square * normal[i])


@kernel
def _solve_lower(upper: Array, values: Array) -> Array:
    """R⁻ᵀ·values, in place."""
    for i in range(len(values)):
        values[i] = value = values[i] / upper[i, i]
        if value:
            for j in range(uintp(i + 1), uintp(len(values))):
                values[j] -= value * upper[i, j]
    return values


@kernel
def _impose(values: Array, merged: Array, dropped: Array) -> None:
    """Make merged neighbours literally equal, and zero if one of them is dropped."""
    for i in range(len(values) - 2, -1, -1):
        dropped[i] |= merged[i] and dropped[i + 1]
    for i in range(len(values)):
        if i and merged[i - 1]:
            values[i] = values[i - 1]
        elif dropped[i]:
            values[i] = 0.0
