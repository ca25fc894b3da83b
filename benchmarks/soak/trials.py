"""Runs numbered trials in a process that is ended if one of them hangs."""

import multiprocessing
import signal
import time
import warnings
from contextlib import suppress

import exact
import numpy as np
import problems

import lassolda as ll

# The share of each kind in a thousand trials.
KINDS = {
    "against exact": 60,
    "l1": 640,
    "norms": 200,
    "concave": 60,
    "built-in": 12,
    "declared": 8,
    "constraints": 12,
    "loss": 4,
    "Dantzig norm": 2,
    "tuned": 2,
}
PATIENCE = 120  # CPU seconds, with room for compiling on first use
_ORDER = np.random.default_rng(0).permutation(np.repeat([*KINDS], [*KINDS.values()]))


def kind_of(number):
    return str(_ORDER[number % len(_ORDER)])


def draw(number):
    """The case, its judge, and the generator that both use."""
    rng, kind = np.random.default_rng(number), kind_of(number)
    if kind == "against exact":
        return exact.draw(rng), exact.judge, rng
    return problems.draw(rng, kind), problems.judge, rng


def run(number):
    """(what was judged, the outcome, a message) for a problem and its candidates."""
    (case, judge, rng), found = draw(number), []
    try:
        with warnings.catch_warnings(action="error"):
            found.extend(judge(case, rng))
    except Exception as error:
        outcome = "error"
        if isinstance(error, ll.SolverError):
            fair = case.drawn.is_well_scaled and not case.route.isupper()
            outcome = "refused" if fair else "declined"
        found.append(("candidates" if found else "problems", outcome, repr(error)))
    return [
        (what, outcome, "" if outcome == "right" else f"{case.label}: {message}")
        for what, outcome, message in found
    ]


def _work(numbers, pipe):
    for number in numbers:
        signal.setitimer(signal.ITIMER_PROF, PATIENCE)  # its signal ends the process
        start = time.process_time()
        pipe.send((run(number), time.process_time() - start))


def outcomes(numbers):
    """Each number, with the results of `run` and its CPU seconds."""
    context, done = multiprocessing.get_context("spawn"), 0
    while done < len(numbers):
        receiver, sender = context.Pipe(duplex=False)
        context.Process(
            target=_work, args=(numbers[done:], sender), daemon=True
        ).start()
        sender.close()
        with suppress(EOFError):
            for number in numbers[done:]:
                yield number, *receiver.recv()
                done += 1
        for number in numbers[done : done + 1]:
            yield number, [("problems", "hang", draw(number)[0].label)], PATIENCE
            done += 1
