"""The affine functions offset − L·β through which a problem reads its data.

Their arithmetic is that of the operators they are given: floats, or rationals.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._results import support_of
from .._types import Array


class Image(ABC):
    """offset − L·β, of shape (m, d).

    Attributes
    ----------
    offset : ndarray of shape (m, d)
    lazy : bool
        Whether most rows may be left out of a restricted program.
    ridge : number
        L is the product of `factors`, plus this multiple of the identity.
    """

    offset: Array
    lazy = False
    ridge: Any = 0

    @property
    @abstractmethod
    def row_lengths(self) -> Array:
        """The size of each row of L·β, when that of the data times β is 1."""

    @abstractmethod
    def factors(self, rows: Array, features: Array) -> list[Array]:
        """One or two matrices whose product is a block of L, but for the ridge."""

    @abstractmethod
    def tdot(self, theta: Array) -> Array:
        """Lᵀθ, of shape (p, d)."""

    @abstractmethod
    def tdot_terms(self, sizes: Array) -> Array:
        """The size of the terms of Lᵀθ, given |θ|."""

    def dot(self, coef: Array) -> Array:
        """L·β."""
        used = support_of(coef)
        return self.factors(np.arange(len(self.offset)), used)[0] @ coef[used]

    def dot_terms(self, coef: Array) -> Array:
        """The size of the terms of L·β."""
        used = support_of(coef)
        return abs(self.factors(np.arange(len(self.offset)), used)[0]) @ abs(coef[used])

    def to_cvxpy(self, beta: Any) -> tuple[Any, list[Any]]:
        """The image of a CVXPY variable, and any constraints that it needs."""
        (L,) = self.factors(np.arange(len(self.offset)), np.arange(beta.shape[0]))
        return self.offset.reshape(-1, *beta.shape[1:]) - L @ beta, []


@dataclass(frozen=True, eq=False)
class Residual(Image):
    """Some rows of target − A·β, each times a factor.

    Attributes
    ----------
    A : operator of shape (n, p)
    target : ndarray of shape (n, d)
    lengths : ndarray of shape (p,)
        The norms of A's columns.
    rows, scales : ndarray of shape (m,), optional
        By default all rows, times 1.
    """

    A: Any
    target: Array
    lengths: Array
    rows: Any = None
    scales: Any = None

    @cached_property
    def offset(self) -> Array:  # type: ignore[override]
        return self._picked(self.target)

    @property
    def row_lengths(self) -> Array:
        return np.ones(len(self.target)) if self.rows is None else self.scales

    def factors(self, rows: Array, features: Array) -> list[Array]:
        block = self._picked(self.A.columns(features))
        return [block if len(rows) == len(block) else block[rows]]

    def tdot(self, theta: Array) -> Array:
        return self.A.tdot(self._spread(theta, self.scales))

    def tdot_terms(self, sizes: Array) -> Array:
        spread = self._spread(sizes, np.asarray(self.scales, dtype=float))
        return np.outer(self.lengths, np.linalg.norm(spread, axis=0))

    def _picked(self, values: Array) -> Array:
        return values if self.rows is None else values[self.rows] * self.scales[:, None]

    def _spread(self, theta: Array, scales: Array) -> Array:
        if self.rows is None:
            return theta
        spread = np.zeros(self.target.shape, theta.dtype)
        np.add.at(spread, self.rows, theta * scales[:, None])
        return spread


@dataclass(frozen=True, eq=False)
class Shortfall(Image):
    """offset − aᵀβ, for one vector a of shape (p,)."""

    a: Array
    offset: Array
    length: float

    @property
    def row_lengths(self) -> Array:
        return np.array([self.length])

    def factors(self, rows: Array, features: Array) -> list[Array]:
        return [self.a[None, features][rows]]

    def tdot(self, theta: Array) -> Array:
        return self.a[:, None] * theta

    def tdot_terms(self, sizes: Array) -> Array:
        return abs(self.a[:, None].astype(float)) * sizes


@dataclass(frozen=True, eq=False)
class NormalResidual(Image):
    """offset − (RᵀR + ridge·I)·β, of whose p rows few matter at an optimum.

    Attributes
    ----------
    R : operator of shape (n, p)
    lengths : ndarray of shape (p,)
        At least the root of the diagonal of RᵀR + ridge·I, and positive.
    """

    R: Any
    offset: Array
    lengths: Array
    ridge: Any = 0

    lazy = True

    @property
    def rank(self) -> int:
        """A bound on that of RᵀR."""
        return len(self.R.columns(np.empty(0, dtype=int)))

    @property
    def row_lengths(self) -> Array:
        return self.lengths

    def factors(self, rows: Array, features: Array) -> list[Array]:
        return [self.R.columns(rows).T, self.R.columns(features)]

    def dot(self, coef: Array) -> Array:
        used = support_of(coef)
        return self.R.tdot(self.R.columns(used) @ coef[used]) + self.ridge * coef

    def dot_terms(self, coef: Array) -> Array:
        return np.outer(self.lengths, self.lengths @ abs(coef))

    tdot, tdot_terms = dot, dot_terms  # type: ignore[assignment]

    def to_cvxpy(self, beta: Any) -> tuple[Any, list[Any]]:
        import cvxpy as cp

        R = self.R.toarray()
        scores = cp.Variable((len(R), *beta.shape[1:]), name="scores")
        image = self.offset.reshape(beta.shape) - R.T @ scores - self.ridge * beta
        return image, [scores == R @ beta]
