import json
import zipfile

import lightgbm
import numpy as np
import pandas as pd
import pytest
from helpers import Moody, fitted_with, quick
from scipy.special import expit, logit
from sklearn.naive_bayes import GaussianNB
from skops import io as skops

from fairgenml import InputError, load
from fairgenml.data import _limits
from fairgenml.learners._forests import RandomForest


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "model.fgml")
    return tmp_path / "model.fgml"


@pytest.fixture
def small_forests(monkeypatch):
    """skops takes seconds over one of the usual size."""
    usual = RandomForest.starts
    monkeypatch.setattr(RandomForest, "starts", lambda *given: [each | {"n_estimators": 20} for each in usual(*given)])


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {member: change(members[member])}).items():
            archive.writestr(name, content)


def test_a_model_opens_whole(model, saved, loans, new_loans):
    loaded = load(saved)
    assert loaded.get_params() == model.get_params()
    assert {name for name in vars(loaded) if name.endswith("_")} == {name for name in vars(model) if name.endswith("_")}
    for name in ("best_genome_", "best_scores_", "baseline_scores_", "threshold_", "notices_", "instance_mask_"):
        np.testing.assert_equal(getattr(loaded, name), getattr(model, name))
    pd.testing.assert_frame_equal(loaded.trials_, model.trials_, check_exact=True)
    pd.testing.assert_frame_equal(loaded.pareto_front_, model.pareto_front_, check_exact=True)
    rows = [part[:2_000] for part in new_loans]
    assert loaded.audit(*rows, n_resamples=19).to_json() == model.audit(*rows, n_resamples=19).to_json()
    assert np.array_equal(*(each.from_front(0, *loans).predict_proba(loans.X) for each in (model, loaded)))


@pytest.mark.slow
@pytest.mark.parametrize(
    "learner", ["lightgbm", "logistic_regression", "random_forest", "extra_trees", "knn", "xgboost"]
)
def test_predictions_are_identical_after_loading(loans, learner, tmp_path, small_forests):
    y = loans.y.map({0: "no", 1: "yes"})
    fitted = quick(learners=[learner], max_evaluations=2, cv=2, constraints={("dp", "sex"): (0, 0.5)})
    fitted.fit(loans.X[:1_000], y[:1_000], loans.s[:1_000])
    fitted.save(tmp_path / "model.fgml")
    loaded = load(tmp_path / "model.fgml")
    assert np.array_equal(loaded.predict_proba(loans.X), fitted.predict_proba(loans.X))
    assert loaded.predict(loans.X).tolist() == fitted.predict(loans.X).tolist()
    assert loaded.constraints == fitted.constraints


def test_the_file_names_no_class_of_ours_and_holds_no_rows(saved, loans):
    with zipfile.ZipFile(saved) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"fairgenml." not in content
    assert loans.X["income"].to_numpy("float32")[:4].tobytes() not in content
    assert str(loans.X["application_id"].iloc[1234]).encode() + b"," not in content


@pytest.mark.parametrize("learner", [Moody(), GaussianNB()])
def test_an_own_learner_needs_explicit_trust(loans, tmp_path, learner):
    fitted = quick(learners=[learner], max_evaluations=1, train_on_groups=False).fit(*loans)
    fitted.save(tmp_path / "model.fgml")
    with pytest.raises(InputError, match=rf"not trusted by default.*trusted=.*{type(learner).__name__}"):
        load(tmp_path / "model.fgml")
    loaded = load(tmp_path / "model.fgml", trusted=[type(learner)])
    assert np.array_equal(loaded.predict_proba(loans.X), fitted.predict_proba(loans.X))


@pytest.mark.slow
def test_a_tree_that_points_outside_itself_is_refused(loans, tmp_path, small_forests):
    fitted = quick(learners=["extra_trees"], max_evaluations=1, cv=2, train_on_groups=False).fit(*loans)
    fitted.save(tmp_path / "model.fgml")
    forest = fitted.best_pipeline_.learner.estimator
    forest.estimators_[0].tree_.children_left[0] = 10**9
    rewrite(tmp_path / "model.fgml", "model.sklearn", lambda _: skops.dumps(forest))
    with pytest.raises(InputError, match="points outside itself"):
        load(tmp_path / "model.fgml")


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: data[:300] + bytes(20) + data[320:]],
)
def test_a_damaged_file_gets_a_clear_error(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(InputError, match="is damaged, or is not a fairgenml model"):
        load(saved)


def test_a_newer_or_oversized_file_is_refused(saved, monkeypatch):
    rewrite(saved, "manifest.json", lambda content: json.dumps(json.loads(content) | {"version": 99}))
    with pytest.raises(InputError, match="format 99, from a newer fairgenml"):
        load(saved)
    monkeypatch.setattr(_limits, "BYTES", 1000)
    with pytest.raises(InputError, match="unpacked; the limit"):
        load(saved)


def test_a_library_that_predicts_differently_is_noticed(saved):
    def drift(content):
        manifest = json.loads(content)
        manifest["predictors"]["model"]["probe"]["scores"][0] += 0.001
        return json.dumps(manifest)

    rewrite(saved, "manifest.json", drift)
    with pytest.raises(InputError, match=r"do not reproduce the stored predictions.*scikit-learn"):
        load(saved)


@pytest.mark.parametrize("learner", ["lightgbm", "logistic_regression"])
def test_the_manual_gives_the_whole_way_from_a_row_to_a_decision(learner, new_loans, tmp_path):
    """docs/files.md, followed to the letter."""
    model, X = fitted_with(learner), new_loans.X[:5_000]
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.01)
    model.save(tmp_path / "model.fgml")
    archive = zipfile.ZipFile(tmp_path / "model.fgml")
    stored = json.loads(archive.read("manifest.json"))["predictors"]["model"]

    def encoded(column):
        values = X[column["name"]]
        if column["kind"] == "category":
            codes = {name: code for code, name in enumerate(column["categories"])}
            return values.map(lambda cell: column["fill"] if pd.isna(cell) else codes.get(cell, column["other"]))
        values = (values - column["offset"]).astype(np.float32)
        return values.mask(values.isna() | values.isin(column["codes"]), column["fill"])

    def prepared(values, indicators, lookups, fills, centres, spreads):
        if indicators:
            return values[:, None] == np.arange(indicators)
        values = pd.Series(values, dtype=float)
        return ((values.map(dict(enumerate(lookups))) if lookups else values).fillna(fills) - centres) / spreads

    def booster(name):
        return lightgbm.Booster(model_str=archive.read(name).decode())

    def score(number, member):
        own, name = rows[:, member["columns"]], f"model.{number}.{member['kind']}"
        if member["kind"] == "lightgbm":
            return booster(name).predict(own)
        steps = pd.DataFrame(member["preparation"]).to_dict("records")
        dense = np.column_stack([prepared(values, **step) for values, step in zip(own.T, steps, strict=True)])
        intercept, *weights = json.loads(archive.read(name))
        return expit(intercept + dense.astype(np.float32) @ weights)

    def line(s, slope=1, intercept=0):
        return slope * logit(0.0001 + 0.9998 * s) + intercept

    rows = np.column_stack([encoded(column).to_numpy(float) for column in stored["columns"]]).astype(np.float32)
    s = expit(np.mean([line(score(*each)) for each in enumerate(stored["members"])], axis=0))
    w0, w1 = np.maximum(booster("model.shift").predict(rows, raw_score=True), 0.02).T
    p = expit(line(expit(line(s, **stored["shift"]) + np.log(w1) - np.log(w0)), **stored["calibration"]))
    assert p == pytest.approx(model.predict_proba(X)[:, 1], abs=1e-12)
    assert np.array_equal(p >= stored["threshold"], model.predict(X))


def test_a_shift_that_predicts_differently_is_noticed(saved):
    rewrite(saved, "model.shift", lambda content: content.replace(b"leaf_value=0.", b"leaf_value=1."))
    with pytest.raises(InputError, match="do not reproduce the stored predictions"):
        load(saved)
