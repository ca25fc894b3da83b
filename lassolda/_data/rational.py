"""A sample in exact arithmetic, and a float filter that spares most of that work.

Inside the package rationals are FLINT's, held in NumPy arrays of objects. Users
get Fractions, since ``fmpq(1, 2) == Fraction(1, 2)`` is False.
"""

import math
from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat
from scipy import sparse

from .._limits import limits
from .._types import Array, Matrix
from .operators import dense_columns

if TYPE_CHECKING:
    from .sample import Sample

_EPS, _TINY = np.finfo(float).eps, np.finfo(float).tiny


def to_fmpq(number: Any) -> fmpq:
    """The rational that a finite Python or NumPy number stores."""
    return fmpq(*_ratio(number))


def to_fraction(number: Any) -> Fraction:
    """A FLINT number or an int as a Fraction."""
    return Fraction(int(number.numerator), int(number.denominator))


def to_float(number: Any) -> float:
    """The correct rounding of a FLINT number, an int or a Fraction; ±inf if huge."""
    try:
        return int(number.numerator) / int(number.denominator)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def to_fmpqs(numbers: Iterable[Any]) -> Array:
    """`to_fmpq` of each number, as a vector of objects."""
    return np.fromiter(map(to_fmpq, numbers), dtype=object)


def to_fractions(numbers: Iterable[Any]) -> Array:
    """`to_fraction` of each number, as a vector of objects."""
    return np.fromiter(map(to_fraction, numbers), dtype=object)


def to_integers(numbers: Iterable[Any]) -> tuple[Array, fmpq]:
    """Coprime Python ints and a positive unit, whose products are the numbers."""
    ratios = [_ratio(number) for number in numbers]
    common = math.lcm(*{below for _, below in ratios})
    integers = np.array([above * (common // below) for above, below in ratios], object)
    divisor = math.gcd(*integers) or 1
    return integers // divisor, fmpq(divisor, common)


def to_matrix(array: Array) -> fmpq_mat:
    """An array of ints or fmpq as a FLINT matrix. A vector becomes a column."""
    rows, columns = array.shape if array.ndim == 2 else (len(array), 1)
    return fmpq_mat(rows, columns, array.ravel().tolist())


def to_array(matrix: Any) -> Array:
    """A FLINT matrix as a two-dimensional array of objects."""
    entries = np.fromiter(matrix.entries(), dtype=object)
    return entries.reshape(matrix.nrows(), matrix.ncols())


def product(A: Array, B: Array) -> Array:
    """``A @ B`` by FLINT, which reduces each sum once and not at every term."""
    return to_array(to_matrix(A) * to_matrix(B)).reshape(len(A), *B.shape[1:])


def solve(A: Array, B: Array) -> Array:
    """A⁻¹B. Raises ZeroDivisionError if A is singular."""
    return to_array(to_matrix(A).solve(to_matrix(B))).reshape(B.shape)


def solving_cost(A: Array) -> float:
    """The `exact_operations` of one solve with A: size³ × bits of an entry."""
    if not A.size:
        return 0
    # Rows are sampled, so that the estimate is cheap beside the solve.
    bits = [fmpq(entry).height_bits() for entry in (*A[0], *A[-1])]
    return len(A) ** 3 * max(*bits, 32)


class Enclosure(NamedTuple):
    """Floats with |xⱼᵀv / size − centre[j]| ≤ radius[j], for every column j."""

    centre: Array
    radius: Array
    size: fmpq  # max |vᵢ|, divided out so that no float overflows


class RationalSample:
    """The exact view of a `Sample`: column j is the given one over ``scale[j]``.

    Attributes
    ----------
    sample : Sample
    counts : ndarray of Python int, of shape (rows,)
        Coprime integers in proportion to the sample weights.
    class_counts : ndarray of Python int, of shape (K,)
    total : int
    shares : ndarray of fmpq, of shape (rows,)
        counts / total.
    """

    def __init__(self, sample: "Sample") -> None:
        self.sample = sample
        self.counts, _ = to_integers(sample.given_weights.tolist())
        self._members = [sample.codes == k for k in range(len(sample.classes))]
        self.class_counts = np.array(
            [self.counts[rows].sum() for rows in self._members], dtype=object
        )
        self.total: int = self.counts.sum()
        self.shares = self.counts * fmpq(1, self.total)
        self._columns: dict[int, tuple[Array, fmpq]] = {}

    def columns(self, indices: Iterable[int]) -> tuple[Array, Array]:
        """Python ints Z of shape (rows, m) and fmpq units of shape (m,).

        The exact, uncentred columns are ``Z * units``. Each is converted once.
        """
        indices = [int(j) for j in indices]
        rows = self.sample.shape[0]
        if new := sorted(set(indices) - self._columns.keys()):
            self.require_room(len(new))
            block = dense_columns(self.sample.given, np.array(new))
            for j, column in zip(new, block.T.tolist(), strict=True):
                integers, unit = to_integers(column)
                self._columns[j] = integers, unit / to_fmpq(self.sample.scale[j])
        Z = np.empty((rows, len(indices)), dtype=object)
        units = np.empty(len(indices), dtype=object)
        for position, j in enumerate(indices):
            Z[:, position], units[position] = self._columns[j]
        return Z, units

    def require_room(self, width: int) -> None:
        """Raise `LimitError` if so many columns are too much to convert."""
        limits.check(
            "exact_entries",
            self.sample.shape[0] * width,
            f"Holding {width} columns as rationals",
            "Use exact=False, or ask for a sparser solution",
        )

    @cached_property
    def contrast(self) -> Array:
        """The v of shape (rows,) with Xᵀv = δ, for two classes."""
        negative, positive = self.class_counts
        per_count = np.array([fmpq(-1, negative), fmpq(1, positive)], dtype=object)
        return self.counts * per_count[self.sample.codes]

    @cached_property
    def q(self) -> fmpq:
        """n₊n₋/n², for two classes."""
        return fmpq(self.class_counts.prod(), self.total**2)

    def centre(self, values: Array, within: bool) -> Array:
        """A vector of shape (rows,) less its class means, or its overall mean."""
        centred = values.copy()
        for rows in self._members if within else [slice(None)]:
            counts = self.counts[rows]
            centred[rows] -= product(counts[None], values[rows])[0] / counts.sum()
        return centred

    def gram(self, A: Array, B: Array, within: bool) -> Array:
        """Covariances of integer columns, within classes or overall; divisor n."""
        groups = self._members if within else [slice(None)]
        weighted = B * self.counts[:, None]
        moments = to_matrix(A.T) * to_matrix(weighted)
        for rows in groups:
            left = to_matrix(self.counts[rows] @ A[rows])
            right = to_matrix(weighted[rows].sum(axis=0)).transpose()
            moments -= left * right / self.counts[rows].sum()
        return to_array(moments / self.total)

    def dot(self, indices: Iterable[int], coef: Array) -> Array:
        """X[:, indices] @ coef, uncentred, of shape (rows,)."""
        Z, units = self.columns(indices)
        return product(Z, coef * units)

    def tdot(self, indices: Iterable[int], v: Array) -> Array:
        """X[:, indices]ᵀv, uncentred, of shape (m,)."""
        Z, units = self.columns(indices)
        return product(Z.T, v) * units

    def enclose(self, v: Array) -> Enclosure:
        """Proved bounds on xⱼᵀv for all j, for exact v whose entries sum to zero.

        Write ε = 2⁻⁵², η for the least normal float, u = v / size, and û for its
        rounding. The stored column is m = fl(fl(x) − o) for some origin o, which
        drops out of uᵀx because u sums to zero. With M = max |mᵢ|, and G =
        max |fl(xᵢ)| where the input does not fit float64 and 0 where it does:

        - |xᵢ − o − mᵢ| ≤ ε(M + G) + η, from the two roundings of the data;
        - |uᵢ − ûᵢ| ≤ ε|ûᵢ| + η, and ‖û‖₁ ≥ 1, so the η is below ε‖û‖₁ in all;
        - |fl(ûᵀm) − ûᵀm| ≤ nε‖û‖₁M + 2nη, in any order of summation, with or
          without fused operations (Higham, Accuracy and Stability of Numerical
          Algorithms, section 3.1);
        - dividing by the column's scale errs by a further ε‖û‖₁M / scale + η.

        These add up to less than ‖û‖₁((n + 5)εM + 2εG + (2n + 2)η) / scale + η.
        The radius is twice that, which covers the rounding of the radius itself
        and of ``centre ± radius``. It is infinite where the product overflowed.
        """
        n, p = self.sample.shape
        size = fmpq(max(map(abs, v)))
        if size == 0:
            return Enclosure(np.zeros(p), np.zeros(p), fmpq(1))
        above, below = int(size.numerator), int(size.denominator)
        # Python divides ints with correct rounding, and takes no gcd.
        rounded = np.array(
            [int(x.numerator) * below / (int(x.denominator) * above) for x in v]
        )
        stored, given = self._peaks
        with np.errstate(all="ignore"):
            centre = rounded @ self.sample.design.matrix / self.sample.scale
            error = (n + 5) * _EPS * stored + 2 * _EPS * given + (2 * n + 2) * _TINY
            radius = 2 * (np.abs(rounded).sum() * error / self.sample.scale + _TINY)
        lost = ~np.isfinite(centre)
        centre[lost], radius[lost] = 0, np.inf
        return Enclosure(centre, radius, size)

    def lda_direction(self) -> Array:
        """Σ⁻¹δ, as Fractions."""
        return self._regress(self.contrast, within=True)

    def ols(self) -> Array:
        """(XᵀX)⁻¹Xᵀỹ for centred X and labels ±1, as Fractions."""
        labels = to_fmpqs(2 * self.sample.codes - 1)
        return self._regress(self.shares * self.centre(labels, False), within=False)

    def _regress(self, v: Array, within: bool) -> Array:
        n, p = self.sample.shape
        singular = ValueError(
            f"{'Σ' if within else 'XᵀX'} is singular: the {p} columns, on {n} rows, are "
            "constant or linearly dependent. Drop columns, or use LassoProblem or "
            "greedy_search."
        )
        if p >= n:
            raise singular
        Z, units = self.columns(range(p))
        gram = self.gram(Z, Z, within)
        work = f"An exact solve in {p} unknowns"
        limits.check("exact_operations", solving_cost(gram), work, "Use exact=False")
        try:
            return to_fractions(solve(gram, product(Z.T, v)) / units)
        except ZeroDivisionError:
            raise singular from None

    @cached_property
    def _peaks(self) -> tuple[Array, Array | float]:
        """M and G of `enclose`."""
        given, stored = self.sample.given, _column_peaks(self.sample.design.matrix)
        if given.dtype.itemsize <= 4 or given.dtype == float:
            return stored, 0.0
        peaks = _column_peaks(given.astype(float))
        if given.dtype.kind in "iu":
            peaks[peaks < 2**53] = 0
        return stored, peaks


def _ratio(number: Any) -> tuple[int, int]:
    if isinstance(number, np.integer | np.bool_):
        return int(number), 1
    if hasattr(number, "as_integer_ratio"):
        return number.as_integer_ratio()
    return int(number.numerator), int(number.denominator)


def _column_peaks(X: Matrix) -> Array:
    if sparse.issparse(X):
        return abs(X).max(axis=0).toarray().ravel()
    return np.maximum(X.max(axis=0), -X.min(axis=0))
