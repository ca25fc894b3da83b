"""A penalty and its constraints, stated on a CVXPY variable and checked."""

from collections.abc import Callable
from textwrap import shorten
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality

from .._backend import minimise
from .._errors import InfeasibleError
from .._types import Array


def declare(
    penalty: Callable[[Any], Any], constraints: Callable[[Any], Any] | None, beta: Any
) -> tuple[Any, list[Any]]:
    """P(beta) and the constraints on beta, refused unless they are convex."""
    expression = _call(penalty, beta, "penalty")
    if not isinstance(expression, cp.Expression):
        raise TypeError(
            f"The penalty returned {_name(expression)}, which is not a CVXPY "
            "expression. Build it from CVXPY's atoms, such as cp.norm1(b)."
        )
    if not expression.is_scalar():
        raise ValueError(
            f"The penalty {_name(expression)} is not a scalar: it has shape "
            f"{expression.shape}. Reduce it, for example with cp.sum."
        )
    if not expression.is_convex():
        raise ValueError(
            f"The penalty {_name(expression)} is not convex by CVXPY's rules. Rewrite "
            "it from convex atoms, or use lassolda.SCAD or lassolda.MCP."
        )
    listed = _call(constraints, beta, "constraints") if constraints else []
    listed = list(listed) if isinstance(listed, list | tuple) else [listed]
    for constraint in listed:
        if not isinstance(constraint, cp.Constraint):
            raise TypeError(
                f"constraints returned {_name(constraint)}, which is not a CVXPY "
                "constraint. Return a list such as [b >= 0]."
            )
        if not constraint.is_dcp():
            raise ValueError(
                f"The constraint {_name(constraint)} is not convex by CVXPY's rules. "
                "Write it as convex <= concave, or affine == affine."
            )
    return expression, listed


class Declaration:
    """min P(beta) under the constraints, with any Parameter fixed at its value."""

    def __init__(
        self,
        penalty: Callable[[Any], Any],
        constraints: Callable[[Any], Any] | None,
        shape: tuple[int, ...],
    ) -> None:
        self.beta = cp.Variable(shape, name="b")
        expression, listed = declare(penalty, constraints, self.beta)
        # The zero term keeps beta in a problem that does not mention it.
        objective = cp.Minimize(cp.sum(expression) + 0 * cp.sum(self.beta))
        self.problem, _ = cp.reductions.EvalParams().apply(
            cp.Problem(objective, listed)
        )
        self.has_variables = len(objective.variables()) > 1

    def value(self, coef: Array) -> float:
        """P(coef), minimised over any variables of the penalty's own."""
        objective, coef = self.problem.objective, coef.reshape(self.beta.shape)
        if self.has_variables:
            fixed = [*self.problem.constraints, self.beta == coef]
            try:
                minimise(objective.expr, fixed, cp.CLARABEL, tight=True)
            except InfeasibleError:
                return np.inf
        with np.errstate(all="ignore"):
            return float(self._at(coef, objective))

    def breach(self, coef: Array) -> float:
        """The worst violation of a constraint that has a constant, over its terms.

        Such a constraint sets a scale of its own, which may be far below the data's.
        """
        if not self.problem.constraints:
            return 0.0
        coef, worst = coef.reshape(self.beta.shape), 0.0
        jitter = 1 + 1e-6 * np.random.default_rng(0).standard_normal(coef.shape)
        for constraint in self.problem.constraints:
            compares = isinstance(constraint, Equality | Inequality)
            if not compares or {v.id for v in constraint.variables()} != {self.beta.id}:
                continue
            with np.errstate(all="ignore"):
                constant, near, here = (
                    self._at(factor * coef, constraint.expr)
                    for factor in (0, jitter, 1)
                )
                terms = np.abs(constant) + 1e6 * np.abs(near - here)
                shares = np.where(constant, constraint.violation() / terms, 0)
            worst = max(worst, np.nan_to_num(shares).max())
        return float(worst)

    def _at(self, coef: Array, expression: Any) -> Any:
        self.beta.value = coef
        return expression.value


def _call(function: Callable[[Any], Any], beta: Any, what: str) -> Any:
    try:
        return function(beta)
    except Exception as error:
        error.add_note(
            f"The {what} function was given a CVXPY variable of shape {beta.shape}."
        )
        raise


def _name(thing: Any) -> str:
    return shorten(str(thing), 120, placeholder=" …")
