"""Who is audited: unknown and small groups, references, periods, and the checks of weights and probabilities."""

import numpy as np
import pandas as pd
import pytest
from audit_helpers import by_race_and_sex, in_full, of_decisions, of_probabilities, proxied
from helpers import QUICK, TABLE, from_counts, noticed

from fairgenml import InputError, audit


@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_unknown_values_are_empty_cells(dtype):
    race = TABLE["race"].mask(TABLE.index < 200, "Unknown").mask(TABLE.index < 50, "declined ").astype(dtype)
    named = of_decisions(TABLE.assign(race=race), ("race", "sex"), unknown=["unknown", "Declined"])
    empty = of_decisions(TABLE.assign(race=TABLE["race"].mask(TABLE.index < 200)), ("race", "sex"))
    assert named.unknown == {"race": 200, "sex": 0, "race × sex": 200}
    assert named.by_group.equals(empty.by_group)
    assert not named.notices


def test_an_unknown_code_can_be_for_one_attribute_and_comes_before_the_bins():
    rng = np.random.default_rng(0)
    s = pd.DataFrame(
        {"race": rng.integers(1, 4, 3_000), "sex": rng.integers(1, 4, 3_000), "age": rng.choice([30, 70, 8888], 3_000)}
    )
    result = audit(None, TABLE["approved"], s, unknown={"sex": 3, "age": [8888]}, bins={"age": [62]}, **QUICK)
    assert list(result.unknown.values())[:3] == [0, (s["sex"] == 3).sum(), (s["age"] == 8888).sum()]
    assert result.by_group.loc[("age", ">=62"), "rows"] == (s["age"] == 70).sum()


@pytest.mark.parametrize(
    "word",
    [
        *("Unknown", "Prefer not to say", "DECLINED", "N/A", "not_stated", "(null)", "<NA>", "Unknown/Invalid", "None"),
        *(
            "I don't wish to answer",
            "Race Not Available",
            "Patient refused",
            "9 - Not recorded",
            "\\N",
            "Decline to state",
        ),
        "Information not provided by applicant in mail, Internet, or telephone application",
    ],
)
def test_a_value_that_says_it_is_unknown_is_no_group_unless_asked(word):
    table, others = TABLE.replace({"Other": word}), (TABLE["race"] == "Other").sum()
    with noticed("is taken to mean that the group is unknown"):
        assert of_decisions(table).unknown == {"race": others}
    kept = of_decisions(table, unknown=[])
    assert (kept.by_group.loc[("race", word), "rows"], kept.notices) == (others, [])


@pytest.mark.parametrize(
    ("attribute", "values"),
    [
        ("race", ["Not Hispanic or Latino", "Asian, not specified", "Other"]),
        ("region", ["NA", "EU", "APAC"]),
        ("religion", ["None", "No religion", "Hindu"]),
        ("disability", ["No known disability", "None declared", "Dyslexia"]),
        ("veteran", ["I do not identify as a veteran", "Unionised", "Non-binary"]),
    ],
)
def test_a_real_group_that_sounds_like_one_stays(attribute, values):
    assert audit(None, TABLE["approved"], {attribute: values * 1_000}, **QUICK).unknown == {attribute: 0}


def test_a_misspelt_unknown_is_refused_and_so_is_one_that_leaves_nothing_to_compare():
    with pytest.raises(InputError, match=r"No row has the value 'Othr'.*Did you mean 'Other'"):
        of_decisions(unknown=["Othr"])
    with pytest.raises(InputError, match=r"'Undeclared' taken as unknown.*unknown=\[\]"):
        audit(None, TABLE["approved"], ["Declared", "Undeclared"] * 1_500, **QUICK)


def test_a_column_of_probabilities_can_be_unknown():
    probabilities, approved, _ = proxied(3_000, 0, "group")
    kept, dropped = (of_probabilities(probabilities, approved, unknown=each) for each in (None, ["other"]))
    assert dropped.unknown == {"group": round(probabilities["other"].sum())}
    with pytest.raises(InputError, match="fewer than two known groups"):
        of_probabilities(probabilities, approved, unknown=["other", "black"])
    columns = ["impact_ratio", "regression_ratio"]
    pd.testing.assert_frame_equal(dropped.by_group[columns], kept.by_group[columns][:2])


def test_a_group_below_min_share_keeps_its_counts_and_sets_no_ratio():
    _, *counts = from_counts(a=(2_400, 4_800), b=(1_928, 4_820), edge=(90, 200), high=(90, 90), low=(0, 90))
    result = audit(None, *counts, min_share=0.02, **QUICK)
    table = result.by_group.loc["s"]
    assert table["selection_rate"].tolist() == pytest.approx([0.5, 0.4, 0.45, 1, 0])
    assert table["impact_ratio"].tolist() == pytest.approx([1, 0.8, 0.9, np.nan, np.nan], nan_ok=True)
    assert not table["below_four_fifths"].any()
    assert result.summary.loc[["dp", "dp_ratio"], "value"].tolist() == pytest.approx([0.1, 0.8])
    assert "below min_share (1.8% of the rows): 'high', 'low'" in result.notices[0]


def test_intersections_have_a_reference_only_if_every_attribute_does():
    def marked(reference):
        table = of_decisions(attributes=("race", "sex"), reference=reference).by_group.loc["race × sex"]
        return table["reference"].idxmax()

    assert marked({"race": "White", "sex": "female"}) == "race=White, sex=female"
    assert marked({"race": "White"}).startswith("race=Asian")


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.where(TABLE.index == 7, -1, 1), "negative in 1 rows, first at index 7"),
        (np.where(TABLE.index == 7, np.nan, 1), "missing or not a finite number.*index 7"),
        (np.zeros(len(TABLE)), "0 in every row"),
        (np.ones(5), "sample_weight has 5"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(InputError, match=message):
        in_full(TABLE, sample_weight=weights)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table * 100, "divide them by 100"),
        (lambda table: table[["white", "black"]], "a column for every group"),
        (lambda table: table.assign(white=table["white"] + 1, black=table["black"] - 1), "from 0 to 1"),
        (lambda table: table.assign(black=table["black"].mask(table.index == 5)), "Column 'black'.*missing.*index 5"),
        (lambda table: table["black"], "a named column for each group"),
        (lambda table: table[::-1], "indexes of y_pred and group_probabilities differ"),
    ],
)
def test_bad_probabilities_are_refused(spoil, message):
    with pytest.raises(InputError, match=message):
        of_probabilities(spoil(proxied(3_000, 0, "group")[0]), TABLE["approved"])


def test_each_estimate_finds_the_true_ratio_under_its_own_assumption_and_not_under_the_other():
    for by, right, wrong in (
        ("probability", "impact_ratio", "regression_ratio"),
        ("group", "regression_ratio", "impact_ratio"),
    ):
        probabilities, approved, truth = proxied(100_000, 0, by)
        row = of_probabilities(probabilities, approved).by_group.loc["group", "black"]
        assert row[right] == pytest.approx(truth, abs=0.015)
        assert abs(row[wrong] - truth) > 0.08


def test_a_small_probability_in_every_row_is_a_small_group_and_gives_no_regression():
    probabilities = pd.DataFrame({"white": [0.6] * 3_000, "black": 0.395, "other": 0.005})
    table = of_probabilities(probabilities, TABLE["approved"]).by_group.loc["group"]
    assert table["in_dp"].tolist() == [True, True, False]
    assert table["regression_ratio"].isna().all()


def order_of(labels):
    period = pd.Series(labels).sample(len(TABLE), replace=True, random_state=0, ignore_index=True)
    return (
        audit(None, TABLE["approved"], TABLE["sex"], period=period, **QUICK).by_period.index.unique("period").tolist()
    )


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
        by_race_and_sex(TABLE, period=np.repeat(labels, len(TABLE) // 2))


def test_a_row_with_no_period_is_refused():
    with pytest.raises(InputError, match=r"period is missing.*index 4"):
        by_race_and_sex(TABLE, period=TABLE["quarter"].mask(TABLE.index == 4))
