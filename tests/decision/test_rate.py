"""The selection rate is settled before the search, and held."""

import numpy as np
import pandas as pd
import pytest
from helpers import borrowers, quick
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

from fairgenml import Evolution, FairGenMLWarning

(X, Y, S), (ROWS, TRUTH, _) = borrowers(5_000), borrowers(30_000, seed=1)
PLAIN = LogisticRegression().fit(X, Y).predict_proba(ROWS)[:, 1]
COSTS = {"fp": 1, "fn": 6}


def called_positive(**settings):
    model = quick(max_evaluations=1, **settings).fit(X, Y, S["race"])
    return model.predict(ROWS).mean(), model.explain()


@pytest.mark.parametrize(
    ("settings", "share", "words"),
    [
        ({}, Y.mean(), "the share of that outcome in y"),
        ({"alpha": 0, "performance_metrics": ["auc"]}, Y.mean(), "the share of that outcome in y"),
        ({"alpha": 0, "constraints": {"dp": 0.9}}, Y.mean(), "the share of that outcome in y"),
        ({"performance_metrics": ["accuracy"]}, (PLAIN > 0.5).mean(), "best on 'accuracy'"),
        ({"error_costs": COSTS}, (PLAIN > 1 / 7).mean(), "best on 'cost'"),
        (
            {"error_costs": COSTS, "baseline": FixedThresholdClassifier(LogisticRegression(), threshold=0.3)},
            (PLAIN > 0.3).mean(),
            "that of your baseline",
        ),
        ({"constraints": {"selection_rate": (0.5, 0.52)}, "baseline": LogisticRegression()}, 0.49, "free inside"),
    ],
)
def test_the_first_rule_that_applies_sets_it(settings, share, words):
    found, text = called_positive(favourable_label=0, **settings)
    assert found == pytest.approx(share, abs=0.025)
    assert words in text


def test_it_does_not_depend_on_which_class_is_called_positive_unless_the_fitness_is_set_free():
    held, turned, free = (
        quick(max_evaluations=1, favourable_label=0, **settings).fit(X, Y, S["race"]).predict(ROWS)
        for settings in ({}, {"pos_label": 0}, {"constraints": {"selection_rate": (0, 1)}})
    )
    assert held.mean() == pytest.approx(turned.mean(), abs=0.01)
    assert (held != turned).mean() < 0.08
    assert abs(free.mean() - held.mean()) > 0.04


def test_a_bound_on_recall_asks_for_a_cut_too():
    model = quick(max_evaluations=1, constraints={"tpr": 0.85}).fit(X, Y, S["race"])
    assert model.constraints_met_
    assert 0.84 < model.predict(ROWS)[TRUTH == 1].mean() < 0.93


def test_a_bound_is_not_kept_by_giving_everyone_one_answer():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=6_000)
    weak = pd.DataFrame({"score": rng.normal(group * 1.0)})
    y = (rng.random(6_000) < expit(0.5 * weak["score"] - 0.1)) * 1
    goal = {"alpha": 0, "performance_metrics": ["accuracy"], "mcc_floor": 0, "train_on_groups": False}
    with pytest.warns(FairGenMLWarning, match="misses the constraints dp <= 0.05"):
        model = quick(max_evaluations=1, constraints={"dp": 0.05}, **goal).fit(weak, y, group)
    usual = model.baseline_scores_["selection_rate"]
    assert not model.constraints_met_
    assert abs(model.predict(weak).mean() - usual) < min(usual, 1 - usual) / 4 + 0.01


def test_a_bound_that_needs_another_rate_moves_it_only_as_far_as_it_needs():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=20_000)
    table = pd.DataFrame({"score": rng.normal(group * 1.0)})
    y = (rng.random(20_000) < expit(2 * table["score"] - 1.6)) * 1
    goal = {"alpha": 0, "mcc_floor": 0, "caution": 0, "train_on_groups": False, "favourable_label": 1}

    def ratio(share):
        selected = table["score"] > table["score"].quantile(1 - share)
        return selected[group == 0].mean() / selected[group == 1].mean()

    needed = 1.1 * y.mean()
    model = quick(max_evaluations=1, constraints={"dp_ratio": ratio(needed)}, **goal).fit(table, y, group)
    assert model.constraints_met_
    assert model.predict(table).mean() == pytest.approx(needed, abs=0.015)


def test_a_fixed_cut_does_not_hold_it_and_says_so():
    with pytest.warns(
        FairGenMLWarning, match=r"selects far more people than the baseline: it gives .* to 9\d.*against 6"
    ):
        quick(max_evaluations=1, evolution=Evolution(tune_threshold=False)).fit(X[["debt"]], Y, S["race"])
