"""Tables of results from any source: how they are read, and which cannot be paired."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from study_helpers import LOANS, QUICK, Blind, experiment, grid, results

from fairgenml import InputError
from fairgenml.study import compare, run_experiment


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.drop(columns="seed"), "'seed', which is not a column"),
        (lambda table: table.replace({"setup": {"base": "Basis"}}), "Did you mean 'Basis'"),
        (lambda table: pd.concat([table, table[:1].assign(dp=1)]), "different rows for the same run"),
        (lambda table: table.astype({"dp": object}).replace({"dp": {table["dp"][3]: "oops"}}), "'dp' holds 'oops'"),
    ],
)
def test_a_table_that_cannot_be_paired_is_refused(spoil, message):
    with pytest.raises(InputError, match=message):
        compare(spoil(results()), "base")


def test_headers_in_capitals_and_words_mean_the_same(study):
    clean = study.assign(test_share=0.3, status=np.where(study.index == 3, "failed", "ok"))
    found, expected = (
        compare(table, "base")
        for table in (clean.rename(columns={"dp": "DP", "test_share": "Test share", "status": "Status"}), clean)
    )
    assert found.summary.equals(expected.summary)
    assert found.ranks["rank"].equals(expected.ranks["rank"])
    assert found.table["corrected_p_adjusted"].equals(expected.table["corrected_p_adjusted"])


def test_warnings_that_differ_only_in_their_figures_are_counted_together():
    said = [["No fit.", "No fit."], ["No fit."], *([f"It selects {share}%."] for share in (1.5, 12, 0.3))]
    table = grid(["base", "ours"], seeds=1).assign(accuracy=np.linspace(0.7, 0.8, 10))
    table["warnings"] = [None] * 5 + [json.dumps(each) for each in said]
    expected = "5 of 10 runs warned. The commonest warning, in 3, with the first one's figures: It selects 1.5%."
    assert expected in compare(table, "base").to_markdown()


@pytest.mark.parametrize(
    ("change", "part"), [({"folds": 3}, "protocol"), ({"datasets": {"loans": {"rows": 500}}}, "data")]
)
def test_folders_of_other_protocols_or_data_are_not_paired(tmp_path, change, part):
    experiment(tmp_path / "a", {"a": Blind()})
    experiment(tmp_path / "b", {"b": Blind()}, **change)
    with pytest.raises(InputError, match=f"differ in their {part}"):
        compare([tmp_path / "a", tmp_path / "b"], "a")


def test_results_without_the_columns_of_their_splits_take_them_from_the_records(tmp_path):
    setups = {"one": LogisticRegression(), "other": {"method": "lightgbm", "params": QUICK}}
    config = {"datasets": LOANS["datasets"], "setups": setups, "seeds": 3, "test_size": 0.3, "split_seed": 0}
    rows = run_experiment(config, tmp_path, verbose=False)
    rows.drop(columns=["split_seed", "test_share"]).to_csv(tmp_path / "results.csv", index=False)
    assert compare(tmp_path, "one").table["note"].str.contains("Every run used one split").all()
