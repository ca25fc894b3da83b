"""The sorted ℓ1 norm."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression

from .._data.validation import read_weights
from .._types import Array
from .norm import Norm, lengths, with_lengths
from .norms import Norms, row_norms
from .penalty import BuiltIn


class SLOPE(BuiltIn):
    """P(β) = Σⱼ wⱼ|β|₍ⱼ₎, where |β|₍₁₎ ≥ |β|₍₂₎ ≥ … are the sorted magnitudes.

    Correlated features get coefficients of literally equal size. With K > 2 classes,
    the magnitudes are the row norms ‖Bⱼ‖₂.

    Parameters
    ----------
    weights : array of shape (p,)
        w, which must not increase. The first belongs to the largest coefficient,
        whichever feature has it.

    Examples
    --------
    >>> import lassolda as ll
    >>> ll.SLOPE([3, 1, 1]).prox([5, -4, 0.5], step=1)
    array([ 2.5, -2.5,  0. ])
    """

    __module__ = "lassolda"

    def __init__(self, weights: Any) -> None:
        self.weights = read_weights(weights, None, "weights").astype(float)
        for j in np.flatnonzero(np.diff(self.weights) > 0)[:1]:
            raise ValueError(
                f"SLOPE's weights must not increase, but entry {j + 1} is above entry "
                f"{j}. Sort them from the largest to the smallest."
            )

    def bound(self, shape: tuple[int, ...], feature_names: Array | None = None) -> Any:
        """The penalty on one problem's features."""
        weights = self.weights.copy()
        if len(weights) != shape[0]:
            raise ValueError(
                f"There are {len(weights)} weights for {shape[0]} features."
            )
        return Norms(weights) if weights[0] == weights[-1] else SortedL1(weights)


@dataclass(frozen=True, eq=False)
class SortedL1(Norm):
    """The norm of `SLOPE`, whose first weight is positive."""

    weights: Array

    def __call__(self, beta: Any) -> Any:
        import cvxpy as cp

        # The least weight is plain ℓ1, and dotsort needs only those above it.
        sizes, least = row_norms(beta), self.weights[-1]
        above = self.weights[self.weights > least] - least
        return cp.dotsort(sizes, above) + least * cp.sum(sizes)

    def value(self, B: Array) -> float:
        sizes = _descending(B)
        return float(self.weights[: len(sizes)] @ sizes)

    def prox(self, V: Array, step: float) -> Array:
        sizes, X = lengths(V), np.zeros_like(V)
        # A row below the least threshold ends at zero, and so need not be sorted.
        rows = np.flatnonzero(sizes > step * self.weights[-1])
        if len(rows):
            rows = rows[np.argsort(-sizes[rows])]
            excess = sizes[rows] - step * self.weights[: len(rows)]
            shrunk = isotonic_regression(excess, increasing=False).x
            kept = np.count_nonzero(shrunk > 0)
            X[rows[:kept]] = with_lengths(V[rows[:kept]], shrunk[:kept])
        return X

    def dual_norm(self, G: Array) -> float:
        sizes = _descending(G)
        ratios = sizes.cumsum() / self.weights[: len(sizes)].cumsum()
        return float(ratios.max(initial=0))


def _descending(B: Array) -> Array:
    sizes = lengths(B)
    return np.sort(sizes[sizes != 0])[::-1]
