"""The fused lasso."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from .._data.validation import read_number
from .._types import Array, Number
from . import keys
from .norms import Norms, row_norms
from .penalty import BuiltIn


class FusedLasso(BuiltIn):
    """P(β) = r·‖β‖₁ + (1 − r)·Σ |βᵢ − βⱼ|, summed over the edges (i, j) of a graph.

    Parameters
    ----------
    l1_ratio : number in [0, 1]
        r. At 0 the penalty is total variation, and its solutions are dense.
    edges : array of shape (edges, 2), optional
        Pairs of column indices or names. By default, the chain (0, 1), (1, 2), …

    Examples
    --------
    >>> import lassolda as ll
    >>> ll.FusedLasso(0.5).prox([3, 4, 0], step=2)
    array([2., 2., 0.])
    """

    def __init__(self, l1_ratio: Number = 0.5, edges: Any = None) -> None:
        self.l1_ratio = read_number(l1_ratio, "l1_ratio", high=1)
        self.edges = None if edges is None else np.array(list(edges))
        if self.edges is not None and self.edges.shape[1:] != (2,):
            raise ValueError(f"edges has shape {self.edges.shape}, not (edges, 2).")

    def bound(self, shape: tuple[int, ...], feature_names: Array | None = None) -> Any:
        """The penalty on one problem's features."""
        p, ratio = shape[0], float(self.l1_ratio)
        edges = np.arange(p - 1)[:, None] + [0, 1]
        if self.edges is not None:
            ends = self.edges.ravel().tolist()
            edges = keys.columns(ends, p, feature_names, "edges").reshape(-1, 2)
        if ratio == 1 or not len(edges):
            return Norms(np.full(p, ratio))
        return partial(_declare, edges, ratio, 1 - ratio)


def _declare(edges: Array, l1: float, fusion: float, beta: Any) -> Any:
    identity = sparse.eye_array(beta.shape[0], format="csr")
    jumps = row_norms((identity[edges[:, 0]] - identity[edges[:, 1]]) @ beta).sum()
    return l1 * row_norms(beta).sum() + fusion * jumps if l1 else fusion * jumps
