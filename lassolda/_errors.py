"""Failures that are not the fault of the input's form."""

from ._types import Array, Number


class SolverError(RuntimeError):
    """No route gave an answer that its certificate accepts.

    Examples
    --------
    This objective falls without end, so there is no optimum to certify:

    >>> import lassolda as ll
    >>> twins = ll.Moments([[1, 1], [1, 1]], delta=[1, 1])
    >>> ll.LassoProblem(twins, penalty=lambda b: b[0]).solve(1)
    Traceback (most recent call last):
    lassolda.SolverError: No certified answer at α = 1. ...
    """

    __module__ = "lassolda"


class LimitError(SolverError):
    """The work asked for is beyond one of `lassolda.limits`.

    Examples
    --------
    >>> import lassolda as ll
    >>> ll.AR(100_000, 0.5).toarray()
    Traceback (most recent call last):
    lassolda.LimitError: Forming Σ needs 1e+10 dense entries, ...
    """

    __module__ = "lassolda"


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

    Examples
    --------
    >>> import lassolda as ll
    >>> try:
    ...     ll.DantzigProblem(ll.Moments([[1, 1], [1, 1]], delta=[2, 1])).solve(0.1)
    ... except ll.InfeasibleError as error:
    ...     print(round(error.floor, 9))
    0.5
    """

    __module__ = "lassolda"

    def __init__(
        self, message: str, witness: Array | None = None, floor: Number | None = None
    ) -> None:
        super().__init__(message)
        self.witness = witness
        self.floor = floor
