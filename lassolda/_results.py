"""What solving a problem returns."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from ._display import Displayed, coef_table
from ._types import Array


def support_of(coef: Array) -> Array:
    """The sorted indices of the non-zero rows of a vector or matrix."""
    return np.flatnonzero(coef != 0 if coef.ndim == 1 else (coef != 0).any(axis=1))


def nearest_float(value: Any) -> float:
    """A number as a float, which is infinite beyond the range of float64."""
    try:
        return float(value)
    except OverflowError:
        return np.inf if value > 0 else -np.inf


@dataclass(frozen=True, repr=False)
class Certificate(Displayed):
    """Evidence that coefficients are optimal, taken on all p features.

    Attributes
    ----------
    gap : float, Fraction or None
        Primal minus dual objective, over the objective at β = 0 (Lasso) or over
        the objective itself (Dantzig, ROAD). It is infinite where a constraint is
        broken by more than `tol`, and None under a concave penalty.
    violation : float or Fraction
        The worst breach of a constraint or of stationarity, free of units.
    tol : float
        The largest `gap` and `violation` that count as `ok`.
    method : str
        How the figures were obtained, and so what they claim.
    lower_bound : float, Fraction or None
        A value that the optimal objective is proved not to be below.

    Examples
    --------
    >>> import lassolda as ll
    >>> data = ll.Moments([[1, 0], [0, 1]], delta=[2, 1])
    >>> problem = ll.DantzigProblem(data)
    >>> problem.certify([1, 0], alpha=1).ok, problem.certify([2, 0], alpha=1).ok
    (True, False)
    """

    __module__ = "lassolda"

    gap: float | Fraction | None
    violation: float | Fraction
    tol: float
    method: str
    lower_bound: float | Fraction | None = None

    @property
    def ok(self) -> bool:
        """Whether `gap` and `violation` are both within `tol`."""
        gap = self.gap or 0
        return bool(gap <= self.tol and self.violation <= self.tol)

    def _headline(self) -> str:
        gap = "no gap" if self.gap is None else f"gap {nearest_float(self.gap):.1e}"
        violation = nearest_float(self.violation)
        return (
            f"{'Certified' if self.ok else 'NOT certified'} by {self.method}: "
            f"{gap}, violation {violation:.1e}, tolerance {self.tol:.0e}"
        )


@dataclass(frozen=True, repr=False, eq=False)
class Solution(Displayed):
    """A certified optimum.

    Attributes
    ----------
    alpha, objective : float
        Fractions after an exact solve.
    coef : ndarray of shape (p,), or (p, K − 1) for K > 2 classes
        After an exact solve, the correct rounding of `exact_coef`.
    dual : ndarray
        The dual point, as each problem defines it. Fractions after an exact solve.
    solver : str
        The route that found the answer.
    certificate : Certificate
    feature_names : ndarray of shape (p,) or None
    exact_coef : ndarray of Fraction, of shape (p,), or None
    unique : bool or None
        Whether no other optimum exists. Only an exact solve can tell.
    precise_coef : ndarray of Fraction, of the shape of `coef`, or None
        After an exact solve, or one with a `tol` below the reach of float64. The
        certificate is then that of these numbers, and `coef` is their rounding.
    classes : ndarray of shape (K,) or None

    Examples
    --------
    >>> import lassolda as ll
    >>> data = ll.Moments([[1, 0], [0, 1]], delta=[2, 1])
    >>> solution = ll.DantzigProblem(data).solve(1.5)
    >>> solution.coef, solution.support, round(solution.lower_bound, 9)
    (array([0.5, 0. ]), array([0]), 0.5)
    """

    __module__ = "lassolda"

    alpha: float | Fraction
    coef: Array
    objective: float | Fraction
    dual: Array
    solver: str
    certificate: Certificate
    feature_names: Array | None = None
    exact_coef: Array | None = None
    unique: bool | None = None
    precise_coef: Array | None = None
    classes: Array | None = None

    @property
    def lower_bound(self) -> float | Fraction | None:
        """A value that the optimal objective is proved not to be below."""
        return self.certificate.lower_bound

    @property
    def support(self) -> Array:
        """The sorted indices of the features with a non-zero coefficient."""
        return support_of(self.coef if self.precise_coef is None else self.precise_coef)

    def _headline(self) -> str:
        uniqueness = {None: "", True: ", unique", False: ", not unique"}[self.unique]
        return (
            f"Solution at α = {float(self.alpha):.6g} by {self.solver}: "
            f"{len(self.support)} of {len(self.coef)} features, objective "
            f"{float(self.objective):.12g}{uniqueness}. {self.certificate!r}"
        )

    def _table(self) -> list[Any]:
        return coef_table(self.coef, self.support, self.feature_names, self.classes)


@dataclass(frozen=True, repr=False, eq=False)
class Path(Displayed):
    """Certified optima at m values of α.

    Attributes
    ----------
    alphas, objectives : ndarray of shape (m,)
    coefs : scipy.sparse.csr_array of shape (m, p), or (m, p·(K − 1)) for K > 2
        A row for each α. `coef` gives one row in the shape of a solution.
    certificates : tuple of Certificate
    coef_shape : tuple of int
    feature_names : ndarray of shape (p,) or None
    exact_alphas : ndarray of Fraction, of shape (m,), or None
    exact_coefs : ndarray of Fraction, of shape (m, p), or None
    precise_coefs : ndarray of Fraction, of shape (m, *coef_shape), or None
        As `Solution.precise_coef`.

    Examples
    --------
    >>> import lassolda as ll
    >>> data = ll.Moments([[1, 0], [0, 1]], delta=[2, 1])
    >>> path = ll.DantzigProblem(data).path([2, 1.5, 0.5])
    >>> path.sizes, path.coef(2)
    (array([0, 1, 2]), array([1.5, 0.5]))
    """

    __module__ = "lassolda"

    alphas: Array
    coefs: Any
    objectives: Array
    certificates: tuple[Certificate, ...]
    coef_shape: tuple[int, ...]
    feature_names: Array | None = None
    exact_alphas: Array | None = None
    exact_coefs: Array | None = None
    precise_coefs: Array | None = None

    @classmethod
    def of(cls, solutions: list[Solution]) -> "Path":
        """The path through some solutions that have `precise_coef`."""
        return cls(
            np.array([float(each.alpha) for each in solutions]),
            sparse.csr_array(np.array([each.coef.ravel() for each in solutions])),
            np.array([float(each.objective) for each in solutions]),
            tuple(each.certificate for each in solutions),
            solutions[0].coef.shape,
            solutions[0].feature_names,
            precise_coefs=np.array([each.precise_coef for each in solutions]),
        )

    @property
    def lower_bounds(self) -> Array:
        """`Solution.lower_bound` at each α, of shape (m,)."""
        return np.array([certificate.lower_bound for certificate in self.certificates])

    def __len__(self) -> int:
        return len(self.alphas)

    def coef(self, index: int) -> Array:
        """The dense coefficients at ``alphas[index]``, of shape `coef_shape`."""
        return self.coefs[[index]].toarray().reshape(self.coef_shape)

    @property
    def sizes(self) -> Array:
        """The number of features in use at each α."""
        features = self.coefs.indices // (self.coefs.shape[1] // self.coef_shape[0])
        rows = np.split(features, self.coefs.indptr[1:-1])
        return np.array([len(np.unique(row)) for row in rows])

    def _headline(self) -> str:
        worst = max(self.certificates, key=lambda c: max(c.gap or 0, c.violation))
        sizes = self.sizes
        return (
            f"Path of {len(self)} points from α = {self.alphas[0]:.4g} to "
            f"{self.alphas[-1]:.4g}, with {sizes[0]} to {sizes[-1]} of "
            f"{self.coef_shape[0]} features. Worst point: {worst!r}"
        )
