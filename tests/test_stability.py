import pickle

import joblib
import numpy as np
import pandas as pd
import polars
import pytest
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import lassolda as ll

y = np.arange(120) % 2
X = np.random.default_rng(0).normal(size=(120, 60))
X[:, [3, 7]] += np.outer(y, [2, -2])
FRAME = pd.DataFrame(X).add_prefix("<g>")


def run(estimator=None, X=X, y=y, **options):
    options = {"pairs": 10, "progress": False} | options
    return ll.stability(
        ll.LassoLDA() if estimator is None else estimator, X, y, **options
    )


@pytest.mark.parametrize(
    "estimator",
    [
        ll.LassoLDA(),
        ll.LassoLDA(alpha=0.1, penalty=ll.ElasticNet(0.9)),
        ll.DantzigLDA(),
        ll.RoadLDA(),
        ll.GreedyLDA(),
        ll.ProblemLDA(ll.LassoProblem),
        ll.AveragedLDA(),
        ll.baselines.Ridge(),
        ll.baselines.FAIR(),
    ],
    ids=str,
)
def test_every_classifier_finds_the_true_features_and_their_signs(estimator):
    found = run(estimator, FRAME)
    assert found.selected.loc[["<g>3", "<g>7"]].to_numpy().tolist() == [[1, 1], [1, -1]]
    assert len(found.support) <= 3
    assert not hasattr(estimator, "rule_")


class Spy(ll.GreedyLDA):
    """Reads row numbers from column 0, and takes a feature that depends on row 0."""

    halves = []  # noqa: RUF012

    def first_features(self, data, count):
        rows = data.given[:, 0].astype(int)
        self.halves.append(rows)
        return np.eye(data.shape[1])[1] - np.eye(data.shape[1])[2 + (0 in rows)]


@pytest.mark.parametrize("grouped", [False, True])
def test_halves_are_complementary_balanced_and_keep_groups_whole(grouped):
    labels = np.repeat([0, 1, 0, 1], [60, 24, 18, 18])
    labels[84:] = y[84:]  # twelve patients have samples of both classes
    patients = np.repeat([f"p{i}" for i in range(40)], 3)
    Spy.halves.clear()
    found = run(
        Spy(), np.c_[np.arange(120), X], labels, groups=patients if grouped else None
    )
    assert len({tuple(rows) for rows in Spy.halves}) == found.halves == 20
    for first, second in zip(Spy.halves[::2], Spy.halves[1::2], strict=True):
        assert sorted([*first, *second]) == list(range(120))
        assert len(first) == 60
        assert abs(labels[first].sum() - 21) <= (3 if grouped else 0)
        assert set(patients[first]).isdisjoint(patients[second]) == grouped
    assert found.frequencies.tolist()[:5] == [0, 1, 0.5, 0.5, 0]
    assert found.signs.tolist()[:5] == [0, 1, -1, -1, 0]
    assert found.support.tolist() == [1]


@pytest.mark.parametrize("allowed", [0.5, 1, 4])
def test_the_threshold_is_the_least_that_the_bound_allows(allowed):
    found = run(ll.GreedyLDA(), np.c_[X, np.ones((120, 500))], false_positives=allowed)
    k = found.max_features
    assert found.frequencies.sum() == pytest.approx(k)
    assert found.bound == pytest.approx(k**2 / ((2 * found.threshold - 1) * 60))
    assert found.bound <= allowed < k**2 / ((2 * (found.threshold - 1 / 20) - 1) * 60)


def test_few_false_features_are_kept():
    model, false = ll.models.tian_feng_1(100), []
    for seed in range(10):
        found = run(None, *model.sample(200, seed))
        assert {0, 4} <= set(found.support)
        false.append(len(set(found.support) - {0, 1, 4}))
    assert np.mean(false) <= 1


def test_groups_keep_repeated_noise_from_looking_stable():
    rng, patients = np.random.default_rng(1), np.arange(200) // 10
    noise = rng.normal(size=(20, 300))[patients] + 0.1 * rng.normal(size=(200, 300))
    assert len(run(X=noise, y=patients % 2).support) > 4
    assert len(run(X=noise, y=patients % 2, groups=patients).support) <= 1


def test_the_form_of_the_data_and_the_backend_change_nothing():
    expected = run().frequencies.tolist()
    for form in FRAME, polars.DataFrame(X), sparse.coo_array(X), X.tolist():
        assert run(X=form).frequencies.tolist() == expected
    with joblib.parallel_config("threading"):
        assert run(n_jobs=2).frequencies.tolist() == expected
    assert run(random_state=1).frequencies.tolist() != expected


def test_a_pipeline_is_refitted_on_each_half():
    batch = np.random.default_rng(2).random(120) < 0.2 + 0.6 * y
    table = FRAME.copy()
    table["<g>20"] += 10 * batch
    table.insert(0, "rare", [1.0, 2.0, *[np.nan] * 118])  # some halves drop it
    table.insert(0, "batch", np.where(batch, "a", "b"))
    steps = ll.AdjustCovariates("batch"), SimpleImputer(), FunctionTransformer()
    with pytest.warns(UserWarning, match="without any observed"):
        found = run(make_pipeline(*steps, ll.LassoLDA()), table)
    assert found.frequencies.index.tolist() == table.columns[1:].tolist()
    assert found.frequencies[["<g>3", "<g>7"]].tolist() == [1, 1]
    assert found.frequencies["<g>20"] < 0.5


def test_the_callers_data_is_not_changed():
    given = X.copy()
    found = run(make_pipeline(StandardScaler(copy=False), ll.LassoLDA()), given)
    assert np.array_equal(given, X)
    assert found.frequencies.equals(run().frequencies)


def test_several_classes_have_no_signs():
    labels = np.arange(120) % 3
    found = run(X=X + 3 * np.eye(60)[labels + 20], y=labels)
    assert {20, 21, 22} <= set(found.support)
    assert found.signs is None
    assert "x21" in repr(found)


def test_the_result_prints_and_pickles(capsys):
    found = pickle.loads(pickle.dumps(run(X=FRAME, progress=True)))
    assert "10/10" in capsys.readouterr().err
    assert repr(found).splitlines()[3].split() == ["<g>7", "1.000", "−"]
    assert "&lt;g&gt;3" in found._repr_html_()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"estimator": LogisticRegression()}, TypeError, "one of lassolda's"),
        ({"estimator": ll.LassoLDA}, TypeError, "one of lassolda's"),
        ({"false_positives": 0}, ValueError, "Raise false_positives"),
        ({"max_features": 8}, ValueError, "lower max_features"),
        ({"groups": y[1:]}, ValueError, r"needs shape \(120,\)"),
        ({"groups": [None, *range(119)]}, ValueError, "missing in row 0"),
        ({"groups": np.arange(120) % 6}, ValueError, "has 3 samples or groups"),
        ({"X": FRAME, "groups": pd.Series(y)[::-1]}, ValueError, "another order"),
        ({"pairs": 0}, ValueError, "pairs must be"),
    ],
)
def test_bad_input_is_named(options, error, message):
    with pytest.raises(error, match=message):
        run(**options)


def test_prostate_keeps_its_list_when_the_rows_are_shuffled(real_data):
    genes, labels = real_data("prostate")
    order = np.random.default_rng(0).permutation(102)
    first = set(run(X=genes, y=labels, pairs=100).support)
    second = set(run(X=genes[order], y=labels[order], pairs=100).support)
    assert 2618 in first & second
    assert len(first ^ second) <= 1
