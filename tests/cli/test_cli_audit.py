"""The command `audit`, and the tables of New York City's Local Law 144."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import applications, run

from fairgenml.cli import main

AUDIT = "--target truth --prediction guess --sensitive group --resamples 19"
FORMULA = "=1+1<b>"


@pytest.fixture
def decisions(tmp_path):
    guess = np.concatenate([np.arange(100) < 50, np.arange(100) < 40]).astype(int)
    table = pd.DataFrame({"truth": np.arange(200) % 2, "guess": guess, "group": np.repeat(["NA", "EU"], 100)})
    table.to_csv(tmp_path / "decisions.csv", index=False)
    return tmp_path / "decisions.csv"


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


@pytest.fixture(scope="module")
def hiring():
    """A small employer: one race has 25 people, which is over 2%, and another 10, who all do well."""
    table = applications(800)
    table.loc[:9, ["race", "score"]] = FORMULA, 0.99
    table.loc[10:34, "race"] = "Two or more"
    table.loc[35:59, "race"] = "Declined"
    table.loc[50:69, "sex"] = None
    result = np.where(table["score"] > 0.6, "hired", "rejected")
    table = table.assign(track=np.where(result == "hired", "A", "B"), rejected=(result == "rejected") * 1)
    return table.assign(score=(table["score"] * 20).round(), result=result).rename(columns={"sex": "mf"})


def nyc_144(table, folder, flags):
    table.to_csv(folder / "applicants.csv", index=False)
    fixed = ["--preset", "nyc-144", "--resamples", "19", "--out", str(folder / "out")]
    return main(["audit", str(folder / "applicants.csv"), *fixed, *flags.split()])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "rate", "share"),
    [
        ("--score score", "Scoring rate", 0.02),
        ("--prediction result --score score", "Selection rate", 0.02),
        ("--score score --min-share 0", "Scoring rate", 0),
    ],
)
def test_the_three_tables_equal_pandas(hiring, tmp_path, capsys, flags, rate, share):
    assert nyc_144(hiring, tmp_path, f"--sensitive race --sensitive mf --unknown Declined {flags}") == 0
    selected = hiring["score"] > hiring["score"].median() if rate == "Scoring rate" else hiring["result"] == "hired"
    known = pd.DataFrame(
        {"Sex": hiring["mf"], "Race or ethnicity": hiring["race"].replace({"Declined": None, FORMULA: f"'{FORMULA}"})}
    )
    page, printed = (tmp_path / "out/nyc-144.html").read_text(encoding="utf-8"), capsys.readouterr().out
    for name, columns in (("sex", ["Sex"]), ("race", ["Race or ethnicity"]), ("intersections", list(known))):
        ours = pd.read_csv(tmp_path / f"out/nyc-144-{name}.csv", index_col=columns)
        expected = selected.groupby([known[column] for column in columns]).agg(["size", "sum", "mean"])
        counted = expected["mean"].where(expected["size"] >= share * len(hiring))
        expected["ratio"] = counted / counted.max()
        assert ours.columns[2] == rate
        assert ours[:-1].sort_index().iloc[:, :4].to_numpy() == pytest.approx(expected.to_numpy(), nan_ok=True)
        assert ours["Applicants"].iloc[-1] == known[columns].isna().any(axis=1).sum()
        assert all(f"{each:.3f}" in page and f"{each:.3f}" in printed for each in expected["ratio"].dropna())
    assert "independent auditor" in page
    assert "=1+1&lt;b&gt;" in page
    assert ("Under 2% of the data" in page) == bool(share)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--score score --sensitive race", "needs --sensitive twice"),
        ("--score score --sensitive race --sensitive quarter", "Cannot tell which of 'race', 'quarter' is sex"),
        ("--score score --sensitive race --sensitive mf --reference race=White", "Remove --reference"),
        ("--score score --sensitive race --sensitive mf --sample-weight y", "Remove --sample-weight"),
        ("--score score --sensitive race --sensitive mf --min-share 0.05", "only a category under 2%"),
        ("--score score --sensitive race --sensitive mf --min-group-size 5", "Remove --min-group-size"),
        ("--prediction track --sensitive race --sensitive mf", "which of 'A', 'B' means that a person was selected"),
        ("--prediction rejected --sensitive race --sensitive mf", "which of 0, 1 means that a person was selected"),
    ],
)
def test_what_would_make_the_tables_wrong_is_refused(hiring, tmp_path, capsys, flags, message):
    assert nyc_144(hiring, tmp_path, flags) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_an_earlier_table_is_not_replaced(hiring, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/nyc-144-sex.csv").write_text("signed")
    assert nyc_144(hiring, tmp_path, "--score score --sensitive race --sensitive mf") == 2
    assert (tmp_path / "out/nyc-144-sex.csv").read_text() == "signed"
