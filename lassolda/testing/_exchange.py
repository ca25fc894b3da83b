"""The cases and a solver's answers as JSON files, for solvers in other languages."""

import hashlib
import json
import math
import os
from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ._case import Case, Reference
from ._catalogue import reference_cases
from ._datasets import Dataset
from ._grading import ABSENT, Tolerances
from ._report import Report
from ._solver import report_on

VERSION = 1
_CASES, _ANSWERS = "lassolda-cases", "lassolda-answers"
_FILE = "cases.json"


def export_cases(folder: str | Path, cases: Iterable[Case] | None = None) -> Path:
    """Write cases and their exact answers to ``folder/cases.json``.

    The file appears whole or not at all. If one with other content is already
    there, it is kept and `FileExistsError` is raised.

    Parameters
    ----------
    folder : path
        Created if need be.
    cases : iterable of Case, optional
        By default, ``reference_cases()``.

    Returns
    -------
    Path
        The file.
    """
    target = Path(folder, _FILE)
    target.parent.mkdir(parents=True, exist_ok=True)
    content = _encode(reference_cases() if cases is None else list(cases))
    if os.path.lexists(target):
        if target.is_file() and target.read_bytes() == content:
            return target
        raise FileExistsError(
            f"{target} already exists with other content. Remove it, or export to "
            "another folder."
        )
    with TemporaryDirectory(dir=folder, prefix=".export-") as scratch:
        draft = Path(scratch, _FILE)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        return draft.rename(target)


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
    tol, coef_tol, strict_support
        As in `check_solver`.

    Returns
    -------
    Report
    """
    tolerances = Tolerances(tol, coef_tol, strict_support)
    cases = _read_cases(Path(folder, _FILE))
    given = _read_answers(Path(answers), cases)
    problems = {cases[name].problem for name in given}
    chosen = [case for case in cases.values() if case.problem in problems]
    found = [given.get(case.name, ABSENT) for case in chosen]
    return report_on(Path(answers).name, chosen, found, tolerances)


def _encode(cases: list[Case]) -> bytes:
    datasets = {case.dataset.name: case.dataset for case in cases}
    document = {
        "format": _CASES,
        "version": VERSION,
        "cases": [_encode_case(case) for case in cases],
        "datasets": {
            name: {"X": dataset.X.tolist(), "y": dataset.y.astype(int).tolist()}
            for name, dataset in datasets.items()
        },
    }
    document["checksum"] = _checksum(document)
    return json.dumps(document, allow_nan=False).encode() + b"\n"


def _encode_case(case: Case) -> dict[str, Any]:
    reference = case.reference
    entry: dict[str, Any] = {
        "name": case.name,
        "problem": case.problem,
        "probes": case.probes,
        "dataset": case.dataset.name,
    }
    numbers: dict[str, Any]
    if case.problem == "greedy":
        entry["steps"], entry["order"] = case.steps, reference.order
        entry["stop_reason"] = reference.stop_reason
        numbers = {"gains": reference.gains, "coef": reference.exact_coef}
    else:
        entry["alpha"], entry["unique"] = case.alpha, reference.unique
        entry["feasible"] = reference.coef is not None
        numbers = {"objective": reference.objective, "coef": reference.exact_coef}
    for key, exact in numbers.items():
        entry[key] = _each(lambda x: None if x == math.inf else float(x), exact)
        entry[f"exact_{key}"] = _each(str, exact)
    return entry


def _each(convert: Any, values: Any) -> Any:
    """Converts a number, or each of a sequence. None stays None."""
    if isinstance(values, list | np.ndarray):
        return list(map(convert, values))
    return None if values is None else convert(values)


def _checksum(document: dict[str, Any]) -> str:
    """Of the values, so that the file's layout and line endings may change."""
    values = {key: value for key, value in document.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _read_cases(path: Path) -> dict[str, Case]:
    if not path.is_file():
        raise FileNotFoundError(
            f"There is no {path}. Name the folder that `lassolda export` wrote to."
        )
    document = _read(path, _CASES)
    # One rounded digit of X would make the stored answers wrong.
    if document.get("checksum") != _checksum(document):
        raise ValueError(
            f"{path} was changed after it was exported: its checksum does not match. "
            "Export it again."
        )
    datasets = {
        name: Dataset(name, "", np.array(data["X"]), np.array(data["y"], dtype=float))
        for name, data in document["datasets"].items()
    }
    return {
        entry["name"]: _decode_case(entry, datasets[entry["dataset"]])
        for entry in document["cases"]
    }


def _decode_case(entry: dict[str, Any], dataset: Dataset) -> Case:
    def exact(key: str) -> Any:
        texts = entry.get(f"exact_{key}")
        return _each(lambda text: math.inf if text == "inf" else Fraction(text), texts)

    coef = exact("coef")
    reference = Reference(
        coef and np.array(coef),
        exact("objective"),
        entry.get("unique"),
        entry.get("order"),
        exact("gains"),
        entry.get("stop_reason"),
    )
    setting = entry["steps" if entry["problem"] == "greedy" else "alpha"]
    return Case(
        entry["name"], entry["problem"], entry["probes"], dataset, setting, reference
    )


def _read_answers(path: Path, cases: dict[str, Case]) -> dict[str, Any]:
    answers = _read(path, _ANSWERS).get("answers")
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


def _read(path: Path, kind: str) -> dict[str, Any]:
    """A JSON object of this format, in a version that is known."""
    try:
        document = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}.") from None
    # R's jsonlite writes a scalar as an array of one, and Boost a number as text.
    if not isinstance(document, dict) or document.get("format") not in (kind, [kind]):
        raise ValueError(f'{path} must hold a JSON object with "format": "{kind}".')
    version = document.get("version")
    if version not in (VERSION, [VERSION], str(VERSION)):
        found = "no version" if version is None else f"version {version!r:.40}"
        raise ValueError(
            f"{path} has {found}, but this lassolda reads version {VERSION}. Write "
            f'"version": {VERSION}, or upgrade lassolda if the file is newer.'
        )
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """`json` would keep the last of two answers to one case, and say nothing."""
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {key!r:.100} appears {count} times in an object")
    return dict(pairs)
