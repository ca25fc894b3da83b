"""A sum of norms on a few columns, and block coordinate descent on it."""

from typing import NamedTuple

import numpy as np
from numba import uintp

from .._data.jit import kernel
from .._types import Array
from .kernels import NOISE


class Restricted(NamedTuple):
    """min ‖T − AB‖²/2 + α·(Σⱼ aⱼ‖Bⱼ‖ + Σ_g b_g‖B_g‖ + μ‖B‖²/2), on m columns.

    Attributes
    ----------
    columns : ndarray of shape (m, n)
        Aᵀ.
    target : ndarray of shape (d, n)
        Tᵀ.
    scale : float
        ‖T‖, with any part that no column reaches.
    lengths, curvatures : ndarray of shape (m,)
        The norms of the columns, all positive, and their `majorants`.
    weights : ndarray of shape (m,)
        a, all finite.
    blocks : ndarray of int, of shape (m,)
        Each row's block g, ascending from 0.
    starts : ndarray of int
        Each block's first row, and then m.
    block_weights : ndarray
        b. It is positive, or else the block is a single row.
    ridge : float
        μ.
    """

    columns: Array
    target: Array
    scale: float
    lengths: Array
    curvatures: Array
    weights: Array
    blocks: Array
    starts: Array
    block_weights: Array
    ridge: float


@kernel
def majorants(columns: Array, lengths: Array, starts: Array) -> Array:
    """A diagonal that bounds each block of AᵀA from above, by Gershgorin's discs."""
    bounds = lengths.copy()
    for g in range(len(starts) - 1):
        first, end = starts[g], starts[g + 1]
        for j in range(first, end):
            bounds[j] = lengths[j] * lengths[j]
            if end - first > 256:  # the trace is a bound too, and costs nothing
                bounds[j] *= end - first
                continue
            for i in range(first, j):
                product = 0.0
                for k in range(uintp(columns.shape[1])):
                    product += columns[i, k] * columns[j, k]
                bounds[i] += abs(product) * lengths[i] / lengths[j]
                bounds[j] += abs(product) * lengths[j] / lengths[i]
    return bounds


@kernel
def descend(
    problem: Restricted,
    alpha: float,
    tol: float,
    budget: int,
    B: Array,
    residual: Array,
) -> tuple[float, float, bool]:
    """Sweep the blocks, changing B and setting `residual` to (T − AB)ᵀ.

    It stops at a gap and a violation of `tol`, or once the sweeps in its `budget`
    will not get there. Returns the largest error of a gradient and its rounding, both
    over the column's length, and whether `tol` is met.
    """
    (m, d), n, squares = B.shape, uintp(residual.shape[1]), 0.0
    for c in range(d):
        for k in range(n):
            residual[c, k] = problem.target[c, k]
    for j in range(m):
        for c in range(d):
            value = B[j, c]
            if value:
                squares += (problem.lengths[j] * value) ** 2
                for k in range(n):
                    residual[c, k] -= value * problem.columns[j, k]
    noise = NOISE * (4 * problem.scale + np.sqrt(squares))
    live = np.ones(len(problem.block_weights), np.bool_)
    G, excess = np.empty((m, d)), np.empty(m)
    done, before = 0, np.inf
    while True:
        for _ in range(2 if done else 1):
            _sweep(problem, alpha, noise, live, B, residual, G, excess)
            done += 1
        error, gap = _audit(problem, alpha, noise, live, B, residual, G, excess)
        shortfall = min(gap / tol, error / noise)
        forecast = shortfall * (shortfall / before) ** ((budget - done) / 2)
        # Even sweeps that will not get there find the support for Newton's method.
        is_slow = forecast > 1 and 4 * done > budget
        if not shortfall > 1 or done >= budget or is_slow:
            return error, noise, gap <= tol
        before = shortfall


@kernel
def _sweep(
    problem: Restricted,
    alpha: float,
    noise: float,
    live: Array,
    B: Array,
    residual: Array,
    V: Array,
    excess: Array,
) -> None:
    """Take a proximal step on each live block in turn."""
    columns, _, _, lengths, curvatures, weights, _, starts, block_weights, ridge = (
        problem
    )
    d, n, mu = B.shape[1], uintp(columns.shape[1]), alpha * ridge
    for g in range(len(block_weights)):
        if not live[g]:
            continue
        first, end, b = starts[g], starts[g + 1], alpha * block_weights[g]
        clear = 0.0
        for j in range(first, end):
            square = 0.0
            for c in range(d):
                product = 0.0
                for k in range(n):
                    product += columns[j, k] * residual[c, k]
                V[j, c] = product = product + curvatures[j] * B[j, c]
                square += product * product
            excess[j] = np.sqrt(square) - alpha * weights[j]
            # A tie that only rounding breaks stays at zero.
            margin = excess[j] - noise / 4 * lengths[j]
            if margin > 0:
                clear += margin * margin
                for c in range(d):
                    V[j, c] *= excess[j] / np.sqrt(square)
            else:
                excess[j] = 0.0
        enters, shrink = clear > b * b, mu
        live[g] = enters
        if enters and b > 0:
            shrink += b / _block_norm(excess, curvatures, first, end, mu, b)
        for j in range(first, end):
            scale = 1 / (curvatures[j] + shrink) if enters and excess[j] else 0.0
            for c in range(d):
                step = scale * V[j, c] - B[j, c]
                if step:
                    B[j, c] = scale * V[j, c] if scale else 0.0
                    for k in range(n):
                        residual[c, k] -= step * columns[j, k]


@kernel
def _audit(
    problem: Restricted,
    alpha: float,
    noise: float,
    live: Array,
    B: Array,
    residual: Array,
    G: Array,
    sizes: Array,
) -> tuple[float, float]:
    """The worst error of a gradient, and the larger of the gap and the violation.

    It marks as live the blocks that are not zero, or should not be.
    """
    columns, _, scale, lengths, _, weights, _, starts, block_weights, ridge = problem
    d, n, mu = B.shape[1], uintp(columns.shape[1]), alpha * ridge
    worst = cost = inner = conjugate = 0.0
    factor = 1.0  # by which the residual must shrink to be a dual point
    for g in range(len(block_weights)):
        first, end, b = starts[g], starts[g + 1], alpha * block_weights[g]
        total = over = 0.0
        for j in range(first, end):
            square = size = 0.0
            for c in range(d):
                product = 0.0
                for k in range(n):
                    product += columns[j, k] * residual[c, k]
                G[j, c], inner = product, inner + product * B[j, c]
                square, size = square + product**2, size + B[j, c] ** 2
            total, sizes[j] = total + size, np.sqrt(size)
            over += (
                max(np.sqrt(square) - alpha * weights[j] - noise * lengths[j], 0) ** 2
            )
        total, over = np.sqrt(total), np.sqrt(over)
        live[g] = total > 0 or over > b
        if not live[g]:
            continue
        cost += b * total + mu / 2 * total**2
        share = min(b / over, 1.0) if b else 0.0
        conjugate += max(over - b, 0) ** 2
        for j in range(first, end):
            a, square, error = alpha * weights[j], 0.0, 0.0
            slope = mu + (a / sizes[j] + b / total) if sizes[j] else 0.0
            for c in range(d):
                square += G[j, c] ** 2
                error += (G[j, c] - slope * B[j, c]) ** 2
            length, error = np.sqrt(square) - noise * lengths[j], np.sqrt(error)
            if not sizes[j]:
                error = (error - a) * (1 if total else 1 - share)
            if length > a:
                factor = min(factor, (a + share * (length - a)) / length)
            worst, cost = max(worst, error / lengths[j]), cost + a * sizes[j]
    misfit = 0.0
    for value in residual.flat:
        misfit += value * value
    gap = (1 - factor) ** 2 * misfit / 2 + cost - factor * inner
    if mu:
        gap = cost + conjugate / (2 * mu) - inner
    return worst, max(2 * gap / scale**2, worst / scale)


@kernel
def _block_norm(
    excess: Array, curvatures: Array, first: int, end: int, mu: float, b: float
) -> float:
    """The root t of φ(t) = Σⱼ (excessⱼ / ((curvatureⱼ + μ)t + b))² = 1.

    1/√φ is concave and nearly linear, so Newton's method climbs to it from below.
    """
    t = 0.0
    for j in range(first, end):
        t = max(t, (excess[j] - b) / (curvatures[j] + mu))
    for _ in range(100):
        phi = slope = 0.0
        for j in range(first, end):
            inverse = 1 / ((curvatures[j] + mu) * t + b)
            term = excess[j] * inverse * excess[j] * inverse
            phi += term
            slope += term * inverse * (curvatures[j] + mu)
        step = phi * (np.sqrt(phi) - 1) / slope
        t += step
        if abs(phi - 1) < 1e-9:
            break
    return t
