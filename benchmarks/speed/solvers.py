"""The jobs that race lassolda against other solvers, from raw X and y."""

from contextlib import suppress
from fractions import Fraction

import celer
import cvxpy as cp
import numpy as np
import skglm
from measure import external, show, timed
from sklearn.linear_model import Lasso, LassoCV, lars_path
from sklearn.model_selection import StratifiedKFold

import lassolda as ll


def lasso(X, y, *penalty):
    return ll.LassoProblem(ll.Sample(X, y), *penalty)


def gap(solution):
    return solution.certificate.gap


def path_gap(path):
    return max(certificate.gap for certificate in path.certificates)


def judged(problem, alphas, seconds, coefs):
    """A peer's time, and its worst gap at every eleventh α."""
    rows = range(coefs.shape[0] - 1, 0, -11)
    return seconds, max(
        problem.certify(_row(coefs, i, problem), alphas[i]).gap for i in rows
    )


def _row(coefs, i, problem):
    row = coefs[[i]]
    row = row.toarray() if hasattr(row, "toarray") else row
    return row.reshape(problem.data.coef_shape)


def plain_cvxpy(problem, alpha, solver, **options):
    """The time and the relative objective error of the whole problem in CVXPY."""
    seconds, value = timed(lambda: problem.to_cvxpy(alpha)[0].solve(solver, **options))
    return seconds, abs(value / problem.solve(alpha).objective - 1)


def path(name, X, y):
    problem = lasso(X, y)
    alphas, Y = problem.grid(), problem.data.Y
    peers = {
        peer: judged(problem, alphas, *external(peer, "path", X, Y, alphas, 1, 1e-7))
        for peer in ("glmnet", "adelie")
    }
    if X.size <= 5e6:
        centred = np.asfortranarray(X - X.mean(axis=0))
        seconds, (knots, _, coefs) = timed(
            lambda: lars_path(
                centred, Y[:, 0], alpha_min=alphas[-1], method="lasso", max_iter=10**4
            )
        )
        peers["lars_path"] = judged(problem, knots, seconds, coefs.T)
        seconds, found = timed(
            lambda: celer.celer_path(centred, Y[:, 0], "lasso", alphas=alphas)
        )
        peers["celer"] = judged(problem, alphas, seconds, found[1].T)
    show("Lasso path", name, lambda: lasso(X, y).path(), path_gap, peers)


def cv(name, X, y):
    alphas = ll.LassoLDA().fit(X, y).cv_results_["alpha"]
    labels, folds = 2.0 * y - 1, list(StratifiedKFold(5).split(X, y))
    seconds, _ = external("glmnet", "cv", X, labels[:, None], alphas, 5, 1e-7)
    theirs = LassoCV(alphas=alphas, cv=folds)
    peers = {
        "cv.glmnet": (seconds, None),
        "LassoCV": (timed(lambda: theirs.fit(X / X.std(axis=0), labels)).seconds, None),
    }
    show("LassoLDA().fit", name, lambda: ll.LassoLDA().fit(X, y).solution_, gap, peers)


def single(name, X, y):
    problem, labels, peers = lasso(X, y), 2.0 * y - 1, {}
    alpha = 0.3 * problem.alpha_max
    for peer, Model in (
        ("scikit-learn", Lasso),
        ("celer", celer.Lasso),
        ("skglm", skglm.Lasso),
    ):
        for tol in 10.0 ** -np.arange(4, 13):  # the loosest that reaches the gap
            model = Model(alpha, tol=tol)
            reached = problem.certify(model.fit(X, labels).coef_, alpha).gap
            if reached <= 1e-8:
                break
        peers[peer] = timed(lambda model=model: model.fit(X, labels)).seconds, reached
    show("one solve", name, lambda: lasso(X, y).solve(alpha), gap, peers)


def _plain_dantzig(problem, alpha):
    peers = {}
    for solver, options in [
        ("CLARABEL", {"direct_solve_method": "qdldl"}),
        ("ECOS", {}),
        ("HIGHS", {}),
    ]:
        with suppress(cp.SolverError):  # a peer that fails is not the fastest
            peers[f"CVXPY, {solver}"] = plain_cvxpy(problem, alpha, solver, **options)
    return peers


def _fastest(peers):
    return dict([min(peers.items(), key=lambda peer: peer[1][0])])


def dantzig(name, X, y):
    problem = ll.DantzigProblem(ll.Sample(X, y))
    walk = problem.path()
    for size in 30, 90:
        if walk.sizes.max() >= size:
            i = np.argmax(walk.sizes >= size)
            show(
                f"Dantzig, {walk.sizes[i]} non-zeros",
                name,
                lambda i=i: ll.DantzigProblem(ll.Sample(X, y)).solve(walk.alphas[i]),
                gap,
                _fastest(_plain_dantzig(problem, walk.alphas[i])),
            )


def dantzig_cv(name, X, y):
    model = ll.DantzigLDA().fit(X, y)
    problem = ll.DantzigProblem(ll.Sample(X, y), ridge=model.ridge_)
    peers = _fastest(_plain_dantzig(problem, model.alpha_))
    show("DantzigLDA().fit", name, lambda: model.fit(X, y).solution_, gap, peers)


def named(name, X, y):
    alpha = 0.3 * lasso(X, y).alpha_max
    for solver in "ECOS", "CLARABEL":
        peers = {f"CVXPY, {solver}": plain_cvxpy(lasso(X, y), alpha, solver)}
        work = lambda solver=solver: lasso(X, y).solve(alpha, solver)  # noqa: E731
        show(f"ℓ1 by {solver}", name, work, gap, peers)


def _windows(b):
    windows = np.arange(0, b.size - 9, 5)[:, None] + np.arange(10)
    return cp.sum(cp.norm(b[windows], 2, axis=1))


WRITTEN = {
    "fused": [lambda b: cp.norm1(b) + cp.tv(b)],
    "overlapping groups": [_windows],
    "top-k": [lambda b: cp.sum_largest(cp.abs(b), 5) + cp.norm1(b) / 2],
    "berhu": [lambda b: cp.norm1(b) + 10 * cp.sum_squares(cp.pos(cp.abs(b) - 0.05))],
    "exclusive": [
        lambda b: cp.sum_squares(cp.sum(cp.abs(b).reshape((10, -1), "C"), 1))
    ],
    "signs": ["l1", lambda b: [b >= 0]],
    "zero sum": ["l1", lambda b: [cp.sum(b) == 0]],
    "ridge": [cp.sum_squares],
    "total variation": [cp.tv],
}


def written(name, X, y):
    for title, penalty in WRITTEN.items():
        problem = lasso(X, y, *penalty)
        alpha = 0.5 * problem.grid(1)[0]
        peer = plain_cvxpy(problem, alpha, "CLARABEL", direct_solve_method="qdldl")
        show(
            f"{title}, {len(problem.solve(alpha).support)} non-zeros",
            name,
            lambda penalty=penalty, alpha=alpha: lasso(X, y, *penalty).solve(alpha),
            gap,
            {"CVXPY, CLARABEL": peer},
        )


def blocks(name, X, y):
    size = 1 if y.max() > 1 else 10
    penalty = "l1" if size == 1 else ll.GroupLasso(np.arange(X.shape[1]) // size)
    problem, peers = lasso(X, y, penalty), {}
    alphas, Y = problem.grid(), problem.data.Y
    for peer in ["adelie", "glmnet"][: 1 + (size == 1)]:
        for tol in 1e-7, 1e-16:
            found = external(peer, "path", X, Y, alphas, size, tol)
            peers[f"{peer}, tol {tol}"] = judged(problem, alphas, *found)
    job = "multi-class path" if size == 1 else "group path"
    show(job, name, lambda: lasso(X, y, penalty).path(), path_gap, peers)


def _fraction_search(X, y, steps):
    """Forward selection by Gram–Schmidt on an array of Fractions."""
    X, target = (np.frompyfunc(Fraction, 1, 1)(a.astype(float)) for a in (X, y))
    X, target, order = X - X.mean(axis=0), target - target.mean(), []
    for _ in range(steps):
        squares, products = (X * X).sum(axis=0), target @ X
        order.append(np.argmax(products**2 / np.where(squares == 0, 1, squares)))
        column = X[:, order[-1]]
        X = X - np.outer(column, column @ X / squares[order[-1]])
    return order


def greedy(name, X, y):
    def search(exact):
        return ll.greedy_search(ll.Sample(X, y), max_features=20, exact=exact)

    if X.size < 1e6:
        X = X.astype(np.float32)  # half the digits, which spares the Fractions
        seconds, order = timed(lambda: _fraction_search(X, y, 20))
        assert order == list(search(True).order)
        peers = {"Fraction arrays": (seconds, None)}
    else:
        u, v = np.ones(X.shape[0]), np.ones(X.shape[1])
        products = {
            "20 × Xᵀu": (20 * timed(lambda: u @ X).seconds, None),
            "20 × Xv": (20 * timed(lambda: X @ v).seconds, None),
        }
        show("greedy, 20 steps", name, lambda: search(False), lambda _: None, products)
        peers = {"our float search": (timed(lambda: search(False)).seconds, None)}
    show("exact greedy, 20 steps", name, lambda: search(True), lambda _: None, peers)


def exact(name, X, y):
    walk = lasso(X, y).path()
    i = np.argmax(walk.sizes >= 50)
    options = {"direct_solve_method": "qdldl"}
    peers = {
        "CVXPY, CLARABEL": plain_cvxpy(
            lasso(X, y), walk.alphas[i], "CLARABEL", **options
        ),
        "CVXPY, ECOS": plain_cvxpy(lasso(X, y), walk.alphas[i], "ECOS"),
    }
    work = lambda: lasso(X, y).solve(walk.alphas[i], exact=True)  # noqa: E731
    show(f"exact Lasso, {walk.sizes[i]} non-zeros", name, work, gap, peers)
