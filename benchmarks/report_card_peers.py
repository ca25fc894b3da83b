"""One Python solver's answers to the cases that `lassolda export DIR` wrote.

    python report_card_peers.py DIR ANSWERS SOLVER SETTINGS_AS_JSON

It imports only the solver named, so that adelie can run in its own environment.
"""

import json
import multiprocessing
import signal
import sys
import warnings
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

SECONDS = 5


def penalty_of(case):
    """The groups and weights, as skglm and celer take them."""
    penalty = case["penalty"]
    if penalty["name"] != "GroupLasso":
        return {}
    sizes = np.bincount(penalty["groups"]).tolist()
    return {"groups": sizes, "weights": np.array(penalty["weights"])}


def estimator(module, name, X, y, alphas, case, **settings):
    """A scikit-learn estimator, refitted from a warm start at each α."""
    model = getattr(import_module(module), name)(**penalty_of(case), **settings)
    if "warm_start" in model.get_params():
        model.warm_start = True
    return [model.set_params(alpha=a).fit(X, y).coef_.copy() for a in alphas]


def sortedl1(X, y, alphas, case, **settings):
    from sortedl1 import Slope

    model = Slope(np.array(case["penalty"]["weights"]), alphas[0], **settings)
    if len(alphas) == 1:
        return [np.ravel(model.fit(X, y).coef_)]
    whole = {"tol_dev_change": 0, "tol_dev_ratio": 1, "max_clusters": X.shape[1] + 1}
    return np.reshape(model.path(X, y, alphas, **whole).coefs, (X.shape[1], -1)).T


def adelie(X, y, alphas, case, **settings):
    import adelie

    p, groups = X.shape[1], penalty_of(case)
    sizes = groups.get("groups", [1] * p)
    fit = adelie.grpnet(
        np.asfortranarray(X),
        adelie.glm.gaussian(y),
        groups=np.cumsum([0, *sizes[:-1]]),
        penalty=groups.get("weights", np.ones(p)),
        lmda_path=alphas,
        early_exit=False,
        progress_bar=False,
        **settings,
    )
    return fit.betas.toarray()


def plain_cvxpy(solver, X, y, alphas, case, **settings):
    """The whole problem as a careful user would write it: centred, in factor form."""
    import cvxpy as cp

    beta, n, (alpha,) = cp.Variable(X.shape[1]), len(y), alphas
    X = X - X.mean(axis=0)
    if case["method"] == "lasso":
        loss = cp.sum_squares(y - y.mean() - X @ beta) / (2 * n)
        program = cp.Problem(cp.Minimize(loss + alpha * cp.norm1(beta)))
    else:
        means = np.array([X[y < 0].mean(axis=0), X[y > 0].mean(axis=0)])
        R, scores = (X - means[(y > 0).astype(int)]) / np.sqrt(n), cp.Variable(n)
        near = cp.norm_inf(R.T @ scores - (means[1] - means[0])) <= alpha
        program = cp.Problem(cp.Minimize(cp.norm1(beta)), [scores == R @ beta, near])
    program.solve(solver=solver, **settings)
    return None if beta.value is None else [beta.value]


def ours(X, y, alphas, case, **settings):
    import lassolda as ll

    parameters = dict(case["penalty"])
    penalty = getattr(ll, parameters.pop("name"))(**parameters)
    kind = ll.LassoProblem if case["method"] == "lasso" else ll.DantzigProblem
    return kind(ll.Sample(X, y), penalty).path(alphas, **settings).coefs.toarray()


SOLVERS = {
    "scikit-learn `Lasso`": partial(estimator, "sklearn.linear_model", "Lasso"),
    "scikit-learn `LassoLars`": partial(estimator, "sklearn.linear_model", "LassoLars"),
    **{
        f"{module} `{name}`": partial(estimator, module, name)
        for module in ("celer", "skglm")
        for name in ("Lasso", "GroupLasso")
    },
    "sortedl1": sortedl1,
    "adelie": adelie,
    "CVXPY, ECOS": partial(plain_cvxpy, "ECOS"),
    "CVXPY, Clarabel": partial(plain_cvxpy, "CLARABEL"),
    "lassolda": ours,
}


def answer(solver, case, data):
    """The coefficients, or None, and whether the solver warned or raised."""
    X, y = np.array(data["X"]), np.array(data["y"], dtype=float)
    alphas = np.array(case.get("alphas") or [case["alpha"]])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            rows = solver(X, y, alphas, case)
        except Exception:
            return None, True
    warned = any(issubclass(w.category, UserWarning | RuntimeWarning) for w in caught)
    return None if rows is None else np.asarray(rows).tolist(), warned


def within_limit(work):
    """work() in a child, which SIGPROF ends even inside compiled code."""
    reader, writer = multiprocessing.Pipe(duplex=False)

    def child():
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
        writer.send(work())

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    writer.close()
    result = None
    with suppress(EOFError):
        result = reader.recv()
    process.join()
    return result


def main(folder, answers, name, settings):
    file = json.loads(Path(folder, "cases.json").read_bytes())
    solver = partial(SOLVERS[name], **json.loads(settings))
    document = {"format": "lassolda-answers", "version": 2, "answers": {}}
    document |= {"warned": [], "unfinished": []}
    work = {
        case["name"]: partial(answer, solver, case, file["datasets"][case["dataset"]])
        for case in file["cases"]
    }
    # Importing and compiling are not on the clock.
    next(job for name, job in work.items() if name.endswith("/plain"))()
    for name, job in work.items():
        result = within_limit(job)
        if result is None:
            document["unfinished"].append(name)
        document["answers"][name], warned = result or (None, True)
        if warned:
            document["warned"].append(name)
    Path(answers).write_text(json.dumps(document))


if __name__ == "__main__":
    main(*sys.argv[1:])
