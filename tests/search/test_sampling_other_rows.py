"""A large table is searched on a sample, and the winner learns from the rest. A small `sample_rows` makes one so."""

import numpy as np
import pandas as pd
import pytest
from helpers import quick
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold

from fairgenml import Evolution, FairGenMLWarning, load, metrics

ROWS = 40_000


def people(rows, seed):
    """Its interactions take many rows to learn."""
    rng = np.random.default_rng(seed)
    sex, X = rng.integers(2, size=rows), pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd"))
    X["a"] += 0.7 * sex
    merit = X["a"] + 1.5 * np.sin(3 * X["b"]) * X["c"] + np.sin(4 * X["d"])
    return X, (rng.random(rows) < expit(merit)).astype(int), pd.Series(sex, name="sex")


def search(**settings):
    evolution = Evolution(sample_rows=800, weight_effort=0.3)
    return quick(**{"learners": ["lightgbm"], "evolution": evolution, "max_evaluations": 3} | settings)


@pytest.fixture(scope="module")
def table():
    return people(ROWS, 0)


@pytest.fixture(scope="module")
def fitted(table):
    return search(alpha=0, performance_metrics="accuracy", constraints={"dp": 0.06}, favourable_label=1).fit(*table)


def test_the_winner_learns_from_every_row_and_its_estimates_hold(table, fitted):
    X, y, s = people(60_000, 1)
    assert fitted.instance_mask_.all()
    truth = metrics.evaluate(y, fitted.predict(X), s, fitted.predict_proba(X)[:, 1])
    for name in ("auc", "dp", "selection_rate"):
        assert fitted.best_scores_[name] == pytest.approx(truth[name], abs=0.025)


def test_it_ranks_new_rows_better_than_a_fit_on_the_sample(table):
    model, (X, y, _) = search(alpha=0, performance_metrics="auc").fit(*table), people(20_000, 1)
    on_sample = model.from_trial(model.best_genome_["members"][0]["trial"], *table)
    assert on_sample.instance_mask_.sum() < ROWS / 8
    assert "Learned from" not in on_sample.explain()
    ours, theirs = (roc_auc_score(y, each.predict_proba(X)[:, 1]) for each in (model, on_sample))
    assert ours > theirs + 0.01


def test_the_baseline_learns_from_as_many(fitted):
    X, y, _ = people(20_000, 1)
    auc = roc_auc_score(y, fitted.baseline_pipeline_.predict_proba(X)[:, 1])
    assert fitted.baseline_scores_["auc"] == pytest.approx(auc, abs=0.015)
    assert auc > fitted.trials_["auc"][0] + 0.015


def test_it_says_so_and_knows_those_rows_again(table, fitted, tmp_path):
    fitted.save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert "Learned from: 3" in model.explain()
    assert any("and were judged on the sample" in notice for notice in model.notices_)
    with pytest.warns(FairGenMLWarning, match="trained on"):
        page = model.audit(*(part[:3_000] for part in table), n_resamples=19).to_html()
    assert "others for the last fit" in page


def test_a_point_of_the_front_is_fitted_on_the_same_rows(table, fitted):
    X, y, s = people(60_000, 1)
    point = fitted.pareto_front_.iloc[0]
    model = fitted.from_front(0, *table)
    assert model.instance_mask_.all()
    truth = metrics.evaluate(y, model.predict(X), s)
    assert (truth["accuracy"], truth["dp"]) == pytest.approx((point["accuracy"], point["dp"]), abs=0.025)


def test_no_row_of_a_person_in_the_sample_is_learned_from(table):
    persons = np.arange(ROWS) // 2
    model = search().fit(*table, groups=persons)
    sample = model.from_trial(0, *table, groups=persons).instance_mask_
    others = model.instance_mask_ & ~sample
    assert others.sum() > ROWS / 2
    assert not set(persons[others]) & set(persons[sample])


@pytest.mark.parametrize("settings", [{"cv": KFold(3)}, {"baseline": LogisticRegression()}])
def test_with_own_splits_or_a_classifier_to_beat_all_rows_are_searched(table, settings):
    model = search(learners=["logistic_regression"], max_evaluations=1, **settings).fit(*table)
    assert model.instance_mask_.all()
    assert "Learned from" not in model.explain()


def test_other_rows_that_cannot_be_read_cost_no_search(table, fitted):
    X, y, s = table
    sample = fitted.from_trial(0, *table).instance_mask_
    with pytest.warns(FairGenMLWarning, match="not fitted on the other rows, because they cannot be read"):
        model = search().fit(X.assign(b=X["b"].where(sample, X["b"] * 1e4 + 1e6)), y, s)
    assert not model.instance_mask_[~sample].any()
