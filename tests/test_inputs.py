"""Data as users hold it gives the result of a clean float64 array."""

import tracemalloc
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from synthetic import shifted

import lassolda as ll

X, Y = shifted(30, 12)
X = np.abs(np.round(20 * X + 30)) * (X > -1)
NAMES = [f"gène {j} <&>" for j in range(12)]
ESTIMATORS = [ll.LassoLDA, ll.DantzigLDA, ll.RoadLDA, ll.GreedyLDA]
every_estimator = pytest.mark.parametrize("Estimator", ESTIMATORS)


def read_only(_):
    frozen = X.copy()
    frozen.flags.writeable = False
    return frozen


def memory_mapped(folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


CONTAINERS = {
    "list": lambda _: X.tolist(),
    "float32": lambda _: X.astype("float32"),
    "uint8": lambda _: X.astype("uint8"),
    "fortran": lambda _: np.asfortranarray(X),
    "strided": lambda _: X.repeat(2, axis=1)[:, ::2],
    "read-only": read_only,
    "memory-mapped": memory_mapped,
    "fractions": lambda _: [[Fraction(x) for x in row] for row in X],
    "decimals": lambda _: [[Decimal(x) for x in row] for row in X],
    "pandas": lambda _: pd.DataFrame(X, columns=NAMES),
    "nullable": lambda _: pd.DataFrame(X).astype({0: "Int64", 1: "Float32"}),
    "repeated names": lambda _: pd.DataFrame(X, columns=["a", "b"] * 6),
    "mixed names": lambda _: pd.DataFrame(X, columns=[(1, 2), 0.5, None, *NAMES[3:]]),
    "polars": lambda _: pl.DataFrame(X, NAMES).cast({NAMES[0]: pl.UInt8}),
    "csr matrix": lambda _: sparse.csr_matrix(X),
    "coo of ints": lambda _: sparse.coo_array(X.astype("uint8")),
}


@every_estimator
@pytest.mark.parametrize("kind", CONTAINERS)
def test_containers(Estimator, kind, tmp_path):
    held = CONTAINERS[kind](tmp_path)
    expected, found = Estimator().fit(X, Y), Estimator().fit(held, Y)
    assert len(expected.support_)
    assert_allclose(found.coef_, expected.coef_, rtol=1e-9)
    assert_allclose(found.predict_proba(held), expected.predict_proba(X), atol=1e-9)


@every_estimator
def test_boolean_columns(Estimator):
    flags = X > 30
    expected = Estimator().fit(flags.astype(float), Y).coef_
    assert_array_equal(Estimator().fit(flags, Y).coef_, expected)


@every_estimator
@pytest.mark.parametrize(
    "labels",
    [
        Y == 1,
        np.array(["non", "oui"])[Y].tolist(),
        pd.Series(Y, dtype="Int8"),
        pd.Series(Y == 1, dtype="boolean"),
        pd.Categorical.from_codes(1 - Y, ["z", "a", "unused"]),
        pl.Series(np.array(["a", "b"])[Y], dtype=pl.Categorical),
    ],
)
def test_labels(Estimator, labels):
    expected, found = Estimator().fit(X, Y), Estimator().fit(X, labels)
    assert_array_equal(found.coef_, expected.coef_)
    assert found.score(X, np.array(list(labels))) == expected.score(X, Y)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_columns_in_another_order_are_an_error(frame):
    table = frame(dict(zip(NAMES, X.T, strict=True)))
    model = ll.LassoLDA().fit(table, Y)
    assert list(model.feature_names_in_) == NAMES
    with pytest.raises(ValueError, match="same order"):
        model.predict(table[NAMES[::-1]])


def test_missing_values_in_frames_are_named():
    table = pd.DataFrame(X, columns=NAMES).astype("Float64")
    table.iloc[4, 2] = pd.NA
    for frame in (
        table,
        pl.DataFrame(
            {name: table[name].to_numpy(float, na_value=np.nan) for name in NAMES},
            nan_to_null=True,
        ),
    ):
        with pytest.raises(ValueError, match=r"column 2 \('gène 2 <&>'\), row 4"):
            ll.Sample(frame, Y)


@every_estimator
def test_the_callers_data_is_not_changed(Estimator):
    arrays = X + 1e6, Y.copy(), 1.0 + Y
    for array in arrays:
        array.flags.writeable = False
    assert Estimator().fit(*arrays).score(*arrays) > 0.7


def test_a_sample_notices_that_its_array_was_rescaled():
    mine = X.copy()
    problem = ll.LassoProblem(ll.Sample(mine, Y))
    mine /= 2
    with pytest.raises(ValueError, match="changed in place"):
        problem.solve(1)


@pytest.mark.parametrize("model", [ll.LassoLDA(0.06), ll.GreedyLDA(20)])
def test_sparse_data_stays_sparse(model):
    rng, y = np.random.default_rng(0), np.arange(2000) % 2
    noise = sparse.random_array((2000, 499_999), density=1e-3, rng=rng)
    wide = sparse.hstack([noise, sparse.csc_array(y * rng.random((1, 2000))).T]).tocsr()
    tracemalloc.start()
    try:
        model.fit(wide, y)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 499_999 in model.support_
    assert peak < 4e8
