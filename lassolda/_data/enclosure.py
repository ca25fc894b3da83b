"""Proved bounds from float arithmetic, which spare most of the work in rationals."""

from functools import cached_property
from typing import Protocol

import numpy as np
from flint import fmpq
from scipy import sparse

from .._types import Array, Matrix
from .ball import EPS, TINY, Ball
from .operators import Centred
from .rational import magnitude, to_ball, to_float


class Rows(Protocol):
    """What is read from a `Sample`."""

    shape: tuple[int, int]
    given: Matrix
    given_weights: Array
    classes: Array
    codes: Array
    deviations: Array
    scale: Array
    design: Centred


class FloatFilter:
    """Bounds on the exact columns of a sample, whose rows have these exact shares."""

    def __init__(self, sample: Rows, shares: Array) -> None:
        self.sample, self.shares = sample, shares

    def enclose(self, v: Array) -> Ball:
        """Proved bounds on (xⱼ − oⱼ)ᵀv for all j, from one product in floats.

        The stored column is m = fl(fl(x) − o), for an origin o that drops out where
        v sums to zero. Let u = v/2ᵉ have its largest entry between 1 and 4, and û be
        its rounding. With ε and η as in `Ball`, and M and D as in `_errors`:

        - |xᵢ − o − mᵢ| ≤ D;
        - |uᵢ − ûᵢ| ≤ ε|ûᵢ| + η, and ‖û‖₁ ≥ 1, so ‖u − û‖₁ ≤ 2ε‖û‖₁;
        - |fl(ûᵀm) − ûᵀm| ≤ nε‖û‖₁M + 2nη, in any order of summation, with or
          without fused operations (Higham, Accuracy and Stability of Numerical
          Algorithms, section 3.1).

        To first order these add up to less than ‖û‖₁(D + (n + 2)εM + 2nη). The
        radius is twice that, which covers the higher orders and its own rounding.
        """
        exponent = max((magnitude(x) for x in v if x), default=0)
        up, down = max(-exponent, 0), max(exponent, 0)
        # Python divides ints with correct rounding, and takes no gcd.
        u = np.array([(int(x.p) << up) / (int(x.q) << down) for x in v])
        size = to_ball(fmpq(2) ** exponent)
        with np.errstate(all="ignore"):
            centre = u @ self.sample.design.matrix
            ball = Ball(centre, 2 * np.abs(u).sum() * self._product_errors)
        return self._scaled(ball * size)

    def enclose_squares(self) -> Ball:
        """Proved bounds on Σᵢ sharesᵢ (xᵢⱼ − oⱼ)² for all j, as in `enclose`.

        Taking m for x − o changes a square by at most D(2M + D). Rounding the shares,
        the two products of each term and the sum adds (n + 3)εM² + 2nη(1 + M)². The
        radius is again twice the total.
        """
        n, stored = self.sample.shape[0], self.sample.design.matrix
        shares = np.array([to_float(share) for share in self.shares])
        M, D = self._errors
        with np.errstate(all="ignore"):
            if sparse.issparse(stored):
                centre = shares @ stored.power(2)
            else:
                centre = np.einsum("i,ij,ij->j", shares, stored, stored)
            error = D * (2 * M + D) + (n + 3) * EPS * M**2 + 2 * n * TINY * (1 + M) ** 2
        return self._scaled(self._scaled(Ball(centre, 2 * error)))

    @cached_property
    def constant(self) -> Array:
        """A mask of shape (p,): columns that are proved constant without conversion."""
        return (self._errors[0] == 0) & ~self._inexact

    def _scaled(self, ball: Ball) -> Ball:
        return ball if self._inverse_scale is None else ball * self._inverse_scale

    @cached_property
    def _inverse_scale(self) -> Ball | None:
        scale = self.sample.scale
        return None if (scale == 1).all() else Ball.around(1 / scale)

    @cached_property
    def _inexact(self) -> Array:
        """A mask of the given columns that float64 may not hold exactly."""
        given = self.sample.given
        if given.dtype.itemsize <= 4 or given.dtype == float:
            return np.zeros(given.shape[1], dtype=bool)
        if given.dtype.kind in "iu":
            return _column_peaks(given) >= 2**53
        return np.ones(given.shape[1], dtype=bool)

    @cached_property
    def _errors(self) -> tuple[Array, Array]:
        """M = max |mᵢ| for each stored column, and D = ε(M + G) + η.

        D bounds the two roundings in m = fl(fl(x) − o). G is max |fl(xᵢ)|, or 0
        where fl(x) = x.
        """
        M = _column_peaks(self.sample.design.matrix)
        G = self._inexact.any() and self._inexact * _column_peaks(self.sample.given)
        return M, EPS * M + EPS * G + TINY

    @cached_property
    def _product_errors(self) -> Array:
        n, (M, D) = self.sample.shape[0], self._errors
        return D + (n + 2) * EPS * M + 2 * n * TINY


def _column_peaks(X: Matrix) -> Array:
    if sparse.issparse(X):
        return abs(X.astype(float, copy=False)).max(axis=0).toarray().ravel()
    return np.maximum(X.max(axis=0).astype(float), -X.min(axis=0).astype(float))
