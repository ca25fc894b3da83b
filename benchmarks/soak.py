"""Runs generated problems through the float routes and compares with the exact ones.

    python benchmarks/soak.py [--count 20000] [--first 0]

Each problem follows from its number, so ``--first N --count 1`` repeats a finding.
The exit status is 1 if there is a wrong answer, a hang or a failure to certify.
"""

import argparse
import multiprocessing
import warnings
from collections import Counter
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import sparse
from tqdm import tqdm

import lassolda as ll

METHODS = ["Lasso", "Dantzig", "ROAD", "greedy"]
# "fell back": right, but only by the exact route. "rounding": the exact answer hinges
# on the last digits of the input, and the float one is right for their neighbours.
# "refused": a solver was named, so none other was tried, and its answer was rejected.
FAULTS = ["wrong", "uncertified", "hang"]
OUTCOMES = ["right", "fell back", "rounding", "refused", *FAULTS]
TOL = 1e-9
PATIENCE = 120  # seconds, with room for compiling on first use

fractions = np.frompyfunc(Fraction, 1, 1)


class Case(NamedTuple):
    method: str
    label: str
    data: ll.Sample
    unrounded: ll.Sample | None  # the X that was meant, where float64 cannot hold it
    weights: np.ndarray | None
    share: float  # of α_max
    smooth: bool  # with an elastic net, or a Dantzig ridge
    route: str


def draw_matrix(rng, y):
    n, p = len(y), rng.integers(1, rng.choice([6, 15, 80]))
    kind = rng.choice(["ties", "binary", "gaussian", "low rank", "collinear"])
    if kind == "ties":
        X = rng.integers(-2, 3, (n, p))
    elif kind == "binary":
        X = rng.random((n, p)) < rng.choice([0.15, 0.5])
    elif kind == "low rank":
        rank = rng.integers(1, 5)
        X = rng.integers(-3, 4, (n, rank)) @ rng.integers(-2, 3, (rank, p))
    else:
        X = rng.normal(size=(n, p)) + np.outer(y, rng.normal(size=p))
    if kind == "collinear":
        X = rng.normal(size=(n, 1)) + X * 10.0 ** -rng.integers(1, 8)
    X = fractions(X.astype(float))
    for _ in range(rng.choice([0, 0, 1, 3])):
        i, j, k = rng.integers(p, size=3)
        columns = [X[:, j], -X[:, j], X[:, j] + X[:, k], 1, y.astype(object)]
        X[:, i] = columns[rng.choice(5, p=[0.3, 0.2, 0.3, 0.15, 0.05])]
    if rng.random() < 0.1:
        X[n // 2 :] = X[: n - n // 2].copy()
    return kind, X


def draw(number):
    rng, method = np.random.default_rng(number), METHODS[number % len(METHODS)]
    classes = rng.choice([2, 2, 2, 3, 4]) if method == "greedy" else 2
    n = classes + rng.integers(2, rng.choice([6, 14, 30]))
    shares = rng.dirichlet(np.full(classes, 2))
    y = np.append(np.arange(classes), rng.choice(classes, n - classes, p=shares))
    kind, X = draw_matrix(rng, y)
    p = X.shape[1]
    units = rng.choice(["plain", "scaled", "mixed", "offset"])
    if units == "offset":
        X = X + 10 ** rng.integers(3, 10, p).astype(object)
    elif units != "plain":
        powers = rng.integers(-8, 9, p if units == "mixed" else 1).tolist()
        X = X * [Fraction(10) ** power for power in powers]
    counts = None
    if rng.random() < 0.2:
        counts = rng.integers(0, 4, n) * rng.choice([1, 0.3])
        counts[:classes] = 2
    floats = X.astype(float)
    stored = sparse.csr_array(floats) if rng.random() < 0.1 else floats
    data, unrounded = ll.Sample(stored, y, counts), None
    if rng.random() < 0.25:
        data = data.standardized()
        X = X / fractions(data.scale)
    if (fractions(floats) / fractions(data.scale) != X).any():
        unrounded = ll.Sample(X, y, counts)
    weights = rng.choice([0, 0.5, 1, 1, 3, np.inf], p) if rng.random() < 0.2 else None
    share = rng.choice([0, 1e-6, 1e-3, 0.05, 0.25, 0.5, 1, *rng.random(5)])
    smooth = rng.random() < (0.4 if method == "Dantzig" else 0.15)
    label, route = f"{n} × {p}, {kind}, {units}", "search"
    if method != "greedy":
        route = rng.choice(["solve", "path", "CLARABEL"], p=[0.7, 0.25, 0.05])
        label += f", {route} at {share:.3g} α_max"
    return Case(method, label, data, unrounded, weights, share, smooth, route)


def pose(case, data):
    if case.method == "ROAD":
        return ll.RoadProblem(data)
    if case.method == "Lasso":
        l1_ratio = 0.75 if case.smooth else 1
        return ll.LassoProblem(data, ll.ElasticNet(l1_ratio, case.weights))
    ridge = case.smooth * 0.1 * np.median(case.data.deviations) ** 2
    return ll.DantzigProblem(data, ll.L1(case.weights), ridge=ridge)


class Answer(NamedTuple):
    coef: np.ndarray
    objective: float
    fell_back: bool


def solve_in_floats(case, problem, alpha, top):
    if case.route == "path":
        path = problem.path(alpha + top * np.array([0.6, 0.2, 0.01, 0]))
        coef, objective, certificate = (
            path.coef(3),
            path.objectives[3],
            path.certificates[3],
        )
    else:
        found = problem.solve(alpha, "auto" if case.route == "solve" else case.route)
        coef, objective, certificate = found.coef, found.objective, found.certificate
    return Answer(coef, objective, certificate.method == "exact arithmetic")


def attempt(solve, *arguments, **options):
    """The result, or the `InfeasibleError` that stands for one."""
    try:
        return solve(*arguments, **options)
    except ll.InfeasibleError as error:
        return error


def fault_in_answer(case, problem, alpha, found):
    """How a float answer differs from the exact one, or None."""
    exact = attempt(problem.solve, alpha, exact=True)
    infeasible = [isinstance(answer, ll.InfeasibleError) for answer in (found, exact)]
    if all(infeasible):
        if exact.floor is None or abs(found.floor / exact.floor - 1) <= 1e-6:
            return None
        return f"floor {found.floor:.9g} for {float(exact.floor):.9g}"
    if infeasible[0]:
        at_floor = found.floor is not None and found.floor <= alpha * (1 + TOL)
        return None if at_floor else "called infeasible, wrongly"
    if infeasible[1]:
        judged = exact.floor and problem.certify(found.coef, alpha, exact=True)
        return (
            None if judged and judged.violation <= TOL else "called feasible, wrongly"
        )
    optimum = float(exact.objective)
    scale = max(optimum, found.objective)
    if case.method == "Lasso":
        scale = 2 * case.data.proportions.prod()
    allowed = TOL * scale
    if case.method == "Dantzig":  # near α_max the optimum is a difference
        allowed += 1e-13 * abs(exact.dual).astype(float) @ abs(case.data.delta)
    if case.method == "ROAD":  # a variance of zero is met only up to rounding
        allowed += (64 * 2.0**-52 * abs(found.coef) @ case.data.deviations) ** 2
    if abs(found.objective - optimum) > allowed:
        return f"objective {found.objective:.12g} for {optimum:.12g}"
    if found.fell_back:
        same = not exact.unique or np.array_equal(found.coef, exact.coef)
        return None if same else "not the rounding of the optimum"
    judged = problem.certify(found.coef, alpha, exact=True)
    if judged.gap * scale > allowed or judged.violation > 1e-6:
        return repr(judged)
    return None


def conditioning(data, columns):
    """How much the columns, within classes, magnify a relative change in one."""
    if not columns:
        return 1.0
    within = data.covariance.factor.columns(np.array(columns))
    return 1 / max(np.linalg.svdvals(within / data.deviations[columns])[-1], 1e-16)


def fault_in_search(data, found):
    """How a float search differs from the exact one, or None."""
    exact = ll.greedy_search(data, exact=True)
    taken = list(zip(found.order, found.gains, strict=True))
    if found.stop_reason == "exhausted":  # as if a column of no gain won a tie
        taken.append((-1, 0))
    steps = zip(taken, exact.order, exact.gains, strict=False)
    total, basis, allowed = 1.0, [], TOL
    for step, ((column, gain), best, best_gain) in enumerate(steps):
        if (best_gain := float(best_gain)) < np.inf:
            total, basis = total + best_gain, [*basis, best]
            allowed = TOL + 1e-13 * conditioning(data, basis)
        close = np.isclose(gain**0.5, best_gain**0.5, 0, min(allowed, 0.1) * total**0.5)
        if column > best or not close:
            return f"step {step} takes {column} at {gain}, for {best} at {best_gain}"
        if column < best:  # gains that floats cannot tell apart count as tied
            return None
    if len(found.order) != len(exact.order) or found.stop_reason != exact.stop_reason:
        return (
            f"{found.stop_reason} after {len(found.order)} steps, for "
            f"{exact.stop_reason} after {len(exact.order)}"
        )
    error, size = (
        np.max(abs(coef).T @ data.deviations)
        for coef in (found.coef - exact.coef, exact.coef)
    )
    size += conditioning(data, basis)
    return "other coefficients" if error > allowed * size else None


def compare(case):
    """The outcome, and what there is to say about it."""
    if case.method == "greedy":
        found, fell_back = ll.greedy_search(case.data), False

        def fault(data):
            return fault_in_search(data, found)
    else:
        problem = pose(case, case.data)
        top = attempt(getattr, problem, "alpha_max")
        top = 1.0 if isinstance(top, Exception) or top == np.inf else top
        alpha = case.share * top
        found = attempt(solve_in_floats, case, problem, alpha, top)
        fell_back = getattr(found, "fell_back", False)

        def fault(data):
            return fault_in_answer(case, pose(case, data), alpha, found)

    if not (message := fault(case.data)):
        return "fell back" if fell_back else "right", ""
    if case.unrounded and not fault(case.unrounded):
        return "rounding", message
    return "wrong", message


def run(number):
    case = draw(number)
    try:
        with warnings.catch_warnings(action="error"):
            outcome, message = compare(case)
    except ll.SolverError as error:
        outcome = "refused" if case.route == "CLARABEL" else "uncertified"
        message = repr(error)
    except Exception as error:
        outcome, message = "wrong", repr(error)
    return outcome, f"{case.label}: {message}"


def outcomes(numbers):
    """Each number with its outcome, from a process that can be ended if it hangs."""
    numbers = list(numbers)
    while numbers:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            results = pool.imap(run, numbers.copy())
            while numbers:
                number = numbers.pop(0)
                try:
                    yield number, *results.next(PATIENCE)
                except multiprocessing.TimeoutError:
                    yield number, "hang", draw(number).label
                    break


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--first", type=int, default=0)
    options = parser.parse_args()
    numbers, counts = range(options.first, options.first + options.count), Counter()
    progress = tqdm(outcomes(numbers), total=len(numbers), disable=None)
    for number, outcome, message in progress:
        method = METHODS[number % len(METHODS)]
        counts[method, outcome] += 1
        if outcome in FAULTS:
            tqdm.write(f"{number} {method}, {outcome}. {message}")
    print("| method |", " | ".join(OUTCOMES), "|\n|---|" + "---:|" * len(OUTCOMES))
    for method in METHODS:
        print(f"| {method} |", *(f"{counts[method, name]} |" for name in OUTCOMES))
    return int(any(counts[m, name] for m in METHODS for name in FAULTS))


if __name__ == "__main__":
    raise SystemExit(main())
