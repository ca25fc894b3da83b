import subprocess
import sys
import warnings
from collections import Counter
from fractions import Fraction

import numpy as np
import oracles
import pytest
from hypothesis import Phase, find, given, settings
from scipy.optimize import linprog
from sklearn.linear_model import Lasso, LassoLars

import lassolda as ll
from lassolda.testing import check_solver, reference_cases, strategies

CASES = {case.name: case for case in reference_cases()}


def small(problem):
    return [case for case in reference_cases(problem) if case.X.size <= 500]


def lasso(X, y, alpha, **options):
    return ll.LassoProblem(ll.Sample(X, y)).solve(alpha, **options).coef


def road(X, y, alpha):
    return ll.RoadProblem(ll.Sample(X, y)).solve(alpha).coef


def dantzig(X, y, alpha, **options):
    return ll.DantzigProblem(ll.Sample(X, y)).solve(alpha, **options).coef


def greedy(X, y, steps):
    return ll.greedy_search(ll.Sample(X, y), max_features=steps).order


def quietly(model, X, y):
    with warnings.catch_warnings(action="ignore"):
        return model.fit(X, y).coef_


class TestCatalogue:
    def test_it_is_broad_and_described(self):
        counts = Counter(case.problem for case in reference_cases())
        assert min(counts[name] for name in ["lasso", "dantzig", "greedy"]) >= 40
        assert len(CASES) == counts.total()
        assert all(case.probes and case.name in repr(case) for case in CASES.values())
        assert max(case.X.shape[1] for case in CASES.values()) >= 2000

    def test_the_worked_examples(self):
        for name, expected in {
            "lasso/by-hand": "41/88 5/352 0",
            "lasso/tied-three": "1/64 -79/256 27/256",
            "lasso/tied-two": "136/287 -221/574 0",
            "dantzig/by-hand": "91/24 7/8 7/6",
            "greedy/by-hand": "7 7/4 7/2",
        }.items():
            assert " ".join(map(str, CASES[name].reference.exact_coef)) == expected

    @pytest.mark.parametrize("case", small("lasso"))
    def test_lasso_references_are_optimal(self, case):
        coef, alpha = case.reference.exact_coef, Fraction(case.alpha)
        correlations = oracles.moments(case.X, case.y).correlations(coef)
        assert np.abs(correlations).max() <= alpha
        assert correlations @ coef == alpha * np.abs(coef).sum()

    @pytest.mark.parametrize("case", small("dantzig"))
    def test_dantzig_references_are_feasible_and_agree_with_highs(self, case):
        m, coef = oracles.moments(case.X, case.y), case.reference.exact_coef
        # HiGHS has absolute tolerances, so it gets a problem of unit size.
        S, delta = m.covariance.astype(float), m.delta.astype(float)
        unit = np.sqrt(S.max())
        rows = np.block([[S, -S], [-S, S]]) / unit**2
        highs = linprog(
            np.ones(len(rows)), rows, (np.r_[delta, -delta] + case.alpha) / unit
        )
        assert highs.success == (coef is not None)
        if highs.success:
            assert np.abs(m.covariance @ coef - m.delta).max() <= Fraction(case.alpha)
            assert case.reference.objective == np.abs(coef).sum()
            assert case.reference.objective * unit == pytest.approx(highs.fun, abs=1e-6)

    @pytest.mark.parametrize("case", small("greedy"))
    def test_greedy_references_follow_the_definition(self, case):
        found = case.reference.order, case.reference.gains, case.reference.stop_reason
        assert found == oracles.greedy(case.X, case.y, steps=case.steps)

    @pytest.mark.parametrize("problem", ["lasso", "dantzig"])
    @pytest.mark.parametrize(
        "name", ["orthogonal/{}-alpha-max", "orthogonal/{}-knot", "plain/{}-knot"]
    )
    def test_the_support_changes_across_a_knot(self, problem, name):
        above, below = (
            CASES[f"{problem}/{name.format(side)}"].reference.exact_coef != 0
            for side in ["above", "below"]
        )
        assert (above != below).any()

    def test_cases_are_infeasible_or_not_unique_where_they_say(self):
        for case in CASES.values():
            assert (case.reference.coef is None) == case.name.endswith("/infeasible")
        for problem in ["lasso", "dantzig"]:
            assert CASES[f"{problem}/duplicates"].reference.unique is False
            assert CASES[f"{problem}/plain"].reference.unique is True

    def test_rounded_references_pass(self):
        for case in CASES.values():
            reference = case.reference
            answer = reference.order if case.problem == "greedy" else reference.coef
            assert case.check(answer, tol=1e-11, coef_tol=0, strict_support=True)


@pytest.mark.parametrize("solver", [lasso, dantzig, greedy])
def test_the_float_routes_pass(solver):
    report = check_solver(solver, solver.__name__, strict_support=True)
    assert report.passed, report
    assert f"passed all {len(reference_cases(solver.__name__))}" in repr(report)


@pytest.mark.parametrize("solver", [lasso, dantzig])
def test_the_cvxpy_route_passes(solver):
    problem = solver.__name__
    report = check_solver(lambda *args: solver(*args, solver="CLARABEL"), problem)
    assert report.passed, report


def test_lars_is_caught_on_ties():
    report = check_solver(lambda X, y, alpha: quietly(LassoLars(alpha), X, y))
    assert not report["lasso/tied-three"]
    assert not report["lasso/tied-two"]
    assert report["lasso/plain"]
    assert report.diagnosis is None
    assert "three tied correlations" in repr(report)
    assert "lasso/tied-three" in report._repr_html_()
    example = report["lasso/tied-three"].example
    assert CASES["lasso/tied-three"].check(lasso(**example))


def test_a_solver_stopped_early_is_caught():
    def descent(sweeps):
        return check_solver(
            lambda X, y, alpha: quietly(Lasso(alpha, max_iter=sweeps, tol=0), X, y),
            cases=[CASES["lasso/plain"], CASES["lasso/correlated"]],
        )

    assert len(descent(2).failures) == 2
    assert "stops early" in descent(5)["lasso/plain"].cause
    assert descent(5000).passed


@pytest.mark.parametrize(
    ("problem", "solver", "cause"),
    [
        ("lasso", lambda X, y, a: lasso(X, y, 2 * a), "α is multiplied by 2"),
        ("lasso", lambda X, y, a: lasso(X, y, a / 2), "α is divided by 2"),
        ("lasso", lambda X, y, a: lasso(X, y, a * len(y)), "α is multiplied by n"),
        ("lasso", lambda X, y, a: lasso(X, y, a / len(y)), "α is divided by n"),
        ("lasso", lambda X, y, a: lasso(X, y, a * 1.3), "α is multiplied by 1.3"),
        ("lasso", lambda X, y, a: lasso(X, -y, a), "the sign is flipped"),
        ("lasso", lambda X, y, a: lasso(X, y, a).round(4), "the answers are rounded"),
        (
            "lasso",
            lambda X, y, a: quietly(Lasso(a, tol=1e-8), X, (y + 1) / 2),
            "the labels are coded 0/1",
        ),
        (
            "lasso",
            lambda X, y, a: quietly(Lasso(a, fit_intercept=False, tol=1e-8), X, y),
            "no intercept",
        ),
        (
            "lasso",
            lambda X, y, a: lasso(X / X.std(0), y, a) / X.std(0),
            "the columns are standardised",
        ),
        ("dantzig", lambda X, y, a: dantzig(X, -y, a), "the sign is flipped"),
        ("dantzig", lambda X, y, a: dantzig(X, y, a * 2), "α is multiplied by 2"),
        (
            "dantzig",
            lambda X, y, a: dantzig(X, y, a) * (len(y) - 2) / len(y),
            "Σ has divisor n − 2",
        ),
        (ll.RoadProblem, lambda X, y, a: road(X, y, 2 * a) / 2, "the constraint is"),
        (ll.RoadProblem, lambda X, y, a: road(X, y, a) / 2, "the answers are halved"),
        ("greedy", lambda X, y, k: greedy(X, y, k) + 1, "columns are counted from 1"),
    ],
)
def test_slips_of_convention_are_named(problem, solver, cause):
    report = check_solver(solver, problem)
    assert not report.passed
    assert f"Likely cause: {cause}" in repr(report)


@pytest.mark.parametrize("problem", ["lasso", "dantzig", "greedy"])
@pytest.mark.parametrize(
    ("solver", "detail"),
    [
        (lambda X, y, a: 1 // 0, "raised ZeroDivisionError"),
        (lambda X, y, a: sys.exit(3), "raised SystemExit"),
        (lambda X, y, a: None, "gave no answer"),
        (lambda X, y, a: X[0] * np.nan, "NaN"),
        (lambda X, y, a: np.zeros((2, 2)), "shape (2, 2)"),
        (lambda X, y, a: "<b>", "a str that is not an array"),
        (lambda X, y, a: X[0] * 1j, "not an array of real numbers"),
        (lambda X, y, a: np.full(X.shape[1], 1e308), ""),
        (lambda X, y, a: np.zeros(X.shape[1]), ""),
        (lambda X, y, a: np.full(X.shape[1], 7), ""),
    ],
)
def test_broken_solvers_are_survived(problem, solver, detail):
    report = check_solver(solver, problem)
    assert not report[f"{problem}/plain"]
    assert detail in report[f"{problem}/plain"].detail
    assert (report.diagnosis is None) == (not detail)
    assert detail in (report.diagnosis or "")
    assert "<lambda>" not in report._repr_html_()


def test_a_solver_may_overwrite_its_input():
    def careless(X, y, alpha):
        coef = lasso(X, y, alpha)
        X[:], y[:] = 0, 0
        return coef

    assert check_solver(careless, cases=2 * [CASES["lasso/plain"]]).passed


def test_objective_coefficients_and_support_are_judged_apart():
    case = CASES["lasso/by-hand"]
    dust = case.reference.coef + np.array([0, 0, 1e-10])
    assert case.check(dust).passed
    assert case.check(dust).support_errors == 1
    assert not case.check(dust, strict_support=True)

    moved = case.reference.coef + np.array([1e-3, 0, 0])
    check, variance = case.check(moved), case.X[:, 0].var()
    assert check.coef_error == pytest.approx(1e-3 * np.sqrt(variance))
    rise = check.objective_error * case.reference.objective
    assert rise == pytest.approx(1e-6 * variance / 2)
    assert (check.passed, check.support_errors) == (False, 0)


def test_any_of_several_optima_passes():
    case = CASES["lasso/duplicates"]
    check = case.check(np.tile(case.reference.coef.reshape(2, -1).mean(axis=0), 2))
    assert (check.passed, check.coef_error, check.support_errors) == (True, None, None)


def test_dantzig_answers_must_be_feasible():
    case = CASES["dantzig/by-hand"]
    check = case.check(case.reference.coef[::-1])
    assert check.objective_error < 1e-15
    assert "breaks the constraint" in check.detail
    assert not CASES["dantzig/wide/infeasible"].check(np.zeros(300))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"fn": Lasso()}, TypeError, "fn must be a function"),
        ({"problem": "road"}, ValueError, "problem must be one of"),
        ({"cases": []}, ValueError, "cases must hold"),
        ({"cases": [CASES["greedy/plain"]]}, ValueError, "cases must hold"),
        ({"tol": np.nan}, ValueError, "tol must be"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        check_solver(**{"fn": lasso, **options})


def has_tied_columns(X, y):
    m = oracles.moments(X, y)
    first = np.abs(m.delta) == np.abs(m.delta).max()
    return m.delta.any() and len({tuple(np.abs(x)) for x in m.centred.T[first]}) > 1


@pytest.mark.parametrize(
    "feature",
    [
        has_tied_columns,
        lambda X, y: len({tuple(x) for x in X.T if np.ptp(x)}) < sum(np.ptp(X, 0) > 0),
        lambda X, y: X.shape[1] > X.shape[0],
        lambda X, y: abs(y.mean()) > 0.7,
    ],
    ids=["ties", "duplicates", "wide", "unbalanced"],
)
def test_the_strategies_soon_reach(feature):
    quick = settings(max_examples=100, phases=[Phase.generate], derandomize=True)
    assert feature(*find(strategies.datasets(), lambda d: feature(*d), settings=quick))


@settings(max_examples=30)
@given(strategies.problems("lasso"), strategies.problems("greedy"))
def test_generated_problems_are_arguments_for_a_solver(for_lasso, for_greedy):
    X, y, alpha = for_lasso
    problem = ll.LassoProblem(ll.Sample(X, y))
    assert problem.certify(lasso(X, y, alpha), alpha, tol=1e-8, exact=True).ok
    X, y, steps = for_greedy
    assert greedy(X, y, steps).tolist() == oracles.greedy(X, y, steps=steps)[0]


def test_the_kit_loads_neither_pytest_nor_hypothesis():
    script = (
        "import sys, lassolda as ll; ll.testing.check_solver; "
        "ll.testing.reference_cases(); print({'pytest', 'hypothesis'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"set()"


def test_a_penalty_in_place_of_a_problem_is_told_how_to_pose_one():
    for problem in ll.ElasticNet(), lambda b: b.ndim:
        with pytest.raises((ValueError, AttributeError), match="lambda data: lassolda"):
            check_solver(lasso, problem)


def test_a_mistyped_name_is_given_the_nearest_ones():
    report = check_solver(lasso, cases=small("lasso"))
    with pytest.raises(KeyError, match="lasso/tied-three"):
        report["tied-three"]
