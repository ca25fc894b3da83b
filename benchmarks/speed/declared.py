"""Declarations that only the general route can read, beside plain CVXPY."""

import time
import warnings

import cvxpy as cp
import numpy as np
from measure import show
from scipy import sparse
from solvers import WRITTEN, gap, lasso, path_gap

import lassolda as ll

# Plain CVXPY solves so many points of a path, evenly spread, and is charged pro rata.
SAMPLED = 3


def _plain(problem, alphas):
    """The mean time of a solve, and the worst relative error of the objective."""
    start = time.process_time()
    options = {"direct_solve_method": "qdldl"}
    with warnings.catch_warnings(action="ignore"):
        values = [problem.to_cvxpy(a)[0].solve("CLARABEL", **options) for a in alphas]
    seconds = (time.process_time() - start) / len(alphas)
    return seconds, abs(values / problem.path(alphas).objectives - 1).max()


def _latent(b):
    windows = np.arange(0, b.size - 9, 5)[:, None] + np.arange(10)
    entries = np.ones(windows.size), (windows.ravel(), np.arange(windows.size))
    parts, spread = (
        cp.Variable(windows.shape),
        sparse.csr_array(entries, (b.size, windows.size)),
    )
    return cp.sum(cp.norm(parts, 2, axis=1)), [b == spread @ parts.flatten("C")]


def declared_path(name, X, y):
    X = X[:, : X.shape[1] // 10 * 10]
    titles = "top-k", "berhu", "exclusive", "zero sum", "overlapping groups"
    for title, terms in (
        {t: WRITTEN[t] for t in titles} | {"latent groups": [_latent]}
    ).items():
        problem = lasso(X, y, *terms)
        sampled = problem.grid()[50 // SAMPLED :: 100 // SAMPLED][:SAMPLED]
        seconds, error = _plain(problem, sampled)
        peers = {"CVXPY, CLARABEL": (100 * seconds, error)}
        show(
            f"{title} path",
            name,
            lambda t=terms: lasso(X, y, *t).path(),
            path_gap,
            peers,
            peak=False,
        )


def _tens(v):
    return cp.norm(cp.reshape(v, (-1, 10), order="C"), 2, axis=1)


def declared_solve(name, X, y):
    X = X[:, : X.shape[1] // 10 * 10]
    scales = np.sqrt(ll.Sample(X, y).covariance.diagonal())
    posed = {
        "group Dantzig": lambda data: ll.DantzigProblem(
            data, lambda b: cp.sum(_tens(b)), norm=lambda r: cp.max(_tens(r))
        ),
        "AdaLDA": lambda data: ll.DantzigProblem(
            data, norm=lambda r: cp.norm_inf(r / scales)
        ),
        "Euclidean Dantzig": lambda data: ll.DantzigProblem(data, norm=cp.norm2),
        "square-root loss": lambda data: ll.LassoProblem(data, loss=cp.norm2),
        "Huber loss": lambda data: ll.LassoProblem(
            data, loss=lambda r, w: w @ cp.huber(r, 0.5)
        ),
    }
    for title, pose in posed.items():
        problem = pose(ll.Sample(X, y))
        alpha = problem.alpha_max / 2
        show(
            f"{title}, {len(problem.solve(alpha).support)} non-zeros",
            name,
            lambda pose=pose, alpha=alpha: pose(ll.Sample(X, y)).solve(alpha),
            gap,
            {"CVXPY, CLARABEL": _plain(problem, [alpha])},
            peak=False,
        )
