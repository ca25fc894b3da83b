"""The least α at which a given point is optimal: one program on its tangent cone."""

from dataclasses import replace

import numpy as np

from .._errors import InfeasibleError
from .._types import Array
from .backend import SeemsUnbounded, approximate
from .certificate import lower_bound
from .cones import Cones
from .entries import Entries
from .form import Graph, Linked
from .program import Program, power_of_two
from .projections import NONNEG
from .solve import solve
from .working_set import WorkingSet


def least_alpha(features: WorkingSet, x: Array) -> float:
    """The least α at which x minimises fit + α·penalty, or inf if there is none.

    It is the best rate at which a feasible direction d trades penalty for fit: 1 over
    the least rise of the penalty, among the d that lower the fit by 1.
    """
    form = features.form
    linked, fixed = form.at(0.0), form.fixed
    fit, penalty = (part.Q @ x + part.c for part in (fixed, form.slope))
    A, cones = _tangent(fixed.A, fixed.b, fixed.cones, x)
    free = form.depth > 0
    for _ in range(3):
        if cones.is_linear or penalty[free].all():
            break
        # A variable that costs nothing may have to grow without end. So let it.
        ray = _free_direction(A, cones, penalty, free)
        if not ray.any():
            break
        A, cones = _tangent(A, np.zeros(A.shape[0]), cones, ray)
    # Where the fit is smooth, its gradient is all that matters of the data.
    smooth = [not np.isin(slots, A.columns).any() for slots in form.images]
    fit = (
        fit
        + linked.pullback(
            [-fit[s] * on for s, on in zip(form.images, smooth, strict=True)]
        )[0]
    )
    fit[form.one] = 0
    if not fit.any():
        return 0.0
    scale, (m, n), used = power_of_two(abs(fit).max()), A.shape, np.flatnonzero(fit)
    A = Entries.gather([A.part(), (m, used, fit[used] / scale)], (m + 1, n))
    cones = Cones.join([cones, Cones.linear(NONNEG, 1)])
    b = np.append(np.zeros(m), -1)
    program = Program(Entries.diagonal(0 * penalty), penalty, A, b, cones)
    linked = replace(linked, program=program, graph=Graph(A, cones, form.depth))
    try:
        rise = _optimum(features, linked)
    except InfeasibleError:
        return 0.0
    except SeemsUnbounded:
        return np.inf
    # A penalty with no kink rises by nothing, which a solver shows as very little.
    least = abs(penalty[penalty != 0]).min(initial=np.inf)
    # Just beyond the knot, the point is the only optimum.
    return float(scale / rise * (1 + 1e-10)) if rise > 1e-7 * least else np.inf


def _tangent(A: Entries, b: Array, cones: Cones, x: Array) -> tuple[Entries, Cones]:
    """The constraints −A′d in K′ on the directions d that are feasible at x."""
    slack, terms = b - A @ x, cones.largest(abs(b) + A.sizes @ abs(x))
    M, cones = cones.tangent(slack, abs(slack) <= 1e-12 * terms)
    return Entries.of(M @ A.csr), cones


def _free_direction(A: Entries, cones: Cones, costs: Array, free: Array) -> Array:
    """A direction in the `free` variables that costs nothing, and uses all it can.

    An interior-point method ends in the middle of the set of optima.
    """
    rows = cones.largest(A.sizes @ free > 0)
    inner = A.take(rows, free)
    (m, n), every = inner.shape, np.arange(inner.shape[1])
    box = [inner.part(), (m + every, every, 1.0), (m + n + every, every, -1.0)]
    program = Program(
        Entries.diagonal(np.zeros(n)),
        costs[free],
        Entries.gather(box, (m + 2 * n, n)),
        np.repeat([0.0, 1.0], [m, 2 * n]),
        Cones.join([cones.on(np.flatnonzero(rows)), Cones.linear(NONNEG, 2 * n)]),
    )
    ray = np.zeros(len(free))
    if abs(approximate(program, "CLARABEL")[0]).max() > 1e-3:
        ray[free] = solve(program).x
    ray *= abs(ray) > 1e-8
    return ray * ((A @ ray != 0) & (cones.kinds[cones.owners] > NONNEG)).any()


def _optimum(features: WorkingSet, linked: Linked) -> float:
    """By preference the proved bound, since a lower rise errs towards a larger α."""
    witness = features.settle(linked)
    found, bound = linked.program.objective(witness.x), lower_bound(linked, witness)
    return bound if bound > -np.inf else found
