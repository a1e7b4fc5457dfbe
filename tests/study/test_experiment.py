import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, run

from fairgenml import FairGenMLWarning, InputError
from fairgenml.cli import main
from fairgenml.datasets import make_loans
from fairgenml.study import compare, estimate_cost, read_predictions, run_experiment
from fairgenml.study._config import Config
from fairgenml.study._methods import check_setups
from fairgenml.study._sources import load_task
from fairgenml.study._store import read_record

pytestmark = pytest.mark.slow

EXPERIMENTS = Path(__file__).parents[2] / "experiments"
TINY = tomllib.loads((EXPERIMENTS / "tiny.toml").read_text(encoding="utf-8"))
PLAIN = {"seeds": 2, "folds": 2, "datasets": {"loans": {"rows": 600}}, "setups": {"lightgbm": {}}}
MINE = {"path": str(FIXTURES / "format1.csv"), "target": "approved", "sensitive": "sex", "ignore": ["expected"]}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    out = tmp_path_factory.mktemp("tiny")
    assert main(["experiment", str(EXPERIMENTS / "tiny.toml"), "--out", str(out)]) == 0
    return out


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


def test_all_setups_see_the_same_folds(tmp_path):
    rows = run_experiment(PLAIN | {"setups": {"lightgbm": {}, "twin": {"method": "lightgbm"}}}, tmp_path)
    accuracy = rows.pivot_table("accuracy", ["seed", "fold"], "setup")
    assert accuracy["twin"].equals(accuracy["lightgbm"].rename("twin"))
    assert accuracy["twin"].nunique() > 2


def test_a_rerun_does_only_what_is_missing(tmp_path):
    first = run_experiment(PLAIN | {"seeds": 1}, tmp_path)
    assert estimate_cost(PLAIN, tmp_path).loc["lightgbm", ["cells", "missing"]].tolist() == [4, 2]
    assert run_experiment(PLAIN, tmp_path)["seconds"].tolist()[:-2] == first["seconds"].tolist()


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ({"folds": 3}, "protocol"),
        ({"datasets": {"loans": {"rows": 601}}}, "data"),
        ({"setups": {"lightgbm": {"use_sensitive": True}}}, "setup"),
    ],
)
def test_a_changed_configuration_is_not_mixed_with_old_rows(tmp_path, change, part):
    run_experiment(PLAIN | {"seeds": 1}, tmp_path)
    before = (tmp_path / "results.csv").read_bytes()
    with pytest.raises(InputError, match=f"another configuration: the {part} changed"):
        run_experiment(PLAIN | change, tmp_path)
    assert (tmp_path / "results.csv").read_bytes() == before


def test_a_failed_cell_is_recorded_and_can_be_retried(tmp_path):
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


def test_shards_merge_into_the_whole(tmp_path):
    sizes = [len(run_experiment(PLAIN, tmp_path / str(index), shard=(index, 3))) for index in range(3)]
    merged = run_experiment(PLAIN, tmp_path / "merged", merge=[tmp_path / str(index) for index in range(3)])
    assert sizes == [2, 1, 1]
    whole = run_experiment(PLAIN, tmp_path / "whole")
    pd.testing.assert_frame_equal(merged.drop(columns="seconds"), whole.drop(columns="seconds"))


def test_fairlearns_baselines_close_the_gap_on_a_users_file(tmp_path):
    X, y, _ = make_loans(3_000)
    X.assign(outcome=y.map({0: "refused", 1: "granted"})).to_csv(tmp_path / "mine.csv", sep=";", index=False)
    (tmp_path / "mine.toml").write_text(
        """
        test_size = 0.5
        [datasets.mine]
        path = "mine.csv"
        target = "outcome"
        positive = "granted"
        sensitive = ["ethnicity"]
        [setups.lightgbm]
        [setups.threshold_optimizer]
        params = { n_estimators = 15, num_leaves = 6 }
        [setups.exponentiated_gradient]
        use_sensitive = true
        params = { n_estimators = 15, num_leaves = 6 }
        """
    )
    rows = run_experiment(tmp_path / "mine.toml", tmp_path / "out").set_index("setup")
    assert (rows["dp"].drop("lightgbm") < 0.6 * rows.loc["lightgbm", "dp"]).all()
    assert (rows["auc"] > 0.75).all()


def test_a_dry_run_prints_the_cost_and_writes_nothing(real_data, tmp_path, capsys):
    assert (
        main(["experiment", str(EXPERIMENTS / "simoes_correia.toml"), "--out", str(tmp_path / "out"), "--dry-run"]) == 0
    )
    assert "900 of 900 cells are missing. Their time budgets add up to 450.00 hours" in capsys.readouterr().out
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("path", sorted(EXPERIMENTS.glob("*.toml")), ids=lambda path: path.stem)
def test_every_shipped_configuration_is_valid(path):
    if path.stem.startswith("faircontrast"):
        pytest.importorskip("torch", reason='FairContrast needs the extra: pip install ".[torch]"')
    config = Config.read(path)
    assert all(setup["method"] for setup in check_setups(config.setups, config.budget).values())


@pytest.mark.parametrize("path", sorted(EXPERIMENTS.glob("simoes*.toml")), ids=lambda path: path.stem)
def test_a_papers_configuration_is_judged_as_its_fairness_aware_setup_searches(path):
    config = Config.read(path)
    setup = next(each for each in config.setups.values() if each["alpha"])
    assert all(
        getattr(config.protocol, name) == setup[name] for name in ("alpha", "performance_metrics", "min_group_size")
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 3}, "unknown key 'seed'. Did you mean 'seeds'"),
        ({"datasets": {"adlut": {}}}, "Did you mean 'adult'"),
        ({"setups": {"ours": {"alpha": 2}}}, r"In \[setups.ours\]: alpha must be"),
        ({"setups": {"ours": {"evolution": {"population": 5}}}}, "Did you mean 'population_size'"),
        ({"setups": {"ours": {"constraints": {"dp:race": 0.1}}}}, "'race', which is not a sensitive attribute"),
        ({"seeds": [1, 1]}, "lists a seed twice"),
        ({"alpha": 0, "fairness_metrics": ["dp"]}, "fairness_metrics, which has no effect"),
        ({"datasets": {"loans": {"path": "x.csv"}}}, "path, which has no effect: loans does not take it"),
        ({"datasets": {"german": {"encoding": "cp1252"}}}, "encoding, which has no effect"),
        ({"datasets": {"german": {"source": "german", "target": "y"}}}, "target, which has no effect"),
        ({"datasets": {"mine": MINE | {"binarise": True}}}, "binarise, which has no effect"),
        ({"datasets": {"mine": MINE | {"sheet": "Loans"}}}, "no workbook is read"),
        ({"datasets": {"mine": MINE | {"rows": 10_000}}}, "rows is 10,000, but the data set has only"),
        ({"datasets": {"mine": MINE | {"bins": {"debt_ratio": [1]}}}}, "debt_ratio"),
        ({"setups": {"lightgbm": {"params": {"num_leafs": 4}}}}, "params.num_leafs, which has no effect"),
        ({"setups": {"ours": {"validation_size": 0.2, "cv": 3}}}, "cv, which has no effect"),
        ({"setups": {"ours": {"alpha": 0, "sweep": {"alpha": [1]}}}}, "both sets and sweeps alpha"),
        ({"setups": {"ours": {"exclude": ["incme"]}}}, "on the data set loans: exclude names 'incme'"),
        ({"setups": {"lightgbm": {"use_sensitive": ["sx"]}}}, "use_sensitive names 'sx'"),
        ({"setups": {"lightgbm": {"use_sensitive": "no"}}}, "true, false or a list of columns"),
    ],
)
def test_a_mistake_is_found_before_any_cell_runs(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        run_experiment(TINY | change, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_rows_draws_the_same_sample_of_a_file_with_each_outcome_in_its_share(tmp_path):
    X, y, _ = make_loans(2_000)
    X.assign(y=y, person=np.arange(2_000) // 4).sort_values("y").to_parquet(tmp_path / "t.parquet")
    spec = {"path": "t.parquet", "target": "y", "favourable": 1, "sensitive": "sex", "rows": 402}
    first, again, people = (load_task("t", each, tmp_path) for each in (spec, spec, spec | {"groups": "person"}))
    assert first.data.X.equals(again.data.X)
    assert (len(first.data.y), first.data.y.sum()) == (402, pytest.approx(402 * y.mean(), abs=1))
    assert first.data.s["sex"].tolist() == first.data.X["sex"].tolist()
    assert np.bincount(people.clusters).tolist() == [4] * 100


def test_rows_cuts_a_public_data_set(real_data, tmp_path, capsys):
    (tmp_path / "g.toml").write_text(
        "folds = 2\nstore_predictions = true\ndatasets.german.rows = 300\n[setups.lightgbm]"
    )
    assert run("experiment", tmp_path / "g.toml", "--dry-run --out", tmp_path / "g") == 0
    assert "german: 300 rows" in capsys.readouterr().out
    assert run("experiment", tmp_path / "g.toml", "--out", tmp_path / "g") == 0
    assert read_predictions(tmp_path / "g")["y"].value_counts().to_dict() == {1: 210, 0: 90}


def test_an_outcome_in_words_that_do_not_say_which_is_wanted_is_refused(tmp_path):
    X, y, _ = make_loans(300)
    X.assign(y=y.map({0: "blue", 1: "red"})).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(InputError, match="favourable"):
        load_task("t", {"path": "t.parquet", "target": "y", "sensitive": "sex"}, tmp_path)


def test_a_stored_experiment_of_format_1_opens_whole_and_can_be_extended(tmp_path):
    """Never write this fixture again: it stands for the folders that users have."""
    shutil.copytree(FIXTURES / "format1.study", tmp_path / "out")
    config = tomllib.loads((FIXTURES / "format1.toml").read_text(encoding="utf-8"))
    config["datasets"]["stored"]["path"] = str(FIXTURES / "format1.csv")
    assert "Each run holds out 50% of the rows" in compare(tmp_path / "out", "lightgbm").to_html()
    with pytest.warns(FairGenMLWarning, match="from versions '0.1.0', "):
        results = run_experiment(config | {"seeds": 2}, tmp_path / "out", verbose=False)
    stored = pd.read_csv(FIXTURES / "format1.study" / "results.csv")
    assert len(results) == 2 * len(stored) == 8
    assert results["seconds"][:4].tolist() == pytest.approx(stored["seconds"].tolist(), rel=1e-9)
    assert compare(tmp_path / "out", "lightgbm").table.set_index("metric")["pairs"]["accuracy"] == 4
    for path in (FIXTURES / "format1.study" / "cells").iterdir():
        assert (tmp_path / "out" / "cells" / path.name).read_bytes() == path.read_bytes()
    config["setups"]["ours"]["evolution"] = {"patience": "none"}  # as those searches ran
    assert run_experiment(config, tmp_path / "out", verbose=False)["seconds"].equals(results["seconds"][:4])
    config["datasets"]["stored"]["ignore"].append("debt_ratio")
    with pytest.raises(InputError, match="the data changed"):
        estimate_cost(config, tmp_path / "out")


@pytest.mark.parametrize(
    ("release", "digest"),
    [
        ("0.1.0", "c012c12a0983cc536be1b09cb08d2c7b2c916a8589c8324f31dd5650a2d1a8c1"),
        ("0.2.0", "e9bf03331b5f642c3e1d0385542fd24649ad08702327c15f09663392dcae56f5"),
    ],
)
def test_format_1_knows_a_table_that_each_release_read_in_its_own_way(tmp_path, release, digest):
    """The digests are what those releases stored for this table. Never compute them again."""
    n = np.arange(900)
    table = {"y": n % 3 % 2, "sex": np.array(["F", "M", "Unknown"])[n % 7 % 3], "age": 18 + n % 60, "id": n, "one": 1}
    table |= {"amount": [f"${1_000 + 37 * each % 500:,}.50" for each in n], "town": [f"t{each % 307}" for each in n]}
    table |= {"turnover": 10**9 + n % 401, "day": [f"{13 + each % 15}/01/2024" for each in n]}
    pd.DataFrame(table).to_parquet(tmp_path / "t.parquet")
    spec = {"path": "t.parquet", "target": "y", "sensitive": ["sex", "age"], "bins": {"age": [40]}}
    task, record = (
        load_task("stored", spec, tmp_path),
        json.loads(min(FIXTURES.glob("format1.study/cells/*")).read_text()),
    )
    record["definition"]["data"], record["versions"]["fairgenml"] = digest, release
    (tmp_path / "cell.json").write_text(json.dumps(record))
    assert read_record(tmp_path / "cell.json", {"stored": task})[1]["definition"]["data"] == task.definition()
