"""From a direction to a classifier: ordinary LDA on the projected training data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Array
from . import validation
from .operators import dense_columns
from .validation import column_names, read_matrix, require_finite

# Within-class variance is floored at this share of the between-class variance.
VARIANCE_FLOOR = 1e-10
# It stands for log 0, so that a class of prior 0 has finite scores.
_LOG_ZERO = -1e30


def read_priors(priors: Any, classes: Array) -> Array:
    """A probability for each class, from "uniform", a sequence or a mapping."""
    if isinstance(priors, str):
        if priors != "uniform":
            raise ValueError(f"priors must be 'uniform' or numbers, but is {priors!r}.")
        return np.full(len(classes), 1 / len(classes))
    if hasattr(priors, "keys"):
        named, labels = dict(priors), classes.tolist()
        if set(named) != set(labels):
            raise ValueError(
                f"priors has the keys {list(named)}, but the classes are {labels}. "
                "Match them, or give a list in that order."
            )
        priors = [named[label] for label in labels]
    return validation.read_priors(priors, len(classes))


def discriminants(scores: Array, codes: Array, shares: Array) -> tuple[Array, Array]:
    """Fisher's coordinates for m projections of the training data at once.

    Parameters
    ----------
    scores : ndarray of shape (m, n, d)
        Centred projections.
    codes, shares : ndarray of shape (n,)
        Each row's class, and its weight out of 1.

    Returns
    -------
    axes : ndarray of shape (m, d, d)
        ``scores @ axes`` has unit within-class variance, most discriminating
        coordinate first. Coordinates that the scores do not span are zero.
    centroids : ndarray of shape (m, K, d)
        The class means in those coordinates.
    """
    class_shares = (codes == np.arange(codes.max() + 1)[:, None]) * shares
    proportions = class_shares.sum(axis=1, keepdims=True)
    total, axes = np.linalg.eigh(scores.mT @ (shares[:, None] * scores))
    spanned = total > 1e-13 * total[:, -1:]
    axes = axes / np.sqrt(np.where(spanned, total, np.inf))[:, None]
    means = class_shares / np.where(proportions, proportions, 1) @ scores
    centroids = means @ axes
    between, rotation = np.linalg.eigh(centroids.mT @ (proportions * centroids))
    axes, between = axes @ rotation[..., ::-1], between[:, ::-1]
    within = shares @ ((scores - means[:, codes]) @ axes) ** 2
    variance = np.maximum(within, VARIANCE_FLOOR * between)
    axes = axes / np.sqrt(np.where(between + within > 0.5, variance, np.inf))[:, None]
    return axes, means @ axes


def log_posteriors(
    coordinates: Array, centroids: Array, variances: Any, priors: Array
) -> Array:
    """Log-probabilities up to a constant in each row: (..., n, d) to (..., n, K)."""
    slopes = centroids / variances
    log_priors = np.log(priors, out=np.full(len(priors), _LOG_ZERO), where=priors > 0)
    intercepts = log_priors - (slopes * centroids).sum(axis=-1) / 2
    # Stored class by class, so that sums over the classes run along whole rows.
    return (slopes @ coordinates.mT + intercepts[..., None]).mT


def normalised(scores: Array) -> Array:
    """Log-probabilities, from those that are right up to a constant in each row."""
    scores = scores - scores.max(axis=-1, keepdims=True)
    return scores - np.log(np.exp(scores).sum(axis=-1, keepdims=True))


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    """A linear classifier, made by `Sample.rule`.

    For two classes the log-odds are (δᵀβ / βᵀΣβ) · (x − m)ᵀβ + log(π₊/π₋), with
    βᵀΣβ floored at 1e-10 of the projection's between-class variance.

    Attributes
    ----------
    classes, priors : ndarray of shape (K,)
    n_features : int
    feature_names : ndarray of shape (p,) or None
    support : ndarray of int, of shape (s,)
        The columns that the rule reads.
    mean : ndarray of shape (s,)
        Their training means.
    scalings : ndarray of shape (s, d)
        The map from centred columns to discriminant coordinates.
    centroids : ndarray of shape (K, d)
        The class means in those coordinates.
    variances : float or ndarray of shape (d,)
        The variance of each coordinate within classes. A calibrated classifier takes
        it and `centroids` from held-out rows; on the training rows it is 1.

    Examples
    --------
    >>> import lassolda as ll
    >>> rule = ll.Sample([[0], [2], [4], [6]], ["a", "a", "b", "b"]).rule([1])
    >>> rule.decision_function([[3], [4]]).round(9)
    array([0., 4.])
    """

    __module__ = "lassolda"

    classes: Array
    priors: Array
    n_features: int
    feature_names: Array | None
    support: Array
    mean: Array
    scalings: Array
    centroids: Array
    variances: Any = 1.0

    @property
    def coef(self) -> Array:
        """The slopes of `decision_function`: shape (p,), or (K, p) for K > 2."""
        slopes = self._contrast(self.scalings @ (self.centroids / self.variances).T).T
        coef = np.zeros((*slopes.shape[:-1], self.n_features))
        coef[..., self.support] = slopes
        return coef

    @property
    def intercept(self) -> Array:
        """`decision_function` at x = 0: a scalar, or shape (K,) for K > 2."""
        return self._decide(-self.mean[None] @ self.scalings)[0]

    def transform(self, X: Any) -> Array:
        """Discriminant coordinates, with unit variance within classes: (n, d)."""
        names, (_, X) = column_names(X), read_matrix(X)
        self._require_same_columns(X.shape[1], names)
        with np.errstate(all="ignore"):
            require_finite(X, np.ones(X.shape[0]) @ X, names)
        return (dense_columns(X, self.support) - self.mean) @ self.scalings

    def decision_function(self, X: Any) -> Array:
        """Log-odds of the second class, (n,); for K > 2, class scores, (n, K)."""
        return self._decide(self.transform(X))

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`, of shape (n, K)."""
        return normalised(self._scores(self.transform(X)))

    def predict_proba(self, X: Any) -> Array:
        """Posterior class probabilities, of shape (n, K)."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> Array:
        """The most probable class of each row, of shape (n,)."""
        return self.classes[self._scores(self.transform(X)).argmax(axis=1)]

    def __repr__(self) -> str:
        return (
            f"Rule for {len(self.classes)} classes on {len(self.support)} of "
            f"{self.n_features} features"
        )

    def _scores(self, coordinates: Array) -> Array:
        return log_posteriors(coordinates, self.centroids, self.variances, self.priors)

    def _decide(self, coordinates: Array) -> Array:
        return self._contrast(self._scores(coordinates))

    def _contrast(self, by_class: Array) -> Array:
        return by_class[:, 1] - by_class[:, 0] if len(self.classes) == 2 else by_class

    def _require_same_columns(self, count: int, names: Array | None) -> None:
        if count != self.n_features:
            raise ValueError(
                f"X has {count} features, but the classifier is expecting "
                f"{self.n_features} features as input."
            )
        if names is None or self.feature_names is None:
            return
        for j in np.flatnonzero(names != self.feature_names)[:1]:
            raise ValueError(
                "The feature names should match those that were passed during fit, in "
                f"the same order: column {j} is {names[j]!r}, but was "
                f"{self.feature_names[j]!r}. Select the columns as they were."
            )
