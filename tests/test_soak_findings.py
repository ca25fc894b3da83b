"""Small problems of the kinds on which benchmarks/soak.py caught a float route."""

from contextlib import suppress

import numpy as np
import pytest

import lassolda as ll


def collinear(seed, n, p, spread, powers=0):
    """Columns that differ by `spread`, in units from 10^−powers to 10^powers."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    common = rng.normal(size=(n, 1))
    X = common + spread * (rng.normal(size=(n, p)) + np.outer(y, rng.normal(size=p)))
    return ll.Sample(X * 10.0 ** rng.integers(-powers, powers + 1, p), y)


def dantzig(data, pattern):
    return ll.DantzigProblem(data, ll.L1(np.resize(pattern, data.shape[1])))


def floor(problem, exact):
    with pytest.raises(ll.InfeasibleError) as caught:
        problem.solve(0, exact=exact)
    return float(caught.value.floor)


def test_an_excluded_near_copy_does_not_make_dantzig_infeasible():
    problem = dantzig(collinear(2, 6, 3, 1e-6), [1, np.inf, 1])
    optimum = float(problem.solve(5e-7, exact=True).objective)
    assert problem.solve(5e-7).objective == pytest.approx(optimum, rel=1e-9)


@pytest.mark.parametrize(
    ("data", "weights"),
    [
        pytest.param((0, 4, 8, 1e-7), [1, np.inf, 1], id="witness is not null"),
        pytest.param((0, 9, 30, 1e-4), [1], id="witness is not the best"),
        pytest.param((1, 9, 30, 1e-4), [1], id="basis is singular"),
        pytest.param((4, 4, 8, 1e-4, 8), [1, np.inf, 1], id="pivots never end"),
    ],
)
def test_the_floor_on_collinear_columns(data, weights):
    problem = dantzig(collinear(*data), weights)
    assert floor(problem, False) == pytest.approx(floor(problem, True), rel=1e-6, abs=0)


@pytest.mark.parametrize(
    "data", [(0, 4, 8, 1e-4), (14, 9, 30, 1e-4, 8), (78, 4, 8, 1e-4)]
)
def test_alpha_max_with_unpenalised_collinear_columns(data):
    data = collinear(*data)
    expected = floor(dantzig(data, [1, np.inf, np.inf]), exact=True)
    assert dantzig(data, [0, 1, 1]).alpha_max == pytest.approx(expected, 1e-6, 0)


def test_a_floor_of_zero_that_rounding_makes_negative():
    X = [
        [-2.1485092925103716e-09, -4.296911213932203e-09, -2.148401921421832e-09],
        [2.9028581547117555e-09, 5.805867565826155e-09, 2.9030094111143988e-09],
        [-7.852442603876855e-10, -1.5701403206364542e-09, -7.848960602487686e-10],
        [1.9848771587642135e-08, 3.9697393026314254e-08, 1.984862143867212e-08],
        [-3.2152872547365637e-08, -6.430541720945528e-08, -3.215254466208964e-08],
        [4.995235754531482e-09, 9.990738602224017e-09, 4.995502847692536e-09],
        [-3.4008320280836768e-09, -6.801529772581109e-09, -3.400697744497432e-09],
        [-1.1427169199899454e-08, -2.285393948658958e-08, -1.1426770286690125e-08],
    ]
    problem = ll.DantzigProblem(ll.Sample(X, [0, 1, 1, 0, 1, 1, 1, 1]))
    optimum = float(problem.solve(0, exact=True).objective)
    assert problem.solve(0).objective == pytest.approx(optimum, rel=1e-9)


def test_road_survives_a_root_that_rounding_moves():
    problem = ll.RoadProblem(collinear(1, 6, 3, 1e-6))
    alphas = problem.alpha_max * (1e-6 + np.array([0.6, 0.2, 0.01, 0]))
    optima = [float(problem.solve(alpha, exact=True).objective) for alpha in alphas]
    assert problem.path(alphas).objectives == pytest.approx(optima, rel=1e-9)


def test_doubt_about_a_near_copy_does_not_tie_it_with_a_clear_winner():
    X = [
        [0.0, 0.0, 0.0],
        [-2.1777175190146636, 2.177717519021826, 1.9042857885360718],
        [-0.8622654897902748, 0.8622654897917528, 0.4215136766433716],
        [-2.827614401835149, 2.8276144018454943, 2.5718588829040527],
    ]
    data = ll.Sample(X, [0, 1, 1, 1])
    exact = ll.greedy_search(data, exact=True)
    assert ll.greedy_search(data).order[1] == exact.order[1] == 2


def test_a_named_solver_is_not_believed_when_it_says_infeasible():
    digits = [
        [-1, 1, 0, 2, 2, 2, 0, -2, 1, 1, 2],
        [1, -2, 1, 0, -1, 2, 1, 0, -1, 1, 1],
        [1, -1, 0, 2, 0, 1, -1, -2, -2, -1, -1],
        [0, 2, 2, -2, 2, 1, 1, 2, 2, 2, -2],
        [0, 2, 2, 0, -2, 1, 1, 2, 1, -1, -1],
    ]
    units = [10, 1e-6, 1e6, 1e-8, 1e8, 1e8, 1e-4, 100, 1e-8, 10, 100]
    weights = [np.inf, np.inf, 3, 1, 0, 0, 0.5, 0.5, np.inf, 0, 3]
    data = ll.Sample(np.multiply(digits, units), [0, 1, 0, 0, 1])
    problem = ll.DantzigProblem(data, ll.L1(weights), ridge=14.4)
    alpha = problem.alpha_max / 20
    optimum = float(problem.solve(alpha, exact=True).objective)
    with suppress(ll.SolverError):  # it may fail, but must not raise InfeasibleError
        assert problem.solve(alpha, "CLARABEL").objective == pytest.approx(optimum)
