"""A problem as CVXPY states it, with a variable for each use of the data."""

from collections.abc import Callable, Sequence
from typing import Any

import cvxpy as cp
import numpy as np

from .._limits import limits
from .._types import Array
from .expressions import Evaluation, Value, declare, declare_constraints, nodes, rebuilt
from .images import Image

_SEMIDEFINITE = {"normNuc", "sigma_max", "lambda_max", "lambda_sum_largest", "log_det"}


class Declaration:
    """min objective(α, β, images) under constraints. Users' functions are read once.

    Parameters
    ----------
    shape : tuple of int
        That of β.
    penalty, constraints : functions of β, as users write them
    images : sequence of Image
        The affine functions of β that hold the data.
    state : function
        From α, P(β) and the images, to the objective and further constraints.

    Attributes
    ----------
    beta, variables : Variable; a Variable for each image
    penalty, restrictions : P(β), and the constraints on β that are not `state`'s
    own : list of Variable
        Those that users' functions made.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        penalty: Callable[[Any], Any],
        constraints: Callable[[Any], Any] | None,
        images: Sequence[Image],
        state: Callable[..., tuple[Any, list[Any]]],
    ) -> None:
        self.beta, self.images = cp.Variable(shape, name="b"), images
        self.alpha = cp.Parameter(name="alpha", nonneg=True)
        self.variables = [
            cp.Variable((len(image.offset), *shape[1:]), name="r") for image in images
        ]
        self.penalty, self.restrictions = rebuilt(
            declare(penalty, "penalty", self.beta),
            declare_constraints(constraints, self.beta) if constraints else [],
            {},
        )
        stated = state(self.alpha, self.penalty, *self.variables)
        self.objective, listed = rebuilt(*stated, {self.alpha.id: self.alpha})
        self.constraints = listed + self.restrictions
        known = {variable.id for variable in (self.beta, *self.variables)}
        every = cp.Problem(cp.Minimize(self.objective), self.constraints).variables()
        self.own = [variable for variable in every if variable.id not in known]
        sides = (side for constraint in self.constraints for side in constraint.args)
        self._domain = [c for side in (self.objective, *sides) for c in side.domain]

    def to_cvxpy(self, alpha: float) -> tuple[Any, Any]:
        """The problem with the data in it, on variables of its own, and its β."""
        beta, ties = cp.Variable(self.beta.shape, name="beta"), []
        leaves = {self.beta.id: beta, self.alpha.id: cp.Constant(alpha)}
        for variable in self.own:
            settings = {
                name: on
                for name, on in variable.attributes.items()
                if on is not None and on is not False
            }
            leaves[variable.id] = cp.Variable(
                variable.shape, variable.name(), **settings
            )
        for variable, image in zip(self.variables, self.images, strict=True):
            leaves[variable.id], needed = image.to_cvxpy(beta)
            ties += needed
        objective, constraints = rebuilt(self.objective, self.constraints, leaves)
        return cp.Problem(cp.Minimize(objective), constraints + ties), beta

    def require_compilable(self) -> None:
        """Raise `LimitError` if the cone form would be too large, before making it."""
        entries = 0.0
        for node in nodes(self.penalty, *self.restrictions):
            name, shapes = type(node).__name__, [arg.shape for arg in node.args]
            if name == "dotsort":
                entries += 100 * node.args[0].size * node.args[1].size
            elif name in _SEMIDEFINITE or name == "PSD":
                order = (
                    sum(shapes[0]) if name in ("normNuc", "sigma_max") else shapes[0][0]
                )
                entries += (order * (order + 1) / 2) ** 2
            elif node.args:
                entries += node.size
        limits.check(
            "conic_entries",
            entries,
            "CVXPY's form of this declaration",
            "Use fewer features. For the Lasso with no loss or constraints, you may "
            "give the norm in NumPy, as lassolda.Penalty(value=, prox=, dual_norm=)",
        )

    def at(self, coef: Array, own: Sequence[Array], alpha: float) -> Evaluation:
        """Every expression's value at coefficients of shape (p, d)."""
        pairs = [(self.beta, Value(coef, abs(coef))), (self.alpha, Value(alpha, alpha))]
        pairs += [(v, Value(x, abs(x))) for v, x in zip(self.own, own, strict=True)]
        for variable, image in zip(self.variables, self.images, strict=True):
            value = image.offset - image.dot(coef)
            pairs.append(
                (variable, Value(value, abs(image.offset) + image.dot_terms(coef)))
            )
        return Evaluation(
            {
                leaf.id: Value(*(np.reshape(part, leaf.shape) for part in value))
                for leaf, value in pairs
            }
        )

    def violation(self, evaluation: Evaluation) -> float:
        """The worst breach of a constraint or of an atom's domain, over its terms."""
        return max(
            map(evaluation.violation, self.constraints + self._domain), default=0.0
        )
