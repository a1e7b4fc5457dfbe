"""The report's first screen, and the terminal's summary."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest
from helpers import applications, from_counts, in_chromium
from test_report import plots_in

from fairgenml import audit, report

QUICK = {"favourable_label": 1, "n_resamples": 19}
LONG = "applicant_race_as_reported_on_the_form_" * 5
MEASURE = """<script>onload = () => {
  const words = document.body.innerText.trim().split(/\\s+/).length;
  const bottom = document.querySelector(".first-screen").getBoundingClientRect().bottom;
  document.querySelectorAll("details").forEach(each => each.open = true);
  const page = document.documentElement, tables = [...document.querySelectorAll("table")];
  const right = Math.max(page.scrollWidth, ...tables.map(each => each.getBoundingClientRect().right));
  const beyond = right - page.clientWidth;
  document.title = JSON.stringify({words, bottom, beyond});
}</script>"""


def first_screen(result):
    section = re.search(r'<section class="first-screen">(.*?)</section>', result.to_html(), re.S)[1]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", section)).split())


def usual():
    table = applications()
    given = {"baseline_pred": table["old"], "baseline_score": table["old_score"], "reference": {"race": "White"}}
    return audit(
        table["y"],
        table["approved"],
        table[["race", "sex"]],
        table["score"],
        constraints={("dp_ratio", "race"): 0.9},
        **given,
        **QUICK,
    )


def crowded():
    """Every setting at once, with long names, many bounds and several warnings."""
    table, rng = applications(), np.random.default_rng(0)
    s = pd.DataFrame({LONG: table["race"].replace({"Other": "Unknown", "Black": LONG}), "sex": table["sex"]})
    s["Are you a protected veteran of the armed forces?"] = rng.choice(
        ["I am a protected veteran", "I am not one"], len(s)
    )
    given = {"baseline_pred": table["score"] > 0.1, "period": table["quarter"]}
    given |= {"group_probabilities": pd.DataFrame(rng.dirichlet([1, 1], len(s)), columns=["x", "y"])}
    given |= {
        "sample_weight": rng.integers(1, 90_000, len(s)),
        "X": table[["score"]].add_prefix(LONG),
        "rows_note": "word " * 80,
    }
    bounds = {"dp": 0.01, "eo": 0.01, ("dp_ratio", LONG): 0.99, "accuracy": 0.1, "selection_rate": (0.1, 0.9)}
    return audit(table["y"], table["approved"], s, table["score"], constraints=bounds, n_resamples=19, **given)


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
    result = make()
    page = result.to_html()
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
def test_printing_unfolds_the_report(tmp_path):
    in_chromium(usual().to_html(), tmp_path, f"--print-to-pdf={tmp_path / 'report.pdf'}")
    assert len(re.findall(rb"/Type /Page\b", (tmp_path / "report.pdf").read_bytes())) > 5


@pytest.mark.slow
def test_what_has_no_room_is_counted_and_the_worst_is_kept():
    result = crowded()
    text, broken = first_screen(result), sum(not check["met"] for check in result.to_dict()["bounds"])
    assert f"{broken} of 10 bounds are not met Not met" in text
    assert re.search(r"\d more warning, \d more bounds", text)
    assert max(map(len, repr(result).splitlines())) <= 100


def test_a_ratio_just_under_four_fifths_is_not_shown_as_four_fifths():
    result = audit(None, *from_counts(a=(5_000, 10_000), b=(3_999, 10_000))[1:], constraints={"dp_ratio": 0.8}, **QUICK)
    assert "at least 0.8: 0.7998 Lowest ratio: s 0.7998" in first_screen(result)
    assert "at 0.7998" in repr(result)


@pytest.mark.parametrize(
    ("rows", "words"), [(100, "is met, but not surely Met, not surely"), (10_000, "is met Met Lowest")]
)
def test_a_bound_that_is_met_by_luck_says_so(rows, words):
    counts = from_counts(a=(rows // 2, rows), b=(rows * 9 // 20, rows))[1:]
    assert words in first_screen(audit(None, *counts, constraints={"dp_ratio": 0.8}, **QUICK))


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


def test_the_chart_draws_the_ratios_of_the_table():
    result = usual()
    panel = report.plot_impact_ratios(result).axes[0]
    names = [label.get_text() for label in panel.get_yticklabels()]
    drawn = {names[int(place)]: ratio for points in panel.collections[1::2] for ratio, place in points.get_offsets()}
    assert drawn == result.by_group.loc[["race", "sex"], "impact_ratio"].droplevel(0).to_dict()


def test_the_terminal_gets_one_screen_however_many_groups_there_are():
    table = applications(6_000)
    district = pd.Series(table.index % 50, name="district").astype("category")
    lines = repr(audit(table["y"], table["approved"], district, table["score"], reference=49, **QUICK)).splitlines()
    assert len(lines) <= 24
    assert any(line.split()[:1] == ["49"] and line.endswith("reference") for line in lines)
    assert any(re.fullmatch(r"  and 4[12] more", line) for line in lines)


def test_it_says_when_only_the_reference_keeps_a_ratio_up_and_when_most_people_are_unknown():
    _, approved, s = from_counts(a=(41, 100), b=(60, 100), c=(5, 10))
    result = audit(None, approved, s, reference="a", unknown="c", sample_weight=np.where(s == "c", 80, 1), **QUICK)
    assert "b against a Against the highest: 0.68 80% unknown" in first_screen(result)
    assert "against the highest rate, the lowest ratio would be 0.68" in repr(result)
