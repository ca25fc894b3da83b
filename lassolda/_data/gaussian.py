"""Two Gaussian classes with one covariance: the papers' population."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import ndtr

from .._types import Array
from .linear import linear_form
from .moments import Moments
from .population import read_covariance, to_fractions
from .validation import read_coef, read_count, read_finite, read_priors

# An entry of a computed Σ⁻¹δ below this share of the largest is rounding error.
_NEGLIGIBLE = 1e-12


class Gaussian:
    """The classes −1 and +1, distributed as N(−δ/2, Σ) and N(δ/2, Σ).

    Parameters
    ----------
    covariance : AR, Equicorrelated, Brownian, Block, or a (p, p) matrix
    delta, beta : array of shape (p,)
        Give one: the difference of means δ, or Fisher's direction β* = Σ⁻¹δ.
    priors : pair of numbers, optional
        The probabilities of −1 and +1. By default they are equal.

    Attributes
    ----------
    p : int
    covariance : operator of shape (p, p)
    priors : ndarray of shape (2,)
    delta, beta : ndarray of shape (p,)
        A β* computed from δ has literal zeros wherever |βⱼ|·√σⱼⱼ is below 1e-12
        of the largest. Give `beta` to settle the support yourself.

    Examples
    --------
    >>> import lassolda as ll
    >>> model = ll.Gaussian(ll.AR(3, 0.5), beta=[2, 0, 0])
    >>> model.delta, round(model.bayes_error, 4)
    (array([2. , 1. , 0.5]), 0.1587)
    """

    __module__ = "lassolda"

    feature_names = None

    def __init__(
        self, covariance: Any, delta: Any = None, beta: Any = None, priors: Any = None
    ) -> None:
        if (delta is None) == (beta is None):
            raise ValueError("Give exactly one of delta and beta.")
        self.covariance = read_covariance(covariance)
        self.p = self.covariance.p
        priors = (0.5, 0.5) if priors is None else priors
        self.priors, self._given_priors = read_priors(priors, 2), to_fractions(priors)
        self._set_by = "beta" if delta is None else "delta"
        self._given = _read_signal(
            beta if delta is None else delta, self.p, self._set_by
        )
        if delta is None:
            self.beta = self._given.astype(float)
            self.delta = self.covariance @ self.beta
        else:
            self.delta = self._given.astype(float)
            self.beta = self.covariance.solve(self.delta)
            sizes = np.abs(self.beta) * np.sqrt(self.covariance.diagonal())
            self.beta[sizes <= _NEGLIGIBLE * sizes.max()] = 0

    @property
    def support(self) -> Array:
        """The sorted indices where β* is not zero."""
        return np.flatnonzero(self.beta)

    @property
    def mahalanobis_squared(self) -> "_Distance":
        """Δ² = δᵀΣ⁻¹δ, as a float that can be called for Δ² on some features.

        ``model.mahalanobis_squared(features, exact=False)`` is that of `Moments`.
        """
        return _Distance(self)

    @property
    def beta_tilde(self) -> Array:
        """Li and Jia's β̃ = 2q(Σ + qδδᵀ)⁻¹δ with q = π₊π₋: what Lasso-LDA estimates."""
        return least_squares_target(self.delta, self.beta, self.priors)

    @property
    def bayes_error(self) -> float:
        """The least error of any classifier: Φ(−Δ/2) for equal priors."""
        return self.hyperplane_error(self.beta, np.log(self.priors[1] / self.priors[0]))

    @property
    def moments(self) -> Moments:
        """Σ, δ and the priors as `Moments`, which is how a problem reads them."""
        return _GaussianMoments(self)

    @cached_property
    def exact_delta(self) -> Array:
        """δ in Fractions: as given, or exactly Σβ*."""
        if self._set_by == "delta":
            return to_fractions(self._given)
        return self.covariance.exact_dot(self._given)

    @cached_property
    def exact_beta(self) -> Array:
        """β* in Fractions: as given, or exactly Σ⁻¹δ."""
        if self._set_by == "beta":
            return to_fractions(self._given)
        return self.covariance.exact_solve(self._given)

    @property
    def exact_beta_tilde(self) -> Array:
        """`beta_tilde`, in Fractions."""
        priors = self._given_priors / self._given_priors.sum()
        return least_squares_target(self.exact_delta, self.exact_beta, priors)

    def sample(self, n: int, random_state: Any = None) -> tuple[Array, Array]:
        """Draw n rows in random order, with class sizes fixed by the priors.

        Parameters
        ----------
        n : int
            The class +1 gets round(n·π₊) rows, and each class at least one.
        random_state : int, SeedSequence or Generator, optional

        Returns
        -------
        X : ndarray of shape (n, p)
        y : ndarray of ±1, of shape (n,)
        """
        n, rng = read_count(n, "n", 2), np.random.default_rng(random_state)
        positives = np.clip(round(n * self.priors[1]), 1, n - 1)
        y = np.where(rng.permutation(n) < positives, 1, -1)
        X = self.covariance.draw(n, rng)
        for row, label in zip(X, y, strict=True):  # no second n × p array
            row += label / 2 * self.delta
        return X, y

    def error(self, classifier: Any) -> float:
        """The true error of a fitted linear classifier, in closed form.

        For the rule "+1 where wᵀx + b > 0", with s² = wᵀΣw, it is
        π₊·Φ(−(wᵀδ/2 + b)/s) + π₋·Φ(−(wᵀδ/2 − b)/s).

        Parameters
        ----------
        classifier : Rule, or a fitted scikit-learn classifier or pipeline
            Its second class stands for +1. TypeError if it is not linear.
        """
        return self.hyperplane_error(*linear_form(classifier, self))

    def hyperplane_error(self, w: Any, b: float) -> float:
        """The `error` of the rule "+1 where wᵀx + b > 0", for w of shape (p,)."""
        w = read_coef(w, (self.p,))
        if not w.any():
            return float(self.priors[0 if b > 0 else 1])
        size = np.abs(w).max()
        w, b = w / size, b / size
        margins = w @ self.delta / 2 + np.array([-b, b])
        return float(self.priors @ ndtr(-margins / np.sqrt(w @ (self.covariance @ w))))

    def __repr__(self) -> str:
        return (
            f"Gaussian on {self.covariance!r}: β* has {len(self.support)} non-zeros, "
            f"Δ² = {self.mahalanobis_squared:.4g}, Bayes error {self.bayes_error:.2%}"
        )


class _Distance(float):
    """A population's Δ², which takes a subset as the method of other data does."""

    _model: Gaussian

    def __new__(cls, model: Gaussian) -> Self:
        distance = super().__new__(cls, model.delta @ model.beta)
        distance._model = model
        return distance

    def __call__(self, features: Any = None, exact: bool = False) -> Any:
        model = self._model
        if features is None:
            return model.exact_delta @ model.exact_beta if exact else float(self)
        return model.moments.mahalanobis_squared(features, exact)

    def __reduce__(self) -> tuple[Any, ...]:
        return float, (float(self),)  # a saved number need not carry its model


class _GaussianMoments(Moments):
    """Its exact δ may be Σβ*, which is computed only when it is needed."""

    def __init__(self, model: Gaussian) -> None:
        super().__init__(model.covariance, model.delta, model._given_priors)
        self._model = model

    def _exact_means(self) -> Array:
        return np.outer([0, 1], self._model.exact_delta)


def _read_signal(values: Any, p: int, name: str) -> Array:
    """A private copy of p finite numbers, with no digit lost."""
    if np.shape(values) != (p,):
        raise ValueError(
            f"{name} has shape {np.shape(values)}, but the covariance needs shape "
            f"({p},). Pad it with zeros."
        )
    return read_finite(values, name)


def least_squares_target(delta: Array, beta: Array, priors: Array) -> Array:
    """Lemma 2.2: β̃ = 2q/(1 + qΔ²) · β*."""
    q = priors.prod()
    return 2 * q / (1 + q * (delta @ beta)) * beta
