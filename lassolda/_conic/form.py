"""A declaration compiled once to a cone program, which holds no data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from .._types import Array
from .cones import Cones
from .declaration import Declaration
from .entries import Entries
from .images import Image
from .program import Program, sizes
from .projections import EXP, NONNEG, POWER, PSD, SOC, ZERO
from .scaling import depths, equilibrate


class Witness(NamedTuple):
    """A primal point x, multipliers z of the cones, and multipliers of the images."""

    x: Array
    z: Array
    multipliers: list[Array]


class Form:
    """The program at α is `fixed` + α·`slope`, in variables x that are of order one.

    x holds β, the images, a 1 that multiplies their offsets, and the variables that
    users and CVXPY add. Each is over its entry of `units`.

    Parameters
    ----------
    declaration : Declaration
    lengths : ndarray of shape (p,)
        The norms of the data's columns.
    size : float
        The norm that a column times its coefficient may be expected to reach.

    Attributes
    ----------
    beta, images, own, one : where each lies in x, as arrays of its shape
    row_scales : ndarray
        About what each row of CVXPY's form was multiplied by.
    depth : ndarray
        As in `depths`, from β, the images and the 1.
    """

    def __init__(self, declaration: Declaration, lengths: Array, size: float) -> None:
        declaration.require_compilable()
        self.declaration, self.size = declaration, size
        # CVXPY replaces a variable that has attributes, so it gets a plain twin.
        plain = [
            all(on is None or on is False for on in v.attributes.values())
            for v in declaration.own
        ]
        pairs = zip(declaration.own, plain, strict=True)
        one, own = (
            cp.Variable(),
            [v if kept else cp.Variable(v.shape) for v, kept in pairs],
        )
        primary = [one, declaration.beta, *declaration.variables]
        ties = [u == v for u, v in zip(own, declaration.own, strict=True) if u is not v]
        whole = cp.Problem(
            # The zero terms keep a variable that nothing mentions.
            cp.Minimize(declaration.objective + 0 * sum(map(cp.sum, primary + own))),
            [one == 1, *ties, *declaration.constraints],
        )
        (fixed, firsts), (at_one, _) = (
            _compiled(whole, declaration.alpha, a) for a in (0, 1)
        )

        def slots(variable: Any) -> Array:
            return firsts[variable.id] + np.arange(variable.size).reshape(
                variable.shape, order="F"
            )

        self.one, self.own = int(slots(one)), list(map(slots, own))
        self.beta, *self.images = (
            slots(v).reshape(v.shape[0], -1) for v in primary[1:]
        )
        units = np.zeros(len(fixed.c))
        usual = np.median(lengths[lengths > 0]) if lengths.any() else 1.0
        units[self.one] = 1
        units[self.beta] = size / np.where(lengths > 0, lengths, usual)[:, None]
        for places, image in zip(self.images, declaration.images, strict=True):
            reach = abs(image.offset.T / image.row_lengths).max()
            units[places] = max(size, reach) * image.row_lengths[:, None]
        self.depth = depths(fixed.A, fixed.cones, units > 0)
        self.units, rows = equilibrate(fixed.A, fixed.b, fixed.cones, units, self.depth)
        A, self.row_scales = Entries.of(rows @ fixed.A.csr), rows.diagonal()
        A = A.holding(A.values * self.units[A.columns])

        def scaled(Q: Any, c: Array, b: Array, constant: float) -> Program:
            Q = Entries.of(Q)
            Q = Q.holding(Q.values * self.units[Q.rows] * self.units[Q.columns])
            return Program(Q, c * self.units, A, rows @ b, fixed.cones, constant)

        self.fixed = scaled(fixed.Q.csr, fixed.c, fixed.b, fixed.constant)
        self.slope = scaled(
            at_one.Q.csr - fixed.Q.csr,
            at_one.c - fixed.c,
            at_one.b - fixed.b,
            at_one.constant - fixed.constant,
        )
        self.graph = Graph(A, fixed.cones, self.depth)

    def at(self, alpha: Any, kind: type[Program] = Program) -> "Linked":
        """The program at one α, in the arithmetic of a kind of `Program`."""
        fixed, slope, exact = self.fixed, self.slope, kind.numbers
        Q0, Q1 = (Q.holding(exact(Q.values)) for Q in (fixed.Q, slope.Q))
        program = kind(
            Entries.gather([Q0.part(), Q1.part(factor=alpha)], Q0.shape),
            exact(fixed.c) + alpha * exact(slope.c),
            fixed.A if kind is Program else fixed.A.holding(exact(fixed.A.values)),
            exact(fixed.b) + alpha * exact(slope.b),
            fixed.cones,
            exact(fixed.constant) + alpha * exact(slope.constant),
        )
        return Linked(self, program, self.declaration.images, self.graph)


def _compiled(problem: Any, alpha: Any, value: float) -> tuple[Program, dict[int, int]]:
    """CVXPY's cone form at one α, and the first column of each variable by id."""
    alpha.value = value
    # In the form for SCS, every power cone has three rows.
    data, _, inverse = problem.get_problem_data(cp.SCS)
    dims, A, b = data["dims"], Entries.of(data["A"]), data["b"]
    cones = Cones.join(
        [
            Cones.linear(ZERO, dims.zero),
            Cones.linear(NONNEG, dims.nonneg),
            Cones.of(SOC, dims.soc),
            Cones.of(PSD, [order * (order + 1) // 2 for order in dims.psd]),
            Cones.of(EXP, [3] * dims.exp),
            Cones.of(POWER, [3] * len(dims.p3d), dims.p3d),
        ]
    )
    order = np.arange(len(b))
    for block, size in zip(cones.blocks(PSD), dims.psd, strict=True):
        order[block] = block.start + np.lexsort(np.triu_indices(size))  # by rows
    A, b = replace(A, rows=order.argsort()[A.rows]), b[order]
    binding = ~((b == np.inf) & (cones.kinds[cones.owners] == NONNEG))
    if not binding.all():
        A, b = A.take(binding, np.ones(A.shape[1], dtype=bool)), b[binding]
        cones = cones.on(np.flatnonzero(binding))
    if not (np.isfinite(b).all() and np.isfinite(A.values).all()):
        raise ValueError(
            "A constraint holds an infinity that is not a plain bound, or a bound that "
            "nothing can meet. Give it finite numbers."
        )
    Q = Entries.of(data["P"]) if "P" in data else Entries.diagonal(0 * data["c"])
    constant = float(inverse[-1][cp.settings.OFFSET])
    return Program(Q, data["c"].copy(), A, b, cones, constant), data[
        "param_prob"
    ].var_id_to_col


class Graph:
    """Which cones and variables of a program follow from which of its arguments.

    A cone's arguments are its variables of least depth, and the others its results.
    """

    def __init__(self, A: Entries, cones: Cones, depth: Array) -> None:
        self.A, self.cones, self.depth = A, cones, depth
        owners, least = cones.owners[A.rows], np.full(len(cones), np.inf)
        np.minimum.at(least, owners, depth[A.columns])
        argument = depth[A.columns] == least[owners]
        shape = len(cones), len(depth)
        self.incidence = Entries(owners, A.columns, np.ones(len(owners)), shape)
        self._arguments, self._results = (
            Entries(owners[side], A.columns[side], np.ones(side.sum()), shape)
            for side in (argument, ~argument)
        )
        self._unconditional = np.isinf(least)
        self.degrees = np.bincount(owners, minlength=len(cones))

    def closure(self, chosen: Array) -> tuple[Array, Array]:
        """Masks of the variables and of the cones that the chosen variables lead to."""
        free = chosen | np.isinf(self.depth)
        while True:
            cones = self._unconditional | (self._arguments @ free > 0)
            more = free | (self._results.T @ cones > 0)
            if np.array_equal(more, free):
                return free, cones
            free = more

    @cached_property
    def curvatures(self) -> Array:
        """For each cone, a bound on the square of the norm of its rows of A."""
        A, shape = self.A.sizes, self.incidence.shape
        column_sums = Entries(self.incidence.rows, A.columns, A.values, shape).csr
        totals = column_sums[self.incidence.rows, A.columns]
        discs = np.bincount(A.rows, A.values * totals, A.shape[0])  # Gershgorin's
        return self.cones.largest(discs)[self.cones.starts[:-1]]


@dataclass(frozen=True, eq=False)
class Linked:
    """A program in a form's variables, and the equations that tie it to the data.

    For each image, x[image] + (L·β − offset·x[one]) / units[image] = 0.
    """

    form: Form
    program: Program
    images: Sequence[Image]
    graph: Graph

    def units(self, slots: Any) -> Array:
        return self.program.numbers(self.form.units[slots])

    def values(self, x: Array, slots: Array) -> Array:
        """Some variables in their own units."""
        return x[slots] * self.units(slots)

    def pullback(self, multipliers: list[Array]) -> tuple[Array, Array]:
        """What the images' equations add to the dual residual, and to its terms."""
        form, program = self.form, self.program
        linear, terms = 0 * program.c, np.zeros(len(program.c))
        for slots, image, theta in zip(
            form.images, self.images, multipliers, strict=True
        ):
            linear[slots], terms[slots] = theta, sizes(theta)
            theta = theta / self.units(slots)
            linear[form.beta] += image.tdot(theta) * self.units(form.beta)
            terms[form.beta] += image.tdot_terms(sizes(theta)) * form.units[form.beta]
            linear[form.one] -= (image.offset * theta).sum()
            terms[form.one] += sizes(image.offset * theta).sum()
        return linear, terms

    def reads(self, slots: Array) -> bool:
        """Whether any of these variables is in the objective or in a cone."""
        program, marked = self.program, np.zeros(len(self.program.c))
        marked[slots] = 1
        return any(
            np.any(part @ marked)
            for part in (sizes(program.c), program.Q.sizes, program.A.sizes)
        )

    def dual(self, witness: Witness) -> Array:
        """The multiplier of the last image: the objective's slope in its offset."""
        return -witness.multipliers[-1] / self.units(self.form.images[-1])

    def located(self, coef: Array) -> Array:
        """The x that holds coefficients and their images, with zeros elsewhere."""
        x = 0 * self.program.c
        x[self.form.one] += 1
        x[self.form.beta] = coef / self.units(self.form.beta)
        for slots, image in zip(self.form.images, self.images, strict=True):
            x[slots] = (image.offset - image.dot(coef)) / self.units(slots)
        return x
