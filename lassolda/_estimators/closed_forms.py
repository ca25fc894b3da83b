"""Directions with closed forms, for any K: the independence rule, ridge and their kin.

Each takes a sample and some settings. With C = XᵀY/n, which is 2qδ for two classes,
each is some estimate of Σ⁻¹ times some estimate of C.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import pinvh

from .._data.rule import VARIANCE_FLOOR
from .._data.sample import Sample
from .._points import Points
from .._types import Array
from .tuning import Directions, Family


def by_count(method: Callable[[Sample, Array], Points], most: int) -> Family:
    """The family of a method that is given numbers of features, up to `most`."""
    return Family(partial(partial, method), [feature_counts(most)])


def by_ridge(data: Sample, most: int) -> Family:
    """Ridge on the `most` columns of largest |t|, from ρ = ∞ to almost none."""

    def start(sample: Sample) -> Directions:
        return partial(ridge, sample, np.sort(ranking(sample)[:most]))

    # Beyond the range of Σ's eigenvalues, ρ hardly changes the direction.
    values = np.linalg.eigvalsh(smaller_gram(within(data, ranking(data)[:most])))
    top = values.max(initial=1)
    least = values[values > 1e-10 * top].min(initial=1)
    return Family(start, [np.append(np.inf, np.geomspace(10 * top, least / 30, 16))])


def by_screening(data: Sample, most: int, strength: float) -> Family:
    """Ridge on more and more of the columns of largest |t|, up to 1,024."""
    rows = data.distinct_rows

    def directions(sample: Sample, counts: Array) -> Points:
        order, ridges = ranking(sample), strength * np.maximum(counts / rows, 1)
        return Points.join(
            [
                ridge(sample, order[:count], ridges[[i]])
                for i, count in enumerate(counts)
            ]
        )

    counts = feature_counts(min(most, 1024), per_doubling=1.5)
    stages = [
        part for part in (counts[counts < 150], counts[counts >= 150]) if len(part)
    ]
    return Family(partial(partial, directions), stages)


def feature_counts(most: int, per_doubling: float = 3) -> Array:
    """0, 1, 2, … and then in geometric steps up to `most`."""
    steps = 2 + int(per_doubling * np.log2(max(most, 1)))
    counts = np.geomspace(1, max(most, 1), steps).round().astype(int)
    return np.unique(np.append(0, np.minimum(counts, most)))


def ranking(data: Sample) -> Array:
    """The columns by falling |t|, or F for several classes."""
    strengths = np.linalg.norm(data.correlations, axis=1) / _spreads(data)
    return np.argsort(-strengths, kind="stable")


def independence(data: Sample, counts: Array) -> Points:
    """D⁻¹C on the columns of largest |t|."""
    features = ranking(data)[: counts[-1]]
    values = data.correlations[features] / _spreads(data)[features, None] ** 2
    return Points(features, _leading(counts, len(features)) * values)


def shrunken_centroids(data: Sample, counts: Array) -> Points:
    """Each class's t statistics, soft-thresholded so as to leave so many columns."""
    spreads, shares = _spreads(data), data.proportions
    errors = np.sqrt(1 / shares - 1)[:, None]
    t = data.offsets / spreads / errors
    largest = np.abs(t).max(axis=0)
    order = np.argsort(-largest, kind="stable")
    features, thresholds = order[: counts[-1]], np.append(largest[order], 0)[counts]
    t = t[:, features]
    shrunk = np.sign(t) * np.maximum(np.abs(t) - thresholds[:, None, None], 0)
    coding = data.class_scores * shares[:, None] * errors
    return Points(features, (shrunk / spreads[features]).mT @ coding)


def ridge(data: Sample, features: Array, ridges: Array) -> Points:
    """(Σ + ρI)⁻¹C on some columns, through the smaller of the two Gram matrices."""
    R, C = within(data, features), data.correlations[features]
    wide = R.shape[1] > len(R)
    values, vectors = np.linalg.eigh(smaller_gram(R))
    shifted = np.maximum(values, 0)[:, None] + ridges[:, None, None]
    solved = vectors @ (vectors.T @ (R @ C if wide else C) / shifted)
    if wide:
        solved = (C - (solved.mT @ R).mT) / ridges[:, None, None]
    return Points(features, solved)


def least_squares(data: Sample, points: Points) -> Points:
    """Each point refitted on its own support, with a ridge of 0.01 to steady it."""
    features, values = points.trimmed()
    columns = data.design.columns(features)
    gram = columns.T @ columns + 0.01 * np.eye(len(features))
    refits, C = np.zeros_like(values), data.correlations[features]
    for refit, value in zip(refits, values, strict=True):
        used = np.flatnonzero(value.any(axis=1))
        refit[used] = np.linalg.solve(gram[np.ix_(used, used)], C[used])
    return Points(features, refits)


def thresholded(data: Sample, counts: Array, level: float) -> Points:
    """Σ̃⁺C̃, where Σ̃ keeps the correlations above `level` and C̃ the largest |t|.

    Σ̃ is block diagonal, and only the blocks that meet C̃ are formed. The directions
    end where these would hold more than 500 columns, and more than there are rows.
    """
    factor, spreads, order = data.covariance.factor, _spreads(data), ranking(data)
    most, joined = max(500, len(order) * (data.shape[0] > len(order))), []
    reached = np.zeros(len(order), dtype=bool)
    for count in counts:
        new = order[:count][~reached[order[:count]]]
        while len(new) and reached.sum() + len(new) <= most:
            reached[new], near = True, np.zeros_like(reached)
            for block, products in factor.tdot_blocks(
                factor.columns(new) / spreads[new]
            ):
                near[block] = np.abs(products).max(axis=0) / spreads[block] > level
            new = np.flatnonzero(near & ~reached)
        if len(new):
            break
        joined.append(reached.copy())
    features = order[joined[-1][order]]
    R = within(data, features) / spreads[features]
    correlations = R.T @ R
    correlations[np.abs(correlations) <= level] = 0
    np.fill_diagonal(correlations, 1)
    kept = _leading(counts[: len(joined)], len(features))
    C = kept * data.correlations[features] / spreads[features, None]
    solved = pinvh(correlations, rtol=1e-10) @ C / spreads[features, None]
    return Points(features, solved * np.array(joined)[:, features, None])


def within(data: Sample, features: Array) -> Array:
    """Some columns of R, where Σ = RᵀR, without the rows that have no weight."""
    return data.covariance.factor.columns(features)[data.weights > 0]


def smaller_gram(R: Array) -> Array:
    """RRᵀ if R is wide, and otherwise RᵀR. They have the same positive eigenvalues."""
    return R @ R.T if R.shape[1] > len(R) else R.T @ R


def _spreads(data: Sample) -> Array:
    """Deviations within classes: floored as in `Rule`, and infinite for a constant."""
    total = data.deviations**2
    variances = np.maximum(data.covariance.diagonal(), VARIANCE_FLOOR * total)
    return np.where(total > 0, np.sqrt(variances), np.inf)


def _leading(counts: Array, size: int) -> Array:
    """A mask of shape (m, size, 1) for the first so many rows."""
    return (np.arange(size) < counts[:, None])[:, :, None]
