"""The Brier score and calibration curves, against scikit-learn's."""

import json

import numpy as np
import pytest
from helpers import applications, borrowers, quick
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss
from sklearn.svm import LinearSVC

from fairgenml import InputError, audit
from fairgenml.report import plot_calibration

ROWS = applications(9_000)


def audited(rows=ROWS, **settings):
    baseline = {"baseline_pred": rows["old"], "baseline_score": rows["old_score"]}
    return audit(
        rows["y"], rows["approved"], rows[["race", "sex"]], rows["score"], n_resamples=19, **baseline | settings
    )


@pytest.mark.parametrize("weights", [None, np.random.default_rng(0).lognormal(size=len(ROWS))])
def test_brier_scores_overall_and_by_group(weights):
    result = audited(sample_weight=weights)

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
    result = audited()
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
    numbers = audited(rows).to_dict()
    assert {row["group"] for row in numbers["calibration"] if row["attribute"] == "race"} == {"Many"}
    assert min(row["rows"] for row in numbers["calibration"]) >= 49
    [few] = (row for row in numbers["by_group"] if row["group"] == "Few")
    assert few["brier"] is few["baseline_brier"] is None


def test_scores_that_are_no_probabilities_have_neither():
    result = audited(ROWS.assign(score=800 * ROWS["score"], old_score=800 * ROWS["old_score"]))
    assert np.isnan(result.summary.loc["brier", "value"])
    assert result.calibration is None
    with pytest.raises(InputError, match="needs outcomes, probabilities"):
        plot_calibration(result)
    only_the_baseline = audited(ROWS.assign(score=800 * ROWS["score"]))
    assert only_the_baseline.calibration is None
    assert "Calibration" not in only_the_baseline.to_html()


@pytest.mark.parametrize("baseline", [("bureau", 600.0), LinearSVC()])
def test_a_baseline_that_gives_no_probabilities_is_not_held_to_them(baseline):
    X, y, s = borrowers(3_000)
    X["bureau"] = 650 - 40 * (X["debt"] - X["income"])
    model = quick(baseline=baseline, favourable_label=0, max_evaluations=1).fit(X[:2_000], y[:2_000], s[:2_000])
    result = model.audit(X[2_000:], y[2_000:], s[2_000:], n_resamples=19)
    assert result.baseline_summary.loc["auc", "value"] > 0.7
    assert np.isnan(result.baseline_summary.loc["brier", "value"])
    assert set(result.calibration["classifier"]) == {"model"}
    assert "The baseline gave no probabilities" in result.to_html()
