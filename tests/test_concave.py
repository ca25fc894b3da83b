"""Folded concave penalties."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lassolda as ll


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
