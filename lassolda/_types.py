"""Aliases for annotations."""

from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # an ndarray, or a SciPy sparse array in CSC format
Number: TypeAlias = float | Fraction | Decimal
