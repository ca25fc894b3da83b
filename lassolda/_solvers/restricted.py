"""Each problem on a few features, in scaled variables, handed to a CVXPY solver."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from .._backend import minimise
from .._data.operators import Centred
from .._data.sample import Sample
from .._limits import limits
from .._penalties.cone import ConeForm
from .._types import Array


class Iterate(NamedTuple):
    """The optimum on some features. Arrays have a row for each of all p features.

    Up to a constant, its objective is fit + level·P(coef). It is optimal for the whole
    problem if `gradient` is in level·∂P(coef), and no `excess` is positive.
    """

    coef: Array
    fit: float
    gradient: Array
    level: float
    dual: Array | None = None
    excess: Array | None = None


class Restricted(ABC):
    """`tight` asks the solver for all the digits that it has.

    Otherwise the answer is only a start for polishing, and numbers so large that
    they merely keep a feature or a row out of play are capped.
    """

    def __init__(self, data: Sample, form: ConeForm, solver: str, tight: bool) -> None:
        self.data, self.form, self.solver, self.tight = data, form, solver, tight
        self.cap = np.inf if tight else 1e5

    @abstractmethod
    def solve(self, alpha: float, features: Array, rows: Array) -> Iterate:
        """The optimum with β zero off `features`, and constraints kept on `rows`."""

    def _columns(self, A: Centred, features: Array) -> Array:
        limits.check(
            "conic_entries",
            A.shape[0] * len(features),
            f"A program on {len(features)} features for {self.solver}",
            "Use a penalty with sparse solutions, or give it a prox",
        )
        return A.columns(features) * (self.form.units[features, 0] / self.form.size)

    def _spread(self, x: Array, features: Array) -> Array:
        coef = np.zeros((self.data.shape[1], x.shape[1]))
        coef[features] = x * self.form.units[features]
        return coef


class RestrictedLasso(Restricted):
    def solve(self, alpha: float, features: Array, rows: Array) -> Iterate:
        design, size = self.data.design, self.form.size
        A = self._columns(design, features)
        target = self.data.Y * design.root[:, None] / size
        x, penalty, constraints = self.form.restricted(
            features, self.cap * size**2 / max(alpha, 1e-300)
        )
        factor = np.linalg.qr(A, mode="r") if len(features) < len(A) else A
        # Without its constant, which would swamp a short step.
        fit = cp.sum_squares(factor @ x) / 2 - cp.sum(cp.multiply(A.T @ target, x))
        penalty *= alpha / size**2
        minimise(fit + penalty, constraints, self.solver, self.tight)
        coef, residual = self._spread(x.value, features), size * (target - A @ x.value)
        return Iterate(coef, size**2 * fit.value, design.tdot(residual), alpha)


class RestrictedRoad(Restricted):
    def solve(self, alpha: float, features: Array, rows: Array) -> Iterate:
        # w·size² is on the scale of the form's units.
        data, size = self.data, self.form.size
        R, delta = self._columns(data.covariance.factor, features), data.delta[:, None]
        x, penalty, constraints = self.form.restricted(
            features, self.cap / max(alpha, 1e-300)
        )
        normal = (delta * self.form.units)[features].T / size**2 @ x == 2
        objective = cp.sum_squares(R @ x) / 2 + alpha * penalty
        minimise(objective, [*constraints, normal], self.solver, self.tight)
        w = self._spread(x.value, features) / size**2
        nu = -normal.dual_value.item() / size**2
        pull = data.covariance @ w
        return Iterate(w, (w * pull).sum() / 2, nu * delta - pull, alpha)


class RestrictedDantzig(Restricted):
    def __init__(
        self, data: Sample, form: ConeForm, solver: str, tight: bool, ridge: float
    ) -> None:
        super().__init__(data, form, solver, tight)
        self.ridge = ridge

    def solve(self, alpha: float, features: Array, rows: Array) -> Iterate:
        data, form = self.data, self.form
        width = np.minimum(alpha * form.units[rows] / form.size**2, self.cap)
        x, penalty, constraints = self._program(width, features, rows)
        minimise(penalty / form.cost, constraints, self.solver, self.tight)

        coef = self._spread(x.value, features)
        u = self._spread(-constraints[0].dual_value, rows) * form.cost / form.size**2
        both = np.hstack([coef, u])
        fitted, gradient = (data.covariance @ both + self.ridge * both).T
        excess = np.abs(data.delta - fitted) - alpha
        return Iterate(coef, 0.0, gradient[:, None], 1.0, u, excess)

    def floor(self) -> float:
        """The least α at which the constraints can be met."""
        level, every = cp.Variable(), np.arange(self.data.shape[1])
        typical = np.median(self.form.units)
        width = level * (self.form.units / typical)
        minimise(level, self._program(width, every, every)[2], self.solver, self.tight)
        return float(level.value * self.form.size**2 / typical)

    def _program(
        self, width: Any, features: Array, rows: Array
    ) -> tuple[Any, Any, list[Any]]:
        """x, P and the constraints, of which the first defines the scaled residual."""
        data, form, R = self.data, self.form, self.data.covariance.factor
        x, penalty, constraints = form.restricted(features, self.cap * form.cost)
        left, right = self._columns(R, rows).T, self._columns(R, features)
        if len(rows) * len(features) <= left.size + right.size:
            product = (left @ right) @ x
        else:
            scores = cp.Variable((len(right), 1))
            product, constraints = left @ scores, [*constraints, scores == right @ x]
        scaling = form.units[rows] / form.size**2
        if self.ridge:
            _, mine, theirs = np.intersect1d(rows, features, return_indices=True)
            entries = (self.ridge * scaling * form.units[rows])[mine, 0], (mine, theirs)
            product += sparse.csr_array(entries, (len(rows), len(features))) @ x
        residual = cp.Variable((len(rows), 1))
        defined = residual == scaling * data.delta[rows, None] - product
        box = [defined, residual <= width, residual >= -width]
        return x, penalty, box + constraints
