"""The solver and the certificate for sums of norms, against plain CVXPY."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

from lassolda._certificates.lasso import certify
from lassolda._data.sample import Sample
from lassolda._penalties.norms import Norms
from lassolda._points import Points
from lassolda._solvers.blocks import BlockDescent

KINDS = ["rows", "groups", "sparse groups", "elastic net", "ridge", "everything"]
each_kind = pytest.mark.parametrize("kind", KINDS)
each_count = pytest.mark.parametrize("classes", [2, 4])


def draw(n, p, classes, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % classes
    X = rng.standard_normal((n, p)) + rng.standard_normal((n, 1))
    X[:, :6] += rng.standard_normal((classes, 6))[y]
    return X, y


def penalty(kind, p):
    """Groups are interleaved, and of unequal sizes."""
    groups = np.minimum(np.arange(p) % (p // 4), p // 4 - 2)
    b = np.sqrt(np.bincount(groups))
    if kind == "everything":
        weights = np.random.default_rng(1).random(p)
        weights[[0, 7]], weights[[1, 9]], b[0] = 0, np.inf, 0
        return Norms(weights, 0.05, groups, b / 3)
    return {
        "rows": Norms(np.ones(p)),
        "groups": Norms(np.zeros(p), 0.0, groups, b),
        "sparse groups": Norms(np.full(p, 0.5), 0.0, groups, b / 2),
        "elastic net": Norms(np.full(p, 0.1), 0.9),
        "ridge": Norms(np.zeros(p), 1.0),
    }[kind]


def grid(data, count=20, depth=0.01):
    top = np.linalg.norm(data.correlations, axis=1).max()
    return top * np.geomspace(1, depth, count)


def solve(data, norms, alphas, start=None, tol=1e-11):
    """Certified coefficients, of shape (alphas, p, K − 1)."""
    alphas = np.asarray(alphas, dtype=float)
    points = BlockDescent(data, norms, start).path(alphas, 1e-14)
    assert (np.diff(points.features) > 0).all()
    _, certificates = certify(data, norms, alphas, points, tol)
    assert len(certificates) == len(alphas)
    assert all(certificate.ok for certificate in certificates)
    return points.on(np.arange(data.shape[1]))


def declared(X, Y, norms, alpha):
    """The problem in plain CVXPY, and its variable."""
    B = cp.Variable((X.shape[1], Y.shape[1]))
    excluded = np.isinf(norms.weights)
    cost = np.where(excluded, 0, norms.weights) @ cp.norm(B, 2, axis=1)
    cost += norms.ridge / 2 * cp.sum_squares(B)
    if norms.groups is not None:
        for g, weight in enumerate(norms.group_weights):
            cost += weight * cp.norm(B[norms.groups == g], "fro")
    fit = cp.sum_squares(Y - (X - X.mean(axis=0)) @ B) / (2 * len(X))
    constraints = [B[excluded] == 0] if excluded.any() else []
    return cp.Problem(cp.Minimize(fit + alpha * cost), constraints), B


def breach(X, Y, norms, alpha, B):
    """The worst breach of the optimality conditions, one group at a time."""
    X = X - X.mean(axis=0)
    G = X.T @ (Y - X @ B) / len(X) / alpha - norms.ridge * B
    groups = np.arange(len(B)) if norms.groups is None else norms.groups
    worst = 0.0
    for g in np.unique(groups):
        b = 0 if norms.groups is None else norms.group_weights[g]
        rows, left = np.flatnonzero(groups == g), []
        size = np.linalg.norm(B[rows])
        for j in rows:
            if B[j].any():
                slope = norms.weights[j] / np.linalg.norm(B[j]) + b / size
                left.append(np.linalg.norm(G[j] - slope * B[j]))
            else:
                left.append(max(np.linalg.norm(G[j]) - norms.weights[j], 0))
        worst = max(worst, np.linalg.norm(left) - (0 if size else b))
    return worst


@each_kind
@each_count
@pytest.mark.parametrize("shape", [(20, 60), (90, 24)])
def test_matches_cvxpy(kind, classes, shape):
    X, y = draw(*shape, classes)
    data, norms = Sample(X, y), penalty(kind, shape[1])
    alphas = grid(data)
    coefs = solve(data, norms, alphas)
    for i in (6, 19):
        problem, B = declared(X, data.Y, norms, alphas[i])
        best = problem.solve(solver="CLARABEL")
        assert coefs[i].any()
        np.testing.assert_allclose(coefs[i], B.value, atol=1e-3)
        B.value = coefs[i]
        assert best - 1e-7 <= problem.objective.value <= best + 1e-10


@each_kind
@each_count
@pytest.mark.parametrize("shape", [(30, 1200), (700, 440)])
def test_screening_misses_nothing(kind, classes, shape):
    X, y = draw(*shape, classes)
    data, norms = Sample(X, y), penalty(kind, shape[1])
    alphas = grid(data, 10)
    coefs = solve(data, norms, alphas)
    for alpha, coef in zip(alphas[::3], coefs[::3], strict=True):
        assert breach(X, data.Y, norms, alpha, coef) < 1e-9
    (alone,) = solve(data, norms, alphas[-1:])
    np.testing.assert_allclose(alone, coefs[-1], rtol=0, atol=1e-10)
    assert np.array_equal(alone != 0, coefs[-1] != 0)


def test_a_column_that_only_suppresses_noise_is_found():
    X, y = draw(60, 2000, 3)
    noise = np.random.default_rng(2).standard_normal(60)
    noise -= (np.bincount(y, noise) / 20)[y]
    X[:, 0], X[:, -1] = 5 * (y + noise), 5 * noise
    data, norms = Sample(X, y), penalty("rows", 2000)
    assert solve(data, norms, grid(data))[-1, -1].any()


@each_count
def test_any_start_leads_to_the_same_point(classes):
    data = Sample(*draw(30, 600, classes))
    start = np.random.default_rng(0).standard_normal(data.coef_shape)
    for kind, i in zip(KINDS[::-1], (10, 19, 3, 15, 15, 8), strict=True):
        norms, alphas = penalty(kind, 600), grid(data)[[i]]
        (warm,), (cold,) = solve(data, norms, alphas, start), solve(data, norms, alphas)
        np.testing.assert_allclose(warm, cold, rtol=0, atol=1e-10)
        start = warm.reshape(data.coef_shape)


@each_kind
@each_count
@pytest.mark.parametrize("tol", [1e-2, 1e-5])
def test_a_loose_tolerance_is_met_and_used(kind, classes, tol):
    data, norms = Sample(*draw(30, 800, classes)), penalty(kind, 800)
    points = BlockDescent(data, norms).path(grid(data, 30), tol)
    _, found = certify(data, norms, grid(data, 30), points, tol)
    assert all(certificate.ok for certificate in found)
    assert kind == "ridge" or max(c.violation for c in found) > tol / 1e3


@pytest.mark.parametrize("kind", ["rows", "groups", "sparse groups"])
@each_count
@pytest.mark.parametrize("distance", [1e-4, 2e-6])
def test_near_duplicates_at_an_alpha_near_zero(kind, classes, distance):
    X, y = draw(60, 16, classes)
    X[:, [3, 5]] = X[:, [2, 4]] + distance * X[:, [3, 5]]
    data = Sample(X, y)
    solve(data, penalty(kind, 16), [1e-6, 1e-8, 1e-10, 1e-13, 0], tol=1e-9)


@pytest.mark.parametrize("kind", ["rows", "groups"])
def test_zero_at_alpha_max_and_not_below(kind):
    data, norms = Sample(*draw(30, 400, 3)), penalty(kind, 400)
    squares = (data.correlations**2).sum(axis=1)
    if kind == "groups":
        squares = np.bincount(norms.groups, squares) / norms.group_weights**2
    top = np.sqrt(squares.max())
    at, below = solve(data, norms, [top, top * (1 - 1e-10)])
    assert not at.any()
    assert below.any()


@pytest.mark.parametrize("kind", ["rows", "groups", "sparse groups"])
@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_units_only_rescale_the_solution(kind, unit):
    X, y = draw(25, 400, 3)
    data, norms = Sample(X, y), penalty(kind, 400)
    coefs = solve(data, norms, grid(data))
    scaled = solve(Sample(X * unit, y), norms, grid(data) * unit) * unit
    np.testing.assert_allclose(scaled, coefs, rtol=0, atol=1e-10)
    assert np.array_equal(scaled != 0, coefs != 0)


@each_kind
@each_count
@pytest.mark.parametrize("shape", [(16, 80), (80, 16)])
@pytest.mark.parametrize("flaw", ["mixed units", "duplicates", "low rank", "ties"])
def test_degenerate_designs(kind, classes, shape, flaw):
    X, y = draw(*shape, classes)
    rng, (n, p) = np.random.default_rng(3), shape
    X = {
        "mixed units": X * 10.0 ** rng.integers(-8, 9, p),
        "duplicates": X[:, rng.integers(p // 3, size=p)],
        "low rank": X[rng.integers(5, size=n)],
        "ties": np.sign(X),
    }[flaw]
    data = Sample(X, y)
    coefs = solve(data, penalty(kind, p), [*grid(data, 6, 1e-4), 0], tol=1e-9)
    assert coefs[-2].any()


@each_kind
@each_count
def test_alpha_zero_is_least_squares(kind, classes):
    X, y = draw(60, 16, classes)
    X[:, 3] = X[:, 2] + 1e-4 * X[:, 3]
    data, norms = Sample(X, y), penalty(kind, 16)
    kept = np.isfinite(norms.weights)
    expected = np.linalg.lstsq(X[:, kept] - X[:, kept].mean(axis=0), data.Y)[0]
    (coef,) = solve(data, norms, [0], tol=1e-9)
    np.testing.assert_allclose(coef[kept], expected, rtol=1e-5, atol=1e-7)
    assert not coef[~kept].any()


@each_kind
def test_constant_and_separating_columns(kind):
    X, y = draw(30, 40, 3)
    X[:, 20], X[:, 21] = 0.1, 3.0 * y
    data = Sample(X, y)
    coefs = solve(data, penalty(kind, 40), [*grid(data), 0])
    assert not coefs[:, 20].any()
    assert coefs[-2, 21].any()


@each_kind
@pytest.mark.parametrize("X", [np.ones((6, 12)), np.tile(np.eye(2, 12), (3, 1))])
def test_equal_class_means_give_zero(kind, X):
    assert not solve(Sample(X, [0, 0, 1, 1, 2, 2]), penalty(kind, 12), [1, 0]).any()


@each_count
def test_weights_of_zero_and_infinity(classes):
    X, y = draw(20, 500, classes)
    data, weights = Sample(X, y), np.ones(500)
    weights[:6], weights[[100, 200]] = np.inf, 0
    alphas = [100, *grid(data, 5, 1e-7), 0]
    coefs = solve(data, Norms(weights), alphas, tol=1e-9)
    assert np.flatnonzero(coefs[0].any(axis=1)).tolist() == [100, 200]
    assert not coefs[:, :6].any()


@each_kind
def test_sparse_input_sample_weights_and_permutations(kind):
    X, y = draw(24, 400, 3)
    X[np.abs(X) < 1.5] = 0
    counts, norms = np.arange(24) // 6 + 1, penalty(kind, 400)
    data = Sample(sparse.csr_array(X), y, counts)
    coefs = solve(data, norms, grid(data, 5))
    order = np.random.default_rng(0).permutation(400)
    repeated = Sample(X[:, order].repeat(counts, axis=0), y.repeat(counts))
    permuted = solve(repeated, norms.restricted(order), grid(data, 5))
    np.testing.assert_allclose(permuted, coefs[:, order], rtol=0, atol=1e-10)


@each_count
@pytest.mark.parametrize("weight", [0, 1e-4])
def test_dense_solutions_need_nothing_p_by_p(classes, weight):
    X, y = draw(12, 4000, classes)
    data, norms = Sample(X, y), Norms(np.full(4000, float(weight)), 1.0)
    solve(data, norms, [10])
    tracemalloc.start()
    (coef,) = solve(data, norms, [1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert coef.any(axis=1).sum() > 2000
    assert peak < 30 * X.nbytes


@pytest.mark.parametrize(
    ("name", "kind"), [("srbct", "rows"), ("nci60", "rows"), ("colon", "groups")]
)
def test_real_data(real_data, name, kind):
    data = Sample(*real_data(name)).standardized()
    assert solve(data, penalty(kind, data.shape[1]), grid(data, 50))[-1].any()


@each_kind
@each_count
def test_the_gap_bounds_the_excess_and_rejects_wrong_points(kind, classes):
    X, y = draw(20, 48, classes)
    data, norms = Sample(X, y), penalty(kind, 48)
    alpha = grid(data)[8]
    problem, B = declared(X, data.Y, norms, alpha)
    best, null = problem.solve(solver="CLARABEL"), (data.Y**2).sum() / 40
    (coef,) = solve(data, norms, [alpha])
    jitter = np.random.default_rng(0).standard_normal(coef.shape)
    jitter[np.isinf(norms.weights)] = 0
    largest = np.abs(coef).max(axis=1, keepdims=True) == np.abs(coef).max()
    wrong = [0 * coef, -coef, coef * ~largest, *solve(data, norms, [1.01 * alpha])]
    for size in (1, 1e-2, 1e-6):
        wrong += [coef + size * jitter, coef * (1 + size * jitter)]
    for B.value in wrong:
        excess = (problem.objective.value - best) / null
        # Under the loose tolerance, the dual point is also projected.
        for tol in (1, 1e-9):
            (objective,), (certificate,) = certify(
                data, norms, np.array([alpha]), Points.of(B.value), tol
            )
            assert objective == pytest.approx(problem.objective.value, rel=1e-12)
            assert certificate.gap >= excess - 1e-8
        assert not certificate.ok


@each_count
def test_the_rounding_of_a_large_column_excuses_no_small_one(classes):
    X, y = draw(40, 8, classes)
    X[:, 0] *= 1e-8
    X[:, 1:] *= 1e8
    data, alphas = Sample(X, y), np.array([1e-12])
    norms = Norms(np.zeros(8), 0.0, np.zeros(8, dtype=int), np.ones(1))
    without = Norms(np.array([np.inf, *[0] * 7]), 0.0, norms.groups, np.ones(1))
    (best,), _ = certify(
        data, norms, alphas, BlockDescent(data, norms).path(alphas, 1e-14), 1e-9
    )
    wrong = BlockDescent(data, without).path(alphas, 1e-14)
    (objective,), (certificate,) = certify(data, norms, alphas, wrong, 1e-9)
    assert certificate.gap >= (objective - best) / ((data.Y**2).sum() / 80) > 1e-3


def test_an_excluded_row_must_be_zero():
    data, alphas = Sample(*draw(20, 12, 3)), np.array([0.1, 0])
    points = BlockDescent(data, penalty("rows", 12)).path(alphas, 1e-14)
    weights = np.where(points.dense(0, 12).any(axis=1), np.inf, 1)
    _, certificates = certify(data, Norms(weights), alphas, points, 1e-9)
    assert not any(certificate.ok for certificate in certificates)


def test_the_projection_finds_the_one_column_outside_a_span():
    X, y = draw(6, 100, 4)
    X = X[:, :3] @ np.random.default_rng(0).integers(-2, 3, (3, 100))
    for column in (0, 50, 99):
        widened = np.insert(X, column, y, axis=1)
        assert solve(Sample(widened, y), penalty("rows", 101), [0])[0, column].any()
