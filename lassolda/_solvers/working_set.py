"""The few columns that a solver works on, and their Gram matrix."""

import numpy as np

from .._data.operators import Operator
from .._types import Array


class WorkingSet:
    """Columns of A in numbered slots. A column keeps its slot until it is evicted.

    The columns themselves are held only while they take little memory.

    Attributes
    ----------
    features : ndarray of int, of shape (m,)
    gram : ndarray of shape (m, m)
        AᵀA + ridge·I on those columns.
    padded_gram : ndarray
        The contiguous array, with room to grow, whose corner `gram` is.
    """

    def __init__(self, A: Operator, ridge: float = 0.0) -> None:
        self.A, self.ridge = A, ridge
        self.features = np.empty(0, dtype=int)
        self._columns: Array | None = np.empty((0, A.shape[0]))
        self.gram = self.padded_gram = np.empty((0, 0))

    def __len__(self) -> int:
        return len(self.features)

    @property
    def columns(self) -> Array:
        """The columns as rows, of shape (m, n)."""
        if self._columns is None:
            return self.A.columns(self.features).T
        return self._columns[: len(self)]

    def fits(self, coefs: Array) -> Array:
        """coefs·columns: from shape (m,) or (k, m) to (n,) or (k, n)."""
        if self._columns is None:
            return self.A.dot_on(self.features, coefs.T).T
        return coefs @ self.columns

    def admit(self, wanted: Array, pinned: Array) -> Array:
        """Bring in features, evicting none that is wanted or in a `pinned` slot.

        Returns the slots that got a new column.
        """
        missing = np.zeros(self.A.shape[1], dtype=bool)
        missing[wanted] = True
        vacant = np.flatnonzero(~(missing[self.features] | pinned))
        missing[self.features] = False
        new = np.flatnonzero(missing)
        if not len(new):
            return new
        old, size = len(self), len(self) + max(len(new) - len(vacant), 0)
        slots = np.concatenate([vacant, np.arange(old, size)])[: len(new)]
        self._resize(size)
        self.features[slots] = new
        # At first both factors are one object, and the symmetry halves the work.
        if self._columns is None:
            products = self.A.gram(new, self.features if old else new)
        else:
            self._columns[slots] = columns = self.A.columns(new).T
            products = columns @ (self.columns if old else columns).T
        self.gram[slots], self.gram[:, slots] = products, products.T
        if self.ridge:
            self.gram[slots, slots] += self.ridge
        return slots

    def _resize(self, size: int) -> None:
        n, p = self.A.shape
        if size > len(self.padded_gram):
            room = min(size + min(size, 256), p)
            self.padded_gram = grown(self.gram, room, room)
            held = self._columns is not None and self.A.is_light(room)
            self._columns = grown(self.columns, room, n) if held else None
        self.features = grown(self.features, size)
        self.gram = self.padded_gram[:size, :size]


def grown(array: Array, *shape: int) -> Array:
    """The array padded with zeros to a shape that is no smaller."""
    if array.shape == shape:
        return array
    larger = np.zeros(shape, dtype=array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger


def largest(scores: Array, count: int, above: float = 0.0) -> Array:
    """The indices of up to `count` largest scores that exceed `above`."""
    eligible = np.flatnonzero(scores > above)
    if len(eligible) <= count:
        return eligible
    return eligible[np.argpartition(scores[eligible], -count)[-count:]]


def entry_levels(gradient: Array, weights: Array) -> Array:
    """The threshold below which each feature would enter: |gradient| / weight."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.abs(gradient) / weights
