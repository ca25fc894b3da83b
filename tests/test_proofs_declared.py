"""What problems declare, and how it is evaluated, against the definitions."""

import cvxpy as cp
import numpy as np
import plain_cvxpy
import pytest
from numpy.testing import assert_allclose
from proofs import EPS, near
from scipy import sparse
from synthetic import shifted

import lassolda as ll
from lassolda._conic.expressions import Evaluation, Value
from lassolda._conic.images import NormalResidual, Residual, Shortfall

N, P = 9, 4
X, Y = shifted(N, P)
X *= [1, 30, 0.1, 5]
DATA = ll.Sample(X, Y)
A, (R, DELTA) = (X - X.mean(axis=0)) / N**0.5, plain_cvxpy.class_moments(X, Y)
COEF = np.array([0.5, -0.02, 0, 0.3])


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


# What the problems declare.


def test_the_lasso_declares_its_loss_on_repeated_or_weighted_rows():
    weights = np.arange(N) % 3 + 1
    rows = np.repeat(np.arange(N), weights)
    r = plain_cvxpy.targets(Y[rows]) - (X[rows] - X[rows].mean(axis=0)) @ COEF
    for loss, fit in [
        (None, np.mean(r**2) / 2),
        (cp.norm1, abs(r).sum()),
        (lambda r, w: w @ cp.abs(r), abs(r).mean()),
    ]:
        stated = ll.LassoProblem(ll.Sample(X, Y, weights), loss=loss)._declaration
        found = stated.at(COEF[:, None], [], 0.3)(stated.objective).value
        assert found == near(fit + 0.3 * abs(COEF).sum())


@pytest.mark.parametrize("norm", [None, cp.max])
def test_dantzig_declares_its_residual_with_its_sign_and_its_ridge(norm):
    problem = ll.DantzigProblem(DATA, ridge=0.7, norm=norm)
    residual = R.T @ R @ COEF + 0.7 * COEF - DELTA
    least = residual.max() if norm else abs(residual).max()
    assert problem.violation(COEF, least * (1 + 1e-9)) == 0
    assert problem.violation(COEF, least * (1 - 1e-9)) > 0


def test_dantzig_with_three_classes_declares_the_documented_differences():
    y = np.arange(N) % 4 % 3
    data = ll.Sample(X, y)
    c = (plain_cvxpy.targets(y) ** 2).mean()
    (image,) = ll.DantzigProblem(data)._images(data, float)
    assert_allclose(image.offset, 2 * (X - X.mean(axis=0)).T @ data.Y / (N * c))


def test_two_classes_declare_delta_itself():
    (image,) = ll.DantzigProblem(DATA)._images(DATA, float)
    assert image.offset[:, 0].tolist() == DATA.delta.tolist()


def test_road_ignores_a_row_of_no_weight():
    data = ll.Sample(X, Y, np.arange(N) > 0)
    scores, _ = ll.RoadProblem(data)._images(data, float)
    assert not scores.offset.any()


def test_road_declares_its_variance_and_its_equation():
    stated, w = ll.RoadProblem(DATA)._declaration, 2 * COEF / (DELTA @ COEF)
    at = stated.at(w[:, None], [], 0.3)
    assert at(stated.objective).value == near(w @ R.T @ R @ w / 2 + 0.3 * abs(w).sum())
    assert stated.violation(at) <= EPS
    assert stated.violation(stated.at(1.001 * w[:, None], [], 0.3)) > 1e-5
    assert stated.images[1].row_lengths == near(max(abs(DELTA) / X.std(axis=0)))


@pytest.mark.parametrize(
    "Problem", [ll.LassoProblem, ll.DantzigProblem, ll.RoadProblem]
)
def test_constraints_reach_the_certificate_and_cvxpy(Problem):
    problem = Problem(DATA, constraints=lambda b: [b[2] == 7])
    assert problem.violation(2 * COEF / (DELTA @ COEF), 1e6) == 1
    whole, beta = problem.to_cvxpy(1e3)
    whole.solve("CLARABEL")
    assert beta.value[2] == near(7, 1e-6)


# The images, each beside the offset and the matrix L that it stands for.


def image_of(kind, d):
    target, rows, scales = normal(N, d), np.array([4, 0, 7]), np.array([3, 0.1, 20])
    if kind == "all rows":
        return Residual(DATA.design, target, DATA.deviations), target, A
    if kind == "some rows":
        image = Residual(DATA.design, target, DATA.deviations, rows, scales)
        return image, target[rows] * scales[:, None], A[rows] * scales[:, None]
    if kind == "shortfall":
        return Shortfall(DELTA, target[:1], 1.0), target[:1], DELTA[None]
    S = R.T @ R + 0.7 * np.eye(P)
    image = NormalResidual(DATA.covariance.factor, target[:P], S.diagonal() ** 0.5, 0.7)
    return image, target[:P], S


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("kind", ["all rows", "some rows", "shortfall", "normal"])
def test_an_image_is_its_matrix(kind, d):
    image, offset, L = image_of(kind, d)
    coef, theta = normal(P, d) * (COEF != 0)[:, None], normal(*offset.shape)
    assert_allclose(image.offset, offset)
    assert_allclose(image.dot(coef), L @ coef)
    assert_allclose(image.tdot(theta), L.T @ theta)
    assert image.row_lengths.shape == (len(L),)
    first, *rest = image.factors(np.array([len(L) - 1]), np.array([0, 1]))
    assert_allclose(first @ rest[0] if rest else first, L[-1:, :2])
    for terms, least in [
        (image.dot_terms(coef), abs(L) @ abs(coef)),
        (image.tdot_terms(abs(theta)), abs(L.T) @ abs(theta)),
    ]:
        assert (least <= terms * (1 + 1e-12)).all()
        assert terms.sum() <= 4 * least.sum()

    beta = cp.Variable(coef.shape[:d], value=coef.reshape(coef.shape[:d]))
    expression, ties = image.to_cvxpy(beta)
    for tie in ties:
        tie.args[0].value = tie.args[1].value
        assert isinstance(tie, cp.constraints.Equality)
    assert expression.ndim == d
    assert_allclose(expression.value.reshape(offset.shape), offset - L @ coef)


def test_the_rank_of_a_normal_residual_is_at_most_the_number_of_rows():
    assert image_of("normal", 1)[0].rank == N


# Values, and the size of their terms.

U, V = cp.Variable(2), cp.Variable(2)
POWER_CONE = cp.PowCone3D(*U, V[0], 0.25)


def at(u, v=(0, 0), spread=1):
    pairs = (U, np.array(u, dtype=float)), (V, np.array(v, dtype=float))
    return Evaluation({leaf.id: Value(x, spread * abs(x)) for leaf, x in pairs})


def test_terms_do_not_cancel():
    M = np.array([[1, -2], [-3, 0]])
    for matrix in M, sparse.csr_array(M):
        value, terms = at([2, 1], [-5, 4])(matrix @ U - V - 1)
        assert (value.tolist(), terms.tolist()) == ([4, -11], [10, 11])


@pytest.mark.parametrize(
    ("atom", "value", "slopes"),
    [
        (cp.norm2(U), 5, [0.6, 0.8]),
        (cp.norm1(U), 7, [1, 1]),
        (cp.quad_over_lin(U, 5), 5, [1.2, 1.6]),
        (-cp.square(U[1]), -16, [0, 8]),
        (cp.minimum(U[1], 0), -4, [0, 1]),
    ],
)
def test_an_atom_passes_on_the_errors_of_its_arguments(atom, value, slopes):
    found = at([3, -4], spread=10)(atom)
    assert found.value == near(value)
    assert found.terms == near(abs(value) + np.dot(slopes, [30, 40]), 1e-3)


def test_each_matrix_of_a_batch_is_judged_by_its_own_terms():
    batch, matrices = (
        cp.Variable((3, 2, 2)),
        np.multiply.outer([-1, 1e12, 1], np.eye(2)),
    )
    evaluation = Evaluation({batch.id: Value(matrices, abs(matrices))})
    assert evaluation.violation(cp.PSD(batch)) == 1


def test_the_edge_of_a_domain_has_modest_terms():
    """Huge ones would excuse any breach."""
    assert at([1, 1]).violation(cp.sqrt(U[1] - U[0]) >= 1e-3) > 1e-4
    assert at([1, 1]).violation(cp.entr(U[1] - U[0]) >= 1) > 0
    edge = Evaluation({U.id: Value(np.array([-0.0, 1]), np.ones(2))})
    assert edge(cp.entr(U[0])) == (0, 0)


@pytest.mark.parametrize(
    ("constraint", "inside", "outside", "share"),
    [
        (U <= V, ([1, -9], [1, 0]), ([3, 1e12], [1, 1e12]), 2 / 4),
        (U <= 1, ([1, 0], [0, 0]), ([3, -1e12], [0, 0]), 2 / 4),
        (U == V, ([0, 2], [0, 2]), ([1, 2], [3, 2]), 2 / 4),
        (cp.Zero(U - V), ([0, 2], [0, 2]), ([1, 2], [3, 2]), 2 / 4),
        (cp.NonNeg(U - V), ([0, 3], [0, 2]), ([1, 2], [3, 2]), 2 / 4),
        (cp.SOC(V[0], U), ([3, -4], [5, 0]), ([4, -4], [0, 0]), 2**0.5),
        (cp.SOC(V, cp.vstack([U, U])), ([1, 0], [2, 0]), ([4, 1], [0, 1e12]), 2**0.5),
        (cp.diag(U) >> 0, ([0, 2], [0, 0]), ([-1, 2], [0, 0]), 1 / 2),
        (cp.ExpCone(V[0], *U), ([1, 3], [1, 0]), ([2, 2], [1, 0]), 1 / 5),
        (POWER_CONE, ([81, 16], [-23, 0]), ([81, 16], [-27, 0]), 3 / 124),
        (POWER_CONE, ([0, 16], [0, 0]), ([-1, 16], [0, 0]), 1 / 17),
        (POWER_CONE, ([16, 0], [0, 0]), ([16, -1], [0, 0]), 1 / 17),
    ],
)
def test_a_breach_is_a_share_of_its_own_terms(constraint, inside, outside, share):
    assert at(*inside).violation(constraint) == 0
    assert at(*outside).violation(constraint) == near(share)
    assert at([np.nan, 1], [1, 1]).violation(U <= V) == np.inf
