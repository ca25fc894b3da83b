"""The best subset, Δ² and the gains, against brute force in Fractions."""

import _thread
import math
import pickle
import threading
from fractions import Fraction
from itertools import combinations

import numpy as np
import oracles
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import lassolda as ll
from lassolda._greedy.swaps import Swaps


def distance(m, subset):
    """Δ² by its definition, on a largest independent part of the subset."""
    basis = []
    for c in subset:
        block = m.covariance[np.ix_([*basis, c], [*basis, c])]
        if oracles.solve(block, block[0]) is not None:
            basis.append(c)
    offsets = m.offsets[:, basis]
    slopes = oracles.solve(m.covariance[np.ix_(basis, basis)], offsets.T)
    explained = m.covariance[np.ix_(subset, basis)] @ slopes
    if (explained != m.offsets[:, subset].T).any():
        return math.inf
    pairs = (1 - m.proportions @ m.proportions) / 2
    return m.proportions @ (offsets * slopes.T).sum(axis=1) / pairs


def brute_force(m, size):
    subsets = map(list, combinations(range(len(m.covariance)), size))
    return max(((distance(m, S), S) for S in subsets), key=lambda pair: pair[0])


def float_brute_force(X, y, size):
    means = np.array([X[y == k].mean(axis=0) for k in range(y.max() + 1)])
    within = (X - means[y]).T @ (X - means[y])
    offsets = (means - X.mean(axis=0)).T * np.sqrt(np.bincount(y))
    S = np.array(list(combinations(range(X.shape[1]), size)))
    solved = np.linalg.solve(within[S[:, :, None], S[:, None]], offsets[S])
    return S[(solved * offsets[S]).sum(axis=(1, 2)).argmax()].tolist()


def correlated(n, p, classes=2, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(n) % classes
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 3)) @ rng.normal(size=(3, p))
    return X + 0.3 * rng.normal(size=(classes, p))[y], y


@pytest.fixture
def no_swaps(monkeypatch):
    """Leaves it to the tree to find whatever beats the greedy search."""
    monkeypatch.setattr(Swaps, "climb", lambda _, start: (0, start))


@st.composite
def small_problems(draw):
    """Small integers, so that ties, dependence and separation are all common."""
    classes, p = draw(st.integers(2, 3)), draw(st.integers(1, 6))
    n = classes + draw(st.integers(1, 9))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    X, y = rng.integers(0, draw(st.integers(2, 5)), (n, p)), np.arange(n) % classes
    for _ in range(draw(st.integers(0, 2))):
        a, b, c = rng.integers(p, size=3)
        X[:, a] = draw(st.integers(-1, 1)) * X[:, b] + draw(st.integers(0, 1)) * X[:, c]
    weights = rng.integers(1, 4, n) if draw(st.booleans()) else None
    return X, y, weights, draw(st.integers(0, p))


@settings(max_examples=150, deadline=None)
@given(small_problems(), st.booleans(), st.booleans())
def test_it_equals_brute_force_and_greedy_never_beats_it(problem, exact, by_moments):
    X, y, weights, size = problem
    m, data = oracles.moments(X, y, weights), ll.Sample(X, y, weights)
    if by_moments:
        data = ll.Moments(m.covariance, m.offsets, m.proportions)
    value, support = brute_force(m, size)
    found = ll.best_subset(data, size, exact)
    expected = value if exact else pytest.approx(float(value), rel=1e-10)
    assert found.proved
    assert found.mahalanobis_squared == expected
    assert data.mahalanobis_squared(support, exact) == expected
    assert len(set(found.support)) == size
    assert distance(m, found.support.tolist()) == value
    if value < distance(m, list(range(X.shape[1]))):
        assert found.support.tolist() == support
    greedy = ll.greedy_search(data, max_features=size, exact=exact)
    assert distance(m, greedy.order.tolist()) <= value
    if exact and len(m.proportions) == 2:
        coef, S = found.exact_coef, found.support
        assert not np.delete(coef, S).any()
        if value < math.inf:
            assert (m.covariance[S] @ coef == m.delta[S]).all()
        else:
            assert (m.centred @ coef == m.labels).all()


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("n", "p", "sizes"), [(40, 14, range(2, 14)), (12, 24, (2, 3, 4))]
)
def test_bounds_lose_no_winner(n, p, sizes, classes, no_swaps):
    beaten = 0
    for seed in range(4):
        X, y = correlated(n, p, classes, seed)
        data = ll.Sample(X, y)
        for size in sizes:
            found = ll.best_subset(data, size)
            assert found.proved
            assert found.support.tolist() == float_brute_force(X, y, size)
            greedy = ll.greedy_search(data, max_features=size).support
            beaten += greedy.tolist() != found.support.tolist()
    assert beaten > 3


@pytest.mark.parametrize("seed", range(8))
def test_features_that_are_all_about_as_good(seed, no_swaps):
    y = np.arange(150) % 2
    X = np.random.default_rng(seed).normal(size=(150, 14)) + 0.6 * y[:, None]
    for size in range(3, 12):
        found = ll.best_subset(ll.Sample(X, y), size)
        assert found.support.tolist() == float_brute_force(X, y, size)


@pytest.mark.parametrize("hold", [np.array, sparse.csc_array])
def test_a_pair_that_only_works_together(hold, no_swaps):
    X, y = correlated(30, 1500)
    X[:, 1400] = X[:, 900] + 1e-9 * (y + 0.01 * np.sin(np.arange(30)))
    found = ll.best_subset(ll.Sample(hold(X), y), 2)
    assert (found.support.tolist(), found.proved) == ([900, 1400], True)
    assert 1e4 < found.mahalanobis_squared < 1e5


def test_a_hidden_separating_triple(no_swaps):
    X, y = correlated(30, 60)
    X = np.round(100 * X)
    X[:, 50] = X[:, 20] - X[:, 35] + y
    found = ll.best_subset(ll.Sample(X, y), 4)
    assert found.support.tolist() == [0, 20, 35, 50]
    assert (found.mahalanobis_squared, found.proved) == (math.inf, True)
    assert_allclose(found.coef[found.support], [0, -2, 2, 2], atol=1e-9)


@pytest.mark.parametrize("winner", [2, 3])
def test_exact_sees_what_floats_cannot(winner):
    X, y = correlated(20, 3, seed=1)
    X = oracles.fractions(np.c_[X, X[:, 2]])
    X[:, 2:] += 3 * y[:, None]
    X[:, winner] += y * Fraction(1, 2**80)
    X[0, 3] += Fraction(1, 2**100)
    X[:, 2:] += 2**40
    m = oracles.moments(X, y)
    for size in 1, 2, 3:
        found = ll.best_subset(ll.Sample(X, y), size, exact=True)
        assert (found.mahalanobis_squared, found.support.tolist()) == brute_force(
            m, size
        )


def test_exact_allows_for_the_rounding_of_the_data(no_swaps):
    X, y = correlated(30, 6)
    X = np.round(10**5 * (X + np.outer(y, [3, 3, 0, 0, 0, 0]))).astype(int)
    X[:, 5] = X[:, 4] + 300 * y + np.arange(30) % 7
    X += 2**62  # where float64 holds only multiples of 1,024
    assert ll.best_subset(ll.Sample(X, y), 2, exact=True).support.tolist() == [4, 5]


def test_repeated_and_constant_columns_cost_little(monkeypatch):
    X, y = correlated(20, 30)
    monkeypatch.setattr(ll.limits, "subset_operations", 5e8)
    found = ll.best_subset(ll.Sample(np.c_[X, np.ones((20, 500)), -2 * X], y), 3)
    assert (found.support.tolist(), found.proved) == (float_brute_force(X, y, 3), True)


def test_full_sets_of_dummies_are_found_dependent_once(monkeypatch):
    X, y = correlated(60, 4)
    levels = np.random.default_rng(0).integers(3, size=(60, 4))
    X = np.c_[X, np.eye(3)[levels].reshape(60, 12)]
    monkeypatch.setattr(ll.limits, "subset_operations", 3e9)
    found = ll.best_subset(ll.Sample(X, y), 6)
    subsets = map(list, combinations(range(16), 6))
    X -= X.mean(axis=0)
    fits = {tuple(S): y @ X[:, S] @ np.linalg.lstsq(X[:, S], y)[0] for S in subsets}
    assert found.proved
    assert fits[tuple(found.support)] == pytest.approx(max(fits.values()), rel=1e-12)


@pytest.mark.parametrize("ceiling", [0, 1e5])
def test_past_the_ceiling_it_is_unproved_but_good(monkeypatch, ceiling):
    X, y = correlated(25, 30, seed=3)
    monkeypatch.setattr(ll.limits, "subset_operations", ceiling)
    found = ll.best_subset(ll.Sample(X, y), 4)
    assert not found.proved
    assert "not proved" in repr(found)
    assert found.support.tolist() == float_brute_force(X, y, 4)


def test_ctrl_c_ends_a_search_without_a_ceiling(monkeypatch):
    data = ll.Sample(*correlated(60, 300))
    ll.best_subset(data, 2)  # compiles
    monkeypatch.setattr(ll.limits, "subset_operations", math.inf)
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        ll.best_subset(data, 12)


@pytest.mark.parametrize("exact", [False, True])
def test_a_population_that_needs_few_features(exact):
    model = ll.Gaussian(ll.AR(300, Fraction(1, 2)), beta=np.eye(300)[[7, 200]].sum(0))
    found = ll.best_subset(model, 4, exact)
    assert (found.support.tolist(), found.proved) == ([0, 1, 7, 200], True)
    assert_allclose(found.coef, model.beta, atol=1e-14)
    assert model.mahalanobis_squared([7], exact) == pytest.approx(1)
    assert model.mahalanobis_squared(exact=exact) == found.mahalanobis_squared
    assert pickle.loads(pickle.dumps(model.mahalanobis_squared)) == pytest.approx(2)


def test_exact_gains_of_a_sample():
    X, y = correlated(12, 5, classes=3)
    X = np.c_[X, 2 * X[:, 1]]
    m, found = oracles.moments(X, y), ll.theory.gains(ll.Sample(X, y), [1, 3], True)
    expected = [distance(m, [1, 3, c]) - distance(m, [1, 3]) for c in range(5)]
    assert found[:5].tolist() == expected
    assert math.isnan(found[5])


def test_names_and_bad_arguments():
    X, y = correlated(20, 3)
    data = ll.Sample(pd.DataFrame(X, columns=["<a>", "b", "b"]), y)
    assert "&lt;a&gt;" in ll.best_subset(data, 3)._repr_html_()
    assert data.mahalanobis_squared(["<a>"]) == data.mahalanobis_squared([0])
    with pytest.raises(ValueError, match="2 columns are named 'b'"):
        data.mahalanobis_squared(["b"])
    with pytest.raises(TypeError, match="integer"):
        data.mahalanobis_squared(np.array([True, False, True]))
    with pytest.raises(ValueError, match="only 3 features"):
        ll.best_subset(data, 4)
    with pytest.raises(TypeError, match=r"Sample\(X, y\)"):
        ll.best_subset(X, 1)
    third = [[1, 1 / 3], [1 / 3, 1 / 9 - 1e-17]]
    with pytest.raises(ValueError, match="exact arithmetic"):
        ll.Moments(third, [1, 0]).mahalanobis_squared(exact=True)
