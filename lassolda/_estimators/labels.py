"""Classes that the weights leave empty, as a bootstrap draw may.

They are left out of the fit, and given probability 0 afterwards.
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning

from .._data import validation
from .._data.rule import Rule, read_priors
from .._data.sample import Sample
from .._types import Array


def read_sample(
    X: Any, y: Any, sample_weight: Any, priors: Any
) -> tuple[Sample, Array, Array | None]:
    """The sample of the classes that have weight, all the classes, and the priors."""
    if np.asarray(y).ndim == 2:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected.",
            DataConversionWarning,
            stacklevel=4,
        )
    classes = None
    if sample_weight is not None:
        shape = getattr(X, "shape", None) or validation.read_matrix(X)[1].shape
        classes, codes = validation.read_labels(y, shape)
        weights = validation.read_weights(sample_weight, len(codes), "sample_weight")
        present = np.bincount(codes, weights > 0) > 0
        if 2 <= present.sum() < len(present):
            validation.require_same_order(X, y, "y")
            # Rows of no weight may as well belong to a class that has some.
            y = classes[np.where(present[codes], codes, present.argmax())]
    data = Sample(X, y, sample_weight)
    classes = data.classes if classes is None else classes
    if priors is None:
        return data, classes, None
    priors = read_priors(priors, classes)[np.isin(classes, data.classes)]
    return data, classes, priors / priors.sum()


def with_columns(scores: Array, known: Array, classes: Array) -> Array:
    """Decision values among more classes, of which the new ones are never chosen."""
    if len(known) == len(classes):
        return scores
    wider = np.full((len(scores), len(classes)), -np.inf)
    wider[:, np.isin(classes, known)] = (
        scores if scores.ndim > 1 else np.outer(scores, [0, 1])
    )
    return wider


def with_classes(rule: Rule, classes: Array) -> Rule:
    """The rule among more classes, of which the new ones have probability 0."""
    known = np.isin(classes, rule.classes)
    priors, centroids = (
        np.zeros(len(classes)),
        np.zeros((len(known), len(rule.classes) - 1)),
    )
    priors[known], centroids[known] = rule.priors, rule.centroids
    return replace(rule, classes=classes, priors=priors, centroids=centroids)
