"""The simplex method on the Dantzig problem and its dual, which have one form.

    min Σⱼ wⱼ|βⱼ|   subject to |δ − Sβ| ≤ α
    max δᵀu − α‖u‖₁ subject to |Su| ≤ w

Each variable is non-zero only where the other's constraint is tight, and has that
constraint's sign. A basis is a set of tight constraints on each side, equal in
number, on which S is invertible.
"""

import numpy as np
from flint import fmpq, nmod_mat

from .._data.rational import to_array, to_float, to_matrix
from .._limits import limits
from .._types import Array
from .bounds import Bounds
from .gram import ZERO, Gram, Products, Signs, Sparse, moved, sign, vector

_PRIME = 2**61 - 1


class Side:
    """One of the two programs: |offset + sense·Sx| ≤ bounds.

    Attributes
    ----------
    tight : dict
        The sign of each constraint in the basis.
    x : dict
        The vertex, and `values` its constrained vector, as of the last `locate`.
    """

    def __init__(
        self, gram: Gram, offset: Products, sense: int, bounds: Bounds
    ) -> None:
        self.gram, self.offset, self.sense, self.bounds = gram, offset, sense, bounds
        self.tight: Signs = {}
        self.place({})

    def place(self, x: Sparse) -> None:
        """Go to x."""
        self.x, self.values = x, self.offset - self.gram.times(x) * -self.sense

    def locate(self, other: "Side") -> None:
        """Go to the vertex of the basis."""
        rows = list(self.tight)
        b = self.bounds.at(rows) * vector(self.tight.values()) - self.offset.at(rows)
        self.place(self.gram.solve(rows, list(other.tight), b * self.sense))


def improve(mover: Side, pricer: Side) -> Sparse | None:
    """Pivot from a feasible vertex of `mover` until `pricer` is feasible too.

    Returns None then, or else a ray along which `mover` gains without end.

    It cannot cycle. A step of positive length gains, and after one of length zero
    the choices follow Bland's rule of the least index until there is a gain again.
    """
    pricer.tight |= {i: sign(value) for i, value in mover.x.items()}
    stalled, pivots = False, 0
    while True:
        pricer.locate(mover)
        entering = _entering(mover, pricer, stalled)
        if entering is None:
            return None
        pivots += 1
        limits.check("pivots", pivots, "This exact Dantzig solution", "Use exact=False")
        direction = _edge(mover, pricer, *entering)
        zeros = {
            i: -mover.x.get(i, ZERO) / d
            for i, d in direction.items()
            if sign(d) != pricer.tight[i] and not pricer.bounds.zero[i]
        }
        slopes = mover.gram.times(direction) * mover.sense
        step = min(zeros.values(), default=None)
        step, hits = mover.bounds.first_hit(mover.values, slopes, mover.tight, step)
        if step is None:
            # A released constraint would meet its other bound, so a row has entered.
            del pricer.tight[entering[0]]
            return direction
        if leaving := [i for i in zeros if zeros[i] == step]:
            del pricer.tight[min(leaving)]
        else:
            mover.tight[min(hits)] = hits[min(hits)]
        stalled = step == 0
        if not stalled:
            mover.place(moved(mover.x, step, direction))


def _entering(mover: Side, pricer: Side, first: bool) -> tuple[int, bool] | None:
    """A breached constraint of `pricer` (True), or an entry of wrong sign (False)."""
    i = pricer.bounds.breach(pricer.values, pricer.tight, first)
    if i is not None and first:
        return i, True
    wrong = [
        j
        for j, value in pricer.x.items()
        if sign(value) != mover.tight[j] and not mover.bounds.zero[j]
    ]
    if wrong and first:
        return min(wrong), False
    if wrong:
        deviations = mover.gram.data.sample.deviations
        sizes = [abs(to_float(pricer.x[j])) * float(deviations[j]) for j in wrong]
        return wrong[np.argmax(sizes)], False
    return None if i is None else (i, True)


def _edge(mover: Side, pricer: Side, index: int, breached: bool) -> Sparse:
    """Open the basis at the entering index. Returns the direction that this frees."""
    rows, columns = list(mover.tight), list(pricer.tight)
    if not breached:
        side = mover.tight.pop(index) * mover.sense
        b = vector(-side * (j == index) for j in rows)
        return mover.gram.solve(rows, columns, b)
    side = pricer.tight[index] = sign(pricer.values.at([index])[0])
    block, r, c = mover.gram.block(rows, [index])
    b = block[:, 0] * r * (-side * c[0])
    return mover.gram.solve(rows, columns, b) | {index: fmpq(side)}


def invertible_part(gram: Gram, rows: Signs, columns: Signs) -> tuple[Signs, Signs]:
    """The earliest rows and columns on which S is invertible, as many as can be.

    The rank is taken modulo a prime, which is quick and can only fall short.
    """
    block = gram.block(list(rows), list(columns))[0]
    integers = to_array(to_matrix(block).numer_denom()[0])
    kept_rows = _leading_columns(integers.T)
    kept_columns = _leading_columns(integers[kept_rows])
    return (
        dict(list(rows.items())[i] for i in kept_rows),
        dict(list(columns.items())[j] for j in kept_columns),
    )


def _leading_columns(A: Array) -> list[int]:
    echelon, rank = nmod_mat(*A.shape, A.ravel().tolist(), _PRIME).rref()
    return [int(np.argmax(row != 0)) for row in to_array(echelon)[:rank]]
