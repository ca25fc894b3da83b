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
        (s, n), d, sizes = columns.shape, X.shape[1], lengths(X)
        self.directions = U = X / sizes[:, None]
        self.slopes = np.einsum("sd,sd->s", W, U)
        tied = linked & (np.abs(sizes[1:] - sizes[:-1]) <= 8 * EPSILON * sizes[1:])
        starts = np.flatnonzero(np.append(True, ~tied))
        self.clusters, self.start = np.append(0, (~tied).cumsum()), sizes[starts]
        M, r = cluster_images(columns, U, self.clusters), residual.ravel()
        if d > 1:
            ease = sizes / np.maximum(
                self.slopes, 1e-10 * sizes * lengths(columns) ** 2 + 1e-300
            )
            roots = np.sqrt(ease)[:, None]
            whole, along = (
                columns * roots,
                cluster_images(columns, U * roots, np.arange(s)),
            )
            metric = factor(np.kron(whole.T @ whole, np.eye(d)) - along.T @ along, 1.0)
            M, r = (
                blas.dtrsm(1.0, metric, M.T, lower=True).T,
                blas.dtrsv(metric, r, lower=True),
            )
        gram = M @ M.T
        upper = factor(gram, EPSILON * gram.diagonal().min() + 1e-300).T
        descent = M @ r - np.add.reduceat(self.slopes, starts)
        self.end = _walk(upper, descent, self.start, linked[starts[1:] - 1])
        self.turns = 0 * U
        if d > 1:
            r = blas.dtrsv(metric, r - (self.end - self.start) @ M, lower=True, trans=1)
            G = columns @ r.reshape(n, d)
            across = G - U * np.einsum("sd,sd->s", G, U)[:, None]
            self.turns = across * (ease / sizes)[:, None]

    def at(self, share: float) -> tuple[Array, float]:
        """The point after this share of the step, and α·P there if P is linear."""
        sizes = (share * self.end + (1 - share) * self.start)[self.clusters]
        U = self.directions + share * self.turns
        return U * (sizes / lengths(U))[:, None] + 0.0, float(self.slopes @ sizes)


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
    images = np.zeros((clusters.max() + 1, d, n))
    for j, cluster in enumerate(clusters):
        for c in range(d):
            for i in range(uintp(n)):
                images[cluster, c, i] += B[j, c] * columns[j, i]
    return np.ascontiguousarray(images.transpose(0, 2, 1)).reshape(-1, n * d)


@kernel
def _walk(upper: Array, descent: Array, start: Array, linked: Array) -> Array:
    """Where z ends, if it heads for the minimum and keeps each equality that it meets.

    The Hessian is RᵀR for R = `upper`. In the coordinates Rz, a new equality only
    projects the rest of the step, so nothing is factorised again.
    """
    k = len(start)
    z, rest = start.copy(), _solve_lower(upper, descent.copy())
    merged, dropped = np.zeros(k, np.bool_), np.zeros(k, np.bool_)
    signs, normals = np.sign(z[:-1] - z[1:]), np.empty((k, k))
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
                room, rate = (
                    signs[i] * (z[i] - z[i + 1]),
                    signs[i] * (step[i + 1] - step[i]),
                )
                if rate > 0 and room < share * rate:
                    share, first, is_merge = room / rate, i, True
        share = max(share, 0.0)
        z += share * step
        if first < 0:
            break
        normal = np.zeros(k)
        normal[first] = 1.0
        if is_merge:
            merged[first], normal[first + 1] = True, -1.0
        else:
            dropped[first] = True
        _impose(z, merged, dropped)
        _solve_lower(upper, normal)
        for _ in range(2):
            normal -= (normals[:count] @ normal) @ normals[:count]
        normals[count] = normal = normal / np.sqrt(normal @ normal)
        rest = (1 - share) * (rest - (rest @ normal) * normal)
    return np.maximum(z, 0.0)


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
