"""Grades public solvers on the reference cases, and prints the tables as Markdown.

    python benchmarks/report_card.py [TABLE ...]

It needs celer, skglm, sortedl1 and ECOS; Rscript with glmnet and jsonlite; and in
ADELIE_PYTHON, an interpreter that has adelie.
"""

import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import lassolda as ll

HERE = Path(__file__).parent
ROUGH = 1e-3
PACKAGES = ["scikit-learn", "celer", "skglm", "sortedl1", "cvxpy", "ecos", "clarabel"]
TIGHT = {
    "glmnet": {"thresh": 1e-14, "maxit": 10**7},
    "adelie": {"tol": 1e-14, "max_iters": 10**7},
    "scikit-learn `Lasso`": {"tol": 1e-12, "max_iter": 10**6},
    "celer `Lasso`": {"tol": 1e-12},
    "celer `GroupLasso`": {"tol": 1e-12},
    "skglm `Lasso`": {"tol": 1e-12},
    "skglm `GroupLasso`": {"tol": 1e-12},
    "sortedl1": {"tol": 1e-10},
    "CVXPY, ECOS": {"abstol": 1e-11, "reltol": 1e-11, "feastol": 1e-11},
    "CVXPY, Clarabel": {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11},
}
LASSO = ["glmnet", "adelie", "scikit-learn `Lasso`", "celer `Lasso`", "skglm `Lasso`"]
GROUP = ["adelie", "celer `GroupLasso`", "skglm `GroupLasso`"]
CVXPY = ["CVXPY, ECOS", "CVXPY, Clarabel"]
TABLES = {
    "lasso": [*LASSO, "scikit-learn `LassoLars`", *CVXPY],
    "lasso-path": LASSO,
    "group": GROUP,
    "group-path": GROUP,
    "slope": ["sortedl1"],
    "slope-path": ["sortedl1"],
    "dantzig": CVXPY,
}


def grade(folder, solver, settings):
    """The report on a solver, and the file of answers that it wrote."""
    python = os.environ["ADELIE_PYTHON"] if solver == "adelie" else sys.executable
    script = [python, HERE / "report_card_peers.py"]
    if solver == "glmnet":
        script = ["Rscript", HERE / "report_card.R"]
    answers = Path(folder, "answers.json")
    command = [*script, folder, answers, solver, json.dumps(settings)]
    subprocess.run(command, check=True, timeout=1800, stdout=subprocess.DEVNULL)
    return ll.testing.check_answers(folder, answers), json.loads(answers.read_bytes())


def error(check):
    """The larger of the objective error and the violation."""
    if check.objective_error is None:
        return 0 if check.passed else np.inf
    return max(check.objective_error, check.violation or 0)


def print_row(solver, settings, report, written):
    assert not report.skipped, report.skipped
    errors = np.array([error(check) for check in report.checks])
    # An answer of the wrong shape, such as a path cut short, is not a silent one.
    silent = [
        check.name.split("/", 1)[1]
        for check in report.checks
        if error(check) > ROUGH
        and check.name not in written["warned"]
        and "returned shape" not in check.detail
    ]
    cells = [
        solver,
        "tight" if settings else "defaults",
        len(report.checks) - len(report.failures),
        (errors <= ROUGH).sum(),
        f"{np.median(errors):.0e}",
        sum(bool(check.support_errors) for check in report.checks),
        len(written["unfinished"]),
        ", ".join(silent[:4]) + f" and {len(silent) - 4} more" * (len(silent) > 4),
    ]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main(tables):
    print(", ".join(f"{name} {version(name)}" for name in PACKAGES))
    for table in tables:
        problem, path = table.removesuffix("-path"), table.endswith("-path")
        cases = ll.testing.reference_cases(problem, path=path)
        print(
            f"\n{table}: {len(cases)} cases\n\n"
            "| solver | settings | pass | close | median error | wrong support "
            "| unfinished | far off, with no warning |\n"
            "|---|---|--:|--:|--:|--:|--:|---|"
        )
        with TemporaryDirectory() as folder:
            ll.testing.export_cases(folder, cases)
            for solver in [*TABLES[table], "lassolda"]:
                for settings in [{}, TIGHT[solver]] if solver in TIGHT else [{}]:
                    print_row(solver, settings, *grade(folder, solver, settings))


if __name__ == "__main__":
    main(sys.argv[1:] or TABLES)
