"""Bugs of the kinds that people make, each as one edit to solvers.py."""

from typing import NamedTuple


class Bug(NamedTuple):
    solver: str
    path: bool
    name: str
    right: str
    wrong: str


ONE, PATH = False, True
CD, SAFE, LARS = "descent lasso", "safe_descent lasso", "lars lasso"
BLOCKS = "blocks group"
CD_STOP = """sweeps(X, residual, beta, norms, S, alpha, 1 + epoch)
                residual = y - X @ beta
                if converged(X[:, S], y, beta[S], alpha, L1(len(S))):"""
FISTA_STOP = "iteration % 20 == 0 and converged(X, y, beta, alpha, penalty)"


def cd_stops_when(condition):
    return f"""sweeps(X, residual, beta, norms, S, alpha, epoch)
                old, before = beta.copy(), residual @ residual / 2
                sweeps(X, residual, beta, norms, S, alpha, 1)
                drop = before - residual @ residual / 2
                drop += alpha * (np.abs(old).sum() - np.abs(beta).sum())
                if {condition}:"""


# fmt: off
BUGS = [Bug(*row) for row in [
    # Screening and working sets
    (CD, PATH, "the sequential strong rule, unchecked",
     "if not violators.any():", "if True:"),
    (CD, ONE, "the basic strong rule, unchecked",
     "if not violators.any():", "if True:"),
    (CD, PATH, "the check misses negative gradients",
     "(np.abs(X.T @ residual) > alpha)", "(X.T @ residual > alpha)"),
    (CD, PATH, "the check uses the previous α",
     "(np.abs(X.T @ residual) > alpha)",
     "(np.abs(X.T @ residual) > (previous or alpha))"),
    (CD, PATH, "the check allows 1% of slack",
     "(np.abs(X.T @ residual) > alpha)", "(np.abs(X.T @ residual) > 1.01 * alpha)"),
    (CD, ONE, "the support is capped at 50",
     "                return beta\n            working",
     "                beta[np.argsort(-np.abs(beta))[50:]] = 0\n"
     "                return beta\n            working"),
    (CD, PATH, "the working set is capped at 200",
     "S = np.flatnonzero(working)",
     "S = np.flatnonzero(working)\n"
     "            S = np.sort(S[np.lexsort([-gradient[S], beta[S] == 0])[:200]])"),
    (CD, ONE, "only the n most correlated features are kept",
     "    norms = (X**2).sum(axis=0)\n",
     "    X[:, np.argsort(-np.abs(X.T @ y))[len(y):]] = 0\n"
     "    norms = (X**2).sum(axis=0)\n"),
    (SAFE, PATH, "the safe radius lacks its square root",
     "np.sqrt(2 * gap * norms)", "2 * gap * np.sqrt(norms)"),
    (SAFE, ONE, "the safe rule assumes unit columns",
     "np.sqrt(2 * gap * norms)", "np.sqrt(2 * gap)"),
    (SAFE, PATH, "features screened at one α stay out at the next",
     "    def solve(beta, alpha, previous):\n"
     "        alive = np.ones(len(beta), dtype=bool)",
     "    def solve(beta, alpha, previous, alive=np.ones(len(norms), dtype=bool)):"),
    (BLOCKS, PATH, "the strong rule for groups, unchecked",
     "if not missed.any():", "if True:"),
    (BLOCKS, PATH, "the check looks at single features",
     "(scores(beta) > alpha)",
     "(np.maximum.reduceat(np.abs(X.T @ (y - X @ beta)), starts) > thresholds)"),
    # Stopping
    (CD, ONE, "stops on a change below 1e-6",
     CD_STOP, cd_stops_when("np.abs(beta - old).max() < 1e-6")),
    (CD, PATH, "stops on a relative change below 1e-7",
     CD_STOP, cd_stops_when("np.abs(beta - old).max() <= 1e-7 * np.abs(beta).max()")),
    (CD, ONE, "stops when the objective falls by less than 1e-10",
     CD_STOP, cd_stops_when("drop < 1e-10")),
    (CD, ONE, "stops when the signs settle",
     CD_STOP, cd_stops_when("epoch > 5 and (np.sign(beta) == np.sign(old)).all()")),
    (CD, ONE, "gives up silently after 1,000 sweeps",
     "for epoch in range(4000):\n                sweeps",
     "for epoch in range(45):\n                sweeps"),
    (CD, ONE, "the dual point is not made feasible",
     "theta = residual / max(1, penalty.dual_norm(X.T @ residual) / alpha)",
     "theta = residual"),
    ("fista lasso", ONE, "stops on a step below 1e-8",
     FISTA_STOP, "iteration and np.linalg.norm(beta - last) < 1e-8"),
    ("fista group", PATH, "gives up silently after 1,000 steps",
     "range(200_000)", "range(1000)"),
    ("admm lasso", ONE, "stops on one residual alone",
     "sweep % 20 == 19 and converged(X, y, beta, alpha, penalty)",
     "np.linalg.norm(beta - old) <= 1e-10 * np.linalg.norm(beta)"),
    # Paths
    (CD, PATH, "every row is the same array", "beta.copy())", "beta)"),
    (CD, PATH, "the first α is taken for α_max",
     "    for alpha in alphas:\n",
     "    rows.append(beta.copy())\n    for alpha in alphas[1:]:\n"),
    (BLOCKS, PATH, "nearly equal α share an answer",
     "        beta = solve(beta, alpha, previous) if alpha else",
     "        same = previous and np.isclose(alpha, previous, rtol=1e-3)\n"
     "        beta = beta if same else solve(beta, alpha, previous) if alpha else"),
    ("fista slope", PATH, "each row is stored before its solve",
     "    return np.array(rows)\n\n\ndef soft",
     "    return np.array([0 * beta, *rows[:-1]])\n\n\ndef soft"),
    (LARS, PATH, "features never leave", "joins, leaves), level)", "joins, 0), level)"),
    (LARS, PATH, "a feature that left never returns",
     "        signs[j] = 0 if",
     "        lengths[j] = np.inf if signs[j] else lengths[j]\n"
     "        signs[j] = 0 if"),
    (LARS, ONE, "tied events are skipped",
     "        j = events.argmax()",
     "        events[events > level * (1 - 1e-12)] = 0\n        j = events.argmax()"),
    (LARS, ONE, "dependent columns are let in",
     "useful = independent & (np.abs(offset) > 1e-14 * lengths)",
     "useful = signs == 0"),
    (LARS, PATH, "ends after min(n, p) knots",
     "        level = events[j]",
     "        knots = knots + 1 if level < np.inf else 0\n"
     "        level = events[j] * (knots < min(X.shape))"),
    (LARS, PATH, "returns the knot below α",
     "start - a * slope for", "start - level * slope for"),
    # Numerical habits
    (CD, ONE, "divides by the norm of a constant column",
     "            if norms[j] == 0:\n                continue\n", ""),
    (CD, ONE, "takes a column of norm below 1e-6 for constant",
     "norms[j] == 0", "norms[j] < 1e-12"),
    (CD, ONE, "sets coefficients below 1e-8 to zero",
     "beta.copy())", "beta * (np.abs(beta) > 1e-8))"),
    (CD, ONE, "holds X in single precision",
     "    X = X - X[0]\n", "    X = X.astype(np.float32).astype(float)\n"),
    ("fista lasso", ONE, "estimates the step from three power iterations",
     "np.linalg.norm(X, 2) ** 2\n",
     "np.linalg.norm(X @ X.T @ X @ X.T @ y) / np.linalg.norm(X @ X.T @ y)\n"),
    ("admm lasso", ONE, "keeps the old factor when σ changes",
     "sigma *= 3\n                    factor = cho_factor(identity + sigma * gram)",
     "sigma *= 3"),
    # Conventions
    (CD, ONE, "X is not centred",
     "    X = X - X[0]\n    X = X - X.mean(axis=0)\n", ""),
    (CD, ONE, "divides by n − 1", "np.sqrt(len(y))", "np.sqrt(len(y) - 1)"),
    (BLOCKS, ONE, "the weights are the sizes, without a root",
     "np.sqrt(np.bincount(self.labels))", "1.0 * np.bincount(self.labels)"),
    (BLOCKS, ONE, "a short last group has the weight of a full one",
     "np.sqrt(np.bincount(self.labels))", "np.full(self.labels[-1] + 1, 2.0)"),
    # Proximal operators
    (BLOCKS, ONE, "the step assumes orthogonal columns in a group",
     "np.linalg.norm(X[:, j : j + 4], 2) ** 2", "(X[:, j : j + 4] ** 2).sum(0).max()"),
    ("fista group", ONE, "the prox divides by a norm of zero",
     "np.maximum(self.norms(v), 1e-300)", "self.norms(v)"),
    ("fista group", ONE, "the prox adds 1e-10 to each norm",
     "np.maximum(self.norms(v), 1e-300)", "self.norms(v) + 1e-10"),
    ("fista slope", ONE, "the prox does not pool",
     "pool(np.abs(v)[order] - step * self.weights)",
     "np.abs(v)[order] - step * self.weights"),
    ("fista slope", ONE, "the prox pools only one block back",
     "while k > 0 and means", "if k > 0 and means"),
    ("fista slope", ONE, "the prox averages blocks without their sizes",
     "* counts[k] / total", "/ 2"),
    ("fista slope", ONE, "the prox clips before it pools",
     "pool(np.abs(v)[order] - step * self.weights)",
     "pool(np.maximum(np.abs(v)[order] - step * self.weights, 0))"),
    ("admm slope", ONE, "the prox undoes its sort the wrong way",
     "sizes[order] = np.maximum(pooled, 0)", "sizes = np.maximum(pooled, 0)[order]"),
    ("fista fused", ONE, "the prox thresholds before it fuses",
     "soft(taut_string(v, step / 2), step / 2)",
     "taut_string(soft(v, step / 2), step / 2)"),
    ("fista fused", ONE, "the last coefficient is fused with zero",
     "soft(taut_string(v, step / 2), step / 2)",
     "soft(taut_string(np.r_[v, 0], step / 2)[:-1], step / 2)"),
    ("admm fused", PATH, "the fusion term ignores the step",
     "taut_string(v, step / 2)", "taut_string(v, min(step, 1) / 2)"),
]]
# fmt: on
