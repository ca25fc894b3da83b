"""What is proved about the optimum of one problem at one α."""

from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from .._errors import InfeasibleError, SolverError
from .._types import Array
from ._uniqueness import radius

# Past this many non-zeros, an exact solve is too slow to run for uniqueness alone.
_QUICK_SUPPORT = 60


@dataclass(frozen=True, eq=False)
class Reference:
    """The true answer to a case. What does not apply, or is not known, is None.

    Attributes
    ----------
    coef : ndarray of shape (p,), or (p, K − 1) for K > 2 classes
        An optimum in floats. None if the problem is infeasible.
    objective, lower_bound : Fraction or float
        The optimal value is proved to lie between them.
    unique : bool
        Whether there is only one optimum, or all of them lie within `radius`.
    radius : ndarray of shape (p,)
        No optimum has σⱼ|βⱼ − coefⱼ| above it, where σⱼ is the column's standard
        deviation. It is 0 for an exact answer.
    exact_coef, precise_coef : ndarray of Fraction
        The optimum itself where it is rational, or else one with a gap below 1e-50.
    order, gains : list
        The greedy search's columns, and their gains as Fractions or ``inf``.
    stop_reason : str

    Examples
    --------
    >>> import lassolda as ll
    >>> ll.testing.reference_cases("lasso")[0].reference.exact_coef
    array([Fraction(41, 88), Fraction(5, 352), Fraction(0, 1)], dtype=object)
    """

    coef: Array | None = None
    objective: Any = None
    lower_bound: Any = None
    unique: bool | None = None
    radius: Array | float = 0.0
    exact_coef: Array | None = None
    precise_coef: Array | None = None
    order: list[int] | None = None
    gains: list[Any] | None = None
    stop_reason: str | None = None


def exact_reference(
    coef: Array, objective: Fraction | None, unique: bool | None, **search: Any
) -> Reference:
    """The reference for an optimum that is known in rationals."""
    floats = coef.astype(float)
    return Reference(floats, objective, objective, unique, exact_coef=coef, **search)


class Optimum:
    """The optimum of a problem at one α, worked out only as closely as is needed.

    SolverError means that not even a float answer could be certified.
    """

    def __init__(self, problem: Any, alpha: float) -> None:
        self.problem, self.alpha = problem, alpha

    def objective(self, coef: Array) -> float:
        """The objective of any coefficients at this α."""
        return self.problem.objective(coef[None], self.alpha)[0]

    @cached_property
    def quick(self) -> Reference:
        """A reference that is cheap, and close enough for most verdicts."""
        try:
            found = self._floats
        except SolverError:
            if self.exact is None:
                raise
            return self.exact
        small = found.coef is None or np.count_nonzero(found.coef) <= _QUICK_SUPPORT
        return (small and not found.unique and self.exact) or found

    @cached_property
    def best(self) -> Reference:
        """The exact optimum, or failing that 50 digits of it, or failing that 15."""
        return self.exact or self._precise or self._floats

    @cached_property
    def _floats(self) -> Reference:
        try:
            found = self.problem.solve(self.alpha)
        except InfeasibleError:
            return Reference()
        return self._bounded(found.coef, found.objective, found.lower_bound)

    @cached_property
    def exact(self) -> Reference | None:
        """The optimum in rationals, where a route to it exists."""
        try:
            found = self.problem.solve(self.alpha, exact=True)
        except InfeasibleError:
            return Reference()
        except (ValueError, SolverError):  # irrational, or too large
            return None
        return exact_reference(found.exact_coef, found.objective, found.unique)

    @cached_property
    def _precise(self) -> Reference | None:
        try:
            found = self.problem.solve(self.alpha, tol=1e-50)
        except (ValueError, SolverError):  # other cones, or too large
            return None
        bounds = found.objective, found.lower_bound
        return self._bounded(found.coef, *bounds, found.precise_coef)

    def _bounded(
        self, coef: Array, objective: Any, lower_bound: Any, precise: Any = None
    ) -> Reference:
        within = None
        if lower_bound is not None:
            gap = max(float(objective - lower_bound), 0)
            within = radius(self.problem, self.alpha, coef, gap, precise is None)
        if within is None:
            return Reference(coef, objective, lower_bound, precise_coef=precise)
        return Reference(coef, objective, lower_bound, True, within, None, precise)


def optima(problem: Any, alphas: Any) -> list[Optimum]:
    """One for each α, with the float answers found together as a path."""
    found = [Optimum(problem, float(alpha)) for alpha in alphas]
    if len(found) > 1:
        # If the path fails, each point is tried alone when it is needed.
        with suppress(InfeasibleError, SolverError):
            path = problem.path(alphas)
            for i, optimum in enumerate(found):
                bounds = (
                    path.objectives[i],
                    path.certificates[i].lower_bound,
                )
                optimum._floats = optimum._bounded(path.coef(i), *bounds)
    return found
