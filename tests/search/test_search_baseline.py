"""The search for a less discriminatory alternative to the user's own model."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import Moody, borrowers, clockless, quick
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier, KFold, TimeSeriesSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from fairgenml import Evolution, FairAutoML, FairGenMLWarning, InputError, SearchError, load
from fairgenml.cli import main
from fairgenml.data._training_data import TrainingData
from fairgenml.report import plot_alternatives

X, Y, S = borrowers(12_000)
NEW = borrowers(20_000, seed=1)
CURRENT = FixedThresholdClassifier(LogisticRegression(C=0.37), threshold=0.3)
FROZEN = FrozenEstimator(clone(CURRENT).fit(*borrowers(12_000, seed=2)[:2]))
LENDER = {
    "baseline": CURRENT,
    "max_loss": {"auc": 0.02},
    "constraints": {"selection_rate": "baseline"},
    "train_on_groups": False,
    "reference": {"race": "White"},
    "favourable_label": 0,
    "max_evaluations": 6,
}


def lender(**settings):
    return quick(**LENDER | settings)


def ratio(decisions, race):
    approved = pd.Series(decisions == 0).groupby(race.to_numpy()).mean()
    return approved["Black"] / approved["White"]


def first_line(result):
    page = re.sub(r"<(style|h1|head)\b.*?</\1>", "", result.to_html(), flags=re.S)
    return re.sub(r"<[^>]+>", "\n", page).strip().splitlines()[0]


@pytest.fixture(scope="module")
def found():
    return lender(evolution=Evolution(), max_evaluations=10).fit(X, Y, S["race"])


def test_the_proxy_is_dropped_and_the_ratio_rises_on_new_rows_at_the_baselines_rate(found):
    rows, y, s = NEW
    current = clone(CURRENT).fit(X, Y)
    before, now = current.predict(rows), found.predict(rows.drop(columns="area"))
    assert found.improved_
    assert found.constraints_met_
    assert ratio(now, s["race"]) > ratio(before, s["race"]) + 0.1
    assert now.mean() == pytest.approx(before.mean(), abs=0.01)
    aucs = [roc_auc_score(y, each.predict_proba(rows)[:, 1]) for each in (current, found)]
    assert 0 < aucs[0] - aucs[1] < 0.02
    assert np.array_equal(found.baseline_pipeline_.predict(rows), before)
    assert not hasattr(CURRENT, "estimator_")


def test_the_report_opens_with_the_finding_and_checks_the_loss_against_the_baseline_on_its_own_rows(found):
    result = found.audit(*NEW[:2], NEW[2]["race"], n_resamples=19)
    assert first_line(result) == "A less discriminatory alternative was found, and these rows confirm it"
    assert str(result).startswith("A less discriminatory")
    assert result.to_dict()["reference"] == {"race": "White"}
    check = next(each for each in result.to_dict()["bounds"] if each["metric"] == "auc")
    theirs = roc_auc_score(NEW[1], found.baseline_pipeline_.predict_proba(NEW[0])[:, 1])
    assert check["limit"] == pytest.approx(theirs - 0.02)
    assert check["high"] - check["low"] < np.ptp(result.summary.loc["auc", ["low", "high"]]) / 2
    assert "It does without &#39;area&#39;" in result.to_html()

    def opening(*rows):
        return " ".join(str(found.audit(*rows, n_resamples=19)).split(".")[0].split())

    assert opening(X, Y, S["race"]) == "The search found an alternative, which these rows cannot test"
    assert opening(*NEW[:2], NEW[2]["race"].str[0]) == "The search found an alternative, which these rows cannot test"
    assert opening(NEW[0], None, NEW[2]["race"]).endswith("its gain; not every bound could be checked")
    now, before = (each.predict(NEW[0]) == 0 for each in (found, found.baseline_pipeline_))
    lifted = NEW[2]["race"].mask(now & (NEW[0].index % np.where(before, 100, 10) == 0), "All approved")
    assert opening(*NEW[:2], lifted).endswith("its gain; the gap in selection rates is wider by 'race'")
    unrelated = np.random.default_rng(0).permutation(NEW[2]["race"])
    assert "on these rows no gain is beyond noise" in opening(*NEW[:2], unrelated)


def test_the_plot_has_every_alternative_with_the_baseline_and_the_allowed_loss(found):
    lines = {line.get_label(): line for line in plot_alternatives(found).axes[0].lines}
    kept = found.trials_.query("constraints_met")
    assert lines["An alternative"].get_xdata() == pytest.approx(kept["ratio[race=Black]"].to_numpy())
    assert lines["An alternative"].get_ydata() == pytest.approx(kept["auc"].to_numpy())
    assert lines["The allowed loss"].get_ydata()[0] == pytest.approx(found.baseline_scores_["auc"] - 0.02)
    assert lines["Baseline"].get_xdata()[0] == pytest.approx(found.baseline_scores_["dp_ratio"])


def test_the_search_starts_from_the_baselines_settings_and_tries_the_proxy_first(found):
    trials = found.trials_.set_index("origin")
    assert '"C": 0.37' in trials.loc["baseline_settings", "params"]
    assert trials.loc[["columns"], "dropped_columns"].iloc[0] == ("area",)
    assert all({*kept, *dropped} == set(X) for kept, dropped in trials[["columns", "dropped_columns"]].to_numpy())


@pytest.mark.parametrize(
    ("baseline", "learner", "setting"),
    [
        (LGBMClassifier(n_estimators=23, max_depth=2, verbose=-1), "lightgbm", '"num_leaves": 4'),
        (make_pipeline(StandardScaler(), RandomForestClassifier(21, min_samples_leaf=0.01)), "random_forest", ": 21,"),
    ],
)
def test_other_families_are_started_from_too(baseline, learner, setting):
    model = lender(baseline=baseline, learners=None, max_evaluations=2).fit(X[:2_000], Y[:2_000], S["race"][:2_000])
    assert model.trials_.loc[1, ["origin", "learner"]].tolist() == ["baseline_settings", learner]
    assert setting in model.trials_.loc[1, "params"]


@pytest.mark.parametrize("baseline", [CURRENT, LinearSVC()], ids=["with a threshold", "without probabilities"])
def test_the_baseline_is_cross_validated_as_scikit_learn_would(baseline):
    model = lender(baseline=baseline, cv=KFold(3), max_evaluations=1).fit(X, Y, S["race"])
    method = "predict_proba" if baseline is CURRENT else "decision_function"
    decisions, scores = (cross_val_predict(baseline, X, Y, cv=KFold(3), method=each) for each in ("predict", method))
    assert model.baseline_scores_["selection_rate"] == pytest.approx(1 - decisions.mean())
    assert model.baseline_scores_["auc"] == pytest.approx(roc_auc_score(Y, scores.reshape(len(Y), -1)[:, -1]))
    assert model.best_scores_["selection_rate"] == pytest.approx(1 - decisions.mean(), abs=0.001)


def test_a_frozen_model_and_columns_of_its_output_on_any_scale_are_the_same_baseline():
    frozen = lender(baseline=FROZEN).fit(X, Y, S["race"])
    assert frozen.baseline_scores_["selection_rate"] == pytest.approx(1 - FROZEN.predict(X).mean())
    risk = FROZEN.predict_proba(X)[:, 1]
    rows = X.assign(risk=risk, points=850 - 500 * risk, refused=FROZEN.predict(X))
    for baseline in (("risk", 0.3), ("points", 700), ("points", "refused")):
        others = [name for name in ("risk", "points", "refused") if name not in baseline]
        model = lender(baseline=baseline, exclude=others).fit(rows, Y, S["race"])
        assert model.baseline_scores_ == pytest.approx(frozen.baseline_scores_)
        assert model.improved_
        assert set(model.trials_.loc[0, "columns"]) == set(X)
    with pytest.warns(FairGenMLWarning, match="has no cut-off, so it is taken to predict 1 below 6"):
        lender(baseline="points", exclude=["risk", "refused"], max_evaluations=1).fit(rows, Y, S["race"])


def test_a_frozen_model_that_knows_these_rows_is_noticed():
    with pytest.warns(FairGenMLWarning, match="If it was trained on these rows"):
        model = lender(baseline=FrozenEstimator(RandomForestClassifier(10).fit(X, Y))).fit(X, Y, S["race"])
    assert model.explain().startswith("No better alternative was found: the model loses too much performance")


def test_a_gain_that_costs_more_than_max_loss_is_passed_over():
    settings = {"max_loss": {"auc": 0.001, "ks": 0.05}, "max_evaluations": 8}
    model = lender(**settings).fit(X, Y, S["race"])
    assert 0.3 < model.column_weights_[2] < 0.95  # of the area
    assert model.constraints_met_
    with pytest.warns(FairGenMLWarning, match="No better alternative was found"):
        model = lender(**settings, evolution=Evolution(weigh_columns=False)).fit(X, Y, S["race"])
    assert model.constraints_met_
    assert not model.improved_
    assert first_line(model.audit(*NEW[:2], NEW[2]["race"], n_resamples=19)).startswith("No better alternative")


def test_a_far_worse_model_is_no_alternative_and_a_missed_bound_on_a_gap_is_mentioned():
    model = lender(max_loss=None, exclude=["income", "area"], max_evaluations=1).fit(X, Y, S["race"])
    assert model.explain().startswith("No better alternative was found: the model loses too much performance")
    model = lender(constraints={"selection_rate": "baseline", "dp_ratio": 0.99}).fit(X, Y, S["race"])
    assert model.improved_
    assert model.explain().startswith("A less discriminatory alternative was found; it misses a bound on a gap")


@pytest.mark.parametrize(("changed", "message"), [(lambda p: 1 - p, "the other way"), (lambda p: 100 * p, "scale")])
def test_an_audit_refuses_scores_that_are_not_as_in_fit(changed, message):
    model = lender(baseline=("risk", 0.3)).fit(X.assign(risk=FROZEN.predict_proba(X)[:, 1]), Y, S["race"])
    rows = NEW[0].assign(risk=changed(FROZEN.predict_proba(NEW[0])[:, 1]))
    with pytest.warns(FairGenMLWarning, match=f"no comparison with your baseline.*{message}"):
        summary = str(model.audit(rows, NEW[1], NEW[2]["race"], n_resamples=19))
    assert summary.startswith("The search found an alternative, which these rows cannot test")
    assert "could not be checked" in summary


def test_with_groups_in_training_the_shift_goes_as_far_as_max_loss_allows():
    rows, y, s = NEW
    ratios, losses = [], []
    for loss in (0.004, 0.012):
        model = lender(baseline=FROZEN, train_on_groups=True, max_loss={"auc": loss}, max_evaluations=1, mcc_floor=0)
        ratios.append(ratio(model.fit(X, Y, S["race"]).predict(rows), s["race"]))
        losses.append(
            np.subtract(*(roc_auc_score(y, each.predict_proba(rows)[:, 1]) for each in (FROZEN, model))) / loss
        )
    assert ratio(FROZEN.predict(rows), s["race"]) + 0.05 < ratios[0] < ratios[1] - 0.05
    assert 0.2 < min(losses) <= max(losses) < 1


def test_at_the_baselines_rate_a_shift_that_would_break_the_floor_is_weakened_and_not_lost():
    model = lender(train_on_groups=True, max_loss=None, mcc_floor=0.97, max_evaluations=8).fit(X, Y, S["race"])
    near = model.trials_.query(f"mcc >= {0.97 * model.baseline_scores_['mcc']}")
    assert len(near) >= 3
    assert (near["ratio[race=Black]"] > model.baseline_scores_["dp_ratio"] + 0.04).all()


class Bolder(LogisticRegression):
    """The more rows it has seen, the fewer it calls positive."""

    def fit(self, X, y):
        self.cut_ = 0.26 + len(y) / 300_000
        return super().fit(X, y)

    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > self.cut_) * 1


def test_the_rate_that_is_held_is_that_of_the_baseline_fitted_on_all_rows():
    model = lender(baseline=Bolder()).fit(X, Y, S["race"])
    theirs = 1 - model.baseline_pipeline_.predict(X).mean()
    assert theirs > model.baseline_scores_["selection_rate"] + 0.008
    assert 1 - model.predict(X).mean() == pytest.approx(theirs, abs=0.003)


@pytest.mark.parametrize(
    "evolution",
    [
        Evolution(sample_rows=3_000, weight_effort=0.2),
        Evolution(instance_selection="rows", weight_effort=0.2),
        Evolution(tune_threshold=False),
    ],
    ids=["on a sample", "one bit a row", "at one half"],
)
def test_other_ways_to_search_take_a_baseline_with_weights_and_probable_groups(evolution):
    given = {"sample_weight": 1 + (X["noise"] > 0), "group_probabilities": 0.02 + 0.94 * pd.get_dummies(S["race"])}
    model = lender(evolution=evolution, reference="White", constraints=None, max_evaluations=8).fit(X, Y, **given)
    assert "failed" not in set(model.trials_["status"])
    assert ("columns" in set(model.trials_["origin"])) == evolution.tune_threshold  # a fixed cut has no weights
    if evolution.tune_threshold:
        assert ("area",) in model.trials_["dropped_columns"].tolist()
    assert "alternative was found" in model._repr_html_inner()
    last = model.trials_.iloc[1]
    assert tuple(model.from_trial(last, X, Y, **given).best_genome_["columns"]) == last["columns"]


def test_no_gain_is_claimed_at_another_groups_expense():
    """Women have more debt, and live in areas that make up for some of it. So dropping the area harms them."""
    s = S.assign(sex=np.where(X["debt"] - X["area"] + 1.5 * (S["race"] == "Black") > 1, "female", "male"))
    settings = {"reference": {"race": "White", "sex": "male"}, "constraints": LENDER["constraints"].copy()}
    settings["constraints"]["dp_ratio", "race"] = 0.85
    model = lender(**settings, evolution=Evolution(weigh_columns=False), exclude=["area"]).fit(X, Y, s)
    assert not model.improved_
    assert re.match(
        r"No better alternative was found: another group's ratio falls.*'female' to 'male' \(sex\)", model.explain()
    )
    steered = lender(**settings).fit(X, Y, s)  # weights can close the one gap and spare the other
    assert steered.constraints_met_
    assert steered.improved_


def test_with_no_reference_what_a_gain_costs_the_majority_is_no_fall():
    """A small group is far ahead and loses next to nothing, so against it the majority's ratio falls."""
    rows = X.assign(income=X["income"] + 2 * (S["race"] == "Asian"))
    y = Y.where((S["race"] != "Asian") | (X["debt"] > 1.5), 0)
    model = lender(reference=None, evolution=Evolution(weigh_columns=False), exclude=["area"]).fit(rows, y, S["race"])
    before, now = (
        pd.Series(each.predict(rows) == 0).groupby(S["race"]).mean() for each in (model.baseline_pipeline_, model)
    )
    assert now["White"] / now["Asian"] < before["White"] / before["Asian"] - 0.02
    assert model.improved_


@pytest.mark.parametrize("train_on_groups", [False, True])
def test_the_groups_that_test_the_gain_steer_nothing(monkeypatch, train_on_groups):
    """They are swapped round after the rows are drawn, which changes the test and leaves the model as it was."""
    holding_back = TrainingData.holding_back

    def swapping(data, share, seed):
        blind = holding_back(data, share, seed)
        data.groups.cell[blind.held_back] = np.random.default_rng(0).permutation(data.groups.cell[blind.held_back])
        return blind

    honest = lender(train_on_groups=train_on_groups).fit(X, Y, S["race"])
    monkeypatch.setattr(TrainingData, "holding_back", swapping)
    swapped = lender(train_on_groups=train_on_groups).fit(X, Y, S["race"])
    assert np.array_equal(swapped.predict_proba(X), honest.predict_proba(X))
    assert (honest.improved_, swapped.improved_) == (True, False)


@pytest.mark.slow
def test_with_race_shuffled_a_gain_is_seldom_claimed_although_the_search_sees_one():
    claimed, seen = 0, []
    for seed in range(10):
        race = np.random.default_rng(seed).permutation(S["race"][:2_500])
        model = lender(train_on_groups=True, reference=None, random_state=seed).fit(X[:2_500], Y[:2_500], race)
        claimed += model.improved_
        seen.append(model.best_scores_["dp_ratio"] - model.baseline_scores_["dp_ratio"])
    assert claimed <= 1
    assert np.mean(seen) > 0


def test_without_a_baseline_of_ones_own_the_bounds_and_the_gain_are_against_ours():
    model = lender(baseline=None).fit(X, Y, S["race"])
    assert model.improved_
    assert model.best_scores_["selection_rate"] == pytest.approx(model.baseline_scores_["selection_rate"], abs=0.005)
    assert model.best_scores_["auc"] >= model.baseline_scores_["auc"] - 0.02
    assert not quick().fit(X, Y, np.arange(len(Y)) % 3).improved_


def test_folds_out_of_time_test_the_later_rows_only():
    model = lender(cv=TimeSeriesSplit(2)).fit(X, Y, S["race"])
    assert model.improved_
    assert 2_300 < int(re.search(r"On ([\d,]+) rows whose groups", model.explain())[1].replace(",", "")) < 2_500


def test_any_trial_can_be_fitted_also_after_loading(found, tmp_path):
    found.save(tmp_path / "model.fgml")
    loaded, trials = load(tmp_path / "model.fgml"), found.trials_
    pd.testing.assert_frame_equal(loaded.trials_, trials)
    for _, row in trials.groupby("status").tail(2).iterrows():
        model = loaded.from_trial(row, X, Y, S["race"])
        assert tuple(model.best_genome_["columns"]) == row["columns"]
        assert np.array_equal(model.predict(NEW[0]), found.from_trial(row.name, X, Y, S["race"]).predict(NEW[0]))
        assert (model.predict(X) == 0).mean() == pytest.approx(found.baseline_scores_["selection_rate"], abs=0.01)
        if row["status"] == "ok":
            assert model.best_scores_["auc"] == row["auc"]
        else:  # it is scored now
            assert 0.5 < model.best_scores_["auc"] < trials["auc"].max()
        assert not model.improved_
    assert "picked by hand" in first_line(model.audit(*NEW[:2], NEW[2]["race"], n_resamples=19))
    with pytest.raises(InputError, match="an index of trials_"):
        found.from_trial(len(trials), X, Y, S["race"])


def test_a_trial_that_failed_says_why_when_it_is_fitted():
    model = quick(learners=["logistic_regression", Moody("raises")]).fit(X, Y, S)
    with pytest.raises(SearchError, match="the moon is in the wrong phase"):
        model.from_trial(model.trials_.query("status == 'failed'").index[0], X, Y, S)


def test_a_saved_model_keeps_its_baseline_and_predicts_without_trusting_it(tmp_path):
    def audited(model):
        return model.audit(*NEW[:2], NEW[2]["race"], n_resamples=19)

    path = tmp_path / "model.fgml"
    model = lender(baseline=FixedThresholdClassifier(Moody(), threshold=0.3), max_evaluations=2)
    model.fit(X, Y, S["race"]).save(path)
    assert np.array_equal(load(path).predict(X), model.predict(X))
    with pytest.warns(FairGenMLWarning, match=r"no comparison with your baseline.*trusted=\[.*Moody"):
        assert audited(load(path)).matched_summary is None
    pd.testing.assert_frame_equal(audited(load(path, trusted=[Moody])).matched_summary, audited(model).matched_summary)
    model.set_params(baseline=make_pipeline(FunctionTransformer(lambda rows: rows), CURRENT)).fit(X, Y, S["race"])
    model.save(path)
    assert load(path).improved_ == model.improved_
    with pytest.raises(InputError, match="as a loaded model has it"):
        load(path).fit(X, Y, S["race"])
    encoded = make_pipeline(make_column_transformer((OneHotEncoder(), ["sex"]), remainder="passthrough"), CURRENT)
    model.set_params(baseline=encoded).fit(X.join(S["sex"]), Y, S["race"]).save(path)
    rows = NEW[0].join(NEW[2]["sex"])
    assert np.array_equal(load(path).baseline_pipeline_.predict(rows), model.baseline_pipeline_.predict(rows))


def test_a_resumed_search_is_the_same_and_another_baseline_is_refused(tmp_path):
    whole = lender(baseline=FROZEN).fit(X, Y, S["race"])
    model = lender(baseline=FROZEN, max_evaluations=3, checkpoint=tmp_path / "run").fit(X, Y, S["race"])
    model.set_params(max_evaluations=6).fit(X, Y, S["race"])
    pd.testing.assert_frame_equal(clockless(model.trials_), clockless(whole.trials_))
    assert model.explain() == whole.explain()
    with pytest.raises(InputError, match="other data"):
        model.set_params(baseline=FrozenEstimator(clone(CURRENT).fit(X, Y))).fit(X, Y, S["race"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"baseline": LogisticRegression}, "baseline must be an instance"),
        ({"baseline": "scor"}, "baseline names 'scor', which is not a column"),
        ({"baseline": Moody("raises")}, "baseline must be an instance"),
        ({"baseline": LogisticRegression(C=-1)}, "The baseline failed on X .*'C' parameter"),
        ({"baseline": FrozenEstimator(LogisticRegression())}, "The baseline failed on X .*NotFitted"),
        ({"baseline": FixedThresholdClassifier(LogisticRegression(), threshold=1.0)}, "every row the outcome 0"),
        ({"baseline": FrozenEstimator(LogisticRegression().fit(X, 1 - Y))}, "run against the positive class"),
        ({"max_loss": 0.01}, "max_loss must be a mapping"),
        ({"max_loss": {"dp": 0.01}}, "Bound dp in constraints"),
        ({"max_loss": {"auc": -0.01}}, "must be a number from 0 to 1"),
        ({"constraints": {"auc": "baseline"}}, "name it in max_loss"),
        ({"reference": {"race": "Whyte"}}, "Did you mean 'White'"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        lender(**settings).fit(X, Y, S["race"])


def test_the_command_line_takes_a_column_of_scores(tmp_path, capsys):
    table = X.join(S).assign(default=Y, score=FROZEN.predict_proba(X)[:, 1], weight=1 + np.arange(len(Y)) % 2)
    table.loc[::9, "race"] = "Declined"
    table.to_csv(tmp_path / "loans.csv", index=False)
    flags = (
        "--target default --favourable 0 --sensitive race --ignore sex --reference race=White --unknown Declined "
        "--baseline score --baseline-cut 0.3 --max-loss auc=0.02 --max-loss cost=0.1 --error-costs fp=1,fn=4 "
        "--constraint selection_rate=baseline --monotone debt=1,income=-1 --no-train-on-groups --sample-weight weight "
        "--fairness-metrics dp_ratio:race --learners logistic_regression --max-evaluations 5"
    )
    assert main(["fit", str(tmp_path / "loans.csv"), *flags.split(), "--out", str(tmp_path / "out")]) == 0
    assert capsys.readouterr().out.startswith("A less discriminatory alternative was found")
    model = load(tmp_path / "out" / "model.fgml")
    assert model.max_loss == {"auc": 0.02, "cost": 0.1}
    assert set(model.best_genome_["columns"]) <= {"debt", "income", "history", "noise"}
    assert '["area"]' in pd.read_csv(tmp_path / "out" / "trials.csv")["dropped_columns"].tolist()
    assert "Declined" not in model.audit(table, sample_weight=1, n_resamples=19).by_group.loc["race"].index


@pytest.mark.slow
def test_on_the_mortgages_a_column_that_tracks_race_is_turned_down(real_data):
    if not (path := Path(real_data) / "hmda.parquet").exists():
        pytest.skip("needs hmda.parquet")
    table = pd.read_parquet(path).sample(frac=1, random_state=0)
    y, race, rows = table.pop("high_priced"), table["race"], table.select_dtypes("number").copy()
    rows["tract"] = 2.0 * (race == "Black") + np.random.default_rng(0).normal(size=len(y))
    current = FixedThresholdClassifier(LGBMClassifier(n_estimators=40, verbose=-1), threshold=0.2)
    settings = LENDER | {"baseline": current, "max_loss": {"auc": 0.01}, "unknown": ["Unknown"], "max_evaluations": 3}
    model = FairAutoML(None, random_state=0, **settings).fit(rows[:50_000], y[:50_000], race[:50_000])
    result = model.audit(rows[50_000:], y[50_000:], race[50_000:], n_resamples=19)
    assert model.column_weights_[-1] < 0.2
    assert model.improved_
    assert result.constraints_met
    assert result.summary.loc["dp_ratio", "value"] > result.matched_summary.loc["dp_ratio", "value"] + 0.04


def test_the_terminal_lists_as_many_bounds_as_its_headline_counts(found):
    X_new, y_new, s_new = NEW
    result = found.audit(X_new, y_new, s_new["race"], n_resamples=19)
    text = " ".join(str(result).split())
    assert "Both bounds are met" in text
    assert text.count("The bound ") == 2
    assert "The bound selection_rate >= baseline - 0.01 and <= baseline + 0.01 is met" in text


def test_the_reports_findings_list_as_many_bounds_as_its_opening(found):
    X_new, y_new, s_new = NEW
    page = html.unescape(found.audit(X_new, y_new, s_new["race"], n_resamples=19).to_html())
    assert page.count("The bound ") == page.count('<p class="check">') == 2
    assert "The bound selection_rate >= baseline - 0.01 and <= baseline + 0.01 is met" in page
