"""Reads users' arrays, frames, labels and numbers, and refuses bad ones by name.

Some messages hold phrases that scikit-learn's estimator checks look for.
"""

import math
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse

from .._types import Array, Matrix

_NUMBERS = (Real, Decimal, np.bool_)
_WHOLE_IN_FLOAT = 2**53


def column_names(X: Any) -> Array | None:
    """The column names of a data frame, as given."""
    if not hasattr(X, "columns") or callable(X.columns):
        return None
    return np.fromiter(X.columns, dtype=object, count=len(X.columns))


def read_names(names: Any, p: int) -> Array | None:
    """A name for each of p features, or None."""
    if names is None:
        return None
    if len(names) != p:
        raise ValueError(f"There are {len(names)} feature_names for {p} features.")
    return np.fromiter(names, dtype=object, count=p)


def read_columns(features: Any, names: Array | None, p: int, name: str) -> list[int]:
    """Column numbers, from numbers below p or from names that stand for one column."""
    columns = []
    for feature in [features] if isinstance(features, str | Integral) else features:
        if isinstance(feature, str):
            found = [] if names is None else np.flatnonzero(names == feature).tolist()
            if len(found) != 1:
                raise ValueError(
                    f"{len(found)} columns are named {feature!r}. Give its number."
                )
            feature = found[0]
        if read_count(feature, f"Each of {name}", 0) >= p:
            raise ValueError(f"{name} must be below p = {p}, but holds {feature}.")
        columns.append(int(feature))
    return columns


def index_of(values: Any) -> Any:
    """The row labels of a pandas object, or None."""
    return values.index if hasattr(values, "iloc") else None


def is_reordered(labels: Any, others: Any) -> bool:
    """Whether two sequences, or None, hold the same labels in different orders."""
    if labels is None or others is None:
        return False
    if hasattr(labels, "equals") and labels.equals(others):
        return False
    return list(labels) != list(others) and set(labels) == set(others)


def require_same_order(X: Any, values: Any, name: str, frame: str = "X") -> None:
    """Refuse values for the rows of X, if their index orders those rows otherwise.

    pandas would match them by label and NumPy by position, so either may be meant.
    """
    if is_reordered(index_of(X), index_of(values)):
        raise ValueError(
            f"The index of {name} holds the row labels of {frame} in another order. "
            f"Pass {name}.loc[{frame}.index] to match them by label, or "
            f"{name}.to_numpy() to match them by position."
        )


def name_column(names: Array | None, column: int) -> str:
    """How an error message refers to a column."""
    return f"column {column}" + ("" if names is None else f" ({names[column]!r})")


def read_matrix(X: Any) -> tuple[Matrix, Matrix]:
    """X with no digit lost, and X in float64. Both are X itself where they can be."""
    given = X if sparse.issparse(X) else _lossless_array(X, "X")
    if given.ndim != 2:
        raise ValueError(
            f"X must have 2 dimensions (samples by features), but has shape "
            f"{given.shape}. Reshape your data: X.reshape(-1, 1) for one feature, "
            "X.reshape(1, -1) for one sample."
        )
    for size, what in zip(given.shape, ["sample", "feature"], strict=True):
        if size == 0:
            raise ValueError(
                f"X has 0 {what}(s) (shape={given.shape}) while a minimum of 1 is "
                "required."
            )
    if given.dtype.kind == "c":
        raise ValueError("Complex data not supported: pass X.real or abs(X).")
    if sparse.issparse(given):
        given = sparse.csc_array(given, copy=True)
        given.sum_duplicates()
        return given, given.astype(float, copy=False)
    if given.dtype.kind not in "biuf":
        _require_numbers(given, column_names(X))
    floats = given.astype(float, copy=False)
    if not (floats.flags.c_contiguous or floats.flags.f_contiguous):
        floats = floats.copy(order="K")  # BLAS cannot read strided data
    return given, floats


def lossless_copy(given: Matrix, floats: Matrix) -> Matrix:
    """What `read_matrix` read, shared with the caller only if `floats` is."""
    if sparse.issparse(given) or given is floats:
        return given
    if given.dtype.kind in "iu" and given.dtype.itemsize > 4:
        fits = max(floats.max(), -floats.min()) < _WHOLE_IN_FLOAT
    else:
        fits = np.can_cast(given.dtype, float)
    return floats if fits else given.copy()


def require_finite(X: Matrix, column_sums: Array, names: Array | None) -> None:
    """Refuse NaN and infinity, which show in any sums taken down the columns."""
    for column in np.flatnonzero(~np.isfinite(column_sums))[:1]:
        values = X[:, [column]]
        values = values.toarray() if sparse.issparse(values) else values
        where = name_column(names, column)
        for row in np.flatnonzero(~np.isfinite(values))[:1]:
            fault = "NaN" if np.isnan(values[row, 0]) else "infinity"
            raise ValueError(
                f"X holds {fault} in {where}, row {row}. Impute it or drop the row."
            )
        raise ValueError(f"X is too large for float64 in {where}. Rescale it.")


def read_labels(y: Any, shape: tuple[int, int]) -> tuple[Array, Array]:
    """The sorted classes, and each row's index into them."""
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    labels = np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"y should be a 1d array, but has shape {labels.shape}.")
    if len(labels) != shape[0]:
        remedy = "X looks transposed: pass X.T" if len(labels) == shape[1] else ""
        raise ValueError(
            f"X has shape {shape} but y has {len(labels)} labels. "
            f"{remedy or 'Give one label for each row'}."
        )
    for row in _unlabelled_rows(y, labels)[:1]:
        raise ValueError(
            f"y has a missing label (NaN, None or infinity) in row {row}. "
            "Label or drop the row."
        )
    try:
        classes, codes = np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise ValueError("y mixes types of label. Convert them to one.") from error
    if classes.dtype == object:
        plain = np.array(classes.tolist())
        classes = plain if plain.dtype.kind in "biuf" else classes
    if classes.dtype.kind == "f" and len(classes) > 2 and (classes % 1).any():
        raise ValueError("Unknown label type: y is continuous. Pass class labels.")
    return classes, codes


def _unlabelled_rows(y: Any, labels: Array) -> Any:
    if labels.dtype.kind in "biuf":
        return np.flatnonzero(~np.isfinite(labels))
    # NumPy would read a NaN in a list of strings as the class "nan".
    given = np.asarray(y, dtype=object).ravel()
    if set(map(type, given)) == {str}:
        return []
    infinite = math.inf, -math.inf
    return [
        i for i, label in enumerate(given) if _is_missing(label) or label in infinite
    ]


def read_finite(values: Any, name: str) -> Array:
    """A private copy of some finite real numbers, with no digit lost."""
    given = _lossless_array(values, name).copy()
    _require_real(given, name)
    if not np.isfinite(given.astype(float)).all():
        raise ValueError(f"{name} holds NaN or infinity. Pass finite numbers.")
    return given


def _require_real(values: Array, name: str) -> None:
    if values.dtype.kind not in "biuf" and not all(
        isinstance(value, _NUMBERS) for value in values.flat
    ):
        raise ValueError(f"{name} must hold real numbers only, with none missing.")


def read_weights(values: Any, size: int | None, name: str, inf: bool = False) -> Array:
    """A private copy of `size` non-negative numbers, with no digit lost."""
    weights = _lossless_array(values, name).copy()
    if weights.ndim != 1 or size not in (None, len(weights)):
        raise ValueError(
            f"{name} has shape {weights.shape}, but needs shape ({size or 'p'},)."
        )
    _require_real(weights, name)
    floats = weights.astype(float)
    for i in np.flatnonzero(~(floats >= 0) | (np.isinf(floats) & (not inf)))[:1]:
        allowed = "non-negative" if inf else "finite and non-negative"
        raise ValueError(f"{name} must be {allowed}, but entry {i} is {weights[i]}.")
    return weights


def read_priors(priors: Any, n_classes: int, name: str = "priors") -> Array:
    """Positive class probabilities that sum to 1."""
    values = read_weights(priors, n_classes, name).astype(float)
    if not values.all() or not math.isclose(values.sum(), 1, rel_tol=1e-6):
        raise ValueError(f"{name} must be positive and sum to 1, but are {priors}.")
    return values / values.sum()


def read_number(value: Any, name: str, low: float = 0, high: float = math.inf) -> Any:
    """A finite number in [low, high], as given."""
    if isinstance(value, bool) or not isinstance(value, Real | Decimal):
        raise TypeError(f"{name} must be a real number, but is {value!r}.")
    if not (math.isfinite(value) and low <= float(value) <= high):
        bounds = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be finite and {bounds}, but is {value}.")
    return value


def read_count(value: Any, name: str, low: int = 1) -> int:
    """An integer that is at least `low`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, but is {value!r}.")
    return int(read_number(value, name, low))


def read_coef(coef: Any, shape: tuple[int, ...]) -> Array:
    """Finite float64 coefficients of the given shape."""
    values = np.asarray(coef.toarray() if sparse.issparse(coef) else coef, dtype=float)
    if values.squeeze().shape != tuple(size for size in shape if size != 1):
        raise ValueError(f"coef has shape {values.shape}, but needs shape {shape}.")
    if not np.isfinite(values).all():
        raise ValueError("coef holds NaN or infinity. Pass finite coefficients.")
    return values.reshape(shape)


def _lossless_array(values: Any, name: str) -> Array:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} has rows of unequal lengths. Pad them.") from error
    if np.ma.is_masked(values):
        return np.where(np.ma.getmaskarray(values), np.nan, array)
    if isinstance(values, np.ndarray) or not array.size:
        return array
    # NumPy rounds large integers beside floats, and makes text of numbers beside text.
    # Polars does the same to Decimals beside floats.
    decimals = hasattr(values, "iter_rows") and any(
        t.is_decimal() for t in values.dtypes
    )
    if (
        decimals
        or array.dtype.kind in "US"
        or (
            array.dtype.kind == "f"
            and max(array.max(), -array.min()) >= _WHOLE_IN_FLOAT
        )
    ):
        if hasattr(values, "iter_rows"):
            values = list(values.iter_rows())
        elif hasattr(values, "itertuples"):
            values = list(values.itertuples(index=False))
        return np.array(values, dtype=object)
    return array


def _require_numbers(X: Array, names: Array | None) -> None:
    if all(issubclass(kind, _NUMBERS) for kind in set(map(type, X.flat))):
        return
    (row, column), value = next(
        entry for entry in np.ndenumerate(X) if not isinstance(entry[1], _NUMBERS)
    )
    where = f"{name_column(names, column)}, row {row}"
    if _is_missing(value):
        raise ValueError(
            f"X holds a missing value (NaN) in {where}. Impute it or drop the row."
        )
    if isinstance(value, str | bytes):
        raise ValueError(
            f"X holds the text {str(value)!r} in {where}. Encode or drop the column."
        )
    raise TypeError(
        f"X holds a {type(value).__name__} in {where}: each argument must be neither "
        "a string nor an object, but a real number. Encode or drop the column."
    )


def _is_missing(value: Any) -> bool:
    # pandas.NA answers a comparison with itself by NA, and NaN by False.
    equal = value == value
    return value is None or (equal is not True and equal is not np.True_)
