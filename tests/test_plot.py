import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from matplotlib import rc_context
from matplotlib.figure import Figure
from sklearn.datasets import load_iris
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

import lassolda as ll

plt.switch_backend("agg")

NAMES = ["$a^$ & b", "_x<y", "plain", r"5\$", "$c$", "last"]
MODEL = ll.Gaussian(ll.AR(6, 0.3), beta=[2, -1.5, 0, 1, 1, 0])
X, y = MODEL.sample(200, random_state=0)
FRAME, LABELS = pd.DataFrame(X, columns=NAMES), np.where(y > 0, "$x^$", "$<&$")
DATA = ll.Sample(FRAME, LABELS)


@pytest.fixture
def ax():
    return Figure().subplots()


def shown(ax):
    """The figure as an SVG, in which text that is shown as typed stays whole."""
    image = io.StringIO()
    with rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(image, format="svg")
    return image.getvalue()


def assert_as_typed(ax, names):
    image = shown(ax)
    for name in names:
        assert name.replace("&", "&amp;").replace("<", "&lt;") in image


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("exact", [False, True])
def test_path_draws_each_feature_under_its_name(ax, exact):
    path = ll.LassoProblem(DATA).path(exact=exact)
    assert ll.plot.path(path, ax=ax, named=4) is ax
    coefs = path.coefs.toarray()
    assert set(legend(ax)) == {NAMES[j] for j in MODEL.support}
    for name, line in zip(legend(ax), ax.lines[1:], strict=True):
        assert np.array_equal(
            line.get_xydata().T, [path.alphas, coefs[:, NAMES.index(name)]]
        )
    assert len(ax.collections[0].get_segments()) == coefs.any(axis=0).sum() - 4
    assert ax.get_xscale() == ("linear" if exact else "log")
    assert_as_typed(ax, legend(ax))


def test_path_of_several_classes_shows_row_norms(ax):
    path = ll.LassoProblem(ll.Sample(*load_iris(return_X_y=True))).path(5)
    ll.plot.path(path, ax)
    feature = int(legend(ax)[0][1:])
    norms = [np.hypot(*path.coef(i)[feature]) for i in range(5)]
    np.testing.assert_allclose(ax.lines[1].get_ydata(), norms)


def test_a_wide_path_draws_only_the_features_in_use(ax):
    data = ll.Sample(*ll.models.tian_feng_1(100_000).sample(20, random_state=0))
    path = ll.LassoProblem(data).path(10)
    ll.plot.path(path, ax)
    assert len(ax.collections[0].get_segments()) + 6 == len(set(path.coefs.indices))


@pytest.mark.parametrize(
    ("estimator", "tuned"),
    [
        (ll.LassoLDA(), "alpha"),
        (ll.DantzigLDA(), "alpha"),
        (ll.RoadLDA(), "alpha"),
        (ll.GreedyLDA(), "steps"),
        (ll.GreedyLDA(tau="cv"), "tau"),
    ],
    ids=str,
)
def test_cv_draws_the_loss_and_the_choice(ax, estimator, tuned):
    results = estimator.fit(FRAME, LABELS).cv_results_
    assert ll.plot.cv(estimator, ax=ax) is ax
    count = len(set(results["family"]))
    points = np.vstack([curve.get_xydata() for curve in ax.lines[:count]])
    assert np.array_equal(points.T, [results[tuned], results["mean_loss"]])
    chosen = ax.lines[count]
    assert chosen.get_xdata()[0] == getattr(
        estimator, f"{tuned}_", len(estimator.support_)
    )
    assert_as_typed(ax, [f"{len(estimator.support_)} features"])


def test_cv_names_its_loss_and_marks_the_one_standard_error_choice(ax):
    best = ll.LassoLDA(scoring="roc_auc").fit(X, y)
    sparse = ll.LassoLDA(scoring="roc_auc", one_se=True).fit(X, y)
    assert sparse.alpha_ > best.alpha_
    _, *marks = ll.plot.cv(best, ax).lines
    assert [mark.get_xdata()[0] for mark in marks] == [best.alpha_, sparse.alpha_]
    assert ax.get_ylabel() == "Held-out −roc_auc"


@pytest.mark.parametrize(
    ("estimator", "column", "label"),
    [
        (ll.baselines.Ridge(), "ridge", "Ridge"),
        (ll.baselines.FAIR(), "features", "Features"),
        (ll.AveragedLDA(), "mean_size", "Best candidate"),
    ],
    ids=str,
)
def test_cv_of_the_other_classifiers(ax, estimator, column, label):
    estimator.fit(*ll.models.tian_feng_1(60).sample(60, random_state=0))
    places = pd.DataFrame(estimator.cv_results_).query("family == 0")[column]
    curve = ll.plot.cv(estimator, ax).lines[0]
    assert curve.get_xdata().tolist() == places[np.isfinite(places)].tolist()
    assert label in shown(ax)


def test_cv_names_each_penalty(ax):
    ll.plot.cv(ll.LassoLDA(penalty=["l1", "scad"]).fit(X, y), ax)
    assert legend(ax)[:2] == ["l1", "scad"]


def test_path_of_a_classifier_ends_at_its_solution(ax):
    pipeline = make_pipeline(ll.RankNormalizer(), ll.LassoLDA()).fit(FRAME, LABELS)
    ll.plot.path(pipeline, ax, named=1)
    solution = pipeline[-1].solution_
    end = [solution.alpha, solution.coef[NAMES.index(legend(ax)[0])]]
    np.testing.assert_allclose(ax.lines[1].get_xydata()[-1], end)


@pytest.mark.parametrize("exact", [False, True])
def test_greedy_draws_the_gains_by_name(ax, exact):
    search = ll.greedy_search(DATA, exact=exact)
    assert ll.plot.greedy(search, ax=ax) is ax
    assert [bar.get_width() for bar in ax.patches] == list(map(float, search.gains))
    assert [t.get_text() for t in ax.get_yticklabels()] == [
        NAMES[j] for j in search.order
    ]
    assert_as_typed(ax, NAMES)


def test_greedy_marks_an_infinite_gain(ax):
    ll.plot.greedy(ll.greedy_search(ll.Sample(np.c_[X, y], y)), ax)
    assert_as_typed(ax, ["Infinite gain", "x6"])


def test_scores_count_each_class_on_its_side(ax):
    fitted = ll.GreedyLDA(max_features=2).fit(FRAME, LABELS)
    assert ll.plot.scores(fitted, FRAME, LABELS, ax=ax) is ax
    assert legend(ax) == ["$<&$", "$x^$"]
    for sign, histogram in zip([-1, 1], ax.patches, strict=True):
        counts, edges, _ = histogram.get_data()
        log_odds = X[y == sign] @ fitted.coef_[0] + fitted.intercept_
        assert counts.sum() == 100
        centre = counts @ (edges[1:] + edges[:-1]) / 200
        assert centre == pytest.approx(log_odds.mean(), abs=0.1)
    assert_as_typed(ax, ["Log-odds of $x^$", "$<&$", NAMES[0]])


def test_scores_of_several_classes_are_discriminant_coordinates(ax):
    flowers, species = load_iris(return_X_y=True)
    fitted = ll.GreedyLDA(max_features=3).fit(flowers, species)
    ll.plot.scores(fitted, flowers, species, ax)
    points = np.vstack([line.get_xydata() for line in ax.lines])
    np.testing.assert_allclose(points, fitted.transform(flowers))


def test_out_of_fold_scores_do_not_flatter():
    noise, labels = np.random.default_rng(0).normal(size=(100, 300)), np.arange(100) % 2
    pipeline = make_pipeline(ll.RankNormalizer(), ll.LassoLDA(0.03)).fit(noise, labels)

    def overlap(rows):
        ax = ll.plot.scores(pipeline, rows, labels, Figure().subplots())
        counts = [patch.get_data().values for patch in ax.patches]
        assert np.sum(counts) == 100
        return np.minimum(*counts).sum()

    assert overlap(noise) == 0
    assert overlap(None) > 20


def test_out_of_fold_coordinates_are_those_of_the_fold(ax):
    flowers, species = load_iris(return_X_y=True)
    everything = [(np.arange(150), np.arange(100))]
    fitted = ll.LassoLDA(0.05, cv=everything).fit(flowers, species)
    ll.plot.scores(fitted, y=species, ax=ax)
    points = np.vstack([line.get_xydata() for line in ax.lines])
    np.testing.assert_allclose(points, fitted.transform(flowers[:100]), atol=1e-3)


def test_stability_draws_frequencies_by_sign(ax):
    found = ll.stability(
        ll.LassoLDA(),
        FRAME,
        LABELS,
        false_positives=3,
        pairs=10,
        progress=False,
        max_features=4,
    )
    assert ll.plot.stability(found, ax) is ax
    names = [tick.get_text() for tick in ax.get_yticklabels()]
    drawn = {
        names[round(bar.get_center()[1])]: (kind, bar.get_width())
        for kind, bars in zip(legend(ax), ax.containers, strict=False)
        for bar in bars
    }
    assert drawn[NAMES[0]] == ("Stable, positive", 1)
    assert {name: width for name, (_, width) in drawn.items()} == dict(
        found.frequencies[found.frequencies > 0]
    )
    assert ax.lines[0].get_xdata()[0] == found.threshold
    assert_as_typed(ax, names)


def test_a_classifier_with_no_features_can_be_plotted():
    data = ll.Sample([[0.0], [1], [0], [1]], [0, 0, 1, 1])
    plots = [
        ll.plot.path(ll.LassoProblem(data).path([1, 0.5])),
        ll.plot.greedy(ll.greedy_search(data)),
        ll.plot.scores(data.rule([0]), [[0], [1]], [0, 1]),
    ]
    images = [shown(ax) for ax in plots]
    plt.close("all")
    assert "from 0 features" in images[2]


@pytest.fixture(scope="module")
def study():
    models = {"$m^$": ll.models.tian_feng_1(8), "a<b": ll.models.cai_liu_3(12)}
    estimators = {"_weak": RidgeClassifier(1), "$s^$": RidgeClassifier(100)}
    return ll.simulate(models, estimators, [40, 20], replicates=3, progress=False)


def test_study_draws_means_and_standard_errors(ax, study):
    assert ll.plot.study(study, ax=ax) is ax
    line, _, (bars,) = ax.containers[legend(ax).index("$s^$, a<b")]
    errors = study.query("model == 'a<b' and estimator == '$s^$' and n == 20").error
    mean, se = np.mean(errors), np.std(errors, ddof=1) / np.sqrt(3)
    np.testing.assert_allclose(line.get_xydata()[0], [20, mean])
    np.testing.assert_allclose(bars.get_segments()[0][:, 1], [mean - se, mean + se])
    assert ax.lines[-1].get_ydata() == pytest.approx([0.1656] * 2, abs=1e-4)
    assert_as_typed(ax, ["_weak, $m^$", "$s^$, a<b", "Bayes"])


def test_study_gives_each_model_a_panel(study):
    axes = ll.plot.study(study, "balanced_error")
    plt.close()
    for ax, model in zip(axes, ["$m^$", "a<b"], strict=True):
        rows = study[(study.model == model) & (study.estimator == "_weak")]
        means = rows.groupby("n").balanced_error.mean()
        np.testing.assert_allclose(ax.containers[0][0].get_xydata()[:, 1], means)
        assert ax.get_title() == model
    assert legend(axes[1]) == ["_weak", "$s^$"]
    assert_as_typed(axes[0], ["$m^$", "a<b"])
    with pytest.raises(ValueError, match="2 panels, but ax has 3"):
        ll.plot.study(study, ax=Figure().subplots(3))


@pytest.mark.parametrize(("x", "ticks"), [(None, ["$m^$", "a<b"]), ("p", ["8", "12"])])
def test_study_at_one_sample_size(ax, study, x, ticks):
    ll.plot.study(study[study.n == 20], "size", ax, x=x)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ticks
    assert ax.containers[0][0].get_ydata().tolist() == [8, 12]
    assert_as_typed(ax, ticks)


def test_bad_input_is_named(study):
    with pytest.raises(TypeError, match=r"problem\.path"):
        ll.plot.path(ll.LassoProblem(DATA).solve(0.1))
    with pytest.raises(ValueError, match="no cross-validation curve"):
        ll.plot.cv(ll.LassoLDA(alpha=0.1).fit(X, y))
    with pytest.raises(TypeError, match="fitted GreedyLDA"):
        ll.plot.greedy(ll.GreedyLDA())
    with pytest.raises(ValueError, match="199 labels"):
        ll.plot.scores(DATA.rule(MODEL.beta), X, y[1:])
    with pytest.raises(ValueError, match="no out-of-fold scores"):
        ll.plot.scores(DATA.rule(MODEL.beta), y=y)
    with pytest.raises(TypeError, match=r"lassolda\.stability"):
        ll.plot.stability(ll.LassoLDA())
    with pytest.raises(ValueError, match="no column 'risk'"):
        ll.plot.study(study, "risk")
    with pytest.raises(ValueError, match="same p"):
        ll.plot.study(study.assign(p=5), x="p")
    assert not plt.get_fignums()


def test_pandas_and_matplotlib_load_on_first_use():
    script = (
        "import sys, lassolda as ll; ll.greedy_search(ll.models.tian_feng_1());"
        "print({'pandas', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"set()"


def test_the_sizes_of_crowded_knots_do_not_overlap(ax):
    data = ll.Sample(X * [1, 1e-2, 1e-2, 1e-2, 0.7, 1e-2], y)
    knots = ll.LassoProblem(data).path(exact=True)
    (top,) = ll.plot.path(knots, ax).child_axes
    assert np.diff(np.sort(top.get_xticks())).min() > knots.alphas[0] / 20


def proximal_gradient(alpha, step, count):
    """Yields one array, updated in place."""
    Z, beta = X - X.mean(axis=0), np.zeros(6)
    for _ in range(count):
        yield beta
        with np.errstate(all="ignore"):
            v = beta + step * Z.T @ (y - Z @ beta) / len(y)
            beta[:] = np.sign(v) * np.maximum(abs(v) - step * alpha, 0)


def test_convergence_draws_the_distance_from_the_optimum(ax):
    problem, steps = ll.LassoProblem(DATA), {"_fast": 0.3, "$slow^$": 0.01}
    runs = {name: proximal_gradient(0.1, step, 150) for name, step in steps.items()}
    assert ll.plot.convergence(problem, runs, 0.1, ax) is ax
    objectives = np.array(
        [
            np.mean((y - (X - X.mean(axis=0)) @ b) ** 2) / 2 + 0.1 * abs(b).sum()
            for b in proximal_gradient(0.1, 0.01, 150)
        ]
    )
    best = float(problem.solve(0.1, exact=True).objective)
    fast, slow = ax.lines
    np.testing.assert_allclose(slow.get_ydata(), (objectives - best) / objectives[0])
    assert 1e-16 <= fast.get_ydata().min() < 1e-15
    assert ax.get_ylim()[0] < 1e-16
    assert_as_typed(ax, steps)


def test_convergence_against_time_marks_a_solver_that_diverges(ax):
    seconds = np.linspace(0, 2, 40)
    run = proximal_gradient(0.1, 1e12, 40)
    ll.plot.convergence(ll.LassoProblem(DATA), run, 0.1, ax, seconds=seconds)
    curve, cross = ax.lines
    assert np.array_equal(curve.get_xdata(), seconds)
    assert cross.get_xdata() == seconds[np.isfinite(curve.get_ydata()).sum()]
    assert_as_typed(ax, ["Seconds"])


@pytest.mark.parametrize(
    ("iterates", "seconds", "message"),
    [
        ({"mine": np.zeros((6, 3))}, None, r"'mine' must each have shape \(6,\)"),
        ({"mine": []}, None, "one is needed"),
        ({"mine": np.zeros((3, 6))}, {"mine": [0, 1]}, "each of the 3 iterates"),
        ({"mine": np.zeros((3, 6))}, {"yours": [0, 1, 2]}, "the same name"),
    ],
)
def test_convergence_names_bad_input(iterates, seconds, message):
    with pytest.raises(ValueError, match=message):
        ll.plot.convergence(ll.LassoProblem(DATA), iterates, 0.1, seconds=seconds)
