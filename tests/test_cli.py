import copy
import json
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from fractions import Fraction
from io import BytesIO, TextIOWrapper
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lassolda as ll
from lassolda._cli import main
from lassolda.testing import export_cases, reference_cases
from lassolda.testing._exchange import _read_cases

# Written by version 1 of the format. Never regenerate it: it must keep opening.
STORED = Path(__file__).parent / "format-1"
ANSWERS = json.loads((STORED / "answers.json").read_bytes())
FEW = reference_cases("greedy")[:2]


def run(*arguments):
    """The exit status and all that was printed, on a console that knows only ASCII."""
    console = TextIOWrapper(BytesIO(), encoding="ascii", write_through=True)
    with redirect_stdout(console), redirect_stderr(console):
        status = main(list(map(str, arguments)))
    return status, console.buffer.getvalue().decode()


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    """Grades a document, or raw bytes, against the stored cases."""
    path = tmp_path_factory.mktemp("answers") / "mine.json"

    def check(content, *options, folder=STORED):
        raw = content if isinstance(content, bytes) else json.dumps(content).encode()
        path.write_bytes(raw)
        return run("check", folder, path, *options)

    return check


def named(name, problem, **options):
    return [case for case in reference_cases(problem, **options) if case.name == name]


def answering(changes):
    return {**ANSWERS, "answers": {**ANSWERS["answers"], **changes}}


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "lassolda", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(name in done.stdout for name in ["demo", "export", "check"])
    assert "argparse" in done.stderr
    assert "numpy" not in done.stderr


def test_the_exported_answers_are_exact_rounded_and_pass(tmp_path, check):
    folder = tmp_path / "new" / "cases"
    assert run("export", folder)[0] == 0
    assert os.listdir(folder) == ["cases.json"]
    document = json.loads((folder / "cases.json").read_bytes())
    answers = {}
    for entry, case in zip(document["cases"], reference_cases(), strict=True):
        assert np.array_equal(document["datasets"][entry["dataset"]]["X"], case.X)
        if entry["coef"] is not None:
            exact = list(map(Fraction, entry["exact_coef"]))
            assert exact == case.reference.exact_coef.tolist()
            assert entry["coef"] == list(map(float, exact))
        answers[entry["name"]] = entry.get("order", entry["coef"])
    status, printed = check({**ANSWERS, "answers": answers}, folder=folder)
    assert status == 0
    assert f"passed all {len(answers)}" in printed


def test_version_2_keeps_every_value_of_version_1(tmp_path):
    stored = json.loads((STORED / "cases.json").read_bytes())
    path = export_cases(tmp_path, _read_cases(STORED / "cases.json").values())
    written = json.loads(path.read_bytes())
    assert written["datasets"] == stored["datasets"]
    for new, old in zip(written["cases"], stored["cases"], strict=True):
        assert new.items() >= old.items()


def test_a_path_is_exported_with_its_penalty_and_graded(tmp_path, check):
    assert run("export", tmp_path, "--problem", "group", "--path")[0] == 0
    entries = json.loads((tmp_path / "cases.json").read_bytes())["cases"]
    answers = {e["name"]: [point["coef"] for point in e["optima"]] for e in entries}
    entry = next(e for e in entries if e["dataset"] == "duplicates")
    assert entry["penalty"] == {
        "name": "GroupLasso",
        "groups": [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2],
        "l1_ratio": 0,
        "weights": [2, 2, 2],
    }
    answers["group-path/plain"][5][0] += 0.01
    document = {**ANSWERS, "version": 2, "answers": answers}
    status, printed = check(document, folder=tmp_path)
    assert status == 1
    assert f"FAILED 1 of {len(entries)}" in printed
    assert "first at alphas[5]" in printed


def test_parameters_and_classes_survive_the_file(tmp_path):
    def pose(data):
        return ll.LassoProblem(data, ll.ElasticNet(0.75, [0, np.inf, 2, 1, 1]))

    (case,) = named("declared/plain", pose, n_classes=3)
    text = export_cases(tmp_path, [case]).read_text()
    assert json.loads(text)["cases"][0]["penalty"]["weights"][:2] == [0, "Infinity"]
    assert np.shape(json.loads(text)["datasets"]["plain"]["Y"]) == (40, 2)
    (read,) = _read_cases(tmp_path / "cases.json").values()
    assert read.check(case.reference.coef, tol=1e-12, coef_tol=1e-6)


@pytest.mark.parametrize(
    "pose",
    [
        lambda data: ll.LassoProblem(data, lambda b: cp.norm1(b)),
        lambda data: ll.LassoProblem(data, constraints=lambda b: [b >= 0]),
        lambda data: ll.LassoProblem(data.standardized()),
        lambda data: ll.LassoProblem(data, ll.SCAD()),
    ],
)
def test_what_a_file_cannot_hold_is_refused(tmp_path, pose):
    with pytest.raises(ValueError, match="cannot be written to a file"):
        export_cases(tmp_path, named("declared/plain", pose))
    assert os.listdir(tmp_path) == []


def test_cases_that_would_overwrite_each_other_are_refused(tmp_path):
    narrow = named("group/plain", "group", n_features=5)
    for cases in (2 * narrow, narrow + named("lasso/plain", "lasso")):
        with pytest.raises(ValueError, match="shares its name"):
            export_cases(tmp_path, cases)


def test_the_case_file_may_be_named_in_place_of_its_folder():
    assert run("check", STORED / "cases.json", STORED / "answers.json")[0] == 0


def test_an_unknown_problem_is_refused(tmp_path):
    status, printed = run("export", tmp_path, "--problem", "groups")
    assert status == 2
    assert "'group'" in printed


def test_export_keeps_other_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    path = export_cases(tmp_path, FEW)
    assert export_cases(tmp_path, FEW) == path
    path.write_text("mine too")
    with pytest.raises(FileExistsError, match="another folder"):
        export_cases(tmp_path, FEW)
    assert {file.read_text() for file in tmp_path.iterdir()} == {"mine", "mine too"}
    status, printed = run("export", path)
    assert (status, path.read_text()) == (2, "mine too")
    assert "cases.json" in printed


@pytest.mark.parametrize("fault", [OSError("No space left"), KeyboardInterrupt()])
def test_an_export_cut_short_leaves_nothing(tmp_path, monkeypatch, fault):
    def fail(_):
        raise fault

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(fault)):
        export_cases(tmp_path, FEW)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(("version", "count"), [(1, 7), (2, 4)])
def test_files_of_every_version_still_open(version, count):
    folder = STORED.with_name(f"format-{version}")
    status, printed = run("check", folder, folder / "answers.json")
    assert status == 0
    assert f"passed all {count}" in printed


@pytest.mark.parametrize(
    ("name", "answer", "detail"),
    [
        ("lasso/by-hand", [0.4659, 0.015, 0], "coefficient 1 is off"),
        ("lasso/by-hand", [1, 2], "shape (2,), not (3,)"),
        ("lasso/by-hand", [1, None, 2], "NaN"),
        ("lasso/by-hand", [1, "NA", 2], "not an array of real numbers"),
        ("lasso/by-hand", None, "gave no answer"),
        ("dantzig/separating/infeasible", [0] * 7, "none are feasible"),
        ("greedy/by-hand", [0, 1, 2], "step 2 took column 1, not 2"),
        ("greedy/by-hand", [0, 2], "took 2 features"),
    ],
)
def test_a_wrong_answer_fails_alone(check, name, answer, detail):
    status, printed = check(answering({name: answer}))
    assert status == 1
    assert "FAILED 1 of 7" in printed
    assert detail in printed


def test_a_case_may_not_be_left_out_but_a_problem_may(check):
    answers = dict(ANSWERS["answers"])
    del answers["dantzig/separating/infeasible"]
    status, printed = check({**ANSWERS, "answers": answers})
    assert status == 1
    assert "is missing from the answers" in printed
    del answers["dantzig/by-hand"]
    assert check({**ANSWERS, "answers": answers})[0] == 0


def test_tolerances_can_be_moved(check):
    rough = answering({"lasso/by-hand": [0.467, 0.014, 1e-9]})
    loose = ["--tol", "1e-4", "--coef-tol", "1e-2"]
    assert check(rough, *loose)[0] == 0
    for options in [loose[:2], loose[2:], [*loose, "--strict-support"]]:
        assert check(rough, *options)[0] == 1
    assert check(rough, "--tol", "nan")[0] == 2


def test_answers_as_other_languages_write_them(check):
    column = [[entry] for entry in ANSWERS["answers"]["lasso/by-hand"]]
    changes = {
        "lasso/by-hand": column,
        "greedy/by-hand": [0.0, 2.0, 1.0],
        "greedy/separating": 6,
        "dantzig/separating/infeasible": {},
    }
    document = {**answering(changes), "format": ["lassolda-answers"], "version": [1]}
    for encoding in ["utf-8", "utf-8-sig", "utf-16"]:
        assert check(json.dumps(document).encode(encoding))[0] == 0
    as_text = json.loads(json.dumps(ANSWERS), parse_float=str, parse_int=str)
    assert check(as_text)[0] == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not valid JSON"),
        (b'{"format":\n x}', "line 2 column 2"),
        (b'{"solver": "\xe9"}', "can't decode"),
        (b"[" * 100_000, "not valid JSON"),
        (b'{"answers": {"a": 1, "a": 2}}', "'a' appears 2 times"),
        ([1, 2], '"format": "lassolda-answers"'),
        ((STORED / "cases.json").read_bytes(), '"format": "lassolda-answers"'),
        ({**ANSWERS, "version": 3}, "has version 3, but this lassolda reads versions"),
        ({**ANSWERS, "version": None}, "has no version"),
        ({**ANSWERS, "answers": {}}, 'needs "answers"'),
        ({**ANSWERS, "answers": [[1]]}, 'needs "answers"'),
        (answering({"lasso.by.hand": []}), "Did you mean 'lasso/by-hand'?"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_file_is_named_with_its_fault(check, content, message):
    status, printed = check(content)
    assert status == 2
    assert "mine.json" in printed
    assert message in printed


def test_missing_files_are_named(tmp_path):
    for arguments, name in [
        ((tmp_path, STORED / "answers.json"), "cases.json"),
        ((STORED, tmp_path / "none.json"), "none.json"),
    ]:
        status, printed = run("check", *arguments)
        assert status == 2
        assert name in printed


values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.just(10**400)
    | st.floats()
    | st.text(st.characters(), max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner)
    ),
    max_leaves=6,
)


@st.composite
def damaged(draw, document):
    """The document's bytes with a few edits to its values, or one to its text."""
    document = copy.deepcopy(document)
    if draw(st.booleans()):
        raw = json.dumps(document).encode()
        start = draw(st.integers(0, len(raw)))
        end = start + draw(st.sampled_from([0, 1, 5, len(raw)]))
        return raw[:start] + draw(st.binary(max_size=3)) + raw[end:]
    for _ in range(draw(st.integers(1, 3))):
        node = document
        while node:
            keys = list(node if isinstance(node, dict) else range(len(node)))
            key = draw(st.sampled_from(keys))
            if isinstance(node[key], dict | list) and draw(st.integers(0, 3)):
                node = node[key]
                continue
            node[key] = draw(values)
            if not draw(st.integers(0, 4)):
                del node[key]
            break
    return json.dumps(document).encode()


@given(damaged(ANSWERS))
def test_damaged_answers_get_a_verdict_or_a_message(check, content):
    status, printed = check(content)
    assert ["passed all", "FAILED", "lassolda: "][status] in printed
    assert "mine.json" in printed


@given(content=damaged(json.loads((STORED / "cases.json").read_bytes())))
def test_damaged_cases_are_refused(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "cases.json"
    path.write_bytes(content)
    status, printed = run("check", path.parent, STORED / "answers.json")
    if status == 2:
        assert "cases.json" in printed
    else:
        assert json.loads(content) == json.loads((STORED / "cases.json").read_bytes())
