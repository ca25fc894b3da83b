"""A good subset without a proof: single swaps, restarted from shaken subsets."""

from functools import lru_cache

import numpy as np

from .._types import Array
from .scaled import Scaled

# The restarts share about so many multiplications, within these counts.
_WORK, _FEWEST, _MOST = 3e10, 4, 1000


class Swaps:
    """Climbs by the best single swap. A tiny ridge keeps every subset regular."""

    def __init__(self, moments: Scaled, size: int) -> None:
        self._differences, self._size = moments.differences, size
        self._ridge = moments.ridge(size)
        self._variances = moments.variances + self._ridge
        self._row_cost = moments.row_cost
        self._row = lru_cache(4 * size + 256)(lambda j: moments.rows(np.array([j]))[0])

    def climb(self, start: list[int]) -> tuple[float, list[int]]:
        """Fill a subset greedily, and swap until none helps. Returns Δ² and it."""
        subset, best = list(start), (-np.inf, start)
        while True:
            value, gains, swaps = self._neighbours(subset)
            if len(subset) < self._size:
                subset.append(int(gains.argmax()))
                continue
            if not value > best[0]:  # rounding promised more than the swap gave
                return best
            best = value, list(subset)
            leaving, entering = np.unravel_index(swaps.argmax(), swaps.shape)
            if not swaps[leaving, entering] > 1e-9 * value:
                return best
            subset[leaving] = int(entering)

    def restart(self, start: list[int]) -> list[int]:
        """The best of many climbs, each from part of the best so far."""
        rng, best = np.random.default_rng(0), self.climb(start)
        k, p = self._size, len(self._variances)
        each = k * (k * (k + 20) * p + self._row_cost)
        for _ in range(int(np.clip(_WORK / each, _FEWEST, _MOST))):
            kept = rng.permutation(best[1])[: rng.integers(self._size - 1)].tolist()
            # A feature drawn from those of high gain leads away from the last summit.
            _, gains, _ = self._neighbours(kept)
            gains[best[1]] = -np.inf
            ranked = np.argsort(-gains)[: len(gains) - self._size]
            fresh = ranked[int(len(ranked) ** rng.random()) - 1]
            best = max(best, self.climb([*kept, int(fresh)]), key=lambda pair: pair[0])
        return best[1]

    def _neighbours(self, subset: list[int]) -> tuple[float, Array, Array]:
        """Δ², its rise on adding each feature, and on swapping each pair: (k, p)."""
        k, p = len(subset), len(self._variances)
        rows = np.array([self._row(j) for j in subset]).reshape(k, p)
        inverse = np.linalg.inv(rows[:, subset] + self._ridge * np.eye(k))
        slopes, own = inverse @ rows, self._differences[:, subset]
        coef = inverse @ own.T
        differences = self._differences - own @ slopes
        variances = self._variances - np.einsum("kj,kj->j", rows, slopes)
        variances = np.maximum(variances, self._ridge)
        numerators = np.einsum("dj,dj->j", differences, differences)
        gains = numerators / variances
        gains[subset] = -np.inf
        value = float((own * coef.T).sum())
        if k < self._size:
            return value, gains, rows[:0]
        # Without member i, each feature gets back the part that i explained.
        precisions, squares = inverse.diagonal()[:, None], (coef**2).sum(1)[:, None]
        shares = slopes / precisions
        swaps = numerators + shares * (2 * coef @ differences + shares * squares)
        swaps /= variances + shares * slopes
        swaps -= squares / precisions
        swaps[:, subset] = -np.inf
        return value, gains, swaps
