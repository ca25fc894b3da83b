"""The Dantzig problem by parametric simplex on a screened set of rows and columns."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from .._data.base import Data
from .._limits import limits
from .._points import Points, Run
from .._types import Array
from .floor import Floor, find_floor
from .kernels import NOISE
from .pivoting import OPTIMAL, PAUSED, UNBOUNDED, drifted, slide
from .working_set import WorkingSet, entry_levels, grown, largest

_RESTARTS = 8  # at one α


class Blocked(ArithmeticError):
    """α seems to be below the floor."""


class Simplex:
    """A solver that starts each call from the last one's basis."""

    def __init__(self, data: Data, weights: Array, ridge: float) -> None:
        self.delta, self.ridge, self.R = data.delta, ridge, data.covariance.factor
        self.norms = np.sqrt(data.covariance.diagonal() + ridge)
        self.set = WorkingSet(self.R, ridge)
        # Rows: β, −u, and the signs of those that are basic.
        self.state = np.zeros((4, 0))
        self.data, self.weights = data, weights
        self.pivots = self.operations = 0
        self._restarts: Counter[float] = Counter()

    def path(self, alphas: Array, scouting: bool = False) -> Iterator[Run]:
        """Runs of solutions and their dual points, at descending alphas.

        Raises Blocked at the first α below the floor, or if `scouting`, near it.
        """
        done, ray, first = 0, None, self.pivots
        block = np.zeros((0, 4, len(self.set)))
        while True:
            fresh, reserve = self._screen(block, ray)
            valid = self._valid_prefix(block, fresh, alphas[done:])
            if 0 < valid < len(block):
                # The block's end went astray, so screen again where it was still right.
                block, ray = (
                    grown(block[: valid + 1], valid + 1, 4, len(self.set)),
                    None,
                )
                self.state = block[valid].copy()
                fresh, reserve = self._screen(block, ray)
                valid = self._valid_prefix(block[:valid], fresh, alphas[done:])
            block = grown(block, len(block), 4, len(self.set))
            if valid:
                yield Run(
                    self._points(block[:valid, 0]), self._points(-block[:valid, 1])
                )
            done += valid
            if done == len(alphas):
                return
            if valid < len(block):
                self.state = block[valid].copy()
            elif ray is not None and not self._blocks(ray, fresh):
                raise Blocked
            block, ray = self._follow(alphas[done:], reserve)
            if self.pivots - first > 1000 * len(alphas) + 50 * len(self.set) ** 2:
                raise ArithmeticError("its pivots went round in a cycle")
            # Pivots explode on the way to the floor, so look ahead before they do.
            crowded = np.count_nonzero(self.state[2]) > 0.7 * self.data.shape[0] > 20
            stalled = crowded and not len(block) and not self.ridge
            if stalled and (scouting or self.floor.alpha > alphas[done]):
                raise Blocked

    @cached_property
    def floor(self) -> Floor:
        """The least feasible α, if there is no ridge."""
        try:
            return find_floor(self.data, np.isfinite(self.weights))
        except np.linalg.LinAlgError:
            raise ArithmeticError("its basis lost rank") from None

    def _follow(self, alphas: Array, budget: int) -> tuple[Array, Array | None]:
        """The states at as many alphas as the budget allows, and any endless ray."""
        features, gram, m = self.set.features, self.set.gram, len(self.set)
        x, signs = self.state[:2], self.state[2:]
        values = np.stack([self.delta[features], np.zeros(m)]) - x @ gram
        bounds = np.stack([np.zeros(m), self.weights[features]])
        basis, k = np.zeros((2, m + 1), dtype=np.intp), int(np.count_nonzero(signs[0]))
        basis[:, :k] = signs.nonzero()[1].reshape(2, k)
        order = min(m, k + budget) + 1
        padded, norms, ray = self.set.padded_gram, self.norms[features], np.zeros(m)
        inverse = grown(_inverse(gram, norms, *basis[:, :k]), order, order)
        arrays = x, signs, values, bounds, basis, inverse

        def pivot(side: int, alpha: float, k: int, left: int) -> tuple[int, int, int]:
            """`slide` in spells of about a second, since it cannot be interrupted."""
            while True:
                spell = min(left, 1 + 2**30 // (1 + m * order))
                status, k, spare = slide(padded, norms, side, *arrays, k, spell, ray)
                left -= spell - spare
                self.operations += (spell - spare) * m * k
                limits.check(
                    "simplex_operations",
                    self.operations,
                    f"The Dantzig path to α = {alpha:.4g}",
                    "Take a larger alpha",
                )
                if status != PAUSED or not left:
                    return status, k, left

        # Price in new columns first, with the rows held where they are.
        bounds[0] = np.abs(values[0])
        bounds[0, signs[1] == 0] = bounds[0].max(initial=0) * (1 + 1e-9)
        status, k, left = pivot(1, alphas[0], k, budget)
        if status == UNBOUNDED:
            raise ArithmeticError("its basis lost rank")
        inverse[:k, :k] = inverse[:k, :k].T
        block = []
        for alpha in alphas if status == OPTIMAL else ():
            bounds[0] = alpha
            status, k, left = pivot(0, alpha, k, left)
            if status != OPTIMAL:
                break
            # Updates of an ill-conditioned inverse lose digits. A new one mends that.
            if left < budget and drifted(values, bounds, signs):
                self._restarts[alpha] += 1
                if self._restarts[alpha] <= _RESTARTS:
                    break
            block.append(self.state.copy())
        self.pivots += max(budget - left, 1)
        states = np.array(block).reshape(len(block), 4, m)
        return states, ray if status == UNBOUNDED else None

    def _screen(self, block: Array, ray: Array | None) -> tuple[Array, int]:
        """Admit the rows and columns nearest to binding. Returns slots and number."""
        basic = int(np.count_nonzero(self.state[2]))
        reserve = 40 + basic // 2
        if len(self.set) == len(self.weights):
            return np.empty(0, int), 4 * reserve
        if basic or ray is not None:
            x = self.state[:2] if ray is None else np.vstack([self.state[:2], ray])
            products = np.array([self.R.tdot(fit) for fit in self.set.fits(x)])
            products[:, self.set.features] += self.ridge * x
            scores = [
                np.abs(self.delta - products[0]),
                *entry_levels(products[1:], self.weights),
            ]
        else:
            scores = [np.abs(self.delta), entry_levels(self.delta, self.weights)]
        wanted = np.concatenate([largest(score, basic + reserve) for score in scores])
        pinned: Any = block[:, 2:].any(axis=(0, 1)) | self.state[2:].any(axis=0)
        fresh = self.set.admit(wanted, pinned if ray is None else pinned | (ray != 0))
        self.state = grown(self.state, 4, len(self.set))
        return fresh, reserve

    def _valid_prefix(self, block: Array, fresh: Array, alphas: Array) -> int:
        """How many leading states of the block the newly admitted features allow."""
        features = self.set.features[fresh]
        x = grown(block[:, :2], len(block), 2, len(self.set))
        values = x @ self.set.gram[fresh].T
        values[:, 0] -= self.delta[features]
        sizes = np.abs(x) @ self.norms[self.set.features]
        excess = np.abs(values) - NOISE * sizes[..., None] * self.norms[features]
        spoiled = (excess[:, 0] > alphas[: len(block), None]).any(axis=1)
        spoiled |= (excess[:, 1] > self.weights[features]).any(axis=1)
        return int(spoiled.argmax()) if spoiled.any() else len(block)

    def _blocks(self, ray: Array, fresh: Array) -> bool:
        """Whether a newly admitted column ends the ray."""
        ray, features = grown(ray, len(self.set)), self.set.features[fresh]
        noise = (
            1e-11 * self.norms[features] * (np.abs(ray) @ self.norms[self.set.features])
        )
        moves = np.abs(self.set.gram[fresh] @ ray) > noise
        return bool((moves & np.isfinite(self.weights[features])).any())

    def _points(self, values: Array) -> Points:
        """Basic variables that are zero but for rounding become literal zeros."""
        sizes = np.abs(values) * self.norms[self.set.features]
        kept = sizes > NOISE * sizes.sum(axis=1, keepdims=True)
        return Points.join([Points(self.set.features, (values * kept)[..., None])])


def _inverse(gram: Array, norms: Array, rows: Array, columns: Array) -> Array:
    """That of a basis, unless it is singular but for rounding: pivots would wander."""
    with suppress(np.linalg.LinAlgError):
        inverse = np.linalg.inv(gram[rows][:, columns])
        if NOISE * (norms[columns] @ np.abs(inverse) * norms[rows]).max(initial=0) < 1:
            return inverse
    raise ArithmeticError("its basis lost rank")
