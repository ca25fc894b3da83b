"""The float routes of ℓ1 and of the greedy search, against the exact ones."""

from typing import NamedTuple

import numpy as np
from samples import Drawn, draw_sample, unrounded

import lassolda as ll

METHODS = ["Lasso", "Dantzig", "ROAD", "greedy"]
TOL = 1e-9


class Case(NamedTuple):
    method: str
    label: str
    drawn: Drawn
    data: ll.Sample
    weights: np.ndarray | None
    share: float  # of α_max
    smooth: bool  # with an elastic net, or a Dantzig ridge
    route: str

    kind = "against exact"


def draw(rng):
    method, p = rng.choice(METHODS), rng.integers(1, rng.choice([6, 15, 40]))
    drawn = draw_sample(rng, rng.choice([2, 2, 3, 4]) if method == "greedy" else 2, p)
    weights = rng.choice([0, 0.5, 1, 1, 3, np.inf], p) if rng.random() < 0.2 else None
    share = rng.choice([0, 1e-6, 1e-3, 0.05, 0.25, 0.5, 1, *rng.random(5)])
    smooth = rng.random() < (0.4 if method == "Dantzig" else 0.15)
    label, route = f"{method}, {drawn.label}", "search"
    if method != "greedy":
        route = rng.choice(["solve", "path", "CLARABEL"], p=[0.7, 0.25, 0.05])
        label += f", {route} at {share:.3g} α_max"
    return Case(method, label, drawn, drawn.data, weights, share, smooth, route)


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
        allowed += (1e-13 * abs(found.coef) @ case.data.deviations) ** 2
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


def judge(case, rng):
    """The outcome of the problem, and what there is to say about it."""
    if case.method == "greedy":
        found = ll.greedy_search(case.data)

        def fault(data):
            return fault_in_search(data, found)
    else:
        problem = pose(case, case.data)
        top = attempt(getattr, problem, "alpha_max")
        top = 1.0 if isinstance(top, Exception) or top == np.inf else top
        alpha = case.share * top
        found = attempt(solve_in_floats, case, problem, alpha, top)

        def fault(data):
            return fault_in_answer(case, pose(case, data), alpha, found)

    # An exact answer may hinge on the last digits of the input. The float one is then
    # right if it is so for the numbers that were meant.
    message = fault(case.data)
    if message and (not (meant := unrounded(case.drawn)) or fault(meant)):
        yield "problems", "false", message
    else:
        yield "problems", "right", ""
