"""Conditioning in floats, by Gram–Schmidt on the columns of a factor of Σ."""

from typing import NamedTuple

import numpy as np

from ..._types import Array
from ..base import Data
from .screen import Screen
from .selection import (
    NOISE,
    Selection,
    Step,
    blocks,
    least_squares_prefixes,
    prefix_sums,
)

# Close to full rank, ill-conditioning would turn that into doubt of everything. The
# computed values, exact for nearby data, are then a better guide than the doubt.
_MOST_DOUBT = 2.0**-26
# Far above the screen's errors, and far below the usual lead of the best gain.
_SLACK = 2.0**-32


class _Residuals(NamedTuple):
    """m columns, each less its regression on the chosen ones within classes."""

    columns: Array  # (m,)
    values: Array  # (m, n)
    offsets: Array  # (m, K)
    slopes: Array  # (m, steps)
    spreads: Array  # (m,): the norms of `values`, or 0 if they are noise
    errors: Array  # (m,): how far rounding may have moved the offsets
    gains: Array  # (m, 3): as computed, and the least and most that it may be


class FloatSelection(Selection):
    """Screens all the columns with one product, then measures the contenders anew."""

    def __init__(self, data: Data) -> None:
        super().__init__(data.shape[1], len(data.classes), exact=False)
        self.data = data
        self._factor = data.covariance.factor
        self._screen = Screen(
            data.offsets,
            data.covariance.diagonal(),
            data.proportions,
            data.deviations,
            _SLACK,
        )
        self.open = self._screen.open
        self.open &= data.deviations > 0
        self._screened = 0
        # Row j describes a combination of the chosen columns. Within classes these
        # combinations are orthonormal; a separating column has a row of zeros.
        self._values = np.zeros((0, data.shape[0]))
        self._offsets = np.zeros((0, len(data.classes)))
        self._recipes = np.zeros((0, 0))
        self._separator = np.zeros(0)

    def best(self) -> Step | None:
        for j in range(self._screened, len(self.order)):
            self._screen.condition(self._factor.tdot(self._values[j]), self._offsets[j])
        self._screened = len(self.order)
        contenders = self._screen.contenders(self.groups)
        gains = np.zeros((len(contenders), 3))
        for block in blocks(np.arange(len(contenders)), self.data.shape[0]):
            found = self._measure(contenders[block])
            gains[block] = found.gains
            redundant = (found.spreads == 0) & (found.gains[:, 0] == 0)
            self.open[found.columns[redundant]] = False
        if not gains.any():
            return None
        # A column whose gain is very uncertain does not tie with a clear leader.
        close = gains[:, 0] >= gains[:, 0].max() * (1 - 2**-10)
        winner = np.argmax(close & (gains[:, 2] >= gains[:, 1].max()))
        if len(contenders) > 1:
            found = self._measure(contenders[[winner]])
        gain, _, most = gains[winner].tolist()
        doubt = most / gain - 1 if gain < np.inf else 0
        return Step(int(contenders[winner]), gain, found, doubt)

    def measure(self, column: int) -> Step | None:
        found = self._measure(np.array([column]))
        gain = found.gains.item(0)
        return Step(column, gain, found) if gain or found.spreads[0] else None

    def _take(self, step: Step) -> None:
        found, k = step.work, len(self.order)
        if k == len(self._values):
            room = k + max(k, 16)
            self._values = _padded(self._values, room, self._values.shape[1])
            self._offsets = _padded(self._offsets, room, self._offsets.shape[1])
            self._recipes = _padded(self._recipes, room, room)
        recipe = np.append(-found.slopes[0], 1)
        offsets, spread = found.offsets[0], found.spreads[0]
        if step.gain < np.inf:
            self._values[k] = found.values[0] / spread
            self._offsets[k] = offsets / spread
            self._recipes[k, : k + 1] = recipe / spread
        else:
            self.split(np.abs(offsets - offsets[:, None]) <= found.errors[0] / 4)
            self._separator = recipe * (2 / (offsets[-1] - offsets[0] or 1))

    def prefix_coefs(self) -> Array:
        k, data = len(self.order), self.data
        if len(self.groups) > 2:
            return least_squares_prefixes(data.design, data.target, self.order)
        prefixes = prefix_sums(self._recipes[:k, :k], np.diff(self._offsets[:k]))
        if self.separated:
            prefixes[-1, :, 0] = self._separator
        return prefixes

    def _measure(self, columns: Array) -> _Residuals:
        k, data = len(self.order), self.data
        basis, recipes = self._values[:k], self._recipes[:k, :k]
        values = self._factor.columns(columns).T
        loadings = values @ basis.T
        values = values - loadings @ basis
        correction = values @ basis.T  # a second pass restores orthogonality
        values -= correction @ basis
        loadings += correction
        offsets = data.offsets[:, columns].T - loadings @ self._offsets[:k]
        slopes = loadings @ recipes
        contrasts = self._screen.contrasts(self.groups)
        distances = np.linalg.norm(offsets @ contrasts.T, axis=1)
        spreads = np.linalg.norm(values, axis=1)

        # First-order effects of moving each column by NOISE times its deviation.
        own, units = data.deviations[columns], data.deviations[self.order]
        noise = np.minimum(NOISE * (own + np.abs(slopes) @ units), _MOST_DOUBT * own)
        direction = recipes.T @ self._offsets[:k] @ contrasts.T
        sensitivity = NOISE * np.linalg.norm(direction, axis=1) @ units
        reach = self._screen.reach
        errors = noise * reach + spreads * min(sensitivity, _MOST_DOUBT * reach)
        spreads[spreads <= noise] = 0
        signs = np.array([0, -1, 1])
        with np.errstate(divide="ignore", invalid="ignore"):
            gains = (distances[:, None] + signs * errors[:, None]) / (
                spreads[:, None] - signs * noise[:, None]
            )
        gains[spreads == 0] = np.inf
        gains[distances <= errors] = 0
        return _Residuals(columns, values, offsets, slopes, spreads, errors, gains**2)


def _padded(matrix: Array, rows: int, columns: int) -> Array:
    larger = np.zeros((rows, columns))
    larger[: len(matrix), : matrix.shape[1]] = matrix
    return larger
