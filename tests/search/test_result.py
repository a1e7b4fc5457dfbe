"""What else could have been done, and at what price: the front, the alternatives, each column's effect, stability."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, borrowers, quick, run
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier, cross_val_predict

from fairgenml import Evolution, InputError, load, metrics
from fairgenml.report import plot_alternatives, plot_pareto_front
from fairgenml.search import _finalists, _search

X, Y, S = borrowers(12_000)
RACE, NEW = S["race"], borrowers(40_000, seed=1)
BLACK = "ratio[race=Black]"
LENDER = {
    "baseline": FixedThresholdClassifier(LogisticRegression(), threshold=0.3),
    "train_on_groups": False,
    "reference": {"race": "White"},
    "favourable_label": 0,
}
ACCURATE = {"alpha": 0, "mcc_floor": 0, "performance_metrics": ["accuracy"], "max_evaluations": 12}


def figures(y, scores, race, approved):
    rates = pd.Series(scores < np.quantile(scores, approved)).groupby(race.to_numpy()).mean()
    return np.array([roc_auc_score(y, scores), rates["Black"] / rates["White"]])


@pytest.fixture(scope="module")
def found():
    return quick(**LENDER, max_loss={"auc": 0.01}).fit(X, Y, RACE)


def test_the_table_has_the_baseline_and_then_rising_losses_at_one_rate(found):
    table = found.alternatives_
    assert table.index[0] == "baseline"
    assert table.loc["baseline", ["auc", BLACK]].tolist() == [found.baseline_scores_[n] for n in ("auc", "dp_ratio")]
    assert table["auc_loss"][1:].is_monotonic_increasing
    assert np.ptp(table["selection_rate"]) < 0.002
    beyond = table["note"].str.contains("beyond max_loss")
    assert beyond.tolist() == (table["auc_loss"] > 0.01).tolist()
    assert 0 < beyond.sum() < len(table) - 2
    [own] = table.query("note == 'the model'").itertuples()
    assert own.auc == pytest.approx(found.best_scores_["auc"])
    assert found.improved_
    assert found.pareto_front_["auc_loss"].max() <= 0.01


def test_any_row_becomes_a_model_that_does_what_the_row_says(found):
    table = found.alternatives_
    for point, row in table[1:].iloc[[0, len(table) // 2, -1]].iterrows():
        model = found.from_front(row, X, Y, RACE)
        auc, ratio = figures(NEW[1], model.predict_proba(NEW[0])[:, 1], NEW[2]["race"], row["selection_rate"])
        assert auc == pytest.approx(row["auc"], abs=0.01)
        assert ratio == pytest.approx(row[BLACK], abs=0.04)
        weights = dict(zip(X, model.column_weights_, strict=True))
        named = {name: float(weight) for name, weight in re.findall(r"(\w+) at ([\d.]+) of its weight", row["changes"])}
        assert named.items() <= weights.items()
        assert ("area dropped" in row["changes"]) == (weights["area"] == 0)
        assert bool(named) == any(0 < weight < 0.95 for weight in weights.values())
        assert model.alternatives_["note"].str.contains("the model").idxmax() == point
    with pytest.raises(InputError, match="baseline_pipeline_"):
        found.from_front(table.iloc[0], X, Y, RACE)


def test_the_plot_and_the_report_show_the_same_points(found):
    table = found.alternatives_[1:]
    lines = {line.get_label(): line for line in plot_alternatives(found).axes[0].lines}
    assert lines["The table's points"].get_xydata() == pytest.approx(table[[BLACK, "auc"]].to_numpy())
    page = found.audit(*(part[:2_000] for part in NEW[:2]), NEW[2]["race"][:2_000], n_resamples=19).to_html()
    assert all(changes in page for changes in table["changes"])


def test_where_nothing_inside_max_loss_helps_the_nearest_that_does_is_shown():
    rows = X.drop(columns="area").assign(debt=X["debt"] + (RACE == "Black"))  # the only lever is a strong column
    y = (np.random.default_rng(0).logistic(size=len(X)) < rows["debt"] + rows["history"] - 2) * 1
    model = quick(**LENDER, max_loss={"auc": 0.0002}).fit(rows, y, RACE)
    assert not model.improved_
    [(point, nearest)] = model.alternatives_.query("note.str.contains('nearest')").iterrows()
    assert 0.0002 < nearest["auc_loss"] < 0.01
    assert nearest[BLACK] > model.alternatives_.loc["baseline", BLACK] + 0.02
    assert re.search(rf"point {point} of.* to {nearest[BLACK]:.3f}. It has {nearest['changes']}", model.explain())
    assert "debt at" in nearest["changes"]
    assert not model.pareto_front_["constraints_met"].all()

    dealt = np.random.default_rng(0).permutation(RACE)
    model = quick(**LENDER, max_loss={"auc": 0.0002}).fit(rows, y, pd.Series(dealt, name="race"))
    assert "Beyond max_loss, too, no alternative" in model.explain()


def test_each_columns_effect_is_that_of_a_real_refit_without_it():
    """Taking out the part of `debt` would cost much, but a refit finds it again in its twin."""
    rows = X.assign(owed=X["debt"] + np.random.default_rng(0).normal(0, 0.2, len(X)))
    model = quick(reference={"race": "White"}, favourable_label=0, max_evaluations=2).fit(rows, Y, RACE)
    effects = model.column_effects_
    assert list(effects) == ["weight", "auc_loss", BLACK, "ratio[race=Asian]"]
    assert effects["weight"].tolist() == model.column_weights_.tolist()

    def refit(table):
        learner = LGBMClassifier(num_leaves=8, verbose=-1)
        return figures(Y, cross_val_predict(learner, table, Y, cv=3, method="predict_proba")[:, 1], RACE, 1 - Y.mean())

    whole, without = refit(rows), np.array([refit(rows.drop(columns=name)) for name in effects.index])
    assert effects["auc_loss"].to_numpy() == pytest.approx(whole[0] - without[:, 0], abs=0.004)
    assert effects[BLACK].to_numpy() == pytest.approx(without[:, 1], abs=0.02)
    assert effects.attrs[BLACK] == pytest.approx(whole[1], abs=0.02)
    assert effects.loc["debt", "auc_loss"] < 0.004 < 0.05 < effects.loc["income", "auc_loss"]
    assert effects.loc["area", BLACK] > effects.attrs[BLACK] + 0.05


def test_the_tables_are_saved_and_an_earlier_model_has_them_unmeasured(found, tmp_path):
    found.save(tmp_path / "model.fgml")
    loaded = load(tmp_path / "model.fgml")
    for name in ("alternatives_", "column_effects_", "pareto_front_"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(found, name))
    assert loaded.explain() == found.explain()
    earlier = [path for path in FIXTURES.rglob("*.fgml") if "own" not in path.name]
    assert len(earlier) > 1
    for model in map(load, earlier):
        assert model.alternatives_.index.tolist() == ["baseline"]
        assert model.column_effects_["auc_loss"].isna().all()
        assert np.isnan(model.decisions_changed_)
        assert set(model.effects()["column"]) == {"base", *model.best_genome_["columns"]}


def test_the_share_of_decisions_that_change_is_that_between_two_fits_on_part_of_the_rows():
    rows, y, race = X[:3_000], Y[:3_000], RACE[:3_000]
    settings = {"alpha": 0, "max_evaluations": 1, "evolution": Evolution(rescore_finalists=False)}
    model, linear = (
        quick(learners=[name], **settings).fit(rows, y, race) for name in ("lightgbm", "logistic_regression")
    )
    fits = (LGBMClassifier(verbose=-1).fit(rows[part], y[part]) for part in (slice(2_000), slice(1_000, None)))
    first, second = (each > np.quantile(each, 1 - y.mean()) for each in (fit.predict_proba(rows)[:, 1] for fit in fits))
    assert model.decisions_changed_ == pytest.approx((first != second).mean(), abs=0.02)
    assert 0 < linear.decisions_changed_ < model.decisions_changed_ / 3
    sentence = f"{model.decisions_changed_:.1%} of the decisions change"
    assert sentence in model.explain()
    assert sentence in model.audit(X[3_000:4_000], Y[3_000:4_000], RACE[3_000:4_000], n_resamples=19).to_html()


def test_a_long_search_with_time_to_spare_scores_its_finalists_on_three_splits(monkeypatch):
    seen, judge = [], _search.judge
    monkeypatch.setattr(_search, "judge", lambda run, final: seen.append(final.problem.splits) or judge(run, final))
    monkeypatch.setattr(_finalists, "_LONG_SEARCH", 4)
    settings = {"evolution": Evolution(weight_effort=0.3), "train_on_groups": False}
    short, long = (quick(max_evaluations=count, **settings).fit(X, Y, RACE) for count in (3, 4))
    assert seen == [1, 3]
    assert long.baseline_scores_["auc"] == pytest.approx(short.baseline_scores_["auc"], abs=0.002)
    assert long.predict(NEW[0]).mean() == pytest.approx(Y.mean(), abs=0.01)


def test_explain_opens_with_the_finding_and_ends_with_the_hyperparameters(model):
    first, *_, last = model.explain().splitlines()
    assert f"the mean gap between groups is {model.best_scores_['unfairness']:.3f} against" in first
    assert last.startswith(("Learner: ", "Averaged with: "))


def test_the_command_writes_the_tables_and_fits_any_of_their_points(tmp_path):
    table = X.assign(default=Y, race=RACE)[:4_000].rename(columns={"area": "=area"})
    table.to_csv(tmp_path / "loans.csv", index=False)
    flags = "--target default --favourable 0 --sensitive race --learners additive --no-train-on-groups"
    flags += " --max-evaluations 2 --out"
    assert run("fit", tmp_path / "loans.csv", flags, tmp_path / "first") == 0
    model = load(tmp_path / "first/model.fgml")
    written = {
        name: pd.read_csv(tmp_path / f"first/{name}.csv") for name in ("alternatives", "column_effects", "effects")
    }
    assert written["alternatives"]["auc"].tolist() == pytest.approx(model.alternatives_["auc"].tolist())
    assert written["effects"]["log_odds"].tolist() == pytest.approx(model.effects()["log_odds"].tolist())
    assert written["effects"]["value"].str.fullmatch(r"over -?[\d.]+, up to -?[\d.]+").any()
    assert "'=area" in written["column_effects"]["column"].tolist()

    point = written["alternatives"]["point"].iloc[-1]
    again = "fit", tmp_path / "loans.csv", flags, tmp_path / "second", "--from-front", tmp_path / "first/model.fgml"
    assert run(*again, "baseline") == 2
    assert run(*again, point, "--seed 1") == 2  # other rows
    assert run(*again, point) == 0
    assert load(tmp_path / "second/model.fgml").best_scores_["auc"] == model.alternatives_.loc[int(point), "auc"]


def test_the_front_is_undominated_and_wide(model):
    front = model.pareto_front_
    assert (np.diff(front["error"]) > 0).all()
    assert (np.diff(front["unfairness"]) < 0).all()
    assert len(front) > 5
    assert front["unfairness"].max() > 1.25 * front["unfairness"].min()
    for trial in model.trials_.query("status == 'ok'").itertuples():
        assert ((front["error"] <= trial.error + 0.01) & (front["unfairness"] <= trial.unfairness + 0.01)).any()


def test_the_front_is_on_the_bounded_attribute_and_keeps_the_other_constraints(loans, new_loans):
    constraints = {"selection_rate": (0.48, 0.52), ("dp_ratio", "ethnicity"): 0.9}
    fitted = quick(constraints=constraints, favourable_label=1, **ACCURATE).fit(*loans)
    front = fitted.pareto_front_
    assert front["selection_rate"].between(0.48, 0.52).all()
    assert (np.diff(front["dp_ratio[ethnicity]"]) > 0).all()
    assert front["unfairness"].to_numpy() == pytest.approx(1 - front["dp_ratio[ethnicity]"])
    assert front["dp_ratio[ethnicity]"].min() < 0.9 < 0.97 < front["dp_ratio[ethnicity]"].max()
    assert plot_pareto_front(fitted).axes[0].get_xlabel().startswith("1 − dp_ratio[ethnicity]")
    end = fitted.from_front(front.index[-1], *loans)
    truth = metrics.evaluate(new_loans.y, end.predict(new_loans.X), new_loans.s["ethnicity"])
    assert truth["dp_ratio"] > 0.9
    assert truth["selection_rate"] == pytest.approx(0.5, abs=0.04)
    assert end.best_scores_["unfairness"] == pytest.approx(front[["dp", "eo", "abroca"]].iloc[-1].mean())


def test_any_point_of_the_front_becomes_a_model(model, loans, new_loans):
    threshold = model.threshold_
    for position in (0, len(model.pareto_front_) - 1):
        point = model.pareto_front_.loc[position]
        chosen = model.from_front(point, *loans)
        assert (chosen.threshold_, chosen.best_scores_["dp"]) == pytest.approx((point["threshold"], point["dp"]))
        assert chosen.predict(new_loans.X).mean() == pytest.approx(point["selection_rate"], abs=0.06)
    assert model.threshold_ == threshold
    with pytest.raises(InputError, match="not the rows that the search ran on"):
        model.from_front(0, *new_loans)


def test_the_explanation_agrees_with_the_masks(loans):
    evolution = Evolution(tune_threshold=False, rescore_finalists=False)  # with no shift, keep-rates must do the work
    model = quick(evolution=evolution, max_evaluations=25).fit(*loans)
    assert "Groups in training: used to keep rows at rates by group" in model.explain()
    text, rows = model.explain(), (loans.s["sex"] == "female") & (loans.s["ethnicity"] == "minority") & (loans.y == 0)
    assert f"sex=female, ethnicity=minority: {model.instance_mask_[rows].mean():.0%} of {rows.sum()} with 0" in text
    assert f"Learner: {model.best_genome_['learner']}" in text
    assert f"{model.threshold_:.3f}" in text
    assert "Sensitive columns as inputs: none" in text
    assert "search's own cross-validated estimates" in text


def test_explain_and_the_notebooks_card_show_the_metrics_of_the_goal(model, loans):
    goal = {"fairness_metrics": "predictive_parity", "constraints": {"f1": 0.1}, "max_loss": {"precision": 0.2}}
    fitted = quick(max_evaluations=1, **goal).fit(*loans)
    for name, title in (("predictive_parity", "Precision gap"), ("f1", "F1"), ("precision", "Precision")):
        assert re.search(rf"^  {name} .* {fitted.best_scores_[name]:.3f}$", fitted.explain(), re.M)
        assert f"<th>{title}</th>" in fitted._repr_html_inner()
        assert f"\n  {name} " not in model.explain()
