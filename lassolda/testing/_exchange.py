"""The cases and a solver's answers as JSON files, for solvers in other languages."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from . import _format, _json
from ._case import ABSENT, Case
from ._catalogue import reference_cases
from ._grading import Tolerances
from ._report import Report
from ._solver import report_on

_CASES, _ANSWERS = "lassolda-cases", "lassolda-answers"
_FILE = "cases.json"


def export_cases(folder: str | Path, cases: Iterable[Case] | None = None) -> Path:
    """Write cases and their true answers to ``folder/cases.json``.

    The file appears whole or not at all. If one with other content is already
    there, it is kept and `FileExistsError` is raised.

    Parameters
    ----------
    folder : path
        Created if need be.
    cases : iterable of Case, optional
        By default, ``reference_cases()``. Their penalties must be built in.

    Returns
    -------
    Path
        The file.

    Examples
    --------
    >>> import tempfile
    >>> import lassolda as ll
    >>> cases = ll.testing.reference_cases("group", path=True)[:3]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ll.testing.export_cases(folder, cases).name
    'cases.json'
    """
    document = {"format": _CASES, "version": _json.VERSION}
    document |= _format.encode(reference_cases() if cases is None else list(cases))
    document["checksum"] = _json.checksum(document)
    return _json.write(Path(folder, _FILE), document)


def check_answers(
    folder: str | Path,
    answers: str | Path,
    *,
    tol: float = Tolerances.tol,
    coef_tol: float = Tolerances.coef_tol,
    strict_support: bool = False,
) -> Report:
    """Grade a file of answers to the cases that `export_cases` wrote to a folder.

    Every case of each problem that the file answers is graded, so one that is left
    out fails. A malformed file raises ValueError.

    Parameters
    ----------
    folder, answers : path
        The case file itself may be given in place of its folder.
    tol, coef_tol, strict_support
        As in `check_solver`.

    Returns
    -------
    Report

    Examples
    --------
    >>> import json, tempfile
    >>> import lassolda as ll
    >>> answers = {"lasso/by-hand": [41 / 88, 5 / 352, 0]}
    >>> document = {"format": "lassolda-answers", "version": 2, "answers": answers}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     cases = ll.testing.export_cases(folder, ll.testing.reference_cases()[:1])
    ...     mine = cases.with_name("answers.json")
    ...     _ = mine.write_text(json.dumps(document))
    ...     ll.testing.check_answers(folder, mine).passed
    True
    """
    tolerances = Tolerances(tol, coef_tol, strict_support)
    cases = _read_cases(Path(folder) if Path(folder).is_file() else Path(folder, _FILE))
    given = _read_answers(Path(answers), cases)
    problems = {cases[name].problem for name in given}
    chosen = [case for case in cases.values() if case.problem in problems]
    return report_on(
        Path(answers).name, chosen, lambda c: given.get(c.name, ABSENT), tolerances
    )


def _read_cases(path: Path) -> dict[str, Case]:
    if not path.is_file():
        raise FileNotFoundError(
            f"There is no {path}. Name the folder that `lassolda export` wrote to."
        )
    document = _json.read(path, _CASES)
    # One rounded digit of X would make the stored answers wrong.
    if document.get("checksum") != _json.checksum(document):
        raise ValueError(
            f"{path} was changed after it was exported: its checksum does not match. "
            "Export it again."
        )
    return _format.decode(document)


def _read_answers(path: Path, cases: dict[str, Case]) -> dict[str, Any]:
    answers = _json.read(path, _ANSWERS).get("answers")
    if not isinstance(answers, dict) or not answers:
        raise ValueError(
            f'{path} needs "answers": an object from the names of cases to arrays, '
            f'such as {{"{next(iter(cases), "")}": [0.5, 0, 0]}}.'
        )
    for name in answers:
        if name not in cases:
            close = get_close_matches(name[:100], cases, n=1)
            remedy = f"Did you mean {close[0]!r}?" if close else "Use the names there."
            raise ValueError(
                f"{path} answers {name!r:.100}, which is no case in {_FILE}. {remedy}"
            )
    return answers
