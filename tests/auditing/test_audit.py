import json

import numpy as np
import pandas as pd
import pytest
from helpers import from_counts, noticed
from scipy import stats
from scipy.special import ndtr, ndtri
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from fairgenml import FairGenMLWarning, InputError, audit, metrics
from fairgenml.auditing._proxies import cramers_v


@pytest.fixture(scope="module")
def audited(model, new_loans):
    return model.audit(*new_loans)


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


def test_the_summary_holds_every_metric_inside_its_interval(audited, model, new_loans):
    summary, X = audited.summary, new_loans.X
    expected = metrics.evaluate(new_loans.y, model.predict(X), new_loans.s, model.predict_proba(X)[:, 1])
    assert list(summary) == ["value", "low", "high", "chance", "p_value"]
    assert summary["value"].drop("brier").to_dict() == pytest.approx(expected)
    assert ((summary["low"] <= summary["value"]) & (summary["value"] <= summary["high"])).all()
    assert audited.by_attribute.loc[("sex", "dp"), "value"] == metrics.dp(new_loans.y, model.predict(X), X["sex"])


def test_two_groups_give_newcombes_interval_and_fishers_p_value():
    row = audit(*from_counts(a=(70, 100), b=(55, 100)), n_resamples=20_000).summary.loc["dp"]
    assert (row["low"], row["high"]) == pytest.approx(confint_proportions_2indep(70, 100, 55, 100, method="newcomb"))
    assert row["p_value"] == pytest.approx(stats.fisher_exact([[70, 30], [55, 45]]).pvalue, abs=0.005)


@pytest.mark.slow
def test_the_chance_level_equals_shuffling_the_rows():
    rng = np.random.default_rng(0)
    s = np.repeat(list("abcd"), [400, 150, 100, 90])
    y = (rng.random(len(s)) < np.where(s == "a", 0.6, 0.45)).astype(int)
    score = y + rng.normal(size=len(y))
    pred, shuffled = (score > 0.5).astype(int), []
    for _ in range(200):
        within = s.copy()
        for label in (0, 1):
            within[y == label] = rng.permutation(s[y == label])
        shuffled.append(metrics.evaluate(y, pred, within, score) | {"dp": metrics.dp(y, pred, rng.permutation(s))})
    chance = audit(y, pred, s, score).summary["chance"]
    for metric in ("dp", "eo", "abroca"):
        assert chance[metric] == pytest.approx(pd.DataFrame(shuffled)[metric].mean(), rel=0.08)


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [(300, 150), (600, 300, 200, 120, 100, 100)])
@pytest.mark.parametrize("handicap", [0.0, 0.7])
def test_intervals_cover_the_truth_and_a_fair_classifier_is_flagged_at_the_nominal_rate(sizes, handicap):
    """Scores are normal, and the last group's positives score lower by the handicap, so the truth is known."""
    tpr, weak_tpr, fpr = ndtr(0.7), ndtr(0.7 - handicap), ndtr(-0.7)
    grid = ndtri((np.arange(20_000) + 0.5) / 20_000)
    truth = {
        "dp": (tpr - weak_tpr) / 2,
        "eo": tpr - weak_tpr,
        "dp_ratio": (weak_tpr + fpr) / (tpr + fpr),
        "abroca": (ndtr(grid + 1.4) - ndtr(grid + 1.4 - handicap)).mean(),
    }
    rng, s, runs = np.random.default_rng(1), np.repeat(np.arange(len(sizes)), sizes), []
    for seed in range(100):
        y = rng.integers(0, 2, len(s))
        score = rng.normal(size=len(s)) + y * (1.4 - handicap * (s == s[-1]))
        runs.append(audit(y, (score > 0.7) * 1, s, score, n_resamples=59, random_state=seed).summary.loc[list(truth)])
    for metric, true in truth.items():
        rows = pd.DataFrame([run.loc[metric] for run in runs])
        assert ((rows["low"] <= true) & (true <= rows["high"])).mean() >= 0.9, metric
        flagged = (rows["p_value"] <= 0.05).mean()
        assert flagged > 0.2 if handicap else 0 < flagged <= 0.1, metric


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


@pytest.mark.slow
@pytest.mark.parametrize("min_group_size", [0, 30])
def test_undefined_rates_stay_undefined_and_json_is_strict(min_group_size):
    y, pred, s = from_counts(a=(0, 100), b=(0, 100), c=(0, 1))
    s = pd.Series(s).mask(np.arange(len(s)) < 7)
    result = audit(y, pred, s, np.zeros(len(y)), min_group_size=min_group_size)
    assert result.unknown == {"s": 7}
    assert result.by_group.loc["s", ["precision", "impact_ratio"]].isna().all(axis=None)
    assert np.isnan(result.by_group.loc[("s", "c"), "tpr"])
    parsed = json.loads(result.to_json(), parse_constant=pytest.fail)
    assert {row["metric"]: row["value"] for row in parsed["summary"]}["dp_ratio"] is None
    assert "undefined" in result.to_html()


@pytest.mark.parametrize(
    ("now", "notice"),
    [
        (
            {"a": (40, 100), "b": (30, 100)},
            "closed only because a group was made worse off: 'a' fell from 60.0% to 40.0%",
        ),
        ({"a": (20, 100), "b": (10, 100)}, "fewer people of every group"),
    ],
)
def test_levelling_down_is_called_out(now, notice):
    y, before, s = from_counts(a=(60, 100), b=(30, 100))
    with pytest.warns(FairGenMLWarning, match=notice):
        changes = audit(y, from_counts(**now)[1], s, baseline_pred=before).changes.loc["s"]
    assert changes["lost"].tolist() == [60 - now["a"][0], 30 - now["b"][0]]


def test_levelling_up_is_not():
    y, before, s = from_counts(a=(60, 100), b=(30, 100))
    result = audit(y, from_counts(a=(58, 100), b=(50, 100))[1], s, baseline_pred=before, favourable_label=1)
    assert result.notices == []
    assert result.changes.loc["s", "gained"].tolist() == [0, 20]


def test_proxies_are_found_and_marked(audited, model):
    strongest = audited.proxies.groupby("attribute").first()
    assert strongest["column"].to_dict() == {"ethnicity": "district", "sex": "occupation"}
    assert audited.proxies["kept"].tolist() == audited.proxies["column"].isin(model.best_genome_["columns"]).tolist()
    rng = np.random.default_rng(0)
    assert cramers_v(rng.integers(0, 200, 1000), rng.integers(0, 2, 1000)) < 0.2  # uncorrected, it is about 0.45


def test_results_are_seeded():
    counts = from_counts(a=(50, 100), b=(42, 100))
    assert audit(*counts).to_json() == audit(*counts).to_json() != audit(*counts, random_state=1).to_json()


def test_an_unseen_category_is_kept_for_the_report(model, new_loans):
    X = new_loans.X[:500].copy()
    X.loc[:99, "occupation"] = "astronaut"
    result = model.audit(X, new_loans.y[:500], n_resamples=19)
    assert sum("'occupation' holds categories" in notice for notice in json.loads(result.to_json())["notices"]) == 1


def test_auditing_the_training_rows_is_called_out(model, loans, audited):
    with pytest.warns(FairGenMLWarning, match="rows that the model was trained on"):
        model.audit(loans.X, loans.y, n_resamples=19)
    assert not any("trained on" in notice for notice in audited.notices)


def test_a_missing_score_is_refused():
    y, pred, s = from_counts(a=(5, 10), b=(5, 10))
    with pytest.raises(InputError, match=r"y_score is missing.*index 3"):
        audit(y, pred, s, np.where(np.arange(20) == 3, np.nan, 0.5))
