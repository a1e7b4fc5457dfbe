import json
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import run

from fairgenml import FairAutoML, load, metrics
from fairgenml.data._splits import hold_out
from fairgenml.datasets import make_loans

FIT = "--target decision --positive granted --sensitive sex --sensitive age --bins age=35 --ignore ethnicity"
FIT += " --learners logistic_regression --max-evaluations 3"
AUDIT = "--target truth --prediction guess --sensitive group --resamples 19"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A table, and the result of fitting it."""
    folder = tmp_path_factory.mktemp("cli")
    X, y, _ = make_loans(1_500)
    X.assign(decision=y.map({0: "refused", 1: "granted"})).to_csv(folder / "loans.csv", index=False)
    assert run("fit", folder / "loans.csv", FIT, "--out", folder / "out") == 0
    return folder


@pytest.fixture
def decisions(tmp_path):
    guess = np.concatenate([np.arange(100) < 50, np.arange(100) < 40]).astype(int)
    table = pd.DataFrame({"truth": np.arange(200) % 2, "guess": guess, "group": np.repeat(["NA", "EU"], 100)})
    table.to_csv(tmp_path / "decisions.csv", index=False)
    return tmp_path / "decisions.csv"


@pytest.mark.slow
def test_fit_audits_held_out_rows_with_the_model_that_it_saves(folder):
    model, summary = load(folder / "out/model.fgml"), json.loads((folder / "out/summary.json").read_text())
    assert (len(model.instance_mask_), summary["rows"]) == (1_200, 300)
    assert summary["search"]["winner"]["genome"] == model.best_genome_
    assert not {"sex", "age", "ethnicity", "decision", "application_id"} & set(model.best_genome_["columns"])
    assert len(pd.read_csv(folder / "out/trials.csv")) == 3
    assert "a stratified 20% of loans.csv" in (folder / "out/report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_fit_takes_a_test_file_and_constraints(folder, tmp_path):
    X, y, _ = make_loans(700, random_state=5)
    test = X.assign(decision=y.map({0: "refused", 1: "granted"}))
    test.to_parquet(tmp_path / "test.parquet")
    bounds = "--constraint dp:sex=0.2 --constraint selection_rate>=0.3 --constraint selection_rate<=0.6"
    assert (
        run(
            "fit",
            folder / "loans.csv",
            FIT,
            bounds,
            "--no-train-on-groups --test",
            tmp_path / "test.parquet",
            "--out",
            tmp_path,
        )
        == 0
    )
    model, checks = load(tmp_path / "model.fgml"), json.loads((tmp_path / "summary.json").read_text())["bounds"]
    assert (model.train_on_groups, model.best_genome_["shift"]) == (False, None)
    assert model.constraints == {("dp", "sex"): 0.2, "selection_rate": (0.3, 0.6)}
    assert checks[0]["value"] == pytest.approx(metrics.dp(test["decision"], model.predict(test), test["sex"]))


@pytest.mark.slow
def test_a_result_is_replaced_only_on_request(folder, tmp_path, capsys):
    command = ("fit", folder / "loans.csv", FIT, "--out", tmp_path)
    assert run(*command) == 0
    first, before = pd.read_csv(tmp_path / "trials.csv"), (tmp_path / "model.fgml").read_bytes()
    assert run(*command) == run(*command, "--extend --alpha 0.1") == 2
    assert "already exists. Add --extend" in capsys.readouterr().err
    assert (tmp_path / "model.fgml").read_bytes() == before
    assert run(*command, "--extend --max-evaluations 5") == 0
    assert pd.read_csv(tmp_path / "trials.csv")["seconds"].tolist()[:-2] == first["seconds"].tolist()
    assert run(*command, "--overwrite --alpha 0.1") == 0
    assert load(tmp_path / "model.fgml").alpha == 0.1


@pytest.mark.slow
def test_predict_keeps_order_and_identifiers_however_the_file_is_saved(folder, tmp_path):
    X = make_loans(60, random_state=9).X.drop(columns=["sex", "age"]).assign(ref=["007", "=1+1", *map(str, range(58))])
    messy = X.assign(occupation=X["occupation"].str.upper(), applied_on=X["applied_on"].dt.strftime("%d/%m/%Y"))
    messy[messy.columns[::-1]].to_csv(
        tmp_path / "new.csv", sep=";", decimal=",", na_rep="?", index=False, encoding="utf-8-sig"
    )
    command = ("predict", folder / "out/model.fgml", tmp_path / "new.csv", "--id ref --out")
    assert run(*command, tmp_path / "scored.csv") == 0
    scored, model = pd.read_csv(tmp_path / "scored.csv", dtype={"ref": str}), load(folder / "out/model.fgml")
    assert list(scored) == ["ref", "prediction", "probability"]
    assert scored["ref"][:3].tolist() == ["007", "'=1+1", "0"]
    assert scored["prediction"].tolist() == model.predict(X).tolist()
    assert scored["probability"].tolist() == pytest.approx(model.predict_proba(X)[:, 0], abs=1e-12)
    assert run(*command, tmp_path / "scored.csv") == run(*command, tmp_path / "new.csv", "--overwrite") == 2


@pytest.mark.parametrize(
    ("bound", "code"), [("dp=0.1", 0), ("dp_ratio:group=0.8", 0), ("dp=0.09", 1), ("abroca=0.5", 1)]
)
def test_audit_is_a_gate(decisions, capsys, bound, code):
    assert run("audit", decisions, AUDIT, "--json --bound", bound) == code
    printed = capsys.readouterr()
    assert [row["group"] for row in json.loads(printed.out)["by_group"]] == ["EU", "NA"]
    assert ("bound broken" in printed.err) == bool(code)


def test_audit_writes_a_report_once(decisions, tmp_path):
    assert [run("audit", decisions, AUDIT, "--out", tmp_path / "out") for _ in range(2)] == [0, 2]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["report.html", "summary.json"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target decison --sensitive sex", "has no column 'decison'. Did you mean 'decision'?"),
        ("--target decision --sensitive age", '--bins "age=25,61"'),
        ("--target purpose --sensitive sex", "column 'purpose' has 5 classes"),
        ("--target credit_score --sensitive sex", "column 'credit_score' is missing"),
        ("--target decision --sensitive sex --positive yes", "--positive is 'yes', but the classes are"),
        ("--target decision --sensitive sex --time-budget 0", "--time-budget must be"),
        ("--target decision --sensitive sex --test nowhere.csv", "There is no file nowhere.csv"),
    ],
)
def test_a_mistake_gives_one_message(folder, tmp_path, capsys, flags, message):
    assert run("fit", folder / "loans.csv", flags, "--out", tmp_path / "out") == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "out").exists()


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "fairgenml", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--sensitive COL" in result.stdout
    assert "numpy" not in result.stderr


@pytest.mark.slow
def test_the_demo_approves_as_many_as_its_baseline_with_a_smaller_gap(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fairgenml-demo").mkdir()
    monkeypatch.setattr("fairgenml.cli._demo.FairAutoML", partial(FairAutoML, max_evaluations=40))  # not by the clock
    assert run("demo --time-budget 600") == 0
    assert "Measured on 8,000 rows (held-out" in capsys.readouterr().out
    assert (tmp_path / "fairgenml-demo-2" / "report.html").exists()
    summary = json.loads((tmp_path / "fairgenml-demo-2" / "summary.json").read_text())
    model, baseline = (
        {row["metric"]: row["value"] for row in part["summary"]} for part in (summary, summary["baseline"])
    )
    assert model["selection_rate"] == pytest.approx(baseline["selection_rate"], abs=0.04)
    assert model["dp"] < baseline["dp"] - 0.04
    assert model["accuracy"] > baseline["accuracy"] - 0.015


def test_held_out_rows_are_stratified_and_keep_people_together():
    stratum, person = np.repeat([0, 1, 2], [500, 50, 450]), np.arange(1000) // 2
    held = hold_out(stratum, person, 0.2, np.random.default_rng(0))
    assert np.bincount(stratum[held]).tolist() == [100, 10, 90]
    assert not set(person[held]) & set(person[~held])
