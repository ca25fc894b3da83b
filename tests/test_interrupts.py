"""Ctrl-C raises KeyboardInterrupt, whichever solver is at work."""

import gc
import os
import select
import subprocess
import sys
from functools import cache, partial
from itertools import count

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.reductions.solvers.solving_chain import SolvingChain
from synthetic import shifted

import lassolda as ll
from lassolda._conic import backend

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it needs POSIX signals")

# A thread would not do, since some solvers hold the interpreter's lock.
KEYBOARD = """
import os, signal, sys, time
for delay in sys.stdin:
    time.sleep(float(delay))
    os.kill(os.getppid(), signal.SIGINT)
    print(flush=True)
"""


class Keyboard:
    """A child that sends this process one SIGINT for each `press`."""

    def __init__(self, child):
        self.child, self.armed = child, False

    def press(self, delay):
        if self.armed:
            self.armed = False
            self.child.stdin.write(f"{delay}\n".encode())

    def interrupts(self, job):
        """Whether the job, repeated until the signal has been sent, passes it on."""
        self.armed = True
        try:
            while not select.select([self.child.stdout], [], [], 0)[0]:
                job()
                assert not self.armed
        except KeyboardInterrupt:
            return True
        finally:
            if not self.armed:
                self.child.stdout.readline()
        return False


@pytest.fixture
def keyboard():
    command, pipe = [sys.executable, "-S", "-c", KEYBOARD], subprocess.PIPE
    gc.disable()  # Python would drop an interrupt in Hypothesis's collection callback
    with subprocess.Popen(command, bufsize=0, stdin=pipe, stdout=pipe) as child:
        yield Keyboard(child)
    gc.enable()


@cache
def sample(n, p):
    return ll.Sample(*shifted(n, p))


@pytest.mark.parametrize("alphas", [0.01, [0.012, 0.01]], ids=["solve", "path"])
@pytest.mark.parametrize("solver", ["CLARABEL", "ECOS", "SCS", "OSQP"])
def test_inside_a_named_solver(solver, alphas, keyboard, monkeypatch):
    if solver not in cp.installed_solvers():
        pytest.skip(f"{solver} is not installed")
    clarabel = solver == "CLARABEL"
    owner = backend if clarabel else SolvingChain
    name = "_by_clarabel" if clarabel else "solve_via_data"
    enter, delays = getattr(owner, name), count(0.01, 0.05)

    def pressing(*arguments, **options):
        if keyboard.armed:
            keyboard.press(next(delays))
        return enter(*arguments, **options)

    monkeypatch.setattr(owner, name, pressing)
    problem = ll.LassoProblem(sample(150, 200), cp.norm_inf)
    job = partial(problem.path if np.ndim(alphas) else problem.solve, alphas, solver)
    # These take the signal themselves, and drop it as they set up or finish.
    presses = 1 if clarabel else 10
    assert any(keyboard.interrupts(job) for _ in range(presses))


def lasso(*terms):
    return lambda data: ll.LassoProblem(data, *terms).path(20)


@cache
def declared(data):
    """Posed once, since CVXPY's own scopes do not survive a signal at every moment."""
    return ll.LassoProblem(data, cp.norm2)


ROUTES = {
    "homotopy": lasso(),
    "groups": lasso(ll.GroupLasso(np.arange(60) // 3)),
    "SLOPE": lasso(ll.SLOPE(np.linspace(2, 1, 60))),
    "fused": lasso(ll.FusedLasso()),
    "concave": lasso(ll.MCP()),
    "simplex": lambda data: ll.DantzigProblem(data).path(20),
    "ROAD": lambda data: ll.RoadProblem(data).path(20),
    "greedy": ll.greedy_search,
    "exact": lambda data: ll.DantzigProblem(data, ridge=1).solve(0.5, exact=True),
    "precise": lambda data: declared(data).solve(0.5, tol=1e-30),
}


@pytest.mark.parametrize("route", ROUTES)
def test_at_any_moment_of_a_route(route, keyboard):
    ROUTES[route](sample(30, 60))  # so that nothing is compiled or imported below
    for delay in np.linspace(0.001, 0.02, 8):

        def job(delay=delay):
            keyboard.press(delay)
            ROUTES[route](sample(30, 60))

        assert keyboard.interrupts(job)
