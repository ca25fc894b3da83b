"""Routes propose answers, and their certificates decide."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .._data.validation import read_number
from .._errors import LimitError, SolverError
from .._points import Points, Run
from .._results import Certificate, Path
from .._types import Array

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


def collect(data: Any, alphas: Array, pieces: list[Piece], order: Any = None) -> Path:
    """The path of the pieces, in their own order or in another."""
    certificates = [proof for piece in pieces for proof in piece.certificates]
    order = np.arange(len(certificates)) if order is None else order
    points = Points.join([piece.run.points for piece in pieces]).pick(order)
    return Path(
        alphas[order],
        points.to_csr(data.shape[1]),
        np.concatenate([piece.objectives for piece in pieces])[order],
        tuple(certificates[i] for i in order),
        data.coef_shape,
        data.feature_names,
    )
