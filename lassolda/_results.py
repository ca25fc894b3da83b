"""What solving a problem returns."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from ._display import Displayed, feature_label, short_table
from ._types import Array


def support_of(coef: Array) -> Array:
    """The sorted indices of the non-zero rows of a vector or matrix."""
    return np.flatnonzero(coef != 0 if coef.ndim == 1 else (coef != 0).any(axis=1))


@dataclass(frozen=True, repr=False)
class Certificate(Displayed):
    """Evidence that coefficients are optimal, taken on all p features.

    Attributes
    ----------
    gap : float, Fraction or None
        Primal minus dual objective, over the objective at β = 0 (Lasso) or over
        the objective itself (Dantzig, ROAD). None where no dual point is known.
    violation : float or Fraction
        The worst breach of a constraint or of stationarity, free of units.
    tol : float
        The largest `gap` and `violation` that count as `ok`.
    method : str
        How the figures were obtained, and so what they claim.
    lower_bound : float, Fraction or None
        A value that the optimal objective is proved not to be below.
    """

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
        gap = "no gap" if self.gap is None else f"gap {float(self.gap):.1e}"
        return (
            f"{'Certified' if self.ok else 'NOT certified'} by {self.method}: "
            f"{gap}, violation {float(self.violation):.1e}, tolerance {self.tol:.0e}"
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
    """

    alpha: float | Fraction
    coef: Array
    objective: float | Fraction
    dual: Array
    solver: str
    certificate: Certificate
    feature_names: Array | None = None
    exact_coef: Array | None = None
    unique: bool | None = None

    @property
    def support(self) -> Array:
        """The sorted indices of the features with a non-zero coefficient."""
        return support_of(self.coef if self.exact_coef is None else self.exact_coef)

    def _headline(self) -> str:
        uniqueness = {None: "", True: ", unique", False: ", not unique"}[self.unique]
        return (
            f"Solution at α = {float(self.alpha):.6g} by {self.solver}: "
            f"{len(self.support)} of {len(self.coef)} features, objective "
            f"{float(self.objective):.12g}{uniqueness}. {self.certificate!r}"
        )

    def _table(self) -> list[Any]:
        support = self.support
        rows = self.coef.reshape(len(self.coef), -1)
        largest_first = support[np.argsort(-np.linalg.norm(rows[support], axis=1))]
        cells = (
            [feature_label(self.feature_names, j), " ".join(map("{: .6g}".format, b))]
            for j, b in zip(largest_first, rows[largest_first], strict=True)
        )
        return short_table(["feature", "coef"], cells, len(support))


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
    """

    alphas: Array
    coefs: Any
    objectives: Array
    certificates: tuple[Certificate, ...]
    coef_shape: tuple[int, ...]
    feature_names: Array | None = None
    exact_alphas: Array | None = None
    exact_coefs: Array | None = None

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
