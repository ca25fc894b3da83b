"""Hypothesis strategies for small problems that are full of special cases.

The entries are small integers, so ties are common and exact answers are cheap.
"""

from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

from .._data.sample import Sample
from .._types import Array

__all__ = ["alphas", "datasets", "full_rank_datasets", "problems", "units"]

_COLUMNS = ["fresh"] * 8 + ["copy", "negated", "sum", "shuffled", "constant", "label"]


@st.composite
def datasets(
    draw: st.DrawFn, max_rows: int = 10, max_features: int = 8, classes: int = 2
) -> tuple[Array, Array]:
    """(X, y): X holds whole floats, and y is ±1, or 0 to K − 1 for more classes.

    They reach p > n, unbalanced classes, repeated rows, and columns that are tied,
    duplicated, dependent, constant, or constant within classes.
    """
    codes = draw(_codes(classes, classes + 1, max_rows))
    n, bound = len(codes), draw(st.sampled_from([1, 3, 9]))
    columns = [draw(_column(n, bound))]
    for _ in range(draw(st.integers(0, max_features - 1))):
        earlier = st.sampled_from(columns)
        match draw(st.sampled_from(_COLUMNS)):
            case "fresh":
                column = draw(_column(n, bound))
            case "copy":
                column = draw(earlier)
            case "negated":
                column = -draw(earlier)
            case "sum":
                column = draw(earlier) + draw(earlier)
            case "shuffled":  # within each class, so its means and variance are tied
                column = draw(earlier).copy()
                for k in range(classes):
                    column[codes == k] = np.roll(column[codes == k], 1)
            case "constant":
                column = np.full(n, draw(st.integers(-bound, bound)))
            case _:
                column = draw(_column(classes, bound))[codes]
        columns = [*columns, column]
    X = np.column_stack(draw(st.permutations(columns))).astype(float)
    for row in draw(st.lists(st.integers(0, n - 1), max_size=1)):
        X[row] = X[np.argmax(codes == codes[row])]
    return X, 2 * codes - 1 if classes == 2 else codes


@st.composite
def full_rank_datasets(
    draw: st.DrawFn, max_rows: int = 12, max_features: int = 4
) -> tuple[Array, Array]:
    """(X, y) like `datasets`, with two classes and an invertible Σ."""
    p = draw(st.integers(1, min(max_features, max_rows - 2)))
    codes = draw(_codes(2, p + 2, max_rows))
    X = np.column_stack([draw(_column(len(codes), 4)) for _ in range(p)])
    # The differences of p rows from the first of their class are made diagonally
    # dominant, and so independent.
    firsts = np.array([codes.argmin(), codes.argmax()])
    rows = np.delete(np.arange(len(codes)), firsts)[:p]
    differences = X[rows] - X[firsts[codes[rows]]]
    X[rows, range(p)] += np.abs(differences).sum(axis=1) + 1 - differences.diagonal()
    return X.astype(float), 2 * codes - 1


def alphas(alpha_max: float | Fraction) -> st.SearchStrategy[float | Fraction]:
    """Positive multiples of α_max/16, up to a little above α_max, in its type."""
    return st.integers(1, 17).map(lambda k: (alpha_max or 1) * Fraction(k, 16))


@st.composite
def problems(
    draw: st.DrawFn, problem: str = "lasso", max_rows: int = 10, max_features: int = 8
) -> tuple[Array, Array, float]:
    """Arguments for a solver: (X, y, alpha), or (X, y, steps) for "greedy".

    A "dantzig" problem may be infeasible.
    """
    if problem not in ("lasso", "dantzig", "greedy"):
        raise ValueError(
            f"problem must be 'lasso', 'dantzig' or 'greedy', but is {problem!r}."
        )
    X, y = draw(datasets(max_rows, max_features))
    if problem == "greedy":
        return X, y, draw(st.integers(1, X.shape[1]))
    data = Sample(X, y)
    top = np.abs(data.correlations if problem == "lasso" else data.delta).max()
    return X, y, float(draw(alphas(float(top))))


def units(features: int) -> st.SearchStrategy[Array]:
    """Factors of shape (p,), from ±2⁻²⁷ to ±2²⁷, that rescale without rounding."""
    unit = st.builds(np.ldexp, st.sampled_from([1.0, -1.0]), st.integers(-27, 27))
    return st.lists(unit, min_size=features, max_size=features).map(np.array)


def _column(size: int, bound: int) -> st.SearchStrategy[Array]:
    entries = st.integers(-bound, bound)
    return st.lists(entries, min_size=size, max_size=size).map(np.array)


@st.composite
def _codes(draw: st.DrawFn, classes: int, least: int, most: int) -> Array:
    """Each class at least once, in any order and any proportions."""
    extra = draw(st.integers(least - classes, most - classes))
    others = st.lists(st.integers(0, classes - 1), min_size=extra, max_size=extra)
    return np.array(draw(st.permutations([*range(classes), *draw(others)])))
