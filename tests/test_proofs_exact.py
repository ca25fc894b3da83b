"""The exact checks, on breaches that are plain to see and on those that floats miss."""

from fractions import Fraction

import numpy as np
import pytest
from flint import fmpq

import lassolda as ll
from lassolda._exact import dantzig, proof
from lassolda._exact.bounds import Bounds
from lassolda._exact.gram import Products

DELTA = np.array([2, -6, 4, 0, -3])
DATA = ll.Sample(
    [[0, 0, 1, 5, 9], [2, 0, -1, 5, -9], [3, -5, 4, 5, 6], [3, -7, 4, 5, -12]],
    [0, 0, 1, 1],
)
TINY, INF = Fraction(1, 10**40), np.inf


def delta():
    return Products(DATA.rational, DATA.rational.contrast)


def bounds(*weights):
    return Bounds(5, np.array(weights, dtype=object))


def test_excesses_are_those_of_the_bounds_that_are_met_or_passed():
    limits = bounds(2 + TINY, 6 - TINY, 4, 0, 1)
    assert limits.excesses(delta()) == {1: fmpq(1, 10**40), 2: 0, 4: 2}
    assert limits.excesses(delta(), skip=[1, 4]) == {2: 0}
    assert bounds(INF, 7, INF, 1, INF).excesses(delta()) == {}


def test_a_breach_is_the_worst_or_the_first():
    assert bounds(2, 6, 4, 0, 3).breach(delta(), ()) is None
    assert bounds(2, 6 - TINY, 4, 0, 3 - TINY).breach(delta(), ()) == 1
    assert bounds(2, 6 - TINY, 4, 0, 3 - TINY).breach(delta(), [1, 4]) is None
    assert bounds(2, 6, 4, 0, 1).breach(delta(), ()) == 4
    assert bounds(1.9, 1, 4, 0, 3).breach(delta(), ()) == 1
    # The last is passed by more, but the third by more of its column's deviation.
    limits = bounds(2 - TINY, 5.5, 2, 0, 0)
    assert limits.breach(delta(), ()) == 2
    assert limits.breach(delta(), (), first=True) == 0
    assert limits.breach(delta(), [0], first=True) == 1


def test_a_subgradient_has_each_sign_each_size_and_each_bound():
    x = {1: fmpq(-1), 2: fmpq(7)}
    assert proof.is_subgradient(delta(), bounds(2, 6, 4, 0, INF), x)
    for costs in [
        bounds(2 - TINY, 6, 4, 0, INF),
        bounds(2, 6 + TINY, 4, 0, INF),
        bounds(2, 6, 4 - TINY, 0, INF),
        bounds(2, 6, INF, 0, INF),
    ]:
        assert not proof.is_subgradient(delta(), costs, x)
    assert not proof.is_subgradient(delta(), bounds(2, 6, 4, 0, 3), x | {1: fmpq(1)})


@pytest.mark.parametrize("signs", [[0, 0, 0, 0, 0], [0, -1, 1, 0, 0], [-1, 0, 0, 1, 0]])
@pytest.mark.parametrize("scales", [[1] * 5, [1, 8, 0.5, 2, 1], [2**-60] * 5])
@pytest.mark.parametrize(
    "costs",
    [
        [9, 9, 9, 0, INF],
        [1, 2, 5, 1, INF],
        [1, 5 - TINY, 3, 0, 3],
        [2 - TINY, 6 - 2 * TINY, 4 - 3 * TINY, 0, 3],
        [2, 6, 4, 0, 3 - TINY],
    ],
)
def test_the_worst_breach_is_the_largest_of_all(costs, scales, signs):
    x = {j: fmpq(sign) for j, sign in enumerate(signs) if sign}
    expected = max(
        (abs(g - sign * cost) if sign else max(abs(g) - cost, 0)) / Fraction(scale)
        for g, sign, cost, scale in zip(
            DELTA.tolist(), signs, costs, scales, strict=True
        )
        if cost < INF
    )
    found = proof.worst_breach(
        delta(), bounds(*costs), x, np.array(scales, dtype=float)
    )
    assert found == fmpq(expected.numerator, expected.denominator)


def test_dantzig_is_optimal_only_if_both_sides_are():
    for side in "primal", "dual":
        problem = dantzig._Dantzig(DATA, 3, None, 1)
        problem.optimise(None)
        assert problem.is_optimal()
        moved = getattr(problem, side)
        moved.place({j: x * (1 + fmpq(1, 10**40)) for j, x in moved.x.items()})
        assert not problem.is_optimal()


def test_an_exact_gap_is_over_the_larger_objective():
    assert proof.relative_gap(fmpq(1, 7), fmpq(1, 21)) == fmpq(2, 3)
    assert proof.relative_gap(fmpq(1, 21), fmpq(1, 7)) == fmpq(2, 3)
    assert proof.relative_gap(fmpq(0), fmpq(0)) == 0


def test_a_result_holds_what_was_proved():
    third, x = Fraction(1, 3), {2: fmpq(1, 3)}
    found = proof.solution(DATA, fmpq(1), x, fmpq(5), None, True, True)
    assert found.exact_coef.tolist() == [0, 0, third, 0, 0]
    assert found.coef.tolist() == [0, 0, 1 / 3, 0, 0]
    assert found.certificate == ll.Certificate(0, 0, 0, proof.METHOD, 5)
    assert proof.measured(None, fmpq(1, 3), 1) == ll.Certificate(
        INF, third, 1, proof.METHOD
    )
    with pytest.raises(ll.SolverError, match="its own check"):
        proof.solution(DATA, fmpq(1), x, fmpq(5), None, False, True)
