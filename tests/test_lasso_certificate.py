"""The Lasso's certificate, against objectives in rationals and CVXPY's optima."""

from fractions import Fraction

import cvxpy as cp
import numpy as np
import plain_cvxpy
import pytest
from scipy.linalg import null_space
from synthetic import shifted

import lassolda as ll
from lassolda._certificates.lasso import audit, certify
from lassolda._penalties.norms import Norms
from lassolda._points import Points

N, P = 12, 20
X, Y = shifted(N, P)
X = np.round(8 * X)
X[:, 5] = X[:, 0]
DATA = ll.Sample(X, Y)
WEIGHTS = np.r_[0, 0.5, 2, np.ones(P - 3)]
rational = np.vectorize(Fraction, otypes=[object])


def exact_objective(coef, alpha):
    coef, labels = rational(coef), rational(2.0 * Y - 1)
    residual = labels - rational(X) @ coef
    residual -= residual.sum() / N
    return residual @ residual / (2 * N) + Fraction(alpha) * rational(WEIGHTS) @ abs(
        coef
    )


def judged(coef, alpha, norms, data=DATA):
    points = Points.of(coef)
    objectives, (found,) = certify(data, norms, np.array([alpha]), points, 1e-9)
    return objectives[0], found


def candidates(best, alpha):
    rng, centred = np.random.default_rng(0), X - X.mean(axis=0)
    yield best
    for size in 10.0 ** np.arange(-14, 19, 4):
        yield best * (1 + size)
        yield best + size * rng.standard_normal(P)
        yield best + size * null_space(centred)[:, 0]
        yield best + size * (np.eye(P)[0] - np.eye(P)[5])
    coef, step = np.zeros(P), N / np.linalg.norm(centred, 2) ** 2
    for count in range(1, 2001):
        coef = coef + step * centred.T @ (2 * Y - 1 - centred @ coef) / N
        coef -= coef.clip(-step * alpha * WEIGHTS, step * alpha * WEIGHTS)
        if count in (1, 10, 100, 2000):
            yield coef


@pytest.mark.parametrize("alpha", [0, 1e-12, 0.05, 1, 100])
def test_no_candidate_gets_a_gap_below_its_exact_one(alpha):
    best = ll.LassoProblem(DATA, ll.L1(WEIGHTS)).solve(alpha, exact=True)
    null = exact_objective(np.zeros(P), alpha)
    assert judged(best.coef, alpha, Norms(WEIGHTS))[1].ok
    for coef in candidates(best.coef, alpha):
        objective, found = judged(coef, alpha, Norms(WEIGHTS))
        assert 0 <= found.lower_bound <= best.objective + 1e-14
        assert (
            found.gap >= (exact_objective(coef, alpha) - best.objective) / null - 1e-14
        )
        assert found.gap >= (objective - found.lower_bound) / null


def test_a_residual_that_is_lost_in_rounding_proves_nothing():
    best = ll.LassoProblem(DATA).solve(0).coef
    far = best + 2.0**40 * (np.eye(P)[0] - np.eye(P)[5])
    assert judged(far, 0.0, Norms(np.ones(P)))[1].gap > 1e-6


def test_a_candidate_that_overflows_has_no_finite_gap():
    _, found = judged(np.full(P, 1e200), 0.1, Norms(np.ones(P)))
    assert (found.gap, found.lower_bound, found.ok) == (np.inf, 0, False)


GROUPS, FAR = np.arange(P) // 4, np.full(P, np.inf)
CAPS = np.r_[0.02, 1e12, np.inf, np.full(P - 3, 0.01)]
FAMILY = {
    "ℓ1": (Norms(WEIGHTS), lambda b: WEIGHTS @ cp.abs(b), None),
    "ridge": (
        Norms(np.ones(P), 3.0),
        lambda b: cp.norm1(b) + 1.5 * cp.sum_squares(b),
        None,
    ),
    "groups": (
        Norms(np.full(P, 0.3), 0.0, GROUPS, np.full(5, 2.0)),
        lambda b: (
            0.3 * cp.norm1(b) + 2 * sum(cp.norm(b[g == GROUPS]) for g in range(5))
        ),
        None,
    ),
    "signs": (Norms(np.ones(P), lower=np.zeros(P)), cp.norm1, lambda b: [b >= 0]),
    "box": (
        Norms(np.ones(P), lower=np.full(P, -0.01), upper=CAPS),
        cp.norm1,
        lambda b: [b >= -0.01, b[CAPS < 1] <= CAPS[CAPS < 1]],
    ),
}


@pytest.mark.parametrize("name", FAMILY)
def test_no_dual_point_lifts_the_bound_above_the_optimum(name):
    (norms, *declared), alpha, rng = FAMILY[name], 0.4, np.random.default_rng(0)
    optimum, coef = plain_cvxpy.lasso(X, Y, alpha, *declared)
    r = (plain_cvxpy.targets(Y).ravel() - (X - X.mean(axis=0)) @ coef) / np.sqrt(N)
    duals = [r, -r, 0 * r, np.nan * r, r + 1, DATA.target[:, 0]]
    duals += [r * size for size in (1e-200, 0.9, 1.001, 1.1, 1e14, 3e15, 1e200)]
    duals += [r + size * rng.standard_normal(N) for size in np.geomspace(1e-6, 1, 60)]
    m, theta = len(duals), np.array(duals)[..., None]
    # A poor candidate, so that its own objective does not cap the bound.
    points, poor = Points.of(coef).pick([0] * m), np.ones_like(theta)
    found = audit(DATA, norms, np.full(m, alpha), points, poor, theta).lower_bounds
    assert found[0] == pytest.approx(optimum, rel=1e-4)
    assert (found <= optimum * (1 + 1e-7)).all()


def test_a_breach_of_a_bound_is_a_violation():
    best = ll.LassoProblem(DATA).solve(0.4).coef
    assert judged(best, 0.4, Norms(np.ones(P), lower=-FAR))[1].ok
    assert judged(best, 0.4, Norms(np.ones(P), lower=best.clip(max=0)))[1].ok
    assert (
        judged(best, 0.4, Norms(np.ones(P), lower=0.999 * best.clip(max=0)))[
            1
        ].violation
        > 1e-5
    )
