"""Class means and variances to full precision, as a rule without copying X."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._types import Array, Matrix
from .hashing import mixed, read_only
from .jit import kernel
from .operators import by_group, dense_columns
from .validation import name_column, require_finite

# A column whose mean is this many deviations from zero is moved before use.
_FAR = 16
_BLOCK = 1024
_EPS = np.finfo(float).eps


class Summary(NamedTuple):
    """X = origin + matrix, and the moments of its columns."""

    matrix: Matrix
    origin: Array
    mean: Array  # of `matrix`
    offsets: Array  # (K, p): class means less the overall mean
    variances: Array
    digest: int  # of a dense X, for a `Guard`, if it was asked for


def summarize(
    X: Matrix,
    codes: Array,
    shares: Array,
    proportions: Array,
    names: Array | None,
    hashed: bool = False,
) -> Summary:
    """The moments of rows in the classes `codes`, under weights that sum to 1."""
    sums, squares, digest = _sums(X, codes, shares, len(proportions), hashed)
    require_finite(X, squares, names)
    mean = sums.sum(axis=0)
    origin = np.zeros(X.shape[1])
    far = np.flatnonzero(mean**2 > _FAR**2 * (squares - mean**2))
    if far.size:
        # A member of the column, unlike its mean, is subtracted without rounding.
        origin[far] = dense_columns(X[[shares.argmax()]], far)[0]
        X = _shifted(X, origin)
        sums, squares, _ = _sums(X, codes, shares, len(proportions), False)
        mean = sums.sum(axis=0)
    _require_resolved(X, squares, shares, names)
    offsets = sums / proportions[:, None] - mean
    # Means that differ by less than their own rounding are equal.
    offsets[:, np.abs(offsets).max(axis=0) <= 4 * _EPS * np.sqrt(squares)] = 0
    return Summary(X, origin, mean, offsets, np.maximum(squares - mean**2, 0), digest)


def _sums(
    X: Matrix, codes: Array, shares: Array, K: int, hashed: bool
) -> tuple[Array, Array, int]:
    """The weighted sums of each class, (K, p), and of the squares, (p,); the digest."""
    if sparse.issparse(X):
        with np.errstate(all="ignore"):
            sums, squares = by_group(shares, codes) @ X, shares @ X.power(2)
        return sums.toarray() if sparse.issparse(sums) else sums, squares, 0
    sums, squares = np.zeros((K, X.shape[1])), np.zeros(X.shape[1])
    add = _add_by_rows if X.flags.c_contiguous else _add_by_columns
    return sums, squares, add(read_only(X), codes, shares, sums, squares, hashed)


# Both kernels work in blocks that stay in cache, so X is read from memory once. Their
# unsigned indices spare the test for negative ones, so that the loops vectorise.
@kernel
def _add_by_rows(
    X: Array, codes: Array, shares: Array, sums: Array, squares: Array, hashed: bool
) -> np.uint64:
    digest = np.uint64(0)
    for start in range(0, X.shape[1], _BLOCK):
        first, last = np.uintp(start), np.uintp(min(start + _BLOCK, X.shape[1]))
        for i in range(len(X)):
            share, k = shares[i], codes[i]
            for j in range(first, last):
                x = X[i, j]
                sums[k, j] += share * x
                squares[j] += share * x * x
            for j in range(first, last if hashed else first):
                digest += mixed(
                    np.float64(X[i, j]).view(np.uint64), np.uintp(i * X.shape[1]) + j
                )
    return digest


@kernel
def _add_by_columns(
    X: Array, codes: Array, shares: Array, sums: Array, squares: Array, hashed: bool
) -> np.uint64:
    digest = np.uint64(0)
    for start in range(0, len(X), _BLOCK):
        first, last = np.uintp(start), np.uintp(min(start + _BLOCK, len(X)))
        for j in range(X.shape[1]):
            for k in range(len(sums)):
                total = square = 0.0
                for i in range(first, last):
                    term = shares[i] * (codes[i] == k) * X[i, j]
                    total += term
                    square += term * X[i, j]
                sums[k, j] += total
                squares[j] += square
            for i in range(first, last if hashed else first):
                digest += mixed(
                    np.float64(X[i, j]).view(np.uint64), np.uintp(j * len(X)) + i
                )
    return digest


def with_constant_columns(X: Matrix, mask: Array, values: Array) -> Matrix:
    """A copy of X in which the masked columns hold only their entry of `values`."""
    if not sparse.issparse(X):
        return np.where(mask, values, X)
    return _shifted(X @ sparse.diags_array(1.0 - mask), -values * mask).tocsc()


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
