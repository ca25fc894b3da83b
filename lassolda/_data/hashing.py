"""Hashes of X, which notice an edit in place and tell rows apart."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from scipy import sparse

from .._types import Array, Matrix
from .jit import kernel


class Guard:
    """Watches a contiguous float64 array that the caller may still write to.

    `digest` is the sum of `mixed` over its words, in the order of memory.
    """

    def __init__(self, array: Array | None = None, digest: int = 0) -> None:
        self._array, self._deferred = array, False
        self._digest = 0 if array is None else digest

    def check(self) -> None:
        """Raise ValueError if any entry has changed."""
        if not self._deferred and self._read() != self._digest:
            raise ValueError(
                "X was changed in place after this Sample was made. Make a new Sample, "
                "or give it X.copy()."
            )

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Put off every check until the outermost such block ends."""
        if self._deferred:
            yield
            return
        self._deferred = True
        try:
            yield
        finally:
            self._deferred = False
        self.check()

    def _read(self) -> int:
        if self._array is None:
            return 0
        return _digest(read_only(self._array.ravel("K").view(np.uint64)))


def read_only(array: Array) -> Array:
    """A view, so that Numba compiles once for arrays that are writable or not."""
    view = array.view()
    view.flags.writeable = False
    return view


def row_hashes(X: Matrix) -> Array:
    """A 64-bit hash of each row of a float64 matrix, equal for rows that are equal."""
    hashes = np.zeros(X.shape[0], dtype=np.uint64)
    if sparse.issparse(X):
        _hash_sparse_rows(X.data, X.indices, X.indptr, hashes)
    else:
        _hash_dense_rows(read_only(X), hashes)
    return hashes


@kernel
def mixed(word: np.uint64, position: int) -> np.uint64:
    """SplitMix64. It is one-to-one, so a sum of these shows any single change."""
    x = word + np.uint64(position) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@kernel
def _digest(words: Array) -> np.uint64:
    total = np.uint64(0)
    for i in range(len(words)):
        total += mixed(words[i], i)
    return total


@kernel
def _hash_dense_rows(X: Array, hashes: Array) -> None:
    for i in range(X.shape[0]):
        total = np.uint64(0)
        for j in range(X.shape[1]):
            total += mixed(np.float64(X[i, j] + 0.0).view(np.uint64), j)  # −0 is 0
        hashes[i] = total


@kernel
def _hash_sparse_rows(values: Array, rows: Array, starts: Array, hashes: Array) -> None:
    for j in range(len(starts) - 1):
        for k in range(starts[j], starts[j + 1]):
            if values[k]:
                hashes[rows[k]] += mixed(np.float64(values[k]).view(np.uint64), j)
