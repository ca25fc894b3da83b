"""A sparse matrix whose entries may be floats or rationals."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._types import Array


@dataclass(frozen=True, eq=False)
class Entries:
    """Values at rows and columns. Those at one place add up."""

    rows: Array
    columns: Array
    values: Array
    shape: tuple[int, int]

    @classmethod
    def of(cls, matrix: Any) -> "Entries":
        """The entries of a SciPy matrix that are not zero."""
        matrix = matrix.tocoo()
        kept = matrix.data != 0
        return cls(matrix.row[kept], matrix.col[kept], matrix.data[kept], matrix.shape)

    @classmethod
    def diagonal(cls, values: Array) -> "Entries":
        places = np.arange(len(values))
        return cls(places, places, values, (len(values), len(values)))

    @classmethod
    def gather(cls, parts: Iterable[tuple], shape: tuple[int, int]) -> "Entries":
        """The sum of parts (rows, columns, values), each of arrays that broadcast."""
        arrays = zip(*(np.broadcast_arrays(*part) for part in parts), strict=True)
        rows, columns, values = (np.concatenate(each, axis=None) for each in arrays)
        return cls(rows, columns, values, shape)

    def part(self, row: int = 0, column: int = 0, factor: Any = 1) -> tuple:
        """A multiple of the matrix with its corner at a place, for `gather`."""
        return self.rows + row, self.columns + column, self.values * factor

    def holding(self, values: Array) -> "Entries":
        """Other values in the same places."""
        return Entries(self.rows, self.columns, values, self.shape)

    def take(self, rows: Array, columns: Array) -> "Entries":
        """The part on the rows and columns that two masks mark."""
        kept = np.flatnonzero(columns[self.columns] & rows[self.rows])
        i, j = rows.cumsum() - 1, columns.cumsum() - 1
        shape = int(rows.sum()), int(columns.sum())
        return Entries(
            i[self.rows[kept]], j[self.columns[kept]], self.values[kept], shape
        )

    @cached_property
    def csr(self) -> Any:
        """The matrix in SciPy's form, in floats."""
        values = self.values.astype(float, copy=False)
        return sparse.csr_array((values, (self.rows, self.columns)), self.shape)

    @cached_property
    def T(self) -> "Entries":
        return Entries(self.columns, self.rows, self.values, self.shape[::-1])

    @cached_property
    def sizes(self) -> "Entries":
        """The absolute values, in floats."""
        return self.holding(abs(self.values.astype(float, copy=False)))

    def __matmul__(self, x: Array) -> Array:
        if self.values.dtype != object and len(self.values) > 2000:
            return self.csr @ x
        # For a small matrix this is quicker than making SciPy's.
        product = np.zeros(self.shape[0], self.values.dtype)
        np.add.at(product, self.rows, self.values * x[self.columns])
        return product
