"""Conditioning a sample in rationals, with floats to rule out most columns.

The residuals of the chosen columns are exact, and so exactly uncorrelated. One
float product with each gives its covariances with all p columns, within the bound
proved in `FloatFilter.enclose`, and no step's error feeds the next one's product.
All further arithmetic is that of `Ball`, which adds every rounding to its bound. A
column is passed over only if that proves its gain less than one known exactly.
"""

import math
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

import numpy as np
from flint import fmpq

from ..._types import Array
from ..ball import Ball
from ..base import Data
from ..budget import Budget
from ..rational import (
    magnitude,
    product,
    to_ball,
    to_fmpqs,
    to_fraction,
    to_fractions,
)
from ..rational_sample import RationalSample
from .selection import Selection, Step, blocks, contrasts


class _Residual(NamedTuple):
    """An integer column less its regression on the basis, within classes."""

    slopes: Array  # (basis,)
    means: Array  # (K,)
    variance: fmpq


class ExactSelection(Selection):
    """Brackets every gain in floats, and measures exactly those that may be best.

    If the number of `steps` is known, a search that is too long is refused at once.
    """

    def __init__(self, data: Data, exact: RationalSample, steps: int) -> None:
        super().__init__(data.shape[1], len(data.classes), exact=True)
        self.data, self._exact = data, exact
        self._budget = Budget(exact, "This exact search", "Lower max_features")
        self._budget.foresee(min(steps, *data.shape) ** 4 / 4)
        members = exact.sample.codes == np.arange(len(data.classes))[:, None]
        self._averaging = members * exact.counts / to_fmpqs(exact.class_counts)[:, None]
        self._proportions = exact.class_counts * fmpq(1, exact.total)
        self.open = ~exact.filter.constant
        # The chosen columns of finite gain, their covariances and their residuals.
        self._basis: list[int] = []
        self._gram = np.empty((0, 0), dtype=object)
        self._residuals: list[_Residual] = []
        self._compare_mixed_classes()

    def best(self) -> Step | None:
        if not self.open.any():
            return None
        if self._screened < 0:
            self._start_screen()
        while self._screened < len(self._basis):
            self._condition()
        variances = self._variances
        terms = zip(self._differences, self._weights, strict=True)
        numerators = reduce(Ball.__add__, (d * d * to_ball(w) for d, w in terms))
        with np.errstate(all="ignore"):
            lows = numerators.centre - numerators.radius
            lows /= variances.centre + variances.radius
        lows[np.isnan(lows)] = 0
        likely = np.flatnonzero(self.open)[[lows[self.open].argmax()]]
        (leader,) = self._measure(likely)
        if leader.gain < math.inf:
            beaten = (variances * to_ball(leader.gain) - numerators).positive
        else:
            beaten = variances.positive
        beaten[leader.column] = True
        rivals = np.flatnonzero(self.open & ~beaten)
        self._exact.require_room(len(rivals))
        for block in blocks(rivals, self.data.shape[0]):
            steps = [leader, *self._measure(block)]
            leader = max(steps, key=lambda step: (step.gain, -step.column))
        return leader if leader.gain else None

    def measure(self, column: int) -> Step | None:
        (step,) = self._measure(np.array([column]))
        return step if step.gain or step.work.variance else None

    def _take(self, step: Step) -> None:
        if step.gain == math.inf:
            self.split(step.work.means == step.work.means[:, None])
            self._compare_mixed_classes()
            return
        self._basis.append(step.column)
        self._residuals.append(step.work)
        Z, _ = self._exact.columns(self._basis)
        self._gram = np.pad(self._gram, (0, 1))
        self._gram[-1] = self._gram[:, -1] = self._exact.gram(Z[:, -1:], Z, True)[0]

    def prefix_coefs(self) -> Array:
        exact, steps, width = self._exact, len(self.order), self.coef_shape[1]
        Z, units = exact.columns(self.order)
        prefixes = np.full((steps, steps, width), Fraction(0))
        done = len(self._basis) if width == 1 else 0
        beta = np.zeros(done, dtype=object)
        for k, (slopes, means, variance) in enumerate(self._residuals[:done]):
            beta[: k + 1] += np.append(-slopes, 1) * ((means[1] - means[0]) / variance)
            prefixes[k, :done, 0] = to_fractions(beta / units[:done])
        if done == steps:
            return prefixes
        # With more than two classes Y is irrational, and its rounding is fitted.
        Y = exact.labels if width == 1 else to_fmpqs(self.data.Y.ravel())
        Y = np.array([exact.centre(y) for y in Y.reshape(-1, width).T])
        gram, targets = exact.gram(Z, Z, False), product(Z.T, (Y * exact.shares).T)
        for k in range(done + 1, steps + 1):
            fit = self._budget.solve(gram[:k, :k], targets[:k]) / units[:k, None]
            prefixes[k - 1, :k] = to_fractions(fit.ravel()).reshape(k, width)
        return prefixes

    def _compare_mixed_classes(self) -> None:
        self._contrasts, self._weights = contrasts(self._proportions, self.groups)
        self._screened = -1  # the screen is built only if `best` is called

    def _start_screen(self) -> None:
        """Bracket the moments of all columns, given no chosen one."""
        exact, shares = self._exact, self._proportions
        self._differences = [
            exact.filter.enclose(c @ self._averaging) for c in self._contrasts
        ]
        self._variances = exact.filter.enclose_squares()
        for averaging, share in zip(self._averaging, shares, strict=True):
            mean = exact.filter.enclose(averaging)
            self._variances -= mean * mean * to_ball(share)
        self._screened = 0

    def _condition(self) -> None:
        """Take the next residual out of every column's variance and differences."""
        exact, k = self._exact, self._screened
        slopes, means, variance = self._residuals[k]
        # Bring the residual near variance 1, so that no float overflows.
        unit = fmpq(2) ** -(magnitude(variance) // 2)
        columns = self._basis[: k + 1]
        coef = np.append(-slopes, 1) / exact.columns(columns)[1]
        values = exact.dot(columns, coef, within=True)
        covariances = exact.filter.enclose(values * (exact.shares * unit))
        loadings = covariances * to_ball(1 / (variance * unit**2))
        self._variances -= covariances * loadings
        for i, contrast in enumerate(self._contrasts):
            self._differences[i] -= loadings * to_ball(contrast @ means * unit)
        self._screened += 1

    def _measure(self, columns: Array) -> list[Step]:
        """The exact gains, which do not depend on the columns' units."""
        exact = self._exact
        (basis, _), (Z, _) = exact.columns(self._basis), exact.columns(columns)
        covariances = exact.gram(basis, Z, True)
        slopes = self._budget.solve(self._gram, covariances)
        means = product(self._averaging, Z)
        variances = exact.counts @ (Z * Z) * fmpq(1, exact.total)
        variances -= self._proportions @ means**2 + (covariances * slopes).sum(axis=0)
        means -= product(product(self._averaging, basis), slopes)
        numerators = self._weights @ product(self._contrasts, means) ** 2
        # A column that is redundant now stays so.
        self.open[columns[(numerators == 0) & (variances == 0)]] = False
        return [
            Step(
                int(column),
                to_fraction(above / below)
                if below
                else math.inf
                if above
                else Fraction(0),
                _Residual(slopes[:, i], means[:, i], below),
            )
            for i, (column, above, below) in enumerate(
                zip(columns, numerators, variances, strict=True)
            )
        ]
