"""Estimators saved by the first release, and by this one."""

import pickle
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import lassolda as ll

SAVED = (Path(__file__).parent / "format-1" / "estimators.pkl").read_bytes()


@pytest.mark.parametrize("index", range(14))
def test_a_first_release_pickle_predicts_and_refits_as_it_did(index):
    saved = pickle.loads(SAVED)
    X, case = saved["X"], saved["cases"][index]
    X = pd.DataFrame(X, columns=list("abcdef")) if case["frame"] else X
    model = case["model"]
    assert "calibrate=False" in repr(model)
    assert "feature" in repr(model.solution_)
    for other in model, pickle.loads(pickle.dumps(model)):
        assert_allclose(other.predict_proba(X), case["proba"], rtol=1e-12)
        assert_allclose(other.transform(X), case["coordinates"], rtol=1e-12)
    with pytest.raises(ValueError, match="Refit"):
        model.summary()
    for other in clone(model), model:
        assert_allclose(other.fit(X, case["y"]).predict_proba(X), case["proba"], 1e-4)


def test_a_new_pickle_records_the_version_and_keeps_its_settings():
    saved = pickle.dumps(ll.LassoLDA())
    assert version("lassolda").encode() in saved
    assert pickle.loads(saved).calibrate is True
