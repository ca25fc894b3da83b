"""Measures the choices behind the estimators' defaults: τ, the loss and the ridge.

Prints the figures that docs/published.md gives for them. The gene expression rows
run when LASSOLDA_DATA names the folder that holds them.
"""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from published import show, show_header
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.model_selection import train_test_split

import lassolda as ll

REPLICATES = 40
# Apart from the samples and splits of published.py, which judges the choices.
SEEDS = range(1000, 1000 + REPLICATES)
LOSSES = ["error", "log_loss", "brier", "gaussian"]
RIDGE_FACTORS = [0.125, 0.25, 0.5, 1]

# From a seed to training data, and a function that gives a classifier's error.
Draw = Callable[[int], tuple[np.ndarray, np.ndarray, Callable]]


def from_model(model: ll.Gaussian, n: int, seed: int) -> tuple:
    return *model.sample(n, seed), model.error


def from_data(X: np.ndarray, y: np.ndarray, n: int, seed: int) -> tuple:
    X, X_test, y, y_test = train_test_split(
        X, y, train_size=n, stratify=y, random_state=seed
    )
    return X, y, lambda fitted: 1 - fitted.score(X_test, y_test)


def heavy_tailed() -> tuple[np.ndarray, np.ndarray]:
    """Tian and Feng's model with multivariate t noise on 3 degrees of freedom."""
    model = ll.models.tian_feng_1(200)
    X, y = model.sample(4000, random_state=0)
    means = np.outer(y, model.delta / 2)
    return means + (X - means) / np.sqrt(
        np.random.default_rng(1).chisquare(3, (4000, 1))
    ), y


def settings() -> Iterator[tuple[str, Draw]]:
    sparse = ll.models.tian_feng_1(400)
    unbalanced = ll.Gaussian(sparse.covariance, beta=sparse.beta, priors=(0.85, 0.15))
    for name, model, n in [
        ("AR(0.5)", sparse, 200),
        ("AR(0.5), 40 rows", sparse, 40),
        ("AR(0.5), priors 85:15", unbalanced, 200),
        ("AR(0.8)", ll.models.cai_liu_3(400), 400),
        ("equicorrelated", ll.models.cai_liu_1(200), 400),
    ]:
        yield name, partial(from_model, model, n)
    images, digits = load_digits(return_X_y=True)
    for name, data, n in [
        ("AR(0.5), heavy tails", heavy_tailed(), 200),
        ("breast cancer", load_breast_cancer(return_X_y=True), 100),
        ("digits, 8 or not", (images, digits == 8), 200),
        ("wine, 3 classes", load_wine(return_X_y=True), 45),
        ("digits, 10 classes", (images, digits), 150),
    ]:
        yield name, partial(from_data, *data, n)
    if "LASSOLDA_DATA" in os.environ:
        for name in ["colon", "prostate", "leukemia", "srbct"]:
            with np.load(Path(os.environ["LASSOLDA_DATA"], f"{name}.npz")) as stored:
                X, y = stored["X"].astype(float), stored["y"]
            X = np.log10(X) if name == "colon" else X
            yield name, partial(from_data, X, y, 2 * len(y) // 3)


def mean_errors(draw: Draw, estimators: list) -> np.ndarray:
    """Each estimator's error in %, all on the same samples."""
    samples = map(draw, SEEDS)
    errors = [[error(e.fit(X, y)) for e in estimators] for X, y, error in samples]
    return 100 * np.mean(errors, axis=0)


def compare(names: list[str], errors: dict[str, np.ndarray]) -> None:
    table = np.array(list(errors.values()))
    regrets = table - table.min(axis=1, keepdims=True)
    errors |= {
        "behind the best, mean": regrets.mean(0),
        "behind the best, worst": regrets.max(0),
    }
    show_header("data", *names)
    for name, row in errors.items():
        show(name, *map("{:.2f}".format, row))
    print()


def thresholds_in_hindsight(model: ll.Gaussian, n: int) -> None:
    """The least error that stopping by τ can give, if τ is chosen by the true error."""
    taus, errors, least = np.geomspace(3, 0.03, 200), [], []
    for seed in SEEDS:
        data = ll.Sample(*model.sample(n, seed))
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
    print(f"{model}\nThe best τ for all samples: {np.mean(errors, axis=0).min():.2f}")
    print(f"The best τ for each sample: {np.mean(least):.2f} ± {sem:.2f}\n")


def main() -> None:
    thresholds_in_hindsight(ll.models.yang_lin_li_3(50_000), n=200)
    for kind in (ll.LassoLDA, ll.GreedyLDA):
        print(kind.__name__)
        estimators = [kind(scoring=loss) for loss in LOSSES]
        compare(
            LOSSES, {name: mean_errors(draw, estimators) for name, draw in settings()}
        )
    errors = {}
    for name, draw in settings():
        X, y, _ = draw(0)
        if len(set(y)) == 2:
            rate = np.sqrt(np.log(X.shape[1]) / len(y))
            estimators = [ll.DantzigLDA(ridge=c * rate) for c in RIDGE_FACTORS]
            errors[name] = mean_errors(draw, estimators)
    print("DantzigLDA")
    compare([f"c = {c}" for c in RIDGE_FACTORS], errors)


if __name__ == "__main__":
    main()
