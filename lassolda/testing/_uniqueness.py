"""A sufficient test that every optimum lies beside a certified answer.

Let A be the centred design over √n. Under the squared loss, with any convex penalty
and constraints, an answer b whose objective is within ε of the optimum has
‖A(b − β)‖² ≤ 2ε for every optimum β. So b is close to all of them if the columns that
they can use are independent.

When the columns as a whole are not, the gap rules some out. It bounds the gradient at
an optimum by h, entry by entry. Under ℓ1, group norms and SLOPE, a feature on which
prox(h, α) is zero is then zero at every optimum: this is the gap safe screening rule.
"""

from typing import Any

import numpy as np

from .._data.sample import Sample
from .._penalties.convex import ElasticNet, GroupLasso
from .._penalties.slope import SLOPE
from .._problems.lasso import LassoProblem
from .._types import Array

_EPS = np.finfo(float).eps
_SCREENED = ElasticNet, GroupLasso, SLOPE


def is_least_squares(problem: Any) -> bool:
    """Whether this is Lasso-LDA on rows of data, with its usual loss."""
    return (
        isinstance(problem, LassoProblem)
        and isinstance(problem.data, Sample)
        and problem.loss is None
    )


def radius(
    problem: Any, alpha: float, coef: Array, gap: float, in_floats: bool
) -> Array | None:
    """For each feature, a bound on σⱼ|coefⱼ − βⱼ| over all optima β, or None.

    `gap` bounds the excess of the answer's objective over the optimal one, and
    `in_floats` says whether it holds only up to rounding.
    """
    if not is_least_squares(problem):
        return None
    data, B = problem.data, coef.reshape(len(coef), -1)
    sizes = np.linalg.norm(B, axis=1)
    rounding = 8 * _EPS * (1 + data.deviations @ sizes)
    distance = np.sqrt(2 * (gap + in_floats * rounding))
    usable = np.flatnonzero(
        _usable(problem, alpha, B, distance + rounding) | (sizes > 0)
    )
    deviations = data.deviations[usable]
    if len(usable) >= data.shape[0] or not deviations.all():
        return None
    columns = data.design.columns(usable) / deviations
    least = (
        np.linalg.svd(columns, compute_uv=False).min(initial=1) - columns.size * _EPS
    )
    if least < 1e-9:
        return None
    bounds = np.zeros(len(coef))
    bounds[usable] = distance / least
    return bounds


def _usable(problem: Any, alpha: float, B: Array, distance: float) -> Array:
    """Which features may be non-zero at an optimum whose fit is this close to B's."""
    data = problem.data
    if problem.constraints or not isinstance(problem.penalty, _SCREENED):
        return np.ones(len(B), dtype=bool)
    penalty = problem.penalty.bound(B.shape[:1], data.feature_names)
    if not hasattr(penalty, "prox"):
        return np.ones(len(B), dtype=bool)
    residual = data.target - data.design.dot(B)
    gradient = np.linalg.norm(data.design.tdot(residual), axis=1)
    # The bound must be strict, on a constant column too.
    bound = gradient + np.maximum(2 * distance * data.deviations, 1e-100)
    return penalty.prox(bound[:, None], alpha)[:, 0] != 0
