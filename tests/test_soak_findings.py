"""Small problems of the kinds on which benchmarks/soak caught the library."""

import pickle
from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
from memory import peak_memory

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


@pytest.mark.parametrize("size", [1e10, 1e13, 1e14, 1e30])
def test_a_null_vector_in_the_dual_buys_no_room(size):
    x, z = [-1, 1, 1, 3], [1, -1, -1, 1]
    data = ll.Sample(np.transpose([z, z, x, x]), [0, 0, 1, 1])
    problem = ll.DantzigProblem(data, ll.L1([1, 1, 1, 2]))
    proof = problem.certify([0, 0, 0, 2], 0, dual=[size, -size, 0, 2])
    assert proof.gap >= 0.5  # the optimum is (0, 0, 2, 0)
    assert proof.lower_bound <= 2


@pytest.mark.parametrize("size", [1e6, 1e12, 1e18])
def test_a_multiple_of_the_dual_proves_what_the_dual_does(size):
    problem = ll.DantzigProblem(collinear(0, 12, 4, 1))
    best = problem.solve(0.1, exact=True)
    proof = problem.certify(np.zeros(4), 0.1, dual=size * best.dual.astype(float))
    assert proof.lower_bound == pytest.approx(float(best.objective), rel=1e-12)


@pytest.mark.parametrize("size", [1e3, 1e6, 1e9, 1e12])
def test_roads_bound_does_not_grow_with_the_candidate(size):
    problem = ll.RoadProblem(
        ll.Sample([[0, 1], [0, -1], [1, 1], [1, -1]], [0, 0, 1, 1])
    )
    assert problem.certify([0, size], 1).lower_bound <= 2 + 1e-12  # at w = (2, 0)


def test_a_huge_exact_gap_prints():
    problem = ll.LassoProblem(collinear(0, 6, 2, 1))
    assert "NOT certified" in repr(problem.certify([1e300, 0], 0.1, exact=True))


def test_fractions_of_any_length_print():
    tiny = Fraction(1, 10**5000)
    data = ll.Sample([[-1], [-1], [1], [1]], [0, 0, 1, 1])
    solution = ll.LassoProblem(data).solve(tiny, exact=True)
    (coef,), digits = solution.exact_coef, ("9" * 5000, "1" + "0" * 5000)
    assert coef == 1 - tiny == pickle.loads(pickle.dumps(coef))
    assert str(coef) == f"{coef}" == "/".join(digits)
    assert f"Fraction({', '.join(digits)})" in str(solution.exact_coef)
    assert all(map(repr, [solution, *vars(solution).values(), solution.lower_bound]))


@pytest.mark.parametrize("pose", [ll.DantzigProblem, ll.RoadProblem])
def test_a_tall_path_holds_no_copy_of_the_data(pose):
    data = collinear(0, 60_000, 30, 1)
    problem = pose(data)
    problem.path(3)
    assert peak_memory(lambda: problem.path(60)) < data.given.nbytes


def test_the_floor_of_tall_data_holds_no_copy_of_it():
    X, y = np.random.default_rng(0).normal(size=(60_000, 30)), np.arange(60_000) % 2
    X[:, 1] = X[:, 0] + y  # so δ₁ − δ₀ = 1, which no Σβ can match
    problem = ll.DantzigProblem(ll.Sample(X, y))
    assert floor(problem, False) == pytest.approx(0.5, rel=1e-9)
    assert peak_memory(lambda: floor(problem, False)) < X.nbytes


def test_the_simplex_keeps_its_digits_on_collinear_columns():
    problem = ll.DantzigProblem(collinear(0, 60, 200, 0.01))
    for alpha in problem.grid(20)[-3:]:
        assert problem.solve(alpha).solver == "simplex"


def test_a_variance_that_counts_as_zero_is_also_stationary():
    data = ll.Sample([[0, 1], [0, -1], [1, 1], [1, -1]], [0, 0, 1, 1])
    assert ll.RoadProblem(data).certify([2, 1e-20], 0, exact=True).ok


def test_road_starts_at_zero_where_its_top_features_separate_the_classes():
    y, noise = np.arange(12) % 2, np.random.default_rng(0).normal(size=(12, 3)) / 10
    X = np.c_[3.3 * y + noise[:, 0], 3.3 * y - noise[:, 0], noise[:, 1:]]
    for k in 0, 1:
        X[y == k, :2] -= X[y == k, :2].mean(axis=0) - 3.3 * k
    assert ll.RoadProblem(ll.Sample(X, y)).alpha_max == 0
