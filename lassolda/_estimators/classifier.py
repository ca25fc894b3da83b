"""scikit-learn's interface to a fitted Rule."""

from copy import copy
from dataclasses import replace
from importlib.metadata import version
from typing import Any, NamedTuple, Self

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

_VERSION = version("lassolda")


class Description(NamedTuple):
    """The training rows' account of the s features that a classifier uses."""

    means: Array  # (K, s)
    deviations: Array
    entry: Array  # 1 for the first to enter; NaN where the method has no order


class RuleClassifier(
    ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator
):
    """Predicts by ordinary LDA on the projection that a subclass fits."""

    direction_: Array
    _description: Description

    @classmethod
    def of(cls, rule: Rule) -> Self:
        """The classifier that predicts by a given rule."""
        classifier = cls()
        classifier._adopt(rule)
        return classifier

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

    def get_support(self, indices: bool = False) -> Array:
        """Which features are used: a mask of shape (p,), or their indices."""
        rule = self._fitted_rule()
        mask = np.isin(np.arange(rule.n_features), rule.support)
        return np.flatnonzero(mask) if indices else mask

    def summary(self) -> Any:
        """A data frame with a row for each feature in use, in order of entry.

        Its index is the feature's column in X. "coef" is the change in log-odds for
        one unit, and "standardized_coef" for one standard deviation; with K > 2 each
        class has its own. "mean <class>" is in the units of X. "entry" counts from 1,
        and is missing where the method has no order.
        """
        import pandas as pd

        rule = self._fitted_rule()
        if not hasattr(self, "_description"):
            raise ValueError("This model was saved without its class means. Refit it.")
        means, deviations, entry = self._description
        support, names = rule.support, rule.feature_names
        slopes = self.coef_[:, support]
        suffixes = [f" {label}" for label in rule.classes]
        columns = {"name": [f"x{j}" if names is None else names[j] for j in support]}
        for title, rows in [
            ("coef", slopes),
            ("standardized_coef", slopes * deviations),
            ("mean", means),
        ]:
            titles = [title] if len(rows) == 1 else [title + end for end in suffixes]
            columns |= dict(zip(titles, rows, strict=True))
        table = pd.DataFrame(columns, pd.Index(support, name="column"))
        table["entry"] = pd.array(entry, dtype="Int64")
        return table.iloc[np.lexsort([-deviations * np.abs(slopes).max(axis=0), entry])]

    def panel(self) -> Self:
        """The same fitted classifier, reading only the columns in `get_support()`.

        It takes them in their original order. `solution_` and `path_`, which record
        how they were chosen, still count all the columns.
        """
        rule = self._fitted_rule()
        support, names = rule.support, rule.feature_names
        if not len(support):
            raise ValueError(
                "This model uses no features, so it has no panel: cross-validation "
                "found no signal, or alpha is too large."
            )
        other = copy(self)
        other._adopt(
            replace(
                rule,
                n_features=len(support),
                feature_names=None if names is None else names[support],
                support=np.arange(len(support)),
            )
        )
        if hasattr(self, "direction_"):
            other.direction_ = self.direction_[support]
        return other

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_lassolda_version": _VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_lassolda_version" not in state:
            # The first release recorded none, had fewer settings and did not calibrate.
            defaults = type(self)().get_params(deep=False)
            state = defaults | {"calibrate": False} | state
        super().__setstate__(state)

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

    def _fitted_rule(self) -> Rule:
        if not hasattr(self, "rule_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted. Call fit.")
        return self.rule_

    def _rule_for(self, X: Any) -> Rule:
        rule = self._fitted_rule()
        shape = getattr(X, "shape", None) or read_matrix(X)[1].shape
        if len(shape) == 2 and shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return rule
