"""Compares one answer with its reference."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from .._data.validation import read_number
from .._types import Array
from ._report import Check

if TYPE_CHECKING:
    from ._case import Case

# At a knot, whether a coefficient this small is zero is a matter of rounding.
_ROUNDING = 2.0**-44

# A case left out of a file. Unlike None, it makes no claim that the case is infeasible.
ABSENT = object()


@dataclass(frozen=True)
class Tolerances:
    """What an answer must meet; see `check_solver`."""

    tol: float = 1e-8
    coef_tol: float = 1e-4
    strict_support: bool = False

    def __post_init__(self) -> None:
        read_number(self.tol, "tol")
        read_number(self.coef_tol, "coef_tol")


def grade(case: "Case", answer: Any, tolerances: Tolerances) -> Check:
    """The verdict on what a solver returned, or on the exception that it raised."""
    if answer is ABSENT:
        check = Check(case.name, False, "is missing from the answers")
    elif case.problem == "greedy":
        check = _grade_order(case, answer)
    else:
        with np.errstate(all="ignore"):
            check = _grade_coef(case, answer, tolerances)
    if check.passed:
        return check
    setting = "steps" if case.problem == "greedy" else "alpha"
    return replace(
        check,
        detail=f"{check.detail} [{case.probes}]",
        example={"X": case.X, "y": case.y, setting: case.setting},
    )


def read_answer(answer: Any, size: int | None = None) -> Array:
    """The answer as a vector of finite floats. ValueError says what it is instead."""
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
    if values.squeeze().ndim > 1 or size not in (None, values.size):
        wanted = "a vector" if size is None else f"({size},)"
        raise ValueError(f"returned shape {values.shape}, not {wanted}")
    if not np.isfinite(values).all():
        raise ValueError("returned NaN or infinity")
    return values.ravel()


def coef_error(case: "Case", coef: Array, expected: Array) -> Array:
    """Each coefficient's error, on the standardised scale of the expected ones."""
    units = case.sample.deviations
    return units * np.abs(coef - expected) / max(1, np.abs(units * expected).max())


def residual_correlation(case: "Case", coef: Array) -> float:
    """‖Xᵀ(ỹ − Xβ)/n‖∞ or ‖Σβ − δ‖∞: either equals α at an optimum that is not 0."""
    data = case.sample
    if case.problem == "dantzig":
        return float(np.abs(data.covariance @ coef - data.delta).max())
    return float(np.abs(data.design.tdot(_lasso_residual(case, coef))).max())


def _lasso_residual(case: "Case", coef: Array) -> Array:
    design = case.sample.design
    return case.sample.Y[:, 0] * design.root - design.dot(coef)


def _grade_coef(case: "Case", answer: Any, tolerances: Tolerances) -> Check:
    reference = case.reference
    try:
        coef = read_answer(answer, case.X.shape[1])
    except ValueError as fault:
        if reference.coef is None:
            return Check(case.name, True, f"infeasible, and the solver {fault}")
        return Check(case.name, False, str(fault))
    if reference.coef is None or reference.objective is None:
        return Check(case.name, False, "returned coefficients, but none are feasible")

    objective_error, violation = _optimality(case, coef, float(reference.objective))
    faults = {
        "objective is off": objective_error > tolerances.tol,
        "breaks the constraint": (violation or 0) > tolerances.tol,
    }
    worst = support_errors = None
    if reference.unique:
        errors = coef_error(case, coef, reference.coef)
        visible = (errors > _ROUNDING) | (case.sample.deviations == 0)
        worst = float(errors.max())
        support_errors = int(np.sum(visible & ((coef != 0) != (reference.coef != 0))))
        faults[f"coefficient {errors.argmax()} is off"] = worst > tolerances.coef_tol
        faults["support differs"] = tolerances.strict_support and support_errors > 0
    detail = ", ".join(fault for fault, found in faults.items() if found)
    return Check(
        case.name, not detail, detail, objective_error, violation, worst, support_errors
    )


def _optimality(case: "Case", coef: Array, best: float) -> tuple[float, float | None]:
    """The relative error of the objective and, for Dantzig, the violation."""
    data, norm = case.sample, np.abs(coef).sum()
    if case.problem == "lasso":
        objective = np.sum(_lasso_residual(case, coef) ** 2) / 2 + case.setting * norm
        return _ratio(abs(objective - best), best), None
    # An optimum at or near 0 is measured against a unit step on the widest column.
    error = _ratio(abs(norm - best), max(best, 1 / data.deviations.max()))
    breach = np.maximum(residual_correlation(case, coef) - case.setting, 0)
    return error, _ratio(breach, max(np.abs(data.delta).max(), case.setting))


def _ratio(error: Any, scale: Any) -> float:
    """error/scale, where 0/0 is 0 and overflow is infinite."""
    ratio = np.divide(error, scale) if error else 0.0
    return np.inf if np.isnan(ratio) else float(ratio)


def _grade_order(case: "Case", answer: Any) -> Check:
    expected = case.reference.order or []
    try:
        order = read_answer(answer).tolist()
    except ValueError as fault:
        return Check(case.name, False, str(fault))
    detail = ""
    for step, (taken, best) in enumerate(zip(order, expected, strict=False), 1):
        if taken != best:
            detail = f"step {step} took column {taken:g}, not {best}"
            break
    if not detail and len(order) != len(expected):
        detail = (
            f"took {len(order)} features, but the search stops at {len(expected)} "
            f"({case.reference.stop_reason})"
        )
    return Check(
        case.name, not detail, detail, support_errors=len({*order} ^ {*expected})
    )
