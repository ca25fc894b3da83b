"""The Lasso's closed-form certificates, against their definitions."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from proofs import (
    ALPHA,
    DATA,
    EPS,
    GROUPS,
    LOWER,
    NULL,
    UNIT,
    UPPER,
    WEIGHTS,
    A,
    N,
    P,
    T,
    X,
    Y,
    candidates,
    figures,
    judged,
    near,
    optimum,
    penalty_of,
    points_of,
)
from scipy import sparse
from scipy.optimize import lsq_linear

import lassolda as ll
from lassolda._certificates import lasso, norm
from lassolda._penalties.norms import Norms
from lassolda._penalties.slope import SortedL1
from lassolda._points import Points


@pytest.mark.parametrize("name", ["weighted", "plain groups", "slope"])
@pytest.mark.parametrize("alpha", [ALPHA, 100])
def test_the_lassos_bound_is_the_best_feasible_multiple_of_the_residual(name, alpha):
    coefs, penalty = [np.zeros(P), *candidates(name)[:6]], penalty_of(name, np.ones(P))
    for coef, (objective, _, _, bound) in zip(
        coefs, judged(name, coefs, alpha=alpha).T, strict=True
    ):
        r = T - A @ coef
        most = alpha / penalty.dual_norm((A.T @ r)[:, None])
        theta = r * np.clip(r @ T / (r @ r), 0, min(most, 9 if name == "slope" else 1))
        assert bound == near(theta @ T - theta @ theta / 2, 1e-9)
        assert objective == near(r @ r / 2 + alpha * penalty.value(coef[:, None]))


def test_the_lassos_violation_is_the_distance_from_a_subgradient():
    coefs = candidates("ridge")
    slopes = (T - coefs @ A.T) @ A - ALPHA * 20 * coefs
    a = ALPHA * WEIGHTS
    errors = slopes - np.where(coefs, a * np.sign(coefs), slopes.clip(-a, a))
    terms = X.std(axis=0) * np.linalg.norm(T) + a + ALPHA * 20 * abs(coefs)
    assert_allclose(judged("ridge", coefs)[2], (abs(errors) / terms).max(1), rtol=1e-6)


def test_a_groups_violation_is_the_part_of_its_slopes_beyond_both_thresholds():
    norms, coefs = penalty_of("groups", np.ones(P)), np.zeros((1, P))
    a, b = ALPHA * norms.weights, ALPHA * norms.group_weights
    excess = (abs(A.T @ T) - a).clip(0)
    shares = 1 - b / np.linalg.norm(excess.reshape(3, 2), axis=1)
    terms = X.std(axis=0) * np.linalg.norm(T) + a + b[GROUPS]
    assert judged("groups", coefs)[2] == near((excess * shares[GROUPS] / terms).max())


def audited(norms, alphas, theta=T):
    """The audit of β = 0 at each α, by one dual point."""
    r, theta = (np.tile(v[:, None], (len(alphas), 1, 1)) for v in (T, theta))
    points = points_of(np.zeros((len(alphas), P)))
    return lasso.audit(DATA, norms, np.array(alphas), points, r, theta)


@pytest.mark.parametrize("weights", [WEIGHTS / 4, WEIGHTS * (np.arange(P) % 2)])
@pytest.mark.parametrize("group", range(3))
def test_a_group_is_examined_just_when_some_alpha_lets_it_in(weights, group):
    norms = Norms(weights, 0.0, GROUPS, np.array([3, 2, 9.0]))
    top = norms.dual_norm((A.T @ T * (group == GROUPS))[:, None])
    assert 2 * group in audited(norms, [9 * top, top * (1 - 1e-9)]).rows
    assert 2 * group not in audited(norms, [9 * top, top * (1 + 1e-9)]).rows


def test_a_row_is_not_examined_on_the_side_that_is_closed_to_it():
    slopes = A.T @ T
    lower, upper = np.where(slopes < 0, 0, -1), np.where(slopes > 0, 0, 1)
    assert not len(audited(Norms(WEIGHTS, lower=lower, upper=upper), [1e-3]).rows)
    assert len(audited(Norms(WEIGHTS, lower=-upper, upper=-lower), [1e-3]).rows) == P


def test_a_short_dual_point_is_not_stretched_past_rows_that_went_unexamined():
    norms = Norms(WEIGHTS)
    found = audited(norms, [0.6 * norms.dual_norm((A.T @ T)[:, None])], T / 2)
    assert found.lower_bounds == near(3 / 8 * T @ T)


def test_a_bound_holds_even_a_constant_column():
    data, norms = ll.Sample(np.ones((N, 1)), Y), Norms(np.zeros(1), lower=np.zeros(1))
    with np.errstate(divide="ignore"):
        _, found = lasso.certify(data, norms, np.ones(2), points_of([[1], [-1]]), 1e-9)
    assert [each.ok for each in found] == [True, False]


@pytest.mark.parametrize("size", [2.0**-30, 1, 2.0**30])
def test_an_unpenalised_features_last_digits_do_not_spoil_the_gap(size):
    coef = optimum("free").coef + 1e-11 * UNIT[1]
    assert judged("free", coef, size=size)[1] < 1e-10


def test_a_fit_that_is_pressed_against_its_bounds_is_certified_with_no_penalty():
    best = lsq_linear(A[:, :5], T, (LOWER[:5] - 1e-3, UPPER[:5]), "bvls", 1e-15).x
    norms = Norms(
        WEIGHTS, lower=(LOWER - 1e-3) * (1 - UNIT[5]), upper=np.append(UPPER[:5], 0)
    )
    point = points_of(np.append(best, 0) + 1e-11 * UNIT[3])
    assert lasso.certify(DATA, norms, np.zeros(1), point, 1e-9)[1][0].gap < 1e-13


def test_a_seminorms_bound_ignores_the_unpenalised_part_of_the_residual():
    best = optimum("variation")
    for shift in 0.01, -1e3:
        assert judged("variation", best.coef + shift)[3] == near(best.objective, 1e-8)


def test_a_huge_unpenalised_part_leaves_a_seminorms_bound_true():
    best, shifts = optimum("variation"), np.geomspace(1e6, 1e15, 30)
    bounds = judged("variation", best.coef + shifts[:, None])[3]
    assert bounds.max() <= best.objective * (1 + 1e-13)


def test_a_point_whose_products_alone_fill_a_batch():
    p = 2**20 + 1
    data = ll.Sample(sparse.eye_array(4, p, format="csc"), [0, 0, 1, 1])
    zero = Points.of(np.zeros(p))
    assert norm.certify(data, SortedL1(np.ones(p)), np.ones(1), zero, 1e-9)[1][0].ok


def test_a_norm_is_asked_to_check_its_dual_norm():
    class Doubted(SortedL1):
        def check(self, V, step):
            raise ValueError("they disagree")

    with pytest.raises(ValueError, match="they disagree"):
        norm.certify(DATA, Doubted(WEIGHTS), np.ones(1), points_of(UNIT[0]), 1e-9)


def test_least_squares_keeps_a_column_in_small_units():
    units, slope = np.array([1, 1e-20, 1, 1, 1, 1]), penalty_of("slope", np.ones(P))
    best, data = np.linalg.lstsq(A, T)[0], ll.Sample(X * units, Y)
    _, found = norm.certify(data, slope, np.zeros(1), points_of(best / units), 1e-9)
    assert found[0].lower_bound == near(((T - A @ best) ** 2).sum() / 2)


def test_the_rounding_of_a_large_cost_counts_against_it():
    objective, gap, _, bound = judged("weighted", UNIT[0], alpha=1e20)
    assert gap > (1 + EPS) * (objective - bound) / (T @ T / 2)


def test_the_norm_of_a_row_whatever_the_shape():
    assert lasso._row_norms(np.array([[[3, -4]]])) == 5
    assert lasso._row_norms(np.array([[[-1e200]]])) == 1e200


@pytest.mark.parametrize("name", ["weighted", "slope"])
@pytest.mark.parametrize("size", [2.0**20, 2.0**70])
def test_what_cancels_in_a_residual_counts_against_it(name, size):
    penalty, best = penalty_of(name, np.ones(P)), np.linalg.lstsq(A, T)[0]
    certify = lasso.certify if name == "weighted" else norm.certify
    point = points_of(best + size * NULL)
    objective, gap, _, bound = figures(certify(DATA, penalty, np.zeros(1), point, 1e-9))
    doubt = EPS * 2 * size * X[:, 0].std()
    least = doubt * (np.sqrt(2 * objective) + doubt / 2)
    assert 0.99 * least < gap * (T @ T) / 2 - abs(objective - bound) < 9 * least


@pytest.mark.parametrize("name", ["weighted", "groups", "slope"])
@pytest.mark.parametrize("alpha", [0, 1e-15])
def test_least_squares_is_certified_though_its_threshold_is_lost(name, alpha):
    penalty, best = penalty_of(name, np.ones(P)), np.linalg.lstsq(A, T)[0]
    certify, least = (
        norm.certify if name == "slope" else lasso.certify,
        ((T - A @ best) ** 2).sum() / 2,
    )
    points = points_of([best + 1e-9 * UNIT[1], best, best + UNIT[2] / 99, best])
    alphas = np.array([alpha, alpha, alpha, ALPHA])
    _, gaps, _, bounds = figures(certify(DATA, penalty, alphas, points, 1e-7))
    assert gaps[:2].max() < 1e-12 < 1e-4 < gaps[2]
    assert bounds[:2] == near([least] * 2)
    assert bounds[2] <= least * (1 + 1e-13)


def test_an_excluded_feature_stays_excluded_with_no_penalty():
    norms, best = Norms(np.r_[np.inf, 1, 1, 1, 1, np.inf]), np.zeros(P)
    best[1:5] = np.linalg.lstsq(A[:, 1:5], T)[0]
    points = points_of([best, best + UNIT[0] / 99])
    _, gaps, violations, _ = figures(lasso.certify(DATA, norms, np.zeros(2), points, 0))
    assert max(gaps[0], violations[0]) < 1e-13
    assert gaps[1] == np.inf
    assert not violations[1] < np.inf


@pytest.mark.parametrize("name", ["weighted", "slope"])
def test_overflow_proves_nothing(name):
    _, gap, _, bound = judged(name, np.full(P, 1e200))
    assert (gap, bound) == (np.inf, 0)


@cache
def three_classes(name):
    data = ll.Sample(X, np.arange(N) % 3)
    penalty = {"slope": ll.SLOPE(np.linspace(2, 1, P)), "l1": ll.L1(WEIGHTS)}.get(name)
    problem = ll.LassoProblem(data, penalty or ll.GroupLasso(GROUPS))
    return problem, problem.solve(ALPHA, "CLARABEL")


@pytest.mark.parametrize("name", ["l1", "groups", "slope"])
def test_three_classes(name):
    problem, best = three_classes(name)
    coefs = [best.coef, 0 * best.coef, best.coef[:, ::-1]]
    certify = norm.certify if name == "slope" else lasso.certify
    verdict = certify(
        problem.data, problem._native, np.full(3, ALPHA), points_of(coefs), 0
    )
    objectives, gaps, _, bounds = figures(verdict)
    assert [objectives[0], bounds[0]] == near([best.objective] * 2)
    assert gaps[0] < 1e-13 < 1e-3 < gaps[1:].min()
    assert (bounds[1:] < best.objective).all()


@cache
def stationary():
    problem = ll.LassoProblem(DATA, ll.MCP(3))
    return problem._native, problem.solve(0.1, "CLARABEL").coef


def test_a_concave_penalty_is_judged_by_its_tangent():
    penalty, best = stationary()
    coefs = np.array([best, 1.01 * best, 0 * best])
    objectives, found = lasso.certify_stationary(
        DATA, penalty, np.full(3, 0.1), points_of(coefs), 1e-9
    )
    sizes = np.minimum(abs(coefs), 0.3)
    costs = (0.1 * sizes - sizes**2 / 6).sum(axis=1)
    assert_allclose(objectives, ((T - coefs @ A.T) ** 2).sum(axis=1) / 2 + costs)
    assert [each.ok for each in found] == [True, False, False]
    for gap, violation in (1, 0), (0, 1):
        tangent = ll.Certificate(gap, violation, 1e-9, "duality", 5)
        assert lasso.as_stationary(tangent).violation == 1
    assert lasso.as_stationary(ll.Certificate(0, 0, 0, "duality")).ok


@pytest.mark.parametrize(("share", "ok"), [(0.49, False), (0.51, True)])
def test_zero_is_stationary_when_the_slope_there_is_enough(share, ok):
    steep = ll.Concave(lambda b, a: 2 * a * np.log1p(b), lambda b, a: 2 * a / (1 + b))
    alphas = share * abs(A.T @ T).max(keepdims=True)
    _, (found,) = lasso.certify_stationary(
        DATA, steep, alphas, points_of(0 * NULL), 1e-9
    )
    assert found.ok == ok
