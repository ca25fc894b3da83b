"""Small data sets that several test files share."""

import numpy as np

A = np.array(
    [[0, 1, 2], [1, 0, 1], [2, 2, 0], [1, 1, 3], [3, 1, 1], [2, 3, 2], [4, 2, 0]]
)
A_LABELS = np.array([-1, -1, -1, -1, 1, 1, 1])


def shifted(n=30, p=60, classes=2, seed=0):
    """Unbalanced classes with correlated noise, which differ in the first columns."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % (classes + 1) % classes
    X = rng.standard_normal((n, p)) + 0.5 * rng.standard_normal((n, 1))
    for k in range(1, classes):
        X[y == k, 3 * (k - 1) : 3 * k] += [2, 1.5, -1.5][: p - 3 * (k - 1)]
    return X, y
