"""Each step of the general certificate, on data small enough to check by definition."""

from fractions import Fraction
from functools import cache
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import plain_cvxpy
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from synthetic import shifted

import lassolda as ll
from lassolda._conic import certificate, precise
from lassolda._conic.cones import Cones
from lassolda._conic.entries import Entries
from lassolda._conic.expressions import Evaluation, Value
from lassolda._conic.form import Witness
from lassolda._conic.images import NormalResidual, Residual, Shortfall
from lassolda._conic.program import Program
from lassolda._conic.projections import NONNEG
from lassolda._data.precise import PreciseData, rationals

EPS = np.finfo(float).eps
N, P = 9, 4
X, Y = shifted(N, P)
X *= [1, 30, 0.1, 5]
DATA = ll.Sample(X, Y)
A, (R, DELTA) = (X - X.mean(axis=0)) / N**0.5, plain_cvxpy.class_moments(X, Y)
COEF = np.array([0.5, -0.02, 0, 0.3])


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


def near(expected, rel=1e-12):
    return pytest.approx(expected, rel=rel, abs=0)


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
        (cp.inv_pos(U[0]), 1 / 3, [1 / 9, 0]),
        (cp.minimum(U[1], 0), -4, [0, 1]),
    ],
)
def test_an_atom_passes_on_the_errors_of_its_arguments(atom, value, slopes):
    found = at([3, -4], spread=10)(atom)
    assert found.value == near(value)
    assert found.terms == near(abs(value) + np.dot(slopes, [30, 40]), 1e-3)


def test_the_edge_of_a_domain_has_finite_terms():
    """Infinite ones would excuse any breach."""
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
        (cp.SOC(V[0], U), ([3, -4], [5, 0]), ([3, -4], [4, 0]), 1 / 8),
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


# Cone programs: min q·x²/2 + c·x + constant, subject to a·x ≤ b.


def program_of(q, c, a, b, constant=0.0):
    q, c, a, b = (np.array(each, dtype=float, ndmin=1) for each in (q, c, a, b))
    cones = Cones.linear(NONNEG, len(b))
    return Program(Entries.diagonal(q), c, Entries.diagonal(a), b, cones, constant)


def bound_of(program, x, z, linear=0.0, terms=0.0):
    linked = SimpleNamespace(program=program, pullback=lambda _: (linear, terms))
    return certificate.lower_bound(linked, Witness(np.array([x]), np.array([z]), []))


def test_a_row_of_a_program_is_breached_by_a_share_of_its_terms():
    program, x = program_of([0, 0], [0, 0], [-2, 1], [3, 0]), np.array([-4.0, 0])
    assert program.violation(-x) == 0
    assert program.violation(x) == near(5 / 11)
    assert program.violation(x, np.array([1, 0])) == near(5 / 13)


def test_the_terms_of_a_dual_equation_do_not_cancel():
    program, x, z = program_of(2, -7, -5, 0), np.array([-3.0]), np.array([4.0])
    assert program.dual_residual(x, z) == -6 - 7 - 20
    assert program.dual_terms(x, z) == program.dual_terms(-x, -z) == 6 + 7 + 20


@pytest.mark.parametrize("slip", [-32, 0, 32])
@pytest.mark.parametrize(
    "sizes", [(1, 1, 1), (1, 2**-12, 0), (0, 1, 0), (1, 1, -(2**40)), (2**9, 2**9, 0)]
)
def test_a_bound_is_true_in_rationals_and_loses_only_rounding(sizes, slip):
    rng = np.random.default_rng(0)
    for x in np.float32(rng.uniform(-99, 99, 20)).tolist():
        q, z, constant = (
            np.round(rng.uniform(1, 2, 3) * 2**16) / 2**16 * sizes
        ).tolist()
        if not q:
            z /= 3
        program = program_of(q, -q * x - z, 1, x, constant)
        c, point = Fraction(program.c[0]), Fraction(x)
        least = Fraction(q) * point**2 / 2 + c * point + Fraction(constant)
        bound = bound_of(program, x, z * (1 + slip * EPS))
        terms = q * x**2 + abs(z * x) + abs(constant)
        assert 0 <= least - Fraction(bound) <= (4 + 2 * abs(slip)) * EPS * terms


def test_a_dual_equation_must_hold_to_the_rounding_of_its_own_terms():
    program = program_of(0, -1, 1, 1)
    assert bound_of(program, 1.0, 1 + 1e-13) == -np.inf
    assert bound_of(program, 1.0, 1 + 1e-13, terms=100.0) == near(-1)
    assert bound_of(program, 1.0, 3.0, linear=-2.0) == near(-3)
    assert bound_of(program, 1.0, 2.0, terms=np.inf) == -np.inf
    assert bound_of(program_of(0, 0, 1, 1), 0.0, 0.0) == 0


def test_one_bad_entry_spoils_a_witness():
    program, ones = program_of([0, 0], [-1, 0], [1, 1], [1, 1]), np.ones(2)
    for z, terms in ([1, -np.inf], 0), ([1, 1], 0), ([1, 1], np.array([0, np.inf])):
        linked = SimpleNamespace(program=program, pullback=lambda _, t=terms: (0, t))
        witness = Witness(ones, np.array(z, dtype=float), [])
        assert certificate.lower_bound(linked, witness) == -np.inf


def test_a_gap_is_over_the_unit_or_else_the_larger_objective():
    def gap(objective, bound, unit):
        excess, program = abs(objective - bound), program_of(0, 1e-9, 1, 1)
        return certificate.relative_gap(program, excess, objective, bound, unit, 1)

    assert gap(5, 3, 8) == 2 / 8
    assert gap(5, 3, None) == gap(-3, -5, None) == 2 / 5
    assert gap(0, 0, None) == gap(0, 0, 0) == 0
    assert gap(1, 0, 0) == 1
    assert gap(5, -np.inf, None) == gap(np.nan, 3, 8) == np.inf
    # The unit gives way to an optimum that dwarfs it, but not to such a candidate.
    assert gap(1e15, 0, 8) == 1e15 / 8
    assert gap(1e15 + 1, 1e15, 8) == near(1e-12)


@pytest.mark.parametrize(
    ("prices", "constant", "count", "size"),
    [([0, 0.25, 9], 0, 3, 0.75), ([0, 0.25, 9], -2, 0, 2.25), ([0, 0, 0], 2, 5, 2)],
)
def test_an_objective_near_zero_is_allowed_only_rounding(prices, constant, count, size):
    program = program_of([0] * 3, prices, [1] * 3, [1] * 3, constant)

    def gap(share, unit=None):
        excess = share * size * program.rounding
        return certificate.relative_gap(program, excess, excess, 0, unit, count)

    assert gap(0.99) <= program.rounding
    assert gap(1.01) == 1
    assert gap(0.99, unit=1e-20) > 1


# Whole problems, each solved once.


def hidden_l1(b):
    return cp.sum(cp.maximum(b, -b))


@cache
def solved(name):
    problem = {
        "lasso": lambda: ll.LassoProblem(DATA, hidden_l1),
        "road": lambda: ll.RoadProblem(DATA, hidden_l1),
        "dantzig": lambda: ll.DantzigProblem(DATA, hidden_l1, ridge=0.7),
    }[name]()
    ((form, witness),) = problem._declared.optimum(0.05).witnesses
    return problem, form.at(0.05), witness


@pytest.mark.parametrize("name", ["lasso", "road", "dantzig"])
def test_the_pullback_is_the_transpose_of_the_images_equations(name):
    _, linked, _ = solved(name)
    form, size = linked.form, len(linked.program.c)
    thetas = [normal(*slots.shape) for slots in form.images]
    expected, least = np.zeros(size), np.zeros(size)
    for slots, image, theta in zip(form.images, linked.images, thetas, strict=True):
        J, units = np.eye(size)[slots[:, 0]], form.units[slots]
        J[:, form.beta[:, 0]] = image.dot(np.diag(form.units[form.beta[:, 0]])) / units
        J[:, [form.one]] = -image.offset / units
        expected += J.T @ theta[:, 0]
        least += abs(J.T) @ abs(theta[:, 0])
    linear, terms = linked.pullback(thetas)
    assert_allclose(linear, expected)
    assert (least <= terms * (1 + 1e-12)).all()
    assert (terms <= 9 * least).all()


def judged(name, coef=None, tol=1e-9):
    problem, linked, witness = solved(name)
    best = linked.values(witness.x, linked.form.beta)
    coef, unit = best if coef is None else coef(best), problem._declared.unit
    return certificate.certify(linked, 0.05, coef, [], witness, unit, tol)


def test_the_gap_is_the_true_one_and_a_little_rounding():
    least, found = judged("lasso")
    null = (plain_cvxpy.targets(Y) ** 2).mean() / 2
    assert 0 < (least - found.lower_bound) / null < found.gap < 1e-13
    for factor in 0, -1, 1.1, 1e6:
        objective, found = judged("lasso", lambda best, k=factor: k * best)
        assert found.gap == near((objective - least) / null, 1e-9)
        assert found.violation == 0


def test_an_infeasible_point_has_a_gap_only_within_the_tolerance():
    least, _ = judged("road")
    assert judged("road", lambda best: 0.99 * best)[1].gap == np.inf
    objective, found = judged("road", lambda best: 0.99 * best, tol=0.5)
    assert found.gap == near(1 - objective / least, 1e-9)
    assert judged("road", lambda best: 0.99 * best, found.violation)[1].gap == found.gap


@pytest.mark.parametrize("size", [1e3, -1e9, 1e20])
def test_a_large_point_gets_no_more_room_than_the_optimum(size):
    along = size * np.array([[DELTA[1]], [-DELTA[0]], [0], [0]])
    _, short = judged("road", lambda best: 0.99 * best + along)
    _, met = judged("road", lambda best: best + along)
    assert short.violation > 1e-3
    assert abs(size) * EPS / 100 < met.violation < abs(size) * EPS * 1000


@cache
def sharpened():
    problem, *_ = solved("road")
    images = problem._images(PreciseData(DATA), rationals)
    features = problem._declared._working_set("CLARABEL")
    return precise.sharpen(features, rationals(0.05), images)


def test_the_precise_certificate_sees_the_fortieth_digit():
    linked, witness = sharpened()
    assert precise.certify(linked, witness, None, 1e-50)[2].ok
    x, beta = witness.x.copy(), linked.form.beta
    x[beta] *= 1 - rationals(1e-40)
    found = precise.certify(linked, witness._replace(x=x), None, 1e-50)[2]
    assert 1e-41 < found.violation < 1e-40
    assert 1e-42 < found.gap < 1e-39
    with pytest.raises(ArithmeticError, match="dual equations"):
        precise.certify(linked, witness._replace(z=witness.z * 2), None, 1e-50)
