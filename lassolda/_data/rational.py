"""Rationals: conversions to and from FLINT's, and products of arrays of them.

Inside the package rationals are FLINT's, held in NumPy arrays of objects. Users
get Fractions, since ``fmpq(1, 2) == Fraction(1, 2)`` is False.
"""

import math
from collections.abc import Iterable
from fractions import Fraction
from numbers import Rational
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat, fmpz

from .._types import Array
from .ball import Ball

_PRINTABLE_BITS = 2000  # whatever `sys.set_int_max_str_digits` was given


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


def _ratio(number: Any) -> tuple[int, int]:
    if isinstance(number, np.integer | np.bool_):
        return int(number), 1
    if hasattr(number, "as_integer_ratio"):
        return number.as_integer_ratio()
    return int(number.numerator), int(number.denominator)
