"""Structured population covariances, which multiply, solve and sample in O(p)."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import linalg

from .._limits import limits
from .._types import Array, Number
from .population import PopulationCovariance, read_covariance, to_fractions
from .validation import read_count, read_number


class _Correlated(PopulationCovariance):
    """A family with a unit diagonal and one correlation r."""

    def __init__(self, p: int, r: Number) -> None:
        self.p = read_count(p, "p")
        self.r = read_number(r, "r", -1, 1)
        if not self._least_r() < to_fractions(float(r)).item() < 1:
            raise ValueError(
                f"{self!r} is not positive definite. Take r strictly between "
                f"{self._least_r()} and 1."
            )

    def _least_r(self) -> Fraction:
        return Fraction(-1)

    def _r_for(self, v: Array) -> Any:
        return to_fractions(self.r).item() if v.dtype == object else float(self.r)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.p}, {self.r!r})"


class AR(_Correlated):
    """The autoregressive covariance Σᵢⱼ = r^|i − j|.

    Parameters
    ----------
    p : int
    r : float or Fraction, strictly between −1 and 1

    Examples
    --------
    >>> import lassolda as ll
    >>> ll.AR(3, 0.5).column(0)
    array([1.  , 0.5 , 0.25])
    """

    __module__ = "lassolda"

    def _times(self, v: Array) -> Array:
        r = self._r_for(v)
        if v.dtype == object:
            limits.check(
                "covariance_bits",
                self.p**2 * (r.denominator.bit_length() - 1),
                f"An exact product with {self!r}",
                "Give r as a short Fraction or lower p",
            )
        forward = _accumulate(v, r)
        forward[..., :-1] += r * _accumulate(v[..., :0:-1], r)[..., ::-1]
        return forward

    def _solve(self, v: Array) -> Array:
        r = self._r_for(v)
        innovations = v.copy()
        innovations[..., 1:] -= r * v[..., :-1]
        innovations[..., 1:] /= (1 - r) * (1 + r)
        innovations[..., :-1] -= r * innovations[..., 1:]
        return innovations

    def _colour(self, z: Array) -> Array:
        r = self._r_for(z)
        z[..., 1:] *= np.sqrt((1 - r) * (1 + r))
        return _accumulate(z, r)

    def _factor_times(self, v: Array) -> Array:
        r = self._r_for(v)
        tails = _accumulate(v[..., ::-1], r)[..., ::-1]
        tails[..., 1:] *= np.sqrt((1 - r) * (1 + r))
        return tails

    def eigenvalue_floor(self) -> float:
        """(1 − |r|)/(1 + |r|), the limit of the least eigenvalue as p grows."""
        return float((1 - abs(self.r)) / (1 + abs(self.r)))


def _accumulate(v: Array, r: Any) -> Array:
    """The recurrence xⱼ = r·xⱼ₋₁ + vⱼ along the last axis."""
    if v.dtype == object or not v.size:
        step = np.frompyfunc(lambda x, term: r * x + term, 2, 1)
        return step.accumulate(v, axis=-1).astype(v.dtype)
    bands = np.full((2, v.shape[-1]), -r)  # a bidiagonal solve
    x = linalg.lapack.dtbtrs(bands, v.T, uplo="L", diag="U")[0].T
    # A decaying recurrence sticks at a subnormal, and never reaches 0.
    x[np.abs(x) < np.finfo(float).tiny] = 0
    return x


class Equicorrelated(_Correlated):
    """The covariance with a unit diagonal and r elsewhere.

    Parameters
    ----------
    p : int
    r : float or Fraction, strictly between −1/(p − 1) and 1
        With r = 0 the features are independent.

    Examples
    --------
    >>> import lassolda as ll
    >>> ll.Equicorrelated(3, 0.5) @ [1, 1, 0]
    array([1.5, 1.5, 1. ])
    """

    __module__ = "lassolda"

    def _least_r(self) -> Fraction:
        return Fraction(-1, max(self.p - 1, 1))

    def _times(self, v: Array) -> Array:
        r = self._r_for(v)
        return (1 - r) * v + r * v.sum(axis=-1, keepdims=True)

    def _solve(self, v: Array) -> Array:
        r = self._r_for(v)
        common = r / (1 + (self.p - 1) * r) * v.sum(axis=-1, keepdims=True)
        return (v - common) / (1 - r)

    def _colour(self, z: Array) -> Array:
        r = self._r_for(z)
        along, across = np.sqrt([1 + (self.p - 1) * r, 1 - r])  # √eigenvalues
        common = (along - across) * z.mean(axis=-1, keepdims=True)
        z *= across
        z += common
        return z

    def _factor_times(self, v: Array) -> Array:
        return self._colour(v.astype(float))  # the factor is symmetric

    def eigenvalue_floor(self) -> float:
        """min(1 − r, 1 + (p − 1)r), the least eigenvalue."""
        return float(min(1 - self.r, 1 + (self.p - 1) * self.r))


class Brownian(PopulationCovariance):
    """The covariance Σᵢⱼ = √(min(i, j) / max(i, j)).

    It is that of xⱼ = (z₁ + … + zⱼ)/√j. Its entries are irrational, so exact
    products and solves raise ValueError.

    Parameters
    ----------
    p : int

    Examples
    --------
    >>> import lassolda as ll
    >>> ll.Brownian(4).column(0).round(3)
    array([1.   , 0.707, 0.577, 0.5  ])
    """

    __module__ = "lassolda"

    def __init__(self, p: int) -> None:
        self.p = read_count(p, "p")

    def _roots(self, v: Array) -> Array:
        if v.dtype == object:
            raise ValueError(
                f"{self!r} has irrational entries, so nothing on it is exact. Work in "
                "floats, or pass its toarray() to take the rounded entries as exact."
            )
        return np.sqrt(np.arange(1, self.p + 1))

    def _times(self, v: Array) -> Array:
        return self._factor_times(v).cumsum(axis=-1) / self._roots(v)

    def _solve(self, v: Array) -> Array:
        roots = self._roots(v)
        steps = np.diff(v * roots, prepend=0)
        steps[..., :-1] -= steps[..., 1:]
        return steps * roots

    def _colour(self, z: Array) -> Array:
        z.cumsum(axis=-1, out=z)
        z /= self._roots(z)
        return z

    def _factor_times(self, v: Array) -> Array:
        return (v / self._roots(v))[..., ::-1].cumsum(axis=-1)[..., ::-1]

    def eigenvalue_floor(self) -> float:
        """1/(4p), since no row of Σ⁻¹ has an ℓ1 norm above 4p."""
        return 1 / (4 * self.p)

    def __repr__(self) -> str:
        return f"Brownian({self.p})"


class Block(PopulationCovariance):
    """A block-diagonal covariance. An operation costs what it does on the blocks.

    Parameters
    ----------
    blocks : iterable of covariances or square matrices
        For example ``[Equicorrelated(50, 0.6)] * 20``.

    Examples
    --------
    >>> import lassolda as ll
    >>> ll.Block([ll.AR(2, 0.5), [[4]]]).diagonal()
    array([1., 1., 4.])
    """

    __module__ = "lassolda"

    def __init__(self, blocks: Iterable[Any]) -> None:
        self.blocks = tuple(map(read_covariance, blocks))
        self._ends = np.cumsum([block.p for block in self.blocks])
        self.p = read_count(sum(block.p for block in self.blocks), "The blocks' size")

    def _blockwise(self, method: str, v: Array) -> Array:
        parts = zip(self.blocks, np.split(v, self._ends[:-1], axis=-1), strict=True)
        return np.concatenate([getattr(b, method)(part) for b, part in parts], axis=-1)

    def _times(self, v: Array) -> Array:
        return self._blockwise("_times", v)

    def _solve(self, v: Array) -> Array:
        return self._blockwise("_solve", v)

    def _colour(self, z: Array) -> Array:
        return self._blockwise("_colour", z)

    def _factor_times(self, v: Array) -> Array:
        return self._blockwise("_factor_times", v)

    def diagonal(self) -> Array:
        """The variances, of shape (p,)."""
        return np.concatenate([block.diagonal() for block in self.blocks])

    def eigenvalue_floor(self) -> float:
        """The least of the blocks' lower bounds on their eigenvalues."""
        return min(block.eigenvalue_floor() for block in self.blocks)

    def exact_diagonal(self) -> Array:
        """`diagonal`, in Fractions."""
        return np.concatenate([block.exact_diagonal() for block in self.blocks])

    def __repr__(self) -> str:
        return f"Block({len(self.blocks)} blocks, p = {self.p})"
