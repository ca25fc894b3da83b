"""The family of penalties that the native solvers and duality gaps cover."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._types import Array


@dataclass(frozen=True, eq=False)
class Norms:
    """P(B) = Σⱼ aⱼ‖Bⱼ‖ + Σ_g b_g‖B_g‖ + (μ/2)‖B‖², over rows and disjoint groups.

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
    """

    weights: Array
    ridge: float = 0.0
    groups: Any = None
    group_weights: Any = None

    @property
    def is_l1(self) -> bool:
        return self.groups is None and not self.ridge

    @cached_property
    def membership(self) -> Any:
        """The sparse (groups, p) matrix that sums within groups."""
        p = len(self.groups)
        entries = np.ones(p), self.groups, np.arange(p + 1)
        return sparse.csc_array(entries, shape=(len(self.group_weights), p))

    def restricted(self, rows: Array) -> "Norms":
        """The penalty on some rows, with the others held at zero."""
        if self.groups is None:
            return Norms(self.weights[rows], self.ridge)
        present, groups = np.unique(self.groups[rows], return_inverse=True)
        return Norms(
            self.weights[rows], self.ridge, groups, self.group_weights[present]
        )

    def excess(self, sizes: Array, level: float) -> Array:
        """By how much gradients of these sizes exceed what holds a row at zero."""
        excluded = np.isinf(self.weights)
        bounds = level * np.where(excluded, 0, self.weights)
        excess = np.where(excluded, 0, np.maximum(sizes - bounds, 0))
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
        if excluded.any():
            terms.append(cp.transforms.indicator([beta[excluded] == 0]))
        if self.ridge:
            terms.append(self.ridge / 2 * cp.sum_squares(beta))
        if self.groups is not None:
            by_group = self.membership.tocsr()
            members = np.split(by_group.indices, by_group.indptr[1:-1])
            terms.append(group_norms(beta, members, self.group_weights))
        return sum(terms[1:], terms[0])


def row_norms(beta: Any) -> Any:
    """|βⱼ| for a CVXPY vector, ‖Bⱼ‖₂ for a matrix."""
    import cvxpy as cp

    return cp.abs(beta) if beta.ndim == 1 else cp.norm(beta, 2, axis=1)


def group_norms(beta: Any, members: list[Array], weights: Array) -> Any:
    """Σ_g weights[g]·‖beta[members[g]]‖₂, in one atom for each size of group."""
    import cvxpy as cp

    sizes = np.array([len(group) for group in members])
    terms = []
    for size in np.unique(sizes[sizes > 0]):
        chosen = np.flatnonzero(sizes == size)
        rows = beta[np.concatenate([members[g] for g in chosen])]
        stacked = cp.reshape(rows, (len(chosen), rows.size // len(chosen)), order="C")
        terms.append(weights[chosen] @ cp.norm(stacked, 2, axis=1))
    return sum(terms[1:], terms[0])
