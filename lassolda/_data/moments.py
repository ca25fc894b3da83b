"""Class means and variances to full precision, as a rule without copying X."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._types import Array, Matrix
from .operators import dense_columns
from .validation import name_column, require_finite

# A column whose mean is this many deviations from zero is moved before use.
_FAR = 16
_EPS = np.finfo(float).eps


class Moments(NamedTuple):
    """X = origin + matrix, and the moments of its columns."""

    matrix: Matrix
    origin: Array
    mean: Array  # of `matrix`
    offsets: Array  # (K, p): class means less the overall mean
    variances: Array


def moments(X: Matrix, class_shares: Array, names: Array | None) -> Moments:
    """The moments under (K, n) row weights that sum to 1, each in its class's row."""
    shares, proportions = class_shares.sum(axis=0), class_shares.sum(axis=1)
    sums, squares = _sums(X, class_shares, shares)
    require_finite(X, squares, names)
    mean = sums.sum(axis=0)
    origin = np.zeros(X.shape[1])
    far = np.flatnonzero(mean**2 > _FAR**2 * (squares - mean**2))
    if far.size:
        # A member of the column, unlike its mean, is subtracted without rounding.
        origin[far] = dense_columns(X[[shares.argmax()]], far)[0]
        X = _shifted(X, origin)
        sums, squares = _sums(X, class_shares, shares)
        mean = sums.sum(axis=0)
    _require_resolved(X, squares, shares, names)
    offsets = sums / proportions[:, None] - mean
    # Means that differ by less than their own rounding are equal.
    offsets[:, np.abs(offsets).max(axis=0) <= 4 * _EPS * np.sqrt(squares)] = 0
    return Moments(X, origin, mean, offsets, np.maximum(squares - mean**2, 0))


def _sums(X: Matrix, class_shares: Array, shares: Array) -> tuple[Array, Array]:
    with np.errstate(all="ignore"):
        if sparse.issparse(X):
            return class_shares @ X, shares @ X.power(2)
        # A product with a few rows is slower than one with each row in turn.
        sums = np.array([row @ X for row in class_shares])
        if np.ptp(shares):
            return sums, np.einsum("i,ij,ij->j", shares, X, X)
        return sums, shares[0] * np.einsum("ij,ij->j", X, X)


def _shifted(X: Matrix, origin: Array) -> Matrix:
    if not sparse.issparse(X):
        return X - origin
    # A far column has hardly any zeros, so this adds few entries.
    ones = sparse.csc_array(np.ones((X.shape[0], 1)))
    return X - ones @ sparse.csc_array(origin[None])


def _require_resolved(
    X: Matrix, squares: Array, shares: Array, names: Array | None
) -> None:
    """Refuse columns whose squares underflow, which would pass for constants."""
    tiny = np.flatnonzero(squares < np.finfo(float).tiny / _EPS)
    if tiny.size:
        for column in tiny[shares @ abs(X[:, tiny]) > 0][:1]:
            where = name_column(names, column)
            raise ValueError(f"X is too small for float64 in {where}. Rescale it.")
