"""What every penalty is, and how a user defines one."""

import inspect
import reprlib
from collections.abc import Callable
from copy import deepcopy
from typing import Any, Self

import numpy as np

from .._data.validation import read_coef, read_number
from .._types import Array
from .agreement import Checked, Prox, compare_prox
from .norm import Norm

_NUMPY_FORM = "value", "prox", "dual_norm"


class Penalty:
    """A user's penalty P: a CVXPY function, or a norm given by three NumPy functions.

    Each function takes coefficients of shape (p,), or (p, K − 1) for K > 2 classes.
    A bare function will do wherever only `function` is given. A subclass may define
    ``__call__`` and the three NumPy functions as methods.

    Parameters
    ----------
    function : callable, optional
        From a CVXPY expression to a convex scalar expression, or to a pair of one and
        a list of constraints. If it is given, it is the definition of P.
    prox : callable, optional
        ``prox(v, step)`` = argmin ‖u − v‖²/2 + step·P(u).
    value : callable, optional
        ``value(coef)`` = P(coef).
    dual_norm : callable, optional
        ``dual_norm(g)`` = max ⟨g, u⟩ over P(u) ≤ 1.

    Examples
    --------
    >>> import numpy as np
    >>> import lassolda as ll
    >>> l1 = ll.Penalty(
    ...     value=lambda b: np.abs(b).sum(),
    ...     prox=lambda v, step: v - np.clip(v, -step, step),
    ...     dual_norm=lambda g: np.abs(g).max(),
    ... )
    >>> l1.verify((5,))
    >>> ll.Penalty(None, l1.prox, l1.value, np.linalg.norm).verify((5,))
    Traceback (most recent call last):
    ValueError: The penalty's dual_norm is wrong: ...
    """

    __module__ = "lassolda"

    function: Any = None
    prox: Any = None
    value: Any = None
    dual_norm: Any = None

    def __init__(
        self,
        function: Callable[[Any], Any] | None = None,
        prox: Prox | None = None,
        value: Callable[[Array], float] | None = None,
        dual_norm: Callable[[Array], float] | None = None,
    ) -> None:
        given = {
            "function": function,
            "prox": prox,
            "value": value,
            "dual_norm": dual_norm,
        }
        for name, part in given.items():
            if part is not None:
                if not callable(part):
                    raise TypeError(f"{name} must be a function, but is {part!r}.")
                setattr(self, name, part)
        missing = [name for name in _NUMPY_FORM if getattr(self, name) is None]
        if missing and function is None and type(self) is Penalty:
            raise TypeError(
                "Penalty needs a CVXPY function, or all of value, prox and dual_norm, "
                f"but lacks {' and '.join(missing)}."
            )

    def __call__(self, beta: Any) -> Any:
        """P(beta), as a CVXPY expression."""
        if self.function is None:
            raise ValueError(
                f"{self!r} has no CVXPY form, so it serves only the Lasso with the "
                "square loss, no constraints and a tol of at least 1e-14. For anything "
                "else, give it a CVXPY function too."
            )
        return self.function(beta)

    def bound(self, shape: tuple[int, ...], feature_names: Array | None = None) -> Any:
        """A snapshot of the penalty for one problem, with names and sizes resolved.

        It can be called on a CVXPY expression. It is a `Norms` or a `Norm` if a
        native solver takes the penalty, and otherwise a plain function.
        """
        if self.function is not None:
            return self.function
        if not all(getattr(self, name) for name in _NUMPY_FORM):
            return deepcopy(self)
        declared = type(self).__call__ is not Penalty.__call__
        return Checked(deepcopy(self), shape, declared)

    def verify(self, shape: tuple[int, ...], reference: Prox | None = None) -> None:
        """Raise ValueError, naming the function at fault, if the functions disagree.

        Parameters
        ----------
        shape : tuple of int
            That of the coefficients.
        reference : callable, optional
            The true prox of `function`, with which `prox` is compared.
        """
        if self.function is None:
            self.bound(shape)
        elif self.prox and reference:
            compare_prox(self.prox, reference, shape)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments by name, as in scikit-learn."""
        names = inspect.signature(type(self)).parameters
        return {name: vars(self)[name] for name in names if name in vars(self)}

    def set_params(self, **params: Any) -> Self:
        """Change some of the constructor's arguments, and check them as it does."""
        changed = type(self)(**self.get_params() | params)
        self.__dict__ = vars(changed)
        return self

    def __sklearn_clone__(self) -> Self:
        return deepcopy(self)

    def __repr__(self) -> str:
        settings = (
            f"{name}={getattr(value, '__name__', None) or reprlib.repr(value)}"
            for name, value in self.get_params().items()
            if value is not None
        )
        return f"{type(self).__name__}({', '.join(settings)})"


class BuiltIn(Penalty):
    """A penalty whose `bound` is its definition."""

    def __call__(self, beta: Any) -> Any:
        """P(beta), as a CVXPY expression."""
        return self.bound(beta.shape)(beta)

    def value(self, coef: Any) -> float:
        """P(coef), for coefficients of shape (p,) or (p, K − 1)."""
        form, rows = self._closed_form(coef, "value")
        return float(form.value(rows))

    def prox(self, v: Any, step: float) -> Array:
        """argmin ‖u − v‖²/2 + step·P(u), in the shape of v."""
        form, rows = self._closed_form(v, "prox")
        return form.prox(rows, float(read_number(step, "step"))).reshape(np.shape(v))

    def dual_norm(self, g: Any) -> float:
        """max ⟨g, u⟩ over P(u) ≤ 1."""
        form, rows = self._closed_form(g, "dual_norm")
        if isinstance(form, Norm):
            free = form.null_space(len(rows)).T
            if (np.abs(free @ rows) > 1e-14 * np.abs(free) @ np.abs(rows)).any():
                return np.inf
        return float(form.dual_norm(rows))

    def verify(self, shape: tuple[int, ...], reference: Prox | None = None) -> None:
        """Do nothing: the functions of a built-in penalty agree."""

    def _closed_form(self, values: Any, name: str) -> tuple[Any, Array]:
        values = read_coef(values, np.shape(values))
        form = self.bound(values.shape)
        if not hasattr(form, name):
            raise NotImplementedError(
                f"{self!r} has no closed form for {name} at shape {values.shape}. "
                "Call the penalty on a CVXPY expression instead."
            )
        return form, np.ascontiguousarray(values.reshape(len(values), -1))
