"""The subset of a given size with the largest Δ²: the greedy search's reference."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.base import Data
from .._data.conditioning.selection import Selection, blocks, rounded
from .._data.gaussian import Gaussian
from .._data.read import read_data
from .._data.validation import read_count
from .._display import Displayed, coef_table
from .._limits import limits
from .._types import Array
from .scaled import Scaled
from .swaps import Swaps
from .tree import Tree

# In floats, values of Δ² within this share of each other are tied.
_TIE = 2.0**-40
# A bound on more features than this would cost too much, and delay Ctrl-C.
_MOST_IN_A_BOUND = 1024
_RESTARTS = 200


@dataclass(frozen=True, repr=False, eq=False)
class Subset(Displayed):
    """The features that `best_subset` chose, and the direction that they give.

    Attributes
    ----------
    support : ndarray of int, of shape (size,)
        The chosen columns, sorted.
    coef : ndarray of shape (p,), or (p, K − 1) for K > 2 classes
        Σ_SS⁻¹δ_S on the support S, with 0 for a feature that adds nothing. After a
        separation, or for K > 2, the least-squares fit of `Sample.Y`.
    mahalanobis_squared : float or Fraction
        Δ² on the support. It is ``inf`` if two classes are separated.
    proved : bool
        Whether it was shown that no subset of this size has a larger Δ².
    exact_coef : ndarray of Fraction, of shape (p,), or None
        After an exact search on two classes; `coef` is then its correct rounding.
    feature_names : ndarray of shape (p,) or None
    classes : ndarray of shape (K,)
    """

    support: Array
    coef: Array
    mahalanobis_squared: Any
    proved: bool
    exact_coef: Array | None
    feature_names: Array | None
    classes: Array

    def _headline(self) -> str:
        return (
            f"Subset of {len(self.support)} of {len(self.coef)} features, "
            f"Δ² = {_as_float(self.mahalanobis_squared):.6g}: "
            + ("proved best" if self.proved else "the best found, but not proved")
        )

    def _table(self) -> list[Any]:
        return coef_table(self.coef, self.support, self.feature_names, self.classes)


def best_subset(data: Data | Gaussian, size: int, exact: bool = False) -> Subset:
    """The `size` features with the largest Δ² = δ_Sᵀ Σ_SS⁻¹ δ_S.

    Branch and bound proves the answer, if it can within ``limits.subset_operations``.
    Otherwise the answer is the best that swaps and restarts find, with
    ``proved=False``. It is never worse than as many steps of `greedy_search`.

    Ties go to the subset whose sorted columns come first. But nothing can beat features
    that separate two classes, or that leave no gain to any other. The search ends at
    the first such set that it meets, and makes up the size with the lowest columns.

    Parameters
    ----------
    data : Sample, Moments or Gaussian
        With any number of classes. See `Sample.mahalanobis_squared`.
    size : int
    exact : bool
        Compare in rational arithmetic, on the input as given, all the subsets that
        rounding leaves in doubt. Otherwise values within 10⁻¹² of each other are tied.

    Returns
    -------
    Subset

    Examples
    --------
    The best single feature is not in the best pair.

    >>> import lassolda as ll
    >>> data = ll.Moments([[1, 0, 0], [0, 5, 4], [0, 4, 5]], delta=[1, 2, -2])
    >>> best = ll.best_subset(data, 2, exact=True)
    >>> best.support.tolist(), best.mahalanobis_squared, best.proved
    ([1, 2], Fraction(8, 1), True)
    >>> ll.greedy_search(data, max_features=2).support.tolist()
    [0, 1]
    """
    data = read_data(data)
    size, p = read_count(size, "size", low=0), data.shape[1]
    if size > p:
        raise ValueError(f"size is {size}, but there are only {p} features. Lower it.")
    data.require_unchanged()
    contest = _Contest(data, size, exact)
    proved = contest.run()
    support, selection = contest.winner()
    coef, exact_coef = selection.direction(selection.prefix_coefs())
    return Subset(
        np.array(support, dtype=int),
        coef,
        selection.mahalanobis_squared,
        proved,
        exact_coef,
        data.feature_names,
        data.classes,
    )


class _Contest:
    """Keeps the best subset so far, and measures each rival with care."""

    def __init__(self, data: Data, size: int, exact: bool) -> None:
        self._data, self._size, self._exact = data, size, exact
        self._best = greedy = data.selection(exact, size)
        self._usable, self._work = greedy.open.copy(), 0.0
        while len(greedy.order) < size and greedy.mahalanobis_squared < math.inf:
            if not (step := greedy.best()):
                break
            greedy.take(step)
        self._unbeatable = len(greedy.order) < size or math.inf in greedy.gains

    def run(self) -> bool:
        """Find the best subset, and say whether that is proved."""
        if self._unbeatable or self._size in (0, 1, self._data.shape[1]):
            return True
        moments = Scaled(self._data, self._exact)
        swaps = Swaps(moments, self._size)
        self._offer(swaps.climb(self._best.order)[1])
        if self._unbeatable or self._prove(moments):
            return True
        if len(self._best.order) == self._size and not self._is_saturated():
            self._offer(swaps.restart(self._best.order, _RESTARTS))
        return self._unbeatable or self._is_saturated()

    def winner(self) -> tuple[list[int], Selection]:
        """The support, and a selection of its features."""
        best, core = self._best, sorted(self._best.order)
        if not self._unbeatable:
            return core, best
        for column in core[::-1]:
            rest = [c for c in core if c != column]
            if self._compare(self._measure(rest)) >= 0:
                core = rest
        others = [c for c in range(self._size) if c not in core]
        support = [*core, *others][: self._size]
        return sorted(support), self._measure(support)

    def _prove(self, moments: Scaled) -> bool:
        """Whether every subset was beaten or measured, within the limit."""
        data, size, p = self._data, self._size, self._data.shape[1]
        most = max(min(data.covariance.rank_bound, _MOST_IN_A_BOUND), size)
        # Features that fit in no bound must be tried in every combination. Each pair
        # needs a covariance, whose products BLAS does several at a time.
        self._work = p * p * data.shape[0] / 16
        least = 5 * math.comb(p - most, size) + int(self._work)
        if least > limits.subset_operations:
            return False
        columns = np.arange(p)
        if size == 2:
            tree = Tree(moments, 2, 2, self._usable)
            runs = blocks(columns, max(data.shape), 2**20)
            return all(self._walk(tree, moments.rows(run), run[0], 2) for run in runs)
        if p * p > limits.dense_entries:
            return False
        gram = moments.rows(columns)
        # Pairs come first, to be rid of the columns that repeat an earlier one.
        return self._walk(Tree(moments, 2, 2, self._usable), gram, 0, 2) and self._walk(
            Tree(moments, size, most, self._usable), gram, 0, size
        )

    def _walk(self, tree: Tree, rows: Array, first: int, size: int) -> bool:
        if size == self._size:
            tree.bar = _as_float(self._best.mahalanobis_squared) * (1 - _TIE)
        for subset, work in tree.walk(rows, int(first)):
            self._work += work
            if self._unbeatable or self._work > limits.subset_operations:
                return self._unbeatable
            if subset and len(self._offer(subset).order) < len(subset):
                # A dependent feature adds nothing, so a smaller subset does as well.
                tree.prune()
                if size == 2:
                    tree.close(subset[-1])
                    self._usable[subset[-1]] = False
            if size == self._size:
                tree.bar = _as_float(self._best.mahalanobis_squared) * (1 - _TIE)
        return True

    def _offer(self, subset: list[int]) -> Selection:
        """Measure a subset, and keep it if it is the best so far."""
        if set(subset) == set(self._best.order):
            return self._best
        rival = self._measure(subset)
        verdict = self._compare(rival)
        if rival.mahalanobis_squared == math.inf:
            self._best, self._unbeatable = rival, True
        elif len(rival.order) == self._size and verdict >= 0:
            if verdict > 0 or sorted(rival.order) < sorted(self._best.order):
                self._best = rival
            if verdict == 0:
                self._is_saturated()
        return rival

    def _is_saturated(self) -> bool:
        """Whether the best subset leaves no gain to any other feature."""
        self._unbeatable = self._unbeatable or self._best.best() is None
        return self._unbeatable

    def _measure(self, subset: Iterable[int]) -> Selection:
        selection = self._data.selection(self._exact)
        selection.include(subset)
        # What a call from Python costs, in the multiplications that it could have done.
        each = 10**6 + 16 * sum(self._data.shape)
        self._work += (len(selection.order) + 1) * each * (10 if self._exact else 1)
        return selection

    def _compare(self, rival: Selection) -> int:
        """1 if the rival beats the best so far, 0 if they tie, and −1 otherwise."""
        new, old = rival.mahalanobis_squared, self._best.mahalanobis_squared
        if not self._exact and math.isclose(new, old, rel_tol=_TIE):
            return 0
        return (new > old) - (new < old)


def _as_float(value: Any) -> float:
    return float(rounded(np.array([value], dtype=object))[0])
