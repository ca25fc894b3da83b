"""Reads a CVXPY declaration, and lowers it to native terms if they say the same.

An absolute value is the Euclidean norm of one entry, so a penalty is first read as
Σᵢ wᵢ‖Mᵢβ‖ + Σ (Sβ)². The native terms are those in which the matrices have a simple
pattern. Anything else is left to the general route.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from .._types import Array
from .expansion import UnreadableError, constant, destinations, expand, kind, require
from .fused import Chain
from .norms import Norms
from .nuclear import TraceNorm


def lower(
    expression: Any, constraints: Sequence[Any], beta: Any
) -> Norms | Chain | TraceNorm | None:
    """The native form of a penalty and its constraints, or None if none is evident.

    Parameters
    ----------
    expression : scalar CVXPY expression
    constraints : list of CVXPY constraints
        Parameters in either are read at their present values.
    beta : CVXPY Variable of shape (p,) or (p, K − 1)

    Returns
    -------
    Norms, Chain, TraceNorm or None
        Only weighted ℓ1 on two classes has bounds, and they always admit zero.
    """
    reader = _Reader(beta)
    try:
        with np.errstate(all="ignore"):
            require(expression.size == 1 and not any(beta.attributes.values()))
            if kind(expression) == "normNuc":
                require(expression.args[0] is beta and not constraints)
                return TraceNorm()
            reader.add(expression, np.ones(1))
            reader.constrain(constraints)
            return reader.native()
    except UnreadableError:
        return None


class _Reader:
    """The terms and bounds that have been read so far, on the entries of β."""

    def __init__(self, beta: Any) -> None:
        self.beta, self.most = beta, 16 * beta.size + 1000
        self.squares = np.zeros(beta.size)
        self.lower, self.upper = np.full((2, beta.size), [[-np.inf], [np.inf]])
        # The stacked Mᵢ in coordinates, each row's i, and the weights wᵢ.
        none = np.empty(0, dtype=int)
        self.terms = [(none, none, np.empty(0), none, np.empty(0))]
        self.height = self.count = 0

    def add(self, expression: Any, weights: Array) -> None:
        """Read Σᵢ weights[i]·expression[i]."""
        parts, offsets = expand(expression, self.most)
        require(offsets == 0)
        for node, rows, entries, coefs in parts:
            require(coefs >= 0)
            own, name = (
                np.bincount(entries, weights[rows] * coefs, node.size),
                kind(node),
            )
            if name == "indicator":
                require(own > 0)
                self.constrain(node.args)
            elif name == "abs":
                self._add_sizes(node.args[0], own)
            elif name == "norm1":
                self._add_sizes(node.args[0], own[destinations(node)])
            elif name == "Pnorm" and node.p == 2:
                self._add_norms(node.args[0], destinations(node), own)
            elif name.lower() == "power" and constant(node.p) == 2:
                self._add_squares(node.args[0], own)
            elif name == "quad_over_lin" and (divisor := constant(node.args[1])) > 0:
                self._add_squares(
                    node.args[0], own[destinations(node)] / divisor.item()
                )
            else:
                raise UnreadableError

    def _add_sizes(self, arg: Any, weights: Array) -> None:
        if arg.is_nonneg():
            self.add(arg, weights)
        else:
            self._add_norms(arg, np.arange(arg.size), weights)

    def _add_norms(self, arg: Any, terms: Array, weights: Array) -> None:
        rows, entries, coefs = self._linear(arg)
        self.terms.append(
            (rows + self.height, entries, coefs, terms + self.count, weights)
        )
        self.height, self.count = self.height + arg.size, self.count + len(weights)

    def _add_squares(self, arg: Any, weights: Array) -> None:
        if kind(arg) == "abs":
            self._add_squares(arg.args[0], weights)
        elif kind(arg) == "Pnorm" and arg.p == 2:
            self._add_squares(arg.args[0], weights[destinations(arg)])
        else:
            rows, entries, coefs = self._linear(arg)
            require(np.bincount(rows) <= 1)
            self.squares += np.bincount(
                entries, weights[rows] * coefs**2, self.beta.size
            )

    def _linear(self, arg: Any) -> tuple[Array, ...]:
        """The coordinates of the M with arg = Mβ."""
        parts, offsets = expand(arg, self.most)
        require(parts and all(part.node is self.beta for part in parts))
        require(offsets == 0)
        return tuple(map(np.concatenate, list(zip(*parts, strict=True))[1:]))

    def constrain(self, constraints: Sequence[Any]) -> None:
        """Read constraints that bound single entries."""
        signs = {
            "Inequality": [1],
            "NonNeg": [-1],
            "Equality": [1, -1],
            "Zero": [1, -1],
        }
        for constraint in constraints:
            require(kind(constraint) in signs)
            for sign in signs[kind(constraint)]:
                self._cap(constraint.expr, sign, np.zeros(constraint.expr.size))

    def _cap(self, expression: Any, sign: int, caps: Array) -> None:
        """Read sign·expression ≤ caps, where zero must be feasible."""
        parts, offsets = expand(expression, self.most)
        caps = caps - sign * offsets
        require(caps >= 0)
        require(sum(np.bincount(part.rows, minlength=len(caps)) for part in parts) <= 1)
        for node, rows, entries, coefs in parts:
            above, below = np.full((2, node.size), np.inf)
            rises, reach, name = (
                sign * coefs > 0,
                caps[rows] / np.abs(coefs),
                kind(node),
            )
            require(coefs != 0)
            np.minimum.at(above, entries[rises], reach[rises])
            np.minimum.at(below, entries[~rises], reach[~rises])
            if node is self.beta:
                self.upper = np.minimum(self.upper, above)
                self.lower = np.maximum(self.lower, 0 - below)
            elif name in ("abs", "norm_inf", "max") and rises.all():
                above = above if name == "abs" else above[destinations(node)]
                for side in (1,) if name == "max" else (1, -1):
                    self._cap(node.args[0], side, above)
            elif name == "min" and not rises.any():
                self._cap(node.args[0], -1, below[destinations(node)])
            else:
                raise UnreadableError

    def native(self) -> Norms | Chain:
        """What was read, as native terms."""
        p, d = self.beta.shape[0], self.beta.size // self.beta.shape[0]
        rows, entries, coefs, terms, weights = map(
            np.concatenate, zip(*self.terms, strict=True)
        )
        M = sparse.csr_array(
            (coefs * weights[terms[rows]], (rows, entries)), (self.height, p * d)
        )
        M.eliminate_zeros()
        require(np.isfinite(M.data) & np.isfinite(self.squares[0]))
        ridge, counts = 2 * _common(self.squares), np.diff(M.indptr)
        require(counts <= 2)
        single, paired = np.flatnonzero(counts == 1), np.flatnonzero(counts == 2)
        at = M.indptr[single]
        l1, groups, group_weights = _row_groups(
            terms[single], M.indices[at], np.abs(M.data[at]), p, d
        )

        excluded = ((self.lower == 0) & (self.upper == 0)).reshape(p, d).all(axis=1)
        l1[excluded], free = np.inf, excluded.repeat(d)
        lower, upper = (
            np.where(free, -np.inf, self.lower),
            np.where(free, np.inf, self.upper),
        )
        bounded = np.isfinite(lower).any() or np.isfinite(upper).any()
        if bounded or len(paired):
            require(self.beta.ndim == 1 and groups is None and not ridge)
        if len(paired):
            require(not bounded and not excluded.any())
            require(np.bincount(terms[counts > 0])[terms[paired]] == 1)
            return Chain(_common(l1), _fusion(M[paired], p))
        if bounded:
            return Norms(l1, lower=lower, upper=upper)
        return Norms(l1, ridge, groups, group_weights)


def _row_groups(
    terms: Array, entries: Array, sizes: Array, p: int, d: int
) -> tuple[Array, Any, Any]:
    """Σ ‖sizes·β[entries]‖ over the terms, as norms of rows and of disjoint groups."""
    weights = np.zeros(terms.max(initial=0) + 1)
    weights[terms] = sizes
    require(weights[terms] == sizes)
    # Sorted, each term must list whole rows, and no entry twice.
    keys = np.sort(terms * (p * d) + entries)
    firsts = keys[::d]
    require(np.array_equal(keys, (firsts[:, None] + np.arange(d)).ravel()))
    require((firsts % d == 0).all() and np.diff(firsts).all())
    terms, rows = np.divmod(firsts // d, p)
    alone = np.bincount(terms)[terms] == 1
    l1 = np.bincount(rows[alone], weights[terms[alone]], p).astype(float)
    if alone.all():
        return l1, None, None
    require(np.bincount(rows[~alone]) <= 1)
    labels = len(weights) + np.arange(p)
    labels[rows[~alone]] = terms[~alone]
    present, groups = np.unique(labels, return_inverse=True)
    return l1, groups, np.append(weights, np.zeros(p))[present]


def _fusion(pairs: Any, p: int) -> float:
    """The c with ‖pairs·β‖₁ = c·Σⱼ|βⱼ₊₁ − βⱼ|, given two entries in each row."""
    left, right = pairs.indices.reshape(-1, 2).T
    first, second = pairs.data.reshape(-1, 2).T
    require((np.abs(left - right) == 1) & (first == -second))
    return _common(np.bincount(np.minimum(left, right), np.abs(first), p - 1))


def _common(values: Array) -> float:
    require(values == values[0])
    return float(values[0])
