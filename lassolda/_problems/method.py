"""How a problem is solved and certified."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from .._data.sample import Sample
from .._errors import InfeasibleError
from .._points import Points, Run
from .._results import Certificate, Path, Solution
from .._types import Array, Number
from .routes import Route, Tolerance, Verdict


class Method(ABC):
    """The routes and the certificate of one problem.

    `Declared` serves every convex one. Other kinds are shortcuts for those whose terms
    have closed forms.
    """

    is_native = True

    @abstractmethod
    def routes(self, solver: str | None) -> list[Route]:
        """Its own routes, best first, or else those that use one of CVXPY's solvers."""

    @abstractmethod
    def certify(self, alpha: float, coef: Array, tol: float) -> Certificate:
        """The certificate of anyone's coefficients, of shape (p, d)."""

    @abstractmethod
    def objective(self, alpha: float, coef: Array) -> float:
        """The objective at such coefficients, whether or not they are feasible."""

    @abstractmethod
    def violation(self, alpha: float, coef: Array) -> float:
        """Their worst breach of a constraint, over the size of its terms."""


class Shortcut(Method):
    """Native solvers and a closed form of the gap, with the general routes behind them.

    Attributes
    ----------
    is_rational : bool
        Whether it also has routes in exact arithmetic.
    """

    def __init__(self, problem: Any) -> None:
        self.problem, self.data = problem, problem.data
        self.is_rational = isinstance(self.data, Sample) and len(self.data.classes) == 2

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def solver(self) -> Any:
        """A new solver, which starts each call from its last answer."""

    @abstractmethod
    def run(self, solver: Any, alphas: Array, aim: float) -> Iterator[Run]: ...

    @abstractmethod
    def judge(self, alphas: Array, run: Run, tol: float) -> Verdict: ...

    @abstractmethod
    def solve_exactly(self, alpha: Number) -> Solution: ...

    @abstractmethod
    def certify_exactly(
        self, alpha: Number, coef: Array, tol: float
    ) -> Certificate: ...

    def propose(self, alphas: Array, aim: float) -> Iterator[Run]:
        return self.run(self.solver(), alphas, aim)

    def resumable(self) -> Route:
        """Its first route, with one solver for all calls."""
        return Route(self.name, partial(self.run, self.solver()), self.judge)

    def knots(self, alpha_min: Number) -> Path:
        raise ValueError(
            "Exact paths exist for the two-class Lasso under L1 alone. Call "
            "solve(alpha, exact=True) at each α."
        )

    def routes(self, solver: str | None) -> list[Route]:
        if solver:
            return self.problem._general.routes(solver)
        routes = [Route(self.name, self.propose, self.judge)]
        if self.is_rational:
            routes.append(Route("exact", self._propose_rounded, self._judge_rounded))
        if getattr(self.problem._bound, "has_declaration", True):
            routes.append(
                Route("CLARABEL", self._propose_generally, self._judge_generally)
            )
        return routes

    def certify(self, alpha: float, coef: Array, tol: float) -> Certificate:
        return self.judge(np.array([alpha]), Run(Points.of(coef)), tol)[1][0]

    def objective(self, alpha: float, coef: Array) -> float:
        return self.problem._general.objective(alpha, coef)

    def violation(self, alpha: float, coef: Array) -> float:
        return self.problem._general.violation(alpha, coef)

    def guess(self, alpha: Number) -> Array | None:
        """The first route's coefficients, unchecked, to start an exact route from."""
        with suppress(ArithmeticError, InfeasibleError):
            run = next(self.propose(np.array([float(alpha)]), Tolerance().aim))
            return run.points.dense(0, self.data.shape[1])[:, 0]
        return None

    # These two load CVXPY only if it comes to that.
    def _propose_generally(self, alphas: Array, aim: float) -> Iterator[Run]:
        return self.routes("CLARABEL")[0].propose(alphas, aim)

    def _judge_generally(self, alphas: Array, run: Run, tol: float) -> Verdict:
        return self.routes("CLARABEL")[0].judge(alphas, run, tol)

    def _propose_rounded(self, alphas: Array, aim: float) -> Iterator[Run]:
        try:
            found = self.solve_exactly(alphas.item())
        except InfeasibleError as error:
            if error.witness is not None and error.floor is not None:
                error.witness, error.floor = (
                    error.witness.astype(float),
                    float(error.floor),
                )
            raise
        yield Run(Points.of(found.coef), Points.of(found.dual.astype(float)))

    def _judge_rounded(self, alphas: Array, run: Run, tol: float) -> Verdict:
        """Rounding the exact optimum costs something, and this measures it exactly."""
        alpha, coef = alphas.item(), run.points.dense(0, self.data.shape[1])
        exact: Any = self.certify_exactly(alpha, coef[:, 0], tol)
        optimum = float(exact.lower_bound)
        bound = (
            optimum if optimum <= exact.lower_bound else np.nextafter(optimum, -np.inf)
        )
        gap, violation = float(exact.gap), self.violation(alpha, coef)
        return np.array([optimum]), [
            Certificate(gap, violation, tol, exact.method, bound)
        ]
