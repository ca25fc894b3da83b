"""What Lasso-LDA and the Dantzig problem share: a penalty and constraints."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._data.sample import Sample
from .._penalties.concave import Concave
from .._penalties.convex import L1, ElasticNet, Penalty
from .._penalties.names import read_penalty
from .._penalties.norms import Norms
from .._points import Points, Run
from .._types import Array, Number
from .base import Problem, Verdict

if TYPE_CHECKING:
    from .._penalties.cone import ConeForm
    from .._penalties.declaration import Declaration

Constraints = Callable[[Any], Any] | None


class PenalisedProblem(Problem):
    """A problem whose concave penalties are solved through their tangents."""

    def __init__(self, data: Sample, penalty: Any, constraints: Constraints) -> None:
        super().__init__(data)
        if not (constraints is None or callable(constraints)):
            raise TypeError(
                f"constraints must be a function, but is {constraints!r}. Write, for "
                "example, constraints=lambda b: [b >= 0]."
            )
        self.constraints = constraints
        self._adopt(read_penalty(penalty))
        self.penalty._require_order(data.feature_names)

    def __repr__(self) -> str:
        constrained = " and constraints" if self.constraints else ""
        return (
            f"{type(self).__name__} with {self.penalty!r}{constrained}, on a "
            f"{self.data!r}"
        )

    def _adopt(self, penalty: Penalty) -> None:
        self.penalty = penalty
        # A concave penalty starts out as ℓ1, so the two have one α_max.
        convex = L1() if isinstance(penalty, Concave) else penalty
        norms = convex._norms(self.data.shape[1])
        self._norms = norms if not self.constraints and self._covers(norms) else None
        self._convex = convex
        if self._norms is None:
            self._tol = 1e-5
            self._declaration  # noqa: B018  (a faulty one is refused at once)

    def _covers(self, norms: Norms | None) -> bool:
        """Whether this problem has a native solver and a duality gap for `norms`."""
        return norms is not None

    @cached_property
    def _declaration(self) -> "Declaration":
        from .._penalties.declaration import Declaration

        return Declaration(self._convex, self.constraints, self.data.coef_shape)

    @cached_property
    def _form(self) -> "ConeForm":
        from .._penalties.cone import ConeForm

        return ConeForm(self._declaration, *self._scales())

    @abstractmethod
    def _scales(self) -> tuple[Array, Array]:
        """The norm of each column, and the gradient of the fit at β = 0."""

    @abstractmethod
    def _propose_convex(self, route: str, alphas: Array) -> Iterator[Run]: ...

    @abstractmethod
    def _judge_convex(self, alphas: Array, run: Run, tol: float) -> Verdict: ...

    @abstractmethod
    def _level(self, alpha: float) -> float:
        """The factor on the penalty in the objective."""

    def _conic_routes(self) -> list[str]:
        from .._backend import general_solvers

        return general_solvers()

    def _with_weights(self, weights: Array) -> Self:
        """The same problem under weighted ℓ1."""
        other = copy(self)
        for derived in ("_declaration", "_form", "_top", "alpha_max"):
            vars(other).pop(derived, None)
        other._adopt(L1(weights))
        return other

    def _propose(self, route: str, alphas: Array) -> Iterator[Run]:
        if isinstance(self.penalty, Concave):
            return self._propose_concave(self.penalty, route, alphas)
        return self._propose_convex(route, alphas)

    def _propose_concave(
        self, penalty: Concave, route: str, alphas: Array
    ) -> Iterator[Run]:
        def step(alpha: float, tangent: Norms) -> Run:
            problem = self._with_weights(tangent.weights)
            return next(problem._propose_convex(route, np.array([alpha])))

        for alpha in alphas:
            yield self._reweigh(penalty, alpha, partial(step, alpha))

    def _reweigh(
        self, penalty: Concave, alpha: float, step: Callable[[Norms], Run]
    ) -> Run:
        """Minimise tangents, from the ℓ1 optimum on, until the weights settle."""
        weights = np.ones(self.data.shape[1])
        change = 0 * weights
        for _ in range(2000):
            run = step(Norms(weights))
            last, weights = weights, penalty.weights(self._sizes(run.points), alpha)
            before, change = change, weights - last
            if np.abs(change).max() <= self._tol / 20:
                break
            rate = change @ before / (before @ before or 1)
            stray = np.linalg.norm(change - rate * before) / np.linalg.norm(change)
            if 0 < rate < 1 and stray < (1 - rate) / 2:
                # The changes form a geometric series, so skip to its sum.
                weights = np.clip(weights + change * rate / (1 - rate), 0, 1)
                change = 0 * change
        return run

    def _judge(self, alphas: Array, run: Run, tol: float) -> Verdict:
        if not isinstance(self.penalty, Concave):
            return self._judge_convex(alphas, run, tol)
        objectives, certificates = np.empty(len(alphas)), []
        for i, alpha in enumerate(alphas):
            one = run.pick([i])
            sizes = self._sizes(one.points)
            weights = self.penalty.weights(sizes, alpha)
            tangent = self._with_weights(weights)
            (value,), (found,) = tangent._judge_convex(alphas[[i]], one, tol)
            bend = self.penalty.value(sizes, alpha) - weights @ sizes
            objectives[i] = value + self._level(alpha) * bend
            violation = max(found.violation, found.gap or 0)
            certificates.append(
                replace(found, gap=None, violation=violation, method="stationarity")
            )
        return objectives, certificates

    def _sizes(self, points: Points) -> Array:
        return np.linalg.norm(points.dense(0, self.data.shape[1]), axis=1)

    @property
    def _is_rational(self) -> bool:
        return (
            isinstance(self.penalty, ElasticNet)
            and self._norms is not None
            and len(self.data.classes) == 2
        )

    @property
    def _exact_penalty(self) -> tuple[Array | None, Number]:
        """The weights and the ℓ1 ratio, with no digit lost."""
        assert isinstance(self.penalty, ElasticNet)
        return self.penalty.weights, self.penalty.l1_ratio

    def _require_rational(self) -> None:
        if self._is_rational:
            return
        if len(self.data.classes) > 2:
            reason = "with more than two classes the optimum is irrational"
        elif isinstance(self.penalty, Concave):
            reason = f"{self.penalty!r} is not convex, so no optimum can be proved"
        elif self.constraints:
            reason = "CVXPY holds constraints in floats"
        else:
            reason = (
                f"the optimum under {self.penalty!r} need not be rational, or is "
                "defined only through CVXPY's floats"
            )
        raise ValueError(
            f"There is no exact route: {reason}. Use L1 (or ElasticNet, for the "
            "Lasso) on two classes without constraints, or exact=False."
        )
