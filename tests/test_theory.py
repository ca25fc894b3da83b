from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import lassolda as ll
from lassolda import theory

SMALL = st.fractions(-3, 3, max_denominator=4)


@st.composite
def populations(draw):
    """A population with a sparse rational β*, its Σ as Fractions, β* and q."""
    p = draw(st.integers(2, 6))
    r = draw(st.fractions(Fraction(-1, 6), Fraction(9, 10), max_denominator=10))
    A = np.reshape(draw(st.lists(SMALL, min_size=p * p, max_size=p * p)), (p, p))
    gram = A @ A.T + np.eye(p, dtype=int)
    lags = np.abs(np.subtract.outer(range(p), range(p))).astype(object)
    covariance, matrix = draw(
        st.sampled_from(
            [
                (ll.AR(p, r), np.full((p, p), r) ** lags),
                (ll.Equicorrelated(p, r), np.where(lags == 0, Fraction(1), r)),
                (gram, gram),
            ]
        )
    )
    beta = np.array(draw(st.lists(SMALL | st.just(0), min_size=p, max_size=p)), object)
    assume(beta.any())
    prior = Fraction(draw(st.integers(1, 9)), 10)
    signal = draw(st.sampled_from([{"beta": beta}, {"delta": matrix @ beta}]))
    model = ll.Gaussian(covariance, priors=(1 - prior, prior), **signal)
    return model, matrix, beta, prior * (1 - prior)


@settings(max_examples=60)
@given(populations())
def test_identity_2_least_squares_is_lda_in_the_population(population):
    model, Sigma, beta, q = population
    delta, target = Sigma @ beta, model.exact_beta_tilde
    separation = delta @ beta
    omega = q * separation
    assert (model.exact_delta == delta).all()
    assert (model.exact_beta == beta).all()
    # The definition of β̃, equation (2.4), which has one solution.
    assert ((Sigma + q * np.outer(delta, delta)) @ target == 2 * q * delta).all()
    assert (target == q * (2 - delta @ target) * beta).all()
    assert delta @ target == 2 * omega / (1 + omega)
    assert target @ Sigma @ target == (delta @ target) ** 2 / separation
    np.testing.assert_allclose(model.beta_tilde, target.astype(float), rtol=1e-9)


@settings(max_examples=60)
@given(populations())
def test_identity_4_nothing_is_gained_beyond_the_support(population):
    model, Sigma, beta, _ = population
    support = np.flatnonzero(beta)
    assert model.support.tolist() == support.tolist()
    assert (theory.gains(model, support, exact=True) == 0).all()
    assert theory.gains(model, support[1:], exact=True)[support[0]] > 0
    search = ll.greedy_search(model, exact=True)
    assert (search.exact_coef == beta).all()
    assert sum(search.gains) == beta @ Sigma @ beta
    assert search.order[-1] in support  # it stops as soon as it holds the support


def direct_gains(Sigma, delta, chosen):
    def separation(S):
        return delta[S] @ np.linalg.solve(Sigma[np.ix_(S, S)], delta[S]) if S else 0

    base = separation(list(chosen))
    return np.array([separation(list({*chosen, c})) - base for c in range(len(delta))])


def test_gains_of_a_sample():
    X, y = ll.models.tian_feng_1(7).sample(30, random_state=0)
    residuals = X - np.array([X[y == label].mean(0) for label in y])
    delta = X[y == 1].mean(0) - X[y == -1].mean(0)
    expected = direct_gains(residuals.T @ residuals / 30, delta, [4, 0])
    found = theory.gains(ll.Sample(np.c_[X, X[:, 0] + X[:, 4]], y), [4, 0])
    np.testing.assert_allclose(found[:7], expected, atol=1e-12)
    assert np.isnan(found[7])


@pytest.mark.parametrize(
    ("model", "positive"),
    [
        (ll.models.tian_feng_1(9), True),
        (ll.Gaussian([[1, 0, 0.6], [0, 1, 0.6], [0.6, 0.6, 1]], beta=[1, 1, 0]), False),
        (ll.Gaussian(ll.Brownian(6), beta=[0, 2, 0, -1, 1, 3]), None),
    ],
)
def test_greedy_margin_is_that_of_brute_force(model, positive):
    M, leads = model.support, []
    for S in (S for size in range(len(M)) for S in combinations(M, size)):
        theta = direct_gains(model.covariance.toarray(), model.delta, S)
        leads.append(theta[M].max() - np.delete(theta, M).max())
    margin = theory.greedy_margin(model)
    assert margin == pytest.approx(min(leads), rel=1e-9)
    assert positive in (None, margin > 0)


@pytest.mark.parametrize("p", [100, 5000])
def test_greedy_margin_refuses_a_dense_direction(p):
    with pytest.raises(ll.LimitError, match=rf"2\^{p} subsets"):
        theory.greedy_margin(ll.models.cai_liu_1(p))


def test_alpha_and_score():
    assert theory.alpha(n=400, p=1000, C=2) == pytest.approx(0.2628260885)
    model = ll.models.tian_feng_1(30)
    X, y = (part[:45] for part in model.sample(100, random_state=0))
    q, delta = y.var() / 4, model.delta
    gram = model.covariance.toarray() + q * np.outer(delta, delta)
    target, centred = np.linalg.solve(gram, 2 * q * delta), X - X.mean(0)
    expected = np.abs(centred.T @ (y - y.mean() - centred @ target)).max() / 45
    assert theory.score(ll.Sample(X, y), model) == pytest.approx(expected, rel=1e-10)


def test_irrepresentable_values():
    # Under equicorrelation, s like signs give s·r / (1 + (s − 1)r).
    model = ll.Gaussian(ll.Equicorrelated(20, 0.5), beta=[2, 1, 3] + [0] * 17)
    assert theory.irrepresentable(model) == pytest.approx(0.75)
    X, y = model.sample(50, random_state=0)
    G = np.cov(X.T, bias=True)
    expected = np.abs(G[3:, :3] @ np.linalg.solve(G[:3, :3], np.ones(3))).max()
    found = theory.irrepresentable(ll.Sample(X, y), model.beta)
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    "covariance",
    [
        ll.AR(12, -0.7),
        ll.Equicorrelated(12, -0.08),
        ll.Brownian(12),
        ll.Block([ll.AR(10, 0.2), [[1, 0.9], [0.9, 1]]]),
    ],
    ids=repr,
)
@pytest.mark.parametrize("n", [None, 8, 40])
def test_restricted_eigenvalue_bounds_are_bounds(covariance, n):
    model = ll.Gaussian(covariance, beta=[1, -1] + [0] * 10)
    data, G = model, covariance.toarray() + np.outer(model.delta, model.delta) / 4
    if n:
        X, y = model.sample(n, random_state=0)
        data, G = ll.Sample(X, y), np.cov(X.T, bias=True)
    bounds = theory.restricted_eigenvalue_bounds(data, model.beta)
    u, least = bounds.witness, np.linalg.eigvalsh(G)[0]
    assert np.abs(u[2:]).sum() <= 3 * np.abs(u[:2]).sum()
    assert bounds.upper == pytest.approx(u @ G @ u / (u @ u), abs=1e-12)
    assert bounds.upper < np.linalg.eigvalsh(G[:2, :2])[0]
    assert least / 2 - 1e-12 <= bounds.lower <= least + 1e-12


def test_bad_input_is_named():
    model = ll.models.tian_feng_1(6)
    X, y = model.sample(20, random_state=0)
    doubled = ll.Sample(np.c_[X, X], y)
    with pytest.raises(TypeError, match="true support"):
        theory.irrepresentable(doubled)
    with pytest.raises(ValueError, match="linearly dependent"):
        theory.irrepresentable(doubled, np.ones(12))
    with pytest.raises(ValueError, match="12 features and the model 6"):
        theory.score(doubled, model)
    with pytest.raises(ValueError, match="Feature 6 depends"):
        theory.gains(doubled, [0, 6])
    with pytest.raises(ValueError, match="below p = 6"):
        theory.gains(model, [6])
    with pytest.raises(ValueError, match="no support"):
        theory.greedy_margin(ll.Gaussian(np.eye(2), [0, 0]))
