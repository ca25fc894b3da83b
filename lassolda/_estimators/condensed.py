"""Tall data, reduced in one pass to a few weighted rows for each fold.

Most methods see a sample only through its class weights, class means and pooled
scatter, and so does the judging of a direction. Any p + K rows with those moments
serve as well as the original ones, and so cross-validation costs nothing more in n.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.fft import idct
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from .._data.sample import Sample
from .._types import Array, Matrix
from .folds import Fold, Split, fold_of


class _Part(NamedTuple):
    """Some rows' class weights (K,), class means (K, p) and pooled scatter (p, p)."""

    masses: Array
    means: Array
    scatter: Array


class _PrecisionLost(ArithmeticError):
    """A scatter has half the digits of the rows, which here is too few."""


def condensed(
    data: Sample, splits: list[Split], allowed: bool
) -> tuple[Sample, list[Fold]]:
    """A sample and folds with the moments of those given: far smaller, if it pays."""
    rows, p = data.shape
    size = 3 * (len(splits) + 1) * (p + len(data.classes)) * p
    pays = rows >= 1000 and size < data.given.size
    if allowed and pays and _is_partition(data, splits):
        with suppress(_PrecisionLost):
            return _condense(data, [test for _, test in splits])
    return data, [fold_of(data, train, test, test) for train, test in splits]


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


def _condense(data: Sample, tests: list[Array]) -> tuple[Sample, list[Fold]]:
    X = data.given.tocsr() if sparse.issparse(data.given) else data.given
    never_held = data.weights > 0
    never_held[np.concatenate(tests)] = False
    parts = [_measure(X, data, rows) for rows in [*tests, np.flatnonzero(never_held)]]
    folds = []
    for f, test in enumerate(tests):
        others = _pooled(parts[:f] + parts[f + 1 :])
        whole, (train, held) = _sample(data, [others, parts[f]])
        folds.append(fold_of(whole, train, held, test))
    return _sample(data, [_pooled(parts)])[0], folds


def _measure(X: Matrix, data: Sample, rows: Array) -> _Part:
    def read(some: Array) -> Array:
        block = X[some].toarray() if sparse.issparse(X) else X[some]
        return block.astype(float, copy=False)

    p, codes = X.shape[1], data.codes[rows]
    masses = np.bincount(codes, data.weights[rows], len(data.classes))
    means, scatter = np.zeros((len(masses), p)), np.zeros((p, p))
    height = max(2**15 // p, 1024)
    for k in np.flatnonzero(masses):
        members, total = rows[codes == k], np.zeros(p)
        # Starting from a member makes what is constant come out as exactly zero.
        origin = read(members[[data.weights[members].argmax()]])[0]
        for start in range(0, len(members), height):
            some = members[start : start + height]
            block, roots = read(some), np.sqrt(data.weights[some])
            block -= origin
            if (roots != 1).any():
                block *= roots[:, None]
            total += roots @ block
            scatter += block.T @ block
        scatter -= np.outer(total, total / masses[k])
        means[k] = origin + total / masses[k]
    return _Part(masses, means, scatter)


def _pooled(parts: list[_Part]) -> _Part:
    masses = np.array([part.masses for part in parts])
    means, total = np.array([part.means for part in parts]), masses.sum(axis=0)
    origins = means[masses.argmax(axis=0), range(len(total))]
    shares = masses / np.where(total, total, 1)
    pooled = origins + np.einsum("fk,fkp->kp", shares, means - origins)
    between = np.concatenate((means - pooled) * np.sqrt(masses)[:, :, None])
    within = sum(part.scatter for part in parts)
    return _Part(total, pooled, within + between.T @ between)


def _sample(data: Sample, parts: list[_Part]) -> tuple[Sample, list[Array]]:
    """One sample, and for each part some of its rows that have the part's moments."""
    found = [_rows(part, data.offsets * data.scale) for part in parts]
    values, codes, weights = map(np.concatenate, zip(*found, strict=True))
    values[:, data.deviations == 0] = 0
    names, ends = data.feature_names, np.cumsum([len(one[1]) for one in found])
    sample = Sample(values, data.classes[codes], weights, feature_names=names)
    return sample, np.split(np.arange(len(codes)), ends[:-1])


def _rows(part: _Part, offsets: Array) -> tuple[Array, Array, Array]:
    """Values, classes and weights: each class's mean, with rows around the heaviest."""
    masses, means, scatter = part
    *lighter, heaviest = np.argsort(masses)[np.count_nonzero(masses == 0) :]
    count, root = len(scatter) + 2, _root(scatter / masses.sum(), offsets)
    # An orthogonal map that leaves out the constant gives rows which sum to zero.
    spread = idct(np.pad(root, [(1, 0), (0, 0)]), n=count, axis=0, norm="ortho")
    share = masses[heaviest] / count
    around = means[heaviest] + spread * np.sqrt(masses.sum() / share)
    return (
        np.vstack([means[lighter], around]),
        np.array(lighter + [heaviest] * count),
        np.append(masses[lighter], [share] * count),
    )


def _root(covariance: Array, offsets: Array) -> Array:
    """An R of full row rank with RᵀR = covariance, whatever the columns' units."""
    units = np.sqrt(np.maximum(covariance.diagonal(), 0))
    divisors = np.where(units > 0, units, np.inf)
    factor, order, rank, _ = dpstrf(covariance / divisors / divisors[:, None], tol=1e-8)
    root, gaps = np.triu(factor)[:rank], (offsets / divisors)[:, order - 1]
    # A lost direction in which the class means differ would seem to separate them.
    explained = gaps[:, :rank] @ solve_triangular(root[:, :rank], root[:, rank:])
    if np.abs(gaps[:, rank:] - explained).max(initial=0) > 1e-11:
        raise _PrecisionLost
    return root[:, np.argsort(order)] * units
