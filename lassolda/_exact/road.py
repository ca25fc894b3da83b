"""ROAD in rationals.

A w with δᵀw = 2 is optimal exactly when, for some ν, g = νδ − Σw has |g| ≤ α and
gⱼ = α·sign wⱼ where wⱼ ≠ 0. Then ν = (wᵀΣw + α‖w‖₁)/2.
"""

from typing import NamedTuple

import numpy as np
from flint import fmpq

from .._data.budget import Budget
from .._data.rational import inner, to_float, to_fmpq, to_fractions
from .._data.sample import Sample
from .._errors import InfeasibleError
from .._results import Certificate, Solution
from .._types import Array, Number
from . import proof
from .bounds import Bounds
from .descent import is_unique, minimise_on, signs_of, starting_point
from .gram import ZERO, Gram, Products, Sparse, moved, sign, to_sparse, vector


class _Point(NamedTuple):
    w: Sparse
    objective: fmpq
    nu: fmpq
    gradient: Products


class _Road:
    def __init__(self, data: Sample, alpha: Number) -> None:
        self.data, budget = (
            data.rational,
            Budget(data.rational, "This exact ROAD solution"),
        )
        self.within = Gram(self.data, True, ZERO, budget)
        # Σ + qδδᵀ differs from Σ by a constant on δᵀw = 2, and its null vectors are
        # the moves that change neither Σw nor δᵀw.
        self.total = Gram(self.data, False, ZERO, budget)
        self.delta = Products(self.data, self.data.contrast)
        self.costs = Bounds(data.shape[1], factor=to_fmpq(alpha))

    def at(self, w: Sparse) -> _Point:
        fit = self.within.fit(w)
        image, cost = self.within.times(w, fit), self.costs.cost(w)
        variance = inner(fit, image.v)
        nu = (variance + cost) / 2
        return _Point(w, variance / 2 + cost, nu, self.delta * nu - image)

    def optimum(self, guess: Array | None) -> _Point:
        """Each round lowers the objective, so no set of signs comes twice."""
        w = self._feasible(starting_point(self.total, self.costs, guess))
        signs = signs_of(w)
        while True:
            b = -self.costs.at(signs) * vector(signs.values())
            free, delta = self.costs.zero[list(signs)], self.delta.at(signs)
            w = minimise_on(self.total, signs, free, b, w, len(signs), delta)
            point = self.at(w)
            j = self.costs.breach(point.gradient, skip=w)
            if j is None:
                return point
            signs = signs_of(w) | {j: sign(point.gradient.at([j])[0])}

    def _feasible(self, w: Sparse) -> Sparse:
        if not self.delta.dot(w):
            j = (self.costs * ZERO).breach(self.delta, skip=())
            if j is None:
                raise InfeasibleError(
                    "ROAD is infeasible: the class means are equal, so no w has "
                    "δᵀw = 2. Use LassoProblem, which gives β = 0."
                )
            w = {j: fmpq(1)}
        return moved({}, 2 / self.delta.dot(w), w)


def solve(data: Sample, alpha: Number, guess: Array | None) -> Solution:
    """The exact optimum, whatever the float `guess`. Its dual point is (ν,)."""
    road = _Road(data, alpha)
    w, objective, nu, gradient = road.optimum(guess)
    optimal = road.delta.dot(w) == 2 and proof.is_subgradient(gradient, road.costs, w)
    return proof.solution(
        data,
        road.costs.factor,
        w,
        objective,
        to_fractions([nu]),
        optimal,
        is_unique(road.total, road.costs, road.costs.tight(gradient), w),
    )


def certify(
    data: Sample,
    alpha: Number,
    coef: Array,
    tol: float,
    guess: Array | None = None,
    negligible: float = 0.0,
) -> Certificate:
    """The distance of the objective at `coef` from the optimum, over the larger.

    If both are `negligible`, they count as zero.
    """
    road, floats = _Road(data, alpha), coef.astype(float)
    w, objective, nu, gradient = road.at(to_sparse(coef))
    norms = np.sqrt(data.covariance.diagonal())
    with np.errstate(all="ignore"):
        scales = to_float(nu) * np.abs(data.delta) + np.abs(floats) @ norms * norms
        scales += road.costs.ball.centre
    least = road.optimum(floats if guess is None else guess).objective
    zero = max(objective, least) <= to_fmpq(negligible)
    gap = ZERO if zero else proof.relative_gap(objective, least)
    breach = ZERO if zero else proof.worst_breach(gradient, road.costs, w, scales)
    return proof.measured(gap, max(breach, abs(road.delta.dot(w) / 2 - 1)), tol, least)
