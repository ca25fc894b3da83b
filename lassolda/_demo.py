"""The three methods on real data that scikit-learn ships, widened to p > n."""

from time import perf_counter

from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from ._estimators.greedy import GreedyLDA
from ._estimators.penalised import DantzigLDA, LassoLDA
from ._greedy.search import Search


def run() -> None:
    """Print each method's held-out error, features, certificate and time."""
    cancer = load_breast_cancer(as_frame=True)
    y = cancer.target_names[cancer.target]
    X, X_test, y, y_test = train_test_split(
        cancer.data, y, train_size=150, stratify=y, random_state=0
    )
    steps = StandardScaler(), PolynomialFeatures(include_bias=False)
    for step in steps:
        step.set_output(transform="pandas").fit(X)
        X, X_test = step.transform(X), step.transform(X_test)
    print(
        "Wisconsin breast cancer data (Wolberg, Street and Mangasarian): "
        f"{cancer.data.shape[1]} measurements and their products.\n"
        f"{X.shape[0]} training rows, {X.shape[1]} features, {len(X_test)} held-out "
        "rows. Each method tunes and calibrates itself by 5-fold cross-validation.\n"
        "The first run after installing takes longer, since it compiles the solvers.",
        flush=True,
    )
    for model in LassoLDA(), DantzigLDA(), GreedyLDA(exact=True):
        model.fit(X.iloc[:40], y[:40])  # so that compiling is not timed
        start = perf_counter()
        found = model.fit(X, y).solution_
        seconds = perf_counter() - start
        leading = model.summary()["name"][:3]
        if isinstance(found, Search):
            proof = f"{len(found.order)} steps, each decided in exact arithmetic"
        else:
            proof = f"{found.certificate!r} (α = {found.alpha:.3g}, {found.solver})"
        print(
            f"\n{type(model).__name__}\n"
            f"  held-out error  {1 - model.score(X_test, y_test):.1%}\n"
            f"  log loss        {log_loss(y_test, model.predict_proba(X_test)):.3f}\n"
            f"  features        {len(model.support_)}, led by {', '.join(leading)}\n"
            f"  certificate     {proof}\n"
            f"  time            {seconds:.2f} s",
            flush=True,
        )
