"""The fused lasso."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from .._data.jit import kernel
from .._data.validation import read_number
from .._types import Array, Number
from . import keys
from .norm import Norm
from .norms import Norms, row_norms
from .penalty import BuiltIn


class FusedLasso(BuiltIn):
    """P(β) = r·‖β‖₁ + (1 − r)·Σ |βᵢ − βⱼ|, summed over the edges (i, j) of a graph.

    Parameters
    ----------
    l1_ratio : number in [0, 1]
        r. At 0 the penalty is total variation, and its solutions are dense.
    edges : array of shape (edges, 2), optional
        Pairs of column indices or names. By default, the chain (0, 1), (1, 2), …

    Examples
    --------
    >>> import lassolda as ll
    >>> ll.FusedLasso(0.5).prox([3, 4, 0], step=2)
    array([2., 2., 0.])
    """

    __module__ = "lassolda"

    def __init__(self, l1_ratio: Number = 0.5, edges: Any = None) -> None:
        self.l1_ratio = read_number(l1_ratio, "l1_ratio", high=1)
        self.edges = None if edges is None else np.array(list(edges))
        if self.edges is not None and self.edges.shape[1:] != (2,):
            raise ValueError(f"edges has shape {self.edges.shape}, not (edges, 2).")

    def bound(self, shape: tuple[int, ...], feature_names: Array | None = None) -> Any:
        """The penalty on one problem's features."""
        p, ratio = shape[0], float(self.l1_ratio)
        edges = _chain(p)
        if self.edges is not None:
            ends = self.edges.ravel().tolist()
            edges = keys.columns(ends, p, feature_names, "edges").reshape(-1, 2)
        if ratio == 1 or not len(edges):
            return Norms(np.full(p, ratio))
        if self.edges is None and shape[1:] in ((), (1,)):
            return Chain(ratio, 1 - ratio)
        return partial(_declare, edges, ratio, 1 - ratio)


@dataclass(frozen=True)
class Chain(Norm):
    """l1·‖β‖₁ + fusion·Σ |βⱼ₊₁ − βⱼ|, for two classes and a positive `fusion`."""

    l1: float
    fusion: float

    def __call__(self, beta: Any) -> Any:
        return _declare(_chain(beta.shape[0]), self.l1, self.fusion, beta)

    def value(self, B: Array) -> float:
        jumps = np.abs(B[1:] - B[:-1])
        return float(self.l1 * np.abs(B).sum() + self.fusion * jumps.sum())

    def prox(self, V: Array, step: float) -> Array:
        return _prox(V.ravel(), step * self.l1, step * self.fusion)[:, None]

    def dual_norm(self, G: Array) -> float:
        if not self.l1:
            return float(np.abs((G - G.mean()).cumsum()[:-1]).max() / self.fusion)
        single = float(np.abs(G).max()) / (self.l1 + 2 * self.fusion)
        positive = _best_run(G.ravel(), self.l1, self.fusion, single)
        return _best_run(-G.ravel(), self.l1, self.fusion, positive)

    def face(self, X: Array) -> tuple[Array, Array]:
        rows = np.flatnonzero(X != 0)
        positive = X[rows, 0] > 0
        return rows, (rows[1:] == rows[:-1] + 1) & (positive[1:] == positive[:-1])

    def null_space(self, p: int) -> Array:
        return np.ones((p, 0 if self.l1 else 1))


def _chain(p: int) -> Array:
    return np.arange(p - 1)[:, None] + [0, 1]


def _declare(edges: Array, l1: float, fusion: float, beta: Any) -> Any:
    identity = sparse.eye_array(beta.shape[0], format="csr")
    jumps = row_norms((identity[edges[:, 0]] - identity[edges[:, 1]]) @ beta).sum()
    return l1 * row_norms(beta).sum() + fusion * jumps if l1 else fusion * jumps


@kernel
def _prox(v: Array, l1: float, fusion: float) -> Array:
    """Total variation's prox by Johnson's dynamic program, then a soft threshold.

    As a function of xⱼ, the least cost of the entries up to j has a piecewise linear
    derivative. Its knots lie in a deque, each with the slope that it adds. Passing to
    j + 1 clips the derivative at ±fusion, which it meets at low[j] and high[j].
    """
    p = len(v)
    knots, slopes = np.empty(2 * p), np.empty(2 * p)
    low, high = np.empty(p), np.empty(p)
    first, end, tail = p, p, 0.0
    for j in range(p):
        level = fusion if j < p - 1 else 0.0
        # Left of the knots, the derivative is −level where slope·x = offset.
        slope, offset = 1.0, v[j] + (tail - level)
        while first < end and slope * knots[first] < offset:
            slope += slopes[first]
            offset += slopes[first] * knots[first]
            first += 1
        first -= 1
        low[j] = knots[first] = offset / slope
        slopes[first] = slope
        slope, offset = 1.0, v[j] - (tail - level)
        while first + 1 < end and slope * knots[end - 1] > offset:
            end -= 1
            slope -= slopes[end]
            offset -= slopes[end] * knots[end]
        high[j] = knots[end] = offset / slope
        slopes[end] = -slope
        end, tail = end + 1, fusion
    x = low[p - 1]
    for j in range(p - 1, -1, -1):
        x = max(min(x, high[j]), low[j])
        low[j] = x - min(max(x, -l1), l1)
    return low


@kernel
def _best_run(g: Array, l1: float, fusion: float, ratio: float) -> float:
    """The largest ratio of g's sum over a run of entries to its penalty, or `ratio`.

    The corners of the unit ball are such runs. Dinkelbach's method finds the best, by
    a scan for the run whose sum most exceeds the last ratio times its penalty.
    """
    while True:
        best, better, total, size, edge = 0.0, ratio, 0.0, 0, 0.0
        for j in range(len(g)):
            if total < ratio * (size * l1 + (edge - fusion)):
                total, size, edge = 0.0, 0, fusion
            total, size = total + g[j], size + 1
            cost = size * l1 + (edge + fusion if j < len(g) - 1 else edge)
            if total - ratio * cost > best:
                best, better = total - ratio * cost, total / cost
        if not better > ratio:
            return ratio
        ratio = better
