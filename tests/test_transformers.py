import pickle
from statistics import NormalDist

import numpy as np
import pandas as pd
import polars
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import lassolda as ll

RNG = np.random.default_rng(0)
y = np.arange(60) % 3
AGE = 50 + 10 * RNG.normal(size=60) + 5 * y
BATCH = RNG.integers(3, size=60)
GENES = RNG.normal(size=(60, 4)) + np.outer(AGE, [0.1, 0, 0, 1]) + np.c_[BATCH + y]
FRAME = pd.DataFrame(GENES, index=np.arange(60)[::-1]).add_prefix("g")
FRAME.insert(1, "age", AGE)
FRAME.insert(3, "batch", np.array(["u", "v", "w"])[BATCH])


@parametrize_with_checks([ll.AdjustCovariates([0]), ll.RankNormalizer()])
def test_scikit_learn_accepts_them(estimator, check):
    check(estimator)


def by_least_squares(genes):
    """Fit class and covariates together, and subtract the covariates' part."""
    Z = np.c_[AGE, BATCH == 1, BATCH == 2]
    design, adjusted = np.c_[Z, np.eye(3)[y]], []
    for gene in genes.T:
        rows = ~np.isnan(gene)
        slopes = np.linalg.lstsq(design[rows], gene[rows])[0][:3]
        adjusted.append(gene - (Z - Z.mean(axis=0)) @ slopes)
    return np.transpose(adjusted)


NUMBERED = FRAME.assign(batch=BATCH)
FORMS = {
    "pandas": (FRAME, ["age", "batch"], ()),
    "polars": (polars.DataFrame(FRAME.to_dict("list")), ["batch", "age"], ()),
    "category": (NUMBERED.astype({"batch": "category"}), ["age", "batch"], ()),
    "numbered": (NUMBERED, ["age", "batch"], "batch"),
    "nullable": (FRAME.convert_dtypes(), ["age", "batch"], ()),
    "array": (NUMBERED.to_numpy(), [1, -3], [3]),
    "lists": (FRAME.to_numpy().tolist(), [1, 3], ()),
    "tiny units": (FRAME.assign(age=AGE * 1e-12), ["age", "batch"], ()),
    "redundant": (FRAME.assign(c=0.1, d=2 * AGE), ["age", "batch", "c", "d"], ()),
}


@pytest.mark.parametrize(("X", "columns", "categorical"), FORMS.values(), ids=FORMS)
def test_adjustment_is_least_squares_beside_the_class(X, columns, categorical):
    before = pickle.dumps(np.asarray(X))
    adjusted = ll.AdjustCovariates(columns, categorical, shrink=False).fit_transform(
        X, y
    )
    np.testing.assert_allclose(np.asarray(adjusted), by_least_squares(GENES))
    assert pickle.dumps(np.asarray(X)) == before
    if hasattr(X, "columns"):
        assert type(adjusted) is type(X)
        assert list(adjusted.columns) == ["g0", "g1", "g2", "g3"]


@pytest.mark.parametrize("dtype", ["float64", "Float64"])
def test_missing_features_are_left_out_and_stay_missing(dtype):
    genes = np.where(np.random.default_rng(1).random((60, 4)) < 0.2, np.nan, GENES)
    X = FRAME.copy()
    X[["g0", "g1", "g2", "g3"]] = genes
    step = ll.AdjustCovariates(["age", "batch"], shrink=False)
    adjusted = step.fit_transform(X.astype({"g1": dtype}), y)
    np.testing.assert_allclose(adjusted, by_least_squares(genes))


@pytest.mark.parametrize("copies", [1, 3])
def test_noise_does_not_learn_a_batch_that_goes_with_the_class(copies):
    rng, patients = np.random.default_rng(4), np.repeat(np.arange(80), copies)
    labels, batch = np.arange(80) % 2, np.arange(80) % 2 ^ (np.arange(80) < 20)
    genes = rng.normal(size=(80, 1000))
    genes[:, 0] += 5 * labels
    X = np.c_[batch, genes][patients]
    blank = np.c_[[0, 1], np.zeros((2, 1000))]

    def measure(shrink):
        step = ll.AdjustCovariates(0, shrink=shrink).fit(X, labels[patients], patients)
        adjusted = step.transform(X)
        delta = (2 * labels[patients] - 1) @ adjusted / (40 * copies)
        left = np.diff(step.transform(blank), axis=0)[0]  # each true effect is 0
        return np.corrcoef(delta[1:], left[1:])[0, 1], delta[0]

    (leak, gap), (plain_leak, plain_gap) = measure(True), measure(False)
    assert abs(leak) < 0.1 < 0.4 < plain_leak
    assert gap == pytest.approx(plain_gap, rel=0.01)


def test_shrinking_changes_nothing_in_a_balanced_design():
    X = np.c_[np.arange(60) // 30, GENES]
    first, second = (
        ll.AdjustCovariates(0, shrink=s).fit_transform(X, y) for s in (0, 1)
    )
    np.testing.assert_allclose(first, second)


@pytest.mark.parametrize("features", [[3, 1], np.array([True, False, True, False])])
def test_a_panel_adjusts_its_own_features_alike(features):
    step = ll.AdjustCovariates(["batch", "age"]).fit(FRAME, y)
    expected = step.transform(FRAME).iloc[:, features]
    found = step.panel(features).transform(FRAME[["batch", "age", *expected]])
    pd.testing.assert_frame_equal(found, expected)
    with pytest.raises(ValueError, match="none is selected"):
        step.panel(np.zeros(4, dtype=bool))


def test_new_rows_are_adjusted_one_at_a_time():
    step = ll.AdjustCovariates(["age", "batch"], shrink=False).fit(FRAME, y)
    row = step.transform(FRAME.iloc[[7]])
    np.testing.assert_allclose(row, by_least_squares(GENES)[[7]])
    assert row.index.tolist() == [52]
    assert step.get_feature_names_out().tolist() == row.columns.tolist()


def test_wide_data_is_adjusted_alike_in_every_block():
    X = np.c_[AGE, BATCH, np.tile(GENES, 3000)]
    adjusted = ll.AdjustCovariates([0, 1], 1, shrink=False).fit_transform(X, y)
    np.testing.assert_allclose(adjusted, np.tile(by_least_squares(GENES), 3000))


def test_a_constant_feature_stays_constant():
    adjusted = ll.AdjustCovariates(["age", "batch"]).fit_transform(
        FRAME.assign(c=0.1, empty=np.nan), y
    )
    assert (adjusted.c == 0.1).all()
    assert adjusted["empty"].isna().all()


def test_a_gene_that_marks_the_batch_is_no_longer_chosen():
    rng, labels = np.random.default_rng(2), np.arange(300) % 2
    batch = rng.random(300) < 0.15 + 0.7 * labels
    X = pd.DataFrame(rng.normal(size=(300, 2)), columns=["marker", "real"])
    X += np.c_[8 * batch, labels]
    first = ll.GreedyLDA(max_features=1, tau=0)
    assert first.fit(X, labels).support_.tolist() == [0]
    make_pipeline(ll.AdjustCovariates("b"), first).fit(X.assign(b=batch), labels)
    assert first.feature_names_in_[first.support_].tolist() == ["real"]


@pytest.mark.parametrize(
    ("X", "columns", "message"),
    [
        (FRAME, ["age", "site"], "0 columns named 'site'"),
        (GENES, 4, "position among its 4"),
        (FRAME, "age", r"text '.' in column \d \('batch'\)"),
        (FRAME.assign(batch=y > 0), ["age", "batch"], "confounded with the class"),
        (FRAME.assign(b=[None, *"a" * 59]), ["b", "batch"], r"'b'\) is nan in row 0"),
        (FRAME.assign(age=np.nan), ["age", "batch"], "Every row lacks"),
        (FRAME.assign(age=["n/a", *AGE[1:]]), ["age", "batch"], "numbers as text"),
        (FRAME.assign(g0=np.inf), ["age", "batch"], "infinity"),
        (FRAME[1:], ["age", "batch"], "60 labels"),
    ],
)
def test_bad_covariates_are_named(X, columns, message):
    with pytest.raises(ValueError, match=message):
        ll.AdjustCovariates(columns).fit(X, y)


def test_new_levels_and_moved_columns_are_refused():
    step = ll.AdjustCovariates(["age", "batch"], shrink=False).fit(FRAME, y)
    with pytest.raises(ValueError, match="'z' in row 0, which is not a level"):
        step.transform(FRAME.assign(batch="z"))
    with pytest.raises(ValueError, match="same order"):
        step.transform(FRAME.iloc[:, ::-1])


def test_normal_scores_come_from_the_largest_class():
    rng, labels = np.random.default_rng(3), np.repeat(["a", "b", "c"], [5, 12, 8])
    X, new = rng.integers(9, size=(25, 3)) * 1.0, rng.integers(-2, 12, (30, 3)) * 1.0
    X[6, 0] = new[0, 1] = np.nan
    expected = np.full(new.shape, np.nan)
    for (i, j), x in np.ndenumerate(new):
        known = [v for v in X[labels == "b", j] if not np.isnan(v)]
        m = len(known)
        share = sum((v < x) + (v == x) / 2 for v in known) / m
        if not np.isnan(x):
            expected[i, j] = NormalDist().inv_cdf(min(max(share, m**-2), 1 - m**-2))
    found = ll.RankNormalizer().fit(X, labels).transform(new)
    np.testing.assert_allclose(found, expected, atol=1e-14)


def test_ranks_undo_any_increasing_distortion():
    genes = FRAME.drop(columns="batch")
    plain, skewed = (
        ll.RankNormalizer().fit_transform(X, y) for X in (genes, np.exp(genes))
    )
    pd.testing.assert_frame_equal(plain, skewed, check_exact=True)
    assert plain.index.equals(genes.index)
    assert plain.columns.equals(genes.columns)


def test_what_cannot_be_ranked_is_named():
    with pytest.raises(ValueError, match="no value in column 1 for the largest class"):
        ll.RankNormalizer().fit(np.c_[AGE, np.where(y == 2, np.nan, 1)], y)
    with pytest.raises(TypeError, match="toarray"):
        ll.RankNormalizer().fit(sparse.csr_array(GENES), y)


def test_a_missing_age_counts_as_the_mean():
    X = FRAME.assign(age=[np.nan, *AGE[1:]])
    adjusted = ll.AdjustCovariates(["age", "batch"]).fit_transform(X, y)
    rest = ll.AdjustCovariates(["age", "batch"]).fit(FRAME.iloc[1:], y[1:])
    np.testing.assert_allclose(adjusted, rest.transform(X.fillna(AGE[1:].mean())))


@pytest.mark.parametrize("names", [["a", "a", "b", "a"], [3, 2, 1, 0]])
def test_names_may_repeat_or_be_numbers(names):
    X = pd.DataFrame(GENES, columns=names).assign(age=AGE, batch=FRAME.batch.array)
    adjusted = ll.AdjustCovariates(["age", "batch"], shrink=False).fit_transform(X, y)
    np.testing.assert_allclose(adjusted, by_least_squares(GENES))
    assert ll.RankNormalizer().fit_transform(adjusted, y).columns.tolist() == names


@pytest.mark.parametrize("step", [ll.AdjustCovariates("age"), ll.RankNormalizer()])
def test_labels_indexed_in_another_order_are_refused(step):
    with pytest.raises(ValueError, match="another order"):
        step.fit(FRAME.drop(columns="batch"), pd.Series(y))
