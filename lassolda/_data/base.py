"""What solvers and certificates read, from a sample or from moments alone."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._types import Array
from . import validation
from .conditioning.selection import Selection
from .hashing import Guard
from .operators import Covariance, Operator


class Data(ABC):
    """K classes on p features, known by their moments and by operators.

    Attributes
    ----------
    shape : tuple of int
        (rows, p), the shape of `design` and of ``covariance.factor``. Their ranks
        are at most rows − 1 and rows − K.
    classes, proportions : ndarray of shape (K,)
    feature_names : ndarray of shape (p,) or None
    offsets : ndarray of shape (K, p)
        The class means less the overall mean.
    deviations : ndarray of shape (p,)
        Overall standard deviations.
    scale : ndarray of shape (p,)
        What each given column is divided by: 1, unless `standardized`.
    design : Operator
        An A whose AᵀA is the total covariance.
    """

    shape: tuple[int, int]
    classes: Array
    proportions: Array
    feature_names: Array | None
    offsets: Array
    deviations: Array
    scale: Array
    design: Operator
    _guard: Guard

    @property
    @abstractmethod
    def covariance(self) -> Covariance:
        """Σ, pooled within classes, as a (p, p) operator."""

    @property
    @abstractmethod
    def Y(self) -> Array:
        """The regression targets before weighting, of shape (rows, K − 1)."""

    @property
    @abstractmethod
    def distinct_rows(self) -> int:
        """How many rows count, if repeats within a class count once.

        The rank of Σ is at most this number less K.
        """

    @property
    @abstractmethod
    def exact_proportions(self) -> Array:
        """`proportions`, in Fractions."""

    @property
    @abstractmethod
    def exact_offsets(self) -> Array:
        """`offsets`, in Fractions."""

    @property
    def exact_delta(self) -> Array:
        """`delta`, in Fractions."""
        self.require_two_classes("exact_delta")
        return self.exact_offsets[1] - self.exact_offsets[0]

    def exact_covariance(self) -> Array:
        """Σ as a (p, p) array of Fractions, for small p."""
        return self.covariance.exact_columns(np.arange(self.shape[1]))

    @property
    def delta(self) -> Array:
        """δ = μ₊ − μ₋, of shape (p,)."""
        self.require_two_classes("delta")
        return self.offsets[1] - self.offsets[0]

    @property
    def coef_shape(self) -> tuple[int, ...]:
        """The shape of a direction: (p,), or (p, K − 1) for K > 2."""
        p, width = self.shape[1], len(self.classes) - 1
        return (p,) if width == 1 else (p, width)

    @cached_property
    def class_scores(self) -> Array:
        """The regression target of each class, of shape (K, K − 1)."""
        shares, width = self.proportions, len(self.classes) - 1
        # Column k contrasts class k + 1 with the classes before it.
        scores = np.eye(width + 1, width, -1) * shares.cumsum()[:-1]
        scores -= np.triu(np.ones_like(scores)) * shares[1:]
        variance = 2 * (shares @ (1 - shares)) / width
        return scores * np.sqrt(variance / (shares @ scores**2))

    @cached_property
    def target(self) -> Array:
        """The T of shape (rows, K − 1) with which the Lasso's loss is ‖T − Aβ‖²/2."""
        target = self.Y * self.design.root[:, None]
        target.flags.writeable = False
        return target

    @cached_property
    def correlations(self) -> Array:
        """AᵀT = XᵀY/n for centred X, of shape (p, K − 1). For two classes it is 2qδ."""
        return ((self.class_scores.T * self.proportions) @ self.offsets).T

    def mahalanobis_squared(self, features: Any = None, exact: bool = False) -> Any:
        """Δ² = δ_Sᵀ Σ_SS⁻¹ δ_S on a set S of features.

        With K classes it is Σₖ πₖ·oₖᵀΣ_SS⁻¹oₖ / ((1 − Σπₖ²)/2), where oₖ is class k's
        mean less the overall mean. A feature that depends linearly on the others adds
        nothing. If a combination of them separates two classes, Δ² is infinite.

        Parameters
        ----------
        features : sequence of int or of str, optional
            Columns or their names. By default, all of them.
        exact : bool
            Return a Fraction, or ``inf``.

        Examples
        --------
        >>> import lassolda as ll
        >>> data = ll.Moments([[2, 1], [1, 2]], delta=[1, 0])
        >>> data.mahalanobis_squared([0]), data.mahalanobis_squared(exact=True)
        (0.5, Fraction(2, 3))
        """
        columns = self.read_features(features, "features")
        self.require_unchanged()
        selection = self.selection(exact, len(columns))
        selection.include(columns)
        return selection.mahalanobis_squared

    @abstractmethod
    def selection(self, exact: bool, steps: int = 0) -> Selection:
        """An empty set of features to condition on, which is to take about `steps`."""

    def read_features(self, features: Any, name: str) -> list[int]:
        """The columns that some indices or names stand for, or all for None."""
        p = self.shape[1]
        if features is None:
            return list(range(p))
        return validation.read_columns(features, self.feature_names, p, name)

    def standardized(self) -> Self:
        """The data with each column that varies divided by its deviation."""
        divisors = np.where(self.deviations > 0, self.deviations, 1)
        other = self._copy()
        other.scale = self.scale * divisors
        other.offsets = self.offsets / divisors
        other.deviations = self.deviations / divisors
        other.design = self.design.over(other.scale)
        return other

    def require_two_classes(self, what: str) -> None:
        """Raise ValueError, naming `what`, unless there are two classes."""
        if len(self.classes) != 2:
            raise ValueError(
                f"Only binary classification is supported by {what}, but y has "
                f"{len(self.classes)} classes. Wrap the estimator in scikit-learn's "
                "OneVsRestClassifier, or use Lasso-LDA or the greedy search."
            )

    def require_unchanged(self) -> None:
        """Raise ValueError if X was edited in place. It costs one pass over X."""
        self._guard.check()

    def checked_once(self) -> AbstractContextManager[None]:
        """A ``with`` block that runs `require_unchanged` only once, at its end.

        That holds too for all that is derived from this data, such as its folds.
        """
        return self._guard.deferred()

    def _copy(self) -> Self:
        """A copy that shares the arrays, and has computed nothing from them yet."""
        other = copy(self)
        for name in vars(self):
            if isinstance(getattr(type(self), name, None), cached_property):
                del vars(other)[name]
        return other
