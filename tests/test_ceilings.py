"""Work beyond the default ceilings is refused before it takes memory or time."""

import tracemalloc
from fractions import Fraction
from unittest.mock import Mock

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from synthetic import shifted

import lassolda as ll
from lassolda._exact import dantzig
from lassolda._solvers import simplex


def wide():
    rng, shape = np.random.default_rng(0), (20_000, 50_000)
    places = rng.integers(shape, size=(50_000, 2)).T
    X = sparse.csr_array((rng.random(50_000), tuple(places)), shape=shape)
    return ll.Sample(X, np.arange(shape[0]) % 2)


def sorted_norm(b):
    return cp.dotsort(cp.abs(b), np.linspace(2, 1, b.size)) + cp.norm2(b[:9]) ** 3


def heavy():
    return ll.Sample(*shifted(10, 5), np.full(10, 10**9))


def long_memory(p=100_000):
    return ll.Moments(ll.AR(p, 0.9), np.eye(1, p)[0])


# The job, its ceiling, and the remedy that it must name.
TOO_LARGE = {
    "CVXPY's copy of sparse X": (
        lambda: ll.LassoProblem(wide()).to_cvxpy(0.1),
        "dense_entries",
        "fewer columns",
    ),
    "a sample's Σ": (lambda: wide().covariance.toarray(), "dense_entries", "operator"),
    "a population's Σ": (
        lambda: ll.AR(100_000, 0.9).toarray(),
        "dense_entries",
        "operator",
    ),
    "a sparse Σ": (
        lambda: ll.Moments(sparse.eye_array(100_000), np.ones(100_000)),
        "dense_entries",
        "Block",
    ),
    "a sorted norm": (
        lambda: ll.LassoProblem(ll.Sample(*shifted(10, 1000)), sorted_norm).solve(0.1),
        "conic_entries",
        "dual_norm=",
    ),
    "repeated rows": (
        lambda: ll.LassoProblem(heavy(), loss=cp.norm1).solve(0.1),
        "conic_entries",
        r"loss\(r, w\)",
    ),
    "powers of a long float": (
        lambda: ll.AR(100_000, 0.9).exact_columns(np.array([0])),
        "covariance_bits",
        "short Fraction",
    ),
    "exact columns of Σ": (
        lambda: ll.AR(100_000, Fraction(1, 2)).exact_columns(np.arange(1000)),
        "exact_entries",
        "floats",
    ),
    "precise moments": (
        lambda: ll.LassoProblem(long_memory(5000)).solve(0.1, tol=1e-50),
        "exact_operations",
        "larger tol",
    ),
    "a margin over all subsets": (
        lambda: ll.theory.greedy_margin(
            ll.Gaussian(ll.AR(100, 0.5), beta=np.arange(100) < 50)
        ),
        "subset_gains",
        "sparser",
    ),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_a_refusal_comes_before_the_memory_is_taken(name):
    job, ceiling, remedy = TOO_LARGE[name]
    tracemalloc.start()
    try:
        with pytest.raises(ll.LimitError, match=f"{remedy}.*limits.{ceiling}"):
            job()
        assert tracemalloc.get_traced_memory()[1] < 1e8
    finally:
        tracemalloc.stop()


def test_constraints_on_tall_data_meet_no_ceiling(monkeypatch):
    monkeypatch.setattr(ll.limits, "conic_entries", 10_000)  # a hundredth of X
    data = ll.Sample(*shifted(50_000, 20))
    for pose in ll.LassoProblem, ll.DantzigProblem, ll.RoadProblem:
        problem = pose(data, constraints=lambda b: [b[0] >= 0, b[0] <= b[1] + 1])
        assert problem.solve(0.1).certificate.ok


@pytest.mark.parametrize("seed", range(3))
def test_widely_spread_weights_need_no_exact_solve(seed, monkeypatch):
    monkeypatch.setattr(dantzig, "solve", solve := Mock(wraps=dantzig.solve))
    weights = 10 ** np.random.default_rng(seed).uniform(-5, 5, 60)
    assert ll.DantzigLDA().fit(*shifted(60, 100), weights).solution_.certificate.ok
    assert solve.call_count == 0


def test_the_simplex_does_not_wander_among_singular_bases():
    weights = 10 ** np.random.default_rng(0).uniform(-20, 0, 50)
    solver = simplex.Simplex(ll.Sample(*shifted(50, 100), weights), np.ones(100), 0)
    with pytest.raises(ArithmeticError):
        list(solver.path(np.array([1.1 * solver.floor.alpha, 0])))
    assert solver.pivots < 20_000
