"""The few columns that a solver works on, and their Gram matrix."""

import numpy as np

from .._data.operators import Centred
from .._types import Array


class WorkingSet:
    """Columns of A in numbered slots. A column keeps its slot until it is evicted.

    Attributes
    ----------
    features : ndarray of int, of shape (m,)
    columns : ndarray of shape (m, n)
    gram : ndarray of shape (m, m)
        AᵀA + ridge·I on those columns.
    """

    def __init__(self, A: Centred, ridge: float = 0.0) -> None:
        self.A, self.ridge = A, ridge
        self.features = np.empty(0, dtype=int)
        self.columns = np.empty((0, A.shape[0]))
        self.gram = np.empty((0, 0))

    def __len__(self) -> int:
        return len(self.features)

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
        old, extra = len(self), max(len(new) - len(vacant), 0)
        slots = np.append(vacant, np.arange(old, old + extra))[: len(new)]
        columns = self.A.columns(new).T
        if not old:
            self.features, self.columns = new, np.ascontiguousarray(columns)
            self.gram = columns @ columns.T
        else:
            if extra:
                self.features = grown(self.features, old + extra)
                self.columns = grown(self.columns, old + extra, self.A.shape[0])
                self.gram = grown(self.gram, old + extra, old + extra)
            self.features[slots], self.columns[slots] = new, columns
            products = columns @ self.columns.T
            self.gram[slots], self.gram[:, slots] = products, products.T
        self.gram[slots, slots] += self.ridge
        return slots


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


def pressure(gradient: Array, weights: Array) -> Array:
    """The threshold below which each feature would enter: |gradient| / weight."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.abs(gradient) / weights
