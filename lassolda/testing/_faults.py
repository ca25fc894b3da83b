"""Names the likely fault behind one wrong answer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._display import feature_label
from .._results import support_of
from .._types import Array
from ._reference import Optimum
from ._uniqueness import is_least_squares

_STEPS = 4.0 ** -np.arange(10)
# A solver that was on its way to the optimum gets at least this close.
_NEARLY = 1e-3


class Fault(NamedTuple):
    """What was seen in one answer, and the kind of bug that it points to."""

    symptom: str = ""
    cause: str | None = None


def find_fault(optima: Sequence[Optimum], coefs: Array, i: int) -> Fault:
    """The fault in row i of a solver's answers, which is known to be wrong."""
    problem, coef = optima[i].problem, coefs[i]
    if not is_least_squares(problem) or problem.constraints or not coef.any():
        return Fault()
    if i and np.array_equal(coef, coefs[i - 1]):
        return Fault(
            "it repeats the answer at the previous α",
            "the warm start is returned unchanged; look for a test of convergence "
            "that runs before any work, or an array that every row shares",
        )
    if len(optima) > 1 and _excess(optima[i], coef) > 1e-6:
        for other in {i - 1, i + 1, len(optima) - 1 - i} & {*range(len(optima))}:
            if _excess(optima[other], coef) < 1e-10:
                return Fault(
                    f"it is the optimum at alphas[{other}]",
                    "the rows do not line up with the alphas",
                )
    return _wrong_part(optima[i], coef)


def _excess(optimum: Optimum, coef: Array) -> float:
    best = float(optimum.quick.objective)
    return optimum.objective(coef) / best - 1


def _wrong_part(optimum: Optimum, coef: Array) -> Fault:
    """Moves the zeros towards the optimum, then the rest, and sees which helps."""
    problem, alpha, best = optimum.problem, optimum.alpha, optimum.quick.coef
    assert best is not None
    on_support = np.zeros_like(coef)
    on_support[support_of(coef)] = (best - coef)[support_of(coef)]
    on_zeros = best - coef - on_support
    value = optimum.objective(coef)
    from_zeros, from_support = (
        value - min(problem.objective(coef + np.multiply.outer(_STEPS, move), alpha))
        for move in (on_zeros, on_support)
    )
    if from_zeros > max(100 * from_support, 1e-14 * value):
        sizes = np.abs(on_zeros).reshape(len(coef), -1).max(axis=1)
        j = int((sizes * problem.data.deviations).argmax())
        names = problem.data.feature_names
        return Fault(
            f"feature {j if names is None else feature_label(names, j)} is zero but "
            "breaks its optimality condition",
            "features are screened out or skipped, and never checked; test the "
            "optimality conditions on all of them before stopping",
        )
    if _excess(optimum, coef) < _NEARLY:
        return Fault(
            "it is near the optimum, but has not reached it",
            "the solver stops early, or its problem differs slightly; stop on a "
            "relative duality gap, since a small step proves nothing",
        )
    return Fault()
