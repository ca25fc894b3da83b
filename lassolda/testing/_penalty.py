"""Verifies a new penalty, and its NumPy functions, on generated inputs."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import cvxpy as cp
import numpy as np

from .._conic.backend import general_solvers
from .._data.sample import Sample
from .._data.validation import read_count
from .._errors import SolverError
from .._penalties.names import read_penalty
from .._penalties.penalty import BuiltIn, Penalty
from .._problems.lasso import LassoProblem
from .._types import Array
from ._report import Check, Report
from ._twin import Twin, optimum, vectors

_SIZES = 40, 60, 100, 20, 10
_Shape = tuple[int, ...]
_Posed = list[tuple[LassoProblem, dict[str, Any]]]


def check_penalty(
    penalty: Any,
    prox: Callable[[Array, float], Array] | None = None,
    n_features: int | None = None,
    n_classes: int = 2,
) -> Report:
    """Check a penalty P on generated problems.

    The report has these checks. A failed one holds a small input in `example`.

    - "convex": P is a convex scalar expression by CVXPY's rules.
    - "symmetric": whether P(−β) = P(β), so that swapping the labels negates β.
    - "sparse": whether solutions hold zeros.
    - "working set": `LassoProblem.solve` matches the whole problem in plain CVXPY.
    - "solvers": two solvers agree on the whole problem.
    - "value", "prox", "dual_norm": each NumPy function that the penalty has gives
      what CVXPY finds from the penalty's `function`.

    "symmetric" and "sparse" describe the penalty in their `detail`, and never fail. A
    norm with no CVXPY function gets one check, "agreement", of its three NumPy
    functions against each other.

    Parameters
    ----------
    penalty : Penalty or function
    prox : callable, optional
        ``prox(v, step)`` for v of β's shape. By default, the penalty's own.
    n_features : int, optional
        p, for a penalty that is written for one size.
    n_classes : int
        K. Above 2, β has shape (p, K − 1) instead of (p,).

    Returns
    -------
    Report

    Examples
    --------
    >>> import cvxpy as cp
    >>> import numpy as np
    >>> import lassolda as ll
    >>> twins = ll.Penalty(cp.norm1, dual_norm=np.linalg.norm)
    >>> [check.name for check in ll.testing.check_penalty(twins, n_features=4).failures]
    ['dual_norm']
    """
    penalty = read_penalty(penalty)
    classes = read_count(n_classes, "n_classes", low=2)
    title, width = repr(penalty), (classes - 1,) if classes > 2 else ()
    if penalty.function is None and type(penalty).__call__ is Penalty.__call__:
        p = read_count(_SIZES[0] if n_features is None else n_features, "n_features")
        return Report(title, [_agreement(penalty, (p, *width))])
    if n_features is None:
        n_features = _size_for(penalty, width)
    shape = read_count(n_features, "n_features"), *width
    # Without a user's NumPy functions, so that each fault fails one check.
    bare = penalty if isinstance(penalty, BuiltIn) else Penalty(penalty.__call__)
    twin = Twin(penalty, shape)
    try:
        LassoProblem(Sample(np.eye(2 * classes, shape[0]), [*range(classes)] * 2), bare)
        twin.declared(cp.Variable(shape))
    except (TypeError, ValueError) as error:
        example = _nonconvex_pair(penalty, shape)
        return Report(title, [Check("convex", False, str(error), example=example)])
    checks = [Check("convex", True, "by CVXPY's rules"), _symmetry(twin.value, shape)]
    checks += _solutions(list(_problems(bare, shape[0], classes)))
    own = {
        "value": penalty.value,
        "prox": prox or penalty.prox,
        "dual_norm": penalty.dual_norm,
    }
    compared = (
        twin.compare(name, function) for name, function in own.items() if function
    )
    return Report(title, checks + [check for check in compared if check is not None])


def _agreement(penalty: Penalty, shape: _Shape) -> Check:
    try:
        penalty.verify(shape)
    except ValueError as error:
        return Check("agreement", False, str(error))
    return Check("agreement", True, "value, prox and dual_norm are those of one norm")


def _size_for(penalty: Penalty, width: _Shape) -> int:
    """The first of a few numbers of features that the penalty takes."""
    own = [len(v) for v in penalty.get_params().values() if hasattr(v, "__len__")]
    errors, sizes = [], _SIZES[::-1] if width else _SIZES  # matrix norms are slow
    for p in (*sizes, *own, 1000):
        try:
            beta = cp.Variable((p, *width), value=np.ones((p, *width)))
            with np.errstate(all="ignore"):
                getattr(penalty(beta), "value", None)  # some atoms fail only here
        except (ValueError, IndexError) as error:
            errors.append(error)
        else:
            return p
    if len(set(map(str, errors))) == 1 and penalty.function is None:
        return sizes[0]  # the size is not at fault
    raise ValueError(
        f"The penalty fails on a variable of shape {(sizes[0], *width)}: {errors[0]}. "
        "If it is written for one size, pass n_features; if for a matrix, n_classes."
    ) from errors[0]


def _nonconvex_pair(penalty: Penalty, shape: _Shape) -> dict[str, Any] | None:
    """Two points whose midpoint costs more than their mean, if a search finds them."""
    try:
        for v, u in pairwise([np.zeros(shape), *vectors(shape)]):
            values = (penalty(cp.Constant(x)).value for x in (u, v, (u + v) / 2))
            with np.errstate(all="ignore"):
                first, second, middle = map(float, values)
            if middle - (first + second) / 2 > 1e-9 * (abs(first) + abs(second)):
                return {"u": u, "v": v}
    except (AttributeError, TypeError, ValueError):
        pass  # it is not even a number
    return None


def _symmetry(value: Callable[[Array], float], shape: _Shape) -> Check:
    for v in vectors(shape):
        if not np.isclose(value(v), value(-v), rtol=1e-7, atol=0, equal_nan=True):
            detail = "no: P(−β) ≠ P(β), so the fit depends on which class is positive"
            return Check("symmetric", True, detail, example={"beta": v})
    return Check("symmetric", True, "yes: P(−β) = P(β)")


def _problems(penalty: Penalty, p: int, classes: int) -> Iterator[Any]:
    rng = np.random.default_rng(0)
    for n, shared in (12, 0.0), (30, 0.7), (60, 0.3):
        n = max(n, 2 * classes)
        y = np.sort(np.minimum(np.arange(n) % (classes + 1), classes - 1))
        X = rng.standard_normal((n, p)) + shared * rng.standard_normal((n, 1))
        for k in range(1, classes):
            X[y == k] += np.roll(
                np.append([1.6, 1.6, -1.2, 0.8], np.zeros(p))[:p], k - 1
            )
        X = X.round(2)
        problem = LassoProblem(Sample(X, y), penalty)
        for alpha in problem.grid(4, 0.05)[1:].tolist():
            yield problem, {"X": X, "y": y, "alpha": alpha}


def _solutions(posed: _Posed) -> list[Check]:
    """Sparsity, and the agreement of the working set and of two solvers."""
    solvers, sizes = general_solvers(), []
    if np.isnan(_whole(posed[0][0], posed[0][1]["alpha"], solvers[1])):
        solvers[1] = solvers[-1]  # ECOS lacks some cones
    solvers = solvers[:2]
    errors: dict[str, list[float]] = {"working set": [], "solvers": []}
    for problem, example in posed:
        first, second = (_whole(problem, example["alpha"], name) for name in solvers)
        try:
            solution = problem.solve(example["alpha"])
            ours = float(solution.objective)
            sizes.append(len(solution.support))
        except SolverError:
            ours = np.nan
        errors["working set"].append(abs(ours / first - 1))
        errors["solvers"].append(abs(second / first - 1))
    p = posed[0][0].data.shape[1]
    spread = f"{min(sizes, default=p)} to {max(sizes, default=p)} of {p} features used"
    checks = [
        Check(
            "sparse", True, f"{'yes' if min(sizes, default=p) < p else 'no'}: {spread}"
        )
    ]
    pairs = "solve and the whole problem", " and ".join(solvers)
    for (name, found), pair in zip(errors.items(), pairs, strict=True):
        failed = [ex for (_, ex), e in zip(posed, found, strict=True) if not e <= 1e-6]
        verdict = f"differ, or fail, on {len(failed)} of" if failed else "agree on"
        detail, worst = f"{pair} {verdict} {len(posed)} problems", float(np.max(found))
        checks.append(
            Check(name, not failed, detail, worst, example=next(iter(failed), None))
        )
    return checks


def _whole(problem: LassoProblem, alpha: float, solver: str) -> float:
    return optimum(problem.to_cvxpy(alpha)[0], solver)
