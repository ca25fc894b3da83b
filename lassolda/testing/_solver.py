"""Runs someone's solver over the reference cases."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from .._errors import SolverError
from .._types import Array
from ._case import Case, Pose, run
from ._catalogue import family_of, reference_cases
from ._grading import Tolerances
from ._report import Report
from ._shrinking import shrink
from ._slips import diagnose


def check_solver(
    fn: Callable[[Array, Array, Any], Any],
    problem: str | Pose = "lasso",
    *,
    data: Any = None,
    path: bool = False,
    n_features: int | None = None,
    n_classes: int | None = None,
    cases: Iterable[Case] | None = None,
    tol: float = Tolerances.tol,
    coef_tol: float = Tolerances.coef_tol,
    strict_support: bool = False,
) -> Report:
    """Compare a solver's answers with proved optima, on inputs chosen to break it.

    Parameters
    ----------
    fn : callable
        ``fn(X, y, alpha)`` returns coefficients of shape (p,), for X not centred and
        y = ±1. If no coefficients are feasible it returns None or raises. With K > 2
        classes, y runs from 0 to K − 1 and the shape is (p, K − 1). For the greedy
        search, ``fn(X, y, steps)`` returns the columns in order, from 0.
    problem : str or callable
        A function from a `Sample` to any problem, or a name from `reference_cases`.
        "lasso" is min ‖ỹ − Xβ‖²/(2n) + α‖β‖₁ on centred X and y.
    path : bool
        Call ``fn(X, y, alphas)`` with descending alphas, for a row at each.
    data, n_features, n_classes
        As in `reference_cases`.
    cases : iterable of Case, optional
        Some of the problem's `reference_cases`, to run instead of them all.
    tol, coef_tol : float
        The largest objective error and violation, and the largest coefficient
        error, that pass. `Check` defines them.
    strict_support : bool
        Whether a wrong support alone fails a case. It is reported either way.

    Returns
    -------
    Report
        A `Check` for each case. An exception from `fn` fails that case only.

    Examples
    --------
    >>> import lassolda as ll
    >>> def doubled(X, y, alpha):
    ...     return ll.LassoProblem(ll.Sample(X, y)).solve(2 * alpha).coef
    >>> ll.testing.check_solver(doubled).diagnosis
    'α is multiplied by 2'
    """
    if not callable(fn):
        raise TypeError(f"fn must be a function of (X, y, alpha), but is {fn!r}.")
    tolerances = Tolerances(tol, coef_tol, strict_support)
    family = family_of(problem, path)
    options: Any = {"data": data, "n_features": n_features, "n_classes": n_classes}
    if cases is None:
        cases = reference_cases(problem, path=path, **options)
    elif any(option is not None for option in options.values()):
        raise ValueError(
            "With cases, give data, n_features and n_classes to reference_cases."
        )
    chosen = list(cases)
    if {getattr(case, "problem", None) for case in chosen} != {family}:
        raise ValueError(
            f"cases must hold some of the {family} cases and no others. Give "
            "check_solver the same problem and path as reference_cases."
        )
    title = f"{getattr(fn, '__name__', 'The solver')} on the {family} cases"
    return report_on(title, chosen, partial(run, fn), tolerances, fn)


def report_on(
    title: str,
    cases: Iterable[Case],
    answer_to: Callable[[Case], Any],
    tolerances: Tolerances,
    fn: Callable[..., Any] | None = None,
) -> Report:
    """Grade one answer to each case, and look for a common cause of failures."""
    checks, failures, skipped, options = [], [], {}, asdict(tolerances)
    for case in cases:
        try:
            answer = answer_to(case)
            check = case.check(answer, **options)
        except (SolverError, ValueError) as error:  # `problem` may refuse some data
            skipped[case.name] = str(error)
            continue
        if not check:
            failures.append((case, answer, check))
            if fn:
                check = replace(
                    check, _shrink=partial(shrink, fn, case, check, **options)
                )
        checks.append(check)
    if not checks:
        name, reason = next(iter(skipped.items()))
        raise SolverError(f"No case could be graded. On {name}: {reason}")
    return Report(title, checks, diagnose(failures), skipped)
