"""From a user's `cv` and `groups` to training samples and their held-out rows."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv

from .._data.operators import by_group
from .._data.sample import Sample
from .._data.validation import read_count
from .._types import Array

Split = tuple[Array, Array]


class Fold(NamedTuple):
    """A training sample, and rows to judge it on.

    Attributes
    ----------
    train : Sample
        It has every row of `whole`, and those that are left out have no weight.
    whole : Sample
        The data, or a condensed sample that has its moments.
    held : ndarray of int
        The rows of `whole` that are held out.
    test : ndarray of int
        The rows of the user's X that they stand for.
    """

    train: Sample
    whole: Sample
    held: Array
    test: Array

    @property
    def proportions(self) -> Array:
        """Each class's share of the training weight, which may be 0."""
        return np.bincount(self.whole.codes, self.train.weights) / self.train.n

    @property
    def weights(self) -> Array:
        """Those of the held-out rows, but 0 in a class that training lacks."""
        known = self.proportions[self.whole.codes[self.held]] > 0
        return self.whole.weights[self.held] * known


def read_splits(cv: Any, data: Sample, groups: Any) -> list[Split]:
    """The splits that have something to learn from, and some weight to judge."""
    rows = data.shape[0]
    if groups is not None and np.shape(groups) != (rows,):
        raise ValueError(
            f"groups has shape {np.shape(groups)}, but X has {rows} rows. Give the "
            "group of each row."
        )
    if cv is None or isinstance(cv, Integral):
        count = read_count(5 if cv is None else cv, "cv", low=2)
        splits = _stratified(count, data, groups)
    else:
        # A list of splits is read here, since scikit-learn's errors do not name cv.
        given = cv
        if hasattr(cv, "split") or not isinstance(cv, Iterable):
            given = check_cv(cv).split(data.given, data.classes[data.codes], groups)
        splits = (_read_split(split, rows) for split in given)
    positive = data.weights > 0
    weighted = (
        (train[positive[train]], test[positive[test]]) for train, test in splits
    )
    return [(a, b) for a, b in weighted if _is_usable(data, a, b)]


def require_splits(cv: Any, data: Sample, splits: list[Split]) -> None:
    """Refuse to tune where cross-validation could say nothing of some class."""
    remedy = "set alpha (for GreedyLDA, max_features) to a number"
    members = np.bincount(data.codes, data.weights > 0)
    if (cv is None or isinstance(cv, Integral)) and (members == 1).any():
        raise ValueError(
            f"The class {data.classes.tolist()[np.argmax(members == 1)]!r} has 1 "
            f"sample, too few to cross-validate. Drop it, or {remedy}."
        )
    if not splits:
        raise ValueError(
            "There is too little to cross-validate: no split of cv holds out a row and "
            "trains on two classes, one with two rows. Add rows or groups, or "
            f"{remedy}."
        )


def fold_of(data: Sample, train: Array, held: Array, test: Array) -> Fold:
    """The fold that trains on some rows of the data, which may repeat."""
    counts = np.bincount(train, minlength=data.shape[0])
    return Fold(data.repeated(counts), data, held, test)


def held_out_count(data: Sample, splits: list[Split]) -> float:
    """How many rows' worth of evidence the held-out rows give.

    A weight of k counts as k rows. Weights that were scaled down, say to a sum of 1,
    count as Kish's effective size, which for whole numbers is never the larger.
    """
    held = np.zeros(data.shape[0], dtype=bool)
    for _, test in splits:
        held[test] = True
    weights = data.weights[held]
    total = weights.sum()
    return float(max(total, 1 / ((weights / total) ** 2).sum())) if total else 0.0


def design_effect(data: Sample, groups: Any) -> float:
    """How many rows it takes to tell as much as one independent row would.

    It is the variance of a column's product with the labels, as found from the sums
    in each group, over what it would be if the rows were independent.
    """
    varies = np.flatnonzero(data.covariance.diagonal())
    if not len(varies):
        return 1.0
    _, members = np.unique(np.asarray(groups), return_inverse=True)
    # A million entries are plenty for one average.
    columns = varies[:: 1 + len(varies) * data.shape[0] // 10**6]
    residuals = data.covariance.factor.columns(columns)
    residuals /= np.linalg.norm(residuals, axis=0)
    roots = np.sqrt(data.weights)
    found = expected = 0.0
    for scores in data.class_scores.T:
        labels = scores[data.codes]
        found += ((by_group(labels * roots, members) @ residuals) ** 2).sum()
        expected += np.einsum("i,ij,ij->", labels**2, residuals, residuals)
    # Independent rows give about 1, and then the groups are to change only the folds.
    return found / expected if found > 1.5 * expected else 1.0


def _stratified(count: int, data: Sample, groups: Any) -> Iterator[Split]:
    """Up to `count` folds. The row of a class that has no other is never held out."""
    members = np.bincount(data.codes, data.weights > 0).astype(int)
    rows = np.flatnonzero((data.weights > 0) & (members[data.codes] > 1))
    alone = np.flatnonzero((data.weights > 0) & (members[data.codes] == 1))
    count = members[members > 1].min(initial=count) if len(rows) else 0
    splitter = StratifiedKFold
    if groups is not None:
        groups, splitter = np.asarray(groups)[rows], StratifiedGroupKFold
        count = min(count, len(np.unique(groups)))
    if count > 1:
        for train, test in splitter(count).split(rows, data.codes[rows], groups):
            yield np.append(rows[train], alone), rows[test]


def _read_split(split: Any, rows: int) -> Split:
    try:
        train, test = (
            np.arange(rows)[part if len(part) else []]
            for part in map(np.asarray, split)
        )
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"cv has a split that does not fit the {rows} rows of X: {error}. Give "
            "pairs (train, test) of row positions. Inside another cross-validation, "
            "give a splitter and groups instead."
        ) from error
    return train, test


def _is_usable(data: Sample, train: Array, test: Array) -> bool:
    members = np.bincount(
        data.codes[train], np.maximum(data.weights[train], 1), len(data.classes)
    )
    spread = np.count_nonzero(members) > 1 and members.max() > 1
    return bool(spread and members[data.codes[test]].any())
