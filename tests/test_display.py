import re
from html import unescape

import numpy as np

from lassolda._display import Displayed, coef_table


class Shown(Displayed):
    def __init__(self, table):
        self.table = table

    def _headline(self):
        return "a < b"

    def _table(self):
        return self.table


def test_numbers_align_on_the_point_and_text_on_the_left():
    shown = Shown(
        [
            ["name", "value", "mixed"],
            ["<b>", "-12.5", "1"],
            ["longer", "0.125", "two"],
            ["$c$", "3", "3"],
            ["d", "–", ""],
        ]
    )
    assert repr(shown).splitlines() == [
        "a < b",
        "  name      value  mixed",
        "  <b>     -12.5    1",
        "  longer    0.125  two",
        "  $c$       3      3",
        "  d             –",
    ]
    cells = re.findall(r"<td[^>]*>([^<]*)</td>", shown._repr_html_())
    assert list(map(unescape, cells[:5])) == ["<b>", "-12.5", "1", "longer", "  0.125"]
    assert "a &lt; b" in shown._repr_html_()


def test_several_classes_get_a_labelled_column_for_each_contrast():
    coef = np.array([[0.5, -0.25], [0, 0], [-10, 2]])
    table = coef_table(coef, np.array([0, 2]), None, np.array(["ALL", "AML", "CML"]))
    assert repr(Shown(table)).splitlines()[1:] == [
        "  feature  AML vs ALL  CML vs earlier",
        "  x2            -10              2",
        "  x0              0.5           -0.25",
    ]


def test_a_long_table_is_cut_and_an_empty_one_left_out():
    coef = np.arange(13.0)
    lines = repr(Shown(coef_table(coef, np.arange(1, 13), None, None))).splitlines()
    assert [line.split() for line in lines[-2:]] == [["x3", "3"], ["…", "2", "more"]]
    assert repr(Shown(coef_table(coef, np.arange(0), None, None))) == "a < b"
