"""ROAD through the Lasso path.

If b solves the Lasso at a, and t = δᵀb, then 2b/t solves ROAD at α = 2a/t. As t is
piecewise linear in a, a secant search finds the a for each α to the last digit.
"""

from functools import cache, partial

import numpy as np
from scipy.optimize import brentq

from .._data.base import Data
from .._points import Points
from .._types import Array
from .homotopy import Homotopy


class RoadHomotopy(Homotopy):
    """The Lasso homotopy, stopped at the points that solve ROAD."""

    def __init__(self, data: Data, start: Array | None = None) -> None:
        super().__init__(data, start)
        self.delta = data.delta
        self.top = np.abs(self.correlations).max()

    def directions(self, alphas: Array) -> Points:
        """ROAD's solutions at descending alphas, none above its α_max."""
        features, values = self.path(alphas, np.ones(len(self.delta)))
        return Points(features, 2 * values / (self.delta[features] @ values)[..., None])

    def follow(self, alphas: Array, weights: Array, entries: int = 0) -> Array:
        delta, lasso = self.delta[self.set.features], super().follow

        def imbalance(a: float, alpha: float) -> float:
            return a - alpha / 2 * (lasso(np.array([a]), weights)[0] @ delta)

        block, first = [], self.beta != 0
        for alpha in alphas:
            # As t falls with a, the map a ↦ αt/2 steps across the root.
            near = min(alpha / 2 * self.beta @ delta, self.top)
            near = near if 0 < near < self.top else min(alpha, self.top / 2)
            # Remembered, since ends that differ by rounding alone could swap signs.
            miss = cache(partial(imbalance, alpha=alpha))
            far = min(near - miss(near), self.top)
            if miss(near) * miss(far) < 0:
                imbalance(brentq(miss, near, far, xtol=1e-300, disp=False), alpha)
            block.append(self.beta.copy())
            if np.count_nonzero(self.beta[~first]) >= entries:
                break
        return np.array(block)

    def _screen(self, weights: Array, last: float, block: Array) -> tuple[Array, int]:
        return super()._screen(weights, 0.0, block)

    def _thresholds(self, alphas: Array, block: Array) -> Array:
        return alphas[: len(block)] / 2 * (block @ self.delta[self.set.features])
