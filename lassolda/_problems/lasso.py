"""Lasso-LDA."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._certificates import lasso as sums_of_norms
from .._certificates import norm as single_norm
from .._conic.images import Image, Residual
from .._data.sample import Sample
from .._limits import limits
from .._penalties.concave import Concave
from .._penalties.norms import Norms
from .._points import Run
from .._results import Certificate, Path, Solution
from .._solvers.blocks import BlockDescent
from .._solvers.concave import Reweighting
from .._solvers.homotopy import LassoHomotopy
from .._solvers.norm import NormSolver
from .._types import Array, Number
from .base import Problem
from .method import Shortcut
from .routes import Verdict
from .statement import require_function

_SOLVERS: list[Any] = [LassoHomotopy, BlockDescent, NormSolver, Reweighting]


@dataclass(frozen=True, eq=False, repr=False)
class LassoProblem(Problem):
    """Lasso-LDA: min loss(Y − Xβ) + α·P(β), with X and the labels Y centred.

    By default the loss is ‖Y − Xβ‖²/(2n), and `alpha_max` under ℓ1 is 2q‖δ‖∞. A
    solution's `dual` is then the residual Y − Xβ, of shape (n,), or (n, K − 1) for
    K > 2 classes. Under another loss it is that loss's gradient.

    Parameters
    ----------
    data : Sample, Moments or Gaussian
    penalty : Penalty, its name, or a function
        A function takes a CVXPY variable of shape (p,), or (p, K − 1) for K > 2
        classes. It returns a convex scalar expression, or a pair of one and a list of
        the constraints that it needs.
    constraints : function, optional
        It takes that variable, and returns a list of CVXPY constraints.
    loss : function, optional
        ``loss(r)`` takes the residual, in which a row of weight k appears k times.
        ``loss(r, w)`` takes each row of positive weight once, and weights that sum
        to 1. It returns what a penalty's function does.

    Examples
    --------
    >>> import lassolda as ll
    >>> data = ll.Sample([[-1, 0], [-1, 1], [1, 1], [1, 0]], [0, 0, 1, 1])
    >>> ll.LassoProblem(data).solve(0.25).coef
    array([0.75, 0.  ])
    """

    __module__ = "lassolda"

    loss: Callable[..., Any] | None = None

    _from_zero = True

    def __post_init__(self) -> None:
        require_function(self.loss, "loss", "lambda r: cp.norm2(r)")
        super().__post_init__()

    def _images(self, data: Any, number: Callable[[Any], Any]) -> list[Image]:
        # The design holds the roots of the weights, which a user's loss must not see.
        rows = (
            () if self.loss is None else (self._rows, 1 / data.design.root[self._rows])
        )
        return [Residual(data.design, data.target, data.deviations, *rows)]

    def _declare(self, alpha: Any, penalty: Any, *images: Any) -> tuple[Any, list[Any]]:
        import cvxpy as cp

        from .._conic.expressions import declare

        if self.loss is None:
            return cp.sum_squares(*images) / 2 + alpha * penalty, []
        weights = [self.data.weights[self._rows] / self.data.n] * self._takes_weights
        return declare(self.loss, "loss", *images, *weights) + alpha * penalty, []

    def _shortcut(self) -> Shortcut | None:
        if self.loss or self._native is None:
            return None
        solvers = (each for each in _SOLVERS if each.supports(self.data, self._native))
        return next((SquareLoss(self, solver) for solver in solvers), None)

    def _convex_top(self) -> tuple[float, float]:
        if isinstance(self._method, SquareLoss):
            return self._native.alpha_max(self.data)
        return super()._convex_top()

    def _dual(self, alpha: float, run: Run) -> Array:
        if self.loss:
            return super()._dual(alpha, run)
        (features, (values,)), residual = run.points, self.data.Y.copy()
        width = 1 + 2**20 // len(residual)  # tall data is read a few columns at a time
        for part in np.split(
            np.arange(len(features)), range(width, len(features), width)
        ):
            residual -= self.data.design.deviations(features[part]) @ values[part]
        return residual.reshape(-1, *self.data.coef_shape[1:])

    @cached_property
    def _takes_weights(self) -> bool:
        assert self.loss
        first, *rest = inspect.signature(self.loss).parameters.values()
        required = any(each.default is each.empty for each in rest[:1] if each.kind < 2)
        # Elsewhere a loss is often loss(y, fitted), which would run, and be nonsense.
        if required and first.name.lower() in ("y", "y_true", "labels", "target"):
            raise TypeError(
                f"The loss takes {first.name!r} and {rest[0].name!r}, but would get "
                "the residual Y − Xβ and the weights. Write loss(r), or loss(r, w)."
            )
        return required or any(each.name in ("w", "weights") for each in rest[:1])

    @cached_property
    def _rows(self) -> Array:
        """The row of the data behind each entry of the residual that a loss gets."""
        if not isinstance(self.data, Sample):
            raise ValueError(
                "A loss needs the rows of the data, which moments do not have. Pass a "
                "Sample, or leave the loss out."
            )
        weights = self.data.weights
        if self._takes_weights:
            return np.flatnonzero(weights)
        if (weights % 1).any():
            raise ValueError(
                "The sample has weights that are not whole numbers, so its rows cannot "
                "be repeated. Write the loss as a function of (r, w)."
            )
        limits.check(
            "conic_entries", self.data.n, "Repeating the rows", "Write loss(r, w)"
        )
        return np.repeat(np.arange(len(weights)), weights.astype(int))


class SquareLoss(Shortcut):
    """The square loss, with a penalty whose dual is known in closed form."""

    def __init__(self, problem: LassoProblem, solver: Any) -> None:
        super().__init__(problem)
        self.penalty, self._solver = problem._native, solver
        self._exact: Any = getattr(self.penalty, "exact", None)
        self.is_rational &= self._exact is not None

    @property
    def name(self) -> str:
        return self._solver.name

    def solver(self) -> Any:
        return self._solver(self.data, self.penalty)

    def run(self, solver: Any, alphas: Array, aim: float) -> Iterator[Run]:
        yield Run(solver.path(alphas, aim))

    def judge(self, alphas: Array, run: Run, tol: float) -> Verdict:
        certify: Any = single_norm.certify
        if isinstance(self.penalty, Norms):
            certify = sums_of_norms.certify
        elif isinstance(self.penalty, Concave):
            certify = sums_of_norms.certify_stationary
        return certify(self.data, self.penalty, alphas, run.points, tol)

    def certify(self, alpha: float, coef: Array, tol: float) -> Certificate:
        found = super().certify(alpha, coef, tol)
        return (
            replace(found, gap=np.inf) if self.violation(alpha, coef) > tol else found
        )

    def objective(self, alpha: float, coef: Array) -> float:
        fit = ((self.data.target - self.data.design.dot(coef)) ** 2).sum() / 2
        if isinstance(self.penalty, Concave):
            return fit + alpha * self.penalty.total(np.linalg.norm(coef, axis=1), alpha)
        return fit + (alpha and alpha * self.penalty.value(coef))

    def violation(self, alpha: float, coef: Array) -> float:
        bounded = isinstance(self.penalty, Norms) and self.penalty.is_bounded
        return super().violation(alpha, coef) if bounded else 0.0

    def solve_exactly(self, alpha: Number) -> Solution:
        from .._exact import lasso

        weights, l1_ratio = self._exact
        return lasso.solve(self.data, alpha, weights, l1_ratio, self.guess(alpha))

    def certify_exactly(self, alpha: Number, coef: Array, tol: float) -> Certificate:
        from .._exact import lasso

        (weights, l1_ratio), guess = self._exact, self.guess(alpha)
        return lasso.certify(self.data, alpha, weights, l1_ratio, coef, tol, guess)

    def knots(self, alpha_min: Number) -> Path:
        from .._exact import lasso

        weights, l1_ratio = self._exact
        if l1_ratio != 1:
            return super().knots(alpha_min)
        guess = self.guess(alpha_min) if alpha_min else None
        return lasso.path(self.data, weights, alpha_min, guess)
