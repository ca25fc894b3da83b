"""check_solver on paths, on declared problems, and on the user's own data."""

import pickle
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import lassolda as ll
from lassolda.testing import check_solver, reference_cases, strategies
from lassolda.testing._uniqueness import radius

PATHS = {case.name: case for case in reference_cases("lasso", path=True)}


def some(problem, *names, **options):
    cases = reference_cases(problem, **options)
    return [case for case in cases if case.name.split("/", 1)[1] in names]


def solver_of(pose):
    return lambda X, y, alpha: pose(ll.Sample(X, y)).solve(alpha).coef


def path(X, y, alphas):
    return ll.LassoProblem(ll.Sample(X, y)).path(alphas).coefs


def within(kept, X, y, alpha):
    problem = ll.LassoProblem(ll.Sample(X, y), ll.L1(np.where(kept, 1, np.inf)))
    return problem.solve(alpha).coef


def strong_rule(X, y, alphas):
    """Exact on the features that the sequential strong rule keeps."""
    centred, rows = X - X.mean(axis=0), [np.zeros(X.shape[1])]
    for alpha, previous in zip(alphas, [alphas[0], *alphas], strict=False):
        gradient = np.abs(centred.T @ (y - y.mean() - centred @ rows[-1])) / len(y)
        rows.append(within(gradient >= 2 * alpha - previous - 1e-9, X, y, alpha))
    return rows[1:]


def groups(data):
    return ll.LassoProblem(data, ll.GroupLasso(np.arange(37) // 5))


class TestPaths:
    @pytest.mark.parametrize("problem", ["lasso", "group"])
    def test_the_library_passes(self, problem):
        pose = reference_cases(problem)[0].pose
        report = check_solver(
            lambda X, y, alphas: pose(ll.Sample(X, y)).path(alphas).coefs,
            problem,
            path=True,
        )
        assert report.passed, report
        assert not report.skipped

    @pytest.mark.parametrize("problem", ["lasso", "group"])
    def test_a_feature_leaves_and_returns(self, problem):
        (case,) = some(problem, "decoy/fine", path=True)
        used = case.posed.path(case.alphas).coefs.toarray() != 0
        assert np.abs(np.diff(used.astype(int), axis=0)).sum(axis=0).max() >= 3

    def test_supports_reach_hundreds_and_alphas_descend(self):
        deep = PATHS["lasso-path/crowded/deep"]
        assert deep.posed.path(deep.alphas).sizes[-1] > 200
        assert all((np.diff(case.alphas) < 0).all() for case in PATHS.values())

    def test_the_unchecked_strong_rule_is_caught_named_and_shrunk(self):
        cases = some("lasso", "plain", "suppressors", "suppressors/medium", path=True)
        report = check_solver(strong_rule, path=True, cases=cases)
        assert report["lasso-path/plain"].smallest is None
        assert report["lasso-path/plain"]
        assert "screened out" in report.diagnosis

        failure = report["lasso-path/suppressors"]
        feature = int(failure.detail.split("feature ")[1].split()[0])
        assert feature % 20 >= 16  # one of those that cancel noise
        small = failure.smallest
        assert small.X.size <= 64 * 60 / 20
        assert small.check(path(*small.args))
        assert small.check(strong_rule(*small.args)).cause == failure.cause
        assert pickle.loads(pickle.dumps(report)).diagnosis == report.diagnosis

    @pytest.mark.parametrize(
        ("spoil", "detail"),
        [
            (lambda rows: rows.T, "transpose it"),
            (lambda rows: rows[:-1], "shape (7, 12), not (8, 12)"),
            (lambda rows: rows[::-1], "the optimum at alphas[7]"),
            (lambda rows: rows[[0, 1, 2, 2, 4, 5, 6, 7]], "1 of 8 alphas, first at"),
            (lambda rows: rows[[0, 1, 2, 2, 4, 5, 6, 7]], "repeats the answer"),
        ],
    )
    def test_misplaced_rows_are_named(self, spoil, detail):
        case = PATHS["lasso-path/plain"]
        check = case.check(spoil(path(*case.args).toarray()))
        assert not check
        assert detail in check.detail
        assert case.check(path(**check.example))


def test_a_cap_on_the_support_is_named():
    def capped(X, y, alpha):
        coef = within(np.ones(X.shape[1], dtype=bool), X, y, alpha)
        coef[np.argsort(-np.abs(coef))[50:]] = 0
        return coef

    assert "more than 50 features" in check_solver(capped).diagnosis


def test_an_interrupt_names_its_case():
    def endless(X, y, alpha):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt, match="lasso/by-hand"):
        check_solver(endless)


class TestDeclared:
    def test_a_problem_for_one_width_gets_every_case_at_that_width(self):
        assert {case.X.shape[1] for case in reference_cases(groups)} == {37}
        report = check_solver(solver_of(groups), groups)
        assert report.passed, report
        assert len(report.checks) == len(reference_cases("lasso"))
        halved = check_solver(lambda X, y, a: solver_of(groups)(X, y, a / 2), groups)
        assert halved.diagnosis == "α is divided by 2"

    def test_several_classes(self):
        def solver(X, y, alphas):
            assert set(y) == {0, 1, 2, 3}
            return path(X, y, alphas)

        cases = some("lasso", "by-hand", "plain", "wide", path=True, n_classes=4)
        assert check_solver(solver, path=True, cases=cases).passed
        rows = solver(*cases[1].args).toarray().reshape(8, 12, 3)
        assert cases[1].check(rows)
        assert not cases[1].check(rows[:, :, ::-1])

    def test_constraints_must_hold(self):
        def pose(data):
            return ll.LassoProblem(data, constraints=lambda b: [cp.sum(b) == 0])

        (case,) = some(pose, "plain")
        coef = solver_of(pose)(*case.args)
        assert case.check(coef)
        free = solver_of(ll.LassoProblem)(*case.args)
        assert "breaks the constraint" in case.check(free).detail
        assert "objective is off" in case.check(0.9 * coef).detail

    def test_any_stationary_point_of_a_concave_penalty_passes(self):
        def pose(data):
            return ll.LassoProblem(data, ll.MCP())

        (case,) = some(pose, "plain")
        assert case.check(solver_of(pose)(*case.args))
        assert not case.check(solver_of(ll.LassoProblem)(*case.args))

    def test_coefficients_are_judged_only_where_they_are_unique(self):
        def pose(data):
            return ll.LassoProblem(data, lambda b: cp.norm1(b))

        twice, once = some(pose, "duplicates", "plain")
        halves = solver_of(ll.LassoProblem)(*twice.args).reshape(2, -1).sum(axis=0)
        for share in (0, 0.3, 1):
            check = twice.check(np.r_[share * halves, (1 - share) * halves])
            assert (check.passed, check.coef_error) == (True, None)
        moved = solver_of(ll.LassoProblem)(*once.args) * 1.001
        assert "coefficient" in once.check(moved, tol=1).detail

    def test_a_case_that_cannot_be_posed_is_listed_and_not_passed(self):
        def pose(data):
            if not data.deviations.all():
                raise ValueError("a column is constant")
            return ll.LassoProblem(data)

        report = check_solver(solver_of(ll.LassoProblem), pose)
        assert report.skipped == {"declared/constant": "a column is constant"}
        assert "Left out" in repr(report)
        assert "declared/constant" not in [check.name for check in report.checks]

    @pytest.mark.parametrize(
        ("options", "error", "message"),
        [
            ({"problem": lambda data: data}, TypeError, "returns a problem"),
            ({"problem": "greedy", "path": True}, ValueError, "has no alphas"),
            ({"data": np.eye(4)}, TypeError, "data must be a Sample"),
            ({"n_classes": 1}, ValueError, "n_classes"),
            ({"cases": PATHS.values()}, ValueError, "same problem and path"),
            ({"cases": [], "n_features": 3}, ValueError, "to reference_cases"),
            (
                {"data": ll.Sample(np.eye(4), [0, 0, 1, 1], [1, 2, 1, 1])},
                ValueError,
                "sample weights",
            ),
        ],
    )
    def test_bad_arguments(self, options, error, message):
        with pytest.raises(error, match=message):
            check_solver(path, **options)


class TestOwnData:
    X = np.random.default_rng(0).poisson(0.7, (30, 90)).astype(float)
    y = np.tile(["ill", "well"], 15)

    @pytest.mark.parametrize("held", [np.array, sparse.csr_array, pd.DataFrame])
    def test_it_reaches_the_solver_whole(self, held):
        case = reference_cases("lasso", data=(held(self.X), self.y), path=True)[-1]
        X, y, alphas = case.args
        assert np.array_equal(sparse.csr_array(X).toarray(), self.X)
        assert np.array_equal(y, np.tile([-1, 1], 15))
        assert case.check(path(X, y, alphas))
        assert not case.check(path(X, y, alphas * 1.01))

    def test_a_penalty_may_name_its_columns(self):
        frame = pd.DataFrame(self.X[:, :7]).add_prefix("gene")
        cases = reference_cases(
            lambda data: ll.LassoProblem(data, ll.L1({"gene3": np.inf})),
            data=(frame, self.y),
        )
        for case in cases[-4:]:
            assert case.check(within(np.arange(7) != 3, *case.args))


@settings(max_examples=150)
@given(strategies.problems("lasso"), st.sampled_from([0, 1e-9, 1e-3, 0.3]), st.data())
def test_the_radius_holds_around_any_candidate(arguments, noise, data):
    X, y, alpha = arguments
    problem = ll.LassoProblem(ll.Sample(X, y))
    best = problem.solve(alpha, exact=True)
    moves = data.draw(st.lists(st.integers(-1, 1), min_size=8, max_size=8))
    coef = best.coef + noise * np.array(moves[: X.shape[1]])
    gap = float(Fraction(problem.objective(coef, alpha)) - best.objective)
    bounds = radius(problem, alpha, coef, max(gap, 0), True)
    if bounds is not None:
        assert best.unique
        assert (problem.data.deviations * np.abs(coef - best.coef) <= bounds).all()
        assert not best.coef[bounds == 0].any()


@pytest.mark.parametrize("problem", ["group", "fused", "slope"])
def test_fifty_digits_decide_what_floats_cannot(problem):
    (case,) = some(problem, "collinear-6")
    assert case.optima[0].quick.radius.max() > 1e-4
    best = case.reference
    assert 0 <= best.objective - best.lower_bound < 1e-50
    assert case.check(best.coef, coef_tol=1e-9)
    # Weight moves to a nearly equal column, which the objective hardly notices.
    j, moved = np.abs(best.coef).argmax(), best.coef.copy()
    moved[[j, (j + 6) % 12]] += [-1e-3, 1e-3]
    assert "coefficient" in case.check(moved, tol=1).detail


@pytest.mark.parametrize("problem", ["group", "sparse-group", "slope"])
def test_screening_keeps_every_feature_of_the_optimum(problem):
    cases = some(problem, "wide", "very-wide", "genotypes", "suppressors", "plain")
    rng, proved = np.random.default_rng(0), 0
    for case in cases:
        alpha = 0.6 * case.posed.alpha_max
        best = case.posed.solve(alpha)
        for noise in (1e-6, 1e-3, 1e-2):
            coef = best.coef * (1 + noise * rng.standard_normal(len(best.coef)))
            coef[np.abs(best.coef) < noise] = 0
            gap = case.posed.objective(coef, alpha) - best.lower_bound
            bounds = radius(case.posed, alpha, coef, gap, True)
            if bounds is not None:
                proved += case.X.shape[1] > len(case.y)
                errors = case.sample.deviations * np.abs(coef - best.coef)
                assert (errors <= bounds).all()
    assert proved


def test_an_infeasible_path_is_answered_by_none():
    (case,) = some(ll.RoadProblem, "equal-means", path=True)
    assert case.check(None)
    assert not case.check(np.ones((len(case.alphas), 6)))


def test_dantzig_is_graded_on_three_classes():
    names = [f"dantzig/{name}" for name in ("plain", "tall", "duplicates")]
    every = ll.testing.reference_cases("dantzig", n_classes=3)
    cases = [case for case in every if case.name in names]

    def report(factor):
        def solver(X, y, alpha):
            return ll.DantzigProblem(ll.Sample(X, y)).solve(factor * alpha).coef

        return ll.testing.check_solver(solver, "dantzig", cases=cases)

    right, wrong = report(1), report(1.3)
    assert [check.name for check in right.checks if check] == [c.name for c in cases]
    assert len(wrong.failures) == len(names)
