"""Measures exactly how far a point is from optimal, and hands results to the user."""

import math
from fractions import Fraction

import numpy as np
from flint import fmpq

from .._data.ball import Ball
from .._data.rational import to_ball, to_float, to_fmpq, to_fraction
from .._data.sample import Sample
from .._errors import SolverError
from .._results import Certificate, Solution
from .._types import Array
from .bounds import Bounds
from .gram import ZERO, Products, Sparse, sign

METHOD = "exact arithmetic"


def is_subgradient(g: Products, costs: Bounds, x: Sparse) -> bool:
    """Whether g ∈ ∂ Σⱼ costⱼ|xⱼ|, on all p entries."""
    if not costs.finite[list(x)].all() or costs.breach(g, skip=x) is not None:
        return False
    return all(g == sign(x[j]) * costs[j] for j, g in zip(x, g.at(x), strict=True))


def worst_breach(g: Products, costs: Bounds, x: Sparse, scales: Array) -> fmpq:
    """The largest distance of gⱼ from ∂(costⱼ|xⱼ|), over a float scale for each j."""
    scales = np.clip(scales, np.finfo(float).tiny, np.finfo(float).max)

    def largest(indices: list[int]) -> fmpq:
        breaches = (
            (abs(g - sign(x[j]) * costs[j]) if j in x else abs(g) - costs[j])
            / to_fmpq(scales[j])
            for j, g in zip(indices, g.at(indices), strict=True)
        )
        return max([ZERO, *breaches])

    excess = abs(g.ball) - costs.ball
    with np.errstate(all="ignore"):
        likely = int(np.where(costs.finite, excess.centre / scales, -np.inf).argmax())
    worst = largest([j for j in {*x, likely} if costs.finite[j]])
    beaten = (Ball.around(scales) * to_ball(worst) - excess).positive
    rest = np.flatnonzero(costs.finite & ~beaten & ~g.vanishes).tolist()
    return max(worst, largest(rest))


def proved(optimal: bool, objective: fmpq | None = None) -> Certificate:
    """The certificate of a point whose optimality conditions have been tested."""
    if not optimal:
        raise SolverError(
            "An exact solution failed its own check, which is a fault in lassolda. "
            "Please report it with the data."
        )
    return measured(ZERO, ZERO, 0.0, objective)


def measured(
    gap: fmpq | None, violation: fmpq, tol: float, optimum: fmpq | None = None
) -> Certificate:
    """The certificate of anyone's point. A gap of None stands for an infinite one."""
    shown = math.inf if gap is None else to_fraction(gap)
    bound = None if optimum is None else to_fraction(optimum)
    return Certificate(shown, to_fraction(violation), tol, METHOD, bound)


def relative_gap(objective: fmpq, optimum: fmpq) -> fmpq:
    """Their distance over the larger, with 0/0 = 0."""
    return abs(objective - optimum) / (max(objective, optimum) or 1)


def dense(x: Sparse, p: int) -> Array:
    """A vector of p Fractions."""
    values = np.full(p, Fraction(0))
    values[list(x)] = [to_fraction(value) for value in x.values()]
    return values


def rounded(x: Sparse, p: int) -> Array:
    """A vector of p correctly rounded floats."""
    values = np.zeros(p)
    values[list(x)] = [to_float(value) for value in x.values()]
    return values


def solution(
    data: Sample,
    alpha: fmpq,
    x: Sparse,
    objective: fmpq,
    dual: Array,
    optimal: bool,
    unique: bool,
) -> Solution:
    """An exact result in the user's types."""
    coef = dense(x, data.shape[1])
    return Solution(
        alpha=to_fraction(alpha),
        coef=rounded(x, data.shape[1]),
        objective=to_fraction(objective),
        dual=dual,
        solver="exact",
        certificate=proved(optimal, objective),
        feature_names=data.feature_names,
        exact_coef=coef,
        unique=unique,
        precise_coef=coef,
    )
