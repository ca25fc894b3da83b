"""A sample in exact arithmetic, and a float filter that spares most of that work.

Inside the package rationals are FLINT's, held in NumPy arrays of objects. Users
get Fractions, since ``fmpq(1, 2) == Fraction(1, 2)`` is False.
"""

import math
from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from numbers import Rational
from typing import Any, NamedTuple, Protocol

import numpy as np
from flint import fmpq, fmpq_mat, fmpz
from scipy import sparse

from .._limits import limits
from .._types import Array, Matrix
from .ball import EPS, TINY, Ball
from .operators import Centred, dense_columns

_PRINTABLE_BITS = 2000  # whatever `sys.set_int_max_str_digits` was given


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


@Rational.register
class _Reduced(NamedTuple):
    """Fraction trusts a Rational to be in lowest terms, and skips a slow gcd."""

    numerator: int
    denominator: int


def to_fmpq(number: Any) -> fmpq:
    """The rational that a finite Python or NumPy number stores."""
    return fmpq(*_ratio(number))


class LongFraction(Fraction):
    """A Fraction that prints, though Python refuses to print so many digits."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"Fraction({fmpz(self.numerator)}, {fmpz(self.denominator)})"

    def __str__(self) -> str:
        return f"{fmpz(self.numerator)}/{fmpz(self.denominator)}".removesuffix("/1")

    def __format__(self, spec: str) -> str:
        return super().__format__(spec) if spec else str(self)


def to_fraction(number: Any) -> Fraction:
    """A FLINT number or an int as a Fraction."""
    reduced: Any = _Reduced(int(number.numerator), int(number.denominator))
    bits = max(reduced.numerator.bit_length(), reduced.denominator.bit_length())
    return (Fraction if bits < _PRINTABLE_BITS else LongFraction)(reduced)


def to_float(number: Any) -> float:
    """The correct rounding of a FLINT number, an int or a Fraction; ±inf if huge."""
    try:
        return int(number.numerator) / int(number.denominator)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def to_ball(number: Any) -> Ball:
    """A FLINT number or an int, rounded."""
    return Ball.around(np.float64(to_float(number)))


def magnitude(number: fmpq) -> int:
    """An e with 2ᵉ < |number| < 2ᵉ⁺², for a number that is not zero."""
    return number.numerator.bit_length() - number.denominator.bit_length() - 1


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


def inner(a: Array, b: Array) -> fmpq:
    """``a @ b`` for two vectors, as in `product`."""
    return product(a[None], b)[0]


class Budget:
    """Solves linear systems until their sum of unknowns³ × bits meets the limit."""

    def __init__(
        self, data: "RationalSample", work: str, alternative: str = "Use exact=False"
    ) -> None:
        self.work, self.alternative, self.spent = work, alternative, 0.0
        # One column tells how long a covariance is, before the rest are converted.
        column, _ = data.columns([int(data.sample.deviations.argmax())])
        self._usual_bits = 2 * (column.max() - column.min()).bit_length()

    def foresee(self, cubes: float, bits: int | None = None) -> float:
        """The total after more work. Raises `LimitError` if that is too much."""
        total = self.spent + float(cubes) * max(bits or self._usual_bits, 32)
        limits.check("exact_operations", total, self.work, self.alternative)
        return total

    def solve(self, A: Array, B: Array) -> Array:
        """A⁻¹B. Raises ZeroDivisionError if A is singular."""
        if not A.size:
            return B
        # Rows are sampled, so that the estimate is cheap beside the solve.
        bits = max(fmpq(entry).height_bits() for entry in (*A[0], *A[-1]))
        self.spent = self.foresee(len(A) ** 3, bits)
        # FLINT would multiply the rows of A by the denominators of B.
        integers, common = to_matrix(B).numer_denom()
        found = to_matrix(A).solve(fmpq_mat(integers)) / common
        return to_array(found).reshape(B.shape)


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

    def __init__(self, sample: Rows) -> None:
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
    def labels(self) -> Array:
        """ỹ, the centred labels ±1 of two classes, of shape (rows,)."""
        return self.centre(to_fmpqs(2 * self.sample.codes - 1))

    @cached_property
    def q(self) -> fmpq:
        """n₊n₋/n², for two classes."""
        return fmpq(self.class_counts.prod(), self.total**2)

    def centre(self, values: Array) -> Array:
        """A vector of shape (rows,) less its mean."""
        return values - inner(self.shares, values)

    def gram(self, A: Array, B: Array, within: bool) -> Array:
        """Covariances of integer columns, within classes or overall; divisor n."""
        weighted = B * self.counts[:, None]
        moments = to_matrix(A.T) * to_matrix(weighted)
        for rows in self._groups(within):
            left = to_matrix(self.counts[rows] @ A[rows])
            right = to_matrix(weighted[rows].sum(axis=0)).transpose()
            moments -= left * right / self.counts[rows].sum()
        return to_array(moments / self.total)

    def dot(self, indices: Iterable[int], coef: Array, within: bool) -> Array:
        """X[:, indices] @ coef, centred within classes or overall: shape (rows,)."""
        Z, units = self.columns(indices)
        sizes = np.empty(len(Z), dtype=object)
        # The integers are short, and so cheaper to centre than the product.
        for rows in self._groups(within):
            sizes[rows] = size = self.counts[rows].sum()
            Z[rows] = Z[rows] * size - self.counts[rows] @ Z[rows]
        return product(Z, coef * units) / sizes

    def tdot(self, indices: Iterable[int], v: Array) -> Array:
        """X[:, indices]ᵀv, uncentred, of shape (m,)."""
        Z, units = self.columns(indices)
        return product(Z.T, v) * units

    def covariances(self, rows: Array, columns: Array) -> Array:
        """Σ[rows][:, columns], in Fractions."""
        work = f"Holding {len(columns)} columns of Σ as rationals"
        limits.check("exact_entries", len(rows) * len(columns), work, "Work in floats")
        (A, left), (B, right) = self.columns(rows), self.columns(columns)
        block = self.gram(A, B, within=True) * np.outer(left, right)
        return to_fractions(block.flat).reshape(block.shape)

    def variances(self) -> Array:
        """The diagonal of Σ, in Fractions."""
        Z, units = self.columns(range(self.sample.shape[1]))
        squares = self.counts @ (Z * Z)
        for rows, count in zip(self._members, self.class_counts, strict=True):
            squares = squares - (self.counts[rows] @ Z[rows]) ** 2 * fmpq(1, count)
        return to_fractions(squares * units**2 / self.total)

    def offsets(self) -> Array:
        """The class means less the overall mean, in Fractions of shape (K, p)."""
        Z, units = self.columns(range(self.sample.shape[1]))
        sums = np.array([self.counts[rows] @ Z[rows] for rows in self._members]) * units
        offsets = sums / self.class_counts[:, None] - sums.sum(axis=0) / self.total
        return to_fractions(offsets.flat).reshape(offsets.shape)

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

    def lda_direction(self) -> Array:
        """Σ⁻¹δ, as Fractions."""
        return self._regress(self.contrast, within=True)

    def ols(self) -> Array:
        """(XᵀX)⁻¹Xᵀỹ for centred X and labels ±1, as Fractions."""
        return self._regress(self.shares * self.labels, within=False)

    def _regress(self, v: Array, within: bool) -> Array:
        n, p = self.sample.shape
        singular = ValueError(
            f"{'Σ' if within else 'XᵀX'} is singular: the {p} columns, on {n} rows, "
            "are constant or linearly dependent. Drop columns, or use LassoProblem "
            "or greedy_search."
        )
        if p >= n:
            raise singular
        budget = Budget(self, f"An exact solve in {p} unknowns")
        budget.foresee(p**3)
        Z, units = self.columns(range(p))
        gram = self.gram(Z, Z, within)
        try:
            return to_fractions(budget.solve(gram, product(Z.T, v)) / units)
        except ZeroDivisionError:
            raise singular from None

    def _groups(self, within: bool) -> list[Any]:
        return self._members if within else [slice(None)]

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


def _ratio(number: Any) -> tuple[int, int]:
    if isinstance(number, np.integer | np.bool_):
        return int(number), 1
    if hasattr(number, "as_integer_ratio"):
        return number.as_integer_ratio()
    return int(number.numerator), int(number.denominator)


def _column_peaks(X: Matrix) -> Array:
    if sparse.issparse(X):
        return abs(X.astype(float, copy=False)).max(axis=0).toarray().ravel()
    return np.maximum(X.max(axis=0).astype(float), -X.min(axis=0).astype(float))
