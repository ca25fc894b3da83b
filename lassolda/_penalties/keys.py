"""Reads a penalty's settings, which refer to columns by position or by name."""

import reprlib
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from .._data.validation import read_weights
from .._types import Array

Names = Sequence[Any] | Array | None


def is_keyed(values: Any) -> bool:
    """Whether these are a dict or a Series."""
    return hasattr(values, "keys")


def entries(values: Any) -> list[Any]:
    """The values of a dict, or the entries of any other collection."""
    return list(values.values() if isinstance(values, Mapping) else values)


def own_weights(weights: Any, inf: bool) -> Any:
    """A private copy of weights that are valid: an array, unless they have keys."""
    if is_keyed(weights):
        read_weights(entries(weights), None, "weights", inf)
        return deepcopy(weights)
    return None if weights is None else read_weights(weights, None, "weights", inf)


def spread(weights: Any, default: Array, names: Names, what: str) -> Array:
    """A weight for each of `what`, with no digit lost. Keys may leave some out."""
    if weights is None:
        return default
    where = places(weights, len(default), names, "weights", what)
    if not is_keyed(weights):
        return weights.copy()
    full = default.astype(object)
    full[where] = entries(weights)
    return full


def places(values: Any, size: int, names: Names, setting: str, what: str) -> Array:
    """The position that each entry of a sequence, a dict or a Series stands for."""
    count = list(range(len(values)))
    keys = list(values.keys()) if is_keyed(values) else count
    known = list(range(size) if names is None else names)
    # A Series that was given no index is a sequence, unless 0, 1, … are names.
    named = is_keyed(values) and set(keys) <= set(known)
    if keys == known or (keys == count and not (named and len(keys) == size)):
        if len(keys) == size:
            return np.arange(size)
        if not isinstance(values, Mapping):
            noun = "weights" if setting == "weights" else "labels"
            raise ValueError(f"There are {len(keys)} {noun} for {size} {what}.")
    for key, _ in (Counter(keys) - Counter(set(keys))).items():
        raise ValueError(f"{setting} has the key {key!r} twice. Keep one.")
    return _look_up(keys, size, names, setting, what)


def columns(values: Any, p: int, names: Names, setting: str) -> Array:
    """The indices of columns that are listed by index or by name."""
    listed = np.asarray(values)
    if listed.dtype.kind not in "iu":
        if listed.dtype.kind in "bf" and listed.size:
            raise ValueError(
                f"{setting} must list column indices or names, but holds "
                f"{reprlib.repr(values)}."
            )
        return _look_up(entries(values), p, names, setting, "features")
    for index in listed[(listed < 0) | (listed >= p)][:1]:
        raise ValueError(
            f"{setting} names column {index}, but the columns are 0 to {p - 1}."
        )
    return listed.astype(int)


def _look_up(
    keys: list[Any], size: int, names: Names, setting: str, what: str
) -> Array:
    known = list(range(size) if names is None else names)
    counts, position = Counter(known), {name: j for j, name in enumerate(known)}
    for key in keys:
        if counts[key] != 1:
            fact = (
                f"the {what} have no names"
                if names is None
                else f"{counts[key] or 'none'} of the {what} have that name"
            )
            raise ValueError(
                f"{setting} names {key!r}, but {fact}. Use the names of a data frame's "
                f"columns or of the groups, or give {setting} by position."
            )
    return np.array([position[key] for key in keys], dtype=int)
