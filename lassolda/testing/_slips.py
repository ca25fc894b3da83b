"""Finds what a solver's failures have in common, such as a slip of convention."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .._data.sample import Sample
from .._errors import SolverError
from .._problems.dantzig import DantzigProblem
from .._problems.road import RoadProblem
from .._results import support_of
from .._types import Array
from ._case import ABSENT, Case
from ._grading import coef_errors, dantzig_residual
from ._report import Check

# Loose enough for a solver at its default tolerance; a slip moves far more.
_MATCH = 3e-3
_MOST = 0.75
_MOST_FEATURES, _MOST_EVIDENCE = 30, 16

_Failure = tuple[Case, Any, Check]


class _Answer(NamedTuple):
    """What the solver returned at a case's last α, and what other problems give."""

    case: Case
    alpha: float
    coef: Array

    def solved(self, factor: float = 1, sample: Sample | None = None) -> Array:
        assert self.case.pose
        problem = self.case.posed if sample is None else self.case.pose(sample)
        return problem.solve(self.alpha * factor).coef

    def matches(self, coef: Array) -> bool:
        return bool(coef_errors(self.case.posed, self.coef, coef).max() <= _MATCH)

    @property
    def n(self) -> int:
        return len(self.case.y)


def diagnose(failures: list[_Failure]) -> str | None:
    """For each problem, the cause that accounts for most of its wrong answers."""
    problems = dict.fromkeys(case.problem for case, _, _ in failures)
    with np.errstate(all="ignore"):
        causes = [
            _diagnose(
                [failure for failure in failures if failure[0].problem == problem]
            )
            for problem in problems
        ]
    return "; also, ".join(dict.fromkeys(filter(None, causes))) or None


def _diagnose(failures: list[_Failure]) -> str | None:
    read, unread = [], []
    for case, answer, _ in failures:
        try:
            read.append((case, case.read(answer)))
        except ValueError as fault:
            unread += [str(fault)] * (answer is not ABSENT)
    alike = [text for text in unread if _wording(text) == _wording(unread[0])]
    if len(alike) >= max(2, _MOST * len(failures)):
        return f"the solver {alike[0].rstrip('.')}"
    if not read:
        return None
    if read[0][0].pose is None:
        shifted = [(a - 1).tolist() == case.reference.order for case, a in read]
        one_based = len(read) > 1 and np.mean(shifted) >= _MOST
        return "columns are counted from 1; count them from 0" if one_based else None
    cause, count = Counter(check.cause for _, _, check in failures).most_common(1)[0]
    return (
        _slip(read) or _cap(read) or (cause if count >= _MOST * len(failures) else None)
    )


def _wording(message: str) -> str:
    return re.sub(r"\d+", "", message)


def _cap(read: list[tuple[Case, Array]]) -> str | None:
    """Whether every wrong answer stops at one size, short of the optimum's."""
    sizes = {max(len(support_of(row)) for row in rows) for _, rows in read}
    if len(sizes) > 1 or len(read) < 2 or not (cap := sizes.pop()):
        return None
    needed = (case.optima[-1].quick.coef for case, _ in read)
    if all(coef is not None and len(support_of(coef)) > cap for coef in needed):
        return f"the solver never uses more than {cap} features"
    return None


def _slip(read: list[tuple[Case, Array]]) -> str | None:
    """A slightly different problem, to which the wrong answers are the right ones."""
    narrowest = min(case.X.shape[1] for case, _ in read)
    evidence = [
        _Answer(case, case.optima[-1].alpha, rows[-1])
        for case, rows in read
        if case.X.shape[1] <= max(_MOST_FEATURES, narrowest)
    ]
    unique = [a for a in evidence if a.case.optima[-1].quick.unique]
    evidence = unique or evidence
    evidence = evidence[:: 1 + len(evidence) // _MOST_EVIDENCE]
    if sum(answer.coef.any() for answer in evidence) < 2:
        return None
    for text, slip in _slips(evidence):
        if _explains(slip, evidence):
            return text
    short = [_is_rounded(answer) for answer in evidence if answer.coef.any()]
    if np.mean(short) >= _MOST:
        return "the answers are rounded; write 17 significant digits"
    return None


def _is_rounded(answer: _Answer) -> bool:
    best = answer.case.optima[-1].quick.coef
    near = best is not None and np.abs(answer.coef - best).max() <= 0.05
    return near and np.array_equal(answer.coef, answer.coef.round(6))


def _explains(slip: Callable[[_Answer], Array], evidence: list[_Answer]) -> bool:
    hits = misses = 0
    for answer in evidence:
        with suppress(ValueError, SolverError):  # the other problem has no answer
            if answer.matches(slip(answer)):
                # An answer that the true problem explains as well proves nothing.
                hits += bool(answer.coef.any() and not answer.matches(answer.solved()))
            else:
                misses += 1
        if misses > (1 - _MOST) * len(evidence):
            return False
    return hits >= 2


def _slips(evidence: list[_Answer]) -> Iterator[tuple[str, Callable[[_Answer], Array]]]:
    """Each slip, with the answer that a solver making it would give."""
    yield "the sign is flipped; y = +1 is the positive class", lambda a: -a.solved()
    yield "α is multiplied by 2", lambda a: a.solved(2)
    yield "α is divided by 2", lambda a: a.solved(1 / 2)
    yield "α is multiplied by n", lambda a: a.solved(a.n)
    yield "α is divided by n", lambda a: a.solved(1 / a.n)
    yield "α is divided by 2n", lambda a: a.solved(1 / (2 * a.n))
    if isinstance(evidence[0].case.posed, DantzigProblem):
        yield "Σ has divisor n − 2, not n", lambda a: a.solved() * (1 - 2 / a.n)
        yield "Σ has divisor n − 1, not n", lambda a: a.solved() * (1 - 1 / a.n)
    elif isinstance(evidence[0].case.posed, RoadProblem):
        yield "the constraint is δᵀw = 1, not 2", lambda a: a.solved(2) / 2
        yield "the answers are halved; δᵀw must be 2", lambda a: a.solved() / 2
    elif evidence[0].coef.ndim == 1:
        yield "the labels are coded 0/1, not ±1", lambda a: a.solved(2) / 2
        yield "no intercept is fitted; X and y must be centred", _uncentred
    yield "the columns are standardised; take them as given", _standardised
    factors = [_implied_alpha(a) / a.alpha for a in evidence if a.alpha]
    factor = float(np.median(factors or [0]))
    if 1e-6 < factor < 1e6:
        yield f"α is multiplied by {factor:.3g}", lambda a: a.solved(factor)


def _uncentred(answer: _Answer) -> Array:
    # Beside its mirror image, the data is unchanged by centring.
    dataset = answer.case.dataset
    X, y = dataset.dense(), dataset.y
    return answer.solved(
        sample=dataset._replace(X=np.r_[X, -X], y=np.r_[y, -y]).sample()
    )


def _standardised(answer: _Answer) -> Array:
    sample = answer.case.sample.standardized()
    return (answer.solved(sample=sample).T / sample.scale).T


def _implied_alpha(answer: _Answer) -> float:
    """The α at which these coefficients could be optimal, or 0 if unknown."""
    problem = answer.case.posed
    if isinstance(problem, DantzigProblem):
        return dantzig_residual(problem, answer.coef) if answer.coef.ndim == 1 else 0
    # At an optimum, rescaling β changes the fit by −α times what it does the penalty.
    scaled = np.multiply.outer([0.999, 1.001], answer.coef)
    if not np.isfinite(scaled).all():
        return 0
    fit, both = (np.diff(problem.objective(scaled, a))[0] for a in (0, answer.alpha))
    return np.nan_to_num(answer.alpha * fit / (fit - both))
