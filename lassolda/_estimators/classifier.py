"""scikit-learn's interface to a fitted Rule."""

from typing import Any

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.exceptions import NotFittedError

from .._data.rule import Rule
from .._data.validation import read_matrix
from .._types import Array


class RuleClassifier(
    ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator
):
    """Predicts by ordinary LDA on the projection that a subclass fits."""

    def predict(self, X: Any) -> Array:
        """The most probable class of each row, of shape (n,)."""
        return self._rule_for(X).predict(X)

    def predict_proba(self, X: Any) -> Array:
        """Posterior class probabilities, of shape (n, K)."""
        return self._rule_for(X).predict_proba(X)

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`, of shape (n, K)."""
        return self._rule_for(X).predict_log_proba(X)

    def decision_function(self, X: Any) -> Array:
        """X·coef_ᵀ + intercept_: log-odds of shape (n,), or (n, K) for K > 2."""
        return self._rule_for(X).decision_function(X)

    def transform(self, X: Any) -> Array:
        """Discriminant coordinates, of unit variance within classes: (n, K − 1)."""
        return self._rule_for(X).transform(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _adopt(self, rule: Rule) -> None:
        self.rule_, self.classes_, self.priors_ = rule, rule.classes, rule.priors
        self.coef_ = np.atleast_2d(rule.coef)
        self.intercept_ = np.atleast_1d(rule.intercept)
        self.support_, self.n_features_in_ = rule.support, rule.n_features
        self._n_features_out = len(rule.classes) - 1
        self.__dict__.pop("feature_names_in_", None)
        names = rule.feature_names
        if names is not None and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = names

    def _rule_for(self, X: Any) -> Rule:
        if not hasattr(self, "rule_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted. Call fit.")
        shape = getattr(X, "shape", None) or read_matrix(X)[1].shape
        if len(shape) == 2 and shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return self.rule_
