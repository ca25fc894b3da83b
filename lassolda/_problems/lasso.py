"""Lasso-LDA."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._certificates import lasso as duality
from .._certificates import proximal
from .._data.sample import Sample
from .._penalties.concave import Concave
from .._penalties.convex import L1
from .._penalties.norms import Norms
from .._points import Points, Run
from .._results import Certificate, Path, Solution
from .._solvers.homotopy import Homotopy
from .._types import Array, Number
from . import alpha_max
from .base import Verdict
from .penalised import Constraints, PenalisedProblem


class LassoProblem(PenalisedProblem):
    """Lasso-LDA: min ‖Y − Xβ‖²/(2n) + α·P(β), with X and the labels Y centred.

    β is optimal when Xᵀ(Y − Xβ)/n is in α·∂P(β). A solution's `dual` is the residual
    Y − Xβ, of shape (n,), or (n, K − 1) for K > 2 classes.

    Parameters
    ----------
    data : Sample
    penalty : Penalty, its name, or a function
        A function takes a CVXPY variable of shape (p,), or (p, K − 1) for K > 2
        classes, and returns a convex scalar expression.
    constraints : function, optional
        It takes that variable, and returns a list of CVXPY constraints.
    """

    def __init__(
        self,
        data: Sample,
        penalty: Any = L1(),  # noqa: B008
        constraints: Constraints = None,
    ) -> None:
        super().__init__(data, penalty, constraints)

    def _declare(self, beta: Any, alpha: float) -> Any:
        import cvxpy as cp

        from .._penalties.declaration import declare

        data = self.data
        penalty, constraints = declare(self.penalty, self.constraints, beta)
        X = data.design.toarray()  # centred, over √n
        Y = (data.Y * data.design.root[:, None]).reshape(-1, *beta.shape[1:])
        fit = cp.sum_squares(Y - X @ beta) / 2
        return cp.Problem(cp.Minimize(fit + alpha * penalty), constraints)

    def _judge_convex(self, alphas: Array, run: Run, tol: float) -> Verdict:
        if self._norms is not None:
            return duality.certify(self.data, self._norms, alphas, run.points, tol)
        prox = None if self.constraints else self.penalty.prox
        return proximal.certify_lasso(
            self.data, self._form, prox, alphas, run.points, tol
        )

    @property
    def alpha_max(self) -> float:
        """The least α at which every penalised coefficient is zero; inf if none is.

        Under ℓ1 it is 2q‖δ‖∞.
        """
        return self._top[0]

    @cached_property
    def _top(self) -> tuple[float, float]:
        if self._norms is None:
            return alpha_max.of_declaration(self.data, self._form)
        return alpha_max.of_norms(self.data, self._norms)

    def _span(self, depth: float) -> tuple[float, float]:
        return self._top[1], depth

    def _level(self, alpha: float) -> float:
        return alpha

    def _scales(self) -> tuple[Array, Array]:
        return self.data.deviations, self.data.correlations

    def _dual(self, alpha: float, run: Run) -> Array:
        features, (values,) = run.points
        residual = self.data.Y - self.data.design.deviations(features) @ values
        return residual.reshape(-1, *self.data.coef_shape[1:])

    @property
    def _is_l1(self) -> bool:
        return bool(self._norms and self._norms.is_l1 and len(self.data.classes) == 2)

    def _default_routes(self) -> list[str]:
        if self._norms is None:
            own = ["prox"] if self.penalty.prox and not self.constraints else []
            return [*own, *self._conic_routes()]
        native = "homotopy" if self._is_l1 else "blocks"
        return [native, "exact"] if self._is_rational else [native, "CLARABEL"]

    def _native(self, start: Array | None = None) -> Callable[[Array, Norms], Run]:
        """A function from alphas and a penalty to optima, which keeps its state."""
        if self._is_l1:
            homotopy = Homotopy(self.data, start)
            return lambda alphas, norms: Run(homotopy.path(alphas, norms.weights))
        from .._solvers.blocks import Blocks

        blocks = Blocks(self.data, start)
        return lambda alphas, norms: Run(blocks.path(alphas, norms))

    def _propose_convex(self, route: str, alphas: Array) -> Iterator[Run]:
        if route == "prox":
            from .._solvers.proximal import proximal_path

            assert self.penalty.prox
            coefs = proximal_path(self.data, self.penalty.prox, alphas)
            yield Run(Points.join([Points.of(coef) for coef in coefs]))
        elif route in ("homotopy", "blocks"):
            assert self._norms
            yield self._native()(alphas, self._norms)
        else:
            yield from self._propose_conic(route, alphas)

    def _propose_conic(self, solver: str, alphas: Array) -> Iterator[Run]:
        from .._solvers.conic import ByProx, ByThresholds
        from .._solvers.restricted import Iterate, RestrictedLasso

        data, form, norms = self.data, self._form, self._norms
        restricted = RestrictedLasso(data, form, solver, tight=not norms)
        if norms:
            starts = ByThresholds(restricted, norms).path(alphas, data.correlations)
            for alpha, start in zip(alphas[:, None], starts, strict=True):
                yield self._native(start.coef)(alpha, norms)
            return

        def step(alpha: float, found: Iterate) -> Array:
            return proximal.lasso_step(data, restricted.form, alpha, found.coef).move

        if "_top" in vars(self):
            # An interior-point method is at its least accurate at α_max itself.
            for _ in alphas[alphas >= self.alpha_max]:
                yield Run(Points.of(np.zeros(data.coef_shape)))
            alphas = alphas[alphas < self.alpha_max]
        for found in ByProx(restricted, step).path(alphas, data.correlations):
            yield Run(Points.of(found.coef))

    def _propose_concave(
        self, penalty: Concave, route: str, alphas: Array
    ) -> Iterator[Run]:
        if route not in ("homotopy", "blocks"):
            yield from super()._propose_concave(penalty, route, alphas)
            return
        (starts,) = self._propose_convex(route, alphas)
        for i, alpha in enumerate(alphas):
            start = self._dense(starts.points.pick([i]))
            if route == "homotopy":
                yield Run(Homotopy(self.data, start).settle(alpha, penalty.weights))
            else:
                step = partial(self._native(start), alphas[[i]])
                yield self._reweigh(penalty, alpha, step)

    def _solve_exactly(self, alpha: Number, guess: Run | None) -> Solution:
        from .._exact import lasso

        start = self._guessed_coef(guess)
        return lasso.solve(self.data, alpha, *self._exact_penalty, start)

    def _certify_exactly(
        self, coef: Array, alpha: Number, tol: float, guess: Run | None
    ) -> Certificate:
        from .._exact import lasso

        start = self._guessed_coef(guess)
        return lasso.certify(self.data, alpha, *self._exact_penalty, coef, tol, start)

    def _knots(self, alpha_min: Number) -> Path:
        from .._exact import lasso

        self._require_rational()
        weights, l1_ratio = self._exact_penalty
        if l1_ratio != 1:
            return super()._knots(alpha_min)
        end = np.array([float(alpha_min)])
        guess = self._guess("homotopy", end) if alpha_min else None
        return lasso.path(self.data, weights, alpha_min, self._guessed_coef(guess))
