"""The homotopy under sign and box constraints, and on tall data."""

import tracemalloc

import cvxpy as cp
import numpy as np
import plain_cvxpy
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from synthetic import shifted

import lassolda as ll
from lassolda._certificates.lasso import certify
from lassolda._penalties.norms import Norms
from lassolda._solvers.homotopy import LassoHomotopy


def design(kind, n, p, seed):
    X, y = shifted(n, p, seed=seed)
    if kind == "duplicates":
        X[:, p // 2 :] = X[:, : p // 2] * np.resize([1, -1, 2], p // 2)
    elif kind == "binary":
        X = (X > 0.5).astype(float)
    elif kind == "low rank":
        X = X[:, :5] @ np.random.default_rng(seed).integers(-2, 3, (5, p))
    return X, y


def bounded(kind, p, seed):
    rng, far = np.random.default_rng(seed), np.full(p, np.inf)
    if kind == "signs":
        return Norms(np.ones(p), lower=np.zeros(p), upper=far)
    if kind == "box":
        return Norms(np.ones(p), lower=np.full(p, -0.02), upper=np.full(p, 0.02))
    weights = rng.choice([0, 0.5, 1, 2], p, p=[0.04, 0.32, 0.32, 0.32])
    lower, upper = rng.choice([0, 0.01, 0.1, 1e9, np.inf], (2, p))
    return Norms(weights, lower=-lower, upper=upper)


@pytest.mark.parametrize("shape", [(20, 400), (60, 12)])
@pytest.mark.parametrize("columns", ["plain", "duplicates", "binary", "low rank"])
@pytest.mark.parametrize("bounds", ["signs", "box", "mixed"])
def test_bounded_paths_are_optimal(shape, columns, bounds):
    (X, y), p = design(columns, *shape, 0), shape[1]
    data, norms = ll.Sample(X, y), bounded(bounds, p, 0)
    alphas = np.append(np.geomspace(2, 1e-3, 30), 0)
    points = LassoHomotopy(data, norms).path(alphas, 1e-12)
    objectives, certificates = certify(data, norms, alphas, points, 1e-11)
    # Screening may miss a feature between two checks, but not at a single α.
    missed = [i for i, certificate in enumerate(certificates) if not certificate.ok]
    assert shape[1] > 100 or not missed
    for i in [0, 15, 30, *missed]:
        alone = LassoHomotopy(data, norms).path(alphas[[i]], 1e-12)
        objectives[[i]], (certificate,) = certify(
            data, norms, alphas[[i]], alone, 1e-11
        )
        assert certificate.ok
    lower, upper = (bound[points.features, None] for bound in norms.box)
    assert ((lower <= points.values) & (points.values <= upper)).all()

    start = np.random.default_rng(0).standard_normal(p)
    afresh = LassoHomotopy(data, norms, start).path(alphas[[15]], 1e-12)
    assert certify(data, norms, alphas[[15]], afresh, 1e-11)[1][0].ok
    optimum, _ = plain_cvxpy.lasso(
        X,
        y,
        alphas[15],
        lambda b: norms.weights @ cp.abs(b),
        lambda b: [b >= norms.lower.clip(-50), b <= norms.upper.clip(max=50)],
    )
    assert objectives[15] == pytest.approx(optimum, abs=1e-9)


@pytest.mark.parametrize("bounds", ["signs", "box", "mixed"])
def test_alpha_max_is_where_the_first_penalised_feature_enters(bounds):
    data, norms = ll.Sample(*shifted(40, 200)), bounded(bounds, 200, 1)
    top, _ = norms.alpha_max(data)
    points = LassoHomotopy(data, norms).path(top * np.array([1, 1 - 1e-9]), 1e-12)
    above, below = points.values[:, norms.weights[points.features] > 0]
    assert below.any()
    assert not above.any()


@pytest.mark.parametrize("kind", ["dense", "sparse", "moments"])
def test_products_of_some_columns(kind):
    X, y = shifted(700, 9)
    X = np.where(X > 0, X + 3, 0)
    weights = np.arange(700) % 3
    data = ll.Sample(sparse.csr_array(X) if kind == "sparse" else X, y, weights)
    if kind == "moments":
        data = ll.Moments(data.covariance.toarray(), data.delta)
    left, right = np.array([7, 2]), np.array([0, 2, 5])
    for A in data.standardized().design, data.covariance.factor:
        whole = A.toarray()
        assert_allclose(A.gram(left, right), whole[:, left].T @ whole[:, right])
        assert_allclose(A.gram(), whole.T @ whole)


def test_a_tall_sparse_path_holds_no_dense_columns():
    rng, (n, p) = np.random.default_rng(0), (40_000, 400)
    X = sparse.random_array((n, p), density=0.005, format="csr", rng=rng)
    y = X[:, :10].sum(axis=1) * 5 + rng.standard_normal(n) > 0
    problem = ll.LassoProblem(ll.Sample(X, y))
    problem.solve(problem.alpha_max / 2)
    tracemalloc.start()
    path = problem.path(20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert path.sizes[-1] > 250
    assert peak < 8 * n * p / 4


@pytest.mark.parametrize("tol", [1e-3, 1e-11])
@pytest.mark.parametrize("shared", [0, 1])
def test_a_crowded_path_is_optimal_whether_or_not_descent_converges(shared, tol):
    rng, y = np.random.default_rng(0), np.arange(4000) % 2
    X = rng.standard_normal((4000, 640)) + shared * rng.standard_normal((4000, 1))
    data, norms, alphas = (
        ll.Sample(X, y),
        Norms(np.ones(640)),
        np.geomspace(6e-3, 1e-4, 8) / (1 + shared),
    )
    solver = LassoHomotopy(data, norms)
    points = solver.path(alphas, tol)
    assert solver.homotopy.descends == (not shared)
    assert all(c.ok for c in certify(data, norms, alphas, points, tol)[1])
