"""Penalties as objects: parameters, column names, NumPy functions and their checks."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from synthetic import shifted

import lassolda as ll

NAMES = np.array(list("abcd"), dtype=object)


def soft(v, step):
    return v - np.clip(v, -step, step)


def cost(penalty, names=NAMES):
    """The penalty of one point whose entries all differ."""
    return penalty.bound((4,), names)(cp.Constant([1.0, -3, 7, 20])).value


@pytest.mark.parametrize(
    "penalty",
    [
        ll.L1([1, 2]),
        ll.ElasticNet(0.2, {"a": 0}),
        ll.GroupLasso([0, 0, 1]),
        ll.FusedLasso(0.1, [(0, 1)]),
        ll.SLOPE([2, 1]),
        ll.Nuclear(),
        ll.SCAD(3),
        ll.Penalty(cp.norm1, soft),
    ],
    ids=repr,
)
def test_parameters_rebuild_the_penalty(penalty):
    rebuilt = type(penalty)(**penalty.get_params())
    assert repr(rebuilt) == repr(clone(penalty)) == repr(penalty)
    assert clone(ll.LassoLDA(penalty=penalty)).penalty is not penalty


def test_parameters_are_checked_when_set_and_can_be_searched():
    penalty = ll.ElasticNet(0.5)
    with pytest.raises(ValueError, match="l1_ratio"):
        penalty.set_params(l1_ratio=2)
    with pytest.raises(TypeError, match="gamma"):
        penalty.set_params(gamma=2)
    grid = {"penalty__l1_ratio": [0, 1]}
    search = GridSearchCV(ll.LassoLDA(100, penalty), grid, cv=2).fit(*shifted(30, 8))
    assert search.best_estimator_.penalty.l1_ratio == 0
    assert penalty.l1_ratio == 0.5
    assert ll.MCP().set_params(gamma=5).gamma == 5


@pytest.mark.parametrize(
    ("keyed", "plain"),
    [
        (ll.L1({"d": 4, "a": 0}), ll.L1([0, 1, 1, 4])),
        (ll.L1(pd.Series([4, 3, 2, 1], list("dcba"))), ll.L1([1, 2, 3, 4])),
        (ll.L1(pd.Series([4, 3, 2, 1])), ll.L1([4, 3, 2, 1])),
        (ll.GroupLasso({"d": "x", "a": "x"}), ll.GroupLasso([0, 1, 2, 0])),
        (
            ll.GroupLasso(pd.Series(list("yxxy"), list("dacb")), weights={"y": 5}),
            ll.GroupLasso([0, 1, 0, 1], weights=[2**0.5, 5]),
        ),
        (
            ll.GroupLasso({"y": ["d", "b"], "x": ["b", "a"]}, 0.5, {"x": 2, "y": 3}),
            ll.GroupLasso([[0, 1], [1, 3]], 0.5, [2, 3]),
        ),
        (ll.FusedLasso(edges=[("d", "a")]), ll.FusedLasso(edges=[(0, 3)])),
    ],
)
def test_names_in_any_order_mean_their_columns(keyed, plain):
    assert cost(keyed) == pytest.approx(cost(plain, None), rel=1e-15)


@pytest.mark.parametrize(
    ("penalty", "names", "message"),
    [
        (ll.L1({"e": 0}), NAMES, "names 'e', but none of the features"),
        (ll.L1({"a": 0}), None, "have no names"),
        (ll.L1({"a": 0}), list("abad"), "2 of the features"),
        (ll.L1(pd.Series([1, 2], ["a", "a"])), NAMES, "'a' twice"),
        (ll.L1(pd.Series([1, 2])), NAMES, "2 weights for 4 features"),
        (ll.GroupLasso([0, 0, 1, np.nan]), NAMES, "missing label"),
        (ll.GroupLasso([0, 0, 1, 1], weights={2: 1}), NAMES, "none of the groups"),
        (ll.GroupLasso([[0.5, 1]]), NAMES, "indices or names"),
        (ll.SLOPE([2, 1]), NAMES, "2 weights for 4 features"),
    ],
)
def test_settings_that_miss_the_columns_are_refused(penalty, names, message):
    with pytest.raises(ValueError, match=message):
        cost(penalty, names)


def test_slope_refuses_rising_weights():
    with pytest.raises(ValueError, match="entry 2 is above entry 1"):
        ll.SLOPE([3, 1, 2])


def test_a_snapshot_ignores_later_edits():
    penalty = ll.SLOPE([3, 2, 1])
    bound = penalty.bound((3,))
    penalty.weights[:] = 0
    assert_array_equal(bound.weights, [3, 2, 1])


@pytest.mark.parametrize(
    ("penalty", "classes", "closed"),
    [
        (ll.ElasticNet(0.4, [0, 1, 2, 3]), 2, ["value", "prox"]),
        (ll.GroupLasso([0, 1, 0, 1], 0.3), 3, ["value", "prox", "dual_norm"]),
        (ll.SLOPE([3, 2, 2, 0]), 2, ["value", "prox", "dual_norm"]),
        (ll.FusedLasso(0.3), 2, ["value", "prox", "dual_norm"]),
        (ll.FusedLasso(0), 2, ["value", "prox", "dual_norm"]),
        (ll.Nuclear(), 3, ["value", "prox", "dual_norm"]),
        (ll.GroupLasso([[0, 1], [1, 2]]), 2, []),
    ],
    ids=repr,
)
def test_built_in_functions_match_their_declaration(penalty, classes, closed):
    report = ll.testing.check_penalty(penalty, n_features=4, n_classes=classes)
    assert report.passed, report
    assert [check.name for check in report.checks[5:]] == closed


def test_each_wrong_twin_fails_its_own_check():
    def lifted(b):
        bound = cp.Variable(b.shape)
        return cp.sum(bound), [b <= bound, -b <= bound]

    wrong = ll.Penalty(lifted, soft, np.sum, lambda g: 1.00001 * abs(g).max())
    report = ll.testing.check_penalty(wrong, n_features=4)
    assert [check.name for check in report.failures] == ["value", "dual_norm"]


def test_a_norm_without_a_twin_is_checked_against_itself():
    l1 = ll.L1()
    assert ll.testing.check_penalty(
        ll.Penalty(None, soft, l1.value, l1.dual_norm)
    ).passed
    report = ll.testing.check_penalty(ll.Penalty(None, soft, l1.value, np.linalg.norm))
    assert "dual_norm is wrong" in report["agreement"].detail
