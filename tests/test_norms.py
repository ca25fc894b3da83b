"""SLOPE, the nuclear norm, the fused chain and users' norms, against plain CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, sparse
from synthetic import shifted

import lassolda as ll
from lassolda._certificates.norm import certify
from lassolda._points import Points
from lassolda._solvers.norm import NormSolver


def rows(B):
    return cp.norm(B, 2, axis=1)


def ranks(p):
    return np.linspace(1, 0.3, p) ** 2


def top_three(p):
    return 1.0 * (np.arange(p) < 3)


def in_numpy(penalty):
    return ll.Penalty(None, penalty.prox, penalty.value, penalty.dual_norm)


def soft(v, step):
    return v - np.clip(v, -step, step)


L1 = {
    "value": lambda b: abs(b).sum(),
    "prox": soft,
    "dual_norm": lambda g: abs(g).max(),
}

# For p features, a penalty; and the same in CVXPY, of a matrix.
NORMS = {
    "slope": (
        lambda p: ll.SLOPE(ranks(p)),
        lambda B: cp.dotsort(rows(B), ranks(B.shape[0])),
    ),
    "top three": (
        lambda p: ll.SLOPE(top_three(p)),
        lambda B: cp.sum_largest(rows(B), 3),
    ),
    "nuclear": (lambda p: ll.Nuclear(), cp.normNuc),
    "chain": (
        lambda p: ll.FusedLasso(0.3),
        lambda B: 0.3 * cp.sum(cp.abs(B)) + 0.7 * cp.tv(B[:, 0]),
    ),
    "variation": (lambda p: ll.FusedLasso(0), lambda B: cp.tv(B[:, 0])),
    "own entries": (lambda p: ll.Penalty(**L1), lambda B: cp.sum(cp.abs(B))),
    "own groups": (
        lambda p: in_numpy(ll.GroupLasso(np.arange(p) // 4)),
        lambda B: 2 * cp.sum(rows(B.reshape((B.shape[0] // 4, -1), "C"))),
    ),
}
CASES = [(name, 2) for name in NORMS]
CASES += [(name, 4) for name in NORMS if name not in ("chain", "variation")]
each_case = pytest.mark.parametrize(("name", "classes"), CASES)


def pose(name, X, y):
    data = ll.Sample(X, y)
    norm = NORMS[name][0](data.shape[1]).bound(data.coef_shape)
    return data, norm, norm.alpha_max(data)[1]


def solve(data, norm, alphas, tol=1e-12):
    """The objectives, and certified coefficients of shape (alphas, p, K − 1)."""
    alphas = np.asarray(alphas, dtype=float)
    points = NormSolver(data, norm).path(alphas, min(tol, 1e-12))
    objectives, certificates = certify(data, norm, alphas, points, tol)
    assert max(certificate.gap for certificate in certificates) <= tol
    return objectives, points.on(np.arange(data.shape[1]))


def declared(name, X, Y, alpha):
    B = cp.Variable((X.shape[1], Y.shape[1]))
    fit = cp.sum_squares(Y - (X - X.mean(axis=0)) @ B) / (2 * len(X))
    return cp.Problem(cp.Minimize(fit + alpha * NORMS[name][1](B))), B


@each_case
@pytest.mark.parametrize("shape", [(12, 20), (50, 12)])
def test_matches_cvxpy_and_bounds_every_wrong_point(name, classes, shape):
    X, y = shifted(*shape, classes)
    data, norm, top = pose(name, X, y)
    alpha, null = top / 5, (data.Y**2).sum() / (2 * len(X))
    (objective,), (coef,) = solve(data, norm, [alpha])
    problem, B = declared(name, X, data.Y, alpha)
    best = problem.solve("CLARABEL")
    assert best - 1e-7 <= objective <= best + 1e-8
    assert_allclose(coef, B.value, atol=1e-3)

    jitter = np.random.default_rng(0).standard_normal(coef.shape)
    hidden = linalg.null_space(X - X.mean(axis=0)).sum(axis=1, keepdims=True)
    wrong = [0 * coef, -coef, 1.001 * coef, 1.01 * coef + 1e5 * hidden]
    for B.value in wrong + [coef + size * jitter for size in (1e9, 1, 1e-4)]:
        (found,), (certificate,) = certify(
            data, norm, np.array([alpha]), Points.of(B.value), 1e-9
        )
        assert found == pytest.approx(problem.objective.value, rel=1e-9)
        assert certificate.lower_bound <= objective
        assert certificate.gap >= (found - objective) / null * (1 - 1e-12)
        assert not certificate.ok


@each_case
def test_the_declaration_is_the_same_norm(name, classes):
    X, y = shifted(12, 8, classes)
    data, norm, _ = pose(name, X, y)
    expected = NORMS[name][1](cp.Constant(data.correlations)).value
    beta = cp.Constant(data.correlations.reshape(data.coef_shape))
    assert norm.value(data.correlations) == pytest.approx(expected)
    assert norm.has_declaration != name.startswith("own")
    if norm.has_declaration:
        assert norm(beta).value == pytest.approx(expected)
    else:
        with pytest.raises(ValueError, match="no CVXPY form"):
            norm(beta)


@each_case
def test_a_wide_path_starts_at_alpha_max_and_misses_nothing(name, classes):
    data, norm, top = pose(name, *shifted(16, 1200, classes))
    _, coefs = solve(data, norm, top * np.array([1, 0.999, 0.5, 0.3, 0.03]))
    assert norm.value(coefs[0]) == 0 < norm.value(coefs[1])
    assert (norm.alpha_max(data)[0] == np.inf) == (name == "variation")


@pytest.mark.parametrize("name", ["slope", "chain", "variation"])
@pytest.mark.parametrize("own", [False, True])
def test_zeros_and_ties_are_literal(name, own):
    X, y = shifted(30, 60)
    data, norm, top = pose(name, X, y)
    if own and name != "variation":
        norm = in_numpy(NORMS[name][0](60)).bound((60,))
    _, (coef,) = solve(data, norm, [top / 5])
    levels = np.unique(np.append(abs(coef), 0))
    assert 2 < len(levels) < np.count_nonzero(coef)
    assert np.diff(levels).min() > 1e-6


@each_case
@pytest.mark.parametrize(
    ("flaw", "shape"),
    [
        ("mixed units", (40, 12)),
        ("tiny", (12, 32)),
        ("duplicates", (12, 32)),
        ("duplicates", (40, 12)),
        ("low rank", (12, 32)),
        ("signs", (40, 12)),
        ("constant", (12, 32)),
    ],
)
def test_degenerate_designs(name, classes, shape, flaw):
    X, y = shifted(*shape, classes)
    rng, (n, p) = np.random.default_rng(3), shape
    X = {
        "mixed units": X * 10.0 ** rng.integers(-2, 3, p),
        "tiny": X * 1e-9,
        "duplicates": X[:, rng.integers(p // 3, size=p)],
        "low rank": X[rng.integers(5, size=n)],
        "signs": sparse.csr_array(1.0 * (X > 0.5)),
        "constant": np.where(np.arange(p) % 3, X, 0.1),
    }[flaw]
    data, norm, top = pose(name, X, y)
    _, coefs = solve(data, norm, top * np.array([0.3, 0.01, 0]), tol=1e-11)
    assert coefs[1].any()


@pytest.mark.parametrize("name", NORMS)
def test_close_columns_and_an_alpha_near_zero(name):
    X, y = shifted(60, 8)
    X[:, 1] = X[:, 0] + 1e-3 * (y + 0.2 * X[:, 1])
    data, norm, _ = pose(name, X, y)
    # Coefficients near 1,000 have too few digits for a smaller gap.
    objectives, _ = solve(data, norm, [1e-6, 1e-10, 1e-18, 0], tol=1e-8)
    least = np.linalg.lstsq(X - X.mean(axis=0), data.Y)[1][0] / 120
    assert_allclose(objectives[2:], least, rtol=1e-9)


@pytest.mark.parametrize("name", NORMS)
@pytest.mark.parametrize("X", [np.ones((8, 4)), np.tile(np.eye(2, 4), (4, 1))])
def test_equal_class_means_give_zero(name, X):
    data, norm, top = pose(name, X, [0, 0, 1, 1] * 2)
    assert top < 1e-15
    assert_allclose(solve(data, norm, [1, 0])[1], 0, atol=1e-15)


def test_variation_on_rows_that_sum_to_one():
    X, y = shifted(30, 10)
    data, norm, top = pose("variation", np.exp(X) / np.exp(X).sum(1, keepdims=True), y)
    assert norm.alpha_max(data) == (top, top)
    assert abs(solve(data, norm, [top / 3])[1]).max() < 100


def test_a_loose_tolerance_stops_early():
    data, norm, top = pose("nuclear", *shifted(20, 50, 3))
    alphas = top * np.geomspace(0.9, 0.05, 8)
    points = NormSolver(data, norm).path(alphas, 1e-3)
    gaps = [found.gap for found in certify(data, norm, alphas, points, 1e-3)[1]]
    assert 1e-8 < max(gaps) <= 1e-3


def edits(v, step):
    v -= np.clip(v, -step, step)
    return v


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("prox", lambda v, step: soft(v, step / 2)),
        ("prox", lambda v, step: soft(v, step * 1.000001)),
        ("prox", lambda v, step: v * (abs(v) > step)),
        ("prox", lambda v, step: v),
        ("prox", lambda v, step: 0 * v),
        ("prox", lambda v, step: soft(v, step)[:-1]),
        ("prox", lambda v, step: v * np.nan),
        ("prox", lambda v: v),
        ("prox", edits),
        ("value", lambda b: 2 * abs(b).sum()),
        ("value", lambda b: b @ b),
        ("value", abs),
        ("dual_norm", lambda g: abs(g).max() * 0.999999),
        ("dual_norm", lambda g: abs(g).max() * 2),
        ("dual_norm", np.linalg.norm),
        ("dual_norm", np.max),
        ("dual_norm", lambda g: 1 / 0),
    ],
)
def test_the_wrong_function_is_named(name, function):
    with pytest.raises(ValueError, match=f"penalty's {name} is wrong"):
        ll.Penalty(**L1 | {name: function}).bound((20,))


def test_a_fault_that_only_the_solver_meets_is_named():
    def prox(v, step):
        return soft(v, step if abs(v).max() < 1e3 else 0.9 * step)

    X, y = shifted(30, 20)
    data, norm = ll.Sample(X / 1e6, y), ll.Penalty(**L1 | {"prox": prox}).bound((20,))
    with pytest.raises(ValueError, match="prox is wrong"):
        NormSolver(data, norm).path(np.array([1e-7]), 1e-12)


def test_a_dual_norm_that_overlooks_a_feature_certifies_nothing():
    X, y = shifted(30, 400)
    X[:, 7] = y
    blind = ll.Penalty(**L1 | {"dual_norm": lambda g: abs(np.delete(g, 7)).max()})
    problem = ll.LassoProblem(ll.Sample(X / X.std(axis=0), y), blind)
    with pytest.raises(ValueError, match="dual_norm is wrong"):
        problem.certify(np.zeros(400), problem.alpha_max)


class Largest(ll.Penalty):
    """A native penalty in one class: ‖β‖∞."""

    def __call__(self, beta):
        return cp.norm_inf(beta)

    def value(self, b):
        return abs(b).max()

    def prox(self, v, step):
        sums = np.sort(abs(v))[::-1].cumsum()
        level = max(((sums - step) / np.arange(1, len(v) + 1)).max(), 0)
        return v.clip(-level, level)

    def dual_norm(self, g):
        return abs(g).sum()


def test_a_subclass_is_native_for_the_lasso_and_declared_elsewhere():
    data = ll.Sample(*shifted(30, 12))
    native, general = (ll.LassoProblem(data, P) for P in (Largest(), cp.norm_inf))
    assert native.is_native
    assert native.alpha_max == pytest.approx(general.alpha_max, rel=1e-9)
    assert_allclose(native.solve(0.3).coef, general.solve(0.3).coef, atol=1e-9)
    ours, theirs = (ll.DantzigProblem(data, P) for P in (Largest(), cp.norm_inf))
    assert ours.solve(0.3).objective == pytest.approx(theirs.solve(0.3).objective)


@pytest.mark.parametrize("name", ["slope", "chain", "nuclear", "own entries"])
def test_twenty_thousand_features(name):
    data = ll.Sample(*shifted(100, 20_000, 3 if name == "nuclear" else 2))
    problem = ll.LassoProblem(data, NORMS[name][0](20_000))
    solution = problem.solve(problem.alpha_max / 4)
    assert solution.solver == "proximal"
    assert solution.certificate.gap <= 1e-12
    assert solution.coef.any()


def test_a_prox_beside_a_function_is_compared_with_the_true_one():
    ll.Penalty(cp.norm1, soft).verify((9,), soft)
    with pytest.raises(ValueError, match="prox is wrong"):
        ll.Penalty(cp.norm1, lambda v, step: soft(v, step / 2)).verify((9,), soft)
    with pytest.raises(TypeError, match="lacks value and dual_norm"):
        ll.Penalty(prox=soft)
