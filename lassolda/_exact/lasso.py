"""Lasso-LDA in rationals, under weighted ℓ1 and the elastic net.

With costs a = α·l1_ratio·weights and μ = α(1 − l1_ratio), β is optimal exactly when
the gradient g = Xᵀ(ỹ − Xβ)/n − μβ has |g| ≤ a, and gⱼ = aⱼ·sign βⱼ where βⱼ ≠ 0.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq
from scipy import sparse

from .._data.budget import Budget
from .._data.rational import inner, to_float, to_fmpq, to_fractions
from .._data.sample import Sample
from .._results import Certificate, Path, Solution
from .._types import Array, Number
from . import proof
from .bounds import Bounds
from .descent import is_unique, minimise_on, signs_of, starting_point
from .gram import ZERO, Gram, Products, Sparse, moved, sign, to_sparse, vector


class _Point(NamedTuple):
    beta: Sparse
    residual: Array
    gradient: Products


class _Lasso:
    def __init__(self, data: Sample, ridge: fmpq, budget: Budget) -> None:
        self.data = data.rational
        self.gram = Gram(self.data, False, ridge, budget)
        self.correlations = Products(self.data, self.data.shares * self.data.labels)

    def at(self, beta: Sparse) -> _Point:
        residual = self.data.labels - self.gram.fit(beta)
        extra = moved({}, -self.gram.ridge, beta)
        gradient = Products(self.data, self.data.shares * residual, extra)
        return _Point(beta, residual, gradient)

    def objective(self, point: _Point, costs: Bounds) -> fmpq:
        beta, ridge = vector(point.beta.values()), self.gram.ridge
        squares = inner(point.residual, point.gradient.v) + inner(beta, ridge * beta)
        return squares / 2 + costs.cost(point.beta)

    def optimum(self, costs: Bounds, guess: Array | None) -> _Point:
        """Each round lowers the objective, so no set of signs comes twice."""
        beta = starting_point(self.gram, costs, guess)
        signs = signs_of(beta)
        while True:
            b = self.correlations.at(signs) - costs.at(signs) * vector(signs.values())
            free = costs.zero[list(signs)]
            beta = minimise_on(self.gram, signs, free, b, beta, len(signs))
            point = self.at(beta)
            j = costs.breach(point.gradient, skip=beta)
            if j is None:
                return point
            signs = signs_of(beta) | {j: sign(point.gradient.at([j])[0])}

    def knots(self, weights: Bounds, end: fmpq) -> Iterator[tuple[fmpq, _Point]]:
        """The path from α_max down to `end`, wherever its direction changes."""
        free = dict.fromkeys(np.flatnonzero(weights.zero).tolist(), 1)
        held = Bounds(len(weights.zero), np.where(weights.zero, 0, np.inf))
        point = self.optimum(held, None)
        nothing = point.gradient * 0
        inverse, tight = weights.first_hit(nothing, point.gradient, free, None)
        alpha = end if inverse is None else max(1 / inverse, end)
        joined = list(tight)
        while alpha > end:
            yield alpha, point
            # β(α − t) = β + td, where d solves a program on the tight columns alone.
            beta = point.beta
            signs = signs_of(beta) | {j: tight[j] for j in joined} | tight | free
            loose = np.array([j in beta or j in free for j in signs])
            b = weights.at(signs) * vector(signs.values())
            active = len(beta) + bool(joined)
            d = minimise_on(self.gram, signs, loose, b, {}, active)
            # In τ = α/α′ − 1, β·α/α′ and g·α/α′ are linear, with their values at
            # α′ = 0 for slopes, and the bounds on the second stand still.
            limit = self.at(moved(beta, alpha, d))
            times = [
                -beta[j] / slope
                for j, slope in limit.beta.items()
                if j in beta and j not in free and sign(slope) != sign(beta[j])
            ]
            time = min([*times, alpha / end - 1] if end else times, default=None)
            time, hits = (weights * alpha).first_hit(
                point.gradient, limit.gradient, [*beta, *d, *free], time
            )
            following = ZERO if time is None else alpha / (1 + time)
            point, alpha = self.at(moved(beta, alpha - following, d)), following
            joined = list(hits)
            tight = (weights * alpha).tight(point.gradient) if alpha else {}
        yield end, point


def _pose(
    data: Sample, alpha: Number, weights: Any, l1_ratio: Number
) -> tuple[_Lasso, Bounds]:
    level, share = to_fmpq(alpha), to_fmpq(l1_ratio)
    budget = Budget(data.rational, "This exact Lasso solution")
    lasso = _Lasso(data, level * (1 - share), budget)
    return lasso, Bounds(data.shape[1], weights, level * share)


def solve(
    data: Sample, alpha: Number, weights: Any, l1_ratio: Number, guess: Array | None
) -> Solution:
    """The exact optimum, whatever the float `guess`. Its dual point is ỹ − Xβ."""
    lasso, costs = _pose(data, alpha, weights, l1_ratio)
    point = lasso.optimum(costs, guess)
    return proof.solution(
        data,
        to_fmpq(alpha),
        point.beta,
        lasso.objective(point, costs),
        to_fractions(point.residual),
        proof.is_subgradient(point.gradient, costs, point.beta),
        is_unique(lasso.gram, costs, costs.tight(point.gradient), point.beta),
    )


def path(
    data: Sample, weights: Any, alpha_min: Number = 0, guess: Array | None = None
) -> Path:
    """The knots above `alpha_min`, then that point. Between them β is linear in α.

    A float `guess` of the last point lets a path that is too long be refused at once.
    """
    p, end = data.shape[1], to_fmpq(alpha_min)
    budget = Budget(data.rational, "This exact path", "End it at a larger alpha")
    lasso, bounds = _Lasso(data, ZERO, budget), Bounds(p, weights)
    size = min(lasso.gram.most_rank, bounds.finite.sum())
    if end:
        size = 0 if guess is None else np.count_nonzero(guess)
    budget.foresee(float(size) ** 4 / 2)  # some two knots for each size of support
    alphas, betas, objectives, certificates = [], [], [], []
    for alpha, point in lasso.knots(bounds, end):
        costs = bounds * alpha
        alphas.append(alpha)
        betas.append(point.beta)
        objective = lasso.objective(point, costs)
        objectives.append(to_float(objective))
        optimal = proof.is_subgradient(point.gradient, costs, point.beta)
        certificates.append(proof.proved(optimal, objective))
    return Path(
        alphas=np.array([to_float(alpha) for alpha in alphas]),
        coefs=sparse.csr_array(np.array([proof.rounded(beta, p) for beta in betas])),
        objectives=np.array(objectives),
        certificates=tuple(certificates),
        coef_shape=(p,),
        feature_names=data.feature_names,
        exact_alphas=to_fractions(alphas),
        exact_coefs=np.array([proof.dense(beta, p) for beta in betas]),
    )


def certify(
    data: Sample,
    alpha: Number,
    weights: Any,
    l1_ratio: Number,
    coef: Array,
    tol: float,
    guess: Array | None = None,
) -> Certificate:
    """The true excess of the objective at `coef`, over the objective at β = 0."""
    lasso, costs = _pose(data, alpha, weights, l1_ratio)
    point, null = lasso.at(to_sparse(coef)), 2 * lasso.data.q
    floats = coef.astype(float)
    with np.errstate(all="ignore"):
        scales = data.deviations * np.sqrt(2 * to_float(null)) + costs.ball.centre
        scales += to_float(lasso.gram.ridge) * np.abs(floats)
    violation = proof.worst_breach(point.gradient, costs, point.beta, scales)
    if not costs.finite[list(point.beta)].all():
        return proof.measured(None, violation, tol)
    least = lasso.objective(
        lasso.optimum(costs, floats if guess is None else guess), costs
    )
    excess = lasso.objective(point, costs) - least
    return proof.measured(excess / null, violation, tol, least)
