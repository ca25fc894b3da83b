"""The three ℓ1 problems: known answers, agreement of routes, and certificates."""

import json
from fractions import Fraction

import clarabel
import numpy as np
import plain_cvxpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Lasso
from synthetic import A_LABELS, A, shifted

import lassolda as ll
from lassolda._certificates.products import notable_products

ROUTES = ["auto", *plain_cvxpy.SOLVERS]
PROBLEMS = {
    "lasso": ll.LassoProblem,
    "dantzig": ll.DantzigProblem,
    "road": ll.RoadProblem,
}
every_problem = pytest.mark.parametrize("name", PROBLEMS)
every_route = pytest.mark.parametrize("solver", ROUTES)


def test_example_a_moments():
    data = ll.Sample(A, A_LABELS)
    assert_allclose(data.delta, [2, 1, -1 / 2], rtol=1e-14)
    assert_allclose(data.lda_direction(), [7, 7 / 4, 7 / 2], rtol=1e-13)
    assert_allclose(data.ols(), np.array([24, 6, 12]) / 31, rtol=1e-13)
    assert list(data.ols(exact=True)) == [Fraction(k, 31) for k in (24, 6, 12)]
    assert ll.LassoProblem(data).alpha_max == pytest.approx(48 / 49, rel=1e-14)


@pytest.mark.parametrize("solver", [*ROUTES, "scs"])
def test_example_a(solver):
    data = ll.Sample(A, A_LABELS)
    lasso = ll.LassoProblem(data).solve(1 / 4, solver)
    assert_allclose(lasso.coef, [41 / 88, 5 / 352, 0], rtol=1e-13)
    dantzig = ll.DantzigProblem(data).solve(1 / 2, solver)
    assert_allclose(dantzig.coef, [91 / 24, 7 / 8, 7 / 6], rtol=1e-13)
    assert solver == "auto" or lasso.solver == dantzig.solver == solver.upper()


@every_route
@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("120 201 011 103 100 211", [1 / 64, -79 / 256, 27 / 256]),
        ("033 021 033 000 333 201", [136 / 287, -221 / 574, 0]),
    ],
)
def test_example_b(solver, rows, expected):
    X = [[int(digit) for digit in row] for row in rows.split()]
    problem = ll.LassoProblem(ll.Sample(X, [-1, -1, -1, 1, 1, 1]))
    assert_allclose(problem.solve(1 / 8, solver).coef, expected, rtol=1e-13)


@every_route
def test_solutions_of_other_programs(solver, data_folder, real_data):
    for entry in json.loads((data_folder / "peer_solutions.json").read_text()):
        X, y = (array[entry["rows"]] for array in real_data(entry["data"]))
        X = np.log10(X) if entry["log10"] else X
        X = X / X.std(axis=0) if entry["standardize"] else X
        problem = PROBLEMS[entry["problem"]](ll.Sample(X, y))
        for fit in entry["fits"]:
            found = problem.solve(fit["alpha"], solver)
            assert found.objective == pytest.approx(fit["objective"], rel=1e-9)


@pytest.mark.parametrize("dataset", ["colon", "prostate", "leukemia"])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(("name", "gap"), [("lasso", 1e-12), ("dantzig", 1e-10)])
def test_gaps_on_real_data(real_data, dataset, standardize, name, gap):
    data = ll.Sample(*real_data(dataset))
    path = PROBLEMS[name](data.standardized() if standardize else data).path()
    assert path.sizes.max() > 15
    assert max(certificate.gap for certificate in path.certificates) <= gap


@every_problem
@settings(max_examples=15)
@given(st.integers(8, 40), st.integers(3, 90), st.integers(0, 10**6), st.integers(1, 9))
def test_routes_agree_with_the_definition(name, n, p, seed, position):
    X, y = shifted(n, p, seed=seed)
    problem = PROBLEMS[name](ll.Sample(X, y))
    alpha = problem.grid(10)[position]
    objective, _ = getattr(plain_cvxpy, name)(X, y, alpha)
    first, *others = (problem.solve(alpha, solver) for solver in ROUTES)
    assert first.solver in ("homotopy", "simplex")
    assert first.objective == pytest.approx(objective, rel=1e-7)
    for other in others:
        assert_array_equal(other.support, first.support)
        assert_allclose(other.coef, first.coef, rtol=1e-7)


@every_problem
def test_the_declaration_has_the_same_optimum(name):
    problem = PROBLEMS[name](ll.Sample(*shifted()))
    alpha = problem.grid(5)[2]
    whole, beta = problem.to_cvxpy(alpha)
    solution = problem.solve(alpha)
    assert whole.solve("CLARABEL") == pytest.approx(solution.objective, rel=1e-6)
    assert_allclose(beta.value, solution.coef, atol=1e-4)


def test_lasso_is_that_of_scikit_learn():
    X, y = shifted()
    theirs = Lasso(0.1, tol=1e-14, max_iter=10**5).fit(X, 2 * y - 1)
    ours = ll.LassoProblem(ll.Sample(X, y)).solve(0.1)
    assert len(ours.support) > 5
    assert_allclose(ours.coef, theirs.coef_, atol=1e-10)
    assert_allclose(ours.dual, 2 * y - 1 - theirs.predict(X), atol=1e-9)


def test_duals_reach_the_objective():
    X, y = shifted()
    R, delta = plain_cvxpy.class_moments(X, y)
    found = ll.DantzigProblem(ll.Sample(X, y)).solve(0.9)
    u = found.dual
    assert np.abs(R.T @ R @ u).max() == pytest.approx(1)
    assert delta @ u - 0.9 * np.abs(u).sum() == pytest.approx(found.objective)
    found = ll.RoadProblem(ll.Sample(X, y)).solve(0.2)
    assert np.abs(found.dual * delta - R.T @ R @ found.coef).max() == pytest.approx(0.2)


@every_problem
@every_route
def test_a_path_is_its_solutions_in_the_order_given(name, solver):
    problem = PROBLEMS[name](ll.Sample(*shifted(40, 400)))
    alphas = np.append(problem.grid(6, 0.05), 2 * problem.alpha_max)[[3, 0, 5, 6, 3, 1]]
    path = problem.path(alphas, solver)
    assert_array_equal(path.alphas, alphas)
    assert all(certificate.ok for certificate in path.certificates)
    for i, alpha in enumerate(alphas):
        single = problem.solve(alpha)
        assert_allclose(path.coef(i), single.coef, rtol=1e-9)
        assert path.objectives[i] == pytest.approx(single.objective, rel=1e-12)
        assert path.sizes[i] == len(single.support)


@every_problem
@pytest.mark.parametrize(
    "fault", ["scaled", "extra", "missing", "negated", "zero", "other α"]
)
def test_corrupted_solutions_are_rejected(name, fault):
    problem = PROBLEMS[name](ll.Sample(*shifted(40, 300)))
    alpha = problem.grid(5)[2]
    solution = problem.solve(alpha)
    assert problem.certify(solution.coef, alpha).ok
    unused = np.flatnonzero(solution.coef == 0)[-1]
    coef = {
        "scaled": solution.coef * (1 + 1e-6),
        "extra": solution.coef + 1e-7 * (np.arange(300) == unused),
        "missing": solution.coef * (np.arange(300) != solution.support[-1]),
        "negated": -solution.coef,
        "zero": 0 * solution.coef,
        "other α": problem.solve(alpha * 1.0001).coef,
    }[fault]
    assert not problem.certify(coef, alpha).ok


@pytest.mark.parametrize("size", [1e-6, 1e-3, 1])
def test_the_lasso_gap_bounds_the_true_one(size):
    X, y = shifted()
    problem, target = ll.LassoProblem(ll.Sample(X, y)), plain_cvxpy.targets(y)
    best = problem.solve(0.1)
    coef = best.coef + size * np.random.default_rng(0).standard_normal(60)
    fit = ((target - (X - X.mean(axis=0)) @ coef) ** 2).mean() / 2
    true_gap = (fit + 0.1 * np.abs(coef).sum() - best.objective) / (target.var() / 2)
    assert 0 < true_gap <= problem.certify(coef, 0.1).gap


def test_road_stops_changing_at_alpha_max():
    problem = ll.RoadProblem(ll.Sample(*shifted()))
    below, at, above = (problem.solve(k * problem.alpha_max) for k in (0.999, 1, 1e6))
    assert len(below.support) > len(at.support)
    assert_array_equal(at.coef, above.coef)


def test_a_named_solver_that_stops_early_raises(monkeypatch):
    settings = clarabel.DefaultSettings()
    settings.max_iter = 1
    monkeypatch.setattr(clarabel, "DefaultSettings", lambda: settings)
    with pytest.raises(ll.SolverError, match=r"CLARABEL failed.*MaxIterations"):
        ll.LassoProblem(ll.Sample(*shifted())).solve(0.1, "CLARABEL")


@pytest.mark.parametrize("fault", ["raises", "zeros"])
def test_the_default_route_falls_back(monkeypatch, fault):
    from lassolda._points import Points
    from lassolda._solvers.homotopy import Homotopy

    def broken(self, alphas, weights):
        if fault == "raises":
            raise ArithmeticError("on purpose")
        return Points.of(np.zeros(3)).pick([0] * len(alphas))

    monkeypatch.setattr(Homotopy, "path", broken)
    problem = ll.LassoProblem(ll.Sample(A, A_LABELS))
    assert problem.solve(1 / 4).solver == "exact"
    assert_allclose(problem.path([2, 1 / 4]).coef(1), [41 / 88, 5 / 352, 0], rtol=1e-15)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda P: P.solve(-1), ValueError, "alpha must be finite and at least 0"),
        (lambda P: P.solve(np.nan), ValueError, "alpha must be finite"),
        (lambda P: P.solve("cv"), TypeError, "alpha must be a real number"),
        (lambda P: P.solve(1, "NOPE"), ValueError, "no solver 'NOPE'"),
        (lambda P: P.path(0), ValueError, "count of alphas"),
        (lambda P: P.path([]), ValueError, "alphas is empty"),
        (lambda P: P.path([1, -1]), ValueError, "entry 1 is -1"),
        (lambda P: P.certify([1, 2], 1), ValueError, r"needs shape \(3,\)"),
        (lambda P: P.certify([1, 2, np.nan], 1), ValueError, "NaN"),
        (lambda P: type(P)(A), TypeError, r"Sample\(X, y\)"),
    ],
)
@every_problem
def test_bad_arguments(name, call, error, message):
    with pytest.raises(error, match=message):
        call(PROBLEMS[name](ll.Sample(A, A_LABELS)))


@pytest.mark.parametrize(
    ("limit", "call"),
    [
        (
            "simplex_operations",
            lambda data: ll.DantzigProblem(data, ridge=0.1).solve(0.01),
        ),
        ("conic_entries", lambda data: ll.LassoProblem(data).solve(1, "CLARABEL")),
        ("dense_entries", lambda data: ll.LassoProblem(data).to_cvxpy(1)),
    ],
)
def test_limits_refuse_and_can_be_lifted(monkeypatch, limit, call):
    data = ll.Sample(*shifted())
    monkeypatch.setattr(ll.limits, limit, 10)
    with pytest.raises(ll.LimitError, match=f"lassolda.limits.{limit}"):
        call(data)
    monkeypatch.setattr(ll.limits, limit, np.inf)
    assert call(data)


@pytest.mark.parametrize("point", range(1, 29, 3))
def test_a_long_path_is_checked_between_its_anchors(point):
    X, y = shifted(30, 800)
    data = ll.Sample(X, y)
    problem = ll.LassoProblem(data)
    alphas = problem.grid(30, 0.5)
    path = problem.path(alphas).coefs.toarray()
    residuals = data.Y.T - path @ (X - X.mean(axis=0)).T
    residuals[point] += 2 * np.random.default_rng(point).standard_normal(30) / 3
    products = residuals @ (X - X.mean(axis=0)) / 30
    violators = np.flatnonzero((np.abs(products) > alphas[:, None]).any(axis=0))
    vectors = residuals[..., None] / np.sqrt(30)
    rows, found = notable_products(
        data.design, data.deviations, vectors, alphas, np.ones(800), np.empty(0, int)
    )
    assert set(violators) <= set(rows)
    assert len(rows) < 400
    assert_allclose(found[..., 0], products[:, rows], atol=1e-12)
