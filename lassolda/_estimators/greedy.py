"""The classifier that selects features by the greedy search."""

from functools import partial
from typing import Any, Self

import numpy as np

from .._data.sample import Sample
from .._data.validation import read_count
from .._greedy.search import Search, greedy_search
from .._points import Points
from .._types import Array
from .tuning import TunedClassifier


class GreedyLDA(TunedClassifier):
    """LDA on the features that `greedy_search` takes, for any K.

    With neither `max_features` nor `tau`, the number of steps is tuned.

    Parameters
    ----------
    max_features : int, optional
    tau : number or "cv", optional
        Stop when every gain in Δ² is below it. "cv" tunes it, as the paper does.
    exact : bool
        Run the final search in rational arithmetic.
    priors, cv, scoring, one_se, n_jobs
        As in `LassoLDA`.

    Attributes
    ----------
    coef_, intercept_, support_, rule_, best_index_
        As in `LassoLDA`.
    tau_ : number
    solution_ : Search
    cv_results_ : dict or None
        As in `LassoLDA`, with "steps" or "tau" for "alpha".
    """

    def __init__(
        self,
        max_features: int | None = None,
        tau: Any = None,
        exact: bool = False,
        priors: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        one_se: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.max_features, self.tau, self.exact = max_features, tau, exact
        self.priors = priors
        self.cv, self.scoring, self.one_se, self.n_jobs = cv, scoring, one_se, n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X of shape (n, p) and labels y. A weight of k counts as k rows."""
        data = self._read(X, y, sample_weight)
        tau, steps = self.tau, self.max_features
        if isinstance(tau, str):
            if tau != "cv":
                raise ValueError(f"tau must be 'cv' or a number, but is {tau!r}.")
            tau = self._tune_in_rounds(data)
        elif tau is None and steps is None:
            steps = self._tune_in_rounds(data)
        self.tau_ = 0 if tau is None else tau
        self.solution_ = greedy_search(data, self.tau_, steps, self.exact)
        self._adopt(data.rule(self.solution_.coef, self.priors))
        return self

    def _tune_in_rounds(self, data: Sample) -> Any:
        """Double the length of the searches until the best one is in the first half."""
        splits, reach, most = self._splits(data), 16, data.shape[1]
        if self.max_features is not None:
            most = min(most, read_count(self.max_features, "max_features", low=0))
        while True:
            reach = min(reach, most)
            if self.tau is None:
                name, values, choose = "steps", np.arange(1, reach + 1), _after_steps
            else:
                name, values, choose = "tau", _taus(data, reach), _at_taus
            best = self._tune(
                data, splits, name, values, partial(choose, values, reach)
            )
            sizes, losses = self.cv_results_["mean_size"], self.cv_results_["mean_loss"]
            if reach == most or sizes[np.nanargmin(losses)] <= reach / 2:
                return best
            reach *= 2


def _taus(data: Sample, reach: int) -> Array:
    gains = greedy_search(data, max_features=reach).gains
    gains = gains[np.isfinite(gains)]
    return np.geomspace(gains.max(), gains.min() / 2, 50) if len(gains) else np.zeros(1)


def _after_steps(steps: Array, reach: int, fold: Sample) -> Points:
    return _prefixes(greedy_search(fold, max_features=reach), steps)


def _at_taus(taus: Array, reach: int, fold: Sample) -> Points:
    search = greedy_search(fold, taus[-1], reach)
    least_so_far = np.minimum.accumulate(search.gains[1:])
    return _prefixes(search, 1 + (least_so_far >= taus[:, None]).sum(axis=1))


def _prefixes(search: Search, steps: Array) -> Points:
    """The directions after each number of steps, or after the last if it is fewer."""
    if not len(search.order):
        return Points.of(search.coef).pick([0] * len(steps))
    taken = np.minimum(steps, len(search.order))
    return Points(search.order, search.prefix_coefs[taken - 1])
