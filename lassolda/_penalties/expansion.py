"""A CVXPY expression as a linear combination of the entries of its other parts.

Entries are numbered in C order. Whatever is not one of the linear atoms known here is
a leaf: a variable, or an atom such as `abs` that the caller must read or refuse.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._types import Array

# Atoms that only copy entries, so that their action on entry numbers describes them.
_COPIES = {"index", "special_index", "reshape", "transpose", "Promote", "broadcast_to"}
_COPIES |= {"Hstack", "Vstack", "Concatenate"}


class UnreadableError(Exception):
    """The expression is not known to have the form that was sought."""


class Part(NamedTuple):
    """Row rows[i] of a sum holds coefs[i] times entry entries[i] of `node`."""

    node: Any
    rows: Array
    entries: Array
    coefs: Array


def require(condition: Any) -> None:
    """Give up, unless the condition holds everywhere."""
    if not (condition.all() if isinstance(condition, np.ndarray) else condition):
        raise UnreadableError


def kind(node: Any) -> str:
    """The name of an atom's class. A user's own atom or subclass has none."""
    own = type(node).__module__.startswith("cvxpy.")
    return type(node).__name__.removesuffix("Approx") if own else ""


def expand(expression: Any, most: int) -> tuple[list[Part], Array]:
    """The leaves of an expression, and the constant in each of its entries.

    It gives up on a part with over `most` coefficients.
    """
    entries = _numbers(expression.size)
    leaves, offsets = [], np.zeros(len(entries))
    pending = [Part(expression, entries, entries, np.ones(len(entries)))]
    while pending:
        part = pending.pop()
        if part.node.is_constant():
            values = constant(part.node).ravel()[part.entries]
            offsets += np.bincount(part.rows, part.coefs * values, len(offsets))
        elif children := list(_children(part, most)):
            pending += children
        else:
            leaves.append(part)
    return leaves, offsets


def constant(node: Any) -> Any:
    """The real value of a constant expression, in its shape."""
    require(node.is_constant() and node.is_real())
    value = node.value
    require(value is not None)
    dense = value.toarray() if sparse.issparse(value) else value
    return np.asarray(dense, dtype=float).reshape(node.shape)


def destinations(node: Any) -> Array:
    """The entry of a reduction, such as a sum, into which each given entry goes."""
    if node.size == 1:
        return np.zeros(node.args[0].size, dtype=int)
    shape, axis = node.args[0].shape, node.axis
    require(isinstance(axis, int))
    kept = np.expand_dims(_numbers(node.size).reshape(np.delete(shape, axis)), axis)
    return np.broadcast_to(kept, shape).ravel()


def _children(part: Part, most: int) -> Iterator[Part]:
    """The same combination in terms of the node's arguments, if the node is linear."""
    node, rows, entries, coefs = part
    name, args = kind(node), node.args
    if name in _COPIES:
        starts = np.cumsum([0, *(arg.size for arg in args)]).tolist()
        numbers = np.split(_numbers(starts[-1]), starts[1:-1])
        shaped = [n.reshape(arg.shape) for n, arg in zip(numbers, args, strict=True)]
        sources = np.ravel(node.numeric(shaped))[entries].astype(int)
        for arg, start in zip(args, starts, strict=False):
            own = (start <= sources) & (sources < start + arg.size)
            yield Part(arg, rows[own], sources[own] - start, coefs[own])
    elif name in ("AddExpression", "NegExpression"):
        signed = coefs if name == "AddExpression" else -coefs
        for arg in args:
            yield Part(arg, rows, _broadcast(arg, node, entries), signed)
    elif name in ("multiply", "DivExpression"):
        fixed, arg = (
            args if name == "multiply" and args[0].is_constant() else args[::-1]
        )
        factors = constant(fixed).ravel()[_broadcast(fixed, node, entries)]
        coefs = coefs * factors if name == "multiply" else coefs / factors
        require(np.isfinite(coefs))
        own = coefs != 0
        yield Part(arg, rows[own], _broadcast(arg, node, entries)[own], coefs[own])
    elif name in ("Sum", "MulExpression"):
        arg, matrix = _sum_matrix(node) if name == "Sum" else _product_matrix(node)
        counts = np.diff(matrix.indptr)[entries]
        require(counts.sum() <= most)
        picked = matrix[entries]
        coefs = coefs.repeat(counts) * picked.data
        require(np.isfinite(coefs))
        yield Part(arg, rows.repeat(counts), picked.indices, coefs)


def _sum_matrix(node: Any) -> tuple[Any, Any]:
    (arg,), rows = node.args, destinations(node)
    entries = np.ones(arg.size), rows, _numbers(arg.size + 1)
    return arg, sparse.csc_array(entries, shape=(node.size, arg.size)).tocsr()


def _product_matrix(node: Any) -> tuple[Any, Any]:
    """The variable factor of a matrix product, and the product's map of its entries."""
    on_left = node.args[0].is_constant()
    fixed, arg = node.args if on_left else node.args[::-1]
    require(fixed.is_constant() and {fixed.ndim, arg.ndim} <= {1, 2})
    stored = fixed.is_real() and sparse.issparse(fixed.value)
    values = fixed.value if stored else constant(fixed)
    values = (
        values.reshape(1, -1) if fixed.ndim == 1 else values if on_left else values.T
    )
    matrix = sparse.csr_array(values, dtype=float)
    if arg.size > matrix.shape[1]:
        identity = sparse.eye_array(arg.size // matrix.shape[1])
        factors = (matrix, identity) if on_left else (identity, matrix)
        matrix = sparse.csr_array(sparse.kron(*factors, format="coo"))
    return arg, matrix


def _broadcast(arg: Any, node: Any, entries: Array) -> Array:
    """The entries of an argument under these entries of an elementwise atom."""
    if arg.shape == node.shape:
        return entries
    numbers = _numbers(arg.size).reshape(arg.shape)
    return np.broadcast_to(numbers, node.shape).ravel()[entries]


@lru_cache(maxsize=4)
def _numbers(size: int) -> Array:
    """0, 1, …, shared so that a thousand slices of β do not each count to p."""
    numbers = np.arange(size)
    numbers.flags.writeable = False
    return numbers
