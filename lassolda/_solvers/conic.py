"""Any convex penalty, by a CVXPY solver on a working set of features.

The gradient suggests features cheaply, but is no proof for a coupled penalty. The
last word belongs to `price`, a proximal step on all p features: its new non-zeros
join the set, and when there are none the restricted optimum is the optimum.
"""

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

Price = Callable[[float, Iterate], Array]


class Conic:
    """A solver that carries its working set from one α to the next.

    `price` gives the length of each feature's proximal step. If `cheap`, it is asked
    in every round, and another solver is left to find the zeros.
    """

    def __init__(self, problem: Restricted, price: Price, cheap: bool) -> None:
        self.problem, self.price, self.cheap = problem, price, cheap
        self.units, self.declaration = problem.form.units, problem.form.declaration
        self.n, self.p = problem.data.shape

    def path(self, alphas: Array, gradient: Array) -> Iterator[Iterate]:
        """The optima at descending alphas, given the gradient at β = 0."""
        chosen = np.zeros(self.p, dtype=bool)
        for alpha in map(float, alphas):
            scores = self._scores(gradient)
            chosen[largest(scores * ~chosen, _FIRST + chosen.sum() // 4)] = True
            found, whole = self._solve(alpha, chosen, scores)
            yield found
            gradient, chosen = found.gradient, self._sizes(found.coef) > _ZERO
            if found.dual is not None:
                chosen |= self._binding(found.dual)
            chosen |= whole and chosen.mean() > 0.5

    def rounded(self, found: Iterate) -> Array:
        """The coefficients less their noise, as a start for a solver that polishes."""
        sizes = self._sizes(found.coef)
        return found.coef * (sizes > 1e-5 * sizes.max())[:, None]

    def _solve(
        self, alpha: float, chosen: Array, scores: Array
    ) -> tuple[Iterate, bool]:
        guesses, spent = 0 if self.cheap else 4, 0
        while True:
            # Rounds are cut short before they cost as much as the whole problem.
            spent += 0 if self.cheap else chosen.sum()
            if max(chosen.sum(), spent) > self.p / 2 or not chosen.any():
                chosen[:] = True
            features = np.flatnonzero(chosen)
            try:
                found = self.problem.solve(alpha, features, features)
            except InfeasibleError:
                if chosen.all() and self.declaration.problem.constraints:
                    raise
                if chosen.all():
                    raise ArithmeticError("it claims infeasibility") from None
                chosen[largest(scores * ~chosen, 2 * len(features), -1)] = True
                continue
            used = self._sizes(found.coef) > _ZERO
            room = max(_FIRST, used.sum())
            wanted = np.zeros(self.p, dtype=bool)
            if found.excess is not None:
                wanted[largest(found.excess * ~chosen, room)] = True
            if guesses and used[features].all() and self._is_smooth(found, ~chosen):
                wanted[:] = True
            elif guesses:
                guesses -= 1
                scores = self._scores(found.gradient)
                idle = scores[chosen & ~used]
                if len(idle) or len(features) < self.n:
                    bar = np.max(idle, initial=0)
                    wanted[largest(scores * ~chosen, room, bar)] = True
            if self.cheap or not wanted.any():
                if not self.cheap:
                    guesses, found = 0, self._with_zeros(alpha, found, features)
                if chosen.all():
                    return found, True
                steps = self.price(alpha, found) * ~chosen
                if self.cheap:
                    wanted[largest(steps, room, _ZERO)] = True
                elif (steps > _ZERO).sum() > 0.8 * (~chosen).sum():
                    wanted[:] = True
                else:
                    wanted[largest(steps, 4 * room, _ZERO)] = True
            if not wanted.any():
                return found, False
            chosen |= wanted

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
        return found._replace(coef=found.coef * (sizes > 1e-8)[:, None])

    def _try(
        self, alpha: float, kept: Array, rows: Array, found: Iterate
    ) -> Iterate | None:
        """The optimum on `kept`, if it is as good as `found`."""
        if not len(kept):
            zero = found._replace(coef=0 * found.coef)
            optimal = found.dual is None and self.price(alpha, zero).max() < 3e-6
            return zero if optimal else None
        try:
            trial = self.problem.solve(alpha, kept, rows)
        except (InfeasibleError, ArithmeticError):
            return None
        value = self.declaration.value
        before, after = (it.fit + it.level * value(it.coef) for it in (found, trial))
        if not after <= before + 1e-12 * abs(before):
            return None
        # A dual point must hold for the dropped features too.
        return trial if found.dual is None else found._replace(coef=trial.coef)

    def _sizes(self, coef: Array) -> Array:
        return np.linalg.norm(coef / self.units, axis=1)

    def _binding(self, dual: Array) -> Array:
        sizes = self._sizes(dual)
        return sizes > _ZERO * sizes.max()

    def _scores(self, gradient: Array) -> Array:
        return np.linalg.norm(gradient, axis=1)


def price_by_thresholds(norms: Norms, units: Array) -> Price:
    """The cheap price of a sum of norms, whose zeros the gradient alone decides."""

    def price(alpha: float, found: Iterate) -> Array:
        sizes = np.linalg.norm(found.gradient, axis=1)
        excess = norms.excess(sizes, found.level) * units[:, 0]
        return excess / (excess.max() or 1) * (excess > 1e-6 * sizes * units[:, 0])

    return price
