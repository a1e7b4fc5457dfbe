"""Sample weights and probable groups."""

import json

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_ratio, equalized_odds_difference
from helpers import applications
from scipy.special import ndtr, softmax
from sklearn.metrics import matthews_corrcoef, roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from fairgenml import FairGenMLWarning, InputError, audit
from fairgenml.cli import main

TABLE = applications()
FRAMES = ("summary", "by_attribute", "by_group", "by_period", "baseline_summary", "matched_summary", "changes")
PEOPLE = ["people", "positives", "favoured", "shortfall", "shortfall_low", "shortfall_high", "gained", "lost"]
QUICK = {"favourable_label": 1, "n_resamples": 19}


def in_full(table, **settings):
    given = {"s": table[["race", "sex"]], "baseline_pred": table["old"], "baseline_score": table["old_score"]}
    given |= {"reference": {"race": "White"}, "period": table["quarter"], "min_group_size": 2, "min_share": 0.045}
    return audit(table["y"], y_score=table["score"], cut="median", **given | QUICK | settings)


def assert_same(first, second, leave_out):
    for name in FRAMES:
        ours, theirs = (getattr(each, name).rename(columns=str) for each in (first, second))
        columns = [column for column in theirs if not leave_out(column)]
        pd.testing.assert_frame_equal(ours[columns], theirs[columns], check_dtype=False, rtol=1e-7, atol=1e-9, obj=name)


@pytest.mark.parametrize(("seed", "favourable"), [(0, 1), (1, 0), (2, 1)])
def test_whole_weights_give_the_figures_of_repeated_rows(seed, favourable):
    weights = np.random.default_rng(seed).integers(0, 4, len(TABLE)) * (1 + TABLE["y"])
    weighted = in_full(TABLE, sample_weight=weights, favourable_label=favourable)
    repeated = in_full(TABLE.loc[TABLE.index.repeat(weights)].reset_index(), favourable_label=favourable)
    assert_same(weighted, repeated, lambda column: column.endswith(("low", "high", "chance", "p_value", "rows")))
    assert weighted.by_group["people"].tolist() == repeated.by_group["rows"].tolist()
    widths = (each.summary["high"] - each.summary["low"] for each in (weighted, repeated))
    assert (next(widths) > next(widths)).all()


@pytest.mark.parametrize("factor", [1e-9, 1 / 3, 7e8])
def test_scaling_the_weights_changes_only_the_counts_of_people(factor):
    weights = np.random.default_rng(0).lognormal(size=len(TABLE))
    usual, scaled = (in_full(TABLE, sample_weight=each, X=TABLE[["score"]]) for each in (weights, weights * factor))
    assert_same(scaled, usual, PEOPLE.__contains__)
    pd.testing.assert_frame_equal(scaled.proxies, usual.proxies)
    assert (scaled.by_group["shortfall"] / factor).tolist() == pytest.approx(usual.by_group["shortfall"], nan_ok=True)


def test_equal_weights_are_no_weights():
    assert_same(in_full(TABLE, sample_weight=np.full(len(TABLE), 0.1)), in_full(TABLE), PEOPLE.__contains__)


def test_weighted_figures_equal_fairlearn_scikit_learn_and_statsmodels():
    weights = np.random.default_rng(0).lognormal(size=len(TABLE))
    y, approved, race, score = (TABLE[name] for name in ("y", "approved", "race", "score"))
    result = audit(y, approved, race, score, sample_weight=weights, **QUICK)
    expected = {
        "dp_ratio": demographic_parity_ratio(y, approved, sensitive_features=race, sample_weight=weights),
        "eo": equalized_odds_difference(y, approved, sensitive_features=race, sample_weight=weights),
        "mcc": matthews_corrcoef(y, approved, sample_weight=weights),
        "auc": roc_auc_score(y, score, sample_weight=weights),
    }
    assert result.summary.loc[list(expected), "value"].to_dict() == pytest.approx(expected)
    ours, theirs = result.by_group.loc["race"], result.metric_frame().by_group
    assert ours[["people", "selection_rate", "tpr"]].to_numpy() == pytest.approx(
        theirs[["count", "selection_rate", "tpr"]].to_numpy()
    )
    row, own = ours.loc["White"], weights[race == "White"]
    assert row["effective_rows"] == pytest.approx(own.sum() ** 2 / (own**2).sum(), rel=0.05)
    wilson = proportion_confint(row["selection_rate"] * row["effective_rows"], row["effective_rows"], method="wilson")
    assert (row["selection_rate_low"], row["selection_rate_high"]) == pytest.approx(wilson)


def test_a_group_whose_weights_are_all_zero_is_absent():
    result = in_full(TABLE, sample_weight=TABLE["race"] != "Other")
    assert list(result.by_group.loc["race"].index) == ["Asian", "Black", "White"]
    assert result.unknown["race"] == 0
    assert result.to_dict()["rows"] == (TABLE["race"] != "Other").sum()
    assert ">Other<" not in result.to_html()


@pytest.mark.slow
@pytest.mark.parametrize("design", ["none", "unrelated", "few of the selected"])
def test_intervals_against_the_reference_cover_the_truth(design):
    """Scores are normal, and group b's are lower by 0.3. Kish's size alone would cover far less in the last design."""
    rates, rng, covered = ndtr(np.array([-0.8, -1.1])), np.random.default_rng(0), []
    spread = np.sqrt(1 + 0.3**2 * 2 / 9)
    for _ in range(200):
        s = rng.choice(list("abc"), 4_500)
        score = rng.normal(size=len(s)) - 0.3 * (s == "b")
        weights = rng.lognormal(size=len(s)) if design == "unrelated" else np.ones(len(s))
        if design == "few of the selected":
            weights = np.where(score > 0.8, 10 * (rng.random(len(s)) < 0.1), 1)
        result = audit(s=s, y_score=score, cut=0.8, sample_weight=weights, reference="a", **QUICK)
        row, lowest = result.by_group.loc["s", "b"], result.summary.loc["dp_ratio"]
        truth = {"selection_rate": rates[1], "impact_ratio": rates[1] / rates[0], "smd": -0.3 / spread}
        truth["shortfall"] = row["people"] * (rates[0] - rates[1])
        inside = {name: row[f"{name}_low"] <= true <= row[f"{name}_high"] for name, true in truth.items()}
        covered.append(inside | {"dp_ratio": lowest["low"] <= truth["impact_ratio"] <= lowest["high"]})
    assert pd.DataFrame(covered).mean().between(0.91, 0.995).all(), pd.DataFrame(covered).mean()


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


def proxied(rows, seed, by):
    """Calibrated probabilities, and decisions that go `by` the true group or by those probabilities."""
    rng = np.random.default_rng(seed)
    probabilities = pd.DataFrame(
        softmax(rng.normal([1.2, 0, -0.5], 1.8, (rows, 3)), axis=1), columns=["white", "black", "other"]
    )
    race = (rng.random((rows, 1)) > probabilities.cumsum(axis=1).to_numpy()[:, :2]).sum(axis=1)
    chance = 0.8 - (0.2 * (race == 1) if by == "group" else 0.45 * probabilities["black"].to_numpy())
    return probabilities, (rng.random(rows) < chance) * 1, chance[race == 1].mean() / chance[race == 0].mean()


def of_probabilities(probabilities, approved, **settings):
    return audit(None, approved, group_probabilities=probabilities, reference={"group": "white"}, **QUICK | settings)


def test_probable_groups_are_weighted_by_their_probabilities_and_crossed_with_the_recorded():
    probabilities, approved, _ = proxied(len(TABLE), 0, "probability")
    probabilities[:40] = np.nan
    weights = 1 + TABLE["y"]
    with pytest.warns(FairGenMLWarning, match="assumes that they are calibrated"):
        result = of_probabilities(probabilities, approved, s=TABLE["sex"], sample_weight=weights, X=TABLE[["score"]])
    people = probabilities.mul(weights, axis=0)
    rates = people.mul(approved, axis=0).sum() / people.sum()
    assert result.by_group.loc["group", "impact_ratio"].to_dict() == pytest.approx((rates / rates["white"]).to_dict())
    assert result.by_group.loc["group", "rows"].to_dict() == pytest.approx(probabilities.sum().to_dict())
    women = people["black"].fillna(0) * (TABLE["sex"] == "female")
    crossed = result.by_group.loc[("sex × group", "sex=female, group=black"), "selection_rate"]
    assert crossed == pytest.approx(np.average(approved, weights=women))
    assert crossed == pytest.approx(result.metric_frame().by_group.loc[("female", "black"), "selection_rate"])
    assert result.unknown == {"sex": 0, "group": 40, "sex × group": 40}
    alone = audit(None, approved, TABLE["sex"], sample_weight=weights, **QUICK).by_group
    pd.testing.assert_frame_equal(result.by_group.loc[["sex"], alone.columns], alone, check_dtype=False)
    assert "Groups are estimated from probabilities" in result.to_html().partition("<details")[0]


def test_certain_probabilities_are_recorded_groups():
    certain = in_full(TABLE, s=None, group_probabilities=pd.get_dummies(TABLE["race"]), reference="White")
    assert_same(certain, in_full(TABLE, s=TABLE["race"].rename("group"), reference="White"), lambda _: False)


def test_each_estimate_finds_the_true_ratio_under_its_own_assumption_and_not_under_the_other():
    for by, right, wrong in (
        ("probability", "impact_ratio", "regression_ratio"),
        ("group", "regression_ratio", "impact_ratio"),
    ):
        probabilities, approved, truth = proxied(100_000, 0, by)
        row = of_probabilities(probabilities, approved).by_group.loc["group", "black"]
        assert row[right] == pytest.approx(truth, abs=0.015)
        assert abs(row[wrong] - truth) > 0.08


@pytest.mark.parametrize(("bound", "code"), [(0.8, 1), (0.65, 0)])
def test_a_bound_that_the_second_estimate_breaks_is_not_sure(tmp_path, capsys, bound, code):
    probabilities, approved, _ = proxied(10_000, 0, "group")
    probabilities.assign(approved=approved).to_parquet(tmp_path / "t.parquet")
    flags = f"--prediction approved --group-probabilities white black other --reference white --bound dp_ratio={bound}"
    command = ["audit", str(tmp_path / "t.parquet"), *flags.split()]
    assert (main(command), main([*command, "--sure"])) == (0, code)
    printed = capsys.readouterr()
    assert ("met, but not surely" in printed.out, "By regression it is 0.7" in printed.err) == (code, code)


@pytest.mark.slow
def test_the_interval_of_a_probable_groups_ratio_covers_the_truth():
    truth = proxied(1_000_000, 999, "probability")[2]
    rows = (
        of_probabilities(*proxied(2_000, seed, "probability")[:2]).by_group.loc["group", "black"] for seed in range(100)
    )
    assert sum(row["impact_ratio_low"] <= truth <= row["impact_ratio_high"] for row in rows) >= 93


def test_a_small_probability_in_every_row_is_a_small_group_and_gives_no_regression():
    probabilities = pd.DataFrame({"white": [0.6] * 3_000, "black": 0.395, "other": 0.005})
    table = of_probabilities(probabilities, TABLE["approved"]).by_group.loc["group"]
    assert table["in_dp"].tolist() == [True, True, False]
    assert table["regression_ratio"].isna().all()


def test_a_column_of_probabilities_can_be_unknown():
    probabilities, approved, _ = proxied(3_000, 0, "group")
    kept, dropped = (of_probabilities(probabilities, approved, unknown=each) for each in (None, ["other"]))
    assert dropped.unknown == {"group": round(probabilities["other"].sum())}
    with pytest.raises(InputError, match="fewer than two known groups"):
        of_probabilities(probabilities, approved, unknown=["other", "black"])
    columns = ["impact_ratio", "regression_ratio"]
    pd.testing.assert_frame_equal(dropped.by_group[columns], kept.by_group[columns][:2])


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


def test_probabilities_come_from_a_file_as_percentages(tmp_path, capsys):
    probabilities, approved, _ = proxied(500, 0, "group")
    shown = probabilities.map("{:.4%}".format).rename(columns={"other": "other, or mixed"})
    shown.assign(approved=approved).to_csv(tmp_path / "t.csv", index=False)
    flags = ["--group-probabilities", 'white,black,"other, or mixed"', "--reference", "white", "--json"]
    assert main(["audit", str(tmp_path / "t.csv"), "--prediction", "approved", *flags]) == 0
    ratios = [row["impact_ratio"] for row in json.loads(capsys.readouterr().out)["by_group"]]
    assert ratios == pytest.approx(
        of_probabilities(probabilities, approved).by_group["impact_ratio"].tolist(), abs=1e-5
    )
