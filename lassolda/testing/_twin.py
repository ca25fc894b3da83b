"""A penalty's value, prox and dual norm, as plain CVXPY finds them."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import cvxpy as cp
import numpy as np

from .._penalties.penalty import BuiltIn
from .._types import Array
from ._report import Check

_TIGHT: dict[str, dict[str, Any]] = {
    "CLARABEL": {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-12, "tol_feas": 1e-12},
    "ECOS": {"abstol": 1e-12, "reltol": 1e-12, "feastol": 1e-12},
    "SCS": {"eps_abs": 1e-10, "eps_rel": 1e-10, "max_iters": 5000},
}


class Twin:
    """A penalty's CVXPY form on one shape, which its NumPy functions must match."""

    def __init__(self, penalty: Callable[[Any], Any], shape: tuple[int, ...]) -> None:
        self.penalty, self.shape = penalty, shape

    def declared(self, u: Any) -> tuple[Any, list[Any]]:
        """P(u), and the constraints that come with it."""
        found = self.penalty(u)
        return (found[0], list(found[1])) if isinstance(found, tuple) else (found, [])

    def value(self, v: Array) -> float:
        """P(v), minimised over any variables of the penalty's own."""
        expression, constraints = self.declared(cp.Constant(v))
        if constraints or expression.variables():
            return optimum(cp.Problem(cp.Minimize(expression), constraints))
        with np.errstate(all="ignore"):
            return float(np.sum(expression.value))

    def prox(self, v: Array, step: float) -> Array:
        u = cp.Variable(self.shape)
        expression, constraints = self.declared(u)
        objective = cp.sum_squares(u - v) / 2 + step * expression
        optimum(cp.Problem(cp.Minimize(objective), constraints))
        return v * np.nan if u.value is None else u.value

    def dual_norm(self, v: Array) -> float:
        u = cp.Variable(self.shape)
        expression, constraints = self.declared(u)
        product = cp.Maximize(cp.sum(cp.multiply(v, u)))
        return optimum(cp.Problem(product, [expression <= 1, *constraints]))

    def compare(self, name: str, function: Callable[..., Any]) -> Check | None:
        """The check of one NumPy function, or None if a built-in penalty lacks it."""
        count = 0
        for count, v in enumerate(vectors(self.shape), 1):
            step = (0.1, 0.3, 1.0, 0.02, 2.5)[count % 5]
            rest = {"step": step} if name == "prox" else {}
            expected = np.asarray(getattr(self, name)(v, **rest))
            example, argument = (
                {"v": v, **rest, "expected": expected.round(8)},
                v.copy(),
            )
            try:
                example["got"] = got = np.array(
                    function(argument, *rest.values()), float
                )
            except Exception as error:
                if isinstance(getattr(function, "__self__", None), BuiltIn):
                    return None
                return Check(name, False, f"it raised {error!r}", example=example)
            if not np.array_equal(argument, v):
                detail = "it edits its argument"
            elif got.shape != expected.shape:
                detail = f"it returned shape {got.shape}, and not {expected.shape}"
            elif name == "prox":
                detail = self._prox_fault(v, step, got, expected)
            else:
                agree = np.isclose(got, expected, 1e-6, 1e-9 * np.abs(v).max())
                detail = (
                    "" if agree else f"it is {got:.8g}, but CVXPY gives {expected:.8g}"
                )
            if detail:
                return Check(name, False, detail, example=example)
        return Check(name, True, f"it equals CVXPY's on {count} inputs")

    def _prox_fault(self, v: Array, step: float, got: Array, expected: Array) -> str:
        errors, size = np.abs(got - expected), np.abs(v).max() or 1
        if errors.max() <= 1e-6 * size:
            return ""
        if errors.max() <= 1e-3 * size:
            # CVXPY's answer is blurred at a kink, where a right prox does better.
            mine, theirs = (
                ((x - v) ** 2).sum() / 2 + step * self.value(x) for x in (got, expected)
            )
            if mine <= theirs + 1e-11 * abs(theirs):
                return ""
        j = np.unravel_index(errors.argmax(), self.shape)
        return (
            f"at step {step}, v{list(map(int, j))} = {v[j]:.6g} became {got[j]:.6g}, "
            f"but CVXPY gives {expected[j]:.6g}"
        )


def optimum(problem: Any, solver: str = "CLARABEL") -> float:
    """The optimal value, to as many digits as the solver has; NaN if it fails."""
    for options in _TIGHT[solver], {}:
        with warnings.catch_warnings(action="ignore"), suppress(cp.SolverError):
            value = problem.solve(solver, **options, warm_start=False)
            if problem.status != cp.USER_LIMIT:
                return float(value)
    return math.nan


def vectors(shape: tuple[int, ...]) -> Iterator[Array]:
    """Simple vectors first, so that a counterexample is easy to read."""
    rng, p = np.random.default_rng(0), math.prod(shape)
    for used in sorted({1, min(3, p), p}):
        for scale in (1, 0.1, 10):
            for digits in (0, 2):
                v = np.zeros(p)
                v[:used] = np.round(2 * rng.standard_normal(used) + 0.5, digits) * scale
                yield v.reshape(shape)
                yield -v[::-1].reshape(shape)
