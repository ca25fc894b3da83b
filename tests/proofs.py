"""One small sample with a repeated column, and its closed-form certificates."""

from functools import cache

import numpy as np
import plain_cvxpy
import pytest
from synthetic import shifted

import lassolda as ll
from lassolda._certificates import dantzig, lasso, norm, road
from lassolda._penalties.fused import Chain
from lassolda._penalties.norms import Norms
from lassolda._penalties.slope import SortedL1
from lassolda._points import Points

EPS = np.finfo(float).eps
N, P = 12, 6
X, Y = shifted(N, P)
X = np.round(8 * X)
X[:, 5] = X[:, 0]
DATA = ll.Sample(X, Y)
A, T = (X - X.mean(axis=0)) / N**0.5, plain_cvxpy.targets(Y) / N**0.5
R, DELTA = plain_cvxpy.class_moments(X, Y)
UNIT = np.eye(P)
NULL = UNIT[0] - UNIT[5]  # a direction that changes no score
WEIGHTS, GROUPS = np.array([1, 0.5, 2, 1.5, 9, 1.25]), np.array([0, 0, 1, 1, 2, 2])
LOWER = np.array([0, -1, -0.005, -np.inf, -1, 0])
UPPER = np.array([0.02, 1, 0, np.inf, 0, np.inf])
ALPHA, RIDGE = 0.7, 3.0


def near(expected, rel=1e-12):
    return pytest.approx(expected, rel=rel, abs=0)


def points_of(coefs):
    coefs = np.array(coefs, dtype=float, ndmin=2)
    return Points(
        np.arange(coefs.shape[1]), coefs.reshape(*coefs.shape[:2], -1)
    ).trimmed()


def figures(verdict):
    """The objectives, gaps, violations and lower bounds."""
    found = [(each.gap, each.violation, each.lower_bound) for each in verdict[1]]
    return np.vstack([verdict[0], np.transpose(found)])


# Each problem is posed on columns times `units`, which are one size with any signs.


def penalty_of(name, units):
    size, ends = abs(units[0]), np.sort([LOWER / units, UPPER / units], axis=0)
    return {
        "weighted": Norms(WEIGHTS),
        "free": Norms(WEIGHTS * (1 - UNIT[1])),
        "ridge": Norms(WEIGHTS, 20 * size),
        "groups": Norms(WEIGHTS / 4, 0.0, GROUPS, np.array([1, 2, 9.0])),
        "plain groups": Norms(0 * WEIGHTS, 0.0, GROUPS, np.array([1, 2, 9.0])),
        "box": Norms(WEIGHTS, lower=ends[0], upper=ends[1]),
        "slope": SortedL1(np.linspace(2, 1, P)),
        "variation": Chain(0.0, 1.0),
    }[name]


LASSOS = ["weighted", "free", "ridge", "groups", "plain groups", "box", "slope"]
NAMES = [*LASSOS, "variation", "dantzig", "road"]


@cache
def sample(size=1, flipped=False):
    units = size * (np.array([-1, 1, -1, -1, 1, 1.0]) if flipped else np.ones(P))
    return ll.Sample(X * units, Y), units


@cache
def optimum(name):
    if name == "dantzig":
        return ll.DantzigProblem(DATA, ll.L1(WEIGHTS), ridge=RIDGE).solve(ALPHA)
    if name == "road":
        return ll.RoadProblem(DATA).solve(ALPHA)
    penalty = penalty_of(name, np.ones(P))
    return ll.LassoProblem(DATA, lambda b: penalty(b)).solve(ALPHA, "CLARABEL")


def judged(name, coefs, duals=None, tol=1e-9, size=1, flipped=False, alpha=ALPHA):
    data, units = sample(size, flipped)
    points = points_of(np.array(coefs) / units)
    alphas = np.full(len(points.values), alpha * size)
    if name == "road":
        return figures(road.certify(data, alphas, points, tol))
    if name == "dantzig":
        duals = [optimum(name).dual] * len(alphas) if duals is None else duals
        duals, ridge = points_of(np.array(duals) / units / size), RIDGE * size**2
        found = dantzig.certify(data, WEIGHTS, ridge, alphas, points, duals, tol)
        return figures(found) * np.array([[size], [1], [1], [size]])
    penalty = penalty_of(name, units)
    certify = lasso.certify if isinstance(penalty, Norms) else norm.certify
    return figures(certify(data, penalty, alphas, points, tol))


def candidates(name):
    best, noise = optimum(name).coef, np.random.default_rng(0).standard_normal((3, P))
    moves = [best / 9, -best / 9, -2 * best, *(noise / 50), 1e-6 * noise[0], 1e8 * NULL]
    coefs = np.array([best + move for move in moves] + [UNIT[1] / 99, -UNIT[3] / 9])
    if name == "road":
        return 2 * coefs / (coefs @ DELTA)[:, None]
    return coefs.clip(LOWER, UPPER) if name == "box" else coefs
