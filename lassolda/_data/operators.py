"""Centred data and its covariance as operators, on dense or sparse storage."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._limits import limits
from .._types import Array, Matrix


@dataclass(frozen=True, eq=False)
class Centred:
    """The n × p matrix A = diag(√shares) · (X − group means) · diag(1 / scale).

    With one group, AᵀA is the total covariance, and with the classes as groups
    it is Σ. Nothing is centred in storage, so sparse data stays sparse.

    Attributes
    ----------
    matrix : ndarray or csc_array of shape (n, p)
        X, with every column near enough to the origin to be centred implicitly.
    shares : ndarray of shape (n,)
        Row weights that sum to 1.
    groups : ndarray of int, of shape (n,)
    scale : ndarray of shape (p,)
    """

    matrix: Matrix
    shares: Array
    groups: Array
    scale: Array

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @cached_property
    def root(self) -> Array:
        """√shares."""
        return np.sqrt(self.shares)

    @cached_property
    def _members(self) -> Array:
        return np.eye(self.groups.max() + 1)[self.groups]

    @cached_property
    def averaging(self) -> Array:
        """The (groups, n) matrix that takes weighted group means."""
        weights = np.multiply(self._members.T, self.shares, order="C")
        return weights / weights.sum(axis=1, keepdims=True)

    def centre(self, values: Array) -> Array:
        """Subtract group means, in place, from values of shape (n, ...)."""
        if len(self.averaging) == 1:  # a constant column is stored as zeros
            values -= self.averaging[0] @ values
            return values
        # Starting from a member makes what is constant in a group exactly zero.
        values -= values[self.averaging.argmax(axis=1)][self.groups]
        values -= (self.averaging @ values)[self.groups]
        return values

    def deviations(self, indices: Array) -> Array:
        """Some columns, centred and scaled but not weighted: shape (n, m)."""
        limits.check(
            "dense_entries",
            self.shape[0] * len(indices),
            f"Holding {len(indices)} columns densely",
            "Ask for a sparser solution",
        )
        block = self.centre(dense_columns(self.matrix, indices))
        block /= self.scale[indices]
        return block

    def columns(self, indices: Array) -> Array:
        """A[:, indices], of shape (n, m)."""
        block = self.deviations(indices)
        block *= self.root[:, None]
        return block

    def toarray(self) -> Array:
        """A, whole."""
        return self.columns(np.arange(self.shape[1]))

    def dot(self, v: Array) -> Array:
        """A v, for v of shape (p,) or (p, k)."""
        return (self.centre(self.matrix @ (v.T / self.scale).T).T * self.root).T

    def tdot(self, u: Array) -> Array:
        """Aᵀu, for u of shape (n,) or (n, k)."""
        product = self._balanced(u) @ self.matrix
        product /= self.scale
        return product.T

    def tdot_blocks(
        self, u: Array, indices: Array | None = None
    ) -> Iterator[tuple[Any, Array]]:
        """uᵀA for u of shape (n, k), on all columns or some, in blocks that fit cache.

        It yields the index of each block's m columns, and their (k, m) products.
        """
        balanced = self._balanced(u)
        # Picked columns are copied, so they too must fit.
        height = u.shape[1] if indices is None else max(u.shape)
        count = self.shape[1] if indices is None else len(indices)
        width = max(2**16 // height, 256)
        for start in range(0, count, width):
            block: Any = slice(start, start + width)
            block = block if indices is None else indices[block]
            product = balanced @ _picked(self.matrix, block)
            product /= self.scale[block]
            yield block, product

    def _balanced(self, u: Array) -> Array:
        """(√shares · u)ᵀ with no sum in any group, so that the means drop out."""
        weighted = u.T * self.root
        return weighted - (weighted @ self._members) @ self.averaging


@dataclass(frozen=True, eq=False, repr=False)
class Covariance:
    """The pooled within-class covariance Σ = RᵀR (divisor n), never formed.

    ``covariance @ v`` takes v of shape (p,) or (p, k).

    Attributes
    ----------
    factor : Centred
        R, the class-centred data over √n.
    """

    factor: Centred
    _diagonal: Array

    __array_ufunc__ = None  # so that ``v @ covariance`` comes to __rmatmul__

    @property
    def shape(self) -> tuple[int, int]:
        """(p, p)."""
        return len(self._diagonal), len(self._diagonal)

    def diagonal(self) -> Array:
        """The within-class variances, of shape (p,)."""
        return self._diagonal.copy()

    def column(self, j: int) -> Array:
        """Σ[:, j], of shape (p,)."""
        return self.factor.tdot(self.factor.columns(np.array([j]))[:, 0])

    def toarray(self) -> Array:
        """Σ as a (p, p) array, for small p."""
        p = self.shape[0]
        limits.check("dense_entries", p * p, "Forming Σ", "Use it as an operator")
        R = self.factor.toarray()
        return R.T @ R

    def __matmul__(self, v: Any) -> Array:
        return self.factor.tdot(self.factor.dot(np.asarray(v, dtype=float)))

    def __rmatmul__(self, v: Any) -> Array:
        return (self @ np.transpose(v)).T

    def __repr__(self) -> str:
        return f"Covariance operator of shape {self.shape}"


def dense_columns(matrix: Matrix, indices: Array) -> Array:
    """A dense copy of some columns."""
    columns = _picked(matrix, indices)
    return columns.toarray() if sparse.issparse(columns) else columns


def _picked(matrix: Matrix, index: Array | slice) -> Matrix:
    # `take` is the faster on rows, but would first copy a Fortran array whole.
    by_rows = isinstance(matrix, np.ndarray) and matrix.flags.c_contiguous
    if by_rows and not isinstance(index, slice):
        return matrix.take(index, 1)
    return matrix[:, index]
