"""A sample in exact arithmetic."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq

from .._limits import limits
from .._types import Array
from .budget import Budget
from .enclosure import FloatFilter, Rows
from .operators import dense_columns
from .rational import (
    inner,
    product,
    to_array,
    to_fmpq,
    to_fmpqs,
    to_fractions,
    to_integers,
    to_matrix,
)


class RationalSample:
    """The exact view of a `Sample`: column j is the given one over ``scale[j]``.

    Attributes
    ----------
    sample : Sample
    counts : ndarray of Python int, of shape (rows,)
        Coprime integers in proportion to the sample weights.
    class_counts : ndarray of Python int, of shape (K,)
    total : int
    shares : ndarray of fmpq, of shape (rows,)
        counts / total.
    filter : FloatFilter
    """

    def __init__(self, sample: Rows) -> None:
        self.sample = sample
        self.counts, _ = to_integers(sample.given_weights.tolist())
        self._members = [sample.codes == k for k in range(len(sample.classes))]
        self.class_counts = np.array(
            [self.counts[rows].sum() for rows in self._members], dtype=object
        )
        self.total: int = self.counts.sum()
        self.shares = self.counts * fmpq(1, self.total)
        self.filter = FloatFilter(sample, self.shares)
        self._columns: dict[int, tuple[Array, fmpq]] = {}

    def columns(self, indices: Iterable[int]) -> tuple[Array, Array]:
        """Python ints Z of shape (rows, m) and fmpq units of shape (m,).

        The exact, uncentred columns are ``Z * units``. Each is converted once.
        """
        indices = [int(j) for j in indices]
        rows = self.sample.shape[0]
        if new := sorted(set(indices) - self._columns.keys()):
            self.require_room(len(new))
            block = dense_columns(self.sample.given, np.array(new))
            for j, column in zip(new, block.T.tolist(), strict=True):
                integers, unit = to_integers(column)
                self._columns[j] = integers, unit / to_fmpq(self.sample.scale[j])
        Z = np.empty((rows, len(indices)), dtype=object)
        units = np.empty(len(indices), dtype=object)
        for position, j in enumerate(indices):
            Z[:, position], units[position] = self._columns[j]
        return Z, units

    def require_room(self, width: int) -> None:
        """Raise `LimitError` if so many columns are too much to convert."""
        limits.check(
            "exact_entries",
            self.sample.shape[0] * width,
            f"Holding {width} columns as rationals",
            "Use exact=False, or ask for a sparser solution",
        )

    @cached_property
    def contrast(self) -> Array:
        """The v of shape (rows,) with Xᵀv = δ, for two classes."""
        negative, positive = self.class_counts
        per_count = np.array([fmpq(-1, negative), fmpq(1, positive)], dtype=object)
        return self.counts * per_count[self.sample.codes]

    @cached_property
    def labels(self) -> Array:
        """ỹ, the centred labels ±1 of two classes, of shape (rows,)."""
        return self.centre(to_fmpqs(2 * self.sample.codes - 1))

    @cached_property
    def q(self) -> fmpq:
        """n₊n₋/n², for two classes."""
        return fmpq(self.class_counts.prod(), self.total**2)

    def centre(self, values: Array) -> Array:
        """A vector of shape (rows,) less its mean."""
        return values - inner(self.shares, values)

    def gram(self, A: Array, B: Array, within: bool) -> Array:
        """Covariances of integer columns, within classes or overall; divisor n."""
        weighted = B * self.counts[:, None]
        moments = to_matrix(A.T) * to_matrix(weighted)
        for rows in self._groups(within):
            left = to_matrix(self.counts[rows] @ A[rows])
            right = to_matrix(weighted[rows].sum(axis=0)).transpose()
            moments -= left * right / self.counts[rows].sum()
        return to_array(moments / self.total)

    def dot(self, indices: Iterable[int], coef: Array, within: bool) -> Array:
        """X[:, indices] @ coef, centred within classes or overall: shape (rows,)."""
        Z, units = self.columns(indices)
        sizes = np.empty(len(Z), dtype=object)
        # The integers are short, and so cheaper to centre than the product.
        for rows in self._groups(within):
            sizes[rows] = size = self.counts[rows].sum()
            Z[rows] = Z[rows] * size - self.counts[rows] @ Z[rows]
        return product(Z, coef * units) / sizes

    def tdot(self, indices: Iterable[int], v: Array) -> Array:
        """X[:, indices]ᵀv, uncentred, of shape (m,)."""
        Z, units = self.columns(indices)
        return product(Z.T, v) * units

    def covariances(self, rows: Array, columns: Array) -> Array:
        """Σ[rows][:, columns], in Fractions."""
        work = f"Holding {len(columns)} columns of Σ as rationals"
        limits.check("exact_entries", len(rows) * len(columns), work, "Work in floats")
        (A, left), (B, right) = self.columns(rows), self.columns(columns)
        block = self.gram(A, B, within=True) * np.outer(left, right)
        return to_fractions(block.flat).reshape(block.shape)

    def variances(self) -> Array:
        """The diagonal of Σ, in Fractions."""
        Z, units = self.columns(range(self.sample.shape[1]))
        squares = self.counts @ (Z * Z)
        for rows, count in zip(self._members, self.class_counts, strict=True):
            squares = squares - (self.counts[rows] @ Z[rows]) ** 2 * fmpq(1, count)
        return to_fractions(squares * units**2 / self.total)

    def offsets(self) -> Array:
        """The class means less the overall mean, in Fractions of shape (K, p)."""
        Z, units = self.columns(range(self.sample.shape[1]))
        sums = np.array([self.counts[rows] @ Z[rows] for rows in self._members]) * units
        offsets = sums / self.class_counts[:, None] - sums.sum(axis=0) / self.total
        return to_fractions(offsets.flat).reshape(offsets.shape)

    def lda_direction(self) -> Array:
        """Σ⁻¹δ, as Fractions."""
        return self._regress(self.contrast, within=True)

    def ols(self) -> Array:
        """(XᵀX)⁻¹Xᵀỹ for centred X and labels ±1, as Fractions."""
        return self._regress(self.shares * self.labels, within=False)

    def _regress(self, v: Array, within: bool) -> Array:
        n, p = self.sample.shape
        singular = ValueError(
            f"{'Σ' if within else 'XᵀX'} is singular: the {p} columns, on {n} rows, "
            "are constant or linearly dependent. Drop columns, or use LassoProblem "
            "or greedy_search."
        )
        if p >= n:
            raise singular
        budget = Budget(self, f"An exact solve in {p} unknowns")
        budget.foresee(p**3)
        Z, units = self.columns(range(p))
        gram = self.gram(Z, Z, within)
        try:
            return to_fractions(budget.solve(gram, product(Z.T, v)) / units)
        except ZeroDivisionError:
            raise singular from None

    def _groups(self, within: bool) -> list[Any]:
        return self._members if within else [slice(None)]
