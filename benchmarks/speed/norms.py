"""The jobs that time paths under norms other than ℓ1, from raw X and y."""

import multiprocessing

import numpy as np
from measure import external, show, timed
from scipy import stats
from solvers import judged, lasso, path_gap

import lassolda as ll

PEER_SECONDS = 120


def _weights(p):
    """Benjamini and Hochberg's, at a rate of 0.1."""
    return stats.norm.ppf(1 - 0.1 * np.arange(1, p + 1) / (2 * p))


def _sortedl1(X, target, alphas):
    import sortedl1

    model = sortedl1.Slope(lam=_weights(X.shape[1]), tol=1e-6, fit_intercept=False)
    whole = {"tol_dev_change": 0, "tol_dev_ratio": 1, "max_clusters": X.shape[1] + 1}
    seconds, found = timed(lambda: model.path(X, target, alphas, **whole))
    return seconds, np.reshape(found.coefs, (X.shape[1], -1)).T


def slope(name, X, y):
    penalty = ll.SLOPE(_weights(X.shape[1]))
    problem = lasso(X, y, penalty)
    alphas = problem.grid()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        job = np.asfortranarray(X - X.mean(axis=0)), problem.data.Y[:, 0], alphas
        found = pool.apply_async(_sortedl1, job).get(PEER_SECONDS)
    peers = {"sortedl1, tol 1e-06": judged(problem, alphas, *found)}
    show("SLOPE path", name, lambda: lasso(X, y, penalty).path(), path_gap, peers)
    own = ll.Penalty(None, penalty.prox, penalty.value, penalty.dual_norm)
    show(
        "SLOPE as a user's norm", name, lambda: lasso(X, y, own).path(), path_gap, peers
    )


def fused(name, X, y):
    ll.LassoLDA().fit(X, y)  # so that no time below is that of compiling
    peers = {"our ℓ1 path": (timed(lambda: lasso(X, y).path()).seconds, None)}
    show("fused path", name, lambda: lasso(X, y, "fused").path(), path_gap, peers)
    peers = {"our ℓ1 fit": (timed(lambda: ll.LassoLDA().fit(X, y)).seconds, None)}
    model = ll.LassoLDA(penalty="fused")
    show("tuned fused fit", name, lambda: model.fit(X, y), lambda _: None, peers)


def nuclear(name, X, y):
    show("nuclear path", name, lambda: lasso(X, y, ll.Nuclear()).path(), path_gap, {})


def _race(job, name, X, y, penalty, peers, size=1, l1_ratio=1):
    problem = lasso(X, y, penalty)
    alphas, Y = problem.grid(), problem.data.Y
    found = {
        peer: external(peer, "path", X, Y, alphas, size, 1e-7, l1_ratio)
        for peer in peers
    }
    fastest = min(found, key=lambda peer: found[peer].seconds)
    rival = {fastest: judged(problem, alphas, *found[fastest])}
    for tol in 1e-3, None:
        work = lambda tol=tol: lasso(X, y, penalty).path(tol=tol)  # noqa: E731
        show(f"{job}, tol {tol}", name, work, path_gap, rival)


def groups(name, X, y):
    penalty = ll.GroupLasso(np.arange(X.shape[1]) // 10)
    _race("group path", name, X, y, penalty, ["adelie"], size=10)


def classes(name, X, y):
    _race("multi-class path", name, X, y, "l1", ["adelie", "glmnet"])


def elastic(name, X, y):
    penalty = ll.ElasticNet(0.5)
    _race("elastic net path", name, X, y, penalty, ["adelie", "glmnet"], l1_ratio=0.5)
