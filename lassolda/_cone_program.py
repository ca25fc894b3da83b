"""Solves a cone program, in the form that CVXPY hands to Clarabel, to many digits."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import scs
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import CLARABEL
from scipy import sparse

# QDLDL takes half the time of Clarabel's default on these programs, on one thread.
PLAIN = {"direct_solve_method": "qdldl"}
_TIGHT = PLAIN | {"tol_gap_abs": 1e-13, "tol_gap_rel": 1e-13, "tol_feas": 1e-12}


def solve_tightly(data: dict[str, Any]) -> Any:
    """Clarabel's result, improved by SCS if it stopped short.

    On second-order cones an interior-point method often stalls with half its digits
    right. From there, a splitting method needs a few dozen steps for the rest.
    """
    found = CLARABEL().solve_via_data(data, False, False, _TIGHT)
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
