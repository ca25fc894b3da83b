"""Exact solutions of small integer problems full of ties, against brute force."""

import math
from collections import Counter
from fractions import Fraction
from functools import cache
from itertools import combinations, pairwise, product

import numpy as np
import oracles
import pytest

import lassolda as ll
from lassolda._exact import dantzig, lasso, road


def draw(seed, most=4):
    """A sample, its moments in Fractions, penalty weights and the generator."""
    rng = np.random.default_rng(seed)
    n, p = rng.integers(3, 7), rng.integers(1, most + 1)
    X = rng.integers(0, rng.integers(2, 4), (n, p))
    if rng.random() < 0.3:
        X[:, -1] = X[:, :-1] @ rng.integers(-1, 2, p - 1)
    y = rng.permutation(np.append([0, 1], rng.integers(0, 2, n - 2)))
    counts = rng.integers(1, 3, n) if rng.random() < 0.2 else None
    weights = np.ones(p)
    if rng.random() < 0.4:
        weights = rng.choice([0, 1, 1, 2, 0.5, np.inf], p)
    return ll.Sample(X, y, counts), oracles.moments(X, y, counts), weights, rng


def wrong_guess(rng, p):
    return rng.integers(-2, 3, p) * rng.random(p)


def level(rng, largest):
    return largest * Fraction(int(rng.integers(0, 7)), 6)


def subsets(items):
    return [list(s) for k in range(len(items) + 1) for s in combinations(items, k)]


def exact_weights(weights):
    return np.array([w if w == np.inf else Fraction(w) for w in weights])


def is_subgradient(g, costs, x):
    return all(
        abs(slope) <= cost if value == 0 else slope == (cost if value > 0 else -cost)
        for slope, cost, value in zip(g, costs, x, strict=True)
    )


def inverse(A):
    return oracles.solve(A, np.eye(len(A), dtype=int).astype(object))


def has_line(G, costs):
    """Whether columns that cost nothing are dependent."""
    free = np.flatnonzero(costs == 0)
    return inverse(G[np.ix_(free, free)]) is None


def signed_points(G, costs, linear):
    """For each independent signed support, G⁻¹·linear and G⁻¹(costs·signs) on it."""
    for support in subsets(np.flatnonzero(costs != np.inf)):
        A = inverse(G[np.ix_(support, support)])
        for signs in product([-1, 1], repeat=len(support)) if A is not None else ():
            a, b = np.zeros((2, len(G)), dtype=object)
            a[support], b[support] = A @ linear[support], A @ (costs[support] * signs)
            yield a, b


def total_covariance(m):
    return m.covariance + m.q * np.outer(m.delta, m.delta)


def lasso_costs(weights, factor):
    return np.array([w if w == np.inf else factor * Fraction(w) for w in weights])


@pytest.mark.parametrize("count", [900])
def test_lasso_is_optimal_and_knows_if_unique(count):
    seen = Counter()
    for seed in range(count):
        data, m, weights, rng = draw(seed)
        c, p = 2 * m.q * m.delta, len(weights)
        alpha, share = level(rng, abs(c).max()), rng.choice([1, 1, 1, 1, 0.5, 0])
        costs = lasso_costs(weights, alpha * Fraction(share))
        ridge = alpha * (1 - Fraction(share))
        G = total_covariance(m) + ridge * np.eye(p, dtype=object)
        guess = wrong_guess(rng, p) if seed % 2 else None
        found = lasso.solve(data, alpha, weights, share, guess)
        beta = found.exact_coef
        assert is_subgradient(c - G @ beta, costs, beta), seed
        residual = m.labels - m.centred @ beta
        assert (found.dual == residual).all()
        penalty = sum(a * abs(b) for a, b in zip(costs, beta, strict=True) if b)
        penalty += ridge * (beta @ beta) / 2
        assert found.objective == m.shares @ residual**2 / 2 + penalty
        points = {tuple(a - b) for a, b in signed_points(G, costs, c)}
        optima = [x for x in points if is_subgradient(c - G @ x, costs, x)]
        assert found.unique == (len(optima) == 1 and not has_line(G, costs)), seed
        seen[found.unique, beta.any()] += 1
    assert min(seen[True, True], seen[False, True]) > count / 15


@pytest.mark.parametrize("count", [400])
def test_path_is_optimal_at_and_between_its_knots(count):
    lengths = Counter()
    for seed in range(count):
        data, m, weights, _ = draw(seed, most=9)
        G, c = total_covariance(m), 2 * m.q * m.delta
        path = lasso.path(data, weights)
        alphas, coefs = path.exact_alphas, path.exact_coefs
        assert alphas[-1] == 0
        assert all(a > b for a, b in pairwise(alphas))
        assert not coefs[0, weights > 0].any()
        halfway = zip(alphas[1:] + alphas[:-1], coefs[1:] + coefs[:-1], strict=True)
        points = [(alpha / 2, beta / 2) for alpha, beta in halfway]
        for alpha, beta in [*zip(alphas, coefs, strict=True), *points]:
            assert is_subgradient(c - G @ beta, lasso_costs(weights, alpha), beta), seed
        slopes = np.diff(coefs, axis=0) / np.diff(alphas)[:, None]
        assert all((a != b).any() for a, b in pairwise([0, *slopes])), seed
        lengths[len(path) > 3] += 1
    assert lengths[True] > count / 10


@pytest.mark.parametrize("count", [500])
def test_road_is_optimal_and_knows_if_unique(count):
    seen = Counter()
    for seed in range(count):
        data, m, _, rng = draw(seed)
        alpha, p = level(rng, Fraction(1, 2)), len(m.delta)
        guess = wrong_guess(rng, p) if seed % 2 else None
        if not m.delta.any():
            with pytest.raises(ll.InfeasibleError, match="class means are equal"):
                road.solve(data, alpha, guess)
            seen["infeasible"] += 1
            continue
        found = road.solve(data, alpha, guess)
        w, (nu,), costs = found.exact_coef, found.dual, np.full(p, alpha)
        assert m.delta @ w == 2
        assert is_subgradient(nu * m.delta - m.covariance @ w, costs, w), seed
        assert found.objective == w @ m.covariance @ w / 2 + alpha * abs(w).sum()
        G = total_covariance(m)
        points = {
            tuple(a * (2 + m.delta @ b) / (m.delta @ a) - b)
            for a, b in signed_points(G, costs, m.delta)
            if a.any()
        }
        optima = [
            x
            for x in map(np.array, points)
            if x @ m.covariance @ x / 2 + alpha * abs(x).sum() == found.objective
        ]
        assert found.unique == (len(optima) == 1 and not has_line(G, costs)), seed
        seen[found.unique] += 1
    assert min(seen[True], seen[False], seen["infeasible"]) > count / 50


@cache
def sign_patterns(size):
    return np.array(list(product([-1, 1], repeat=size)), dtype=object).T


def dantzig_vertices(S, delta, alpha, usable):
    for columns in subsets(usable):
        for rows in map(list, combinations(range(len(S)), len(columns))):
            A = inverse(S[np.ix_(rows, columns)])
            if A is not None:
                points = np.zeros((len(S), 2 ** len(rows)), dtype=object)
                points[columns] = A @ (
                    delta[rows, None] - alpha * sign_patterns(len(rows))
                )
                feasible = (abs(delta[:, None] - S @ points) <= alpha).all(axis=0)
                yield from map(tuple, points.T[feasible])


@pytest.mark.parametrize("count", [900])
def test_dantzig_is_optimal_or_infeasible_and_knows_if_unique(count):
    seen = Counter()
    for seed in range(count):
        data, m, weights, rng = draw(seed, most=3 if seed % 5 else 4)
        p, usable = len(weights), np.flatnonzero(weights != np.inf)
        alpha, ridge = level(rng, abs(m.delta).max()), rng.choice([0, 0, 0, 0.25])
        S = m.covariance + Fraction(ridge) * np.eye(p, dtype=object)
        guess = (wrong_guess(rng, p), wrong_guess(rng, p)) if seed % 2 else None
        vertices = set(dantzig_vertices(S, m.delta, alpha, usable))
        if not vertices:
            with pytest.raises(ll.InfeasibleError) as caught:
                dantzig.solve(data, alpha, weights, ridge, guess)
            w, floor = caught.value.witness, caught.value.floor
            assert not (S @ w)[usable].any()
            assert m.delta @ w / abs(w).sum() == floor > alpha
            assert any(dantzig_vertices(S, m.delta, floor, usable)), seed
            seen["infeasible"] += 1
            continue
        found = dantzig.solve(data, alpha, weights, ridge, guess)
        beta, u, costs = found.exact_coef, found.dual, exact_weights(weights)
        assert is_subgradient(S @ u, costs, beta), seed
        assert is_subgradient(m.delta - S @ beta, [alpha] * p, u), seed
        assert found.objective == m.delta @ u - alpha * abs(u).sum()
        cost = {x: costs[usable] @ abs(np.array(x))[usable] for x in vertices}
        optima = [x for x in vertices if cost[x] == found.objective]
        assert min(cost.values()) == found.objective
        assert found.unique == (len(optima) == 1 and not has_line(S, costs)), seed
        seen[found.unique] += 1
    assert min(seen[True], seen[False], seen["infeasible"]) > count / 20


@pytest.mark.parametrize("count", [40])
def test_dantzig_ends_on_wide_degenerate_problems(count):
    sizes = []
    for seed in range(count):
        rng = np.random.default_rng(seed)
        X, y = rng.integers(0, 2, (10, 14)), np.arange(10) % 2
        data, m = ll.Sample(X, y), oracles.moments(X, y)
        weights = rng.choice([1, 1, 1, 0], 14) if seed % 3 == 0 else np.ones(14)
        guess = (wrong_guess(rng, 14), wrong_guess(rng, 14)) if seed % 2 else None
        with pytest.raises(ll.InfeasibleError) as caught:
            dantzig.solve(data, 0, weights, 0, guess)
        floor = caught.value.floor
        found = dantzig.solve(data, floor, weights, 0, guess)
        beta, u = found.exact_coef, found.dual
        assert is_subgradient(m.covariance @ u, exact_weights(weights), beta)
        assert is_subgradient(m.delta - m.covariance @ beta, [floor] * 14, u)
        sizes.append(len(found.support))
    assert max(sizes) == 8


@pytest.mark.parametrize("count", [150])
def test_certify_measures_the_true_distance_from_the_optimum(count):
    for seed in range(count):
        data, m, weights, rng = draw(seed)
        p, alpha = len(weights), Fraction(1, 8)
        coef = wrong_guess(rng, p)
        beta, costs = oracles.fractions(coef), exact_weights(weights)
        cost = sum(a * abs(b) for a, b in zip(costs, beta, strict=True) if b)

        best = lasso.solve(data, alpha, weights, 1, None)
        loss = m.shares @ (m.labels - m.centred @ beta) ** 2 / 2
        judged = lasso.certify(data, alpha, weights, 1, coef, 1e-12)
        assert judged.gap == (loss + alpha * cost - best.objective) / (2 * m.q)
        assert (judged.violation == 0) == (judged.gap == 0) or cost == math.inf
        assert lasso.certify(data, alpha, weights, 1, best.coef, 1e-12).ok

        judged = dantzig.certify(data, alpha, weights, 1, coef, 1e-12)
        residual = m.delta - m.covariance @ beta - beta
        assert (judged.violation > 0) == (abs(residual).max() > alpha)
        if np.isfinite(weights).all():
            best = dantzig.solve(data, alpha, weights, 1, None)
            assert judged.gap * max(cost, best.objective) == abs(cost - best.objective)
            assert dantzig.certify(data, alpha, weights, 1, best.coef, 1e-12).ok

        if m.delta.any():
            best = road.solve(data, alpha, None)
            value = beta @ m.covariance @ beta / 2 + alpha * abs(beta).sum()
            judged = road.certify(data, alpha, coef, 1e-12)
            assert judged.gap == abs(value - best.objective) / max(
                value, best.objective
            )
            assert judged.violation >= abs(m.delta @ beta / 2 - 1)
            assert road.certify(data, alpha, best.coef, 1e-12).ok
