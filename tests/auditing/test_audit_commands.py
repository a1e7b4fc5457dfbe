"""Audits from the command line, from end to end: flags, files and exit codes."""

import json

import numpy as np
import pandas as pd
import pytest
from audit_helpers import THOUSAND, of_probabilities, proxied
from helpers import QUICK, TABLE, run

from fairgenml import audit
from fairgenml.cli import main
from fairgenml.cli._fit import _estimator
from fairgenml.cli._parser import build_parser


def test_the_flags_give_what_the_arguments_give(tmp_path, capsys):
    table = TABLE.assign(
        w=1 + TABLE.index % 3, sex=TABLE["sex"].mask(TABLE.index < 99, "n=a"), age=30 + TABLE.index % 2 * 40
    )
    table.to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",")
    flags = "--score score --cut median --favourable 1 --sensitive race --sensitive sex --sensitive age --bins age=62"
    flags += " --reference Race=White --reference age=>=62 --unknown n=a --unknown race=Other --min-share 0.03"
    flags += " --sample-weight w --period quarter --resamples 19 --json"
    assert main(["audit", str(tmp_path / "t.csv"), *flags.split()]) == 0
    settings = {"reference": {"race": "White", "age": ">=62"}, "unknown": ["n=a", "Other"], "min_share": 0.03}
    settings |= {
        "bins": {"age": [62]},
        "sample_weight": table["w"],
        "period": table["quarter"],
        "rows_note": "all of t.csv",
    }
    expected = audit(s=table[["race", "sex", "age"]], y_score=table["score"], cut="median", **settings, **QUICK)
    assert json.loads(capsys.readouterr().out) == expected.to_dict()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--sensitive sex", "Give --prediction, or --score with --cut"),
        ("--sensitive sex --score score", "Give --prediction, or --score with --cut median"),
        ("--prediction approved", "Give --sensitive or --group-probabilities"),
        ("--prediction approved --sensitive sex --bound eo=0.1", "Name it with --target"),
        ("--prediction approved --sensitive sex --sensitive race --reference White", "Write it as COL=GROUP"),
        ("--prediction approved --sensitive sex --reference male --reference female", "names two groups"),
        ("--prediction approved --sensitive sex --sample-weight race", "column 'race' is missing or not a finite"),
        ("--prediction approved --sensitive sex --period score --every month", "should hold dates"),
        ("--prediction approved --sensitive sex --period score", "group them, as with --every quarter"),
        ("--prediction approved --group-probabilities score,old_score", "--group-probabilities must be from 0 to 1"),
    ],
)
def test_a_mistaken_flag_is_named(tmp_path, capsys, flags, message):
    TABLE[:500].to_csv(tmp_path / "t.csv", index=False)
    assert main(["audit", str(tmp_path / "t.csv"), *flags.split()]) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_probabilities_come_from_a_file_as_percentages(tmp_path, capsys):
    probabilities, approved, _ = proxied(500, 0, "group")
    shown = probabilities.map("{:.4%}".format).rename(columns={"other": "other, or mixed"})
    shown.assign(approved=approved).to_csv(tmp_path / "t.csv", index=False)
    flags = ["--group-probabilities", 'white,black,"other, or mixed"', "--reference", "white", "--json"]
    assert main(["audit", str(tmp_path / "t.csv"), "--prediction", "approved", *flags]) == 0
    ratios = [row["impact_ratio"] for row in json.loads(capsys.readouterr().out)["by_group"]]
    assert ratios == pytest.approx(
        of_probabilities(probabilities, approved).by_group["impact_ratio"].tolist(), abs=1e-5
    )


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        ("--score score --cut 50", 2, "No score is above the cut-off"),
        ("--score score --cut -1", 2, "Every score is above the cut-off"),
        ("--score capped --cut median", 2, "No score is above the cut-off"),
        ("--score upside --cut -0.5 --target y", 2, "scores that fall with the positive class"),
        ("--score upside --prediction approved", 2, "leave out --score"),
        ("--prediction approved --baseline-prediction old --baseline-score upside", 2, "leave out --baseline-score"),
        ("--prediction nobody", 1, "every decision is 0"),
        ("--prediction swapped --target y", 1, "worse than guessing"),
        ("--prediction approved --target y --bound abroca=0.5", 1, "undefined"),
        ("--prediction approved --target y", 0, "The bound is met"),
    ],
)
def test_decisions_that_mean_nothing_do_not_pass(tmp_path, capsys, flags, code, message):
    more = {
        "upside": -THOUSAND["score"],
        "capped": THOUSAND["score"].clip(upper=0.3),
        "swapped": 1 - THOUSAND["approved"],
    }
    THOUSAND.assign(nobody=0, **more).to_csv(tmp_path / "t.csv", index=False)
    assert (
        run("audit", tmp_path / "t.csv", f"--favourable 1 --sensitive sex --resamples 19 --bound dp=0.5 {flags}")
        == code
    )
    printed = capsys.readouterr()
    assert message in (printed.err if code else printed.out)


@pytest.mark.parametrize(("bound", "code"), [(0.8, 1), (0.65, 0)])
def test_a_bound_that_the_second_estimate_breaks_is_not_sure(tmp_path, capsys, bound, code):
    probabilities, approved, _ = proxied(10_000, 0, "group")
    probabilities.assign(approved=approved).to_parquet(tmp_path / "t.parquet")
    flags = f"--prediction approved --group-probabilities white black other --reference white --bound dp_ratio={bound}"
    command = ["audit", str(tmp_path / "t.parquet"), *flags.split()]
    assert (main(command), main([*command, "--sure"])) == (0, code)
    printed = capsys.readouterr()
    assert ("met, but not surely" in printed.out, "By regression it is 0.7" in printed.err) == (code, code)


@pytest.mark.parametrize("written", ["%Y-%m-%d", "%d/%m/%Y", "parquet"])
@pytest.mark.parametrize(("bad_month", "code"), [(1, 1), (7, 0)])
def test_the_gate_fails_on_the_latest_period_and_not_on_an_earlier_one(tmp_path, capsys, written, bad_month, code):
    day = pd.Series(np.repeat(pd.date_range("2023-06-01", "2024-01-31"), 20))[::-1].reset_index(drop=True)
    female, chance = day.index % 2 == 0, day.index % 20 // 2
    table = pd.DataFrame(
        {"day": day, "female": female, "hired": chance < np.where(female & (day.dt.month == bad_month), 3, 5)}
    )
    path = tmp_path / ("t.parquet" if written == "parquet" else "t.csv")
    table.to_parquet(path) if written == "parquet" else table.to_csv(path, index=False, date_format=written)
    command = [
        "audit",
        str(path),
        "--prediction",
        "hired",
        "--sensitive",
        "female",
        "--bound",
        "dp_ratio=0.8",
        "--resamples",
        "19",
    ]
    assert main(command) == 0
    assert main([*command, "--period", "day", "--every", "month"]) == code
    assert (
        "broken in the latest period, 2024-01: dp_ratio >= 0.8, but it is 0.6000" in capsys.readouterr().err
    ) == code


@pytest.mark.parametrize(
    ("zone", "written"),
    [
        ("America/New_York", "parquet"),
        ("America/New_York", "%Y-%m-%dT%H:%M:%S%z"),
        ("America/New_York", "%m/%d/%Y %I:%M %p %z"),
        ("Asia/Kolkata", None),
        ("Pacific/Auckland", "%d.%m.%Y %H:%M:%S.%f%z"),
    ],
)
def test_periods_are_cut_by_the_columns_own_clock(tmp_path, capsys, zone, written):
    """In UTC, one side of each midnight is in another month. Summer time begins or ends between the two."""
    times = pd.to_datetime(["2023-12-31 23:30", "2024-01-01 00:30", "2024-04-30 23:30", "2024-05-01 00:30"])
    table = pd.DataFrame({"at": times.tz_localize(zone).repeat(120), "sex": ["F", "M"] * 240, "hired": [0, 1, 1] * 160})
    path = tmp_path / ("t.parquet" if written == "parquet" else "t.csv")
    table.to_parquet(path) if written == "parquet" else table.to_csv(path, index=False, date_format=written)
    flags = "--prediction hired --favourable 1 --sensitive sex --resamples 19 --period at --every month --json"
    assert run("audit", path, flags) == 0
    assert json.loads(capsys.readouterr().out)["periods"]["names"] == ["2023-12", "2024-01", "2024-04", "2024-05"]


@pytest.mark.parametrize(("bound", "code"), [("accuracy=0.99", 1), ("accuracy=0.5", 0)])
def test_fit_fails_with_its_bound_on_the_test_rows_and_still_writes_the_model(tmp_path, capsys, bound, code):
    for name, rows in (("train", THOUSAND[:600]), ("test", THOUSAND[600:])):
        rows[["y", "sex", "score"]].assign(who=rows.index // 2).to_csv(tmp_path / f"{name}.csv", index=False)
    flags = "--target y --sensitive sex --groups who --max-evaluations 1 --learners logistic_regression --jobs 1 --cv 2"
    files = tmp_path / "train.csv", "--test", tmp_path / "test.csv", "--out", tmp_path / "out"
    assert run("fit", *files, f"{flags} --constraint {bound}") == code
    printed = capsys.readouterr()
    assert ("bound broken: accuracy >= 0.99" in printed.err) == bool(code)
    assert "400 rows of 200 persons" in printed.out
    assert (tmp_path / "out/model.fgml").exists()


def test_fit_holds_out_whole_persons_that_only_an_identifier_names(tmp_path, capsys):
    visits = THOUSAND[["y", "score"]].assign(patient_id=7_000 + THOUSAND.index // 5, sex=THOUSAND.index // 5 % 2)
    visits.to_csv(tmp_path / "t.csv", index=False)
    flags = "--target y --sensitive sex --max-evaluations 1 --learners logistic_regression --jobs 1 --cv 2 --out"
    assert run("fit", tmp_path / "t.csv", flags, tmp_path / "out") == 0
    assert "200 rows of 40 persons" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "setting"), [("", False), ("--use-sensitive", True), ("--use-sensitive a,b c", ["a", "b", "c"])]
)
def test_use_sensitive_takes_columns(flags, setting):
    arguments = build_parser().parse_args(f"fit t.csv --target y --sensitive a {flags} --out o".split())
    assert _estimator(arguments).use_sensitive == setting
