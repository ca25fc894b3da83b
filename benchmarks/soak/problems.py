"""Any problem under any terms, and wrong candidates for it, against the oracle."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import terms
from oracle import EPS, Oracle, Statistics
from samples import Drawn, draw_sample

import lassolda as ll

TOL = 1e-9
ROUNDING = 1e-12  # by how much a gap may fall short of the true one
PROBLEMS = {
    "Lasso": (ll.LassoProblem, ll.LassoLDA),
    "Dantzig": (ll.DantzigProblem, ll.DantzigLDA),
    "ROAD": (ll.RoadProblem, ll.RoadLDA),
}


class Case(NamedTuple):
    kind: str
    label: str
    drawn: Drawn
    oracle: Oracle
    slope: object  # of a concave penalty
    share: float
    route: str
    moments: bool


def draw(rng, kind):
    method = rng.choice(list(PROBLEMS), p=[0.6, 0.25, 0.15])
    if (kind in ("norms", "concave") and rng.random() < 0.95) or kind == "loss":
        method = "Lasso"
    method = "Dantzig" if kind == "Dantzig norm" else method
    two = method == "ROAD" or kind == "l1"
    classes = 2 if two else rng.choice([2, 2, 2, 3, 4])
    p = rng.integers(2, rng.choice([5, 9, 20]))
    drawn = draw_sample(rng, classes, p, 3 if kind == "tuned" else 1)
    at, options, names, slope = Statistics(drawn), {}, [], None

    def pick(table):
        names.append(rng.choice(list(table)))
        return table[names[-1]]

    makers = {
        "l1": [terms.l1] * 3 + [terms.weighted] * (method != "ROAD"),
        "norms": terms.NATIVE[2:] if method == "Lasso" else terms.BUILT_IN,
        "built-in": terms.BUILT_IN,
        "tuned": terms.NATIVE[:5] if method == "Lasso" else [terms.l1],
    }.get(kind, [terms.l1] * 9 + terms.BUILT_IN)
    if kind == "declared":
        penalty = pick(terms.DECLARED)
    elif kind == "concave":
        given, slope = pick(terms.CONCAVE)
        penalty = terms.weighted_l1(np.ones(p), given)
    else:
        penalty = rng.choice(makers)
        names.append(penalty.__name__)
        penalty = penalty(rng, p, classes - 1)
    if kind == "constraints" or (kind in ("declared", "loss") and rng.random() < 0.2):
        size = np.median(at.step) * rng.choice([0.03, 0.3, 3])
        options["constraints"] = pick(terms.CONSTRAINTS)(size)
    if kind == "loss":
        pick(terms.LOSSES)
        options["loss"] = terms.loss(names[-1])
    if kind == "Dantzig norm":
        options["norm"] = pick(terms.NORMS)
    if method == "Dantzig" and rng.random() < 0.6:
        options["ridge"] = 0.1 / np.median(at.step) ** 2
    share = rng.choice([0, 1e-6, 1e-3, 0.05, 0.25, 0.5, 1, 2, *rng.random(12)])
    share = share or 0.1 * (kind == "concave")
    routes = ["solve", "path", "loose", "top", "CLARABEL", "ECOS"]
    route = rng.choice(routes, p=[0.72, 0.12, 0.08, 0.06, 0.01, 0.01])
    if kind == "tuned" or ("numpy_norm" in names and route.isupper()):
        route = "solve"
    moments = kind not in ("loss", "tuned") and drawn.is_well_scaled
    moments &= rng.random() < 0.1
    label = f"{method} with {' and '.join(names)}, {drawn.label}"
    label += ", as moments" * int(moments) + f", {route} at {share:.3g}"
    oracle = Oracle(method, at, penalty, **options)
    return Case(kind, label, drawn, oracle, slope, share, route, moments)


def arguments(oracle):
    terms = {name: getattr(oracle, name) for name in ("constraints", "loss", "norm")}
    given = {name: term.given for name, term in terms.items() if term and term.given}
    ridge = {"ridge": oracle.ridge} if oracle.method == "Dantzig" else {}
    return {"penalty": oracle.penalty.given} | given | ridge


def pose(case):
    at, data = case.oracle.at, case.drawn.data
    if case.moments:
        parts = at.R.T @ at.R, at.means, at.shares
        data = ll.Moments(*(part.astype(float) for part in parts))
    return PROBLEMS[case.oracle.method][0](data, **arguments(case.oracle))


def level(case):
    """α, as a share of where ℓ1 would have its α_max."""
    at = case.oracle.at
    scale = at.delta if case.oracle.method == "Dantzig" else at.X.T @ (at.w * at.Y)
    sizes = terms.rows(scale).astype(float)
    return case.share * (sizes.max() if (sizes > EPS * at.lengths).any() else 1.0)


def solve(case, problem, alpha):
    """The coefficients, their objective, dual point and certificate."""
    if case.route == "path":
        path = problem.path(alpha * np.array([3, 1.5, 1]))
        return path.coef(2), path.objectives[2], None, path.certificates[2]
    solver = case.route if case.route.isupper() else "auto"
    found = problem.solve(alpha, solver, tol=1e-3 if case.route == "loose" else None)
    return found.coef, found.objective, found.dual, found.certificate


def fit(case):
    """The α that cross-validation chooses, and the answer there."""
    drawn, standardize = case.drawn, "standardised" in case.label
    model = PROBLEMS[case.oracle.method][1](cv=3, standardize=standardize)
    model.set_params(**arguments(case.oracle)).fit(drawn.stored, drawn.y, drawn.counts)
    np.testing.assert_allclose(model.predict_proba(drawn.stored).sum(axis=1), 1)
    found = model.solution_
    return found.alpha, (found.coef, found.objective, found.dual, found.certificate)


def convex_at(case, B, alpha):
    """The oracle, which under a concave penalty is that of its tangent at B."""
    if not case.slope:
        return case.oracle
    weights = case.slope(terms.rows(B), alpha) / alpha
    return replace(case.oracle, penalty=terms.weighted_l1(weights))


def fault(oracle, alpha, B, certificate, best, rounding):
    """What a certificate claims that a feasible objective of `best` disproves."""
    breach = oracle.breach(B, alpha, certificate.method == "exact arithmetic")
    objective = oracle.objective(B, alpha)
    claimed = certificate.violation if certificate.gap is None else certificate.gap
    if certificate.ok and breach > max(1e-6, 100 * certificate.tol):
        return f"a breach of {breach:.1e}"
    if np.isnan(claimed):
        return "no number"
    true = oracle.shortfall(objective, best, alpha)
    if claimed < true * (1 - 1e-6) - rounding:
        return f"a gap of at least {true:.3e}"
    bound = certificate.lower_bound
    if bound is not None and oracle.shortfall(bound, best, alpha) > rounding:
        return f"a lower bound of {bound:.15g}, above {best:.15g}"
    return None


def candidates(rng, at, B, count):
    """Wrong answers near the optimum B, and far from it."""
    for _ in range(count):
        noise, size = rng.normal(size=B.shape) * at.step, 10 ** rng.uniform(-13, 0)
        way = rng.integers(9)
        if way == 0:
            yield "perturbed", B + size * noise
        elif way == 1:
            yield "perturbed on its support", B + size * noise * (B != 0)
        elif way == 2:
            yield "rescaled", B * (1 + rng.choice([-1, 1]) * size)
        elif way == 3:
            yield "huge", B + noise / size ** rng.choice([1, 1, 8])
        elif way == 4:
            null = at.null_space @ (at.null_space.T @ noise)
            yield "moved in the null space", B + null * 10 ** rng.uniform(-9, 18)
        elif way == 5:
            yield "short of a feature", B * (rng.random((len(B), 1)) < 0.7)
        elif way == 6:
            yield "in float32", B.clip(-1e38, 1e38).astype(np.float32).astype(float)
        elif way == 7:
            across = at.delta.astype(float)
            noise -= across * (across * noise).sum() / ((across**2).sum() or 1)
            yield "moved across δ", B + size * noise
        else:  # some steps of thresholded descent from zero towards B
            X, C = (at.X * at.w**0.5).astype(float), 0 * B
            for _ in range(2 ** rng.integers(5)):
                C = C + at.step**2 / len(B) * (X.T @ (X @ (B - C))) * (B != 0)
            yield "half converged", C


def judge(case, rng):
    """The outcome of the problem, and then that of each wrong candidate."""
    problem, alpha, at = pose(case), level(case), case.oracle.at
    try:
        if case.route == "top" and 0 < problem.alpha_max < np.inf:
            alpha = problem.alpha_max
        if case.kind == "tuned":
            alpha, answer = fit(case)
        else:
            answer = solve(case, problem, alpha)
    except ll.InfeasibleError as error:
        rival = case.oracle.rival(alpha * (1 - 1e-6))
        wrong = rival and abs(rival[0] / at.step).max() < 1e6 and case.kind != "tuned"
        yield "problems", "false" if wrong else "right", repr(error)
        return
    coef, reported, dual, certificate = answer
    B = coef.reshape(at.delta.shape)
    oracle = convex_at(case, B, alpha)
    objective = best = oracle.objective(B, alpha)
    known = dual is not None or oracle.method == "Lasso"
    bound = oracle.bound(B, dual, alpha) if known else 0
    if oracle.shortfall(objective, bound, alpha) > ROUNDING:
        best = min(best, (oracle.rival(alpha) or (None, np.inf))[1])
    # A bound holds for columns within 64ε of the given ones, which move the optimum so.
    rounding = ROUNDING + 64 * EPS * oracle.sensitivity(B)
    message = fault(oracle, alpha, B, certificate, best, rounding)
    error = oracle.shortfall(*sorted([reported, objective], reverse=True), alpha)
    if not (case.slope or message) and error > certificate.tol + rounding:
        message = f"an objective of {objective:.15g}, reported as {reported:.15g}"
    yield "problems", "false" if message else "right", f"{certificate} with {message}"

    # The answer meets its constraints only to rounding, or to the tolerance.
    if oracle.method != "Lasso" or oracle.constraints:
        best += abs(best) * float(certificate.violation + (certificate.gap or 0))
    for name, C in candidates(rng, at, B, 12 if problem.is_native else 2):
        if case.slope:
            oracle = convex_at(case, C, alpha)
            best = oracle.objective(B, alpha)
        options = {}
        if known and oracle.method == "Dantzig" and rng.random() < 0.8:
            noise = rng.normal(size=dual.shape) * 10 ** rng.uniform(-17, 1)
            options["dual"] = dual * (1 + noise)
            if rng.random() < 0.3:
                options["dual"] = next(candidates(rng, at, dual.reshape(B.shape), 1))[
                    1
                ].reshape(dual.shape)
            options["dual"] *= 10 ** rng.choice([0, 0, rng.uniform(-3, 20)])
        certificate = problem.certify(C.reshape(coef.shape), alpha, **options)
        with np.errstate(all="ignore"):
            message = fault(oracle, alpha, C, certificate, best, rounding)
        told = message and f"{name}: {certificate} with {message}"
        yield "candidates", "false" if message else "right", told
