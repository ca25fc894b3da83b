"""The operators of any data in rationals, exact but for square roots of 90 digits."""

import math
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
from flint import fmpq

from .._limits import limits
from .._types import Array
from .base import Data
from .rational import magnitude, product, to_fmpq
from .sample import Sample

_BITS = 300


def rationals(values: Any) -> Any:
    """An array of any real numbers as FLINT's, or one number as one."""
    values = np.asarray(values)
    if values.dtype == object or not values.ndim:
        return np.frompyfunc(to_fmpq, 1, 1)(values)
    distinct, places = np.unique(values, return_inverse=True)
    return np.frompyfunc(to_fmpq, 1, 1)(distinct)[places].reshape(values.shape)


def square_root(number: Any) -> fmpq:
    """The root of a rational, rounded up."""
    if not number:
        return fmpq(0)
    scale = fmpq(2) ** (_BITS - magnitude(number) // 2)
    return (math.isqrt(int((number * scale**2).floor())) + 1) / scale


class PreciseData:
    """Stands in for `data`, with the members that problems read in rationals."""

    def __init__(self, data: Data) -> None:
        self._data = data
        self.proportions = shares = rationals(data.exact_proportions)
        # Rounding has only changed each contrast's length, and its one positive entry.
        signs = np.sign(data.class_scores).astype(int).astype(object)
        scores = np.where(signs > 0, shares.cumsum()[:-1], signs * shares[1:])
        variance = 2 * (shares @ (1 - shares)) / scores.shape[1]
        self._spread = square_root(variance)
        lengths = [square_root(variance / square) for square in shares @ scores**2]
        self.class_scores = scores * np.array(lengths)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._data, name)

    @cached_property
    def correlations(self) -> Array:
        offsets = rationals(self._data.exact_offsets)
        return product(offsets.T, self.class_scores * self.proportions[:, None])

    @cached_property
    def delta(self) -> Array:
        return rationals(self._data.exact_delta)

    @cached_property
    def design(self) -> Any:
        if isinstance(self._data, Sample):
            return _Centred(self._data, within=False)
        rows = self.covariance.factor.matrix.copy()
        rows[-len(self.proportions) : -1] = self.correlations.T / self._spread
        return _Dense(rows)

    @cached_property
    def target(self) -> Array:
        if isinstance(self._data, Sample):
            return self.class_scores[self._data.codes] * self.design.root[:, None]
        return (self._data.target != 0).astype(int).astype(object) * self._spread

    @cached_property
    def covariance(self) -> Any:
        data = self._data
        sampled = isinstance(data, Sample)
        factor = _Centred(data, within=True) if sampled else _Dense(_factor(data))
        return SimpleNamespace(factor=factor, diagonal=data.covariance.diagonal)


class _Centred:
    """√shares·(X − means), with the means taken within classes or overall."""

    def __init__(self, sample: Any, within: bool) -> None:
        self._exact, self._p = sample.rational, sample.shape[1]
        self._exact.require_room(self._p)
        self._shares = self._exact.shares
        self.root = np.array([square_root(share) for share in self._shares])
        codes = sample.codes * within
        self._groups = [codes == code for code in np.unique(codes)]

    def columns(self, indices: Array) -> Array:
        Z, units = self._exact.columns(indices)
        block = Z * units
        for rows in self._groups:
            shares = self._shares[rows]
            block[rows] -= product(block[rows].T, shares / shares.sum())
        return block * self.root[:, None]

    def tdot(self, u: Array) -> Array:
        v = u * self.root[:, None]
        for rows in self._groups:
            shares = self._shares[rows]
            v[rows] -= np.outer(shares / shares.sum(), v[rows].sum(axis=0))
        return np.column_stack([self._exact.tdot(range(self._p), each) for each in v.T])


class _Dense:
    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix

    def columns(self, indices: Array) -> Array:
        return self.matrix[:, indices]

    def tdot(self, u: Array) -> Array:
        return product(self.matrix.T, u)


def _factor(data: Data) -> Array:
    """The R with RᵀR = Σ that is next to the one in floats, by Newton's method."""
    work = "A factor of Σ beyond float64"
    limits.check(
        "exact_operations", data.shape[1] ** 3 * _BITS, work, "Take a larger tol"
    )
    rough, covariance = (
        data.covariance.factor.toarray(),
        rationals(data.exact_covariance()),
    )
    norms = np.sqrt(data.covariance.diagonal()) + np.finfo(float).tiny
    R, inverse = rationals(rough), np.linalg.pinv(rough / norms).T
    for _ in range(20):
        error = (covariance - product(R.T, R)).astype(float) / norms / norms[:, None]
        if abs(error).max() < 2.0**-240:
            return R
        R = R + rationals(inverse @ error * norms / 2)
    raise ValueError(
        "A tol below float64's reach needs a covariance that is positive definite. Add "
        "a ridge to it, give the rows as a Sample, or take a larger tol."
    )
