"""Failures that are not the fault of the input's form."""

from ._types import Array, Number


class SolverError(RuntimeError):
    """No route gave an answer that its certificate accepts."""


class LimitError(SolverError):
    """The work asked for is beyond one of `lassolda.limits`."""


class InfeasibleError(ValueError):
    """No coefficients satisfy the problem's constraints.

    Attributes
    ----------
    witness : ndarray of shape (p,) or None
        For a Dantzig problem, a checked w with (Σ + ρI)w = 0 on every column
        that may be used, and δᵀw > α‖w‖₁. It holds Fractions after an exact
        solve. None where a user's constraints are the cause.
    floor : float, Fraction or None
        δᵀw / ‖w‖₁, the least α at which the problem is feasible.
    """

    def __init__(
        self, message: str, witness: Array | None = None, floor: Number | None = None
    ) -> None:
        super().__init__(message)
        self.witness = witness
        self.floor = floor
