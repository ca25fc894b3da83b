"""Products with all p columns, and the rounding that they carry."""

import numpy as np

from .._data.operators import Centred
from .._points import Points
from .._types import Array

# A product xᵀv is trusted to this multiple of ‖x‖‖v‖.
ROUNDING = 64 * np.finfo(float).eps


def fitted(A: Centred, points: Points) -> Array:
    """A·B for each point, of shape (m, n, d)."""
    return points.projected(A.columns(points.features))


def notable_products(
    A: Centred,
    vectors: Array,
    levels: Array,
    weights: Array,
    kept: Array,
    offset: Array | None = None,
) -> tuple[Array, Array]:
    """The rows of Aᵀ·vectors[i] − offset that may exceed levels[i]·weights in norm.

    All p rows are computed; the others are dropped at once, to save memory.

    Parameters
    ----------
    vectors : ndarray of shape (m, n, d)
    levels : ndarray of shape (m,)
    weights, offset : ndarray of shape (p,)
    kept : ndarray of int
        Rows to return in any case.

    Returns
    -------
    rows : ndarray of int, of shape (s,), sorted
    products : ndarray of shape (m, s, d)
    """
    m, n, d = vectors.shape
    notable = np.zeros(A.shape[1], dtype=bool)
    notable[kept] = True
    # Dividing by the levels first leaves one bound for each column.
    units = np.where(levels > 1e-100, levels, 1)[:, None, None]
    bounds = (
        weights * (1 - 1e-12) if (levels > 1e-100).all() else np.zeros(len(weights))
    )
    flat = (vectors / units).transpose(1, 0, 2).reshape(n, m * d)
    found = []
    for block, products in A.tdot_blocks(flat):
        products = products.reshape(m, d, -1)
        if offset is not None:
            products -= offset[block] / units
        sizes = np.abs(products[:, 0]) if d == 1 else np.linalg.norm(products, axis=1)
        notable[block] |= ~(sizes.max(axis=0) <= bounds[block])
        found.append(products[:, :, notable[block]])
    products = np.concatenate(found, axis=2) * units
    return np.flatnonzero(notable), products.transpose(0, 2, 1)


def ratio(numerator: Array, denominator: Array | float) -> Array:
    """The quotient, with 0/0 = 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(numerator == 0, 0.0, numerator / denominator)


def times(factors: Array, weights: Array) -> Array:
    """The product, with 0·∞ = 0: an excluded feature at zero costs nothing."""
    with np.errstate(invalid="ignore"):
        return np.where(factors == 0, 0.0, factors * weights)


def dual_scaling(sizes: Array, bounds: Array, noise: Array) -> tuple[Array, Array]:
    """The factor that brings each of (m, s) sizes within its bound, but for rounding.

    Also returns the part of each excess that was put down to rounding.
    """
    forgiven = np.clip(sizes - bounds, 0, noise)
    over = sizes - noise > bounds
    return np.where(over, ratio(bounds + forgiven, sizes), 1.0), forgiven
