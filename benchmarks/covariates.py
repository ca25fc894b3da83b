"""Whether adjusting for a batch that goes with the class makes it a predictor.

python benchmarks/covariates.py [samples]

Three quarters of one class, and a quarter of the other, are in the second batch. Each
figure is on new rows, whose batch goes with the class likewise or is independent of it.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline

import lassolda as ll

SIGNALS = {
    "none": [],
    "5 of 1.2": [1.2] * 5,
    "3 of 2.5": [2.5] * 3,
    "200 of 0.35": [0.35] * 200,
}


def draw(n, signal, share, rng):
    y = np.arange(n) % 2
    batch = rng.random(n) < np.where(y, share, 1 - share)
    X = rng.normal(size=(n, 2000))
    X[:, : len(signal)] += np.outer(y, signal)
    X[:, ::10] += 2 * batch[:, None]
    return np.c_[batch, X], y


def measure(name, seed):
    rng = np.random.default_rng(seed)
    train = draw(100, SIGNALS[name], 0.75, rng)
    tests = {"likewise": 0.75, "independent": 0.5}
    tests = {key: draw(500, SIGNALS[name], share, rng) for key, share in tests.items()}
    for shrink in False, True:
        fitted = make_pipeline(ll.AdjustCovariates(0, shrink=shrink), ll.LassoLDA())
        row = {
            "signal": name,
            "shrink": shrink,
            "size": len(fitted.fit(*train)[-1].support_),
        }
        for key, (X, y) in tests.items():
            risk = fitted.predict_proba(X)[:, 1]
            row[f"AUC {key}"] = roc_auc_score(y, risk)
            row[f"log loss {key}"] = log_loss(y, risk)
        yield row


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 20)
    rows = [row for name in SIGNALS for seed in seeds for row in measure(name, seed)]
    table = pd.DataFrame(rows).groupby(["signal", "shrink"], sort=False).mean()
    print(table.round(3).to_string())
