"""The prox of a CVXPY function on its own, accurate to rounding."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._types import Array
from .declaration import Declaration
from .entries import Entries
from .form import Form
from .solve import solve


def prox_of(
    function: Callable[[Any], Any], shape: tuple[int, ...]
) -> Callable[[Array, float], Array]:
    """The map from v and a step to argmin ‖u − v‖²/2 + step·function(u)."""
    declaration = Declaration(shape, function, None, [], lambda _, P: (P, []))
    form = Form(declaration, np.ones(shape[0]), 1.0)
    program, slots = form.fixed, form.beta

    def prox(v: Array, step: float) -> Array:
        c = step * program.c
        c[slots] -= v.reshape(slots.shape)
        Q = Entries.gather(
            [program.Q.part(factor=step), (slots, slots, 1.0)], program.Q.shape
        )
        return solve(replace(program, Q=Q, c=c)).x[slots].reshape(shape)

    return prox
