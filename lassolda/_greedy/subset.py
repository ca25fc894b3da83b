"""The subset of a given size with the largest Δ²: the greedy search's reference."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from .._data.base import Data
from .._data.conditioning.selection import Selection, blocks
from .._data.gaussian import Gaussian
from .._data.read import read_data
from .._data.validation import read_count
from .._display import Displayed, coef_table
from .._limits import limits
from .._results import nearest_float
from .._types import Array
from .scaled import Scaled
from .swaps import Swaps
from .tree import Tree

# In floats, values of Δ² within this share of each other are tied.
_TIE = 2.0**-40
# A bound on more features than this would cost too much, and delay Ctrl-C.
_MOST_IN_A_BOUND = 1024
# The multiplications that could be done in the time of one call from Python.
_CALL = 10**4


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

    Examples
    --------
    >>> import lassolda as ll
    >>> data = ll.Moments([[1, 0], [0, 1]], delta=[2, 1])
    >>> subset = ll.best_subset(data, 1)
    >>> subset.support, subset.proved
    (array([0]), True)
    """

    __module__ = "lassolda"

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
            f"Δ² = {nearest_float(self.mahalanobis_squared):.6g}: "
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
        self._dependent: list[set[int]] = []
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
        if not self._is_saturated():
            self._offer(swaps.restart(self._best.order))
        return self._is_saturated()

    def winner(self) -> tuple[list[int], Selection]:
        """The support, and a selection of its features."""
        if not self._unbeatable:
            return sorted(self._best.order), self._best
        core = self._pared(self._best.order, lambda _, found: self._compare(found) >= 0)
        others = [c for c in range(self._size) if c not in core]
        support = [*core, *others][: self._size]
        return sorted(support), self._measure(support)

    def _prove(self, moments: Scaled) -> bool:
        """Whether every subset was beaten or measured, within the limit."""
        data, size, p = self._data, self._size, self._data.shape[1]
        most = max(min(data.covariance.rank_bound, _MOST_IN_A_BOUND), size)
        # BLAS forms Σ many products at a time. Features that fit in no bound must then
        # be tried in every combination.
        self._work = p * moments.row_cost / 16
        each = 2 * size + 3 * len(moments.differences)
        if each * math.comb(p - most, size) > limits.subset_operations - self._work:
            return False
        columns = np.arange(p)
        if size == 2:  # pairs need only a few rows of Σ at a time
            most, runs = 2, list(blocks(columns, max(data.shape), 2**20))
        elif p * p <= limits.dense_entries:
            runs = [columns]
        else:
            return False
        tree = Tree(moments, size, most, self._usable, self._bar())
        walks = (tree.walk(moments.rows(run), int(run[0])) for run in runs)
        for subset, work in chain.from_iterable(walks):
            self._work += work + _CALL * (4 + len(self._dependent) / 64)
            if subset:
                self._settle(tree, subset)
            if self._unbeatable or self._work > limits.subset_operations:
                return self._unbeatable
        return True

    def _settle(self, tree: Tree, subset: list[int]) -> None:
        """Tell the tree what becomes of a subset that it could not rule out.

        A subset whose features are dependent does no better than a smaller one, and
        nor does any that holds it.
        """
        if any(map(set(subset).issuperset, self._dependent)):
            tree.prune()
        elif len(self._offer(subset).order) == len(subset) or self._unbeatable:
            tree.bar = self._bar()
        else:
            tree.prune()
            least = self._pared(
                subset, lambda part, found: len(found.order) < len(part)
            )
            if len(least) <= 2:  # a constant, or a copy of an earlier column
                tree.close(least[-1])
            else:
                self._dependent.append(set(least))

    def _bar(self) -> float:
        return nearest_float(self._best.mahalanobis_squared) * (1 - _TIE)

    def _pared(
        self, subset: list[int], holds: Callable[[list[int], Selection], bool]
    ) -> list[int]:
        """A least part of the subset of which something still holds, sorted."""
        least = sorted(subset)
        for column in least[::-1]:
            rest = [c for c in least if c != column]
            if holds(rest, self._measure(rest)):
                least = rest
        return least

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
        each = _CALL * (1000 if self._exact else 100) + 16 * sum(self._data.shape)
        self._work += (len(selection.order) + 1) * each
        return selection

    def _compare(self, rival: Selection) -> int:
        """1 if the rival beats the best so far, 0 if they tie, and −1 otherwise."""
        new, old = rival.mahalanobis_squared, self._best.mahalanobis_squared
        if not self._exact and math.isclose(new, old, rel_tol=_TIE):
            return 0
        return (new > old) - (new < old)
