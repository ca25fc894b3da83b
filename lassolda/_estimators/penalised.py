"""The classifiers that solve a problem at an α chosen by cross-validation."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._data.sample import Sample
from .._data.validation import read_number, read_weights
from .._errors import SolverError
from .._points import Points
from .._problems.dantzig import DantzigProblem
from .._problems.lasso import LassoProblem
from .._problems.road import RoadProblem
from .._problems.statement import require_function
from .._results import Solution
from .._types import Array
from . import alphas
from .tuned import COMMON, Choice, TunedClassifier
from .tuning import Family

Constraints = Callable[[Any], Any] | None

_PENALISED = f"""alpha : "cv", number or array
        "cv" tunes α from α_max down, and an array over its values.
    solver : str
        "auto", or the name of a solver in CVXPY.
    standardize : bool
        Divide each column by its standard deviation (divisor n) first. `alpha`,
        penalties and `solution_` are on that scale.
    {COMMON}
    direction_ : ndarray of shape (p,), or (p, K − 1) for K > 2
        β in the units of the given X. Constraints bind it; `coef_` rescales it.
    alpha_ : float
    solution_ : Solution
    path_ : Path or None
        The solutions from α_max down to `alpha_`. It is None if α was given and
        the problem needs CVXPY."""


class PenalisedClassifier(TunedClassifier):
    """A subclass poses a problem, with each of the options that it lists."""

    alpha: Any
    solver: str

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__doc__ = cls.__doc__ and cls.__doc__.replace("{penalised}", _PENALISED)

    def _pose(self, data: Sample, **options: Any) -> Any:
        raise NotImplementedError

    def _options(self, data: Sample) -> list[dict[str, Any]]:
        """The keywords of `_pose` for each family. Those chosen become attributes."""
        return [{"penalty": penalty} for penalty in _listed(self, "penalty")]

    def _is_tuned(self) -> bool:
        if isinstance(self.alpha, str) and self.alpha != "cv":
            raise ValueError(
                f"alpha must be 'cv', a number or an array, but is {self.alpha!r}."
            )
        lists = any(len(_listed(self, name)) > 1 for name in ("penalty", "ridge"))
        return isinstance(self.alpha, str) or np.ndim(self.alpha) > 0 or lists

    def _families(self, data: Sample) -> list[Family]:
        return [
            self._family(partial(self._pose, **options), data)._replace(labels=options)
            for options in self._options(data)
        ]

    def _family(self, pose: alphas.Pose, data: Sample) -> Family:
        if isinstance(self.alpha, str):
            return alphas.path_family(pose, data, None, self.solver)
        if np.ndim(self.alpha):
            given = read_weights(self.alpha, None, "alpha").astype(float)
            if not len(given):
                raise ValueError("alpha is empty. Give 'cv', or some values.")
            return alphas.path_family(pose, data, np.unique(given)[::-1], self.solver)
        alpha = float(read_number(self.alpha, "alpha"))
        family = alphas.path_family(pose, data, np.array([alpha]), self.solver)
        if self.max_features is None:
            return family
        return family._replace(stages=alphas.stages_down_to(alpha, pose(data)))

    def _sparse_to_dense(self, data: Sample) -> Family:
        pose = partial(self._pose, **self._options(data)[0])
        return alphas.path_family(pose, data, None, self.solver)

    def _refit(
        self, data: Sample, small: Sample, choice: Choice
    ) -> tuple[Array, Array]:
        options, alpha = choice.family.labels, choice.setting
        light = self._pose(small, **options)
        self.solution_ = light.solve(alpha, self.solver)
        if small is not data:
            self.solution_ = self._on_all_rows(self._pose(data, **options))
        self.alpha_ = self.solution_.alpha
        coef = (self.solution_.coef.T / alphas.rescaling(light.data, small)).T
        self.direction_ = (coef.T / data.scale).T
        for name, value in options.items():
            setattr(self, f"{name}_", value)
        self.path_, points = None, Points.of(0 * coef)
        if choice.family.threads or self._is_tuned():
            with suppress(SolverError):
                self.path_ = alphas.path_down_to(alpha, light, self.solver)
                points = Points.along(self.path_)
        return coef, alphas.order_of_entry(points)

    def _on_all_rows(self, problem: Any) -> Solution:
        """`solution_`, found on condensed rows, once the data itself certifies it."""
        found = self.solution_
        proof = problem.certify(found.coef, found.alpha, dual=found.dual)
        if not proof.ok:
            return problem.solve(found.alpha, self.solver)
        return replace(found, certificate=proof, dual=self._dual(problem.data, found))

    def _dual(self, data: Sample, found: Solution) -> Array:
        return found.dual


class ProblemLDA(PenalisedClassifier):
    """LDA on the solution of any problem, with α tuned by cross-validation.

    Parameters
    ----------
    pose : callable
        From a `Sample` to a problem on it, or on `Moments` in its units. In a fold's
        sample, the rows that are held out have no weight.
    {penalised}

    Examples
    --------
    >>> import lassolda as ll
    >>> X, y = ll.models.tian_feng_1(50).sample(300, random_state=0)
    >>> model = ll.ProblemLDA(lambda data: ll.DantzigProblem(data, ridge=0.1))
    >>> model.fit(X, y).solution_.certificate.ok
    True
    """

    __module__ = "lassolda"

    def __init__(
        self,
        pose: alphas.Pose,
        alpha: Any = "cv",
        solver: str = "auto",
        standardize: bool = True,
        priors: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        one_se: bool = False,
        n_jobs: int | None = None,
        calibrate: bool = True,
        max_features: int | None = None,
    ) -> None:
        self.pose, self.alpha = pose, alpha
        self.solver, self.standardize, self.priors = solver, standardize, priors
        self.cv, self.scoring, self.one_se, self.n_jobs = cv, scoring, one_se, n_jobs
        self.calibrate, self.max_features = calibrate, max_features

    def _options(self, data: Sample) -> list[dict[str, Any]]:
        return [{}]

    def _needs_rows(self) -> bool:
        return True

    def _pose(self, data: Sample, **options: Any) -> Any:
        example = "lambda data: lassolda.LassoProblem(data)"
        require_function(self.pose, "pose", example)
        problem = self.pose(data) if self.pose is not None else None
        if not hasattr(problem, "follow"):
            raise TypeError(
                f"pose must return a problem, but gave {type(problem).__name__}. "
                f"Write, for example, {example}."
            )
        if problem.data.shape[1] != data.shape[1]:
            raise ValueError(
                f"pose made a problem on {problem.data.shape[1]} features from a "
                f"sample of {data.shape[1]}. Change the columns in a Pipeline instead."
            )
        posed, held_out = problem.data, data.weights == 0
        same_rows = isinstance(posed, Sample) and len(posed.weights) == len(held_out)
        if same_rows and posed.weights[held_out].any():
            raise ValueError(
                "pose made a problem on rows that are held out. Build it on the sample "
                "that pose is given, or keep that sample's weights."
            )
        return problem


class LassoLDA(PenalisedClassifier):
    """LDA on the direction that minimises ‖Y − Xβ‖²/(2n) + α·P(β), for any K.

    Parameters
    ----------
    penalty : Penalty, its name, a function, or a list of these
        As in `LassoProblem`. Cross-validation chooses from a list, into `penalty_`.
    constraints : function, optional
        From the direction, in the units of the given X, to CVXPY constraints.
    loss : function, optional
        As in `LassoProblem`.
    {penalised}

    Examples
    --------
    >>> import lassolda as ll
    >>> X, y = ll.models.tian_feng_1(50).sample(300, random_state=0)
    >>> ll.LassoLDA(max_features=3).fit(X, y).summary()["name"].tolist()
    ['x0', 'x1', 'x4']
    """

    __module__ = "lassolda"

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
        calibrate: bool = True,
        max_features: int | None = None,
        loss: Any = None,
    ) -> None:
        self.alpha, self.penalty, self.constraints = alpha, penalty, constraints
        self.solver, self.standardize, self.priors = solver, standardize, priors
        self.cv, self.scoring, self.one_se, self.n_jobs = cv, scoring, one_se, n_jobs
        self.calibrate, self.max_features, self.loss = calibrate, max_features, loss

    def _needs_rows(self) -> bool:
        return self.loss is not None

    def _dual(self, data: Sample, found: Solution) -> Array:
        """The residual, which has an entry for each row."""
        fitted = data.design.centre(data.design.matrix @ (found.coef.T / data.scale).T)
        return np.subtract(data.Y.reshape(fitted.shape), fitted, out=fitted)

    def _pose(self, data: Sample, **options: Any) -> Any:
        constraints = _in_given_units(self.constraints, data)
        return LassoProblem(data, constraints=constraints, loss=self.loss, **options)


class DantzigLDA(PenalisedClassifier):
    """LDA on the direction that minimises P(β) subject to ‖(Σ + ρI)β − δ‖∞ ≤ α.

    Parameters
    ----------
    ridge : "auto", number or list of numbers
        ρ, kept in `ridge_`. "auto" is √(log p / n)/2 times the columns' mean
        variance, which makes the problem feasible at every α. With alpha="cv", 0 is
        tried too, since a ridge hides a signal under noise that all columns share.
    penalty, constraints
        As in `LassoLDA`.
    norm : function, optional
        As in `DantzigProblem`. With a norm, or K > 2, the problem goes to CVXPY.
    {penalised}

    Examples
    --------
    >>> import lassolda as ll
    >>> X, y = ll.models.tian_feng_1(50).sample(300, random_state=0)
    >>> ll.DantzigLDA(0.6, ridge=0).fit(X, y).support_
    array([0, 1, 4])
    """

    __module__ = "lassolda"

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
        calibrate: bool = True,
        max_features: int | None = None,
        norm: Any = None,
    ) -> None:
        self.ridge = ridge
        self.alpha, self.penalty, self.constraints = alpha, penalty, constraints
        self.solver, self.standardize, self.priors = solver, standardize, priors
        self.cv, self.scoring, self.one_se, self.n_jobs = cv, scoring, one_se, n_jobs
        self.calibrate, self.max_features, self.norm = calibrate, max_features, norm

    def _options(self, data: Sample) -> list[dict[str, Any]]:
        ridges = _listed(self, "ridge")
        if isinstance(self.ridge, str):
            if self.ridge != "auto":
                raise ValueError(
                    f"ridge must be 'auto' or a number, but is {self.ridge!r}."
                )
            variances = data.deviations[data.deviations > 0] ** 2
            unit = 1 if self.standardize or not len(variances) else variances.mean()
            rate = math.sqrt(math.log(max(len(variances), 2)) / data.n)
            ridges = [float(unit * rate / 2)] + [0.0] * isinstance(self.alpha, str)
        options = super()._options(data)
        return [one | {"ridge": ridge} for one in options for ridge in ridges]

    def _pose(self, data: Sample, **options: Any) -> Any:
        constraints = _in_given_units(self.constraints, data)
        return DantzigProblem(data, constraints=constraints, norm=self.norm, **options)

    def _families(self, data: Sample) -> list[Family]:
        auto = isinstance(self.ridge, str)
        return [
            family._replace(optional=auto and family.labels["ridge"] == 0)
            for family in super()._families(data)
        ]

    def _family(self, pose: alphas.Pose, data: Sample) -> Family:
        if self.constraints and isinstance(self.alpha, str):
            return alphas.own_grids_family(pose, data, self.solver)
        return super()._family(pose, data)


class RoadLDA(PenalisedClassifier):
    """LDA on the direction that minimises wᵀΣw/2 + α·P(w) subject to δᵀw = 2.

    Parameters
    ----------
    penalty, constraints
        As in `LassoLDA`.
    {penalised}

    Examples
    --------
    >>> import lassolda as ll
    >>> X, y = ll.models.tian_feng_1(50).sample(300, random_state=0)
    >>> ll.RoadLDA(max_features=3).fit(X, y).support_
    array([0, 1, 4])
    """

    __module__ = "lassolda"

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
        calibrate: bool = True,
        max_features: int | None = None,
        penalty: Any = "l1",
        constraints: Constraints = None,
    ) -> None:
        self.alpha, self.penalty, self.constraints = alpha, penalty, constraints
        self.solver, self.standardize, self.priors = solver, standardize, priors
        self.cv, self.scoring, self.one_se, self.n_jobs = cv, scoring, one_se, n_jobs
        self.calibrate, self.max_features = calibrate, max_features

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _pose(self, data: Sample, **options: Any) -> Any:
        constraints = _in_given_units(self.constraints, data)
        return RoadProblem(data, constraints=constraints, **options)


def _listed(estimator: Any, name: str) -> list[Any]:
    """The values to try for a setting, which may be one or several."""
    value = getattr(estimator, name, None)
    values = list(value) if isinstance(value, list | tuple | np.ndarray) else [value]
    if not values:
        raise ValueError(f"{name} is empty. Give one, or some to choose from.")
    return values


def _in_given_units(constraints: Constraints, data: Sample) -> Constraints:
    if not callable(constraints):
        return constraints
    import cvxpy as cp

    factors = 1 / data.scale.reshape(-1, *[1] * (len(data.coef_shape) - 1))
    factors = np.broadcast_to(factors, data.coef_shape)
    return lambda beta: constraints(cp.multiply(factors, beta))
