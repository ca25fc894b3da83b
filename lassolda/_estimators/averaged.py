"""One classifier for sparse and dense signals: an average over several families."""

from functools import cache, partial
from typing import Any

import numpy as np
from scipy.special import softmax

from .._data.sample import Sample
from .._points import Points
from .._problems.lasso import LassoProblem
from .._types import Array
from . import alphas, calibration
from . import closed_forms as forms
from .folds import Fold
from .greedy import greedy_family
from .tuned import Choice, PlainClassifier, tabulate
from .tuning import (
    Candidate,
    CrossValidation,
    Directions,
    Family,
    Fits,
    Trial,
    fit_fold,
)

# Held-out evidence is noisier than a likelihood, so its differences are damped.
_TEMPERATURE = 3

Members = list[tuple[Candidate, float]]


class AveragedLDA(PlainClassifier):
    """A linear classifier that averages sparse and dense ones, for any K.

    The families are the Lasso, least squares on the Lasso's features, the greedy
    search, ridge on the features of largest |t| (at two strengths), ridge on all of
    them, and shrunken centroids. Each starts with an equal share, spread over its
    candidates. A candidate's share is multiplied by exp(L/3)/size^(1/6), where L is
    its held-out evidence, and the calibrated log-odds are averaged with those weights.

    Parameters
    ----------
    priors, cv, n_jobs, calibrate
        As in `LassoLDA`.
    max_features : int, optional
        Larger candidates are left out, and the average keeps its largest coefficients.

    Attributes
    ----------
    coef_, intercept_, support_, rule_, cv_scores_
        As in `LassoLDA`.
    weights_ : dict
        Each family's weight. They sum to 1, or are all 0 if no signal was found.
    cv_results_ : dict
        As in `LassoLDA`, with each candidate's "setting", "method" and "weight".
        `best_index_` points to the heaviest.

    Examples
    --------
    >>> import lassolda as ll
    >>> X, y = ll.models.tian_feng_1(200).sample(200, random_state=0)
    >>> weights = ll.AveragedLDA().fit(X, y).weights_
    >>> weights["ridge"] < 0.01 < weights["lasso"]
    True
    """

    __module__ = "lassolda"

    scoring, one_se = None, False

    def __init__(
        self,
        priors: Any = None,
        cv: Any = 5,
        n_jobs: int | None = None,
        calibrate: bool = True,
        max_features: int | None = None,
    ) -> None:
        self.priors, self.cv, self.n_jobs = priors, cv, n_jobs
        self.calibrate, self.max_features = calibrate, max_features

    def _families(self, data: Sample) -> list[Family]:
        lasso, most = alphas.path_family(LassoProblem, data, None), self._most(data)

        started = cache(lasso.start)

        @cache
        def path(sample: Sample, *settings: float) -> Points:
            return started(sample)(np.array(settings))

        def shared(sample: Sample, settings: Array) -> Points:
            return path(sample, *settings)

        def refitted(sample: Sample, settings: Array) -> Points:
            return forms.least_squares(sample, shared(sample, settings))

        stages = list(lasso.stages)
        families = {
            "lasso": Family(partial(partial, shared), stages),
            "relaxed lasso": Family(partial(partial, refitted), stages),
            "greedy": greedy_family(min(most, data.shape[0])),
            "screened ridge": forms.by_screening(data, most, 1.0),
            "screened weak ridge": forms.by_screening(data, most, 0.2),
            "ridge": forms.by_ridge(data, most),
            "centroids": forms.by_count(forms.shrunken_centroids, most),
        }
        return [one._replace(labels={"method": name}) for name, one in families.items()]

    def _choose(self, data: Sample, study: CrossValidation) -> Choice:
        trials = [study.run(family) for family in self._families(data)]
        self.cv_results_ = results = tabulate("setting", trials, study)
        results["weight"] = weights = _weights(results, study, self._most(data))
        self.best_index_ = self.one_se_index_ = int(weights.argmax())
        chosen = []
        self.weights_ = {}
        for i, trial in enumerate(trials):
            own = weights[results["family"] == i]
            self.weights_[trial.family.labels["method"]] = float(own.sum())
            members = [(trial.candidates[j], own[j]) for j in np.flatnonzero(own)]
            chosen += [(trial, members)] if members else []
        start = partial(_average, study, chosen, self._most(data))
        family = Family(start, [np.zeros(1)])
        return Choice(family, 0, study.run(family).candidates[0])


def _weights(results: dict[str, Array], study: CrossValidation, most: int) -> Array:
    family, sizes = results["family"], results["mean_size"]
    allowed = (sizes > 0) & (sizes <= most)
    weights = np.zeros(len(sizes))
    if allowed.any() and calibration.is_signal(
        study.data, study.count, results["evidence"]
    ):
        family, sizes = family[allowed], sizes[allowed]
        merit = results["evidence"][allowed] - np.log(np.maximum(sizes, 1)) / 2
        weights[allowed] = softmax(
            merit / _TEMPERATURE - np.log(np.bincount(family)[family])
        )
        # Without its faintest members, an average of sparse models is still sparse.
        weights[weights < weights.max() / 100] = 0
        weights /= weights.sum()
    return weights


def _average(
    study: CrossValidation, chosen: list[tuple[Trial, Members]], most: int, data: Sample
) -> Directions:
    """The direction of the members' mean log-odds, on a fold or on all the rows."""
    f = next((f for f, fold in enumerate(study.folds) if fold.train is data), None)
    none = np.empty(0, dtype=int)
    fold = Fold(data, data, none, none) if f is None else study.folds[f]
    slopes = np.zeros((data.shape[1], len(study.data.classes)))
    for trial, members in chosen:
        if f is None:
            settings = np.array([candidate.setting for candidate, _ in members])
            whole = fit_fold(fold, trial.family.start(data)(settings))
        for i, (one, weight) in enumerate(members):
            fits, place = (whole, i) if f is None else (one.fits[f], one.place)
            slopes[fits.features] += weight * _slopes(
                fits, place, one, fold, study.count
            )
    slopes = slopes[:, fold.proportions > 0] * data.scale[:, None]
    direction = (slopes * data.proportions) @ data.class_scores
    direction[np.argsort(-np.linalg.norm(direction, axis=1), kind="stable")[most:]] = 0
    return lambda _: Points.of(direction)


def _slopes(fits: Fits, place: int, one: Candidate, fold: Fold, count: float) -> Array:
    """The calibrated slopes of each class's score, of shape (s, K)."""
    centroids, variances = calibration.held_out_model(
        one.sums, count, fits.centroids[place], fold.proportions
    )
    return fits.scalings[place] @ (centroids / variances).T
