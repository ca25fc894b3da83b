"""The steps of every classifier's `fit`: read, cross-validate, refit and calibrate."""

from contextlib import suppress
from copy import copy
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from .._data import validation
from .._data.sample import Sample
from .._errors import InfeasibleError, SolverError
from .._results import support_of
from .._types import Array
from . import calibration, folds, losses
from .classifier import Description, RuleClassifier
from .condensed import condensed
from .labels import read_sample, with_classes, with_columns
from .tuning import Candidate, CrossValidation, Family, Trial, capped

COMMON = """priors : "uniform", array of shape (K,), or dict or Series keyed by label
        By default, the class proportions.
    cv : int, splitter or list of (train, test)
        An int gives that many stratified folds, or fewer if a class is smaller.
    scoring : str or callable, optional
        The loss to tune by. The default, "unexplained", is 1 − R² of the held-out
        labels. The others are "gaussian", "brier", "error", "log_loss" and any
        scikit-learn scorer.
    one_se : bool
        Take the sparsest model within one standard error of the best.
    n_jobs : int, optional
        How many folds to run at once.
    calibrate : bool
        Scale the log-odds by held-out rows. If False they are the papers' plug-in
        rule, which on wide data is far too sure of itself.
    max_features : int, optional
        The most features that the model may use.

    Attributes
    ----------
    coef_ : ndarray of shape (1, p), or (K, p) for K > 2
    intercept_ : ndarray of shape (1,), or (K,)
        With `coef_`, the log-odds in the units of the given X.
    support_ : ndarray of int
    rule_ : Rule
    cv_results_ : dict or None
        The columns of a table with a row for each candidate: its setting, "family",
        "mean_loss", "se_loss", "mean_size", "evidence", and "split0_loss" and so on.
        `best_index_` and `one_se_index_` point into it, and `scoring_` names the loss.
    cv_scores_ : ndarray of shape (n,) or (n, K), or None
        Each training row's `decision_function` while it was held out."""


class Results(dict[str, Array]):
    """Columns of equal length. "fold_loss" stacks the splits' losses: (folds, m)."""

    def __missing__(self, key: str) -> Array:
        if key != "fold_loss":
            raise KeyError(key)
        return np.array([self[name] for name in self if name.startswith("split")])


class Choice(NamedTuple):
    """The setting to fit all the rows with, and what the folds say of it."""

    family: Family
    setting: Any
    candidate: Candidate | None


class TunedClassifier(RuleClassifier):
    """A subclass gives families of candidates, and this class does the rest."""

    priors: Any
    cv: Any
    scoring: Any
    one_se: bool
    n_jobs: int | None
    calibrate: bool
    max_features: int | None
    standardize = False

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__doc__ = cls.__doc__ and cls.__doc__.replace("{common}", COMMON)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Fit to X of shape (n, p) and labels y.

        A weight of k counts as k rows. Rows that share a value of `groups`, such as a
        patient, are kept in one fold.
        """
        self._forget()
        try:
            self._fit(X, y, sample_weight, groups)
        except BaseException:
            self._forget()
            raise
        return self

    def first_features(self, data: Sample, count: int) -> Array:
        """The method's last direction before it takes more than `count` features.

        It has shape `data.coef_shape`, and is in the units of the given X. Nothing is
        cross-validated, and the classifier need not be fitted.
        """
        data, count = self._prepared(data), validation.read_count(count, "count", low=0)
        with data.checked_once():
            family = copy(self).set_params(max_features=count)._sparse_to_dense(data)
            *_, settings = capped(family, data, count)
            coef = family.start(data)(settings[-1:]).dense(0, data.shape[1])
        return (coef / data.scale[:, None]).reshape(data.coef_shape)

    def _families(self, data: Sample) -> list[Family]:
        """The candidates. If nothing is tuned, their last setting is the given one."""
        raise NotImplementedError

    def _sparse_to_dense(self, data: Sample) -> Family:
        """The method's whole path, whatever setting was given."""
        return self._families(data)[0]

    def _refit(
        self, data: Sample, small: Sample, choice: Choice
    ) -> tuple[Array, Array]:
        """The direction on all the rows, and some features in their order of entry.

        `small` has the moments of `data`, and may have far fewer rows.
        """
        points = choice.family.start(small)(np.array([choice.setting]))
        return points.dense(0, data.shape[1]), np.empty(0, dtype=int)

    def _setting(self) -> str:
        """The name of what is tuned."""
        return "alpha"

    def _is_tuned(self) -> bool:
        return True

    def _needs_rows(self) -> bool:
        """Whether the method reads more of a sample than its class moments."""
        return False

    def _prepared(self, data: Sample) -> Sample:
        return data.prepared(self.standardize)

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        data, classes, priors = read_sample(X, y, sample_weight, self.priors)
        validation.require_same_order(X, groups, "groups")
        if self.max_features is not None:
            validation.read_count(self.max_features, "max_features", low=0)
        self.scoring_ = losses.name_of(self.scoring)
        self.cv_results_: Any = None
        self.best_index_: Any = None
        self.one_se_index_: Any = None
        self.cv_scores_: Any = None

        with data.checked_once():
            data = self._prepared(data)
            small, study = self._cross_validation(X, data, priors, groups)
            choice = self._choose(small, study)
            coef, order = self._refit(data, small, choice)
            rule = small.rule(coef, priors)
            if choice.candidate is not None:
                self.cv_scores_ = with_columns(
                    study.scores(choice.candidate), data.classes, classes
                )
        if self.calibrate:
            nothing = calibration.Sums(*np.zeros((4, len(data.classes) - 1)))
            sums = nothing if choice.candidate is None else choice.candidate.sums
            rule = calibration.calibrated(rule, sums, study.count, data.proportions)
        self._describe(data, classes, support_of(coef), order)
        self._adopt(with_classes(rule, classes))

    def _cross_validation(
        self, X: Any, data: Sample, priors: Array | None, groups: Any
    ) -> tuple[Sample, CrossValidation]:
        tuned, splits, loss = self._is_tuned(), [], None
        if tuned or self.calibrate:
            splits = folds.read_splits(self.cv, data, groups)
        if tuned:
            folds.require_splits(self.cv, data, splits)
            loss = losses.read_loss(self.scoring, X, data, priors)
        small, made = condensed(data, splits, not self._needs_rows())
        made = [fold._replace(train=self._prepared(fold.train)) for fold in made]
        small = small if small is data else self._prepared(small)
        count = folds.held_out_count(data, splits)
        if groups is not None and splits:
            count /= folds.design_effect(data, groups)
        settings = priors, loss, self.calibrate, self.n_jobs
        return small, CrossValidation(data, made, count, *settings)

    def _choose(self, data: Sample, study: CrossValidation) -> Choice:
        families = self._families(data)
        if self.max_features is not None:
            families = [
                family._replace(stages=capped(family, data, self.max_features))
                for family in families
            ]
        if self._is_tuned():
            return self._best(_run_all(study, families), study)
        (family,) = families
        *_, settings = family.stages
        candidate = None
        if study.folds:
            # A fit that all the rows allow does not fail for the sake of a fold.
            with suppress(InfeasibleError, SolverError):
                (candidate,) = study.run(
                    family._replace(stages=[settings[-1:]])
                ).candidates
        return Choice(family, settings[-1].item(), candidate)

    def _best(self, trials: list[Trial], study: CrossValidation) -> Choice:
        """Set `cv_results_` and the indices into it."""
        self.cv_results_ = results = tabulate(self._setting(), trials, study)
        mean, family = results["mean_loss"], results["family"]
        if np.isnan(mean).all():
            raise ValueError(f"scoring={self.scoring!r} gave NaN. Choose another.")
        signal = calibration.is_signal(study.data, study.count, results["evidence"])
        used = results["mean_size"] > 0
        if study.loss is None and used.any():
            # One test decides whether to select anything, and the loss then how much.
            mean = np.where(used if signal else np.arange(len(mean)) == 0, mean, np.nan)
        best = np.nanargmin(mean)
        # Losses that differ by rounding are ties, and go to the earlier candidate.
        bar = mean[best] + 1e-10 * max(abs(mean[best]), np.nanmax(mean) - mean[best])
        best = np.argmax(mean <= bar)
        near = results["mean_loss"] <= bar + results["se_loss"][best]
        simple = np.argmax(near & (family == family[best]))
        self.one_se_index_ = int(simple)
        self.best_index_ = int(simple if self.one_se else best)
        candidate = [c for trial in trials for c in trial.candidates][self.best_index_]
        chosen = trials[family[self.best_index_]].family
        return Choice(chosen, candidate.setting, candidate)

    def _describe(
        self, data: Sample, classes: Array, support: Array, order: Array
    ) -> None:
        scale = data.scale[support]
        means = np.full((len(classes), len(support)), np.nan)
        means[np.isin(classes, data.classes)] = data.means[:, support] * scale
        order, entry = order[np.isin(order, support)], np.full(len(support), np.nan)
        entry[np.searchsorted(support, order)] = 1 + np.arange(len(order))
        self._description = Description(means, data.deviations[support] * scale, entry)


class PlainClassifier(TunedClassifier):
    """A method on standardised columns that has only the settings common to all."""

    standardize = True

    def __init__(
        self,
        priors: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        one_se: bool = False,
        n_jobs: int | None = None,
        calibrate: bool = True,
        max_features: int | None = None,
    ) -> None:
        self.priors, self.calibrate, self.max_features = priors, calibrate, max_features
        self.cv, self.scoring, self.one_se, self.n_jobs = cv, scoring, one_se, n_jobs

    def _setting(self) -> str:
        return "features"

    def _most(self, data: Sample) -> int:
        p = data.shape[1]
        return p if self.max_features is None else min(self.max_features, p)


def _run_all(study: CrossValidation, families: list[Family]) -> list[Trial]:
    """A trial for each family. One that is infeasible is left out, unless all are."""
    trials, errors = [], []
    for family in families:
        try:
            trials.append(study.run(family))
        except (InfeasibleError, SolverError) as error:
            if not (family.optional or isinstance(error, InfeasibleError)):
                raise
            errors.append(error)
    if not trials:
        raise errors[0]
    return trials


def tabulate(setting: str, trials: list[Trial], study: CrossValidation) -> Results:
    """A row for each candidate of each trial."""
    family = np.repeat(np.arange(len(trials)), [len(trial.sizes) for trial in trials])
    settings = [one.setting for trial in trials for one in trial.candidates]
    results = Results({setting: np.array(settings), "family": family})
    for name in trials[0].family.labels if len(trials) > 1 else []:
        labels = (trial.family.labels[name] for trial in trials)
        results[name] = np.fromiter(labels, dtype=object)[family]
    table = np.concatenate([trial.losses for trial in trials])
    results["mean_loss"], results["se_loss"] = study.summarize(table)
    results["mean_size"] = np.concatenate([trial.sizes for trial in trials])
    results["evidence"] = np.concatenate([trial.evidence for trial in trials])
    results.update({f"split{f}_loss": column for f, column in enumerate(table.T)})
    return results
