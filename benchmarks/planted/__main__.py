"""Measures check_solver: it must pass correct solvers, and catch the planted bugs.

python benchmarks/planted [correct] [bugs]
"""

import signal
import sys
import warnings
from functools import partial
from pathlib import Path
from time import process_time

from bugs import BUGS

import lassolda as ll

SOURCE = Path(__file__).with_name("solvers.py").read_text("utf-8")
PENALTIES = {"lasso": "L1", "group": "Groups", "fused": "Fused", "slope": "Slope"}
CORRECT = ["descent lasso", "safe_descent lasso", "lars lasso", "blocks group"]
CORRECT += [f"{method} {name}" for method in ("fista", "admm") for name in PENALTIES]
SECONDS = 20


class TimeUp(BaseException):
    """Not an Exception, so that the kit does not count it as a failure."""


def time_up(*_):
    raise TimeUp


def load(solver, path, source=SOURCE):
    """The problem's name, and the solver as check_solver calls it."""
    method, problem = solver.split()
    names = {}
    exec(source, names)
    fn = names[method]
    if method in ("fista", "admm"):
        fn = partial(fn, names[PENALTIES[problem]])
    return problem, fn if path else lambda X, y, alpha: fn(X, y, [alpha])[0]


def check_correct(solver, path):
    problem, fn = load(solver, path)
    spent = []

    def timed(*arguments):
        start = process_time()
        answer = fn(*arguments)
        spent.append(process_time() - start)
        return answer

    start = process_time()
    report = ll.testing.check_solver(timed, problem, path=path)
    own = process_time() - start - sum(spent)
    passed = len(report.checks) - len(report.failures)
    print(
        f"| {solver} | {'path' if path else 'one α'} | {passed} of "
        f"{len(report.checks) + len(report.skipped)} | {sum(spent):.1f} | {own:.1f} |",
        flush=True,
    )
    for check in report.failures:
        print(check)
    return report.passed and not report.skipped


def first_failure(problem, fn, cases, path):
    """A case on which the solver does not end is passed over: that is no catch."""
    for case in cases:
        signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
        try:
            report = ll.testing.check_solver(fn, problem, path=path, cases=[case])
        except TimeUp:
            continue
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        if not report:
            return report.failures[0]
    return None


def check_bug(bug):
    """Whether the kit catches it, and whether one ordinary data set would have."""
    assert bug.right in SOURCE, bug.name
    problem, fn = load(bug.solver, bug.path, SOURCE.replace(bug.right, bug.wrong))
    cases = ll.testing.reference_cases(problem, path=bug.path)
    plain = [case for case in cases if case.name == f"{case.problem}/plain"]
    easy = first_failure(problem, fn, plain, bug.path)
    caught = first_failure(problem, fn, cases, bug.path) if easy is None else easy
    where = "MISSED" if caught is None else caught.name
    cause = "" if caught is None else (caught.cause or "").split(";")[0]
    print(f"| {bug.solver} | {bug.name} | {where} | {cause} |", flush=True)
    return caught is not None, easy is not None


def main(parts):
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGVTALRM, time_up)
    if "correct" in parts:
        print("| solver | cases | passed | solver, s | kit, s |\n|---|---|--:|--:|--:|")
        passed = [check_correct(s, path) for s in CORRECT for path in (False, True)]
        print(f"\n{sum(passed)} of {len(passed)} checks of correct solvers passed.\n")
    if "bugs" in parts:
        print("| solver | bug | caught by | cause named |\n|---|---|---|---|")
        caught, easy = map(sum, zip(*map(check_bug, BUGS), strict=True))
        print(f"\n{caught} of {len(BUGS)} bugs caught; {easy} by `plain` alone.")


if __name__ == "__main__":
    main(sys.argv[1:] or ["correct", "bugs"])
