"""The classifier that selects features by the greedy search."""

from functools import partial
from typing import Any, Self

import numpy as np

from .._data.sample import Sample
from .._data.validation import read_count
from .._greedy.search import greedy_search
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
        Stop when every gain in Δ² is below it. "cv" tunes it, as the paper does;
        each fold takes as many steps as the candidate gives on all the rows.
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
        splits, reach, most = self._splits(data), 16, min(data.shape)
        if self.max_features is not None:
            most = min(most, read_count(self.max_features, "max_features", low=0))
        while True:
            reach = min(reach, most)
            name = "steps"
            values = steps = np.arange(1, reach + 1)
            if self.tau is not None:
                name, (values, steps) = "tau", _thresholds(data, reach)
            candidates = partial(_after_steps, steps, reach)
            best = self._tune(data, splits, name, values, candidates)
            sizes, losses = self.cv_results_["mean_size"], self.cv_results_["mean_loss"]
            if reach == most or sizes[np.nanargmin(losses)] <= reach / 2:
                return best
            reach *= 2


def _thresholds(data: Sample, reach: int) -> tuple[Array, Array]:
    """A τ for each place where one can stop the search, and the steps taken by then.

    The folds are stopped by those steps and not by τ, since gains vary so much
    between samples that a τ which suits the folds often fails on the whole.
    """
    gains = greedy_search(data, max_features=reach).gains
    least_before = np.minimum.accumulate(np.append(np.inf, gains[1:]))[:-1]
    stops = 1 + np.flatnonzero(gains[1:] < least_before)
    lows = gains[stops]
    edges = np.concatenate([4 * lows[:1], lows, lows[-1:] / 4])
    taus = np.sqrt(edges[:-1] * edges[1:]) if len(stops) else np.zeros(1)
    return taus, np.append(stops, len(gains))


def _after_steps(steps: Array, reach: int, fold: Sample) -> Points:
    """The directions after each number of steps, or after the last if it is fewer."""
    search = greedy_search(fold, max_features=reach)
    if not len(search.order):
        return Points.of(search.coef).pick([0] * len(steps))
    taken = np.minimum(steps, len(search.order))
    return Points(search.order, search.prefix_coefs[taken - 1])
