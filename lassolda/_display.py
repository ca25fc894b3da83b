"""One table layout for terminals and notebooks."""

import re
from collections.abc import Iterable, Sequence
from html import escape
from itertools import islice

import numpy as np

from ._types import Array

_SHOWN_ROWS = 10
# A number, split where its whole part ends.
_NUMBER = re.compile(r" *([-+]?(?:\d+|inf|nan))((?:\.\d*)?(?:e[-+]\d+)?%?)")
_NO_VALUE = re.compile(r"|–|….*")


class Displayed:
    """Gives a class both reprs from its `_headline` and `_table`."""

    def _headline(self) -> str:
        raise NotImplementedError

    def _table(self) -> Sequence[Sequence[str]]:
        """A header and its rows. Columns of numbers are aligned on the point."""
        return []

    def _rows(self) -> list[tuple[str, ...]]:
        columns = map(_aligned, zip(*self._table(), strict=True))
        return list(zip(*columns, strict=True))

    def __repr__(self) -> str:
        lines = ["  ".join(["", *row]).rstrip() for row in self._rows()]
        return "\n".join([self._headline(), *lines])

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr>{''.join(_cell('td' if i else 'th', text) for text in row)}</tr>"
            for i, row in enumerate(self._rows())
        )
        # The classes keep MathJax from reading $ in a name as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f'<p style="white-space: pre-line">{escape(self._headline())}</p>'
            f'<table style="font-family: monospace">{rows}</table></div>'
        )


def _cell(tag: str, text: str) -> str:
    style = "text-align: left; white-space: pre-wrap"
    return f'<{tag} style="{style}">{escape(text.rstrip())}</{tag}>'


def _aligned(column: Sequence[str]) -> list[str]:
    """A header and its cells at one width: text to the left, numbers on the point."""
    header, *cells = column
    numbers = {i: _NUMBER.fullmatch(cell) for i, cell in enumerate(cells)}
    parts = {i: number.groups() for i, number in numbers.items() if number}
    others = (cell for i, cell in enumerate(cells) if i not in parts)
    justify = str.ljust
    if parts and all(map(_NO_VALUE.fullmatch, others)):
        justify, after = str.rjust, max(len(rest) for _, rest in parts.values())
        for i, (whole, rest) in parts.items():
            cells[i] = whole + rest.ljust(after)
    width = max(map(len, [header, *cells]))
    return [justify(cell, width) for cell in [header, *cells]]


def short_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], count: int
) -> list[Sequence[str]]:
    """The header, the first few of `count` rows, and how many are left out."""
    table = [header, *islice(rows, _SHOWN_ROWS)]
    if count > _SHOWN_ROWS:
        table.append([f"… {count - _SHOWN_ROWS} more", *[""] * (len(header) - 1)])
    return table if count else []


def coef_header(coef: Array, classes: Array | None) -> list[str]:
    """A label for each column of coefficients of shape (p,) or (p, K − 1).

    Column k contrasts class k + 1 with the classes before it.
    """
    if coef.ndim == 1:
        return ["coef"]
    names = range(coef.shape[1] + 1) if classes is None else classes
    first, second, *later = (f"class {k}" if classes is None else k for k in names)
    return [f"{second} vs {first}", *(f"{name} vs earlier" for name in later)]


def coef_cells(row: Array) -> list[str]:
    """One feature's coefficients, a cell for each label of `coef_header`."""
    return [f"{float(value):.6g}" for value in np.ravel(row)]


def coef_table(
    coef: Array, support: Array, names: Array | None, classes: Array | None
) -> list[Sequence[str]]:
    """The coefficients of the features in `support`, largest in norm first."""
    norms = np.linalg.norm(coef.reshape(len(coef), -1)[support], axis=1)
    largest_first = support[np.argsort(-norms, kind="stable")]
    rows = ([feature_label(names, j), *coef_cells(coef[j])] for j in largest_first)
    return short_table(["feature", *coef_header(coef, classes)], rows, len(support))


def feature_label(names: Array | None, column: int) -> str:
    """A column's name as typed, or x0, x1, … where there are no names."""
    return f"x{column}" if names is None else str(names[column])
