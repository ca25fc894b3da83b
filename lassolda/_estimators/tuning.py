"""The one cross-validation routine, for any sequence of candidate directions."""

import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from sklearn.exceptions import DataConversionWarning
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.model_selection import StratifiedKFold, check_cv
from threadpoolctl import threadpool_limits

from .._data.rule import discriminants, log_posteriors, normalised
from .._data.sample import Sample
from .._data.validation import read_count
from .._errors import InfeasibleError
from .._points import Points
from .._types import Array
from . import losses
from .classifier import RuleClassifier

Candidates = Callable[[Sample], Points]


class TunedClassifier(RuleClassifier):
    """Chooses among candidates that run from the sparsest to the densest."""

    priors: Any
    cv: Any
    scoring: Any
    one_se: bool
    n_jobs: int | None

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Sample:
        data = Sample(X, y, sample_weight)
        if np.asarray(y).ndim == 2:
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected.",
                DataConversionWarning,
                stacklevel=3,
            )
        data.read_priors(self.priors)
        scoring = self.scoring
        named = isinstance(scoring, str) and (
            scoring in losses.LOSSES or scoring in get_scorer_names()
        )
        if not (named or scoring is None or callable(scoring)):
            raise ValueError(
                f"scoring must be one of {', '.join(losses.LOSSES)}, or a scikit-learn "
                f"scorer or its name, but is {scoring!r}."
            )
        self.cv_results_: Any = None
        self.best_index_: Any = None
        return data

    def _splits(self, data: Sample) -> list[tuple[Array, Array]]:
        cv = 5 if self.cv is None else self.cv
        if not isinstance(cv, Integral):
            labels = data.classes[data.codes]
            return list(check_cv(cv).split(data.given, labels))
        rows = np.flatnonzero(data.weights)
        counts = np.bincount(data.codes[rows])
        if counts.min() < 2:
            raise ValueError(
                f"The class {data.classes.tolist()[counts.argmin()]!r} has 1 sample, "
                "too few to cross-validate. Drop it, or set alpha (for GreedyLDA, "
                "max_features) to a number."
            )
        folds = StratifiedKFold(min(read_count(cv, "cv", low=2), counts.min()))
        return [(rows[a], rows[b]) for a, b in folds.split(rows, data.codes[rows])]

    def _tune(
        self,
        data: Sample,
        splits: list[tuple[Array, Array]],
        name: str,
        values: Array,
        candidates: Candidates,
        threads: bool = True,
    ) -> Any:
        """Set `cv_results_` and `best_index_`, and return the best of `values`.

        `candidates` gives a direction for each value, or for as many as it can reach.
        """
        several = effective_n_jobs(self.n_jobs) > 1
        with threadpool_limits(1) if several and threads else nullcontext():
            outcomes = Parallel(self.n_jobs, prefer="threads" if threads else None)(
                delayed(self._fold)(data, *split, candidates) for split in splits
            )
        folds = [fold for fold in outcomes if not isinstance(fold, InfeasibleError)]
        if not folds:
            raise outcomes[0] if outcomes else ValueError("cv gives no splits.")
        masses, tables = zip(*folds, strict=True)
        count = min(table.shape[1] for table in tables)
        loss, size = np.stack([table[:, :count] for table in tables], axis=1)
        mean = np.average(loss, axis=0, weights=masses)
        if np.isnan(mean).all():
            raise ValueError(f"scoring={self.scoring!r} gave NaN. Choose another.")
        variance = np.average((loss - mean) ** 2, axis=0, weights=masses)
        se = np.sqrt(variance / max(len(folds) - 1, 1))
        self.cv_results_ = {
            name: values[:count],
            "mean_loss": mean,
            "se_loss": se,
            "mean_size": size.mean(axis=0),
            "fold_loss": loss,
        }
        best = np.nanargmin(mean)
        # Losses that differ by rounding are ties, and go to the sparser model.
        bar = mean[best] + 1e-10 * abs(mean[best]) + (se[best] if self.one_se else 0)
        self.best_index_ = int(np.argmax(mean <= bar))
        return values[self.best_index_].item()

    def _fold(
        self, data: Sample, train: Array, test: Array, candidates: Candidates
    ) -> tuple[float, Array] | InfeasibleError:
        """The held-out weight, and the loss and the size of each candidate."""
        counts = np.zeros(data.shape[0], dtype=int)
        np.add.at(counts, train, 1)
        fold = self._prepared(data.repeated(counts))
        try:
            points = candidates(fold)
        except InfeasibleError as error:
            return error
        sizes = points.values.any(axis=2).sum(axis=1)
        loss = self._held_out_loss(data, fold, points, np.asarray(test))
        return data.weights[test].sum(), np.array([loss, sizes])

    def _prepared(self, data: Sample) -> Sample:
        """The sample on which a problem is posed."""
        return data

    def _held_out_loss(
        self, data: Sample, fold: Sample, points: Points, test: Array
    ) -> Array:
        codes, weights = data.codes[test], data.weights[test]
        priors = fold.read_priors(self.priors)
        scoring = losses.DEFAULT if self.scoring is None else self.scoring
        if scoring not in losses.LOSSES:
            scorer, judged = get_scorer(scoring), RuleClassifier()
            X, y = data.given[test], data.classes[codes]
            options = {"sample_weight": weights} if np.ptp(data.weights) else {}
            scores = []
            for i in range(len(points.values)):
                rule = fold.rule(points.dense(i, data.shape[1]), priors)
                judged._adopt(replace(rule, feature_names=None))
                scores.append(scorer(judged, X, y, **options))
            return -np.array(scores)
        if self.priors is not None:
            weights = weights * (priors / data.proportions)[codes]
        projected = points.projected(fold.design.deviations(points.features))
        axes, centroids = discriminants(projected, fold.codes, fold.design.shares)
        odds = log_posteriors(projected[:, test] @ axes, centroids, priors)
        shares = weights / (weights.sum() or 1)
        return losses.LOSSES[scoring](normalised(odds), codes, shares)
