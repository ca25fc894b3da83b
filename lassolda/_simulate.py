"""Simulation studies: models × estimators × sample sizes × replicates."""

import hashlib
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ._data.gaussian import Gaussian
from ._data.linear import NotLinearError, linear_form
from ._data.validation import read_count
from ._errors import LimitError
from ._limits import limits

_CELL = ["model", "estimator", "n", "p"]
_METRICS = [
    "error",
    "excess",
    "direction_error",
    "size",
    "true_positives",
    "false_positives",
    "exact_support",
    "seconds",
]


def simulate(
    models: Mapping[Any, Gaussian],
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
    models : dict of Gaussian, by name
    estimators : dict of scikit-learn classifiers, by name
        Each is cloned, and any `random_state` in it that is None is seeded.
    n : int or sequence of int
        Training rows, both classes together.
    replicates : int
    n_jobs : int, optional
        As in joblib. Each fit gets one thread.
    random_state : int
    n_test : int
        Fresh rows on which to score a classifier that is not linear.
    progress : bool
        Show a progress bar.

    Returns
    -------
    DataFrame
        A row for each fit: `model`, `estimator`, `n`, `p`, `replicate`, and

        - `error`, the true error, and `excess`, what it adds to the Bayes error;
        - `direction_error`, the ℓ2 distance from the fitted direction to β*, each at
          unit length;
        - `size`, `true_positives`, `false_positives`, and `exact_support` (1 or 0);
        - `seconds` spent in `fit`;
        - `closed_form`, False where the error is from `n_test` rows and the
          direction and support are NaN;
        - `failure`, empty unless the fit raised. Then it has the message, the figures
          are NaN, and the study ends with one `FitFailedWarning`.
    """
    _require_named(models, "models", "a Gaussian", ["bayes_error"])
    _require_named(estimators, "estimators", "a classifier", ["fit", "predict"])
    templates = {name: clone(estimator) for name, estimator in estimators.items()}
    sizes = list(dict.fromkeys(read_count(size, "n", 2) for size in np.ravel(n)))
    read_count(len(sizes), "The number of sample sizes")
    settings = (
        read_count(random_state, "random_state", 0),
        read_count(n_test, "n_test", 2),
    )
    draws = list(product(models, sizes, range(read_count(replicates, "replicates"))))
    tasks = (
        delayed(_replicate)(draw, models[draw[0]], templates, *settings, asdict(limits))
        for draw in draws
    )
    # Workers that are threads share one limit, and might not restore it in order.
    with threadpool_limits(1):
        results = Parallel(n_jobs, return_as="generator")(tasks)
        shown = tqdm(results, total=len(draws), unit="sample", disable=not progress)
        rows = [row for result in shown for row in result]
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
    study: pd.DataFrame, metrics: str | Sequence[str] = tuple(_METRICS)
) -> pd.DataFrame:
    """Means over the replicates of a study, with their standard errors.

    Parameters
    ----------
    study : DataFrame
        From `simulate`.
    metrics : str or sequence of str
        The columns to summarise. By default, all of the figures.

    Returns
    -------
    DataFrame
        Indexed by model, estimator, n and p. Each metric is followed by its standard
        error, as in `error_se`. `replicates` counts the fits that went into the
        means, and `failures` those that did not.
    """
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
        raise TypeError(f"{name} must be a dict by name, such as {{'mine': {kind}}}.")
    for key, value in values.items():
        if not all(hasattr(value, attribute) for attribute in attributes):
            raise TypeError(f"{name}[{key!r}] must be {kind}, but is {value!r}.")


def _replicate(
    draw: tuple[Any, int, int],
    model: Gaussian,
    estimators: Mapping[Any, Any],
    random_state: int,
    n_test: int,
    callers_limits: dict[str, float],
) -> list[dict[str, Any]]:
    """Every estimator's row for one sample."""
    for limit, value in callers_limits.items():  # a worker starts with the defaults
        setattr(limits, limit, value)
    name, n, replicate = draw
    name_key = int.from_bytes(hashlib.sha256(str(name).encode()).digest())
    seeds = np.random.SeedSequence(random_state, spawn_key=(name_key, n, replicate))
    train_seed, fit_seed, test_seed = seeds.spawn(3)
    rows = []
    with threadpool_limits(1):  # the rounding of BLAS depends on its thread count
        X, y = model.sample(n, train_seed)
        for label, template in estimators.items():
            row = {"model": name, "estimator": label, "n": n, "p": model.p}
            row |= {"replicate": replicate, "closed_form": False, "failure": ""}
            try:
                estimator = _seeded(template, int(fit_seed.generate_state(1)[0]))
                own = X.copy(), y.copy()  # some estimators overwrite their input
                start = time.perf_counter()
                estimator.fit(*own)
                seconds = time.perf_counter() - start
                row |= _judge(estimator, model, n_test, test_seed)
                row |= {"excess": row["error"] - model.bayes_error, "seconds": seconds}
            except Exception as error:
                row["failure"] = f"{type(error).__name__}: {error}"
            rows.append(row)
    return rows


def _seeded(template: Any, seed: int) -> Any:
    estimator = clone(template)
    for key, value in estimator.get_params().items():
        if key.split("__")[-1] == "random_state" and value is None:
            estimator.set_params(**{key: seed})
        elif hasattr(value, "split") and getattr(value, "random_state", 0) is None:
            value.random_state = seed  # a splitter, which clone has copied
    return estimator


def _judge(fitted: Any, model: Gaussian, n_test: int, seed: Any) -> dict[str, Any]:
    try:
        w, b = linear_form(fitted, model)
    except (NotLinearError, LimitError):
        return {"error": _test_error(fitted, model, n_test, seed)}
    chosen, true = w != 0, model.beta != 0
    unit_w, unit_beta = (v / (np.linalg.norm(v) or 1) for v in (w, model.beta))
    return {
        "error": model.hyperplane_error(w, b),
        "direction_error": np.linalg.norm(unit_w - unit_beta),
        "size": chosen.sum(),
        "true_positives": (chosen & true).sum(),
        "false_positives": (chosen & ~true).sum(),
        "exact_support": np.array_equal(chosen, true),
        "closed_form": True,
    }


def _test_error(fitted: Any, model: Gaussian, n_test: int, seed: Any) -> float:
    """The classes' error rates on fresh rows, weighted by the priors."""
    rng = np.random.default_rng(seed)
    batches = 1 + n_test * model.p // 10**7  # of at most 80 MB
    counts = np.zeros((2, 2))  # by class: right, wrong
    for _ in range(batches):
        X, y = model.sample(max(n_test // batches, 2), rng)
        np.add.at(
            counts, ((y > 0).astype(int), (fitted.predict(X) != y).astype(int)), 1
        )
    return float(model.priors @ (counts[:, 1] / counts.sum(axis=1)))
