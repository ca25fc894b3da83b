"""One call of a CVXPY solver, with its status read."""

import warnings
from functools import cache
from typing import Any

import cvxpy as cp

from .._cone_program import PLAIN, solve_tightly
from .._errors import InfeasibleError
from .._penalties.cone import CONFLICT

_TIGHT: dict[str, dict[str, Any]] = {
    "ECOS": {"abstol": 1e-13, "reltol": 1e-13, "feastol": 1e-12, "max_iters": 200},
    "OSQP": {"eps_abs": 1e-10, "eps_rel": 1e-10, "max_iter": 100_000},
    "SCS": {"eps_abs": 1e-10, "eps_rel": 1e-10},
}
_installed = cache(cp.installed_solvers)


def read_solver(name: Any) -> str:
    """The name of an installed solver, as CVXPY spells it."""
    if not isinstance(name, str) or name.upper() not in _installed():
        hint = "pip install ecos" if str(name).upper() == "ECOS" else "install it"
        raise ValueError(
            f"CVXPY has no solver {name!r} here. Choose from auto, "
            f"{', '.join(_installed())}, or {hint}."
        )
    return name.upper()


def general_solvers() -> list[str]:
    """The solvers to try on any cone program, best first."""
    return [name for name in ("CLARABEL", "ECOS", "SCS") if name in _installed()]


def minimise(objective: Any, constraints: list[Any], solver: str, tight: bool) -> None:
    """Fill in the variables, or raise InfeasibleError or ArithmeticError."""
    problem = cp.Problem(cp.Minimize(objective), constraints)
    with warnings.catch_warnings():
        # The certificate is the judge of accuracy.
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        try:
            if solver != cp.CLARABEL:
                problem.solve(solver=solver, **_TIGHT.get(solver, {}) if tight else {})
            elif tight:
                data, chain, inverse = problem.get_problem_data(solver, solver_opts={})
                problem.unpack_results(solve_tightly(data), chain, inverse)
            else:
                problem.solve(solver=solver, **PLAIN)
        except cp.SolverError as error:
            raise ArithmeticError(str(error)) from error
    if problem.status in (cp.INFEASIBLE, cp.INFEASIBLE_INACCURATE):
        raise InfeasibleError(CONFLICT)
    if problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
        raise ArithmeticError(f"it stopped with status {problem.status!r}")
