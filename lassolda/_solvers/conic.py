"""Any convex penalty, by a CVXPY solver on a working set of features."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np

from .._errors import InfeasibleError
from .._penalties.norms import Norms
from .._types import Array
from .restricted import Iterate, Restricted
from .working_set import largest

# Sizes are in the cone form's units, where the largest useful step is 1.
_ZERO = 1e-7
_FIRST = 32


class Conic(ABC):
    """Grows a working set until no feature wants in, and carries it along the path."""

    def __init__(self, problem: Restricted) -> None:
        self.problem, self.declaration = problem, problem.form.declaration
        self.n, self.p = problem.data.shape

    @property
    def units(self) -> Array:
        return self.problem.form.units

    @property
    def zero(self) -> float:
        """The size up to which a coefficient is noise."""
        return min(_ZERO, self.problem.form.grain / 100)

    def path(self, alphas: Array, gradient: Array) -> Iterator[Iterate]:
        """The optima at descending alphas, given the gradient at β = 0."""
        chosen, form = np.zeros(self.p, dtype=bool), self.problem.form
        for alpha in map(float, alphas):
            scores = np.linalg.norm(gradient, axis=1)
            chosen[largest(scores * ~chosen, _FIRST + chosen.sum() // 4)] = True
            self.problem.form = form
            found = self._settle(alpha, chosen, scores)
            self.problem.form = form.around(found.coef)
            if self.problem.form is not form:
                found = self._settle(alpha, chosen, scores)
            yield found
            gradient, chosen = found.gradient, self._sizes(found.coef) > self.zero
            if found.dual is not None:
                multipliers = self._sizes(found.dual)
                chosen |= multipliers > _ZERO * multipliers.max()

    @abstractmethod
    def _settle(self, alpha: float, chosen: Array, scores: Array) -> Iterate:
        """The optimum, from a first working set that is grown in place."""

    def _solve(self, alpha: float, chosen: Array, scores: Array) -> Iterate:
        """The optimum on the chosen features, or on more if that is infeasible."""
        while True:
            if not 0 < chosen.sum() <= self.p / 2:
                chosen[:] = True
            features = np.flatnonzero(chosen)
            try:
                return self.problem.solve(alpha, features, features)
            except InfeasibleError:
                if chosen.all() and self.declaration.problem.constraints:
                    raise
                if chosen.all():
                    raise ArithmeticError("it claims infeasibility") from None
                chosen[largest(scores * ~chosen, 2 * len(features), -1)] = True

    def _room(self, found: Iterate) -> int:
        """How many features one round may add: enough to double the support."""
        return max(_FIRST, int((self._sizes(found.coef) > self.zero).sum()))

    def _breached(self, found: Iterate, chosen: Array) -> Array:
        """The rows of Dantzig's constraint that were left out and do not hold."""
        if found.excess is None:
            return np.empty(0, dtype=int)
        return largest(found.excess * ~chosen, self._room(found))

    def _sizes(self, coef: Array) -> Array:
        return np.linalg.norm(coef / self.units, axis=1)


class ByThresholds(Conic):
    """For a sum of norms, whose zeros the gradient alone decides.

    Its answers are starts, for a native solver to polish.
    """

    def __init__(self, problem: Restricted, norms: Norms) -> None:
        super().__init__(problem)
        self.norms = norms

    def _settle(self, alpha: float, chosen: Array, scores: Array) -> Iterate:
        while True:
            found = self._solve(alpha, chosen, scores)
            pulls = np.linalg.norm(found.gradient, axis=1)
            excess = self.norms.excess(pulls, found.level)
            excess *= (excess > 1e-6 * pulls) * ~chosen * self.units[:, 0]
            entering = largest(excess, self._room(found))
            wanted = np.append(entering, self._breached(found, chosen))
            if not len(wanted):
                sizes = self._sizes(found.coef)[:, None]
                return found._replace(coef=found.coef * (sizes > 1e-5 * sizes.max()))
            chosen[wanted] = True


class ByProx(Conic):
    """For any penalty, also one that couples features.

    The gradient suggests features cheaply, but proves nothing. The last word belongs
    to `step`, a proximal step on all p features: its new non-zeros join the set, and
    when there are none the restricted optimum is the optimum.
    """

    def __init__(
        self, problem: Restricted, step: Callable[[float, Iterate], Array]
    ) -> None:
        super().__init__(problem)
        self.step = step

    def _settle(self, alpha: float, chosen: Array, scores: Array) -> Iterate:
        guesses, spent = 4, 0
        while True:
            # Rounds are cut short before they cost as much as the whole problem.
            spent += chosen.sum()
            chosen |= spent > self.p / 2
            found = self._solve(alpha, chosen, scores)
            wanted = self._breached(found, chosen)
            if guesses:
                guesses -= 1
                wanted = np.append(wanted, self._suggested(found, chosen))
            if not len(wanted):
                guesses = 0
                found = self._with_zeros(alpha, found, np.flatnonzero(chosen))
                wanted = self._entering(alpha, found, chosen)
            if not len(wanted):
                return found
            chosen[wanted] = True

    def _suggested(self, found: Iterate, chosen: Array) -> Array:
        """The features that pull harder than any that the penalty holds at zero."""
        pulls = np.linalg.norm(found.gradient, axis=1)
        idle = pulls[chosen & (self._sizes(found.coef) <= self.zero)]
        if not len(idle) and self._is_smooth(found, ~chosen):
            return np.flatnonzero(~chosen)
        if not len(idle) and chosen.sum() >= self.n:
            return np.empty(0, dtype=int)
        return largest(pulls * ~chosen, self._room(found), idle.max(initial=0))

    def _entering(self, alpha: float, found: Iterate, chosen: Array) -> Array:
        """The features that the proximal step moves; all of them, if it is dense."""
        outside = np.flatnonzero(~chosen)
        moves = np.linalg.norm(self.step(alpha, found)[outside], axis=1)
        if (moves > self.zero).sum() > 0.8 * len(outside):
            return outside
        return outside[largest(moves, 4 * self._room(found), self.zero)]

    def _is_smooth(self, found: Iterate, outside: Array) -> bool:
        """Whether the penalty, like ridge, has no kink to hold those features at 0."""
        declaration, d = self.declaration, self.units * outside[:, None]
        if declaration.problem.constraints or not outside.any():
            return False
        ahead, behind, near, here = (
            declaration.value(found.coef + t * d) for t in (1e-5, -1e-5, 5e-6, 0)
        )
        # A parabola's second difference falls fourfold when the step is halved.
        return ahead + behind - 2 * here < 10 * (ahead + here - 2 * near)

    def _with_zeros(self, alpha: float, found: Iterate, features: Array) -> Iterate:
        """Interior points have no zeros: drop small entries if that costs nothing."""
        sizes = self._sizes(found.coef)
        sizes /= max(1, sizes.max())
        if len(features) <= 4 * self.n + _FIRST:
            tried = len(features)
            for bar in (1e-4, 1e-6):
                kept = np.flatnonzero(sizes > bar)
                if len(kept) == tried or not sizes[sizes <= bar].max(initial=0) > 1e-9:
                    continue
                tried = len(kept)
                trial = self._try(alpha, kept, features, found)
                if trial is not None:
                    return trial
        coef, value = found.coef, self.declaration.value
        large = (sizes > self.zero / 10)[:, None]
        if large.all():
            return found
        before, after = value(coef), value(coef * large)
        if not after <= before + 1e-9 * abs(before):
            # What is nothing to the fit can still matter to a penalty that ties it.
            large = large | (np.abs(coef) > 1e-9 * np.abs(coef).max())
        return found._replace(coef=coef * large)

    def _try(
        self, alpha: float, kept: Array, rows: Array, found: Iterate
    ) -> Iterate | None:
        """The optimum on `kept`, if it is as good as `found`."""
        if not len(kept):
            zero = found._replace(coef=0 * found.coef)
            if found.dual is None and np.abs(self.step(alpha, zero)).max() < 3e-6:
                return zero
            return None
        try:
            trial = self.problem.solve(alpha, kept, rows)
        except (InfeasibleError, ArithmeticError):
            return None
        value = self.declaration.value
        before, after = (it.fit + it.level * value(it.coef) for it in (found, trial))
        if not after <= before + 1e-12 * max(abs(before), abs(found.fit)):
            return None
        if self.declaration.breach(trial.coef) > 1e-7:
            return None
        # A dual point must hold for the dropped features too.
        return trial if found.dual is None else found._replace(coef=trial.coef)
