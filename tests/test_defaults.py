from itertools import combinations

import numpy as np
import pytest
from scipy.special import log_softmax
from scipy.stats import norm
from sklearn.metrics import brier_score_loss, log_loss, zero_one_loss
from sklearn.model_selection import cross_val_score

import lassolda as ll
from lassolda._estimators.losses import LOSSES


def gaussian_error(y, proba):
    total = 0
    for pair in combinations(range(proba.shape[1]), 2):
        odds = np.log(proba[:, pair[1]] / proba[:, pair[0]])
        first, second = (odds[y == k] for k in pair)
        spread = np.r_[first - first.mean(), second - second.mean()].std()
        total += len(first) * norm.sf(0, first.mean(), spread)
        total += len(second) * norm.cdf(0, second.mean(), spread)
    return total / len(y)


ORACLES = {
    "error": lambda y, proba: zero_one_loss(y, proba.argmax(axis=1)),
    "log_loss": log_loss,
    "brier": lambda y, proba: sum(
        brier_score_loss(y == k, column) for k, column in enumerate(proba.T)
    ),
    "gaussian": gaussian_error,
}


@pytest.mark.parametrize("name", ORACLES)
@pytest.mark.parametrize("classes", [2, 4])
def test_a_weighted_loss_is_its_definition_on_repeated_rows(name, classes):
    rng = np.random.default_rng(0)
    y, counts = np.arange(30) % classes, rng.integers(1, 4, 30)
    scores = log_softmax(rng.normal(size=(3, 30, classes)) + np.eye(classes)[y], axis=2)
    expected = [
        ORACLES[name](y.repeat(counts), np.exp(one).repeat(counts, axis=0))
        for one in scores
    ]
    found = [LOSSES[name](one, y, counts / counts.sum()) for one in scores]
    np.testing.assert_allclose(found, expected)


def test_the_gaussian_loss_counts_mistakes_where_nothing_varies():
    scores = np.log([[0.9, 0.1], [0.8, 0.2]])
    assert LOSSES["gaussian"](scores, np.array([0, 1]), np.array([0.75, 0.25])) == 0.25


def test_each_tuned_tau_is_judged_at_the_size_that_it_gives():
    X, y = ll.models.yang_lin_li_1(15).sample(100, random_state=0)
    model = ll.GreedyLDA(tau="cv", scoring="error", calibrate=False)
    results = model.fit(X, y).cv_results_

    def size(tau):
        return len(ll.greedy_search(ll.Sample(X, y), tau).order)

    sizes = list(map(size, results["tau"]))
    assert sizes == sorted(set(map(size, np.geomspace(1e-6, 10, 400))))
    for steps, loss in zip(sizes, results["mean_loss"], strict=True):
        accuracy = cross_val_score(ll.GreedyLDA(steps, calibrate=False), X, y).mean()
        assert loss == pytest.approx(1 - accuracy)


@pytest.mark.parametrize(
    ("model", "n", "estimator", "published"),
    [
        (ll.models.yang_lin_li_1(500), 400, ll.GreedyLDA(), 18.2),
        (ll.models.yang_lin_li_1(500), 400, ll.GreedyLDA(tau="cv"), 18.2),
        (ll.models.cai_liu_1(100), 400, ll.DantzigLDA(), 2.42),
        (ll.models.cai_liu_3(100), 400, ll.DantzigLDA(), 18.93),
        (ll.models.tian_feng_1(400), 200, ll.LassoLDA(), 10.80),
        (ll.models.fan_feng_tong(1000, 0.5), 600, ll.RoadLDA(), 2.0),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_defaults_reach_published_errors(model, n, estimator, published):
    study = ll.simulate({"m": model}, {"e": estimator}, n, 8, progress=False)
    assert 100 * study.error.mean() <= published + 0.5
