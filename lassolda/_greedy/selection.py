"""What the driver asks of a set of chosen features, and what samples share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._data.base import Data
from .._types import Array


class Step(NamedTuple):
    """A candidate feature, with whatever its selection needs to take it."""

    column: int
    gain: Any
    work: Any = None
    doubt: Any = 0  # the share by which rounding may have lowered the gain


class Selection(ABC):
    """A growing set of features, in one kind of arithmetic.

    Attributes
    ----------
    coef_shape : tuple of int
        (p, K − 1).
    order : list of int
    groups : ndarray of int, of shape (K,)
        For each class, the first class that it is not separated from.
    """

    def __init__(self, features: int, classes: int) -> None:
        self.coef_shape = features, classes - 1
        self.order: list[int] = []
        self.groups = np.zeros(classes, dtype=int)

    @property
    def separated(self) -> bool:
        """Whether no two classes are mixed."""
        return len(set(self.groups.tolist())) == len(self.groups)

    def split(self, equal: Array) -> None:
        """Keep together only the classes that a (K, K) table calls equal."""
        self.groups = (equal & (self.groups == self.groups[:, None])).argmax(axis=1)

    def at_rank(self) -> bool:
        """Whether there are too few rows for another feature to have a finite gain."""
        return False

    @abstractmethod
    def best(self) -> Step | None:
        """The first feature of largest gain, if that is positive."""

    @abstractmethod
    def take(self, step: Step) -> None:
        """Add what `best` returned."""

    @abstractmethod
    def prefix_coefs(self) -> Array:
        """The direction after each step, of shape (steps, steps, K − 1)."""


class SampleSelection(Selection):
    """A selection from the columns of a sample."""

    def __init__(self, data: Data) -> None:
        super().__init__(data.shape[1], len(data.classes))
        self.data = data

    def at_rank(self) -> bool:
        return self.data.distinct_rows <= len(self.order) + len(self.groups)

    def blocks(self, columns: Array) -> Iterator[Array]:
        """The columns, in runs that are small enough to hold densely."""
        width = max(2**17 // self.data.shape[0], 1)
        return (columns[i : i + width] for i in range(0, len(columns), width))


def rounded(values: Array) -> Array:
    """The nearest floats, which are infinite beyond the range of float64."""
    if values.dtype != object:
        return values
    return np.array([_nearest(value) for value in values.flat]).reshape(values.shape)


def _nearest(value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf
