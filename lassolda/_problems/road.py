"""ROAD: Fan, Feng and Tong's regularised optimal affine discriminant."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from .._certificates import road as duality
from .._data.sample import Sample
from .._errors import InfeasibleError
from .._points import Points, Run
from .._results import Certificate, Solution
from .._solvers.homotopy import Homotopy
from .._solvers.road import RoadHomotopy
from .._types import Array, Number
from .base import Problem, Verdict

_TIE = 1e-13


class RoadProblem(Problem):
    """min wᵀΣw/2 + α‖w‖₁ subject to δᵀw = 2, for two classes.

    w is optimal when νδ − Σw is in α·∂‖w‖₁. A solution's `dual` is ν, of shape (1,).

    Parameters
    ----------
    data : Sample
    """

    def __init__(self, data: Sample) -> None:
        super().__init__(data)
        data.require_two_classes("ROAD")

    def _declare(self, beta: Any, alpha: float) -> Any:
        import cvxpy as cp

        R = self.data.covariance.factor.toarray()  # Σ = RᵀR
        objective = cp.sum_squares(R @ beta) / 2 + alpha * cp.norm1(beta)
        return cp.Problem(cp.Minimize(objective), [self.data.delta @ beta == 2])

    def _judge(self, alphas: Array, run: Run, tol: float) -> Verdict:
        return duality.certify(self.data, alphas, run.points, tol)

    @cached_property
    def alpha_max(self) -> float:
        """The α beyond which the solution, which is never zero, stops changing."""
        w, delta = self._limit, self.data.delta
        pull = self.data.covariance @ w
        # The conditions read |excess + α·δ/‖δ‖∞| ≤ α.
        excess = w @ pull / 2 * delta - pull
        room = 1 - np.sign(excess) * delta / np.abs(delta).max()
        return float((np.abs(excess) / np.where(room > _TIE, room, np.inf)).max())

    @cached_property
    def _limit(self) -> Array:
        """The solution at large α: the Lasso's on the largest entries of δ."""
        sizes = np.abs(self.data.correlations[:, 0])
        if not sizes.any():
            raise InfeasibleError(
                "ROAD is infeasible, since the class means are equal and it needs "
                "δᵀw = 2. Use Lasso-LDA, which gives β = 0."
            )
        weights = np.where(sizes >= sizes.max() * (1 - _TIE), 1, np.inf)
        b = self._dense(Homotopy(self.data).path(sizes.max(keepdims=True) / 2, weights))
        return 2 * b / (self.data.delta @ b)

    def _span(self, depth: float) -> tuple[float, float]:
        # A near tie sends α_max far up, so the end follows the Lasso's grid.
        lasso_top = np.abs(self.data.correlations).max()
        return self.alpha_max, depth * lasso_top / max(self.alpha_max, lasso_top)

    def _dual(self, alpha: float, run: Run) -> Array:
        w = self._dense(run.points)
        return np.array([w @ (self.data.covariance @ w) + alpha * np.abs(w).sum()]) / 2

    def _default_routes(self) -> list[str]:
        return ["homotopy", "exact"]

    def _propose(self, route: str, alphas: Array) -> Iterator[Run]:
        settled = np.count_nonzero(alphas >= self.alpha_max)
        if settled:
            yield Run(Points.of(self._limit).pick([0] * settled))
        alphas = alphas[settled:]
        if route != "homotopy":
            yield from self._propose_conic(route, alphas)
        elif len(alphas):
            yield Run(RoadHomotopy(self.data).directions(alphas))

    def _propose_conic(self, solver: str, alphas: Array) -> Iterator[Run]:
        from .._penalties.cone import ConeForm
        from .._penalties.declaration import Declaration
        from .._penalties.norms import Norms
        from .._solvers.conic import ByThresholds
        from .._solvers.restricted import RestrictedRoad

        data, delta = self.data, self.data.delta[:, None]
        norms = Norms(np.ones(len(delta)))
        declaration = Declaration(norms, None, data.coef_shape)
        form = ConeForm(declaration, data.deviations, delta)
        conic = ByThresholds(RestrictedRoad(data, form, solver, tight=False), norms)
        for i, found in enumerate(conic.path(alphas, delta)):
            # The Lasso's optimum is the multiple of w that fits the labels best.
            q = data.proportions.prod()
            start = found.coef * 2 * q / (found.fit + 2 * q)
            yield Run(RoadHomotopy(data, start).directions(alphas[[i]]))

    def _solve_exactly(self, alpha: Number, guess: Run | None) -> Solution:
        from .._exact import road

        return road.solve(self.data, alpha, self._guessed_coef(guess))

    def _certify_exactly(
        self, coef: Array, alpha: Number, tol: float, guess: Run | None
    ) -> Certificate:
        from .._exact import road

        return road.certify(self.data, alpha, coef, tol, self._guessed_coef(guess))
