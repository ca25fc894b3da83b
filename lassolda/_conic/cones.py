"""A product K of cones: the projection on its dual K*, and that map's Jacobian."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._types import Array
from .entries import Entries
from .projections import EXP, NONNEG, POWER, PSD, SOC, ZERO, project_all


class Jacobian(NamedTuple):
    """The matrix local + U·diag(weights)·Uᵀ, which keeps a long cone sparse."""

    local: Any
    U: Entries
    weights: Array


@dataclass(frozen=True, eq=False)
class Cones:
    """Cones on consecutive rows. Each linear row is a cone of its own.

    Attributes
    ----------
    kinds, sizes : ndarray of int
    exponents : ndarray
        The a of a power cone xᵃy¹⁻ᵃ ≥ |z|.
    """

    kinds: Array
    sizes: Array
    exponents: Array

    @classmethod
    def of(cls, kind: int, sizes: Any, exponents: Any = 0.5) -> "Cones":
        """Cones of one kind."""
        sizes = np.asarray(sizes, dtype=int)
        return cls(np.full(len(sizes), kind), sizes, np.zeros(len(sizes)) + exponents)

    @classmethod
    def linear(cls, kind: int, count: int) -> "Cones":
        """So many equations or inequalities."""
        return cls.of(kind, np.ones(count))

    @classmethod
    def join(cls, parts: Sequence["Cones"]) -> "Cones":
        fields = ((part.kinds, part.sizes, part.exponents) for part in parts)
        return cls(*map(np.concatenate, zip(*fields, strict=True)))

    def __len__(self) -> int:
        return len(self.kinds)

    @cached_property
    def starts(self) -> Array:
        """Each cone's first row, and then the number of rows."""
        return np.append(0, self.sizes.cumsum())

    @cached_property
    def owners(self) -> Array:
        """Each row's cone."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @cached_property
    def is_linear(self) -> bool:
        return bool((self.kinds <= NONNEG).all())

    def on(self, rows: Array) -> "Cones":
        """What is left on some rows. Only a second-order cone may lose a part."""
        kept, sizes = np.unique(self.owners[rows], return_counts=True)
        kinds = self.kinds[kept]
        kinds[(kinds == SOC) & (sizes == 1)] = NONNEG
        return Cones(kinds, sizes, self.exponents[kept])

    def largest(self, values: Array) -> Array:
        """For each row, the largest of the values in its cone."""
        if self.is_linear:
            return values
        return np.maximum.reduceat(values, self.starts[:-1])[self.owners]

    def blocks(self, kind: int) -> Iterator[slice]:
        """The rows of each cone of a kind."""
        for k in np.flatnonzero(self.kinds == kind):
            yield slice(self.starts[k], self.starts[k + 1])

    def project(self, v: Array) -> Array:
        """The nearest point of K*."""
        projected = v.copy()
        project_all(self.kinds, self.starts, self.exponents, projected)
        for block in self.blocks(PSD):
            values, vectors = np.linalg.eigh(to_matrix(v[block]))
            if values[0] < 0:
                projected[block] = to_vector(vectors * values.clip(0) @ vectors.T)
        return projected

    def jacobian(self, v: Array, projected: Array) -> Jacobian:
        """The derivative of `project` at v, on the piece that gave `projected`."""
        kinds, moved = self.kinds[self.owners], self.largest(projected != v)
        used = self.largest(projected != 0)
        diagonal = (~moved & used | (kinds == ZERO)).astype(float)
        curved, v, count = moved & used, v.astype(float), len(v)

        # On a second-order cone it is 1 along the ray, and 0 along the normal.
        rows = np.flatnonzero(curved & (kinds == SOC))
        cones, owners = np.unique(self.owners[rows], return_inverse=True)
        heads = rows == self.starts[cones][owners]
        radii = np.sqrt(np.bincount(owners, ~heads * v[rows] ** 2))
        across = (1 + v[rows[heads]] / radii) / 2
        diagonal[rows] = across[owners]
        ray = np.where(heads, 1, v[rows] / radii[owners]) / math.sqrt(2)
        entries = np.append(ray, np.where(heads, ray, -ray))
        places = np.tile(rows, 2), np.append(owners, owners + len(cones))
        U = Entries(*places, entries, (count, 2 * len(cones)))

        local = sparse.csr_array(
            (diagonal, np.arange(count), np.arange(count + 1)), (count, count)
        )
        rows = np.flatnonzero(curved & np.isin(kinds, (EXP, POWER)))
        if len(rows):
            local += _placed(self.on(rows)._differences(v[rows]), rows, count)
        for block in self.blocks(PSD):
            if curved[block.start]:
                rows = np.arange(block.start, block.stop)
                local += _placed(_semidefinite_jacobian(v[block])[None], rows, count)
        return Jacobian(local, U, np.append(1 - across, -across))

    def _differences(self, v: Array) -> Array:
        """The Jacobians of cones of three rows, to the digits that Newton needs."""
        steps = 2.0**-20 * self.largest(abs(v))
        moves = (steps * (np.arange(len(v)) % 3 == i) for i in range(3))
        slopes = [(self.project(v + h) - self.project(v - h)) / steps for h in moves]
        return np.transpose(slopes).reshape(-1, 3, 3) / 2

    def tangent(self, s: Array, zero: Array) -> tuple[Any, "Cones"]:
        """M and K′ such that s + t·d stays in K, to first order, when Md is in K′.

        `zero` marks the entries that are zero but for rounding.
        """
        s, count = s * ~zero, len(s)
        apex = ~self.largest(~zero) | (self.kinds[self.owners] == ZERO)
        normals = np.zeros(count)
        for kind in SOC, EXP, POWER:
            for size in np.unique(self.sizes[self.kinds == kind]):
                chosen = (self.kinds == kind) & (self.sizes == size)
                rows = self.starts[:-1][chosen, None] + np.arange(size)
                normals[rows] = _normals(kind, s[rows], self.exponents[chosen])
        rows = np.flatnonzero(~apex & (normals != 0))
        cones, owners = np.unique(self.owners[rows], return_inverse=True)
        identity = sparse.eye_array(count, format="csr")
        maps = [
            identity[apex],
            sparse.csr_array((normals[rows], (owners, rows)), (len(cones), count)),
        ]
        parts = [self.on(np.flatnonzero(apex)), Cones.linear(NONNEG, len(cones))]
        for block in self.blocks(PSD):
            values, vectors = np.linalg.eigh(to_matrix(s[block]))
            null = vectors[:, values <= _TOUCHING * values[-1]]
            if null.size and not apex[block.start]:
                basis = to_matrix(np.eye(block.stop - block.start))
                face = sparse.csr_array(to_vector(null.T @ basis @ null).T)
                maps.append(face @ identity[block])
                parts.append(Cones.of(PSD, [face.shape[0]]))
        return sparse.vstack(maps, format="csr"), Cones.join(parts)


# A point this near to its cone's boundary, for its size, is on it.
_TOUCHING = 1e-11


@np.errstate(all="ignore")
def _normals(kind: int, s: Array, a: Array) -> Array:
    """The inward normal at each row of s that is on the boundary, and else zeros."""
    if kind == SOC:
        normals = s * np.where(np.arange(s.shape[1]), -1, 1)
    elif kind == EXP:
        x, y, _ = s.T
        normals = np.c_[-np.exp(x / y), np.exp(x / y) * (x / y - 1), np.ones(len(s))]
        normals[y == 0] = 0, 1, 0
    else:
        x, y, z = s.T
        mean = x**a * y ** (1 - a)
        normals = np.c_[a * mean / x, (1 - a) * mean / y, -np.sign(z)]
        normals[x == 0], normals[y == 0] = (1, 0, 0), (0, 1, 0)
    normals /= abs(normals).max(axis=1, keepdims=True)
    touching = (normals * s).sum(axis=1) <= _TOUCHING * abs(s).max(axis=1)
    return np.where(touching[:, None], normals, 0)


def _placed(blocks: Array, rows: Array, count: int) -> Any:
    """Square blocks on the diagonal of a sparse matrix, at the given rows."""
    rows = np.broadcast_to(rows.reshape(len(blocks), -1, 1), blocks.shape)
    places = rows.ravel(), rows.mT.ravel()
    return sparse.csr_array((blocks.ravel(), places), (count, count))


def _semidefinite_jacobian(v: Array) -> Array:
    values, vectors = np.linalg.eigh(to_matrix(v))
    gains = np.add.outer(values.clip(0), values.clip(0))
    gains /= np.add.outer(abs(values), abs(values)) + np.finfo(float).tiny
    rotation = to_vector(vectors.T @ to_matrix(np.eye(len(v))) @ vectors)
    return rotation * gains[np.tril_indices(len(values))] @ rotation.T


def order_of(size: int) -> int:
    """The order of a symmetric matrix that is stored in so many entries."""
    return math.isqrt(2 * size)


def to_matrix(v: Array) -> Array:
    """Symmetric matrices from their lower triangles by rows, scaled to keep norms."""
    order = order_of(v.shape[-1])
    i, j = np.tril_indices(order)
    matrix = np.empty((*v.shape[:-1], order, order))
    matrix[..., i, j] = matrix[..., j, i] = v / np.where(i == j, 1, math.sqrt(2))
    return matrix


def to_vector(matrix: Array) -> Array:
    """The inverse of `to_matrix`."""
    i, j = np.tril_indices(matrix.shape[-1])
    return matrix[..., i, j] * np.where(i == j, 1, math.sqrt(2))
