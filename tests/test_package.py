"""The package's shape: what it loads, and which way its imports point."""

import ast
import doctest
import inspect
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import lassolda as ll

PACKAGE = Path(ll.__file__).parent
LAYERS = [
    "_types _errors _limits _display _results _points _parallel",
    "_data",
    "_conic",
    "_penalties",
    "_certificates _solvers _exact",
    "_problems _greedy",
    "_estimators",
    "baselines models theory plot testing _simulate _truth _stability _transformers "
    "_covariates _demo _cli __main__ __init__",
]
LAYER_OF = {name: i for i, names in enumerate(LAYERS) for name in names.split()}


def imports():
    """Pairs of modules, the first of which imports the second anywhere in its text."""
    files = {
        ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts): file
        for file in PACKAGE.rglob("*.py")
    }
    for module, file in files.items():
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                relative = "." * node.level + (node.module or "")
                home = resolve_name(relative, module.rpartition(".")[0])
                for alias in node.names:
                    names = (
                        f"{home}.{alias.name}",
                        f"{home}.{alias.name}.__init__",
                        home,
                    )
                    yield (
                        module,
                        next((n for n in names if n in files), f"{home}.__init__"),
                    )


def loaded_by(code):
    script = f"import sys, lassolda as ll; {code}; print(*sys.modules)"
    return set(
        subprocess.check_output([sys.executable, "-c", script], text=True).split()
    )


def test_imports_point_backwards():
    pairs = {(a.split(".")[1], b.split(".")[1]) for a, b in imports()}
    assert ("_problems", "_solvers") in pairs
    assert not {(a, b) for a, b in pairs if LAYER_OF[a] < LAYER_OF[b]}
    assert not pairs & {("_certificates", "_solvers"), ("_solvers", "_certificates")}


def test_nothing_imports_in_a_circle():
    graph = TopologicalSorter()
    for module, imported in imports():
        graph.add(module, imported)
    order = list(graph.static_order())
    assert order.index("lassolda._data.sample") < order.index(
        "lassolda._problems.lasso"
    )


def test_the_general_certificate_calls_no_solver():
    pairs, reached = set(imports()), {"lassolda._conic.certificate"}
    while more := {b for a, b in pairs if a in reached} - reached:
        reached |= more
    assert "lassolda._conic.form" in reached
    assert not reached & {"lassolda._conic.backend", "lassolda._conic.newton"}


def test_heavy_libraries_load_on_first_use():
    assert "numpy" not in loaded_by("pass")
    loaded = loaded_by("ll.LassoProblem(ll.Sample([[0], [1], [3]], [0, 0, 1])).path()")
    assert "numba" in loaded
    assert not loaded & {"cvxpy", "flint", "matplotlib", "pandas", "sklearn"}


def test_public_names_are_documented():
    manual = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
    for name in ll.__all__:
        assert getattr(ll, name).__doc__, name
        assert f"`{name}" in manual, name
    assert (PACKAGE / "py.typed").exists()


def public(module):
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from public(value)
        else:
            yield pytest.param(value, id=f"{module.__name__}.{name}")


@pytest.mark.parametrize("value", list(public(ll)))
def test_every_public_name_has_an_example_that_runs(value, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    members = [value, *vars(value).values()] if inspect.isclass(value) else [value]
    texts = [each.__doc__ for each in members if ">>>" in (each.__doc__ or "")]
    assert ">>>" in value.__doc__
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for text in texts:
        runner.run(
            doctest.DocTestParser().get_doctest(
                inspect.cleandoc(text), {}, "example", None, 0
            )
        )
    plt.close("all")
    assert not runner.failures
