"""The jobs that time start-up, growth with p, and everything around the solvers."""

import os
import subprocess
import sys
import tempfile
import time

import matplotlib.pyplot as plt
from measure import show, timed

import lassolda as ll

_FIRST_FIT = """
import numpy as np
from {} import {} as Model
X, y = np.random.default_rng(0).standard_normal((50, 200)), np.arange(50) % 2
Model().fit(X + y[:, None] * (np.arange(200) < 5), y)
"""


def _python(*arguments, **variables):
    command, environment = [sys.executable, *arguments], os.environ | variables
    subprocess.run(command, env=environment, check=True, capture_output=True)


def _alone(job, name, work, **peers):
    """On the wall's clock, since some of these use other processes or threads."""
    clock = time.perf_counter
    times = {peer: (timed(other, clock).seconds, None) for peer, other in peers.items()}
    show(job, name, work, lambda _: None, times, clock=clock)


def start(name, X, y):
    _alone(
        "import",
        "",
        lambda: _python("-c", "import lassolda"),
        numpy=lambda: _python("-c", "import numpy"),
    )
    ours = _FIRST_FIT.format("lassolda", "LassoLDA")
    theirs = _FIRST_FIT.format("sklearn.linear_model", "LassoCV")
    _alone(
        "first fit",
        "50x200",
        lambda: _python("-c", ours),
        LassoCV=lambda: _python("-c", theirs),
    )
    with tempfile.TemporaryDirectory() as empty:
        began = time.perf_counter()
        _python("-c", ours, NUMBA_CACHE_DIR=empty)
        print(
            f"| first fit, compiling | 50x200 | {time.perf_counter() - began:.1f} s |"
            + " |" * 6
        )


def growth(name, X, y):
    for Problem in ll.LassoProblem, ll.DantzigProblem, ll.RoadProblem:
        alphas = Problem(ll.Sample(X, y)).grid()
        title = Problem.__name__
        _alone(
            f"{title}.solve",
            name,
            lambda P=Problem, a=alphas[40]: P(ll.Sample(X, y)).solve(a),
        )
        _alone(f"{title}.path", name, lambda P=Problem: P(ll.Sample(X, y)).path())


def around(name, X, y):
    for Model in ll.LassoLDA, ll.DantzigLDA, ll.RoadLDA, ll.GreedyLDA:
        _alone(
            f"{Model.__name__}(n_jobs=2).fit",
            name,
            lambda Model=Model: Model(n_jobs=2).fit(X, y),
            **{"n_jobs=1": lambda Model=Model: Model().fit(X, y)},
        )
    model, path = ll.LassoLDA().fit(X, y), ll.LassoProblem(ll.Sample(X, y)).path()
    _alone("predict_proba", name, lambda: model.predict_proba(X))
    plt.switch_backend("agg")
    _alone(
        "plot.path, drawn",
        name,
        lambda: (ll.plot.path(path).figure.canvas.draw(), plt.close()),
    )
    models, estimators = {"AR": ll.models.tian_feng_1()}, {"Lasso": ll.LassoLDA()}
    _alone(
        "simulate, 20 fits",
        "200x400",
        lambda: ll.simulate(models, estimators, n=200, replicates=20, progress=False),
    )
    solve = lambda X, y, alpha: ll.LassoProblem(ll.Sample(X, y)).solve(alpha).coef  # noqa: E731
    _alone("check_solver", "", lambda: ll.testing.check_solver(solve))
    _alone("lassolda demo", "", lambda: _python("-m", "lassolda", "demo"))
    _alone("lassolda export", "", _export)


def _export():
    with tempfile.TemporaryDirectory() as folder:
        _python("-m", "lassolda", "export", folder)
