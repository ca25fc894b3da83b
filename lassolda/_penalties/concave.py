"""Folded concave penalties, which are solved as a sequence of weighted ℓ1 problems."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._data.validation import read_number
from .._types import Array
from .penalty import Penalty

Elementwise = Callable[[Array, Any], Array]


class Concave(Penalty):
    """A folded concave penalty: Σⱼ p(|βⱼ|, α) takes the place of α·P(β).

    The solver starts from the Lasso with the threshold p′(0, α), and minimises one
    tangent of the penalty after another. Its certificate claims a stationary point,
    which need not be the global optimum. With K > 2 classes, |βⱼ| is the norm of a row.

    Parameters
    ----------
    value, derivative : callable
        p(t, α) and its slope p′(t, α) in t ≥ 0, for α > 0. Both work elementwise on
        NumPy arrays t and α of one shape. p is concave and never falls, p(0, α) = 0,
        and p′(0, α) is finite and rises with α. All of this is checked on a grid.

    Examples
    --------
    The log-sum penalty, whose slope at zero is 10α:

    >>> import numpy as np
    >>> import lassolda as ll
    >>> log_sum = ll.Concave(
    ...     lambda t, alpha: alpha * np.log1p(t / 0.1),
    ...     lambda t, alpha: alpha / (0.1 + t),
    ... )
    >>> log_sum.weights(np.array([0, 0.1, 0.9]), 0.5)
    array([10.,  5.,  1.])
    """

    __module__ = "lassolda"

    def __init__(self, value: Elementwise, derivative: Elementwise) -> None:
        _check(value, derivative)
        self.value, self.derivative = value, derivative

    def __call__(self, beta: Any) -> Any:
        raise ValueError(
            f"{self!r} is not convex, so CVXPY cannot declare it. Each of its steps is "
            "the problem with L1(penalty.weights(abs(coef), alpha))."
        )

    def weights(self, sizes: Array, alpha: Any) -> Array:
        """p′(sizes, α)/α: the ℓ1 weights of the tangent there. They are 1 at α = 0."""
        return _over_alpha(self.derivative, "derivative", sizes, alpha, 1.0)

    def total(self, sizes: Array, alpha: Any) -> Any:
        """Σⱼ p(sizesⱼ, α)/α over the last axis. The objective holds α times this."""
        return _over_alpha(self.value, "value", sizes, alpha, sizes).sum(axis=-1)

    def alpha_at(self, threshold: float) -> float:
        """The least α with p′(0, α) ≥ threshold, or inf. It maps ℓ1's α_max to ours."""
        if not 0 < threshold < math.inf:
            return threshold

        def reaches(alpha: float) -> bool:
            return alpha * self.weights(np.zeros(1), alpha)[0] >= threshold

        below, above = np.nextafter(threshold, 0), threshold
        while reaches(below) and below > 1e-100 * threshold:
            below, above = below / 2, below
        while not reaches(above):
            below, above = above, 2 * above
            if above > 1e100 * threshold:
                return math.inf
        while below < (middle := (below + above) / 2) < above:
            below, above = (below, middle) if reaches(middle) else (middle, above)
        return float(above)


class _Tapered(Concave):
    """A slope that stays at α up to knee·α, and then falls evenly to 0 at γα."""

    _knee: int

    def __init__(self, gamma: float) -> None:
        self.gamma = float(read_number(gamma, "gamma"))
        if self.gamma <= self._knee + 1:
            raise ValueError(f"gamma must be above {self._knee + 1}, but is {gamma}.")

    def value(self, t: Array, alpha: Any) -> Array:
        """p(t, α), elementwise."""
        t = np.minimum(t, self.gamma * alpha)
        beyond = np.maximum(t - self._knee * alpha, 0)
        return alpha * t - beyond**2 / (2 * (self.gamma - self._knee))

    def derivative(self, t: Array, alpha: Any) -> Array:
        """p′(t, α), elementwise."""
        return alpha * np.clip(
            (self.gamma - t / alpha) / (self.gamma - self._knee), 0, 1
        )


class SCAD(_Tapered):
    """Fan and Li's penalty: p′(t) = min(α, (γα − t)₊/(γ − 1)).

    Its certificate claims a stationary point, which need not be the global optimum.

    Parameters
    ----------
    gamma : float above 2

    Examples
    --------
    >>> import lassolda as ll
    >>> ll.SCAD(gamma=3).weights([0, 1, 2, 3], alpha=1)
    array([1. , 1. , 0.5, 0. ])
    """

    __module__ = "lassolda"

    _knee = 1

    def __init__(self, gamma: float = 3.7) -> None:
        super().__init__(gamma)


class MCP(_Tapered):
    """Zhang's minimax concave penalty: p′(t) = (α − t/γ)₊.

    Its certificate claims a stationary point, which need not be the global optimum.

    Parameters
    ----------
    gamma : float above 1

    Examples
    --------
    >>> import lassolda as ll
    >>> ll.MCP(gamma=2).weights([0, 1, 2, 3], alpha=1)
    array([1. , 0.5, 0. , 0. ])
    """

    __module__ = "lassolda"

    _knee = 0

    def __init__(self, gamma: float = 3.0) -> None:
        super().__init__(gamma)


def _over_alpha(
    function: Elementwise, name: str, sizes: Any, alpha: Any, at_zero: Any
) -> Array:
    alpha = np.asarray(alpha, dtype=float)
    if alpha.all():
        return _evaluate(function, name, sizes, alpha) / alpha
    found = _over_alpha(function, name, sizes, np.where(alpha, alpha, 1), at_zero)
    return np.where(alpha, found, at_zero)


def _evaluate(function: Elementwise, name: str, t: Any, alpha: Any) -> Array:
    """function(t, α), on copies, once it is seen to be finite and not negative."""
    copies = np.empty((3, *np.broadcast(t, alpha).shape))
    copies[0], copies[1], found = t, alpha, copies[2, ...]
    with np.errstate(all="ignore"):  # np.where computes both of its branches
        try:
            found[...] = function(copies[0], copies[1])
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"Concave's {name}(t, alpha) failed on two arrays of one shape. Write "
                f"it elementwise, with np.where in place of `if`. It said: {error}"
            ) from error
    _require(
        (found >= 0) & (found < np.inf) | np.isinf(t),
        t,
        alpha,
        f"Concave's {name} is negative, infinite or NaN",
        "The penalty must never fall, and needs a finite slope: try t + 1e-3 for t.",
    )
    return found


def _check(value: Elementwise, derivative: Elementwise) -> None:
    """A function is concave with these slopes only if they bracket each secant's."""
    for name, function in ("value", value), ("derivative", derivative):
        if not callable(function):
            raise TypeError(
                f"{name} must be a function of (t, alpha), but is {function!r}."
            )
    # Short steps test the slopes, and the long ones between them leave no gap.
    grid = np.append(0, np.outer(np.geomspace(1e-6, 1e3, 400), [1, 1.0001]))
    t, alpha = np.meshgrid(grid, [1e-3, 0.03, 0.4, 1, 7])
    p, slope = (
        _evaluate(value, "value", t, alpha),
        _evaluate(derivative, "derivative", t, alpha),
    )
    noise = 1e-14 * p.max(axis=1, keepdims=True) + 1e-15 * alpha[:, 1:]
    _require(
        p[:, :1] <= noise[:, :1],
        0,
        alpha[:, :1],
        "Concave's value is not 0",
        "Subtract value(0, alpha).",
    )
    _require(
        np.diff(slope[:, 0], prepend=0) > 0,
        0,
        alpha[:, 0],
        "Concave's derivative does not rise with alpha",
        "Make it positive at t = 0, and in proportion to alpha there, say.",
    )
    steps, where = np.diff(t), (t[:, 1:], alpha[:, 1:])
    _require(
        np.diff(slope) <= 1e-12 * slope[:, :1],
        *where,
        "The penalty is not concave: its derivative rises",
        "Declare a convex penalty as a CVXPY function instead.",
    )
    secants = np.diff(p)
    _require(
        (secants <= slope[:, :-1] * steps + noise)
        & (secants >= slope[:, 1:] * steps - noise),
        *where,
        "Concave's derivative is not the slope of its value",
        "Check both formulas, and that each includes alpha.",
    )


def _require(holds: Array, t: Any, alpha: Any, fault: str, remedy: str) -> None:
    if not holds.all():
        t, alpha = (np.broadcast_to(x, holds.shape)[~holds][0] for x in (t, alpha))
        raise ValueError(f"{fault} at t = {t:.4g}, alpha = {alpha:.4g}. {remedy}")
