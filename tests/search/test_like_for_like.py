"""No gain is credited that comes from the cut-off, from a lucky choice, or from other folds."""

import re

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_difference, demographic_parity_ratio
from helpers import quick
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import matthews_corrcoef

from fairgenml import Evolution, FairGenMLWarning, audit, load
from fairgenml.cli import main
from fairgenml.datasets import make_loans
from fairgenml.search import _finalists, _generations, _verdict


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


@pytest.mark.parametrize("favourable", [0, 1])
def test_a_search_that_only_moves_the_cut_off_says_so(loans, tmp_path, favourable):
    goal = {"alpha": 0, "performance_metrics": ["accuracy"], "mcc_floor": 0, "favourable_label": favourable}
    constraints = {"selection_rate": (0, 1), "dp_ratio": 0.85}
    goal["evolution"] = Evolution(weigh_columns=False)
    with pytest.warns(FairGenMLWarning, match="change in dp_ratio.*comes from moving the cut-off"):
        model = quick(constraints=constraints, train_on_groups=False, max_evaluations=1, **goal).fit(*loans)
    model.save(tmp_path / "model.fgml")
    for name in ("selection_rate", "dp", "dp_ratio"):
        usual, same, own = re.search(rf"^  {name} +(\S+) +(\S+) +(\S+)$", model.explain(), re.M).groups()
        assert float(same) == pytest.approx(float(own), abs=0.006)
        assert abs(float(usual) - float(own)) > 0.03
    assert load(tmp_path / "model.fgml").explain() == model.explain()


def test_the_baseline_is_scored_on_the_winners_folds(loans):
    """With one learner that has no settings to vary and no masks, the winner's scores are the baseline's."""
    evolution = Evolution(instance_selection=None, feature_selection=False, ensemble_size=1)
    goal = {"alpha": 0, "performance_metrics": ["mcc"], "evolution": evolution}
    learners = [(LogisticRegression(), {"fit_intercept": [True], "warm_start": [False, True]})]
    model = quick(learners=learners, max_evaluations=2, **goal).fit(loans.X[["debt_ratio"]], *loans[1:])
    assert model.trials_["fresh_fitness"].notna().all()
    assert model.best_scores_ == pytest.approx(model.baseline_scores_, abs=2e-4)
    assert model.baseline_scores_["auc"] != model.trials_.loc[0, "auc"]


def test_own_metrics_are_corrected_as_the_built_in_ones_are(loans):
    few = [part[:400] for part in loans]
    model = quick(alpha=0.1, performance_metrics=[matthews_corrcoef], max_evaluations=1, evolution=None).fit(*few)
    assert model.best_scores_["matthews_corrcoef"] == pytest.approx(model.best_scores_["mcc"])


@pytest.mark.slow
def test_on_200_rows_no_model_is_worse_than_the_baseline_by_its_own_fitness():
    fell_back = 0
    for seed in range(24, 32):
        X, y, s = make_loans(200, random_state=seed)
        model = quick(max_evaluations=3, learners=["lightgbm"], random_state=seed).fit(X, y, s)
        assert model.best_scores_["fitness"] <= model.baseline_scores_["fitness"] + 1e-9
        if any("the model is the baseline" in notice for notice in model.notices_):
            fell_back += 1
            assert (model.predict_proba(X) == model.baseline_pipeline_.predict_proba(X)).all()
            assert (model.predict(X) == model.baseline_pipeline_.predict(X)).all()
            assert not [notice for notice in model.notices_ if "alpha" in notice]
    assert 0 < fell_back < 5


def test_closing_a_gap_that_chance_made_is_not_passed_off_as_a_gain(loans):
    def doubted(model):
        return any("smaller gaps may be noise" in notice for notice in model.notices_)

    shuffled = [np.random.default_rng(seed).integers(4, size=3_000) for seed in range(4)]
    for model in (quick(max_evaluations=1).fit(*loans[:2], groups) for groups in shuffled):
        same, own = re.search(r"^  dp +\S+ +(\S+) +(\S+)$", model.explain(), re.M).groups()
        assert doubted(model) or float(own) > float(same) - 0.006
    assert not doubted(quick(max_evaluations=1).fit(*loans))


@pytest.mark.parametrize(
    ("stage", "seconds", "value", "warning"),
    [
        (_finalists, "for_weights", 1e9, "not scored again on fresh folds, for lack of time"),
        (_verdict, "_seconds_left", 0.0, "for lack of time. So they may flatter the model"),
    ],
)
def test_a_stage_that_is_skipped_for_lack_of_time_is_reported(loans, monkeypatch, stage, seconds, value, warning):
    monkeypatch.setattr(stage, seconds, lambda *_: value)
    monkeypatch.setattr(_generations, "for_later_stages", lambda *_: 0.0)
    with pytest.warns(FairGenMLWarning, match=warning):
        model = quick(evolution=None, time_budget=600).fit(*loans)
    assert warning in model.explain()
