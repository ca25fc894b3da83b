"""Counts the small faults in the declarations and certificates that the tests notice.

    pip install cosmic-ray
    python benchmarks/mutation.py LOG [--sample N] [--planted] [PYTEST ARGUMENTS]

The mutants are cosmic-ray's, with one replacement for each operator, and a few swaps
of names. They live in the memory of a forked process, so no source file changes. Each
meets the tests that reach its line, quickest first. LOG gets a line of JSON for each,
and a second run tries only those that LOG does not show to be killed.
"""

import argparse
import ast
import gc
import importlib
import json
import math
import os
import random
import re
import signal
import sys
import textwrap
import time
from collections import Counter, defaultdict
from pathlib import Path
from types import CodeType, FunctionType

import pytest
from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.mutating import mutate_code
from cosmic_ray.operators.provider import OperatorProvider

TESTS = ["tests/test_witnesses.py", *map(str, Path("tests").glob("test_proofs_*.py"))]
# A module, and a pattern for the functions in it.
TARGETS = {
    "_conic.certificate": ".*",
    "_conic.program": r"Program\.(violation|dual_residual|dual_terms)",
    "_conic.form": r"Linked\.pullback",
    "_conic.images": ".*",
    "_conic.expressions": r"Evaluation\..*|_power_excess",
    "_problems.lasso": r".*\._(images|declare)",
    "_problems.dantzig": r".*\._(images|declare)|_differences",
    "_problems.road": r".*\._(images|declare)",
    "_certificates.dantzig": ".*",
    "_certificates.road": ".*",
    "_certificates.products": ".*",
    "_certificates.norm": ".*",
    "_certificates.lasso": ".*",
    "_exact.proof": ".*",
    "_exact.bounds": r"Bounds\.(breach|excesses|_open)",
    "_exact.dantzig": r"_Dantzig\.is_optimal",
    "_conic.precise": "certify",
}
OPERATORS = (
    r".*_(Add_Sub|Sub_Add|Mul_Div|Div_Mul|Pow_Mul|FloorDiv_Mul|BitAnd_BitOr|BitOr_BitAnd"
    r"|Eq_NotEq|NotEq_Eq|Lt_LtE|LtE_Lt|Gt_GtE|GtE_Gt|Lt_GtE|LtE_Gt|Gt_LtE|GtE_Lt"
    r"|Is_IsNot|IsNot_Is|Delete_(USub|Not|Invert))|AddNot|Replace(True|False|And|Or)With.*"
    r"|NumberReplacer|ZeroIterationForLoop"
)
SWAPS = {
    r"(np\.)?\babs(?=\()": "",
    r"\bmax(?=(imum)?\()": "min",
    r"\bmin(?=(imum)?\()": "max",
    r"\ball(?=\()": "any",
    r"\bany(?=\()": "all",
    r"\+=": "-=",
    r"-=": "+=",
}
PLANTED = [
    ("_conic.declaration", "listed + self.restrictions", "listed"),
    (
        "_conic.declaration",
        "self.constraints, leaves",
        "self.constraints[: -len(self.restrictions) or None], leaves",
    ),
    ("_problems.dantzig", "number(self.ridge))", "number(0))"),
    ("_exact.proof", 'on all p entries."""', 'on all p entries."""; return True'),
    ("_certificates.dantzig", "dual = scaling * (", "dual = ("),
    ("_problems.declared", "features.path(alphas)", "features.path(3 * alphas)"),
    # The solver alone gets 3α, and Newton's method then hides it.
    (
        "_conic.solve",
        "approximate(program, solver)",
        "approximate(replace(program, c=3 * program.c), solver)",
    ),
    ("_conic.certificate", " and (residual <= allowed).all()", ""),
    ("_conic.certificate", "program.project(witness.z)", "witness.z"),
]


def path_of(module):
    return importlib.import_module(f"lassolda.{module}").__file__


def functions(tree, prefix=""):
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            yield from functions(node, f"{node.name}.")
        elif isinstance(node, ast.FunctionDef):
            yield prefix + node.name, node.body[bool(ast.get_docstring(node)) :]


def variants(code):
    nodes, provider = list(ast_nodes(get_ast(code))), OperatorProvider()
    for name in filter(re.compile(OPERATORS).fullmatch, provider):
        operator = provider[name]()
        count = sum(len(list(operator.mutation_positions(node))) for node in nodes)
        yield from (mutate_code(code, operator, i) for i in range(count))
    for pattern, new in SWAPS.items():
        for found in re.finditer(pattern, code):
            yield code[: found.start()] + new + code[found.end() :]


def mutants(module):
    """The module's source, with one fault at a time."""
    source = Path(path_of(module)).read_text()
    lines = source.splitlines(keepends=True)
    for name, body in functions(ast.parse(source)):
        if body and re.fullmatch(TARGETS[module], name):
            first, last = body[0].lineno - 1, body[-1].end_lineno
            for code in variants(textwrap.dedent("".join(lines[first:last]))):
                code = textwrap.indent(code, " " * body[0].col_offset)
                yield "".join([*lines[:first], code, *lines[last:]])


def describe(module, source):
    """The number of the line that differs, and what it was and has become."""
    old = Path(path_of(module)).read_text().splitlines()
    pairs = enumerate(zip(old, source.splitlines(), strict=False), 1)
    return next((i, a.strip(), b.strip()) for i, (a, b) in pairs if a != b)


def install(source, live):
    """Give the functions that are loaded the code of another source."""
    module = compile(source, live[0].__code__.co_filename, "exec")
    codes = [module]
    for code in codes:
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]
    by_place = {(code.co_qualname, code.co_firstlineno): code for code in codes}
    for function in live:
        place = function.__code__.co_qualname, function.__code__.co_firstlineno
        function.__code__ = by_place.get(place, function.__code__)


class Runner:
    """A pytest plugin that runs the tests once as they are, and then on each mutant."""

    def __init__(self, options):
        self.options, self.reached, self.seconds = options, defaultdict(set), {}
        self.failed = False

    def pytest_runtest_makereport(self, call):
        if call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception):
            self.failed = True
        if self.failed and os.getpid() != self.parent:
            os._exit(1)

    def pytest_runtestloop(self, session):
        self.parent, options = os.getpid(), self.options
        if options.planted:
            made = [
                (module, Path(path_of(module)).read_text().replace(old, new))
                for module, old, new in PLANTED
            ]
        else:
            made = [(module, each) for module in TARGETS for each in mutants(module)]
        paths = {path_of(module) for module, _ in made}
        for item in session.items:
            self.measure(item, paths)
        assert not self.failed, "The tests fail with no mutant."
        print(f"\n{len(made)} mutants. Set up in {time.process_time():.0f} s.")
        live = defaultdict(list)
        for each in gc.get_objects():
            if type(each) is FunctionType:
                live[each.__code__.co_filename].append(each)
        gc.freeze()
        options.log.touch()
        rows = map(json.loads, options.log.read_text().splitlines())
        dead = {
            (row["module"], row["old"], row["new"]) for row in rows if row["killed"]
        }
        random.Random(0).shuffle(made)
        counts, killers = Counter(), set()
        for module, source in made[: options.sample]:
            line, old, new = describe(module, source)
            killed = (module, old, new) in dead
            if not killed:
                path = path_of(module)
                tests = self.tests_of(path, line)
                killed = self.kills(tests, source, live[path], options.seconds)
                killers.add(killed)
                row = {"module": module, "line": line, "old": old, "new": new}
                with options.log.open("a") as log:
                    print(json.dumps(row | {"killed": killed}), file=log)
            counts.update({(module, "run"): 1, (module, "killed"): bool(killed)})
        again = [item for item in session.items if item.name in killers]
        assert not self.kills(again, None, [], math.inf), (
            "A test fails on a second run."
        )
        for module in dict.fromkeys(module for module, _ in sorted(counts)):
            print(f"{module}: {counts[module, 'killed']} of {counts[module, 'run']}")
        return True

    def measure(self, item, paths):
        """Note the lines that a test reaches, and its time."""

        def trace(frame, event, _):
            if frame.f_code.co_filename not in paths:
                return None
            self.reached[frame.f_code.co_filename, frame.f_lineno].add(item)
            return trace

        start = time.process_time()
        sys.settrace(trace)
        item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        sys.settrace(None)
        self.seconds[item] = time.process_time() - start

    def tests_of(self, path, line):
        # Python reports no event for a line that only continues a statement.
        tests = self.reached[path, line] or self.reached[path, line - 1]
        return sorted(tests, key=self.seconds.get)

    def kills(self, tests, source, live, seconds):
        """The test that fails or hangs, if there is one."""
        reader, writer = os.pipe()
        if not (child := os.fork()):
            try:
                os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
                if source:
                    install(source, live)
                for item in tests:
                    os.write(writer, f"\n{item.name}".encode())
                    signal.setitimer(signal.ITIMER_PROF, 1 + 5 * self.seconds[item])
                    item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
                    if time.process_time() > seconds:
                        break
                os._exit(0)
            finally:
                os._exit(2)
        os.close(writer)
        with os.fdopen(reader) as pipe:
            last = pipe.read().rpartition("\n")[2]
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status != 2, "A mutant could not be installed."
        return status and (last if status == 1 else f"{last} (stopped)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("log", type=Path)
    parser.add_argument("--sample", type=int, help="try only so many, at random")
    parser.add_argument("--planted", action="store_true", help="try nine larger faults")
    parser.add_argument("--seconds", type=float, default=60, help="for each mutant")
    options, rest = parser.parse_known_args()
    sys.exit(pytest.main(["-q", "-s", *(rest or TESTS)], [Runner(options)]))
