"""Named data sets: real ones, and simulated ones such as "ar 200x5000 F"."""

import os
from pathlib import Path

import numpy as np

import lassolda as ll


def load(name, seed):
    """X and labels 0, 1, … A simulated name may end in "F", and then in "K4"."""
    kind, *words = name.split()
    if not words:
        with np.load(Path(os.environ["LASSOLDA_DATA"]) / f"{name}.npz") as stored:
            X, y = stored["X"].astype(float), stored["y"]
        return X / X.std(axis=0), np.unique(y, return_inverse=True)[1]
    n, p = map(int, words[0].split("x"))
    classes = int(words[-1][1:]) if words[-1].startswith("K") else 2
    rng, y = np.random.default_rng(seed), np.arange(n) % classes
    if kind == "factor":
        X = rng.standard_normal((n, 5)) @ rng.standard_normal((5, p)) / 5**0.5
        X = (X + rng.standard_normal((n, p))) / 2**0.5
    else:
        covariance = {"ar": ll.AR(p, 0.8), "equi": ll.Equicorrelated(p, 0.5)}[kind]
        model = ll.Gaussian(covariance, delta=np.zeros(p))
        X, _ = model.sample(n, random_state=seed)
    for k in range(1, classes):
        X[np.ix_(y == k, rng.choice(p, 10, replace=False))] += 1
    return np.asarray(X, order="F" if "F" in words else "C"), y
