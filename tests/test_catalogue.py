"""Every problem crossed with every kind of term and solver, against plain CVXPY."""

from fractions import Fraction
from functools import cache

import cvxpy as cp
import numpy as np
import plain_cvxpy
import pytest
from catalogue import (
    CASES,
    CURVED,
    DATA,
    RIDGE,
    P,
    X,
    Y,
    hidden_l1,
    oracle,
    pose,
    solved,
)

import lassolda as ll
from lassolda._conic import solve as cone_programs
from lassolda._conic.newton import Polished

every_case = pytest.mark.parametrize("name", CASES)
SIMPLE = [name for name in CASES if name.split("/")[1] not in CURVED]


@cache
def posed(name):
    """The problem, an α at which it is interesting, and plain CVXPY's optimum."""
    problem = pose(name)
    alpha = problem.grid(3, 0.1)[1]
    return problem, alpha, oracle(name, alpha)


@every_case
def test_the_declaration_is_the_problem(name):
    problem, alpha, optimum = posed(name)
    whole, beta = problem.to_cvxpy(alpha)
    assert solved(whole) == pytest.approx(optimum, rel=2e-6)
    assert beta.value.shape == (P,)


@every_case
def test_solutions_have_every_digit(name):
    problem, alpha, optimum = posed(name)
    gap = 1e-12 if name in SIMPLE else 1e-9
    path = problem.path([alpha, 1.2 * alpha, 0.9 * alpha])
    assert max(certificate.gap for certificate in path.certificates) <= gap
    assert path.objectives[0] == pytest.approx(optimum, rel=2e-6)
    assert path.lower_bounds == pytest.approx(path.objectives, rel=10 * gap)
    general = problem.solve(alpha, "CLARABEL")
    assert general.objective == pytest.approx(path.objectives[0], rel=10 * gap)
    for coef in general.coef, path.coef(0):
        assert not coef[abs(coef) < 1e-9].any()
        assert problem.objective(coef, alpha) == pytest.approx(general.objective, 1e-9)


@pytest.mark.parametrize("solver", [*plain_cvxpy.SOLVERS, "SCS"])
@pytest.mark.parametrize("problem", ["lasso", "dantzig", "road"])
@pytest.mark.parametrize("term", ["l1", "groups", "top-k", "zero sum", "softplus"])
def test_named_solvers_are_right_before_any_polish(monkeypatch, solver, problem, term):
    problem, alpha, optimum = posed(f"{problem}/{term}")
    monkeypatch.setattr(
        cone_programs, "polish", lambda _, x, z: Polished(x, z, 0, True)
    )
    run = next(problem._routes(solver)[0].propose(np.array([alpha]), 1e-9))
    coef = run.points.dense(0, P)[:, 0]
    assert problem.objective(coef, alpha) == pytest.approx(optimum, rel=1e-4)


@every_case
def test_no_candidate_gets_a_gap_below_its_true_one(name):
    problem, alpha, _ = posed(name)
    best, rng = problem.solve(alpha), np.random.default_rng(0)
    assert problem.certify(best.coef, alpha).ok
    null = np.linalg.svd(np.vstack([X, np.ones(P)]))[2][-1]
    unit = problem.objective(np.zeros(P), 0) if name.startswith("lasso") else None
    for move in 1e-3 * best.coef, 1e-3 * rng.standard_normal(P), 1e7 * null, -best.coef:
        coef = best.coef + move
        found, objective = problem.certify(coef, alpha), problem.objective(coef, alpha)
        true = abs(objective - best.objective) / (
            unit or max(objective, best.objective)
        )
        assert not found.ok
        assert found.gap >= true * (1 - 1e-9) or found.gap == np.inf
        assert found.lower_bound <= best.objective * (1 + 1e-13)


@pytest.mark.parametrize("name", ["lasso/latent", "road/k-support", "lasso/huber"])
def test_the_objective_of_any_point_is_plain_cvxpys(name):
    problem, alpha, _ = posed(name)
    coefs = np.random.default_rng(0).standard_normal((2, P)) / 10
    coefs *= 2 / (coefs @ DATA.delta)[:, None]
    expected = [oracle(name, alpha, coef) for coef in coefs]
    assert problem.objective(coefs, alpha) == pytest.approx(expected, rel=1e-6)


GRADIENT = (X - X.mean(axis=0)).T @ plain_cvxpy.targets(Y) / len(X)
TOP = np.sort(abs(GRADIENT))[::-1]
SIGNS = (X - X.mean(axis=0)).T @ np.sign(plain_cvxpy.targets(Y)) / len(X)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("lasso/hidden l1", TOP[0]),
        ("lasso/berhu", TOP[0]),
        ("lasso/cubes", TOP[0]),
        ("lasso/softplus", TOP[0]),
        ("lasso/power cone", TOP[0]),
        ("lasso/k-support", 4 * TOP[0]),
        ("lasso/top-k", (TOP.cumsum() / (0.5 + (np.arange(P) < 4)).cumsum()).max()),
        ("lasso/zero sum", np.ptp(GRADIENT) / 2),
        ("lasso/signs", GRADIENT.max()),
        ("lasso/root", TOP[0] / plain_cvxpy.targets(Y).std()),
        ("lasso/huber", 0.3 * abs(SIGNS).max()),
        ("lasso/absolute", abs(SIGNS).max()),
        ("lasso/exclusive", np.inf),
        ("lasso/forced", np.inf),
        ("dantzig/euclidean", np.linalg.norm(plain_cvxpy.class_moments(X, Y)[1])),
        ("road/hidden l1", ll.RoadProblem(DATA).alpha_max),
    ],
)
def test_alpha_max_is_the_dual_norm(name, expected):
    problem = posed(name)[0]
    assert problem.alpha_max == pytest.approx(expected, rel=1e-9)
    if expected < np.inf and not name.startswith("road"):
        assert not problem.solve(problem.alpha_max).coef.any()
        assert problem.solve(problem.alpha_max * (1 - 1e-5)).coef.any()


@pytest.mark.parametrize(
    ("Problem", "options"),
    [
        (ll.LassoProblem, {}),
        (ll.DantzigProblem, {"ridge": RIDGE}),
        (ll.RoadProblem, {}),
    ],
)
def test_fifty_digits_on_the_data_as_given(Problem, options):
    # Far from zero, so that centring in floats would lose eight digits.
    data, alpha = (
        ll.Sample(X + 1e8, Y, np.arange(24) % 4).standardized(),
        Fraction(1, 3),
    )
    exact = Problem(data, **options).solve(alpha, exact=True)
    found = Problem(data, hidden_l1, **options).solve(alpha, tol=1e-50)
    assert found.solver == "CLARABEL"
    assert found.certificate.gap <= 1e-50
    assert abs(found.precise_coef - exact.exact_coef).max() < 1e-48
    assert 0 <= exact.objective - found.lower_bound < 1e-50
    assert found.support.tolist() == exact.support.tolist()
    assert found.coef.tolist() == exact.coef.tolist()


@pytest.mark.parametrize("side", [-1, 1])
def test_fifty_digits_tell_the_sides_of_a_knot_apart(side):
    knot = ll.LassoProblem(DATA).path([0.3], exact=True).exact_alphas[2]
    alpha = knot + side * Fraction(1, 10**30)
    exact = ll.LassoProblem(DATA).solve(alpha, exact=True)
    found = ll.LassoProblem(DATA, hidden_l1).solve(alpha, tol=1e-50)
    assert found.support.tolist() == exact.support.tolist()


@pytest.mark.parametrize(
    "name", ["lasso/overlapping", "lasso/root", "dantzig/by groups", "road/latent"]
)
def test_fifty_digits_on_second_order_cones(name):
    problem, alpha, _ = posed(name)
    path, rough = problem.path([alpha], tol=1e-50), problem.solve(alpha)
    assert path.certificates[0].gap <= 1e-50
    assert isinstance(path.precise_coefs[0, 0], Fraction)
    np.testing.assert_allclose(path.coef(0), rough.coef, atol=1e-11)


def test_fifty_digits_on_moments():
    # With Σ = I/2 and one group, β is a multiple of δ = (3, 4), and so is rational.
    data = ll.Moments(np.eye(2, dtype=int) * Fraction(1, 2), [3, 4])
    found = ll.LassoProblem(data, cp.norm2).solve(1, tol=1e-50)
    length = (Fraction(5, 2) - 1) / (Fraction(1, 2) + Fraction(25, 4))
    assert abs(found.precise_coef - np.array([3, 4]) * length / 5).max() < 1e-55


def test_fifty_digits_need_simple_cones():
    with pytest.raises(ValueError, match="linear and second-order"):
        pose("lasso/softplus").solve(0.3, tol=1e-50)
    with pytest.raises(ValueError, match="tol"):
        pose("lasso/l1").solve(0.3, tol=0)
