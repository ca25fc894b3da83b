"""A declaration compiled once to a cone program, in well-scaled variables.

    min cᵀx + xᵀQx/2   subject to   b − Ax ∈ K

x holds β and the penalty's auxiliary variables, each over its unit. Cones are
closed under scaling, so this rescales any penalty, homogeneous or not.
"""

from copy import copy
from typing import Any, Self

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._backend import CONFLICT, solve_tightly
from .._errors import InfeasibleError
from .._types import Array
from .declaration import Declaration


class ConeForm:
    """The penalty and constraints as functions of x = β / `units`.

    Parameters
    ----------
    declaration : Declaration
    norms : ndarray of shape (p,)
        The norms of the data's columns.
    gradient : ndarray of shape (p, d)
        That of the fit at β = 0.

    Attributes
    ----------
    size : float
        The largest |gradient| / norm. Its square is the unit of the objective.
    units : ndarray of shape (p, 1)
        size / norms: the largest step that one coordinate could want. Both are
        larger where the constraints keep β far from zero.
    grain : float
        The least constant of the declaration, in those units.
    """

    def __init__(self, declaration: Declaration, norms: Array, gradient: Array) -> None:
        self.declaration = declaration
        typical = np.median(norms[norms > 0]) if norms.any() else 1.0
        norms = np.where(norms > 0, norms, typical)[:, None]
        self.size = float(np.abs(gradient / norms).max()) or 1.0
        self.units = self.size / norms

        self._data, _, inverse = declaration.problem.get_problem_data(cp.CLARABEL)
        self._dims, self._offset = self._data["dims"], inverse[-1][cp.settings.OFFSET]
        first = self._data["param_prob"].var_id_to_col[declaration.beta.id]
        self._slots = first + np.arange(gradient.size).reshape(gradient.shape[::-1]).T
        A = sparse.csr_array(self._data["A"])
        A.eliminate_zeros()
        linear, sizes = self._dims.zero + self._dims.nonneg, self._dims.soc
        # Cones of other kinds are treated as one.
        sizes = np.array([*[1] * linear, *sizes, A.shape[0] - linear - sum(sizes)])
        self._cone_sizes = sizes
        self._cones = np.repeat(np.arange(len(sizes)), sizes)

        units, rows = self._equilibrate(abs(A))
        columns = sparse.diags_array(units)
        self.A = sparse.csc_array(sparse.diags_array(rows) @ A @ columns)
        self.b, self.c = rows * self._data["b"], units * self._data["c"]
        Q = self._data.get("P", sparse.csc_array(columns.shape))
        self.Q = sparse.csc_array(columns @ Q @ columns)
        self._last_prox: tuple[Any, Any] = None, None

        peaks = np.zeros(len(self.b))
        np.maximum.at(peaks, self.A.indices, np.abs(self.A.data))
        peaks = self._cone_loads(peaks)
        constants = self.b / np.where(peaks > 0, peaks, np.inf)
        self.grain = float(np.abs(constants[constants != 0]).min(initial=np.inf))
        if declaration.breach(0 * gradient):
            slack = constants[self._dims.zero : linear]
            slack[slack > 0] = 0
            self._zoom(np.abs(constants).max(initial=1))

    @property
    def cost(self) -> float:
        """The typical penalty on one unit."""
        costs = np.abs(self.c) + self.Q.diagonal()
        return float(np.median(costs[costs > 0])) if costs.any() else 1.0

    def around(self, coef: Array) -> Self:
        """The form in smaller units, if both coef and a constant are lost in these."""
        extent = max(np.abs(coef / self.units).max(), self.grain)
        if not extent < 1e-2:
            return self
        closer = copy(self)
        closer._zoom(extent)
        return closer

    def _zoom(self, factor: float) -> None:
        # Over a short step the fit is linear, and over a long one quadratic.
        self.size *= max(factor, factor**0.5)
        self.units, self.grain = self.units * factor, self.grain / factor
        self.b, self.c, self.Q = self.b / factor, self.c * factor, self.Q * factor**2
        self._last_prox = None, None

    def prox(self, v: Array, level: float) -> Array:
        """argmin ‖x − v‖²/2 + level·P(units·x) under the constraints: shape (p, d).

        No data enters, so this is a sparse program even on all p features. It is NaN
        if the solver fails.
        """
        key = level, v.tobytes()
        if key != self._last_prox[0]:
            ones, c = np.zeros(len(self.c)), level * self.c
            ones[self._slots] = 1
            c[self._slots] -= v
            Q = sparse.csc_array(level * self.Q + sparse.diags_array(ones))
            b = self._bounds(max(1, np.abs(v).max()))
            data = self._data | {"P": Q, "c": c, "A": self.A, "b": b}
            found = solve_tightly(data)
            status = str(found.status)
            if status == "PrimalInfeasible":
                raise InfeasibleError(CONFLICT)
            x = np.array(found.x)
            solved = status.endswith("Solved") and self._is_paid_for(x, level)
            self._last_prox = key, x[self._slots] * (1 if solved else np.nan)
        return self._last_prox[1]

    def _bounds(self, extent: float) -> Array:
        """b, with any bound drawn in that is so far beyond x as to stall a solver."""
        b = self.b.copy()
        slack = b[self._dims.zero : self._dims.zero + self._dims.nonneg]
        np.minimum(slack, 1e5 * extent**2, out=slack)
        return b

    def _is_paid_for(self, x: Array, level: float) -> bool:
        """Whether the program saw the whole penalty at x.

        It can miss a term that ties together columns of very different units.
        """
        if self.declaration.has_variables:
            return True
        paid = self.c @ x + x @ self.Q @ x / 2 + self._offset
        most, x = paid + 1e-6 * abs(paid) + 1e-6 / max(level, 1e-300), x[self._slots]
        return not all(
            self.declaration.value(x * (np.abs(x) > noise) * self.units) > most
            for noise in (0, 1e-9)
        )

    def restricted(self, features: Array, ceiling: float) -> tuple[Any, Any, list[Any]]:
        """x on some features, P and the constraints, with β zero elsewhere.

        Parts of the program that no longer involve β are left out, and the cost
        of a unit is capped at `ceiling`.
        """
        if self._cone_sizes[-1]:
            return self._restricted_as_declared(features)
        slots = self._slots[features]
        columns, rows = self._connected_to(slots.ravel())
        x = cp.Variable(len(columns))
        A, b = sparse.csr_array(self.A[:, columns])[rows], self._bounds(1)[rows]
        sizes = self._cone_sizes[self._cones[rows]]
        equal = rows < self._dims.zero
        constraints = [A[equal] @ x == b[equal]] if equal.any() else []
        for size in np.unique(sizes[~equal]):
            kept = (sizes == size) & ~equal
            if size == 1:
                constraints.append(A[kept] @ x <= b[kept])
            else:
                slack = cp.reshape(b[kept] - A[kept] @ x, (-1, size), order="C")
                constraints.append(cp.SOC(slack[:, 0], slack[:, 1:], axis=1))
        penalty = np.minimum(self.c[columns], ceiling) @ x
        Q = self.Q[:, columns][columns]
        if Q.count_nonzero() == len(columns) and Q.diagonal().all():
            penalty += Q.diagonal() @ cp.square(x) / 2  # which makes no copy of x
        elif Q.count_nonzero():
            penalty += cp.sum_squares(_root(Q) @ x) / 2
        return x[np.searchsorted(columns, slots)], penalty, constraints

    def _restricted_as_declared(self, features: Array) -> tuple[Any, Any, list[Any]]:
        problem = self.declaration.problem
        beta = cp.reshape(self.declaration.beta, self._slots.shape, order="F")
        outside = np.setdiff1d(np.arange(len(self.units)), features)
        zeros = [beta[outside] == 0] if len(outside) else []
        x = cp.multiply(1 / self.units[features], beta[features])
        return x, problem.objective.expr, problem.constraints + zeros

    def _connected_to(self, slots: Array) -> tuple[Array, Array]:
        """The columns and rows that cones or Q tie to `slots`, but not through β."""
        width = len(self.c)
        live = np.ones(width, dtype=bool)
        live[self._slots], live[slots] = False, True
        A, Q = self.A.tocoo(), self.Q.tocoo()
        tails = np.concatenate([A.col, Q.col])
        heads = np.concatenate([width + self._cones[A.row], Q.row])
        kept = (
            live[tails] & np.append(live, np.ones(len(self._cone_sizes), bool))[heads]
        )
        nodes = width + len(self._cone_sizes)
        edges = np.ones(kept.sum()), (tails[kept], heads[kept])
        _, labels = connected_components(
            sparse.csr_array(edges, shape=(nodes, nodes)), directed=False
        )
        reached = np.isin(labels, labels[slots])
        rows = reached[width:][self._cones]
        return np.flatnonzero(reached[:width]), np.flatnonzero(rows)

    def _equilibrate(self, A: Any) -> tuple[Array, Array]:
        """A unit for each variable, passed on from β through the cones; row factors."""
        units = np.zeros(A.shape[1])
        units[self._slots] = self.units
        for _ in range(3):
            loads = self._cone_loads(A @ units)
            met = A.T @ (loads > 0)
            new = (units == 0) & (met > 0)
            units[new] = (A.sign().T @ loads)[new] / met[new]
        units[units == 0] = np.median(self.units)
        loads = self._cone_loads(A @ units)
        return units, 1 / np.where(loads > 0, loads, 1)

    def _cone_loads(self, row_loads: Array) -> Array:
        """For each row, the largest load in its cone."""
        loads = np.zeros(len(self._cone_sizes))
        np.maximum.at(loads, self._cones, row_loads)
        return loads[self._cones]


def _root(Q: Any) -> Any:
    """A matrix R with RᵀR = Q."""
    used = np.flatnonzero(Q.diagonal())
    pick = sparse.eye_array(Q.shape[0], format="csr")[used]
    if Q.count_nonzero() == len(used):
        return sparse.diags_array(np.sqrt(Q.diagonal()[used])) @ pick
    values, vectors = np.linalg.eigh(Q[:, used][used].toarray())
    return (vectors * np.sqrt(np.maximum(values, 0))).T @ pick
