"""Labelled data and its class moments."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from .._limits import limits
from .._results import support_of
from .._types import Array
from . import validation
from .base import Data
from .conditioning.floats import FloatSelection
from .conditioning.selection import Selection
from .hashing import Guard, row_hashes
from .operators import Centred, Covariance, Operator, dense_columns
from .population import to_fractions
from .rule import Rule, discriminants, read_priors
from .summaries import summarize, with_constant_columns

if TYPE_CHECKING:
    from .rational_sample import RationalSample


class Sample(Data):
    """Labelled data, taken as given and never rescaled.

    A float64 array is read in place, not copied. If it is edited afterwards,
    whatever would read it raises ValueError.

    Parameters
    ----------
    X : array, sparse matrix, data frame or nested list of shape (n, p)
        Ints, Fractions and Decimals are kept whole for the exact routes.
    y : array of shape (n,)
        Labels. With two classes, the second in sorted order is the positive one.
    sample_weight : array of shape (n,), optional
        A weight of k counts as k copies of the row.
    feature_names : sequence of length p, optional
        By default, the columns of a data frame.

    Attributes
    ----------
    shape : tuple of int
        (rows, p).
    n : float
        The sum of the weights.
    classes, proportions : ndarray of shape (K,)
    codes, weights : ndarray of shape (rows,)
        Each row's index into `classes`, and its weight.
    feature_names : ndarray of shape (p,) or None
    offsets : ndarray of shape (K, p)
        The class means less the overall mean.
    deviations : ndarray of shape (p,)
        Overall standard deviations, with divisor n.
    scale : ndarray of shape (p,)
        What each given column is divided by: 1, unless `standardized`.
    design : Centred
        The centred data over √n, as an operator.

    Examples
    --------
    >>> import lassolda as ll
    >>> ll.Sample([[0, 1], [2, 1], [3, 0], [5, 4]], ["a", "a", "b", "b"]).delta
    array([3., 1.])
    """

    __module__ = "lassolda"

    design: Centred

    def __init__(
        self, X: Any, y: Any, sample_weight: Any = None, *, feature_names: Any = None
    ) -> None:
        given, self._floats = validation.read_matrix(X)
        self.given = validation.lossless_copy(given, self._floats)
        shared = given is self._floats and not sparse.issparse(given)
        self._rounding = _relative_rounding(given.dtype)
        self.shape = rows, p = self._floats.shape
        if feature_names is None:
            feature_names = validation.column_names(X)
        self.feature_names = validation.read_names(feature_names, p)
        self.classes, self.codes = validation.read_labels(y, self.shape)
        validation.require_same_order(X, y, "y")
        validation.require_same_order(X, sample_weight, "sample_weight")
        if sample_weight is None:
            sample_weight = np.ones(rows, dtype=int)
        weights = validation.read_weights(sample_weight, rows, "sample_weight")
        _require_classes(self.classes.tolist(), self.codes, weights.astype(float))
        self._guard = Guard(given if shared else None, self._weigh(weights, shared))

    def _weigh(self, given_weights: Array, hashed: bool = False) -> int:
        """Take the moments. The same pass over X can give its digest."""
        self.given_weights, self.weights = given_weights, given_weights.astype(float)
        self.n = float(self.weights.sum())
        shares = self.weights / self.n
        self.proportions = np.bincount(self.codes, self.weights) / self.n
        found = summarize(
            self._floats,
            self.codes,
            shares,
            self.proportions,
            self.feature_names,
            hashed,
        )
        self._mean = found.origin + found.mean
        self.offsets, self.deviations = found.offsets, np.sqrt(found.variances)
        self.scale = np.ones(self.shape[1])
        self.design = Centred(found.matrix, shares, 0 * self.codes, self.scale)
        return found.digest

    @property
    def means(self) -> Array:
        """The class means, of shape (K, p)."""
        return self._mean / self.scale + self.offsets

    @property
    def midpoint(self) -> Array:
        """m = (μ₊ + μ₋)/2, of shape (p,)."""
        self.require_two_classes("midpoint")
        return self.means.mean(axis=0)

    @cached_property
    def covariance(self) -> Covariance:
        """Σ, pooled within classes with divisor n, as a (p, p) operator."""
        factor = Centred(self.design.matrix, self.design.shares, self.codes, self.scale)
        total = self.deviations**2
        within = total - self.proportions @ self.offsets**2
        cancelled = np.flatnonzero(within < 1e-3 * total)
        within[cancelled] = (factor.columns(cancelled) ** 2).sum(axis=0)
        return _SampleCovariance(factor, within, self._guard, self._copy())

    @property
    def Y(self) -> Array:
        """The regression targets, of shape (rows, K − 1).

        They are centred and constant within a class, with YᵀY/n = cI and
        c = 2(1 − Σπₖ²)/(K − 1). For two classes they are the centred labels ±1.
        """
        return self.class_scores[self.codes]

    @cached_property
    def distinct_rows(self) -> int:
        """How many rows have weight, if repeats within a class count once."""
        used = self.given_weights > 0
        column = dense_columns(self._floats, self.deviations.argmax(0, keepdims=True))[
            used
        ]
        if len(np.unique(column)) == len(column):  # which spares a pass over X
            return len(column)
        if self.given is self._floats or sparse.issparse(self.given):
            hashes = row_hashes(self._floats) + self.codes.astype(np.uint64)
            return len(np.unique(hashes[used]))
        rows = map(tuple, self.given[used].tolist())
        return len(set(zip(self.codes[used], rows, strict=True)))

    @property
    def exact_proportions(self) -> Array:
        """`proportions`, in Fractions."""
        return to_fractions(self.rational.class_counts) / self.rational.total

    @cached_property
    def exact_offsets(self) -> Array:
        """`offsets`, in Fractions."""
        self.require_unchanged()
        return self.rational.offsets()

    @cached_property
    def rational(self) -> "RationalSample":
        """The same sample in exact arithmetic."""
        from .rational_sample import RationalSample

        return RationalSample(self)

    def selection(self, exact: bool, steps: int = 0) -> Selection:
        if not exact:
            return FloatSelection(self)
        from .conditioning.exact import ExactSelection

        return ExactSelection(self, self.rational, steps)

    def prepared(self, standardize: bool) -> Self:
        """The sample as estimators see it, `standardized` or in the given units.

        A column that is constant but for rounding, such as a total of shares, is
        made constant. Otherwise standardizing would turn its errors into a feature.
        """
        deviations, other = self.deviations * self.scale, self
        flat = (deviations > 0) & (deviations <= self._rounding * np.abs(self._mean))
        if flat.any():
            other = self._copy()
            other._floats = with_constant_columns(self._floats, flat, self._mean)
            other.given = other._floats
            if self.given is not self._floats:
                other.given = with_constant_columns(self.given, flat, self._mean)
            other._weigh(self.given_weights)
        return other.standardized() if standardize else other

    def repeated(self, counts: Array) -> Self:
        """The unscaled sample with each row counted so many times. X is shared.

        Its `classes` are those that keep some weight, and there must be two. The rows
        of the others stay, with weight 0 and code 0.
        """
        weights = self.given_weights * np.asarray(counts, dtype=int)
        present = np.bincount(self.codes, weights > 0) > 0
        if present.sum() < 2:
            raise ValueError(
                f"These rows hold only the classes {self.classes[present].tolist()}, "
                "and LDA needs two. Split the rows so that each part has both."
            )
        other = self._copy()
        if not present.all():
            other.classes = self.classes[present]
            other.codes = ((present.cumsum() - 1) * present)[self.codes]
        other._weigh(weights)
        return other

    def lda_direction(self, exact: bool = False) -> Array:
        """Fisher's direction Σ⁻¹δ, of shape (p,); Fractions if `exact`.

        Raises ValueError where Σ is singular.
        """
        self.require_two_classes("lda_direction")
        self.require_unchanged()
        if exact:
            return self.rational.lda_direction()
        return _solve_gram(self.covariance.factor, self.delta, "Σ")

    def ols(self, exact: bool = False) -> Array:
        """Least squares on the labels ±1, (XᵀX)⁻¹Xᵀỹ for centred X.

        It has shape `coef_shape`, holds Fractions if `exact`, and for two classes
        equals 2q/(1 + qΔ²) · Σ⁻¹δ. Raises ValueError where XᵀX is singular.
        """
        self.require_unchanged()
        if exact:
            self.require_two_classes("ols(exact=True)")
            return self.rational.ols()
        correlations = self.correlations.reshape(self.coef_shape)
        return _solve_gram(self.design, correlations, "XᵀX")

    def rule(self, coef: Any, priors: Any = None) -> Rule:
        """The classifier that runs ordinary LDA on the projection X·coef.

        Parameters
        ----------
        coef : array of shape (p,) or (p, d)
            Its length and sign do not matter.
        priors : "uniform", array of shape (K,), or dict keyed by label, optional
            By default, the class proportions.

        Returns
        -------
        Rule
            It reads data in the units of the given X, also if `standardized`.
        """
        self.require_unchanged()
        p = self.shape[1]
        shape = np.shape(coef)
        width = shape[1] if len(shape) == 2 and shape[0] == p else 1
        coef = validation.read_coef(coef, (p, width))
        support = support_of(coef)
        direction = coef[support] * self.deviations[support, None]
        direction = coef[support] / (np.abs(direction).max(initial=0) or 1)
        scores = self.design.deviations(support) @ direction
        (axes,), (centroids,) = discriminants(
            scores[None], self.codes, self.design.shares
        )
        # Each axis points to the last class that is not at its origin.
        last = np.where(np.abs(centroids) > 1e-9, np.arange(len(centroids))[:, None], 0)
        signs = np.where(centroids[last.max(axis=0), range(width)] < 0, -1, 1)
        return Rule(
            self.classes,
            self.read_priors(priors),
            p,
            self.feature_names,
            support,
            self._mean[support],
            direction @ axes * signs / self.scale[support, None],
            centroids * signs,
        )

    def read_priors(self, priors: Any) -> Array:
        """The given priors once checked, or the class proportions for None."""
        return self.proportions if priors is None else read_priors(priors, self.classes)

    def __repr__(self) -> str:
        counts = zip(self.classes.tolist(), self.proportions * self.n, strict=True)
        classes = ", ".join(f"{label!r} ({count:g})" for label, count in counts)
        return f"Sample of {self.shape[0]} rows × {self.shape[1]} features: {classes}"


@dataclass(frozen=True, eq=False, repr=False)
class _SampleCovariance(Covariance):
    factor: Centred
    _sample: Sample

    @property
    def rank_bound(self) -> int:
        return min(
            self._sample.distinct_rows - len(self._sample.classes), self.shape[0]
        )

    def toarray(self) -> Array:
        """Σ as a (p, p) array, for small p. X is not copied."""
        self.guard.check()
        entries = self.shape[0] ** 2
        limits.check("dense_entries", entries, "Forming Σ", "Use it as an operator")
        return self.factor.gram()

    def exact_diagonal(self) -> Array:
        self.guard.check()
        return self._sample.rational.variances()

    def exact_columns(self, indices: Array, rows: Array | None = None) -> Array:
        self.guard.check()
        rows = np.arange(self.shape[0]) if rows is None else rows
        return self._sample.rational.covariances(rows, indices)


def _relative_rounding(dtype: np.dtype) -> float:
    """How far rounding may spread a constant: by a long sum, or by a short type."""
    short = np.finfo(dtype).eps if dtype.kind == "f" else 0
    return max(64 * np.finfo(float).eps, 2 * float(short))


def _require_classes(labels: list[Any], codes: Array, weights: Array) -> None:
    if len(labels) == 1:
        raise ValueError(f"y has only one class, {labels[0]!r}. LDA needs two.")
    if not weights.any():
        raise ValueError("Every sample weight is zero. Give each class weight.")
    members = np.bincount(codes, weights > 0)
    for k in np.flatnonzero(members == 0)[:1]:
        raise ValueError(
            f"The class {labels[k]!r} has no sample of positive weight. Give it "
            "weight, or drop its rows."
        )
    if members.max() == 1 and weights.max() <= 1:
        raise ValueError(
            f"The class {labels[0]!r} has one sample, like every other, so there "
            "is no spread within classes. Add samples."
        )


def _solve_gram(A: Operator, b: Array, name: str) -> Array:
    """(AᵀA)⁻¹b, with a rank test that does not depend on the columns' units."""
    n, p = A.shape
    if p < n:
        columns = A.columns(np.arange(p))
        norms = np.linalg.norm(columns, axis=0)
        if norms.all():
            _, values, vectors = np.linalg.svd(columns / norms, full_matrices=False)
            if values[-1] > n * np.finfo(float).eps * values[0]:
                whitening = vectors / norms / values[:, None]
                return whitening.T @ (whitening @ b)
    raise ValueError(
        f"{name} is singular in float64: the {p} columns, on {n} rows, are constant or "
        "linearly dependent. Drop columns, or use LassoProblem or greedy_search."
    )
