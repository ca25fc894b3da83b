"""The data behind the reference cases, each built to catch one kind of fault."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.linalg import hadamard

from .._data.sample import Sample
from .._data.validation import read_matrix
from .._types import Array


class Dataset(NamedTuple):
    """X of shape (n, p), and y = ±1, or 0 to K − 1 for K > 2 classes."""

    name: str
    probes: str
    X: Any
    y: Array
    feature_names: Array | None = None

    def sample(self) -> Sample:
        return Sample(self.X, self.y, feature_names=self.feature_names)

    def dense(self) -> Array:
        return self.X.toarray() if sparse.issparse(self.X) else self.X

    def columns(self, kept: Array) -> Self:
        names = None if self.feature_names is None else self.feature_names[kept]
        return self._replace(X=self.X[:, kept], feature_names=names)

    def resized(self, p: int) -> Self:
        """With its p most telling columns, or padded to p with noise in its units."""
        n, width = self.X.shape
        if p == width:
            return self
        centred = self.X - self.X.mean(axis=0)
        if p < width:
            scores = np.abs((self.y - self.y.mean()) @ centred)
            kept = np.sort(np.argsort(-scores, kind="stable")[:p])
            return self.columns(kept)._replace(probes=f"{self.probes}, cut to {p}")
        unit = 2.0 ** np.floor(np.log2(np.median(centred.std(axis=0))))
        noise = _rounded(np.random.default_rng(0).standard_normal((p - width, n)))
        X = np.c_[self.X, noise.T * unit]
        return self._replace(X=X, probes=f"{self.probes}, padded to {p}")

    def split(self, classes: int) -> Self:
        """With more classes, made by halving the largest along a column."""
        if classes == 2:
            return self
        y, rows = (self.y > 0).astype(float), np.arange(len(self.y))
        if len(y) <= classes:
            twice = self._replace(X=np.tile(self.X, (2, 1)), y=np.tile(self.y, 2))
            return twice.split(classes)
        for k in range(2, classes):
            members = rows[y == np.bincount(y.astype(int)).argmax()]
            order = np.argsort(self.X[members, k % self.X.shape[1]], kind="stable")
            y[members[order[len(members) // 2 :]]] = k
        return self._replace(y=y)


def datasets() -> dict[str, Dataset]:
    """All the built-in ones, by name. Their arrays are read-only."""
    found = {}
    for family in (_by_hand, _ties, _dependence, _units, _shapes, _shortcuts):
        for name, probes, X, y in family():
            X, y = np.array(X, dtype=float), np.array(y, dtype=float)
            X.flags.writeable = y.flags.writeable = False
            found[name] = Dataset(name, probes, X, y)
    return found


def read_datasets(data: Any) -> list[Dataset]:
    """A user's samples, in floats and with the labels that a solver is given."""
    found = []
    listed = [] if data is None else data if isinstance(data, list) else [data]
    for number, given in enumerate(listed, 1):
        pair = isinstance(given, tuple) and len(given) == 2
        sample = Sample(*given) if pair else given
        if not isinstance(sample, Sample):
            raise TypeError(
                "data must be a Sample or a tuple (X, y), or a list of them, but holds "
                f"a {type(given).__name__}."
            )
        if (sample.weights != 1).any():
            raise ValueError(
                "data has sample weights, which fn(X, y, alpha) cannot be given. "
                "Repeat the rows instead."
            )
        X: Any = read_matrix(sample.given)[1] * (1 / sample.scale)
        X = X.tocsc() if sparse.issparse(X) else X
        y = 2.0 * sample.codes - 1 if len(sample.classes) == 2 else 1.0 * sample.codes
        found.append(Dataset(f"data-{number}", "your data", X, y, sample.feature_names))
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
    return _rounded(X), y


def _rounded(X: Array) -> Array:
    return np.round(X * 256) / 256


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


def _shortcuts() -> _Family:
    """Data on which the usual ways to save time give wrong answers."""
    # Each block has 16 weak features, and four that cancel their noise. Those four
    # are uncorrelated with y, but their gradients then move faster than α does.
    signs = hadamard(64)
    y, blocks = signs[:, 1], []
    for start, signal in [(2, 1 / 8), (22, 3 / 32), (42, 1 / 16)]:
        noise, own = signs[:, start : start + 16], signs[:, start + 16 : start + 20]
        blocks += [noise + signal * y[:, None], (noise.sum(1)[:, None] + own) / 4]
    yield "suppressors", "features that matter only beside others", np.hstack(blocks), y

    # The last four columns resemble y the most, until the first twelve together do.
    rng = np.random.default_rng(14)
    y = _labels(20, 20)
    shared, parts = rng.standard_normal(40), rng.standard_normal((40, 3))
    parts = 2 * (parts - parts.mean(axis=1, keepdims=True)) + (y + shared / 4)[:, None]
    X = np.repeat(np.c_[parts, 1.5 * y + shared], 4, axis=1)
    X = _rounded(X + rng.standard_normal(X.shape) / 8)
    yield "decoy", "features that leave the path and return", X, y

    X, y = _gaussian(15, 20, 20, 8)
    X = X / 64 + _rounded(rng.standard_normal((40, 1)))
    yield "valley", "correlations of 0.9997, where steps are short", X, y
    X, y = _gaussian(16, 30, 30, 40)
    yield "random-walk", "each column nearly its neighbour", X.cumsum(axis=1) / 4, y
    y = _labels(150, 150)
    yield "crowded", "300 × 400", rng.integers(-1, 2, (300, 400)), y
