"""Tall data, reduced in one pass to a few weighted rows for each fold.

Most methods see a sample only through its class weights, class means and pooled
scatter, and so does the judging of a direction. Any p + K rows with those moments
serve as well as the original ones, and so cross-validation costs nothing more in n.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from .._data.sample import Sample
from .._types import Array, Matrix
from .folds import Split


def condensed(data: Sample, splits: list[Split]) -> tuple[Sample, list[Split]]:
    """A sample and splits with the same moments: much smaller ones, or those given."""
    (rows, p), X = data.shape, data.given
    size = (len(splits) + 1) * (p + len(data.classes)) * p
    if rows < 1000 or 4 * size > X.size or not _is_partition(data, splits):
        return data, splits
    X = X.tocsr() if sparse.issparse(X) else X
    never_held = data.weights > 0
    for _, test in splits:
        never_held[test] = False
    parts = [test for _, test in splits] + [np.flatnonzero(never_held)]
    try:
        found = [_equivalent_rows(X, data, part) for part in parts if len(part)]
    except FloatingPointError:
        return data, splits
    values, codes, weights = map(np.concatenate, zip(*found, strict=True))
    values[:, data.deviations == 0] = 0
    small = Sample(
        values, data.classes[codes], weights, feature_names=data.feature_names
    )
    part = np.repeat(np.arange(len(found)), [len(block[1]) for block in found])
    held = part == np.arange(len(splits))[:, None]
    return small, [(np.flatnonzero(~out), np.flatnonzero(out)) for out in held]


def _is_partition(data: Sample, splits: list[Split]) -> bool:
    """Whether no row is held out twice, and each fold trains on all the others."""

    def counts(parts: list[Array]) -> Array:
        return np.bincount(np.concatenate(parts), minlength=data.shape[0])

    used = data.weights > 0
    return (
        bool(splits)
        and counts([test for _, test in splits]).max() == 1
        and all((counts(list(split)) == used).all() for split in splits)
    )


def _equivalent_rows(X: Matrix, data: Sample, rows: Array) -> tuple[Array, ...]:
    """Values, classes and weights: the class means, with rows around the heaviest."""
    codes = data.codes[rows]
    masses = np.bincount(codes, data.weights[rows])
    present = np.argsort(masses)[np.count_nonzero(masses == 0) :]
    scatter = np.zeros((X.shape[1],) * 2)
    means = [_accumulate(X, data.weights, rows[codes == k], scatter) for k in present]
    root = _root(scatter, data.offsets * data.scale * masses.sum() ** 0.5)
    # A reflection turns r rows into r + 1 that sum to zero, with the same products.
    count, total = len(root) + 1, root.sum(axis=0)
    spread = np.vstack([root - total / (count + count**0.5), -total / count**0.5])
    share = masses[present[-1]] / count
    return (
        np.vstack([*means[:-1], means[-1] + spread / share**0.5]),
        np.append(present[:-1], [present[-1]] * count),
        np.append(masses[present[:-1]], [share] * count),
    )


def _accumulate(X: Matrix, weights: Array, rows: Array, scatter: Array) -> Array:
    """The mean of some rows. Their scatter about it is added to `scatter`."""

    def read(part: Array) -> Array:
        block = X[part]
        return np.asarray(block.toarray() if sparse.issparse(X) else block, dtype=float)

    # Starting from a member makes what is constant come out as exactly zero.
    member = read(rows[[weights[rows].argmax()]])[0]
    total, height = np.zeros(X.shape[1]), max(2**16 // X.shape[1], 1024)
    for start in range(0, len(rows), height):
        part = rows[start : start + height]
        block, roots = read(part), np.sqrt(weights[part])
        block -= member
        if (roots != 1).any():
            block *= roots[:, None]
        total += roots @ block
        scatter += block.T @ block
    shift = total / weights[rows].sum()
    scatter -= np.outer(total, shift)
    return member + shift


def _root(scatter: Array, offsets: Array) -> Array:
    """An R of full row rank with RᵀR = scatter, whatever the columns' units.

    A scatter has half the digits of the rows. If it has lost a direction in which the
    class `offsets` differ, that direction would seem to separate, and this raises.
    """
    units = np.sqrt(np.maximum(scatter.diagonal(), 0))
    divisors = np.where(units > 0, units, np.inf)
    factor, order, rank, _ = dpstrf(scatter / divisors / divisors[:, None], tol=1e-11)
    root, gaps = np.triu(factor)[:rank], (offsets / divisors)[:, order - 1]
    explained = gaps[:, :rank] @ solve_triangular(root[:, :rank], root[:, rank:])
    lost = (gaps[:, rank:] - explained)[:, units[order[rank:] - 1] > 0]
    if np.abs(lost).max(initial=0) > 1e-11:
        raise FloatingPointError
    return root[:, np.argsort(order)] * units
