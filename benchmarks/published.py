"""Reproduces the published error rates with the default estimators.

Prints the tables of docs/published.md, and exits with status 1 if one of our errors
is more than half a point above the published one (for a baseline, a whole point). The
colon and prostate rows run when LASSOLDA_DATA names the folder that holds them.
"""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import bootstrap
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    StratifiedShuffleSplit,
    cross_val_score,
)

import lassolda as ll
from lassolda import models

ESTIMATORS = {
    "LassoLDA": ll.LassoLDA(),
    "DantzigLDA": ll.DantzigLDA(),
    "RoadLDA": ll.RoadLDA(),
    "GreedyLDA": ll.GreedyLDA(),
    'GreedyLDA(tau="cv")': ll.GreedyLDA(tau="cv"),
    **{name: getattr(ll.baselines, name)() for name in ll.baselines.__all__},
    "ℓ1-logistic": GridSearchCV(
        LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0),
        {"C": np.geomspace(0.015, 0.15, 8)},
        scoring="roc_auc",  # the log loss rewards a weak penalty, to undo shrinkage
    ),
}
GREEDY = ["GreedyLDA", 'GreedyLDA(tau="cv")']
REAL_MEDIAN_ACCURACIES = {"colon": 86.4, "prostate": 94.1}


class Row(NamedTuple):
    source: str
    model: ll.Gaussian
    n: int
    estimator: str
    published: float
    replicates: int
    statistic: Callable = np.mean
    allowance: float = 0.5


def rows() -> Iterator[Row]:
    narrow, wide = [500, 1000, 1500, 2000], [10_000, 30_000, 50_000, 100_000]
    scenarios = [
        (models.yang_lin_li_1, 400, narrow, [18.2, 18.2, 18.6, 18.6], 50),
        (models.yang_lin_li_2, 400, narrow, [19.8, 19.7, 19.9, 20.0], 50),
        (models.yang_lin_li_3, 200, wide, [5.2, 5.5, 5.5, 5.2], 20),
    ]
    for number, (family, n, sizes, figures, replicates) in enumerate(scenarios, 1):
        source = f"Yang, Lin, Li {number}"
        for estimator in GREEDY:
            for p, figure in zip(sizes, figures, strict=True):
                if p < 100_000 or estimator == "GreedyLDA":  # τ may run to full rank
                    yield Row(source, family(p), n, estimator, figure, replicates)
    for estimator in "LassoLDA", "ℓ1-logistic":
        for p in narrow:
            model = models.yang_lin_li_2(p)
            yield Row("Yang, Lin, Li 2", model, 400, estimator, 18.7, 30)
    for source, family, figures in [
        ("Cai, Liu 1", models.cai_liu_1, [2.42, 2.45, 2.27, 2.51]),
        ("Cai, Liu 3", models.cai_liu_3, [18.93, 19.42, 19.64, 19.90]),
    ]:
        for p, figure in zip([100, 200, 400, 800], figures, strict=True):
            yield Row(source, family(p), 400, "DantzigLDA", figure, 20)
    for estimator, figures in [
        ("FAIR", [24.92, 24.81, 24.50, 24.94]),
        ("ShrunkenCentroids", [25.06, 25.02, 24.73, 25.24]),
        ("Thresholded", [25.09, 25.40, 24.60, 25.37]),
    ]:
        for p, figure in zip([100, 200, 400, 800], figures, strict=True):
            model = models.cai_liu_3(p)
            yield Row("Cai, Liu 3", model, 400, estimator, figure, 10, allowance=1)
    for n, figure in [(200, 10.80), (400, 10.48), (1000, 10.23)]:
        yield Row("Tian, Feng 1", models.tian_feng_1(400), n, "LassoLDA", figure, 50)
    for r, figure in [(0, 6.0), (0.3, 4.2), (0.5, 2.0)]:
        source, model = f"Fan, Feng, Tong, r = {r}", models.fan_feng_tong(1000, r)
        yield Row(source, model, 600, "RoadLDA", figure, 20, np.median)


def simulated_errors(row: Row, jobs: int | None) -> list[float]:
    study = ll.simulate(
        {row.source: row.model},
        {row.estimator: ESTIMATORS[row.estimator]},
        row.n,
        row.replicates,
        jobs,
        progress=False,
    )
    return study.error.tolist()


def real_accuracies(name: str, estimator: str, jobs: int | None) -> list[float]:
    with np.load(Path(os.environ["LASSOLDA_DATA"], f"{name}.npz")) as stored:
        X, y = stored["X"].astype(float), stored["y"]
    X = np.log10(X) if name == "colon" else X
    splits = StratifiedShuffleSplit(100, test_size=1 / 3, random_state=0)
    return cross_val_score(
        ESTIMATORS[estimator], X, y, cv=splits, n_jobs=jobs, error_score="raise"
    ).tolist()


def percentages(journal: Path, key: str, measure: Callable, *arguments) -> np.ndarray:
    """A row's results: from the journal, or measured and then added to it."""
    with journal.open("a+", encoding="utf-8") as lines:
        lines.seek(0)
        for entry in map(json.loads, lines):
            if entry["key"] == key:
                return 100 * np.array(entry["values"])
        start = time.process_time()
        values = measure(*arguments)
        seconds = time.process_time() - start
        lines.write(
            json.dumps({"key": key, "seconds": seconds, "values": values}) + "\n"
        )
    return 100 * np.array(values)


def with_error(values: np.ndarray, statistic: Callable) -> str:
    resampled = bootstrap([values], statistic, method="percentile", rng=0)
    return f"{statistic(values):.2f} ± {resampled.standard_error:.2f}"


def show(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def show_header(*names: str) -> None:
    show(*names)
    show(*["---"] * len(names))


def simulated_table(journal: Path, jobs: int | None) -> int:
    """Print the table, and return how many rows miss their figure."""
    show_header(
        "model",
        "n",
        "p",
        "estimator",
        "replicates",
        "Bayes",
        "published",
        "our mean",
        "our median",
        "difference",
    )
    missed = 0
    for row in rows():
        setting = [row.source, row.n, f"{row.model.p:,}", row.estimator, row.replicates]
        errors = percentages(journal, str(setting), simulated_errors, row, jobs)
        difference = row.statistic(errors) - row.published
        met = difference <= row.allowance  # False also if a fit failed
        missed += not met
        show(
            *setting,
            f"{100 * row.model.bayes_error:.2f}",
            row.published,
            with_error(errors, np.mean),
            with_error(errors, np.median),
            f"{difference:+.2f}{'' if met else ' MISSED'}",
        )
    return missed


def real_table(journal: Path, jobs: int | None) -> None:
    show_header("data", "estimator", "published median", "our median", "our mean")
    for name, published in REAL_MEDIAN_ACCURACIES.items():
        for estimator in ["LassoLDA", "DantzigLDA", "RoadLDA", *GREEDY]:
            key = f"{name} {estimator}"
            found = percentages(journal, key, real_accuracies, name, estimator, jobs)
            show(
                name,
                estimator,
                published if estimator == "LassoLDA" else "",
                f"{np.median(found):.1f}",
                with_error(found, np.mean),
            )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "journal",
        type=Path,
        help="a file to which each finished row is added; rows in it are not run again",
    )
    parser.add_argument("--jobs", type=int, help="processes, as in joblib")
    arguments = parser.parse_args()
    missed = simulated_table(arguments.journal, arguments.jobs)
    print(f"\n{missed} rows are too far above the published one.\n")
    if "LASSOLDA_DATA" in os.environ:
        real_table(arguments.journal, arguments.jobs)
    else:
        print("LASSOLDA_DATA is not set, so colon and prostate were left out.")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
