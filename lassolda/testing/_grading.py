"""Compares one answer with its reference."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._data.validation import read_number
from .._errors import SolverError
from .._penalties.concave import Concave
from .._problems.dantzig import DantzigProblem
from .._problems.lasso import LassoProblem
from .._types import Array
from ._reference import Optimum, Reference
from ._report import Check

# At a knot, whether a coefficient this small is zero is a matter of rounding.
_ROUNDING = 2.0**-44


@dataclass(frozen=True)
class Tolerances:
    """What an answer must meet; see `check_solver`."""

    tol: float = 1e-8
    coef_tol: float = 1e-4
    strict_support: bool = False

    def __post_init__(self) -> None:
        read_number(self.tol, "tol")
        read_number(self.coef_tol, "coef_tol")


def read_answer(answer: Any, shape: tuple[int, ...] | None = None) -> Array:
    """The answer as finite floats of this shape, or as a vector of any length.

    ValueError says what it is instead.
    """
    if isinstance(answer, BaseException):
        message = " ".join(str(answer).split())
        raise ValueError(f"raised {type(answer).__name__}: {message:.120}")
    if answer is None:
        raise ValueError("gave no answer")
    try:
        values = np.asarray(answer.toarray() if sparse.issparse(answer) else answer)
        if values.dtype.kind in "bc":
            raise TypeError
        values = values.astype(float)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(
            f"returned a {type(answer).__name__} that is not an array of real numbers"
        ) from None
    wanted = shape or (values.size,)
    # `Path.coefs` flattens each matrix of a path into a row.
    flat = len(wanted) == 3 and values.shape == (wanted[0], wanted[1] * wanted[2])
    if not flat and values.squeeze().shape != tuple(n for n in wanted if n != 1):
        turned = len(wanted) > 1 and values.shape == wanted[::-1]
        raise ValueError(
            f"returned shape {values.shape}, not {shape or 'a vector'}"
            + "; transpose it" * turned
        )
    if not np.isfinite(values).all():
        raise ValueError("returned NaN or infinity")
    return values.reshape(wanted)


def grade_coef(name: str, optimum: Optimum, coef: Array, needs: Tolerances) -> Check:
    """The verdict on coefficients. SolverError means that none can be proved."""
    with np.errstate(all="ignore"):
        if isinstance(optimum.problem.penalty, Concave):
            return _grade_stationary(name, optimum, coef, needs)
        check, objective_clear, coef_clear = _compare(
            name, optimum, optimum.quick, coef, needs
        )
        if not (objective_clear and coef_clear):
            check, objective_clear, _ = _compare(
                name, optimum, optimum.best, coef, needs
            )
    if not objective_clear:
        raise SolverError(f"the optimum is not known to within tol={needs.tol:g}")
    return check


def _compare(
    name: str, optimum: Optimum, reference: Reference, coef: Array, needs: Tolerances
) -> tuple[Check, bool, bool]:
    """A verdict, and whether the reference is close enough to settle each half."""
    if reference.coef is None:
        detail = "returned coefficients, but none are feasible"
        return Check(name, False, detail), True, True
    problem, best = optimum.problem, float(reference.objective)
    scale = abs(best)
    if isinstance(problem, DantzigProblem):
        # An optimum at or near 0 is measured against a unit step on the widest column.
        scale = max(scale, 1 / problem.data.deviations.max())
    error = _ratio(abs(optimum.objective(coef) - best), scale)
    doubt = _ratio(float(reference.objective - reference.lower_bound), scale)
    violation = _violation(problem, coef, optimum.alpha)
    faults = {
        "objective is off": error > needs.tol,
        "breaks the constraint": (violation or 0) > needs.tol,
    }
    worst = support_errors = None
    coef_clear = True
    if reference.unique:
        errors = coef_errors(problem, coef, reference.coef)
        doubts = reference.radius / _size(problem, reference.coef)
        differs = (_rows(coef) != 0) != (_rows(reference.coef) != 0)
        visible = (errors > _ROUNDING + doubts) | (problem.data.deviations == 0)
        worst, support_errors = float(errors.max()), int(np.sum(differs & visible))
        off = (errors - doubts).max() > needs.coef_tol
        faults[f"coefficient {errors.argmax()} is off"] = off
        faults["support differs"] = needs.strict_support and support_errors > 0
        hidden = (
            needs.strict_support and (differs & (errors + doubts > _ROUNDING)).any()
        )
        coef_clear = any(faults.values()) or not (
            hidden or (errors + doubts).max() > needs.coef_tol
        )
    detail = ", ".join(fault for fault, found in faults.items() if found)
    check = Check(name, not detail, detail, error, violation, worst, support_errors)
    return check, not abs(error - needs.tol) < doubt, coef_clear


def _grade_stationary(
    name: str, optimum: Optimum, coef: Array, needs: Tolerances
) -> Check:
    """Under a concave penalty no optimum can be proved, and any local one is right."""
    violation = float(optimum.problem.certify(coef, optimum.alpha).violation)
    passed = violation <= needs.coef_tol
    return Check(name, passed, "" if passed else "is not stationary", None, violation)


def coef_errors(problem: Any, coef: Array, expected: Array) -> Array:
    """Each feature's error, on the standardised scale of the expected coefficients."""
    return problem.data.deviations * _rows(coef - expected) / _size(problem, expected)


def _size(problem: Any, coef: Array) -> float:
    return max(1, (problem.data.deviations * _rows(coef)).max())


def _rows(coef: Array) -> Array:
    """The largest magnitude in each feature's row."""
    return np.abs(coef).reshape(len(coef), -1).max(axis=1)


def _is_plain_dantzig(problem: Any) -> bool:
    """Whether the only constraint is ‖Σβ − δ‖∞ ≤ α."""
    return isinstance(problem, DantzigProblem) and not (
        problem.constraints
        or problem.ridge
        or problem.norm
        or len(problem.data.classes) > 2
    )


def dantzig_residual(problem: Any, coef: Array) -> float:
    """‖Σβ − δ‖∞."""
    return float(np.abs(problem.data.covariance @ coef - problem.data.delta).max())


def _violation(problem: Any, coef: Array, alpha: float) -> float | None:
    if _is_plain_dantzig(problem):
        breach = np.maximum(dantzig_residual(problem, coef) - alpha, 0)
        return _ratio(breach, max(np.abs(problem.data.delta).max(), alpha))
    violation = _ratio(problem.violation(coef[None], alpha)[0], 1)
    free = isinstance(problem, LassoProblem) and not problem.constraints
    return None if free and not violation else violation


def _ratio(error: Any, scale: Any) -> float:
    """error/scale, where 0/0 is 0 and overflow is infinite."""
    ratio = np.divide(error, scale) if error else 0.0
    return np.inf if np.isnan(ratio) else float(ratio)


def grade_order(name: str, reference: Reference, order: list[float]) -> Check:
    """The verdict on the columns that a greedy search took."""
    expected = reference.order or []
    detail = ""
    for step, (taken, best) in enumerate(zip(order, expected, strict=False), 1):
        if taken != best:
            detail = f"step {step} took column {taken:g}, not {best}"
            break
    if not detail and len(order) != len(expected):
        detail = (
            f"took {len(order)} features, but the search stops at {len(expected)} "
            f"({reference.stop_reason})"
        )
    return Check(name, not detail, detail, support_errors=len({*order} ^ {*expected}))
