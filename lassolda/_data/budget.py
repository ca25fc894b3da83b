"""Exact linear solves, counted against the limit on exact work."""

from collections.abc import Iterable
from typing import Any, Protocol

from flint import fmpq, fmpq_mat

from .._limits import limits
from .._types import Array
from .rational import to_array, to_matrix


class Columns(Protocol):
    """What is read from a `RationalSample`."""

    sample: Any

    def columns(self, indices: Iterable[int]) -> tuple[Array, Array]: ...


class Budget:
    """Solves linear systems until their sum of unknowns³ × bits meets the limit."""

    def __init__(
        self, data: Columns, work: str, alternative: str = "Use exact=False"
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
