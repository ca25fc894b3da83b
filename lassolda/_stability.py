"""Stability selection: the features that a method takes on most halves of the data."""

import math
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from ._data.sample import Sample
from ._data.validation import (
    column_names,
    read_count,
    read_matrix,
    read_number,
)
from ._display import Displayed, feature_label, short_table
from ._parallel import run_all
from ._results import support_of
from ._transformers import read_groups
from ._types import Array


@dataclass(frozen=True, repr=False, eq=False)
class Stability(Displayed):
    """How often each feature is taken on halves of the data. `stability` makes it.

    Attributes
    ----------
    frequencies : Series of length p
        By name, the share of halves on which each feature was taken. For a pipeline,
        the features are those that reach its classifier.
    signs : Series of length p, or None for more than two classes
        +1 if the coefficient was more often positive, that is, for the second class;
        −1 if more often negative; and otherwise 0.
    threshold : float
        The least frequency of a stable feature.
    bound : float
        At most so many stable features are false, on average over data sets.
    max_features : int
        The most features taken on one half.
    halves : int

    Examples
    --------
    >>> import lassolda as ll
    >>> X, y = ll.models.tian_feng_1(p=100).sample(400, random_state=0)
    >>> found = ll.stability(ll.GreedyLDA(), X, y, pairs=20, progress=False)
    >>> found.selected.index.tolist(), found.bound <= 1
    (['x0', 'x4', 'x1'], True)
    """

    __module__ = "lassolda"

    frequencies: pd.Series
    signs: pd.Series | None
    threshold: float
    bound: float
    max_features: int
    halves: int

    @property
    def support(self) -> Array:
        """The sorted positions of the stable features."""
        return np.flatnonzero(self.frequencies >= self.threshold)

    @property
    def selected(self) -> pd.DataFrame:
        """The stable features by name, most frequent first, with their signs."""
        table = pd.DataFrame({"frequency": self.frequencies})
        if self.signs is not None:
            table["sign"] = self.signs.to_numpy()
        return table.iloc[self._ranking()[: len(self.support)]]

    def _ranking(self) -> Array:
        return np.argsort(-self.frequencies.to_numpy(), kind="stable")

    def _headline(self) -> str:
        return (
            f"{len(self.support)} of {len(self.frequencies)} features are stable: "
            f"among the first {self.max_features} on at least {self.threshold:.1%} "
            f"of {self.halves} halves. On average, at most {self.bound:.2g} false."
        )

    def _table(self) -> list[Any]:
        selected = self.selected
        rows = (
            [str(name), f"{frequency:.3f}", *("−0+"[sign + 1] for sign in signs)]
            for name, frequency, *signs in selected.itertuples()
        )
        return short_table(["feature", *selected.columns], rows, len(selected))


def stability(
    estimator: Any,
    X: Any,
    y: Any,
    groups: Any = None,
    false_positives: float = 1,
    random_state: int = 0,
    *,
    max_features: int | None = None,
    pairs: int = 100,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Stability:
    """The features that an estimator takes on most halves of the data.

    The rows are split in two many times. On each half the estimator takes its first k
    features, with no tuning. Of those taken on a share π > 1/2 of the halves, at most
    k²/((2π − 1)p) are false on average (Meinshausen and Bühlmann; Shah and Samworth).
    π is the least share for which that is within `false_positives`.

    The bound holds if no false feature is likelier to be taken than one picked at
    random. A feature that is only correlated with a true one can be. Constant
    features do not count in p.

    Parameters
    ----------
    estimator : one of lassolda's classifiers, or a Pipeline that ends in one
        It is left unchanged. A pipeline's steps are fitted afresh on each half.
    X : array, sparse matrix or data frame of shape (n, p)
    y : array of shape (n,)
        Each class is split evenly.
    groups : array of shape (n,), optional
        Rows of one group, such as a patient's samples, stay in the same half. A
        pipeline's steps get them too, if they take `groups`.
    false_positives : float
        How many false features to allow, on average.
    random_state : int
        With the rows' order, it alone decides the halves.
    max_features : int, optional
        k. By default √(p·false_positives/2), which makes π about 3/4, or n/4 if that
        is less, since a half of n/2 rows cannot tell many more features apart.
    pairs : int
        How many times to split.
    n_jobs : int, optional
        As in joblib.
    progress : bool
        Show a progress bar.

    Returns
    -------
    Stability

    Examples
    --------
    >>> import lassolda as ll
    >>> X, y = ll.models.tian_feng_1(p=100).sample(400, random_state=0)
    >>> found = ll.stability(ll.LassoLDA(), X, y, false_positives=0.2, progress=False)
    >>> found.support
    array([0, 1, 4])
    """
    steps, classifier = _split_pipeline(estimator)
    allowed = float(read_number(false_positives, "false_positives"))
    rng = np.random.default_rng(read_count(random_state, "random_state", 0))
    names, X = column_names(X), X if hasattr(X, "shape") else np.array(X, dtype=object)
    units = read_groups(groups, X)
    data = _prepare(steps, X, y, units, names)
    p = int(np.count_nonzero(data.deviations))
    k = _read_max_features(max_features, p, units.max() + 1, allowed)
    splits = _splits(data, units, read_count(pairs, "pairs"), rng)

    X = X if steps else read_matrix(X)[1]  # read once, not on each half
    halving = _Halving(steps, classifier, k, names, data.feature_names)
    jobs = [(X, data.classes[data.codes], units, split) for split in splits]
    results = run_all(halving.take, jobs, n_jobs, "pair", progress)
    taken, signs = np.hstack(results)
    return _summarize(data, taken, signs, pairs, k, allowed)


def _summarize(
    data: Sample, taken: Array, signs: Array, pairs: int, k: int, allowed: float
) -> Stability:
    p = int(np.count_nonzero(data.deviations))
    halves = 2 * pairs
    size = len(taken) / halves  # the bound needs only the mean, which may be below k
    needed = max(math.ceil(pairs * (1 + size**2 / (p * allowed))), pairs + 1)
    width = data.shape[1]
    names = data.feature_names
    labels = [feature_label(None, j) for j in range(width)] if names is None else names
    index = pd.Index(labels, name="feature")
    votes = np.sign(np.bincount(taken, signs, width)).astype(int)
    return Stability(
        pd.Series(
            np.bincount(taken, minlength=width) / halves, index, name="frequency"
        ),
        pd.Series(votes, index, name="sign") if len(data.classes) == 2 else None,
        needed / halves,
        size**2 / ((needed / pairs - 1) * p),
        k,
        halves,
    )


def _split_pipeline(estimator: Any) -> tuple[list[Any], Any]:
    parts = (
        [step for _, step in estimator.steps]
        if isinstance(estimator, Pipeline)
        else [estimator]
    )
    *steps, classifier = parts
    if not hasattr(classifier, "first_features") or isinstance(classifier, type):
        raise TypeError(
            "estimator must be one of lassolda's classifiers, such as LassoLDA(), or a "
            f"Pipeline that ends in one, but is {classifier!r}."
        )
    return [clone(s) for s in steps if s not in (None, "passthrough")], clone(
        classifier
    )


def _prepare(steps: list[Any], X: Any, y: Any, units: Array, names: Any) -> Sample:
    """The sample that reaches the classifier, with the names that the steps give."""
    for step in map(clone, steps):
        options = {"groups": units} if has_fit_parameter(step, "groups") else {}
        X = step.fit_transform(deepcopy(X), y, **options)  # some overwrite their input
        if hasattr(step, "get_feature_names_out"):
            names = step.get_feature_names_out(names)
    return Sample(X, y, feature_names=names)


def _read_max_features(given: int | None, p: int, n: int, allowed: float) -> int:
    default = max(min(math.isqrt(int(p * allowed / 2)), n // 4, p // 2), 1)
    k = default if given is None else read_count(given, "max_features")
    if k**2 > p * allowed:
        raise ValueError(
            f"Taking {k} of {p} features that vary cannot promise fewer than "
            f"{k**2 / max(p, 1):.3g} false ones. Raise false_positives"
            f"{', or lower max_features' if k > 1 else ''}."
        )
    return k


def _splits(
    data: Sample, units: Array, pairs: int, rng: np.random.Generator
) -> list[Array]:
    """For each split, whether each row is in the first half."""
    holds = np.zeros((units.max() + 1, len(data.classes)), dtype=bool)
    holds[units, data.codes] = True
    counts = holds.sum(axis=0)
    second = np.argsort(counts)[-2]
    if counts[second] < 4:
        raise ValueError(
            f"The class {data.classes.tolist()[second]!r} has {counts[second]} samples "
            "or groups, too few to split in halves. It needs at least 4."
        )
    # Groups that hold the same classes are shuffled together, and dealt in turn.
    _, strata = np.unique(holds, axis=0, return_inverse=True)
    orders = (
        np.lexsort([rng.random(len(holds)), strata.ravel()]) for _ in range(pairs)
    )
    return [np.argsort(order)[units] % 2 == 0 for order in orders]


@dataclass
class _Halving:
    """What is done on each half. The names are those before and after the steps."""

    steps: list[Any]
    classifier: Any
    count: int
    names_in: Any
    names_out: Any

    def take(self, X: Any, y: Array, units: Array, first: Array) -> Array:
        """The features taken on either half, above their signs: shape (2, m)."""
        found = []
        for rows in map(np.flatnonzero, (first, ~first)):
            part = getattr(X, "iloc", X)[rows]
            half = _prepare(self.steps, part, y[rows], units[rows], self.names_in)
            coef = self.classifier.first_features(half, self.count)
            support = support_of(coef)
            signs = np.sign(coef.reshape(len(coef), -1)[support, 0]).astype(int)
            places = self._locate(half.feature_names, support)
            found.append(np.array([places, signs])[:, places >= 0])
        return np.hstack(found)

    def _locate(self, names: Any, support: Array) -> Array:
        """Where a half's features stand, or −1: a step may drop other columns on it."""
        if np.array_equal(names, self.names_out):
            return support
        return pd.Index(self.names_out).get_indexer(names[support])
