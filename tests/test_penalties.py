"""Built-in and users' penalties, against the whole problem in plain CVXPY."""

from contextlib import nullcontext, suppress

import cvxpy as cp
import numpy as np
import plain_cvxpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer
from synthetic import shifted

import lassolda as ll

P = 150
X, Y = shifted(30, P)
DATA = ll.Sample(X, Y)
WEIGHTS = np.r_[0, 0, np.linspace(0.5, 2, P - 2)]
WINDOWS = np.arange(0, P - 5, 3)[:, None] + np.arange(6)
EDGES = np.c_[np.arange(P - 7), np.arange(7, P)]


def group_norms(b, size=5):
    return cp.sum(cp.norm(cp.reshape(b, (-1, size), order="C"), 2, axis=1))


def overlapping(b):
    return cp.sum(cp.norm(b[WINDOWS], 2, axis=1))


def latent(b):
    part = cp.Variable(P)
    return cp.norm1(b - part) + 1.5 * group_norms(part)


def soft(v, step):
    return np.sign(v) * np.maximum(np.abs(v) - step, 0)


BUILT_IN = {
    "weighted": (ll.L1(WEIGHTS), lambda b: WEIGHTS @ cp.abs(b)),
    "elastic net": (
        ll.ElasticNet(0.3),
        lambda b: 0.3 * cp.norm1(b) + 0.35 * cp.sum_squares(b),
    ),
    "pure ridge": (ll.ElasticNet(0), lambda b: cp.sum_squares(b) / 2),
    "groups": (
        ll.GroupLasso([f"g{j // 5}" for j in range(P)]),
        lambda b: 5**0.5 * group_norms(b),
    ),
    "sparse groups": (
        ll.GroupLasso(np.arange(P).reshape(-1, 5), l1_ratio=0.4),
        lambda b: 0.6 * 5**0.5 * group_norms(b) + 0.4 * cp.norm1(b),
    ),
    "listed groups": (ll.GroupLasso(WINDOWS), lambda b: 6**0.5 * overlapping(b)),
    "chain": (ll.FusedLasso(0.6), lambda b: 0.6 * cp.norm1(b) + 0.4 * cp.tv(b)),
    "graph": (
        ll.FusedLasso(0.5, EDGES),
        lambda b: (cp.norm1(b) + cp.norm1(b[7:] - b[:-7])) / 2,
    ),
}
WRITTEN = {
    "overlapping": overlapping,
    "latent": latent,
    "top-k": lambda b: cp.sum_largest(cp.abs(b), 5) + cp.norm1(b) / 2,
    "berhu": lambda b: cp.norm1(b) + 10 * cp.sum_squares(cp.pos(cp.abs(b) - 0.05)),
    "exclusive": lambda b: cp.sum_squares(
        cp.sum(cp.abs(b).reshape((10, -1), "C"), axis=1)
    ),
    "softplus": lambda b: cp.norm1(b) + cp.sum(cp.logistic(b) - b / 2 - np.log(2)),
    "ridge": cp.sum_squares,
    "variation": cp.tv,
    "towards a guess": lambda b: cp.norm1(b - 0.1 * (np.arange(P) % 50 == 7)),
}
CONSTRAINTS = {
    "signs": lambda b: [b >= 0],
    "zero sum": lambda b: [cp.sum(b) == 0],
    "forced": lambda b: [b[-1] >= 0.1, cp.norm_inf(b) <= 0.2],
    "spread": lambda b: [cp.sum(b) == 1, b <= 0.02],
}
CASES = (
    {name: (*pair, None) for name, pair in BUILT_IN.items()}
    | {name: (function, function, None) for name, function in WRITTEN.items()}
    | {name: ("l1", cp.norm1, function) for name, function in CONSTRAINTS.items()}
)
every_case = pytest.mark.parametrize("name", CASES)


@every_case
def test_lasso_matches_the_whole_problem(name):
    penalty, definition, constraints = CASES[name]
    problem = ll.LassoProblem(DATA, penalty, constraints)
    path = problem.path(problem.grid(3, 0.1)[1:])
    assert path.sizes.min() > 0
    for i, alpha in enumerate(path.alphas):
        objective, coef = plain_cvxpy.lasso(X, Y, alpha, definition, constraints)
        assert path.objectives[i] == pytest.approx(objective, rel=1e-7)
        assert_allclose(path.coef(i), coef, atol=1e-4)
        assert not path.coef(i)[np.abs(coef) < 1e-10].any()


@every_case
def test_perturbed_solutions_are_rejected(name):
    penalty, _, constraints = CASES[name]
    problem = ll.LassoProblem(DATA, penalty, constraints)
    alpha = problem.grid(3, 0.1)[1]
    coef = problem.solve(alpha, "CLARABEL").coef
    assert problem.certify(coef, alpha).ok
    for j in np.abs(coef).argmax(), np.abs(coef).argmin():
        assert not problem.certify(coef + 1e-3 * (np.arange(P) == j), alpha).ok


@every_case
def test_dantzig_matches_the_whole_problem(name):
    penalty, definition, constraints = CASES[name]
    problem = ll.DantzigProblem(DATA, penalty, constraints, ridge=0.1)
    alpha = (0.9 if constraints else 0.6) * np.abs(DATA.delta).max()
    objective, _ = plain_cvxpy.dantzig(X, Y, alpha, definition, constraints, 0.1)
    solution = problem.solve(alpha)
    assert solution.objective == pytest.approx(objective, rel=1e-7)
    assert problem.certify(solution.coef, alpha).ok
    assert not problem.certify(solution.coef * 1.01, alpha).ok


@every_case
def test_alpha_max_is_where_the_solution_leaves_zero(name):
    penalty, _, constraints = CASES[name]
    problem = ll.LassoProblem(DATA, penalty, constraints)
    never_zero = ["ridge", "exclusive", "variation", "towards", "forced", "spread"]
    if any(word in name for word in never_zero):
        assert problem.alpha_max == np.inf
        return
    penalised = slice(2 if name == "weighted" else 0, None)
    assert not problem.solve(problem.alpha_max).coef[penalised].any()
    assert problem.solve(problem.alpha_max * 0.999).coef[penalised].any()


@pytest.mark.parametrize("name", ["overlapping", "top-k", "signs", "groups", "chain"])
@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_norms_do_not_depend_on_the_unit(name, unit):
    penalty, _, constraints = CASES[name]
    plain = ll.LassoProblem(DATA, penalty, constraints)
    scaled = ll.LassoProblem(ll.Sample(X * unit, Y), penalty, constraints)
    assert scaled.alpha_max == pytest.approx(plain.alpha_max * unit, rel=1e-6)
    alpha = 0.3 * plain.alpha_max
    expected, found = plain.solve(alpha), scaled.solve(alpha * unit)
    assert_array_equal(found.support, expected.support)
    assert_allclose(found.coef * unit, expected.coef, atol=1e-7)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
@pytest.mark.parametrize("share", [2, 0.3])
@pytest.mark.parametrize(
    "constraints",
    [
        lambda b, one=1: [cp.sum(b) == one],
        lambda b, one=1: [b[13] >= one / 5],
        lambda b, one=1: [cp.norm2(b) <= one],
    ],
    ids=["sum", "forced", "ball"],
)
def test_constraints_on_a_scale_far_from_the_datas(constraints, share, unit):
    problem = ll.LassoProblem(ll.Sample(X * unit, Y), constraints=constraints)
    alpha = share * ll.LassoProblem(DATA).alpha_max
    coef = problem.solve(alpha * unit).coef
    (constraint,) = constraints(cp.Constant(coef))
    assert constraint.violation() <= 1e-6 + 1e-9 * np.abs(coef).max()

    # The same problem, in a variable of order one and with no constant in the fit.
    size = max(np.abs(coef).max(), 1) * unit
    z, centred = cp.Variable(P), (X - X.mean(axis=0)) / np.sqrt(len(X))
    gain = DATA.correlations[:, 0] @ z - alpha * cp.norm1(z)
    objective = (size * cp.sum_squares(centred @ z) / 2 - gain) / max(size, 1)
    best = cp.Problem(cp.Minimize(objective), constraints(z, unit / size))
    best.solve("CLARABEL")
    z.value = coef * unit / size
    assert objective.value <= best.value + 1e-7
    assert problem.certify(0 * coef, alpha * unit).ok == (not coef.any())


@pytest.mark.parametrize("name", ["top-k", "chain", "overlapping"])
@pytest.mark.parametrize("decades", [6, 9, 12])
def test_coupled_columns_in_mixed_units_are_right_or_refused(name, decades):
    penalty, definition, _ = CASES[name]
    mixed = X * 10 ** (decades * np.random.default_rng(0).uniform(-1, 0, P))
    data = ll.Sample(mixed, Y)
    alpha = ll.LassoProblem(data).alpha_max / 10
    objective, _ = plain_cvxpy.lasso(mixed, Y, alpha, definition)
    with suppress(ll.SolverError) if decades > 6 else nullcontext():
        found = ll.LassoProblem(data, penalty).solve(alpha)
        assert found.objective <= objective * (1 + 1e-7)


@pytest.mark.parametrize(
    ("penalty", "dual_norm"),
    [
        (lambda b: cp.pnorm(b, 1.5), lambda g: np.linalg.norm(g, 3)),
        (
            lambda b: cp.log_sum_exp(cp.abs(b)) + cp.norm1(b),
            lambda g: np.abs(g).max() / (1 + 1 / len(g)),
        ),
    ],
)
def test_alpha_max_on_power_and_exponential_cones(penalty, dual_norm):
    data = ll.Sample(*load_breast_cancer(return_X_y=True))
    problem = ll.LassoProblem(data, penalty)
    assert 0.999999 < problem.alpha_max / dual_norm(data.correlations[:, 0]) < 1.011
    assert (problem.path(3).sizes > 0).tolist() == [False, True, True]


@pytest.mark.parametrize("solver", ["auto", *plain_cvxpy.SOLVERS])
@pytest.mark.parametrize("constraints", [None, CONSTRAINTS["zero sum"]])
def test_an_infinite_weight_is_a_dropped_column(solver, constraints):
    weights = np.r_[np.inf, np.ones(P - 1)]
    problem = ll.LassoProblem(DATA, ll.L1(weights), constraints)
    dropped = ll.LassoProblem(ll.Sample(X[:, 1:], Y), constraints=constraints)
    assert problem.alpha_max == pytest.approx(dropped.alpha_max, rel=1e-6)
    expected = np.r_[0, dropped.solve(0.2).coef]
    assert_allclose(problem.solve(0.2, solver).coef, expected, atol=1e-5)
    assert not problem.certify(expected + 1e-3 * np.isinf(weights), 0.2).ok


def test_dantzig_alpha_max_with_free_features():
    problem = ll.DantzigProblem(DATA, ll.L1(WEIGHTS))
    assert problem.alpha_max < np.abs(DATA.delta).max()
    assert not problem.solve(problem.alpha_max * (1 + 1e-9)).coef[2:].any()
    assert problem.solve(problem.alpha_max * 0.999).coef[2:].any()


@pytest.mark.parametrize(
    ("penalty", "slope"),
    [
        (ll.SCAD(), lambda t, a: np.minimum(a, np.maximum(3.7 * a - t, 0) / 2.7)),
        (ll.MCP(), lambda t, a: np.maximum(a - t / 3, 0)),
    ],
)
@pytest.mark.parametrize(
    ("solver", "classes"), [("auto", 2), ("CLARABEL", 2), ("auto", 3)]
)
def test_concave_penalties_reach_a_stationary_point(penalty, slope, solver, classes):
    X, y = shifted(60, 80, classes)
    data = ll.Sample(X, y)
    problem, alpha = ll.LassoProblem(data, penalty), 0.09
    solution = problem.solve(alpha, solver)
    B, centred = solution.coef.reshape(80, -1), X - X.mean(axis=0)
    residual, sizes = data.Y - centred @ B, np.linalg.norm(B, axis=1)
    gradient, used = centred.T @ residual / 60, solution.support
    expected = (slope(sizes[used], alpha) / sizes[used])[:, None] * B[used]
    assert sizes.max() > 2 * alpha
    assert_allclose(gradient[used], expected, atol=1e-8)
    assert np.linalg.norm(gradient, axis=1).max() <= alpha + 1e-8
    grids = np.linspace(0, sizes, 20_001)
    cost = np.trapezoid(slope(grids, alpha), grids, axis=0).sum()
    assert solution.objective == pytest.approx((residual**2).sum() / 120 + cost)
    assert (solution.certificate.gap, solution.certificate.method) == (
        None,
        "stationarity",
    )
    assert not problem.certify(ll.LassoProblem(data).solve(alpha).coef, alpha).ok


def test_a_concave_dantzig_solution_solves_its_own_tangent():
    alpha, penalty = 0.8, ll.MCP()
    coef = ll.DantzigProblem(DATA, penalty, ridge=0.1).solve(alpha).coef
    weights = np.maximum(1 - np.abs(coef) / (3 * alpha), 0)
    tangent, _ = plain_cvxpy.dantzig(
        X, Y, alpha, lambda b: weights @ cp.abs(b), ridge=0.1
    )
    assert weights @ np.abs(coef) == pytest.approx(tangent, rel=1e-7)


@pytest.mark.parametrize("factor", [1.05, np.nan])
def test_a_wrong_prox_is_named(factor):
    penalty = ll.Penalty(cp.norm1, prox=lambda v, step: soft(v, factor * step))
    with pytest.raises(ValueError, match="prox is wrong"):
        ll.LassoProblem(DATA, penalty)
    assert ll.LassoProblem(DATA, ll.Penalty(cp.norm1, soft)).solve(0.2).certificate.ok


@pytest.mark.parametrize(
    ("penalty", "definition"),
    [
        ("l1", lambda B: cp.sum(cp.norm(B, 2, axis=1))),
        (lambda B: cp.mixed_norm(B, 2, 1) + cp.sum_squares(B),) * 2,
        (lambda B: cp.mixed_norm(B, 2, 1) + cp.normNuc(B),) * 2,
    ],
)
@pytest.mark.parametrize("solver", ["auto", "CLARABEL"])
def test_several_classes(penalty, definition, solver):
    X, y = shifted(40, 24, classes=4)
    objective, B = plain_cvxpy.lasso(X, y, 0.12, definition)
    for labels in y, np.array([2, 0, 3, 1])[y]:
        solution = ll.LassoProblem(ll.Sample(X, labels), penalty).solve(0.12, solver)
        assert 0 < len(solution.support) < 24
        assert solution.objective == pytest.approx(objective, rel=1e-7)
        assert_allclose(solution.coef @ solution.coef.T, B @ B.T, atol=1e-5)


@pytest.mark.parametrize("Problem", [ll.LassoProblem, ll.DantzigProblem])
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        (
            {"penalty": lambda b: -cp.norm1(b)},
            ValueError,
            r"norm1\(b\)+ is not convex",
        ),
        ({"penalty": cp.abs}, ValueError, r"abs\(b\) is not a scalar"),
        ({"penalty": lambda b: 1.0}, TypeError, "not a CVXPY expression"),
        ({"penalty": "lasso"}, ValueError, "No penalty is called 'lasso'"),
        ({"penalty": ll.L1}, TypeError, r"such as L1\(\)"),
        ({"penalty": ll.L1([1, 2])}, ValueError, "2 weights for 150 features"),
        ({"penalty": ll.GroupLasso([[0, P]])}, ValueError, "column 150"),
        ({"constraints": lambda b: [cp.norm1(b) == 1]}, ValueError, "not convex"),
        ({"constraints": lambda b: [True]}, TypeError, "not a CVXPY constraint"),
        ({"constraints": [1]}, TypeError, "must be a function"),
    ],
)
def test_faulty_declarations_are_refused_at_once(Problem, options, error, message):
    with pytest.raises(error, match=message):
        Problem(DATA, **options)


def test_conflicting_constraints():
    problem = ll.LassoProblem(DATA, constraints=lambda b: [b[-1] >= 1, b[-1] <= 0])
    with pytest.raises(ll.InfeasibleError, match="constraints"):
        problem.solve(0.3)


@pytest.mark.parametrize("name", ["groups", "chain", "signs"])
def test_irrational_optima_are_refused(name):
    penalty, _, constraints = CASES[name]
    with pytest.raises(ValueError, match="no exact route"):
        ll.LassoProblem(DATA, penalty, constraints).solve(0.3, exact=True)


def test_check_penalty_passes_a_right_prox():
    report = ll.testing.check_penalty(cp.norm1, soft)
    assert report.passed
    assert report["symmetric"].detail.startswith("yes")
    assert report["sparse"].detail.startswith("yes")


def test_check_penalty_catches_a_wrong_threshold():
    report = ll.testing.check_penalty(cp.norm1, lambda v, step: soft(v, 1.001 * step))
    assert [check.name for check in report.failures] == ["prox"]
    example = report["prox"].example
    assert_allclose(example["expected"], soft(example["v"], example["step"]), atol=1e-6)


def test_check_penalty_describes_and_refutes():
    report = ll.testing.check_penalty(lambda b: cp.sum_squares(b - 1))
    assert report.passed
    assert report["symmetric"].detail.startswith("no")
    assert report["sparse"].detail.startswith("no")
    (failure,) = ll.testing.check_penalty(lambda b: cp.sum(cp.sqrt(cp.abs(b)))).failures
    u, v = failure.example.values()
    first, second, middle = (np.sqrt(np.abs(x)).sum() for x in (u, v, (u + v) / 2))
    assert middle > (first + second) / 2


def test_check_penalty_takes_a_matrix_for_several_classes():
    def shrink(V, step):
        U, sizes, W = np.linalg.svd(V, full_matrices=False)
        return U * np.maximum(sizes - step, 0) @ W

    assert ll.testing.check_penalty(cp.normNuc, shrink, 5, n_classes=3).passed
    assert not ll.testing.check_penalty(cp.normNuc, soft, 5, n_classes=3).passed
    with pytest.raises(ValueError, match="n_classes"):
        ll.testing.check_penalty(cp.normNuc)


def test_a_tight_ball_shrinks_the_thresholded_gradient():
    problem = ll.LassoProblem(DATA, constraints=lambda b: [cp.norm2(b) <= 1e-7])
    path = problem.path(12)
    for i in range(1, 12):
        expected = soft(DATA.correlations[:, 0], path.alphas[i])
        expected /= np.linalg.norm(expected)
        assert_allclose(path.coef(i) * 1e7, expected, atol=2e-5)


@pytest.mark.parametrize("bound", [1e8, 1e15])
def test_a_distant_bound_changes_nothing(bound):
    path = ll.LassoProblem(DATA, constraints=lambda b: [cp.abs(b) <= bound]).path(4)
    expected = ll.LassoProblem(DATA).path(4)
    assert_allclose(path.coefs.toarray(), expected.coefs.toarray(), atol=1e-6)


@pytest.mark.parametrize(
    "constraints", [lambda b: [cp.abs(b) <= 0.002], lambda b: [b >= 0.1]]
)
def test_dantzigs_grid_stays_where_the_constraints_can_be_met(constraints):
    problem = ll.DantzigProblem(DATA, constraints=constraints, ridge=0.3)
    path = problem.path(4)
    assert len(path) == 4
    assert path.sizes[1:].min() > 0
    with pytest.raises(ll.InfeasibleError, match="larger alpha"):
        problem.solve(path.alphas[-1] - np.ptp(path.alphas) / 5)
