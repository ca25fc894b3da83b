"""The Python blocks of the first release's README and manual still run, unedited."""

from pathlib import Path

import pytest
import test_docs

PAGES = sorted(Path(__file__).parent.glob("format-1/manual/*.txt"))


def test_every_block_is_kept():
    assert sum(len(test_docs.examples(page)) for page in PAGES) == 16


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_its_examples_run(page, tmp_path, monkeypatch):
    test_docs.test_examples_run(page, tmp_path, monkeypatch)
