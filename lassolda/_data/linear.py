"""Reads the hyperplane of anyone's fitted classifier."""

from typing import Any, Protocol

import numpy as np

from .._limits import limits
from .._types import Array
from .rule import Rule
from .validation import read_coef


class Population(Protocol):
    """A source of rows on which to try a classifier."""

    p: int

    def sample(self, n: int, random_state: Any = None) -> tuple[Array, Array]: ...


class NotLinearError(TypeError):
    """The classifier's boundary is not a hyperplane that can be read from it."""


def linear_form(classifier: Any, model: Population) -> tuple[Array, float]:
    """The (w, b) for which the second class is predicted where wᵀx + b > 0."""
    if isinstance(classifier, Rule):
        return read_coef(classifier.coef, (model.p,)), float(classifier.intercept)
    classifier = getattr(classifier, "best_estimator_", classifier)
    if hasattr(classifier, "coef_") and hasattr(classifier, "intercept_"):
        intercept = np.ravel(classifier.intercept_)[0]
        return read_coef(classifier.coef_, (model.p,)), float(intercept)
    if hasattr(classifier, "decision_function"):
        X, _ = model.sample(8, random_state=0)
        if _is_affine(classifier.decision_function, X):
            w, b = _probe(classifier.decision_function, model.p)
            if _predicts_by(classifier, w, b, X):
                return w, b
    raise NotLinearError(
        f"{type(classifier).__name__} is not a fitted linear classifier, so its error "
        "has no closed form. Score it on model.sample(n), or use lassolda.simulate."
    )


def _is_affine(score: Any, X: Array) -> bool:
    """Whether the score keeps to a straight line through pairs of rows."""
    first, second = score(X), score(X[::-1])
    beyond = score(2 * X - X[::-1])
    return np.abs(2 * first - second - beyond).max() <= 1e-9 * np.abs(first).max()


def _probe(score: Any, p: int) -> tuple[Array, float]:
    """The slopes and intercept of an affine score, from its values on the axes."""
    limits.check(
        "dense_entries",
        p * p,
        "Reading a classifier that has no coef_",
        "Give it coef_ and intercept_",
    )
    slopes = []
    for start in range(0, p, 256):
        axes = np.eye(min(256, p - start), p, start)
        # Both calls round alike, so an unused feature gets a literal zero.
        at_origin = score(np.zeros_like(axes))
        slopes.append(score(axes) - at_origin)
    return np.concatenate(slopes), float(at_origin[0])


def _predicts_by(classifier: Any, w: Array, b: float, X: Array) -> bool:
    """Whether predictions change at the hyperplane: a tuned threshold moves them."""
    if w.any():
        scores = X @ w + b
        targets = 1e-6 * np.ptp(scores) * (-1) ** np.arange(len(X))
        X = X + np.outer(targets - scores, w / (w @ w))
    expected = classifier.classes_[(X @ w + b > 0).astype(int)]
    return np.array_equal(classifier.predict(X), expected)
