"""The definitions, in plain Fractions and NumPy. Nothing here imports lassolda."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

fractions = np.frompyfunc(Fraction, 1, 1)


def solve(A, B):
    """A⁻¹B by Gauss–Jordan elimination, or None if A is singular."""
    size = len(A)
    table = fractions(np.column_stack([A, B]))
    for j in range(size):
        pivot = next((i for i in range(j, size) if table[i, j]), None)
        if pivot is None:
            return None
        table[[j, pivot]] = table[[pivot, j]]
        row = table[j] / table[j, j]
        table -= np.outer(table[:, j], row)
        table[j] = row
    return table[:, size:].reshape(np.shape(B))


class Moments(NamedTuple):
    """A sample's moments, with divisor n."""

    codes: np.ndarray
    shares: np.ndarray  # the rows' weights over n
    proportions: np.ndarray
    offsets: np.ndarray  # class means less the overall mean
    centred: np.ndarray
    covariance: np.ndarray  # pooled within classes

    @property
    def delta(self):
        return self.offsets[1] - self.offsets[0]

    @property
    def q(self):
        return self.proportions[0] * self.proportions[1]

    @property
    def labels(self):
        """±1, centred."""
        signs = fractions(2 * self.codes - 1)
        return signs - self.shares @ signs

    def distance(self, columns):
        """Δ² on some columns, or None where their Σ is singular."""
        direction = self.direction(columns)
        return None if direction is None else direction @ self.delta[columns]

    def direction(self, columns):
        """Σ⁻¹δ on some columns, or None."""
        return solve(self.covariance[np.ix_(columns, columns)], self.delta[columns])

    def least_squares(self, columns):
        """The regression of the labels on some columns, or None."""
        X = self.centred[:, columns]
        return solve(X.T * self.shares @ X, X.T * self.shares @ self.labels)

    def correlations(self, coef):
        """Xᵀ(ỹ − Xβ)/n."""
        return self.centred.T @ (self.shares * (self.labels - self.centred @ coef))


def moments(X, y, weights=None):
    X = fractions(np.asarray(X).astype(object))
    codes = np.unique(y, return_inverse=True)[1]
    shares = fractions(np.asarray([1] * len(X) if weights is None else weights, object))
    shares /= shares.sum()
    members = [codes == k for k in range(codes.max() + 1)]
    proportions = np.array([shares[rows].sum() for rows in members])
    centred = X - shares @ X
    offsets = np.array([shares[rows] @ centred[rows] for rows in members])
    offsets /= proportions[:, None]
    within = centred - offsets[codes]
    covariance = within.T * shares @ within
    return Moments(codes, shares, proportions, offsets, centred, covariance)


def greedy(X, y, weights=None, tau=0, steps=None):
    """(order, gains, stop_reason), with every gain worked out afresh at each step."""
    m = moments(X, y, weights)
    classes = range(len(m.proportions))
    rows = zip(m.codes, m.centred, m.shares, strict=True)
    rank = len({(code, *row) for code, row, share in rows if share}) - len(classes)
    order, gains, finite = [], [], []
    signatures = [() for _ in classes]  # equal for classes that are still mixed
    while len(set(signatures)) < len(classes):
        if len(order) == steps:
            return order, gains, "max_features"
        if order and len(order) >= rank:
            return order, gains, "rank"
        slopes = solve(m.covariance[np.ix_(finite, finite)], m.covariance[finite])
        offsets = m.offsets - m.offsets[:, finite] @ slopes
        variances = m.covariance.diagonal() - (m.covariance[finite] * slopes).sum(0)
        numerators = 0
        for k in classes:
            mixed = m.proportions * [s == signatures[k] for s in signatures]
            differences = offsets[k] - mixed @ offsets / mixed.sum()
            numerators += m.proportions[k] * differences**2
        numerators /= (1 - m.proportions @ m.proportions) / 2
        thetas = [
            above / below if below else math.inf if above else 0
            for above, below in zip(numerators, variances, strict=True)
        ]
        gain = max(thetas)
        if gain == 0:
            return order, gains, "exhausted"
        if order and gain < tau:
            return order, gains, "tau"
        column = thetas.index(gain)
        order.append(column)
        gains.append(gain)
        if gain < math.inf:
            finite.append(column)
        else:
            signatures = [(*signatures[k], offsets[k, column]) for k in classes]
    return order, gains, "separated"


def forward_stepwise(X, y, steps):
    """Least squares on the labels, adding the first column that most cuts the error."""
    m = moments(X, y)
    order, least = [], m.labels @ m.labels
    for _ in range(steps):
        errors = []
        for column in range(m.centred.shape[1]):
            coef = m.least_squares([*order, column])
            fit = 0 if coef is None else m.centred[:, [*order, column]] @ coef
            errors.append((m.labels - fit) @ (m.labels - fit))
        if min(errors) >= least:
            break
        least = min(errors)
        order.append(errors.index(least))
    return order


def float_stepwise(X, y, steps):
    """`forward_stepwise` in floats, for data without ties that is too big for it."""
    X, residual = X - X.mean(axis=0), (y == np.max(y)) - np.mean(y == np.max(y))
    order = []
    for _ in range(steps):
        Q = np.linalg.qr(X[:, order]).Q
        rest = X - Q @ (Q.T @ X)
        norms = np.linalg.norm(rest, axis=0)
        norms[norms <= 1e-9 * np.linalg.norm(X, axis=0)] = np.inf
        scores = np.abs(residual @ rest) / norms
        order.append(int(np.argmax(scores >= scores.max() * (1 - 1e-12))))
    return order
