"""What the three problems share: routes propose, and the certificate decides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .._data.sample import Sample
from .._data.validation import read_coef, read_count, read_number, read_weights
from .._errors import InfeasibleError, LimitError, SolverError
from .._points import Points, Run
from .._results import Certificate, Path, Solution
from .._types import Array, Number

Verdict = tuple[Array, list[Certificate]]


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


class Problem(ABC):
    """A family of optimisation problems on one sample, indexed by α ≥ 0."""

    _tol = 1e-9

    def __init__(self, data: Sample) -> None:
        if not isinstance(data, Sample):
            raise TypeError(
                f"data must be a Sample, but is a {type(data).__name__}. Pass "
                "lassolda.Sample(X, y)."
            )
        self.data = data

    @property
    @abstractmethod
    def alpha_max(self) -> float: ...

    def to_cvxpy(self, alpha: Number) -> tuple[Any, Any]:
        """The whole problem as a `cvxpy.Problem`, and its coefficient `Variable`."""
        import cvxpy as cp

        self.data.require_unchanged()
        beta = cp.Variable(self.data.coef_shape, name="beta")
        return self._declare(beta, float(read_number(alpha, "alpha"))), beta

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

        Raises
        ------
        InfeasibleError
            If no coefficients meet the constraints.
        SolverError
            If no answer could be certified.
        """
        self.data.require_unchanged()
        alphas = np.array([float(read_number(alpha, "alpha"))])
        routes = self._routes(solver)
        if exact:
            self._require_rational()
            return self._solve_exactly(alpha, self._guess(routes[0], alphas))
        piece = self._solve_one(alphas, routes)
        coef = self._dense(piece.run.points)
        return Solution(
            float(alphas[0]),
            coef,
            float(piece.objectives[0]),
            self._dual(float(alphas[0]), piece.run),
            piece.route,
            piece.certificates[0],
            self.data.feature_names,
        )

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
        solver : str
            As in `solve`.
        exact : bool
            For the Lasso under ℓ1: return every knot instead, in rationals, from
            α_max down to the least of `alphas`, or to 0 if it is a count.
        """
        self.data.require_unchanged()
        counted = isinstance(alphas, Integral)
        if not counted:
            alphas = read_weights(np.atleast_1d(alphas), None, "alphas")
            if not len(alphas):
                raise ValueError("alphas is empty. Give a count, or some values.")
        if exact:
            return self._knots(0 if counted else min(alphas.tolist()))
        alphas = self.grid(alphas) if counted else alphas.astype(float)
        order = np.argsort(-alphas, kind="stable")
        follow = self._within_reach if counted else self._trace
        return self._collect(
            alphas, order, list(follow(alphas[order], self._routes(solver)))
        )

    def follow(
        self,
        alphas: Array,
        solver: str = "auto",
        tol: float | None = None,
        saturate: bool = False,
    ) -> Path:
        """As `path` at descending alphas, but ending early at a feasibility floor."""
        pieces = list(self._within_reach(alphas, self._routes(solver), saturate))
        return self._collect(alphas, np.arange(len(alphas)), pieces)

    @property
    def is_native(self) -> bool:
        """Whether a compiled solver, and not CVXPY, does the work."""
        return self._default_routes()[0] in ("homotopy", "simplex", "blocks")

    def objective(self, coef: Any, alpha: Number) -> Any:
        """The objective at one vector, or at each row."""
        rows = np.reshape(np.asarray(coef, dtype=float), (-1, *self.data.coef_shape))
        alphas = np.array([float(alpha)])
        found = [self._judge(alphas, Run(Points.of(row)), 1)[0][0] for row in rows]
        return found[0] if np.shape(coef) == self.data.coef_shape else np.array(found)

    def suboptimality(self, coefs: Any, alpha: Number) -> Any:
        """The relative distance of each objective from the optimum."""
        best = float(self.solve(alpha).objective)
        return np.abs(self.objective(coefs, alpha) - best) / (best or 1)

    def _collect(self, alphas: Array, order: Array, pieces: list[Piece]) -> Path:
        certificates = [c for piece in pieces for c in piece.certificates]
        back = np.argsort(order[: len(certificates)])
        points = Points.join([piece.run.points for piece in pieces]).pick(back)
        return Path(
            alphas[order][back],
            points.to_csr(self.data.shape[1]),
            np.concatenate([piece.objectives for piece in pieces])[back],
            tuple(certificates[i] for i in back),
            self.data.coef_shape,
            self.data.feature_names,
        )

    def grid(self, count: int = 100, depth: float = 0.01) -> Array:
        """`count` values of α, falling geometrically from α_max to depth·α_max.

        Where no α gives β = 0, the grid starts where the penalty dominates the fit.
        A Dantzig grid ends sooner if it would come near the feasibility floor.
        """
        count = read_count(count, "The count of alphas")
        if not read_number(depth, "depth", high=1):
            raise ValueError("depth must be above 0, since the grid is geometric.")
        top, depth = self._span(float(depth))
        return top * depth ** np.linspace(0, 1, count)

    def certify(
        self, coef: Any, alpha: Number, tol: float | None = None, exact: bool = False
    ) -> Certificate:
        """Judge anyone's coefficients, on all p features.

        Parameters
        ----------
        coef : array of shape (p,), or (p, K − 1) for K > 2 classes
        alpha : number
        tol : float, optional
            The largest gap and violation that are `ok`. By default 1e-9, or 1e-5
            where only CVXPY can read the penalty or the constraints.
        exact : bool
            Compute both in rationals, so that no rounding enters the bound.
        """
        self.data.require_unchanged()
        alphas = np.array([float(read_number(alpha, "alpha"))])
        floats = read_coef(coef, self.data.coef_shape)
        tol = self._tol if tol is None else float(read_number(tol, "tol"))
        if exact:
            self._require_rational()
            given = np.asarray(coef)
            given = given.reshape(floats.shape) if given.dtype == object else floats
            return self._certify_exactly(
                given, alpha, tol, self._guess(self._default_routes()[0], alphas)
            )
        return self._judge(alphas, Run(Points.of(floats)), tol)[1][0]

    def __repr__(self) -> str:
        return f"{type(self).__name__} on a {self.data!r}"

    @abstractmethod
    def _declare(self, beta: Any, alpha: float) -> Any:
        """The definition of the problem."""

    @abstractmethod
    def _judge(self, alphas: Array, run: Run, tol: float) -> Verdict:
        """The objective and the certificate of each point."""

    @abstractmethod
    def _default_routes(self) -> list[str]: ...

    @abstractmethod
    def _propose(self, route: str, alphas: Array) -> Iterator[Run]:
        """Unchecked answers at descending alphas. ArithmeticError is a failure."""

    @abstractmethod
    def _dual(self, alpha: float, run: Run) -> Array: ...

    @abstractmethod
    def _solve_exactly(self, alpha: Number, guess: Run | None) -> Solution: ...

    @abstractmethod
    def _certify_exactly(
        self, coef: Array, alpha: Number, tol: float, guess: Run | None
    ) -> Certificate: ...

    def _require_rational(self) -> None:  # noqa: B027
        """Raise ValueError if the optimum need not be rational."""

    def _knots(self, alpha_min: Number) -> Path:
        raise ValueError(
            "Exact paths exist for the two-class Lasso under L1 alone. Call "
            "solve(alpha, exact=True) at each α."
        )

    def _span(self, depth: float) -> tuple[float, float]:
        """The top of the default grid, and the share of it at which the grid ends."""
        return self.alpha_max, depth

    def _saturated(self, points: Points) -> Array:
        """Which points lie beyond where a path that chose its own alphas should end."""
        return np.zeros(len(points.values), dtype=bool)

    def _routes(self, solver: str) -> list[str]:
        if solver == "auto":
            return self._default_routes()
        from .._backend import read_solver

        return [read_solver(solver)]

    def _dense(self, points: Points) -> Array:
        return points.dense(0, self.data.shape[1]).reshape(self.data.coef_shape)

    def _guessed_coef(self, guess: Run | None) -> Array | None:
        return None if guess is None else self._dense(guess.points)

    def _guess(self, route: str, alphas: Array) -> Run | None:
        with suppress(ArithmeticError, InfeasibleError):
            return next(self._propose(route, alphas))
        return None

    def _within_reach(
        self, alphas: Array, routes: list[str], saturate: bool = False
    ) -> Iterator[Piece]:
        """As `_trace`, but ending early instead of meeting a feasibility floor."""
        started = False
        try:
            for piece in self._trace(alphas, routes):
                started = True
                yield piece
                if saturate and self._saturated(piece.run.points).any():
                    return
        except InfeasibleError:
            if not started:
                raise

    def _trace(self, alphas: Array, routes: list[str]) -> Iterator[Piece]:
        """Certified answers at descending alphas.

        The first route follows the path. A point that it misses is solved afresh.
        """
        if len(alphas) > 1:
            with suppress(ArithmeticError):
                for piece in self._judged(routes[0], alphas):
                    start = 0
                    for i, certificate in enumerate(piece.certificates):
                        if not certificate.ok:
                            yield from piece.between(start, i)
                            yield self._solve_one(alphas[[i]], routes)
                            start = i + 1
                    yield from piece.between(start, len(piece.certificates))
                    alphas = alphas[len(piece.certificates) :]
        for alpha in alphas[:, None]:
            yield self._solve_one(alpha, routes)

    def _solve_one(self, alpha: Array, routes: list[str]) -> Piece:
        """The answer at one α, by the first route whose answer is certified."""
        failures: list[str] = []
        for route in routes:
            try:
                if route == "exact":
                    return self._rounded(alpha)
                piece = next(self._judged(route, alpha))
                if piece.certificates[0].ok:
                    return piece
                cause = f"its answer was {piece.certificates[0]!r}"
            except (ArithmeticError, LimitError) as error:
                if isinstance(error, LimitError) and not failures:
                    raise
                cause = str(error).rstrip(".")
            failures.append(f"{route} failed: {cause}.")
        raise SolverError(
            f"No certified answer at α = {alpha[0]:.6g}. {' '.join(failures)} Try "
            "another solver, a larger alpha, or standardised columns."
        )

    def _judged(self, route: str, alphas: Array) -> Iterator[Piece]:
        for run in self._propose(route, alphas):
            count = len(run.points.values)
            yield Piece(route, run, *self._judge(alphas[:count], run, self._tol))
            alphas = alphas[count:]

    def _rounded(self, alphas: Array) -> Piece:
        """The exact optimum, rounded: the last resort on ill-conditioned data."""
        guess = self._guess(self._default_routes()[0], alphas)
        try:
            found = self._solve_exactly(float(alphas[0]), guess)
        except InfeasibleError as error:
            if error.witness is not None and error.floor is not None:
                error.witness, error.floor = (
                    error.witness.astype(float),
                    float(error.floor),
                )
            raise
        run = Run(Points.of(found.coef), Points.of(found.dual.astype(float)))
        proof = replace(found.certificate, gap=0.0, violation=0.0, tol=self._tol)
        return Piece("exact", run, np.array([float(found.objective)]), [proof])
