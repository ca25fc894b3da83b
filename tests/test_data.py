"""Moments stand in for a sample, and a sample keeps faith with its array."""

import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from memory import peak_memory
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import lassolda as ll
from lassolda._data.read import read_data

STRUCTURED = [
    ll.AR(7, 0.6),
    ll.Equicorrelated(7, -0.1),
    ll.Brownian(7),
    ll.Block([ll.AR(5, -0.4), [[2, 1], [1, 3]]]),
]


def draw(n, p, K=2, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(n) % (K + 1) % K
    return rng.normal(size=(n, p)) * rng.uniform(0.5, 3, p) + np.eye(K, p)[y], y


def plain_moments(X, y):
    means = np.array([X[y == k].mean(axis=0) for k in np.unique(y)])
    centred = X - means[y]
    return centred.T @ centred / len(X), means, np.bincount(y) / len(X)


class TestMoments:
    @pytest.mark.parametrize("shape", [(40, 6), (12, 30)])
    @pytest.mark.parametrize("K", [2, 4])
    @pytest.mark.parametrize("kind", ["dense", "sparse", "operator"])
    def test_they_have_the_loss_of_their_sample(self, shape, K, kind):
        X, y = draw(*shape, K)
        S, means, shares = plain_moments(X, y)
        sample = ll.Sample(X, y)
        given = {
            "dense": S,
            "sparse": sparse.csr_array(S),
            "operator": sample.covariance,
        }
        data = ll.Moments(given[kind], means, shares).standardized()
        Z = (X - X.mean(axis=0)) / X.std(axis=0)
        B = np.random.default_rng(1).normal(size=(shape[1], K - 1))
        loss = ((sample.Y - Z @ B) ** 2).sum() / len(X)
        assert ((data.target - data.design.dot(B)) ** 2).sum() == pytest.approx(loss)
        assert_allclose(data.design.tdot(data.target), Z.T @ sample.Y / len(X))
        R, within = data.covariance.factor.toarray(), plain_moments(Z, y)[0]
        assert_allclose(R.T @ R, within, atol=1e-12)
        assert_allclose(data.covariance.toarray(), within, atol=1e-12)
        assert_allclose(data.exact_covariance().astype(float), within, atol=1e-12)
        assert data.distinct_rows == np.linalg.matrix_rank(S) + K

    @pytest.mark.parametrize("covariance", STRUCTURED, ids=repr)
    def test_structured_factors(self, covariance):
        delta = np.arange(7.0)
        A = read_data(ll.Gaussian(covariance, delta, priors=[0.2, 0.8])).design
        whole = A.toarray()
        total = covariance.toarray() + 0.16 * np.outer(delta, delta)
        assert_allclose(whole.T @ whole, total, atol=1e-13)
        u = np.random.default_rng(0).normal(size=(len(whole), 2))
        assert_allclose(A.tdot(u), whole.T @ u)
        assert_allclose(A.dot(u[:7]), whole @ u[:7])

    def test_a_structured_covariance_is_never_formed(self):
        def work():
            data = ll.Moments(ll.AR(20_000, 0.5), np.eye(1, 20_000)[0])
            data.design.tdot(data.design.columns(np.arange(5)))
            assert ll.greedy_search(data, max_features=2).order.tolist() == [0, 1]

        work()
        assert peak_memory(work) < 2e7

    @pytest.mark.parametrize("exact", [False, True])
    @pytest.mark.parametrize(("last", "reason"), [(3, "exhausted"), (4, "separated")])
    def test_the_greedy_search_on_singular_ones(self, exact, last, reason):
        data = ll.Moments([[1, 0, 1], [0, 1, 1], [1, 1, 2]], [2, 1, last])
        assert ll.greedy_search(data, exact=exact).stop_reason == reason

    def test_given_numbers_are_kept_whole(self):
        third, tenth = Fraction(1, 3), Fraction(1, 10)
        S = [[1, third], [third, 2**60 + 1]]
        data = ll.Moments(S, [Decimal("0.1"), third], [third, 2 * third])
        assert data.exact_covariance().tolist() == S
        assert data.exact_delta.tolist() == [tenth, third]
        assert data.exact_proportions.tolist() == [third, 2 * third]
        model = ll.Gaussian(ll.AR(2, third), beta=[1, 0])
        assert read_data(model).exact_delta.tolist() == [1, third]

    def test_frames_give_names_and_must_agree(self):
        X, y = draw(30, 3)
        frame = pd.DataFrame(X, columns=list("abc"))
        means = frame.groupby(y).mean()
        S, delta = frame.cov(), means.loc[1] - means.loc[0]
        assert ll.Moments(S, delta).feature_names.tolist() == list("abc")
        shares = pd.Series([0.3, 0.7], [1, 0])
        for given in (S, delta[::-1]), (S[::-1], delta), (S, means, shares):
            with pytest.raises(ValueError, match="another order"):
                ll.Moments(*given)

    @pytest.mark.parametrize(
        ("given", "message"),
        [
            (([[1, 2], [2, 1]], [1, 0]), "semi-definite.* -1"),
            (([[0, 1e-20], [1e-20, 1]], [1, 0]), "semi-definite"),
            (([[-1e-20, 0], [0, 1]], [1, 0]), "semi-definite"),
            (([[1, 0], [0.5, 1]], [1, 0]), "not symmetric"),
            ((np.eye(2), [1, 0, 0]), "delta has shape"),
            ((np.eye(2), [1, np.nan]), "NaN"),
            ((np.eye(2), np.ones((3, 2))), "proportions has shape"),
            ((np.eye(2), [1, 0], [3, 5]), "proportions must"),
        ],
    )
    def test_bad_ones_are_named(self, given, message):
        with pytest.raises(ValueError, match=message):
            ll.Moments(*given)


EDITS = {
    "one bit": lambda X: X.__setitem__((7, 3), np.nextafter(X[7, 3], 99)),
    "two signs": lambda X: np.negative(X[5:7, 2], out=X[5:7, 2]),
    "a block of signs": lambda X: np.negative(X[5:7, 2:4], out=X[5:7, 2:4]),
    "a swap": lambda X: X.__setitem__(([3, 4], 2), X[[4, 3], 2]),
}


class TestEdits:
    @pytest.mark.parametrize("order", "CF")
    @pytest.mark.parametrize("edit", EDITS)
    def test_they_are_noticed(self, order, edit):
        X, y = draw(20, 5)
        X = np.array(np.ceil(100 * X), order=order)
        data = ll.Sample(X, y)
        fold = data.repeated(np.arange(20) > 2).standardized()
        moments = ll.Moments(data.covariance, data.delta)
        twin = pickle.loads(pickle.dumps(data))
        EDITS[edit](X)
        twin.require_unchanged()
        for read in (
            data.ols,
            lambda: data.lda_direction(exact=True),
            lambda: ll.greedy_search(fold),
            lambda: ll.greedy_search(moments),
            lambda: ll.LassoProblem(data).solve(0.1),
        ):
            with pytest.raises(ValueError, match="changed in place"):
                read()

    @pytest.mark.parametrize("dtype", ["i2", "i8", "f4", ">f8", "g", object, "strided"])
    def test_other_arrays_are_copied(self, dtype):
        X, y = draw(20, 3)
        X = np.ceil(100 * X)
        held = X.repeat(2, 1)[:, ::2] if dtype == "strided" else X.astype(dtype)
        data = ll.Sample(held, y)
        held[4, 1] += 1
        assert_array_equal(data.ols(exact=True), ll.Sample(X, y).ols(exact=True))

    def test_one_check_at_the_end_of_a_block(self):
        X, y = draw(20, 3)
        data, reached = ll.Sample(X, y), []

        @data.checked_once()
        def fit():
            X[3, 1] = 0
            reached.append(data.repeated(np.ones(20, int)).ols())

        with pytest.raises(ValueError, match="changed in place"):
            fit()
        assert reached


class TestSample:
    def test_tall_data_needs_only_a_few_vectors(self):
        X, y = draw(50_000, 50, K=10)

        def work():
            data = ll.Sample(X, y).prepared(standardize=True)
            data.covariance.toarray()
            return data.covariance @ data.design.tdot(data.design.dot(np.ones(50)))

        Z = X / X.std(axis=0)
        expected = plain_moments(Z, y)[0] @ np.cov(Z.T, ddof=0).sum(axis=1)
        assert_allclose(work(), expected)
        assert peak_memory(work) < 20 * 8 * len(X)

    @pytest.mark.parametrize("hold", [np.array, sparse.csr_array, np.float32])
    @pytest.mark.parametrize("standardize", [False, True])
    def test_rounding_is_no_feature_to_estimators(self, hold, standardize):
        X, y = draw(40, 3)
        total = hold(np.random.default_rng(0).dirichlet(np.ones(7), 40)).sum(axis=1)
        data = ll.Sample(hold(np.c_[X, total]), y)
        seen = data.prepared(standardize)
        assert data.deviations[3] > 0 == seen.deviations[3]
        assert_allclose(seen.means * seen.scale, data.means, rtol=1e-6)
        assert 3 not in ll.greedy_search(seen, exact=True).order

    def test_a_large_offset_is_not_taken_for_rounding(self):
        X, y = draw(40, 3)
        seen = ll.Sample(X + 1e12, y).prepared(standardize=False)
        assert_allclose(seen.deviations, X.std(axis=0), rtol=1e-3)

    def test_an_index_in_another_order_is_refused(self):
        X, y = draw(9, 2)
        frame, y = pd.DataFrame(X, list("abcdefghi")), pd.Series(y, list("abcdefghi"))
        with pytest.raises(ValueError, match=r"y\.loc\[X\.index\]"):
            ll.Sample(frame, y[::-1])
        with pytest.raises(ValueError, match="index of sample_weight"):
            ll.Sample(frame, y, (y + 1)[::-1])
        assert ll.Sample(frame, y.reset_index(drop=True)).n == 9

    def test_polars_decimals_beside_floats_are_kept_whole(self):
        tenths = [Decimal(k) / 10 for k in (1, 2, 4, 7)]
        data = ll.Sample(pl.DataFrame({"a": tenths, "b": [1.0, 3, 2, 5]}), [0, 0, 1, 1])
        assert data.exact_delta.tolist() == [Fraction(2, 5), Fraction(3, 2)]

    def test_a_fold_may_lack_a_class(self):
        X, y = draw(30, 4, K=3)
        data = ll.Sample(X, y)
        fold, alone = data.repeated(y != 1), ll.Sample(X[y != 1], y[y != 1])
        assert fold.classes.tolist() == [0, 2]
        assert_allclose(fold.lda_direction(), alone.lda_direction())
        assert_array_equal(fold.ols(exact=True), alone.ols(exact=True))
        with pytest.raises(ValueError, match=r"only the classes \[1\]"):
            data.repeated(y == 1)

    def test_a_fold_may_have_one_row_in_each_class(self):
        X, y = draw(30, 4)
        fold = ll.Sample(X, y).repeated(np.arange(30) < 2)
        assert fold.rule(ll.greedy_search(fold).coef).predict(X[:2]).tolist() == [0, 1]

    @pytest.mark.parametrize(
        "hold", [np.array, sparse.csr_array, lambda X: X.astype(object)]
    )
    def test_distinct_rows(self, hold):
        X = np.array([[0, 1], [-0.0, 1], [1, 0], [1, 0], [1, 0], [2, 2]])
        data = ll.Sample(hold(X), [0, 0, 0, 1, 1, 1], [1, 1, 1, 1, 1, 0])
        assert data.distinct_rows == 3
