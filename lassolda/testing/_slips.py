"""Recognises a sound solver of a slightly different problem."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from .._data.sample import Sample
from .._errors import InfeasibleError
from .._penalties.convex import L1
from .._types import Array
from ._case import PROBLEMS, Case, pose
from ._grading import coef_error, read_answer, residual_correlation

# Loose enough for a solver at its default tolerance; a slip moves far more.
_MATCH = 3e-3
_ALLOWED_MISSES = 0.25
_MOST_FEATURES = 30

_Evidence = list[tuple[Case, Array]]
_Slip = tuple[str, Callable[[Case], Array]]


def diagnose(failures: list[tuple[Case, Any]]) -> str | None:
    """For each problem, the slip that accounts for most of its wrong answers."""
    slips = (
        _diagnose([pair for pair in failures if pair[0].problem == problem])
        for problem in PROBLEMS
    )
    return "; also, ".join(dict.fromkeys(filter(None, slips))) or None


def _diagnose(failures: list[tuple[Case, Any]]) -> str | None:
    evidence: _Evidence = []
    for case, answer in failures:
        greedy, p = case.problem == "greedy", case.X.shape[1]
        if greedy or (case.reference.unique and p <= _MOST_FEATURES):
            with suppress(ValueError):
                evidence.append((case, read_answer(answer, None if greedy else p)))
    if sum(answer.any() for _, answer in evidence) < 2:
        return None
    if evidence[0][0].problem == "greedy":
        shifted = [(a - 1).tolist() == case.reference.order for case, a in evidence]
        one_based = np.mean(shifted) >= 1 - _ALLOWED_MISSES
        return "columns are counted from 1; count them from 0" if one_based else None
    with np.errstate(all="ignore"):
        for text, slip in _slips(evidence):
            if _explains(slip, evidence):
                return text
        short = [np.array_equal(a, a.round(6)) for _, a in evidence if a.any()]
    if np.mean(short) >= 1 - _ALLOWED_MISSES:
        return "the answers are rounded; write 17 significant digits"
    return None


def _explains(slip: Callable[[Case], Array], evidence: _Evidence) -> bool:
    hits = misses = 0
    for case, answer in evidence:
        with suppress(InfeasibleError):
            if coef_error(case, answer, slip(case)).max() <= _MATCH:
                # An answer that the true problem explains as well proves nothing.
                true = coef_error(case, answer, _solve(case)).max() <= _MATCH
                hits += bool(answer.any() and not true)
            else:
                misses += 1
        if misses > _ALLOWED_MISSES * len(evidence):
            return False
    return hits >= 2


def _solve(case: Case, factor: float = 1, sample: Any = None, **options: Any) -> Array:
    problem = pose(case.problem, sample or case.sample, **options)
    return problem.solve(case.setting * factor).coef


def _slips(evidence: _Evidence) -> Iterator[_Slip]:
    """Each slip, with the answer that a solver making it would give."""
    yield "the sign is flipped; y = +1 is the positive class", lambda c: -_solve(c)
    yield "α is multiplied by 2", lambda c: _solve(c, 2)
    yield "α is divided by 2", lambda c: _solve(c, 1 / 2)
    yield "α is multiplied by n", lambda c: _solve(c, len(c.y))
    yield "α is divided by n", lambda c: _solve(c, 1 / len(c.y))
    yield "α is divided by 2n", lambda c: _solve(c, 1 / (2 * len(c.y)))
    if evidence[0][0].problem == "lasso":
        yield "the labels are coded 0/1, not ±1", lambda c: _solve(c, 2) / 2
        yield (
            "no intercept is fitted; X and y must be centred",
            # Beside its mirror image, the data is unchanged by centring.
            lambda c: _solve(c, sample=Sample(np.r_[c.X, -c.X], np.r_[c.y, -c.y])),
        )
        yield (
            "the columns are standardised; take them as given",
            lambda c: _solve(c, penalty=L1(c.sample.deviations)),
        )
    else:
        yield "Σ has divisor n − 2, not n", lambda c: _solve(c) * (1 - 2 / len(c.y))
        yield "Σ has divisor n − 1, not n", lambda c: _solve(c) * (1 - 1 / len(c.y))
    factors = [residual_correlation(c, a) / c.setting for c, a in evidence if c.setting]
    factor = float(np.median(factors or [np.nan]))
    if 1e-6 < factor < 1e6:
        yield f"α is multiplied by {factor:.3g}", lambda c: _solve(c, factor)
