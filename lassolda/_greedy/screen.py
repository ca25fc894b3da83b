"""Brackets every gain in O(p) a step, so that only a few need a closer look."""

import numpy as np

from .._types import Array


class Screen:
    """The conditional moments of all p features given the chosen ones, in floats.

    Each update subtracts, so the errors stay in proportion to the columns as they
    were at the start. They are taken to be at most `slack` · size² in a variance,
    and `slack` · size · `reach` in the square root of a gain's numerator.

    Parameters
    ----------
    offsets : ndarray of shape (K, p)
        The class means, from any common origin.
    variances : ndarray of shape (p,)
        Within classes.
    proportions : ndarray of shape (K,)
    sizes : ndarray of shape (p,)
    slack : float
    """

    def __init__(
        self,
        offsets: Array,
        variances: Array,
        proportions: Array,
        sizes: Array,
        slack: float,
    ) -> None:
        self._offsets, self._variances = offsets.copy(), variances.copy()
        self._proportions = proportions
        self._offset_errors, self._variance_errors = slack * sizes, slack * sizes**2
        # Summed over pairs of classes, (1 − Σπ²)/2 cannot cancel.
        pairs = proportions[1:] @ proportions.cumsum()[:-1]
        self._weights = np.sqrt(proportions / pairs)
        self.reach = float(np.sqrt(len(proportions) / pairs))
        self.open = np.ones(len(sizes), dtype=bool)

    def contrasts(self, groups: Array) -> Array:
        """The (K, K) matrix C with which a gain's numerator is ‖C·offsets‖²."""
        mixed = (groups == groups[:, None]) * self._proportions
        mixed /= mixed.sum(axis=1, keepdims=True)
        return self._weights[:, None] * (np.eye(len(groups)) - mixed)

    def condition(self, covariances: Array, offsets: Array) -> None:
        """Condition on a variable of variance 1, uncorrelated with those before it.

        It has these (p,) covariances with the features, and these (K,) offsets.
        """
        with np.errstate(all="ignore"):
            self._variances -= covariances**2
            for row, offset in zip(self._offsets, offsets, strict=True):
                row -= offset * covariances
            self.reach += float(np.linalg.norm(self._weights * offsets))

    def contenders(self, groups: Array) -> Array:
        """The open columns whose gain may be the largest, in order."""
        with np.errstate(all="ignore"):
            contrasts = self.contrasts(groups) @ self._offsets
            distances = np.sqrt(np.einsum("kj,kj->j", contrasts, contrasts))
            errors = self.reach * self._offset_errors
            lows = distances - errors
            lows /= np.sqrt(self._variances + self._variance_errors)
            floor = lows.max(where=self.open & np.isfinite(lows), initial=0)
            distances += errors
            # A variance that may be zero gives NaN, which rules nothing out.
            beaten = distances < floor * np.sqrt(
                self._variances - self._variance_errors
            )
        return np.flatnonzero(self.open & ~beaten)
