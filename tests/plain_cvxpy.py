"""The problems written straight from their definitions, as oracles."""

import warnings

import cvxpy as cp
import numpy as np

SOLVERS = [name for name in ("CLARABEL", "ECOS") if name in cp.installed_solvers()]


def class_moments(X, y):
    """R with Σ = RᵀR, and δ."""
    codes = np.unique(y, return_inverse=True)[1]
    means = np.array([X[codes == k].mean(axis=0) for k in (0, 1)])
    return (X - means[codes]) / np.sqrt(len(X)), means[1] - means[0]


def targets(y):
    """Centred class scores with YᵀY/n = cI, by whitening the indicators."""
    indicators = np.equal.outer(y, np.unique(y)).astype(float)
    shares = indicators.mean(axis=0)
    centred = (indicators - shares)[:, 1:]
    values, vectors = np.linalg.eigh(centred.T @ centred / len(y))
    c = 2 * (1 - shares @ shares) / len(values)
    Y = centred @ (vectors / np.sqrt(values)) @ vectors.T * np.sqrt(c)
    return Y[:, 0] if len(values) == 1 else Y


def lasso(X, y, alpha, penalty=cp.norm1, constraints=None):
    Y = targets(y)
    b = cp.Variable(X.shape[1:] + Y.shape[1:])
    fit = cp.sum_squares(Y - (X - X.mean(axis=0)) @ b) / (2 * len(X))
    return _solve(fit + alpha * penalty(b), constraints(b) if constraints else [], b)


def dantzig(X, y, alpha, penalty=cp.norm1, constraints=None, ridge=0):
    R, delta = class_moments(X, y)
    b = cp.Variable(len(delta))
    z = cp.Variable(len(R))
    box = [z == R @ b, cp.norm_inf(R.T @ z + ridge * b - delta) <= alpha]
    return _solve(penalty(b), box + (constraints(b) if constraints else []), b)


def road(X, y, alpha):
    R, delta = class_moments(X, y)
    w = cp.Variable(len(delta))
    return _solve(cp.sum_squares(R @ w) / 2 + alpha * cp.norm1(w), [delta @ w == 2], w)


def _solve(objective, constraints, variable):
    problem = cp.Problem(cp.Minimize(objective), constraints)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        problem.solve(
            "CLARABEL",
            direct_solve_method="qdldl",
            max_step_fraction=0.9,  # longer steps can stall on exponential cones
            tol_gap_abs=1e-11,
            tol_gap_rel=1e-11,
            tol_feas=1e-11,
        )
    return problem.value, variable.value
