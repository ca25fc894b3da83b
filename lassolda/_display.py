"""One table layout for terminals and notebooks."""

from collections.abc import Iterable, Sequence
from html import escape

from ._types import Array

_SHOWN_ROWS = 10


class Displayed:
    """Gives a class both reprs from its `_headline` and `_table`."""

    def _headline(self) -> str:
        raise NotImplementedError

    def _table(self) -> Sequence[Sequence[str]]:
        """A header and its rows."""
        return []

    def __repr__(self) -> str:
        table = self._table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(["", *map(str.ljust, row, widths)]) for row in table]
        return "\n".join([self._headline(), *map(str.rstrip, lines)])

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr>{''.join(_tagged('td' if i else 'th', cell) for cell in row)}</tr>"
            for i, row in enumerate(self._table())
        )
        # The classes keep MathJax from reading $ in a name as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"{_tagged('p', self._headline())}<table>{rows}</table></div>"
        )


def _tagged(tag: str, text: str) -> str:
    return f'<{tag} style="text-align: left">{escape(text)}</{tag}>'


def short_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], count: int
) -> list[Sequence[str]]:
    """The header, the first few of `count` rows, and how many are left out."""
    table = [header, *(row for _, row in zip(range(_SHOWN_ROWS), rows, strict=False))]
    if count > _SHOWN_ROWS:
        table.append([f"… {count - _SHOWN_ROWS} more", *[""] * (len(header) - 1)])
    return table if count else []


def feature_label(names: Array | None, column: int) -> str:
    """A column's name as typed, or x0, x1, … where there are no names."""
    return f"x{column}" if names is None else str(names[column])
