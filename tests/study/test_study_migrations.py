"""The folders that earlier releases stored."""

import json
import shutil
import tomllib

import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES

from fairgenml import FairGenMLWarning, InputError
from fairgenml.study import compare, estimate_cost, read_predictions, run_experiment
from fairgenml.study._datasets import load_dataset
from fairgenml.study._store import _read_record


@pytest.mark.slow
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
    dataset = load_dataset("stored", spec, tmp_path)
    record = json.loads(min(FIXTURES.glob("format1.study/cells/*")).read_text())
    record["definition"]["data"], record["versions"]["fairgenml"] = digest, release
    (tmp_path / "record.json").write_text(json.dumps(record))
    assert (
        _read_record(tmp_path / "record.json", {"stored": dataset}, {})[1]["definition"]["data"] == dataset.definition()
    )


def test_a_stored_folder_with_predictions_opens_whole(tmp_path):
    """Never write this fixture again: it stands for the folders that users have."""
    shutil.copytree(FIXTURES / "format1.predictions.study", tmp_path / "out")
    config = tomllib.loads((FIXTURES / "format1.predictions.toml").read_text(encoding="utf-8"))
    config["datasets"]["stored"]["path"] = str(FIXTURES / "format1.csv")
    assert estimate_cost(config, tmp_path / "out")["missing"].sum() == 0
    stored = read_predictions(tmp_path / "out").eval("right = y == prediction").groupby("setup")["right"].mean()
    summary = compare(tmp_path / "out", "lightgbm").summary.set_index("setup")
    assert stored.to_dict() == pytest.approx(summary["mean_accuracy"].to_dict())
