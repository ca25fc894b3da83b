"""Lasso-LDA under a sum of norms: groups, several classes and the elastic net."""

import math

import numpy as np
from numba import uintp

from .._data.base import Data
from .._data.jit import kernel
from .._penalties.norms import Norms
from .._types import Array
from .blocks_descent import Restricted, majorants
from .blocks_newton import minimise
from .kernels import NOISE
from .screening import Screening
from .working_set import largest


class BlockDescent(Screening):
    """The solver for `Norms` without bounds.

    Its blocks are the penalty's groups, and singly the rows that no group norm binds.

    Attributes
    ----------
    rows : ndarray of int
        Those that are neither excluded nor constant, in the order of their blocks.
    blocks, weights, shared : ndarray of shape (p,)
        Each row's block, its own weight, and that of its block.
    sizes, free : ndarray
        Each block's number of usable rows, and whether it has no threshold.
    """

    name = "blocks"

    @staticmethod
    def supports(data: Data, penalty: object) -> bool:
        return isinstance(penalty, Norms) and not penalty.is_bounded

    def __init__(self, data: Data, penalty: Norms, start: Array | None = None) -> None:
        super().__init__(data, start)
        p, groups = data.shape[1], penalty.groups
        self.ridge, self.scale = float(penalty.ridge), math.sqrt(2 * self.null)
        self.weights = np.where(data.deviations > 0, penalty.weights, np.inf)
        self.rows = np.flatnonzero(self.weights < np.inf)
        self.blocks, self.shared = np.arange(p), np.zeros(p)
        if groups is not None:
            b = penalty.group_weights[groups]
            alone = (np.bincount(groups)[groups] == 1) | (b == 0)
            self.weights[alone] += b[alone]
            self.shared = np.where(alone, 0.0, b)
            labels = np.where(alone, np.arange(p), p + groups)
            self.blocks = np.unique(labels, return_inverse=True)[1]
            self.rows = self.rows[self.blocks[self.rows].argsort(kind="stable")]
        self.usable = len(self.rows)
        self.free = np.bincount(self.blocks, self.weights + self.shared) == 0
        self.sizes = np.bincount(self.blocks[self.rows], minlength=len(self.free))
        # A gradient's rounding over its column's length; the idle rows of the set.
        self.noise, self.reserve = float(NOISE * self.scale), 0

    def _level(self, alpha: float) -> float:
        idle = ~self.free
        idle[self.blocks[self.point.features]] = False
        return alpha * self._ratios(self.gradient, alpha)[idle].max(initial=0)

    def _screen(self, held: Array, alphas: Array) -> Array:
        chosen = self.free.copy()
        chosen[self.blocks[held]] = True
        size, n = self.sizes[chosen].sum(), self.data.design.shape[0]
        # With many samples a new set is dear, so a long path takes more at once.
        self.reserve = max(128, size // 2, min(n // 4, 8 * len(alphas), 2**22 // n))
        if size + 2 * self.reserve >= self.usable:
            return self.rows
        ratios = np.where(chosen, 0, self._ratios(self.gradient, 0.9 * alphas[0]))
        nearest = largest(ratios, self.reserve)
        nearest = nearest[np.argsort(-ratios[nearest])]
        count = np.searchsorted(self.sizes[nearest].cumsum(), self.reserve)
        chosen[nearest[: max(count, 32)]] = True
        return self.rows[chosen[self.blocks[self.rows]]]

    def _solve(self, alphas: Array, values: Array, known: int, tol: float) -> int:
        problem = self._pose()
        if _is_plain_ridge(problem):
            values[known:] = _ridge_path(problem, alphas[known:])
            return len(alphas)
        idle, levels = values[max(known - 1, 0), :, 0] == 0, alphas.tolist()
        # A parabola magnifies the errors of loose points more than it gains on a line.
        order = 3 if tol < 1e-6 else 2
        for i in range(known, len(alphas)):
            if not levels[i]:
                values[i] = self.columns.least_squares()
                sizes = np.linalg.norm(problem.lengths[:, None] * values[i])
                self.noise = float(NOISE * (4 * self.scale + sizes))
                continue
            if i:
                lead = slice(max(i - order, 0), i + 1)
                _extrapolate(alphas[lead], values[lead])
            self.noise = minimise(problem, levels[i], values[i], 0.9 * tol)
            # Once much of the reserve has entered, rows outside it will have too.
            entered = np.count_nonzero(values[i, idle, 0])
            if len(idle) < self.usable and 4 * entered > self.reserve:
                return i + 1
        return len(alphas)

    def _is_optimal(self, alphas: Array, G: Array, tol: float) -> Array:
        outside = np.ones(len(self.sizes), dtype=bool)
        outside[self.blocks[self.columns.features]] = False
        worst = [
            self._ratios(g, a)[outside].max() for g, a in zip(G, alphas, strict=True)
        ]
        return np.array(worst) <= 1 + tol / 20

    def _ratios(self, G: Array, alpha: float) -> Array:
        lengths = self.data.deviations
        # Keeps an infinite weight in force, and the ratios finite, at α = 0.
        alpha = max(alpha, 1e-100 * self.noise * lengths.max() or 1)
        layout = self.weights, self.shared, self.blocks
        return _ratios(np.ascontiguousarray(G.T), alpha, self.noise * lengths, *layout)

    def _pose(self) -> Restricted:
        features, (columns, target) = self.columns.features, self.columns.reduced
        lengths = self.data.deviations[features]
        firsts = np.diff(self.blocks[features], prepend=-1) > 0
        starts = np.flatnonzero(np.append(firsts, True))
        return Restricted(
            columns,
            target,
            self.scale,
            lengths,
            majorants(columns, lengths, starts),
            self.weights[features],
            firsts.cumsum() - 1,
            starts,
            self.shared[features[firsts]],
            self.ridge,
        )


@kernel
def _ratios(
    G: Array, alpha: float, noise: Array, weights: Array, shared: Array, blocks: Array
) -> Array:
    """A ratio for each block, which exceeds 1 if it cannot stay at zero under Gᵀ.

    `shared` holds the weight of each row's block.
    """
    p = uintp(len(blocks))
    parts, count = np.zeros(len(blocks)), blocks.max() + 1
    for c in range(len(G)):
        for j in range(p):
            parts[j] += G[c, j] * G[c, j]
    for j in range(p):
        size, bound = np.sqrt(parts[j]), alpha * weights[j] + noise[j]
        excess, limit = max(size - bound, 0.0), alpha * shared[j]
        parts[j] = (excess if limit else size) / (limit if limit else bound)
    if count == len(blocks):
        return parts
    sums = np.zeros(count)
    for j in range(p):
        sums[uintp(blocks[j])] += parts[j] * parts[j]
    return np.sqrt(sums)


@kernel
def _extrapolate(alphas: Array, values: Array) -> None:
    """Set the last point on the polynomial through the others, but not past zero."""
    last = len(alphas) - 1
    first = last - 1
    while first and alphas[-2] - alphas[-1] < 2 * (alphas[first - 1] - alphas[first]):
        first -= 1
    for i in range(first, last):
        weight = 1.0
        for k in range(first, last):
            if k != i:
                weight *= (alphas[last] - alphas[k]) / (alphas[i] - alphas[k])
        for j in range(values.shape[1]):
            for c in range(values.shape[2]):
                values[last, j, c] += weight * values[i, j, c]
    for j in range(values.shape[1]):
        product = 0.0
        for c in range(values.shape[2]):
            product += values[last, j, c] * values[last - 1, j, c]
        if product <= 0:
            values[last, j] = 0.0


def _is_plain_ridge(problem: Restricted) -> bool:
    """Whether there are no norms, and units are alike enough for one SVD to serve."""
    if not problem.ridge or problem.weights.any() or problem.block_weights.any():
        return False
    return (
        len(problem.lengths) > 0 and problem.lengths.max() < 1e3 * problem.lengths.min()
    )


def _ridge_path(problem: Restricted, alphas: Array) -> Array:
    U, values, Vt = np.linalg.svd(problem.columns, full_matrices=False)
    rank = np.count_nonzero(values > NOISE * np.sqrt(len(values)) * values[0])
    gains = 1 / (values[:rank] + problem.ridge * alphas[:, None] / values[:rank])
    parts = problem.target @ Vt[:rank].T
    parts[np.abs(parts) < NOISE * problem.scale] = 0
    return np.tensordot(gains[:, None] * parts, U[:, :rank].T, 1).transpose(0, 2, 1)
