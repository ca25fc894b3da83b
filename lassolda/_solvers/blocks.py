"""Lasso-LDA under a sum of norms: groups, several classes and the elastic net.

A few alphas at a time are solved on a screened set of columns, each from a point
extrapolated along the path, and are then checked on all p columns together.
"""

import math
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.linalg import lapack

from .._data.sample import Sample
from .._penalties.norms import Norms
from .._points import Points
from .._types import Array
from .blocks_descent import Restricted, majorants
from .blocks_newton import minimise
from .kernels import NOISE
from .working_set import largest

# Alphas that are solved between two passes over X.
_BATCH = 10


class BlockDescent:
    """The solver for `Norms` without bounds."""

    name = "blocks"

    @staticmethod
    def supports(data: Sample, penalty: object) -> bool:
        return isinstance(penalty, Norms) and not penalty.is_bounded

    def __init__(
        self, data: Sample, penalty: Norms, start: Array | None = None
    ) -> None:
        self.blocks, self.penalty = Blocks(data, start), penalty

    def path(self, alphas: Array, tol: float) -> Points:
        """The solutions at descending alphas."""
        return self.blocks.path(alphas, self.penalty)


class Blocks:
    """A solver that starts each call from the last one's answer, or from `start`."""

    def __init__(self, data: Sample, start: Array | None = None) -> None:
        self.data = data
        self.point = Points.of(np.zeros(data.coef_shape) if start is None else start)
        self.set = _Set(data, self.point.features)
        if start is None:
            self.pulls = np.linalg.norm(data.correlations, axis=1)
        else:
            self.pulls = self.set.pulls(self.point.values)[0]

    def path(self, alphas: Array, norms: Norms) -> Points:
        """The solutions at descending alphas."""
        layout = _Layout(norms, self.data.deviations)
        pressures = layout.pressures(self.pulls, alphas[0], NOISE * self.set.scale)
        idle = ~layout.free
        idle[layout.blocks[self.point.features]] = False
        stages, asked = _stages(alphas, alphas[0] * pressures[idle].max(initial=0))

        parts: list[Points] = []
        trail: list[tuple[float, Points]] = []
        done = failures = 0
        while done < len(stages):
            # After repeated failures at one α the set only grows, so it cannot cycle.
            held = self.set.features if failures > 2 else self.point.features
            reserve = self._screen(layout, pressures, held, len(stages) - done)
            batch = stages[done:][: _BATCH if reserve < np.inf else None]
            values, noise = self.set.follow(
                layout, batch, self.point, trail, reserve / 4
            )
            points, valid = Points(self.set.features, values), len(values)
            pulls = self.set.pulls(values if reserve < np.inf else values[-1:])
            if reserve < np.inf:
                found = layout.pressures(pulls, batch[:valid, None], noise)
                found[:, layout.blocks[points.features]] = 0
                ahead = layout.pressures(pulls[-1], 0.9 * batch[valid - 1], noise)
                valid = int(np.append(found.max(axis=1) > 1, True).argmax())
                pressures = ahead if valid else found[0]
            self.point = points.pick([min(valid, len(values) - 1)]).trimmed()
            self.pulls, failures = pulls[-1], 0 if valid else failures + 1
            trail += [(batch[i], points.pick([i])) for i in range(valid)[-3:]]
            trail = trail[-3:] if valid == len(values) else []
            parts.append(points.pick(np.flatnonzero(asked[done : done + valid])))
            done += valid
        return Points.join(parts)

    def _screen(
        self, layout: "_Layout", pressures: Array, held: Array, remaining: int
    ) -> float:
        """Make the set the blocks of the `held` rows, and those nearest to entering.

        Returns how many rows were sought in reserve: inf if none is left outside.
        """
        chosen = layout.free.copy()
        chosen[layout.blocks[held]] = True
        size, features = layout.sizes[chosen].sum(), layout.usable
        # With many samples a new set is dear, so a long path takes more at once.
        reserve = max(128, size // 2, min(self.data.shape[0] // 4, 8 * remaining))
        if size + 2 * reserve < len(features):
            nearest = largest(np.where(chosen, 0, pressures), reserve)
            nearest = nearest[np.argsort(-pressures[nearest])]
            count = np.searchsorted(layout.sizes[nearest].cumsum(), reserve)
            chosen[nearest[: max(count, 32)]] = True
            features = features[chosen[layout.blocks[features]]]
        if not np.array_equal(features, self.set.features):
            self.set = _Set(self.data, features)
        return reserve if len(features) < len(layout.usable) else np.inf


class _Layout:
    """A penalty's blocks: its groups, and singly the rows that no group norm binds.

    Attributes
    ----------
    usable : ndarray of int
        The rows that are neither excluded nor constant, in the order of their blocks.
    blocks, weights : ndarray of shape (p,)
    block_weights, sizes, free : ndarray
        Each block's weight and number of usable rows, and whether it has no threshold.
    """

    def __init__(self, norms: Norms, deviations: Array) -> None:
        p = len(deviations)
        self.ridge, self.deviations = float(norms.ridge), deviations
        self.weights = np.where(deviations > 0, norms.weights, np.inf)
        self.usable = np.flatnonzero(self.weights < np.inf)
        self.blocks, self.block_weights = np.arange(p), np.zeros(p)
        if norms.groups is not None:
            b = norms.group_weights[norms.groups]
            alone = (np.bincount(norms.groups)[norms.groups] == 1) | (b == 0)
            self.weights[alone] += b[alone]
            labels = np.where(alone, np.arange(p), p + norms.groups)
            _, firsts, self.blocks = np.unique(
                labels, return_index=True, return_inverse=True
            )
            self.block_weights = np.where(alone, 0.0, b)[firsts]
            self.usable = self.usable[self.blocks[self.usable].argsort(kind="stable")]
        count = len(self.block_weights)
        self.sizes = np.bincount(self.blocks[self.usable], minlength=count)
        self.free = np.bincount(self.blocks, self.weights) + self.block_weights == 0

    def pressures(self, pulls: Array, alpha: Array | float, noise: float) -> Array:
        """A ratio for each block, which exceeds 1 if the block cannot stay at zero.

        `pulls` has shape (p,), or (m, p) with alphas of shape (m, 1).
        """
        # Keeps an infinite weight in force, and the ratios finite, at α = 0.
        alpha = np.maximum(alpha, 1e-100 * noise * self.deviations.max() or 1)
        bounds = alpha * self.weights + noise * self.deviations
        if not self.block_weights.any():
            return pulls / bounds
        single = self.block_weights == 0
        parts = np.where(single[self.blocks], pulls / bounds, (pulls - bounds).clip(0))
        sums = [np.bincount(self.blocks, row) for row in np.atleast_2d(parts**2)]
        limits = np.where(single, 1, alpha * self.block_weights)
        return np.sqrt(sums).reshape(limits.shape) / limits


class _Set:
    """Some columns of A, and the problem on them."""

    def __init__(self, data: Sample, features: Array) -> None:
        self.data, self.features = data, features
        self.columns = data.design.columns(features)
        self.target = np.ascontiguousarray(data.Y.T * data.design.root)
        self.scale = float(np.linalg.norm(self.target))

    @cached_property
    def rotated(self) -> tuple[Array, Array]:
        """Aᵀ and Tᵀ or, if the columns are few, shorter rows with the same products."""
        A, T, (n, m) = self.columns, self.target, self.columns.shape
        if not 0 < 2 * m < n:
            return np.ascontiguousarray(A.T), T
        across = T @ A
        gram = np.block([[A.T @ A, across.T], [across, T @ T.T]])
        lengths = np.sqrt(gram.diagonal())[:, None]
        L, order, rank, _ = lapack.dpstrf(gram / lengths / lengths.T, NOISE, lower=True)
        rows = np.ascontiguousarray(np.tril(L)[order.argsort(), :rank] * lengths)
        return rows[:m], rows[m:]

    def pulls(self, values: Array) -> Array:
        """The row norms of Aᵀ(T − AB) on all p columns, for each of several B."""
        (m, _, d), n = values.shape, self.data.shape[0]
        fits = Points(self.features, values).projected(self.columns)
        residuals = (self.target - fits.transpose(0, 2, 1)).reshape(m * d, n)
        squares = np.empty((m, self.data.shape[1]))
        for block, products in self.data.design.tdot_blocks(residuals.T):
            products = products.reshape(m, d, -1)
            np.einsum("mdj,mdj->mj", products, products, out=squares[:, block])
        return np.sqrt(squares, out=squares)

    def follow(
        self,
        layout: _Layout,
        alphas: Array,
        start: Points,
        trail: list[tuple[float, Points]],
        entries: float,
    ) -> tuple[Array, float]:
        """Solutions on the set alone, until `entries` rows have entered.

        Also returns the error of their gradients, over a column's length.
        """
        problem = self._pose(layout)
        if _is_plain_ridge(problem):
            return _ridge_path(problem, alphas), NOISE * self.scale
        B = self._place(start)
        known = [(alpha, self._place(point)) for alpha, point in trail]
        idle, values = ~B.any(axis=1), []
        for alpha in alphas.tolist():
            B = _extrapolate(known[-3:], alpha) if len(known) > 1 else B.copy()
            noise = minimise(problem, alpha, B)
            known.append((alpha, B))
            values.append(B)
            if np.count_nonzero(B[idle, 0]) > entries:
                break
        return np.array(values), noise

    def _pose(self, layout: _Layout) -> Restricted:
        columns, target = self.rotated
        lengths = self.data.deviations[self.features]
        present, blocks = np.unique(layout.blocks[self.features], return_inverse=True)
        starts = np.searchsorted(blocks, np.arange(len(present) + 1))
        return Restricted(
            columns,
            target,
            self.scale,
            lengths,
            majorants(columns, lengths, starts),
            layout.weights[self.features],
            blocks,
            starts,
            layout.block_weights[present],
            layout.ridge,
        )

    def _place(self, point: Points) -> Array:
        """One point's values on the set."""
        B = np.zeros((len(self.features), len(self.target)))
        _, here, there = np.intersect1d(
            self.features, point.features, assume_unique=True, return_indices=True
        )
        B[here] = point.values[0, there]
        return B


def _is_plain_ridge(problem: Restricted) -> bool:
    """Whether there are no norms, and units are alike enough for one SVD to serve."""
    if not problem.ridge or problem.weights.any() or problem.block_weights.any():
        return False
    return (
        len(problem.lengths) > 0 and problem.lengths.max() < 1e3 * problem.lengths.min()
    )


def _ridge_path(problem: Restricted, alphas: Array) -> Array:
    U, values, Vt = np.linalg.svd(problem.columns, full_matrices=False)
    rank = np.count_nonzero(values > NOISE * np.sqrt(len(values)) * values[0])
    gains = 1 / (values[:rank] + problem.ridge * alphas[:, None] / values[:rank])
    parts = problem.target @ Vt[:rank].T
    parts[np.abs(parts) < NOISE * problem.scale] = 0
    return np.tensordot(gains[:, None] * parts, U[:, :rank].T, 1).transpose(0, 2, 1)


def _extrapolate(known: list[tuple[float, Array]], alpha: float) -> Array:
    """The polynomial through the last solutions, but zero where it passes zero."""
    nodes, last = [node for node, _ in known], known[-1][1]
    steps = [high - low for high, low in pairwise([*nodes, alpha])]
    if steps[-1] >= 2 * min(steps[:-1]):
        return last.copy()
    B = np.zeros_like(last)
    for node, values in known:
        others = (other for other in nodes if other != node)
        B += math.prod((alpha - other) / (node - other) for other in others) * values
    B[np.einsum("ij,ij->i", B, last) <= 0] = 0
    return B


def _stages(alphas: Array, level: float) -> tuple[Array, Array]:
    """The alphas with steps put into each long fall, and which of all were asked for.

    `level` is the α that the present point suits.
    """
    stages, asked = [], []
    for high, low in pairwise([level, *alphas.tolist()]):
        if 0 < 2 * low < high:
            count = min(int(math.log2(high) - math.log2(low)), 100)
            stages += np.geomspace(high, low, count + 2)[1:-1].tolist()
        asked.append(len(stages))
        stages.append(low)
    return np.array(stages), np.isin(np.arange(len(stages)), asked)
