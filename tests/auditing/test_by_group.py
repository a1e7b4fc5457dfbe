"""Each group's rates and adverse impact, its calibration, and its figures in each period."""

import json

import numpy as np
import pandas as pd
import pytest
from audit_helpers import by_race_and_sex, of_decisions
from helpers import QUICK, TABLE, applications, from_counts, noticed, page_of
from scipy import stats
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss, roc_auc_score
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from fairgenml import InputError, audit
from fairgenml.report import plot_calibration

ROWS = applications(9_000)


def test_group_rates_equal_fairlearn_scikit_learn_and_statsmodels(audited, model, new_loans):
    ours, theirs = audited.by_group.loc["sex × ethnicity"], audited.metric_frame().by_group
    for column in ("selection_rate", "tpr", "fpr"):
        assert ours[column].tolist() == pytest.approx(theirs[column].tolist())
    women, row = new_loans.s["sex"] == "female", audited.by_group.loc["sex", "female"]
    probability = model.predict_proba(new_loans.X)[women, 1]
    assert row["auc"] == pytest.approx(roc_auc_score(new_loans.y[women], probability))
    assert (row["mean_probability"], row["base_rate"]) == pytest.approx((probability.mean(), new_loans.y[women].mean()))
    wilson = proportion_confint(row["favoured"], row["rows"], method="wilson")
    assert (row["selection_rate_low"], row["selection_rate_high"]) == pytest.approx(wilson)


def test_exactly_four_fifths_is_not_flagged_and_a_small_group_sets_no_standard():
    table = audit(*from_counts(top=(35, 100), edge=(28, 100), under=(279, 1000), tiny=(5, 5))).by_group.loc["s"]
    assert table["below_four_fifths"].to_dict() == {"edge": False, "tiny": False, "top": False, "under": True}
    assert table.loc["edge", "impact_ratio"] == pytest.approx(0.8)
    assert table.loc["tiny", ["rows", "favoured", "in_dp", "most_favoured"]].tolist() == [5, 5, False, False]
    assert table.loc["edge", "impact_ratio_low"] < 0.8 < table.loc["edge", "impact_ratio_high"]


def test_impact_ratios_are_on_the_favourable_outcome():
    counts = from_counts(a=(10, 100), b=(40, 100))
    with noticed("Rates and ratios are of the outcome 1"):
        assert audit(*counts).by_group.loc["s", "impact_ratio"].tolist() == pytest.approx([0.25, 1])
    assert audit(*counts, favourable_label=0).by_group.loc["s", "impact_ratio"].tolist() == pytest.approx([1, 2 / 3])


@pytest.mark.parametrize("favourable", [0, 1])
def test_figures_against_the_reference_equal_pandas_scipy_and_statsmodels(favourable):
    result = of_decisions(reference={"race": "white"}, favourable_label=favourable)
    ours, by_race = result.by_group.loc["race"], (TABLE["approved"] == favourable).groupby(TABLE["race"])
    rate, size, hits, mean = by_race.mean(), by_race.size(), by_race.sum(), TABLE.groupby("race")["score"].mean()
    assert ours["impact_ratio"].to_dict() == pytest.approx((rate / rate["White"]).to_dict())
    assert ours["shortfall"].to_dict() == pytest.approx((size * (rate["White"] - rate)).to_dict())
    assert ours["smd"].to_dict() == pytest.approx(((mean - mean["White"]) / TABLE["score"].std(ddof=0)).to_dict())
    others = ["Asian", "Black", "Other"]
    exact = [
        stats.fisher_exact([[hits[each], size[each] - hits[each]] for each in (name, "White")]).pvalue
        for name in others
    ]
    assert ours.loc[others, "p_value"].tolist() == pytest.approx(multipletests(exact, method="holm")[1])
    assert np.isnan(ours.loc["White", "p_value"])
    newcombe = confint_proportions_2indep(hits["White"], size["White"], hits["Black"], size["Black"], method="newcomb")
    assert ours.loc["Black", ["shortfall_low", "shortfall_high"]].tolist() == pytest.approx(
        np.multiply(newcombe, size["Black"])
    )
    assert result.summary.loc["dp_ratio", "value"] == pytest.approx(rate[others].min() / rate["White"])
    assert result.summary.loc["dp", "value"] == pytest.approx(np.ptp(rate))


@pytest.mark.slow
@pytest.mark.parametrize("reference", ["a", None])
def test_among_equal_groups_one_audit_in_twenty_at_most_finds_a_difference(reference):
    rng, s = np.random.default_rng(0), np.repeat(list("abcdefgh"), 200)
    tables = (
        audit(None, rng.random(len(s)) < 0.5, s, reference=reference, n_resamples=19).by_group for _ in range(150)
    )
    assert 0 < sum(table["p_value"].min() <= 0.05 for table in tables) <= 12


def with_baseline(rows=ROWS, **settings):
    baseline = {"baseline_pred": rows["old"], "baseline_score": rows["old_score"]}
    return audit(
        rows["y"], rows["approved"], rows[["race", "sex"]], rows["score"], n_resamples=19, **baseline | settings
    )


@pytest.mark.parametrize("weights", [None, np.random.default_rng(0).lognormal(size=len(ROWS))])
def test_brier_scores_overall_and_by_group(weights):
    result = with_baseline(sample_weight=weights)

    def theirs(name, among=slice(None)):
        own = None if weights is None else weights[among]
        return pytest.approx(brier_score_loss(ROWS["y"][among], ROWS[name][among], sample_weight=own))

    assert result.summary.loc["brier", "value"] == theirs("score")
    assert result.baseline_summary.loc["brier", "value"] == theirs("old_score")
    assert result.matched_summary.loc["brier", "value"] == theirs("old_score")
    for race, row in result.by_group.loc["race"].iterrows():
        assert row["brier"] == theirs("score", ROWS["race"] == race)
        assert row["baseline_brier"] == theirs("old_score", ROWS["race"] == race)
        assert row["brier_low"] < row["brier"] < row["brier_high"] < row["brier_low"] + 0.06


def test_the_curves_and_their_plot():
    result = with_baseline()
    panels = plot_calibration(json.loads(result.to_json()), "race").axes
    assert len(panels) == 5
    for group, among in {"everyone": ROWS["y"] >= 0, "Black": ROWS["race"] == "Black"}.items():
        [panel] = (each for each in panels if ("All rows" if group == "everyone" else group) in each.get_title())
        for classifier, name in (("model", "score"), ("baseline", "old_score")):
            observed, mean = calibration_curve(ROWS["y"][among], ROWS[name][among], n_bins=10, strategy="quantile")
            own = result.calibration.query("classifier == @classifier and group == @group")
            assert pytest.approx(np.array([mean, observed])) == own[["mean_probability", "observed"]].to_numpy().T
            [line] = (line for line in panel.lines if line.get_label() == classifier.capitalize())
            assert pytest.approx(np.array([mean, observed])) == line.get_xydata().T
    assert f"{brier_score_loss(ROWS['y'], ROWS['score']):.4f}" in str(result)


def test_a_few_people_have_no_curve_and_no_published_score():
    rows = ROWS[:400].assign(race=["Few"] * 3 + ["Some"] * 30 + ["Many"] * 367)
    numbers = with_baseline(rows).to_dict()
    assert {row["group"] for row in numbers["calibration"] if row["attribute"] == "race"} == {"Many"}
    assert min(row["rows"] for row in numbers["calibration"]) >= 49
    [few] = (row for row in numbers["by_group"] if row["group"] == "Few")
    assert few["brier"] is few["baseline_brier"] is None


def test_scores_that_are_no_probabilities_have_neither():
    result = with_baseline(ROWS.assign(score=800 * ROWS["score"], old_score=800 * ROWS["old_score"]))
    assert np.isnan(result.summary.loc["brier", "value"])
    assert result.calibration is None
    with pytest.raises(InputError, match="needs outcomes, probabilities"):
        plot_calibration(result)
    only_the_baseline = with_baseline(ROWS.assign(score=800 * ROWS["score"]))
    assert only_the_baseline.calibration is None
    assert "Calibration" not in page_of(only_the_baseline)


def test_a_period_has_the_figures_of_an_audit_of_its_rows_alone():
    result = by_race_and_sex(TABLE, period=TABLE["quarter"], reference={"race": "White"})
    for quarter, rows in TABLE.groupby("quarter"):
        ours, alone = result.by_period.loc[quarter], by_race_and_sex(rows, reference={"race": "White"})
        shared = ours.columns.intersection(alone.by_group.columns)
        assert {"rows", "selection_rate_low", "impact_ratio_high", "tpr"} <= set(shared)
        pd.testing.assert_frame_equal(ours[shared], alone.by_group[shared])
        for metric in ("dp", "dp_ratio", "eo"):
            ends = ours.loc[("race", "Black"), [metric, f"{metric}_low", f"{metric}_high"]]
            assert ends.tolist() == alone.by_attribute.loc[("race", metric), ["value", "low", "high"]].tolist()
    assert by_race_and_sex(TABLE).by_period is None


def test_drift_is_the_population_stability_index_against_the_first_period():
    moved = (TABLE["quarter"] == "2024Q2") & (TABLE["race"] == "Black")
    table = TABLE.assign(score=TABLE["score"].mask(moved, TABLE["score"] ** 1.5))
    drift = by_race_and_sex(table, period=table["quarter"]).by_period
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
