"""Small correct solvers of min ‖y − Xβ‖²/(2n) + α·P(β), written as people write them.

Each takes (X, y, alphas), and returns a row for each α. None uses lassolda.
"""

import numpy as np
from compiled import kernel
from scipy.linalg import cho_factor, cho_solve
from scipy.special import ndtri

TOL = 1e-11


def centred(X, y):
    """Both over √n, so that the loss is ‖y − Xβ‖²/2."""
    X = X - X[0]
    X = X - X.mean(axis=0)
    y = y - y.mean()
    root = np.sqrt(len(y))
    return np.asfortranarray(X / root), y / root


def converged(X, y, beta, alpha, penalty):
    residual = y - X @ beta
    primal = residual @ residual / 2 + alpha * penalty.value(beta)
    theta = residual / max(1, penalty.dual_norm(X.T @ residual) / alpha)
    dual = theta @ y - theta @ theta / 2
    return primal - dual <= TOL * primal


def follow(solve, X, y, alphas):
    """Calls solve(beta, alpha, previous) at each α, starting from the last answer."""
    beta, rows, previous = np.zeros(X.shape[1]), [], None
    for alpha in alphas:
        beta = solve(beta, alpha, previous) if alpha else np.linalg.lstsq(X, y)[0]
        rows.append(beta.copy())
        previous = alpha
    return np.array(rows)


def soft(v, threshold):
    return np.sign(v) * np.maximum(np.abs(v) - threshold, 0)


class L1:
    def __init__(self, p):
        pass

    def value(self, beta):
        return np.abs(beta).sum()

    def prox(self, v, step):
        return soft(v, step)

    def dual_norm(self, g):
        return np.abs(g).max(initial=0)


class Groups:
    def __init__(self, p):
        self.labels = np.arange(p) // 4
        self.weights = np.sqrt(np.bincount(self.labels))

    def norms(self, v):
        return np.sqrt(np.bincount(self.labels, v * v))

    def value(self, beta):
        return self.weights @ self.norms(beta)

    def prox(self, v, step):
        norms = np.maximum(self.norms(v), 1e-300)
        return v * (np.maximum(norms - step * self.weights, 0) / norms)[self.labels]

    def dual_norm(self, g):
        return (self.norms(g) / self.weights).max()


class Slope:
    def __init__(self, p):
        self.weights = -ndtri(np.arange(1, p + 1) / (20 * p))

    def value(self, beta):
        return self.weights @ np.sort(np.abs(beta))[::-1]

    def prox(self, v, step):
        order = np.argsort(-np.abs(v))
        pooled = pool(np.abs(v)[order] - step * self.weights)
        sizes = np.empty(len(v))
        sizes[order] = np.maximum(pooled, 0)
        return np.sign(v) * sizes

    def dual_norm(self, g):
        return (np.sort(np.abs(g))[::-1].cumsum() / self.weights.cumsum()).max()


@kernel
def pool(v):
    """The nearest non-increasing sequence, by pooling adjacent violators."""
    means, counts, k = v.copy(), np.ones(len(v), np.int64), 0
    for value in v:
        means[k], counts[k] = value, 1
        while k > 0 and means[k - 1] <= means[k]:
            total = counts[k - 1] + counts[k]
            means[k - 1] += (means[k] - means[k - 1]) * counts[k] / total
            counts[k - 1] = total
            k -= 1
        k += 1
    return np.repeat(means[:k], counts[:k])


class Fused:
    """Half of ‖β‖₁, and half of the total variation."""

    def __init__(self, p):
        pass

    def value(self, beta):
        return (np.abs(beta).sum() + np.abs(np.diff(beta)).sum()) / 2

    def prox(self, v, step):
        return soft(taut_string(v, step / 2), step / 2)

    def dual_norm(self, g):
        return max(densest_run(g), densest_run(-g))


@kernel
def taut_string(v, width):
    """The prox of total variation: the slopes of the shortest path through a tube."""
    p, start, offset = len(v), 0, 0.0
    u = np.empty(p)
    while start < p:
        low, high, total = -np.inf, np.inf, offset
        low_end = high_end = start
        for j in range(start, p):
            total += v[j]
            room = width if j < p - 1 else 0.0
            least, most = (
                (total - room) / (j - start + 1),
                (total + room) / (j - start + 1),
            )
            if least > high:
                end, slope, offset = high_end, high, -width
                break
            if most < low:
                end, slope, offset = low_end, low, width
                break
            if least >= low:
                low, low_end = least, j
            if most <= high:
                high, high_end = most, j
            end, slope = j, low
        u[start : end + 1] = slope
        start = end + 1
    return u


@kernel
def densest_run(g):
    """The largest ⟨g, u⟩/P(u) over indicators u of runs, by Dinkelbach's method."""
    best, p = 0.0, len(g)
    while True:
        total, cost, gain, found = 0.0, 0.0, 0.0, best
        for j in range(p):
            if j and total - best * cost < -best / 2:
                total, cost = 0.0, 0.5
            total, cost = total + g[j], cost + 0.5
            whole = cost + 0.5 * (j < p - 1)
            if total - best * whole > gain:
                gain, found = total - best * whole, total / whole
        if found <= best:
            return best
        best = found


@kernel
def sweeps(X, residual, beta, norms, features, alpha, count):
    for _ in range(count):
        for j in features:
            if norms[j] == 0:
                continue
            z = beta[j] * norms[j] + (X[:, j] * residual).sum()
            new = np.sign(z) * max(abs(z) - alpha, 0.0) / norms[j]
            if new != beta[j]:
                residual -= (new - beta[j]) * X[:, j]
                beta[j] = new


def descent(X, y, alphas):
    """Coordinate descent under ℓ1, with the sequential strong rule."""
    X, y = centred(X, y)
    norms = (X**2).sum(axis=0)

    def solve(beta, alpha, previous):
        residual = y - X @ beta
        gradient = np.abs(X.T @ residual)
        strong = gradient >= 2 * alpha - (previous or gradient.max())
        working = strong | (beta != 0)
        while True:
            S = np.flatnonzero(working)
            for epoch in range(4000):
                sweeps(X, residual, beta, norms, S, alpha, 1 + epoch)
                residual = y - X @ beta
                if converged(X[:, S], y, beta[S], alpha, L1(len(S))):
                    break
            violators = ~working & (np.abs(X.T @ residual) > alpha)
            if not violators.any():
                return beta
            working |= violators

    return follow(solve, X, y, alphas)


def safe_descent(X, y, alphas):
    """Coordinate descent under ℓ1, with the gap safe rule."""
    X, y = centred(X, y)
    norms, penalty = (X**2).sum(axis=0), L1(X.shape[1])

    def solve(beta, alpha, previous):
        alive = np.ones(len(beta), dtype=bool)
        for epoch in range(4000):
            residual = y - X @ beta
            products = X.T @ residual
            shrink = max(1, penalty.dual_norm(products[alive]) / alpha)
            objective = residual @ residual / 2 + alpha * penalty.value(beta)
            gap = objective - (residual @ y - residual @ residual / 2 / shrink) / shrink
            if gap <= TOL * objective:
                break
            reach = np.sqrt(2 * gap * norms)
            alive &= (np.abs(products) / shrink + reach >= alpha) | (beta != 0)
            sweeps(X, residual, beta, norms, np.flatnonzero(alive), alpha, 1 + epoch)
        return beta

    return follow(solve, X, y, alphas)


@kernel
def block_sweeps(X, residual, beta, curvatures, thresholds, groups, count):
    for _ in range(count):
        for g in groups:
            first, stop = 4 * g, min(4 * g + 4, len(beta))
            z = beta[first:stop] * curvatures[g]
            for j in range(first, stop):
                z[j - first] += (X[:, j] * residual).sum()
            size = np.sqrt((z * z).sum())
            keep = (
                (1 - thresholds[g] / size) / curvatures[g]
                if size > thresholds[g]
                else 0.0
            )
            for j in range(first, stop):
                residual -= (keep * z[j - first] - beta[j]) * X[:, j]
                beta[j] = keep * z[j - first]


def blocks(X, y, alphas):
    """Majorised block descent for groups, with the sequential strong rule."""
    X, y = centred(X, y)
    penalty, starts = Groups(X.shape[1]), range(0, X.shape[1], 4)
    curvatures = np.array([np.linalg.norm(X[:, j : j + 4], 2) ** 2 for j in starts])

    def scores(beta):
        return penalty.norms(X.T @ (y - X @ beta)) / penalty.weights

    def solve(beta, alpha, previous):
        chosen = scores(beta) >= 2 * alpha - (previous or scores(beta).max())
        chosen |= penalty.norms(beta) > 0
        while True:
            G, masked = np.flatnonzero(chosen), X * chosen[penalty.labels]
            thresholds = alpha * penalty.weights
            for rounds in range(1, 2000):
                block_sweeps(X, y - X @ beta, beta, curvatures, thresholds, G, rounds)
                if converged(masked, y, beta, alpha, penalty):
                    break
            missed = ~chosen & (scores(beta) > alpha)
            if not missed.any():
                return beta
            chosen |= missed

    return follow(solve, X, y, alphas)


def fista(Penalty, X, y, alphas):
    """Accelerated proximal gradient, with adaptive restarts."""
    X, y = centred(X, y)
    penalty, lipschitz = Penalty(X.shape[1]), np.linalg.norm(X, 2) ** 2

    def solve(beta, alpha, previous):
        point, t = beta, 1.0
        for iteration in range(200_000):
            if iteration % 20 == 0 and converged(X, y, beta, alpha, penalty):
                break
            moved = point + X.T @ (y - X @ point) / lipschitz
            last, beta = beta, penalty.prox(moved, alpha / lipschitz)
            t = 1.0 if (point - beta) @ (beta - last) > 0 else t
            t, t_before = (1 + np.sqrt(1 + 4 * t * t)) / 2, t
            point = beta + (t_before - 1) / t * (beta - last)
        return beta

    return follow(solve, X, y, alphas)


def admm(Penalty, X, y, alphas):
    """ADMM on the dual, which needs an n × n system, with residual balancing."""
    X, y = centred(X, y)
    penalty, gram, identity = Penalty(X.shape[1]), X @ X.T, np.eye(len(y))

    def solve(beta, alpha, previous):
        sigma = len(beta) / gram.trace()
        factor, v = cho_factor(identity + sigma * gram), np.zeros(len(beta))
        for sweep in range(100_000):
            target = y - X @ (beta - sigma * v)
            g = X.T @ cho_solve(factor, target, check_finite=False)
            old, beta = beta, penalty.prox(beta + sigma * g, sigma * alpha)
            v = g + (old - beta) / sigma
            if sweep % 20 == 19 and converged(X, y, beta, alpha, penalty):
                break
            if sweep % 100 == 99:
                infeasible = np.linalg.norm(X @ (beta - old))
                unsettled = np.linalg.norm(X.T @ (y - X @ beta) - v)
                lagging = np.linalg.norm(g - v) > 0.7 * unsettled
                if lagging and infeasible and sigma * gram.trace() < 1e9:
                    sigma *= 3
                    factor = cho_factor(identity + sigma * gram)
        return beta

    return follow(solve, X, y, alphas)


def lars(X, y, alphas):
    """The homotopy, which takes tied events one at a time."""
    X, y = centred(X, y)
    lengths, signs = np.linalg.norm(X, axis=0), np.zeros(X.shape[1])
    level, rows = np.inf, []
    while len(rows) < len(alphas):
        # Until the next knot, β = start − α·slope and Xᵀr = offset + α·drift.
        A = np.flatnonzero(signs)
        Q, R = np.linalg.qr(X[:, A])
        direction = np.linalg.solve(R.T, signs[A])
        start, slope = np.zeros((2, len(signs)))
        start[A], slope[A] = np.linalg.solve(R, np.c_[Q.T @ y, direction]).T
        apart = X - Q @ (Q.T @ X)
        offset, drift = apart.T @ y, X.T @ (Q @ direction)
        independent = np.linalg.norm(apart, axis=0) > 1e-10 * lengths
        useful = independent & (np.abs(offset) > 1e-14 * lengths)
        with np.errstate(all="ignore"):
            joins = np.abs(offset) / (1 - np.sign(offset) * drift)
            joins = np.where(useful & (joins > 0), joins, 0)
            leaves = np.where(signs * start < -1e-14 / lengths, start / slope, 0)
        events = np.minimum(np.where(signs == 0, joins, leaves), level)
        j = events.argmax()
        level = events[j]
        rows += [start - a * slope for a in alphas[len(rows) :] if a >= level]
        signs[j] = 0 if signs[j] else np.sign(offset[j])
    return np.array(rows)
