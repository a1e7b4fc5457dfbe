"""The command `predict`."""

import pandas as pd
import pytest
from helpers import run

from fairgenml import load
from fairgenml.datasets import make_loans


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


@pytest.mark.slow
def test_details_come_beside_the_same_reasons(folder, tmp_path):
    command = ("predict", folder / "out/model.fgml", folder / "loans.csv", "--reasons 12 --out")
    assert run(*command, tmp_path / "plain.csv") == run(*command, tmp_path / "details.csv", "--details") == 0
    plain, details = pd.read_csv(tmp_path / "plain.csv"), pd.read_csv(tmp_path / "details.csv")
    assert details[plain.columns].equals(plain)
    assert plain["reason_1"].count() > plain["reason_12"].count()
    assert details["reason_3_log_odds"].isna().equals(plain["reason_3"].isna())
