"""The fitness, with the cost of a decision, KS and a user's own functions among its terms."""

import numpy as np
import pytest
from helpers import borrowers, noticed, quick
from sklearn.metrics import f1_score

from fairgenml import FairGenMLWarning, InputError, load, metrics

X, Y, S = borrowers(6_000)
NEW = borrowers(30_000, seed=1)
ALONE = {"alpha": 0, "mcc_floor": 0, "max_evaluations": 2}


def cost_of(decisions, y, fp, fn):
    return np.mean(fp * (decisions > y) + fn * (decisions < y))


def black_white_gap(y_true, y_pred, sensitive_features):
    return abs(y_pred[sensitive_features == "Black"].mean() - y_pred[sensitive_features == "White"].mean())


def test_fitness_by_hand():
    scores = {"dp": 0.1, "eo": 0.2, "abroca": 0.3, "mcc": 0.6, "tpr": 0.7}
    assert metrics.fitness(scores) == pytest.approx(0.8 * 0.2 + 0.2 * 0.25)
    assert metrics.fitness(scores, 0) == pytest.approx(0.25)
    assert metrics.fitness(scores, 1, fairness_metrics={"dp": 3, "eo": 1}) == pytest.approx(0.125)
    assert [metrics.scale(name, 0.8) for name in ("dp", "dp_ratio", "mcc")] == pytest.approx([0.8, 0.2, 0.1])


def test_an_undefined_gap_is_left_out_and_not_counted_as_zero():
    with pytest.warns(FairGenMLWarning, match="left out of the fitness: 'abroca'"):
        assert metrics.fitness({"dp": 0.1, "eo": 0.3, "abroca": np.nan, "mcc": 1, "tpr": 1}, 1) == pytest.approx(0.2)


@pytest.mark.parametrize("fn", [1, 5])
def test_the_least_cost_is_at_bayes_threshold_in_any_unit(fn):
    models = [
        quick(performance_metrics="cost", error_costs={"fp": unit, "fn": fn * unit}, **ALONE).fit(X, Y, S)
        for unit in (1, 1_000)
    ]
    assert models[0].threshold_ == pytest.approx(1 / (1 + fn), abs=0.06)
    assert models[1].threshold_ == pytest.approx(models[0].threshold_)
    assert models[1].best_scores_["error"] == pytest.approx(models[0].best_scores_["error"])
    cost = cost_of(models[0].predict(NEW[0]), NEW[1], 1, fn)
    assert models[0].best_scores_["cost"] == pytest.approx(cost, rel=0.06)
    assert models[0].audit(*NEW, n_resamples=19).summary.loc["cost", "value"] == pytest.approx(cost)


def test_bounds_on_cost_and_ks_are_kept_while_the_gap_closes():
    costs = {"fp": 100, "fn": 500}
    free = quick(alpha=1, mcc_floor=0, error_costs=costs, fairness_metrics="dp", evolution=None, max_evaluations=2)
    free.fit(X, Y, S["race"])
    assert cost_of(free.predict(NEW[0]), NEW[1], **costs) > 49
    model = free.set_params(constraints={"cost": 49, "ks": 0.46})
    result = model.fit(X, Y, S["race"]).audit(*NEW[:2], NEW[2]["race"], n_resamples=19)
    assert [check["constraint"] for check in result.to_dict()["bounds"] if check["met"]] == ["cost <= 49", "ks >= 0.46"]
    assert result.summary.loc["dp", "value"] < result.matched_summary.loc["dp", "value"] / 2


def test_ks_as_the_goal_picks_the_trial_with_the_highest():
    model = quick(performance_metrics="ks", **ALONE | {"max_evaluations": 8}).fit(X, Y, S)
    assert model.trials_["ks"].nunique() > 2
    assert model.best_scores_["ks"] == pytest.approx(model.trials_["ks"].max(), abs=0.001)
    assert model.best_scores_["ks"] == pytest.approx(1 - model.best_scores_["fitness"])


def test_own_metrics_appear_in_the_explanation_and_the_audit(tmp_path):
    chosen = {"fairness_metrics": {(black_white_gap, "race"): 2, ("eo", "sex"): 1}, "performance_metrics": [f1_score]}
    model = quick(**chosen, max_evaluations=1).fit(X[:2_000], Y[:2_000], S[:2_000])
    new = [part[:2_000] for part in NEW]
    assert all(f"\n  {name} " in model.explain() for name in ("black_white_gap[race]", "eo[sex]", "f1_score"))
    result, decisions = model.audit(*new, n_resamples=19), model.predict(new[0])
    gap = black_white_gap(new[1], decisions, new[2]["race"])
    assert result.summary.loc[["black_white_gap[race]", "f1_score"], "value"].tolist() == [
        gap,
        f1_score(new[1], decisions),
    ]
    before = black_white_gap(new[1], model.baseline_pipeline_.predict(new[0]), new[2]["race"])
    assert result.baseline_summary.loc["black_white_gap[race]", "value"] == before
    assert all("f1_score" in text for text in (str(result), result.to_html()))
    model.save(tmp_path / "model.fgml")
    with noticed(r"'black_white_gap\[race\]', 'f1_score' was not measured"):
        load(tmp_path / "model.fgml").audit(*new, n_resamples=19)
    assert load(tmp_path / "model.fgml").set_params(**chosen).audit(*new, n_resamples=19).summary.equals(result.summary)


def test_a_metric_on_one_attribute_is_given_the_rows_that_lack_the_others():
    def share_given(y_true, y_pred, sensitive_features):
        return len(y_true) / len(Y)

    s = S.assign(sex=S["sex"].mask(X["noise"] > 0))
    model = quick(fairness_metrics=[share_given, (share_given, "race")], max_evaluations=1).fit(X, Y, s)
    expected = {"share_given": s["sex"].notna().mean(), "share_given[race]": 1}
    assert {name: model.best_scores_[name] for name in expected} == expected
    assert model.audit(X, Y, s, n_resamples=19).summary.loc[list(expected), "value"].to_dict() == expected


def test_a_goal_on_one_attribute_closes_that_gap_and_survives_saving(tmp_path):
    s = S.assign(debts=X["debt"] + X["noise"] > 0)
    model = quick(fairness_metrics={("dp", "race"): 1}, mcc_floor=0.6).fit(X, Y, s)
    gaps = model.audit(
        *NEW[:2], NEW[2].assign(debts=NEW[0]["debt"] + NEW[0]["noise"] > 0), n_resamples=19
    ).by_attribute["value"]
    assert gaps["race", "dp"] < 0.06 < 0.15 < gaps["debts", "dp"]
    model.save(tmp_path / "model.fgml")
    assert load(tmp_path / "model.fgml").fit(X, Y, s).best_scores_ == model.best_scores_


def test_a_function_with_a_built_in_name_gets_a_prefix_and_leaves_the_built_in_metric_alone():
    def ks(y_true, y_pred):
        return 0.25

    def cost(y_true, y_pred):
        return 0.5

    def brier(y_true, y_pred):
        return 0.75

    settings = {"constraints": {"ks": 0.3}, "error_costs": {"fp": 1, "fn": 1}, "max_evaluations": 1}
    model = quick(performance_metrics=[ks, cost, brier], **settings).fit(X[:1_000], Y[:1_000], S[:1_000])
    audited = model.audit(*(part[:1_000] for part in NEW), n_resamples=19).matched_summary["value"]
    for scores in (model.best_scores_, audited):
        assert [scores[name] for name in ("own_ks", "own_cost", "own_brier")] == [0.25, 0.5, 0.75]
        assert scores["ks"] > 0.4
        assert scores["cost"] == pytest.approx(1 - scores["accuracy"])
    assert audited["brier"] < 0.25


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"performance_metrics": "cost"}, "needs the cost of each kind of error"),
        ({"max_loss": {"cost": 1}}, "needs the cost of each kind of error"),
        ({"error_costs": {"fp": 1}}, "must give both fp and fn"),
        ({"error_costs": {"fp": 1, "fn": -1}}, "The cost of fn must be a number of at least 0"),
        ({"error_costs": {"fp": 0, "fn": 0}}, "both 0"),
        ({"fairness_metrics": [("dp", "rase")]}, "Did you mean 'race'"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        quick(**settings).fit(X, Y, S)
