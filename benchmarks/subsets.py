"""Compares `best_subset` with R's leaps, the greedy search and abess.

    python benchmarks/subsets.py [proofs] [leaps] [rivals]

It needs the data in LASSOLDA_DATA, Rscript with leaps, and abess. Times are processor
seconds on one thread, from raw X and y, once the kernels are compiled.
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import lassolda as ll

SETS = ["colon", "prostate", "leukemia", "pomeroy", "west", "srbct", "nci60"]
# It repeats a call that is too quick for R's clock, and prints the time and the subset.
LEAPS = """
data <- as.matrix(read.csv(commandArgs(TRUE)[1], header = FALSE))
size <- as.integer(commandArgs(TRUE)[2])
runs <- if (size < 6) 50 else 1
library(leaps)
spent <- system.time(for (run in 1:runs)
  fit <- regsubsets(data[, -1], data[, 1], nvmax = size, really.big = TRUE))
cat(spent[[1]] / runs, which(summary(fit)$which[size, -1]) - 1)
"""


def load(name):
    with np.load(Path(os.environ["LASSOLDA_DATA"]) / f"{name}.npz") as stored:
        return stored["X"], stored["y"]


def timed(X, y, size, exact=False):
    def work():
        return ll.best_subset(ll.Sample(X, y), size, exact)

    found = work()
    return found, min(timeit.repeat(work, timer=time.process_time, number=1, repeat=2))


def proofs():
    yield "data", "size", "proved", "seconds", "with exact=True"
    for name, size in ("prostate", 2), ("colon", 3):
        found, seconds = timed(*load(name), size)
        _, exact = timed(*load(name), size, exact=True)
        yield name, size, found.proved, f"{seconds:.2f}", f"{exact:.2f}"


def leaps():
    y = np.arange(100) % 2
    X = np.random.default_rng(0).standard_normal((100, 40))
    X[:, :10] += 0.3 * y[:, None]
    ours = {size: timed(X, y, size) for size in range(1, 41)}
    yield "size", "proved", "ms", "leaps, ms", "same subset"
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(file := Path(folder) / "data.csv", np.c_[y, X], delimiter=",")
        for size in 1, 2, 3, 4, 5, 10, 20:
            command = ["Rscript", "-e", LEAPS, file, str(size)]
            theirs, *support = subprocess.check_output(command, timeout=600).split()
            found, seconds = ours[size]
            same = found.support.tolist() == list(map(int, support))
            yield (
                size,
                found.proved,
                f"{1e3 * seconds:.1f}",
                f"{1e3 * float(theirs):.1f}",
                same,
            )
    proved = all(found.proved for found, _ in ours.values())
    total = sum(seconds for _, seconds in ours.values())
    yield "all 40 in turn", proved, f"{1e3 * total:.0f}", "", ""


def by_abess(X, data, size):
    """The better Δ² of abess's least-squares and logistic fits."""
    import abess

    if len(data.classes) == 2:
        fits = (
            (abess.LinearRegression, data.Y[:, 0]),
            (abess.LogisticRegression, data.codes),
        )
    else:
        fits = ((abess.MultiTaskRegression, data.Y),)
    coefs = (kind(support_size=[size]).fit(X, y).coef_ for kind, y in fits)
    used = (np.flatnonzero(coef.reshape(X.shape[1], -1).any(axis=1)) for coef in coefs)
    return max(map(data.mahalanobis_squared, used))


def rivals():
    ll.limits.subset_operations = 0  # so that no size from 2 on is proved
    yield (
        "data",
        "sizes 1 to 10 behind either",
        "Δ² at 10",
        "greedy",
        "abess",
        "seconds",
    )
    for name in SETS:
        X, y = load(name)
        data, behind = ll.Sample(X, y), 0
        for size in range(1, 11):
            start = time.process_time()
            ours = ll.best_subset(data, size).mahalanobis_squared
            seconds = time.process_time() - start
            greedy = ll.greedy_search(data, max_features=size).gains.sum()
            theirs = by_abess(X.astype(float), data, size)
            behind += ours < max(greedy, theirs) * (1 - 1e-12)
        yield name, behind, *(f"{x:.1f}" for x in (ours, greedy, theirs, seconds))


if __name__ == "__main__":
    with threadpool_limits(1):
        for table in proofs, leaps, rivals:
            if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
                for row in table():
                    print("|", " | ".join(map(str, row)), "|", flush=True)
                print()
