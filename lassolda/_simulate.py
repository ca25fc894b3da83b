"""Simulation studies: models × estimators × sample sizes × replicates."""

import hashlib
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning

from ._data.validation import read_count
from ._parallel import run_all
from ._truth import Tally, bayes_error, draw, fresh_rows, judge

_CELL = ["model", "estimator", "n", "p"]
_METRICS = [
    "error",
    "excess",
    "balanced_error",
    "log_loss",
    "direction_error",
    "size",
    "true_positives",
    "false_positives",
    "exact_support",
    "seconds",
]


def simulate(
    models: Mapping[Any, Any],
    estimators: Mapping[Any, Any],
    n: int | Sequence[int] = 400,
    replicates: int = 100,
    n_jobs: int | None = None,
    random_state: int = 0,
    *,
    n_test: int = 10_000,
    progress: bool = True,
) -> pd.DataFrame:
    """Fit every estimator to the same samples from every model.

    A sample depends only on `random_state`, the model's name, n and the replicate's
    number. So `n_jobs`, the joblib backend and the rest of the study change nothing
    but the times.

    Parameters
    ----------
    models : dict, by name
        Each is a `Gaussian`, or any object whose ``sample(n, random_state)`` returns
        X and y from one fixed population, with any number of classes. If it has
        `bayes_error`, `support` or `beta`, the figures that need them are filled in.
    estimators : dict of scikit-learn classifiers, by name
        Each is cloned, and any `random_state` in it that is None is seeded.
    n : int or sequence of int
        Training rows, all classes together.
    replicates : int
    n_jobs : int, optional
        As in joblib. Each fit gets one thread.
    random_state : int
    n_test : int
        Fresh rows on which to count the figures that have no closed form.
    progress : bool
        Show a progress bar.

    Returns
    -------
    DataFrame
        A row for each fit: `model`, `estimator`, `n`, `p`, `replicate`, and

        - `error`, the true error, and `excess`, what it adds to the Bayes error;
        - `balanced_error`, the mean of the classes' own error rates;
        - `log_loss`, the mean of −log P(true class), if there is `predict_proba`;
        - `direction_error`, the ℓ2 distance from the fitted direction to β*, each at
          unit length;
        - `size`, `true_positives`, `false_positives`, and `exact_support` (1 or 0);
        - `seconds` spent in `fit`;
        - `closed_form`, True for a linear classifier on a `Gaussian`, and False where
          the errors were counted on `n_test` rows;
        - `failure`, empty unless the fit raised. Then it has the message, the figures
          are NaN, and the study ends with one `FitFailedWarning`.

    Examples
    --------
    >>> import lassolda as ll
    >>> models = {"Tian and Feng": ll.models.tian_feng_1(p=20)}
    >>> estimators = {"greedy": ll.GreedyLDA()}
    >>> study = ll.simulate(models, estimators, 200, replicates=3, progress=False)
    >>> len(study), bool((study.excess < 0.05).all())
    (3, True)
    """
    _require_named(
        models, "models", "a Gaussian or another object with sample()", ["sample"]
    )
    _require_named(estimators, "estimators", "a classifier", ["fit", "predict"])
    templates = {name: clone(estimator) for name, estimator in estimators.items()}
    sizes = list(dict.fromkeys(read_count(size, "n", 2) for size in np.ravel(n)))
    read_count(len(sizes), "The number of sample sizes")
    settings = (
        read_count(random_state, "random_state", 0),
        read_count(n_test, "n_test", 2),
    )
    draws = product(models, sizes, range(read_count(replicates, "replicates")))
    jobs = [(key, models[key[0]], templates, *settings) for key in draws]
    results = run_all(_replicate, jobs, n_jobs, "sample", progress)
    rows = [row for result in results for row in result]
    columns = [*_CELL, "replicate", *_METRICS, "closed_form", "failure"]
    study = pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(_METRICS, float))
    failed = study[study.failure != ""]
    if len(failed):
        first = failed.iloc[0]
        warnings.warn(
            f"{len(failed)} of {len(study)} fits failed: see the column 'failure'. The "
            f"first was {first.estimator!r} on {first.model!r}, with {first.failure}",
            FitFailedWarning,
            stacklevel=2,
        )
    return study


def summarize(
    study: pd.DataFrame, metrics: str | Sequence[str] | None = None
) -> pd.DataFrame:
    """Means over the replicates of a study, with their standard errors.

    Parameters
    ----------
    study : DataFrame
        From `simulate`.
    metrics : str or sequence of str, optional
        The columns to summarise. By default, all of the figures.

    Returns
    -------
    DataFrame
        Indexed by model, estimator, n and p. Each metric is followed by its standard
        error, as in `error_se`. `replicates` counts the fits that went into the
        means, and `failures` those that did not.

    Examples
    --------
    >>> import lassolda as ll
    >>> models = {"Tian and Feng": ll.models.tian_feng_1(p=20)}
    >>> estimators = {"greedy": ll.GreedyLDA()}
    >>> study = ll.simulate(models, estimators, 200, replicates=3, progress=False)
    >>> ll.summarize(study, "error").columns.tolist()
    ['error', 'error_se', 'replicates', 'failures']
    """
    if metrics is None:
        metrics = [name for name in _METRICS if name in study]
    metrics = [metrics] if isinstance(metrics, str) else list(metrics)
    for name in [*_CELL, "failure", *metrics]:
        if name not in study:
            raise ValueError(
                f"The study has no column {name!r}. Pass the result of simulate, and "
                f"metrics among {_METRICS}."
            )
    failed = study.failure.notna() & (study.failure != "")  # CSV reads "" as NaN
    cells = study.assign(ok=~failed, failed=failed).groupby(_CELL, sort=False)
    figures = {
        metric + suffix: (metric, statistic)
        for metric in metrics
        for suffix, statistic in [("", "mean"), ("_se", "sem")]
    }
    summary = cells.agg(**figures, replicates=("ok", "sum"), failures=("failed", "sum"))
    return summary.iloc[np.lexsort(summary.index.codes[::-1])]  # nested, in given order


def _require_named(values: Any, name: str, kind: str, attributes: list[str]) -> None:
    if not isinstance(values, Mapping) or not values:
        raise TypeError(f"{name} must be a dict that gives a name to each: {kind}.")
    for key, value in values.items():
        if not all(hasattr(value, attribute) for attribute in attributes):
            raise TypeError(f"{name}[{key!r}] must be {kind}, but is {value!r}.")


def _replicate(
    key: tuple[Any, int, int],
    model: Any,
    estimators: Mapping[Any, Any],
    random_state: int,
    n_test: int,
) -> list[dict[str, Any]]:
    """Every estimator's row for one sample."""
    name, n, replicate = key
    name_key = int.from_bytes(hashlib.sha256(str(name).encode()).digest())
    seeds = np.random.SeedSequence(random_state, spawn_key=(name_key, n, replicate))
    train_seed, fit_seed, test_seed = seeds.spawn(3)
    X, y = draw(model, n, train_seed)
    p = np.shape(X)[1]
    setting = {"model": name, "n": n, "p": p, "replicate": replicate}
    figures: dict[Any, dict[str, Any]] = {}
    failures: dict[Any, str] = {}
    tallies = {}
    for label, template in estimators.items():
        with _recording(failures, label):
            fitted = _seeded(template, int(fit_seed.generate_state(1)[0]))
            own = deepcopy((X, y))  # some estimators overwrite their input
            start = time.perf_counter()
            fitted.fit(*own)
            figures[label] = {"seconds": time.perf_counter() - start}
            figures[label] |= judge(fitted, model, X)
            if not {"error", "log_loss"} <= figures[label].keys():
                tallies[label] = Tally(fitted)
    for batch in fresh_rows(model, n_test, p, test_seed) if tallies else ():
        for label, tally in tallies.items():
            with _recording(failures, label):
                tally.add(*batch)
    rows = []
    for label in estimators:
        row = {"estimator": label, "closed_form": False, "failure": ""}
        if label in failures:
            row["failure"] = failures[label]
        else:
            row |= tallies[label].figures(model) if label in tallies else {}
            row |= figures[label]
            row["excess"] = row["error"] - bayes_error(model)
        rows.append(setting | row)
    return rows


@contextmanager
def _recording(failures: dict[Any, str], label: Any) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        failures[label] = f"{type(error).__name__}: {error}"


def _seeded(template: Any, seed: int) -> Any:
    estimator = clone(template)
    for key, value in estimator.get_params().items():
        if key.split("__")[-1] == "random_state" and value is None:
            estimator.set_params(**{key: seed})
        elif hasattr(value, "split") and getattr(value, "random_state", 0) is None:
            value.random_state = seed  # a splitter, which clone has copied
    return estimator
