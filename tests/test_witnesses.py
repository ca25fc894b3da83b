"""Each certificate is handed dual points that are wrong, and must not believe them."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from catalogue import DATA, P, pose
from flint import fmpq

import lassolda as ll
from lassolda._conic import certificate
from lassolda._conic.cones import Cones
from lassolda._conic.projections import EXP, NONNEG, POWER, PSD, SOC
from lassolda._exact import proof
from lassolda._exact.bounds import Bounds
from lassolda._exact.gram import Products

NAMES = [
    "lasso/hidden l1",
    "lasso/overlapping",
    "lasso/softplus",
    "lasso/spectral",
    "lasso/power cone",
    "lasso/root",
    "dantzig/top-k",
    "dantzig/by groups",
    "road/berhu",
    "road/zero sum",
]


def optimum(name, share=1):
    problem = pose(name)
    alpha = problem.grid(3, 0.1)[1] * share
    ((form, witness),) = problem._declared.optimum(alpha).witnesses
    return problem, alpha, form, witness


@pytest.mark.parametrize("name", NAMES)
def test_a_spoiled_witness_proves_nothing_false(name):
    problem, alpha, form, witness = optimum(name)
    linked, least = form.at(alpha), problem.solve(alpha).objective
    assert certificate.lower_bound(linked, witness) == pytest.approx(least, rel=1e-11)
    x, z, multipliers = witness
    noise = np.random.default_rng(0).standard_normal(len(z))
    spoiled = [
        witness._replace(z=z * (1 + 1e-9)),
        witness._replace(z=z + 1e-9 * noise),
        witness._replace(z=z * np.nan),
        witness._replace(multipliers=[each * (1 + 1e-9) for each in multipliers]),
        witness._replace(multipliers=[0 * each for each in multipliers]),
        type(witness)(x, 1.001 * z, [1.001 * each for each in multipliers]),
    ]
    for each in spoiled:
        assert certificate.lower_bound(linked, each) == -np.inf


@pytest.mark.parametrize("name", ["lasso/hidden l1", "road/zero sum"])
def test_multipliers_outside_their_cones_are_not_believed(name):
    """Those at a larger α meet the equations, once the cone's limits are ignored."""
    _, alpha, form, witness = optimum(name)
    linked = form.at(alpha / 2)
    unmet = linked.program.dual_residual(*witness[:2])
    unmet += linked.pullback(witness.multipliers)[0]
    z = witness.z - np.linalg.lstsq(linked.program.A.csr.T.toarray(), unmet)[0]
    residual = linked.program.dual_residual(witness.x, z)
    assert abs(residual + linked.pullback(witness.multipliers)[0]).max() < 1e-13
    assert certificate.lower_bound(linked, witness._replace(z=z)) == -np.inf


@pytest.mark.parametrize("name", NAMES)
def test_the_optimum_at_another_alpha_is_rejected_with_its_own_witness(name):
    problem, alpha, form, witness = optimum(name, 1.01)
    linked = form.at(alpha / 1.01)
    coef = linked.values(witness.x, form.beta)
    own = [linked.values(witness.x, slots) for slots in form.own]
    unit = problem._declared.unit
    _, found = certificate.certify(linked, alpha / 1.01, coef, own, witness, unit, 1e-9)
    assert not found.ok


def test_a_witness_for_other_data_is_rejected():
    _, alpha, form, witness = optimum("lasso/hidden l1")
    linked = form.at(alpha)
    (image,) = linked.images
    other = replace(image, A=DATA.standardized().design)
    assert certificate.lower_bound(replace(linked, images=[other]), witness) == -np.inf


@pytest.mark.parametrize("factor", [0.5, 1.01, 2, -1, 1e9])
def test_dantzig_scales_a_dual_point_until_it_is_feasible(factor):
    problem = ll.DantzigProblem(DATA, ridge=0.2)
    best, worse = problem.solve(1), problem.solve(0.99)
    assert problem.certify(best.coef, 1, dual=best.dual).ok
    # Inflated by the right amount, the dual objective would meet the worse one.
    for dual in factor * best.dual, best.dual * worse.objective / best.objective:
        found = problem.certify(worse.coef, 1, dual=dual)
        assert found.lower_bound <= best.objective * (1 + 1e-14)
        assert found.gap >= (1 - best.objective / worse.objective) * (1 - 1e-9)


def test_the_exact_check_of_a_subgradient_can_fail():
    data = DATA.rational
    delta = Products(data, data.contrast)
    j = int(abs(DATA.delta).argmax())
    (top,) = delta.at([j])
    tight, tiny = Bounds(P, factor=abs(top)), fmpq(1, 10**40)
    assert proof.is_subgradient(delta, tight, {j: top})
    assert not proof.is_subgradient(delta, tight, {j: -top})
    assert not proof.is_subgradient(delta, tight, {j - 1: top})
    assert not proof.is_subgradient(delta, Bounds(P, factor=abs(top) - tiny), {})
    assert not proof.is_subgradient(delta, Bounds(P, factor=abs(top) + tiny), {j: top})
    with pytest.raises(ll.SolverError, match="its own check"):
        proof.proved(False)


def test_the_rounded_exact_optimum_is_charged_for_its_rounding():
    problem = ll.LassoProblem(DATA)
    route = next(each for each in problem._routes("auto") if each.name == "exact")
    run = next(route.propose(np.array([0.1]), 0))
    (found,) = route.judge(np.array([0.1]), run, 1e-9)[1]
    true = problem.certify(run.points.dense(0, P), 0.1, exact=True)
    assert 0 < found.gap == float(true.gap)
    assert Fraction(found.lower_bound) <= true.lower_bound


def in_cone(kind, s, dual):
    """By how much s misses the cone, or its dual, from their definitions."""
    if kind == PSD:
        return -np.linalg.eigvalsh([[s[0], s[1] / 2**0.5], [s[1] / 2**0.5, s[2]]])[0]
    if kind == POWER:
        x, y = s[:2].clip(0) / ((0.3, 0.7) if dual else 1)
        return max(abs(s[2]) - x**0.3 * y**0.7, -s[0], -s[1])
    if kind == EXP:
        x, y, z = (s[0] - s[1], -s[0], s[2]) if dual else s
        return max(x, -z, -y) if y < 1e-9 else y * np.exp(min(x / y, 50)) - z
    return np.linalg.norm(s[1:]) - s[0] if kind == SOC else -s.min()


@pytest.mark.parametrize("kind", [NONNEG, SOC, EXP, POWER, PSD])
def test_projections_split_a_point_as_moreau_says(kind):
    cones = Cones.linear(kind, 3) if kind == NONNEG else Cones.of(kind, [3], 0.3)
    for v in np.random.default_rng(0).uniform(0.2, 2, (200, 3)) * np.sign(
        np.random.default_rng(1).standard_normal((200, 3))
    ):
        z = cones.project(v)
        assert abs(z @ (z - v)) < 1e-12
        assert max(in_cone(kind, z, True), in_cone(kind, z - v, False)) < 1e-3
        local, U, weights = cones.jacobian(v, z)
        step = 1e-7 * np.array([1, -2, 0.5])
        slope = local @ step + U @ (weights * (U.T @ step))
        np.testing.assert_allclose(cones.project(v + step) - z, slope, atol=1e-10)
