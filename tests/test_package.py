"""The package's shape: what it loads, and which way its imports point."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import lassolda as ll

PACKAGE = Path(ll.__file__).parent
LAYERS = [
    "_types _errors _limits _display _results _points _backend",
    "_data",
    "_penalties",
    "_certificates _solvers _exact",
    "_problems _greedy",
    "_estimators",
    "models theory _simulate plot testing _demo _cli __main__ __init__",
]
LAYER_OF = {name: i for i, names in enumerate(LAYERS) for name in names.split()}


def imports():
    """Pairs of top-level modules, the first of which imports the second."""
    for file in PACKAGE.rglob("*.py"):
        parts = file.relative_to(PACKAGE.parent).with_suffix("").parts
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                name = "." * node.level + (node.module or node.names[0].name)
                yield parts[1], resolve_name(name, ".".join(parts[:-1])).split(".")[1]


def loaded_by(code):
    script = f"import sys, lassolda as ll; {code}; print(*sys.modules)"
    return set(
        subprocess.check_output([sys.executable, "-c", script], text=True).split()
    )


def test_imports_point_backwards():
    pairs = set(imports())
    assert ("_problems", "_solvers") in pairs
    assert not {(a, b) for a, b in pairs if LAYER_OF[a] < LAYER_OF[b]}
    assert not pairs & {("_certificates", "_solvers"), ("_solvers", "_certificates")}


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
