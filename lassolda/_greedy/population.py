"""The search on a population: a pivoted LDLᵀ of Σ, in floats or in Fractions."""

from typing import TYPE_CHECKING

import numpy as np

from .._limits import limits
from .._types import Array
from .floats import NOISE
from .selection import Selection, Step

if TYPE_CHECKING:
    from .._data.gaussian import Gaussian


class PopulationSelection(Selection):
    """Holds δ and diag Σ given the chosen features. Σ is positive definite."""

    def __init__(self, model: "Gaussian", exact: bool) -> None:
        super().__init__(len(model.delta), 2)
        covariance = model.covariance
        if exact:
            delta, variances = model.exact_delta, covariance.exact_diagonal()
        else:
            delta, variances = model.delta, covariance.diagonal()
        self._column = covariance.exact_column if exact else covariance.column
        self._delta, self._variances = delta.copy(), variances.copy()
        # What rounding may have done to each: a share of all that went into it.
        self._noise = 0 if exact else NOISE
        self._delta_errors = self._noise * np.abs(delta)
        self._variance_errors = self._noise * variances
        self._slopes = np.zeros((0, len(delta)), dtype=delta.dtype)
        self._pivots: list[tuple[float, float]] = []

    def best(self) -> Step | None:
        distances = np.abs(self._delta)
        columns = np.flatnonzero(
            (distances > self._delta_errors) & (self._variances > self._variance_errors)
        )
        if not columns.size:
            return None
        distances, variances = distances[columns], self._variances[columns]
        gains = distances**2 / variances
        doubts = 2 * self._delta_errors[columns] / distances
        doubts += self._variance_errors[columns] / variances
        winner = np.argmax(gains * (1 + doubts) >= (gains * (1 - doubts)).max())
        return Step(int(columns[winner]), gains.item(winner), doubt=doubts.item(winner))

    def take(self, step: Step) -> None:
        c, k = step.column, len(self.order)
        if k == len(self._slopes):
            room = np.zeros_like(self._slopes, shape=(max(k, 16), len(self._delta)))
            limits.check(
                "dense_entries",
                self._slopes.size + room.size,
                f"Searching a population beyond {k} features",
                "Set tau or max_features",
            )
            self._slopes = np.concatenate([self._slopes, room])
        earlier = self._slopes[:k]
        pivots = np.array([variance for _, variance in self._pivots], earlier.dtype)
        covariances = self._column(c) - (earlier[:, c] * pivots) @ earlier
        delta, variance = self._delta[c], self._variances[c]
        slopes = self._slopes[k] = covariances / variance
        if self._noise:
            # A covariance errs by about the geometric mean of the variances' errors.
            errors = np.sqrt(self._variance_errors * self._variance_errors[c])
            self._delta_errors += errors * abs(delta) / variance
        self._delta -= slopes * delta
        self._variances -= slopes * covariances
        self._delta[c] = self._variances[c] = 0
        self._pivots.append((delta, variance))
        self.order.append(c)

    def prefix_coefs(self) -> Array:
        k = len(self.order)
        recipes = np.eye(k, dtype=self._slopes.dtype)
        for j, c in enumerate(self.order):
            recipes[j, :j] = -self._slopes[:j, c] @ recipes[:j, :j]
        for j, (delta, variance) in enumerate(self._pivots):
            recipes[j] *= delta / variance
        return np.cumsum(recipes, axis=0)[:, :, None]
