"""Tuned fits beside cv.glmnet and LassoCV, each choosing its own grid on five folds."""

import numpy as np
from measure import external, peak_bytes, show, timed
from sklearn.linear_model import LassoCV
from sklearn.model_selection import StratifiedKFold

import lassolda as ll


def _gap(model):
    certificate = getattr(getattr(model, "solution_", None), "certificate", None)
    return certificate and certificate.gap


def wide(name, X, y):
    """glmnet gets its default grid: 100 values, down to a hundredth of the first."""
    alphas = ll.LassoProblem(ll.Sample(X, y).standardized()).grid(100, 0.01)
    seconds, _ = external("glmnet", "cv", X, 2.0 * y[:, None] - 1, alphas, 5, 1e-7)
    peers = {"cv.glmnet": (seconds, None)}
    show("LassoLDA().fit", name, lambda: ll.LassoLDA().fit(X, y), _gap, peers)


def tall(name, X, y):
    theirs = LassoCV(cv=list(StratifiedKFold(5).split(X, y)))
    peers = {"LassoCV": (timed(lambda: theirs.fit(X, 2.0 * y - 1)).seconds, None)}
    for model in ll.LassoLDA(), ll.GreedyLDA(), ll.DantzigLDA():
        if X.shape[1] <= 100 or not isinstance(model, ll.DantzigLDA):
            show(f"{model!r}.fit", name, lambda m=model: m.fit(X, y), _gap, peers)


def tall_memory(name, X, y):
    """The peak, as a multiple of the size of X."""
    models = [ll.LassoLDA(), ll.GreedyLDA()] + [ll.DantzigLDA()] * int(np.ptp(y) == 1)
    for model in models:
        model.fit(X[:500], y[:500])
        share = peak_bytes(lambda m=model: m.fit(X, y)) / X.nbytes
        print(f"| {model!r}.fit | {name} | | | {share:.2f} × X | | | | |", flush=True)


def averaged(name, X, y):
    show("AveragedLDA().fit", name, lambda: ll.AveragedLDA().fit(X, y), _gap, {})
