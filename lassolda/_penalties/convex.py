"""Sums of norms of rows and groups. With K > 2 classes, |βⱼ| stands for ‖Bⱼ‖₂."""

from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from .._data.validation import read_number
from .._types import Array, Number
from . import keys
from .fused import FusedLasso
from .norms import Norms, group_norms
from .penalty import BuiltIn, Penalty

__all__ = ["L1", "ElasticNet", "FusedLasso", "GroupLasso", "Penalty"]


class ElasticNet(BuiltIn):
    """P(β) = r·Σⱼ wⱼ|βⱼ| + (1 − r)/2·‖β‖², as in scikit-learn.

    Parameters
    ----------
    l1_ratio : number in [0, 1]
        r.
    weights : array of shape (p,), or dict or Series keyed by column name, optional
        w, which is 1 wherever it is not given. Infinity excludes a feature.

    Examples
    --------
    >>> import lassolda as ll
    >>> ll.ElasticNet(0.5).value([3, -1])
    4.5
    """

    __module__ = "lassolda"

    def __init__(self, l1_ratio: Number = 0.5, weights: Any = None) -> None:
        self.l1_ratio = read_number(l1_ratio, "l1_ratio", high=1)
        self.weights = keys.own_weights(weights, inf=True)

    def bound(self, shape: tuple[int, ...], feature_names: Array | None = None) -> Any:
        """The penalty on one problem's features."""
        ones = np.ones(shape[0], dtype=int)
        given = keys.spread(self.weights, ones, feature_names, "features")
        weights = given.astype(float)
        weights[np.isfinite(weights)] *= float(self.l1_ratio)
        exact = None if self.weights is None else given, self.l1_ratio
        return Norms(weights, float(1 - self.l1_ratio), exact=exact)


class L1(ElasticNet):
    """P(β) = Σⱼ wⱼ|βⱼ|.

    Parameters
    ----------
    weights : array of shape (p,), or dict or Series keyed by column name, optional
        w, which is 1 wherever it is not given. 0 leaves a feature unpenalised, and
        infinity excludes it.

    Examples
    --------
    >>> import lassolda as ll
    >>> ll.L1([0, 1, 2]).prox([3, 3, -3], step=1)
    array([ 3.,  2., -1.])
    """

    __module__ = "lassolda"

    l1_ratio = 1

    def __init__(self, weights: Any = None) -> None:
        self.weights = keys.own_weights(weights, inf=True)


class GroupLasso(BuiltIn):
    """P(β) = (1 − r)·Σ_g w_g‖β_g‖₂ + r·‖β‖₁.

    Parameters
    ----------
    groups : sequence, dict or Series
        A label for each feature, in order or keyed by column name. Or a list or dict
        of lists, each with the indices or names of a group's columns; these may
        overlap. A column in no group is a group of its own, of weight 1.
    l1_ratio : number in [0, 1]
        r.
    weights : array, dict or Series, optional
        w, in the order of the lists or of the sorted labels, or keyed by label. It is
        √size wherever it is not given.

    Examples
    --------
    >>> import lassolda as ll
    >>> ll.GroupLasso(["a", "a", "b"], weights={"a": 2}).value([3, 4, -1])
    11.0
    """

    __module__ = "lassolda"

    def __init__(self, groups: Any, l1_ratio: Number = 0, weights: Any = None) -> None:
        if not hasattr(groups, "__iter__"):
            raise TypeError(
                f"groups must label each feature, but is {groups!r}. For runs of five "
                "features, pass np.arange(p) // 5."
            )
        self.groups = deepcopy(groups if hasattr(groups, "__len__") else list(groups))
        self.l1_ratio = read_number(l1_ratio, "l1_ratio", high=1)
        self.weights = keys.own_weights(weights, inf=False)
        if not len(self.groups):
            raise ValueError("groups is empty. Give a label for each feature.")

    def bound(self, shape: tuple[int, ...], feature_names: Array | None = None) -> Any:
        """The penalty on one problem's features."""
        p, ratio = shape[0], float(self.l1_ratio)
        rows, groups, labels = self._memberships(p, feature_names)
        roots = np.sqrt(np.bincount(groups, minlength=len(labels)))
        weights = keys.spread(self.weights, roots, labels, "groups").astype(float)
        alone = np.flatnonzero(np.bincount(rows, minlength=p) == 0)
        rows = np.append(rows, alone)
        groups = np.append(groups, len(labels) + np.arange(len(alone)))
        weights = np.append(weights, np.ones(len(alone))) * float(1 - self.l1_ratio)
        if len(rows) > p:
            return partial(_overlapping, rows, groups, weights, ratio)
        return Norms(np.full(p, ratio), 0.0, groups[rows.argsort()], weights)

    def _memberships(self, p: int, names: Array | None) -> tuple[Array, Array, Any]:
        """Pairs of a column and the index of a group that holds it, and the labels."""
        given: Any = self.groups
        listed = given if isinstance(given, np.ndarray) else keys.entries(given)
        if not np.iterable(listed[0]) or isinstance(listed[0], str):
            rows = keys.places(given, p, names, "groups", "features")
            if any(label is None or label != label for label in set(listed)):
                raise ValueError("groups has a missing label. Label every feature.")
            distinct, groups = np.unique(listed, return_inverse=True)
            return rows, groups, distinct.tolist()
        members = [column for group in listed for column in group]
        groups = np.repeat(np.arange(len(listed)), [len(group) for group in listed])
        pairs = np.unique(groups * p + keys.columns(members, p, names, "groups"))
        labels = list(given.keys() if keys.is_keyed(given) else range(len(listed)))
        return pairs % p, pairs // p, labels


def _overlapping(
    rows: Array, groups: Array, weights: Array, ratio: float, beta: Any
) -> Any:
    total = group_norms(beta, rows, groups, weights)
    return total + ratio * L1()(beta) if ratio else total
