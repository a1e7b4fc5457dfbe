"""How an experiment loads, samples and splits its data sets."""

import numpy as np
import pandas as pd
import pytest
from helpers import run
from study_helpers import FITS, MINE, PLAIN, Aware, Blind, assert_refused, experiment

from fairgenml import InputError
from fairgenml.datasets import make_loans
from fairgenml.study import read_predictions, run_experiment
from fairgenml.study._datasets import load_dataset


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"datasets": {"adlut": {}}}, "Did you mean 'adult'"),
        ({"datasets": {"loans": {"path": "x.csv"}}}, "path, which has no effect: loans does not take it"),
        ({"datasets": {"german": {"encoding": "cp1252"}}}, "encoding, which has no effect"),
        ({"datasets": {"german": {"source": "german", "target": "y"}}}, "target, which has no effect"),
        ({"datasets": {"mine": MINE | {"binarise": True}}}, "binarise, which has no effect"),
        ({"datasets": {"mine": MINE | {"sheet": "Loans"}}}, "no workbook is read"),
        ({"datasets": {"mine": MINE | {"rows": 10_000}}}, "rows is 10,000, but the data set has only"),
        ({"datasets": {"mine": MINE | {"bins": {"debt_ratio": [1]}}}}, "debt_ratio"),
        ({"datasets": {"loans": {"groups": "sex"}}, "folds": 3}, "groups has 2 distinct values"),
    ],
)
def test_a_mistake_in_a_data_set_is_found_before_any_run(tmp_path, change, message):
    assert_refused(change, message, tmp_path)


def test_an_outcome_in_words_that_do_not_say_which_is_wanted_is_refused(tmp_path):
    X, y, _ = make_loans(300)
    X.assign(y=y.map({0: "blue", 1: "red"})).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(InputError, match="favourable"):
        load_dataset("t", {"path": "t.parquet", "target": "y", "sensitive": "sex"}, tmp_path)


def test_rows_draws_the_same_sample_of_a_file_with_each_outcome_in_its_share(tmp_path):
    X, y, _ = make_loans(2_000)
    X.assign(y=y, person=np.arange(2_000) // 4).sort_values("y").to_parquet(tmp_path / "t.parquet")
    spec = {"path": "t.parquet", "target": "y", "favourable": 1, "sensitive": "sex", "rows": 402}
    first, again, people = (load_dataset("t", each, tmp_path) for each in (spec, spec, spec | {"groups": "person"}))
    assert first.data.X.equals(again.data.X)
    assert (len(first.data.y), first.data.y.sum()) == (402, pytest.approx(402 * y.mean(), abs=1))
    assert first.data.s["sex"].tolist() == first.data.X["sex"].tolist()
    assert np.bincount(people.clusters).tolist() == [4] * 100


@pytest.mark.slow
def test_rows_cuts_a_public_data_set(real_data, tmp_path, capsys):
    (tmp_path / "g.toml").write_text(
        "folds = 2\nstore_predictions = true\ndatasets.german.rows = 300\n[setups.lightgbm]"
    )
    assert run("experiment", tmp_path / "g.toml", "--dry-run --out", tmp_path / "g") == 0
    assert "german: 300 rows" in capsys.readouterr().out
    assert run("experiment", tmp_path / "g.toml", "--out", tmp_path / "g") == 0
    assert read_predictions(tmp_path / "g")["y"].value_counts().to_dict() == {1: 210, 0: 90}


@pytest.mark.slow
def test_all_setups_see_the_same_folds(tmp_path):
    rows = run_experiment(PLAIN | {"setups": {"lightgbm": {}, "twin": {"method": "lightgbm"}}}, tmp_path)
    accuracy = rows.pivot_table("accuracy", ["seed", "fold"], "setup")
    assert accuracy["twin"].equals(accuracy["lightgbm"].rename("twin"))
    assert accuracy["twin"].nunique() > 2


def test_copies_of_a_row_stay_on_one_side_of_a_split(tmp_path):
    X, y, _ = make_loans(300)
    pd.concat([X.assign(y=y)] * 3).drop(columns="application_id").to_parquet(tmp_path / "t.parquet", index=False)
    datasets = {"t": {"path": str(tmp_path / "t.parquet"), "target": "y", "sensitive": "sex"}}
    experiment(tmp_path / "out", {"blind": Blind()}, datasets=datasets, store_predictions=True)
    tested = read_predictions(tmp_path / "out")
    assert set(tested.groupby(tested["row"] % 300)["fold"].nunique()) == {1}


@pytest.mark.parametrize(("people", "protocol"), [(40, {"folds": 3}), (600, {"folds": 3}), (40, {"test_size": 0.3})])
def test_no_person_is_on_both_sides_of_a_split(tmp_path, people, protocol):
    X, y, _ = make_loans(1_200)
    person = np.arange(1_200) % people
    X.assign(y=y, person=person).to_csv(tmp_path / "visits.csv", index=False)
    dataset = {"path": str(tmp_path / "visits.csv"), "target": "y", "sensitive": "sex", "groups": "person"}
    config = {"datasets": {"visits": dataset}, "setups": {"aware": Aware()}, "store_predictions": True}
    run_experiment(config | protocol, tmp_path / "out", verbose=False)
    for (_, tested), fit in zip(read_predictions(tmp_path / "out").groupby("fold"), FITS, strict=True):
        assert not set(person[tested["row"]]) & set(np.delete(person, tested["row"]))
        assert len(set(fit["groups"])) == people - len(set(person[tested["row"]]))
        assert len(tested) / 1_200 == pytest.approx(0.32, abs=0.05)
        assert "person" not in fit["X"]
    del dataset["groups"]
    with pytest.raises(InputError, match="the data changed"):
        run_experiment(config | protocol | {"datasets": {"visits": dataset | {"ignore": "person"}}}, tmp_path / "out")
