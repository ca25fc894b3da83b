"""Times declarations beside the built-ins that say the same, and concave paths.

Run it as `python benchmarks/speed/lowered.py`. It needs skglm and LASSOLDA_DATA.
"""

import argparse
import os
import signal

for variable in "OMP", "OPENBLAS", "NUMBA":
    os.environ[f"{variable}_NUM_THREADS"] = "1"

import time  # noqa: E402
import warnings  # noqa: E402

import cvxpy as cp  # noqa: E402
import designs  # noqa: E402
import numpy as np  # noqa: E402
from scipy import sparse  # noqa: E402
from skglm import datafits, penalties, solvers  # noqa: E402

import lassolda as ll  # noqa: E402

PEER_SECONDS = 30


def timed(work):
    """The least CPU time of two to nine runs, as the first may compile; the result."""
    times = []
    while len(times) < 2 or (len(times) < 9 and sum(times[1:]) < 1):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def path(X, y, *declaration):
    return timed(lambda: ll.LassoProblem(ll.Sample(X, y), *declaration).path())


def show(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def declared(name):
    X, y = designs.load(name, 0)
    p = X.shape[1] // 10 * 10
    X, weights, groups = X[:, :p].copy(), np.linspace(1, 2, p), np.arange(p) // 10
    by_ten = ll.GroupLasso(groups, weights=np.ones(p // 10))
    jobs = {
        "norm1": (ll.L1(), cp.norm1),
        "w @ abs": (ll.L1(weights), lambda b: weights @ cp.abs(b)),
        "norm1 + sum_squares": (
            ll.ElasticNet(0.5),
            lambda b: cp.norm1(b) / 2 + cp.sum_squares(b) / 4,
        ),
        "mixed_norm": (
            by_ten,
            lambda b: cp.mixed_norm(cp.reshape(b, (-1, 10), order="C"), 2, 1),
        ),
        "a norm for each group": (
            by_ten,
            lambda b: cp.sum([cp.norm(b[j : j + 10]) for j in range(0, p, 10)]),
        ),
        "norm1 + tv": (ll.FusedLasso(0.5), lambda b: (cp.norm1(b) + cp.tv(b)) / 2),
        "b >= 0": (ll.L1(), ll.L1(), lambda b: [b >= 0]),
        "abs(b) <= 0.05": (ll.L1(), ll.L1(), lambda b: [cp.abs(b) <= 0.05]),
        "abs(b) <= 0.01": (ll.L1(), ll.L1(), lambda b: [cp.abs(b) <= 0.01]),
    }
    for job, (built_in, *declaration) in jobs.items():
        (ours, _), (base, _) = path(X, y, *declaration), path(X, y, built_in)
        show(job, name, f"{1e3 * ours:.3g}", f"{ours / base:.2f}", "", "")


def skglm_path(X, Y, penalty, alphas, tol):
    X, kind = np.asfortranarray(X - X.mean(axis=0)), type(penalty).__name__
    if Y.shape[1] == 1:
        solver = solvers.AndersonCD(tol=tol, fit_intercept=False)
        theirs = {"MCP": penalties.MCPenalty, "SCAD": penalties.SCAD}[kind]
        fit, Y = datafits.Quadratic(), Y[:, 0].copy()
    else:
        solver = solvers.MultiTaskBCD(tol=tol, fit_intercept=False)
        theirs = {"MCP": penalties.BlockMCPenalty, "SCAD": penalties.BlockSCAD}[kind]
        fit, Y = datafits.QuadraticMultiTask(), np.asfortranarray(Y)
    with warnings.catch_warnings(action="ignore"):
        return solver.path(X, Y, fit, theirs(1.0, penalty.gamma), alphas)


def give_up(*_):
    raise TimeoutError


def concave(name):
    X, y = designs.load(name, 0)
    Y, (base, _) = ll.Sample(X, y).Y, path(X, y)
    signal.signal(signal.SIGPROF, give_up)
    for penalty in ll.SCAD(), ll.MCP():
        ours, found = path(X, y, penalty)
        reached = max(certificate.violation for certificate in found.certificates)
        peer = X, Y, penalty, found.alphas, max(reached, 1e-12)
        skglm_path(X, Y, penalty, found.alphas[:3], 1e-9)  # compiles it
        signal.setitimer(signal.ITIMER_PROF, PEER_SECONDS)
        try:
            theirs, above = timed(lambda peer=peer: skglm_path(*peer))[0], ""
        except TimeoutError:
            theirs, above = PEER_SECONDS / 2, "over "
        signal.setitimer(signal.ITIMER_PROF, 0)
        figures = f"{1e3 * ours:.0f}", f"{ours / base:.1f}"
        show(
            repr(penalty),
            name,
            *figures,
            f"{above}{1e3 * theirs:.0f}",
            f"{above}{theirs / ours:.1f}",
        )


def tall(name):
    """A sparse X, on which the path ends with most features in use."""
    (n, p), rng = map(int, name.split("x")), np.random.default_rng(0)
    X = sparse.random_array((n, p), density=30 / p, format="csr", rng=rng)
    data = ll.Sample(X, 5 * X[:, :10].sum(axis=1) + rng.normal(size=n) > 0)
    for tol in None, 1e-3:
        seconds, _ = timed(lambda tol=tol: ll.LassoProblem(data).path(tol=tol))
        show(f"sparse, tol={tol}", name, f"{1e3 * seconds:.0f}", "", "", "")


JOBS = {
    tall: ["100000x5000"],
    declared: ["prostate"],
    concave: ["colon", "prostate", "leukemia", "srbct"],
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("jobs", nargs="*", help="tall, declared, concave")
parser.add_argument("--data", action="append", help='such as "ar 100x2000 K4"')
arguments = parser.parse_args()
show("100-point path", "data", "ms", "over the built-in, or ℓ1", "skglm, ms", "ratio")
show(*["---"] * 6)
for job, names in JOBS.items():
    if job.__name__ in (arguments.jobs or [job.__name__]):
        for name in arguments.data or names:
            job(name)
