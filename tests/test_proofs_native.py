"""The closed-form certificates: true, sharp, and the same in any units and signs."""

from functools import cache

import numpy as np
import plain_cvxpy
import pytest
from numpy.testing import assert_allclose
from synthetic import shifted

import lassolda as ll
from lassolda._certificates import dantzig, lasso, norm, products, road
from lassolda._penalties.fused import Chain
from lassolda._penalties.norms import Norms
from lassolda._penalties.slope import SortedL1
from lassolda._points import Points

EPS = np.finfo(float).eps
N, P = 12, 6
X, Y = shifted(N, P)
X = np.round(8 * X)
X[:, 5] = X[:, 0]
DATA = ll.Sample(X, Y)
A, T = (X - X.mean(axis=0)) / N**0.5, plain_cvxpy.targets(Y) / N**0.5
R, DELTA = plain_cvxpy.class_moments(X, Y)
UNIT = np.eye(P)
NULL = UNIT[0] - UNIT[5]  # a direction that changes no score
WEIGHTS, GROUPS = np.array([1, 0.5, 2, 1.5, 9, 1.25]), np.array([0, 0, 1, 1, 2, 2])
LOWER = np.array([0, -1, -0.005, -np.inf, -1, 0])
UPPER = np.array([0.02, 1, 0, np.inf, 0, np.inf])
ALPHA, RIDGE = 0.7, 3.0


def near(expected, rel=1e-12):
    return pytest.approx(expected, rel=rel, abs=0)


def points_of(coefs):
    coefs = np.array(coefs, dtype=float, ndmin=2)
    return Points(
        np.arange(coefs.shape[1]), coefs.reshape(*coefs.shape[:2], -1)
    ).trimmed()


def figures(verdict):
    """The objectives, gaps, violations and lower bounds."""
    found = [(each.gap, each.violation, each.lower_bound) for each in verdict[1]]
    return np.vstack([verdict[0], np.transpose(found)])


# Each problem is posed on columns times `units`, which are one size with any signs.


def penalty_of(name, units):
    size, ends = abs(units[0]), np.sort([LOWER / units, UPPER / units], axis=0)
    return {
        "weighted": Norms(WEIGHTS),
        "free": Norms(WEIGHTS * (1 - UNIT[1])),
        "ridge": Norms(WEIGHTS, 20 * size),
        "groups": Norms(WEIGHTS / 4, 0.0, GROUPS, np.array([1, 2, 9.0])),
        "plain groups": Norms(0 * WEIGHTS, 0.0, GROUPS, np.array([1, 2, 9.0])),
        "box": Norms(WEIGHTS, lower=ends[0], upper=ends[1]),
        "slope": SortedL1(np.linspace(2, 1, P)),
        "variation": Chain(0.0, 1.0),
    }[name]


LASSOS = ["weighted", "free", "ridge", "groups", "plain groups", "box", "slope"]
NAMES = [*LASSOS, "variation", "dantzig", "road"]


@cache
def sample(size=1, flipped=False):
    units = size * (np.array([-1, 1, -1, -1, 1, 1.0]) if flipped else np.ones(P))
    return ll.Sample(X * units, Y), units


@cache
def optimum(name):
    if name == "dantzig":
        return ll.DantzigProblem(DATA, ll.L1(WEIGHTS), ridge=RIDGE).solve(ALPHA)
    if name == "road":
        return ll.RoadProblem(DATA).solve(ALPHA)
    penalty = penalty_of(name, np.ones(P))
    return ll.LassoProblem(DATA, lambda b: penalty(b)).solve(ALPHA, "CLARABEL")


def judged(name, coefs, duals=None, tol=1e-9, size=1, flipped=False):
    data, units = sample(size, flipped)
    points = points_of(np.array(coefs) / units)
    alphas = np.full(len(points.values), ALPHA * size)
    if name == "road":
        return figures(road.certify(data, alphas, points, tol))
    if name == "dantzig":
        duals = [optimum(name).dual] * len(alphas) if duals is None else duals
        duals, ridge = points_of(np.array(duals) / units / size), RIDGE * size**2
        found = dantzig.certify(data, WEIGHTS, ridge, alphas, points, duals, tol)
        return figures(found) * np.array([[size], [1], [1], [size]])
    penalty = penalty_of(name, units)
    certify = lasso.certify if isinstance(penalty, Norms) else norm.certify
    return figures(certify(data, penalty, alphas, points, tol))


def candidates(name):
    best, noise = optimum(name).coef, np.random.default_rng(0).standard_normal((3, P))
    moves = [best / 9, -best / 9, -2 * best, *(noise / 50), 1e-6 * noise[0], 1e8 * NULL]
    coefs = np.array([best + move for move in moves] + [UNIT[1] / 99, -UNIT[3] / 9])
    if name == "road":
        return 2 * coefs / (coefs @ DELTA)[:, None]
    return coefs.clip(LOWER, UPPER) if name == "box" else coefs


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
    coefs = candidates(name)[[0, 3, 8, 9]]
    alone = np.hstack([judged(name, coef, tol=np.inf) for coef in coefs])
    assert_allclose(judged(name, coefs, tol=np.inf), alone, rtol=1e-9, atol=1e-14)


# The Lasso.


@pytest.mark.parametrize("name", ["weighted", "plain groups", "slope"])
def test_the_lassos_bound_is_the_best_feasible_multiple_of_the_residual(name):
    coefs, penalty = [np.zeros(P), *candidates(name)[:6]], penalty_of(name, np.ones(P))
    for coef, (objective, _, _, bound) in zip(
        coefs, judged(name, coefs).T, strict=True
    ):
        r = T - A @ coef
        most = ALPHA / penalty.dual_norm((A.T @ r)[:, None])
        theta = r * np.clip(r @ T / (r @ r), 0, min(most, 9 if name == "slope" else 1))
        assert bound == near(theta @ T - theta @ theta / 2, 1e-9)
        assert objective == near(r @ r / 2 + ALPHA * penalty.value(coef[:, None]))


def test_the_lassos_violation_is_the_distance_from_a_subgradient():
    coefs = candidates("ridge")
    slopes = (T - coefs @ A.T) @ A - ALPHA * 20 * coefs
    a = ALPHA * WEIGHTS
    errors = slopes - np.where(coefs, a * np.sign(coefs), slopes.clip(-a, a))
    terms = X.std(axis=0) * np.linalg.norm(T) + a + ALPHA * 20 * abs(coefs)
    assert_allclose(judged("ridge", coefs)[2], (abs(errors) / terms).max(1), rtol=1e-6)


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
    points = points_of([best + 1e-9 * UNIT[1], best, best + UNIT[2] / 99])
    _, gaps, _, bounds = figures(
        certify(DATA, penalty, np.full(3, alpha), points, 1e-7)
    )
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


# Dantzig.


def test_dantzigs_bound_is_that_of_the_dual_point_once_it_is_feasible():
    best, S = optimum("dantzig"), R.T @ R + RIDGE * UNIT
    duals = np.array([best.dual / 2, 3 * best.dual, -best.dual, UNIT[0], 0 * UNIT[0]])
    bounds = judged("dantzig", [best.coef] * 5, duals)[3]
    duals /= np.maximum(abs(duals @ S / WEIGHTS).max(axis=1, keepdims=True), 1)
    expected = duals @ DELTA - ALPHA * abs(duals).sum(axis=1)
    assert_allclose(bounds, expected.clip(0), rtol=1e-10, atol=1e-13)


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
    assert judged("road", w, tol=abs(size) * EPS)[1] == np.inf
    assert judged("road", w, tol=abs(size) * EPS * 99)[1] < np.inf
    found = dantzig.infeasibility(DATA, 0, np.array([30.0]), points_of(size * NULL))
    assert abs(size) * EPS < found < abs(size) * EPS * 99


def test_figures_that_are_not_numbers_prove_nothing():
    (found,) = dantzig.certificates(*np.array([[np.nan], [0], [np.nan], [np.nan]]), 1)
    assert (found.gap, found.violation, found.lower_bound) == (np.inf, np.inf, 0)


@pytest.mark.parametrize("size", [2.0**-20, 2.0**20])
def test_a_floor_needs_both_of_its_witnesses(size):
    # Σ has the null vector (1, −1), along which δ = (5, −1) leaves a floor of 3.
    rows = np.array([[0, 0], [2, 2], [5, -1], [7, 1]]) * size
    data, witness = ll.Sample(rows, [0, 0, 1, 1]), np.array([7.0, -7]) * size
    scores = np.array([-1.0, 1, -1, 1])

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


def test_road_refuses_a_point_off_its_equation():
    best = optimum("road").coef
    _, gaps, violations, _ = judged("road", [0.5 * best, 1.5 * best, 0 * best])
    assert (gaps == np.inf).all()
    assert violations == near([0.5, 0.5, 1])


@pytest.mark.parametrize("size", [2.0**-20, 2.0**20])
def test_road_counts_a_variance_as_zero_only_at_the_level_of_rounding(size):
    data = ll.Sample(np.array([[0, 0], [2, 2], [5, -1], [7, 1]]) * size, [0, 0, 1, 1])
    assert road.shortest(data) == near(2 * np.std([0, 2, 5, 7]) / 5)
    coefs = np.array([[1, -1] + slip * np.array([1, 5]) for slip in (1e-13, 1e-8)])
    verdict = road.certify(data, np.zeros(2), points_of(coefs / 3 / size), 1e-9)
    assert [each.ok for each in verdict[1]] == [True, False]


# Products with all columns.


def test_an_excess_is_put_down_to_rounding_only_up_to_the_noise():
    sizes, bounds = np.array([[1, 4.5, 10, 0.5, 3]]), np.array([4, 4, 4, 0, np.inf])
    factors, allowed = products.dual_scaling(sizes, bounds, np.ones((1, 5)))
    assert allowed.tolist() == [[0, 0.5, 1, 0.5, 0]]
    assert (factors * sizes).tolist() == [[1, 4.5, 5, 0.5, 3]]


WIDE = ll.Sample(*shifted(6, 200))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "variant", ["plain", "offset", "sides", "pairs", "zero", "any"]
)
def test_exactly_the_rows_above_their_bounds_are_notable(variant, seed):
    rng, m, design = np.random.default_rng(seed), 17, WIDE.design
    levels, weights = np.geomspace(9, 5, m), rng.uniform(1, 2, 200)
    vectors = rng.standard_normal((1, 6, 2 if variant == "pairs" else 1)).repeat(m, 0)
    vectors[3 + 4 * seed] += rng.standard_normal(vectors.shape[1:]) * 4
    offset = 3 * rng.standard_normal(200) if variant == "offset" else None
    sides = tuple(rng.random((2, 200)) < 0.5) if variant == "sides" else None
    levels = rng.permutation(levels) if variant == "any" else levels
    levels[-1] *= variant != "zero"
    expected = design.toarray().T @ vectors - (0 if offset is None else offset[:, None])
    sizes = np.linalg.norm(expected, axis=2)
    if sides:
        sizes *= np.where(expected[..., 0] < 0, *sides)
    # All rows are far within their bounds but a few, which lie just to either side.
    reach = (sizes[levels > 0] / levels[levels > 0, None]).max(axis=0)
    weights *= 30
    weights[:40] = reach[:40] * np.tile([1 - 1e-9, 1 + 1e-9], 20)
    above = (sizes > np.outer(levels, weights)).any(axis=0)
    above[[41, 77]] = True
    rows, found = products.notable_products(
        design, WIDE.deviations, vectors, levels, weights, [41, 77], offset, sides
    )
    assert rows.tolist() == np.flatnonzero(above).tolist()
    assert_allclose(found, expected[:, rows])
