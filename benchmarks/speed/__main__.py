"""Times lassolda beside its peers, on one thread each, and prints a Markdown table.

It needs celer, skglm, sortedl1, ECOS, R with glmnet, LASSOLDA_DATA, and
ADELIE_PYTHON, the interpreter of an environment that has adelie (which needs NumPy 1).
"""

import argparse
import os

for variable in "OMP", "OPENBLAS", "NUMBA", "RAYON":
    os.environ[f"{variable}_NUM_THREADS"] = "1"

import declared  # noqa: E402
import designs  # noqa: E402
import interfaces  # noqa: E402
import norms  # noqa: E402
import solvers  # noqa: E402
import tuning  # noqa: E402

JOBS = {
    solvers.path: [
        "ar 100x2000",
        "prostate",
        "factor 150x5000 F",
        "equi 200x20000",
        "ar 200x100000",
        "factor 500x50000 F",
        "ar 5000x500",
    ],
    solvers.cv: ["colon", "prostate", "factor 300x10000", "ar 3000x300 F"],
    solvers.single: [
        "ar 100x2000 F",
        "leukemia",
        "equi 200x20000 F",
        "ar 200x100000 F",
        "factor 5000x500 F",
    ],
    solvers.dantzig: ["ar 200x800", "factor 100x2000"],
    solvers.dantzig_cv: ["prostate"],
    solvers.named: ["ar 200x5000"],
    solvers.written: ["ar 200x5000"],
    declared.declared_path: ["prostate"],
    declared.declared_solve: ["prostate"],
    solvers.blocks: ["ar 100x2000", "factor 200x10000", "srbct", "ar 200x10000 K4"],
    norms.groups: ["ar 100x2000", "factor 200x10000"],
    norms.classes: ["srbct", "ar 200x10000 K4"],
    norms.elastic: ["prostate", "ar 200x10000"],
    norms.slope: ["prostate", "ar 100x20000"],
    norms.fused: ["prostate"],
    norms.nuclear: ["ar 100x20000 K4"],
    solvers.greedy: ["colon", "ar 200x100000", "equi 200x100000 F"],
    solvers.exact: ["prostate"],
    tuning.wide: ["colon", "prostate", "leukemia", "factor 300x10000"],
    tuning.tall: ["ar 200000x50", "factor 200000x50 F", "ar 20000x500"],
    tuning.tall_memory: ["ar 1000000x50", "ar 200000x50 K10"],
    tuning.averaged: ["prostate"],
    interfaces.growth: ["ar 200x10000", "ar 200x100000"],
    interfaces.start: ["colon"],
    interfaces.around: ["factor 200x20000"],
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("jobs", nargs="*", help=", ".join(job.__name__ for job in JOBS))
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--data", action="append", help='such as "equi 300x8000 F"')
arguments = parser.parse_args()
print("| job | data | time | gap | peak MB | peer | its time | its error | ratio |")
print("|---" * 9 + "|")
for job, names in JOBS.items():
    if job.__name__ in (arguments.jobs or [job.__name__]):
        for name in arguments.data or names:
            job(name, *designs.load(name, arguments.seed))
