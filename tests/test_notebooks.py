"""The notebooks run at a reduced size, and are saved with clean outputs."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"
REDUCED = {
    "genes": "patients, genes, pairs = 120, 200, 4",
    "new_penalty": "p, replicates, alphas = 20, 2, 2",
    "test_your_solver": "widest = 60",
    "theorems": "replicates, sizes = 2, [60, 80, 100]",
    "tour": "splits = 1",
}


@pytest.fixture(autouse=True)
def figures_are_shown(monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)


def read(name):
    return nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def run(name, folder):
    notebook = read(name)
    (parameters,) = (
        c for c in notebook.cells if "parameters" in c.metadata.get("tags", [])
    )
    parameters.source = REDUCED[name]
    NotebookClient(notebook, timeout=600).execute(cwd=folder)
    return outputs(notebook)


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.ipynb")))
def test_runs_without_data_and_gives_what_was_saved(name, tmp_path, monkeypatch):
    monkeypatch.delenv("LASSOLDA_DATA", raising=False)

    def kinds(found):
        return [sorted(output.data) for output in found if "data" in output]

    assert kinds(run(name, tmp_path)) == kinds(outputs(read(name)))


def test_the_tour_runs_on_prostate(data_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("LASSOLDA_DATA", str(data_folder.resolve()))
    assert "6033 features" in str(run("tour", tmp_path))


@pytest.mark.parametrize("name", REDUCED)
def test_saved_outputs_hold_no_warning_or_path(name):
    notebook = read(name)
    counts = [c.execution_count for c in notebook.cells if c.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    for output in outputs(notebook):
        assert output.get("name") != "stderr"
        text = output.get("text") or output.data["text/plain"]
        assert not re.search(r"(?<![\w)])/\w+/\w", text)
