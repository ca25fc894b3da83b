"""What users may declare, and what happens when they get it wrong."""

import copy
import pickle
from dataclasses import FrozenInstanceError

import cvxpy as cp
import numpy as np
import plain_cvxpy
import pytest
from catalogue import DATA, P, X, Y, hidden_l1, solved
from numpy.testing import assert_allclose
from synthetic import shifted

import lassolda as ll

every_problem = pytest.mark.parametrize(
    "Problem", [ll.LassoProblem, ll.DantzigProblem, ll.RoadProblem]
)


def total_error(r):
    return cp.norm1(r) / r.size + cp.sum_squares(r) / r.size


def weighted_error(r, w):
    return w @ cp.abs(r) + w @ cp.square(r)


@pytest.mark.parametrize("loss", [total_error, weighted_error])
def test_a_weight_counts_as_repeated_rows_under_any_loss(loss):
    counts = np.arange(len(X)) % 3
    repeated = ll.Sample(X.repeat(counts, axis=0), Y.repeat(counts))
    expected = ll.LassoProblem(repeated, loss=total_error).solve(0.4)
    found = ll.LassoProblem(ll.Sample(X, Y, counts), loss=loss).solve(0.4)
    assert len(found.support) > 2
    assert found.objective == pytest.approx(expected.objective, rel=1e-12)
    assert_allclose(found.coef, expected.coef, atol=1e-10)


def test_a_loss_says_what_it_lacks():
    with pytest.raises(ValueError, match=r"\(r, w\)"):
        ll.LassoProblem(ll.Sample(X, Y, np.linspace(1, 2, len(X))), loss=total_error)
    with pytest.raises(ValueError, match="rows"):
        ll.LassoProblem(ll.models.tian_feng_1(20), loss=total_error)
    with pytest.raises(ValueError, match=r"loss .* is not convex"):
        ll.LassoProblem(DATA, loss=lambda r: -cp.norm2(r))
    with pytest.raises(TypeError, match="norm must be a function"):
        ll.DantzigProblem(DATA, norm="inf")


@pytest.mark.parametrize("norm", [None, lambda R: cp.max(cp.abs(R))])
def test_dantzig_with_several_classes(norm):
    X, y = shifted(40, 70, classes=3)
    data, B = ll.Sample(X, y), cp.Variable((70, 2))
    R = X - np.array([X[y == k].mean(axis=0) for k in range(3)])[y]
    delta = 2 * (X - X.mean(axis=0)).T @ data.Y / (data.Y[:, 0] ** 2).sum()
    size = norm or (lambda R: cp.max(cp.norm(R, 2, axis=1)))
    problem = ll.DantzigProblem(data, norm=norm)
    assert problem.alpha_max == pytest.approx(size(delta).value)
    path = problem.path(3)
    feasible = [size(R.T @ R / 40 @ B - delta) <= path.alphas[2]]
    optimum = solved(cp.Problem(cp.Minimize(cp.mixed_norm(B, 2, 1)), feasible))
    assert path.objectives[2] == pytest.approx(optimum, rel=1e-6)
    with pytest.raises(ll.InfeasibleError, match="positive ridge"):
        problem.solve(0.01)


@every_problem
@pytest.mark.parametrize("penalty", ["l1", hidden_l1])
def test_moments_pose_the_samples_problem(Problem, penalty):
    R, delta = plain_cvxpy.class_moments(X, Y)
    moments = ll.Moments(R.T @ R, delta, DATA.proportions)
    alpha = Problem(DATA).grid(3)[1]
    expected, found = Problem(DATA).solve(alpha), Problem(moments, penalty).solve(alpha)
    assert found.objective == pytest.approx(expected.objective, rel=1e-11)
    assert_allclose(found.coef, expected.coef, atol=1e-10)


def test_a_population_is_data():
    model = ll.models.tian_feng_1(30)
    assert_allclose(ll.LassoProblem(model).solve(0).coef, model.beta_tilde, atol=1e-12)
    assert_allclose(ll.DantzigProblem(model).solve(0).coef, model.beta, atol=1e-12)


@every_problem
def test_a_problem_is_frozen(Problem):
    level, weights = cp.Parameter(nonneg=True, value=1.0), np.ones(P)
    problem = Problem(DATA, lambda b: level * weights @ cp.maximum(b, -b))
    level.value, weights[:3] = 5.0, 9
    alpha = Problem(DATA).grid(3)[1]
    expected = Problem(DATA).solve(alpha).objective
    assert problem.solve(alpha).objective == pytest.approx(expected, rel=1e-12)
    assert solved(problem.to_cvxpy(alpha)[0]) == pytest.approx(expected, rel=1e-6)
    with pytest.raises(FrozenInstanceError):
        problem.constraints = None


@every_problem
def test_a_solved_problem_can_be_copied(Problem):
    problem = Problem(DATA, hidden_l1)
    coef = problem.solve(1.5).coef
    for twin in copy.deepcopy(problem), pickle.loads(pickle.dumps(problem)):
        assert twin.solve(1.5).coef.tolist() == coef.tolist()


@pytest.mark.parametrize("method", ["solve", "path", "to_cvxpy", "objective"])
def test_an_edit_of_the_data_is_noticed(method):
    edited = X.copy()
    problem = ll.LassoProblem(ll.Sample(edited, Y), hidden_l1)
    problem.solve(0.3)
    edited[5, 7] += 1e-9
    with pytest.raises(ValueError, match="changed in place"):
        getattr(problem, method)(*[np.zeros(P)] * (method == "objective"), 0.3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty": lambda b: np.r_[np.nan, np.ones(P - 1)] @ cp.abs(b)}, "NaN"),
        ({"penalty": lambda b: cp.Parameter(nonneg=True) * cp.norm1(b)}, "no value"),
        ({"constraints": lambda b: [b <= cp.Variable(P, integer=True)]}, "integer"),
        ({"constraints": lambda b: [cp.sum(b) == np.inf]}, "infinity"),
        ({"penalty": lambda b: (cp.norm1(b), [cp.norm2(b) >= 1])}, "not convex"),
    ],
)
def test_a_bad_declaration_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        ll.LassoProblem(DATA, **options).solve(0.3)


def test_a_declaration_too_large_to_compile_is_refused_with_the_alternative():
    data = ll.Sample(*shifted(20, 3000, classes=3))
    slopes = np.linspace(2, 1, 3000)
    for penalty in cp.sigma_max, lambda B: cp.dotsort(cp.norm(B, 2, axis=1), slopes):
        with pytest.raises(ll.LimitError, match="dual_norm"):
            ll.LassoProblem(data, penalty).solve(0.1)


def test_a_point_outside_an_atoms_domain_is_infeasible():
    problem = ll.LassoProblem(DATA, lambda b: cp.norm1(b) + cp.inv_pos(b[0]) / 10)
    best = problem.solve(0.3)
    assert best.coef[0] > 0
    flipped = best.coef * np.where(np.arange(P), 1, -1)
    assert problem.certify(flipped, 0.3).gap == np.inf


@pytest.mark.parametrize(
    "constraint",
    [
        lambda b: cp.SOC(cp.Constant(0.1), b[:3]),
        lambda b: cp.ExpCone(b[0], cp.Constant(1), cp.Constant(1.05)),
        lambda b: cp.PowCone3D(cp.Constant(0.1), cp.Constant(0.1), b[0], 0.3),
        lambda b: cp.bmat([[0.1, b[0]], [b[0], 0.1]]) >> 0,
        lambda b: cp.NonNeg(0.1 - b[0]),
    ],
)
def test_every_kind_of_constraint_is_checked(constraint):
    free = ll.LassoProblem(DATA).solve(0.3)
    problem = ll.LassoProblem(DATA, constraints=lambda b: [constraint(b)])
    best = problem.solve(0.3)
    assert best.objective == pytest.approx(solved(problem.to_cvxpy(0.3)[0]), rel=1e-6)
    assert problem.violation(best.coef, 0.3) < 1e-12
    assert problem.violation(free.coef, 0.3) > 0.01
    assert problem.certify(free.coef, 0.3).gap == np.inf


def test_a_huge_candidate_gets_no_more_room_in_a_constraint():
    twice = ll.Sample(np.c_[X, X[:, -1]], Y)
    weights = np.r_[np.ones(P - 1), 0, 0]
    problem = ll.DantzigProblem(twice, lambda b: weights @ cp.maximum(b, -b))
    coef = problem.solve(1.5).coef
    coef[-2:] += 1e11, -1e11 + 5  # the objective stays optimal
    assert problem.violation(coef, 1.5) < 1e-9
    assert not problem.certify(coef, 1.5).ok


def test_indicators_and_partial_minimisations_are_read():
    def envelope(b):
        near = cp.Variable(P)
        inner = cp.Problem(cp.Minimize(cp.norm1(near) + 5 * cp.sum_squares(b - near)))
        smooth = cp.transforms.partial_optimize.partial_optimize(inner, [near])
        return smooth + cp.transforms.indicator([b[0] <= 0.01])

    def plain(b):
        return 5 * cp.sum(cp.huber(b, 0.1))

    expected, _ = plain_cvxpy.lasso(X, Y, 0.3, plain, lambda b: [b[0] <= 0.01])
    found = ll.LassoProblem(DATA, envelope).solve(0.3)
    assert found.objective == pytest.approx(expected, rel=1e-8)


def test_a_euclidean_norm_makes_a_small_program(monkeypatch):
    tall, wide = ll.Sample(*shifted(1500, 8)), ll.Sample(*shifted(20, 300))
    problems = [
        ll.LassoProblem(tall, loss=cp.norm2),
        ll.DantzigProblem(
            wide, ridge=0.3, norm=lambda r: cp.norm2(r / wide.deviations)
        ),
    ]
    for problem in problems:
        alpha = 0.8 * problem.alpha_max
        optimum = solved(problem.to_cvxpy(alpha)[0])
        with monkeypatch.context() as patch:
            patch.setattr(ll.limits, "conic_entries", 5000)
            assert problem.solve(alpha).objective == pytest.approx(optimum, rel=1e-6)


def test_tall_data_makes_a_small_program(monkeypatch):
    data = ll.Sample(*shifted(5000, 12))
    monkeypatch.setattr(ll.limits, "conic_entries", 1000)
    found = ll.LassoProblem(data, hidden_l1).solve(0.01)
    assert_allclose(found.coef, ll.LassoProblem(data).solve(0.01).coef, atol=1e-13)


@every_problem
def test_suboptimality_is_the_true_gap(Problem):
    problem = Problem(DATA)
    alpha = problem.grid(3)[1]
    coefs = problem.path([alpha, alpha * 0.999, alpha * 0.9]).coefs
    true = [problem.certify(coef, alpha, exact=True).gap for coef in coefs.toarray()]
    found = problem.suboptimality(coefs, alpha)
    assert_allclose(found, np.array(true, float), rtol=0.5, atol=1e-14)
    assert found[0] < found[1] < found[2]


def test_a_follower_goes_on_from_where_it_was():
    for problem in ll.LassoProblem(DATA), ll.DantzigProblem(DATA, ridge=0.1):
        alphas, follow = problem.grid(10), problem.follower()
        parts = [follow(part).objectives for part in np.split(alphas, 2)]
        assert_allclose(np.concatenate(parts), problem.path(alphas).objectives)
    with pytest.raises(ValueError, match="descending"):
        follow([0.5, 1])


def test_a_slack_cone_does_not_hide_the_breach_of_another():
    def balls(b):
        return [cp.SOC(np.array([1, 1e12]), cp.reshape(b[:4], (2, 2), order="F"))]

    coef = 2.0 * (np.arange(P) == 0)
    assert ll.LassoProblem(DATA, constraints=balls).violation(coef, 1) > 0.3


def test_the_edge_of_a_domain_gives_no_extra_room():
    problem = ll.LassoProblem(
        DATA, constraints=lambda b: [cp.sqrt(b[0] - b[1]) >= 1e-3]
    )
    assert problem.violation(np.ones(P), 1) > 1e-4


def test_a_loss_of_labels_and_fitted_values_is_not_taken_for_one_with_weights():
    with pytest.raises(TypeError, match=r"'fitted'.*loss\(r, w\)"):
        ll.LassoProblem(DATA, loss=lambda y, fitted: cp.sum_squares(y - fitted))
    renamed = ll.LassoProblem(DATA, loss=lambda e, shares: weighted_error(e, shares))
    expected = ll.LassoProblem(DATA, loss=total_error).solve(0.4).objective
    assert renamed.solve(0.4).objective == pytest.approx(expected)


@pytest.mark.parametrize("option", [{"tol": 1e-50}, {"exact": True}])
def test_more_digits_of_a_concave_problem_are_refused_by_name(option):
    with pytest.raises(ValueError, match=f"not convex.*Leave out {next(iter(option))}"):
        ll.LassoProblem(DATA, "scad").solve(0.2, **option)


def test_a_size_is_not_a_list_of_groups():
    with pytest.raises(TypeError, match="label each feature"):
        ll.GroupLasso(5)
