"""Folded concave penalties."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from synthetic import shifted

import lassolda as ll
from lassolda._certificates.lasso import certify_stationary
from lassolda._points import Points, Run
from lassolda._solvers.concave import Reweighting, settle


def log_sum(t, alpha):
    return alpha * np.log(1 + t / 0.3)


def log_sum_slope(t, alpha):
    return alpha / (0.3 + t)


def scad(t, a):
    middle = (7.4 * a * t - t**2 - a**2) / 5.4
    return np.where(t <= a, a * t, np.where(t <= 3.7 * a, middle, 2.35 * a**2))


def scad_slope(t, a):
    return np.minimum(a, np.maximum(3.7 * a - t, 0) / 2.7)


DECLARED = {
    "log-sum": (log_sum, log_sum_slope),
    "scad": (scad, scad_slope),
    "capped": (lambda t, a: a * np.minimum(t, 0.2), lambda t, a: a * (t < 0.2)),
    "exponential": (lambda t, a: a * (1 - np.exp(-t)), lambda t, a: a * np.exp(-t)),
    "ℓ1": (lambda t, a: a**2 * t, lambda t, a: a**2),
}


@pytest.mark.parametrize("name", DECLARED)
def test_alpha_at_inverts_the_slope_at_zero(name):
    penalty = ll.Concave(*DECLARED[name])
    for threshold in 1e-9, 0.37, 1e5:
        slope = DECLARED[name][1](0.0, penalty.alpha_at(threshold))
        assert slope == pytest.approx(threshold, rel=1e-15)


def test_scad_and_mcp_are_their_formulas():
    sizes, declared = np.linspace(0, 2, 41), ll.Concave(scad, scad_slope)
    assert_allclose(
        ll.SCAD().weights(sizes, 0.4), declared.weights(sizes, 0.4), atol=1e-15
    )
    assert ll.SCAD().total(sizes, 0.4) == pytest.approx(scad(sizes, 0.4).sum() / 0.4)
    assert ll.MCP().total([0.6, 5], 0.4) == pytest.approx((0.24 - 0.06 + 0.24) / 0.4)
    assert ll.MCP().alpha_at(0.37) == ll.SCAD().alpha_at(0.37) == 0.37
    assert (ll.MCP().weights(sizes, 0) == 1).all()


@pytest.mark.parametrize(
    ("value", "derivative", "message"),
    [
        (log_sum, lambda t, a: 1.01 * a / (0.3 + t), "not the slope of its value"),
        (log_sum, lambda t, a: a / (0.31 + t), "not the slope of its value"),
        (lambda t, a: log_sum(t, 1), log_sum_slope, "not the slope of its value"),
        (lambda t, a: scad(t, a) + a * (t > 1), scad_slope, "not the slope"),
        (lambda t, a: log_sum(t, 1), lambda t, a: 1 / (0.3 + t), "rise with alpha"),
        (lambda t, a: a * (t + t**2), lambda t, a: a * (1 + 2 * t), "not concave"),
        (lambda t, a: a * np.log(2 + t), lambda t, a: a / (2 + t), "value is not 0"),
        (lambda t, a: a * t**0.5, lambda t, a: a / 2 / t**0.5, "finite slope"),
        (log_sum, lambda t, a: -a / (0.3 + t), "negative"),
        (scad, lambda t, a: a if t < a else 0, "elementwise"),
        (lambda t, a: log_sum(t, a).sum(), log_sum_slope, "value is not 0"),
        (lambda t: t, log_sum_slope, r"value\(t, alpha\) failed"),
    ],
)
def test_a_faulty_declaration_is_named(value, derivative, message):
    with pytest.raises(ValueError, match=message):
        ll.Concave(value, derivative)


def stationarity_error(X, Y, B, slope, alpha):
    centred = X - X.mean(axis=0)
    gradient, sizes = centred.T @ (Y - centred @ B) / len(X), np.linalg.norm(B, axis=1)
    used, slopes = sizes > 0, slope(sizes, alpha) + 0 * sizes
    errors = gradient[used] - (slopes[used] / sizes[used])[:, None] * B[used]
    excess = np.linalg.norm(gradient, axis=1) - slopes
    return max(np.abs(errors).max(initial=0), excess.max())


@pytest.mark.parametrize("shape", [(40, 300), (80, 15)])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", DECLARED)
def test_a_path_is_stationary_and_made_of_single_solves(name, classes, shape):
    (X, y), (value, slope), p = shifted(*shape, classes), DECLARED[name], shape[1]
    data, penalty = ll.Sample(X, y), ll.Concave(value, slope)
    top = ll.LassoProblem(data).alpha_max
    alphas = np.array([penalty.alpha_at(t) for t in top * np.geomspace(1, 0.03, 12)])
    points = Reweighting(data, penalty).path(alphas, 1e-9)
    objectives, certificates = certify_stationary(data, penalty, alphas, points, 1e-9)
    assert list(points.values.any(axis=(1, 2))) == [False] + 11 * [True]
    for i, alpha in enumerate(alphas):
        B = points.dense(i, p)
        assert stationarity_error(X, data.Y, B, slope, alpha) < 1e-10
        assert certificates[i].ok
        misfit = ((data.Y - (X - X.mean(axis=0)) @ B) ** 2).sum() / (2 * len(X))
        cost = value(np.linalg.norm(B, axis=1), alpha).sum()
        assert objectives[i] == pytest.approx(misfit + cost, rel=1e-12)
    for i in 4, 11:
        alone = Reweighting(data, penalty).path(alphas[[i]], 1e-9)
        assert_allclose(alone.dense(0, p), points.dense(i, p), atol=1e-8)


@pytest.mark.parametrize("classes", [2, 3])
def test_any_solver_of_the_tangents_reaches_the_same_point(classes):
    data, penalty = ll.Sample(*shifted(60, 30, classes)), ll.MCP()

    def solve_tangent(weights):
        return Run(Points.of(ll.LassoProblem(data, ll.L1(weights)).solve(0.1).coef))

    weights = np.ones(30)
    for _ in range(300):
        plain = solve_tangent(weights).points.dense(0, 30)
        weights = np.maximum(1 - np.linalg.norm(plain, axis=1) / 0.3, 0)
    settled = settle(penalty, 0.1, solve_tangent, 30, 1e-9).points
    native = Reweighting(data, penalty).path(np.array([0.1]), 1e-9)
    assert_allclose(settled.dense(0, 30), plain, atol=1e-8)
    assert_allclose(native.dense(0, 30), plain, atol=1e-8)


@pytest.mark.parametrize("factor", [0, -1, 1 + 1e-6, 1e12])
def test_a_point_that_is_not_stationary_is_rejected(factor):
    data, alphas = ll.Sample(*shifted(40, 300)), np.array([0.2, 0.1])
    features, values = Reweighting(data, ll.SCAD()).path(alphas, 1e-9)
    values[1] *= factor
    _, (right, wrong) = certify_stationary(
        data, ll.SCAD(), alphas, Points(features, values), 1e-9
    )
    assert (right.ok, wrong.ok) == (True, False)
    assert (right.method, right.gap, right.lower_bound) == ("stationarity", None, None)


def test_several_classes_on_columns_too_alike_for_descent():
    X, y = shifted(40, 60, 3)
    problem = ll.LassoProblem(ll.Sample(X.cumsum(axis=1).cumsum(axis=1), y), "mcp")
    solution = problem.solve(1e-5 * problem.alpha_max)
    assert solution.solver == "reweighting"
    assert len(solution.support) > 5
