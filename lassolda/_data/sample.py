"""Labelled data and its class moments."""

from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from .._results import support_of
from .._types import Array
from . import validation
from .moments import moments
from .operators import Centred, Covariance
from .rule import Rule, discriminants

if TYPE_CHECKING:
    from .rational import RationalSample


class Sample:
    """Labelled data, taken as given and never rescaled.

    A float64 array is read in place, not copied: leave it unchanged while the
    sample is in use.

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
    """

    def __init__(
        self, X: Any, y: Any, sample_weight: Any = None, *, feature_names: Any = None
    ) -> None:
        self.given, self._floats = validation.read_matrix(X)
        self.shape: tuple[int, int] = self._floats.shape
        self.feature_names = _read_names(X, feature_names, self.shape[1])
        self.classes, self.codes = validation.read_labels(y, self.shape)
        self._border = self._read_border()
        if sample_weight is None:
            sample_weight = np.ones(self.shape[0], dtype=int)
        self._weigh(
            validation.read_weights(sample_weight, self.shape[0], "sample_weight")
        )

    def _weigh(self, given_weights: Array) -> None:
        self.given_weights, self.weights = given_weights, given_weights.astype(float)
        self._require_classes()
        self.n = float(self.weights.sum())
        shares = self.weights / self.n
        class_shares = (self.codes == np.arange(len(self.classes))[:, None]) * shares
        self.proportions = np.bincount(self.codes, self.weights) / self.n
        found = moments(self._floats, class_shares, self.feature_names)
        self._mean = found.origin + found.mean
        self.offsets, self.deviations = found.offsets, np.sqrt(found.variances)
        self.scale = np.ones(self.shape[1])
        self.design = Centred(found.matrix, shares, 0 * self.codes, self.scale)

    @property
    def means(self) -> Array:
        """The class means, of shape (K, p)."""
        return self._mean / self.scale + self.offsets

    @property
    def delta(self) -> Array:
        """δ = μ₊ − μ₋, of shape (p,)."""
        self.require_two_classes("delta")
        return self.offsets[1] - self.offsets[0]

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
        return Covariance(factor, within)

    @cached_property
    def class_scores(self) -> Array:
        """The row of `Y` for each class, of shape (K, K − 1)."""
        shares, width = self.proportions, len(self.classes) - 1
        # Column k contrasts class k + 1 with the classes before it.
        scores = np.eye(width + 1, width, -1) * shares.cumsum()[:-1]
        scores -= np.triu(np.ones_like(scores)) * shares[1:]
        variance = 2 * (shares @ (1 - shares)) / width
        return scores * np.sqrt(variance / (shares @ scores**2))

    @property
    def Y(self) -> Array:
        """The regression targets, of shape (rows, K − 1).

        They are centred and constant within a class, with YᵀY/n = cI and
        c = 2(1 − Σπₖ²)/(K − 1). For two classes they are the centred labels ±1.
        """
        return self.class_scores[self.codes]

    @cached_property
    def correlations(self) -> Array:
        """XᵀY/n for centred X, of shape (p, K − 1). For two classes it is 2qδ."""
        return ((self.class_scores.T * self.proportions) @ self.offsets).T

    @property
    def coef_shape(self) -> tuple[int, ...]:
        """The shape of a direction: (p,), or (p, K − 1) for K > 2."""
        p, width = self.shape[1], len(self.classes) - 1
        return (p,) if width == 1 else (p, width)

    @cached_property
    def rational(self) -> "RationalSample":
        """The same sample in exact arithmetic."""
        from .rational import RationalSample

        return RationalSample(self)

    def standardized(self) -> Self:
        """The sample with each column that varies divided by its deviation."""
        divisors = np.where(self.deviations > 0, self.deviations, 1)
        other = self._copy()
        other.scale = self.scale * divisors
        other.offsets = self.offsets / divisors
        other.deviations = self.deviations / divisors
        design = self.design
        other.design = Centred(design.matrix, design.shares, design.groups, other.scale)
        return other

    def repeated(self, counts: Array) -> Self:
        """The unscaled sample with each row counted so many times. X is shared."""
        other = self._copy()
        other._weigh(self.given_weights * counts)
        return other

    def lda_direction(self, exact: bool = False) -> Array:
        """Fisher's direction Σ⁻¹δ, of shape (p,); Fractions if `exact`.

        Raises ValueError where Σ is singular.
        """
        self.require_two_classes("lda_direction")
        if exact:
            return self.rational.lda_direction()
        return _solve_gram(self.covariance.factor, self.delta, "Σ")

    def ols(self, exact: bool = False) -> Array:
        """Least squares on the labels ±1, (XᵀX)⁻¹Xᵀỹ for centred X.

        It has shape `coef_shape`, holds Fractions if `exact`, and for two classes
        equals 2q/(1 + qΔ²) · Σ⁻¹δ. Raises ValueError where XᵀX is singular.
        """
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
        priors : array of shape (K,), optional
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
        if priors is None:
            return self.proportions
        if hasattr(priors, "keys"):
            named, classes = dict(priors), self.classes.tolist()
            if set(named) != set(classes):
                raise ValueError(
                    f"priors has the keys {list(named)}, but the classes are "
                    f"{classes}. Match them, or give a list in that order."
                )
            priors = [named[label] for label in classes]
        return validation.read_priors(priors, len(self.classes))

    def require_two_classes(self, what: str) -> None:
        """Raise ValueError, naming `what`, unless there are two classes."""
        if len(self.classes) != 2:
            raise ValueError(
                f"Only binary classification is supported by {what}, but y has "
                f"{len(self.classes)} classes. Wrap the estimator in scikit-learn's "
                "OneVsRestClassifier, or use Lasso-LDA or the greedy search."
            )

    def require_unchanged(self) -> None:
        """Raise ValueError if whole rows or columns of X were edited in place."""
        if not np.array_equal(self._border, self._read_border()):
            raise ValueError(
                "X was changed in place after this Sample was made. Make a new Sample, "
                "or give it X.copy()."
            )

    def __repr__(self) -> str:
        counts = zip(self.classes.tolist(), self.proportions * self.n, strict=True)
        classes = ", ".join(f"{label!r} ({count:g})" for label, count in counts)
        return f"Sample of {self.shape[0]} rows × {self.shape[1]} features: {classes}"

    def _copy(self) -> Self:
        other = copy(self)
        for derived in ("class_scores", "correlations", "covariance", "rational"):
            vars(other).pop(derived, None)
        return other

    def _read_border(self) -> Array:
        if sparse.issparse(self.given):  # a private copy
            return np.empty(0)
        return np.concatenate([self.given[0], self.given[:, 0]])

    def _require_classes(self) -> None:
        labels = self.classes.tolist()
        if len(labels) == 1:
            raise ValueError(f"y has only one class, {labels[0]!r}. LDA needs two.")
        if not self.weights.any():
            raise ValueError("Every sample weight is zero. Give each class weight.")
        members = np.bincount(self.codes, self.weights > 0)
        for k in np.flatnonzero(members == 0)[:1]:
            raise ValueError(
                f"The class {labels[k]!r} has no sample of positive weight. Give it "
                "weight, or drop its rows."
            )
        if members.max() == 1 and self.weights.max() <= 1:
            raise ValueError(
                f"The class {labels[0]!r} has one sample, like every other, so there "
                "is no spread within classes. Add samples."
            )


def _read_names(X: Any, names: Any, p: int) -> Array | None:
    if names is None:
        return validation.column_names(X)
    if len(names) != p:
        raise ValueError(f"There are {len(names)} feature_names for {p} features.")
    return np.fromiter(names, dtype=object, count=p)


def _solve_gram(A: Centred, b: Array, name: str) -> Array:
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
