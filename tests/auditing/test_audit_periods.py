"""Audits over time."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import applications, run

from fairgenml import InputError, audit, report
from fairgenml.cli import main

TABLE = applications()
QUICK = {"favourable_label": 1, "n_resamples": 19}


def audited(table, **settings):
    return audit(table["y"], table["approved"], table[["race", "sex"]], table["score"], **QUICK | settings)


def order_of(labels):
    period = pd.Series(labels).sample(len(TABLE), replace=True, random_state=0, ignore_index=True)
    return (
        audit(None, TABLE["approved"], TABLE["sex"], period=period, **QUICK).by_period.index.unique("period").tolist()
    )


def test_a_period_has_the_figures_of_an_audit_of_its_rows_alone():
    result = audited(TABLE, period=TABLE["quarter"], reference={"race": "White"})
    for quarter, rows in TABLE.groupby("quarter"):
        ours, alone = result.by_period.loc[quarter], audited(rows, reference={"race": "White"})
        shared = ours.columns.intersection(alone.by_group.columns)
        assert {"rows", "selection_rate_low", "impact_ratio_high", "tpr"} <= set(shared)
        pd.testing.assert_frame_equal(ours[shared], alone.by_group[shared])
        for metric in ("dp", "dp_ratio", "eo"):
            ends = ours.loc[("race", "Black"), [metric, f"{metric}_low", f"{metric}_high"]]
            assert ends.tolist() == alone.by_attribute.loc[("race", metric), ["value", "low", "high"]].tolist()
    assert audited(TABLE).by_period is None


def test_drift_is_the_population_stability_index_against_the_first_period():
    moved = (TABLE["quarter"] == "2024Q2") & (TABLE["race"] == "Black")
    table = TABLE.assign(score=TABLE["score"].mask(moved, TABLE["score"] ** 1.5))
    drift = audited(table, period=table["quarter"]).by_period
    edges = np.quantile(
        table.loc[table["quarter"] == "2023Q4", "score"], np.arange(1, 10) / 10, method="averaged_inverted_cdf"
    )
    tenth = pd.cut(table["score"], [0, *edges, 1])

    def psi(rows):
        shares = pd.crosstab(tenth[rows], table["quarter"][rows], normalize="columns")
        return ((shares["2024Q2"] - shares["2023Q4"]) * np.log(shares["2024Q2"] / shares["2023Q4"])).sum()

    row = drift.loc["2024Q2", "race", "Black"]
    assert (row["psi"], row["overall_psi"]) == pytest.approx((psi(table["race"] == "Black"), psi(table["y"] >= 0)))
    assert row["psi"] > 3 * row["psi_chance"]
    assert (drift.loc["2023Q4", "psi"] == 0).all()


def test_a_fall_from_the_grade_that_many_share_is_drift():
    grades = np.repeat([1, 2, 3, 4, 5], [16, 64, 60, 40, 20])
    given = {"y_score": np.r_[grades, np.where(grades == 2, 1, grades)], "period": np.repeat([1, 2], 200)}
    assert audit(s=["a", "b"] * 200, cut=3, **given, **QUICK).by_period["overall_psi"].iloc[-1] > 1


def test_the_chance_level_of_drift_is_its_mean_when_nothing_drifts():
    rng = np.random.default_rng(0)
    given = {"s": rng.integers(2, size=30_000), "y_score": rng.random(30_000), "period": rng.integers(30, size=30_000)}
    drift = audit(cut=0.5, **given, **QUICK).by_period.drop("0", level="period")
    assert drift["psi"].mean() == pytest.approx(drift["psi_chance"].mean(), rel=0.3)


@pytest.mark.parametrize(
    "labels",
    [
        ["-2", "9", "10"],
        ["2023Q4", "2024Q1", "2024Q2"],
        ["Q3 2023", "Q4 2023", "Q1 2024"],
        ["2023-12", "2024-2", "2024-10"],
        ["2024.1", "2024.2", "2024.10"],
        ["11/2023", "12/2023", "01/2024"],
        ["112023", "122023", "12024"],
        ["Dec 2023", "February 2024", "Apr 2024"],
        ["2023-12-31", "2024-01-07", "2024-01-14"],
        ["wave 2", "wave 9", "wave 10"],
        ["before", "after"],
        [9, 10, 2024],
        [202312, 202401, 202402],
        [20231201, 20240101, 20240201],
        ["Q1", "Q2", "Q3", "Q4"],
        ["Mar", "Apr", "May"],
        [112023, 122023, 12024],
        list(pd.period_range("2023-11", periods=3, freq="M")),
        pd.Categorical(["pilot", "launch", "now"], ["pilot", "launch", "now"], ordered=True),
    ],
)
def test_periods_are_put_in_the_order_of_time(labels):
    assert order_of(labels) == [str(label) for label in labels]


@pytest.mark.parametrize(
    "labels",
    [
        ["pilot", "launch"],
        ["Dec", "Jan"],
        ["01/02/2024", "02/01/2024"],
        ["Q4 23", "Q1 24"],
        ["Q4", "Q1"],
        ["week 52", "week 1"],
        ["1223", "0124"],
        ["31012024", "01022024"],
        ["T-2", "T-1"],
    ],
)
def test_an_order_that_is_not_plain_is_refused_though_the_rows_are_sorted(labels):
    """An export may start with the latest period, and the bounds would then be checked on the first."""
    with pytest.raises(InputError, match="order in time is not plain"):
        audited(TABLE, period=np.repeat(labels, len(TABLE) // 2))


def test_a_row_with_no_period_is_refused():
    with pytest.raises(InputError, match=r"period is missing.*index 4"):
        audited(TABLE, period=TABLE["quarter"].mask(TABLE.index == 4))


def test_a_period_without_its_reference_has_no_ratio_and_meets_no_bound():
    table = TABLE[(TABLE["quarter"] != "2024Q2") | (TABLE["race"] != "White")]
    result = audited(
        table, period=table["quarter"], reference={"race": "White"}, constraints={("dp_ratio", "race"): 0.5}
    )
    assert result.by_period.loc["2024Q2"].loc["race", ["impact_ratio", "dp_ratio"]].isna().all(axis=None)
    assert [check["met"] for check in result.to_dict()["bounds"]] == [True, False]
    assert "In 2024Q2: undefined" in result.to_html()


def test_a_group_that_the_latest_period_lacks_is_not_passed_over_in_silence():
    table = TABLE[(TABLE["quarter"] != "2024Q2") | (TABLE["race"] != "Black")]
    result = audited(table, period=table["quarter"], constraints={("dp_ratio", "race"): 0.5})
    assert [check["left_out"] for check in result.to_dict()["bounds"]] == [[], ["Black"]]
    assert "without 1 small or absent group" in result.to_html().partition("<details")[0]


def test_the_plot_draws_each_groups_ratio_in_each_period():
    result = audited(TABLE, period=TABLE["quarter"], reference={"sex": "male"})
    ratios = report.plot_periods(json.loads(result.to_json()), "sex").axes[1]
    assert ratios.lines[1].get_ydata().tolist() == result.by_period.xs("female", level="group")["impact_ratio"].tolist()
    with pytest.raises(InputError, match="has no periods"):
        report.plot_periods(audited(TABLE))


@pytest.mark.parametrize("written", ["%Y-%m-%d", "%d/%m/%Y", "parquet"])
@pytest.mark.parametrize(("bad_month", "code"), [(1, 1), (7, 0)])
def test_the_gate_fails_on_the_latest_period_and_not_on_an_earlier_one(tmp_path, capsys, written, bad_month, code):
    day = pd.Series(np.repeat(pd.date_range("2023-06-01", "2024-01-31"), 20))[::-1].reset_index(drop=True)
    female, chance = day.index % 2 == 0, day.index % 20 // 2
    table = pd.DataFrame(
        {"day": day, "female": female, "hired": chance < np.where(female & (day.dt.month == bad_month), 3, 5)}
    )
    path = tmp_path / ("t.parquet" if written == "parquet" else "t.csv")
    table.to_parquet(path) if written == "parquet" else table.to_csv(path, index=False, date_format=written)
    command = [
        "audit",
        str(path),
        "--prediction",
        "hired",
        "--sensitive",
        "female",
        "--bound",
        "dp_ratio=0.8",
        "--resamples",
        "19",
    ]
    assert main(command) == 0
    assert main([*command, "--period", "day", "--every", "month"]) == code
    assert (
        "broken in the latest period, 2024-01: dp_ratio >= 0.8, but it is 0.6000" in capsys.readouterr().err
    ) == code


@pytest.mark.parametrize(
    ("zone", "written"),
    [
        ("America/New_York", "parquet"),
        ("America/New_York", "%Y-%m-%dT%H:%M:%S%z"),
        ("America/New_York", "%m/%d/%Y %I:%M %p %z"),
        ("Asia/Kolkata", None),
        ("Pacific/Auckland", "%d.%m.%Y %H:%M:%S.%f%z"),
    ],
)
def test_periods_are_cut_by_the_columns_own_clock(tmp_path, capsys, zone, written):
    """In UTC, one side of each midnight is in another month. Summer time begins or ends between the two."""
    times = pd.to_datetime(["2023-12-31 23:30", "2024-01-01 00:30", "2024-04-30 23:30", "2024-05-01 00:30"])
    table = pd.DataFrame({"at": times.tz_localize(zone).repeat(120), "sex": ["F", "M"] * 240, "hired": [0, 1, 1] * 160})
    path = tmp_path / ("t.parquet" if written == "parquet" else "t.csv")
    table.to_parquet(path) if written == "parquet" else table.to_csv(path, index=False, date_format=written)
    flags = "--prediction hired --favourable 1 --sensitive sex --resamples 19 --period at --every month --json"
    assert run("audit", path, flags) == 0
    assert json.loads(capsys.readouterr().out)["periods"]["names"] == ["2023-12", "2024-01", "2024-04", "2024-05"]
