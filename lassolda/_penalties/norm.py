"""What a native solver and a duality gap need to know of a norm."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .._data.base import Data
from .._types import Array

_EPSILON = np.finfo(float).eps


class Norm(ABC):
    """A norm or seminorm P on matrices of shape (p, d), where d = 1 for two classes.

    The four abstract methods define it, with `null_space` for a seminorm.

    Attributes
    ----------
    jacobian : callable or None
        ``jacobian(columns, V, step)`` is a matrix M of shape (k, n·d) with
        MᵀM = AJAᵀ, where J is the Jacobian of the prox at V. It is given Aᵀ and V
        on the rows where the prox is not zero. It only buys speed, for a curved norm.
    is_spectral : bool
        Whether P depends on the singular values alone. That too only buys speed.
    has_declaration : bool
        Whether P can be called on a CVXPY expression.
    """

    jacobian: Any = None
    is_spectral = False
    has_declaration = True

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

    def face(self, X: Array) -> tuple[Array, Array]:
        """X's non-zero rows in an order, and which of them may tie with the next.

        By default any two rows may tie. Ruling out some pairs only buys speed.
        """
        sizes = lengths(X)
        rows = np.flatnonzero(sizes > 0)
        return rows[sizes[rows].argsort()], np.ones(len(rows), dtype=bool)[1:]

    def check(self, V: Array, step: float) -> None:  # noqa: B027
        """Raise ValueError if the three functions disagree about prox(V, step)."""

    def unpenalised(self, data: Data) -> tuple[Array, Array]:
        """An orthonormal basis Q for the fits that cost nothing, and N with AN = Q."""
        basis = self.null_space(data.shape[1])
        if not basis.size:
            return np.empty((data.design.shape[0], 0)), basis
        Q, values, rotation = np.linalg.svd(data.design.dot(basis), full_matrices=False)
        kept = values > 64 * _EPSILON * np.linalg.norm(data.deviations @ np.abs(basis))
        return Q[:, kept], basis @ (rotation[kept].T / values[kept])

    def alpha_max(self, data: Data) -> tuple[float, float]:
        """The least α at which the solution is zero, and the top of the default grid.

        They differ for a seminorm, whose grid starts where P(B) leaves zero.
        """
        free, _ = self.unpenalised(data)
        gradient, fit = data.correlations, free @ (free.T @ data.target)
        if fit.any():
            gradient = data.design.tdot(data.target - fit)
        top = float(self.dual_norm(gradient))
        return math.inf if fit.any() else top, top


def lengths(B: Array) -> Array:
    """The norms along the last axis."""
    if B.shape[-1] == 1:
        return np.abs(B[..., 0])
    return np.sqrt(np.einsum("...d,...d->...", B, B))


def with_lengths(V: Array, sizes: Array) -> Array:
    """V with its rows scaled to these norms. A single column takes them literally."""
    present = lengths(V)
    return V / np.where(present > 0, present, 1)[:, None] * sizes[:, None] + 0.0
