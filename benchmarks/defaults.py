"""Measures the classifiers at their defaults, for docs/classify.md and published.md.

The gene expression rows run when LASSOLDA_DATA names the folder that holds them.
"""

import argparse
import os
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path

import numpy as np
from published import show, show_header
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import lassolda as ll

GENES = ["colon", "prostate", "leukemia", "pomeroy", "west", "srbct", "nci60"]
CLASSIFIERS = ["LassoLDA", "DantzigLDA", "RoadLDA", "GreedyLDA", "AveragedLDA"]
LOSSES = ["unexplained", "gaussian", "brier", "log_loss", "error"]
# Apart from the seeds on which the defaults were chosen, and from published.py's.
FIRST_SEED = 2000


def genes() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each set, without the classes of fewer than three rows."""
    for name in GENES if "LASSOLDA_DATA" in os.environ else []:
        with np.load(Path(os.environ["LASSOLDA_DATA"], f"{name}.npz")) as stored:
            X, y = stored["X"].astype(float), stored["y"]
        labels, counts = np.unique(y, return_counts=True)
        kept = np.isin(y, labels[counts >= 3])
        yield name, (np.log10(X) if name == "colon" else X)[kept], y[kept]


def splits(X, y, seeds, size=2 / 3) -> list:
    return [
        train_test_split(X, y, train_size=size, stratify=y, random_state=seed)
        for seed in seeds
    ]


def noise(seeds) -> Iterator[tuple]:
    y = np.arange(260) % 2
    for seed in seeds:
        X = np.random.default_rng(seed).standard_normal((260, 2000))
        yield X[:60], X[60:], y[:60], y[60:]


def judged(model, X, X_test, y, y_test) -> list[float]:
    """The error in %, two log losses, sure calls, wrong ones, and emptiness."""
    log_proba = model.fit(X, y).predict_log_proba(X_test)
    codes = np.searchsorted(model.classes_, y_test)
    wrong, sure = (
        log_proba.argmax(axis=1) != codes,
        log_proba.max(axis=1) > np.log(0.99),
    )
    return [
        100 * wrong.mean(),
        -log_proba[np.arange(len(codes)), codes].mean(),
        -np.log(model.priors_[codes]).mean(),
        sure.sum(),
        (sure & wrong).sum(),
        not len(model.support_),
    ]


def probabilities(seeds, names) -> None:
    """Error and log loss on real data and on noise, and the record of sure calls."""
    show_header("classifier", *GENES, "noise", "wrong above 99%", "empty on noise")
    for name in names:
        model, found = attrgetter(name)(ll)(), {}
        for source, X, y in genes():
            if model.__sklearn_tags__().classifier_tags.multi_class or len(set(y)) == 2:
                found[source] = [judged(model, *one) for one in splits(X, y, seeds)]
        found["noise"] = [judged(model, *one) for one in noise(seeds)]
        means = {source: np.mean(rows, axis=0) for source, rows in found.items()}
        sure, wrong = np.concatenate(list(found.values()))[:, 3:5].sum(axis=0)
        show(
            name,
            *(
                "{:.1f}, {:.3f}".format(*means[source]) if source in means else ""
                for source in [*GENES, "noise"]
            ),
            f"{wrong:.0f} of {sure:.0f}",
            f"{means['noise'][5]:.0%}",
        )
        if name == names[0]:
            show("the base rate", *(f"{row[2]:.3f}" for row in means.values()), "", "")


def rare(seeds, _) -> None:
    """The area under the ROC curve with 3% positives, at 2,000 × 20."""
    y, y_test, areas = np.arange(2000) % 33 == 0, np.arange(4000) % 2, []
    for seed in seeds:
        X = np.random.default_rng(seed).standard_normal((6000, 20))
        X[:, :5] += 0.4 * np.r_[y, y_test][:, None]
        fits = [
            m.fit(X[:2000], y) for m in (ll.LassoLDA(), LinearDiscriminantAnalysis())
        ]
        areas.append(
            [roc_auc_score(y_test, m.decision_function(X[2000:])) for m in fits]
        )
    print("LassoLDA {:.3f}, plain LDA {:.3f}".format(*np.mean(areas, axis=0)))


def averaging(seeds, _) -> None:
    """True errors in % of the average and of single families, on Gaussian models."""
    models = [ll.AveragedLDA(), ll.LassoLDA(), ll.GreedyLDA(), ll.baselines.Ridge()]
    show_header("model", "n", *(type(model).__name__ for model in models))
    for name, truth, n in [
        ("yang_lin_li_1(500)", ll.models.yang_lin_li_1(500), 400),
        ("yang_lin_li_2(500)", ll.models.yang_lin_li_2(500), 400),
        ("tian_feng_1(400)", ll.models.tian_feng_1(400), 200),
        ("dense", ll.Gaussian(ll.AR(500, 0.3), delta=np.full(500, 0.2)), 150),
    ]:
        samples = (truth.sample(n, seed) for seed in seeds)
        errors = [[truth.error(m.fit(X, y)) for m in models] for X, y in samples]
        show(name, n, *map("{:.2f}".format, 100 * np.mean(errors, axis=0)))


def losses(seeds, _) -> None:
    """LassoLDA's error in % when it is tuned by each loss."""
    show_header("data", *LOSSES)
    images, digits = load_digits(return_X_y=True)
    sources = [
        ("breast cancer", *load_breast_cancer(return_X_y=True), 100),
        ("digits, 8 or not", images, digits == 8, 200),
        ("wine", *load_wine(return_X_y=True), 45),
        *((name, X, y, 2 / 3) for name, X, y in genes() if len(set(y)) == 2),
    ]
    for name, X, y, size in sources:
        parts = splits(X, y, seeds, size)
        errors = [
            [judged(ll.LassoLDA(scoring=s), *p)[0] for s in LOSSES] for p in parts
        ]
        show(name, *map("{:.2f}".format, np.mean(errors, axis=0)))


def threshold(seeds, _) -> None:
    """The least error that stopping by τ can give, if τ is chosen by the true error."""
    model = ll.models.yang_lin_li_3(50_000)
    taus, errors, least = np.geomspace(3, 0.03, 200), [], []
    for seed in seeds:
        data = ll.Sample(*model.sample(200, seed))
        search = ll.greedy_search(data)
        lows = np.minimum.accumulate(search.gains[1:])
        by_last_step = {}
        for tau in [np.inf, *np.unique(lows)]:
            last, coef = (lows >= tau).sum(), np.zeros(model.p)
            coef[search.order] = search.prefix_coefs[last, :, 0]
            by_last_step[last] = 100 * model.error(data.rule(coef))
        errors.append([by_last_step[(lows >= tau).sum()] for tau in taus])
        least.append(min(by_last_step.values()))
    sem = np.std(least, ddof=1) / np.sqrt(len(least))
    print(f"The best τ for all samples: {np.mean(errors, axis=0).min():.2f}")
    print(f"The best τ for each sample: {np.mean(least):.2f} ± {sem:.2f}")


if __name__ == "__main__":
    jobs = {
        job.__name__: job for job in (probabilities, rare, averaging, losses, threshold)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("names", nargs="*", help="such as LassoLDA or baselines.FAIR")
    parser.add_argument("--replicates", type=int, default=50)
    parser.add_argument("--seed", type=int, default=FIRST_SEED)
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.replicates)
    jobs[arguments.job](seeds, arguments.names or CLASSIFIERS)
