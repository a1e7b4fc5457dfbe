"""Tables through the command line, from end to end."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import fitted_with, quick, run
from pyarrow import parquet
from table_helpers import LONG


@pytest.fixture(scope="module")
def scoring(tmp_path_factory):
    """A model whose labels are signs, and its table. In New York, all of that is from the evening of 31 January."""
    folder, rng = tmp_path_factory.mktemp("scoring"), np.random.default_rng(0)
    table = pd.DataFrame({"debt": rng.normal(size=300), "band": rng.choice(["-18", "+65", "=mid"], 300)})
    table["y"] = np.where(table["debt"] + rng.normal(size=300) > 0, "-", "+")
    table = table.assign(code="007", count=12, at="2024-01-31T22:30:00-05:00")
    model = quick(max_evaluations=1, n_jobs=1, pos_label="+", favourable_label="+")
    model.fit(table[["debt"]], table["y"], table["band"]).save(folder / "m.fgml")
    table.to_csv(folder / "t.csv", index=False)
    return folder, table.assign(prediction=model.predict(table[["debt"]]))


READERS = {"csv": pd.read_csv, "csv.gz": pd.read_csv, "parquet": pd.read_parquet, "xlsx": pd.read_excel}


@pytest.mark.parametrize("ending", READERS)
def test_what_predict_writes_is_what_its_name_says_and_audits_unchanged(scoring, tmp_path, capsys, ending):
    (folder, table), out = scoring, tmp_path / f"out.{ending}"
    assert run("predict", folder / "m.fgml", folder / "t.csv", "--id y --id band --id at --out", out) == 0
    assert READERS[ending](out)["prediction"].tolist() == table["prediction"].tolist()
    capsys.readouterr()
    table.to_parquet(tmp_path / "clean.parquet")
    found = []
    for path in (out, tmp_path / "clean.parquet"):
        flags = "--target y --prediction prediction --positive + --favourable + --sensitive band --resamples 19"
        assert run("audit", path, flags, "--period at --every month --json") == 0
        found.append(json.loads(capsys.readouterr().out.replace(path.name, "")))
    assert found[0] == found[1]


def test_a_label_with_a_plus_can_be_named_as_it_is_written(tmp_path):
    (tmp_path / "t.csv").write_text("call,sex\n" + "+1,F\n-1,F\n+1,M\n-1,M\n" * 30)
    assert run("audit", tmp_path / "t.csv", "--prediction call --favourable +1 --sensitive sex --resamples 19") == 0


def test_a_typed_output_has_numbers_as_numbers_and_codes_as_text(scoring, tmp_path):
    folder, out = scoring[0], tmp_path / "out.parquet"
    assert run("predict", folder / "m.fgml", folder / "t.csv", "--id code --id count --out", out) == 0
    assert pd.read_parquet(out).loc[0, ["code", "count"]].tolist() == ["007", 12]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict m.fgml t.csv --out x.json", "promises a format, .json, that is not written"),
        ("predict m.fgml t.csv --out x.xls", "promises a format, .xls,"),
        ("predict m.fgml t.csv --out x.dta", "promises a format, .dta,"),
        ("predict m.fgml t.csv --out x.parquet.gz", "promises a format, .parquet.gz,"),
        ("predict m.fgml t.csv --out x.csv --sheet Loans", "no workbook is read"),
        ("export m.fgml --out x.json", "export writes only ONNX"),
        ("export m.fgml --out x.onnx --decimal ,", "no table to act on"),
        ("stats t.csv --baseline a --out x.xlsx", "--out is a folder"),
        ("stats t.csv --baseline a --overwrite", "nothing to replace"),
        ("experiment t.toml --out x.csv", "--out is a folder"),
        ("experiment t.toml --out x --merge y --retry-failed", "A merge runs nothing"),
    ],
)
def test_a_name_or_flag_that_cannot_be_honoured_is_refused(scoring, monkeypatch, capsys, command, message):
    monkeypatch.chdir(scoring[0])
    assert run(command) == 2
    assert message in capsys.readouterr().err
    assert not list(scoring[0].glob("x*"))


def test_predict_carries_identifiers_as_they_are_and_takes_postgres_times(new_loans, tmp_path, monkeypatch):
    model, X = fitted_with("logistic_regression"), new_loans.X[:3]
    monkeypatch.setattr("fairgenml.cli._predict.read_model", lambda *_: model._fitted)
    table = pa.Table.from_pandas(X.assign(applied_on=X["applied_on"].dt.strftime("%Y-%m-%d 00:00:00+00")))
    carried = {
        "long": [LONG, None, -LONG],
        "huge": pa.array([2**64 - 1, None, 1], pa.uint64()),
        "short": [7, None, 8],
        "decimal": [Decimal(10**20 + 1), None, Decimal(1)],
        "mixed": [7.0, None, 2.5],
    }
    for name, values in carried.items():
        table = table.append_column(name, [values])
    parquet.write_table(table, tmp_path / "new.parquet")
    flags = " ".join(f"--id {name}" for name in carried)
    assert run("predict", tmp_path / "model", tmp_path / "new.parquet", flags, "--out", tmp_path / "out.csv") == 0
    rows = [line.split(",") for line in (tmp_path / "out.csv").read_text().splitlines()[1:]]
    assert [row[:5] for row in rows] == [
        [str(LONG), str(2**64 - 1), "7", str(10**20 + 1), "7"],
        [""] * 5,
        [str(-LONG), "1", "8", "1", "2.5"],
    ]
    assert [float(row[-1]) for row in rows] == model.predict_proba(X)[:, 1].tolist()


def test_a_test_file_gets_the_centuries_of_the_training_file(tmp_path, capsys):
    """Alone, 40 to 44 would be the 2040s, and nobody so young is selected."""
    rng = np.random.default_rng(0)
    for name, years in (("train", rng.integers(1940, 2005, 400)), ("test", rng.integers(1940, 1945, 100))):
        table = {"born": [f"3/25/{year % 100:02}" for year in years], "sex": rng.choice(["F", "M"], len(years))}
        table["y"] = (years < 1972) ^ (rng.random(len(years)) < 0.1)
        pd.DataFrame(table).to_csv(tmp_path / f"{name}.csv", index=False)
    flags = "--target y --sensitive sex --learners logistic_regression --max-evaluations 1 --jobs 1 --test"
    assert run("fit", tmp_path / "train.csv", flags, tmp_path / "test.csv", "--out", tmp_path) == 0
    assert "The model selects 100.0% of people" in capsys.readouterr().out
