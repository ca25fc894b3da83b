"""Branch and bound over subsets, which rules out all but a few in floats.

A node holds some chosen features and some open ones. No subset below it has a larger
Δ² than all of those together. So the node absorbs open features, least gain first,
for as long as Δ² stays under the bar. A subset that reaches the bar must hold one of
the features that are left, and the node branches on those alone.

That bound is weak where many features are about as good as each other. There another
serves: r features gain at most the sum of their numerators over the least eigenvalue
of Σ, since conditioning never lowers that eigenvalue.

Every Δ² comes from one Cholesky factorisation of Σ − ηI. With η from `Scaled.ridge`
it is an upper bound on the true value, or else a pivot is not positive. The tree
decides nothing about a subset that reaches the bar or has such a pivot: it hands the
subset to its caller.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._data.jit import kernel
from .._types import Array
from .scaled import Scaled

# The kernel pauses after so many multiplications, so that Python can see Ctrl-C.
_PAUSE = 2**27


class _State(NamedTuple):
    """Row d of each array describes the node that has d chosen features.

    The last row serves a node while it absorbs features.
    """

    variances: Array  # (size + 1, p), given the chosen
    differences: Array  # (size + 1, K − 1, p)
    values: Array  # (size + 1,): Δ² on the chosen
    open: Array  # (size + 1, p)
    queues: Array  # (size + 1, p): the features yet to branch on, last first
    lengths: Array  # (size + 1,): how much of each queue is left
    chosen: Array  # (size,)
    factor: Array  # (most, p): the rows of the Cholesky factor
    numerators: Array  # (p,): scratch
    eigenvalue: float  # a bound under those of Σ − ηI, or 0


class Tree:
    """The subsets of one size among the `usable` features.

    Attributes
    ----------
    bar : float
        The Δ² that a subset must be able to reach. It may be raised at any time.
    """

    def __init__(
        self, moments: Scaled, size: int, most: int, usable: Array, bar: float
    ) -> None:
        """A bound is taken on at `most` so many features."""
        (width, p), levels = moments.differences.shape, size + 1
        self.bar, self._moments, self._most, self._depth = bar, moments, most, 0
        self._state = state = _State(
            np.zeros((levels, p)),
            np.zeros((levels, width, p)),
            np.zeros(levels),
            np.zeros((levels, p), dtype=bool),
            np.zeros((levels, p), dtype=np.intp),
            np.zeros(levels, dtype=np.intp),
            np.zeros(size, dtype=np.intp),
            np.zeros((most, p)),
            np.zeros(p),
            0.0,
        )
        state.variances[0] = moments.variances - moments.ridge(most)
        state.differences[0], state.open[0] = moments.differences, usable

    def walk(self, rows: Array, first: int) -> Iterator[tuple[list[int], float]]:
        """Yield each subset in doubt, or [] at a pause, with the work that it took.

        `rows` is Σ from row `first` on. For pairs it may be a few rows, and then the
        walk covers the pairs that begin there.
        """
        state, usable = self._state, self._state.open[0]
        if len(state.chosen) > 2 and usable.sum() <= self._most:
            least = np.linalg.eigvalsh(rows[np.ix_(usable, usable)])[0]
            least -= 3 * self._moments.ridge(self._most)
            state = self._state = state._replace(eigenvalue=max(float(least), 0.0))
        self._depth, work = 0, _plan(state, rows, 0, 0, self._lowered())
        if len(rows) < rows.shape[1]:
            state.lengths[0] = len(rows)
            state.queues[0, : len(rows)] = first + np.arange(len(rows))[::-1]
        yield [], work
        while self._depth >= 0:
            self._depth, doubtful, work = _advance(
                state, rows, first, self._depth, self._lowered()
            )
            yield state.chosen[: self._depth].tolist() if doubtful else [], work

    def prune(self) -> None:
        """Pass over all that hold the subset that was just yielded."""
        self._state.lengths[self._depth] = 0

    def close(self, feature: int) -> None:
        """Pass over all subsets that hold this feature."""
        self._state.open[:, feature] = False

    def _lowered(self) -> float:
        return self._moments.lowered(self.bar, self._most)


# Plain loops compile in a fraction of the time that array expressions take, and
# unsigned bounds let them vectorise.
@kernel
def _advance(
    s: _State, rows: Array, first: int, depth: int, bar: float
) -> tuple[int, bool, float]:
    """Go depth first to the next subset in doubt. Returns its size and the work."""
    size, p, work = len(s.chosen), np.uintp(rows.shape[1]), 0.0
    while depth >= 0 and work < _PAUSE:
        if not s.lengths[depth]:
            depth -= 1
            continue
        s.lengths[depth] -= 1
        j = s.queues[depth, s.lengths[depth]]
        if not s.open[depth, j]:
            continue
        s.open[depth, j], s.chosen[depth] = False, j
        if depth == size - 1:
            _square_differences(s, depth, j, j + 1)
            if _may_reach(
                s.numerators[j], s.variances[depth, j], bar - s.values[depth]
            ):
                return size, True, work
            continue
        # The last two features are taken in order, so earlier columns are closed.
        start = j + 1 if depth == size - 2 else 0
        for c in range(np.uintp(start), p):
            s.open[depth + 1, c] = s.open[depth, c]
        work += _condition(s, rows[j - first], depth, depth, depth + 1, j, start)
        depth += 1
        work += _plan(s, rows, depth, start, bar)
        if not s.variances[depth - 1, j] > 0:
            return depth, True, work
    return depth, False, work


@kernel
def _condition(
    s: _State, row: Array, level: int, source: int, target: int, j: int, start: int
) -> float:
    """Add feature j as row `level` of the factor, on the columns from `start`.

    A pivot that is not positive leaves NaN, which no later test takes for small.
    """
    first, last = np.uintp(start), np.uintp(len(row))
    pivot = s.variances[source, j]
    scale = 1 / np.sqrt(pivot) if pivot > 0 else np.nan
    new = s.factor[level]
    for c in range(first, last):
        new[c] = row[c] * scale
    for earlier in range(level):
        old, weight = s.factor[earlier], s.factor[earlier, j] * scale
        for c in range(first, last):
            new[c] -= weight * old[c]
    for c in range(first, last):
        s.variances[target, c] = s.variances[source, c] - new[c] * new[c]
    s.values[target] = s.values[source]
    for d in range(s.differences.shape[1]):
        own = s.differences[source, d, j] * scale
        s.values[target] += own * own
        for c in range(first, last):
            s.differences[target, d, c] = s.differences[source, d, c] - own * new[c]
    return (len(row) - start + 32.0) * (level + 3 + 2 * s.differences.shape[1])


@kernel
def _plan(s: _State, rows: Array, depth: int, start: int, bar: float) -> float:
    """Queue the features that a node must branch on. Returns the work."""
    wanted, p, count = len(s.chosen) - depth, rows.shape[1], 0
    needed, queue, s.lengths[depth] = s.open[depth], s.queues[depth], 0
    if wanted == 1:
        _square_differences(s, depth, start, p)
        room = bar - s.values[depth]
        for c in range(np.uintp(start), np.uintp(p)):
            count += needed[c] & _may_reach(
                s.numerators[c], s.variances[depth, c], room
            )
    else:
        for c in range(start, p):
            count += needed[c]
    if count < wanted:
        return 0.0
    work = 0.0
    if wanted > 1 and s.eigenvalue > 0:
        work += wanted * p
        most = _largest_numerators(s, depth, start, wanted) / s.eigenvalue
        if s.values[depth] + most < bar:
            return work
    if wanted > 2:
        needed = s.open[-1]
        work += _absorb(s, rows, depth, start, bar)
    for c in range(p - 1, start - 1, -1):
        if needed[c]:
            place = s.lengths[depth]
            # The feature that the absorbed ones lack the most goes first.
            while (
                wanted > 2
                and place
                and s.numerators[queue[place - 1]] > s.numerators[c]
            ):
                queue[place] = queue[place - 1]
                place -= 1
            queue[place] = c
            s.lengths[depth] += 1
    return work


@kernel
def _absorb(s: _State, rows: Array, depth: int, start: int, bar: float) -> float:
    """Absorb open features while they all together stay under the bar.

    Those that are left stay open in the last row, with their gains in `numerators`.
    """
    work, p, source, spare = 0.0, rows.shape[1], depth, len(s.chosen)
    for c in range(start, p):
        s.open[spare, c] = s.open[depth, c]
    for level in range(depth, len(s.factor) + 1):
        _square_differences(s, source, start, p)
        for c in range(np.uintp(start), np.uintp(p)):
            variance = s.variances[source, c]
            s.numerators[c] = s.numerators[c] / variance if variance > 0 else np.inf
        least, j = bar - s.values[source], -1
        for c in range(start, p):
            if s.open[spare, c] and s.numerators[c] < least:
                least, j = s.numerators[c], c
        if j < 0 or level == len(s.factor):
            break
        s.open[spare, j] = False
        work += _condition(s, rows[j], level, source, spare, j, start)
        source = spare
    return work


@kernel
def _largest_numerators(s: _State, depth: int, start: int, count: int) -> float:
    """The sum of so many of the largest numerators of open features."""
    p, total = len(s.numerators), 0.0
    _square_differences(s, depth, start, p)
    for _ in range(count):
        largest, j = 0.0, start
        for c in range(start, p):
            if s.open[depth, c] and s.numerators[c] > largest:
                largest, j = s.numerators[c], c
        total, s.numerators[j] = total + largest, 0.0
    return total


@kernel
def _square_differences(s: _State, depth: int, start: int, stop: int) -> None:
    """Leave the numerators of these features' gains in `numerators`."""
    first, last = np.uintp(start), np.uintp(stop)
    for c in range(first, last):
        s.numerators[c] = s.differences[depth, 0, c] * s.differences[depth, 0, c]
    for d in range(1, s.differences.shape[1]):
        for c in range(first, last):
            s.numerators[c] += s.differences[depth, d, c] * s.differences[depth, d, c]


@kernel
def _may_reach(numerator: float, variance: float, room: float) -> bool:
    """Whether a gain may fill the room under the bar, or its pivot is not positive."""
    return not numerator < (room if room > 0 else 0.0) * variance
