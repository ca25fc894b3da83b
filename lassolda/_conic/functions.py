"""The value and the prox of a CVXPY function on its own, accurate to rounding."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._types import Array
from .declaration import Declaration
from .entries import Entries
from .form import Form
from .restriction import own_values
from .solve import solve


def _form(function: Callable[[Any], Any], shape: tuple[int, ...]) -> Form:
    declaration = Declaration(
        shape, function, None, [], lambda _, penalty: (penalty, [])
    )
    return Form(declaration, np.ones(shape[0]), 1.0)


def value_of(
    function: Callable[[Any], Any], shape: tuple[int, ...]
) -> Callable[[Array], float]:
    """The function as one of arrays, minimised over any variables of its own."""
    linked = _form(function, shape).at(1.0)
    declaration = linked.form.declaration

    def value(coef: Array) -> float:
        coef = coef.reshape(shape[0], -1)
        at = declaration.at(coef, own_values(linked, coef), 1.0)
        feasible = declaration.violation(at) <= 1e-9
        return float(at(declaration.objective).value) if feasible else np.inf

    return value


def prox_of(
    function: Callable[[Any], Any], shape: tuple[int, ...]
) -> Callable[[Array, float], Array]:
    """The map from v and a step to argmin ‖u − v‖²/2 + step·function(u)."""
    form = _form(function, shape)
    program, slots = form.fixed, form.beta

    def prox(v: Array, step: float) -> Array:
        c = step * program.c
        c[slots] -= v.reshape(slots.shape)
        Q = Entries.gather(
            [program.Q.part(factor=step), (slots, slots, 1.0)], program.Q.shape
        )
        return solve(replace(program, Q=Q, c=c)).x[slots].reshape(shape)

    return prox
