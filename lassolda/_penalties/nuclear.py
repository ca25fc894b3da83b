"""The nuclear norm."""

from typing import Any

import numpy as np

from .._types import Array
from .norm import Norm
from .penalty import BuiltIn


class Nuclear(BuiltIn):
    """P(B) = the sum of the singular values of B, of shape (p, K − 1).

    It lowers the number of discriminant directions, and selects no features. With two
    classes it is ‖β‖₂.

    Examples
    --------
    >>> import lassolda as ll
    >>> ll.Nuclear().prox([[3, 0], [0, 1], [0, 0]], step=2)
    array([[1., 0.],
           [0., 0.],
           [0., 0.]])
    """

    __module__ = "lassolda"

    def __init__(self) -> None:
        pass

    def bound(self, shape: tuple[int, ...], feature_names: Array | None = None) -> Any:
        """The penalty on one problem's features."""
        return TraceNorm()


class TraceNorm(Norm):
    """The norm of `Nuclear`."""

    is_spectral = True

    def __call__(self, beta: Any) -> Any:
        import cvxpy as cp

        return cp.norm2(beta) if beta.ndim == 1 else cp.normNuc(beta)

    def value(self, B: Array) -> float:
        return float(np.linalg.norm(B, "nuc"))

    def prox(self, V: Array, step: float) -> Array:
        left, values, right = np.linalg.svd(V, full_matrices=False)
        return left * np.maximum(values - step, 0) @ right + 0.0

    def dual_norm(self, G: Array) -> float:
        return float(np.linalg.norm(G, 2))

    def jacobian(self, columns: Array, V: Array, step: float) -> Array:
        """In the bases of V's singular vectors, J couples entry (i, j) with (j, i)."""
        left, values, right = np.linalg.svd(V)
        rank, size = int((values > step).sum()), max(V.shape)
        # fits[i, j] is the image under A of left[:, i] ⊗ right[j].
        images, right = (
            left.T @ columns,
            np.pad(right, [(0, size - len(right)), (0, 0)]),
        )
        images = np.pad(images, [(0, size - len(images)), (0, 0)])
        i, j = np.triu_indices(rank, m=size)
        one = (images[i, :, None] * right[j, None]).reshape(len(i), -1)
        other = (images[j, :, None] * right[i, None]).reshape(len(i), -1)
        values = np.pad(values, (0, size - len(values)))
        shrunk, square = np.maximum(values - step, 0), j < min(V.shape)
        even = shrunk[i] / np.maximum(values[i] - values[j], shrunk[i])
        even = np.where(i == j, 1 / 4, np.where(j < rank, 1, even) / (1 + square))
        odd = ((shrunk[i] + shrunk[j]) / (values[i] + values[j]))[square] / 2
        return np.concatenate(
            [
                np.sqrt(even)[:, None] * (one + other),
                np.sqrt(odd)[:, None] * (one - other)[square],
            ]
        )
