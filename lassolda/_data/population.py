"""What a population's covariance can do, and one given as a matrix.

Each kind writes its product and its inverse once, for floats and Fractions alike.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from scipy import linalg, sparse

from .._limits import limits
from .._types import Array
from .operators import Operator
from .validation import column_names, index_of, is_reordered, read_matrix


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

    # These four act along the last axis. The first two keep Fractions exact.
    def _times(self, v: Array) -> Array:
        raise NotImplementedError

    def _solve(self, v: Array) -> Array:
        raise NotImplementedError

    def _colour(self, z: Array) -> Array:
        """Rows of covariance Σ from rows of covariance I, which may be overwritten."""
        raise NotImplementedError

    def _factor_times(self, v: Array) -> Array:
        """Rv, for the R with which `_colour` gives Rᵀz."""
        raise NotImplementedError

    def _factor_columns(self, indices: Array) -> Array:
        return self._factor_times(self._units(indices)).T

    @property
    def factor(self) -> Operator:
        """An R with RᵀR = Σ, as an operator."""
        return _Factor(self)

    @property
    def rank_bound(self) -> int:
        """The rank of Σ, which is the number of rows in `factor`."""
        return self.p

    @property
    def shape(self) -> tuple[int, int]:
        """(p, p)."""
        return self.p, self.p

    def diagonal(self) -> Array:
        """The variances, of shape (p,)."""
        return np.ones(self.p)

    def column(self, j: int) -> Array:
        """Σ[:, j], of shape (p,)."""
        return self.columns(np.array([j]))[:, 0]

    def columns(self, indices: Array) -> Array:
        """Σ[:, indices], of shape (p, m)."""
        return self._times(self._units(indices)).T

    def solve(self, v: Any) -> Array:
        """Σ⁻¹v."""
        return self._solve(self._read(np.asarray(v, dtype=float))).T

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        """n independent rows from N(0, Σ), of shape (n, p)."""
        return self._colour(rng.standard_normal((n, self.p)))

    def eigenvalue_floor(self) -> float:
        """A lower bound on the least eigenvalue."""
        raise NotImplementedError

    def toarray(self) -> Array:
        """Σ as a (p, p) array, for small p."""
        limits.check("dense_entries", self.p**2, "Forming Σ", "Use it as an operator")
        return self._times(np.eye(self.p))

    def exact_diagonal(self) -> Array:
        """`diagonal`, in Fractions."""
        return to_fractions(self.diagonal())

    def exact_column(self, j: int) -> Array:
        """`column`, in Fractions."""
        return self.exact_dot(self._units(np.array([j]))[0])

    def exact_columns(self, indices: Array, rows: Array | None = None) -> Array:
        """Σ[:, indices] in Fractions, on all rows or some."""
        work = f"Holding {len(indices)} columns of Σ as rationals"
        limits.check("exact_entries", self.p * len(indices), work, "Work in floats")
        block = np.array([self.exact_column(j) for j in indices]).reshape(-1, self.p).T
        return block if rows is None else block[rows]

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

    def _units(self, indices: Array) -> Array:
        units = np.zeros((len(indices), self.p))
        units[np.arange(len(indices)), indices] = 1
        return units

    def _read(self, v: Array) -> Array:
        if v.ndim not in (1, 2) or len(v) != self.p:
            raise ValueError(f"Σ has shape {self.shape}, but v has shape {v.shape}.")
        return v.T


@dataclass(frozen=True, eq=False)
class _Factor(Operator):
    covariance: PopulationCovariance

    @property
    def shape(self) -> tuple[int, int]:
        return self.covariance.rank_bound, self.covariance.p

    def columns(self, indices: Array) -> Array:
        self._require_room(len(indices))
        return self.covariance._factor_columns(indices)

    def dot(self, v: Array) -> Array:
        return self.covariance._factor_times(v.T).T

    def tdot(self, u: Array) -> Array:
        return self.covariance._colour(u.T.astype(float, order="C")).T


class Explicit(PopulationCovariance):
    """A covariance given entry by entry. Its lower triangle counts.

    Unless it must be `definite`, it may be singular, and then it cannot `solve`.
    """

    def __init__(self, matrix: Any, definite: bool = True) -> None:
        if np.ndim(matrix) != 2 or len(set(np.shape(matrix))) != 1:
            raise ValueError(
                "A covariance must be AR, Equicorrelated, Brownian, Block or a square "
                f"matrix, but this has shape {np.shape(matrix)}."
            )
        if is_reordered(column_names(matrix), index_of(matrix)):
            raise ValueError(
                "The covariance's rows name its columns in another order. Pass "
                "covariance.loc[covariance.columns]."
            )
        if sparse.issparse(matrix):
            work, remedy = "Factoring a sparse Σ", "Give it as a Block"
            limits.check("dense_entries", matrix.shape[0] ** 2, work, remedy)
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
        if not definite:
            self._factor = _semidefinite_factor(self._floats)
            return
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

    def _factor_times(self, v: Array) -> Array:
        return v @ self._factor.T

    def _factor_columns(self, indices: Array) -> Array:
        return self._factor[:, indices]

    @property
    def rank_bound(self) -> int:
        """The rank of Σ, to within rounding."""
        return len(self._factor)

    def columns(self, indices: Array) -> Array:
        """Σ[:, indices], of shape (p, m)."""
        return self._floats[indices].T

    def toarray(self) -> Array:
        """Σ as a (p, p) array."""
        return self._floats.copy()

    def diagonal(self) -> Array:
        """The variances, of shape (p,)."""
        return self._floats.diagonal().copy()

    def eigenvalue_floor(self) -> float:
        """The least eigenvalue, less a bound on its rounding error."""
        values = linalg.eigvalsh(self._floats)
        return max(values[0] - self.p * np.finfo(float).eps * values[-1], 0.0)

    def exact_diagonal(self) -> Array:
        """`diagonal`, in Fractions."""
        return to_fractions(self._given.diagonal())

    def exact_column(self, j: int) -> Array:
        """`column`, in Fractions."""
        return to_fractions(self._given[:, j])

    def __repr__(self) -> str:
        return f"a {self.p} × {self.p} matrix"


def _semidefinite_factor(covariance: Array) -> Array:
    """An R of full row rank with RᵀR = Σ, by Cholesky's method with pivoting."""
    deviations = np.sqrt(np.abs(covariance.diagonal()))
    units = np.where(deviations > 0, deviations, 1)
    correlation = covariance / np.outer(units, units)
    rounding = max(len(units), 16) * np.finfo(float).eps
    triangle, pivots, rank, _ = linalg.lapack.dpstrf(correlation, tol=rounding)
    factor = np.triu(triangle[:rank])[:, np.argsort(pivots)]
    rest = pivots[rank:] - 1
    remainder = correlation[np.ix_(rest, rest)] - factor[:, rest].T @ factor[:, rest]
    # The pivots, which are chosen to be large, magnify rounding only a little.
    if (np.abs(remainder) > 2**10 * rounding).any() or covariance[
        deviations == 0
    ].any():
        raise ValueError(
            "The covariance is not positive semi-definite: its least eigenvalue is "
            f"{linalg.eigvalsh(covariance)[0]:.3g}. Add a ridge to its diagonal."
        )
    return factor * units


def read_covariance(covariance: Any, definite: bool = True) -> PopulationCovariance:
    """The covariance as an operator."""
    if isinstance(covariance, PopulationCovariance):
        return covariance
    return Explicit(covariance, definite)
