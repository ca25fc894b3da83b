"""ROAD: Fan, Feng and Tong's regularised optimal affine discriminant."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._certificates import road as duality
from .._conic.images import Image, Residual, Shortfall
from .._errors import InfeasibleError
from .._penalties.norms import Norms
from .._points import Points, Run
from .._results import Certificate, Solution
from .._solvers.homotopy import Homotopy
from .._solvers.road import RoadHomotopy
from .._types import Array, Number
from .base import Problem
from .method import Shortcut
from .routes import Route, Verdict

_TIE = 1e-13


@dataclass(frozen=True, eq=False, repr=False)
class RoadProblem(Problem):
    """min wᵀΣw/2 + α·P(w) subject to δᵀw = 2, for two classes.

    The solution is never zero, so `alpha_max` is where it stops changing. A solution's
    `dual` is the multiplier ν of the constraint, of shape (1,).

    Parameters
    ----------
    data, penalty, constraints
        As in `LassoProblem`.

    Examples
    --------
    >>> import lassolda as ll
    >>> data = ll.Moments([[1, 0], [0, 1]], delta=[2, 1])
    >>> ll.RoadProblem(data).solve(0.5).coef.round(9)
    array([0.9, 0.2])
    """

    __module__ = "lassolda"

    def _images(self, data: Any, number: Callable[[Any], Any]) -> list[Image]:
        scores = Residual(data.covariance.factor, 0 * data.target, data.deviations)
        two = np.array([[number(2)]])
        return [scores, Shortfall(data.delta, two, 2 / self._scales()[1])]

    def _declare(self, alpha: Any, penalty: Any, *images: Any) -> tuple[Any, list[Any]]:
        import cvxpy as cp

        scores, shortfall = images  # −Rw with Σ = RᵀR, and 2 − δᵀw
        return cp.sum_squares(scores) / 2 + alpha * penalty, [shortfall == 0]

    def _scales(self) -> tuple[Array, float]:
        return self.data.deviations, duality.shortest(self.data)

    def _shortcut(self) -> Shortcut | None:
        self.data.require_two_classes("ROAD")
        norms = self._native
        plain = isinstance(norms, Norms) and norms.is_l1 and not norms.is_bounded
        return PlainRoad(self) if plain and (norms.weights == 1).all() else None

    def _routes(self, solver: str) -> list[Route]:
        _require_distinct_means(self.data)
        return super()._routes(solver)

    def _convex_top(self) -> tuple[float, float]:
        _require_distinct_means(self.data)
        if isinstance(self._method, PlainRoad):
            return self._method.alpha_max, self._method.alpha_max
        # Go up in α until the solution is also optimal well below.
        declared, alpha = self._declared, float(abs(self.data.correlations).max())
        for _ in range(3):
            run = declared.optimum(alpha)
            coef = run.points.dense(0, self.data.shape[1])
            fit = declared.objective(0.0, coef)
            cost = declared.objective(1.0, coef) - fit
            top = 10 * fit / cost if fit > 0 < cost else alpha
            if (least := declared.least_alpha(run)) < 0.99 * alpha:
                return least, least
            alpha = 30 * max(alpha, top)
        return np.inf, top

    def _span(self, depth: float) -> tuple[float, float]:
        # A near tie sends α_max far up, so the end follows the Lasso's grid.
        top, lasso_top = self._top[1], np.abs(self.data.correlations).max()
        return top, depth * lasso_top / max(top, lasso_top) if self.is_native else depth

    def _dual(self, alpha: float, run: Run) -> Array:
        if run.duals:
            return super()._dual(alpha, run)
        features, (w,) = run.points
        scores = self.data.covariance.factor.dot_on(features, w)
        return np.array([np.vdot(scores, scores) + alpha * np.abs(w).sum()]) / 2


def _require_distinct_means(data: Any) -> None:
    if not data.correlations.any():
        raise InfeasibleError(
            "ROAD is infeasible, since the class means are equal and it needs δᵀw = 2. "
            "Use Lasso-LDA, which gives β = 0."
        )


class PlainRoad(Shortcut):
    """ROAD under ‖w‖₁, whose solutions are multiples of the Lasso's."""

    name = "homotopy"

    @cached_property
    def alpha_max(self) -> float:
        w, delta = self._limit, self.data.delta
        R, used = self.data.covariance.factor, np.flatnonzero(w)
        scores = R.dot_on(used, w[used])
        if np.vdot(scores, scores) / 2 <= duality.negligible(self.data):
            return 0.0  # these features separate the classes, so α changes nothing
        gradient = R.tdot(scores)
        # The conditions read |excess + α·δ/‖δ‖∞| ≤ α.
        excess = w @ gradient / 2 * delta - gradient
        room = 1 - np.sign(excess) * delta / np.abs(delta).max()
        return float((np.abs(excess) / np.where(room > _TIE, room, np.inf)).max())

    @cached_property
    def _limit(self) -> Array:
        """The solution at large α: the Lasso's on the largest entries of δ."""
        _require_distinct_means(self.data)
        sizes = np.abs(self.data.correlations[:, 0])
        weights = np.where(sizes >= sizes.max() * (1 - _TIE), 1, np.inf)
        points = Homotopy(self.data).path(sizes.max(keepdims=True) / 2, weights)
        b = points.dense(0, len(sizes))[:, 0]
        return 2 * b / (self.data.delta @ b)

    def judge(self, alphas: Array, run: Run, tol: float) -> Verdict:
        return duality.certify(self.data, alphas, run.points, tol)

    def solve_exactly(self, alpha: Number) -> Solution:
        from .._exact import road

        return road.solve(self.data, alpha, self.guess(alpha))

    def certify_exactly(self, alpha: Number, coef: Array, tol: float) -> Certificate:
        from .._exact import road

        zero = duality.negligible(self.data)
        return road.certify(self.data, alpha, coef, tol, self.guess(alpha), zero)

    def solver(self) -> RoadHomotopy:
        return RoadHomotopy(self.data)

    def run(self, solver: Any, alphas: Array, aim: float) -> Iterator[Run]:
        settled = np.count_nonzero(alphas >= self.alpha_max)
        if settled:
            yield Run(Points.of(self._limit).pick([0] * settled))
        if settled < len(alphas):
            yield Run(solver.directions(alphas[settled:]))
