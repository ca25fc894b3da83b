"""A growing set of features, and the gain in Δ² from one more."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from ..._results import nearest_float
from ..._types import Array
from ..operators import Operator

# The relative change in a column that rounding may amount to.
NOISE = 2.0**-46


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
    gains : list
        The rise in Δ² at each step, which is infinite if classes were separated.
    groups : ndarray of int, of shape (K,)
        For each class, the first class that it is not separated from.
    open : ndarray of bool, of shape (p,)
        False for some columns that are known to add nothing, now or later.
    """

    open: Array

    def __init__(self, features: int, classes: int, exact: bool) -> None:
        self.coef_shape = features, classes - 1
        self.order: list[int] = []
        self.gains: list[Any] = []
        self.groups = np.zeros(classes, dtype=int)
        self._zero = Fraction(0) if exact else 0.0

    @abstractmethod
    def best(self) -> Step | None:
        """The first feature of largest gain, if that is positive."""

    @abstractmethod
    def measure(self, column: int) -> Step | None:
        """One feature's step, or None if it depends linearly on those chosen."""

    @abstractmethod
    def prefix_coefs(self) -> Array:
        """The direction after each step, of shape (steps, steps, K − 1)."""

    @abstractmethod
    def _take(self, step: Step) -> None:
        """Condition on the step's feature, which is not yet in `order`."""

    def take(self, step: Step) -> None:
        """Add what `best` or `measure` returned."""
        self._take(step)
        self.order.append(step.column)
        self.gains.append(step.gain)
        self.open[step.column] = False

    def include(self, columns: Iterable[int]) -> None:
        """Take these features in turn, but for those that add nothing."""
        for column in columns:
            if not self.separated and (step := self.measure(column)):
                self.take(step)

    @property
    def mahalanobis_squared(self) -> Any:
        """Δ² on the chosen features."""
        return math.inf if math.inf in self.gains else sum(self.gains, self._zero)

    @property
    def separated(self) -> bool:
        """Whether no two classes are mixed."""
        return len(set(self.groups.tolist())) == len(self.groups)

    def split(self, equal: Array) -> None:
        """Keep together only the classes that a (K, K) table calls equal."""
        self.groups = (equal & (self.groups == self.groups[:, None])).argmax(axis=1)

    def direction(self, prefixes: Array) -> tuple[Array, Array | None]:
        """The last of `prefix_coefs` on all p features: rounded, and exact or None."""
        p, width = self.coef_shape
        floats = np.zeros((p, width))
        if self.order:
            floats[self.order] = rounded(prefixes[-1])
        if width > 1:
            return floats, None
        if not isinstance(self._zero, Fraction):
            return floats[:, 0], None
        exact = np.full(p, self._zero)
        if self.order:
            exact[self.order] = prefixes[-1, :, 0]
        return floats[:, 0], exact


def contrasts(proportions: Array, groups: Array) -> tuple[Array, Array]:
    """Rows C and weights w with which a gain's numerator is w·(C·offsets)².

    Each row compares a class with the earlier classes of its group. The arithmetic is
    that of the proportions.
    """
    # Summed over pairs of classes, (1 − Σπ²)/2 cannot cancel.
    pairs = proportions[1:] @ proportions.cumsum()[:-1]
    classes = np.arange(len(groups))
    later = np.flatnonzero(groups < classes)[:, None]
    earlier = np.where((groups == groups[later]) & (classes < later), proportions, 0)
    mass, own = earlier.sum(axis=1), proportions[later[:, 0]]
    rows = np.where(classes == later, 1, -earlier / mass[:, None])
    return rows, own * mass / (own + mass) / pairs


def least_squares_prefixes(design: Operator, target: Array, order: list[int]) -> Array:
    """The fits of the target on the first 1, 2, … of these columns, in floats."""
    Q, T = np.linalg.qr(design.columns(np.array(order, dtype=int)))
    return prefix_sums(solve_triangular(T, np.eye(len(order))).T, Q.T @ target)


def prefix_sums(recipes: Array, loadings: Array) -> Array:
    """Running sums of uncorrelated combinations, a row each, times their loadings."""
    return np.cumsum(recipes[:, :, None] * loadings[:, None], axis=0)


def blocks(columns: Array, height: int, entries: int = 2**17) -> Iterator[Array]:
    """The columns, in runs that are small enough to hold densely."""
    width = max(entries // height, 1)
    return (columns[i : i + width] for i in range(0, len(columns), width))


def rounded(values: Array) -> Array:
    """The nearest floats, which are infinite beyond the range of float64."""
    if values.dtype != object:
        return values
    return np.array([*map(nearest_float, values.flat)]).reshape(values.shape)
