"""Penalties, constraints, losses and norms, each as the library and the oracle get it.

A maker takes a generator, and the shape of the coefficients. The oracle's functions
take matrices, with one column where there are two classes.
"""

from typing import NamedTuple

import cvxpy as cp
import numpy as np

import lassolda as ll


class Term(NamedTuple):
    given: object
    declared: object  # in CVXPY
    value: object  # in NumPy. For constraints: each excess, over the size of its terms
    dual_norm: object = None


def rows(B):
    return np.sqrt((B * B).sum(axis=1))


def cp_rows(B):
    return cp.abs(B[:, 0]) if B.shape[1] == 1 else cp.norm(B, 2, axis=1)


def matrix(b):
    return b if b.ndim == 2 else b[:, None]


def user(declared, value):
    """A term that the library too gets in CVXPY."""
    return Term(lambda b: declared(matrix(b)), declared, value)


def weighted_l1(w, given=None):
    out, finite = np.isinf(w), np.where(np.isinf(w), 0, w)
    return Term(
        given,
        lambda B: (finite @ cp_rows(B), [B[out] == 0] if out.any() else []),
        lambda B: np.inf if B[out].any() else finite @ rows(B),
        (lambda G: (rows(G) / w).max()) if w.all() else None,
    )


def l1(rng, p, d):
    return weighted_l1(np.ones(p), "l1")


def weighted(rng, p, d):
    w = rng.choice([0.5, 1, 3, *[0, np.inf] * (rng.random() < 0.3)], p)
    return weighted_l1(w, ll.L1(w))


def elastic_net(rng, p, d):
    r = rng.choice([0, 0.1, 0.5, 0.99])
    return Term(
        ll.ElasticNet(r),
        lambda B: r * cp.sum(cp_rows(B)) + (1 - r) / 2 * cp.sum_squares(B),
        lambda B: r * rows(B).sum() + (1 - r) / 2 * (B * B).sum(),
    )


def _groups(members, r):
    def total(norm, B):
        return sum(len(g) ** 0.5 * norm(B[g].flatten("C")) for g in members)

    return Term(
        ll.GroupLasso([g.tolist() for g in members], r),
        lambda B: r * cp.sum(cp_rows(B)) + (1 - r) * total(cp.norm2, B),
        lambda B: r * rows(B).sum() + (1 - r) * total(np.linalg.norm, B),
    )


def groups(rng, p, d):
    labels, r = rng.integers(p // 2 + 1, size=p), rng.choice([0, 0, 0, 0.4])
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]

    def dual_norm(G):
        return max(np.linalg.norm(G[g]) / len(g) ** 0.5 for g in members)

    return _groups(members, r)._replace(dual_norm=None if r else dual_norm)


def overlapping(rng, p, d):
    return _groups([np.arange(j, min(j + 3, p)) for j in range(0, p - 1, 2)], 0)


def slope(rng, p, d):
    w = np.sort(rng.choice([2, 1, 0, *rng.random(3)], p))[::-1] + np.eye(p)[0]
    return Term(
        ll.SLOPE(w),
        lambda B: cp.dotsort(cp_rows(B), w),
        lambda B: np.sort(rows(B))[::-1] @ w,
        lambda G: (np.sort(rows(G))[::-1].cumsum() / w.cumsum()).max(),
    )


def _fused(r, edges, given):
    i, j = edges.T
    return Term(
        given,
        lambda B: r * cp.sum(cp_rows(B)) + (1 - r) * cp.sum(cp_rows(B[i] - B[j])),
        lambda B: r * rows(B).sum() + (1 - r) * rows(B[i] - B[j]).sum(),
    )


def fused(rng, p, d):
    r = rng.choice([0, 0.1, 0.5, 0.9])
    term = _fused(r, np.arange(p - 1)[:, None] + [0, 1], ll.FusedLasso(r))

    def dual_norm(G):
        """The best ratio is that of a run of ones."""
        sums, ends = np.append(0, G.cumsum()), np.arange(p + 1)
        steps = (1 - r) * (ends % p > 0)
        costs = r * abs(ends - ends[:, None]) + steps + steps[:, None] + np.eye(p + 1)
        return (abs(sums - sums[:, None]) / costs).max()

    return term._replace(dual_norm=dual_norm if r and d == 1 else None)


def graph(rng, p, d):
    edges = np.array([rng.permutation(p)[:2] for _ in range(p)])
    return _fused(0.5, edges, ll.FusedLasso(0.5, edges))


def nuclear(rng, p, d):
    def singular(B):
        return np.linalg.svdvals(B.astype(float))

    return Term(
        ll.Nuclear(),
        cp.normNuc if d > 1 else lambda B: cp.norm2(B[:, 0]),
        lambda B: singular(B).sum(),
        lambda G: singular(G).max(),
    )


def numpy_norm(rng, p, d):
    given = ll.Penalty(
        value=lambda b: abs(b).sum(),
        prox=lambda v, step: v - v.clip(-step, step),
        dual_norm=lambda g: abs(g).max(),
    )
    return Term(given, cp.norm1, lambda B: abs(B).sum(), lambda G: abs(G).max())


def _split(B):
    up, down = (cp.Variable(B.shape, nonneg=True) for _ in range(2))
    return cp.sum(up + 2 * down), [up - down == B]


def _envelope(B):
    part = cp.Variable(B.shape)
    return cp.sum(cp.abs(B)) + 2 * cp.sum(cp.abs(part)) + cp.sum_squares(B - part)


def _huber(r, knee):
    return np.where(abs(r) < knee, r * r, knee * (2 * abs(r) - knee))


def _plus_l1(declared, value):
    return user(
        lambda B: cp.sum(cp.abs(B)) + declared(B), lambda B: abs(B).sum() + value(B)
    )


NATIVE = [l1, l1, l1, weighted, groups, slope, fused, nuclear, numpy_norm]
BUILT_IN = [
    l1,
    weighted,
    elastic_net,
    groups,
    overlapping,
    slope,
    fused,
    graph,
    nuclear,
]
DECLARED = {
    "hidden l1": user(lambda B: cp.sum(cp.maximum(B, -B)), lambda B: abs(B).sum()),
    "split": user(_split, lambda B: np.maximum(B, -2 * B).sum()),
    "envelope": user(_envelope, lambda B: (abs(B) + _huber(B, 1)).sum()),
    "largest": user(lambda B: cp.max(cp.abs(B)), lambda B: abs(B).max()),
    "exclusive": user(lambda B: cp.sum(cp.abs(B)) ** 2, lambda B: abs(B).sum() ** 2),
    "guess": user(lambda B: cp.sum(cp.abs(B - 0.1)), lambda B: abs(B - 0.1).sum()),
    "constant": _plus_l1(lambda B: 100, lambda B: 100),
    "top two": _plus_l1(
        lambda B: cp.sum_largest(cp.abs(B), 2),
        lambda B: np.sort(abs(B), axis=None)[-2:].sum(),
    ),
    "berhu": _plus_l1(
        lambda B: cp.sum_squares(cp.pos(cp.abs(B) - 0.05)),
        lambda B: ((abs(B) - 0.05).clip(0) ** 2).sum(),
    ),
    "cubes": _plus_l1(lambda B: cp.sum(cp.abs(B) ** 3), lambda B: (abs(B) ** 3).sum()),
    "softplus": _plus_l1(
        lambda B: cp.sum(cp.logistic(B)), lambda B: np.logaddexp(0, B).sum()
    ),
}
# name: the penalty, and its slope p′(t, α)
CONCAVE = {
    "SCAD": (ll.SCAD(), lambda t, a: np.clip((3.7 * a - t) / 2.7, 0, a)),
    "MCP": (ll.MCP(), lambda t, a: (a - t / 3).clip(0)),
    "log-sum": (
        ll.Concave(lambda t, a: a * np.log1p(t), lambda t, a: a / (1 + t)),
        lambda t, a: a / (1 + t),
    ),
}
CONSTRAINTS = {
    "signs": lambda c: user(lambda B: [B >= 0], lambda B: -B / (c + abs(B).max())),
    "box": lambda c: user(lambda B: [cp.abs(B) <= c], lambda B: abs(B) / c - 1),
    "forced": lambda c: user(lambda B: [B[0] >= c], lambda B: 1 - B[0] / c),
    "zero sum": lambda c: user(
        lambda B: [cp.sum(B) == 0], lambda B: abs(B.sum()) / (c + abs(B).sum())
    ),
    "ordered": lambda c: user(
        lambda B: [B[1:] >= B[:-1]], lambda B: (B[:-1] - B[1:]) / (c + abs(B).max())
    ),
    "ball": lambda c: user(
        lambda B: [cp.norm(B, "fro") <= c], lambda B: np.linalg.norm(B) / c - 1
    ),
}
# Functions of the residual, and of a column of weights that sum to 1.
LOSSES = {
    "root": (
        lambda r, w: cp.norm(cp.multiply(w**0.5, r), "fro"),
        lambda r, w: (w * r * r).sum() ** 0.5,
    ),
    "absolute": (
        lambda r, w: cp.sum(cp.multiply(w, cp.abs(r))),
        lambda r, w: (w * abs(r)).sum(),
    ),
    "huber": (
        lambda r, w: cp.sum(cp.multiply(w, cp.huber(r, 0.3))),
        lambda r, w: (w * _huber(r, 0.3)).sum(),
    ),
    "log-cosh": (
        lambda r, w: cp.sum(cp.multiply(w, cp.logistic(2 * r) - r - np.log(2))),
        lambda r, w: (w * (np.logaddexp(r, -r) - np.log(2))).sum(),
    ),
}
SQUARE = Term(
    None,
    lambda r, w: cp.sum_squares(cp.multiply(w**0.5, r)) / 2,
    lambda r, w: (w * r * r).sum() / 2,
)
LARGEST_ROW = Term(None, lambda G: cp.max(cp_rows(G)), lambda G: rows(G).max())
NORMS = {
    "euclidean": user(lambda G: cp.norm(G, "fro"), np.linalg.norm),
    "sum": user(lambda G: cp.sum(cp.abs(G)), lambda G: abs(G).sum()),
    "entries": user(lambda G: cp.max(cp.abs(G)), lambda G: abs(G).max()),
}


def loss(name):
    declared, value = LOSSES[name]
    return Term(lambda r, w: declared(matrix(r), w[:, None]), declared, value)
