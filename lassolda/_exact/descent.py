"""ℓ1-penalised quadratics on all p features, one small signed set at a time."""

import numpy as np

from .._data.rational import to_fmpq
from .._types import Array
from .bounds import Bounds
from .gram import ZERO, Gram, Signs, Sparse, sign, vector
from .quadratic import has_ray, minimise


def starting_point(gram: Gram, costs: Bounds, guess: Array | None) -> Sparse:
    """The largest usable entries of a float guess, no more than can be independent."""
    if guess is None:
        return {}
    used = np.flatnonzero((guess != 0) & np.isfinite(guess) & costs.finite)
    with np.errstate(all="ignore"):
        sizes = np.abs(guess[used]) * gram.data.sample.deviations[used]
    used = used[np.argsort(-sizes, kind="stable")[: gram.most_rank]]
    return {j: to_fmpq(guess[j]) for j in used.tolist()}


def signs_of(x: Sparse) -> Signs:
    """The sign of each entry."""
    return {j: sign(value) for j, value in x.items()}


def minimise_on(
    gram: Gram,
    signs: Signs,
    free: Array,
    b: Array,
    x: Sparse,
    active: int,
    delta: Array | None = None,
) -> Sparse:
    """Minimise xᵀSx/2 − bᵀx over the columns in `signs`, which bind unless `free`.

    It starts from x, with the first `active` columns in use. A `delta` adds the
    constraint δᵀx = 2, which x must satisfy.
    """
    columns = list(signs)
    H, units = _signed_block(gram, signs)
    b, start = b / units, vector(x.get(j, ZERO) for j in columns) * units
    used = list(range(active))
    if delta is not None:
        e = delta[None] / units
        H = np.block([[H, e.T], [e, np.full((1, 1), ZERO)]])
        b, start = np.append(b, 2), np.append(start, ZERO)
        free, used = np.append(free, True), [*used, len(columns)]
    found = minimise(H, b, free, start, used, gram.budget)
    assert found is not None, "a sum of squares is bounded below"
    values = zip(columns, found[: len(columns)] / units, strict=True)
    return {j: value for j, value in values if value}


def is_unique(gram: Gram, costs: Bounds, tight: Signs, x: Sparse) -> bool:
    """Whether an optimum x on independent columns is the only one.

    All optima have the same fit and so the same gradient. They differ by a d with
    Sd = 0, on columns that are `tight` or cost nothing. Where x is zero at a positive
    cost, d must have the gradient's sign.
    """
    if gram.ridge:
        return True
    if np.count_nonzero(costs.zero) > gram.most_rank:
        return False
    signs = tight | dict.fromkeys(np.flatnonzero(costs.zero).tolist(), 1)
    if len(signs) == len(x):
        return True
    free = np.array([j in x or costs.zero[j] for j in signs])
    return not has_ray(_signed_block(gram, signs)[0], free, gram.budget)


def _signed_block(gram: Gram, signs: Signs) -> tuple[Array, Array]:
    """H and signed units with S = diag(units) · H · diag(units) on the columns."""
    H, units, _ = gram.block(list(signs), list(signs))
    flips = vector(signs.values())
    return H * np.outer(flips, flips), units * flips
