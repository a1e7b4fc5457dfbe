"""A report says what its numbers say."""

import re

import numpy as np
import pytest
from helpers import QUICK, TABLE, decided, page_of
from report_helpers import first_screen

from fairgenml import audit


@pytest.fixture(scope="module")
def compared():
    """A noisy model, against a better baseline whose cut-off is far too high."""
    s = TABLE[["race", "sex"]].assign(race=TABLE["race"].mask(TABLE.index < 400, "Declined"))
    given = {"cut": 0.5, "baseline_pred": TABLE["score"] > 0.85, "baseline_score": TABLE["score"]}
    return audit(TABLE["y"], None, s, TABLE["old_score"], **given, **QUICK)


def test_accuracy_is_compared_at_the_same_selection_rate(compared):
    selected = TABLE["old_score"] > 0.5
    same = TABLE["score"].rank(ascending=False) <= selected.sum()
    now, before, own = ((each == TABLE["y"]).mean() for each in (selected, same, TABLE["score"] > 0.85))
    assert own < now < before
    assert f"accuracy went from {before:.1%} to {now:.1%} (a change of -" in " ".join(repr(compared).split())
    assert f"from {own:.1%}" not in repr(compared)


def test_every_table_of_gains_adds_up_to_the_findings(compared):
    page, selected = page_of(compared), TABLE["old_score"] > 0.5
    baselines = {
        "at the same selection rate": TABLE["score"].rank(ascending=False) <= selected.sum(),
        "at its own cut-off": TABLE["score"] > 0.85,
    }
    for where, before in baselines.items():
        expected = [(selected & ~before).sum(), (before & ~selected).sum()]
        assert f"{where}, the favourable outcome is gained by {expected[0]:,} and lost by {expected[1]:,}." in page
        tables = re.findall(f"<th>Against the baseline {where}</th>.*?</table>", page.replace(",", ""), re.S)
        sums = [
            np.array(re.findall(r"<td>(\d+)</td><td>(\d+)</td>", each), int).sum(axis=0).tolist() for each in tables
        ]
        assert sums == [expected] * 3


def test_no_banner_says_that_a_gap_closed_where_it_widened():
    before, now = decided(a=(1_000, 600), b=(1_000, 500)), decided(a=(1_000, 500), b=(1_000, 100))
    result = audit(None, now["decision"], now["race"], baseline_pred=before["decision"], **QUICK)
    text = first_screen(result)
    assert "fewer people of every group" in text
    assert "closed" not in " ".join([text, *result.notices])


def test_a_gap_that_only_the_cut_off_closed_is_not_said_to_have_closed():
    given = {"baseline_pred": TABLE["approved"], "baseline_score": TABLE["score"]}
    result = audit(TABLE["y"], None, TABLE["race"], TABLE["score"], cut=0.85, **given, **QUICK)
    assert result.summary.loc["dp", "value"] < result.baseline_summary.loc["dp", "value"]
    assert "closed" not in " ".join([repr(result), *result.notices])
