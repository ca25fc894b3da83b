"""One problem on one data set, at one α or along a path."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from .._data.sample import Sample
from .._greedy.search import greedy_search
from .._types import Array
from ._datasets import Dataset
from ._faults import find_fault
from ._grading import Tolerances, grade_coef, grade_order, read_answer
from ._reference import Optimum, Reference, exact_reference, optima
from ._report import MEASURES, Check, worst_of

Pose = Callable[[Sample], Any]

# A case left out of a file. Unlike None, it makes no claim that the case is infeasible.
ABSENT = object()


class Case:
    """A named input for a solver, whose true answer is worked out on first use.

    Attributes
    ----------
    name : str
        Such as "lasso/duplicates". pytest shows it as the parameter's id.
    problem : str
        The first part of the name. It ends in "-path" for a path.
    probes : str
        What the case is there to catch.
    X : ndarray of shape (n, p)
        Not centred. Each float stands for the rational that it stores.
    y : ndarray of shape (n,)
        ±1, or 0 to K − 1 for K > 2 classes.

    Examples
    --------
    >>> import lassolda as ll
    >>> case = ll.testing.reference_cases("lasso")[0]
    >>> case
    lasso/by-hand (7 × 3, α = 0.25): a problem small enough to work out
    >>> case.check([41 / 88, 5 / 352, 0])
    lasso/by-hand passed
    """

    def __init__(
        self,
        name: str,
        probes: str,
        dataset: Dataset,
        pose: Pose | None,
        setting: Any,
        reference: Reference | None = None,
    ) -> None:
        self.name = self.__name__ = name
        self.problem, self.probes = name.split("/")[0], probes
        self.dataset, self.X, self.y = dataset, dataset.X, dataset.y
        self.pose, self._setting, self._reference = pose, setting, reference

    @cached_property
    def sample(self) -> Sample:
        """X and y as a `Sample`."""
        return self.dataset.sample()

    @cached_property
    def posed(self) -> Any:
        """The problem on this sample, or None for the greedy search."""
        return self.pose and self.pose(self.sample)

    @cached_property
    def setting(self) -> Any:
        """A solver's third argument: `alpha`, `alphas` or `steps`."""
        return self._setting(self) if callable(self._setting) else self._setting

    @property
    def _keyword(self) -> str:
        if self.pose is None:
            return "steps"
        return "alphas" if np.ndim(self.setting) else "alpha"

    @property
    def alpha(self) -> float | None:
        """α, or None for a path or the greedy search."""
        return self.setting if self._keyword == "alpha" else None

    @property
    def alphas(self) -> Array | None:
        """A path's values of α, in descending order."""
        return self.setting.copy() if self._keyword == "alphas" else None

    @property
    def steps(self) -> int | None:
        """The most features that the greedy search may take."""
        return self.setting if self._keyword == "steps" else None

    @property
    def args(self) -> tuple[Array, Array, Any]:
        """(X, y, setting), with fresh copies that a solver may overwrite."""
        return self.X.copy(), self.y.copy(), getattr(self, self._keyword)

    @cached_property
    def optima(self) -> list[Optimum]:
        """The optimum at each α."""
        found = optima(self.posed, np.atleast_1d(self.setting))
        if self._reference:
            found[0].quick = found[0].exact = self._reference
        return found

    @cached_property
    def reference(self) -> Any:
        """The true answer as a `Reference`, or for a path a list of them."""
        if self.pose:
            found = [optimum.best for optimum in self.optima]
            return found if self.alpha is None else found[0]
        if self._reference:
            return self._reference
        search = greedy_search(self.sample, max_features=self.steps, exact=True)
        assert search.exact_coef is not None
        return exact_reference(
            search.exact_coef,
            None,
            None,
            order=search.order.tolist(),
            gains=search.gains.tolist(),
            stop_reason=search.stop_reason,
        )

    def check(self, answer: Any, **tolerances: Any) -> Check:
        """Grade what a solver returned or raised, with `check_solver`'s tolerances.

        Raises SolverError if the optimum cannot be proved closely enough to tell.
        """
        check = self._grade(answer, Tolerances(**tolerances))
        if check.passed:
            return check
        return replace(
            check,
            detail=f"{check.detail} [{self.probes}]",
            example={"X": self.X, "y": self.y, self._keyword: self.args[2]},
        )

    def read(self, answer: Any) -> Array:
        """A solver's answer as a row for each α, or as the greedy search's columns."""
        if self.pose is None:
            return read_answer(answer)
        shape = self.sample.coef_shape
        rows = read_answer(answer, (*np.shape(self.setting), *shape))
        return rows.reshape(-1, *shape)

    def _grade(self, answer: Any, needs: Tolerances) -> Check:
        name = self.name
        if answer is ABSENT:
            return Check(name, False, "is missing from the answers")
        setting = self.setting
        try:
            rows = self.read(answer)
        except ValueError as fault:
            if self.pose and self.optima[0].quick.coef is None:
                return Check(name, True, f"infeasible, and the solver {fault}")
            return Check(name, False, str(fault))
        if self.pose is None:
            return grade_order(name, self.reference, rows.tolist())
        checks = [
            grade_coef(name, optimum, coef, needs)
            for optimum, coef in zip(self.optima, rows, strict=True)
        ]
        measures: Any = {measure: worst_of(checks, measure) for measure in MEASURES}
        failed = [i for i, check in enumerate(checks) if not check]
        if not failed:
            return Check(name, True, **measures)
        i = failed[0]
        detail, cause = checks[i].detail, None
        if checks[i].objective_error is not None:
            with np.errstate(all="ignore"):
                symptom, cause = find_fault(self.optima, rows, i)
            detail += f"; {symptom}" * bool(symptom)
        if self.alpha is None:
            detail = (
                f"wrong at {len(failed)} of {len(rows)} alphas, first at "
                f"alphas[{i}] = {setting[i]:.6g}: {detail}"
            )
        return Check(name, False, detail, cause=cause, **measures)

    def __repr__(self) -> str:
        values = [f"{value:g}" for value in np.atleast_1d(self.setting)]
        shown = f"{'α' if self.pose else 'steps'} = {', '.join(values)}"
        if len(values) > 3:
            shown = f"{len(values)} α from {values[0]} to {values[-1]}"
        n, p = self.X.shape
        return f"{self.name} ({n} × {p}, {shown}): {self.probes}"


def run(fn: Callable[..., Any], case: Case) -> Any:
    """What a solver returns on a case, or the exception that it raises."""
    args = case.args
    try:
        return fn(*args)
    except (Exception, SystemExit) as error:
        return error
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(f"The solver was working on {case!r}.")
        raise
