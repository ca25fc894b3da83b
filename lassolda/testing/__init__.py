"""Test a solver against exact answers, or a penalty against its definition.

Names load on first use. Only `strategies` needs Hypothesis, and nothing needs pytest.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_HOME_OF = {
    "Case": "._case",
    "Check": "._report",
    "Reference": "._reference",
    "Report": "._report",
    "check_answers": "._exchange",
    "check_penalty": "._penalty",
    "check_solver": "._solver",
    "export_cases": "._exchange",
    "reference_cases": "._catalogue",
}

__all__ = sorted(_HOME_OF)


def __dir__() -> list[str]:
    return [*__all__, "strategies"]


if TYPE_CHECKING:
    from . import strategies as strategies
    from ._case import Case as Case
    from ._catalogue import reference_cases as reference_cases
    from ._exchange import check_answers as check_answers
    from ._exchange import export_cases as export_cases
    from ._penalty import check_penalty as check_penalty
    from ._reference import Reference as Reference
    from ._report import Check as Check
    from ._report import Report as Report
    from ._solver import check_solver as check_solver
else:

    def __getattr__(name: str) -> Any:
        if name == "strategies":
            return import_module(".strategies", __name__)
        if name in _HOME_OF:
            return getattr(import_module(_HOME_OF[name], __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
