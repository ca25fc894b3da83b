"""Inputs that break other software, on every route and estimator."""

import copy
import pickle

import cvxpy as cp
import numpy as np
import plain_cvxpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from synthetic import shifted

import lassolda as ll

X, Y = shifted(24, 40)
PROBLEMS = [ll.LassoProblem, ll.DantzigProblem, ll.RoadProblem]
ESTIMATORS = [ll.LassoLDA, ll.DantzigLDA, ll.RoadLDA, ll.GreedyLDA]
every_problem = pytest.mark.parametrize("Problem", PROBLEMS)
every_route = pytest.mark.parametrize("route", ["auto", "exact", *plain_cvxpy.SOLVERS])
every_estimator = pytest.mark.parametrize("Estimator", ESTIMATORS)


def solve(problem, alpha, route):
    exact = route == "exact"
    return problem.solve(alpha, "auto" if exact else route, exact)


def baseline(Problem):
    problem = Problem(ll.Sample(X, Y))
    solution = problem.solve(problem.grid(5)[2])
    assert len(solution.support) > 1
    return solution


@every_problem
@every_route
class TestProblems:
    @pytest.mark.parametrize("unit", [1e-8, 1e8])
    def test_units(self, Problem, route, unit):
        expected = baseline(Problem)
        found = solve(Problem(ll.Sample(X * unit, Y)), expected.alpha * unit, route)
        assert_allclose(found.coef * unit, expected.coef, rtol=1e-10)

    def test_large_offsets(self, Problem, route):
        moved = X + 1e9
        alpha = baseline(Problem).alpha
        expected = Problem(ll.Sample(moved - 1e9, Y)).solve(alpha)
        found = solve(Problem(ll.Sample(moved, Y)), alpha, route)
        assert_allclose(found.coef, expected.coef, rtol=1e-10)

    def test_permutations(self, Problem, route):
        expected, rng = baseline(Problem), np.random.default_rng(0)
        rows, columns = rng.permutation(24), rng.permutation(40)
        problem = Problem(ll.Sample(X[rows][:, columns], Y[rows]))
        found = solve(problem, expected.alpha, route)
        assert_allclose(found.coef, expected.coef[columns], rtol=1e-10)

    def test_duplicate_and_dependent_columns(self, Problem, route):
        expected = baseline(Problem)
        wider = np.c_[X, X, -X[:, :3], (X[:, 0] + X[:, 1]) / 2]
        found = solve(Problem(ll.Sample(wider, Y)), expected.alpha, route)
        assert float(found.objective) == pytest.approx(expected.objective, rel=1e-11)
        doubled = solve(Problem(ll.Sample(np.c_[X, X], Y)), expected.alpha, route)
        assert doubled.unique is (False if route == "exact" else None)

    def test_a_constant_column(self, Problem, route):
        expected = baseline(Problem)
        problem = Problem(ll.Sample(np.c_[np.full(24, 0.1), X], Y))
        found = solve(problem, expected.alpha, route)
        assert_allclose(found.coef, np.r_[0, expected.coef], rtol=1e-10)

    def test_integer_weights_are_repeated_rows(self, Problem, route):
        counts = np.arange(24) % 4
        weighted = Problem(ll.Sample(X, Y, counts))
        repeated = Problem(ll.Sample(X.repeat(counts, axis=0), Y.repeat(counts)))
        assert weighted.alpha_max == pytest.approx(repeated.alpha_max, rel=1e-11)
        assert_allclose(weighted.grid(5), repeated.grid(5), rtol=1e-11)
        alpha = repeated.grid(5)[2]
        expected = repeated.solve(alpha).coef
        assert_allclose(solve(weighted, alpha, route).coef, expected, rtol=1e-10)

    def test_alpha_zero_is_classical_lda(self, Problem, route):
        R, delta = plain_cvxpy.class_moments(X[:, :6], Y)
        fisher = np.linalg.solve(R.T @ R, delta)
        coef = solve(Problem(ll.Sample(X[:, :6], Y)), 0, route).coef
        assert_allclose(coef / (delta @ coef), fisher / (delta @ fisher), rtol=1e-10)

    def test_alpha_zero_on_wide_data(self, Problem, route):
        problem = Problem(ll.Sample(X, Y))
        if Problem is ll.DantzigProblem:
            with pytest.raises(ll.InfeasibleError):
                solve(problem, 0, route)
        else:
            R, _ = plain_cvxpy.class_moments(X, Y)
            coef = solve(problem, 0, route).coef
            assert coef.any()
            assert_allclose(R @ coef, 0, atol=1e-10)

    def test_equal_means(self, Problem, route):
        problem = Problem(ll.Sample(np.r_[X, X], [0] * 24 + [1] * 24))
        if Problem is ll.RoadProblem:
            with pytest.raises(ll.InfeasibleError, match="means are equal"):
                solve(problem, 0.1, route)
        else:
            assert problem.alpha_max == 0
            assert not solve(problem, 0, route).coef.any()

    def test_a_separating_column(self, Problem, route):
        data = ll.Sample(np.c_[X, 5.0 * Y], Y, feature_names=[*range(40), "leak"])
        if Problem is ll.DantzigProblem:
            with pytest.raises(
                ll.InfeasibleError, match=r"column 40 \('leak'\).*ridge"
            ):
                solve(Problem(data), 1, route)
        else:
            assert_array_equal(solve(Problem(data), 0.01, route).support, [40])


@every_route
def test_dantzig_below_its_floor(route):
    problem = ll.DantzigProblem(ll.Sample(X, Y))
    with pytest.raises(ll.InfeasibleError, match=r"larger alpha.*ridge") as caught:
        solve(problem, 0.01, route)
    error = pickle.loads(pickle.dumps(caught.value))
    R, delta = plain_cvxpy.class_moments(X, Y)
    w, floor = error.witness.astype(float), float(error.floor)
    assert_allclose(R @ w, 0, atol=1e-12 * np.abs(w).sum())
    assert delta @ w / np.abs(w).sum() == pytest.approx(floor)
    assert solve(problem, floor * 1.0001, route).certificate.ok
    assert problem.path().alphas.min() > floor


def test_dantzig_without_ridge_tunes_above_every_floor():
    model = ll.DantzigLDA(np.geomspace(2, 1e-3, 30), ridge=0).fit(X, Y)
    assert 1 < len(model.cv_results_["alpha"]) < 30


@every_estimator
class TestEstimators:
    def test_mixed_units(self, Estimator):
        units = 10.0 ** np.random.default_rng(0).integers(-8, 9, 40)
        plain, mixed = Estimator().fit(X, Y), Estimator().fit(X * units, Y)
        assert len(plain.support_)
        assert_allclose(mixed.coef_ * units, plain.coef_, rtol=1e-8)

    def test_a_constant_column(self, Estimator):
        plain, wider = Estimator().fit(X, Y), Estimator().fit(np.c_[X, [0.1] * 24], Y)
        assert_allclose(wider.coef_[0], np.r_[plain.coef_[0], 0], rtol=1e-8)

    def test_a_separating_column(self, Estimator):
        leaky = np.c_[X, 0.3 * Y]
        model = Estimator().fit(leaky, Y)
        assert 40 in model.support_
        assert model.score(leaky, Y) == 1
        assert np.isfinite(model.predict_log_proba(leaky)).all()

    def test_copies_predict_the_same(self, Estimator):
        model = Estimator().fit(X, Y)
        copies = pickle.loads(pickle.dumps(model)), copy.deepcopy(model)
        for other in *copies, clone(model).fit(X, Y):
            assert_array_equal(other.predict_proba(X), model.predict_proba(X))

    def test_one_standard_error_is_never_denser(self, Estimator):
        best, simple = (Estimator(one_se=flag).fit(X, Y) for flag in (False, True))
        loss, se = (best.cv_results_[key] for key in ("mean_loss", "se_loss"))
        bar = (loss + se)[best.best_index_]
        assert simple.best_index_ == np.argmax(loss <= bar) <= best.best_index_

    def test_small_classes(self, Estimator):
        labels = np.where(np.arange(24) < 3, "rare", "common")
        assert len(Estimator().fit(X, labels).cv_results_["fold_loss"]) == 3
        with pytest.raises(ValueError, match="'rare' has 1 sample"):
            Estimator().fit(X[2:], labels[2:])

    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            ((X, ["a"] * 24), "one class, 'a'"),
            ((X[:2], ["a", "b"]), "'a' has one sample"),
            ((X, Y, 1 - Y), "class 1 has no sample of positive weight"),
            ((X, Y, -Y), "sample_weight must be finite and non-negative"),
            ((np.where(X[3, 7] == X, np.nan, X), Y), "NaN in column 7, row 3"),
            ((np.where(X[3, 7] == X, np.inf, X), Y), "infinity in column 7, row 3"),
            (([[*row, "tall"] for row in X], Y), "text 'tall' in column 40"),
            ((X, [None, *Y[1:]]), "missing label.*row 0"),
            ((X, [*"ab" * 11, "a", np.nan]), "missing label.*row 23"),
            ((X, Y[1:]), r"\(24, 40\) but y has 23"),
            ((X.T, Y), "transposed"),
        ],
    )
    def test_bad_data(self, Estimator, arguments, message):
        with pytest.raises(ValueError, match=message):
            Estimator().fit(*arguments)


@pytest.mark.parametrize("Estimator", [ll.LassoLDA, ll.DantzigLDA, ll.GreedyLDA])
def test_priors_decide_between_equal_means(Estimator):
    twice, labels = np.r_[X, X], [0] * 24 + [1] * 24
    model = Estimator(priors=[0.3, 0.7]).fit(twice, labels)
    assert not model.coef_.any()
    assert_allclose(model.predict_proba(X), [[0.3, 0.7]] * 24)


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (ll.LassoLDA(0), 2),
        (ll.LassoLDA(0, standardize=False), 4),
        (ll.LassoLDA(0, penalty=cp.sum_squares), 2),
        (ll.DantzigLDA(0, ridge=0), 2),
        (ll.RoadLDA(0), 2),
        (ll.GreedyLDA(tau=0), 2),
        (ll.GreedyLDA(tau=0), 4),
    ],
)
def test_no_penalty_gives_the_probabilities_of_scikit_learn(model, classes):
    tall, labels = shifted(80, 9, classes)
    expected = LinearDiscriminantAnalysis("lsqr").fit(tall, labels).predict_proba(tall)
    model.set_params(calibrate=False).fit(tall, labels)
    assert_allclose(model.predict_proba(tall), expected, atol=1e-9)


def test_names_stay_text():
    names = ["<b>x</b> & $y$", *range(39)]
    solution = ll.LassoProblem(ll.Sample(X, Y, feature_names=names)).solve(0.1)
    assert names[0] in repr(solution)
    assert "&lt;b&gt;x&lt;/b&gt; &amp; $y$" in solution._repr_html_()
