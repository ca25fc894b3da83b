"""Accelerated proximal gradient on a working set, for a penalty that has a prox."""

from collections.abc import Callable, Iterator

import numpy as np

from .._data.sample import Sample
from .._types import Array
from .working_set import largest

_TOLERANCE = 1e-12


def proximal_path(
    data: Sample, prox: Callable[[Array, float], Array], alphas: Array
) -> Iterator[Array]:
    """Coefficients of shape (p, d) at descending alphas."""

    def shrink(v: Array, step: float) -> Array:
        try:
            moved = np.asarray(prox(v.reshape(data.coef_shape), step), dtype=float)
        except NotImplementedError as error:
            raise ArithmeticError(error) from error
        if moved.size != v.size or not np.isfinite(moved).all():
            raise ArithmeticError("the prox returned NaN, or the wrong shape")
        return moved.reshape(v.shape)

    coef, gradient = np.zeros_like(data.correlations), data.correlations
    target = data.Y * data.design.root[:, None]
    rate = 1 / (data.deviations.max() or 1) ** 2
    size = np.abs(gradient).max()
    for alpha in alphas:
        for sweep in range(40):
            moves = shrink(coef + rate * gradient, rate * alpha) - coef
            if np.abs(moves).max() <= 10 * _TOLERANCE * rate * size:
                break
            chosen = np.count_nonzero(coef, axis=1) > 0
            lengths = np.linalg.norm(moves, axis=1) * ~chosen
            chosen[largest(lengths, max(32, chosen.sum()))] = True
            rows = (
                np.flatnonzero(chosen) if chosen.mean() < 0.5 else np.arange(len(coef))
            )
            A = data.design.columns(rows)
            coef = _descend(
                A, target, rows, coef, gradient, shrink, alpha, size, 30 * (sweep + 1)
            )
            gradient = data.design.tdot(target - A @ coef[rows])
        yield coef


def _descend(
    A: Array,
    target: Array,
    rows: Array,
    coef: Array,
    gradient: Array,
    shrink: Callable[[Array, float], Array],
    alpha: float,
    size: float,
    count: int,
) -> Array:
    """Up to `count` steps on some rows.

    The others stay at zero, but the prox sees their gradient, as a penalty may
    couple them to the rest.
    """
    gram = A.T @ A if len(rows) < len(A) else A @ A.T
    rate = 1 / (np.linalg.eigvalsh(gram)[-1] or 1)
    frozen, pull = rate * gradient, A.T @ target
    x = ahead = coef[rows]
    speed = 0
    for _ in range(count):
        push = gram @ ahead if len(rows) < len(A) else A.T @ (A @ ahead)
        v = frozen.copy()
        v[rows] = ahead + rate * (pull - push)
        last, x = x, shrink(v, rate * alpha)[rows]
        if np.abs(x - ahead).max() <= _TOLERANCE * rate * size:
            break
        speed = 0 if np.vdot(ahead - x, x - last) > 0 else speed + 1
        ahead = x + speed / (speed + 3) * (x - last)
    coef = np.zeros_like(coef)
    coef[rows] = x
    return coef
