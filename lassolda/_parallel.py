"""Runs independent jobs on joblib, with results that do not depend on the backend."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ._limits import limits


def run_all(
    function: Callable[..., Any],
    jobs: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    unit: str,
    progress: bool,
) -> list[Any]:
    """``function(*job)`` for each job, on one thread, under the caller's limits."""
    tasks = (delayed(_run)(function, job, asdict(limits)) for job in jobs)
    # Workers that are threads share one limit, and might not restore it in order.
    with threadpool_limits(1):
        if effective_n_jobs(n_jobs) == 1:  # setting the limit again costs milliseconds
            results = (function(*job) for job in jobs)
        else:
            results = Parallel(n_jobs, return_as="generator")(tasks)
        return list(tqdm(results, total=len(jobs), unit=unit, disable=not progress))


def _run(
    function: Callable[..., Any], job: tuple[Any, ...], callers_limits: dict[str, float]
) -> Any:
    for name, value in callers_limits.items():  # a worker starts with the defaults
        setattr(limits, name, value)
    with threadpool_limits(1):  # BLAS rounds by its count of threads
        return function(*job)
