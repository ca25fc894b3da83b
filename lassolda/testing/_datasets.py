"""The data behind the reference cases, each built to catch one kind of fault."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import hadamard

from .._types import Array


class Dataset(NamedTuple):
    """Read-only X of shape (n, p), and y = ±1."""

    name: str
    probes: str
    X: Array
    y: Array


def datasets() -> dict[str, Dataset]:
    """All of them, by name."""
    found = {}
    for family in (_by_hand, _ties, _dependence, _units, _shapes):
        for name, probes, X, y in family():
            X, y = np.array(X, dtype=float), np.array(y, dtype=float)
            X.flags.writeable = y.flags.writeable = False
            found[name] = Dataset(name, probes, X, y)
    return found


_Family = Iterator[tuple[str, str, object, Array]]


def _labels(negatives: int, positives: int) -> Array:
    return np.repeat([-1.0, 1.0], [negatives, positives])


def _gaussian(
    seed: int, negatives: int, positives: int, p: int, correlation: float = 0
) -> tuple[Array, Array]:
    """Equicorrelated noise and up to five true features, to 8 binary places."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(_labels(negatives, positives))
    X = np.sqrt(1 - correlation) * rng.standard_normal((len(y), p))
    X += np.sqrt(correlation) * rng.standard_normal((len(y), 1))
    signal = np.array([0.9, -0.7, 0.6, -0.5, 0.4])[:p]
    X[:, rng.choice(p, len(signal), replace=False)] += np.outer(y, signal)
    return np.round(X * 256) / 256, y


def _by_hand() -> _Family:
    # The rows are the columns of X.
    A = [[0, 1, 2, 1, 3, 2, 4], [1, 0, 2, 1, 1, 3, 2], [2, 1, 0, 3, 1, 2, 0]]
    yield (
        "by-hand",
        "a problem small enough to work out",
        np.transpose(A),
        _labels(4, 3),
    )
    B = [[1, 2, 0, 1, 1, 2], [2, 0, 1, 0, 0, 1], [0, 1, 1, 3, 0, 1]]
    yield "tied-three", "three tied correlations", np.transpose(B), _labels(3, 3)
    C = [[0, 0, 0, 0, 3, 2], [3, 2, 3, 0, 3, 0], [3, 1, 3, 0, 3, 1]]
    yield "tied-two", "two tied correlations", np.transpose(C), _labels(3, 3)


def _ties() -> _Family:
    signs = hadamard(16)
    y, noise = signs[:, 1], signs[:, 2:8]
    X = noise + np.outer(y, [1, -0.75, 0.5, 0.5, -0.25, 0])
    yield "orthogonal", "Σ = I, and knots that are floats", X, y
    yield "all-tied", "six features that enter together", noise + y[:, None] / 2, y
    X = noise + np.outer(y, 0.5 + 2.0**-30 * np.array([0, 3, 1, 5, 2, 4]))
    yield "nearly-tied", "features that differ by parts in 10⁹", X, y
    yield "equal-means", "classes with the same mean", noise, y
    rng = np.random.default_rng(1)
    X = rng.integers(0, 2, (16, 10))
    yield "binary", "zeros and ones, full of ties", X, _labels(8, 8)
    X = rng.binomial(2, 0.3, (24, 60))
    yield "genotypes", "small counts with ties, and p > n", X, _labels(12, 12)


def _dependence() -> _Family:
    X, y = _gaussian(2, 15, 15, 6)
    rng = np.random.default_rng(3)
    yield "duplicates", "every column twice", np.c_[X, X], y
    yield "negated", "every column beside its negative", np.c_[-X, X], y
    yield "multiples", "columns beside their multiples", np.c_[X, 3 * X[:, :3]], y
    averages = (X[:, :-1] + X[:, 1:]) / 2
    yield "averages", "columns that are averages of others", np.c_[X, averages], y
    for digits in (3, 6):
        near = X + 10.0**-digits * rng.standard_normal(X.shape)
        probes = f"pairs of columns that agree to {digits} digits"
        yield f"collinear-{digits}", probes, np.c_[X, near], y
    yield "constant", "a zero and a constant column", np.c_[0 * y, X, 0 * y + 0.1], y
    yield "separating", "a column constant within classes", np.c_[X, y / 4], y
    low = rng.integers(-3, 4, (30, 4)) @ rng.integers(-3, 4, (4, 40))
    yield "low-rank", "40 columns of rank 4", low, y
    X, y = _gaussian(4, 4, 4, 30)
    yield "repeated-rows", "8 rows, 4 times each", np.tile(X, (4, 1)), np.tile(y, 4)


def _units() -> _Family:
    X, y = _gaussian(5, 22, 18, 12, 0.3)
    yield "plain", "well-conditioned data", X, y
    yield "tiny-units", "X times 1e-8", X * 1e-8, y
    yield "huge-units", "X times 1e8", X * 1e8, y
    units = 10.0 ** np.array([3, -2, 0, 1, -3, 2, -1, 3, 0, -2, 1, 2])
    yield "mixed-units", "units from 1e-3 to 1e3", X * units, y
    units = 10.0 ** np.array([8, -8, 4, 8, -4, 0, 8, -8, 6, -6, 8, 2])
    yield "extreme-units", "units from 1e-8 to 1e8", X * units, y
    yield "offset", "columns 1e4 deviations from zero", X + 1e4, y
    yield "far-offset", "columns up to 1e9 from zero", X + 1e8 * np.arange(-1, 11), y
    spiked = X.copy()
    spiked[0] *= 1000
    yield "outlier", "one row 1,000 times the others", spiked, y


def _shapes() -> _Family:
    yield "one-feature", "p = 1", *_gaussian(6, 5, 6, 1)
    yield "unbalanced", "classes of 57 and 3", *_gaussian(7, 57, 3, 15)
    yield "singleton", "a class of one", *_gaussian(8, 1, 19, 8)
    yield "tall", "300 × 10", *_gaussian(9, 140, 160, 10, 0.5)
    yield "square", "20 × 20, just short of full rank", *_gaussian(10, 10, 10, 20)
    yield "correlated", "correlations of 0.95", *_gaussian(11, 25, 25, 30, 0.95)
    yield "wide", "30 × 300", *_gaussian(12, 16, 14, 300, 0.3)
    yield "very-wide", "40 × 3,000", *_gaussian(13, 20, 20, 3000)
