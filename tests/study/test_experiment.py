"""Whole experiments: reruns, failed runs, shards and dry runs."""

import json
import sys

import pandas as pd
import pytest
from study_helpers import EXPERIMENTS, LOANS, PLAIN

from fairgenml import FairGenMLWarning, InputError
from fairgenml.cli import main
from fairgenml.study import compare, estimate_cost, run_experiment


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    out = tmp_path_factory.mktemp("tiny")
    assert main(["experiment", str(EXPERIMENTS / "tiny.toml"), "--out", str(out)]) == 0
    return out


@pytest.mark.slow
def test_the_tiny_experiment_gives_tidy_rows_and_a_report(tiny):
    rows = pd.read_csv(tiny / "results.csv")
    assert len(rows.drop_duplicates(["setup", "seed", "fold"])) == len(rows) == 8
    assert (
        rows[["dp", "eo", "abroca", "mcc", "tpr", "auc", "f1", "accuracy", "fitness", "seconds"]].gt(0).all(axis=None)
    )
    searched = rows.query("setup == 'fairgenml'")
    assert searched["rows_kept"].tolist() == pytest.approx(
        [json.loads(each)["rows_kept"] for each in searched["genome"]]
    )
    assert set(rows["sensitive_share"]) == {0}
    assert main(["stats", str(tiny / "results.csv"), "--baseline", "lightgbm", "--out", str(tiny / "stats")]) == 0
    figures = {path.stem for path in (tiny / "stats").glob("*.svg")}
    assert figures == {"tradeoff", "data_selection", "learners", "columns", "generations"}
    assert len(compare(tiny, "lightgbm").table) == 9


def test_a_rerun_does_only_what_is_missing(tmp_path):
    first = run_experiment(PLAIN | {"seeds": 1}, tmp_path)
    assert estimate_cost(PLAIN, tmp_path).loc["lightgbm", ["cells", "missing"]].tolist() == [4, 2]
    assert run_experiment(PLAIN, tmp_path)["seconds"].tolist()[:-2] == first["seconds"].tolist()


def test_a_failed_run_is_recorded_and_can_be_retried(tmp_path):
    config = PLAIN | {
        "seeds": 1,
        "setups": {"lightgbm": {}, "bad": {"method": "lightgbm", "params": {"num_leaves": 1}}},
    }
    rows = run_experiment(config, tmp_path)
    assert rows["status"].tolist() == ["ok", "failed"] * 2
    assert "num_leaves" in rows["error"][1]
    assert [estimate_cost(config, tmp_path, retry_failed=retry)["missing"].sum() for retry in (False, True)] == [0, 2]
    config["setups"]["bad"]["params"]["num_leaves"] = 4
    assert set(run_experiment(config, tmp_path, retry_failed=True)["status"]) == {"ok"}


@pytest.mark.slow
def test_shards_merge_into_the_whole(tmp_path):
    sizes = [len(run_experiment(PLAIN, tmp_path / str(index), shard=(index, 3))) for index in range(3)]
    merged = run_experiment(PLAIN, tmp_path / "merged", merge=[tmp_path / str(index) for index in range(3)])
    assert sizes == [2, 1, 1]
    whole = run_experiment(PLAIN, tmp_path / "whole")
    pd.testing.assert_frame_equal(merged.drop(columns="seconds"), whole.drop(columns="seconds"))


@pytest.mark.slow
def test_a_dry_run_prints_the_cost_and_writes_nothing(real_data, tmp_path, capsys):
    assert (
        main(["experiment", str(EXPERIMENTS / "simoes_correia.toml"), "--out", str(tmp_path / "out"), "--dry-run"]) == 0
    )
    assert "900 of 900 cells are missing. Their time budgets add up to 450.00 hours" in capsys.readouterr().out
    assert not (tmp_path / "out").exists()


def test_a_dry_run_needs_no_extra_and_names_those_that_the_run_does(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    monkeypatch.setitem(sys.modules, "torch", None)
    config = LOANS | {"time_budget": 1800, "setups": {"ours": {"learners": ["xgboost"]}, "faircontrast": {}}}
    with pytest.warns(FairGenMLWarning, match="cannot run here yet") as said:
        assert estimate_cost(config, tmp_path / "out")["hours"].sum() == 1
    assert all(any(f".[{extra}]" in str(each.message) for each in said) for extra in ("xgboost", "torch"))
    with pytest.raises(InputError, match="needs the package xgboost"):
        run_experiment(config, tmp_path / "out")
