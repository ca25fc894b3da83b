"""Conditioning on the entries of Σ: a pivoted LDLᵀ, in floats or in Fractions."""

import math
from typing import NamedTuple, Self

import numpy as np

from ..._limits import limits
from ..._types import Array
from ..base import Data
from .selection import (
    NOISE,
    Selection,
    Step,
    contrasts,
    least_squares_prefixes,
    prefix_sums,
)


class Conditional(NamedTuple):
    """The moments of all p features, given the k that were chosen."""

    differences: Array  # (K − 1, p): each later class's mean less the first's
    variances: Array  # (p,): within classes
    slopes: Array  # (k, p): on each chosen feature, given those before it
    pivots: Array  # (k,): the variance of that feature, given those before it

    @classmethod
    def start(cls, data: Data, exact: bool) -> Self:
        """The moments given no feature."""
        offsets = data.exact_offsets if exact else data.offsets
        covariance = data.covariance
        variances = covariance.exact_diagonal() if exact else covariance.diagonal()
        none = np.zeros((0, len(variances)), variances.dtype)
        return cls(offsets[1:] - offsets[0], variances, none, none[:, 0])

    def given(self, c: int, column: Array) -> "Conditional":
        """The moments given feature c as well, whose column of Σ this is."""
        limits.check(
            "dense_entries",
            self.slopes.size + len(column),
            f"Conditioning on more than {len(self.pivots)} features",
            "Set tau or max_features",
        )
        covariances = column - (self.slopes[:, c] * self.pivots) @ self.slopes
        slopes = covariances / self.variances[c]
        differences = self.differences - self.differences[:, c, None] * slopes
        variances = self.variances - slopes * covariances
        differences[:, c] = variances[c] = 0
        return Conditional(
            differences,
            variances,
            np.concatenate([self.slopes, slopes[None]]),
            np.concatenate([self.pivots, self.variances[c : c + 1]]),
        )


class PopulationSelection(Selection):
    """Holds the `Conditional` moments, and what rounding may have done to them."""

    def __init__(self, data: Data, exact: bool) -> None:
        super().__init__(data.shape[1], len(data.classes), exact)
        self._data, self._exact = data, exact
        self._proportions = data.exact_proportions if exact else data.proportions
        self.moments = moments = Conditional.start(data, exact)
        sizes = np.abs(moments.differences).max(axis=0)
        self.open = (moments.variances != 0) | (sizes != 0)
        # Each error is a share of all that went into the number.
        noise = 0 if exact else NOISE
        self._difference_errors = noise * sizes
        self._variance_errors = noise * moments.variances
        self._loadings: list[Array] = []

    def best(self) -> Step | None:
        gains, doubts = self.gains_of(slice(None))
        winner = int(gains.argmax())
        if 0 < gains[winner] < math.inf:
            winner = int(
                np.argmax(gains * (1 + doubts) >= (gains * (1 - doubts)).max())
            )
        step = Step(winner, gains.item(winner), doubt=doubts.item(winner))
        return step if step.gain else None

    def measure(self, column: int) -> Step | None:
        gain = self.gains_of(slice(column, column + 1))[0].item()
        varies = self.moments.variances[column] > self._variance_errors[column]
        return Step(column, gain) if gain or varies else None

    def gains_of(self, columns: slice) -> tuple[Array, Array]:
        """The gains, with 0 for 0/0, and the share by which each may be wrong."""
        rows, weights = contrasts(self._proportions, self.groups)
        differences = np.dot(rows[:, 1:], self.moments.differences[:, columns])
        distances = np.abs(differences).max(axis=0)
        variances = self.moments.variances[columns]
        if self._exact and (variances < 0).any():
            raise ValueError(
                "In exact arithmetic the covariance is not positive semi-definite. "
                "Give it in Fractions, add a ridge to its diagonal, or use exact=False."
            )
        errors = self._difference_errors[columns], self._variance_errors[columns]
        differs = distances > errors[0]
        finite = differs & (variances > errors[1])
        gains, doubts = np.full((2, len(variances)), self._zero)
        gains[differs] = math.inf
        np.divide(np.dot(weights, differences**2), variances, gains, where=finite)
        if not self._exact:
            with np.errstate(all="ignore"):
                shares = 2 * errors[0] / distances + errors[1] / variances
            np.copyto(doubts, shares, where=finite)
        return gains, doubts

    def _take(self, step: Step) -> None:
        c, covariance = step.column, self._data.covariance
        differences, variance = (
            self.moments.differences[:, c],
            self.moments.variances[c],
        )
        if step.gain == math.inf:
            means = np.append(0, differences)
            self.split(np.abs(means - means[:, None]) <= self._difference_errors[c] / 4)
            # With two classes, this combination alone fits the labels ±1.
            self._loadings.append(2 / np.where(differences, differences, 1))
            return
        self._loadings.append(differences / variance)
        if self._exact:
            column = covariance.exact_columns(np.array([c]))[:, 0]
        else:
            column = covariance.column(c)
            # A covariance errs by about the geometric mean of the variances' errors.
            errors = np.sqrt(self._variance_errors * self._variance_errors[c])
            self._difference_errors += errors * np.abs(differences).max() / variance
        self.moments = self.moments.given(c, column)

    def prefix_coefs(self) -> Array:
        if len(self.groups) > 2:
            data = self._data
            return least_squares_prefixes(data.design, data.target, self.order)
        slopes, k = self.moments.slopes, len(self.order)
        recipes = np.eye(k, dtype=slopes.dtype)
        for j, c in enumerate(self.order):
            recipes[j, :j] = -slopes[:j, c] @ recipes[:j, :j]
        loadings = np.array(self._loadings, dtype=slopes.dtype).reshape(k, 1)
        prefixes = prefix_sums(recipes, loadings)
        if self.separated:
            prefixes[-1, :, 0] = recipes[-1] * loadings[-1]
        return prefixes
