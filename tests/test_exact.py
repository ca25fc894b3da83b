"""The exact routes as users reach them: examples, hard input, limits, real data."""

import math
import pickle
from decimal import Decimal
from fractions import Fraction as F

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import lassolda as ll
from lassolda._data.ball import Ball
from lassolda._data.rational import to_fmpqs

A = [[0, 1, 2], [1, 0, 1], [2, 2, 0], [1, 1, 3], [3, 1, 1], [2, 3, 2], [4, 2, 0]]
Y = [-1] * 4 + [1] * 3
PROBLEMS = [ll.LassoProblem, ll.DantzigProblem, ll.RoadProblem]


def wide(n=12, p=30, seed=0):
    X, y = np.random.default_rng(seed).normal(size=(n, p)), np.arange(n) % 2
    X[:, :3] += y[:, None]
    return X, y


def assert_optimal(kind, m, solution):
    """The optimality conditions on all p features, in plain Fractions."""
    x, alpha = solution.exact_coef, solution.alpha
    residual = m.delta - m.covariance @ x
    if kind is ll.LassoProblem:
        conditions = [(m.correlations(x), alpha, x)]
    elif kind is ll.DantzigProblem:
        u = solution.dual
        conditions = [(residual, alpha, u), (m.covariance @ u, 1, x)]
    else:
        assert m.delta @ x == 2
        conditions = [(residual + (solution.dual[0] - 1) * m.delta, alpha, x)]
    assert x.any()
    for gradient, bound, point in conditions:
        assert abs(gradient).max() == bound
        assert gradient @ point == bound * abs(point).sum()


def test_worked_example():
    data = ll.Sample(A, Y)
    found = ll.LassoProblem(data).solve(F(1, 4), exact=True)
    assert found.exact_coef.tolist() == [F(41, 88), F(5, 352), 0]
    assert found.coef.tolist() == [41 / 88, 5 / 352, 0]
    assert (found.solver, found.unique, found.certificate.gap) == ("exact", True, 0)
    found = ll.DantzigProblem(data).solve(Decimal("0.5"), exact=True)
    assert found.exact_coef.tolist() == [F(91, 24), F(7, 8), F(7, 6)]
    assert {type(x) for x in (*found.exact_coef, *found.dual, found.objective)} == {F}
    path = ll.LassoProblem(data).path(exact=True)
    assert path.exact_alphas[0] == F(48, 49)
    assert path.exact_coefs[-1].tolist() == [F(24, 31), F(6, 31), F(12, 31)]


def test_tied_correlations():
    X = [[1, 2, 0], [2, 0, 1], [0, 1, 1], [1, 0, 3], [1, 0, 0], [2, 1, 1]]
    found = ll.LassoProblem(ll.Sample(X, Y[1:])).solve(F(1, 8), exact=True)
    assert found.exact_coef.tolist() == [F(1, 64), F(-79, 256), F(27, 256)]


def test_a_feature_enters_just_below_its_knot():
    problem = ll.LassoProblem(ll.Sample(*wide()))
    knots = problem.path(exact=True)
    alpha, size = knots.exact_alphas[3], knots.sizes[3]
    sizes = [
        len(problem.solve(alpha * (1 + F(side, 2**200)), exact=True).support)
        for side in (1, 0, -1)
    ]
    assert sizes == [size, size, size + 1]
    part = problem.path([alpha * F(101, 100), 1], exact=True)
    assert part.exact_alphas.tolist() == [*knots.exact_alphas[:3], alpha * F(101, 100)]
    end = problem.solve(part.exact_alphas[-1], exact=True)
    assert (part.exact_coefs[-1] == end.exact_coef).all()


@pytest.mark.parametrize("kind", PROBLEMS)
@pytest.mark.parametrize(
    "change",
    [
        lambda X: X,
        lambda X: X * 1e-100,
        lambda X: X * 1e100,
        lambda X: X * np.logspace(-8, 8, X.shape[1]),
        lambda X: X + 1e14,
        lambda X: (X * 4).astype(np.int64) + 2**62,
        lambda X: 1 + oracles.fractions(X) / 10**30,
        lambda X: oracles.fractions(X[:, :1]) + oracles.fractions(X) / 10**30,
        lambda X: sparse.csr_array(X * (X > 0.5)),
    ],
    ids="plain tiny huge units offset int64 constants copies sparse".split(),  # noqa: SIM905
)
def test_input_that_floats_find_hard(kind, change):
    X, y = wide(p=14)
    X, weights = change(X), np.arange(12) % 3 + F(1, 3)
    m = oracles.moments(X.toarray() if sparse.issparse(X) else X, y, weights)
    alpha = abs(m.delta).max() * (F(9, 10) if kind is ll.DantzigProblem else F(1, 20))
    assert_optimal(kind, m, kind(ll.Sample(X, y, weights)).solve(alpha, exact=True))


@pytest.mark.parametrize("kind", PROBLEMS)
def test_a_standardized_sample_is_divided_by_its_float_scales(kind):
    X, y = wide()
    data = ll.Sample(X * np.arange(1, 31), y).standardized()
    scaled = oracles.fractions(data.given) / oracles.fractions(data.scale)
    problem = kind(data)
    found = problem.solve(0.7 * problem.alpha_max, exact=True)
    assert_optimal(kind, oracles.moments(scaled, y), found)
    copy = pickle.loads(pickle.dumps(problem))
    assert copy.solve(found.alpha, exact=True).objective == found.objective


@pytest.mark.parametrize("kind", PROBLEMS)
def test_certify_sees_an_error_in_the_last_digit(kind):
    problem = kind(ll.Sample(*wide()))
    found = problem.solve(0.7 * problem.alpha_max, exact=True)
    assert problem.certify(found.exact_coef, found.alpha, tol=0, exact=True).ok
    assert not problem.certify(found.coef, found.alpha, tol=0, exact=True).ok
    assert problem.certify(found.coef, found.alpha, tol=1e-14, exact=True).ok
    assert not problem.certify(found.coef * 1.001, found.alpha, exact=True).ok


def test_an_infeasible_problem_names_its_cause_and_certifies_nothing():
    X = np.column_stack([A, np.array(Y) / 4])
    problem = ll.DantzigProblem(ll.Sample(X, Y, feature_names=list("abcd")))
    below = F(1, 2) - F(1, 2**80)
    with pytest.raises(ll.InfeasibleError, match=r"column 3 \('d'\).*ridge") as caught:
        problem.solve(below, exact=True)
    assert (caught.value.floor, caught.value.witness[3]) == (F(1, 2), 1)
    at_floor = problem.solve(F(1, 2), exact=True)
    assert problem.certify(at_floor.coef, below, exact=True).gap == math.inf


@given(st.integers(0, 2**32), st.fractions(0, 1, max_denominator=12))
def test_a_rescaled_lasso_solution_is_dantzig_feasible(seed, share):
    X = np.random.default_rng(seed).integers(-2, 3, (7, 1 + seed % 9))
    data, m = ll.Sample(X, Y), oracles.moments(X, Y)
    alpha = (share or 1) * 2 * m.q * abs(m.delta).max()
    b = ll.LassoProblem(data).solve(alpha, exact=True).exact_coef
    divisor = m.q * (2 - m.delta @ b)
    assert abs(m.covariance @ b / divisor - m.delta).max() <= alpha / divisor
    optimum = ll.DantzigProblem(data).solve(alpha / divisor, exact=True)
    assert optimum.objective <= abs(b).sum() / divisor


def assert_inside(ball, values):
    for centre, radius, value in zip(ball.centre, ball.radius, values, strict=True):
        assert not radius < math.inf or abs(F(centre) - value) <= F(radius)


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=4, max_size=4)
)
def test_ball_arithmetic_holds_the_exact_result_at_every_corner(numbers):
    a, b, r, s = numbers
    x, y = Ball(np.array([a]), np.abs([r])), Ball(np.array([b]), np.abs([s]))
    for u in F(a) - F(r), F(a) + F(r):
        for v in F(b) - F(s), F(b) + F(s):
            assert_inside(x + y, [u + v])
            assert_inside(abs(x) - y, [abs(u) - v])
            assert_inside(x * -y, [-u * v])


@pytest.mark.parametrize("seed", range(30))
def test_enclosures_hold_the_exact_products_and_are_tight(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(9, 20)) + rng.choice([0, 10, 1e9], 20)
    X = oracles.fractions(X * 10.0 ** rng.integers(-100, 100, 20))
    X = X / 3 if seed % 2 else X.astype(float)
    data = ll.Sample(X, np.arange(9) % 2)
    data = data.standardized() if seed % 3 else data
    X = oracles.fractions(X) / oracles.fractions(data.scale)
    v = oracles.fractions(rng.normal(size=9)) * F(7) ** int(rng.integers(-99, 99))
    v -= v.sum() / 9
    ball = data.rational.filter.enclose(to_fmpqs(v))
    assert_inside(ball, v @ X)
    assert (ball.radius < 1e-13 * (abs(v) @ abs(X))).all()
    means = data.rational.filter.enclose(data.rational.shares)
    variances = data.rational.filter.enclose_squares() - means * means
    assert_inside(variances, ((X - X.sum(axis=0) / 9) ** 2).sum(axis=0) / 9)
    assert (variances.radius < 1e-4 * variances.centre).all()


@pytest.mark.parametrize(
    "work",
    [
        lambda data: ll.LassoProblem(data).path(exact=True),
        lambda data: ll.LassoProblem(data).solve(0.01, exact=True),
        lambda data: ll.DantzigProblem(data, ridge=1).solve(0.1, exact=True),
        lambda data: ll.RoadProblem(data).solve(0.01, exact=True),
        lambda data: ll.greedy_search(data, exact=True),
    ],
)
@pytest.mark.parametrize("name", ["exact_operations", "exact_entries"])
def test_work_beyond_a_limit_is_refused(monkeypatch, work, name):
    monkeypatch.setattr(ll.limits, name, 11)
    with pytest.raises(ll.LimitError, match=f"raise lassolda.limits.{name}"):
        work(ll.Sample(*wide()))


@pytest.mark.parametrize("alphas", [100, [1e-4]])
def test_a_path_that_is_too_long_is_refused_before_it_starts(alphas):
    data = ll.Sample(*wide(300, 400))
    with pytest.raises(ll.LimitError, match="End it at a larger alpha"):
        ll.LassoProblem(data).path(alphas, exact=True)
    assert len(data.rational._columns) == 1


def test_empty_columns_of_sparse_data_are_never_converted(monkeypatch):
    X, y = wide(p=4)
    data = ll.Sample(sparse.hstack([X, sparse.csc_array((12, 50_000))]), y)
    monkeypatch.setattr(ll.limits, "exact_entries", 12 * 4)
    found = ll.LassoProblem(data).solve(0, exact=True)
    assert (found.exact_coef[:4] == ll.Sample(X, y).ols(exact=True)).all()
    assert not found.unique
    assert ll.greedy_search(data, exact=True).stop_reason == "exhausted"


@pytest.mark.parametrize("name", ["colon", "prostate", "leukemia"])
def test_real_data(real_data, name):
    data = ll.Sample(*real_data(name)).standardized()
    for kind, share in zip(PROBLEMS, [0.07, 0.75, 0.02], strict=True):
        problem = kind(data)
        alpha = share * (1 if kind is ll.RoadProblem else problem.alpha_max)
        exact, rounded = problem.solve(alpha, exact=True), problem.solve(alpha)
        assert float(exact.objective) == pytest.approx(rounded.objective, rel=1e-11)
        assert problem.certify(rounded.coef, alpha, tol=1e-10, exact=True).ok
        assert len(exact.support) > 0


def test_identical_genes_of_colon_make_the_optimum_not_unique(real_data):
    X, y = real_data("colon")
    weights = np.ones(2000)
    weights[38:42] = 0.01
    problem = ll.LassoProblem(ll.Sample(X, y).standardized(), ll.L1(weights))
    found = problem.solve(0.1, exact=True)
    assert found.exact_coef[38:42].any()
    assert not found.unique


def test_the_floor_of_leukemia(real_data):
    X, y = real_data("leukemia")
    problem = ll.DantzigProblem(ll.Sample(X, y).standardized())
    with pytest.raises(ll.InfeasibleError) as caught:
        problem.solve(0.1, exact=True)
    used = np.flatnonzero(caught.value.witness)
    w = caught.value.witness[used] / oracles.fractions(problem.data.scale[used])
    projection = oracles.fractions(X[:, used]) @ w
    (low,), (high,) = (set(projection[y == label]) for label in np.unique(y))
    assert high - low == caught.value.floor * abs(caught.value.witness).sum() > 0.1
