"""Held-out losses other than the default, and scikit-learn's scorers as losses.

Each of the four takes log-probabilities of shape (n, K), the rows' classes, and row
weights that sum to 1.
"""

import warnings
from collections.abc import Callable
from copy import copy
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtr
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils import _safe_indexing

from .._data.rule import Rule
from .._data.sample import Sample
from .._types import Array
from .classifier import RuleClassifier
from .folds import Fold
from .tuning import Loss

DEFAULT = "unexplained"


def error(log_proba: Array, codes: Array, shares: Array) -> float:
    """The share of rows that are misclassified."""
    return (log_proba.argmax(axis=1) != codes) @ shares


def brier(log_proba: Array, codes: Array, shares: Array) -> float:
    """The mean squared distance from the probabilities to the truth."""
    truth = codes[:, None] == np.arange(log_proba.shape[1])
    return ((np.exp(log_proba) - truth) ** 2).sum(axis=1) @ shares


def log_loss(log_proba: Array, codes: Array, shares: Array) -> float:
    """The mean negative log-probability of the true class."""
    return float(-log_proba[np.arange(len(codes)), codes] @ shares)


def gaussian(log_proba: Array, codes: Array, shares: Array) -> float:
    """The error if each log-odds were normal within classes, summed over pairs."""
    total = 0.0
    for second in range(log_proba.shape[1]):
        for first in range(second):
            members = np.array([codes == first, codes == second])
            weights = members * shares
            masses = weights.sum(axis=1)
            odds = log_proba[:, second] - log_proba[:, first]
            means = weights @ odds / np.where(masses > 0, masses, 1)
            squares = (odds - means @ members) ** 2 @ weights.sum(axis=0)
            spread = np.sqrt(squares / (masses.sum() or 1)) + 1e-100
            total += ndtr(means * [1, -1] / spread) @ masses
    return total


LOSSES = {loss.__name__: loss for loss in (brier, error, gaussian, log_loss)}


def name_of(scoring: Any) -> str:
    """What to call a `scoring`, which is refused if it is unknown."""
    if callable(scoring):
        return getattr(scoring, "__name__", None) or repr(scoring)
    name = DEFAULT if scoring is None else scoring
    if name not in [DEFAULT, *LOSSES] and name not in get_scorer_names():
        raise ValueError(
            f"scoring must be one of {', '.join([DEFAULT, *LOSSES])}, or a "
            f"scikit-learn scorer or its name, but is {scoring!r}."
        )
    return name


def read_loss(scoring: Any, X: Any, data: Sample, priors: Array | None) -> Loss | None:
    """The loss for the user's X, or None for the default."""
    if scoring is None or scoring == DEFAULT:
        return None
    if isinstance(scoring, str) and scoring in LOSSES:
        factors = np.ones(len(data.classes))
        if priors is not None:
            factors = priors / data.proportions
        return partial(_own_loss, LOSSES[scoring], data, factors)
    scorer, weighted = get_scorer(scoring), np.ptp(data.weights[data.weights > 0]) > 0
    if weighted and not _takes(getattr(scorer, "_score_func", scorer), "sample_weight"):
        weighted = False
        warnings.warn(
            f"The scorer {name_of(scoring)} takes no sample_weight, so held-out rows "
            "count equally. Give it that argument.",
            stacklevel=4,
        )
    table = X if hasattr(X, "columns") else data.given
    table = table.tocsr() if sparse.issparse(table) else table
    return partial(_negated_score, scorer, table, data, weighted)


def _own_loss(
    loss: Callable[..., float], data: Sample, factors: Array, rule: Rule, fold: Fold
) -> float:
    # No candidate can name a class that the fold has not seen.
    test = fold.test[rule.priors[data.codes[fold.test]] > 0]
    codes = data.codes[test]
    weights = data.weights[test] * factors[codes]
    return loss(
        rule.predict_log_proba(data.given[test]), codes, weights / weights.sum()
    )


def _negated_score(
    scorer: Any, X: Any, data: Sample, weighted: bool, rule: Rule, fold: Fold
) -> float:
    codes = data.codes[fold.test]
    if len(np.unique(codes)) < len(data.classes):
        scorer = _told_the_classes(scorer, data.classes)
    options = {"sample_weight": data.weights[fold.test]} if weighted else {}
    held = _safe_indexing(X, fold.test), data.classes[codes]
    return -scorer(RuleClassifier.of(rule), *held, **options)


def _told_the_classes(scorer: Any, classes: Array) -> Any:
    """A metric of probabilities cannot match their columns to fewer labels."""
    method = getattr(scorer, "_response_method", "predict")
    if method != "predict" and _takes(scorer._score_func, "labels"):
        scorer = copy(scorer)
        scorer._kwargs = {"labels": classes} | scorer._kwargs
    return scorer


def _takes(function: Callable[..., Any], name: str) -> bool:
    parameters = signature(function).parameters
    return name in parameters or any(
        parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()
    )
