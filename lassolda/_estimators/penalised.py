"""The classifiers that solve a problem at an α chosen by cross-validation."""

import math
from functools import partial
from typing import Any, Self

import numpy as np

from .._data.sample import Sample
from .._data.validation import read_weights
from .._points import Points
from .._problems.base import Problem
from .._problems.dantzig import DantzigProblem
from .._problems.lasso import LassoProblem
from .._problems.penalised import Constraints
from .._problems.road import RoadProblem
from .._types import Array
from .tuning import TunedClassifier

_COMMON = """alpha : "cv", number or array
        "cv" tunes α over the problem's default grid, and an array over its values.
    solver : str
        "auto", or the name of a solver in CVXPY.
    standardize : bool
        Divide each column by its standard deviation (divisor n) first. `alpha`,
        penalties and `solution_` are on that scale.
    priors : array of shape (K,), or a dict or Series keyed by label, optional
        By default, the class proportions.
    cv : int, splitter or list of (train, test)
        An int gives that many stratified folds, or fewer if a class is smaller.
    scoring : str or callable, optional
        The loss "gaussian" (the default), "brier", "error" or "log_loss", or a
        scikit-learn scorer. "gaussian" is the error of normal curves fitted to the
        held-out log-odds, and varies less than a count of mistakes.
    one_se : bool
        Take the sparsest model within one standard error of the best.
    n_jobs : int, optional
        How many folds to run at once.

    Attributes
    ----------
    coef_ : ndarray of shape (1, p), or (K, p) for K > 2
    intercept_ : ndarray of shape (1,), or (K,)
        With `coef_`, the log-odds in the units of the given X.
    direction_ : ndarray of shape (p,), or (p, K − 1) for K > 2
        β in the units of the given X. Constraints bind it; `coef_` rescales it.
    support_ : ndarray of int
    alpha_ : float
    solution_ : Solution
    rule_ : Rule
    cv_results_ : dict or None
        "alpha", "mean_loss", "se_loss" and "mean_size", of shape (m,), and
        "fold_loss", of shape (folds, m). `best_index_` points into them."""


class PenalisedClassifier(TunedClassifier):
    alpha: Any
    solver: str
    standardize: bool

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__doc__ = cls.__doc__ and cls.__doc__.replace("{common}", _COMMON)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X of shape (n, p) and labels y. A weight of k counts as k rows."""
        data = self._read(X, y, sample_weight)
        problem, alpha = self._pose(self._prepared(data)), self.alpha
        if isinstance(alpha, str) and alpha != "cv":
            raise ValueError(
                f"alpha must be 'cv', a number or an array, but is {alpha!r}."
            )
        if isinstance(alpha, str) or np.ndim(alpha):
            native = problem._routes(self.solver)[0] in (
                "homotopy",
                "simplex",
                "blocks",
            )
            splits = self._splits(data)
            alphas = self._grid(problem, native)
            path = partial(self._path, alphas)
            alpha = self._tune(data, splits, "alpha", alphas, path, threads=native)
        self.solution_ = problem.solve(alpha, self.solver)
        self.alpha_ = self.solution_.alpha
        self.direction_ = (self.solution_.coef.T / problem.data.scale).T
        self._adopt(problem.data.rule(self.solution_.coef, self.priors))
        return self

    def _pose(self, data: Sample) -> Problem:
        raise NotImplementedError

    def _prepared(self, data: Sample) -> Sample:
        return data.standardized() if self.standardize else data

    def _grid(self, problem: Problem, native: bool) -> Array:
        if not isinstance(self.alpha, str):
            alphas = read_weights(self.alpha, None, "alpha").astype(float)
            if not len(alphas):
                raise ValueError("alpha is empty. Give 'cv', or some values.")
            return np.unique(alphas)[::-1]
        tall = problem.data.n > problem.data.shape[1]
        depth = 1e-4 if problem.alpha_max == math.inf else 1e-3 if tall else 1e-2
        return problem.grid(100 if native else 20, depth)

    def _path(self, alphas: Array, fold: Sample) -> Points:
        problem = self._pose(fold)
        routes, own_grid = problem._routes(self.solver), isinstance(self.alpha, str)
        alphas = self._fold_grid(problem, alphas) if own_grid else alphas
        pieces = problem._within_reach(alphas, routes, saturate=own_grid)
        return Points.join([piece.run.points for piece in pieces])

    def _fold_grid(self, problem: Problem, alphas: Array) -> Array:
        """What stands for the default grid in a fold's problem."""
        return alphas


class LassoLDA(PenalisedClassifier):
    """LDA on the direction that minimises ‖Y − Xβ‖²/(2n) + α·P(β), for any K.

    Parameters
    ----------
    penalty : Penalty, its name, or a function
        As in `LassoProblem`.
    constraints : function, optional
        From the direction, in the units of the given X, to CVXPY constraints.
    {common}
    """

    def __init__(
        self,
        alpha: Any = "cv",
        penalty: Any = "l1",
        constraints: Constraints = None,
        solver: str = "auto",
        standardize: bool = True,
        priors: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        one_se: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha, self.penalty, self.constraints = alpha, penalty, constraints
        self.solver, self.standardize, self.priors = solver, standardize, priors
        self.cv, self.scoring, self.one_se, self.n_jobs = cv, scoring, one_se, n_jobs

    def _pose(self, data: Sample) -> Problem:
        return LassoProblem(data, self.penalty, _in_given_units(self.constraints, data))


class BinaryClassifier(PenalisedClassifier):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class DantzigLDA(BinaryClassifier):
    """LDA on the direction that minimises P(β) subject to ‖(Σ + ρI)β − δ‖∞ ≤ α.

    Parameters
    ----------
    ridge : "auto" or number
        ρ. "auto" is √(log p / n)/2 times the columns' mean variance, which makes
        the problem feasible at every α. The value used is kept in `ridge_`.
    penalty, constraints
        As in `LassoLDA`.
    {common}
    """

    def __init__(
        self,
        alpha: Any = "cv",
        ridge: Any = "auto",
        penalty: Any = "l1",
        constraints: Constraints = None,
        solver: str = "auto",
        standardize: bool = True,
        priors: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        one_se: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.ridge = ridge
        self.alpha, self.penalty, self.constraints = alpha, penalty, constraints
        self.solver, self.standardize, self.priors = solver, standardize, priors
        self.cv, self.scoring, self.one_se, self.n_jobs = cv, scoring, one_se, n_jobs

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Sample:
        data = super()._read(X, y, sample_weight)
        self.ridge_ = self.ridge
        if isinstance(self.ridge, str):
            if self.ridge != "auto":
                raise ValueError(
                    f"ridge must be 'auto' or a number, but is {self.ridge!r}."
                )
            variances = data.deviations[data.deviations > 0] ** 2
            unit = 1 if self.standardize or not len(variances) else variances.mean()
            rate = math.sqrt(math.log(max(len(variances), 2)) / data.n)
            self.ridge_ = float(unit * rate / 2)
        return data

    def _pose(self, data: Sample) -> Problem:
        constraints = _in_given_units(self.constraints, data)
        return DantzigProblem(data, self.penalty, constraints, self.ridge_)

    def _fold_grid(self, problem: Problem, alphas: Array) -> Array:
        # Constraints can leave each fold a narrow range of α, all its own.
        return self._grid(problem, native=False) if self.constraints else alphas


class RoadLDA(BinaryClassifier):
    """LDA on the direction that minimises wᵀΣw/2 + α‖w‖₁ subject to δᵀw = 2.

    Parameters
    ----------
    {common}
    """

    def __init__(
        self,
        alpha: Any = "cv",
        solver: str = "auto",
        standardize: bool = True,
        priors: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        one_se: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.solver, self.standardize, self.priors = solver, standardize, priors
        self.cv, self.scoring, self.one_se, self.n_jobs = cv, scoring, one_se, n_jobs

    def _pose(self, data: Sample) -> Problem:
        return RoadProblem(data)


def _in_given_units(constraints: Constraints, data: Sample) -> Constraints:
    if not callable(constraints):
        return constraints
    import cvxpy as cp

    factors = 1 / data.scale.reshape(-1, *[1] * (len(data.coef_shape) - 1))
    factors = np.broadcast_to(factors, data.coef_shape)
    return lambda beta: constraints(cp.multiply(factors, beta))
