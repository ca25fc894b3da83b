"""Folded concave penalties, which are solved as a sequence of weighted ℓ1 problems."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .._data.validation import read_number
from .._types import Array
from .convex import Penalty


class Concave(Penalty, ABC):
    """Σⱼ p(|βⱼ|), whose slope p′ stays at α up to knee·α and falls to 0 at γα."""

    def __init__(self, gamma: float) -> None:
        self.gamma = float(read_number(gamma, "gamma"))
        if self.gamma <= self._knee + 1:
            raise ValueError(f"gamma must be above {self._knee + 1}, but is {gamma}.")

    @property
    @abstractmethod
    def _knee(self) -> int: ...

    def __call__(self, beta: Any) -> Any:
        raise ValueError(
            f"{self!r} is not convex, so CVXPY cannot declare it. Each of its steps is "
            "the problem with L1(penalty.weights(abs(coef), alpha))."
        )

    def weights(self, sizes: Array, alpha: float) -> Array:
        """p′(sizes)/α: the ℓ1 weights of the tangent at coefficients of these sizes."""
        if not alpha:
            return np.ones_like(sizes)
        return np.clip((self.gamma - sizes / alpha) / (self.gamma - self._knee), 0, 1)

    def value(self, sizes: Array, alpha: float) -> float:
        """Σⱼ p(sizesⱼ)/α, so that the objective holds α times this."""
        if not alpha:
            return float(sizes.sum())
        reach = np.minimum(sizes, self.gamma * alpha)
        bend = np.maximum(reach - self._knee * alpha, 0)
        return float((reach - bend**2 / (2 * alpha * (self.gamma - self._knee))).sum())


class SCAD(Concave):
    """Fan and Li's penalty: p′(t) = min(α, (γα − t)₊/(γ − 1)).

    Its certificate claims a stationary point, which need not be the global optimum.

    Parameters
    ----------
    gamma : float above 2
    """

    _knee = 1

    def __init__(self, gamma: float = 3.7) -> None:
        super().__init__(gamma)


class MCP(Concave):
    """Zhang's minimax concave penalty: p′(t) = (α − t/γ)₊.

    Its certificate claims a stationary point, which need not be the global optimum.

    Parameters
    ----------
    gamma : float above 1
    """

    _knee = 0

    def __init__(self, gamma: float = 3.0) -> None:
        super().__init__(gamma)
