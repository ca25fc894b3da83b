"""What a problem states, and all that follows from that. See docs/architecture.md."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from .._conic.images import Image
from .._data.read import read_data
from .._penalties.concave import Concave
from .._penalties.convex import L1
from .._penalties.names import read_penalty
from .._points import Points, Run
from .._types import Array
from .method import Method, Shortcut
from .reweighted import Reweighted
from .routes import Route

if TYPE_CHECKING:
    from .._conic.declaration import Declaration
    from .declared import Declared


@dataclass(frozen=True, eq=False, repr=False)
class Statement(ABC):
    """Data, a penalty and constraints. A subclass adds `_images` and `_declare`."""

    data: Any
    penalty: Any = L1()  # noqa: RUF009
    constraints: Callable[[Any], Any] | None = None

    # Whether α multiplies the penalty, and whether the gap is over the fit at β = 0.
    _penalised: ClassVar[bool] = True
    _from_zero: ClassVar[bool] = False

    def __post_init__(self) -> None:
        vars(self).update(data=read_data(self.data), penalty=read_penalty(self.penalty))
        require_function(self.constraints, "constraints", "lambda b: [b >= 0]")
        if self.penalty.function and self.penalty.prox:
            from .._conic.functions import prox_of

            shape = self.data.coef_shape
            self.penalty.verify(shape, prox_of(self._bound, shape))
        self._method  # noqa: B018  (a faulty declaration is refused at once)

    def __repr__(self) -> str:
        terms = f"{self.penalty!r}{' and constraints' if self.constraints else ''}"
        return f"{type(self).__name__} with {terms}, on {self.data!r}"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @abstractmethod
    def _images(self, data: Any, number: Callable[[Any], Any]) -> list[Image]:
        """The affine functions of β that hold the data. `number` reads a constant."""

    @abstractmethod
    def _declare(self, alpha: Any, penalty: Any, *images: Any) -> tuple[Any, list[Any]]:
        """The objective and the problem's own constraints, in CVXPY."""

    def _shortcut(self) -> Shortcut | None:
        """A faster method than the declaration's, if the terms have closed forms."""
        return None

    def _scales(self) -> tuple[Array, float]:
        """The norms of the columns, and the norm that one times its βⱼ may reach."""
        return self.data.deviations, 1.0

    def _convex_top(self) -> tuple[float, float]:
        """α_max, and the top of the default grid."""
        top = self._declared.least_alpha()
        return top, top if top < np.inf else self._declared.dominant(self.data)

    def _span(self, depth: float) -> tuple[float, float]:
        """The top of the default grid, and the share of it at which the grid ends."""
        return self._top[1], depth

    def _saturated(self, points: Points) -> Array:
        """Which points lie beyond where a path that chose its own alphas should end."""
        return np.zeros(len(points.values), dtype=bool)

    def _dual(self, alpha: float, run: Run) -> Array:
        """A solution's `dual`: by default, the multiplier of the last image."""
        assert run.duals
        rows = len(self._images(self.data, float)[-1].offset)
        return run.duals.dense(0, rows).reshape(-1, *self.data.coef_shape[1:])

    def _routes(self, solver: str) -> list[Route]:
        return self._method.routes(read_solver(solver))

    @cached_property
    def _bound(self) -> Any:
        """The penalty as it was when the problem was made."""
        return self.penalty.bound(self.data.coef_shape, self.data.feature_names)

    @cached_property
    def _declaration(self) -> "Declaration":
        from .._conic.declaration import Declaration

        images, shape = self._images(self.data, float), self.data.coef_shape
        return Declaration(shape, self._bound, self.constraints, images, self._declare)

    @cached_property
    def _declared(self) -> "Declared":
        from .declared import Declared

        promise = np.linalg.norm(self.data.correlations, axis=1)
        return Declared(self._declaration, *self._scales(), promise, self._from_zero)

    @cached_property
    def _general(self) -> Method:
        """The method that assumes nothing of the terms."""
        return Reweighted(self) if isinstance(self._bound, Concave) else self._declared

    @cached_property
    def _method(self) -> Method:
        return self._shortcut() or self._general

    @cached_property
    def _native(self) -> Any:
        """The penalty and the constraints as one term with a closed form, or None."""
        bound = self._bound
        if isinstance(bound, Concave):
            return None if self.constraints else bound
        if hasattr(bound, "alpha_max") and not self.constraints:
            return bound
        from .._penalties.lowering import lower

        declaration = self._declaration
        return lower(declaration.penalty, declaration.restrictions, declaration.beta)

    @cached_property
    def _top(self) -> tuple[float, float]:
        if not isinstance(self._bound, Concave):
            return self._convex_top()
        alpha_max, top = self._tangent(None)._top
        at = self._bound.alpha_at if self._penalised else float
        return at(alpha_max), at(top)

    def _tangent(self, weights: Array | None) -> Self:
        """The same problem under weighted ℓ1."""
        return replace(self, penalty=L1(weights))


def require_function(value: Any, name: str, example: str) -> None:
    """Raise TypeError unless an optional argument is a function."""
    if not (value is None or callable(value)):
        raise TypeError(
            f"{name} must be a function, but is {value!r}. Write, for example, "
            f"{name}={example}."
        )


def read_solver(solver: str) -> str | None:
    """The name of one of CVXPY's solvers, or None for "auto"."""
    if solver == "auto":
        return None
    from .._conic import backend

    return backend.read_solver(solver)
