"""How a problem is solved: routes propose, and a certificate decides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._data.sample import Sample
from .._data.validation import read_number
from .._errors import InfeasibleError, LimitError, SolverError
from .._points import Points, Run
from .._results import Certificate, Path, Solution
from .._types import Array, Number

Verdict = tuple[Array, list[Certificate]]


class Route(NamedTuple):
    """A solver, and the certificate that can read its dual points.

    Attributes
    ----------
    propose : function
        Unchecked answers at descending alphas, given the gap to aim for. It reports
        failure by ArithmeticError.
    judge : function
        The objective and the certificate of each point of a run, given the tolerance.
    """

    name: str
    propose: Callable[[Array, float], Iterator[Run]]
    judge: Callable[[Array, Run, float], Verdict]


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


class Piece(NamedTuple):
    """Consecutive points of a path, their verdicts, and the route that found them."""

    route: str
    run: Run
    objectives: Array
    certificates: list[Certificate]

    def between(self, start: int, stop: int) -> Iterator["Piece"]:
        """The part in that range, unless it is empty."""
        if start < stop:
            part = slice(start, stop)
            verdict = self.objectives[part], self.certificates[part]
            yield Piece(self.route, self.run.pick(part), *verdict)


class Tolerance(NamedTuple):
    """The gap that solvers aim for, and the largest that a certificate accepts."""

    aim: float = 1e-13
    limit: float = 1e-9

    @classmethod
    def of(cls, tol: float | None) -> "Tolerance":
        """The default, or else a user's `tol` for both."""
        return (
            cls()
            if tol is None
            else cls(*[float(read_number(tol, "tol", 1e-50, 1))] * 2)
        )

    @property
    def is_precise(self) -> bool:
        """Whether it is below the reach of float64."""
        return self.limit < 1e-14


def trace(routes: list[Route], alphas: Array, tol: Tolerance) -> Iterator[Piece]:
    """Certified answers at descending alphas.

    The first route follows the path. A point that it misses is solved afresh.
    """
    while len(alphas) > 1:
        left = len(alphas)
        with suppress(ArithmeticError):
            for piece in _judged(routes[0], alphas, tol):
                start = 0
                for i, certificate in enumerate(piece.certificates):
                    if not certificate.ok:
                        yield from piece.between(start, i)
                        yield solve_one(routes, alphas[i], tol)
                        start = i + 1
                yield from piece.between(start, len(piece.certificates))
                alphas = alphas[len(piece.certificates) :]
        if len(alphas) == left:
            break
    for alpha in alphas:
        yield solve_one(routes, alpha, tol)


def solve_one(routes: list[Route], alpha: float, tol: Tolerance) -> Piece:
    """The answer at one α, by the first route whose answer is certified."""
    failures: dict[str, str] = {}
    for route in routes:
        try:
            piece = next(_judged(route, np.array([alpha]), tol))
            if piece.certificates[0].ok:
                return piece
            cause = f"its answer was {piece.certificates[0]!r}"
        except (ArithmeticError, LimitError) as error:
            if isinstance(error, LimitError) and not failures:
                raise
            cause = str(error).rstrip(".")
        failures.setdefault(route.name, f"{route.name} failed: {cause}.")
    raise SolverError(
        f"No certified answer at α = {alpha:.6g}. {' '.join(failures.values())} Try "
        "another solver, a larger alpha or tol, or standardised columns."
    )


def _judged(route: Route, alphas: Array, tol: Tolerance) -> Iterator[Piece]:
    for run in route.propose(alphas, tol.aim):
        count = len(run.points.values)
        yield Piece(route.name, run, *route.judge(alphas[:count], run, tol.limit))
        alphas = alphas[count:]
