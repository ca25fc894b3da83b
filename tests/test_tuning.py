"""Folds, scorers, families of candidates, and what a fitted classifier reports."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import lars_path
from sklearn.metrics import log_loss, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    cross_val_predict,
    cross_validate,
)
from synthetic import shifted

import lassolda as ll

X, Y = shifted(60, 40)
FRAME = pd.DataFrame(X).add_prefix("gene ")
SELECTORS = [ll.LassoLDA, ll.DantzigLDA, ll.RoadLDA, ll.GreedyLDA]


def with_a_late_class():
    y = np.r_[np.arange(54) % 2, [2] * 6]
    return X[:, 10:20] + 3 * np.eye(10)[y], y


class TestFolds:
    def test_groups_stay_together(self):
        rng = np.random.default_rng(0)
        patients = np.tile(np.arange(20), 4)
        rows = rng.normal(size=(20, 100))[patients] + 0.1 * rng.normal(size=(80, 100))
        leaky = ll.LassoLDA().fit(rows, patients % 2)
        grouped = ll.LassoLDA().fit(rows, patients % 2, groups=patients)
        assert leaky.cv_results_["mean_loss"].min() < 0.1
        assert grouped.cv_results_["mean_loss"].min() > 0.7

    def test_groups_are_routed_to_inner_folds(self):
        groups, model = np.arange(60) // 5, ll.LassoLDA(cv=GroupKFold(3))
        options = {"return_estimator": True, "return_indices": True}
        with sklearn.config_context(enable_metadata_routing=True):
            found = cross_validate(
                model, X, Y, cv=GroupKFold(2), params={"groups": groups}, **options
            )
        train = found["indices"]["train"][0]
        inner = list(GroupKFold(3).split(train, groups=groups[train]))
        expected = ll.LassoLDA(cv=inner).fit(X[train], Y[train])
        assert_allclose(found["estimator"][0].coef_, expected.coef_)

    @pytest.mark.parametrize(
        "scoring",
        [
            None,
            "log_loss",
            "neg_log_loss",
            make_scorer(
                log_loss, response_method="predict_proba", greater_is_better=False
            ),
        ],
    )
    def test_a_fold_may_lack_a_class(self, scoring):
        rows, y = with_a_late_class()
        model = ll.LassoLDA([1, 0.2, 0.1], cv=KFold(5), scoring=scoring).fit(rows, y)
        assert np.isfinite(model.cv_results_["fold_loss"]).all()
        assert model.score(rows, y) > 0.85

    def test_a_fold_may_have_no_weight(self):
        model = ll.LassoLDA(cv=KFold(4)).fit(X, Y, np.arange(60) >= 15)
        expected = ll.LassoLDA(cv=KFold(3)).fit(X[15:], Y[15:])
        assert_allclose(model.coef_, expected.coef_, rtol=1e-8)
        assert np.isnan(model.cv_scores_[:15]).all()

    def test_a_class_of_no_weight_has_no_probability(self):
        rows, y = with_a_late_class()
        model = ll.LassoLDA(priors="uniform").fit(rows, y, y != 0)
        expected = ll.LassoLDA(priors="uniform").fit(rows[y != 0], y[y != 0])
        proba = np.c_[np.zeros(60), expected.predict_proba(rows)]
        assert_allclose(model.predict_proba(rows), proba, rtol=1e-8)
        assert model.summary()["mean 0"].isna().all()

    def test_bagging_survives_a_draw_that_misses_a_class(self):
        rows, y = with_a_late_class()
        bag = BaggingClassifier(ll.LassoLDA(0.1), 12, random_state=0).fit(
            rows[:55], y[:55]
        )
        assert any(model.priors_[2] == 0 for model in bag.estimators_)
        assert bag.score(rows[:54], y[:54]) > 0.9

    def test_leave_one_out(self):
        assert ll.GreedyLDA(cv=LeaveOneOut()).fit(X[:24], Y[:24]).score(X, Y) > 0.75

    @pytest.mark.parametrize(
        "cv", [list(KFold(3).split(range(90))), [([0.5], [1])], [range(60)], []]
    )
    def test_splits_that_do_not_fit_are_named(self, cv):
        with pytest.raises(ValueError, match="cv "):
            ll.LassoLDA(cv=cv).fit(X, Y)

    def test_groups_that_do_not_fit_are_named(self):
        with pytest.raises(ValueError, match="groups has shape"):
            ll.LassoLDA().fit(X, Y, groups=range(50))
        with pytest.raises(ValueError, match="index of groups"):
            ll.LassoLDA().fit(FRAME, Y, groups=pd.Series(range(60))[::-1])

    def test_a_scorer_gets_the_users_frame(self):
        def scorer(model, held, labels):
            assert_array_equal(labels, Y[held.index])
            return model.score(held, labels)

        mine = ll.LassoLDA([0.4, 0.1], scoring=scorer).fit(FRAME, Y)
        named = ll.LassoLDA([0.4, 0.1], scoring="error").fit(FRAME, Y)
        assert_allclose(
            1 + mine.cv_results_["fold_loss"], named.cv_results_["fold_loss"]
        )
        with pytest.warns(UserWarning, match="scorer takes no sample_weight"):
            mine.fit(FRAME, Y, 1 + Y)

    def test_a_failed_refit_forgets_the_last_one(self):
        model = ll.LassoLDA().fit(X, Y)
        with pytest.raises(ValueError, match="penalty"):
            model.set_params(penalty="l7").fit(X, Y)
        with pytest.raises(NotFittedError):
            model.predict(X)
        assert not [name for name in vars(model) if name.endswith("_")]


class TestFamilies:
    def test_a_list_of_penalties_gives_the_best_of_separate_fits(self):
        penalties = ["l1", ll.ElasticNet(0.2)]
        model = ll.LassoLDA(penalty=penalties).fit(X, Y)
        alone = [ll.LassoLDA(penalty=one).fit(X, Y) for one in penalties]
        best = min(alone, key=lambda one: one.cv_results_["mean_loss"].min())
        assert_allclose(model.coef_, best.coef_)
        table = pd.DataFrame(model.cv_results_)
        assert table["penalty"][model.best_index_] is model.penalty_ is best.penalty

    def test_a_penaltys_settings_can_be_searched(self):
        grid = {"penalty__l1_ratio": [1e-3, 1]}
        search = GridSearchCV(ll.LassoLDA(9, ll.ElasticNet()), grid).fit(X, Y)
        assert search.best_estimator_.penalty.l1_ratio == 1e-3

    @pytest.mark.parametrize("Estimator", [ll.LassoLDA, ll.DantzigLDA, ll.RoadLDA])
    def test_a_signal_under_a_shared_baseline_is_found(self, Estimator):
        rows, y = shifted(1200, 10)
        rows += 200 * np.random.default_rng(1).normal(size=(1200, 1))
        assert Estimator().fit(rows[:200], y[:200]).score(rows[200:], y[200:]) > 0.88

    def test_the_path_stops_soon_after_the_best(self):
        model = ll.LassoLDA().fit(*shifted(600, 600))
        sizes = model.cv_results_["mean_size"]
        assert model.best_index_ < len(sizes) - 1
        assert sizes[-1] < 200

    def test_the_top_of_the_grid_is_empty_in_every_fold(self):
        assert ll.LassoLDA().fit(X, Y).cv_results_["mean_size"][0] == 0

    def test_any_problem_can_be_tuned(self):
        mine = ll.ProblemLDA(lambda data: ll.DantzigProblem(data, ridge=0.2)).fit(X, Y)
        assert_allclose(mine.coef_, ll.DantzigLDA(ridge=0.2).fit(X, Y).coef_)
        with pytest.raises(TypeError, match="pose"):
            ll.ProblemLDA(lambda data: data).fit(X, Y)

    def test_a_pose_may_not_use_the_rows_that_are_held_out(self):
        with pytest.raises(ValueError, match="held out"):
            ll.ProblemLDA(lambda _: ll.LassoProblem(ll.Sample(X, Y))).fit(X, Y)

    @pytest.mark.parametrize("standardize", [False, True])
    @pytest.mark.parametrize(
        "remake",
        [
            lambda s: s,
            lambda s: ll.Moments(s.covariance.toarray(), s.delta, s.proportions),
            lambda s: ll.Sample(s.given, s.codes, s.weights),
        ],
    )
    def test_a_pose_may_remake_and_rescale_its_data(self, remake, standardize):
        def pose(sample):
            return ll.LassoProblem(remake(sample).standardized())

        rows, alphas = X * np.geomspace(0.01, 100, 40), [0.3, 0.1]
        mine = ll.ProblemLDA(pose, alphas, standardize=standardize).fit(rows, Y)
        assert_allclose(mine.coef_, ll.LassoLDA(alphas).fit(rows, Y).coef_, rtol=1e-6)


class TestReports:
    @pytest.mark.parametrize("Estimator", SELECTORS)
    def test_max_features_caps_the_support(self, Estimator):
        assert len(Estimator(max_features=2).fit(X, Y).support_) in (1, 2)
        coef = Estimator().first_features(ll.Sample(X, Y), 7)
        assert np.count_nonzero(coef) == 7

    def test_the_cap_raises_a_given_alpha_and_no_more_than_needed(self):
        assert len(ll.LassoLDA(0, max_features=9).fit(X, Y).support_) == 9
        assert ll.LassoLDA(0.4, max_features=9).fit(X, Y).alpha_ == 0.4
        with pytest.raises(ValueError, match="max_features is 9"):
            ll.LassoLDA(penalty=ll.ElasticNet(0), max_features=9).fit(X, Y)

    def test_the_summary(self):
        model = ll.LassoLDA(0.1).fit(FRAME, np.array(["ill", "well"])[Y])
        table = model.summary()
        _, order, _ = lars_path((X - X.mean(0)) / X.std(0), Y - Y.mean(), max_iter=5)
        assert table.index[:5].tolist() == order
        assert table["entry"].tolist() == list(range(1, len(table) + 1))
        assert_array_equal(table["name"], FRAME.columns[table.index])
        assert_allclose(table["coef"], model.coef_[0, table.index])
        assert_allclose(
            table["standardized_coef"], table["coef"] * X.std(0)[table.index]
        )
        assert_allclose(table["mean well"], X[Y == 1].mean(axis=0)[table.index])

    @pytest.mark.parametrize("classes", [2, 3])
    def test_a_panel_predicts_from_its_own_columns(self, classes):
        rows, y = shifted(60, 40, classes)
        frame = pd.DataFrame(rows).add_prefix("gene ")
        model = ll.LassoLDA(0.2).fit(frame, y)
        panel, columns = model.panel(), frame.loc[:, model.get_support()]
        assert_allclose(panel.predict_proba(columns), model.predict_proba(frame))
        assert_array_equal(panel.feature_names_in_, columns.columns)
        assert_array_equal(panel.summary(), model.summary())
        with pytest.raises(ValueError, match="no features"):
            ll.LassoLDA(9).fit(frame, y).panel()

    @pytest.mark.parametrize("classes", [2, 3])
    def test_out_of_fold_scores_are_those_of_refitting(self, classes):
        rows, y = shifted(60, 40, classes)
        model = ll.LassoLDA([0.2, 0.1], calibrate=False).fit(rows, y)
        refit = ll.LassoLDA(model.alpha_, calibrate=False)
        expected = cross_val_predict(refit, rows, y, method="decision_function")
        assert_allclose(model.cv_scores_, expected, atol=0.02)


class TestTall:
    @staticmethod
    def awkward(classes):
        rows, y = shifted(1500, 8, classes)
        rare = np.arange(1500) < 3
        return np.c_[
            rows * np.geomspace(1e-6, 1e6, 8), rare, [0.1] * 1500, rows[:, 7]
        ], y

    @pytest.mark.parametrize("classes", [2, 3])
    @pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
    def test_condensed_folds_give_what_the_rows_give(self, classes, form):
        (rows, y), weights = self.awkward(classes), np.arange(1500) % 7 / 2
        alphas = [0.3, 0.03, 0.003]
        fast = ll.LassoLDA(alphas).fit(form(rows), y, weights)
        slow = ll.ProblemLDA(ll.LassoProblem, alphas).fit(rows, y, weights)
        for key in "fold_loss", "evidence":
            assert_allclose(fast.cv_results_[key], slow.cv_results_[key], rtol=1e-4)
        assert_allclose(fast.predict_proba(rows), slow.predict_proba(rows), atol=1e-5)
        assert_allclose(fast.solution_.dual, slow.solution_.dual, atol=1e-8)
        assert fast.solution_.objective == pytest.approx(slow.solution_.objective)

    def test_a_signal_below_half_the_digits_is_not_mistaken_for_separation(self):
        rows, y = shifted(2000, 2)
        rows[:, 0] = rows[:, 1] + 1e-9 * rows[:, 0]
        fast = ll.GreedyLDA(2).fit(rows, y)
        slow = ll.GreedyLDA(2).fit(np.c_[rows[:, 0] - rows[:, 1], rows[:, 1]], y)
        assert_allclose(fast.rule_.centroids, slow.rule_.centroids, rtol=1e-4)

    def test_memory_stays_near_the_size_of_X(self):
        rows, y = shifted(40_000, 50, 10)
        ll.LassoLDA(0.1).fit(rows[:200], y[:200])
        tracemalloc.start()
        ll.LassoLDA().fit(rows, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 1.25 * rows.nbytes
