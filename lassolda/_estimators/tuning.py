"""The one cross-validation routine: families of candidates, judged on shared folds."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from scipy import sparse
from threadpoolctl import threadpool_limits

from .._data.rule import Rule, discriminants
from .._data.sample import Sample
from .._errors import InfeasibleError, SolverError
from .._points import Points
from .._types import Array
from . import calibration
from .calibration import Sums
from .folds import Fold

# From settings to a direction for each, or for as many of the first as it can reach.
# Each call takes settings beyond those of the last.
Directions = Callable[[Array], Points]
# The loss of a fold's rule on the rows that it holds out.
Loss = Callable[[Rule, Fold], float]


class Family(NamedTuple):
    """The directions that one method gives, from the sparsest to the densest.

    Attributes
    ----------
    start : callable
        From a sample to the method's `Directions` on it.
    stages : iterable of ndarray
        The settings, some at a time. The rest are left out once the loss has turned.
    labels : dict
        What sets the family apart from others, such as its penalty.
    patience : int
        How many features to try beyond twice the best number so far.
    threads : bool
        Whether its work releases the interpreter's lock.
    optional : bool
        Whether the user did not ask for it, so that its failure is no error.
    """

    start: Callable[[Sample], Directions]
    stages: Iterable[Array]
    labels: Mapping[str, Any] = {}
    patience: int = 30
    threads: bool = True
    optional: bool = False


class Fits(NamedTuple):
    """m rules fitted to one fold, as the fields of `Rule`, and their held-out sums."""

    features: Array
    mean: Array
    scalings: Array  # (m, s, d)
    centroids: Array  # (m, K, d)
    sums: Array  # (4, m, d)
    sizes: Array  # (m,)


class Candidate(NamedTuple):
    """One setting of a family: its place in the fits of each fold that it reached."""

    setting: Any
    fits: dict[int, Fits]
    place: int
    sums: Sums  # pooled over the folds, with weights that total 1


@dataclass
class Trial:
    """What the folds say of a family's candidates.

    `losses` has a row for each candidate, with NaN for a fold that took no part.
    """

    family: Family
    candidates: list[Candidate] = field(default_factory=list)
    losses: list[Array] = field(default_factory=list)
    sizes: list[float] = field(default_factory=list)
    evidence: list[float] = field(default_factory=list)


class CrossValidation:
    """Folds of one sample, on which any number of families can be tried.

    Parameters
    ----------
    data : Sample
    folds : list of Fold
    count : float
        How many rows the held-out ones count as.
    priors : ndarray of shape (K,) or None
    loss : callable or None
        By default, the unexplained variance of the labels.
    calibrate : bool
    n_jobs : int or None
    """

    def __init__(
        self,
        data: Sample,
        folds: list[Fold],
        count: float,
        priors: Array | None,
        loss: Loss | None,
        calibrate: bool,
        n_jobs: int | None,
    ) -> None:
        self.data, self.folds, self.count, self.priors = data, folds, count, priors
        self.loss, self.calibrate, self.n_jobs = loss, calibrate, n_jobs
        self.masses = np.array([fold.weights.sum() for fold in folds])

    def run(self, family: Family) -> Trial:
        """Follow a family until its loss has turned, or some fold can go no further.

        A fold that is infeasible from the start takes no part, unless all are.
        """
        trial = Trial(family)
        started = {f: family.start(fold.train) for f, fold in enumerate(self.folds)}
        for settings in family.stages:
            found = self._fit(started, settings, family.threads)
            fits = {f: one for f, one in found.items() if isinstance(one, Fits)}
            errors = [one for one in found.values() if not isinstance(one, Fits)]
            if errors and trial.candidates:
                break
            for error in errors:
                if not (fits and isinstance(error, InfeasibleError)):
                    raise error
            started = {f: started[f] for f in fits}
            reached = min(len(one.sizes) for one in fits.values())
            self._record(trial, settings[:reached], fits)
            if reached < len(settings) or self._has_turned(trial):
                break
        return trial

    def summarize(self, losses: Array) -> tuple[Array, Array]:
        """The mean and standard error of each row, over folds that gave a number."""
        known = ~np.isnan(losses)
        with np.errstate(invalid="ignore"):
            shares = known * self.masses / (known @ self.masses)[:, None]
            mean = (shares * np.where(known, losses, 0)).sum(axis=1)
            squares = shares * np.where(known, losses - mean[:, None], 0) ** 2
        return mean, np.sqrt(squares.sum(axis=1) / np.maximum(known.sum(axis=1) - 1, 1))

    def rule(self, candidate: Candidate, f: int) -> Rule:
        """The candidate as fitted to fold f, and calibrated on all the folds."""
        data, fits, i = self.data, candidate.fits[f], candidate.place
        shares = self.folds[f].proportions
        priors = shares if self.priors is None else self.priors * (shares > 0)
        used = fits.scalings[i].any(axis=1)
        rule = Rule(
            data.classes,
            priors / priors.sum(),
            data.shape[1],
            data.feature_names,
            fits.features[used],
            fits.mean[used],
            fits.scalings[i, used],
            fits.centroids[i],
        )
        if self.calibrate:
            return calibration.calibrated(rule, candidate.sums, self.count, shares)
        return rule

    def scores(self, candidate: Candidate) -> Array:
        """Each row's `decision_function` while it was held out; NaN if it never was."""
        rows, classes = self.data.shape[0], len(self.data.classes)
        total, times = (
            np.zeros((rows, classes) if classes > 2 else rows),
            np.zeros(rows),
        )
        X = self.data.given
        X = X.tocsr() if sparse.issparse(X) else X
        for f in candidate.fits:
            rule, test = self.rule(candidate, f), self.folds[f].test
            coef, intercept = rule.coef.T, rule.intercept
            for part in np.array_split(test, 1 + len(test) // 2**13):
                total[part] += X[part].astype(float, copy=False) @ coef + intercept
                times[part] += 1
        np.divide(total.T, np.where(times, times, np.nan), out=total.T)
        return total

    def _fit(
        self, started: dict[int, Directions], settings: Array, threads: bool
    ) -> dict[int, Fits | Exception]:
        several = effective_n_jobs(self.n_jobs) > 1
        with threadpool_limits(1) if several and threads else nullcontext():
            found = Parallel(self.n_jobs, prefer="threads" if threads else None)(
                delayed(_attempt)(self.folds[f], directions, settings)
                for f, directions in started.items()
            )
        return dict(zip(started, found, strict=True))

    def _record(self, trial: Trial, settings: Array, fits: dict[int, Fits]) -> None:
        m, taking_part = len(settings), list(fits)
        masses = self.masses[taking_part]
        sums = np.array([one.sums[:, :m] for one in fits.values()]) / masses.sum()
        pooled, shares = sums.sum(axis=0), masses / masses.sum()
        candidates = [
            Candidate(setting, fits, i, Sums(*pooled[:, i]))
            for i, setting in enumerate(settings.tolist())
        ]
        unexplained = calibration.unexplained(sums, shares)
        losses = np.full((m, len(self.folds)), np.nan)
        losses[:, taking_part] = unexplained.T
        if self.loss is not None:
            losses[:, taking_part] = [
                [self.loss(self.rule(one, f), self.folds[f]) for f in fits]
                for one in candidates
            ]
        trial.candidates += candidates
        trial.losses += list(losses)
        trial.sizes += list(np.mean([one.sizes[:m] for one in fits.values()], axis=0))
        trial.evidence += list(
            calibration.evidence(shares @ unexplained, self.count, sums.shape[-1])
        )

    def _has_turned(self, trial: Trial) -> bool:
        """Whether the loss has stopped falling, and far denser models did no better."""
        loss = np.nan_to_num(self.summarize(np.array(trial.losses))[0])
        negligible = np.ptp(loss) / (10 * self.count)
        if len(loss) <= 4 or loss[-4:].min() < loss[:-4].min() - negligible:
            return False
        train = self.folds[0].train
        most = min(0.8 * np.count_nonzero(train.deviations), train.distinct_rows / 2)
        enough = 2 * trial.sizes[loss.argmin()] + trial.family.patience
        return bool(trial.sizes[-1] >= min(enough, most))


def capped(family: Family, data: Sample, most: int) -> Iterator[Array]:
    """The family's stages, ending before the data give more than `most` features."""
    directions, last = family.start(data), None
    for settings in family.stages:
        try:
            sizes = directions(settings).sizes
        except InfeasibleError:
            if last is None:
                raise
            return
        over = np.flatnonzero(sizes > most)
        kept = settings[: over[0] if len(over) else len(sizes)]
        last = (kept[-1], sizes[len(kept) - 1]) if len(kept) else last
        if last is None:
            raise ValueError(
                f"max_features is {most}, but the sparsest model has {sizes[0]} "
                "features. Raise it, or take a penalty that selects."
            )
        if len(over) and last[1] < most and settings.dtype.kind == "f":
            kept = np.append(
                kept, _edge(family, data, last[0], settings[over[0]], most)
            )
        if len(kept):
            yield kept
        if len(over) or len(sizes) < len(settings):
            return


def _edge(
    family: Family, data: Sample, inside: float, outside: float, most: int
) -> Array:
    """A setting between two, if there is one, that comes closer to `most` features."""
    found = np.empty(0)
    for _ in range(3):
        between = np.linspace(inside, outside, 9)
        sizes = family.start(data)(between[1:-1]).sizes
        fitting = int(np.argmax(np.append(sizes > most, True)))
        inside, outside = between[fitting : fitting + 2]
        if fitting:
            found = np.array([inside])
            if sizes[fitting - 1] == most:
                break
    return found


def _attempt(fold: Fold, directions: Directions, settings: Array) -> Fits | Exception:
    try:
        return fit_fold(fold, directions(settings))
    except (InfeasibleError, SolverError) as error:
        return error


def fit_fold(fold: Fold, directions: Points) -> Fits:
    """LDA on each projection of the training rows, and how the others fare under it."""
    features, values = directions.trimmed()
    train, codes, shares = fold.train, fold.whole.codes, fold.train.design.shares
    # A fold that lacks a class has a coordinate less.
    missing = len(fold.whole.classes) - 1 - values.shape[2]
    values = np.pad(values, [(0, 0), (0, 0), (0, missing)]) if missing else values
    points = Points(features, values / train.scale[features, None])
    scores = points.projected(train.design.matrix[:, features])
    scores -= (shares @ scores)[:, None]
    axes, centroids = discriminants(scores, codes, shares)
    held = scores[:, fold.held] @ axes, codes[fold.held], fold.weights
    return Fits(
        features,
        train.proportions @ train.means[:, features] * train.scale[features],
        points.values @ axes,
        centroids,
        np.array(Sums.of(*held, centroids, fold.proportions)),
        points.sizes,
    )
