"""Floats that carry a proved bound on their distance from an exact value."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Array

EPS, TINY = np.finfo(float).eps, np.finfo(float).tiny


@dataclass(frozen=True, eq=False)
class Ball:
    """Exact numbers x, known only by |x − centre| ≤ radius, entry by entry.

    With ε = 2⁻⁵² and η the least normal float, one operation errs by at most
    ε|result|/2 + εη. Each operation here adds ε|centre| + η to the radius for the
    rounding of the centre, and then a share of 8ε for the at most seven roundings in
    the radius itself, whose terms are not negative. An overflow leaves a radius that
    is infinite or NaN, of which nothing is ever `positive`.
    """

    centre: Any
    radius: Any

    @classmethod
    def around(cls, centre: Any, radius: Any = 0.0) -> "Ball":
        """The ball for a rounded centre, whose exact value was within `radius`."""
        with np.errstate(all="ignore"):
            widened = np.abs(centre) * EPS
            widened += radius
            widened += TINY
            widened *= 1 + 8 * EPS
        return cls(centre, widened)

    @property
    def positive(self) -> Array:
        """Where x > 0 is proved."""
        return self.centre > self.radius

    def __getitem__(self, index: Any) -> "Ball":
        return Ball(self.centre[index], self.radius[index])

    def __neg__(self) -> "Ball":
        return Ball(-self.centre, self.radius)

    def __abs__(self) -> "Ball":
        return Ball(np.abs(self.centre), self.radius)

    @np.errstate(all="ignore")
    def __add__(self, other: "Ball") -> "Ball":
        return Ball.around(self.centre + other.centre, self.radius + other.radius)

    @np.errstate(all="ignore")
    def __sub__(self, other: "Ball") -> "Ball":
        return Ball.around(self.centre - other.centre, self.radius + other.radius)

    @np.errstate(all="ignore")
    def __mul__(self, other: "Ball") -> "Ball":
        radius = self.radius * (np.abs(other.centre) + other.radius)
        radius += np.abs(self.centre) * other.radius
        return Ball.around(self.centre * other.centre, radius)
