"""Cases as the plain values of a case file, and back."""

import json
import math
from contextlib import suppress
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from .._data.sample import Sample
from .._penalties.convex import L1, ElasticNet, FusedLasso, GroupLasso
from .._penalties.nuclear import Nuclear
from .._penalties.slope import SLOPE
from .._problems.dantzig import DantzigProblem
from .._problems.lasso import LassoProblem
from .._problems.road import RoadProblem
from ._case import Case, Pose
from ._datasets import Dataset
from ._reference import Reference, exact_reference

_METHODS = {"lasso": LassoProblem, "dantzig": DantzigProblem, "road": RoadProblem}
_PENALTIES = {
    kind.__name__: kind
    for kind in (L1, ElasticNet, GroupLasso, FusedLasso, SLOPE, Nuclear)
}


def encode(cases: list[Case]) -> dict[str, Any]:
    """The "cases" and "datasets" of a file."""
    entries: dict[str, Any] = {}
    datasets: dict[str, Any] = {}
    for case in cases:
        dataset = _encode_dataset(case)
        known = datasets.setdefault(case.dataset.name, dataset)
        if case.name in entries or known != dataset:
            raise ValueError(
                f"{case.name} shares its name, or that of its data, with another case. "
                "Export each list from reference_cases to a folder of its own."
            )
        entries[case.name] = _encode_case(case)
    return {"cases": list(entries.values()), "datasets": datasets}


def decode(document: dict[str, Any]) -> dict[str, Case]:
    """The cases of a file of either version, by name."""
    datasets = {
        name: Dataset(name, "", np.array(data["X"]), np.array(data["y"], dtype=float))
        for name, data in document["datasets"].items()
    }
    return {
        entry["name"]: _decode_case(entry, datasets[entry["dataset"]])
        for entry in document["cases"]
    }


def _encode_dataset(case: Case) -> dict[str, Any]:
    entry = {"X": case.dataset.dense().tolist(), "y": case.y.astype(int).tolist()}
    if len(case.sample.classes) > 2:
        entry["Y"] = case.sample.Y.tolist()
    return entry


def _encode_case(case: Case) -> dict[str, Any]:
    entry = {
        "name": case.name,
        "problem": case.problem,
        "probes": case.probes,
        "dataset": case.dataset.name,
    }
    if case.pose is None:
        found = case.reference
        search = {"order": found.order, "stop_reason": found.stop_reason}
        numbers = _numbers("gains", found.gains) | _numbers("coef", found.exact_coef)
        return entry | {"steps": case.steps} | search | numbers
    entry |= _encode_problem(case)
    if case.alphas is None:
        (optimum,) = case.optima
        found = _encode_optimum(optimum.exact or optimum.quick)
        return entry | {"alpha": case.alpha} | found
    optima = [_encode_optimum(optimum.quick) for optimum in case.optima]
    return entry | {"alphas": case.alphas.tolist(), "optima": optima}


def _encode_problem(case: Case) -> dict[str, Any]:
    problem = case.posed
    method = next((m for m, kind in _METHODS.items() if type(problem) is kind), None)
    penalty = problem.penalty
    settings = penalty.get_params()
    declared = (
        getattr(problem, part, None) for part in ("constraints", "loss", "norm")
    )
    built_in = method and type(penalty) in _PENALTIES.values() and not any(declared)
    keyed = any(hasattr(value, "keys") for value in settings.values())
    if built_in and not keyed and problem.data is case.sample:
        entry = {
            "method": method,
            "penalty": {"name": type(penalty).__name__, **settings},
        }
        entry = _plain(
            entry | ({"ridge": problem.ridge} if method == "dantzig" else {})
        )
        with suppress(ValueError):  # the file does not name its columns
            _decode_problem(entry)(Sample(case.X, case.y))
            return entry
    raise ValueError(
        f"{case.name} cannot be written to a file. It must use the data as given, and "
        f"one of {', '.join(_PENALTIES)} with its parameters listed by position, and "
        "no constraints, loss or norm. Otherwise, call your solver from check_solver."
    )


def _encode_optimum(reference: Reference) -> dict[str, Any]:
    entry: dict[str, Any] = {"feasible": reference.coef is not None}
    entry["unique"] = reference.unique
    exact = reference.exact_coef is not None
    entry |= _numbers("objective", reference.objective if exact else None)
    entry |= _numbers("coef", reference.exact_coef)
    floats = {
        key: getattr(reference, key) for key in ("objective", "lower_bound", "coef")
    }
    return entry | _plain(floats)


def _numbers(key: str, exact: Any) -> dict[str, Any]:
    floats = _each(lambda x: None if x == math.inf else float(x), exact)
    return {key: floats, f"exact_{key}": _each(str, exact)}


def _each(convert: Any, values: Any) -> Any:
    """Converts a number, or each of a sequence. None stays None."""
    if isinstance(values, list | np.ndarray):
        return list(map(convert, values))
    return None if values is None else convert(values)


def _plain(values: Any) -> Any:
    """Lists, dicts, numbers and text alone. Infinity becomes "Infinity"."""

    def convert(value: Any) -> Any:
        if hasattr(value, "tolist"):
            return value.tolist()
        return list(value) if hasattr(value, "__iter__") else float(value)

    return json.loads(json.dumps(values, default=convert), parse_constant=str)


def _decode_case(entry: dict[str, Any], dataset: Dataset) -> Case:
    def exact(key: str) -> Any:
        texts = entry.get(f"exact_{key}")
        return _each(lambda text: math.inf if text == "inf" else Fraction(text), texts)

    # An answer that is not exact is worked out again, as closely as its verdict needs.
    reference = None if entry.get("feasible", True) else Reference()
    if entry.get("exact_coef"):
        reference = exact_reference(
            np.array(exact("coef")),
            exact("objective"),
            entry.get("unique"),
            order=entry.get("order"),
            gains=exact("gains"),
            stop_reason=entry.get("stop_reason"),
        )
    if "steps" in entry:
        pose, setting = None, entry["steps"]
    else:
        pose = _decode_problem(entry)
        setting = np.array(entry["alphas"]) if "alphas" in entry else entry["alpha"]
    return Case(entry["name"], entry["probes"], dataset, pose, setting, reference)


def _decode_problem(entry: dict[str, Any]) -> Pose:
    if "method" not in entry:  # version 1
        return _METHODS[entry["problem"]]
    settings = dict(entry["penalty"])
    settings |= (
        {"weights": _each(float, settings["weights"])} if "weights" in settings else {}
    )
    options = {"penalty": _PENALTIES[settings.pop("name")](**settings)}
    options |= {"ridge": entry["ridge"]} if "ridge" in entry else {}
    return partial(_METHODS[entry["method"]], **options)
