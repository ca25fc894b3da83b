"""The float moments on which subsets are ranked, and a bound on their rounding."""

import numpy as np

from .._data.base import Data
from .._data.conditioning.selection import blocks, contrasts
from .._data.sample import Sample
from .._types import Array

_EPS = np.finfo(float).eps


class Scaled:
    """Σ and the class differences D, with every feature of total variance 1.

    Δ²(S) is the trace of D_S Σ_SS⁻¹ D_Sᵀ, which does not depend on those units.

    Attributes
    ----------
    differences : ndarray of shape (K − 1, p)
    variances : ndarray of shape (p,)
    row_cost : int
        About how many multiplications a row of Σ takes.
    """

    def __init__(self, data: Data, exact: bool) -> None:
        self._covariance, self._height = data.covariance, max(data.shape)
        self._units = np.where(data.deviations > 0, data.deviations, 1)
        rows, weights = contrasts(data.proportions, np.zeros(len(data.classes), int))
        rows *= np.sqrt(weights)[:, None]
        self.differences = rows @ data.offsets / self._units
        self.variances = data.covariance.diagonal() / self._units**2
        stored = data.design.matrix if isinstance(data, Sample) else None
        self.row_cost: int = 256 * data.shape[1] if stored is None else stored.size
        # A sum of n terms errs by at most nε times the sum of their sizes.
        self._unit_error = _EPS * (sum(data.shape) + 64)
        if exact and isinstance(data, Sample) and data.given.dtype != float:
            # Rounding X itself to float64 moved each entry by ε times its size.
            self._unit_error += _EPS * np.abs(data.means / self._units).max()
        # The mean of a rare class may err by more than the others.
        self._reach = float(((np.abs(rows) @ data.proportions**-0.5) ** 2).sum())

    def rows(self, indices: Array) -> Array:
        """Σ[indices], of shape (m, p)."""
        rows = np.empty((len(indices), len(self._units)))
        for part in blocks(np.arange(len(indices)), self._height, 2**22):
            run = slice(part[0], part[-1] + 1)
            np.divide(self._covariance.columns(indices[run]).T, self._units, rows[run])
        rows /= self._units[indices, None]
        return rows

    def ridge(self, size: int) -> float:
        """An η above the norm of all that rounding does to Σ on so many features.

        A stored column lies within 17 deviations of its origin. So a covariance errs
        by at most 32 unit errors, those of a Cholesky factorisation included (Higham,
        Accuracy and Stability of Numerical Algorithms, theorem 10.3), and a variance
        by at most 512. Half of η covers those, and the rest serves `lowered`.
        """
        return 2 * self._unit_error * (32 * size + 512)

    def lowered(self, value: float, size: int) -> float:
        """The least that Δ² can come out as on Σ − ηI, if it is truly `value` or more.

        Δ² is the largest 2wᵀδ − wᵀΣw. An error f in δ changes that by at most
        η‖w‖²/2 + 2‖f‖²/η, and the first term is paid for by `ridge`.
        """
        eta = self.ridge(size)
        return value * (1 - eta) - self._reach * eta
