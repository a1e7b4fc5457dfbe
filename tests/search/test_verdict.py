"""No gain is credited that comes from the cut-off, from a lucky choice, or from other folds."""

import re

import numpy as np
import pytest
from helpers import quick
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import matthews_corrcoef

from fairgenml import Evolution, FairGenMLWarning, load
from fairgenml.datasets import make_loans
from fairgenml.search import _verdict
from fairgenml.search._budget import Reserve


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

    for seed in range(3):
        groups = np.random.default_rng(seed).integers(4, size=3_000)
        model = quick(max_evaluations=1, fairness_metrics=["dp"], alpha=0.95).fit(*loans[:2], groups)
        same, own = re.search(r"^  dp +\S+ +(\S+) +(\S+)$", model.explain(), re.M).groups()
        assert float(own) < float(same) - 0.006
        assert doubted(model)
    assert not doubted(quick(max_evaluations=1).fit(*loans))


@pytest.mark.parametrize(
    ("stage", "seconds", "value", "warning"),
    [
        (Reserve, "for_weights", 1e9, "not scored again on fresh folds, for lack of time"),
        (_verdict, "_seconds_left", 0.0, "for lack of time. So they may flatter the model"),
    ],
)
def test_a_stage_that_is_skipped_for_lack_of_time_is_reported(loans, monkeypatch, stage, seconds, value, warning):
    monkeypatch.setattr(stage, seconds, lambda *_: value)
    monkeypatch.setattr(Reserve, "for_later_stages", lambda *_: 0.0)
    with pytest.warns(FairGenMLWarning, match=warning):
        model = quick(evolution=None, time_budget=600).fit(*loans)
    assert warning in model.explain()
