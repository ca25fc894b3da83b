"""The method that needs nothing of a problem but its declaration."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._conic import certificate
from .._conic.backend import SeemsInfeasible, general_solvers
from .._conic.declaration import Declaration
from .._conic.form import Form, Linked
from .._conic.images import Image
from .._conic.program import EPS
from .._conic.restriction import Restriction, completed, own_values
from .._conic.solve import solve
from .._conic.tangent import least_alpha
from .._conic.working_set import WorkingSet, with_variable
from .._errors import InfeasibleError, SolverError
from .._points import Points, Run
from .._results import Certificate
from .._types import Array, Number
from .method import Method
from .routes import Route, Tolerance, Verdict, solve_one


class Declared(Method):
    """CVXPY's solvers on a working set, finished by Newton's method.

    Parameters
    ----------
    declaration : Declaration
    lengths, size
        As in `Form`.
    promise : ndarray of shape (p,)
        A first ranking of the features.
    from_zero : bool
        Whether the gap is over the fit at β = 0, and not over the objective itself.
    """

    is_native = False

    def __init__(
        self,
        declaration: Declaration,
        lengths: Array,
        size: float,
        promise: Array,
        from_zero: bool,
    ) -> None:
        self.declaration, self._lengths, self._size = declaration, lengths, size
        self._promise, self._from_zero = promise, from_zero
        self.zero = np.zeros(declaration.beta.shape).reshape(len(lengths), -1)

    @cached_property
    def form(self) -> Form:
        return Form(self.declaration, self._lengths, self._size)

    @cached_property
    def unit(self) -> float | None:
        """What the gap is taken over, or None for the objective itself."""
        if not self._from_zero:
            return None
        null = abs(self.objective(0.0, self.zero))
        return null if null < np.inf else None

    def routes(self, solver: str | None) -> list[Route]:
        names = [solver] if solver else general_solvers()
        ways = self._propose, self._propose_rescaled
        return [
            Route(name, partial(way, name), self._judge)
            for name in names
            for way in ways
        ]

    def certify(self, alpha: float, coef: Array, tol: float) -> Certificate:
        try:
            ((form, witness),) = self.optimum(alpha).witnesses
        except (InfeasibleError, SolverError):  # with no witness, nothing is proved
            return Certificate(
                np.inf, self.violation(alpha, coef), tol, "duality", -np.inf
            )
        linked, own = form.at(alpha), self._own(alpha, coef)
        return certificate.certify(linked, alpha, coef, own, witness, self.unit, tol)[1]

    def objective(self, alpha: float, coef: Array) -> float:
        at = self.declaration.at(coef, self._own(alpha, coef), alpha)
        value = float(at(self.declaration.objective).value)
        return np.inf if np.isnan(value) else value

    def violation(self, alpha: float, coef: Array) -> float:
        at = self.declaration.at(coef, self._own(alpha, coef), alpha)
        return self.declaration.violation(at)

    def optimum(self, alpha: float) -> Run:
        """A certified optimum with its witness."""
        return solve_one(self.routes(None), alpha, Tolerance()).run

    def least_alpha(self, optimum: Run | None = None) -> float:
        """The least α at which an optimum's point, or else β = 0, is optimal."""
        with self._explaining("α_max"):
            form, witness = optimum.witnesses[0] if optimum else (self.form, None)
            x = witness.x if witness else self._at_zero()
            if x is None:
                return np.inf
            features = WorkingSet(form, "CLARABEL", self._promise)
            features.chosen[form.beta[x[form.beta].any(axis=1)]] = True
            return least_alpha(features, x)

    def dominant(self, data: Any) -> float:
        """An α at which the penalty on a first step is ten times the fit that it buys.

        The steps tried are by least squares, along the gradient and its largest row.
        """
        gradient, top = data.correlations, 0.0
        sizes = np.linalg.norm(gradient, axis=1, keepdims=True)
        null, base = (self.objective(alpha, self.zero) for alpha in (0.0, 1.0))
        for step in gradient, gradient * (sizes == sizes.max()):
            coef = (
                step * np.vdot(step, step) / ((data.design.dot(step) ** 2).sum() or 1)
            )
            fit = self.objective(0.0, coef)
            cost = self.objective(1.0, coef) - fit - (base - null)
            top = max(top, 10 * abs(null - fit) / cost if 0 < cost < np.inf else 0)
        return top if 0 < top < np.inf else float(sizes.max() or 1)

    def least_bound(self, coef: Array) -> float:
        """The least α that coef allows, where the first constraint is sizes ≤ α."""
        sizes, _ = self.declaration.constraints[0].args
        own = []
        if self.declaration.own:
            linked = self._over_alpha(1.0, 2.0**100)
            x = completed(linked, coef)
            own = [linked.values(x, slots) for slots in self.form.own]
        return float(np.max(self.declaration.at(coef, own, 0.0)(sizes).value))

    def floor(self, top: float) -> float:
        """The least α at which constraints that α loosens can be met. `top` is one."""
        linked = self._over_alpha(top, 1)
        with self._explaining("The least feasible α"):
            found = self._working_set("CLARABEL").settle(linked, lambda x: top * x[-1])
        return float(top * found.x[-1])

    def precisely(
        self, alpha: Number, images: Sequence[Image], solver: str | None, tol: float
    ) -> tuple[Array, Any, Certificate, Array]:
        """The coefficients, objective, certificate and dual point, in rationals."""
        from .._conic import precise

        with self._explaining(f"A gap of {tol:.0e} at α = {float(alpha):.6g}"):
            features = self._working_set(solver or "CLARABEL")
            linked, witness = precise.sharpen(
                features, precise.rationals(alpha), images
            )
            coef, objective, proof = precise.certify(linked, witness, self.unit, tol)
            if not proof.ok:
                raise ArithmeticError(f"its answer was {proof!r}")
        return coef, objective, proof, linked.dual(witness)

    def _over_alpha(self, unit: float, most: float) -> Linked:
        """The program that minimises α/unit, up to `most`."""
        form = self.form
        return with_variable(form.at(0.0), form.fixed.b, unit * form.slope.b, 1, most)

    def _working_set(self, solver: str) -> WorkingSet:
        return WorkingSet(self.form, solver, self._promise)

    def _propose(
        self, solver: str, alphas: Array, aim: float, form: Form | None = None
    ) -> Iterator[Run]:
        features = WorkingSet(form or self.form, solver, self._promise)
        for linked, witness in features.path(alphas):
            coef = _sparsest(linked, witness.x, float(alphas[0]))
            yield Run(
                Points.of(coef),
                Points.of(linked.dual(witness)),
                [(linked.form, witness)],
            )
            alphas = alphas[1:]

    def _propose_rescaled(
        self, solver: str, alphas: Array, aim: float
    ) -> Iterator[Run]:
        """Again in the units of a first answer, if the data had suggested others.

        No column gets a larger unit than those in use have, since the penalty on it
        would dwarf all else.
        """
        sizes = np.zeros(len(self.zero))
        with suppress(ArithmeticError):
            ((_, first),) = next(self._propose(solver, alphas, aim)).witnesses
            sizes = abs(first.x[self.form.beta]).max(axis=1)
        used = self._lengths[sizes > 1e-4 * max(sizes.max(), 1e-8)]
        lengths = self._lengths.clip(used.min(initial=self._lengths.max()))
        form = Form(
            self.declaration, lengths, self._size * (sizes.max() if len(used) else 1)
        )
        return self._propose(solver, alphas, aim, form)

    def _judge(self, alphas: Array, run: Run, tol: float) -> Verdict:
        (alpha,), ((form, witness),) = alphas.tolist(), run.witnesses
        linked, coef = form.at(alpha), run.points.dense(0, len(self.zero))
        own = [linked.values(witness.x, slots) for slots in form.own]
        objective, proof = certificate.certify(
            linked, alpha, coef, own, witness, self.unit, tol
        )
        return np.array([objective]), [proof]

    def _own(self, alpha: float, coef: Array) -> list[Array]:
        if not self.declaration.own:
            return []
        return (
            own_values(self.form.at(alpha), coef) if coef.any() else self._own_at_zero
        )

    @cached_property
    def _own_at_zero(self) -> list[Array]:
        return own_values(self.form.at(1.0), self.zero)

    def _at_zero(self) -> Array | None:
        """The best x with β = 0, or None if that is infeasible."""
        linked, features = self.form.at(1.0), self._working_set("CLARABEL")
        if self.violation(1.0, self.zero) > linked.program.rounding:
            return None
        # Most penalties leave their variables at zero, which a solver would blur.
        with suppress(ArithmeticError):
            restriction = Restriction(linked, features.always)
            x = restriction.extend(solve(restriction.program), 0 * linked.program.b).x
            least = np.isclose(
                linked.program.objective(x), self.objective(1.0, self.zero), 1e-12, 0
            )
            if least and linked.program.violation(x) < 1e-12:
                return x
        with suppress(SeemsInfeasible):
            return completed(linked, self.zero)
        return None

    @staticmethod
    @contextmanager
    def _explaining(wanted: str) -> Iterator[None]:
        try:
            yield
        except ArithmeticError as error:
            raise SolverError(
                f"{wanted} could not be found: {error}. Standardise the columns, or "
                "give other values of alpha and tol."
            ) from error


def _sparsest(linked: Linked, x: Array, alpha: float) -> Array:
    """β, without the least of its entries if the objective loses nothing by that.

    At a knot, Newton's method leaves a little more than rounding in place of a zero.
    """
    form, declaration = linked.form, linked.form.declaration
    coef, sizes = linked.values(x, form.beta), abs(x[form.beta])
    own = [linked.values(x, slots) for slots in form.own]
    for bar in 1e-4 if sizes.max() < 1e-4 else 1e-7 * sizes.max(), 1e-12:
        if sizes[sizes <= bar].any():
            sparser = coef * (sizes > bar)
            before, after = (
                declaration.at(each, own, alpha) for each in (coef, sparser)
            )
            (old, terms), (new, _) = (
                at(declaration.objective) for at in (before, after)
            )
            rounding = linked.program.rounding
            if (
                new <= old + EPS * terms
                and declaration.violation(after) <= 64 * rounding
            ):
                return sparser
    return coef
