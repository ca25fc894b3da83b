"""Lowering must agree with the expression's own value, or decline."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import lassolda as ll
from lassolda._penalties.lowering import lower
from lassolda._penalties.norms import Norms

P = 6
W = np.array([0, 1, 2, 0.5, 3, 1])
MASK = W > 0.7
D = np.diff(np.eye(P), axis=0)
CAPS = np.array([0.3, np.inf, 0, 1, np.inf, 0.1])
LISTS = [[0, 3], [1], [5, 2]]


def agrees(expression, constraints, beta):
    """Whether it was lowered. If so, it must say the same at random points."""
    native = lower(expression, constraints, beta)
    if native is None:
        return False
    assert expression.is_convex()
    assert all(constraint.is_dcp() for constraint in constraints)
    rng = np.random.default_rng(0)
    points = [rng.standard_normal(beta.shape) for _ in range(3)]
    points += [t * row for row in np.eye(beta.size) for t in (-5, -0.2, 0.05, 0.4, 5)]
    least, most = np.full((2, beta.size), [[-np.inf], [np.inf]])
    if isinstance(native, Norms):
        if native.is_bounded:
            least, most = native.box
        held = np.isinf(native.weights).repeat(beta.size // P)
        least, most = np.where(held, 0, least), np.where(held, 0, most)
    points += [
        (9 * point.ravel()).clip(0.999 * least, 0.999 * most) for point in points[:3]
    ]
    for point in points:
        beta.value = point = point.reshape(beta.shape)
        inside = ((least <= point.ravel()) & (point.ravel() <= most)).all()
        value = expression.value
        met = all(np.all(c.violation() <= 1e-12) for c in constraints)
        assert inside == (met and value < np.inf)
        if inside:
            assert native.value(point.reshape(P, -1)) == pytest.approx(value, rel=1e-12)
    return True


class Doubled(cp.norm1):
    def numeric(self, values):
        return 2 * super().numeric(values)


READ = [
    cp.norm1,
    lambda b: cp.norm(b, 1) / 4,
    lambda b: cp.pnorm(-b, 1),
    lambda b: cp.sum(cp.abs(b)),
    lambda b: cp.mean(cp.abs(b)),
    lambda b: W @ cp.abs(b),
    lambda b: cp.abs(b).T @ W,
    lambda b: cp.sum(cp.abs(cp.multiply(W, b))),
    lambda b: cp.sum(cp.multiply(cp.abs(b), W)),
    lambda b: cp.norm1(b / (1 + W)),
    lambda b: cp.norm1(np.diag(W) @ b),
    lambda b: cp.norm1(sparse.diags_array(W) @ b),
    lambda b: cp.norm1(b[2:]) + 3 * cp.norm1(b[::-2]) + cp.abs(b[0]),
    lambda b: cp.norm1(b[MASK]),
    lambda b: cp.norm1(cp.hstack([b[:2], 2 * b[1:], 0])),
    lambda b: cp.Parameter(nonneg=True, value=2) * cp.norm1(b),
    lambda b: 0 * cp.norm1(b),
    cp.sum_squares,
    lambda b: 0.3 * cp.norm1(b) + cp.sum(b**2) / 2,
    lambda b: cp.norm(b) ** 2 + cp.sum(cp.square(cp.abs(2 * b))),
    lambda b: cp.quad_over_lin(b, 4),
    cp.norm2,
    lambda b: sum(len(g) ** 0.5 * cp.norm(b[g]) for g in LISTS) + cp.norm1(b),
    lambda b: cp.sum(cp.hstack([cp.norm(2 * b[:3]), cp.norm(b[3:])])),
    lambda b: cp.mixed_norm(cp.reshape(b, (2, 3), order="F"), 2, 1),
    lambda b: W[1:4] @ cp.norm(cp.reshape(b, (2, 3), order="C"), 2, axis=0),
    cp.tv,
    lambda b: cp.norm1(b) + 2 * cp.norm1(cp.diff(b)),
    lambda b: cp.sum(cp.abs(b[:-1] - b[1:])) + cp.norm1(b) / 3,
    lambda b: cp.norm1(D @ b),
    ll.L1(CAPS),
    ll.ElasticNet(0.3, W),
    ll.GroupLasso(LISTS, 0.2),
    ll.FusedLasso(0.3),
]
DECLINED = [
    cp.norm_inf,
    cp.sum,
    Doubled,
    lambda b: cp.norm1(b) + 1,
    lambda b: cp.norm1(b - 1),
    lambda b: cp.norm1(b) + b[0],
    lambda b: 2 * cp.norm1(b) - cp.norm1(b),
    lambda b: (W - 1) @ cp.abs(b),
    lambda b: CAPS @ cp.abs(b),
    lambda b: np.full(P, np.nan) @ cp.abs(b),
    lambda b: cp.norm1(1j * b),
    lambda b: cp.norm1(b) ** 2,
    lambda b: cp.norm1(b - cp.mean(b)),
    lambda b: cp.norm1(b + cp.Variable(P)),
    lambda b: cp.Parameter(nonneg=True) * cp.norm1(b),
    lambda b: cp.norm(b, 3),
    lambda b: cp.sum(cp.abs(b) ** 3),
    lambda b: cp.sum(cp.pos(b)),
    lambda b: cp.sum_squares(b[1:]),
    lambda b: cp.sum_squares(cp.diff(b)),
    lambda b: cp.sum(b) ** 2,
    lambda b: cp.norm(cp.multiply(W, b)),
    lambda b: cp.norm(b[[0, 0, 1]]),
    lambda b: cp.norm(b[:3]) + cp.norm(b[2:]),
    lambda b: cp.norm(cp.diff(b)),
    lambda b: cp.tv(b[1:]),
    lambda b: cp.tv(b[[0, 2, 1, 3, 4, 5]]),
    lambda b: cp.tv(b) + W @ cp.abs(b),
    lambda b: cp.tv(b) + cp.sum_squares(b),
    lambda b: cp.norm1(cp.diff(b, 2)),
    lambda b: cp.norm1(b[1:] + b[:-1]),
    lambda b: cp.norm(cp.reshape(b, (2, 3), order="C"), 1),
    cp.abs,
]


@pytest.mark.parametrize(("i", "penalty"), list(enumerate(READ + DECLINED)))
def test_penalties_of_a_vector(i, penalty):
    b = cp.Variable(P)
    assert agrees(penalty(b), [], b) == (i < len(READ))


@pytest.mark.parametrize(
    ("penalty", "read"),
    [
        (lambda B: cp.mixed_norm(B, 2, 1), True),
        (lambda B: W @ cp.norm(B, 2, axis=1) + cp.sum_squares(B), True),
        (lambda B: cp.sum(cp.norm(B.T @ np.diag(W), 2, axis=0)), True),
        (lambda B: cp.sum(cp.norm(cp.multiply(W[:, None], B), 2, axis=1)), True),
        (lambda B: sum(cp.norm(B[g], "fro") for g in LISTS), True),
        (ll.GroupLasso(LISTS, 0.2), True),
        (ll.L1(CAPS), True),
        (lambda B: cp.sum(cp.abs(B)), False),
        (lambda B: cp.sum(cp.norm(B, 2, axis=0)), False),
        (lambda B: cp.mixed_norm(B @ np.diag([1, 2]), 2, 1), False),
        (lambda B: cp.mixed_norm(cp.reshape(B.T, (P, 2), order="C"), 2, 1), False),
        (lambda B: cp.norm(B, 2), False),
        (cp.tv, False),
        (ll.FusedLasso(), False),
    ],
)
def test_penalties_of_a_matrix(penalty, read):
    B = cp.Variable((P, 2))
    assert agrees(penalty(B), [], B) == read
    assert lower(penalty(B), [B >= 0], B) is None


@pytest.mark.parametrize("units", [None, 1 + W])
@pytest.mark.parametrize(
    ("constraints", "read"),
    [
        (lambda b: [b >= 0], True),
        (lambda b: [cp.NonNeg(b[:2]), b[3:] <= 0], True),
        (lambda b: [b <= CAPS, b >= -np.inf], True),
        (lambda b: [-2 * b <= 1, b - 1 <= 0, b[[1, 1]] <= [0.3, 0.1]], True),
        (lambda b: [cp.abs(b) <= CAPS], True),
        (lambda b: [3 * cp.norm_inf(b[MASK] - 0.1) <= 1], True),
        (lambda b: [cp.max(b) <= 0.3, cp.min(b[:3]) >= 0], True),
        (lambda b: [cp.multiply(np.sign(W - 1), b) >= 0], True),
        (lambda b: [b[MASK] == 0, b[0] >= 0], True),
        (lambda b: [b >= 0.1], False),
        (lambda b: [b[0] == 1], False),
        (lambda b: [b >= np.inf], False),
        (lambda b: [b <= np.nan], False),
        (lambda b: [0 * b <= -1], False),
        (lambda b: [cp.sum(b) == 0], False),
        (lambda b: [cp.diff(b) >= 0], False),
        (lambda b: [cp.norm1(b) <= 1], False),
        (lambda b: [cp.abs(b) >= 0], False),
        (lambda b: [cp.abs(b) <= b[0]], False),
        (lambda b: [b <= cp.Variable(P)], False),
        (lambda b: [cp.SOC(cp.Constant(1), b)], False),
    ],
)
def test_constraints(constraints, read, units):
    b = cp.Variable(P)
    listed = constraints(b if units is None else cp.multiply(units, b))
    assert agrees(cp.norm1(b), listed, b) == read


STEPS = [
    lambda x: x,
    lambda x: -2 * x,
    lambda x: x / 3,
    lambda x: x.T,
    lambda x: x[::-1],
    lambda x: x[[0, -1, 0]],
    lambda x: x[: 1 + x.shape[0] // 2],
    lambda x: x + x[::-1],
    lambda x: x - 0.25,
    lambda x: cp.diff(x) if x.shape[0] > 1 else x,
    lambda x: cp.hstack([x, 2 * x]),
    lambda x: cp.vstack([x, x]),
    lambda x: cp.vec(x, order="F"),
    lambda x: cp.reshape(x, (-1, 2 - x.size % 2), order="C"),
    lambda x: cp.multiply(np.resize(W, x.shape), x),
    lambda x: np.eye(x.shape[0], k=1) @ x,
    lambda x: x @ np.diag(np.resize(W[1:], x.shape[-1])),
    lambda x: cp.sum(x, axis=0, keepdims=True),
    cp.abs,
]
REDUCTIONS = [
    cp.norm1,
    cp.sum_squares,
    lambda x: cp.norm(x, "fro"),
    lambda x: cp.sum(cp.norm(x, 2, axis=x.ndim - 1)),
    lambda x: cp.norm1(cp.norm(x, 2, axis=0)),
    lambda x: cp.sum(cp.multiply(np.resize(W, x.shape), cp.abs(x))),
]
LIMITS = [
    lambda x: x <= 0.3,
    lambda x: x >= 0,
    lambda x: cp.abs(x) <= 1,
    lambda x: x == 0,
]


def chains(ends):
    steps = st.lists(st.sampled_from(STEPS), max_size=3)
    return st.builds(lambda first, end: [*first, end], steps, st.sampled_from(ends))


def applied(chain, x):
    for step in chain:
        x = step(x)
    return x


@settings(max_examples=300)
@given(
    st.sampled_from([(P,), (P, 2)]),
    st.lists(chains(REDUCTIONS), min_size=1, max_size=2),
    st.lists(chains(LIMITS), max_size=1),
)
def test_no_composition_is_misread(shape, terms, limits):
    b = cp.Variable(shape)
    expression = sum(applied(term, b) for term in terms)
    agrees(expression, [applied(limit, b) for limit in limits], b)


def test_the_nuclear_norm_alone_is_native():
    y = np.arange(12) % 3
    data = ll.Sample(np.random.default_rng(0).normal(size=(12, 5)), y)
    native = ll.LassoProblem(data, cp.normNuc)
    doubled = ll.LassoProblem(data, lambda b: cp.normNuc(2 * b))
    assert native.is_native
    assert not doubled.is_native
    assert not ll.LassoProblem(data, cp.normNuc, lambda b: [b >= 0]).is_native
    assert native.solve(0.2).objective == pytest.approx(doubled.solve(0.1).objective)
