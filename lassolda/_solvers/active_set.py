"""The homotopy's steps on a Gram matrix.

A coefficient is either free, with a sign and a place in the Cholesky factor, or held
at zero or at a bound. Each step heads for the optimum over the free ones, and stops
where one of them must be held or a held one must be freed.
"""

from typing import NamedTuple

import numpy as np
from numba import uintp

from .._data.jit import kernel
from .._types import Array
from . import cholesky
from .kernels import NOISE, combine, first_tight, loosen


class Quadratic(NamedTuple):
    """‖t − Aβ‖²/2 on m columns, for lower ≤ β ≤ upper.

    Attributes
    ----------
    gram : ndarray
        Contiguous, with AᵀA in its leading (m, m) corner.
    correlations : ndarray of shape (m,)
    target_norm : float
    lower, upper : ndarray of shape (m,), or (0,) if there are no bounds
    """

    gram: Array
    correlations: Array
    target_norm: float
    lower: Array
    upper: Array


@kernel
def follow(
    fit: Quadratic,
    alphas: Array,
    weights: Array,
    entries: int,
    beta: Array,
    U: Array,
    order: Array,
    k: int,
    block: Array,
) -> tuple[int, int, int, bool]:
    """Fill rows of `block` with solutions, moving β and its factor U along.

    Returns how many, the order of U, the entries left, and whether it only paused.
    """
    gram, m, bounded, work = fit.gram, len(beta), len(fit.lower) > 0, 0
    signs, norms, gradient = np.empty(m), np.empty(m), np.empty(m)
    levels, slack, fall, move = np.empty(m), np.empty(m), np.empty(m), np.empty(m)
    values, rates = (np.empty(m), np.empty(m)) if bounded else (gradient, fall)
    k = _refactor(fit, beta, signs, U, order, k, move)
    support, count = np.empty(m, dtype=np.int64), 0
    for j in range(m):
        support[count], move[count] = j, beta[j]
        count += beta[j] != 0
    combine(gram, support, move, count, fall)
    for j in range(m):
        norms[j], gradient[j] = np.sqrt(gram[j, j]), fit.correlations[j] - fall[j]

    for point in range(len(alphas)):
        for j in range(m):
            levels[j] = alphas[point] * weights[j] if weights[j] < np.inf else np.inf
        if bounded:
            fall.fill(0.0)
            _fold(fit, beta, signs, gradient, fall, levels, values, rates)
        loosen(values, levels, slack)
        for _ in range(100 + 20 * m):
            work += m * k + m
            if work > 1e9:
                return point, k, entries, True
            for i in range(k):
                move[i] = gradient[order[i]] - signs[order[i]] * levels[order[i]]
            cholesky.solve_lower(U, k, move)
            cholesky.solve_upper(U, k, move)
            combine(gram, order, move, k, fall)
            noise = fit.target_norm
            for i in range(k):
                noise += norms[order[i]] * max(abs(beta[order[i]]), abs(move[i]))
            noise *= NOISE

            if bounded:
                _fold(fit, beta, signs, gradient, fall, levels, values, rates)
            step, new = first_tight(values, rates, levels, slack, signs, norms, noise)
            leaving, stop = -1, 0.0
            for i in range(k):
                j = order[i]
                start, end = signs[j] * beta[j], signs[j] * (beta[j] + move[i])
                if end * norms[j] <= noise / 4:
                    reach = start / (start - end) if end < 0 else 1.0
                    if reach <= step:
                        step, leaving, stop = reach, i, 0.0
                elif bounded:
                    cap = _cap(fit, j, signs[j])
                    reach = (cap - start) / (end - start) if start < cap else 0.0
                    if end > cap and reach <= step:
                        step, leaving, stop = reach, i, signs[j] * cap
            for i in range(k):
                beta[order[i]] += step * move[i]
            if leaving < 0 and new >= 0:
                side = beta[new] if beta[new] else gradient[new] - fall[new]
                signs[new] = 1.0 if side > 0 else -1.0
            for j in range(m):
                gradient[j] -= step * fall[j]
                slack[j] *= 1 - step

            if leaving >= 0:
                j, new = order[leaving], -1
            elif new < 0:
                break
            else:
                entries -= 1
                if cholesky.append(U, order, k, gram, new, move):
                    k += 1
                    continue
                leaving, stop = _trade(fit, beta, signs, norms, U, order, k, new, move)
                if leaving < 0:
                    signs[new], levels[new] = 0.0, np.inf
                    continue
                j = order[leaving] if leaving < k else new
            beta[j], signs[j] = stop, 0.0
            excess = abs(gradient[j]) - levels[j]
            if stop:
                excess = levels[j] - np.sign(stop) * gradient[j]
            slack[j] = max(excess, 0.0)
            if j != new:
                cholesky.remove(U, order, k, leaving)
                k -= 1
            if new >= 0 and signs[new]:
                if cholesky.append(U, order, k, gram, new, move):
                    k += 1
                else:
                    beta[new] = signs[new] = 0.0
        for j in range(m):
            block[point, j] = beta[j]
        if entries <= 0:
            return point + 1, k, entries, False
    return len(alphas), k, entries, False


@kernel
def count_entrants(
    fit: Quadratic, alphas: Array, weights: Array, block: Array, idle: Array
) -> Array:
    """For each solution in the block, how many of the `idle` columns would enter."""
    gram, m = fit.gram, block.shape[1]
    counts, norms = np.zeros(len(block), dtype=np.int64), np.empty(m)
    for j in range(m):
        norms[j] = np.sqrt(gram[j, j])
    for point in range(len(block)):
        noise = fit.target_norm
        for j in range(uintp(m)):
            noise += norms[j] * abs(block[point, j])
        for i in idle:
            gradient = fit.correlations[i]
            for j in range(uintp(m)):
                gradient -= gram[i, j] * block[point, j]
            if abs(gradient) > alphas[point] * weights[i] + NOISE * noise * norms[i]:
                counts[point] += _cap(fit, i, gradient) > 0
    return counts


@kernel
def _cap(fit: Quadratic, j: int, sign: float) -> float:
    """The largest size that βⱼ may have with this sign."""
    if not len(fit.lower):
        return np.inf
    return fit.upper[j] if sign > 0 else -fit.lower[j]


@kernel
def _fold(
    fit: Quadratic,
    beta: Array,
    signs: Array,
    gradient: Array,
    fall: Array,
    levels: Array,
    values: Array,
    rates: Array,
) -> None:
    """Restate each held coefficient's one-sided condition as |value| ≤ level."""
    lower, upper = fit.lower, fit.upper
    for j in range(len(beta)):
        value, rate = gradient[j], fall[j]
        if beta[j] == 0:
            matters = (upper[j] if value > rate else lower[j]) != 0
        elif signs[j] == 0:  # at a bound, sign·gradient must not fall below the level
            sign = np.sign(beta[j])
            value, rate = 2 * levels[j] - sign * value, -sign * rate
            matters = rate < value < np.inf
        else:
            matters = True
        values[j], rates[j] = (value, rate) if matters else (0.0, 0.0)


@kernel
def _refactor(
    fit: Quadratic,
    beta: Array,
    signs: Array,
    U: Array,
    order: Array,
    k: int,
    work: Array,
) -> int:
    """Make U the factor of the free columns, less dependent ones, and set the signs."""
    wanted = np.empty(len(beta))
    for j in range(len(beta)):
        signs[j], wanted[j] = 0.0, np.sign(beta[j])
    for j in range(len(fit.lower)):
        if not fit.lower[j] < beta[j] < fit.upper[j]:
            wanted[j] = 0.0
    for i in range(k - 1, -1, -1):
        signs[order[i]] = wanted[order[i]]
        if not wanted[order[i]]:
            cholesky.remove(U, order, k, i)
            k -= 1
    for j in range(len(beta)):
        if wanted[j] and not signs[j]:
            if cholesky.append(U, order, k, fit.gram, j, work):
                signs[j] = wanted[j]
                k += 1
            else:
                beta[j] = 0.0
    return k


@kernel
def _trade(
    fit: Quadratic,
    beta: Array,
    signs: Array,
    norms: Array,
    U: Array,
    order: Array,
    k: int,
    new: int,
    mix: Array,
) -> tuple[int, float]:
    """Move a dependent column at no change of fit, until some coefficient is held.

    Returns that one's place in the factor (k for the new one, −1 for none) and value.
    """
    cholesky.solve_upper(U, k, mix)
    heading = -signs[new] if beta[new] else signs[new]
    amount = _cap(fit, new, signs[new])
    leaving, stop = k if amount < np.inf else -1, beta[new] + heading * amount
    for i in range(k):
        j = order[i]
        rate = heading * signs[j] * mix[i]
        end = 0.0 if rate > 0 else _cap(fit, j, signs[j])
        reach = (abs(beta[j]) - end) / rate
        if abs(rate) * norms[j] > 1e-9 * norms[new] and reach < amount:
            amount, leaving, stop = reach, i, signs[j] * end if end else 0.0
    if leaving >= 0:
        for i in range(k):
            beta[order[i]] -= amount * heading * mix[i]
        beta[new] += amount * heading
    return leaving, stop
