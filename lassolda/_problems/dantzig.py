"""The Dantzig variant: Cai and Liu's linear programming discriminant."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from .._certificates import dantzig as duality
from .._certificates import proximal
from .._data.sample import Sample
from .._data.validation import name_column, read_number
from .._errors import InfeasibleError, SolverError
from .._penalties.convex import L1
from .._penalties.norms import Norms
from .._points import Points, Run
from .._results import Certificate, Solution
from .._solvers.simplex import Blocked, Simplex
from .._types import Array, Number
from .base import Verdict
from .penalised import Constraints, PenalisedProblem


class DantzigProblem(PenalisedProblem):
    """min P(β) subject to ‖(Σ + ρI)β − δ‖∞ ≤ α, for two classes.

    With ρ = 0 and a singular Σ it is infeasible for α below a floor. A solution's
    `dual` is the u of shape (p,) with (Σ + ρI)u in ∂P(β), non-zero on tight rows.

    Parameters
    ----------
    data : Sample
    penalty, constraints
        As in `LassoProblem`.
    ridge : number
        ρ. Any positive value makes the problem feasible at every α.
    """

    def __init__(
        self,
        data: Sample,
        penalty: Any = L1(),  # noqa: B008
        constraints: Constraints = None,
        ridge: Number = 0.0,
    ) -> None:
        super().__init__(data, penalty, constraints)
        data.require_two_classes("the Dantzig problem")
        self.ridge = read_number(ridge, "ridge")
        self._ridge = float(ridge)

    def _declare(self, beta: Any, alpha: float) -> Any:
        import cvxpy as cp

        from .._penalties.declaration import declare

        penalty, constraints = declare(self.penalty, self.constraints, beta)
        R = self.data.covariance.factor.toarray()  # Σ = RᵀR
        z = cp.Variable(len(R), name="z")
        residual = R.T @ z + self._ridge * beta - self.data.delta
        constraints += [z == R @ beta, cp.abs(residual) <= alpha]
        return cp.Problem(cp.Minimize(penalty), constraints)

    def _judge_convex(self, alphas: Array, run: Run, tol: float) -> Verdict:
        duals = run.duals or self._optimal_dual(alphas)
        if self._norms is None:
            return proximal.certify_dantzig(
                self.data, self._form, self._ridge, alphas, run.points, duals, tol
            )
        return duality.certify(
            self.data, self._norms.weights, self._ridge, alphas, run.points, duals, tol
        )

    @cached_property
    def alpha_max(self) -> float:
        """The least α at which every penalised coefficient can be zero: ‖δ‖∞.

        It is less where some weights are zero, and inf if the constraints forbid zero.
        """
        if self.constraints and self._declaration.breach(0 * self.data.delta):
            return np.inf
        free = self._weights == 0
        if not free.any():
            return float(np.abs(self.data.delta).max())
        return self._floor(np.where(free, 1, np.inf))

    def _floor(self, weights: Array) -> float:
        """The least α that is feasible with the features of finite weight."""
        try:
            self._plain(weights).solve(0)
        except InfeasibleError as proof:
            return float(proof.floor or 0)
        return 0.0

    def _plain(self, weights: Array) -> "DantzigProblem":
        return DantzigProblem(self.data, L1(weights), ridge=self.ridge)

    @property
    def _weights(self) -> Array:
        """Those of the ℓ1 problem that is feasible wherever this one is."""
        return self._norms.weights if self._norms else np.ones(self.data.shape[1])

    def _span(self, depth: float) -> tuple[float, float]:
        if not self.constraints:
            return self._scouted_span(depth)
        top, share = self._plain(self._weights)._span(depth)
        if self.alpha_max == np.inf:
            # Start where the constraints' own optimum is feasible.
            form = self._form.around(0 * self._form.units)
            start = form.units * form.prox(0 * form.units, 1e3 / form.cost)
            fitted = self.data.covariance @ start + self._ridge * start
            top, end = np.abs(self.data.delta - fitted[:, 0]).max(), top * share
            share = min(end / top, 0.5)
        try:
            self.solve(top * share)
        except InfeasibleError:
            share = 0.1 + 0.9 * min(self._constrained_floor() / top, 1)
        return top, share

    def _constrained_floor(self) -> float:
        from .._solvers.restricted import RestrictedDantzig

        form = self._form
        try:
            return RestrictedDantzig(
                self.data, form, "CLARABEL", False, self._ridge
            ).floor()
        except ArithmeticError as error:
            raise SolverError(
                f"The least feasible α was not found: {error}. Give values of alpha."
            ) from error

    def _scouted_span(self, depth: float) -> tuple[float, float]:
        """Scouts the ℓ1 path in steps of 5%, until it saturates or meets the floor."""
        shares = np.geomspace(1, depth, 2 - int(20 * np.log(depth)))
        top, reached = self.alpha_max, 0
        with suppress(ArithmeticError):
            for run in self._simplex().path(top * shares, scouting=self._is_wide):
                room = ~self._saturated(run.points)
                reached += room.sum()
                if not room.all():
                    return top, shares[max(reached - 1, 1)]
        return top, shares[reached - 1] if reached > 1 else self._share_above_floor()

    def _share_above_floor(self) -> float:
        """Halfway down what little room there is. With none, this raises."""
        self._plain(self._weights).solve(self.alpha_max * (1 - 1e-6))
        return (1 + max(self._floor(self._weights) / self.alpha_max, 0.95)) / 2

    def _saturated(self, points: Points) -> Array:
        """Where, on wide data, the support is so large that pivots would explode."""
        sizes = np.maximum.accumulate(np.count_nonzero(points.values, axis=(1, 2)))
        rows = self._distinct_rows
        most = max(rows / 2, 100) if self._ridge else 0.6 * rows
        return self._is_wide & (sizes > most)

    @property
    def _is_wide(self) -> bool:
        return self.data.shape[1] > self._distinct_rows - 2

    @cached_property
    def _distinct_rows(self) -> int:
        """Counted on a random projection, so that repeats count as weights do."""
        data, rng = self.data, np.random.default_rng(0)
        mix = rng.standard_normal(data.shape[1]) / np.where(
            data.deviations, data.deviations, 1
        )
        used = data.weights > 0
        scores = np.sort(data.design.dot(mix)[used] / data.design.root[used])
        return 1 + int((np.diff(scores) > 1e-10 * np.ptp(scores)).sum())

    def _covers(self, norms: Norms | None) -> bool:
        return norms is not None and norms.is_l1

    def _level(self, alpha: float) -> float:
        return 1.0

    def _scales(self) -> tuple[Array, Array]:
        data = self.data
        variances = np.maximum(data.covariance.diagonal(), 1e-6 * data.deviations**2)
        return np.sqrt(variances + self._ridge), data.delta[:, None]

    def _dual(self, alpha: float, run: Run) -> Array:
        assert run.duals
        return self._dense(run.duals)

    def _optimal_dual(self, alphas: Array) -> Points:
        """Any optimal dual point proves any optimum. Without one, nothing passes."""
        try:
            duals = self._solve_one(alphas, self._default_routes()).run.duals
        except InfeasibleError:
            duals = None
        return duals or Points.of(np.zeros(self.data.shape[1]))

    def _default_routes(self) -> list[str]:
        if self._norms is None:
            return self._conic_routes()
        return ["simplex", "exact" if self._is_rational else "CLARABEL"]

    def _propose_convex(self, route: str, alphas: Array) -> Iterator[Run]:
        if route == "simplex":
            return self._pivot(self._simplex(), alphas)
        return self._propose_conic(route, alphas)

    def _simplex(self) -> Simplex:
        return Simplex(self.data, self._weights, self._ridge)

    def _pivot(self, simplex: Simplex, alphas: Array) -> Iterator[Run]:
        # A certificate's passes over the data serve many points at once.
        batch, done = [], 0
        try:
            for run in simplex.path(alphas):
                batch.append(run)
                done += len(run.points.values)
                if done == len(alphas) or self._saturated(run.points).any():
                    yield Run.join(batch)
                    batch = []
        except Blocked:
            if batch:
                yield Run.join(batch)
            raise self._explained(simplex, alphas[done]) from None

    def _propose_conic(self, solver: str, alphas: Array) -> Iterator[Run]:
        from .._solvers.conic import ByProx, ByThresholds
        from .._solvers.restricted import Iterate, RestrictedDantzig

        data, form, norms, ridge = self.data, self._form, self._norms, self._ridge

        def step(alpha: float, found: Iterate) -> Array:
            assert found.dual is not None
            now = restricted.form
            return proximal.dantzig_step(data, now, ridge, found.coef, found.dual).move

        restricted = RestrictedDantzig(data, form, solver, not norms, ridge)
        conic = ByThresholds(restricted, norms) if norms else ByProx(restricted, step)
        answers = conic.path(alphas, data.delta[:, None])
        for alpha in self._feasible(alphas):
            try:
                found = next(answers)
            except InfeasibleError:
                raise InfeasibleError(
                    f"No coefficients satisfy the constraints at α = {alpha[0]:.6g}. "
                    "Take a larger alpha, or relax them."
                ) from None
            assert found.dual is not None
            if norms:
                simplex = self._simplex()
                simplex.adopt(found.coef[:, 0], found.dual[:, 0])
                yield from self._pivot(simplex, alpha)
            else:
                yield Run(Points.of(found.coef), Points.of(found.dual))

    def _feasible(self, alphas: Array) -> Iterator[Array]:
        """Each α in turn, up to the floor: CVXPY's solvers give no witness of it."""
        if self._ridge and np.isfinite(self._weights).all():
            yield from alphas[:, None]
            return
        plain = self._plain(self._weights)
        for piece in plain._trace(alphas, plain._default_routes()):
            yield from alphas[: len(piece.objectives), None]
            alphas = alphas[len(piece.objectives) :]

    def _explained(self, simplex: Simplex, alpha: float) -> InfeasibleError:
        """The floor and its witness, once checked, with the cause and the remedy."""
        data = self.data
        if self._ridge or not duality.proves_floor(data, alpha, *simplex.floor):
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

    def _solve_exactly(self, alpha: Number, guess: Run | None) -> Solution:
        from .._exact import dantzig

        weights, _ = self._exact_penalty
        return dantzig.solve(self.data, alpha, weights, self.ridge, self._pair(guess))

    def _certify_exactly(
        self, coef: Array, alpha: Number, tol: float, guess: Run | None
    ) -> Certificate:
        from .._exact import dantzig

        weights, _ = self._exact_penalty
        pair = self._pair(guess)
        return dantzig.certify(self.data, alpha, weights, self.ridge, coef, tol, pair)

    def _guess(self, route: str, alphas: Array) -> Run | None:
        """Below the floor, the optimum just above it is the nearest basis."""
        simplex = self._simplex()
        with suppress(ArithmeticError):
            with suppress(Blocked):
                return next(simplex.path(alphas))
            if not self._ridge:
                return next(simplex.path(np.array([simplex.floor.alpha * (1 + 1e-9)])))
        return None

    def _pair(self, run: Run | None) -> tuple[Array, Array] | None:
        return None if run is None else (self._dense(run.points), self._dual(0, run))
