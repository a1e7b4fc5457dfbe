"""Reasons, by a column's name or in a lender's own words, with the applicant's values."""

import html
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import borrowers, debtors, in_chromium, noticed, quick, run
from sklearn.base import clone

from fairgenml import InputError

X, Y, S = debtors(3_000)
X.loc[X.index % 10 == 0, "bureau"], Y[X.index % 10 == 0] = np.nan, 0
HOSTILE = '=1+1, <script>document.title="ran"</script> é'
WORDING = {"debt": HOSTILE, "bureau": ("Low bureau score", "No credit file"), "job": "Kind of work"}


@pytest.fixture(scope="module")
def scorecard():
    settings = {"learners": ["additive"], "favourable_label": 1, "alpha": 0, "max_evaluations": 1}
    return quick(**settings).fit(X.assign(id=range(len(X))), Y, S)


@pytest.fixture
def files(scorecard, tmp_path):
    scorecard.save(tmp_path / "model.fgml")
    X[:200].to_csv(tmp_path / "rows.csv", index=False)
    lines = [(name, *text) if isinstance(text, tuple) else (name, text, None) for name, text in WORDING.items()]
    pd.DataFrame(lines, columns=["column", "wording", "if_blank"]).to_csv(tmp_path / "wording.csv", index=False)
    return tmp_path


def test_reasons_are_the_columns_that_harm_the_favourable_outcome(of_default):
    X, y, s = borrowers(2_000)
    rows = pd.DataFrame([[3, -1, 0, -1, 0], [1, -3, 0, 2, 0]], ["ann", "bob"], X.columns)
    reasons = of_default.reasons(rows, top=2)
    assert reasons.to_dict("index") == {
        "ann": {"reason_1": "debt", "reason_2": "income"},
        "bob": {"reason_1": "income", "reason_2": "history"},
    }
    many = of_default.reasons(rows, top=7).loc["ann"].tolist()
    assert "history" not in many
    assert many[4:] == [None] * 3
    repaid = clone(of_default).set_params(favourable_label="repaid", pos_label="repaid")
    assert repaid.fit(X, y.map({0: "repaid", 1: "default"}), s).reasons(rows, top=2).equals(reasons)


def test_reasons_say_what_they_assume_and_refuse_a_bad_count(model, loans):
    X, y, s = borrowers(2_000)
    with noticed("The reasons are those against 1"):
        assert quick(max_evaluations=1, cv=2).fit(X, y.to_numpy(), s).reasons(X[:2]).shape == (2, 4)
    assert model.reasons(loans.X[:0]).shape == (0, 4)
    for top in (0, 1.5, True):
        with pytest.raises(InputError, match="top must be a whole number"):
            model.reasons(loans.X, top)


def test_a_column_called_base_is_told_from_the_base():
    X, y, s = borrowers(2_000)
    named = X.rename(columns={"debt": "base"})
    model = quick(favourable_label=0, max_evaluations=1).fit(named, y, s)
    with noticed("'base' is called 'base_'"):
        table = model.contributions(named[:9])
    assert (table["base"].nunique(), table["base_"].nunique()) == (1, 9)
    assert model.reasons(dict.fromkeys(named, 0) | {"base": 4}, 1).iloc[0, 0] == "base"


def test_the_command_line_writes_the_same_reasons(tmp_path, capsys):
    X, y, s = borrowers(2_000)
    named = X.rename(columns={"debt": "=debt"})
    model = quick(favourable_label=0, max_evaluations=1).fit(named, y, s)
    model.save(tmp_path / "model")
    named[:50].assign(reason_2=0).to_csv(tmp_path / "rows.csv", index=False)
    given = ("predict", tmp_path / "model", tmp_path / "rows.csv", "--out", tmp_path / "out.csv")
    assert run(*given, "--reasons 0") == run(*given, "--reasons 2 --id reason_2") == 2
    assert "--reasons must be a whole number" in capsys.readouterr().err
    assert run(*given, "--reasons 4") == 0
    written = pd.read_csv(tmp_path / "out.csv", keep_default_na=False).drop(columns=["prediction", "probability"])
    expected = model.reasons(named[:50]).map(lambda name: {None: "", "=debt": "'=debt"}.get(name, name))
    assert written.to_dict() == expected.to_dict()


def test_columns_that_share_a_wording_are_one_reason_with_the_sum_of_their_parts(scorecard):
    parts = scorecard.contributions(X)
    sums = pd.DataFrame({"Credit": parts["debt"] + parts["bureau"], "job": parts["job"]})
    with noticed("no wording for 'job'"):
        reasons = scorecard.reasons(X, wording={"debt": "Credit", "Bureau": " Credit "})
    assert reasons["reason_1"].tolist() == sums.idxmin(axis=1).astype(object).where(sums.min(axis=1) < 0, None).tolist()
    assert reasons.notna().sum(axis=1).tolist() == (sums < 0).sum(axis=1).tolist()
    lines = scorecard.reasons(X, wording={"debt": "Credit", "bureau": "Credit"}, details=True).query(
        "reason == 'Credit'"
    )
    assert lines["log_odds"].to_numpy() == pytest.approx(sums["Credit"][lines["row"]].to_numpy())
    assert lines["column"].tolist() == parts[["debt", "bureau"]].idxmin(axis=1)[lines["row"]].tolist()


def test_details_give_the_value_beside_the_typical_one_and_name_a_blank(scorecard):
    rows = pd.DataFrame({"debt": [70.25, 10, 10], "bureau": [800, np.nan, 900], "job": ["cook", "clerk", "clerk"]})
    lines = scorecard.reasons(rows.set_axis(["ann", "ann", "bob"]), wording=WORDING, details=True)
    assert list(lines) == ["row", "rank", "reason", "column", "value", "typical", "log_odds"]
    assert lines.iloc[:, :5].to_numpy().tolist() == [
        ["ann", 1, HOSTILE, "debt", 70.25],
        ["ann", 2, "Kind of work", "job", "cook"],
        ["ann", 1, "No credit file", "bureau", "(blank)"],
    ]
    debt, bureau = (pytest.approx(X[name].median(), rel=0.01) for name in ("debt", "bureau"))
    assert lines["typical"].tolist() == [debt, "clerk", bureau]
    assert (lines["log_odds"] < 0).all()
    alone = scorecard.reasons({"debt": 10, "bureau": None, "job": "clerk"}, wording=WORDING, details=True)
    assert alone[["reason", "value"]].to_numpy().tolist() == [["No credit file", "(blank)"]]
    assert (
        list(scorecard.reasons(rows[:0], details=True))
        == list(scorecard.reasons(rows[2:], details=True))
        == list(lines)
    )


@pytest.mark.parametrize(
    ("wording", "message"),
    [
        ({"det": "Debt"}, "'det', which is no column.*Did you mean 'debt'"),
        ({"debt": " "}, "The wording of 'debt'"),
        ({"debt": 3}, "The wording of 'debt'"),
        ({"debt": "Debt", "DEBT": "Loans"}, "two wordings"),
        (["Debt"], "must be a mapping"),
    ],
)
def test_a_mistaken_wording_is_refused(scorecard, wording, message):
    with pytest.raises(InputError, match=message):
        scorecard.reasons(X[:2], wording=wording)


def test_a_wording_may_spell_a_column_in_any_way_that_new_rows_may(model, loans):
    rows, spellings = loans.X[:50], {"debt_ratio": "Debt-Ratio", "credit_score": "credit score"}
    assert np.array_equal(model.predict(rows.rename(columns=spellings)), model.predict(rows))
    found = model.reasons(rows, wording={spelling: spelling for spelling in spellings.values()})
    by_name = model.reasons(rows).to_numpy().ravel()
    assert found.to_numpy().ravel().tolist() == [spellings.get(name, name) for name in by_name]
    assert set(found["reason_1"]) >= set(spellings.values())


def test_a_whole_wording_may_name_more_columns(scorecard):
    more = WORDING | {"id": "Unused", "savings": "Of another model"}
    pd.testing.assert_frame_equal(scorecard.reasons(X, wording=more), scorecard.reasons(X, wording=WORDING))


def test_a_file_as_a_spreadsheet_saves_it_is_the_mapping(scorecard, files):
    saved = "Column;Wording;If blank\r\njob ;Kind of work;\r\nid;;\r\nbureau;Low bureau score;No credit file\r\n;;\r\n"
    saved += 'debt;"' + HOSTILE.replace('"', '""') + '";\r\n'
    (files / "saved.csv").write_bytes(saved.encode("utf-8-sig"))
    for name in ("wording.csv", "saved.csv"):
        pd.testing.assert_frame_equal(scorecard.reasons(X, wording=files / name), scorecard.reasons(X, wording=WORDING))
    (files / "windows.csv").write_bytes(saved.encode("cp1252"))
    with pytest.raises(InputError, match="Save the wording as UTF-8"):
        scorecard.reasons(X, wording=files / "windows.csv")
    pd.read_csv(files / "wording.csv").replace(HOSTILE, "Debt").to_excel(files / "wording.xlsx", index=False)
    assert scorecard.reasons(X, wording=files / "wording.xlsx").equals(
        scorecard.reasons(X, wording=WORDING | {"debt": "Debt"})
    )
    (files / "bare.csv").write_text("debt,Debt\njob,Work\n")
    with pytest.raises(InputError, match="column"):
        scorecard.reasons(X, wording=files / "bare.csv")


def test_predict_writes_the_wording_as_text(scorecard, files):
    command = (
        "predict",
        files / "model.fgml",
        files / "rows.csv",
        "--details --encoding cp1252 --wording",
        files / "wording.csv",
        "--out",
    )
    for name in ("out.csv", "out.xlsx", "out.parquet"):
        assert run(*command, files / name) == 0
    first = scorecard.reasons(X[:200], wording=WORDING, details=True).query("rank == 1").set_index("row")
    written = pd.read_parquet(files / "out.parquet").loc[first.index]
    assert written["reason_1"].tolist() == first["reason"].tolist()
    assert written["reason_1_log_odds"].tolist() == pytest.approx(first["log_odds"].tolist())
    assert (written["reason_1_value"] == "(blank)").sum() == (first["reason"] == "No credit file").sum() > 0
    assert f"'{HOSTILE}" in pd.read_csv(files / "out.csv")["reason_1"].tolist()
    cells = [cell for row in openpyxl.load_workbook(files / "out.xlsx").active for cell in row if cell.value == HOSTILE]
    assert {cell.data_type for cell in cells} == {"s"}
    assert run(*command, files / "wording.csv", "--overwrite") == 2


def test_the_report_counts_the_reasons_and_shows_them_as_text(scorecard, tmp_path):
    rows, y, s = debtors(900, seed=1)
    rows.loc[:49, "bureau"] = np.nan
    result = scorecard.audit(rows, y, s, wording=WORDING, n_resamples=19)
    first = scorecard.reasons(rows[scorecard.predict(rows) == 0], wording=WORDING)["reason_1"].value_counts(
        normalize=True
    )
    counted = {row["reason"]: row for row in result.to_dict()["reasons"]["reasons"]}
    assert {reason: row["first"] for reason, row in counted.items()} == pytest.approx(first.to_dict())
    assert counted["No credit file"]["blank"] == counted["No credit file"]["given"] > 0
    shown = in_chromium(result.to_html(), tmp_path, "--dump-dom")
    assert "<title>Fairness audit</title>" in shown
    assert HOSTILE in map(html.unescape, re.findall(r"<th>([^<]*)</th>", shown))


def test_refused_rows_are_explained_though_they_would_not_pass_as_a_batch():
    rows, y, s = debtors(4_000)
    rows.loc[:39, "bureau"], y = np.nan, (rows.index >= 40) * (1 - (rows.index % 97 == 0))
    scorecard = quick(learners=["additive"], favourable_label=1, alpha=0, max_evaluations=1).fit(rows, y, s)
    scorecard = scorecard.with_threshold(0.6)
    refused = rows[scorecard.predict(rows) == 0]
    with pytest.raises(InputError, match="bureau"):
        scorecard.predict(refused)
    assert set(scorecard.reasons(refused, top=1, details=True)["value"]) == {"(blank)"}
    assert scorecard.audit(rows, y, s, n_resamples=19).to_dict()["reasons"]["reasons"][0]["blank"] == pytest.approx(1)


def test_fit_checks_the_wording_before_it_searches(files, capsys):
    X.assign(y=Y, sex=S).to_csv(files / "all.csv", index=False)
    command = "fit", files / "all.csv", "--target y --favourable 1 --sensitive sex --max-evaluations 1 --wording"
    (files / "typo.csv").write_text("column,wording\ndet,Debt\n")
    assert run(*command, files / "typo.csv", "--out", files / "result") == 2
    assert "Did you mean 'debt'" in capsys.readouterr().err
    assert not (files / "result").exists()
    assert run(*command, files / "wording.csv", "--out", files / "result") == 0
    assert "Low bureau score" in (files / "result/report.html").read_text(encoding="utf-8")
