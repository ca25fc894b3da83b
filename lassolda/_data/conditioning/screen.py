"""Brackets every gain in O(p) a step, so that only a few need a closer look."""

import numpy as np

from ..._types import Array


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
        self._proportions, self._sizes, self._slack = proportions, sizes, slack
        # Summed over pairs of classes, (1 − Σπ²)/2 cannot cancel.
        pairs = proportions[1:] @ proportions.cumsum()[:-1]
        self._weights = np.sqrt(proportions / pairs)
        self.reach = float(np.sqrt(len(proportions) / pairs))
        self.open = np.ones(len(sizes), dtype=bool)
        # While all classes are mixed, a numerator is the sum of K − 1 squares.
        mixed = self.contrasts(np.zeros(len(proportions), dtype=int))
        self._axes = np.linalg.qr(mixed[:, 1:]).Q
        self._basis = self._axes.T @ mixed
        with np.errstate(all="ignore"):
            self._differences = self._basis @ offsets
            # Two errors below the variances. The tiny term keeps 0/0 out of ratios.
            self._lows = variances - (2 * slack * sizes**2 + np.finfo(float).tiny)
        self._scratch = np.empty((2, len(sizes)))

    def contrasts(self, groups: Array) -> Array:
        """The (K, K) matrix C with which a gain's numerator is ‖C·offsets‖²."""
        mixed = (groups == groups[:, None]) * self._proportions
        mixed /= mixed.sum(axis=1, keepdims=True)
        return self._weights[:, None] * (np.eye(len(groups)) - mixed)

    def condition(self, covariances: Array, offsets: Array) -> None:
        """Condition on a variable of variance 1, uncorrelated with those before it.

        It has these (p,) covariances with the features, and these (K,) offsets.
        """
        scratch = self._scratch[0]
        with np.errstate(all="ignore"):
            self._lows -= np.square(covariances, out=scratch)
            for row, own in zip(self._differences, self._basis @ offsets, strict=True):
                row -= np.multiply(covariances, own, out=scratch)
            self.reach += float(np.linalg.norm(self._weights * offsets))

    def contenders(self, groups: Array) -> Array:
        """The open columns whose gain may be the largest, in order."""
        differences, (numerators, scratch) = self._differences, self._scratch
        with np.errstate(all="ignore"):
            if groups.any():
                projection = self.contrasts(groups) / self._weights
                differences = projection @ self._axes @ differences
            np.einsum("kj,kj->j", differences, differences, out=numerators)
            # A first cut in few passes over p. Where `_lows` is positive, the root of
            # a gain is below √(numerator / low) + reach·√slack.
            leader = np.divide(numerators, self._lows, out=scratch).argmax()
            floor, _ = self._bracket(np.array([leader]))
            bar = max(floor - self.reach * np.sqrt(self._slack), 0) ** 2
            beaten = numerators < np.multiply(self._lows, bar, out=scratch)
            columns = np.flatnonzero(self.open & ~beaten)
            floor, ceilings = self._bracket(columns)
        # A variance that may be zero gives NaN, which rules nothing out.
        return columns[~(ceilings < floor)]

    def _bracket(self, columns: Array) -> tuple[float, Array]:
        """A floor under the best of these roots of gains, and a ceiling over each."""
        distances, lows = np.sqrt(self._scratch[0, columns]), self._lows[columns]
        errors = self._slack * self._sizes[columns]
        variance_errors = errors * self._sizes[columns]
        floors = (distances - self.reach * errors) / np.sqrt(lows + 3 * variance_errors)
        ceilings = (distances + self.reach * errors) / np.sqrt(lows + variance_errors)
        usable = self.open[columns] & np.isfinite(floors)
        return floors.max(where=usable, initial=0), ceilings
