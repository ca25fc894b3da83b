"""Each convex entry of the gallery has every digit, and no wrong point passes."""

import numpy as np
import pytest
from catalogue import solved
from test_docs import ROOT, examples

BLOCKS = examples(ROOT / "docs" / "gallery.md")
CONVEX = (
    "square_root huber latent_groups k_support adaptive group_dantzig shrunken catch"
)


@pytest.fixture(scope="module")
def gallery():
    names = {}
    for block in BLOCKS:
        exec(block, names)
    return names


def test_each_entry_is_short():
    assert len(BLOCKS) == 10
    assert max(len(block.splitlines()) for block in BLOCKS) <= 10


@pytest.mark.parametrize("name", CONVEX.split())
def test_an_entry_is_solved_and_certified(gallery, name):
    problem = gallery[name]
    path = problem.path(6)
    assert max(certificate.gap for certificate in path.certificates) <= 1e-12
    assert path.sizes[0] == 0 < path.sizes[1] < 120
    alpha, coef, least = path.alphas[1], path.coef(1), path.objectives[1]
    assert not coef[abs(coef) < 1e-9].any()
    assert solved(problem.to_cvxpy(alpha)[0]) == pytest.approx(least, rel=1e-6)

    noise = np.random.default_rng(0).standard_normal(120)
    null = problem.objective(0 * coef, 0)
    for wrong in 1.001 * coef, 0.999 * coef, coef + 1e-4 * noise, coef + 1e6 * noise:
        found, objective = (
            problem.certify(wrong, alpha),
            problem.objective(wrong, alpha),
        )
        true = abs(objective - least) / (null or max(objective, least))
        assert not found.ok
        assert found.gap >= true * (1 - 1e-6)


def test_alpha_max_of_the_norms_with_variables_of_their_own(gallery):
    gradient = gallery["data"].correlations[:, 0]
    top_five = np.linalg.norm(np.sort(abs(gradient))[-5:])
    best_window = np.linalg.norm(gradient[gallery["windows"]], axis=1).max()
    assert gallery["k_support"].alpha_max == pytest.approx(top_five, rel=1e-9)
    assert gallery["latent_groups"].alpha_max == pytest.approx(best_window, rel=1e-9)
