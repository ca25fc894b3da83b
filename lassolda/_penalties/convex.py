"""The convex penalties. With K > 2 classes, |βⱼ| stands for the row norm ‖Bⱼ‖₂."""

import reprlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from .._data.validation import read_number, read_weights
from .._types import Array, Number
from .norms import Norms, group_norms, row_norms


class Penalty:
    """A user's penalty, with its proximal operator if it has one.

    A bare function will do wherever no `prox` is given.

    Parameters
    ----------
    function : callable
        From a CVXPY expression of shape (p,), or (p, K − 1) for K > 2 classes,
        to a convex scalar expression P.
    prox : callable, optional
        ``prox(v, step)`` = argmin ‖u − v‖²/2 + step·P(u). It speeds up the search
        for a solution; certificates rest on `function` alone.
    """

    prox: Callable[[Array, float], Array] | None = None
    _labels: list[Any] | None = None  # the index of a Series with an entry per feature

    def __init__(
        self,
        function: Callable[[Any], Any],
        prox: Callable[[Array, float], Array] | None = None,
    ) -> None:
        self.function, self.prox = function, prox

    def __call__(self, beta: Any) -> Any:
        """P(beta), as a CVXPY expression."""
        norms = self._norms(beta.shape[0])
        return self.function(beta) if norms is None else norms(beta)

    def _norms(self, p: int) -> Norms | None:
        """The penalty on p features in the form that native solvers take, if any."""
        return None

    def _require_order(self, names: Array | None) -> None:
        """Entries are taken by position, so a Series must not say otherwise."""
        if self._labels is None or names is None or self._labels == list(names):
            return
        if set(self._labels) == set(names):
            raise ValueError(
                f"{type(self).__name__} was given a Series that is not in the order of "
                "X's columns. Pass series[X.columns]."
            )

    def __repr__(self) -> str:
        settings = (
            f"{name}={getattr(value, '__name__', None) or reprlib.repr(value)}"
            for name, value in vars(self).items()
            if value is not None and not name.startswith("_")
        )
        return f"{type(self).__name__}({', '.join(settings)})"


class ElasticNet(Penalty):
    """P(β) = r·Σⱼ wⱼ|βⱼ| + (1 − r)/2·‖β‖², as in scikit-learn.

    Parameters
    ----------
    l1_ratio : number in [0, 1]
        r.
    weights : array of shape (p,), optional
        w, all 1 by default. Infinity excludes a feature.
    """

    def __init__(self, l1_ratio: Number = 0.5, weights: Any = None) -> None:
        self.l1_ratio = read_number(l1_ratio, "l1_ratio", high=1)
        self.weights, self._labels = _read_optional_weights(weights), _index(weights)

    def _norms(self, p: int) -> Norms:
        weights = _one_each(self.weights, np.ones(p), "features")
        weights[np.isfinite(weights)] *= float(self.l1_ratio)
        return Norms(weights, float(1 - self.l1_ratio))


class L1(ElasticNet):
    """P(β) = Σⱼ wⱼ|βⱼ|.

    Parameters
    ----------
    weights : array of shape (p,), optional
        w, all 1 by default. 0 leaves a feature unpenalised; infinity excludes it.
    """

    l1_ratio = 1

    def __init__(self, weights: Any = None) -> None:
        self.weights, self._labels = _read_optional_weights(weights), _index(weights)


class GroupLasso(Penalty):
    """P(β) = (1 − r)·Σ_g w_g‖β_g‖₂ + r·‖β‖₁.

    Parameters
    ----------
    groups : sequence of length p, or list or dict of lists of int
        A label for each feature, or the column indices of each group. Lists may
        overlap, and a column in none of them is a group of its own, of weight 1.
    l1_ratio : number in [0, 1]
        r.
    weights : array with an entry for each group, optional
        w, in the order of the lists or of the sorted labels. √size by default.
    """

    def __init__(self, groups: Any, l1_ratio: Number = 0, weights: Any = None) -> None:
        self.groups = groups
        self.l1_ratio = read_number(l1_ratio, "l1_ratio", high=1)
        self.weights = _read_optional_weights(weights, inf=False)
        listed = list(groups.values() if isinstance(groups, Mapping) else groups)
        if not listed:
            raise ValueError("groups is empty. Give a label for each feature.")
        self._size: int | None = None
        if np.isscalar(listed[0]):
            self._size, self._labels = len(listed), _index(groups)
            _, codes, sizes = np.unique(listed, return_inverse=True, return_counts=True)
            self._members = np.split(np.argsort(codes, kind="stable"), sizes.cumsum())[
                :-1
            ]
        else:
            self._members = [
                np.unique(_read_indices(list(g), "groups")) for g in listed
            ]

    def __call__(self, beta: Any) -> Any:
        """P(beta), as a CVXPY expression."""
        total = group_norms(beta, *self._weighted_members(beta.shape[0]))
        return total + float(self.l1_ratio) * L1()(beta) if self.l1_ratio else total

    def _norms(self, p: int) -> Norms | None:
        members, weights = self._weighted_members(p)
        sizes = [len(group) for group in members]
        if sum(sizes) > p:
            return None
        groups = np.empty(p, dtype=int)
        groups[np.concatenate(members)] = np.repeat(np.arange(len(sizes)), sizes)
        return Norms(np.full(p, float(self.l1_ratio)), 0.0, groups, weights)

    def _weighted_members(self, p: int) -> tuple[list[Array], Array]:
        if self._size not in (None, p):
            raise ValueError(f"groups has {self._size} labels for {p} features.")
        listed = np.concatenate(self._members)
        _require_columns(listed, p, "groups")
        alone = np.flatnonzero(np.bincount(listed, minlength=p) == 0)
        sizes = np.array([len(group) for group in self._members])
        weights = _one_each(self.weights, np.sqrt(sizes), "groups")
        weights = np.append(weights, np.ones(len(alone))) * float(1 - self.l1_ratio)
        return [*self._members, *alone[:, None]], weights


class FusedLasso(Penalty):
    """P(β) = r·‖β‖₁ + (1 − r)·Σ |βᵢ − βⱼ|, summed over the edges (i, j) of a graph.

    Parameters
    ----------
    l1_ratio : number in [0, 1]
        r. At 0 the penalty is total variation, and its solutions are dense.
    edges : array of int, of shape (edges, 2), optional
        Pairs of column indices. By default, the chain (0, 1), (1, 2), …
    """

    def __init__(self, l1_ratio: Number = 0.5, edges: Any = None) -> None:
        self.l1_ratio = read_number(l1_ratio, "l1_ratio", high=1)
        self.edges = None if edges is None else _read_indices(list(edges), "edges")
        if self.edges is not None and self.edges.shape[1:] != (2,):
            raise ValueError(f"edges has shape {self.edges.shape}, not (edges, 2).")

    def __call__(self, beta: Any) -> Any:
        """P(beta), as a CVXPY expression."""
        p, ratio = beta.shape[0], float(self.l1_ratio)
        edges = np.arange(p - 1)[:, None] + [0, 1] if self.edges is None else self.edges
        _require_columns(edges, p, "edges")
        if not len(edges):
            return ratio * L1()(beta)
        identity = sparse.eye_array(p, format="csr")
        jumps = row_norms((identity[edges[:, 0]] - identity[edges[:, 1]]) @ beta).sum()
        return ratio * L1()(beta) + (1 - ratio) * jumps if ratio else jumps


def _read_optional_weights(weights: Any, inf: bool = True) -> Array | None:
    return None if weights is None else read_weights(weights, None, "weights", inf)


def _index(values: Any) -> list[Any] | None:
    return list(values.keys()) if hasattr(values, "keys") else None


def _one_each(weights: Array | None, default: Array, what: str) -> Array:
    if weights is not None and len(weights) != len(default):
        raise ValueError(f"There are {len(weights)} weights for {len(default)} {what}.")
    return default if weights is None else weights.astype(float)


def _read_indices(values: Any, name: str) -> Array:
    indices = np.array(values)
    if indices.dtype.kind not in "iu":
        raise ValueError(
            f"{name} must list column indices, but holds {reprlib.repr(values)}."
        )
    return indices.astype(int)


def _require_columns(indices: Array, p: int, name: str) -> None:
    for index in indices[(indices < 0) | (indices >= p)][:1]:
        raise ValueError(
            f"{name} names column {index}, but the columns are 0 to {p - 1}."
        )
