"""Calls CVXPY's solvers, for as many digits as they have, and reads their status."""

import warnings
from collections.abc import Generator
from functools import cache
from types import SimpleNamespace
from typing import Any

import clarabel
import cvxpy as cp
import numpy as np
import scs
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones
from scipy import sparse

from ._errors import InfeasibleError

CONFLICT = "No coefficients satisfy the constraints. Relax them."

# It takes half the time of Clarabel's default on these programs, and one thread.
_QDLDL = {"direct_solve_method": "qdldl"}
_TIGHT: dict[str, dict[str, Any]] = {
    "CLARABEL": {"tol_gap_abs": 1e-13, "tol_gap_rel": 1e-13, "tol_feas": 1e-12},
    "ECOS": {"abstol": 1e-13, "reltol": 1e-13, "feastol": 1e-12, "max_iters": 200},
    "OSQP": {"eps_abs": 1e-10, "eps_rel": 1e-10, "max_iter": 100_000},
    "SCS": {"eps_abs": 1e-10, "eps_rel": 1e-10, "max_iters": 5000},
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
            if tight and solver in _TIGHT:
                _solve_in_stages(problem, solver)
            else:
                problem.solve(solver, **_QDLDL if solver == cp.CLARABEL else {})
        except cp.SolverError as error:
            raise ArithmeticError(str(error)) from error
    if problem.status in (cp.INFEASIBLE, cp.INFEASIBLE_INACCURATE):
        raise InfeasibleError(CONFLICT)
    if problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
        raise ArithmeticError(f"it stopped with status {problem.status!r}")


def _solve_in_stages(problem: Any, solver: str) -> None:
    """As `problem.solve`, but with the solver's own result in hand."""
    options = dict(_TIGHT[solver])
    data, chain, inverse = problem.get_problem_data(solver, solver_opts=options)
    if solver == cp.CLARABEL:
        found = solve_tightly(data)
    else:
        found = chain.solve_via_data(problem, data, solver_opts=options)
        _pass_on_interrupt(found)
    problem.unpack_results(found, chain, inverse)


def solve_tightly(data: dict[str, Any]) -> Any:
    """Clarabel's result on a cone program in its form, finished by SCS if need be.

    On second-order cones an interior-point method often stalls with half its digits
    right. From there, a splitting method needs a few dozen steps for the rest.
    """
    found = _run_clarabel(data)
    status, dims, start = str(found.status), data["dims"], np.array(found.x)
    simple = dims.zero + dims.nonneg + sum(dims.soc) == len(data["b"])
    if status == "Solved" and not dims.soc:
        return found
    if "Infeasible" in status or not (simple and np.isfinite(start).all()):
        return found
    program = {"A": sparse.csc_matrix(data["A"]), "b": data["b"], "c": data["c"]}
    if "P" in data:
        program["P"] = sparse.csc_matrix(sparse.triu(data["P"]))
    cones = {"z": dims.zero, "l": dims.nonneg, "q": dims.soc}
    finisher = scs.SCS(
        program, cones, eps_abs=1e-11, eps_rel=1e-11, max_iters=300, verbose=False
    )
    better = finisher.solve(True, start, np.array(found.z), np.array(found.s))
    _pass_on_interrupt(better)
    info = better["info"]
    error = max(info["res_pri"], info["res_dual"], info["gap"])
    if not error < max(1e-9, min(1e-6, abs(found.obj_val - found.obj_val_dual) ** 0.5)):
        return found
    return SimpleNamespace(
        status="Solved",
        x=better["x"],
        z=better["y"],
        s=better["s"],
        obj_val=info["pobj"],
        solve_time=found.solve_time,
        iterations=found.iterations,
    )


def _run_clarabel(data: dict[str, Any]) -> Any:
    settings = clarabel.DefaultSettings()
    for name, value in (_TIGHT["CLARABEL"] | _QDLDL | {"verbose": False}).items():
        setattr(settings, name, value)
    Q = sparse.triu(
        data.get("P", sparse.csc_array((len(data["c"]),) * 2)), format="csc"
    )
    cones = dims_to_solver_cones(data["dims"])
    solver = clarabel.DefaultSolver(Q, data["c"], data["A"], data["b"], cones, settings)
    watcher = _watch_for_interrupt()
    next(watcher)
    solver.set_termination_callback(watcher.send)
    found = solver.solve()
    if str(found.status) == "CallbackTerminated":
        raise KeyboardInterrupt
    return found


def _watch_for_interrupt() -> Generator[bool, Any, None]:
    """Whether Ctrl-C was pressed, as a callback: Clarabel ignores one that raises.

    A plain function would meet the signal on entry, before any `try`.
    """
    try:
        while True:
            yield False
    except KeyboardInterrupt:
        yield True


def _pass_on_interrupt(found: Any) -> None:
    """ECOS and SCS catch Ctrl-C, and report it as a failure."""
    info = found.get("info", {}) if isinstance(found, dict) else {}
    if info.get("exitFlag") == -4 or info.get("status_val") == -5:
        raise KeyboardInterrupt
