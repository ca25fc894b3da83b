"""Products with all p columns, and the rounding that they carry."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._data.operators import Operator
from .._points import Points
from .._types import Array

EPS = np.finfo(float).eps
# A product xᵀv is trusted to this multiple of ‖x‖‖v‖.
ROUNDING = 64 * EPS
# On a path, every so many points are multiplied by all columns.
_STRIDE = 7


def fitted(A: Operator, points: Points) -> Array:
    """A·B for each point, of shape (m, n, d)."""
    m, s, d = points.values.shape
    flat = points.values.transpose(0, 2, 1).reshape(m * d, s)
    return A.dot_on(points.features, flat.T).T.reshape(m, d, -1).transpose(0, 2, 1)


def notable_products(
    A: Operator,
    lengths: Array,
    vectors: Array,
    levels: Array,
    weights: Array,
    kept: Array,
    offset: Array | None = None,
    sides: tuple[Array, Array] | None = None,
) -> tuple[Array, Array]:
    """The rows of Aᵀ·vectors[i] − offset that may exceed levels[i]·weights in norm.

    Each of the other rows is shown not to, and dropped at once to save memory.

    Parameters
    ----------
    lengths : ndarray of shape (p,)
        Upper bounds on the norms of A's columns.
    vectors : ndarray of shape (m, n, d)
    levels : ndarray of shape (m,)
    weights, offset : ndarray of shape (p,)
    kept : ndarray of int
        Rows to return in any case.
    sides : two ndarrays of bool, of shape (p,)
        For d = 1: the rows whose negative products count, and whose positive ones do.

    Returns
    -------
    rows : ndarray of int, of shape (s,), sorted
    products : ndarray of shape (m, s, d)
    """
    (m, _, d), p = vectors.shape, A.shape[1]
    notable = np.zeros(p, dtype=bool)
    notable[kept] = True
    # Dividing by the levels first leaves one bound for each column.
    positive = levels > 1e-100
    units = np.where(positive, levels, 1)[:, None, None]
    bounds = weights * (1 - 1e-12) if positive.all() else np.zeros(p)
    vectors = vectors / units

    def scan(at: Any, columns: Array | None) -> Iterator[tuple[Any, Array, Array]]:
        flat = vectors[at].transpose(1, 0, 2).reshape(A.shape[0], -1)
        for block, products in A.tdot_blocks(flat, columns):
            products = products.reshape(-1, d, products.shape[1])
            if offset is not None:
                products -= offset[block] / units[at]
            sizes = abs(products[:, 0]) if d == 1 else np.linalg.norm(products, axis=1)
            if sides is not None:
                below = products[:, 0] < 0
                sizes *= (below & sides[0][block]) | (~below & sides[1][block])
            yield block, products, sizes

    doubtful = None
    falling = positive.all() and (np.diff(levels) < 0).all()
    if falling and m > 2 * _STRIDE and 4 * len(kept) < p:
        anchors, radii = _cover(vectors, 1 / levels)
        for block, _, sizes in scan(anchors, None):
            sizes += radii[:, None] * lengths[block]
            notable[block] |= ~(sizes.max(axis=0) <= bounds[block])
        doubtful = np.flatnonzero(notable) if notable.mean() < 0.5 else None
        notable[:], notable[kept] = False, True
    found = [np.empty((m, d, 0))]
    for block, products, sizes in scan(slice(None), doubtful):
        notable[block] |= ~(sizes.max(axis=0) <= bounds[block])
        found.append(products[:, :, notable[block]])
    products = np.concatenate(found, axis=2) * units
    return np.flatnonzero(notable), products.transpose(0, 2, 1)


def _cover(vectors: Array, times: Array) -> tuple[Array, Array]:
    """A few anchors on a path of vectors, and how far the path strays beside each.

    A vector is a convex combination of the two anchors around its time, plus an error
    e. So a column's product with it is no larger than one of its products with them,
    plus ‖column‖·‖e‖. The same holds after subtracting offset·time.
    """
    anchors = np.append(np.arange(0, len(times) - 1, _STRIDE), len(times) - 1)
    places = np.arange(len(anchors))
    mix = np.maximum(
        1 - abs(np.interp(times, times[anchors], places) - places[:, None]), 0
    )
    flat = vectors.reshape(len(times), -1)
    errors = np.linalg.norm(flat - mix.T @ flat[anchors], axis=1)
    return anchors, ((mix > 0) * errors).max(axis=1)


def ratio(numerator: Array, denominator: Array | float) -> Array:
    """The quotient, with 0/0 = 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(numerator == 0, 0.0, numerator / denominator)


def times(factors: Array, weights: Array) -> Array:
    """The product, with 0·∞ = 0: an excluded feature at zero costs nothing."""
    with np.errstate(invalid="ignore"):
        return np.where(factors == 0, 0.0, factors * weights)
