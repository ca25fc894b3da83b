"""What users may ask of any problem."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from .._data.validation import read_coef, read_count, read_number, read_weights
from .._errors import InfeasibleError, SolverError
from .._penalties.concave import Concave
from .._points import Points, Run
from .._results import Certificate, Path, Solution
from .._types import Array, Number
from .method import Shortcut
from .routes import Piece, Route, Tolerance, collect, solve_one, trace
from .statement import Statement, read_solver


class Problem(Statement):
    """A family of optimisation problems on one set of data, indexed by α ≥ 0."""

    @property
    def alpha_max(self) -> float:
        """The least α beyond which the solution stops changing, or inf."""
        self.data.require_unchanged()
        return self._top[0]

    @property
    def is_native(self) -> bool:
        """Whether a compiled solver, and not one of CVXPY's, does the work."""
        return self._method.is_native

    def to_cvxpy(self, alpha: Number) -> tuple[Any, Any]:
        """The whole problem as a `cvxpy.Problem`, and its coefficient `Variable`."""
        return self._declaration.to_cvxpy(self._read(alpha))

    def solve(
        self,
        alpha: Number,
        solver: str = "auto",
        exact: bool = False,
        tol: float | None = None,
    ) -> Solution:
        """The certified optimum at one α.

        Parameters
        ----------
        alpha : number
        solver : str
            "auto" takes the fastest route, and tries others if it fails. Any other
            name, such as "CLARABEL" or "ECOS", is that of a solver in CVXPY.
        exact : bool
            Solve in rationals, from a first guess in floats.
        tol : float, optional
            The largest gap. By default the solvers go to the last digit, and a gap
            above 1e-9 is refused. 1e-3 is often faster. Below 1e-14, and down to
            1e-50, the answer is `precise_coef`, in Fractions.

        Raises
        ------
        InfeasibleError
            If no coefficients meet the constraints.
        SolverError
            If no answer could be certified.
        """
        level, tolerance = self._read(alpha), Tolerance.of(tol)
        read_solver(solver)
        if exact:
            return self._rational().solve_exactly(alpha)
        if tolerance.is_precise:
            return self._precisely(alpha, solver, tolerance.limit)
        route, run, objectives, certificates = solve_one(
            self._routes(solver), level, tolerance
        )
        return self._solution(level, run, float(objectives[0]), route, certificates[0])

    def path(
        self,
        alphas: Any = 100,
        solver: str = "auto",
        exact: bool = False,
        tol: float | None = None,
    ) -> Path:
        """Certified optima at many values of α, each started from the last.

        Parameters
        ----------
        alphas : int or array of shape (m,)
            A count, for `grid`, or the values themselves, whose order is kept.
        solver, tol
            As in `solve`.
        exact : bool
            For the Lasso under ℓ1: return every knot instead, in rationals, from
            α_max down to the least of `alphas`, or to 0 if it is a count.
        """
        with self.data.checked_once():
            counted, tolerance = isinstance(alphas, Integral), Tolerance.of(tol)
            given = None if counted else _read_alphas(alphas)
            if exact:
                return self._rational().knots(
                    0 if given is None else min(given.tolist())
                )
            given = self.grid(alphas) if given is None else given
            if tolerance.is_precise:
                return Path.of([self.solve(a, solver, tol=tol) for a in given.tolist()])
            if counted:
                return self.follow(given, solver, tol)
            order = np.argsort(-given.astype(float), kind="stable")
            alphas = given[order].astype(float)
            pieces = list(trace(self._routes(solver), alphas, tolerance))
            return collect(self.data, alphas, pieces, np.argsort(order))

    def follow(
        self,
        alphas: Any,
        solver: str = "auto",
        tol: float | None = None,
        saturate: bool = False,
    ) -> Path:
        """As `path` at descending alphas, but ending where they become infeasible.

        With `saturate`, a Dantzig path on wide data also ends once its support is so
        large that its cost would explode.
        """
        return self.follower(solver, tol, saturate)(alphas)

    def follower(
        self, solver: str = "auto", tol: float | None = None, saturate: bool = False
    ) -> Callable[[Any], Path]:
        """`follow` as a function of alphas. Each call goes on from the last."""
        return partial(self._follow, [], solver, Tolerance.of(tol), saturate)

    def grid(self, count: int = 100, depth: float = 0.01) -> Array:
        """`count` values of α, falling geometrically from α_max to depth·α_max.

        Where α_max is infinite, the grid starts where the penalty dominates the fit.
        A Dantzig grid ends sooner if it would come near the feasibility floor.
        """
        count = read_count(count, "The count of alphas")
        if not read_number(depth, "depth", high=1):
            raise ValueError("depth must be above 0, since the grid is geometric.")
        with self.data.checked_once():
            top, depth = self._span(float(depth))
        return top * depth ** np.linspace(0, 1, count)

    def certify(
        self,
        coef: Any,
        alpha: Number,
        tol: float | None = None,
        exact: bool = False,
        dual: Any = None,
    ) -> Certificate:
        """Judge anyone's coefficients, on all p features.

        Parameters
        ----------
        coef : array of shape (p,), or (p, K − 1) for K > 2 classes
        alpha : number
        tol : float, optional
            The largest gap and violation that are `ok`. By default 1e-9. Without
            `exact`, the arithmetic is in floats, which prove no gap below 1e-16.
        exact : bool
            Compute both in rationals, so that no rounding enters the bound.
        dual : array, optional
            A solution's `dual`. It spares Dantzig under ℓ1 a solve, and is checked like
            any other dual point. Other problems find their own.
        """
        level, floats = self._read(alpha), read_coef(coef, self.data.coef_shape)
        tol = Tolerance().limit if tol is None else float(read_number(tol, "tol"))
        if exact:
            given = np.asarray(coef)
            given = given.reshape(floats.shape) if given.dtype == object else floats
            return self._rational().certify_exactly(alpha, given, tol)
        with np.errstate(all="ignore"):
            if (
                dual is not None
                and isinstance(self._method, Shortcut)
                and not self._penalised
            ):
                run = Run(Points.of(floats), Points.of(read_coef(dual, floats.shape)))
                return self._method.judge(np.array([level]), run, tol)[1][0]
            return self._method.certify(level, floats.reshape(len(floats), -1), tol)

    def objective(self, coef: Any, alpha: Number) -> Any:
        """The objective, whether or not the constraints hold.

        `coef` is one set of coefficients, or an array with a row for each iterate.
        The result is a float, or an array of shape (iterates,).
        """
        return self._measure(self._method.objective, coef, alpha)

    def violation(self, coef: Any, alpha: Number) -> Any:
        """The worst breach of a constraint over its terms. `coef` is as above."""
        return self._measure(self._method.violation, coef, alpha)

    def suboptimality(self, coefs: Any, alpha: Number) -> Any:
        """How far coefficients are from optimal, as `objective` takes them.

        It is the distance from the optimal objective, over what the gap is taken over,
        or else the `violation` if that is larger.
        """
        with self.data.checked_once():
            best = self.solve(alpha).coef
            least = self.objective(best, alpha)
            null = self.objective(0 * best, 0) if self._from_zero else 0
            distance = abs(self.objective(coefs, alpha) - least)
            unit = (abs(null) if 0 < abs(null) < np.inf else abs(least)) or 1
            return np.maximum(distance / unit, self.violation(coefs, alpha))

    def _read(self, alpha: Number) -> float:
        self.data.require_unchanged()
        return float(read_number(alpha, "alpha"))

    def _rational(self) -> Shortcut:
        """The method that has exact routes, or ValueError with the reason."""
        if isinstance(self._method, Shortcut) and self._method.is_rational:
            return self._method
        self._require_convex("exact=True")
        if len(self.data.classes) > 2:
            reason = "with more than two classes the optimum is irrational"
        else:
            reason = "the optimum need not be rational, or the data has no rows"
        raise ValueError(
            f"There is no exact route: {reason}. Use L1 (or ElasticNet, for the Lasso) "
            "on a Sample of two classes with nothing else declared, or tol=1e-50."
        )

    def _require_convex(self, request: str) -> None:
        if isinstance(self._bound, Concave):
            raise ValueError(
                f"{self.penalty!r} is not convex, so no optimum can be proved. Leave "
                f"out {request}, to get a stationary point."
            )

    def _precisely(self, alpha: Number, solver: str, tol: float) -> Solution:
        from .._data.precise import PreciseData, rationals
        from .._data.rational import to_fraction

        method, name = self._method, read_solver(solver)
        if isinstance(method, Shortcut) and method.is_rational and not name:
            return method.solve_exactly(alpha)
        self._require_convex(f"tol={tol:g}")
        images = self._images(PreciseData(self.data), rationals)
        coef, objective, proof, dual = self._declared.precisely(
            alpha, images, name, tol
        )
        run = Run(Points.of(coef.astype(float)), Points.of(dual.astype(float)))
        return replace(
            self._solution(float(alpha), run, 0.0, name or "CLARABEL", proof),
            alpha=to_fraction(rationals(alpha)),
            objective=to_fraction(objective),
            precise_coef=np.frompyfunc(to_fraction, 1, 1)(coef).reshape(
                self.data.coef_shape
            ),
        )

    def _solution(
        self, alpha: float, run: Run, objective: float, route: str, proof: Certificate
    ) -> Solution:
        data, dual = self.data, self._dual(alpha, run)
        coef = run.points.dense(0, data.shape[1]).reshape(data.coef_shape)
        coef = coef + 0.0  # no −0
        names, classes = data.feature_names, data.classes
        return Solution(
            alpha, coef, objective, dual, route, proof, names, classes=classes
        )

    def _follow(
        self,
        routes: list[Route],
        solver: str,
        tol: Tolerance,
        saturate: bool,
        alphas: Any,
    ) -> Path:
        self.data.require_unchanged()
        alphas = _read_alphas(alphas).astype(float)
        if (np.diff(alphas) > 0).any():
            raise ValueError("follow needs descending alphas. Sort them, or call path.")
        if not routes:
            routes += self._routes(solver)
            if isinstance(self._method, Shortcut) and solver == "auto":
                routes.insert(0, self._method.resumable())
                if saturate and not self._penalised:
                    del routes[2:]  # what floats cannot certify is beyond its reach too
        return collect(
            self.data, alphas, list(self._within_reach(alphas, routes, tol, saturate))
        )

    def _within_reach(
        self,
        alphas: Array,
        routes: list[Route],
        tol: Tolerance,
        saturate: bool,
        started: bool = False,
    ) -> Iterator[Piece]:
        """The path up to its floor. Unless it has `started`, that must be a point."""
        try:
            for piece in trace(routes, alphas, tol):
                started = True
                yield piece
                if saturate and self._saturated(piece.run.points).any():
                    return
        except InfeasibleError:
            if not started:
                raise
        except SolverError:
            if not (started and saturate and self.is_native and not self._penalised):
                raise

    def _measure(
        self, figure: Callable[[float, Array], float], coef: Any, alpha: Number
    ) -> Any:
        level, shape = self._read(alpha), self.data.coef_shape
        coef = coef.toarray() if hasattr(coef, "toarray") else np.asarray(coef)
        flat = coef.shape[1:] == (np.prod(shape),)
        several = coef.shape != shape and (flat or coef.ndim > len(shape))
        rows = coef.reshape(-1, *shape) if several and flat else coef
        with np.errstate(all="ignore"):
            found = [
                figure(level, read_coef(row, shape).reshape(shape[0], -1))
                for row in (rows if several else [coef])
            ]
        return np.array(found) if several else float(found[0])


def _read_alphas(alphas: Any) -> Array:
    alphas = read_weights(np.atleast_1d(alphas), None, "alphas")
    if not len(alphas):
        raise ValueError("alphas is empty. Give a count, or some values.")
    return alphas
