"""Lasso-LDA under a sum of norms: groups, several classes and the elastic net.

A few alphas at a time are solved on a screened set of columns, and then checked on
all p. On the set, coordinate descent finds the support from a point extrapolated
along the path, and Newton's method finishes wherever descent would be slow.
"""

import numpy as np
from scipy.linalg import lapack

from .._data.sample import Sample
from .._penalties.norms import Norms
from .._points import Points
from .._types import Array
from .blocks_descent import Restricted, descend, majorants
from .blocks_newton import Face
from .kernels import NOISE
from .working_set import largest


class Blocks:
    """A solver that starts each call from the last one's answer, or from `start`."""

    def __init__(self, data: Sample, start: Array | None = None) -> None:
        self.data = data
        self.target = np.ascontiguousarray(data.Y.T * data.design.root)
        self.point = Points.of(np.zeros(data.coef_shape) if start is None else start)
        self.pulls = np.linalg.norm(data.correlations, axis=1)
        if len(self.point.features):
            fit = data.design.columns(self.point.features) @ self.point.values[0]
            self.pulls = self._pulls((self.target - fit.T)[None])[0]
        self.set: _Set | None = None

    def path(self, alphas: Array, norms: Norms) -> Points:
        """The solutions at descending alphas."""
        layout = _Layout(norms, self.data.deviations)
        noise = NOISE * np.linalg.norm(self.target)
        pressures = layout.pressures(self.pulls, alphas[0], noise)
        idle = ~layout.free
        idle[layout.blocks[self.point.features]] = False
        stages, asked = _stages(alphas, alphas[0] * pressures[idle].max(initial=0))

        parts: list[Points] = []
        trail: list[tuple[float, Points]] = []
        held, done, failures = np.zeros(len(pressures), dtype=bool), 0, 0
        while done < len(stages):
            held[layout.blocks[self.point.features]] = True
            features, reserve = self._screen(layout, pressures, held)
            if self.set is None or not np.array_equal(features, self.set.features):
                self.set = _Set(self.data, self.target, features)
            whole = len(features) == len(layout.usable)
            batch = stages[done:] if whole else stages[done : done + 12]
            values, noise = self.set.follow(
                layout, batch, self.point, trail, np.inf if whole else reserve / 4
            )
            valid = len(values)
            held[:] = False
            if not whole:
                pulls = self._pulls(self.set.residuals(values))
                found = layout.pressures(pulls, batch[: len(values), None], noise)
                self.pulls, pressures = pulls[-1], found.max(axis=0)
                found[:, layout.blocks[features]] = 0
                spoiled = found.max(axis=1) > 1
                valid = int(spoiled.argmax()) if spoiled.any() else valid
            points = Points(features, values)
            # A set that fails its first alpha only grows, so this cannot cycle.
            failures = 0 if valid else failures + 1
            if failures > 2:
                held[layout.blocks[features]] = True
            trail += [(batch[i], points.pick([i])) for i in range(valid)]
            trail = trail[-3:] if valid == len(values) else []
            self.point = points.pick([min(valid, len(values) - 1)]).trimmed()
            parts.append(points.pick(np.flatnonzero(asked[done : done + valid])))
            done += valid
        return Points.join(parts)

    def _pulls(self, residuals: Array) -> Array:
        """The row norms of AᵀR, of shape (m, p), for residuals of shape (m, d, n)."""
        m, d, n = residuals.shape
        squares = np.empty((m, self.data.shape[1]))
        for block, products in self.data.design.tdot_blocks(residuals.reshape(-1, n).T):
            products = products.reshape(m, d, -1)
            np.einsum("mdj,mdj->mj", products, products, out=squares[:, block])
        return np.sqrt(squares, out=squares)

    def _screen(
        self, layout: "_Layout", pressures: Array, held: Array
    ) -> tuple[Array, int]:
        """The rows of the held blocks and of those nearest to entering, by block.

        Also returns how many rows were sought in reserve.
        """
        held = held | layout.free
        n, size = self.data.shape[0], layout.sizes[held].sum()
        reserve = max(128, size // 2, min(n, 2048) // 4)
        if size + 2 * reserve >= len(layout.usable):
            return layout.usable, reserve
        nearest = largest(np.where(held, 0, pressures), reserve)
        nearest = nearest[np.argsort(-pressures[nearest])]
        count = np.searchsorted(layout.sizes[nearest].cumsum(), reserve)
        held[nearest[: max(count, 16)]] = True
        return layout.usable[held[layout.blocks[layout.usable]]], reserve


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
            self.weights += alone * b
            labels = np.where(alone, -1 - np.arange(p), norms.groups)
            _, firsts, self.blocks = np.unique(labels, True, True)
            self.block_weights = np.where(alone, 0.0, b)[firsts]
            self.usable = self.usable[self.blocks[self.usable].argsort(kind="stable")]
        count = len(self.block_weights)
        self.sizes = np.bincount(self.blocks[self.usable], minlength=count)
        self.free = np.bincount(self.blocks, self.weights) + self.block_weights == 0

    def pressures(self, pulls: Array, alpha: Array, noise: float) -> Array:
        """A ratio for each block that exceeds 1 if it cannot stay at zero.

        `pulls` has shape (p,), or (m, p) with alphas of shape (m, 1).
        """
        # An infinite weight must outlast α = 0.
        bounds = np.maximum(alpha, 1e-300) * self.weights + noise * self.deviations
        if not self.block_weights.any():
            ratios = np.empty_like(pulls)
            ratios[..., self.blocks] = pulls / bounds
            return ratios
        single = self.block_weights[self.blocks] == 0
        parts = np.where(single, pulls / bounds, np.maximum(pulls - bounds, 0)) ** 2
        sums = [np.bincount(self.blocks, row) for row in np.atleast_2d(parts)]
        floors = alpha * self.block_weights + np.sqrt(
            np.bincount(self.blocks, (1e-20 * self.deviations) ** 2)
        )
        ratios = np.sqrt(sums).reshape(floors.shape)
        return ratios / np.where((self.block_weights > 0) & (floors > 0), floors, 1)


class _Set:
    """Some columns of A. Where they are few, they are rotated into as few samples."""

    def __init__(self, data: Sample, target: Array, features: Array) -> None:
        self.features, self.lengths = features, data.deviations[features]
        self.whole_columns = self.columns = data.design.columns(features).T
        self.whole_target = self.target = target
        m = len(features)
        if 0 < 2 * m < data.shape[0]:
            stacked = np.concatenate([self.columns, target]).T
            R = lapack.dgeqrt(min(m, 32), stacked, overwrite_a=True)[0][:m]
            self.columns, self.target = np.triu(R[:, :m]).T, R[:, m:].T.copy()
        self.columns = np.ascontiguousarray(self.columns)

    def residuals(self, values: Array) -> Array:
        """(T − AB)ᵀ for each of several B."""
        return self.whole_target - values.transpose(0, 2, 1) @ self.whole_columns

    def follow(
        self,
        layout: _Layout,
        alphas: Array,
        start: Points,
        trail: list[tuple[float, Points]],
        entries: float,
    ) -> tuple[Array, float]:
        """Solutions on the set alone, until `entries` rows have entered.

        Also returns the rounding in their gradients, over a column's length.
        """
        present, blocks = np.unique(layout.blocks[self.features], return_inverse=True)
        problem = Restricted(
            self.columns,
            self.target,
            self.lengths,
            layout.weights[self.features],
            blocks,
            layout.block_weights[present],
            layout.ridge,
        )
        starts = np.searchsorted(blocks, np.arange(len(present) + 1))
        curvatures = majorants(self.columns, self.lengths, starts)
        B = self._place(start)
        known = [(alpha, self._place(point)) for alpha, point in trail]
        idle, values = ~B.any(axis=1), []
        for alpha in alphas.tolist():
            B = _extrapolate(known[-3:], alpha) if len(known) > 1 else B.copy()
            noise = np.linalg.norm(self.whole_target)
            noise = _solve(problem, starts, curvatures, alpha, noise, B)
            known.append((alpha, B))
            values.append(B)
            if np.count_nonzero(B[idle, 0]) > entries:
                break
        return np.array(values), noise

    def _place(self, point: Points) -> Array:
        """One point's values on the set."""
        B = np.zeros((len(self.features), len(self.target)))
        _, here, there = np.intersect1d(self.features, point.features, True, True)
        B[here] = point.values[0, there]
        return B


def _solve(
    problem: Restricted,
    starts: Array,
    curvatures: Array,
    alpha: float,
    scale: float,
    B: Array,
) -> float:
    """Move B to the optimum. Returns the rounding in its gradient."""
    (m, n), d = problem.columns.shape, B.shape[1]
    work = np.empty_like(B), np.empty(m)
    residual = problem.target - B.T @ problem.columns
    # As many sweeps as would cost the same as a solve by Newton's method.
    s = np.count_nonzero(B[:, 0])
    sweeps = int(3 + (3e6 + s * n * min(s, n) / 2) / (m * d * (n + 50) + 1))
    face, before, least, stalls = None, np.inf, np.inf, 0
    for _ in range(500):
        noise = NOISE * (2 * scale + problem.lengths @ np.abs(B).max(axis=1))
        change = descend(
            problem, starts, curvatures, alpha, noise, sweeps, B, residual, *work
        )
        stalls, least = stalls + (change > least / 2), min(least, change)
        if change <= noise or (stalls > 8 and change <= 1e3 * noise):
            return max(change, noise)
        sweeps, short = 1, True
        while short and len(rows := np.flatnonzero(B.any(axis=1))):
            if (
                face is None
                or change > before / 20
                or not np.array_equal(rows, face.rows)
            ):
                face = Face(problem, alpha, rows)
            short = face.step(B, residual, max(0.01 * change / scale, 1e-15))
        before = change
    raise ArithmeticError("Newton's method did not converge")


def _extrapolate(known: list[tuple[float, Array]], alpha: float) -> Array:
    """The polynomial through the last solutions, but zero where it passes zero."""
    nodes, last = [node for node, _ in known], known[-1][1]
    if len(set(nodes)) < len(nodes) or nodes[-1] - alpha > 2 * (nodes[-2] - nodes[-1]):
        return last.copy()
    B = np.zeros_like(last)
    for node, values in known:
        weight = 1.0
        for other in nodes:
            if other != node:
                weight *= (alpha - other) / (node - other)
        B += weight * values
    B[np.einsum("ij,ij->i", B, last) <= 0] = 0
    return B


def _stages(alphas: Array, level: float) -> tuple[Array, Array]:
    """The alphas with steps put into each long descent, and which were asked for."""
    stages, asked = [], []
    for alpha in alphas.tolist():
        if 0 < 2 * alpha < level:
            count = min(int(np.log2(level) - np.log2(alpha)), 100)
            stages += np.geomspace(level, alpha, count + 2)[1:-1].tolist()
            asked += [False] * count
        stages.append(alpha)
        asked.append(True)
        level = min(level, alpha) if level > alpha else alpha
    return np.array(stages), np.array(asked)
