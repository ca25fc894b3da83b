"""Any problem under a concave penalty, as a sequence of its weighted ℓ1 problems."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .._certificates.lasso import as_stationary
from .._points import Run
from .._results import Certificate
from .._solvers.concave import settle
from .._types import Array
from .method import Method
from .routes import Route, Tolerance, Verdict, solve_one


class Reweighted(Method):
    """A point is stationary when it minimises the penalty's tangent at that point."""

    def __init__(self, problem: Any) -> None:
        self.problem, self.penalty = problem, problem._bound
        self._plain = problem._tangent(None)._method
        self.is_native = self._plain.is_native

    def routes(self, solver: str | None) -> list[Route]:
        name = self._plain.routes(solver)[0].name
        return [Route(name, partial(self._propose, solver), self._judge)]

    def certify(self, alpha: float, coef: Array, tol: float) -> Certificate:
        weights = self.penalty.weights(np.linalg.norm(coef, axis=1), alpha)
        tangent = self.problem._tangent(weights)._method
        return as_stationary(tangent.certify(alpha, coef, tol))

    def objective(self, alpha: float, coef: Array) -> float:
        sizes, level = (
            np.linalg.norm(coef, axis=1),
            alpha if self.problem._penalised else 1,
        )
        saved = sizes.sum() - self.penalty.total(sizes, alpha)
        return self._plain.objective(alpha, coef) - level * saved

    def violation(self, alpha: float, coef: Array) -> float:
        return self._plain.violation(alpha, coef)

    def _propose(self, solver: str | None, alphas: Array, aim: float) -> Iterator[Run]:
        def solve(alpha: float, weights: Array) -> Run:
            routes = self.problem._tangent(weights)._method.routes(solver)
            return solve_one(routes, alpha, Tolerance()).run

        for alpha in alphas.tolist():
            p = self.problem.data.shape[1]
            yield settle(self.penalty, alpha, partial(solve, alpha), p, max(aim, 1e-10))

    def _judge(self, alphas: Array, run: Run, tol: float) -> Verdict:
        alpha, coef = alphas.item(), run.points.dense(0, self.problem.data.shape[1])
        return np.array([self.objective(alpha, coef)]), [self.certify(alpha, coef, tol)]
