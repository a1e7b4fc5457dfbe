"""A bound passes only on evidence."""

import numpy as np
import pytest
from audit_helpers import FOUR_FIFTHS, QUICK, TABLE, by_race_and_sex, page_of
from helpers import decided, from_counts
from scipy import stats

from fairgenml import audit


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
