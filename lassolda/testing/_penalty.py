"""Verifies a new penalty, and its hand-derived prox, on generated inputs."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import cvxpy as cp
import numpy as np

from .._backend import general_solvers, minimise
from .._data.sample import Sample
from .._data.validation import read_count
from .._errors import SolverError
from .._penalties.convex import Penalty
from .._penalties.declaration import Declaration
from .._penalties.names import read_penalty
from .._problems.lasso import LassoProblem
from .._types import Array
from ._report import Check, Report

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
    - "prox": prox(v, step) = argmin ‖u − v‖²/2 + step·P(u), as CVXPY finds it.

    "symmetric" and "sparse" describe the penalty in their `detail`, and never fail.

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
    """
    penalty = read_penalty(penalty)
    title, prox = repr(penalty), prox or penalty.prox
    classes = read_count(n_classes, "n_classes", low=2)
    width = (classes - 1,) if classes > 2 else ()
    if n_features is None:
        n_features = _size_for(penalty, width)
    shape = read_count(n_features, "n_features"), *width
    try:
        value = Declaration(penalty, None, shape).value
    except (TypeError, ValueError) as error:
        example = _nonconvex_pair(penalty, shape)
        return Report(title, [Check("convex", False, str(error), example=example)])
    # Without its prox, so that each fault fails one check.
    bare = Penalty(penalty.function) if penalty.prox else penalty
    posed = list(_problems(bare, shape[0], classes))
    checks = [Check("convex", True, "by CVXPY's rules"), _symmetry(value, shape)]
    checks += _solutions(posed)
    if prox:
        checks.append(_prox(penalty, prox, value, shape))
    return Report(title, checks)


def _size_for(penalty: Penalty, width: _Shape) -> int:
    """The first of a few numbers of features that the penalty takes."""
    weights = getattr(penalty, "weights", None)
    own = [len(weights)] if isinstance(weights, np.ndarray) else []
    errors, sizes = [], _SIZES[::-1] if width else _SIZES  # matrix norms are slow
    for p in (*sizes, *own, getattr(penalty, "_size", None) or 1000):
        try:
            beta = cp.Variable((p, *width), value=np.ones((p, *width)))
            with np.errstate(all="ignore"):
                getattr(penalty(beta), "value", None)  # some atoms fail only here
        except (ValueError, IndexError) as error:
            errors.append(error)
        else:
            return p
    if len(set(map(str, errors))) == 1 and not hasattr(penalty, "function"):
        return sizes[0]  # the size is not at fault
    raise ValueError(
        f"The penalty fails on a variable of shape {(sizes[0], *width)}: {errors[0]}. "
        "If it is written for one size, pass n_features; if for a matrix, n_classes."
    ) from errors[0]


def _vectors(shape: _Shape) -> Iterator[Array]:
    """Simple vectors first, so that a counterexample is easy to read."""
    rng, p = np.random.default_rng(0), math.prod(shape)
    for used in sorted({1, min(3, p), p}):
        for scale in (1, 0.1, 10):
            for digits in (0, 2):
                v = np.zeros(p)
                v[:used] = np.round(2 * rng.standard_normal(used) + 0.5, digits) * scale
                yield v.reshape(shape)
                yield -v[::-1].reshape(shape)


def _nonconvex_pair(penalty: Penalty, shape: _Shape) -> dict[str, Any] | None:
    """Two points whose midpoint costs more than their mean, if a search finds them."""
    try:
        for v, u in pairwise([np.zeros(shape), *_vectors(shape)]):
            values = (penalty(cp.Constant(x)).value for x in (u, v, (u + v) / 2))
            with np.errstate(all="ignore"):
                first, second, middle = map(float, values)
            if middle - (first + second) / 2 > 1e-9 * (abs(first) + abs(second)):
                return {"u": u, "v": v}
    except (AttributeError, TypeError, ValueError):
        pass  # it is not even a number
    return None


def _symmetry(value: Callable[[Array], float], shape: _Shape) -> Check:
    for v in _vectors(shape):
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
    whole, _ = problem.to_cvxpy(alpha)
    for tight in True, False:
        try:
            minimise(whole.objective.expr, whole.constraints, solver, tight)
        except ArithmeticError:
            continue
        return float(whole.objective.value)
    return np.nan


def _prox(
    penalty: Penalty,
    prox: Callable[[Array, float], Array],
    value: Callable[[Array], float],
    shape: _Shape,
) -> Check:
    u, count = cp.Variable(shape), 0
    expression = penalty(u)
    for i, v in enumerate(_vectors(shape)):
        step, size = (0.3, 1.0, 0.02, 2.5, 0.1)[i % 5], np.abs(v).max() or 1
        minimise(cp.sum_squares(u - v) / 2 + step * expression, [], cp.CLARABEL, True)
        example = {"v": v, "step": step, "expected": u.value.round(8)}
        try:
            got = np.asarray(prox(v.copy(), step), dtype=float)
        except Exception as error:
            return Check("prox", False, f"it raised {error!r}", example=example)
        example["got"] = got
        if got.shape != v.shape:
            detail = f"it returned shape {got.shape} for shape {v.shape}"
            return Check("prox", False, detail, example=example)
        # CVXPY's answer is blurred at a kink, where a right prox does better than it.
        mine, theirs = (
            ((x - v) ** 2).sum() / 2 + step * value(x) for x in (got, u.value)
        )
        distance = np.abs(got - u.value).max() / size
        if not (
            distance <= 1e-6 or (distance <= 1e-3 and mine <= theirs + 1e-14 * size**2)
        ):
            j = np.unravel_index(np.abs(got - u.value).argmax(), shape)
            detail = (
                f"at step {step}, v{list(map(int, j))} = {v[j]:.6g} became "
                f"{got[j]:.6g}, but CVXPY gives {example['expected'][j]:.6g}"
            )
            return Check("prox", False, detail, example=example)
        count += 1
    return Check("prox", True, f"it equals CVXPY's on {count} inputs")
