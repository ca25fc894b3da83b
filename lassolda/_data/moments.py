"""Data without rows: a covariance, the class means and their proportions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._types import Array
from . import validation
from .base import Data
from .conditioning.floats import FloatSelection
from .conditioning.population import PopulationSelection
from .conditioning.selection import Selection
from .hashing import Guard
from .operators import Covariance, Operator
from .population import PopulationCovariance, read_covariance, to_fractions


class Moments(Data):
    """Classes known only by their moments. It serves wherever a `Sample` is data.

    A problem on it has the objective that it would have on a sample with these
    moments. Ints, Fractions and Decimals are kept whole for the exact routes.

    Parameters
    ----------
    covariance : matrix or data frame of shape (p, p), or an operator
        Σ, within classes. It must be symmetric and positive semi-definite. `AR`,
        `Equicorrelated`, `Brownian`, `Block` and a sample's covariance are never
        formed as a matrix.
    delta : array of shape (p,) or (K, p)
        δ = μ₊ − μ₋ for two classes, or the means of any number of them.
    proportions : array of shape (K,)
        The share of each class, with the negative class first.
    feature_names : sequence of length p, optional
        By default, the labels of `covariance` or of `delta`.

    Attributes
    ----------
    classes : ndarray of shape (K,)
        −1 and 1 for two classes, and 0, 1, 2, … for more.
    offsets : ndarray of shape (K, p)
        The class means less the overall mean.
    deviations : ndarray of shape (p,)
        Overall standard deviations.
    design : operator
        With Σ = RᵀR and q = π₊π₋, the rows of R, then √q·δᵀ, then a row of zeros.
        The Lasso's `target` is 2√q in the row of δ, and 0 in the others.

    Examples
    --------
    >>> import lassolda as ll
    >>> data = ll.Moments([[1, 0.5], [0.5, 1]], delta=[1, 0])
    >>> ll.greedy_search(data).coef.round(4)
    array([ 1.3333, -0.6667])
    """

    __module__ = "lassolda"

    def __init__(
        self,
        covariance: Any,
        delta: Any,
        proportions: Any = (0.5, 0.5),
        *,
        feature_names: Any = None,
    ) -> None:
        self._source: Covariance | PopulationCovariance
        if isinstance(covariance, Covariance):
            self._source, self._guard = covariance, covariance.guard
        else:
            self._source = read_covariance(covariance, definite=False)
            self._guard = Guard()
        p = self._source.shape[0]
        self._means = _read_means(delta, p)
        names = _read_labels(covariance, delta, proportions)
        self.feature_names = validation.read_names(
            names if feature_names is None else feature_names, p
        )
        K = len(self._means)
        self.classes = np.array([-1, 1]) if K == 2 else np.arange(K)
        self.proportions = validation.read_priors(proportions, K, "proportions")
        self._given_proportions = to_fractions(proportions)
        self._differences = (self._means - self._means[0]).astype(float)
        self.offsets = self._differences - self.proportions @ self._differences
        between = self.proportions @ self.offsets**2
        self.deviations = np.sqrt(self._source.diagonal() + between)
        self.scale = np.ones(p)
        self._spread = np.sqrt(self.proportions @ self.class_scores[:, 0] ** 2)
        rows = np.vstack([self.correlations.T / self._spread, np.zeros(p)])
        self.design = Stacked(self._source.factor, rows, self.scale)
        self.shape = self.design.shape

    @property
    def delta(self) -> Array:
        """δ = μ₊ − μ₋, of shape (p,)."""
        self.require_two_classes("delta")
        return self._differences[1] / self.scale

    @cached_property
    def covariance(self) -> Covariance:
        """Σ, as a (p, p) operator."""
        factor = Stacked(self._source.factor, np.zeros_like(self.offsets), self.scale)
        variances = self._source.diagonal() / self.scale**2
        return _Rescaled(factor, variances, self._guard, self._source)

    @property
    def Y(self) -> Array:
        """The same as `target`, since every row has weight 1."""
        rows, K = self.shape[0], len(self.classes)
        return self._spread * np.eye(rows, K - 1, K - rows)

    @property
    def distinct_rows(self) -> int:
        """The fewest rows that a sample with these moments is known to need."""
        return self._source.rank_bound + len(self.classes)

    @property
    def exact_proportions(self) -> Array:
        """`proportions`, in Fractions that sum to 1."""
        return self._given_proportions / self._given_proportions.sum()

    @cached_property
    def exact_offsets(self) -> Array:
        """`offsets`, in Fractions."""
        means = self._exact_means()
        return (means - self.exact_proportions @ means) / to_fractions(self.scale)

    def selection(self, exact: bool, steps: int = 0) -> Selection:
        # In floats, only a factor tells a singular Σ from an ill-conditioned one.
        given = isinstance(self._source, PopulationCovariance)
        if exact or (given and self._source.rank_bound == self.shape[1]):
            return PopulationSelection(self, exact)
        return FloatSelection(self)

    def _exact_means(self) -> Array:
        return to_fractions(self._means)

    def __repr__(self) -> str:
        return f"Moments of {len(self.classes)} classes on {self.shape[1]} features"


@dataclass(frozen=True, eq=False)
class Stacked(Operator):
    """An operator over some dense rows, with each column divided by its scale."""

    top: Operator
    rows: Array
    scale: Array

    @property
    def shape(self) -> tuple[int, int]:
        return self.top.shape[0] + len(self.rows), len(self.scale)

    def columns(self, indices: Array) -> Array:
        block = np.vstack([self.top.columns(indices), self.rows[:, indices]])
        block /= self.scale[indices]
        return block

    def dot(self, v: Array) -> Array:
        v = (v.T / self.scale).T
        return np.concatenate([self.top.dot(v), self.rows @ v])

    def tdot(self, u: Array) -> Array:
        above, below = np.split(u, [self.top.shape[0]])
        return ((self.top.tdot(above).T + below.T @ self.rows) / self.scale).T


@dataclass(frozen=True, eq=False, repr=False)
class _Rescaled(Covariance):
    """A given covariance, read by its own entries and not through their factor."""

    factor: Stacked
    _source: Covariance | PopulationCovariance

    @property
    def rank_bound(self) -> int:
        return self._source.rank_bound

    def columns(self, indices: Array) -> Array:
        scale = self.factor.scale
        return self._source.columns(indices) / scale[:, None] / scale[indices]

    def toarray(self) -> Array:
        return self._source.toarray() / np.outer(self.factor.scale, self.factor.scale)

    def exact_diagonal(self) -> Array:
        return self._source.exact_diagonal() / to_fractions(self.factor.scale) ** 2

    def exact_columns(self, indices: Array, rows: Array | None = None) -> Array:
        block, scale = self._source.exact_columns(indices, rows), self.factor.scale
        if (scale == 1).all():
            return block
        left = to_fractions(scale if rows is None else scale[rows])
        return block / np.outer(left, to_fractions(scale[indices]))


def _read_means(delta: Any, p: int) -> Array:
    """The class means, from some origin, in floats if those lose no digit."""
    given = validation.read_finite(delta, "delta")
    if given.dtype != float:
        given = to_fractions(given)
    if given.shape == (p,):
        return np.array([0 * given, given])
    if given.ndim != 2 or given.shape[1] != p or len(given) < 2:
        raise ValueError(
            f"delta has shape {given.shape}, but the covariance needs shape ({p},), or "
            f"(K, {p}) for the means of K ≥ 2 classes."
        )
    return given


def _read_labels(covariance: Any, delta: Any, proportions: Any) -> Any:
    """The features' names, once the labels of pandas objects are seen to agree."""
    columns = validation.column_names(covariance)
    is_table = np.ndim(delta) == 2
    own = validation.column_names(delta) if is_table else validation.index_of(delta)
    if validation.is_reordered(columns, own):
        raise ValueError(
            "delta names the covariance's features in another order. Pass "
            "delta[covariance.columns]."
        )
    if is_table:
        validation.require_same_order(delta, proportions, "proportions", "delta")
    return own if columns is None else columns
