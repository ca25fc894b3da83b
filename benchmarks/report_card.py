"""Grades public solvers on the reference cases, and prints the tables as Markdown.

    python benchmarks/report_card.py

It needs celer, skglm and ECOS, and Rscript with glmnet and jsonlite.
"""

import json
import subprocess
import warnings
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import celer
import cvxpy as cp
import numpy as np
import skglm
from sklearn.linear_model import Lasso, LassoLars

import lassolda as ll

ROUGH = 1e-3
TIGHT = {
    "ECOS": {"abstol": 1e-11, "reltol": 1e-11, "feastol": 1e-11},
    "CLARABEL": {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11},
}
PACKAGES = ["scikit-learn", "celer", "skglm", "cvxpy", "ecos", "clarabel"]


def estimator(kind, X, y, alpha, **settings):
    return kind(alpha=alpha, **settings).fit(X, y).coef_


def plain_cvxpy(problem, solver, X, y, alpha, **settings):
    """The whole problem as a careful user would write it: centred, in factor form."""
    beta, n = cp.Variable(X.shape[1]), len(y)
    X = X - X.mean(axis=0)
    if problem == "lasso":
        loss = cp.sum_squares(y - y.mean() - X @ beta) / (2 * n)
        program = cp.Problem(cp.Minimize(loss + alpha * cp.norm1(beta)))
    else:
        means = np.array([X[y < 0].mean(axis=0), X[y > 0].mean(axis=0)])
        R, scores = (X - means[(y > 0).astype(int)]) / np.sqrt(n), cp.Variable(n)
        near = cp.norm_inf(R.T @ scores - (means[1] - means[0])) <= alpha
        program = cp.Problem(cp.Minimize(cp.norm1(beta)), [scores == R @ beta, near])
    program.solve(solver=solver, **settings)
    return beta.value


def ours(problem, X, y, alpha, solver):
    kind = ll.LassoProblem if problem == "lasso" else ll.DantzigProblem
    solution = kind(ll.Sample(X, y)).solve(alpha, solver=solver)
    if solution.solver == "exact":
        print(f"<!-- {problem}, {solver}: one case fell back on the exact route -->")
    return solution.coef


def python_solvers(problem):
    """(name, function, settings) for each row."""
    if problem == "lasso":
        for name, kind, tight in [
            ("scikit-learn `Lasso`", Lasso, {"tol": 1e-12, "max_iter": 10**6}),
            ("celer `Lasso`", celer.Lasso, {"tol": 1e-12}),
            ("skglm `Lasso`", skglm.Lasso, {"tol": 1e-12}),
        ]:
            yield name, partial(estimator, kind), {}
            yield name, partial(estimator, kind), tight
        yield "scikit-learn `LassoLars`", partial(estimator, LassoLars), {}
    for solver, tight in TIGHT.items():
        for settings in ({}, tight):
            yield f"CVXPY, {solver}", partial(plain_cvxpy, problem, solver), settings
    for solver in ["auto", *TIGHT]:
        yield "lassolda", partial(ours, problem), {"solver": solver}


def grade_python(problem, solver, settings):
    """The report, and the cases on which the solver warned or raised."""
    cases, warned = iter(ll.testing.reference_cases(problem)), set()

    def watched(*arguments):
        name = next(cases).name
        warned.add(name)
        with warnings.catch_warnings(record=True, action="always") as caught:
            coef = solver(*arguments, **settings)
        if not any(
            issubclass(w.category, UserWarning | RuntimeWarning) for w in caught
        ):
            warned.remove(name)
        return coef

    return ll.testing.check_solver(watched, problem), warned


def grade_glmnet(folder, settings):
    """Its version, the report, and the cases on which it warned."""
    answers, script = Path(folder, "glmnet.json"), Path(__file__).with_suffix(".R")
    command = ["Rscript", script, folder, answers, *map(str, settings.values())]
    subprocess.run(command, check=True)
    written = json.loads(answers.read_bytes())
    return (
        written["glmnet"],
        ll.testing.check_answers(folder, answers),
        written["warned"],
    )


def error(check):
    """The larger of the objective error and the violation."""
    if check.objective_error is None:
        return 0 if check.passed else np.inf
    return max(check.objective_error, check.violation or 0)


def print_row(name, settings, report, warned):
    errors = np.array([error(check) for check in report.checks])
    silent = [
        check.name.split("/", 1)[1]
        for check in report.checks
        if error(check) > ROUGH and check.name not in warned
    ]
    cells = [
        name,
        ", ".join(f"`{key}={value}`" for key, value in settings.items()) or "defaults",
        len(report.checks) - len(report.failures),
        (errors <= ROUGH).sum(),
        f"{np.median(errors):.0e}",
        sum(bool(check.support_errors) for check in report.checks),
        ", ".join(silent) or "none",
    ]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    print(", ".join(f"{name} {version(name)}" for name in PACKAGES))
    for problem in ["lasso", "dantzig"]:
        print(f"\n{problem}: {len(ll.testing.reference_cases(problem))} cases\n")
        print(
            "| solver | settings | pass | close | median error | wrong support "
            "| far off, with no warning |\n|---|---|--:|--:|--:|--:|---|"
        )
        if problem == "lasso":
            with TemporaryDirectory() as folder:
                ll.testing.export_cases(folder, ll.testing.reference_cases(problem))
                for settings in ({}, {"thresh": 1e-14, "maxit": 10**7}):
                    release, *verdicts = grade_glmnet(folder, settings)
                    print_row(f"glmnet {release}", settings, *verdicts)
        for name, solver, settings in python_solvers(problem):
            print_row(name, settings, *grade_python(problem, solver, settings))


if __name__ == "__main__":
    main()
