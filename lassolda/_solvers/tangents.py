"""Many small weighted ℓ1 problems, each solved again and again as its weights move."""

import numpy as np
from numba import uintp

from .._data.base import Data
from .._data.jit import kernel
from .._penalties.norms import Norms
from .._types import Array
from .active_set import Quadratic, follow
from .blocks import BlockDescent
from .coordinate import descend
from .working_set import WorkingSet


class Tangents:
    """m Lasso problems, each with its own α and its own features, padded to s.

    Attributes
    ----------
    coefs : ndarray of shape (m, s, d)
        The present solutions, from which the next ones start.
    places : tuple of two ndarrays of int
        Where each problem's features lie in `coefs`, one problem after another.
    """

    def __init__(
        self, data: Data, columns: WorkingSet, alphas: Array, features: list[Array]
    ) -> None:
        self.data, self.features = data, features
        self.alphas, self.counts = alphas, np.array([len(own) for own in features])
        m, s, d = len(alphas), self.counts.max(), data.target.shape[1]
        self.places = np.nonzero(np.arange(s) < self.counts[:, None])
        listed = np.concatenate(features)
        columns.admit(listed, np.zeros(len(columns), dtype=bool))
        slot_of, slots = np.zeros(data.shape[1], dtype=int), np.zeros((m, s), dtype=int)
        slot_of[columns.features] = np.arange(len(columns))
        slots[self.places] = slot_of[listed]
        self.grams = _gather(columns.padded_gram, slots, self.counts)
        self.correlations = data.correlations[columns.features[slots]]
        self.target_norm = float(np.linalg.norm(data.target))
        self.coefs, self.sweeps = np.zeros((m, s, d)), np.full(m, 3000)
        order = min(s, data.shape[0] - 1)
        self.factors = (
            np.empty((m, order, order)),
            np.empty((m, order), int),
            np.zeros(m, int),
        )

    def solve(self, which: Array, weights: Array) -> tuple[Array, Array]:
        """The sizes of some problems' solutions, and their errors over α."""
        problems = (
            self.grams,
            self.correlations,
            self.target_norm,
            self.alphas,
            self.counts,
        )
        if self.coefs.shape[2] == 1:
            _slide_each(*problems, which, weights, self.coefs, *self.factors)
            return np.abs(self.coefs[which, :, 0]), np.zeros(len(which))
        errors = _descend_each(*problems, which, weights, self.coefs, self.sweeps)
        for row in np.flatnonzero(self.sweeps[which] == 0):
            self._solve_by_newton(which[row], weights[row])
            errors[row] = 0
        return np.linalg.norm(self.coefs[which], axis=2), errors

    def _solve_by_newton(self, i: int, weights: Array) -> None:
        """For columns so alike that descent has used up its sweeps."""
        own, (p, d) = self.features[i], self.data.correlations.shape
        everywhere, start = np.full(p, np.inf), np.zeros((p, d))
        everywhere[own], start[own] = weights[: len(own)], self.coefs[i, : len(own)]
        solver = BlockDescent(self.data, Norms(everywhere), start)
        self.coefs[i, : len(own)] = solver.path(self.alphas[[i]], 1e-13).dense(0, p)[
            own
        ]


@kernel
def _gather(gram: Array, slots: Array, counts: Array) -> Array:
    m, s = slots.shape
    grams = np.empty((m, s, s))
    for i in range(m):
        for a in range(counts[i]):
            for b in range(counts[i]):
                grams[i, a, b] = gram[uintp(slots[i, a]), uintp(slots[i, b])]
    return grams


@kernel
def _slide_each(
    grams: Array,
    correlations: Array,
    target_norm: float,
    alphas: Array,
    counts: Array,
    which: Array,
    weights: Array,
    coefs: Array,
    factors: Array,
    orders: Array,
    ranks: Array,
) -> None:
    """For two classes: the homotopy, from each problem's last factor."""
    free, block = np.empty(0), np.empty((1, coefs.shape[1]))
    for row, i in enumerate(which):
        s = counts[i]
        fit = Quadratic(grams[i], correlations[i].ravel()[:s], target_norm, free, free)
        beta, alpha, own = coefs[i].ravel()[:s], alphas[i : i + 1], weights[row, :s]
        for _ in range(100):
            _, ranks[i], _, paused = follow(
                fit, alpha, own, 0, beta, factors[i], orders[i], ranks[i], block
            )
            if not paused:
                break


@kernel
def _descend_each(
    grams: Array,
    correlations: Array,
    target_norm: float,
    alphas: Array,
    counts: Array,
    which: Array,
    weights: Array,
    coefs: Array,
    sweeps: Array,
) -> Array:
    """For more classes: block descent, until the error has fallen a hundredfold."""
    errors = np.zeros(len(which))
    for row, i in enumerate(which):
        B, levels = coefs[i, : counts[i]], alphas[i] * weights[row]
        # Over-relaxation suits the correlated columns that a wide problem leaves free.
        error, sweeps[i] = descend(
            grams[i],
            correlations[i],
            target_norm,
            levels,
            B,
            4 / 3,
            0.01,
            0.0,
            sweeps[i],
        )
        errors[row] = error / alphas[i] if error else 0.0
    return errors
