"""The comparison with a baseline."""

import re

import numpy as np
import pandas as pd
import pytest
from audit_helpers import of_decisions
from fairlearn.metrics import demographic_parity_difference, demographic_parity_ratio
from helpers import TABLE, from_counts
from scipy.special import expit

from fairgenml import FairGenMLWarning, audit
from fairgenml.cli import main


def test_the_baseline_is_compared_against_the_same_reference():
    result = of_decisions(reference="White", baseline_pred=TABLE["old"], baseline_score=TABLE["old_score"])
    same = (TABLE["old_score"].rank(ascending=False) <= TABLE["approved"].sum()).groupby(TABLE["race"]).mean()
    assert result.matched_summary.loc["dp_ratio", "value"] == pytest.approx(same["Black"] / same["White"])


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


def applicants(rows=6_000, seed=0):
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=rows)
    score = expit(rng.normal(0.8 * group, 1.2))
    return (rng.random(rows) < score) * 1, group, score


def audited(y, decisions, group, baseline, baseline_score, **settings):
    settings = {"favourable_label": 1, "n_resamples": 19} | settings
    return audit(y, decisions * 1, group, baseline_pred=baseline * 1, baseline_score=baseline_score, **settings)


def test_a_moved_cut_off_is_no_gain():
    y, group, score = applicants()
    generous = score > np.quantile(score, 0.2)
    result = audited(y, generous, group, score > 0.65, score, constraints={"dp_ratio": 0.7})
    ratio = demographic_parity_ratio(y, generous, sensitive_features=group)
    assert result.baseline_summary.loc["dp_ratio", "value"] < ratio - 0.2
    assert result.matched_summary.loc["dp_ratio", "value"] == pytest.approx(ratio)
    for text in (repr(result), result.to_html()):
        assert f"the lowest impact ratio is unchanged at {ratio:.3f}" in text
        assert f"the baseline at the same selection rate has {ratio:.3f}" in text
        assert not re.search("(rose|fell) from", text)


@pytest.mark.parametrize("favourable", [0, 1])
def test_a_real_gain_is_credited_against_the_baseline_at_the_same_rate(favourable):
    y, group, score = applicants()
    even = score > np.where(group, 0.6, 0.42)
    result = audited(y, even, group, score > 0.8, score, favourable_label=favourable)
    before = demographic_parity_difference(y, score >= np.sort(score)[-even.sum()], sensitive_features=group)
    assert result.matched_summary.loc["selection_rate", "value"] == result.summary.loc["selection_rate", "value"]
    assert f"(DP) fell from {before:.3f} to {result.summary.loc['dp', 'value']:.3f}" in repr(result)


def test_tied_scores_are_matched_in_proportion_and_not_by_the_order_of_rows():
    y, group, score = applicants()
    order = np.argsort(group)
    y, group, score = y[order], group[order], score[order]
    result = audited(y, score > 0.5, group, score > 0.9, np.zeros(len(y)))
    assert result.matched_summary.loc["selection_rate", "value"] == (score > 0.5).mean()
    assert result.matched_summary.loc["dp", "value"] < 0.002


def test_between_equally_fair_models_a_change_is_seldom_called_sure():
    claims = 0
    for seed in range(60):
        y, group, score = applicants(1_500, seed)
        first, second = score + np.random.default_rng([seed, 1]).normal(0, 0.1, (2, len(y)))
        claims += bool(re.search(r"\(DP\) (fell|rose)", repr(audited(y, first > 0.6, group, second > 0.4, second))))
    assert claims <= 7


def test_without_the_baselines_scores_no_change_is_credited(tmp_path, capsys):
    y, group, score = applicants()
    table = pd.DataFrame({"y": y, "g": group, "new": (score > 0.3) * 1, "old": (score > 0.7) * 1, "p": score})
    table.to_csv(tmp_path / "t.csv", index=False)
    command = [
        "audit",
        str(tmp_path / "t.csv"),
        "--target",
        "y",
        "--sensitive",
        "g",
        "--prediction",
        "new",
        "--resamples",
        "19",
    ]
    assert audited(y, table["new"], group, table["old"], None).matched_summary is None
    assert main([*command, "--baseline-prediction", "old"]) == 0
    assert "no change is credited to the model" in capsys.readouterr().out
    assert main([*command, "--baseline-prediction", "old", "--baseline-score", "p"]) == 0
    assert "(DP) is unchanged" in capsys.readouterr().out
