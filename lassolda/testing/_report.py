"""What a check of a solver or a penalty returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from .._display import Displayed, short_table

MEASURES = {
    "objective_error": "objective error",
    "violation": "violation",
    "coef_error": "coefficient error",
    "support_errors": "support errors",
}
_SHORT_REPORT = 10


@dataclass(frozen=True, eq=False)
class Check:
    """One verdict. It is true if it passed.

    Measures that do not apply are None. On a path, each is the worst over its points.

    Attributes
    ----------
    name : str
    passed : bool
    detail : str
        What was found.
    objective_error : float
        The distance from the optimal objective, relative to it.
    violation : float
        The worst breach of a constraint, over the size of its terms. Under a concave
        penalty, the worst breach of stationarity.
    coef_error : float
        maxⱼ σⱼ|βⱼ − β*ⱼ| / max(1, maxⱼ σⱼ|β*ⱼ|), where σ holds the columns'
        standard deviations and the optimum β* is unique.
    support_errors : int
        The features wrongly in or out of the support, where that is unique.
    example : dict
        An input that reproduces a failure.
    cause : str
        The kind of bug that a failure points to, where one is recognised.

    Examples
    --------
    >>> import lassolda as ll
    >>> check = ll.testing.reference_cases("lasso")[0].check([10 / 21, 0, 0])
    >>> check.passed, check.support_errors
    (False, 1)
    """

    name: str
    passed: bool
    detail: str = ""
    objective_error: float | None = None
    violation: float | None = None
    coef_error: float | None = None
    support_errors: int | None = None
    example: dict[str, Any] | None = None
    cause: str | None = None
    _shrink: Callable[[], Any] | None = None

    @cached_property
    def smallest(self) -> Any:
        """A `Case`, cut down from this one, on which the solver fails in the same way.

        The first use calls the solver up to 500 more times. It is None unless
        `check_solver` found the failure.
        """
        return self._shrink and self._shrink()

    def __getstate__(self) -> dict[str, Any]:
        # A solver, or the function that poses its problem, need not pickle.
        return {k: v for k, v in vars(self).items() if k not in ("_shrink", "smallest")}

    def __bool__(self) -> bool:
        return bool(self.passed)

    def __repr__(self) -> str:
        verdict = f"{self.name} {'passed' if self.passed else 'FAILED'}"
        return f"{verdict}: {self.detail}" if self.detail else verdict


@dataclass(frozen=True, repr=False, eq=False)
class Report(Displayed):
    """The verdicts on one solver or penalty. It is true if all of them passed.

    ``report[name]`` is the check of that name.

    Attributes
    ----------
    title : str
    checks : sequence of Check
    diagnosis : str or None
        What explains most of the failures, such as a slip of convention.
    skipped : dict
        Why each case that has no check could not be graded.

    Examples
    --------
    >>> import lassolda as ll
    >>> report = ll.testing.check_solver(lambda X, y, alpha: 0 * X[0])
    >>> report.passed, report["lasso/equal-means"].passed
    (False, True)
    """

    title: str
    checks: Sequence[Check]
    diagnosis: str | None = None
    skipped: Mapping[str, str] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        """Whether every check passed."""
        return not self.failures

    @property
    def failures(self) -> list[Check]:
        """The checks that did not pass."""
        return [check for check in self.checks if not check.passed]

    def worst(self, measure: str) -> float | None:
        """The largest value of one of `Check`'s measures, such as "coef_error"."""
        return worst_of(self.checks, measure)

    def __bool__(self) -> bool:
        return self.passed

    def __getitem__(self, name: str) -> Check:
        checks = {check.name: check for check in self.checks}
        if name not in checks:
            near = get_close_matches(str(name), checks, cutoff=0)
            raise KeyError(self.skipped.get(name, f"No check {name!r}. Try {near}."))
        return checks[name]

    def _headline(self) -> str:
        count, failed = len(self.checks), len(self.failures)
        verdict = f"FAILED {failed} of {count}" if failed else f"passed all {count}"
        worst = ", ".join(
            f"{label} {_cell(self.worst(measure))}"
            for measure, label in MEASURES.items()
            if self.worst(measure) is not None
        )
        shrinkable = next((c.name for c in self.checks if c._shrink), None)
        lines = [
            f"{self.title}: {verdict} checks.",
            worst and f"Worst {worst}.",
            self.diagnosis and f"Likely cause: {self.diagnosis}.",
            shrinkable
            and f"report[{shrinkable!r}].smallest is a small input that fails.",
            ", ".join(self.skipped)
            and f"Left out, for the reasons in `skipped`: {', '.join(self.skipped)}.",
        ]
        return "\n".join(filter(None, lines))

    def _table(self) -> list[Sequence[str]]:
        shown = self.checks if len(self.checks) <= _SHORT_REPORT else self.failures
        measures = [name for name in MEASURES if self.worst(name) is not None]
        rows = (
            [
                check.name,
                "ok" if check.passed else "FAILED",
                *(_cell(getattr(check, name)) for name in measures),
                check.detail,
            ]
            for check in shown
        )
        labels = [MEASURES[name].split()[0] for name in measures]
        header = ["check", "result", *labels, "detail"]
        if self.diagnosis or not shown:  # a few rows illustrate a known cause
            return short_table(header, rows, len(shown))
        return [header, *rows]


def worst_of(checks: Sequence[Check], measure: str) -> Any:
    """The largest value of a measure, or None if it applies to no check."""
    values = (getattr(check, measure) for check in checks)
    return max((value for value in values if value is not None), default=None)


def _cell(value: float | None) -> str:
    if value is None:
        return "–"
    return str(value) if isinstance(value, int) else f"{value:.1e}"
