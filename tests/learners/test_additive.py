"""The additive learner, and a model's effects as a table."""

import numpy as np
import pandas as pd
import pytest
from helpers import borrowers, fitted_with, noticed, quick
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from fairgenml import Evolution, load
from fairgenml.learners._additive import round_edges
from fairgenml.report import plot_effects


def applicants(rows, seed=0):
    """With blanks, a code, a date, large numbers and a rare category. Risk is highest at both ends of `age`."""
    X, _, s = borrowers(rows, seed)
    rng = np.random.default_rng([seed, 1])
    X["age"] = rng.integers(18, 80, rows)
    X["job"] = rng.choice(["clerk", "nurse", "=cook", None], rows, p=[0.5, 0.3, 0.1, 0.1])
    X["born"] = pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(0, 15_000, rows), "D")
    X["turnover"] = 2_000_000_000 + rng.integers(0, 300, rows)
    risk = X["debt"] - X["income"] + ((X["age"] - 49) / 20) ** 2 + (X["job"] == "=cook") + X["job"].isna() - 3
    risk += (X["born"].dt.year > 1970) + (X["turnover"] % 1000) / 200 + 0.2 * X["area"]
    y = (rng.random(rows) < expit(risk)).astype(int)
    X["income"] = X["income"].mask(rng.random(rows) < 0.1)
    X["age"] = X["age"].mask(rng.random(rows) < 0.05, 9999)
    return X, y, s["race"]


X, Y, S = applicants(4_000)
NEW, NEW_Y, _ = applicants(1_500, seed=1)
NEW.loc[:9, "job"], NEW.loc[5:14, "debt"] = "astronaut", np.nan
KEPT = {"use_sensitive": ["born"], "favourable_label": 0}


@pytest.fixture(scope="module")
def scorecard():
    settings = {"monotone": {"debt": 1, "income": -1}, "evolution": Evolution(weight_effort=0.3), "max_evaluations": 5}
    return quick(learners=["additive"], **KEPT, **settings).fit(X, Y, S)


def entry(lines, cell):
    """As a person would look it up."""
    exact = {value: own for value, own in lines if not isinstance(value, pd.Interval)}
    if pd.isna(cell) or cell in exact:
        return exact["(blank)" if pd.isna(cell) else cell]
    if isinstance(cell, str):
        return exact["(other)"]
    if "per unit" in exact or "per day since 1970" in exact:
        number = (cell - pd.Timestamp(0)).days if isinstance(cell, pd.Timestamp) else cell
        return number * exact.get("per unit", exact.get("per day since 1970"))
    [found] = (own for value, own in lines if isinstance(value, pd.Interval) and cell in value)
    return found


def by_hand(effects, rows):
    tables = {name: list(zip(own["value"], own["log_odds"], strict=True)) for name, own in effects.groupby("column")}
    [(_, base)] = tables.pop("base")
    return pd.DataFrame({name: [entry(tables[name], cell) for cell in rows[name]] for name in tables}).assign(base=base)


def test_the_table_is_the_whole_model(scorecard):
    effects = scorecard.effects()
    assert list(effects) == ["column", "value", "log_odds"]
    assert effects.columns.name == "scorecard"
    assert {"born", "turnover", "job", "age"} <= set(effects["column"])
    assert 9999 in effects.query("column == 'age'")["value"].tolist()
    entries = by_hand(effects, NEW)
    assert entries.sum(axis=1).to_numpy() == pytest.approx(logit(scorecard.predict_proba(NEW)[:, 1]), abs=1e-8)
    pd.testing.assert_frame_equal(scorecard.contributions(NEW)[list(entries)], entries, atol=1e-8)
    assert effects.groupby("column").size().max() <= 34


def test_an_average_of_scorecards_with_other_columns_is_one_table(scorecard):
    model, one = scorecard, scorecard.best_pipeline_.learner
    other = quick(learners=["additive"], max_evaluations=1).fit(X[["debt", "age"]][:1_000], Y[:1_000], S[:1_000])
    names = model.best_genome_["columns"]
    places = [names.index(name) for name in other.best_genome_["columns"]]
    mean = type(one).mean([(one, list(range(len(names)))), (other.best_pipeline_.learner, places)], len(names))
    rows = model.best_pipeline_.reference
    both = one.parts(rows).sum(axis=1) + other.best_pipeline_.learner.parts(rows[:, places]).sum(axis=1)
    assert mean.parts(rows).sum(axis=1) == pytest.approx(both / 2, abs=1e-5)


def test_a_scorecard_has_no_shift_and_ranks_as_well_as_lightgbm_where_the_truth_is_additive(scorecard):
    assert scorecard.best_genome_["shift"] is None
    assert any("scorecard has none" in notice for notice in scorecard.notices_)
    model = quick(learners=["additive"], alpha=0, **KEPT).fit(X, Y, S)
    numbers = [each.assign(born=each["born"].dt.year, job=each["job"] == "=cook") for each in (X, NEW)]
    theirs = LGBMClassifier(verbose=-1, n_jobs=1).fit(numbers[0], Y).predict_proba(numbers[1])[:, 1]
    assert roc_auc_score(NEW_Y, model.predict_proba(NEW)[:, 1]) > roc_auc_score(NEW_Y, theirs)


def test_it_obeys_monotone_where_the_data_does_not():
    model = quick(learners=["additive"], monotone={"age": 1, "debt": -1}, alpha=0, max_evaluations=1).fit(X, Y, S)
    free = quick(learners=["additive"], alpha=0, max_evaluations=1).fit(X, Y, S)

    def steps(of, name):
        own = of.effects().query("column == @name")
        return np.diff(own["log_odds"][[isinstance(value, pd.Interval) for value in own["value"]]])

    assert steps(model, "age").min() > 0 > steps(free, "age").min()
    assert (steps(model, "debt") <= 0).all()


def test_it_is_saved_and_exported_whole(scorecard, tmp_path):
    scorecard.save(tmp_path / "model.fgml")
    loaded = load(tmp_path / "model.fgml")
    assert np.array_equal(loaded.predict_proba(NEW), scorecard.predict_proba(NEW))
    pd.testing.assert_frame_equal(loaded.effects(), scorecard.effects())
    onnxruntime = pytest.importorskip("onnxruntime")
    loaded.to_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    table = NEW.assign(job=NEW["job"].fillna(""), born=(NEW["born"] - pd.Timestamp(0)).dt.days)
    inputs = {
        each.name: table[[each.name]].to_numpy(object if each.name == "job" else float) for each in session.get_inputs()
    }
    assert session.run(["probability"], inputs)[0] == pytest.approx(scorecard.predict_proba(NEW)[:, 1], abs=1e-9)


def test_the_price_of_being_readable_shows_where_columns_act_together(scorecard):
    rows = X[["debt", "history", "noise"]]
    y = (rows["debt"] + 2 * rows["history"] * rows["noise"] + np.random.default_rng(0).normal(size=len(X)) > 0) * 1
    model = quick(learners=["additive"], alpha=0, favourable_label=1).fit(rows, y, S)
    found = model.audit(rows, y, S, n_resamples=19).to_dict()["search"]["readability"]
    assert found in model.explain()
    cost = float(found.split()[3])
    theirs = LGBMClassifier(verbose=-1, n_jobs=1).fit(rows[:2_700], y[:2_700]).predict_proba(rows[2_700:])[:, 1]
    assert cost == pytest.approx(roc_auc_score(y[2_700:], theirs) - model.best_scores_["auc"], abs=0.02)
    assert cost > 0.1
    assert "Being readable costs no AUC" in scorecard.explain()


@pytest.mark.parametrize("seed", range(3))
def test_a_linear_model_gives_its_effects_in_the_columns_own_units(seed):
    model = quick(train_on_groups=False, max_evaluations=8, **KEPT, random_state=seed).fit(X, Y, S)
    model = model.from_trial(model.trials_.query("status == 'ok'").index[-1], X, Y, S)  # any scaler and encoder
    effects = model.effects()
    assert effects.columns.name == "linear model"
    assert expit(by_hand(effects, NEW).sum(axis=1).to_numpy()) == pytest.approx(
        model.predict_proba(NEW)[:, 1], abs=5e-4
    )


def test_any_other_model_gives_mean_contributions_and_says_so():
    rows, y, s = borrowers(6_000)
    model = quick(learners=["lightgbm"], max_evaluations=2, alpha=0).fit(rows, y, s)
    with noticed("mean contributions"):
        effects = model.effects()
    assert "mean contributions" in str(effects)
    own = effects.query("column == 'debt'")[:-1]
    means = model.contributions(rows)["debt"].groupby(pd.cut(rows["debt"], pd.IntervalIndex(own["value"]))).mean()
    assert np.ptp(means) > 2
    assert own["log_odds"].to_numpy() == pytest.approx(means.to_numpy(), abs=0.15)
    assert fitted_with("logistic_regression").effects().columns.name == "mean contributions"  # it has a shift


def test_the_plot_draws_the_tables_entries(scorecard):
    panels = {panel.get_title(): panel for panel in plot_effects(scorecard).axes}
    effects = scorecard.effects().set_index("column")["log_odds"]
    assert panels["debt"].patches[0].get_data().values == pytest.approx(effects["debt"][:-1].to_numpy())
    assert [bar.get_height() for bar in panels["job"].patches] == pytest.approx(effects["job"][:-2].tolist())
    assert [text.get_text() for text in panels["job"].get_xticklabels()] == ["clerk", "nurse", "=cook", "blank"]


@given(st.lists(st.floats(width=32, allow_infinity=False), max_size=80), st.integers(2, 32))
def test_no_step_is_empty(values, most):
    values = np.array(values, np.float32)
    edges, known = round_edges(values, most), values[~np.isnan(values)]
    assert len(edges) < most
    assert set(edges.searchsorted(known)) == set(range(len(edges) + 1 if len(known) else 0))


def test_edges_are_round_and_a_common_value_has_a_step_to_itself():
    amounts = np.random.default_rng(0).lognormal(10, 1, 10_000).astype(np.float32)
    edges = round_edges(amounts, 20)
    assert (edges % 100 == 0).all()
    assert np.bincount(edges.searchsorted(amounts)) == pytest.approx([500] * 20, abs=340)
    edges = round_edges(np.append(np.zeros(90_000, np.float32), amounts), 20)
    assert edges[0] == 0
    assert len(edges) > 10
