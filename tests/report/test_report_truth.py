"""A report says what its numbers say, tells of no single person, and can be drawn from any release's JSON."""

import copy
import json
import re

import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, applications, borrowers, decided, quick, run
from test_opening import first_screen

from fairgenml import InputError, audit, report
from fairgenml.report._opening import opening
from fairgenml.report._page import render_report
from fairgenml.report._stored import read_audit
from fairgenml.report._terminal import as_text

TABLE = applications()
QUICK = {"favourable_label": 1, "n_resamples": 19}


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
    page, selected = compared.to_html(), TABLE["old_score"] > 0.5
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
    text = first_screen(audit(None, now["decision"], now["race"], baseline_pred=before["decision"], **QUICK))
    assert "fewer people of every group" in text
    assert "closed" not in text


def test_a_gap_that_only_the_cut_off_closed_is_not_said_to_have_closed():
    given = {"baseline_pred": TABLE["approved"], "baseline_score": TABLE["score"]}
    result = audit(TABLE["y"], None, TABLE["race"], TABLE["score"], cut=0.85, **given, **QUICK)
    assert result.summary.loc["dp", "value"] < result.baseline_summary.loc["dp", "value"]
    assert "closed" not in repr(result)


def test_the_chart_and_the_terminal_leave_out_small_groups_before_large_ones():
    sizes = {f"small{place}": (138, 30 + place) for place in range(14)}
    table = decided(top=(3_000, 1_500), large=(4_017, 1_500), **sizes)
    result = audit(None, table["decision"], table["race"], **QUICK)
    first = opening(result.to_dict())
    drawn = [row["group"] for row in first.chart["race"]]
    assert (drawn[0], *drawn[-2:]) == ("small0", "large", "top")
    assert f"{16 - len(drawn)} more groups" in " ".join(first.notes)
    assert re.search(r"large +4,017", repr(result))


def with_three(rows=600):
    return TABLE[:rows].assign(race=TABLE["race"].mask(TABLE.index < 3, "Three"))


def rows_in(part):
    if isinstance(part, dict):
        yield part
    for each in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
        yield from rows_in(each)


@pytest.mark.parametrize("min_group_size", [0, 30])
def test_a_group_of_three_has_only_its_size(min_group_size):
    table = with_three()
    given = {"baseline_pred": table["old"], "baseline_score": table["old_score"], "period": table["quarter"]}
    given |= {"min_group_size": min_group_size, "constraints": {"dp": 0.1}}
    result = audit(table["y"], table["approved"], table["race"], table["score"], **given, **QUICK)
    numbers = json.loads(result.to_json())
    rows = [row for row in rows_in(numbers) if row.get("group") == "Three"]
    assert len(rows) >= 4
    said = {name for row in rows for name, value in row.items() if value is not None and value is not False}
    assert said <= {"period", "attribute", "group", "rows", "in_dp"}
    assert "Three" not in numbers["roc"]["race"]["tpr"]
    assert re.search(r"Three +3 +too small\n", repr(result))
    page = result.to_html()
    assert "Three (3)" in page
    assert "<th>Three" not in page
    assert result.by_group.loc[("race", "Three"), "favoured"] == table["approved"][:3].sum()


def test_only_the_tables_that_the_law_demands_give_more(tmp_path):
    with_three().to_csv(tmp_path / "t.csv", index=False)
    flags = "--preset nyc-144 --prediction approved --sensitive sex --sensitive race --resamples 19 --out"
    assert run("audit", tmp_path / "t.csv", flags, tmp_path) == 0
    assert (
        pd.read_csv(tmp_path / "nyc-144-race.csv", index_col=0).loc["Three", "Selected"] == TABLE["approved"][:3].sum()
    )
    stored = json.loads((tmp_path / "summary.json").read_text())
    assert {row["favoured"] for row in stored["by_group"] if "Three" in row["group"]} == {None}


def test_a_models_audit_holds_no_value_of_a_few_people():
    (X, y, s), (new, truth, groups) = borrowers(600), borrowers(600, 1)
    groups.loc[:3, "race"] = "Solitary", "Solitary", "ask applicant7", "declined 5550123"
    result = (
        quick(max_evaluations=1, cv=2, constraints={"dp": 0.5}).fit(X, y, s).audit(new, truth, groups, n_resamples=19)
    )
    assert not re.search("Solitary|applicant7|5550123", result.to_json() + repr(result))
    assert sorted(result.by_group.loc["race", "rows"])[:2] == [1, 2]


@pytest.mark.parametrize("name", ["format1.audit.json", "format1-0.2.audit.json"])
def test_an_audit_of_an_earlier_release_opens_whole(name):
    """Never write these fixtures again: they stand for the files that users have."""
    stored = json.loads((FIXTURES / name).read_text(encoding="utf-8"))
    untouched, numbers = copy.deepcopy(stored), read_audit(stored)
    assert stored == untouched
    assert numbers.keys() == audit(None, TABLE["approved"], TABLE["sex"], **QUICK).to_dict().keys()
    assert all(old.items() <= new.items() for old, new in zip(stored["by_group"], numbers["by_group"], strict=True))
    assert f"{stored['by_group'][0]['selection_rate']:.1%}" in as_text(numbers)
    assert "The winning pipeline" in render_report(numbers)
    assert report.plot_impact_ratios(stored).axes[0].get_yticklabels()[0].get_text() == stored["attributes"][0]
    labels = report.plot_gaps(stored).axes[0].get_legend_handles_labels()[1]
    assert any("same selection rate" in label for label in labels) == ("matched" in stored["baseline"])


@pytest.mark.parametrize(
    ("stored", "message"), [({"format": 99, "by_group": []}, "later release"), ({}, "not an audit")]
)
def test_other_json_is_refused(stored, message):
    with pytest.raises(InputError, match=message):
        report.plot_gaps(stored)
