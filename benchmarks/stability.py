"""Stability selection: false features in simulations, and its list on prostate.

LASSOLDA_DATA=... python benchmarks/stability.py [samples]
"""

import os
import sys
import time
from pathlib import Path

import numpy as np

import lassolda as ll

DESIGNS = {
    "tian_feng_1(400), n = 200": (ll.models.tian_feng_1(400), 200),
    "yang_lin_li_2(500), n = 100": (ll.models.yang_lin_li_2(500), 100),
    "pure noise, p = 1000, n = 60": (ll.Gaussian(ll.AR(1000, 0.5), np.zeros(1000)), 60),
}


def simulated(samples: int) -> None:
    for name, (model, n) in DESIGNS.items():
        counts = []
        for seed in range(samples):
            X, y = model.sample(n, seed)
            found = ll.stability(ll.LassoLDA(), X, y, progress=False)
            true = np.isin(found.support, model.support)
            counts.append([(~true).sum(), true.sum()])
        false, true = np.mean(counts, axis=0)
        se = np.std(counts, axis=0, ddof=1)[0] / samples**0.5
        print(
            f"{name}: {false:.2f} ± {se:.2f} false features, "
            f"and {true:.2f} of {len(model.support)} true ones",
            flush=True,
        )


def prostate(folder: str) -> None:
    with np.load(Path(folder, "prostate.npz")) as stored:
        X, y = stored["X"], stored["y"]
    ll.stability(ll.LassoLDA(), X, y, pairs=1, progress=False)  # loads compiled code
    for seed in range(20):
        rows = np.random.default_rng(seed).permutation(len(y))
        start = time.process_time()
        found = ll.stability(ll.LassoLDA(), X[rows], y[rows], progress=False)
        seconds = time.process_time() - start
        size = len(ll.LassoLDA().fit(X[rows], y[rows]).support_)
        print(f"{seconds:.2f} s: {found.support}. One tuned fit has {size} genes.")


if __name__ == "__main__":
    if "LASSOLDA_DATA" in os.environ:
        prostate(os.environ["LASSOLDA_DATA"])
    simulated(int(sys.argv[1]) if sys.argv[1:] else 100)
