"""Times the exact Lasso and Dantzig solutions on the data in LASSOLDA_DATA.

    python benchmarks/exact.py

Each time runs from raw X and y, and is the least processor time of three runs.
"""

import os
import time
import timeit
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import lassolda as ll

# The shares of α_max. Those for Dantzig are a little above each floor.
JOBS = {
    "colon": {ll.LassoProblem: 0.02, ll.DantzigProblem: 0.4},
    "prostate": {ll.LassoProblem: 0.075, ll.DantzigProblem: 0.4},
    "leukemia": {ll.LassoProblem: 0.05, ll.DantzigProblem: 0.7},
}


def seconds(work):
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=3))


def row(name, X, y, kind, share):
    def pose():
        return kind(ll.Sample(X, y).standardized())

    alpha = share * pose().alpha_max
    found = pose().solve(alpha, exact=True)
    bits = max(x.denominator.bit_length() for x in found.exact_coef)
    exact = seconds(lambda: pose().solve(alpha, exact=True))
    return name, kind.__name__, share, len(found.support), f"{bits:,}", f"{exact:.3f}"


def main():
    print(
        "| data | problem | α/α_max | non-zeros | bits in a denominator | seconds |"
        "\n|---|---|---:|---:|---:|---:|"
    )
    for name, shares in JOBS.items():
        with np.load(Path(os.environ["LASSOLDA_DATA"], f"{name}.npz")) as stored:
            X, y = stored["X"].astype(float), stored["y"]
        X = np.log10(X) if name == "colon" else X
        for kind, share in shares.items():
            print("|", *(f"{cell} |" for cell in row(name, X, y, kind, share)))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
