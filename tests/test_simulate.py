from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import stats
from sklearn.datasets import make_blobs
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import (
    LogisticRegression,
    RidgeClassifier,
    RidgeClassifierCV,
    SGDClassifier,
)
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.model_selection import ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lassolda as ll

MODELS = {"tian": ll.models.tian_feng_1(12), "cai": ll.models.cai_liu_1(10)}
ESTIMATORS = {
    "overwrites X": make_pipeline(StandardScaler(copy=False), SGDClassifier(tol=1)),
    "random folds": RidgeClassifierCV([1, 10, 100], cv=ShuffleSplit(2)),
    "not linear": GaussianNB(),
}


def run(models=MODELS, estimators=ESTIMATORS, **arguments):
    defaults = {"n": [20, 40], "replicates": 2, "n_test": 500, "progress": False}
    return ll.simulate(models, estimators, **defaults | arguments)


def assert_same(first, second):
    pd.testing.assert_frame_equal(
        *(
            study.drop(columns="seconds").reset_index(drop=True)
            for study in (first, second)
        ),
        check_exact=True,
    )


@pytest.fixture(scope="module")
def study():
    return run()


class Fixed(RidgeClassifier):
    """Ignores the data, and uses features 0 and 2."""

    def fit(self, X, y):
        self.coef_, self.intercept_ = np.array([[3.0, 0, 4]]), np.zeros(1)
        return self


class FailsOnSmallSamples(RidgeClassifier):
    def fit(self, X, y):
        if len(X) < 30:
            raise ArithmeticError("too few rows")
        return super().fit(X, y)


def test_figures_of_a_known_rule():
    model = ll.Gaussian(np.eye(3), delta=[2, 0, 0])
    row = run({"m": model}, {"fixed": Fixed()}, n=10, replicates=1).iloc[0]
    assert row.error == pytest.approx(0.2742531)  # Φ(−3/5)
    assert row.excess == pytest.approx(0.2742531 - 0.1586553)
    assert row.direction_error == pytest.approx(np.hypot(0.4, 0.8))
    counts = row[["size", "true_positives", "false_positives", "exact_support"]]
    assert counts.tolist() == [2, 1, 1, 0]
    assert row.closed_form
    assert np.isnan(row.log_loss)


@pytest.mark.parametrize(
    ("estimator", "n"),
    [
        (LogisticRegression(), 30),
        (LinearDiscriminantAnalysis(), 8),  # steep, and often wrong
        (SGDClassifier("modified_huber", alpha=1, tol=1), 30),  # linear, not logistic
        (GaussianNB(), 30),
    ],
    ids=str,
)
def test_balanced_error_and_log_loss_are_those_of_a_large_test_set(estimator, n):
    model = ll.Gaussian(ll.AR(4, 0.5), delta=[1, 0, 1, 0], priors=(0.7, 0.3))
    frozen = FrozenEstimator(estimator.fit(*model.sample(n, random_state=1)))
    X, y = model.sample(200_000, random_state=2)
    row = run({"m": model}, {"e": frozen}, n=n, replicates=1, n_test=200_000).iloc[0]
    balanced = 1 - balanced_accuracy_score(y, frozen.predict(X))
    assert row.balanced_error == pytest.approx(balanced, abs=0.004)
    assert row.log_loss == pytest.approx(log_loss(y, frozen.predict_proba(X)), rel=0.02)
    assert row.closed_form != isinstance(estimator, GaussianNB)


@pytest.mark.parametrize("slope", [0, 1e9])
def test_log_loss_of_a_flat_and_of_a_very_steep_rule(slope):
    rule = LogisticRegression().fit([[-1], [1]], [-1, 1])
    rule.coef_, rule.intercept_ = np.array([[float(slope)]]), np.zeros(1)
    model = ll.Gaussian(np.eye(1), delta=[2])
    row = run({"m": model}, {"e": FrozenEstimator(rule)}, n=10, replicates=1).iloc[0]
    hinge = stats.norm.pdf(1) - stats.norm.sf(1)  # E max(−u, 0) for u ~ N(1, 1)
    assert row.log_loss == pytest.approx(slope * hinge or np.log(2), rel=1e-7)
    assert row.balanced_error == pytest.approx(stats.norm.sf(1) if slope else 0.5)


class HeavyTails(ll.Gaussian):
    def sample(self, n, random_state):
        y = np.resize([-1, 1], n)
        noise = np.random.default_rng(random_state).standard_t(2, (n, 3))
        return noise + np.outer(y, self.delta) / 2, y


def test_a_model_that_draws_its_own_way_is_scored_on_its_own_rows():
    model = HeavyTails(np.eye(3), delta=[2, 0, 0])
    estimators = {"one": ll.GreedyLDA(max_features=1)}
    estimators["ranks"] = make_pipeline(ll.RankNormalizer(), estimators["one"])
    study = run({"t": model}, estimators, n=2000, replicates=1, n_test=100_000)
    assert study.error[0] == pytest.approx(stats.t(2).sf(1), abs=0.005)
    assert study.excess.isna().all()
    assert study.exact_support.all()
    assert study.direction_error.tolist() == pytest.approx([0, np.nan], nan_ok=True)


class Blobs:
    support, bayes_error = [0, 1], 0

    def sample(self, n, random_state):
        sizes, centres = [n // 2, n // 4, n // 4], 20 * np.eye(3, 5, -1)
        X, y = make_blobs(sizes, centers=centres, random_state=random_state)
        return pd.DataFrame(X).add_prefix("g"), np.array(["a", "b", "c"])[y]


def test_a_model_may_have_several_classes():
    estimators = {"two": ll.GreedyLDA(max_features=2), "blind": DummyClassifier()}
    greedy, blind = run({"m": Blobs()}, estimators, n=40, replicates=1).itertuples()
    assert (greedy.p, greedy.error, greedy.size, greedy.exact_support) == (5, 0, 2, 1)
    expected = [1 / 2, 2 / 3, 1.5 * np.log(2)]
    assert [blind.excess, blind.balanced_error, blind.log_loss] == pytest.approx(
        expected
    )


def test_other_classifiers_are_scored_on_fresh_rows():
    model = ll.Gaussian(np.eye(2), delta=[2, 0], priors=(0.3, 0.7))
    study = run({"m": model}, {"nb": GaussianNB()}, n=5000, n_test=100_000)
    assert study.excess.abs().max() < 0.005
    assert study["size"].isna().all()
    assert not study.closed_form.any()


def test_results_depend_on_the_seed_alone(study):
    assert len(study) == 2 * 3 * 2 * 2
    assert study[study.closed_form].error.is_unique
    assert_same(study, run(n_jobs=2))
    assert not run(random_state=1).error.equals(study.error)


def test_a_part_of_a_study_is_the_same_alone(study):
    part = run({"cai": MODELS["cai"]}, {"not linear": GaussianNB()}, n=40, replicates=1)
    query = (
        "model == 'cai' and estimator == 'not linear' and n == 40 and replicate == 0"
    )
    assert_same(study.query(query), part)


def test_a_dask_cluster_gives_the_same_results(study):
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster,
        Client(cluster) as client,
        joblib.parallel_config("dask"),
    ):
        assert_same(study, run(n_jobs=-1))
        assert client.run(
            lambda dask_worker: dask_worker.state.executed_count
        ).popitem()[1]


def test_a_failure_is_reported_and_costs_nothing_else(study):
    with pytest.warns(FitFailedWarning, match="4 of 32 fits failed.*too few rows"):
        mixed = run(estimators={"fragile": FailsOnSmallSamples()} | ESTIMATORS)
    assert_same(mixed[mixed.estimator != "fragile"], study)
    cells = ll.summarize(mixed).loc["tian", "fragile"]
    assert cells[["replicates", "failures"]].to_numpy().tolist() == [[0, 2], [2, 0]]
    assert cells.error.isna().tolist() == [True, False]


def test_summary_has_standard_errors(study, tmp_path):
    first, second = study.query("model == 'cai' and n == 20").error[1::3]
    study.to_csv(tmp_path / "study.csv")
    summary = ll.summarize(pd.read_csv(tmp_path / "study.csv"), "error")
    expected = [(first + second) / 2, abs(first - second) / 2, 2, 0]
    assert summary.loc["cai", "random folds", 20, 10].tolist() == pytest.approx(
        expected
    )


def test_progress_is_shown(capsys):
    run(estimators={"lda": LinearDiscriminantAnalysis()}, progress=True)
    assert "8/8" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"models": MODELS["cai"]}, TypeError, "models must be a dict"),
        ({"models": {"m": ll.models.cai_liu_1}}, TypeError, "must be a Gaussian"),
        (
            {"models": {"m": SimpleNamespace(sample=lambda n, _: np.ones((n, 2)))}},
            TypeError,
            "must return X",
        ),
        ({"estimators": {"e": StandardScaler()}}, TypeError, "must be a classifier"),
        ({"n": [20, 0]}, ValueError, "n must be"),
        ({"replicates": 0}, ValueError, "replicates must be"),
        ({"random_state": None}, TypeError, "random_state must be"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        run(**arguments)
