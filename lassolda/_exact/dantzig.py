"""The Dantzig problem in rationals, under weighted ℓ1.

With S = Σ + ρI, a β with |δ − Sβ| ≤ α and a u with |Su| ≤ weights are optimal exactly
when Σⱼ wⱼ|βⱼ| = δᵀu − α‖u‖₁.
"""

from typing import Any, TypeAlias

import numpy as np

from .._data.budget import Budget
from .._data.rational import product, to_float, to_fmpq, to_fmpqs, to_fraction
from .._data.sample import Sample
from .._data.validation import name_column
from .._errors import InfeasibleError
from .._results import Certificate, Solution
from .._types import Array, Number
from . import proof
from .bounds import Bounds
from .descent import signs_of, starting_point
from .gram import ZERO, Gram, Products, Signs, Sparse, moved, to_sparse, vector
from .quadratic import has_ray
from .simplex import Side, improve, invertible_part

Guess: TypeAlias = tuple[Array, Array] | None


class _Dantzig:
    def __init__(
        self, data: Sample, alpha: Number, weights: Any, ridge: Number
    ) -> None:
        self.data, self.p, self.alpha = data, data.shape[1], to_fmpq(alpha)
        budget = Budget(data.rational, "This exact Dantzig solution")
        self.gram = Gram(data.rational, True, to_fmpq(ridge), budget)
        self.delta = Products(data.rational, data.rational.contrast)
        self.levels = Bounds(self.p, factor=self.alpha)
        self.weights = Bounds(self.p, weights)
        self.primal = Side(self.gram, self.delta, -1, self.levels)
        self.dual = Side(self.gram, self.delta * 0, 1, self.weights)

    def optimise(self, guess: Guess) -> None:
        """Leave both sides at an optimum, or raise `InfeasibleError`."""
        primal, dual = self.primal, self.dual
        start = top = np.abs(self.data.delta).max()
        if guess is not None and np.isfinite(guess).all():
            start = min(self._adopt(*guess), top)
        # Pivots wander far below the floor, so α comes down by stages. The first is
        # short: a guess from just above the floor is a pivot or so from the witness.
        stages = start * (1 - 1e-6) * 0.9 ** np.arange(44)
        stages = stages[stages > to_float(self.alpha) + 1e-9 * top]
        # Any basis is dual feasible once the weights that it breaches are raised.
        dual.locate(primal)
        excesses = self.weights.excesses(dual.values, dual.tight)
        if raised := [j for j in excesses if excesses[j]]:
            weights = self.weights.weights.astype(object)
            weights[raised] = [to_fraction(2 * abs(g)) for g in dual.values.at(raised)]
            dual.bounds = Bounds(self.p, weights)
        for level in [*to_fmpqs(stages), self.alpha]:
            primal.bounds = Bounds(self.p, factor=level)
            if ray := improve(dual, primal):
                raise self._infeasible(ray)
        if raised:
            dual.bounds = self.weights
            improve(primal, dual)

    def is_optimal(self) -> bool:
        beta, u = self.primal.x, self.dual.x
        return proof.is_subgradient(
            self.dual.values, self.weights, beta
        ) and proof.is_subgradient(self.primal.values, self.levels, u)

    def is_unique(self) -> bool:
        """Whether no direction from β keeps it feasible and complementary to u."""
        beta, u = self.primal.x, self.dual.x
        if np.count_nonzero(self.weights.zero) > self.gram.most_rank:
            return False
        columns = _all_tight(self.dual)
        if len(columns) == len(beta) == len(u):
            return True
        rows = _all_tight(self.primal)
        slack = [i not in u and not self.levels.zero[i] for i in rows]
        block = self.gram.block(list(rows), list(columns))[0]
        block *= np.outer(vector(rows.values()), vector(columns.values()))
        # A row without a multiplier may come away from its bound.
        M = np.hstack([block, -np.eye(len(rows), dtype=object)[:, slack]])
        free = [j in beta or self.weights.zero[j] for j in columns]
        mask = np.array(free + [False] * sum(slack), dtype=bool)
        return not has_ray(product(M.T, M), mask, self.gram.budget)

    @np.errstate(all="ignore")
    def _adopt(self, beta: Array, u: Array) -> float:
        """Take the basis that a float solution suggests. Returns the α it meets."""
        S, ridge = self.data.covariance, to_float(self.gram.ridge)
        residual = self.data.delta - S @ beta - ridge * beta
        level = np.nan_to_num(np.abs(residual).max())
        rows = self._candidates(u, residual, np.full(self.p, level), self.levels)
        weights = self.weights.ball.centre
        columns = self._candidates(beta, S @ u + ridge * u, weights, self.weights)
        self.primal.tight, self.dual.tight = invertible_part(self.gram, rows, columns)
        return level

    def _candidates(
        self, x: Array, values: Array, levels: Array, bounds: Bounds
    ) -> Signs:
        """The support of x, then what else is tight: a degenerate basis needs it."""
        signs = signs_of(starting_point(self.gram, bounds, x))
        near = bounds.finite & (np.abs(values) >= levels * (1 - 1e-9)) & (x == 0)
        others = np.flatnonzero(near)[: len(signs) + self.data.shape[0]].tolist()
        return signs | {j: -1 if values[j] < 0 else 1 for j in others}

    def _infeasible(self, ray: Sparse | None) -> InfeasibleError:
        """Raise α to what each witness proves, until the problem is feasible there."""
        while ray:
            witness = moved({}, 1 / sum(map(abs, ray.values())), ray)
            floor = self.delta.dot(witness)
            self.primal.bounds = Bounds(self.p, factor=floor)
            ray = improve(self.dual, self.primal)
        null = (self.weights * ZERO).breach(self.gram.times(witness), ()) is None
        met = self.primal.bounds.breach(self.primal.values, ()) is None
        proof.proved(null and met and floor > self.alpha)
        remedy = "fewer infinite weights" if self.gram.ridge else "a positive ridge"
        return InfeasibleError(
            f"The Dantzig problem is infeasible at α = {to_float(self.alpha):.6g}: its "
            f"floor is {to_float(floor):.6g}. {self._cause(witness)}Take a larger "
            f"alpha, or {remedy}.",
            proof.dense(witness, self.p),
            to_fraction(floor),
        )

    def _cause(self, witness: Sparse) -> str:
        if len(witness) > 1 or any(self.gram.fit(witness)):
            return ""
        where = name_column(self.data.feature_names, *witness)
        return f"The classes differ in {where}, which is constant within each. "


def _all_tight(side: Side) -> Signs:
    equalities = dict.fromkeys(np.flatnonzero(side.bounds.zero).tolist(), 1)
    return side.bounds.tight(side.values) | equalities


def solve(
    data: Sample, alpha: Number, weights: Any, ridge: Number, guess: Guess
) -> Solution:
    """The exact optimum, whatever the float `guess` of (β, u).

    Below the floor it raises `InfeasibleError`, with an exact witness and floor. The
    best guess is then the optimum just above the floor.
    """
    problem = _Dantzig(data, alpha, weights, ridge)
    problem.optimise(guess)
    return proof.solution(
        data,
        problem.alpha,
        problem.primal.x,
        problem.weights.cost(problem.primal.x),
        proof.dense(problem.dual.x, problem.p),
        problem.is_optimal(),
        problem.is_unique(),
    )


def certify(
    data: Sample,
    alpha: Number,
    weights: Any,
    ridge: Number,
    coef: Array,
    tol: float,
    guess: Guess = None,
) -> Certificate:
    """The distance of the objective at `coef` from the optimum, over the larger."""
    problem, beta = _Dantzig(data, alpha, weights, ridge), to_sparse(coef)
    with np.errstate(all="ignore"):
        spread = np.linalg.norm(data.covariance.factor.dot(coef.astype(float)))
        scales = np.abs(data.delta) + spread * np.sqrt(data.covariance.diagonal())
        scales += problem.levels.ball.centre
    residual = problem.delta - problem.gram.times(beta)
    violation = proof.worst_breach(residual, problem.levels, {}, scales)
    if not problem.weights.finite[list(beta)].all():
        return proof.measured(None, violation, tol)
    try:
        problem.optimise(guess)
    except InfeasibleError:
        return proof.measured(None, violation, tol)
    objective, optimum = map(problem.weights.cost, (beta, problem.primal.x))
    return proof.measured(
        proof.relative_gap(objective, optimum), violation, tol, optimum
    )
