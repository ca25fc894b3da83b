"""The weighted Lasso by homotopy on a screened set of columns.

Any β is the optimum for some thresholds. Sliding those to α·weights moves β along
a piecewise linear path, so one routine follows the path in α, repairs a point when
screening missed a column, and finishes another solver's answer.
"""

from collections.abc import Callable

import numpy as np

from .._data.sample import Sample
from .._points import Points
from .._types import Array
from . import cholesky
from .kernels import NOISE, combine, first_tight, kernel, loosen
from .working_set import WorkingSet, grown, largest, pressure


class Homotopy:
    """A solver that starts each call from the last one's answer, or from `start`."""

    def __init__(self, data: Sample, start: Array | None = None) -> None:
        self.data, self.set = data, WorkingSet(data.design)
        self.target = data.Y[:, 0] * data.design.root
        self.target_norm = float(np.linalg.norm(self.target))
        self.correlations = self.gradient = data.correlations[:, 0]
        self.beta = np.empty(0)
        self.factor, self.order, self.rank = np.empty((0, 0)), np.empty(0, int), 0
        if start is not None:
            self._admit(np.flatnonzero(start), np.empty(0, bool))
            self.beta = start.ravel()[self.set.features]

    def path(self, alphas: Array, weights: Array) -> Points:
        """The solutions at descending alphas."""
        done, parts = 0, []
        block = np.empty((0, len(self.set)))
        for _ in range(100 + 20 * len(alphas)):
            valid, reserve = self._check(block, weights, alphas[done:])
            block = grown(block, len(block), len(self.set))
            parts.append(Points(self.set.features.copy(), block[:valid, :, None]))
            done += valid
            if done == len(alphas):
                break
            if valid < len(block):
                self.beta = block[valid].copy()
            block = self.follow(alphas[done:], weights[self.set.features], reserve // 4)
            self._measure_gradient()
        else:
            raise ArithmeticError("its working set did not settle")
        return Points.join(parts)

    def follow(self, alphas: Array, weights: Array, entries: int = 0) -> Array:
        """Solutions on the working set alone, until `entries` features have entered."""
        block = np.zeros((len(alphas), len(self.set)))
        done = 0
        # The kernel pauses now and then, so that Python can see Ctrl-C.
        for _ in range(1000 + len(self.set)):
            count, self.rank, entries, paused = _follow(
                self.set.padded_gram,
                self.correlations[self.set.features],
                self.target_norm,
                np.ascontiguousarray(alphas[done:]),
                weights,
                entries,
                self.beta,
                self.factor,
                self.order,
                self.rank,
                block[done:],
            )
            done += count
            if not paused:
                return block[:done]
        raise ArithmeticError("its steps went round in a cycle")

    def settle(self, alpha: float, reweigh: Callable[[Array, float], Array]) -> Points:
        """A point that solves the Lasso with the weights `reweigh(|β|, α)`."""
        alphas, sizes = np.array([alpha]), np.zeros(self.data.shape[1])
        for _ in range(100):
            sizes[:] = 0
            sizes[self.set.features] = np.abs(self.beta)
            weights = reweigh(sizes, alpha)
            point = self.path(alphas, weights)
            weights = weights[self.set.features]
            for sweep in range(2000):
                last, weights = weights, reweigh(np.abs(self.beta), alpha)
                if np.abs(weights - last).max(initial=0) < 1e-12:
                    if not sweep:
                        return point
                    break
                self.follow(alphas, weights)
        return point

    def _thresholds(self, alphas: Array, block: Array) -> Array:
        """The Lasso's α at each point of the block."""
        return alphas[: len(block)]

    def _screen(self, weights: Array, last: float, block: Array) -> tuple[Array, int]:
        """Admit the features nearest to entering. Returns their slots and number."""
        n, p = self.data.shape
        if len(self.set) == p:
            return np.empty(0, int), 10 * p
        support = int(np.count_nonzero(self.beta))
        reserve = max(64, min(n, 256) // 2 + support // 2, n // 8)
        wanted = largest(
            pressure(self.gradient, weights), support + reserve, 0.8 * last
        )
        pinned = block.any(axis=0) | (self.beta != 0)
        pinned[self.order[: self.rank]] = True
        return self._admit(wanted, pinned), reserve

    def _admit(self, wanted: Array, pinned: Array) -> Array:
        fresh = self.set.admit(wanted, pinned)
        self.beta = grown(self.beta, len(self.set))
        order = min(len(self.set), self.data.shape[0] - 1)
        self.factor = grown(self.factor, order, order)
        self.order = grown(self.order, order)
        return fresh

    def _measure_gradient(self) -> None:
        if len(self.set) < self.data.shape[1]:
            residual = self.target - self.beta @ self.set.columns
            self.gradient = self.data.design.tdot(residual)

    def _check(self, block: Array, weights: Array, alphas: Array) -> tuple[int, int]:
        """Screen at the block's end, and count the leading points that stay optimal.

        Also returns how many features the screen sought.
        """
        fresh, reserve = self._screen(weights, alphas[-1], block)
        if not (len(block) and len(fresh)):
            return len(block), reserve
        block, features = (
            grown(block, len(block), len(self.set)),
            self.set.features[fresh],
        )
        gradients = self.correlations[features] - block @ self.set.gram[fresh].T
        noise = NOISE * self.data.deviations[features] * self.target_norm
        needed = pressure(np.maximum(np.abs(gradients) - noise, 0), weights[features])
        entrants = (needed > self._thresholds(alphas, block)[:, None]).sum(axis=1)
        valid = int(np.argmax(entrants > 0)) if entrants.any() else len(block)
        if 0 < valid < len(block) - 1 and entrants[-1] > reserve / 2:
            # The end went so far astray that the first entrants may have been missed.
            self.beta = block[valid].copy()
            self._measure_gradient()
            sure, reserve = self._check(block[: valid + 1], weights, alphas)
            return min(valid, sure), reserve
        return valid, reserve


@kernel
def _follow(
    gram: Array,
    correlations: Array,
    target_norm: float,
    alphas: Array,
    weights: Array,
    entries: int,
    beta: Array,
    U: Array,
    order: Array,
    k: int,
    block: Array,
) -> tuple[int, int, int, bool]:
    """Fill rows of `block` with solutions.

    Returns how many, the order of U, the entries left, and whether it only paused.
    """
    m, work = len(beta), 0
    signs, norms, gradient = np.empty(m), np.empty(m), np.empty(m)
    bounds, slack, fall, move = np.empty(m), np.empty(m), np.empty(m), np.empty(m)
    k = _refactor(gram, beta, signs, U, order, k, move)
    for i in range(k):
        move[i] = beta[order[i]]
    combine(gram, order, move, k, fall)
    for j in range(m):
        norms[j], gradient[j] = np.sqrt(gram[j, j]), correlations[j] - fall[j]

    for point in range(len(alphas)):
        for j in range(m):
            bounds[j] = alphas[point] * weights[j] if weights[j] < np.inf else np.inf
        loosen(gradient, bounds, slack)
        for _ in range(100 + 20 * m):
            work += m * k
            if work > 1e9:
                return point, k, entries, True
            # Head for the optimum on the present support and signs.
            noise = target_norm
            for i in range(k):
                move[i] = gradient[order[i]] - signs[order[i]] * bounds[order[i]]
                noise += norms[order[i]] * abs(beta[order[i]])
            noise *= NOISE
            cholesky.solve_lower(U, k, move)
            cholesky.solve_upper(U, k, move)
            combine(gram, order, move, k, fall)

            step, new = first_tight(gradient, fall, bounds, slack, signs, norms, noise)
            leaving = -1
            for i in range(k):
                j = order[i]
                start, end = signs[j] * beta[j], signs[j] * (beta[j] + move[i])
                if end * norms[j] <= noise / 4:
                    reach = start / (start - end) if end < 0 else 1.0
                    if reach <= step:
                        step, leaving = reach, i
            for i in range(k):
                beta[order[i]] += step * move[i]
            if leaving < 0 and new >= 0:
                signs[new] = 1.0 if gradient[new] > fall[new] else -1.0
            for j in range(m):
                gradient[j] -= step * fall[j]
                slack[j] *= 1 - step

            if leaving < 0:
                if new < 0:
                    break
                entries -= 1
                if cholesky.append(U, order, k, gram, new, move):
                    k += 1
                    continue
                leaving = _trade(beta, signs, norms, U, order, k, new, move)
                if leaving < 0:
                    signs[new], bounds[new] = 0.0, np.inf
                    continue
            j = order[leaving]
            beta[j] = signs[j] = 0.0
            slack[j] = max(abs(gradient[j]) - bounds[j], 0.0)
            cholesky.remove(U, order, k, leaving)
            k -= 1
            if new >= 0 and signs[new]:
                if cholesky.append(U, order, k, gram, new, move):
                    k += 1
                else:
                    beta[new] = signs[new] = 0.0
        for i in range(k):
            block[point, order[i]] = beta[order[i]]
        if entries <= 0:
            return point + 1, k, entries, False
    return len(alphas), k, entries, False


@kernel
def _refactor(
    gram: Array, beta: Array, signs: Array, U: Array, order: Array, k: int, work: Array
) -> int:
    """Make U the factor of β's support, less dependent columns, and set the signs."""
    for j in range(len(beta)):
        signs[j] = 0.0
    for i in range(k - 1, -1, -1):
        signs[order[i]] = np.sign(beta[order[i]])
        if beta[order[i]] == 0:
            cholesky.remove(U, order, k, i)
            k -= 1
    for j in range(len(beta)):
        if beta[j] and not signs[j]:
            if cholesky.append(U, order, k, gram, j, work):
                signs[j] = np.sign(beta[j])
                k += 1
            else:
                beta[j] = 0.0
    return k


@kernel
def _trade(
    beta: Array,
    signs: Array,
    norms: Array,
    U: Array,
    order: Array,
    k: int,
    new: int,
    mix: Array,
) -> int:
    """Let in a dependent column at no change of fit. Returns the place it empties."""
    cholesky.solve_upper(U, k, mix)
    amount, leaving = np.inf, -1
    for i in range(k):
        j = order[i]
        rate = signs[new] * signs[j] * mix[i]
        if rate * norms[j] > 1e-9 * norms[new] and abs(beta[j]) < amount * rate:
            amount, leaving = abs(beta[j]) / rate, i
    if leaving >= 0:
        for i in range(k):
            beta[order[i]] -= amount * signs[new] * mix[i]
        beta[new] = amount * signs[new]
    return leaving
