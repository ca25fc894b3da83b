import pickle
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.stats import norm
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lassolda as ll

i, j = np.indices((6, 6)) + 1
GIVEN = np.array([[4, 1, 0], [1, 3, -1], [0, -1, 2]])
COVARIANCES = {
    "ar": (ll.AR(6, 0.75), 0.75 ** abs(i - j)),
    "negative ar": (ll.AR(6, -0.5), (-0.5) ** abs(i - j)),
    "one feature": (ll.AR(1, 0.5), np.eye(1)),
    "equicorrelated": (ll.Equicorrelated(6, 0.3), np.where(i == j, 1, 0.3)),
    "negative equi": (ll.Equicorrelated(6, -0.125), np.where(i == j, 1, -0.125)),
    "brownian": (ll.Brownian(6), np.sqrt(np.minimum(i, j) / np.maximum(i, j))),
    "block": (
        ll.Block([ll.AR(2, 0.5), GIVEN]),
        block_diag([[1, 0.5], [0.5, 1]], GIVEN),
    ),
    "matrix": (GIVEN, GIVEN),
}


def population(name, **arguments):
    covariance, matrix = COVARIANCES[name]
    return ll.Gaussian(covariance, np.arange(len(matrix)) - 0.5, **arguments), matrix


@pytest.mark.parametrize("name", COVARIANCES)
def test_operator_is_its_matrix(name):
    model, matrix = population(name)
    operator, close = model.covariance, {"rtol": 1e-12, "atol": 1e-14}
    V = np.random.default_rng(0).normal(size=(len(matrix), 2))
    before = V.copy()
    np.testing.assert_allclose(operator.toarray(), matrix, **close)
    np.testing.assert_allclose(operator.diagonal(), matrix.diagonal(), **close)
    np.testing.assert_allclose(operator.column(-1), matrix[:, -1], **close)
    for v in (V, V[:, 0]):
        np.testing.assert_allclose(operator @ v, matrix @ v, **close)
        np.testing.assert_allclose(v.T @ operator, v.T @ matrix, **close)
        np.testing.assert_allclose(matrix @ operator.solve(v), v, **close)
    assert np.array_equal(V, before)


@pytest.mark.parametrize("name", sorted(COVARIANCES.keys() - {"brownian"}))
def test_exact_entries(name):
    model, matrix = population(name)
    exact = np.array([[Fraction(x) for x in row] for row in matrix.tolist()])
    columns = np.array([model.covariance.exact_column(k) for k in range(model.p)])
    assert {type(x) for x in [*columns.flat, *model.exact_beta]} == {Fraction}
    assert (columns == exact).all()
    assert (model.covariance.exact_diagonal() == exact.diagonal()).all()
    assert (exact @ model.exact_beta == model.exact_delta).all()


def test_irrational_and_oversized_exact_work_is_refused():
    with pytest.raises(ValueError, match="irrational"):
        ll.Block([ll.AR(2, 0.5), ll.Brownian(3)]).exact_column(0)
    with pytest.raises(ll.LimitError, match="short Fraction"):
        ll.AR(100_000, 0.8).exact_column(0)


@pytest.mark.parametrize("name", COVARIANCES)
def test_samples_have_the_population_moments(name):
    model, matrix = population(name, priors=(0.25, 0.75))
    X, y = model.sample(100_000, random_state=0)
    assert (y == 1).sum() == 75_000
    assert (y == -1).sum() == 25_000
    for label in (-1, 1):
        rows = X[y == label]
        np.testing.assert_allclose(rows.mean(0), label * model.delta / 2, atol=0.05)
        np.testing.assert_allclose(np.cov(rows.T), matrix, atol=0.04 * matrix.max())
    assert np.array_equal(X, pickle.loads(pickle.dumps(model)).sample(100_000, 0)[0])


@pytest.mark.parametrize(
    "covariance",
    [
        ll.AR(100_000, 0.8),
        ll.Equicorrelated(100_000, 0.5),
        ll.Brownian(100_000),
        ll.Block([ll.AR(1000, 0.5)] * 100),
    ],
    ids=repr,
)
def test_structured_populations_take_linear_memory(covariance):
    beta = np.zeros(100_000)
    beta[:3] = 1
    tracemalloc.start()
    model = ll.Gaussian(covariance, beta=beta)
    X, y = model.sample(10, random_state=0)
    error = model.error(ll.Sample(X, y).rule(beta))
    solved = covariance.solve(model.delta)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * X.nbytes
    assert model.bayes_error < error < 0.5
    np.testing.assert_allclose(solved, beta, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "arguments", "percent", "size"),
    [
        ("yang_lin_li_1", (2000,), 16.56, 11),
        ("yang_lin_li_2", (), 17.85, 10),
        ("yang_lin_li_3", (100_000,), 4.45, 11),
        ("cai_liu_1", (100,), 1.69, 100),
        ("cai_liu_1", (800,), 1.31, 800),
        ("cai_liu_3", (), 16.56, 11),
        ("tian_feng_1", (), 10.00, 3),
        ("fan_feng_tong", (1000, 0), 5.69, 10),
        ("fan_feng_tong", (1000, 0.3), 3.00, 1000),
    ],
)
def test_published_bayes_errors(name, arguments, percent, size):
    model = getattr(ll.models, name)(*arguments)
    assert 100 * model.bayes_error == pytest.approx(percent, abs=0.0051)
    assert len(model.support) == size


def test_support_survives_rounding():
    by_beta = ll.models.tian_feng_1(50)
    by_delta = ll.Gaussian(by_beta.covariance.toarray(), delta=by_beta.delta)
    assert by_delta.support.tolist() == [0, 1, 4]


def test_bayes_error_with_priors_is_the_least_over_thresholds():
    model = ll.Gaussian(np.eye(1) * 4, delta=[3], priors=(0.2, 0.8))
    cuts = np.linspace(-9, 9, 200_001)
    errors = 0.2 * norm.sf(cuts, -1.5, 2) + 0.8 * norm.cdf(cuts, 1.5, 2)
    assert model.bayes_error == pytest.approx(errors.min(), rel=1e-8)
    assert ll.Gaussian(np.eye(1), [0], priors=(0.2, 0.8)).bayes_error == 0.2


@pytest.mark.parametrize(
    "classifier",
    [
        LogisticRegression(),
        make_pipeline(SelectKBest(k=2), StandardScaler(), LogisticRegression()),
        GridSearchCV(LogisticRegression(), {"fit_intercept": [False, True]}, cv=2),
    ],
    ids=lambda classifier: type(classifier).__name__,
)
def test_closed_form_error_is_the_test_error(classifier):
    model = ll.Gaussian(ll.AR(20, 0.5), np.eye(20)[1] * 1.5, priors=(0.7, 0.3))
    classifier.fit(*model.sample(60, random_state=1))
    observed = 1 - classifier.score(*model.sample(200_000, random_state=2))
    assert model.error(classifier) == pytest.approx(observed, abs=0.003)


def test_a_zero_direction_errs_on_the_rarer_class():
    model, _ = population("ar", priors=(0.7, 0.3))
    assert model.error(ll.Sample(*model.sample(20, 0)).rule(np.zeros(6))) == 0.3


@pytest.mark.parametrize(
    "classifier",
    [
        QuadraticDiscriminantAnalysis(),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.51),
    ],
    ids=lambda classifier: type(classifier).__name__,
)
def test_no_closed_form_is_claimed_for_other_boundaries(classifier):
    model = ll.models.tian_feng_1(6)
    with pytest.raises(TypeError, match="no closed form"):
        model.error(classifier.fit(*model.sample(100, random_state=0)))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ll.AR(3, 1), "strictly between -1 and 1"),
        (lambda: ll.Equicorrelated(3, -0.5), "strictly between -1/2 and 1"),
        (lambda: ll.Brownian(0), "p must be"),
        (lambda: ll.Block([]), "blocks"),
        (lambda: ll.AR(3, 0.5) @ np.ones(4), r"shape \(4,\)"),
        (lambda: ll.Gaussian(np.eye(2)), "exactly one"),
        (lambda: ll.Gaussian(np.eye(2), [1, 1], [1, 1]), "exactly one"),
        (lambda: ll.Gaussian(np.eye(2), beta=[1]), r"beta has shape \(1,\)"),
        (lambda: ll.Gaussian(np.eye(2), [1, np.nan]), "delta holds NaN"),
        (lambda: ll.Gaussian(np.eye(2), [1, 1], priors=(1, 1)), "sum to 1"),
        (lambda: ll.Gaussian(np.ones((2, 3)), [1, 1]), "square"),
        (lambda: ll.Gaussian([[1, 0], [0.5, 1]], [1, 1]), "not symmetric"),
        (lambda: ll.Gaussian([[1, 2], [2, 1]], [1, 1]), "not positive definite"),
        (lambda: ll.models.cai_liu_1(5), "at least 10"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
