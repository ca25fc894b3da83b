"""What a native solver and a duality gap need to know of a norm."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .._data.sample import Sample
from .._types import Array


class Norm(ABC):
    """A norm or seminorm P on matrices of shape (p, d), where d = 1 for two classes.

    The first four methods define it. The others only make it faster.
    """

    @abstractmethod
    def __call__(self, beta: Any) -> Any:
        """P(beta), as a CVXPY expression."""

    @abstractmethod
    def value(self, B: Array) -> float:
        """P(B)."""

    @abstractmethod
    def prox(self, V: Array, step: float) -> Array:
        """argmin ‖B − V‖²/2 + step·P(B)."""

    @abstractmethod
    def dual_norm(self, G: Array) -> float:
        """max ⟨G, B⟩ over P(B) ≤ 1, once G's part in `null_space` is taken away."""

    def null_space(self, p: int) -> Array:
        """A basis, of shape (p, k), for the columns of any B with P(B) = 0."""
        return np.empty((p, 0))

    def check(self, V: Array, step: float) -> None:  # noqa: B027
        """Raise ValueError if the three functions disagree about prox(V, step)."""

    def alpha_max(self, data: Sample) -> tuple[float, float]:
        """The least α at which the solution is zero, and the top of the default grid.

        They differ for a seminorm, whose grid starts where P(B) leaves zero.
        """
        if not self.null_space(data.shape[1]).size:
            top = float(self.dual_norm(data.correlations))
            return top, top
        free = data.design.dot(self.null_space(data.shape[1]))
        target = data.Y * data.design.root[:, None]
        fit = free @ np.linalg.lstsq(free, target)[0]
        top = float(self.dual_norm(data.design.tdot(target - fit)))
        return math.inf if fit.any() else top, top
