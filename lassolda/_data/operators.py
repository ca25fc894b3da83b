"""Centred data and its covariance as operators, on dense or sparse storage."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._limits import limits
from .._types import Array, Matrix
from .hashing import Guard

_EPS = np.finfo(float).eps
Index = Array | slice
ALL = slice(None)


class Operator(ABC):
    """A matrix A of shape (n, p), known by its columns and its products."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @abstractmethod
    def columns(self, indices: Array) -> Array:
        """A[:, indices], of shape (n, m)."""

    @abstractmethod
    def dot(self, v: Array) -> Array:
        """A v, for v of shape (p,) or (p, k)."""

    @abstractmethod
    def tdot(self, u: Array) -> Array:
        """Aᵀu, for u of shape (n,) or (n, k)."""

    @cached_property
    def root(self) -> Array:
        """The factor by which each row is weighted, of shape (n,)."""
        return np.ones(self.shape[0])

    def deviations(self, indices: Array) -> Array:
        """Some columns before their rows are weighted: shape (n, m)."""
        return self.columns(indices)

    def toarray(self) -> Array:
        """A, whole."""
        return self.columns(np.arange(self.shape[1]))

    def is_light(self, count: int) -> bool:
        """Whether to copy so many columns densely. Tall data is better streamed."""
        n, p = self.shape
        return n * count <= (2**24 if n <= 16 * p else 2**19)

    def dot_on(self, indices: Array, v: Array) -> Array:
        """A[:, indices] v, for v of shape (m,) or (m, k)."""
        if self.is_light(len(indices)):
            return (v.T @ self.columns(indices).T).T
        whole = np.zeros((self.shape[1], *v.shape[1:]))
        whole[indices] = v
        return self.dot(whole)

    def gram(self, left: Index = ALL, right: Index = ALL) -> Array:
        """A[:, left]ᵀA[:, right], from a few columns at a time."""
        indices = np.arange(self.shape[1])[left]
        parts = np.array_split(indices, 1 + len(indices) * max(self.shape) // 2**22)
        return np.vstack([self.tdot(self.columns(part))[right].T for part in parts])

    def tdot_blocks(
        self, u: Array, indices: Array | None = None
    ) -> Iterator[tuple[Any, Array]]:
        """uᵀA for u of shape (n, k), on all columns or some, in blocks.

        It yields the index of each block's m columns, and their (k, m) products.
        """
        block = slice(None) if indices is None else indices
        yield block, self.tdot(u).T[:, block]

    def over(self, scale: Array) -> Self:
        """The operator with other divisors for its columns, if it has a `scale`."""
        return replace(self, scale=scale)  # type: ignore[type-var]

    def _require_room(self, width: int) -> None:
        limits.check(
            "dense_entries",
            self.shape[0] * width,
            f"Holding {width} columns densely",
            "Take a larger alpha, or fewer columns of X",
        )


@dataclass(frozen=True, eq=False)
class Centred(Operator):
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
    def _members(self) -> Matrix:
        return by_group(np.ones(len(self.groups)), self.groups)

    @cached_property
    def _averaging(self) -> Matrix:
        """The (groups, n) matrix that takes weighted group means."""
        masses = np.bincount(self.groups, self.shares)
        return by_group(self.shares / masses[self.groups], self.groups)

    @cached_property
    def _heaviest(self) -> Array:
        """A row of each group that has weight."""
        return self._averaging.argmax(axis=1)

    def centre(self, values: Array) -> Array:
        """Subtract group means, in place, from values of shape (n, ...)."""
        if self._averaging.shape[0] == 1:  # a constant column is stored as zeros
            values -= self._averaging[0] @ values
            return values
        # Starting from a member makes what is constant in a group exactly zero.
        values -= values[self._heaviest][self.groups]
        values -= (self._averaging @ values)[self.groups]
        return values

    def deviations(self, indices: Array) -> Array:
        """Some columns, centred and scaled but not weighted: shape (n, m)."""
        self._require_room(len(indices))
        block = self.centre(dense_columns(self.matrix, indices))
        block /= self.scale[indices]
        return block

    def columns(self, indices: Array) -> Array:
        """A[:, indices], of shape (n, m)."""
        block = self.deviations(indices)
        block *= self.root[:, None]
        return block

    def gram(self, left: Index = ALL, right: Index = ALL) -> Array:
        """A[:, left]ᵀA[:, right], from a few rows at a time."""
        X, sides = self.matrix, (left,) if left is right else (left, right)
        scales = np.outer(self.scale[left], self.scale[right])
        if sparse.issparse(X) and not self.groups.any():
            # The columns are near the origin, so centring afterwards loses little.
            first, second = X[:, left], X[:, right]
            products = first.T @ sparse.diags_array(self.shares) @ second
            means = np.outer(self.shares @ first, self.shares @ second)
            return (products.toarray() - means) / scales
        if sparse.issparse(X):
            return super().gram(left, right)
        # As in `centre`, what is constant in a group must come out as zero.
        members, means = X[self._heaviest], self._averaging @ X
        constant = np.isclose(means, members, self.shape[0] * _EPS, 0)
        centres = [np.where(constant, members, means)[:, side] for side in sides]
        drifts, gram = [np.zeros_like(mean) for mean in centres], np.zeros_like(scales)
        height = max(2**16 // max(scales.shape), 256)
        for start in range(0, self.shape[0], height):
            rows, blocks = slice(start, start + height), []
            for side, mean, drift in zip(sides, centres, drifts, strict=True):
                block = _picked(X[rows], side) - mean[self.groups[rows]]
                drift += self._averaging[:, rows] @ block
                block *= self.root[rows, None]
                blocks.append(block)
            gram += blocks[0].T @ blocks[-1]
        masses = np.bincount(self.groups, self.shares)
        return (gram - (drifts[0].T * masses) @ drifts[-1]) / scales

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
        weighted -= (weighted @ self._members.T) @ self._averaging
        return weighted


@dataclass(frozen=True, eq=False, repr=False)
class Covariance(ABC):
    """The pooled within-class covariance Σ = RᵀR (divisor n), never formed.

    ``covariance @ v`` takes v of shape (p,) or (p, k).

    Attributes
    ----------
    factor : Operator
        R. For a sample, it is the class-centred data over √n.
    """

    factor: Operator
    _diagonal: Array
    guard: Guard

    __array_ufunc__ = None  # so that ``v @ covariance`` comes to __rmatmul__

    @property
    def shape(self) -> tuple[int, int]:
        """(p, p)."""
        return len(self._diagonal), len(self._diagonal)

    @property
    @abstractmethod
    def rank_bound(self) -> int:
        """A number that the rank of Σ does not exceed."""

    def diagonal(self) -> Array:
        """The within-class variances, of shape (p,)."""
        return self._diagonal.copy()

    def column(self, j: int) -> Array:
        """Σ[:, j], of shape (p,)."""
        return self.columns(np.array([j]))[:, 0]

    def columns(self, indices: Array) -> Array:
        """Σ[:, indices], of shape (p, m)."""
        return self.factor.tdot(self.factor.columns(indices))

    @abstractmethod
    def toarray(self) -> Array:
        """Σ as a (p, p) array, for small p."""

    @abstractmethod
    def exact_diagonal(self) -> Array:
        """`diagonal`, in Fractions."""

    @abstractmethod
    def exact_columns(self, indices: Array, rows: Array | None = None) -> Array:
        """Σ[:, indices] in Fractions, on all rows or some."""

    def __matmul__(self, v: Any) -> Array:
        return self.factor.tdot(self.factor.dot(np.asarray(v, dtype=float)))

    def __rmatmul__(self, v: Any) -> Array:
        return (self @ np.transpose(v)).T

    def __repr__(self) -> str:
        return f"Covariance operator of shape {self.shape}"


def by_group(entries: Array, groups: Array) -> Matrix:
    """The (groups, n) matrix whose column i holds only entries[i], in row groups[i].

    It is dense, which is faster, while that costs little memory.
    """
    count, n = groups.max() + 1, len(groups)
    if count <= 2 or count * n <= 2**16:
        return (groups == np.arange(count)[:, None]) * entries
    return sparse.csc_array((entries, groups, np.arange(n + 1)))


def dense_columns(matrix: Matrix, indices: Array) -> Array:
    """A dense copy of some columns."""
    return _dense(_picked(matrix, indices))


def _dense(matrix: Matrix) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def _picked(matrix: Matrix, index: Index) -> Matrix:
    # `take` is the faster on rows, but would first copy a Fortran array whole.
    by_rows = isinstance(matrix, np.ndarray) and matrix.flags.c_contiguous
    if by_rows and not isinstance(index, slice):
        return matrix.take(index, 1)
    return matrix[:, index]
