"""The three problems from their definitions, in long doubles and in plain CVXPY."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import cvxpy as cp
import numpy as np
from terms import LARGEST_ROW, SQUARE, Term, rows

EPS = np.finfo(float).eps


class Statistics:
    """Centred X and Y, the weights w as a column, R with Σ = RᵀR, and δ."""

    def __init__(self, drawn):
        counts = np.ones(len(drawn.y)) if drawn.counts is None else drawn.counts
        y, X = drawn.y[counts > 0], drawn.X[counts > 0].astype(np.longdouble)
        w = counts[counts > 0].astype(np.longdouble)
        w, X = w / w.sum(), (X - X[0]) / drawn.data.scale
        members = (y == np.unique(y)[:, None]) * w
        self.shares, self.w = members.sum(axis=1), w[:, None]
        self.X, self.means = X - w @ X, members @ X / self.shares[:, None]
        self.R = (X - self.means[y]) * self.w**0.5
        # Which of the rotations of the class scores is a convention of the library's.
        self.Y = drawn.data.class_scores[y].astype(np.longdouble)
        self.delta = 2 * self.X.T @ (self.w * self.Y) / (w @ self.Y[:, 0] ** 2)
        if len(members) == 2:
            self.delta = np.diff(self.means, axis=0).T
        self.lengths = np.sqrt(w @ self.X**2)

    @cached_property
    def null_space(self):
        _, values, V = np.linalg.svd(self.X.astype(float))
        return V[np.count_nonzero(values > 1e-13 * values[0]) :].T

    @cached_property
    def step(self):
        """The size of an ordinary coefficient on each feature, as a column."""
        usual = np.where(self.lengths > 0, self.lengths, self.lengths.max() or 1)
        return 1 / usual.astype(float)[:, None]


@dataclass(frozen=True)
class Oracle:
    method: str
    at: Statistics
    penalty: Term
    constraints: Term | None = None
    loss: Term = SQUARE
    norm: Term = LARGEST_ROW
    ridge: float = 0.0

    def objective(self, B, alpha):
        at, B = self.at, B.astype(np.longdouble)
        cost = self.penalty.value(B)
        if self.method == "Dantzig" or cost == np.inf:
            return cost
        if self.method == "ROAD":
            return ((at.R @ B) ** 2).sum() / 2 + alpha * cost
        return self.loss.value(at.Y - at.X @ B, at.w) + alpha * cost

    def breach(self, B, alpha, rounded=False, strict=False):
        """The worst excess in a constraint, over the size of its terms.

        If B is a `rounded` optimum, what that rounding may cost does not count.
        If `strict`, Dantzig's terms are those of its least row, and not of all.
        """
        at, B, excess = self.at, B.astype(np.longdouble), 0
        if self.method == "ROAD":
            excess = abs((at.delta * B).sum() / 2 - 1)
        elif self.method == "Dantzig":
            scores = at.R @ B
            excess = (
                self.norm.value(at.R.T @ scores + self.ridge * B - at.delta) - alpha
            )
            terms = abs(at.delta) + at.lengths[:, None] * np.linalg.norm(scores)
            noise = EPS * (8 + rounded * rows(B) @ at.lengths) * at.lengths[:, None]
            excess -= 0 if strict else self.norm.value(noise)
            least = terms[terms > 0].min(initial=terms.max())
            excess /= alpha + (least if strict else self.norm.value(terms)) or 1
        own = np.max(self.constraints.value(B)) if self.constraints else 0
        return max(excess, own, 0)

    def shortfall(self, objective, best, alpha):
        """An excess over the best objective, as a gap, less what rounding explains."""
        at, noise = self.at, 0
        if objective == np.inf or objective <= best:
            return np.inf if objective > best else 0
        if self.method == "Lasso":
            return (objective - best) / max(self.loss.value(at.Y, at.w), best)
        # An objective near zero is a difference, and has no digits to spare.
        reach = abs(at.delta * at.step).max()
        if self.method == "ROAD":
            noise = (2e-10 / reach) ** 2 if reach else 0
        else:
            noise = 1e-13 * reach * at.step.max()
        return (objective - best - noise) / objective

    def sensitivity(self, B):
        """How much the scores of B magnify a relative change in the columns."""
        scores = self.at.Y if self.method == "Lasso" else self.at.X @ B
        return rows(B) @ self.at.lengths / ((self.at.w * scores**2).sum() ** 0.5 or 1)

    def bound(self, B, dual, alpha):
        """A lower bound from a dual point, or 0 if the terms have no closed dual."""
        at, dual_norm = self.at, self.penalty.dual_norm
        plain = self.loss is SQUARE and self.norm is LARGEST_ROW
        if not (dual_norm and plain and B.size):
            return 0
        if self.method == "Dantzig":
            u = dual.reshape(B.shape).astype(np.longdouble)
            size = dual_norm(at.R.T @ (at.R @ u) + self.ridge * u)
            return ((at.delta * u).sum() - alpha * rows(u).sum()) / max(size, 1)
        if self.method == "ROAD":
            z, nu = at.R @ B, np.longdouble(dual[0])
            s = alpha / (max(dual_norm(nu * at.delta - at.R.T @ z), alpha) or 1)
            return 2 * s * nu - s * s * (z * z).sum() / 2
        r = at.Y - at.X @ B
        r *= alpha / (max(dual_norm(at.X.T @ (at.w * r)), alpha) or 1)
        return (at.w * r * (at.Y - r / 2)).sum()

    def rival(self, alpha):
        """Plain CVXPY's point, and its objective with the price of its breaches.

        None if it finds no feasible point.
        """
        at = self.at
        X, Y, w, R, delta = (
            each.astype(float) for each in (at.X, at.Y, at.w, at.R, at.delta)
        )
        B = cp.Variable(delta.shape)
        cost = self.penalty.declared(B)
        cost, own = cost if isinstance(cost, tuple) else (cost, [])
        listed = self.constraints.declared(B) if self.constraints else []
        if self.method == "Lasso":
            cost = self.loss.declared(Y - X @ B, w) + alpha * cost
        elif self.method == "ROAD":
            cost = cp.sum_squares(R @ B) / 2 + alpha * cost
            listed.append(delta.T @ B == 2)
        else:
            S = R.T @ R + self.ridge * np.eye(len(delta))
            listed.append(self.norm.declared(S @ B - delta) <= alpha)
        problem = cp.Problem(cp.Minimize(cost), own + listed)
        tight = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-12)
        with warnings.catch_warnings(action="ignore"):
            try:
                problem.solve("CLARABEL", direct_solve_method="qdldl", **tight)
            except cp.SolverError:
                return None
        if B.value is None or problem.status == cp.USER_LIMIT:
            return None
        point = B.value
        if self.penalty.value(point) == np.inf:  # excluded features are only near zero
            point = point * [
                [self.penalty.value(e[:, None]) < np.inf] for e in np.eye(len(point))
            ]
        if self.breach(point, alpha, strict=True) > 1e-11:
            return None
        price = sum(np.sum(abs(c.dual_value) * c.violation()) for c in listed)
        return point, self.objective(point, alpha) + 4 * price
