"""Cuts a failing case down to a small one that fails in the same way."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from .._errors import SolverError
from ._case import Case, run
from ._report import Check

_MOST_TRIALS = 500


def shrink(
    fn: Callable[..., Any], case: Case, failure: Check, **tolerances: Any
) -> Case:
    """Drops alphas, columns, rows and then digits, for as long as the fault shows."""
    trials = iter(range(_MOST_TRIALS))

    def fails(smaller: Case) -> bool:
        if next(trials, None) is None:
            return False
        try:
            smaller.sample, smaller.posed  # noqa: B018  (either may refuse the data)
            check = smaller.check(run(fn, smaller), **tolerances)
        except (ValueError, IndexError, SolverError):
            return False
        return not check and _kind(check) == _kind(failure)

    # Ever shorter runs are dropped, as in delta debugging, until no single one can go.
    while True:
        before = case
        for axis in ("alphas", "columns", "rows"):
            width = 2 ** int(np.log2(_length(case, axis)))
            while width:
                for stop in range(_length(case, axis), 0, -width):
                    kept = np.arange(_length(case, axis))
                    kept = kept[(kept < stop - width) | (kept >= stop)]
                    if len(kept) and fails(smaller := _cut(case, axis, kept)):
                        case = smaller
                width //= 2
        if case is before:
            return next(filter(fails, _rounded(case)), case)


def _kind(check: Check) -> Any:
    """Two failures are alike if they have one cause, or are the same exception."""
    graded = check.objective_error is not None or check.support_errors is not None
    return check.cause, graded or check.detail.split()[:2]


def _length(case: Case, axis: str) -> int:
    n, p = case.X.shape
    return {"alphas": np.size(case.setting), "columns": p, "rows": n}[axis]


def _cut(case: Case, axis: str, kept: Any) -> Case:
    if axis == "alphas":
        return _like(case, case.dataset, case.setting[kept])
    if axis == "columns":
        return _like(case, case.dataset.columns(kept), case.setting)
    rows = case.dataset._replace(X=case.X[kept], y=case.y[kept])
    return _like(case, rows, case.setting)


def _rounded(case: Case) -> Iterator[Case]:
    if not sparse.issparse(case.X):
        for decimals in range(3):
            X = case.X.round(decimals) + 0.0  # no negative zeros
            yield _like(case, case.dataset._replace(X=X), case.setting)


def _like(case: Case, dataset: Any, setting: Any) -> Case:
    name = case.name.removesuffix("/smallest")
    probes = f"what is left of {name} that still fails"
    dataset = dataset._replace(name=f"{name}/smallest")
    return Case(dataset.name, probes, dataset, case.pose, setting)
