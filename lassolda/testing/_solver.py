"""Runs someone's solver over the reference cases."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .._types import Array
from ._case import Case
from ._catalogue import read_problem, reference_cases
from ._grading import Tolerances, grade
from ._report import Report


def check_solver(
    fn: Callable[[Array, Array, Any], Any],
    problem: str = "lasso",
    *,
    cases: Iterable[Case] | None = None,
    tol: float = Tolerances.tol,
    coef_tol: float = Tolerances.coef_tol,
    strict_support: bool = False,
) -> Report:
    """Compare a solver's answers with the exact ones.

    Parameters
    ----------
    fn : callable
        ``fn(X, y, alpha)`` returns coefficients of shape (p,), for X not centred and
        y = ±1. If no coefficients are feasible it returns None or raises. For the
        greedy search, ``fn(X, y, steps)`` returns the columns in order, from 0.
    problem : {"lasso", "dantzig", "greedy"}
        "lasso" is min ‖ỹ − Xβ‖²/(2n) + α‖β‖₁ on centred X and y, and "dantzig" is
        min ‖β‖₁ subject to ‖Σβ − δ‖∞ ≤ α, where Σ has divisor n.
    cases : iterable of Case, optional
        By default, ``reference_cases(problem)``.
    tol, coef_tol : float
        The largest objective error and violation, and the largest coefficient
        error, that pass. `Check` defines them.
    strict_support : bool
        Whether a wrong support alone fails a case. It is reported either way.

    Returns
    -------
    Report
        A `Check` for each case. An exception from `fn` fails that case only.
    """
    if not callable(fn):
        raise TypeError(f"fn must be a function of (X, y, alpha), but is {fn!r}.")
    tolerances = Tolerances(tol, coef_tol, strict_support)
    problem = read_problem(problem)
    chosen = reference_cases(problem) if cases is None else list(cases)
    if {getattr(case, "problem", None) for case in chosen} != {problem}:
        raise ValueError(
            f"cases must hold some of reference_cases({problem!r}) and no others."
        )
    title = f"{getattr(fn, '__name__', 'The solver')} on the {problem} cases"
    return report_on(title, chosen, [_run(fn, case) for case in chosen], tolerances)


def report_on(
    title: str, cases: Sequence[Case], answers: Sequence[Any], tolerances: Tolerances
) -> Report:
    """Grade one answer to each case, and look for a common cause of failures."""
    pairs = list(zip(cases, answers, strict=True))
    checks = [grade(case, answer, tolerances) for case, answer in pairs]
    failures = [pair for pair, check in zip(pairs, checks, strict=True) if not check]
    if not failures:
        return Report(title, checks)
    from ._slips import diagnose  # it needs the solvers

    return Report(title, checks, diagnose(failures))


def _run(fn: Callable[..., Any], case: Case) -> Any:
    args = case.args
    try:
        return fn(*args)
    except (Exception, SystemExit) as error:
        return error
