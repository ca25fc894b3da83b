"""Checks a user's NumPy functions against each other.

For a norm P, x = prox(v, t) is right exactly when w = (v − x)/t has a dual norm of
at most 1 and ⟨w, x⟩ = P(x). The first test leaves out `value` and the second leaves
out `dual_norm`, so the two together tell which function is at fault.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._types import Array
from .norm import Norm

Prox = Callable[[Array, float], Array]

# Far above the rounding of any sound implementation, and far below any slip.
_AGREEMENT = 1e-8
_ROUNDING = 1e-13


class Checked(Norm):
    """A user's norm on coefficients of one shape. Making it tests its functions."""

    def __init__(
        self, penalty: Any, shape: tuple[int, ...], has_declaration: bool
    ) -> None:
        self._penalty, self._shape = penalty, shape
        self.has_declaration = has_declaration
        self.jacobian = getattr(penalty, "jacobian", None)
        for v in probes(shape):
            V = v.reshape(len(v), -1)
            size, top = self.value(V), self.dual_norm(V)
            if not math.isclose(self.value(V * 4), size * 4, rel_tol=_AGREEMENT):
                raise _fault("value", "it is no norm, as value(4·b) ≠ 4·value(b)")
            if not 0 < top < math.inf:
                raise _fault("dual_norm", f"it is {top} at a point that is not zero")
            # The first step is too short for a right prox to reach zero.
            for step in (
                np.vdot(V, V) / (4 * size or 1),
                top / 2,
                top * 0.999,
                top * 1.001,
            ):
                self.check(V, step)

    def __call__(self, beta: Any) -> Any:
        return self._penalty(beta)

    def value(self, B: Array) -> float:
        return self._number("value", B)

    def prox(self, V: Array, step: float) -> Array:
        v = V.reshape(self._shape)
        return call("prox", self._penalty.prox, v.shape, v, step).reshape(V.shape)

    def dual_norm(self, G: Array) -> float:
        return self._number("dual_norm", G)

    def check(self, V: Array, step: float) -> None:
        X = self.prox(V, step)
        W = (V - X) / step
        size, top = self.value(V), self.dual_norm(V)
        value, dual, product = self.value(X), self.dual_norm(W), np.vdot(W, X)
        # The subtraction loses as many digits as the step is short.
        slack, noise = _AGREEMENT + _ROUNDING * top / step, _ROUNDING * size
        dual_agrees = dual <= 1 + slack
        if np.abs(X).max() > slack * np.abs(V).max():
            holder = top * (max(value, product) * (1 + slack) + noise)
            dual_agrees &= dual >= 1 - slack and bool(np.vdot(V, X) <= holder)
        value_agrees = abs(product - value) <= slack * value + noise
        value_agrees &= np.vdot(W, V) <= size * (1 + slack)
        if dual_agrees and value_agrees:
            return
        name = "value" if dual_agrees else "dual_norm" if value_agrees else "prox"
        raise _fault(
            name,
            f"with x = prox(v, t) and w = (v − x)/t at t = {step:.6g}, dual_norm(w) "
            f"is {dual:.9g} and should be 1, and value(x) is {value:.9g} and should "
            f"be ⟨w, x⟩ = {product:.9g}. Also x should be zero exactly when t is at "
            f"least dual_norm(v) = {top:.9g}",
        )

    def _number(self, name: str, B: Array) -> float:
        function = getattr(self._penalty, name)
        number = float(call(name, function, (), B.reshape(self._shape)))
        if number < 0:
            raise _fault(name, f"it returned {number}, but a norm is never negative")
        return number


def call(
    name: str, function: Any, shape: tuple[int, ...], v: Array, *rest: float
) -> Array:
    """function(v, *rest) as a new array of this shape, or an error that names it."""
    argument = v.copy()
    try:
        result = np.array(function(argument, *rest), dtype=float)
    except Exception as error:
        raise _fault(name, f"it raised {error!r} on shape {v.shape}") from error
    if not np.array_equal(argument, v):
        raise _fault(name, "it edits its argument, where it should work on a copy")
    if result.shape != shape:
        raise _fault(name, f"it returned shape {result.shape}, and not {shape}")
    if not np.isfinite(result).all():
        raise _fault(name, "it returned NaN or infinity")
    return result


def compare_prox(prox: Prox, reference: Prox, shape: tuple[int, ...]) -> None:
    """Raise ValueError unless a prox equals the true one on a few inputs."""
    for v, step in zip(probes(shape), (0.3, 0.02, 1.0), strict=True):
        found, true = call("prox", prox, shape, v, step), reference(v, step)
        errors = np.abs(found - true.reshape(shape))
        if errors.max() > 1e-6 * np.abs(v).max():
            j = errors.argmax()
            raise _fault(
                "prox",
                f"at step {step} it took the entry {v.flat[j]:.6g} to "
                f"{found.flat[j]:.6g}, but the CVXPY function gives {true.flat[j]:.6g}",
            )


def probes(shape: tuple[int, ...]) -> Iterator[Array]:
    """A dense point, a sparse one, and one with ties."""
    rng = np.random.default_rng(0)
    dense = rng.standard_normal(shape)
    yield dense
    yield np.where(np.abs(dense) >= np.quantile(np.abs(dense), 0.9), dense / 16, 0)
    yield np.floor(3 * rng.standard_normal(shape)) + 0.5


def _fault(name: str, reason: str) -> ValueError:
    return ValueError(
        f"The penalty's {name} is wrong: {reason}. lassolda.testing.check_penalty "
        "compares it with a CVXPY function on small inputs."
    )
