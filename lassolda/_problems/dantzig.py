"""The Dantzig variant: Cai and Liu's linear programming discriminant."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._certificates import dantzig as duality
from .._conic.images import Image, NormalResidual
from .._data.validation import name_column, read_number
from .._errors import InfeasibleError, SolverError
from .._penalties.concave import Concave
from .._penalties.convex import L1
from .._penalties.norms import Norms, row_norms
from .._points import Points, Run
from .._results import Certificate, Solution
from .._solvers.simplex import Blocked, Simplex
from .._types import Array, Number
from .base import Problem
from .method import Shortcut
from .routes import Route, Tolerance, Verdict, solve_one
from .statement import require_function


@dataclass(frozen=True, eq=False, repr=False)
class DantzigProblem(Problem):
    """min P(β) subject to norm((Σ + ρI)β − δ) ≤ α.

    With ρ = 0 and a singular Σ it is infeasible for α below a floor. `alpha_max` is
    norm(−δ). A solution's `dual` is the u of β's shape with (Σ + ρI)u in ∂P(β).

    With K > 2 classes, δ is the (p, K − 1) matrix 2·XᵀY/(nc), where YᵀY/n = cI.

    Parameters
    ----------
    data, penalty, constraints
        As in `LassoProblem`.
    ridge : number
        ρ. Any positive value makes the problem feasible at every α.
    norm : function, optional
        It takes a CVXPY variable of β's shape, and returns what a penalty's function
        does. By default it is ‖·‖∞, or for K > 2 the largest norm of a row.

    Examples
    --------
    >>> import cvxpy as cp
    >>> import lassolda as ll
    >>> data = ll.Moments([[1, 0], [0, 1]], delta=[3, 0.6])
    >>> ll.DantzigProblem(data).solve(1).coef
    array([2., 0.])
    >>> ll.DantzigProblem(data, norm=cp.norm2).solve(1).coef.round(9)
    array([2.2, 0. ])
    """

    __module__ = "lassolda"

    ridge: Number = 0.0
    norm: Callable[[Any], Any] | None = None

    _penalised = False

    def __post_init__(self) -> None:
        read_number(self.ridge, "ridge")
        require_function(self.norm, "norm", "cp.norm2")
        super().__post_init__()

    def _images(self, data: Any, number: Callable[[Any], Any]) -> list[Image]:
        R, lengths = data.covariance.factor, self._scales()[0]
        return [NormalResidual(R, _differences(data), lengths, number(self.ridge))]

    def _declare(self, alpha: Any, penalty: Any, *images: Any) -> tuple[Any, list[Any]]:
        from .._conic.expressions import declare

        (residual,) = images  # δ − (Σ + ρI)β
        sizes = (
            declare(self.norm, "norm", -residual) if self.norm else row_norms(residual)
        )
        return penalty, [sizes <= alpha]

    def _scales(self) -> tuple[Array, float]:
        data = self.data
        variances = np.maximum(data.covariance.diagonal(), 1e-6 * data.deviations**2)
        lengths = np.sqrt(variances + float(self.ridge))
        lengths[lengths == 0] = lengths.max() or 1
        return lengths, float(abs(_differences(data).T / lengths).max() or 1)

    def _shortcut(self) -> Shortcut | None:
        norms: Any = self._native if self._has_plain_rows else None
        plain = isinstance(norms, Norms) and norms.is_l1 and not norms.is_bounded
        return LinearProgram(self, norms) if plain else None

    @property
    def _has_plain_rows(self) -> bool:
        return self.norm is None and len(self.data.classes) == 2

    def _relaxed(self) -> "LinearProgram":
        """With plain rows, the ℓ1 problem that is feasible wherever this one is."""
        if isinstance(self._method, LinearProgram):
            return self._method
        weights = self._bound.weights if isinstance(self._bound, Norms) else None
        return _linear(
            self, np.where(weights == np.inf, np.inf, np.ones(self.data.shape[1]))
        )

    def _routes(self, solver: str) -> list[Route]:
        def explain(route: Route) -> Route:
            def propose(alphas: Array, aim: float) -> Iterator[Run]:
                try:
                    for run in route.propose(alphas, aim):
                        yield run
                        alphas = alphas[len(run.points.values) :]
                except InfeasibleError as error:
                    raise self._explained(error, alphas[0]) from None

            return route._replace(propose=propose)

        return list(map(explain, super()._routes(solver)))

    def _explained(self, error: InfeasibleError, alpha: float) -> InfeasibleError:
        """By preference the ℓ1 problem's error, which has a floor and a witness."""
        if error.witness is not None:
            return error
        if self._has_plain_rows:
            with suppress(SolverError):
                if (below := self._relaxed().infeasibility(alpha)) is not None:
                    return below
        remedy = "relax the constraints" if self.constraints else "a positive ridge"
        return InfeasibleError(
            f"No coefficients satisfy the constraints at α = {alpha:.6g}. Take a "
            f"larger alpha, or {remedy}."
        )

    def _convex_top(self) -> tuple[float, float]:
        if isinstance(self._method, LinearProgram):
            top = self._method.alpha_max()
            return top, top
        declared, coef = self._declared, self._declared.zero
        top = declared.least_bound(coef)
        if declared.violation(top, coef) <= 1e-12:
            return top, top
        # The grid starts where the constraints' own optimum is feasible.
        coef = declared.optimum(1e6 * top).points.dense(0, len(coef))
        return np.inf, declared.least_bound(coef)

    def _span(self, depth: float) -> tuple[float, float]:
        if isinstance(self._bound, Concave):
            return self._tangent(None)._span(depth)
        if isinstance(self._method, LinearProgram):
            return self._method.span(depth)
        top = self._top[1]
        if self._has_plain_rows:
            plain_top, share = self._relaxed().span(depth)
            shares = np.array(
                [1, share if top == plain_top else min(plain_top * share / top, 0.5)]
            )
            if not self.constraints:
                return top, share
        else:  # on wide data, scout in steps of a quarter
            shares = np.geomspace(1, depth, 2 - int(4 * np.log(depth)) * self._is_wide)
        pieces = list(
            self._within_reach(
                top * shares[1:], self._routes("auto"), Tolerance(), True, True
            )
        )
        if len(pieces) == len(shares) - 1 or (
            pieces and self._saturated(pieces[-1].run.points)
        ):
            return top, shares[len(pieces)]
        return top, 0.1 + 0.9 * min(self._declared.floor(top) / top, 1)

    def _dual(self, alpha: float, run: Run) -> Array:
        assert run.duals
        return run.duals.dense(0, self.data.shape[1]).reshape(self.data.coef_shape)

    def _saturated(self, points: Points) -> Array:
        """Where, on wide data, the support is so large that the cost would explode."""
        sizes = np.maximum.accumulate(points.sizes)
        rows = self.data.distinct_rows
        most = max(rows / 2, 100) if self.ridge else 0.6 * rows
        return self._is_wide & (sizes > most)

    @property
    def _is_wide(self) -> bool:
        return self.data.shape[1] > self.data.distinct_rows - len(self.data.classes)


def _differences(data: Any) -> Array:
    """δ, of shape (p, K − 1)."""
    if len(data.classes) == 2:
        return data.delta[:, None]
    return 2 * data.correlations / (data.proportions @ data.class_scores[:, 0] ** 2)


def _linear(problem: DantzigProblem, weights: Array) -> "LinearProgram":
    plain = DantzigProblem(problem.data, L1(weights), ridge=problem.ridge)
    return LinearProgram(plain, plain._bound)


class LinearProgram(Shortcut):
    """The problem under weighted ℓ1 and ‖·‖∞, for the parametric simplex method."""

    name = "simplex"

    def __init__(self, problem: DantzigProblem, norms: Norms) -> None:
        super().__init__(problem)
        self.weights, self.ridge = norms.weights, float(problem.ridge)
        self._exact: Any = norms.exact
        self.is_rational &= self._exact is not None

    def judge(self, alphas: Array, run: Run, tol: float) -> Verdict:
        duals = run.duals or self._optimal_dual(alphas.item())
        return duality.certify(
            self.data, self.weights, self.ridge, alphas, run.points, duals, tol
        )

    def alpha_max(self) -> float:
        """‖δ‖∞, or less where some features are not penalised."""
        free = self.weights == 0
        if not free.any():
            return float(np.abs(self.data.delta).max())
        return _linear(self.problem, np.where(free, 1, np.inf)).floor()

    def infeasibility(self, alpha: float) -> InfeasibleError | None:
        """The proof that α is below the floor, if it is."""
        try:
            solve_one(self.routes(None), alpha, Tolerance())
        except InfeasibleError as error:
            return error
        return None

    def floor(self) -> float:
        """The least feasible α."""
        error = self.infeasibility(0.0)
        return float((error and error.floor) or 0)

    def span(self, depth: float) -> tuple[float, float]:
        """Scouts the path in steps of 5%, until it saturates or meets the floor."""
        shares, problem = (
            np.geomspace(1, depth, 2 - int(20 * np.log(depth))),
            self.problem,
        )
        top, reached = problem._top[0], 0
        with suppress(ArithmeticError):
            for run in self.solver().path(top * shares, scouting=problem._is_wide):
                room = ~problem._saturated(run.points)
                reached += room.sum()
                if not room.all():
                    return top, shares[max(reached - 1, 1)]
        if reached > 1:
            return top, shares[reached - 1]
        # Halfway down what little room there is. With none, this raises.
        solve_one(self.routes(None), top * (1 - 1e-6), Tolerance())
        return top, (1 + max(self.floor() / top, 0.95)) / 2

    def solve_exactly(self, alpha: Number) -> Solution:
        from .._exact import dantzig

        weights, ridge = self._exact[0], self.problem.ridge
        return dantzig.solve(self.data, alpha, weights, ridge, self._basis(alpha))

    def certify_exactly(self, alpha: Number, coef: Array, tol: float) -> Certificate:
        from .._exact import dantzig

        weights, ridge, guess = self._exact[0], self.problem.ridge, self._basis(alpha)
        return dantzig.certify(self.data, alpha, weights, ridge, coef, tol, guess)

    def solver(self) -> Simplex:
        return Simplex(self.data, self.weights, self.ridge)

    def run(self, solver: Any, alphas: Array, aim: float) -> Iterator[Run]:
        # A certificate's passes over the data serve many points at once.
        batch, done = [], 0
        try:
            for run in solver.path(alphas):
                batch.append(run)
                done += len(run.points.values)
                if done == len(alphas) or self.problem._saturated(run.points).any():
                    yield Run.join(batch)
                    batch = []
        except Blocked:
            if batch:
                yield Run.join(batch)
            raise self._below_floor(solver, alphas[done]) from None

    def _below_floor(self, simplex: Simplex, alpha: float) -> InfeasibleError:
        """The floor and its witness, once checked, with the cause and the remedy."""
        data = self.data
        if self.ridge or not duality.proves_floor(data, alpha, *simplex.floor):
            raise ArithmeticError("it could not prove infeasibility")
        floor, witness, _ = simplex.floor
        flat = (data.covariance.diagonal() == 0) & (np.abs(data.delta) > alpha)
        column = name_column(data.feature_names, int(flat.argmax()))
        cause = f", since {column} is constant within each class" * bool(flat.any())
        return InfeasibleError(
            f"The Dantzig problem is infeasible at α = {alpha:.6g}: its floor is "
            f"{floor:.6g}{cause}. Take a larger alpha, or a positive ridge.",
            witness,
            floor,
        )

    def _optimal_dual(self, alpha: float) -> Points:
        """Any optimal dual point proves any optimum. Without one, nothing passes."""
        with suppress(InfeasibleError, SolverError):
            if duals := solve_one(self.routes(None), alpha, Tolerance()).run.duals:
                return duals
        return Points.of(np.zeros(self.data.shape[1]))

    def _basis(self, alpha: Number) -> Any:
        """β and u in floats. Below the floor, those just above it are the nearest."""
        simplex, p = self.solver(), self.data.shape[1]
        with suppress(ArithmeticError):
            try:
                run = next(simplex.path(np.array([float(alpha)])))
            except Blocked:
                if self.ridge:
                    raise
                run = next(simplex.path(np.array([simplex.floor.alpha * (1 + 1e-9)])))
            return tuple(points.dense(0, p)[:, 0] for points in run[:2] if points)
        return None
