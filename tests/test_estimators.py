"""The classifiers: scikit-learn's contract, tuning, and real data."""

import cvxpy as cp
import numpy as np
import pandas as pd
import plain_cvxpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score, zero_one_loss
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from synthetic import shifted

import lassolda as ll

X, Y = shifted(45, 70)
X = X * np.geomspace(0.1, 10, 70)
ESTIMATORS = [ll.LassoLDA, ll.DantzigLDA, ll.RoadLDA, ll.GreedyLDA]
every_estimator = pytest.mark.parametrize("Estimator", ESTIMATORS)


# With several classes Dantzig's problem goes to CVXPY, so it is given less to tune.
@parametrize_with_checks(
    [ll.LassoLDA(), ll.DantzigLDA(ridge=0.1, cv=2), ll.RoadLDA(), ll.GreedyLDA()]
)
def test_scikit_learn_contract(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


@pytest.mark.parametrize(
    ("scoring", "metric"),
    [
        ("error", lambda y, p: zero_one_loss(y, p > 0.5)),
        ("brier", lambda y, p: 2 * brier_score_loss(y, p)),
        ("log_loss", log_loss),
        ("roc_auc", lambda y, p: -roc_auc_score(y, p)),
    ],
)
@pytest.mark.parametrize(
    ("Estimator", "name", "key"),
    [
        (ll.LassoLDA, "alpha", "alpha"),
        (ll.RoadLDA, "alpha", "alpha"),
        (ll.GreedyLDA, "max_features", "steps"),
    ],
)
def test_fold_losses_are_those_of_refitting(Estimator, name, key, scoring, metric):
    results = Estimator(scoring=scoring, cv=3, calibrate=False).fit(X, Y).cv_results_
    for fold, (train, test) in enumerate(StratifiedKFold(3).split(X, Y)):
        for i in 1, 3:
            refit = Estimator(**{name: results[key][i]}, calibrate=False)
            refit.fit(X[train], Y[train])
            expected = metric(Y[test], refit.predict_proba(X[test])[:, 1])
            assert results["fold_loss"][fold, i] == pytest.approx(expected, rel=1e-8)


def test_ties_go_to_the_sparser_model():
    model = ll.LassoLDA(scoring="error").fit(np.c_[X, Y + 0.1 * X[:, 30]], Y)
    ties = np.flatnonzero(model.cv_results_["mean_loss"] == 0)
    assert len(ties) > 1
    assert model.alpha_ == model.cv_results_["alpha"][ties].max()


@every_estimator
def test_threads_change_nothing(Estimator):
    one, two = (Estimator(n_jobs=jobs).fit(X, Y) for jobs in (1, 2))
    assert_allclose(one.cv_results_["fold_loss"], two.cv_results_["fold_loss"])


@every_estimator
def test_coefficients_are_log_odds(Estimator):
    model = Estimator(priors=[0.2, 0.8], calibrate=False).fit(X, Y)
    w = model.coef_[0]
    R, delta = plain_cvxpy.class_moments(X, Y)
    midpoint = X[Y == 0].mean(axis=0) + delta / 2
    assert delta @ w / ((R @ w) ** 2).sum() == pytest.approx(1)
    assert model.intercept_[0] == pytest.approx(np.log(4) - midpoint @ w)
    assert_allclose(model.decision_function(X), X @ w + model.intercept_)
    assert_array_equal(model.support_, np.flatnonzero(w))


def test_in_pipelines_searches_and_selectors():
    pipeline = make_pipeline(
        StandardScaler(), ll.LassoLDA(standardize=False, calibrate=False)
    )
    search = GridSearchCV(pipeline, {"lassolda__alpha": [5, 0.2]}).fit(X, Y)
    assert search.best_params_ == {"lassolda__alpha": 0.2}
    direct = ll.LassoLDA(0.2, calibrate=False).fit(X, Y)
    assert_allclose(search.predict_proba(X), direct.predict_proba(X), atol=1e-10)
    selector = SelectFromModel(ll.LassoLDA(0.2)).fit(X, Y)
    assert_array_equal(selector.get_support(indices=True), direct.support_)


@pytest.mark.parametrize("Estimator", [ll.LassoLDA, ll.DantzigLDA])
def test_constraints_are_in_the_users_units(Estimator):
    model = Estimator(
        [0.3, 0.2],
        penalty=lambda b: cp.norm1(b) + cp.tv(b) / 4,
        constraints=lambda b: [cp.sum(b) == 0],
        cv=2,
    ).fit(X, Y)
    assert len(model.support_) > 1
    assert abs(model.coef_.sum()) < 1e-7 * np.abs(model.coef_).sum()


def test_constraints_bind_the_direction():
    model = ll.LassoLDA(0.1, constraints=lambda b: [cp.sum(b) == 1]).fit(X, Y)
    assert model.direction_.sum() == pytest.approx(1)
    factor = model.coef_.sum()
    assert_allclose(model.coef_[0], factor * model.direction_, rtol=1e-6)


def test_dantzig_is_tuned_within_narrow_constraints():
    X, y = shifted(45, 70)
    model = ll.DantzigLDA(constraints=lambda b: [cp.abs(b) <= 1e-3], cv=2).fit(X, y)
    assert (model.cv_results_["family"] == 0).sum() == 20
    assert model.score(X, y) > 0.8


def test_labelled_settings_are_not_taken_by_position():
    for priors in {1: 0.8, 0: 0.2}, pd.Series([0.8, 0.2], [1, 0]):
        assert ll.LassoLDA(0.2, priors=priors).fit(X, Y).priors_.tolist() == [0.2, 0.8]
    with pytest.raises(ValueError, match="the classes are"):
        ll.LassoLDA(priors={"a": 0.5, "b": 0.5}).fit(X, Y)
    frame = pd.DataFrame(X).add_prefix("gene ")
    series = pd.Series(np.arange(70) // 7 + 1, frame.columns)
    for Penalty in ll.L1, ll.GroupLasso:
        by_name = ll.LassoLDA(0.2, Penalty(series[::-1])).fit(frame, Y)
        by_position = ll.LassoLDA(0.2, Penalty(series.to_numpy())).fit(frame, Y)
        assert_allclose(by_name.coef_, by_position.coef_)


def test_a_users_penalty_is_tuned_like_the_built_in_one():
    mine = ll.LassoLDA(penalty=lambda b: cp.norm1(b), cv=3, n_jobs=2).fit(X, Y)
    native = ll.LassoLDA(mine.cv_results_["alpha"], cv=3).fit(X, Y)
    assert len(native.support_)
    assert_allclose(mine.coef_, native.coef_, rtol=1e-5)


@pytest.mark.parametrize("Estimator", [ll.LassoLDA, ll.GreedyLDA])
def test_discriminant_coordinates(Estimator):
    wide, labels = shifted(100, 30, classes=4)
    Z = Estimator().fit(wide, labels).transform(wide)
    within = Z - np.array([Z[labels == k].mean(axis=0) for k in range(4)])[labels]
    assert_allclose(within.T @ within / 100, np.eye(3), atol=1e-9)


@pytest.mark.parametrize(
    ("Estimator", "Problem", "terms", "classes"),
    [
        (ll.LassoLDA, ll.LassoProblem, {"loss": lambda r, w: w @ cp.huber(r)}, 2),
        (ll.DantzigLDA, ll.DantzigProblem, {"norm": cp.norm2, "ridge": 0.1}, 2),
        (ll.DantzigLDA, ll.DantzigProblem, {"ridge": 0.1}, 3),
        (ll.RoadLDA, ll.RoadProblem, {"penalty": ll.ElasticNet(0.5)}, 2),
        (ll.RoadLDA, ll.RoadProblem, {"constraints": lambda w: [w >= 0]}, 2),
    ],
)
def test_declared_terms_reach_the_problem(Estimator, Problem, terms, classes):
    rows, y = shifted(45, 12, classes)
    model = Estimator([0.3, 0.1], cv=2, **terms).fit(rows, y)
    expected = Problem(ll.Sample(rows / rows.std(axis=0), y), **terms).solve(
        model.alpha_
    )
    assert_allclose(model.solution_.coef, expected.coef, atol=1e-8)
    assert model.score(rows, y) > 0.8


def test_road_points_to_one_versus_rest():
    wide, labels = shifted(60, 10, classes=3)
    with pytest.raises(ValueError, match="OneVsRestClassifier"):
        ll.RoadLDA().fit(wide, labels)
    assert OneVsRestClassifier(ll.RoadLDA()).fit(wide, labels).score(wide, labels) > 0.8


@pytest.mark.parametrize(
    "model",
    [
        ll.LassoLDA(alpha="auto"),
        ll.LassoLDA(alpha=[]),
        ll.LassoLDA(scoring="best"),
        ll.LassoLDA(cv=1),
        ll.LassoLDA(priors=[0.5, 0.6]),
        ll.DantzigLDA(ridge="cv"),
        ll.DantzigLDA(ridge=-1),
        ll.GreedyLDA(tau="auto"),
        ll.GreedyLDA(max_features=-1),
    ],
    ids=repr,
)
def test_a_bad_setting_is_named(model):
    name = repr(model).split("(")[1].split("=")[0]
    with pytest.raises(ValueError, match=name):
        model.fit(X, Y)


@every_estimator
@pytest.mark.parametrize("dataset", ["colon", "prostate", "leukemia"])
def test_defaults_on_real_data(Estimator, dataset, real_data):
    genes, labels = real_data(dataset)
    model = Estimator().fit(genes, labels)
    assert 0 < len(model.support_) < 2 * len(genes)
    assert model.score(genes, labels) > 0.8


def test_srbct(data_folder, real_data):
    genes, labels = real_data("srbct")
    with np.load(data_folder / "srbct.npz") as stored:
        train = stored["is_train"]
    model = ll.LassoLDA().fit(genes[train], labels[train])
    assert (~train).sum() == 20
    assert (model.predict(genes[~train]) != labels[~train]).sum() <= 2
