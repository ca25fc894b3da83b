"""The classifier that selects features by the greedy search."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .._data.sample import Sample
from .._greedy.search import greedy_search
from .._points import Points
from .._types import Array
from .tuned import Choice, TunedClassifier
from .tuning import CrossValidation, Directions, Family, Trial


class GreedyLDA(TunedClassifier):
    """LDA on the features that `greedy_search` takes, for any K.

    With neither `max_features` nor `tau`, the number of steps is tuned. With
    `max_features` alone, the search takes that many.

    Parameters
    ----------
    tau : number or "cv", optional
        Stop when every gain in Δ² is below it. "cv" tunes it, as the paper does;
        each fold takes as many steps as the candidate gives on all the rows.
    exact : bool
        Run the final search in rational arithmetic.
    {common}
    tau_ : number
    solution_ : Search

    Examples
    --------
    >>> import lassolda as ll
    >>> X, y = ll.models.tian_feng_1(50).sample(300, random_state=0)
    >>> ll.GreedyLDA(max_features=3).fit(X, y).support_
    array([0, 1, 4])
    """

    __module__ = "lassolda"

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
        calibrate: bool = True,
    ) -> None:
        self.max_features, self.tau, self.exact = max_features, tau, exact
        self.priors, self.calibrate = priors, calibrate
        self.cv, self.scoring, self.one_se, self.n_jobs = cv, scoring, one_se, n_jobs

    def _setting(self) -> str:
        return "steps" if self.tau is None else "tau"

    def _is_tuned(self) -> bool:
        if isinstance(self.tau, str) and self.tau != "cv":
            raise ValueError(f"tau must be 'cv' or a number, but is {self.tau!r}.")
        return self.tau == "cv" or (self.tau is None and self.max_features is None)

    def _families(self, data: Sample) -> list[Family]:
        return [greedy_family(min(data.shape))]

    def _choose(self, data: Sample, study: CrossValidation) -> Choice:
        most = min(data.shape) if self.max_features is None else self.max_features
        family = greedy_family(min(most, *data.shape))
        self.tau_ = self.tau or 0
        if not self._is_tuned():
            if not study.folds:
                return Choice(family, self.max_features, None)
            if self.tau:
                most = len(greedy_search(data, self.tau, most).order)
            trial = study.run(family._replace(stages=[np.array([most])]))
            return Choice(family, self.max_features, trial.candidates[0])
        trial = study.run(family)
        if self.tau is None:
            return self._best([trial], study)
        stops = _by_thresholds(data, trial, most)
        if stops.sizes[-1] < trial.sizes[np.argmax(trial.evidence)]:
            # No τ stops the search near its best length, so see where the others do.
            whole = np.arange(min(most, *data.shape) + 1)
            stops = _by_thresholds(
                data, study.run(family._replace(stages=[whole])), most
            )
        choice = self._best([stops], study)
        self.tau_ = choice.setting
        return choice._replace(setting=self.max_features)

    def _refit(
        self, data: Sample, small: Sample, choice: Choice
    ) -> tuple[Array, Array]:
        data = data if self.exact else small
        self.solution_ = greedy_search(data, self.tau_, choice.setting, self.exact)
        return self.solution_.coef, self.solution_.order


def greedy_family(most: int) -> Family:
    """Searches of 0 to `most` steps, whose length doubles from stage to stage."""

    def stages() -> Iterator[Array]:
        start, reach = 0, 16
        while start <= most:
            yield np.arange(start, min(reach, most) + 1)
            start, reach = reach + 1, 2 * reach

    return Family(_start, stages(), patience=0)


def _start(data: Sample) -> Directions:
    return partial(_after_steps, data)


def _after_steps(data: Sample, steps: Array) -> Points:
    """The directions after each number of steps, or after the last if it is fewer."""
    search = greedy_search(data, max_features=int(steps[-1]))
    prefixes = np.pad(search.prefix_coefs, [(1, 0), (0, 0), (0, 0)])
    return Points(search.order, prefixes[np.minimum(steps, len(search.order))])


def _by_thresholds(data: Sample, trial: Trial, most: int) -> Trial:
    """The candidates at which some τ stops the search, with that τ as their setting.

    The folds were stopped by steps and not by τ, since gains vary so much between
    samples that a τ which suits the folds often fails on the whole.
    """
    reach = len(trial.candidates) - 1
    gains = greedy_search(data, max_features=min(reach + 1, most)).gains
    least_before = np.minimum.accumulate(np.append(np.inf, gains[1:]))[:-1]
    stops = 1 + np.flatnonzero(gains[1:] < least_before)
    lows = gains[stops]
    edges = np.concatenate([4 * lows[:1], lows, lows[-1:] / 4])
    taus = np.sqrt(edges[:-1] * edges[1:]) if len(stops) else np.zeros(1)
    steps = np.append(stops, len(gains))
    steps = steps[steps <= reach]
    return Trial(
        trial.family,
        [
            trial.candidates[step]._replace(setting=tau)
            for step, tau in zip(steps, taus.tolist(), strict=False)
        ],
        [trial.losses[step] for step in steps],
        [trial.sizes[step] for step in steps],
        [trial.evidence[step] for step in steps],
    )
