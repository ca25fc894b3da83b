"""The scan of all columns drops no row that may exceed its bound."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from synthetic import shifted

import lassolda as ll
from lassolda._certificates import products

WIDE, M = ll.Sample(*shifted(6, 200)), 17
LEVELS = np.geomspace(0.9, 0.5, M)
START, TURN = np.random.default_rng(0).standard_normal((2, 1, 6, 1))


def check_notable(vectors, levels=LEVELS, offset=None, sides=None, close=40):
    """Some rows lie just to either side of their bounds, and the rest far within."""
    expected = WIDE.design.toarray().T @ vectors
    expected -= 0 if offset is None else offset[:, None]
    sizes = np.linalg.norm(expected, axis=2)
    if sides:
        sizes *= np.where(expected[..., 0] < 0, *sides)
    weights = (sizes[levels > 0] / levels[levels > 0, None]).max(axis=0)
    weights *= np.append(np.resize([1 - 1e-13, 1 + 1e-9], close), [1e4] * (200 - close))
    above = (sizes > np.outer(levels, weights)).any(axis=0)
    above[[41, 77]] = True
    rows, found = products.notable_products(
        WIDE.design, WIDE.deviations, vectors, levels, weights, [41, 77], offset, sides
    )
    assert rows.tolist() == np.flatnonzero(above).tolist()
    assert_allclose(found, expected[:, rows])


@pytest.mark.parametrize("place", [0, 3, 7, 11, 15, 16])
@pytest.mark.parametrize("close", [40, 180])
def test_a_row_is_notable_if_any_one_point_makes_it_so(place, close):
    lengths = LEVELS * np.linspace(1, 0.1, M)
    lengths[place] = 1.1 * LEVELS[place]
    check_notable(START * lengths[:, None, None], close=close)


def test_notable_rows_with_sides_pairs_or_a_level_of_zero():
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((M, 6, 2))
    check_notable(vectors)
    check_notable(vectors[..., :1] / 9, sides=tuple(rng.random((2, 200)) < 0.5))
    check_notable(vectors, levels=np.append(LEVELS[1:], 0))


@pytest.mark.parametrize("order", [range(M), [0, 1, 2, 16, *range(3, 16)]])
def test_an_offset_may_put_a_rows_peak_anywhere(order):
    levels = LEVELS[list(order)]
    t, slopes = levels[:, None, None], WIDE.design.tdot(TURN[0, :, 0])
    check_notable(START * t, levels, slopes)
    check_notable((START * 9 + TURN * t) * t, levels, -slopes * LEVELS[3] ** 2)
    check_notable(0 * START * t, levels, slopes)


def test_a_straight_path_is_multiplied_by_all_columns_only_at_its_anchors(monkeypatch):
    kind, counts = type(WIDE.design), []

    def counting(self, u, indices, plain=kind.tdot_blocks):
        counts.append(u.shape[1] * (200 if indices is None else len(indices)))
        return plain(self, u, indices)

    monkeypatch.setattr(kind, "tdot_blocks", counting)
    check_notable(START + TURN * LEVELS[:, None, None])
    assert sum(counts) <= 4 * 200 + M * 22
