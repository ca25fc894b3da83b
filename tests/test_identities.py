"""The papers' identities, on generated data. ``==`` compares Fractions."""

import math
from fractions import Fraction

import numpy as np
import oracles
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import lassolda as ll
from lassolda.testing import strategies

problem_types = pytest.mark.parametrize("kind", ["LassoProblem", "DantzigProblem"])


def vectors(entries, size):
    return st.lists(entries, min_size=size, max_size=size).map(np.array)


def exact_search(X, y):
    return ll.greedy_search(ll.Sample(X, y), exact=True)


def assert_close(found, exact):
    exact = exact.astype(float)
    assert_allclose(found, exact, rtol=0, atol=1e-9 * np.abs(exact).max() + 1e-13)


def alpha_max(kind, m):
    return np.abs(m.delta).max() * (2 * m.q if kind == "LassoProblem" else 1)


def pose(kind, X, y):
    """With a ridge, a Dantzig problem is feasible at every α."""
    options = {"ridge": Fraction(1, 4)} if kind == "DantzigProblem" else {}
    return getattr(ll, kind)(ll.Sample(X, y), **options)


@given(strategies.full_rank_datasets(), st.data())
def test_ols_is_a_positive_multiple_of_lda(dataset, data):
    X, y = dataset
    weights = data.draw(vectors(st.integers(1, 3), len(y)))
    sample, m = ll.Sample(X, y, weights), oracles.moments(X, y, weights)
    columns = list(range(X.shape[1]))
    lda, ols = sample.lda_direction(exact=True), sample.ols(exact=True)
    factor = 2 * m.q / (1 + m.q * m.distance(columns))
    assert factor > 0
    assert ols.tolist() == (factor * lda).tolist()
    assert lda.tolist() == m.direction(columns).tolist()
    assert ols.tolist() == m.least_squares(columns).tolist()
    assert_close(sample.lda_direction(), lda)
    assert_close(sample.ols(), ols)


@given(strategies.full_rank_datasets(), st.integers(-9, 9), st.integers(-9, 9))
def test_another_coding_of_the_labels_rescales_ols(dataset, negative, positive):
    X, y = dataset
    design = oracles.fractions(np.c_[X, np.ones(len(y))])
    targets = np.where(y > 0, positive, negative).astype(object)
    fit = oracles.solve(design.T @ design, design.T @ targets)[:-1]
    ols = ll.Sample(X, y).ols(exact=True)
    assert fit.tolist() == (ols * Fraction(positive - negative, 2)).tolist()


@given(strategies.full_rank_datasets(), st.data())
def test_theta_is_the_rise_in_distance_for_any_set_and_feature(dataset, data):
    X, y = dataset
    m = oracles.moments(X, y)
    columns = data.draw(st.permutations(range(X.shape[1])))
    *S, c = columns[: data.draw(st.integers(1, len(columns)))]
    slopes = oracles.solve(m.covariance[np.ix_(S, S)], m.covariance[S, c])
    numerator = (m.delta[c] - slopes @ m.delta[S]) ** 2
    theta = numerator / (m.covariance[c, c] - slopes @ m.covariance[S, c])
    before = exact_search(X[:, S], y).gains.sum() if S else 0
    assert exact_search(X[:, [*S, c]], y).gains.sum() - before == theta
    assert theta >= 0


@given(strategies.datasets())
def test_gains_are_positive_and_sum_to_the_distance(dataset):
    search, m = exact_search(*dataset), oracles.moments(*dataset)
    for k, total in enumerate(np.cumsum(search.gains), 1):
        distance = m.distance(search.order[:k].tolist())
        assert total == (math.inf if distance is None else distance)
    assert all(search.gains > 0)


@pytest.mark.parametrize("exact", [True, False])
@given(strategies.datasets(max_features=6))
def test_the_greedy_order_is_forward_stepwise_least_squares(exact, dataset):
    search = ll.greedy_search(ll.Sample(*dataset), exact=exact)
    # Unless the rank stops the search, stepwise has nothing to add either.
    steps = len(search.order) + (search.stop_reason != "rank")
    assert search.order.tolist() == oracles.forward_stepwise(*dataset, steps)


@given(strategies.datasets(), st.data())
def test_the_greedy_search_ignores_shifts_and_units(dataset, data):
    X, y = dataset
    rationals = st.builds(Fraction, st.integers(-(10**9), 10**9), st.integers(1, 10**9))
    shifts = data.draw(vectors(rationals, X.shape[1]))
    units = data.draw(vectors(rationals.map(lambda x: x or 1), X.shape[1]))
    moved = exact_search((oracles.fractions(X) + shifts) * units, y)
    search = exact_search(X, y)
    assert moved.order.tolist() == search.order.tolist()
    assert moved.gains.tolist() == search.gains.tolist()
    assert (moved.exact_coef * units).tolist() == search.exact_coef.tolist()


@problem_types
@given(strategies.datasets())
def test_the_solution_is_zero_at_alpha_max_and_not_below(kind, dataset):
    top = alpha_max(kind, oracles.moments(*dataset))
    assume(top > 0)
    problem = pose(kind, *dataset)
    assert not problem.solve(top, exact=True).exact_coef.any()
    assert problem.solve(top * (1 - Fraction(1, 2**80)), exact=True).exact_coef.any()
    assert problem.alpha_max == pytest.approx(float(top), rel=1e-13)
    assert not problem.solve(problem.alpha_max).coef.any()
    assert problem.solve(problem.alpha_max * (1 - 1e-6)).coef.any()


@given(strategies.full_rank_datasets())
def test_no_penalty_gives_classical_lda(dataset):
    sample, m = ll.Sample(*dataset), oracles.moments(*dataset)
    columns = list(range(sample.shape[1]))
    for problem, expected in [
        (ll.DantzigProblem(sample), m.direction(columns)),
        (ll.LassoProblem(sample), m.least_squares(columns)),
    ]:
        assert problem.solve(0, exact=True).exact_coef.tolist() == expected.tolist()
        assert_close(problem.solve(0).coef, expected)


@problem_types
@given(strategies.datasets(), st.data())
def test_swapping_the_labels_negates_a_unique_optimum(kind, dataset, data):
    X, y = dataset
    alpha = data.draw(strategies.alphas(alpha_max(kind, oracles.moments(X, y))))
    solution = pose(kind, X, y).solve(alpha, exact=True)
    problem = pose(kind, X, -y)
    swapped = problem.solve(alpha, exact=True)
    assert (swapped.objective, swapped.unique) == (solution.objective, solution.unique)
    if solution.unique:
        assert swapped.exact_coef.tolist() == (-solution.exact_coef).tolist()
        assert_close(problem.solve(float(alpha)).coef, -solution.exact_coef)


@given(strategies.datasets(), st.data())
def test_the_error_lies_in_the_cone_and_within_the_oracle_bounds(dataset, data):
    m, problem = oracles.moments(*dataset), ll.LassoProblem(ll.Sample(*dataset))
    # A β that fits well allows a small α, at which the solution is not zero.
    loose = data.draw(strategies.alphas(alpha_max("LassoProblem", m) / 2))
    beta = problem.solve(loose, exact=True).exact_coef
    nudges = st.sampled_from([0, 0, 0, Fraction(1, 64), Fraction(-1, 64)])
    beta = beta + data.draw(vectors(nudges, len(beta))).astype(object)
    alpha = 2 * np.abs(m.correlations(beta)).max() * data.draw(st.integers(1, 2))
    assume(alpha > 0)

    error = problem.solve(alpha, exact=True).exact_coef - beta
    S, size = beta != 0, np.count_nonzero(beta)
    assert np.abs(error[~S]).sum() <= 3 * np.abs(error[S]).sum()
    if prediction := m.shares @ (m.centred @ error) ** 2:
        gamma = prediction / (error @ error)
        assert error @ error <= (3 * alpha / gamma) ** 2 * size
        assert np.abs(error).sum() <= 12 * alpha * size / gamma
        assert prediction <= 9 * alpha**2 * size / gamma
