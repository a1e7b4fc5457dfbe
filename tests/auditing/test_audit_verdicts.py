"""A bound passes only on evidence."""

import numpy as np
import pandas as pd
import pytest
from audit_helpers import FOUR_FIFTHS, by_race_and_sex
from helpers import QUICK, TABLE, borrowers, decided, from_counts, page_of
from scipy import stats

from fairgenml import Notice, audit, metrics
from fairgenml.cli import main

X, Y, S = borrowers(12_000)


@pytest.mark.parametrize("settings", [{}, {"reference": "White"}, {"constraints": {"dp": 0.1}}])
@pytest.mark.parametrize(
    ("small", "met", "sure"),
    [
        ((29, 0), False, True),
        ((12, 0), False, True),
        ((29, 10), True, False),
        ((29, 14), True, True),
        ((4, 0), True, True),
    ],
)
def test_a_small_group_breaks_a_bound_if_it_does_so_beyond_doubt(settings, small, met, sure):
    table = decided(White=(4_000, 2_000), Black=(4_000, 2_000), Native=small)
    result = audit(None, table["decision"], table["race"], **{"constraints": FOUR_FIFTHS} | settings, **QUICK)
    [check] = result.to_dict()["bounds"]
    assert (result.constraints_met, check["sure"]) == (met, sure)
    if not met and check["metric"] == "dp_ratio":
        exact = stats.binomtest(small[1], small[0]).proportion_ci().high
        assert check["with_left_out"]["high"] == pytest.approx(exact / 0.4845, abs=1e-3)


@pytest.mark.parametrize("rate", [0.03, 0.5, 0.97])
def test_many_small_groups_seldom_break_a_bound_by_chance(rate):
    rng, race = np.random.default_rng(0), np.repeat(np.arange(12), [2_000] * 2 + [6] * 10)
    results = (audit(None, rng.random(len(race)) < rate, race, constraints={"dp": 0.05}, **QUICK) for _ in range(25))
    assert sum(not each.constraints_met for each in results) <= 1


def test_the_reference_decides_the_verdict_and_the_report_gives_both_ratios():
    _, *counts = from_counts(Asian=(880, 1_000), Black=(650, 1_000), White=(800, 1_000))
    highest, control = (
        audit(None, *counts, constraints={"dp_ratio": 0.8}, reference=each, **QUICK) for each in (None, "White")
    )
    assert (highest.constraints_met, control.constraints_met) == (False, True)
    assert [each.by_group.loc[("s", "Black"), "below_four_fifths"] for each in (highest, control)] == [True, False]
    assert "Black against White" in page_of(control)
    assert "Against the highest rate, the lowest ratio would be 0.739" in page_of(control)


def test_a_period_without_its_reference_has_no_ratio_and_meets_no_bound():
    table = TABLE[(TABLE["quarter"] != "2024Q2") | (TABLE["race"] != "White")]
    result = by_race_and_sex(
        table, period=table["quarter"], reference={"race": "White"}, constraints={("dp_ratio", "race"): 0.5}
    )
    assert result.by_period.loc["2024Q2"].loc["race", ["impact_ratio", "dp_ratio"]].isna().all(axis=None)
    assert [check["met"] for check in result.to_dict()["bounds"]] == [True, False]
    assert "In 2024Q2: undefined" in page_of(result)


def test_a_group_that_the_latest_period_lacks_is_not_passed_over_in_silence():
    table = TABLE[(TABLE["quarter"] != "2024Q2") | (TABLE["race"] != "Black")]
    result = by_race_and_sex(table, period=table["quarter"], constraints={("dp_ratio", "race"): 0.5})
    assert [check["left_out"] for check in result.to_dict()["bounds"]] == [[], ["Black"]]
    assert "without 1 small or absent group" in page_of(result).partition("<details")[0]


def test_the_sure_gate_passes_a_bound_only_if_its_whole_interval_does(tmp_path, capsys):
    table = pd.DataFrame({"y": np.arange(400) % 2, "p": np.arange(400) % 200 < np.repeat([100, 94], 200)}).astype(int)
    table.assign(g=np.repeat(["a", "b"], 200)).to_csv(tmp_path / "t.csv", index=False)
    command = [
        "audit",
        str(tmp_path / "t.csv"),
        "--target",
        "y",
        "--prediction",
        "p",
        "--sensitive",
        "g",
        "--resamples",
        "19",
    ]
    codes = [main([*command, *flags.split()]) for flags in ("--bound dp=0.05", "--bound dp=0.2 --sure", "--sure")]
    assert codes == [0, 0, 2]
    assert main([*command, "--bound", "dp=0.05", "--sure"]) == 1
    assert "bound not sure: dp <= 0.05 holds at 0.0300 (95% interval 0.0000 to 0.12" in capsys.readouterr().err


@pytest.mark.parametrize("flipped", [False, True])
def test_eo_with_one_half_is_undefined_and_meets_no_bound(flipped):
    y = np.r_[np.ones(200), np.zeros(200), np.ones(25), np.zeros(200)] != flipped
    selected = np.r_[np.arange(200) < 180, np.arange(200) < 10, np.arange(25) < 2, np.arange(200) < 10] != flipped
    s = ["A"] * 400 + ["B"] * 225
    with pytest.warns(Notice, match="EO is undefined"):
        assert np.isnan(metrics.eo(y, selected, s))
    result = audit(y, selected, s, constraints={"eo": 0.1}, n_resamples=19)
    [check] = result.to_dict()["bounds"]
    assert (check["value"], check["met"], check["sure"], result.constraints_met) == (None, False, False, False)
    assert "is NOT met on these rows, where it is undefined" in repr(result)
    assert metrics.eo(y, selected, s, min_group_size=0) == pytest.approx(0.82)


def test_a_bound_that_leaves_a_tiny_group_out_says_so():
    y, s = np.arange(820) % 2, np.repeat(["a", "b", "c"], [400, 400, 20])
    result = audit(y, y * (s != "c"), s, constraints={"eo": 0.1}, n_resamples=19)
    assert result.to_dict()["bounds"][0]["left_out"] == ["s=c"]
    assert "1 group(s) are too small to count in full" in repr(result)


@pytest.mark.parametrize(
    ("found", "bound", "verdict"), [(2, 0.1, (False, True)), (24, 0.1, (True, False)), (25, 0.2, (True, True))]
)
def test_a_third_group_with_few_positives_is_not_hidden_by_the_other_two(found, bound, verdict):
    y, s = np.r_[np.arange(800) % 2, np.arange(300) < 25], np.repeat(["a", "b", "c"], [400, 400, 300])
    selected = np.r_[y[:800], np.arange(300) < found]
    [check] = audit(y, selected, s, constraints={"eo": bound}, n_resamples=19).to_dict()["bounds"]
    assert (check["value"], check["met"], check["sure"]) == (0, *verdict)
    assert check["with_left_out"]["value"] == pytest.approx(1 - found / 25)


@pytest.mark.parametrize(("limits", "broken"), [((0.1, 0.3), "<= 0.3"), ((0.7, 0.9), ">= 0.7")])
def test_the_terminal_names_the_end_of_a_range_that_is_broken(limits, broken):
    decisions = np.arange(len(Y)) % 2
    text = str(audit(Y, decisions, S["race"], constraints={"selection_rate": limits}, favourable_label=0))
    assert text.count("  The bound ") == 1
    assert f"The bound selection_rate {broken} is NOT met" in text
