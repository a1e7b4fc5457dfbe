"""Each metric's value, interval and chance level."""

import numpy as np
import pandas as pd
import pytest
from audit_helpers import of_decisions
from helpers import borrowers, from_counts
from scipy import stats
from scipy.special import ndtr, ndtri
from statsmodels.stats.proportion import confint_proportions_2indep

from fairgenml import audit, metrics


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


@pytest.mark.slow
def test_the_intervals_of_ks_and_cost_cover_the_truth():
    def measured(rows, seed):
        X, y, s = borrowers(rows, seed)
        scores = X["debt"] - X["income"]
        result = audit(y, scores > 1, s["sex"], scores, error_costs={"fp": 1, "fn": 5}, n_resamples=19)
        return result.summary.loc[["ks", "cost"]]

    truth, samples = measured(400_000, 999)["value"], [measured(1_500, seed) for seed in range(150)]
    assert (sum(truth.between(each["low"], each["high"]) for each in samples) / len(samples)).between(0.9, 0.995).all()


def test_a_reference_with_the_lowest_rate_gives_a_ratio_above_one():
    row = of_decisions(reference={"race": "Black"}).summary.loc["dp_ratio"]
    assert 1 < row["value"] < row["high"]


def test_results_are_seeded():
    counts = from_counts(a=(50, 100), b=(42, 100))
    assert audit(*counts).to_json() == audit(*counts).to_json() != audit(*counts, random_state=1).to_json()
