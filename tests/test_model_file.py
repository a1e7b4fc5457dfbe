import json
import shutil
import zipfile

import lightgbm
import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, Moody, fitted_with, quick
from scipy.special import expit, logit
from sklearn.naive_bayes import GaussianNB
from skops import io as skops

from fairgenml import InputError, load
from fairgenml.data import _limits


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "model.fgml")
    return tmp_path / "model.fgml"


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
    assert loaded.audit(*new_loans, n_resamples=19).to_json() == model.audit(*new_loans, n_resamples=19).to_json()
    assert np.array_equal(*(each.from_front(0, *loans).predict_proba(loans.X) for each in (model, loaded)))


@pytest.mark.slow
@pytest.mark.parametrize(
    "learner", ["lightgbm", "logistic_regression", "random_forest", "extra_trees", "knn", "xgboost"]
)
def test_predictions_are_identical_after_loading(loans, learner, tmp_path):
    y = loans.y.map({0: "no", 1: "yes"})
    fitted = quick(learners=[learner], max_evaluations=2, constraints={("dp", "sex"): (0, 0.5)}).fit(
        loans.X, y, loans.s
    )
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
    fitted = quick(learners=[learner], max_evaluations=1).fit(*loans)
    fitted.save(tmp_path / "model.fgml")
    with pytest.raises(InputError, match=rf"not trusted by default.*trusted=.*{type(learner).__name__}"):
        load(tmp_path / "model.fgml")
    loaded = load(tmp_path / "model.fgml", trusted=[type(learner)])
    assert np.array_equal(loaded.predict_proba(loans.X), fitted.predict_proba(loans.X))


@pytest.mark.slow
def test_a_tree_that_points_outside_itself_is_refused(loans, tmp_path):
    fitted = quick(learners=["extra_trees"], max_evaluations=1).fit(*loans)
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


def test_format_1_still_opens():
    """Never write this fixture again: it stands for the files that users have."""
    loaded, rows = load(FIXTURES / "format1.fgml"), pd.read_csv(FIXTURES / "format1.csv")
    assert loaded.predict_proba(rows)[:, 1] == pytest.approx(rows["expected"], abs=1e-12)
    assert loaded.baseline_pipeline_.predict_proba(rows)[:, 1] == pytest.approx(rows["expected_baseline"], abs=1e-12)
    assert loaded.predict(rows).tolist() == rows["expected_label"].tolist()
    assert (len(loaded.trials_), loaded.constraints) == (4, {("dp", "sex"): 0.2})
    assert "Learner: logistic_regression" in loaded.explain()
    assert "The winning pipeline" in loaded.audit(rows, rows["approved"], n_resamples=19).to_html()


def test_format_2_still_opens():
    """Never write this fixture again: it stands for the files that users have."""
    loaded, rows = load(FIXTURES / "format2.fgml"), pd.read_csv(FIXTURES / "format2.csv")
    assert loaded.predict_proba(rows)[:, 1] == pytest.approx(rows["expected"], abs=1e-12)
    assert loaded.predict(rows).tolist() == rows["expected_label"].tolist()
    assert all(part in loaded.explain() for part in ("Averaged with: ", "Mean shift in log-odds: "))


def test_format_3_still_opens():
    """Never write this fixture again: it stands for the files that users have."""
    loaded, rows = load(FIXTURES / "format3.fgml"), pd.read_csv(FIXTURES / "format3.csv")
    assert loaded.predict_proba(rows)[:, 1] == pytest.approx(rows["expected"], abs=1e-12)
    assert loaded.predict(rows).tolist() == rows["expected_label"].tolist()
    assert "at the model's rate" in loaded.explain()
    assert "trained on" in loaded.audit(rows[50:], rows["approved"][50:], n_resamples=19).to_dict()["rows_note"]


def test_format_4_still_opens():
    """Never write this fixture again: it stands for the files that users have."""
    loaded, rows = load(FIXTURES / "format4.fgml"), pd.read_csv(FIXTURES / "format4.csv")
    assert loaded.predict_proba(rows)[:, 1] == pytest.approx(rows["expected"], abs=1e-12)
    assert loaded.predict(rows).tolist() == rows["expected_label"].tolist()
    assert (loaded.baseline_pipeline_.predict(rows) == "yes").tolist() == (rows["score"] > 610).tolist()
    assert "Baseline: the scores in 'score'" in loaded.explain()
    assert "The alternatives" in loaded.audit(rows, rows["approved"], n_resamples=19).to_html()
    trial = loaded.from_trial(1, rows[loaded.feature_names_in_], rows["approved"], "sex")
    assert trial.predict_proba(rows)[:, 1] == pytest.approx(rows["expected_of_trial"], abs=1e-6)


def test_format_5_still_opens():
    """Never write this fixture again: it stands for the files that users have."""
    loaded, rows = load(FIXTURES / "format5.fgml"), pd.read_csv(FIXTURES / "format5.csv")
    assert loaded.predict_proba(rows)[:, 1] == pytest.approx(rows["expected"], abs=1e-12)
    assert loaded.predict(rows).tolist() == rows["expected_label"].tolist()
    assert loaded.reasons(rows, 1)["reason_1"].fillna("").tolist() == rows["expected_reason"].fillna("").tolist()
    assert loaded.feature_importances_ == pytest.approx([0.296, 0.435, 0.078, 0, 0.192], abs=0.01)
    assert "moved from 0.3609 to 0.6" in loaded.explain()
    doubtful, clear = (
        dict(rows.iloc[0], income=income, applied=day)
        for income, day in (("2.100", "01/12/2024"), (2100, "2024-12-01"))
    )
    assert loaded.contributions(doubtful).equals(loaded.contributions(clear))


def test_the_front_of_format_4_still_gives_its_models_although_more_text_is_read_as_numbers_now():
    loaded, rows = load(FIXTURES / "format4-text.fgml"), pd.read_csv(FIXTURES / "format4-text.csv")
    point = loaded.from_front(0, rows[loaded.feature_names_in_], rows["approved"], rows["sex"])
    plain = ~rows["income"].str.contains(",")
    assert point.predict_proba(rows[plain])[:, 1] == pytest.approx(rows["expected_of_front"][plain], abs=1e-9)
    as_numbers = rows.assign(income=rows["income"].str.replace(",", "").astype(float))
    assert np.array_equal(loaded.predict_proba(rows), loaded.predict_proba(as_numbers))


def test_neighbours_of_format_4_open_whatever_ties_their_probe_was_made_with(tmp_path):
    def other_ties(content):
        manifest = json.loads(content)
        manifest["predictors"]["baseline"]["probe"]["scores"][0] += 0.04
        return json.dumps(manifest)

    path, rows = shutil.copy(FIXTURES / "format4-knn.fgml", tmp_path), pd.read_csv(FIXTURES / "format4-text.csv")
    rewrite(path, "manifest.json", other_ties)
    assert load(path).score(rows, rows["approved"]) > 0.6
    load(path).save(path)
    rewrite(path, "manifest.json", other_ties)
    with pytest.raises(InputError, match="do not reproduce"):
        load(path)


@pytest.mark.parametrize("learner", ["lightgbm", "logistic_regression"])
def test_the_manual_gives_the_whole_way_from_a_row_to_a_decision(learner, new_loans, tmp_path):
    """docs/files.md, followed to the letter."""
    model, X = fitted_with(learner), new_loans.X
    model.save(tmp_path / "model.fgml")
    archive = zipfile.ZipFile(tmp_path / "model.fgml")
    stored = json.loads(archive.read("manifest.json"))["predictors"]["model"]

    def encoded(column):
        values = X[column["name"]]
        if column["kind"] == "date":
            return (values - pd.Timestamp(0)) / pd.Timedelta(days=1)
        return (
            values.map({name: code for code, name in enumerate(column["categories"])})
            if column["categories"]
            else values - column["offset"]
        )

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


def test_a_model_of_format_1_loses_nothing_when_it_is_saved_again(tmp_path):
    def holds(new, old):
        return all(holds(new[name], old[name]) for name in old) if isinstance(old, dict) else new == old

    load(FIXTURES / "format1.fgml").save(tmp_path / "again.fgml")
    with zipfile.ZipFile(FIXTURES / "format1.fgml") as old, zipfile.ZipFile(tmp_path / "again.fgml") as new:
        assert new.namelist() == old.namelist()
        for member in ("record.json", "trials.json", "front.json"):
            assert holds(json.loads(new.read(member)), json.loads(old.read(member)))


def test_the_front_of_format_1_still_gives_its_models_although_more_categories_are_kept_now():
    loaded, rows = load(FIXTURES / "format1-codes.fgml"), pd.read_csv(FIXTURES / "format1-codes.csv")
    point = loaded.from_front(0, rows[loaded.feature_names_in_], rows["approved"], "sex")
    assert rows["branch"].nunique() > 250
    assert point.predict_proba(rows)[:, 1] == pytest.approx(rows["expected_of_front"], abs=1e-9)


def test_a_shift_that_predicts_differently_is_noticed(saved):
    rewrite(saved, "model.shift", lambda content: content.replace(b"leaf_value=0.", b"leaf_value=1."))
    with pytest.raises(InputError, match="do not reproduce the stored predictions"):
        load(saved)
