"""A sum of norms on a few columns, and block coordinate descent on it."""

from typing import NamedTuple

import numpy as np
from numba import uintp

from .._types import Array
from .kernels import kernel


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
    noise: float,
    sweeps: int,
    B: Array,
    residual: Array,
    pulls: Array,
    excess: Array,
) -> float:
    """Take proximal steps on the blocks in turn, changing B and (T − AB)ᵀ in place.

    Returns the largest change of a gradient in the last sweep, over its column's
    length. Stops once that is within `noise`, or will not be within `sweeps`.
    `pulls` and `excess` are work space, shaped like B and like a column of it.
    """
    columns, _, _, lengths, curvatures, weights, _, starts, block_weights, ridge = (
        problem
    )
    d, n, mu = B.shape[1], uintp(columns.shape[1]), alpha * ridge
    change = np.inf
    for sweep in range(sweeps):
        before, change = change, 0.0
        for g in range(len(block_weights)):
            first, end, b = starts[g], starts[g + 1], alpha * block_weights[g]
            clear = 0.0
            for j in range(first, end):
                square = 0.0
                for c in range(d):
                    pull = 0.0
                    for k in range(n):
                        pull += columns[j, k] * residual[c, k]
                    pulls[j, c] = pull = pull + curvatures[j] * B[j, c]
                    square += pull * pull
                excess[j] = np.sqrt(square) - alpha * weights[j]
                # A tie that only rounding breaks stays at zero.
                margin = excess[j] - noise / 4 * lengths[j]
                if margin > 0:
                    clear += margin * margin
                    for c in range(d):
                        pulls[j, c] *= excess[j] / np.sqrt(square)
                else:
                    excess[j] = 0.0
            enters, shrink = clear > b * b, mu
            if enters and b > 0:
                shrink += b / _block_norm(excess, curvatures, first, end, mu, b)
            for j in range(first, end):
                scale = 1 / (curvatures[j] + shrink) if enters and excess[j] else 0.0
                for c in range(d):
                    step = scale * pulls[j, c] - B[j, c]
                    if step:
                        B[j, c] = scale * pulls[j, c] if scale else 0.0
                        change = max(change, abs(step) * curvatures[j] / lengths[j])
                        for k in range(n):
                            residual[c, k] -= step * columns[j, k]
        forecast = change * (change / before) ** float(sweeps - sweep)
        if change <= noise or forecast > noise:
            break
    return change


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
