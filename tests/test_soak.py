"""The soak passes the library, and catches planted false certificates."""

import importlib
from dataclasses import replace
from pathlib import Path

import pytest

import lassolda as ll


@pytest.fixture
def trials(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks" / "soak")
    return importlib.import_module("trials")


def outcomes(trials, kind):
    numbers = [number for number in range(4000) if trials.kind_of(number) == kind]
    return {outcome for number in numbers[:4] for _, outcome, _ in trials.run(number)}


def test_every_kind_passes(trials):
    for kind in trials.KINDS:
        assert outcomes(trials, kind) - {"declined"} == {"right"}, kind


@pytest.mark.parametrize("number", [56589, 68608, 96289])
def test_an_optimum_of_zero_excuses_no_wrong_candidate(trials, number):
    assert {outcome for _, outcome, _ in trials.run(number)} == {"right"}


@pytest.mark.parametrize("kind", ["l1", "norms", "loss"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda proof: replace(proof, gap=proof.gap / 1000),
        lambda proof: replace(proof, lower_bound=proof.lower_bound + 1e-3),
    ],
    ids=["gap", "bound"],
)
def test_a_false_certificate_is_caught(trials, kind, spoil, monkeypatch):
    certify = ll.LassoProblem.certify
    monkeypatch.setattr(ll.LassoProblem, "certify", lambda *a: spoil(certify(*a)))
    assert "false" in outcomes(trials, kind)


def test_an_answer_at_another_alpha_is_caught(trials, monkeypatch):
    solve = ll.LassoProblem.solve

    def astray(problem, alpha, *rest, **options):
        return solve(problem, 1.01 * alpha, *rest, **options)

    monkeypatch.setattr(ll.LassoProblem, "solve", astray)
    assert "false" in outcomes(trials, "l1") & outcomes(trials, "loss")
