"""One problem with its exact answer."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from .._data.sample import Sample
from .._errors import InfeasibleError
from .._greedy.search import greedy_search
from .._types import Array
from ._datasets import Dataset
from ._grading import Tolerances, grade
from ._report import Check

PROBLEMS = ("lasso", "dantzig", "greedy")


@dataclass(frozen=True, eq=False)
class Reference:
    """The true answer to a case. What does not apply is None.

    Attributes
    ----------
    exact_coef : ndarray of Fraction, of shape (p,)
        None if the problem is infeasible.
    objective : Fraction
    unique : bool
        Whether `exact_coef` is the only optimum.
    order, gains : list
        The greedy search's columns, and their gains as Fractions or ``inf``.
    stop_reason : str
    """

    exact_coef: Array | None = None
    objective: Fraction | None = None
    unique: bool | None = None
    order: list[int] | None = None
    gains: list[Any] | None = None
    stop_reason: str | None = None

    @cached_property
    def coef(self) -> Array | None:
        """The correct rounding of `exact_coef`."""
        return None if self.exact_coef is None else self.exact_coef.astype(float)


class Case:
    """A named problem, whose exact answer is worked out on first use.

    Attributes
    ----------
    name : str
        Such as "lasso/duplicates". pytest shows it as the parameter's id.
    problem : {"lasso", "dantzig", "greedy"}
    probes : str
        What the case is there to catch.
    X : ndarray of shape (n, p)
        Not centred. Each float stands for the rational that it stores.
    y : ndarray of shape (n,)
        ±1.
    """

    def __init__(
        self,
        name: str,
        problem: str,
        probes: str,
        dataset: Dataset,
        setting: float | Callable[[], float],
        reference: Reference | None = None,
    ) -> None:
        self.name = self.__name__ = name
        self.problem, self.probes, self.dataset = problem, probes, dataset
        self.X, self.y = dataset.X, dataset.y
        self._setting, self._reference = setting, reference

    @cached_property
    def setting(self) -> Any:
        """A solver's third argument: `alpha`, or `steps` for the greedy search."""
        return self._setting() if callable(self._setting) else self._setting

    @property
    def alpha(self) -> float | None:
        """α, or None for the greedy search."""
        return None if self.problem == "greedy" else self.setting

    @property
    def steps(self) -> int | None:
        """The most features that the greedy search may take."""
        return self.setting if self.problem == "greedy" else None

    @property
    def args(self) -> tuple[Array, Array, Any]:
        """(X, y, setting), with fresh copies that a solver may overwrite."""
        return self.X.copy(), self.y.copy(), self.setting

    @cached_property
    def sample(self) -> Sample:
        """X and y as a `Sample`."""
        return Sample(self.X, self.y)

    @cached_property
    def reference(self) -> Reference:
        """The exact answer."""
        if self._reference:
            return self._reference
        if self.problem == "greedy":
            search = greedy_search(self.sample, max_features=self.steps, exact=True)
            return Reference(
                search.exact_coef,
                order=search.order.tolist(),
                gains=search.gains.tolist(),
                stop_reason=search.stop_reason,
            )
        try:
            solution = pose(self.problem, self.sample).solve(self.alpha, exact=True)
        except InfeasibleError:
            return Reference()
        return Reference(solution.exact_coef, solution.objective, solution.unique)

    def check(self, answer: Any, **tolerances: Any) -> Check:
        """Grade coefficients, or a greedy order, with `check_solver`'s tolerances."""
        return grade(self, answer, Tolerances(**tolerances))

    def __repr__(self) -> str:
        setting = "steps" if self.problem == "greedy" else "α"
        n, p = np.shape(self.X)
        return f"{self.name} ({n} × {p}, {setting} = {self.setting:g}): {self.probes}"


def pose(problem: str, sample: Sample, **options: Any) -> Any:
    """The "lasso" or "dantzig" problem on a sample."""
    from .._problems.dantzig import DantzigProblem
    from .._problems.lasso import LassoProblem

    return (LassoProblem if problem == "lasso" else DantzigProblem)(sample, **options)
