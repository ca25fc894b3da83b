"""The rivals, against their formulas in dense algebra, and the average of families."""

import tracemalloc

import cvxpy as cp
import numpy as np
import plain_cvxpy
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks
from synthetic import shifted

import lassolda as ll
from lassolda import baselines

EVERY = [getattr(baselines, name) for name in baselines.__all__] + [ll.AveragedLDA]
shapes = pytest.mark.parametrize("shape", [(45, 70), (90, 12)])


@parametrize_with_checks([baselines.FAIR(), baselines.Ridge(), ll.AveragedLDA(cv=2)])
def test_scikit_learn_contract(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


def fit(model, shape):
    """The unit direction and the chosen settings, with Σ and δ, all standardised."""
    X, y = shifted(*shape)
    R, delta = plain_cvxpy.class_moments(X / X.std(axis=0), y)
    results = model.fit(X, y).cv_results_ or {}
    chosen = {key: column[model.best_index_] for key, column in results.items()}
    return unit(model.coef_[0] * X.std(axis=0)), chosen, R.T @ R, delta


def unit(vector):
    return vector / np.linalg.norm(vector)


def largest(t, count):
    return np.abs(t) >= np.sort(np.abs(t))[-count]


@shapes
class TestFormulas:
    def test_fair(self, shape):
        found, chosen, S, delta = fit(baselines.FAIR(), shape)
        kept = largest(delta / np.sqrt(np.diag(S)), chosen["features"])
        assert_allclose(found, unit(kept * delta / np.diag(S)))

    def test_independence(self, shape):
        found, _, S, delta = fit(baselines.FAIR(independence=True), shape)
        assert_allclose(found, unit(delta / np.diag(S)))

    def test_shrunken_centroids(self, shape):
        found, chosen, S, delta = fit(baselines.ShrunkenCentroids(), shape)
        t = delta / np.sqrt(np.diag(S))
        threshold = np.abs(t[~largest(t, chosen["features"])]).max(initial=0)
        shrunk = t - np.clip(t, -threshold, threshold)
        assert_allclose(found, unit(shrunk / np.sqrt(np.diag(S))))

    def test_ridge(self, shape):
        found, chosen, S, delta = fit(baselines.Ridge(), shape)
        expected = np.linalg.solve(S + chosen["ridge"] * np.eye(len(S)), delta)
        assert_allclose(found, unit(expected), atol=1e-9)

    def test_thresholded(self, shape):
        found, chosen, S, delta = fit(baselines.Thresholded(), shape)
        spreads = np.sqrt(np.diag(S))
        kept = (np.abs(S) / np.outer(spreads, spreads) > chosen["correlation"]) | (
            np.eye(len(S), dtype=bool)
        )
        delta = delta * largest(delta / spreads, chosen["features"])
        assert_allclose(found, unit(np.linalg.solve(S * kept, delta)), atol=1e-9)

    def test_scout(self, shape):
        found, chosen, S, delta = fit(baselines.Scout(), shape)
        s, V = np.linalg.eigh(S)
        S = V * (s + np.sqrt(s**2 + 8 * chosen["lambda"])) / 2 @ V.T
        beta, q = cp.Variable(len(S)), 2 / 9
        fitted = cp.quad_form(beta, S, True) / 2 + q * (delta @ beta - 2) ** 2 / 2
        cp.Problem(cp.Minimize(fitted + chosen["alpha"] * cp.norm1(beta))).solve(
            "CLARABEL"
        )
        assert_allclose(found, unit(beta.value), atol=1e-4)


def test_thresholding_keeps_a_correlation_that_matters():
    X, y = shifted(200, 30)
    X[:, 20] = np.random.default_rng(1).normal(size=200)
    X[:, :3] += 4 * X[:, [20]] * [1, 1, -1]
    model = baselines.Thresholded().fit(X, y)
    assert 20 in model.support_
    assert model.score(X, y) > 0.85 > baselines.FAIR().fit(X, y).score(X, y)


@pytest.mark.parametrize("Estimator", EVERY)
class TestEvery:
    def test_several_classes_weights_sparse_storage_and_a_cap(self, Estimator):
        (X, y), counts = shifted(60, 15, 3), np.arange(60) % 5
        X[:, 14], folds = 2.5, np.arange(60) // 20

        def model(folds):
            cv = [(folds != f, folds == f) for f in range(3)]
            return Estimator(cv=cv, max_features=8)

        weighted = model(folds).fit(sparse.csr_array(X), y, counts)
        repeated = model(folds.repeat(counts)).fit(
            X.repeat(counts, 0), y.repeat(counts)
        )
        assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-6)
        assert len(weighted.support_) <= 8
        assert weighted.score(X, y) > 0.75

    def test_a_separating_column(self, Estimator):
        X, y = shifted(24, 10)
        assert Estimator(cv=2).fit(np.c_[X, y], y).score(np.c_[X, y], y) == 1

    def test_no_square_matrix_on_wide_data(self, Estimator):
        X, y = shifted(24, 4000)
        Estimator(cv=2).fit(X[:, :30], y)
        tracemalloc.start()
        Estimator(cv=2).fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 8 * 4000**2 / 4


@pytest.mark.parametrize("dense", [False, True])
def test_the_average_follows_the_better_kind(dense):
    model = ll.models.tian_feng_1(300)
    if dense:
        model = ll.Gaussian(ll.AR(300, 0.3), delta=np.full(300, 0.25))
    X, y = model.sample(150, random_state=0)
    averaged = ll.AveragedLDA().fit(X, y)
    errors = [model.error(one.fit(X, y)) for one in (ll.LassoLDA(), baselines.Ridge())]
    assert model.error(averaged) < min(errors) + 0.01 < max(errors) - 0.03
    assert sum(averaged.weights_.values()) == pytest.approx(1)
    assert (averaged.weights_["ridge"] > 0.1) == dense
