"""Each step of the general certificate, on data small enough to check by definition."""

from fractions import Fraction
from functools import cache
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import plain_cvxpy
import pytest
from numpy.testing import assert_allclose
from proofs import EPS, near
from test_proofs_declared import DATA, DELTA, P, X, Y, normal

import lassolda as ll
from lassolda._conic import certificate, precise
from lassolda._conic.cones import Cones
from lassolda._conic.entries import Entries
from lassolda._conic.form import Witness
from lassolda._conic.program import Program
from lassolda._conic.projections import NONNEG
from lassolda._data.precise import PreciseData, rationals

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
    [([0, 0.25, 9], 0, 3, 0.75), ([0, 0.25, 9], -2, 0, 2), ([0, 0, 0], 2, 5, 2)],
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
        "other labels": lambda: ll.DantzigProblem(
            ll.Sample(X, -Y), hidden_l1, ridge=0.7
        ),
        "zero": lambda: ll.LassoProblem(
            DATA, lambda b: 1e4 * hidden_l1(b), lambda b: [b[0] >= 0]
        ),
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


def optimum(name):
    _, linked, witness = solved(name)
    return linked.values(witness.x, linked.form.beta)


def judged(name, coef=None, tol=1e-9):
    (problem, linked, witness), best = solved(name), optimum(name)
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
        assert found.gap > (1 + EPS) * (objective - found.lower_bound) / null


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


@pytest.mark.parametrize("factor", [0.5, 1.5, -4])
def test_a_breach_grows_with_the_points_size_over_the_optimums(factor):
    problem, *_ = solved("road")
    plain = problem.violation(factor * optimum("road")[:, 0], 0.05)
    found = judged("road", lambda best: factor * best)[1]
    assert found.violation == near(plain * max(abs(factor), 1))


def test_an_optimum_of_zero_leaves_the_room_that_the_data_suggests():
    (_, linked, _), step = solved("zero"), -np.eye(P)[:, :1]
    step *= linked.form.units[linked.form.beta]
    assert judged("zero", lambda _: step / 9)[1].violation == 1
    assert judged("zero", lambda _: step * 9)[1].violation == near(9)


@cache
def sharpened(name):
    problem, *_ = solved(name)
    images = problem._images(PreciseData(problem.data), rationals)
    features = problem._declared._working_set("CLARABEL")
    return precise.sharpen(features, rationals(0.05), images)


def shrunk(name, share):
    linked, witness = sharpened(name)
    x = witness.x.copy()
    x[linked.form.beta] *= 1 - rationals(share)
    return precise.certify(linked, witness._replace(x=x), None, 1e-50)[2]


def test_the_precise_certificate_sees_the_fortieth_digit():
    assert shrunk("road", 0).ok
    found, terms = shrunk("road", 1e-40), 2 + abs(DELTA) @ abs(optimum("road")[:, 0])
    assert found.violation == near(2e-40 / terms, 1e-9)
    assert 1e-42 < found.gap < 1e-39
    one, other = (shrunk(name, 1e-40).violation for name in ("dantzig", "other labels"))
    assert 0 < one == near(other)


def test_the_precise_certificate_needs_its_dual_equations():
    linked, witness = sharpened("road")
    with pytest.raises(ArithmeticError, match="dual equations"):
        precise.certify(linked, witness._replace(z=witness.z * 2), None, 1e-50)
