"""Held-out losses of m classifiers at once.

Each takes log-probabilities of shape (m, n, K), the rows' classes, and row weights
that sum to 1. It returns m losses.
"""

import numpy as np
from scipy.special import ndtr

from .._types import Array

DEFAULT = "gaussian"


def error(log_proba: Array, codes: Array, shares: Array) -> Array:
    """The share of rows that are misclassified."""
    return (log_proba.argmax(axis=2) != codes) @ shares


def brier(log_proba: Array, codes: Array, shares: Array) -> Array:
    """The mean squared distance from the probabilities to the truth."""
    truth = codes[:, None] == np.arange(log_proba.shape[2])
    return ((np.exp(log_proba) - truth) ** 2).sum(axis=2) @ shares


def log_loss(log_proba: Array, codes: Array, shares: Array) -> Array:
    """The mean negative log-probability of the true class."""
    return -log_proba[:, np.arange(len(codes)), codes] @ shares


def gaussian(log_proba: Array, codes: Array, shares: Array) -> Array:
    """The error if each log-odds were normal within classes, summed over pairs."""
    total = np.zeros(len(log_proba))
    for second in range(log_proba.shape[2]):
        for first in range(second):
            members = np.array([codes == first, codes == second])
            weights = members * shares
            masses = weights.sum(axis=1)
            odds = log_proba[..., second] - log_proba[..., first]
            means = odds @ weights.T / np.where(masses > 0, masses, 1)
            squares = (odds - means @ members) ** 2 @ weights.sum(axis=0)
            spread = np.sqrt(squares / (masses.sum() or 1)) + 1e-100
            total += ndtr(means * [1, -1] / spread[:, None]) @ masses
    return total


LOSSES = {loss.__name__: loss for loss in (brier, error, gaussian, log_loss)}
