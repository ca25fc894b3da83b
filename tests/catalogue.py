"""Terms to cross with every problem, and the problems written out in plain CVXPY.

The oracle shares nothing with the library: it has its own moments and its own models.
"""

import warnings

import cvxpy as cp
import numpy as np
import plain_cvxpy
from synthetic import shifted

import lassolda as ll

P = 60
X, Y = shifted(24, P)
DATA = ll.Sample(X, Y)
WEIGHTS = np.r_[0, np.linspace(0.5, 2, P - 1)]
WINDOWS = np.arange(0, P - 5, 3)[:, None] + np.arange(6)
SLOPES = np.r_[3, 2, 1.5, np.ones(P - 3)]
RIDGE = 0.2


def hidden_l1(b):
    """‖b‖₁, written so that only the general route can read it."""
    return cp.sum(cp.maximum(b, -b))


def groups(b, size=5):
    return cp.norm(cp.reshape(b, (-1, size), order="C"), 2, axis=1)


def latent(b):
    parts = cp.Variable(WINDOWS.shape)
    spread = np.equal.outer(np.arange(P), WINDOWS.ravel()).astype(float)
    return cp.sum(cp.norm(parts, 2, axis=1)), [b == spread @ parts.flatten("C")]


def k_support(b, k=3):
    shares = cp.Variable(P, nonneg=True)
    costs = cp.Variable(P)
    cone = cp.SOC(costs + shares, cp.vstack([costs - shares, 2 * b]))
    return cp.sum(costs) / 2 + cp.norm1(b) / 4, [cone, shares <= 1, cp.sum(shares) <= k]


def toeplitz_spectrum(b):
    return cp.norm1(b) + cp.sigma_max(cp.reshape(b[:12], (4, 3), order="C"))


def power_cone(b):
    t = cp.Variable(P)
    return cp.norm1(b) + cp.sum(t), [cp.PowCone3D(t, np.ones(P), b, 0.4)]


# name: (what the library is given, and the same in plain CVXPY if that differs)
PENALTIES = {
    "l1": ("l1", cp.norm1),
    "weighted": (ll.L1(WEIGHTS), lambda b: WEIGHTS @ cp.abs(b)),
    "elastic net": (
        ll.ElasticNet(0.6),
        lambda b: 0.6 * cp.norm1(b) + 0.2 * cp.sum_squares(b),
    ),
    "groups": (ll.GroupLasso(np.arange(P) // 5), lambda b: 5**0.5 * cp.sum(groups(b))),
    "overlapping": (
        ll.GroupLasso(WINDOWS),
        lambda b: 6**0.5 * cp.sum(cp.norm(b[WINDOWS], 2, axis=1)),
    ),
    "fused": (ll.FusedLasso(0.6), lambda b: 0.6 * cp.norm1(b) + 0.4 * cp.tv(b)),
    "hidden l1": (hidden_l1,),
    "top-k": (lambda b: cp.sum_largest(cp.abs(b), 4) + cp.norm1(b) / 2,),
    "berhu": (lambda b: cp.norm1(b) + 10 * cp.sum_squares(cp.pos(cp.abs(b) - 0.05)),),
    "exclusive": (
        lambda b: cp.sum_squares(cp.sum(cp.abs(b).reshape((6, -1), "C"), axis=1)),
    ),
    "towards a guess": (lambda b: cp.norm1(b - 0.1 * (np.arange(P) == 7)),),
    "cubes": (lambda b: cp.norm1(b) + cp.sum(cp.abs(b) ** 3),),
    "latent": (latent,),
    "k-support": (k_support,),
    "softplus": (lambda b: cp.norm1(b) + cp.sum(cp.logistic(b) - b / 2 - np.log(2)),),
    "power cone": (power_cone,),
    "spectral": (toeplitz_spectrum,),
}
CURVED = {"softplus", "power cone", "spectral", "log-cosh"}
CONSTRAINTS = {
    "signs": lambda b: [b >= 0],
    "zero sum": lambda b: [cp.sum(b) == 0],
    "forced": lambda b: [b[-1] >= 0.1, cp.norm_inf(b) <= 0.4],
    "ball": lambda b: [cp.norm2(b[:3]) <= 0.1],
}
LOSSES = {
    "root": lambda r: cp.norm2(r) / len(X) ** 0.5,
    "huber": lambda r: cp.sum(cp.huber(r, 0.3)) / (2 * len(X)),
    "absolute": lambda r: cp.norm1(r) / len(X),
    "log-cosh": lambda r: cp.sum(cp.logistic(2 * r) - r - np.log(2)) / len(X),
}
NORMS = {
    "scaled": lambda r: cp.norm_inf(r / np.linspace(0.7, 1.4, P)),
    "by groups": lambda r: cp.max(groups(r)),
    "euclidean": cp.norm2,
}


def cases():
    """name: (problem, the library's options, the oracle's options)."""
    found = {}
    for problem in "lasso", "dantzig", "road":
        for name, pair in PENALTIES.items():
            found[f"{problem}/{name}"] = (
                problem,
                {"penalty": pair[0]},
                {"penalty": pair[-1]},
            )
        for name, constraints in CONSTRAINTS.items():
            found[f"{problem}/{name}"] = problem, *[{"constraints": constraints}] * 2
    for name, loss in LOSSES.items():
        found[f"lasso/{name}"] = "lasso", *[{"loss": loss}] * 2
    for name, norm in NORMS.items():
        found[f"dantzig/{name}"] = "dantzig", *[{"norm": norm}] * 2
    return found


CASES = cases()


def pose(name, data=DATA):
    problem, options, _ = CASES[name]
    if problem == "dantzig":
        return ll.DantzigProblem(data, ridge=RIDGE, **options)
    return (ll.LassoProblem if problem == "lasso" else ll.RoadProblem)(data, **options)


def oracle(name, alpha, coef=None):
    """The optimal objective, or that of `coef`: infinite if it is infeasible."""
    problem, _, options = CASES[name]
    b, (R, delta) = cp.Variable(P), plain_cvxpy.class_moments(X, Y)
    penalty = options.get("penalty", cp.norm1)(b)
    penalty, constraints = penalty if isinstance(penalty, tuple) else (penalty, [])
    constraints += options.get("constraints", lambda _: [])(b)
    if problem == "lasso":
        loss = options.get("loss", lambda r: cp.sum_squares(r) / (2 * len(X)))
        objective = (
            loss(plain_cvxpy.targets(Y) - (X - X.mean(axis=0)) @ b) + alpha * penalty
        )
    elif problem == "road":
        objective = cp.sum_squares(R @ b) / 2 + alpha * penalty
        constraints.append(delta @ b == 2)
    else:
        objective, residual = penalty, (R.T @ R + RIDGE * np.eye(P)) @ b - delta
        constraints.append(options.get("norm", cp.norm_inf)(residual) <= alpha)
    constraints += [] if coef is None else [b == coef]
    return solved(cp.Problem(cp.Minimize(objective), constraints))


def solved(problem):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        return problem.solve("CLARABEL", direct_solve_method="qdldl")
