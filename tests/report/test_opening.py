"""The report's first screen."""

import json
import re

import numpy as np
import pytest
from helpers import QUICK, applications, decided, from_counts, in_chromium
from report_helpers import crowded, first_screen, first_screen_of, plots_in, usual, whole_page

from fairgenml import audit
from fairgenml.report._opening import opening

MEASURE = """<script>onload = () => {
  const words = document.body.innerText.trim().split(/\\s+/).length;
  const bottom = document.querySelector(".first-screen").getBoundingClientRect().bottom;
  document.querySelectorAll("details").forEach(each => each.open = true);
  const page = document.documentElement, tables = [...document.querySelectorAll("table")];
  const right = Math.max(page.scrollWidth, ...tables.map(each => each.getBoundingClientRect().right));
  const beyond = right - page.clientWidth;
  document.title = JSON.stringify({words, bottom, beyond});
}</script>"""


def test_it_opens_with_the_verdict_and_each_attribute_before_the_intersections():
    result = usual()
    text, ratios = first_screen(result), result.by_attribute.xs("dp_ratio", level="metric")["value"]
    parts = ["The bound is not met", f"Not met Lowest ratio by race, at least 0.9: {ratios['race']:.3f}"]
    parts += [
        f"Lowest ratio: race {ratios['race']:.2f}",
        "Black against White",
        f"Lowest ratio: sex {ratios['sex']:.2f}",
        "Intersections, against the highest:",
    ]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)
    assert "·" not in text


@pytest.mark.slow
@pytest.mark.parametrize("make", [usual, crowded])
def test_in_a_browser_it_is_one_screen_and_150_words_and_no_table_leaves_the_page(make, tmp_path):
    result, page = make(), whole_page(make)
    assert first_screen_of(page) == first_screen(result)
    shown = in_chromium(page + MEASURE, tmp_path, "--dump-dom", "--window-size=1024,768")
    measured = json.loads(re.search("<title>(.*?)</title>", shown)[1])
    assert measured["words"] <= 150
    assert (
        len(first_screen(result).split())
        + sum(len(each.text.split()) for each in plots_in(page)[0].iterfind(".//{*}text"))
        <= 150
    )
    assert measured["bottom"] <= 650
    assert measured["beyond"] <= 0


@pytest.mark.slow
def test_what_has_no_room_is_counted_and_the_worst_is_kept():
    result = crowded()
    text, broken = first_screen(result), sum(not check["met"] for check in result.to_dict()["bounds"])
    assert f"{broken} of 10 bounds are not met Not met" in text
    assert re.search(r"\d more warning, \d more bounds", text)
    assert max(map(len, repr(result).splitlines())) <= 100


def test_the_large_figure_credits_only_a_change_at_the_same_selection_rate():
    table = applications(20_000)
    given = {
        "s": table["race"],
        "cut": 0.45,
        "baseline_pred": table["score"] > 0.7,
        "baseline_score": table["score"],
        **QUICK,
    }
    assert "Same as the baseline" in first_screen(audit(y_score=table["score"], **given))
    lifted = table["score"] + 0.05 * (table["race"] == "Black")
    before = audit(y_score=lifted, **given).matched_summary.loc["dp_ratio", "value"]
    assert f"Up from {before:.2f}" in first_screen(audit(y_score=lifted, **given))
    assert "No change is credited" in first_screen(audit(y_score=lifted, **given | {"baseline_score": None}))


def test_the_accuracy_that_the_selection_rate_costs_is_shown():
    table = applications()
    given = {"cut": 0.1, "baseline_pred": table["approved"], "baseline_score": table["score"], **QUICK}
    result = audit(table["y"], None, table["race"], table["score"], **given)
    assert f"{(table['y'] == table['approved']).mean():.1%} at its own cut-off" in first_screen(result)


def test_it_says_when_only_the_reference_keeps_a_ratio_up_and_when_most_people_are_unknown():
    _, approved, s = from_counts(a=(41, 100), b=(60, 100), c=(5, 10))
    result = audit(None, approved, s, reference="a", unknown="c", sample_weight=np.where(s == "c", 80, 1), **QUICK)
    assert "b against a Against the highest: 0.68 80% unknown" in first_screen(result)
    assert "against the highest rate, the lowest ratio would be 0.68" in repr(result)


def test_the_chart_and_the_terminal_leave_out_small_groups_before_large_ones():
    sizes = {f"small{place}": (138, 30 + place) for place in range(14)}
    table = decided(top=(3_000, 1_500), large=(4_017, 1_500), **sizes)
    result = audit(None, table["decision"], table["race"], **QUICK)
    first = opening(result.to_dict())
    drawn = [row["group"] for row in first.chart["race"]]
    assert (drawn[0], *drawn[-2:]) == ("small0", "large", "top")
    assert f"{16 - len(drawn)} more groups" in " ".join(first.notes)
    assert re.search(r"large +4,017", repr(result))
