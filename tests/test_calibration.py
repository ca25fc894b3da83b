"""The classifiers' probabilities, and what they select from noise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold
from synthetic import shifted

import lassolda as ll


def noise(n, p, classes=2, seed=0):
    return np.random.default_rng(seed).normal(size=(n, p)), np.arange(n) % classes


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("model", [ll.LassoLDA(0.03), ll.GreedyLDA(10)], ids=repr)
def test_a_given_setting_is_not_sure_of_noise(model, classes):
    X, y = noise(448, 200, classes)

    def excess(calibrate):
        model.set_params(calibrate=calibrate).fit(X[:48], y[:48])
        return log_loss(y[48:], model.predict_proba(X[48:])) - np.log(classes)

    assert excess(True) < 0.1 < 1 < excess(False)
    assert model.set_params(calibrate=True).fit(X, y).coef_.any()


def test_noise_mostly_selects_nothing():
    sizes = [
        len(ll.LassoLDA().fit(*noise(50, 300, seed=s)).support_) for s in range(30)
    ]
    assert sizes.count(0) >= 21


@pytest.mark.parametrize("classes", [2, 3])
def test_stated_probabilities_are_kept_on_wide_data(classes):
    X, y = shifted(3090, 300, classes)
    proba = ll.LassoLDA(0.03).fit(X[:90], y[:90]).predict_proba(X[90:])
    right = proba.argmax(axis=1) == y[90:]
    assert proba.max(axis=1).mean() == pytest.approx(right.mean(), abs=0.05)


@pytest.mark.parametrize("classes", [2, 4])
def test_on_many_rows_calibration_leaves_classical_lda(classes):
    X, y = shifted(40_000, 9, classes)
    expected = LinearDiscriminantAnalysis("lsqr").fit(X, y).predict_proba(X)
    assert np.abs(ll.LassoLDA(0).fit(X, y).predict_proba(X) - expected).mean() < 2e-3


@pytest.mark.parametrize("classes", [2, 3])
def test_the_outputs_agree(classes):
    X, y = shifted(60, 80, classes)
    model = ll.LassoLDA(priors="uniform").fit(X, y)
    scores = X @ model.coef_.T + model.intercept_
    assert_allclose(model.decision_function(X), scores.squeeze())
    scores = np.c_[np.zeros(60), scores] if classes == 2 else scores
    assert_allclose(model.predict_proba(X), softmax(scores, axis=1))
    assert_array_equal(model.predict(X), scores.argmax(axis=1))
    assert_allclose(model.priors_, 1 / classes)


def test_priors_add_their_log_ratio():
    X, y = shifted(60, 80)
    even, leaning = (ll.LassoLDA(priors=p).fit(X, y) for p in ("uniform", [0.2, 0.8]))
    assert_allclose(leaning.decision_function(X) - even.decision_function(X), np.log(4))


def test_the_default_loss_is_one_less_the_squared_held_out_correlation():
    X, y = shifted(60, 30)
    results = ll.LassoLDA([0.2, 0.1]).fit(X, y).cv_results_
    for i, alpha in enumerate(results["alpha"]):
        z, t = np.empty(60), np.empty(60)
        for train, test in StratifiedKFold().split(X, y):
            scores = X @ ll.LassoLDA(alpha).fit(X[train], y[train]).direction_
            for found, values in (z, scores), (t, y):
                found[test] = (values[test] - values[train].mean()) / values[
                    train
                ].std()
        loss = 1 - (z @ t) ** 2 / (z @ z) / (t @ t)
        assert results["mean_loss"][i] == pytest.approx(loss)
        assert results["evidence"][i] == pytest.approx(-30 * np.log(loss))


def test_a_rare_class_is_ranked_as_well_as_by_plain_lda():
    X, y = (
        np.random.default_rng(0).normal(size=(22_000, 20)),
        np.arange(22_000) % 33 == 0,
    )
    X[y, :5] += 0.5
    ours, plain = (
        roc_auc_score(
            y[2000:], model.fit(X[:2000], y[:2000]).decision_function(X[2000:])
        )
        for model in (ll.LassoLDA(), LinearDiscriminantAnalysis())
    )
    assert ours > plain - 0.03


def test_copies_of_a_patient_add_no_evidence():
    X, y = shifted(30, 80)
    patients = np.tile(np.arange(30), 4)
    once = [(np.arange(30) // 10 != f, np.arange(30) // 10 == f) for f in range(3)]
    often = [(train[patients], test[patients]) for train, test in once]
    single = ll.LassoLDA([0.3], cv=once).fit(X, y)
    copied = ll.LassoLDA([0.3], cv=often).fit(X[patients], y[patients], groups=patients)
    assert_allclose(copied.coef_, single.coef_)
    assert_allclose(copied.cv_results_["evidence"], single.cv_results_["evidence"])


def test_weights_that_sum_to_one_count_as_their_rows():
    X, y = shifted(60, 80)
    plain, scaled = (
        ll.LassoLDA().fit(X, y),
        ll.LassoLDA().fit(X, y, np.full(60, 1 / 60)),
    )
    assert_allclose(scaled.coef_, plain.coef_, rtol=1e-8)


@pytest.mark.parametrize("labels", [[0] * 11 + [1], [0, 1] * 5 + [1, 2], [0, 0, 1]])
@pytest.mark.parametrize("model", [ll.LassoLDA(0.05), ll.GreedyLDA(2)], ids=repr)
def test_a_class_of_one_row_fits_at_a_given_setting(model, labels):
    X = noise(len(labels), 5)[0] + 6 * np.eye(5)[labels]
    proba = model.fit(X, labels).predict_proba(X)
    assert proba[:, -1].argmax() == len(labels) - 1


def test_a_given_alpha_below_the_folds_floors_is_calibrated():
    X, y = shifted(24, 60)
    with pytest.raises(ll.InfeasibleError) as caught:
        ll.DantzigLDA(0, ridge=0).fit(X, y)
    model = ll.DantzigLDA(1.01 * caught.value.floor, ridge=0).fit(X, y)
    assert np.isfinite(model.cv_scores_).all()
