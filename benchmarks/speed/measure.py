"""Times, memory, and peers that run in a process of their own."""

import os
import subprocess
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

HERE = Path(__file__).parent


class Timed(NamedTuple):
    seconds: float
    result: Any


def timed(work, clock=time.process_time):
    """The least CPU time of up to seven runs, within about a second."""
    times = []
    while (len(times) < 7 and sum(times) < 1) or (len(times) == 1 and times[0] < 3):
        with warnings.catch_warnings(action="ignore"):
            start = clock()
            result = work()
            times.append(clock() - start)
    return Timed(min(times), result)


def peak_bytes(work):
    """The most memory that NumPy and Python held beyond what they held before."""
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def external(peer, job, X, Y, alphas, setting, tol, l1_ratio=1):
    """Time glmnet or adelie on their own clock. The result has a row for each α.

    `setting` is the size of a group, or for job "cv" the number of folds.
    """
    command = {
        "glmnet": ["Rscript", HERE / "run_glmnet.R"],
        "adelie": [os.environ["ADELIE_PYTHON"], HERE / "run_adelie.py"],
    }[peer]
    sizes = [*X.shape, Y.shape[1], len(alphas), setting, tol]
    with tempfile.TemporaryDirectory() as folder:
        with open(Path(folder, "in"), "wb") as file:
            for part in sizes, X.T, Y.T, alphas:
                np.ascontiguousarray(part, dtype=float).tofile(file)
        command += [job, str(l1_ratio)]
        subprocess.run(
            command, cwd=folder, check=True, capture_output=True, timeout=900
        )
        found = np.fromfile(Path(folder, "out"))
    rows, columns, values = found[1:].reshape(3, -1)
    entries = values, (rows.astype(int), columns.astype(int))
    shape = int(rows.max(initial=0)) + 1, X.shape[1] * Y.shape[1]
    return Timed(found[0], sparse.csr_array(entries, shape=shape))


def show(job, name, work, accuracy, peers, peak=True, clock=time.process_time):
    """Print a row for each peer, given as name: (seconds, accuracy)."""
    seconds, result = timed(work, clock)
    ours = f"{job} | {name} | {_duration(seconds)} | {_digits(accuracy(result))}"
    ours += f" | {peak_bytes(work) / 1e6:.1f}" if peak else " |"
    for peer, (theirs, reached) in peers.items():
        ratio = (
            f"{theirs / seconds:.3g}"
            if theirs < 999 * seconds
            else f"{theirs / seconds:.0f}"
        )
        print(
            f"| {ours} | {peer} | {_duration(theirs)} | {_digits(reached)} | {ratio} |",
            flush=True,
        )
        ours = " | | | |"
    if not peers:
        print(f"| {ours} | | | | |", flush=True)


def _duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1e3 * seconds:.3g} ms"


def _digits(error):
    return "" if error is None else f"{float(error):.0e}".replace("0e+00", "0")
