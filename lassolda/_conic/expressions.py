"""Checks, copies and evaluates CVXPY expressions, without touching their state."""

from collections.abc import Callable, Iterator
from textwrap import shorten
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy import constraints as kinds
from cvxpy.transforms.indicator import indicator
from cvxpy.transforms.partial_optimize import PartialProblem
from scipy import sparse
from scipy.special import rel_entr

from .._types import Array


def declare(function: Callable[..., Any], what: str, *arguments: Any) -> Any:
    """A user's convex function of a variable, with its constraints as an indicator."""
    returned = _call(function, what, *arguments)
    paired = isinstance(returned, tuple | list) and len(returned) == 2
    expression, listed = returned if paired else (returned, [])
    if not isinstance(expression, cp.Expression):
        raise TypeError(
            f"The {what} returned {_name(returned)}, which is not a CVXPY "
            "expression. Build it from CVXPY's atoms, such as cp.norm1(b)."
        )
    if not expression.is_scalar():
        raise ValueError(
            f"The {what} {_name(expression)} is not a scalar: it has shape "
            f"{expression.shape}. Reduce it, for example with cp.sum."
        )
    _require_continuous(expression, what)
    if not expression.is_convex():
        concave = ", or use lassolda.Concave" * (what == "penalty")
        raise ValueError(
            f"The {what} {_name(expression)} is not convex by CVXPY's rules. Rewrite "
            f"it from convex atoms{concave}."
        )
    expression = cp.sum(expression) if expression.ndim else expression
    listed = _checked(listed, f"The {what}")
    return expression + indicator(listed) if listed else expression


def declare_constraints(function: Callable[[Any], Any], beta: Any) -> list[Any]:
    """A user's convex constraints on a variable."""
    return _checked(_call(function, "constraints", beta), "constraints")


def _checked(returned: Any, source: str) -> list[Any]:
    listed = list(returned) if isinstance(returned, list | tuple) else [returned]
    for constraint in listed:
        if not isinstance(constraint, cp.Constraint):
            raise TypeError(
                f"{source} returned {_name(constraint)}, which is not a CVXPY "
                "constraint. Return a list such as [b >= 0]."
            )
        _require_continuous(constraint, "constraint")
        if not (constraint.is_dcp() and type(constraint) in _EXCESS):
            raise ValueError(
                f"The constraint {_name(constraint)} is not convex by CVXPY's rules, "
                "or is of a kind that cannot be certified. Write it as convex <= "
                "concave, or affine == affine."
            )
    return listed


def _call(function: Callable[..., Any], what: str, variable: Any, *rest: Any) -> Any:
    try:
        return function(variable, *rest)
    except Exception as error:
        error.add_note(
            f"The {what} function was given a CVXPY variable of shape {variable.shape}."
            " Build it from CVXPY's functions, not NumPy's."
        )
        raise


def _require_continuous(root: Any, what: str) -> None:
    """Refuse integer variables, and constants that are not real numbers."""
    for node in nodes(root):
        if isinstance(node, cp.Variable):
            if any(node.attributes[kind] for kind in ("boolean", "integer", "complex")):
                raise ValueError(
                    f"The {what} {_name(root)} has a boolean, integer or complex "
                    "variable. Make it real, or use lassolda.best_subset."
                )
        elif isinstance(node, cp.Constant | cp.Parameter):
            value: Any = np.nan if node.value is None else node.value
            entries = value.data if sparse.issparse(value) else value
            if np.isnan(entries).any() or (
                what != "constraint" and np.isinf(entries).any()
            ):
                raise ValueError(
                    f"The {what} {_name(root)} holds NaN, infinity or a Parameter with "
                    "no value. Give it finite numbers."
                )


def _name(thing: Any) -> str:
    return shorten(str(thing), 120, placeholder=" …")


def nodes(*roots: Any) -> Iterator[Any]:
    """Every node of some expressions or constraints, once."""
    seen, stack = set(), list(roots)
    while stack:
        node = stack.pop()
        if id(node) not in seen:
            seen.add(id(node))
            yield node
            inner = node.args[0] if isinstance(node, PartialProblem) else None
            stack += [inner.objective.expr, *inner.constraints] if inner else node.args


def rebuilt(
    objective: Any, constraints: list[Any], leaves: dict[int, Any]
) -> tuple[Any, list[Any]]:
    """A copy with some leaves replaced, by id, and any other Parameter by its value.

    Indicators and partial minimisations give their constraints up to the list.
    """
    lifted: list[Any] = []
    copies: dict[int, Any] = {}

    def copy(node: Any) -> Any:
        if id(node) not in copies:
            copies[id(node)] = replace(node)
        return copies[id(node)]

    def replace(node: Any) -> Any:
        if isinstance(node, indicator):
            lifted.extend([copy(constraint) for constraint in node.args])
            return cp.Constant(0.0)
        if isinstance(node, PartialProblem):
            lifted.extend([copy(constraint) for constraint in node.args[0].constraints])
            return copy(node.args[0].objective.expr)
        if isinstance(node, cp.Parameter):
            return leaves[node.id] if node.id in leaves else cp.Constant(node.value)
        if isinstance(node, cp.Variable):
            return leaves.get(node.id, node)
        args = [copy(arg) for arg in node.args]
        same = all(new is old for new, old in zip(args, node.args, strict=True))
        return node if same else node.copy(args)

    objective, constraints = copy(objective), [copy(c) for c in constraints]
    return objective, constraints + lifted


class Value(NamedTuple):
    """A value, and the size of the terms that went into it, which sets its rounding."""

    value: Any
    terms: Any


class Evaluation:
    """The values of expressions, given their variables' and parameters' by id."""

    def __init__(self, leaves: dict[int, Value]) -> None:
        self._leaves = leaves
        self._known: dict[int, tuple[Any, Value]] = {}

    def __call__(self, node: Any) -> Value:
        if id(node) not in self._known:
            with np.errstate(all="ignore"):
                self._known[id(node)] = node, self._evaluate(node)
        return self._known[id(node)][1]

    @np.errstate(all="ignore")
    def violation(self, constraint: Any) -> float:
        """The worst breach of a constraint, over the size of its terms."""
        values, terms = zip(*map(self, constraint.args), strict=True)
        excess = _EXCESS[type(constraint)](constraint, *map(_dense, values))
        # A cone's terms are those of its largest entry.
        axes = (
            (-2, -1)
            if type(constraint) is kinds.PSD
            else getattr(constraint, "axis", 0)
        )
        size = sum(
            t.max(axes) if t.ndim > np.ndim(excess) else t for t in map(_dense, terms)
        )
        shares = np.where(excess <= 0, 0, excess / size)
        return float(np.nan_to_num(shares, nan=np.inf).max(initial=0))

    def _evaluate(self, node: Any) -> Value:
        if isinstance(node, cp.Variable | cp.Parameter):
            return self._leaves[node.id]
        if not node.args:
            return Value(node.value, abs(node.value))
        values, terms = zip(*map(self, node.args), strict=True)
        value = node.numeric(list(values))
        if node.is_atom_affine():
            return Value(value, abs(node.numeric(list(terms))))

        def slope(step: float) -> Array:
            """What the atom makes of its arguments' errors, if all point outward."""
            moved = [
                v if arg.is_constant() else v + np.copysign(step * t, v)
                for arg, v, t in zip(node.args, values, terms, strict=True)
            ]
            return abs(node.numeric(moved) - value) / step

        # At the edge of a domain, as for a root at zero, the long step gives less.
        return Value(
            value,
            abs(value) + np.nan_to_num(np.fmin(slope(2.0**-40), slope(1)), posinf=0),
        )


def _dense(value: Any) -> Array:
    return value.toarray() if sparse.issparse(value) else np.asarray(value)


def _power_excess(cone: Any, x: Array, y: Array, z: Array) -> Array:
    a = cone.alpha.value
    return np.maximum(abs(z) - abs(x) ** a * abs(y) ** (1 - a), -np.minimum(x, y))


_EXCESS: dict[type, Callable[..., Array]] = {
    kinds.Equality: lambda _, left, right: abs(left - right),
    kinds.Inequality: lambda _, left, right: left - right,
    kinds.Zero: lambda _, x: abs(x),
    kinds.NonNeg: lambda _, x: -x,
    kinds.SOC: lambda cone, t, x: np.linalg.norm(x, axis=cone.axis) - t,
    kinds.PSD: lambda _, x: -np.linalg.eigvalsh((x + x.mT) / 2)[..., 0],
    kinds.ExpCone: lambda _, x, y, z: x + rel_entr(y, z),
    kinds.PowCone3D: _power_excess,
}
