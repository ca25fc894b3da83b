"""The effect of covariates on each feature, apart from the effect of the class.

Let δ be a feature's difference between the classes, and g the slope of the class on
the covariates. Regressing the feature on them alone estimates C + gδ, so an estimate
of C needs one of δ. With least squares' δ̂, the adjusted feature keeps the term
g(δ̂ − δ)z. A classifier picks the features whose δ̂ is too large, so those terms add up,
and it reads z from pure noise. A posterior mean of δ is unbiased whatever is picked.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ._types import Array

# A combination of covariates with less than this share of their spread has none.
_NEGLIGIBLE = 1e-8
# The prior of δ mixes normals with these variances, in units of δ̂'s own.
_PRIOR_VARIANCES = np.append(0, 4.0 ** np.arange(12))[:, None]
_EM_STEPS = 100
_BLOCK = 10**6  # entries of the designs that are held at once


class _Regressions(NamedTuple):
    slopes: Array
    squares: Array
    freedom: Array


def effects(Z: Array, X: Array, codes: Array, units: Array, shrink: bool) -> Array:
    """C, of shape (d, p). X may hold NaN, and `units` numbers the rows' groups."""
    basis = _orthonormal_basis(Z)
    Z = Z @ basis
    if (np.linalg.svdvals(_centred_within(Z, codes)) < _NEGLIGIBLE).any():
        raise ValueError(
            "The covariates are confounded with the class: some combination of them "
            "varies between classes and not within any, so its effect cannot be told "
            "from theirs. Drop a covariate or merge levels, or add samples until the "
            "classes share batches."
        )
    within = _regress(Z, X, codes)
    if not shrink:
        return basis @ within.slopes
    overall = _regress(Z, X, 0 * codes)
    if len(set(units)) == len(units):
        kept = _posterior_share(within, overall)
    else:  # a patient's rows are not independent evidence of a difference
        means = pd.DataFrame(np.c_[codes, Z, X]).groupby([units, codes]).mean()
        classes, Z, X = np.hsplit(means.to_numpy(), [1, 1 + Z.shape[1]])
        kept = _posterior_share(*(_regress(Z, X, k * classes[:, 0]) for k in (1, 0)))
    return basis @ (kept * within.slopes + (1 - kept) * overall.slopes)


def _posterior_share(within: _Regressions, overall: _Regressions) -> Array:
    """E[δ | δ̂] / δ̂ for each feature, under the prior that fits all of them best.

    Given a prior variance v, the F statistic of the class is 1 + v times a central one.
    """
    informative = (within.freedom > 0) & (overall.squares > 0)
    unexplained = within.squares[informative] / overall.squares[informative]
    freedom = overall.freedom[informative]
    spread = 1 + _PRIOR_VARIANCES
    logs = (within.freedom[informative] - freedom) / 2 * np.log(spread)
    logs -= freedom / 2 * np.log(unexplained + (1 - unexplained) / spread)
    likelihoods = np.exp(logs - logs.max(axis=0))
    prior = np.ones(len(spread))
    for _ in range(_EM_STEPS if informative.any() else 0):
        prior *= likelihoods @ (1 / (prior @ likelihoods)) / len(freedom)
    shares = np.zeros(len(informative))
    shares[informative] = 1 - prior @ (likelihoods / spread) / (prior @ likelihoods)
    return shares


def _orthonormal_basis(Z: Array) -> Array:
    """B such that the centred ZB has orthonormal columns, whatever Z's units."""
    ranges = np.ptp(Z, axis=0)
    ranges[ranges <= 1e-12 * np.abs(Z).max(axis=0)] = np.inf  # constant to rounding
    _, values, vectors = np.linalg.svd((Z - Z.mean(0)) / ranges, full_matrices=False)
    kept = values > _NEGLIGIBLE
    return (vectors[kept] / ranges / values[kept, None]).T


def _regress(Z: Array, X: Array, codes: Array) -> _Regressions:
    """Each column's regression on Z within classes, on the rows where it is known."""
    blocks = np.array_split(
        X, min(1 + X.size * Z.shape[1] // _BLOCK, X.shape[1]), axis=1
    )
    parts = zip(*(_regress_block(Z, block, codes) for block in blocks), strict=True)
    return _Regressions(*map(np.hstack, parts))


def _regress_block(Z: Array, X: Array, codes: Array) -> _Regressions:
    # Columns that are known on the same rows share a design, and so its inverse.
    keys = np.array([known.tobytes() for known in np.isfinite(X).T], dtype=object)
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    known = np.isfinite(X[:, first])
    designs = _centred_within(np.where(known[..., None], Z[:, None], np.nan), codes)
    left, values, right = np.linalg.svd(designs.swapaxes(0, 1), full_matrices=False)
    spanned = values > _NEGLIGIBLE
    inverses = right.mT / np.where(spanned, values, np.inf)[:, None] @ left.mT
    centred = _centred_within(X, codes)
    slopes = np.einsum("jdi,ij->dj", inverses[which], centred)
    residuals = centred - np.einsum("ijd,dj->ij", designs[:, which], slopes)
    classes = sum(known[codes == code].any(axis=0) for code in np.unique(codes))
    freedom = known.sum(axis=0) - classes - spanned.sum(axis=1)
    return _Regressions(slopes, (residuals**2).sum(axis=0), freedom[which])


def _centred_within(values: Array, codes: Array) -> Array:
    """The rows less their class's mean, with 0 for what is missing."""
    known = ~np.isnan(values)
    # Subtracting an entry first makes a constant column exactly zero.
    centred = np.where(known, values - np.fmax.reduce(values), 0)
    for rows in codes == np.unique(codes)[:, None]:
        centred[rows] -= centred[rows].sum(axis=0) / np.maximum(known[rows].sum(0), 1)
    return centred * known
