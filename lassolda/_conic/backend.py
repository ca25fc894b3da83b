"""Hands a cone program to a solver, whose answer and status are only suggestions."""

import warnings
from collections.abc import Generator
from functools import cache
from itertools import groupby
from typing import Any

import clarabel
import cvxpy as cp
import numpy as np
from scipy import sparse

from .._types import Array
from .cones import Cones, order_of, to_matrix
from .entries import Entries
from .program import Program
from .projections import EXP, NONNEG, POWER, PSD, SOC, ZERO

_CLARABEL = {
    "direct_solve_method": "qdldl",  # half the time of the default, on one thread
    "tol_gap_abs": 1e-10,
    "tol_gap_rel": 1e-10,
    "verbose": False,
}
_QUICK = {"iterative_refinement_enable": False}  # Newton's method refines anyway
_UTMOST = {
    "tol_gap_abs": 1e-15,
    "tol_gap_rel": 1e-15,
    "tol_feas": 1e-14,
    "static_regularization_constant": 1e-11,
    "iterative_refinement_reltol": 1e-15,
    "iterative_refinement_abstol": 1e-15,
}
_OPTIONS: dict[str, dict[str, Any]] = {
    "CLARABEL": _CLARABEL,
    "ECOS": {"abstol": 1e-10, "reltol": 1e-10, "feastol": 1e-10},
    "OSQP": {"eps_abs": 1e-9, "eps_rel": 1e-9, "max_iter": 100_000},
    "SCS": {"eps_abs": 1e-9, "eps_rel": 1e-9, "max_iters": 10_000},
}
_installed = cache(cp.installed_solvers)


class SeemsInfeasible(ArithmeticError):
    """A solver says that the program is infeasible."""


class SeemsUnbounded(ArithmeticError):
    """A solver says that the program is unbounded."""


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


def approximate(
    program: Program, solver: str, utmost: bool = False
) -> tuple[Array, Array]:
    """A solver's x and z, or ArithmeticError. `utmost` runs Clarabel to its limit."""
    if solver == cp.CLARABEL:
        return _by_clarabel(program, _CLARABEL | (_UTMOST if utmost else _QUICK))
    x, cones = cp.Variable(len(program.c)), program.cones
    A, linear = program.A.csr, cones.kinds[cones.owners]
    # Through a slack, each cone's multiplier is that of an equation.
    curved = np.flatnonzero(linear > NONNEG)
    slack = cp.Variable(len(curved)) if len(curved) else None
    sides = [
        (linear == ZERO, lambda Ax, b: Ax == b),
        (linear == NONNEG, lambda Ax, b: Ax <= b),
        (linear > NONNEG, lambda Ax, b: Ax + slack == b),
    ]
    rows = [(at, tie(A[at] @ x, program.b[at])) for at, tie in sides if at.any()]
    constraints = [row for _, row in rows] + _memberships(slack, cones.on(curved))
    minimise(program.c @ x + _quadratic(program.Q.csr, x), constraints, solver)
    z = np.zeros(len(program.b))
    for at, row in rows:
        z[at] = row.dual_value
    return x.value, z


def minimise(objective: Any, constraints: list[Any], solver: str) -> None:
    """Fill in CVXPY's variables, or raise ArithmeticError."""
    problem = cp.Problem(cp.Minimize(objective), constraints)
    options = {k: v for k, v in _OPTIONS.get(solver, {}).items() if k != "verbose"}
    with warnings.catch_warnings():
        # The certificate is the judge of accuracy.
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        try:
            data, chain, inverse = problem.get_problem_data(solver, solver_opts=options)
            found = chain.solve_via_data(problem, data, solver_opts=options)
            _pass_on_interrupt(found)
            problem.unpack_results(found, chain, inverse)
        except cp.SolverError as error:
            raise ArithmeticError(str(error)) from error
    _require_answer(
        problem.status,
        problem.status in (cp.INFEASIBLE, cp.INFEASIBLE_INACCURATE),
        problem.status in (cp.UNBOUNDED, cp.UNBOUNDED_INACCURATE),
        problem.status not in cp.settings.SOLUTION_PRESENT,
    )


def _require_answer(status: str, infeasible: bool, unbounded: bool, bad: bool) -> None:
    if infeasible or unbounded or bad:
        kind = SeemsInfeasible if infeasible else SeemsUnbounded
        raise (kind if infeasible or unbounded else ArithmeticError)(
            f"it stopped with status {status!r}"
        )


def _quadratic(Q: Any, x: Any) -> Any:
    """xᵀQx/2, in a form that every solver can be given."""
    used = np.flatnonzero(Q.diagonal())
    if Q.count_nonzero() == len(used):
        return (
            len(used)
            and cp.sum_squares(cp.multiply(Q.diagonal()[used] ** 0.5, x[used])) / 2
        )
    values, vectors = np.linalg.eigh(Q[used][:, used].toarray())
    return cp.sum_squares((vectors * values.clip(0) ** 0.5).T @ x[used]) / 2


def _memberships(s: Any, cones: Cones) -> list[Any]:
    constraints = []
    for kind, size in set(zip(cones.kinds.tolist(), cones.sizes.tolist(), strict=True)):
        chosen = (cones.kinds == kind) & (cones.sizes == size)
        rows = cones.starts[:-1][chosen] + np.arange(size)[:, None]
        if kind == SOC:
            constraints.append(cp.SOC(s[rows[0]], s[rows[1:]]))
        elif kind == EXP:
            constraints.append(cp.ExpCone(*(s[row] for row in rows)))
        elif kind == POWER:
            triple = (s[row] for row in rows)
            constraints.append(cp.PowCone3D(*triple, cones.exponents[chosen]))
        else:
            unfold = sparse.csr_array(to_matrix(np.eye(size)).reshape(size, -1).T)
            shape = (order_of(size),) * 2
            constraints += [cp.reshape(unfold @ s[r], shape, "C") >> 0 for r in rows.T]
    return constraints


def _by_clarabel(program: Program, options: dict[str, Any]) -> tuple[Array, Array]:
    settings = clarabel.DefaultSettings()
    for name, value in options.items():
        setattr(settings, name, value)
    Q = program.Q.holding(program.Q.values * (program.Q.rows <= program.Q.columns))
    Q, A = Entries.of(Q.csr).T.csr.T, program.A.T.csr.T
    cones = list(_clarabel_cones(program.cones))
    solver = clarabel.DefaultSolver(Q, program.c, A, program.b, cones, settings)
    raised: list[BaseException] = []
    watcher = _watch_for_signals(raised)
    next(watcher)
    solver.set_termination_callback(watcher.send)
    found = solver.solve()
    status, x, z = str(found.status), np.array(found.x), np.array(found.z)
    if raised:
        raise raised[0]
    # A solver that stalls may still have come near enough.
    bad = status == "MaxIterations" or not np.isfinite(np.append(x, z)).all()
    infeasible = status.endswith("PrimalInfeasible")
    _require_answer(status, infeasible, status.endswith("DualInfeasible"), bad)
    return x, z


def _clarabel_cones(cones: Cones) -> Generator[Any, None, None]:
    for kind, run in groupby(range(len(cones)), cones.kinds.tolist().__getitem__):
        members = list(run)
        if kind <= NONNEG:
            linear = clarabel.ZeroConeT if kind == ZERO else clarabel.NonnegativeConeT
            yield linear(len(members))
        for k in members * (kind > NONNEG):
            if kind == SOC:
                yield clarabel.SecondOrderConeT(cones.sizes[k])
            elif kind == PSD:
                yield clarabel.PSDTriangleConeT(order_of(cones.sizes[k]))
            elif kind == EXP:
                yield clarabel.ExponentialConeT()
            else:
                yield clarabel.PowerConeT(cones.exponents[k])


def _watch_for_signals(raised: list[BaseException]) -> Generator[bool, Any, None]:
    """Whether a signal raised, as a callback: Clarabel would ignore the exception.

    A plain function would meet the signal on entry, before any `try`.
    """
    try:
        while True:
            yield False
    except GeneratorExit:
        raise
    except BaseException as error:
        raised.append(error)
        yield True


def _pass_on_interrupt(found: Any) -> None:
    """ECOS, SCS and OSQP catch Ctrl-C, and report it as a failure."""
    info = found.get("info") if isinstance(found, dict) else getattr(found, "info", {})
    fields = info if isinstance(info, dict) else {"status": getattr(info, "status", "")}
    if fields.get("exitFlag") == -4 or "interrupt" in str(fields.get("status")):
        raise KeyboardInterrupt
