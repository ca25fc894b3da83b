import copy
import pickle
import tracemalloc
from fractions import Fraction

import numpy as np
import oracles
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import lassolda as ll
from lassolda.testing import strategies

X_A = [[0, 1, 2], [1, 0, 1], [2, 2, 0], [1, 1, 3], [3, 1, 1], [2, 3, 2], [4, 2, 0]]
Y_A = [-1] * 4 + [1] * 3


def search(X, y, weights=None, **options):
    return ll.greedy_search(ll.Sample(X, y, weights), **options)


def gaussian(n=40, p=12, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % (classes + 1) % classes)
    X = rng.standard_normal((n, p)) + rng.standard_normal((n, 1))
    X[:, :4] += rng.standard_normal((classes, 4))[y]
    return X, y


def assert_same(found, expected, columns=None, rtol=1e-10):
    order = found.order if columns is None else columns[found.order]
    assert order.tolist() == expected.order.tolist()
    assert len(order)
    assert_allclose(found.gains, expected.gains, rtol=rtol)
    assert found.stop_reason == expected.stop_reason


def test_worked_example():
    found = search(X_A, Y_A)
    assert found.order.tolist() == [0, 2, 1]
    assert found.support.tolist() == [0, 1, 2]
    assert_allclose(found.gains, [7, 21 / 4, 7 / 4], rtol=1e-14)
    assert_allclose(found.coef, [7, 7 / 4, 7 / 2], rtol=1e-14)
    assert found.stop_reason == "exhausted"
    assert "3 of 3 features, Δ² = 14" in repr(found)


@pytest.mark.parametrize(
    ("options", "order", "reason"),
    [
        ({"tau": 100}, [0], "tau"),
        ({"tau": 2}, [0, 2], "tau"),
        ({"tau": Fraction(21, 4)}, [0, 2], "tau"),
        ({"tau": 1.75}, [0, 2, 1], "exhausted"),
        ({"tau": 1.75 + 1e-9}, [0, 2], "tau"),
        ({"max_features": 2}, [0, 2], "max_features"),
        ({"max_features": 0}, [], "max_features"),
    ],
)
def test_stopping_rules(options, order, reason):
    found = search(X_A, Y_A, **options)
    assert (found.order.tolist(), found.stop_reason) == (order, reason)


@pytest.mark.parametrize("classes", [2, 3, 4])
@given(data=st.data())
def test_equals_the_search_in_fractions(classes, data):
    X, y = data.draw(strategies.datasets(classes=classes))
    weights = np.array([data.draw(st.sampled_from([1, 1, 2, 5, 0])) for _ in y])
    weights[np.unique(y, return_index=True)[1]] += 2
    tau = data.draw(st.sampled_from([0, 0, 0.5, 2]))
    order, gains, reason = oracles.greedy(X, y, weights, tau)
    X = (X + data.draw(st.sampled_from([0, 1e9]))) * data.draw(
        strategies.units(X.shape[1])
    )
    storage = data.draw(
        st.sampled_from([np.array, np.asfortranarray, sparse.csr_array])
    )
    found = search(storage(X), y, weights, tau=tau)
    assert (found.order.tolist(), found.stop_reason) == (order, reason)
    assert_allclose(found.gains, np.array(gains, dtype=float), rtol=1e-9)


@given(strategies.datasets())
def test_each_prefix_is_lda_on_its_columns(dataset):
    found, m = search(*dataset), oracles.moments(*dataset)
    for k, gain in enumerate(found.gains, 1):
        columns = found.order[:k].tolist()
        expected = m.direction(columns) if gain < np.inf else m.least_squares(columns)
        expected = expected.astype(float)
        error = found.prefix_coefs[k - 1, :k, 0] - expected
        assert np.abs(error).max() <= 1e-9 * np.abs(expected).max()
        if k == len(found.order):
            assert_allclose(found.coef[columns], found.prefix_coefs[-1, :, 0], rtol=0)
    assert not np.delete(found.coef, found.order).any()


@pytest.mark.parametrize("name", ["colon", "prostate", "leukemia"])
def test_real_data_up_to_full_rank(real_data, name):
    X, y = real_data(name)
    found = search(X, y)
    assert (len(found.order), found.stop_reason) == (len(y) - 2, "rank")
    labels = (y == np.unique(y)[1]).astype(float)
    assert found.order[:20].tolist() == oracles.float_stepwise(X, labels, 20)


def test_wide_correlated_data():
    X, y = gaussian(60, 3000)
    X += 30 * np.random.default_rng(1).standard_normal((60, 1))
    found = search(X, y, max_features=25)
    assert found.order.tolist() == oracles.float_stepwise(X, y, 25)


def test_gains_one_part_in_a_billion_apart_are_not_tied():
    X, y = gaussian()
    best = search(X, y).order[0]
    stronger = X[:, best] + 1e-9 * y * np.sign(ll.Sample(X, y).delta[best])
    assert search(np.c_[X, stronger], y).order[0] == X.shape[1]


@pytest.mark.parametrize("classes", [2, 3])
class TestInvariance:
    @pytest.mark.parametrize(
        "units", [1e-8, 1e8, 1e-100, 1e100, 10.0 ** np.linspace(-8, 8, 12)]
    )
    def test_units(self, classes, units):
        X, y = gaussian(classes=classes)
        found, expected = search(X * units, y), search(X, y)
        assert_same(found, expected)
        assert_allclose(found.coef.T * units, expected.coef.T, rtol=1e-9)

    def test_standardising(self, classes):
        data = ll.Sample(*gaussian(classes=classes))
        found, expected = ll.greedy_search(data.standardized()), ll.greedy_search(data)
        assert_same(found, expected)
        assert_allclose(found.coef.T / data.deviations, expected.coef.T, rtol=1e-9)

    def test_permutations(self, classes):
        X, y = gaussian(classes=classes)
        rows, columns = map(np.random.default_rng(1).permutation, X.shape)
        found, expected = search(X[rows][:, columns], y[rows]), search(X, y)
        assert_same(found, expected, columns)
        assert_allclose(found.coef, expected.coef[columns], rtol=1e-9)

    def test_order_of_the_classes(self, classes):
        X, y = gaussian(classes=classes)
        assert_same(search(X, -y), search(X, y))

    def test_constant_and_rounded_copies_are_skipped(self, classes):
        X, y = gaussian(classes=classes)
        found = search(np.c_[X, 0 * y + 0.1, 0 * y, X, 0.1 * X, X / 3 + 5], y)
        assert_same(found, search(X, y))
        assert not found.coef[12:].any()

    def test_integer_weights_are_repeated_rows(self, classes):
        X, y = gaussian(classes=classes)
        weights = np.arange(len(y)) % 4
        found = search(X, y, weights)
        expected = search(X.repeat(weights, axis=0), y.repeat(weights))
        assert_same(found, expected)
        assert_allclose(found.coef, expected.coef, rtol=1e-9)

    def test_repeated_rows_stop_at_the_rank(self, classes):
        X, y = gaussian(9, 50, classes)
        found = search(np.tile(X, (5, 1)), np.tile(y, 5))
        assert (len(found.order), found.stop_reason) == (9 - classes, "rank")

    def test_low_rank_columns_are_exhausted(self, classes):
        X, y = gaussian(p=5, classes=classes)
        found = search(X @ np.random.default_rng(1).standard_normal((5, 200)), y)
        assert (len(found.order), found.stop_reason) == (5, "exhausted")
        assert_allclose(found.gains.sum(), search(X, y).gains.sum(), rtol=1e-9)


def test_a_separating_column_is_taken_and_classifies():
    X, y = gaussian()
    data = ll.Sample(np.c_[X, 0.1 + 0.7 * y], y)
    found = ll.greedy_search(data)
    assert (found.order.tolist(), found.gains.tolist()) == ([12], [np.inf])
    assert found.stop_reason == "separated"
    rule = data.rule(found.coef)
    assert (rule.predict(data.given) == y).all()
    assert np.isfinite(rule.decision_function(data.given)).all()


def test_the_search_goes_on_for_classes_still_mixed():
    X, y = gaussian(classes=3)
    X = np.c_[X[:, :5], y == 1]
    order, gains, _ = oracles.greedy(X, y)
    found = search(X, y)
    assert found.order.tolist() == order
    assert found.gains[0] == np.inf
    assert len(order) == 6
    assert_allclose(found.gains, np.array(gains, dtype=float), rtol=1e-10)


def test_equal_means_give_zero():
    X, _ = gaussian()
    found = search(np.r_[X, X[::-1]], np.repeat([0, 1], len(X)))
    assert (len(found.order), found.stop_reason) == (0, "exhausted")
    assert found.coef.tolist() == [0] * 12


def test_several_classes_fit_the_targets_by_least_squares():
    X, y = gaussian(classes=4)
    data = ll.Sample(X, y)
    found = ll.greedy_search(data, max_features=6)
    for k in range(1, 7):
        fit = np.linalg.lstsq((X - X.mean(axis=0))[:, found.order[:k]], data.Y)[0]
        assert_allclose(found.prefix_coefs[k - 1, :k], fit, atol=1e-12)
    assert_allclose(found.coef[found.order], fit, atol=1e-12)


def test_all_features_give_classical_lda():
    X, y = gaussian()
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(X, y).coef_[0]
    assert_allclose(search(X, y).coef, expected, rtol=1e-9)


def test_sparse_data_is_never_made_dense():
    rng = np.random.default_rng(0)
    X = sparse.random_array((2000, 500_000), density=1e-3, format="csc", rng=rng)
    y = np.arange(2000) % 2
    signal = (rng.random((2000, 3)) < 0.02 + 0.3 * y[:, None]).astype(float)
    X = sparse.hstack([X, sparse.csc_array(signal)])
    tracemalloc.start()
    found = search(X, y, max_features=8)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    assert sorted(found.order[:3]) == [500_000, 500_001, 500_002]
    columns = np.union1d(found.order, np.arange(300))
    assert_same(search(X[:, columns].toarray(), y, max_features=8), found, columns)


@pytest.mark.parametrize("exact", [False, True])
def test_a_population(exact):
    model = ll.Gaussian(ll.AR(30, Fraction(1, 2)), delta=[3, 1, 2] + [0] * 27)
    found = ll.greedy_search(model, exact=exact)
    covariance = 0.5 ** np.abs(np.arange(30) - np.arange(30)[:, None])
    assert (found.support.tolist(), found.stop_reason) == ([0, 1, 2, 3], "exhausted")
    assert_allclose(covariance @ found.coef, model.delta, atol=1e-13)


def test_results_survive_copying_and_show_names_as_typed():
    found = search(pd.DataFrame(X_A, columns=["<b>", "a&b", "$x$"]), Y_A)
    assert_same(pickle.loads(pickle.dumps(found)), copy.deepcopy(found))
    assert "<b>" in repr(found)
    assert "&lt;b&gt;" in found._repr_html_()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"tau": -1}, ValueError, "tau must be"),
        ({"tau": np.nan}, ValueError, "tau must be"),
        ({"tau": "cv"}, TypeError, "tau must be"),
        ({"max_features": 2.5}, TypeError, "max_features must be"),
        ({"max_features": -1}, ValueError, "max_features must be"),
        ({"data": np.array(X_A)}, TypeError, r"Sample\(X, y\)"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        ll.greedy_search(**{"data": ll.Sample(X_A, Y_A), **options})
