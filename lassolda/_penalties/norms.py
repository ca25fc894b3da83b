"""Sums of norms of rows and disjoint groups, with a ridge and bounds."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._data.base import Data
from .._types import Array, Number
from .norm import lengths, with_lengths


@dataclass(frozen=True, eq=False)
class Norms:
    """P(B) = Σⱼ aⱼ‖Bⱼ‖ + Σ_g b_g‖B_g‖ + (μ/2)‖B‖², for B of shape (p, d).

    Attributes
    ----------
    weights : ndarray of shape (p,)
        a. An infinite weight holds its row at zero.
    ridge : float
        μ.
    groups : ndarray of int, of shape (p,), or None
        Each row's index into `group_weights`.
    group_weights : ndarray or None
        b.
    lower, upper : ndarray of shape (p,), or None
        Bounds on the coefficients of two classes. P is infinite outside them.
    exact : (ndarray or None, number), or None
        The weights and the ℓ1 ratio of an elastic net, with no digit lost.
    """

    weights: Array
    ridge: float = 0.0
    groups: Any = None
    group_weights: Any = None
    lower: Any = None
    upper: Any = None
    exact: tuple[Array | None, Number] | None = None

    @property
    def is_l1(self) -> bool:
        return self.groups is None and not self.ridge

    @property
    def is_bounded(self) -> bool:
        return self.lower is not None or self.upper is not None

    @cached_property
    def box(self) -> tuple[Array, Array]:
        """The lower and upper bounds, which are infinite where there are none."""
        far = np.full(len(self.weights), np.inf)
        lower, upper = self.lower, self.upper
        return -far if lower is None else lower, far if upper is None else upper

    @cached_property
    def membership(self) -> Any:
        """The sparse (groups, p) matrix that sums within groups."""
        p = len(self.groups)
        entries = np.ones(p), self.groups, np.arange(p + 1)
        return sparse.csc_array(entries, shape=(len(self.group_weights), p))

    def restricted(self, rows: Array) -> "Norms":
        """The penalty on some rows, with the others held at zero."""
        lower, upper = (b if b is None else b[rows] for b in (self.lower, self.upper))
        groups = group_weights = None
        if self.groups is not None:
            present, groups = np.unique(self.groups[rows], return_inverse=True)
            group_weights = self.group_weights[present]
        return Norms(
            self.weights[rows], self.ridge, groups, group_weights, lower, upper
        )

    def excess(self, sizes: Array, level: float) -> Array:
        """By how much gradients of these sizes exceed what holds a row at zero."""
        excess = self._beyond_weights(sizes, level)
        if self.groups is None:
            return excess
        open_groups = self.membership @ excess**2 > (level * self.group_weights) ** 2
        return excess * open_groups[self.groups]

    def __call__(self, beta: Any) -> Any:
        """The declaration in CVXPY."""
        import cvxpy as cp

        excluded = np.isinf(self.weights)
        terms = []
        if self.weights.any() or not (self.ridge or self.groups is not None):
            terms.append(np.where(excluded, 0, self.weights) @ row_norms(beta))
        limits = [beta[excluded] == 0] if excluded.any() else []
        for sign, bound in zip((-1, 1), self.box, strict=True):
            if (finite := np.isfinite(bound)).any():
                limits.append(sign * beta[finite] <= sign * bound[finite])
        if limits:
            terms.append(cp.transforms.indicator(limits))
        if self.ridge:
            terms.append(self.ridge / 2 * cp.sum_squares(beta))
        if self.groups is not None:
            rows = np.arange(len(self.groups))
            terms.append(group_norms(beta, rows, self.groups, self.group_weights))
        return sum(terms[1:], terms[0])

    def value(self, B: Array) -> float:
        """P(B), for a B within the bounds."""
        sizes = lengths(B)
        total = self.weights[sizes > 0] @ sizes[sizes > 0]
        if self.groups is not None:
            total += self.group_weights @ np.sqrt(self.membership @ sizes**2)
        return float(total + self.ridge / 2 * sizes @ sizes)

    def prox(self, V: Array, step: float) -> Array:
        """argmin ‖B − V‖²/2 + step·P(B), without the bounds."""
        sizes = lengths(V)
        shrunk = self._beyond_weights(sizes, step)
        if self.groups is not None:
            totals = np.sqrt(self.membership @ shrunk**2)
            left = np.maximum(totals - step * self.group_weights, 0)
            shrunk *= (left / np.where(left > 0, totals, 1))[self.groups]
        return with_lengths(V, shrunk / (1 + step * self.ridge))

    def dual_norm(self, G: Array) -> float:
        """max ⟨G, B⟩ over P(B) ≤ 1, without the bounds."""
        if self.ridge:
            raise NotImplementedError("With a ridge, the penalty has no dual norm.")
        sizes = lengths(G)
        return math.inf if sizes[self._free].any() else self._threshold(sizes)

    def alpha_max(self, data: Data) -> tuple[float, float]:
        """The least α at which every penalised coefficient is zero, and the grid's top.

        They differ only where no α gives zero. The grid then starts where the penalty
        outweighs the fit. Bounds must admit zero.
        """
        free, gradient = self._free, data.correlations
        if free.any() and not self.ridge:
            gradient = _gradient_beyond(data, np.flatnonzero(free), self.box)
        if self.is_bounded:
            lower, upper = self.box
            room = np.where(gradient > 0, upper[:, None], lower[:, None])
            gradient = np.where(room == 0, 0, gradient)
        if self.ridge and gradient[free].any():
            # Here the best multiple of the gradient costs ten times what it gains.
            direction = gradient * np.isfinite(self.weights)[:, None]
            image = data.design.dot(direction)
            return math.inf, float(10 * (image**2).sum() / (direction**2).sum())
        top = self._threshold(np.where(free, 0, lengths(gradient)))
        return top, top

    @property
    def _free(self) -> Array:
        """Whether each row is in none of the norms."""
        shared = 0 if self.groups is None else self.group_weights[self.groups]
        return (self.weights == 0) & (shared == 0)

    def _beyond_weights(self, sizes: Array, level: float) -> Array:
        excluded = np.isinf(self.weights)
        bounds = level * np.where(excluded, 0, self.weights)
        return np.where(excluded, 0, np.maximum(sizes - bounds, 0))

    def _threshold(self, sizes: Array) -> float:
        """The largest root of ‖(sizes − α·a)₊‖ = α·b over the groups, by Newton."""
        sizes = np.where(np.isinf(self.weights), 0, sizes)
        if self.groups is None:
            return float((sizes / np.where(sizes > 0, self.weights, 1)).max())
        a, b = np.where(sizes > 0, self.weights, 0), self.group_weights
        alpha = 0.0
        for _ in range(200):
            excess = np.maximum(sizes - alpha * a, 0)
            totals = np.sqrt(self.membership @ excess**2)
            live = totals > alpha * b
            slopes = (self.membership @ (excess * a))[live] / totals[live] + b[live]
            rise = ((totals - alpha * b)[live] / slopes).max(initial=0)
            alpha += rise
            if rise <= 1e-15 * alpha:
                break
        return float(alpha)


def row_norms(beta: Any) -> Any:
    """|βⱼ| for a CVXPY vector, ‖Bⱼ‖₂ for a matrix."""
    import cvxpy as cp

    return cp.abs(beta) if beta.ndim == 1 else cp.norm(beta, 2, axis=1)


def group_norms(beta: Any, rows: Array, groups: Array, weights: Array) -> Any:
    """Σ_g weights[g]·‖beta[rows[groups == g]]‖₂, in one atom for each size of group."""
    import cvxpy as cp

    order, sizes = groups.argsort(kind="stable"), np.bincount(groups)
    terms = []
    for size in np.unique(sizes[sizes > 0]):
        chosen = np.flatnonzero(sizes == size)
        part = beta[rows[order][sizes[groups[order]] == size]]
        stacked = cp.reshape(part, (len(chosen), part.size // len(chosen)), order="C")
        terms.append(weights[chosen] @ cp.norm(stacked, 2, axis=1))
    return sum(terms[1:], terms[0])


def _gradient_beyond(data: Data, free: Array, box: tuple[Array, Array]) -> Array:
    """The gradient that is left once the unpenalised features are fitted."""
    free = free[data.deviations[free] > 0]
    columns = data.design.columns(free) / data.deviations[free]
    bounds = [bound[free] * data.deviations[free] for bound in box]
    if np.isfinite(bounds).any():
        from scipy.optimize import lsq_linear

        coef = lsq_linear(columns, data.target[:, 0], bounds, "bvls", 1e-15).x[:, None]
    else:
        coef = np.linalg.lstsq(columns, data.target)[0]
    gradient = data.design.tdot(data.target - columns @ coef)
    return gradient * (np.abs(gradient) > 1e-14 * data.deviations[:, None])
