"""Compares p products with their bounds: in floats if that is a proof, or exactly."""

from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq

from .._data.ball import Ball
from .._data.rational import inner, to_ball, to_fmpq, to_fmpqs
from .._types import Array
from .gram import ONE, Products, Signs, Sparse, sign, vector


class Bounds:
    """The conditions |gⱼ| ≤ factor · weights[j]. An infinite weight sets none.

    As a penalty, the same numbers are the costs of |βⱼ|.

    Attributes
    ----------
    finite, zero : ndarray of bool, of shape (p,)
    """

    def __init__(self, p: int, weights: Any = None, factor: fmpq = ONE) -> None:
        self.weights = np.ones(p) if weights is None else np.asarray(weights)
        self.factor = factor
        self.finite = self.weights != np.inf
        self.zero = self.finite & ((self.weights == 0) | (factor == 0))

    def __getitem__(self, j: int) -> fmpq:
        return self.factor * to_fmpq(self.weights[j])

    def __mul__(self, factor: fmpq) -> "Bounds":
        return Bounds(len(self.weights), self.weights, self.factor * factor)

    @cached_property
    def ball(self) -> Ball:
        weights = np.where(self.finite, self.weights, 0).astype(float)
        return Ball.around(weights) * to_ball(self.factor)

    def at(self, indices: Iterable[int]) -> Array:
        """Some finite bounds, exactly."""
        return vector(self[j] for j in indices)

    def cost(self, x: Sparse) -> fmpq:
        """Σⱼ boundⱼ·|xⱼ|."""
        return self.factor * inner(
            to_fmpqs(self.weights[list(x)]), abs(vector(x.values()))
        )

    def excesses(self, g: Products, skip: Collection[int] = ()) -> Sparse:
        """|gⱼ| − boundⱼ where that is not negative, but for `vanishes` and `skip`."""
        near = self._open(g, skip) & ~(self.ball - abs(g.ball)).positive
        indices = np.flatnonzero(near).tolist()
        excesses = zip(indices, abs(g.at(indices)) - self.at(indices), strict=True)
        return {j: excess for j, excess in excesses if excess >= 0}

    def tight(self, g: Products) -> Signs:
        """The sign of each gⱼ that meets a positive bound."""
        indices = [j for j in self.excesses(g) if not self.zero[j]]
        return dict(zip(indices, map(sign, g.at(indices)), strict=True))

    def breach(
        self, g: Products, skip: Collection[int], first: bool = False
    ) -> int | None:
        """A j with |gⱼ| above its bound: a bad case, or else the `first`.

        None proves that there is no such j outside `skip`.
        """
        excess = abs(g.ball) - self.ball
        sure = np.flatnonzero(self._open(g, skip) & excess.positive)
        if sure.size and not first:
            deviations = g.data.sample.deviations[sure]
            with np.errstate(all="ignore"):
                return int(sure[np.argmax(excess.centre[sure] / deviations)])
        doubtful = self.excesses(g, [*skip, *sure])
        found = [j for j in doubtful if doubtful[j] > 0] + sure[:1].tolist()
        return min(found, default=None)

    def first_hit(
        self, g: Products, h: Products, skip: Collection[int], step: fmpq | None
    ) -> tuple[fmpq | None, Signs]:
        """The least t ≤ `step` at which g + th is about to leave the bounds it is in.

        Returns t, or `step` (None for no end) if nothing stops it before, and the
        side of every bound that stops it at t.
        """
        moving = self._open(h, skip)
        speed = abs(h.ball)
        if (sure := np.flatnonzero(moving & speed.positive)).size:
            with np.errstate(all="ignore"):
                room = self.ball.centre - np.sign(h.ball.centre) * g.ball.centre
                latest = (room + g.ball.radius) / (speed.centre - speed.radius)
            likely = int(sure[np.argmin(latest[sure])])
            ((time, _),) = self._hits(g, h, [likely]).values()
            step = time if step is None else min(step, time)
        if step is not None:
            # Whatever is inside its bound at `step` has not left it on the way.
            moving &= ~(self.ball - abs(g.ball + h.ball * to_ball(step))).positive
        hits = self._hits(g, h, np.flatnonzero(moving).tolist())
        times = [time for time, _ in hits.values()]
        step = min(times if step is None else [step, *times], default=None)
        return step, {j: side for j, (time, side) in hits.items() if time == step}

    def _hits(
        self, g: Products, h: Products, indices: list[int]
    ) -> dict[int, tuple[fmpq, int]]:
        indices = [j for j, speed in zip(indices, h.at(indices), strict=True) if speed]
        return {
            j: ((sign(speed) * self[j] - start) / speed, sign(speed))
            for j, start, speed in zip(
                indices, g.at(indices), h.at(indices), strict=True
            )
        }

    def _open(self, g: Products, skip: Collection[int]) -> Array:
        mask = self.finite & ~g.vanishes
        mask[list(skip)] = False
        return mask
