"""The closed-form certificates: true, sharp, and the same in any units and signs."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from proofs import (
    ALPHA,
    DATA,
    DELTA,
    EPS,
    NAMES,
    NULL,
    RIDGE,
    UNIT,
    WEIGHTS,
    P,
    R,
    T,
    X,
    candidates,
    figures,
    judged,
    near,
    optimum,
    points_of,
    sample,
)

import lassolda as ll
from lassolda._certificates import dantzig, road
from lassolda._points import Points


@pytest.mark.parametrize("name", NAMES)
def test_the_optimum_is_certified_to_rounding(name):
    objective, gap, violation, bound = judged(name, optimum(name).coef)[:, 0]
    assert 0 <= gap < 1e-13
    assert 0 <= violation < 1e-13
    assert [objective, bound] == near([optimum(name).objective] * 2)


@pytest.mark.parametrize("name", NAMES)
def test_every_other_point_has_a_true_bound_and_the_gap_that_follows(name):
    objectives, gaps, _, bounds = judged(name, candidates(name), tol=np.inf)
    assert (bounds >= 0).all()
    assert (bounds <= optimum(name).objective * (1 + 1e-13)).all()
    unit = np.maximum(objectives, bounds) if name in ("dantzig", "road") else T @ T / 2
    assert_allclose(gaps, abs(objectives - bounds) / unit, rtol=1e-6, atol=1e-14)
    assert gaps[6] < 1e-2 or name == "free"  # which needs a tolerance to refine it


@pytest.mark.parametrize("name", NAMES)
def test_units_and_signs_change_no_figure(name):
    coefs = [optimum(name).coef, *candidates(name)]
    found = judged(name, coefs, tol=0.5)
    for size in 2.0**-30, 2.0**30:
        other = judged(name, coefs, tol=0.5, size=size, flipped=name != "variation")
        assert_allclose(other, found, rtol=1e-6, atol=4 * EPS)


@pytest.mark.parametrize("name", NAMES)
def test_a_point_is_judged_alike_alone_and_in_company(name):
    coefs = [optimum(name).coef, *candidates(name)[[0, 3, 8, 9]]]
    alone = np.hstack([judged(name, coef, tol=np.inf) for coef in coefs])
    assert_allclose(judged(name, coefs, tol=np.inf), alone, rtol=1e-9, atol=1e-14)


# Dantzig.


def test_dantzigs_bound_is_that_of_the_dual_point_once_it_is_feasible():
    best, S = optimum("dantzig"), R.T @ R + RIDGE * UNIT
    duals = np.array([best.dual / 2, 3 * best.dual, -best.dual, UNIT[0], 0 * UNIT[0]])
    bounds = judged("dantzig", [best.coef] * 5, duals)[3]
    duals /= np.maximum(abs(duals @ S / WEIGHTS).max(axis=1, keepdims=True), 1)
    expected = duals @ DELTA - ALPHA * abs(duals).sum(axis=1)
    assert_allclose(bounds, expected.clip(0), rtol=1e-10, atol=1e-13)
    assert bounds.max() <= best.objective * (1 + 1e-14)


def test_dantzig_under_a_ridge_above_every_variance():
    # With Σ = I, β is δ shrunk by α, over 1 + ρ.
    data, one = ll.Moments(np.eye(2), [3, 0.5]), np.ones(1)
    point, dual = points_of([0.2, 0]), points_of([0.1, 0])
    assert dantzig.certify(data, np.ones(2), 9, one, point, dual, 1e-13)[1][0].ok


def test_dantzigs_violation_is_the_worst_share_of_a_rows_terms():
    coefs = np.vstack([np.zeros(P), candidates("dantzig")[:6]])
    excess = abs(coefs @ (R.T @ R + RIDGE * UNIT) - DELTA) - ALPHA
    spread = np.outer(np.linalg.norm(coefs @ R.T, axis=1), np.linalg.norm(R, axis=0))
    _, gaps, violations, _ = judged("dantzig", coefs)
    assert_allclose(violations, (excess / (ALPHA + abs(DELTA) + spread)).max(axis=1))
    assert (gaps == np.inf).all()
    assert judged("dantzig", coefs[1], tol=judged("dantzig", coefs[1])[2, 0])[1] < 1


@pytest.mark.parametrize("size", [1e6, -1e12])
def test_what_cancels_in_a_constraint_counts_against_it(size):
    w = 2 * UNIT[1] / DELTA[1] + size * NULL
    assert judged("road", w, tol=abs(size) * EPS, flipped=True)[1] == np.inf
    assert judged("road", w, tol=abs(size) * EPS * 99)[1] < np.inf
    found = dantzig.infeasibility(DATA, 0, np.array([30.0]), points_of(size * NULL))
    assert abs(size) * EPS < found < abs(size) * EPS * 99


def test_an_excess_is_put_down_to_rounding_only_up_to_the_noise():
    sizes = np.array([[3.5, 0.5, 9], [4.5, 0, 9], [9, 1, 9], [np.nan, 0, 0]])
    factors, excused = dantzig.dual_scaling(sizes, np.array([4, 0, np.inf]), 1)
    assert factors[:3].tolist() == [1, 1, 0.5]
    assert excused[:3].tolist() == [[0, 0.5, 0], [0.5, 0, 0], [0.5, 0.5, 0]]
    assert not factors[3] > 0


@pytest.mark.parametrize("size", [1e6, 1e13, -1e15, 2.0**54 + 4, 1e18, -1e19])
@pytest.mark.parametrize("weight", [0, 1])
@pytest.mark.parametrize("shift", [0, 1])
def test_a_huge_null_part_of_a_dual_point_buys_it_no_room(size, weight, shift):
    x, z = np.array([-1, 1, 1, 3]), np.array([1, -1, -1, 1])
    z = z / 2**20 + [0, 0, 1, 1] if shift else z
    data = ll.Sample(np.c_[z, x, x, z], [0, 0, 1, 1])
    problem = ll.DantzigProblem(data, ll.L1([weight, 1, 99, weight]))
    # The optimum has 2 on the cheaper copy of x, and δ/variance on z.
    least = 2 + weight * shift * 2**40
    for dual in [size, 0, 99, -size], [size, 1, 0, -size]:
        found = problem.certify([shift * 2**40, 0, 2, 0], 0, dual=dual)
        assert found.lower_bound <= least * (1 + 1e-13)


@cache
def without_ridge():
    weights = WEIGHTS * (1 - UNIT[1])
    return weights, ll.DantzigProblem(DATA, ll.L1(weights)).solve(0, exact=True)


@pytest.mark.parametrize("size", [2.0**-40, 1, 2.0**40])
def test_a_dual_point_is_excused_its_rounding_and_no_more_in_any_units(size):
    (weights, best), data = without_ridge(), sample(size)[0]
    points = points_of([best.coef / size, 0 * NULL])
    dual = best.dual.astype(float)
    duals = points_of([dual + 100 * NULL, 3 * dual]).values / size**2
    duals = Points(np.arange(P), duals)
    _, found = dantzig.certify(data, weights, 0, np.zeros(2), points, duals, 1e-9)
    assert found[0].ok
    assert found[1].lower_bound * size == near(float(best.objective), 1e-11)
    best = optimum("dantzig")
    bound = judged("dantzig", 0 * NULL, 3 * best.dual, size=size)[3]
    assert bound == near(best.objective)


def test_figures_that_are_not_numbers_prove_nothing():
    unknown = dantzig.Figures(*np.array([[1], [np.nan], [0], [np.nan], [np.nan]]))
    _, (found,) = dantzig.verdict([unknown], 1)
    assert (found.gap, found.violation, found.lower_bound) == (np.inf, np.inf, 0)


@pytest.mark.parametrize("size", [2.0**-20, 2.0**20])
def test_a_floor_needs_both_of_its_witnesses(size):
    # Σ has the null vector (1, −1), along which δ = (1, −5) leaves a floor of 3.
    rows = np.array([[0, 0], [2, 2], [1, -5], [3, -3]]) * size
    data, witness = ll.Sample(rows, [0, 0, 1, 1]), np.array([7.0, -7]) * size
    scores = np.array([1.0, -1, 1, -1])

    def proves(alpha=2.9, floor=3, witness=witness, scores=scores):
        return dantzig.proves_floor(data, alpha * size, floor * size, witness, scores)

    assert proves()
    assert not proves(alpha=3)
    assert not proves(alpha=3 * (1 - 4 * EPS))
    assert not proves(floor=3 * (1 + 1e-7))
    assert not proves(floor=3 * (1 - 1e-7))
    assert not proves(witness=-witness)
    assert not proves(witness=0 * witness)
    assert not proves(witness=witness * [1 + 1e-9, 1])
    assert proves(witness=witness * [1 + 1e-13, 1])
    assert not proves(scores=scores * (1 + 1e-7))
    assert not proves(scores=scores * (1 - 1e-7))


# ROAD.


def test_roads_bound_and_violation_follow_from_its_multiplier():
    coefs = candidates("road")[[3, 4, 5, 8, 9]]
    lengths = np.linalg.norm(R, axis=0)
    for w, found in zip(coefs, judged("road", coefs).T, strict=True):
        variance, cost = w @ R.T @ R @ w, ALPHA * abs(w).sum()
        nu = (variance + cost) / 2
        slopes = nu * DELTA - R.T @ R @ w
        s = min(ALPHA / abs(slopes).max(), 1)
        errors = slopes - np.where(w, ALPHA * np.sign(w), slopes.clip(-ALPHA, ALPHA))
        terms = nu * abs(DELTA) + (variance**0.5 + abs(w) @ lengths) * lengths + ALPHA
        assert found[0] == near(variance / 2 + cost)
        assert found[2] == near((abs(errors) / terms).max())
        assert found[3] == near(2 * s * nu - s**2 * variance / 2, 1e-10)


@pytest.mark.parametrize("j", range(5))
def test_road_looks_at_the_features_that_a_point_leaves_out(j):
    w = 2 * UNIT[j] / DELTA[j]
    variance = w @ R.T @ R @ w
    for alpha in 1, 10, 100, 1e3:
        nu = (variance + alpha * abs(w[j])) / 2
        s = min(alpha / abs(nu * DELTA - R.T @ R @ w).max(), 1)
        bound = judged("road", w, alpha=alpha)[3]
        assert bound == near(2 * s * nu - s**2 * variance / 2, 1e-9)


def test_what_cancels_in_roads_scores_counts_against_it():
    assert judged("road", 2.0**70 * NULL, tol=np.inf, alpha=0)[1] >= 1
    size = 2.0**30
    w = 2 * UNIT[1] / DELTA[1] + size * NULL
    objective, gap, _, bound = judged("road", w, tol=np.inf, alpha=0)
    doubt = EPS * 2 * size * X[:, 0].std()
    least = doubt * (np.sqrt(2 * objective) + doubt)
    assert 0.99 * least < gap * objective - abs(objective - bound) < 9 * least


def test_road_refuses_a_point_off_its_equation():
    best = optimum("road").coef
    _, gaps, violations, _ = judged("road", [0.5 * best, 1.5 * best, 0 * best])
    assert (gaps == np.inf).all()
    assert violations == near([0.5, 0.5, 1])


@pytest.mark.parametrize("shift", [1, 2.0**-12])
def test_road_counts_a_variance_as_zero_only_at_the_level_of_rounding(shift):
    rows = np.array([[0, 0], [2, 2]] * 2) + np.outer([0, 0, 1, 1], [5, -1]) * shift
    data = ll.Sample(rows, [0, 0, 1, 1])
    assert road.shortest(data) == near(2 * rows[:, 0].std() / (5 * shift))
    coefs = np.array([[1, -1] + slip * np.array([1, 5]) for slip in (1e-13, 1e-8)])
    verdict = road.certify(data, np.zeros(2), points_of(coefs / 3 / shift), 1e-9)
    assert figures(verdict)[1].tolist() == [0, near(1, 1e-3)]


@cache
def exact_road():
    return ll.RoadProblem(DATA).solve(ALPHA, exact=True)


def test_what_road_excuses_is_taken_off_its_bound():
    bound = judged("road", exact_road().coef * (1 + 32 * EPS))[3]
    assert bound <= float(exact_road().objective) * (1 + 8 * EPS)


def test_a_point_whose_scores_alone_fill_a_batch():
    assert ll.LassoProblem(tall()).certify([2], 0).ok
    assert ll.RoadProblem(tall()).certify([2], 1).ok


@cache
def tall():
    y = np.arange(2**19 + 2) % 2
    return ll.Sample(y[:, None], y)
