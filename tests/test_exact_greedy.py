"""The exact greedy search against one that works out every gain in Fractions."""

import math
from collections import Counter
from decimal import Decimal
from fractions import Fraction

import numpy as np
import oracles
import pytest
from scipy import sparse

import lassolda as ll


def search_as_brute_force(X, y, weights=None, tau=0, steps=None):
    found = ll.greedy_search(ll.Sample(X, y, weights), tau, steps, exact=True)
    dense = X.toarray() if sparse.issparse(X) else X
    order, gains, reason = oracles.greedy(dense, y, weights, tau, steps)
    assert found.order.tolist() == order
    assert found.gains.tolist() == gains
    assert found.stop_reason == reason
    return found


def test_worked_example():
    X = [[0, 1, 2], [1, 0, 1], [2, 2, 0], [1, 1, 3], [3, 1, 1], [2, 3, 2], [4, 2, 0]]
    found = ll.greedy_search(ll.Sample(X, [-1] * 4 + [1] * 3), exact=True)
    assert found.order.tolist() == [0, 2, 1]
    assert found.gains.tolist() == [7, Fraction(21, 4), Fraction(7, 4)]
    assert found.exact_coef.tolist() == [7, Fraction(7, 4), Fraction(7, 2)]


@pytest.mark.parametrize("classes", [2, 3, 4])
def test_small_integer_problems(classes):
    reasons = Counter()
    for seed in range(250):
        rng = np.random.default_rng([classes, seed])
        n, p = classes + rng.integers(1, 6), rng.integers(1, 9)
        X, y = rng.integers(0, 3, (n, p)), rng.permutation(n) % classes
        if seed % 4 == 0:
            X[:, rng.integers(p)] += 2 * (y == 1) - X[:, 0]
        weights = None
        if seed % 3 == 0:
            weights = np.maximum(rng.integers(0, 3, n), 0)
            weights[np.unique(y, return_index=True)[1]] = 2
        tau, steps = rng.choice([0, 0, 2]), [None, None, 2][rng.integers(3)]
        found = search_as_brute_force(X, y, weights, tau, steps)
        reasons[found.stop_reason] += 1
        if classes == 2 and len(found.order):
            m, order = oracles.moments(X, y, weights), found.order.tolist()
            fit = m.least_squares if found.stop_reason == "separated" else m.direction
            assert (found.exact_coef[order] == fit(order)).all()
    assert len(reasons) == 5


@pytest.mark.parametrize("winner", [0, 1])
def test_gains_that_differ_by_one_part_in_two_to_the_seventy(winner):
    rng = np.random.default_rng(0)
    y = np.arange(12) % 2
    X = oracles.fractions(rng.normal(size=(12, 6)))
    X[:, :2] = X[:, :1] + 5 * y[:, None]
    # Moving a class changes the difference of the means and not the variance.
    X[:, winner] += y * oracles.moments(X, y).delta[0] / 2**71
    m = oracles.moments(X, y)
    lead = m.distance([winner]) / m.distance([1 - winner]) - 1
    assert 1 < lead * 2**70 < Fraction(1001, 1000)
    assert search_as_brute_force(X, y).order[0] == winner


def test_near_ties_at_later_steps_in_float_data():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(10, 4)), np.arange(10) % 2
        # Each column has copies that differ from it only by rounding.
        X = np.hstack([X, X * 0.1, X + 0.3, X @ rng.normal(size=(4, 2))])
        search_as_brute_force(X[:, rng.permutation(14)], y)


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X * np.logspace(-140, 140, X.shape[1]),
        lambda X: X + 1e15,
        lambda X: X.astype(np.float32),
        lambda X: X > 0,
        lambda X: (X * 3).astype(np.int64) + 2**62,
        lambda X: 1 + oracles.fractions(X) / 10**30,
        lambda X: np.frompyfunc(Decimal, 1, 1)(X.round(1).astype(str)),
        lambda X: sparse.csr_array(X * (X > 0.8)),
    ],
    ids=["units", "offset", "f32", "bool", "int64", "fraction", "decimal", "sparse"],
)
def test_input_is_taken_as_given(change):
    X = np.random.default_rng(1).normal(size=(11, 25))
    assert len(search_as_brute_force(change(X), np.arange(11) % 2).order) > 2


def test_standardizing_changes_only_the_coefficients():
    data = ll.Sample(np.random.default_rng(2).normal(size=(15, 40)), np.arange(15) % 2)
    scaled = data.standardized()
    plain, other = (ll.greedy_search(d, 0, 6, exact=True) for d in (data, scaled))
    assert plain.gains.tolist() == other.gains.tolist()
    assert (
        plain.exact_coef * oracles.fractions(scaled.scale) == other.exact_coef
    ).all()


def test_several_classes_fit_the_scores_by_least_squares():
    X, y = np.random.default_rng(3).normal(size=(15, 30)), np.arange(15) % 3
    X[:, 7] = y == 2
    data = ll.Sample(X, y)
    found = ll.greedy_search(data, max_features=5, exact=True)
    assert (found.order[0], found.gains[0], found.exact_coef) == (7, math.inf, None)
    for k in range(1, 6):
        chosen = (X - X.mean(axis=0))[:, found.order[:k]]
        expected = np.linalg.lstsq(chosen, data.Y)[0]
        np.testing.assert_allclose(found.prefix_coefs[k - 1, :k], expected, atol=1e-13)


def test_floats_rule_out_nearly_every_column(monkeypatch):
    X, y = np.random.default_rng(4).normal(size=(40, 5000)), np.arange(40) % 2
    monkeypatch.setattr(ll.limits, "exact_entries", 40 * 2)
    found = ll.greedy_search(ll.Sample(X, y), max_features=20, exact=True)
    assert found.order.tolist() == oracles.float_stepwise(X, y, 20)


def test_too_many_ties_are_refused(monkeypatch):
    X = np.tile(np.random.default_rng(5).normal(size=(10, 1)), 500)
    monkeypatch.setattr(ll.limits, "exact_entries", 1000)
    with pytest.raises(ll.LimitError, match="exact_entries"):
        ll.greedy_search(ll.Sample(X, np.arange(10) % 2), exact=True)


def test_colon_to_full_rank(real_data):
    X, y = real_data("colon")
    data = ll.Sample(np.log10(X), y)
    found = ll.greedy_search(data, exact=True)
    assert (len(found.order), found.stop_reason) == (60, "rank")
    assert (found.order[:30] == ll.greedy_search(data, max_features=30).order).all()
