"""Small samples with what troubles solvers: ties, copies, low rank and odd units."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import sparse

import lassolda as ll

fractions = np.frompyfunc(Fraction, 1, 1)


class Drawn(NamedTuple):
    label: str
    is_well_scaled: bool  # neither nearly collinear, nor in mixed units
    meant: np.ndarray  # X in Fractions, which float64 may not hold
    X: np.ndarray
    stored: object  # X as the library gets it
    y: np.ndarray
    counts: np.ndarray | None
    data: ll.Sample


def draw_matrix(rng, y, p):
    n = len(y)
    kind = rng.choice(["ties", "binary", "gaussian", "low rank", "collinear"])
    if kind == "ties":
        X = rng.integers(-2, 3, (n, p))
    elif kind == "binary":
        X = rng.random((n, p)) < rng.choice([0.15, 0.5])
    elif kind == "low rank":
        rank = rng.integers(1, 5)
        X = rng.integers(-3, 4, (n, rank)) @ rng.integers(-2, 3, (rank, p))
    else:
        X = rng.normal(size=(n, p)) + np.outer(y, rng.normal(size=p))
    if kind == "collinear":
        X = rng.normal(size=(n, 1)) + X * 10.0 ** -rng.integers(1, 8)
    X = fractions(X.astype(float))
    for _ in range(rng.choice([0, 0, 1, 3])):
        i, j, k = rng.integers(p, size=3)
        columns = [X[:, j], -X[:, j], X[:, j] + X[:, k], 1, y.astype(object)]
        X[:, i] = columns[rng.choice(5, p=[0.3, 0.2, 0.3, 0.15, 0.05])]
    if rng.random() < 0.1:
        X[n // 2 :] = X[: n - n // 2].copy()
    return kind, X


def draw_sample(rng, classes, p, least=1):
    """Each class has at least `least` rows of positive weight."""
    n = least * classes + rng.integers(2, rng.choice([6, 14, 30]))
    shares, first = rng.dirichlet(np.full(classes, 2)), least * classes
    y = np.append(np.arange(first) % classes, rng.choice(classes, n - first, p=shares))
    kind, X = draw_matrix(rng, y, p)
    units = rng.choice(["plain", "scaled", "mixed", "offset"], p=[0.5, 0.2, 0.15, 0.15])
    if units == "offset":
        X = X + 10 ** rng.integers(3, 10, p).astype(object)
    elif units != "plain":
        powers = rng.integers(-8, 9, p if units == "mixed" else 1).tolist()
        X = X * [Fraction(10) ** power for power in powers]
    counts = None
    if rng.random() < 0.2:
        counts = rng.integers(0, 4, n) * rng.choice([1, 0.3])
        counts[:first] = 2
    floats = X.astype(float)
    stored = sparse.csr_array(floats) if rng.random() < 0.1 else floats
    data, standardize = ll.Sample(stored, y, counts), rng.random() < 0.25
    # An offset leaves a sum of columns, or a low rank, nearly but not quite so.
    well = kind != "collinear" and units != "offset"
    well &= standardize or units == "plain"
    label = f"{n} × {p}, {classes} classes, {kind}, {units}"
    label += ", standardised" * standardize + ", weighted" * (counts is not None)
    data = data.standardized() if standardize else data
    return Drawn(label, well, X, floats, stored, y, counts, data)


def unrounded(drawn):
    """The sample that was meant, or None if float64 holds it."""
    scale = fractions(drawn.data.scale)
    if (fractions(drawn.X) == drawn.meant).all():
        return None
    return ll.Sample(drawn.meant / scale, drawn.y, drawn.counts)
