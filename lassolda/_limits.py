"""Ceilings on work that could not end in reasonable time or memory."""

from dataclasses import dataclass

from ._errors import LimitError


@dataclass(slots=True)
class Limits:
    """The ceilings in force. Assign to one to move it; ``math.inf`` lifts it.

    Attributes
    ----------
    dense_entries : float
        Entries of X, or of Σ, held in one dense block that the caller did not pass.
    conic_entries : float
        Entries of X in one program handed to a CVXPY solver.
    covariance_bits : float
        Bits in the Fractions of one exact column of an `AR` covariance.
    subset_gains : float
        Gains computed for one greedy margin: p, or at least 1,000, for each subset.
    subset_operations : float
        Multiplications spent on proving one best subset. Past this ceiling no error
        is raised: the best subset that was found comes back unproved.
    simplex_operations : float
        Work in one Dantzig solve or path: the sum, over its pivots, of non-zeros ×
        features in the working set.
    pivots : float
        Pivots in one exact Dantzig solve.
    exact_entries : float
        Entries of X turned into rationals in one step of an exact route.
    exact_operations : float
        Work in one exact solve or path: the sum, over its linear systems, of
        unknowns³ × bits of an entry.

    Examples
    --------
    >>> import lassolda as ll
    >>> usual, ll.limits.dense_entries = ll.limits.dense_entries, 1e9
    >>> ll.limits.dense_entries = usual
    """

    dense_entries: float = 2e8
    conic_entries: float = 2e7
    covariance_bits: float = 1e9
    subset_gains: float = 1e9
    subset_operations: float = 5e10
    simplex_operations: float = 1e10
    pivots: float = 2e5
    exact_entries: float = 1e7
    exact_operations: float = 1e11

    def check(self, name: str, needed: float, work: str, alternative: str) -> None:
        """Raise `LimitError` if `needed` is above the limit called `name`."""
        if needed > getattr(self, name):
            raise LimitError(
                f"{work} needs {needed:.3g} {name.replace('_', ' ')}, above the limit "
                f"of {getattr(self, name):.3g}. {alternative}, or raise "
                f"lassolda.limits.{name}."
            )


limits = Limits()
