"""Population covariances as operators.

Each writes its product and its inverse once, for floats and for Fractions alike.
"""

from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from scipy import linalg

from .._limits import limits
from .._types import Array, Number
from .validation import read_count, read_matrix, read_number


def to_fractions(values: Any) -> Array:
    """The rationals that the values store, as an object array."""

    def convert(x: Any) -> Fraction:
        whole = isinstance(x, Integral | np.bool_)
        return Fraction(int(x)) if whole else Fraction(*x.as_integer_ratio())

    return np.vectorize(convert, otypes=[object])(np.asarray(values, dtype=object))


class PopulationCovariance:
    """A positive definite p × p matrix Σ, known by what it does.

    ``covariance @ v`` and `solve` take v of shape (p,) or (p, k). The ``exact_``
    methods return Fractions, a float being the rational that it stores.
    """

    p: int

    __array_ufunc__ = None  # so that ``v @ covariance`` comes to __rmatmul__

    # These three act along the last axis. The first two keep Fractions exact.
    def _times(self, v: Array) -> Array:
        raise NotImplementedError

    def _solve(self, v: Array) -> Array:
        raise NotImplementedError

    def _colour(self, z: Array) -> Array:
        """Rows of covariance Σ from rows of covariance I, which may be overwritten."""
        raise NotImplementedError

    @property
    def shape(self) -> tuple[int, int]:
        """(p, p)."""
        return self.p, self.p

    def diagonal(self) -> Array:
        """The variances, of shape (p,)."""
        return np.ones(self.p)

    def column(self, j: int) -> Array:
        """Σ[:, j], of shape (p,)."""
        return self._times(self._unit(j))

    def solve(self, v: Any) -> Array:
        """Σ⁻¹v."""
        return self._solve(self._read(np.asarray(v, dtype=float))).T

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        """n independent rows from N(0, Σ), of shape (n, p)."""
        return self._colour(rng.standard_normal((n, self.p)))

    def toarray(self) -> Array:
        """Σ as a (p, p) array, for small p."""
        limits.check("dense_entries", self.p**2, "Forming Σ", "Use it as an operator")
        return self._times(np.eye(self.p))

    def exact_diagonal(self) -> Array:
        """`diagonal`, in Fractions."""
        return to_fractions(self.diagonal())

    def exact_column(self, j: int) -> Array:
        """`column`, in Fractions."""
        return self.exact_dot(self._unit(j))

    def exact_dot(self, v: Any) -> Array:
        """Σv, in Fractions."""
        return self._times(self._read(to_fractions(v))).T

    def exact_solve(self, v: Any) -> Array:
        """Σ⁻¹v, in Fractions."""
        return self._solve(self._read(to_fractions(v))).T

    def __matmul__(self, v: Any) -> Array:
        return self._times(self._read(np.asarray(v, dtype=float))).T

    def __rmatmul__(self, v: Any) -> Array:
        return (self @ np.transpose(v)).T

    def _unit(self, j: int) -> Array:
        unit = np.zeros(self.p)
        unit[j] = 1
        return unit

    def _read(self, v: Array) -> Array:
        if v.ndim not in (1, 2) or len(v) != self.p:
            raise ValueError(f"Σ has shape {self.shape}, but v has shape {v.shape}.")
        return v.T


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
    """The autoregressive covariance Σᵢⱼ = r^|i − j|. Every operation is O(p).

    Parameters
    ----------
    p : int
    r : float or Fraction, strictly between −1 and 1
    """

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
        if v.dtype != object:
            # A decaying recurrence sticks at a subnormal, and never reaches 0.
            forward[np.abs(forward) < np.finfo(float).tiny] = 0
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


def _accumulate(v: Array, r: Any) -> Array:
    """The recurrence xⱼ = r·xⱼ₋₁ + vⱼ along the last axis."""
    if v.dtype == object or not v.size:
        step = np.frompyfunc(lambda x, term: r * x + term, 2, 1)
        return step.accumulate(v, axis=-1).astype(v.dtype)
    bands = np.full((2, v.shape[-1]), -r)  # a bidiagonal solve
    return linalg.lapack.dtbtrs(bands, v.T, uplo="L", diag="U")[0].T


class Equicorrelated(_Correlated):
    """The covariance with a unit diagonal and r elsewhere. Every operation is O(p).

    Parameters
    ----------
    p : int
    r : float or Fraction, strictly between −1/(p − 1) and 1
        With r = 0 the features are independent.
    """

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


class Brownian(PopulationCovariance):
    """The covariance Σᵢⱼ = √(min(i, j) / max(i, j)). Every operation is O(p).

    It is that of xⱼ = (z₁ + … + zⱼ)/√j. Its entries are irrational, so exact
    products and solves raise ValueError.

    Parameters
    ----------
    p : int
    """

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
        roots = self._roots(v)
        tails = (v / roots)[..., ::-1].cumsum(axis=-1)[..., ::-1]
        return tails.cumsum(axis=-1) / roots

    def _solve(self, v: Array) -> Array:
        roots = self._roots(v)
        steps = np.diff(v * roots, prepend=0)
        steps[..., :-1] -= steps[..., 1:]
        return steps * roots

    def _colour(self, z: Array) -> Array:
        z.cumsum(axis=-1, out=z)
        z /= self._roots(z)
        return z

    def __repr__(self) -> str:
        return f"Brownian({self.p})"


class Block(PopulationCovariance):
    """A block-diagonal covariance. An operation costs what it does on the blocks.

    Parameters
    ----------
    blocks : iterable of covariances or square matrices
        For example ``[Equicorrelated(50, 0.6)] * 20``.
    """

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

    def diagonal(self) -> Array:
        """The variances, of shape (p,)."""
        return np.concatenate([block.diagonal() for block in self.blocks])

    def exact_diagonal(self) -> Array:
        """`diagonal`, in Fractions."""
        return np.concatenate([block.exact_diagonal() for block in self.blocks])

    def __repr__(self) -> str:
        return f"Block({len(self.blocks)} blocks, p = {self.p})"


class Explicit(PopulationCovariance):
    """A covariance given entry by entry. Its lower triangle counts."""

    def __init__(self, matrix: Any) -> None:
        if np.ndim(matrix) != 2 or len(set(np.shape(matrix))) != 1:
            raise ValueError(
                "A covariance must be AR, Equicorrelated, Brownian, Block or a square "
                f"matrix, but this has shape {np.shape(matrix)}."
            )
        given, floats = read_matrix(
            matrix.toarray() if hasattr(matrix, "toarray") else matrix
        )
        if not np.isfinite(floats).all():
            raise ValueError("The covariance holds NaN or infinity. Replace them.")
        self.p = len(floats)
        self._given = np.where(np.tri(self.p, dtype=bool), given, given.T)
        self._floats = self._given.astype(float, copy=False)
        deviations = np.sqrt(np.abs(floats.diagonal()))
        if (np.abs(floats - floats.T) > 1e-6 * np.outer(deviations, deviations)).any():
            raise ValueError("The covariance is not symmetric. Pass (Σ + Σ.T) / 2.")
        try:
            self._factor = linalg.cholesky(self._floats)
        except linalg.LinAlgError as error:
            raise ValueError(
                "The covariance is not positive definite. Add a ridge to its diagonal."
            ) from error

    @cached_property
    def _fractions(self) -> Array:
        return to_fractions(self._given)

    def _times(self, v: Array) -> Array:
        return v @ (self._fractions if v.dtype == object else self._floats)

    def _solve(self, v: Array) -> Array:
        if v.dtype != object:
            return linalg.cho_solve((self._factor, False), v.T).T
        rows = np.column_stack([self._fractions, v.T])
        for j in range(self.p):  # positive definite, so no pivot is zero
            pivot = rows[j] / rows[j, j]
            rows -= np.outer(rows[:, j], pivot)
            rows[j] = pivot
        return rows[:, self.p :].T.reshape(v.shape)

    def _colour(self, z: Array) -> Array:
        return z @ self._factor

    def diagonal(self) -> Array:
        """The variances, of shape (p,)."""
        return self._floats.diagonal().copy()

    def exact_diagonal(self) -> Array:
        """`diagonal`, in Fractions."""
        return to_fractions(self._given.diagonal())

    def exact_column(self, j: int) -> Array:
        """`column`, in Fractions."""
        return to_fractions(self._given[:, j])

    def __repr__(self) -> str:
        return f"a {self.p} × {self.p} matrix"


def read_covariance(covariance: Any) -> PopulationCovariance:
    """The covariance as an operator."""
    if isinstance(covariance, PopulationCovariance):
        return covariance
    return Explicit(covariance)
