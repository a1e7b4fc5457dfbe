"""Models and checkpoints of formats 1 and 6. Never write these fixtures again: they stand for users' files."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES
from scipy.special import logit
from sklearn.base import clone

from fairgenml import InputError, load

NAMES = ["format1", "format1-codes", "format6", "format6-lender"]


def opened(name):
    model, rows = load(FIXTURES / f"{name}.fgml"), pd.read_csv(FIXTURES / f"{name}.csv")
    return model, rows, (rows[model.feature_names_in_], rows["approved"], rows[["sex"]])


@pytest.mark.parametrize("name", ["format1", "format6", "format6-lender"])
def test_a_model_keeps_its_answers_and_all_of_its_search_also_when_it_is_saved_again(name, tmp_path):
    model, rows, _ = opened(name)
    model.save(tmp_path / "again.fgml")
    with zipfile.ZipFile(FIXTURES / f"{name}.fgml") as old:
        stored = {member: json.loads(old.read(f"{member}.json")) for member in ("record", "trials", "front")}
    for each in (model, load(tmp_path / "again.fgml")):
        assert each.predict_proba(rows)[:, 1] == pytest.approx(rows["expected"], abs=1e-12)
        assert each.predict(rows).tolist() == rows["expected_label"].tolist()
        assert each.best_genome_.items() >= stored["record"]["winner"]["genome"].items()
        assert set(each.notices_) >= set(stored["record"]["notices"])
        assert each.trials_["genome"].tolist() == stored["trials"]["genome"]
        assert each.pareto_front_["error"].tolist() == stored["front"]["error"]
        assert each.explain() == model.explain()
        assert each.contributions(rows[:9]).equals(model.contributions(rows[:9]))
    assert "rows.json" not in zipfile.ZipFile(tmp_path / "again.fgml").namelist()
    assert "The winning pipeline" in model.audit(rows, rows["approved"], sample_weight=1, n_resamples=19).to_html()


def test_the_baselines_and_the_training_rows_are_still_known():
    model, rows, _ = opened("format1")
    assert model.baseline_pipeline_.predict_proba(rows)[:, 1] == pytest.approx(rows["expected_baseline"], abs=1e-12)
    assert "one half of EO" in model.explain()
    model, rows, _ = opened("format6-lender")
    assert (model.baseline_pipeline_.predict(rows) == "yes").tolist() == (rows["score"] > 610).tolist()
    assert "Sensitive columns as inputs: 'title'" in model.explain()
    assert "trained on" in model.audit(rows[50:], rows["approved"][50:], n_resamples=19).to_dict()["rows_note"]


@pytest.mark.parametrize(("name", "column"), [("format6-lender", "debt"), ("format1", "credit_score")])
def test_a_blank_is_scored_as_a_typical_value_and_other_units_are_refused(name, column):
    model, rows, _ = opened(name)
    booster, few = model if name != "format1" else model.baseline_pipeline_, rows.index < 100
    blank, typical, zero = (
        booster.predict_proba(rows.assign(**{column: rows[column].mask(few, value)}))[few, 1].mean()
        for value in (np.nan, rows[column].median(), 0)
    )
    assert abs(blank - typical) < abs(zero - typical) / 4
    with pytest.raises(InputError, match=column):
        model.predict(rows.assign(**{column: rows[column] * 1_000}))


@pytest.mark.parametrize("name", NAMES)
def test_the_front_gives_models_by_todays_rules_and_only_from_the_same_rows(name):
    model, rows, given = opened(name)
    point = model.from_front(0, *given)
    assert not {"title", "applied", "applied_on"} & set(point.best_genome_["columns"])
    assert point.best_scores_["auc"] == pytest.approx(model.pareto_front_["auc"][0], abs=0.08)
    assert (point.predict(rows) == "yes").mean() == pytest.approx(point.best_scores_["selection_rate"], abs=0.1)
    with pytest.raises(InputError, match="not the rows that the search ran on"):
        model.from_front(0, given[0], given[1][::-1].to_numpy(), given[2])


def test_a_trial_of_format_6_draws_the_same_sample_and_format_1_stored_none():
    model, rows, given = opened("format6")
    assert model.from_trial(0, *given).instance_mask_.tolist() == rows["expected_in_sample"].tolist()
    model, rows, given = opened("format1")
    with pytest.raises(InputError, match="did not store each trial"):
        model.from_trial(0, *given)


@pytest.mark.parametrize("name", NAMES)
def test_a_checkpoint_resumes_with_its_genomes_by_todays_rules(tmp_path, name):
    before, path = (FIXTURES / f"{name}.checkpoint").read_bytes(), tmp_path / "checkpoint"
    path.write_bytes(before)
    model, _, given = opened(name)
    with pytest.raises(InputError, match=r"other settings \('train_on_groups'\)"):
        clone(model).set_params(checkpoint=path, train_on_groups=False).fit(*given)
    with pytest.raises(InputError, match="other data"):
        clone(model).set_params(checkpoint=path).fit(given[0], given[1][::-1].to_numpy(), given[2])
    assert path.read_bytes() == before
    for _ in range(2):  # the second time, the file holds trials of this release too
        stored = model.trials_
        model.set_params(checkpoint=path, max_evaluations=len(stored) + 2).fit(*given)
        assert len(model.trials_) == len(stored) + 2
        assert set(stored["seconds"]) < set(model.trials_["seconds"])
    assert path.read_bytes().startswith(before)
    assert not {"title", "applied", "applied_on"} & set(model.best_genome_["columns"])
    assert model.score(*given[:2]) > 0.6


def test_a_format_that_was_never_released_is_refused_by_its_number(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.fgml", "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": "fairgenml model", "version": 4}))
    with pytest.raises(InputError, match="format 4, which no release"):
        load(tmp_path / "model.fgml")


@pytest.mark.parametrize("name", NAMES)
def test_a_model_of_an_earlier_format_is_explained(name):
    model, rows = load(FIXTURES / f"{name}.fgml"), pd.read_csv(FIXTURES / f"{name}.csv")[:60]
    table = model.contributions(rows)
    assert table.sum(axis=1).to_numpy() == pytest.approx(logit(model.predict_proba(rows)[:, 1]), abs=1e-9)
    assert any("rest on a guess" in each for each in model.notices_) == name.startswith("format1")
    guessed = pd.Series(model.feature_importances_, model.feature_names_in_)
    moved = table.drop(columns="base").std()
    assert guessed[moved.index].to_numpy() == pytest.approx((moved / moved.sum()).to_numpy(), abs=0.15)
