"""Heritage Health may not be shared, so these tests generate a table of its shape."""

import pandas as pd
import pytest
from helpers import heritage_members

from fairgenml import InputError
from fairgenml.datasets import load_heritage_health
from fairgenml.study import run_experiment
from fairgenml.study._datasets import load_dataset


@pytest.fixture
def members():
    return heritage_members()


@pytest.mark.parametrize("saved_as", [{}, {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"}])
def test_rows_label_ages_and_features(members, tmp_path, saved_as):
    members.to_csv(tmp_path / "health.csv", index=False, **saved_as)
    X, y, s = load_heritage_health(tmp_path)
    kept = members.query("YEAR_t == 'Y3' and age_MISS == 0 and sexMISS == 0").reset_index(drop=True)
    pd.testing.assert_frame_equal(X, kept[["no_Claims", "no_Providers"]], check_dtype=False)
    assert y.tolist() == (kept["CharlsonIndexI_max"] > 0).tolist()
    assert s["age"].nunique() == 9
    assert (s["age"] == "20-29").tolist() == (kept["age_25"] == 1).tolist()


def test_what_is_wrong_with_a_copy_is_named(members, tmp_path):
    with pytest.raises(InputError, match="may not be shared"):
        load_heritage_health(tmp_path)
    for table, message in (
        (members.drop(columns="age_45"), "age_45"),
        (members.assign(age_45=1), "exactly one of age_05"),
        (members.assign(YEAR_t="Y1"), "no row with YEAR_t = Y3"),
    ):
        table.to_csv(tmp_path / "copy.csv", index=False)
        with pytest.raises(InputError, match=message):
            load_heritage_health(tmp_path / "copy.csv")


def test_an_experiment_can_name_it(members, tmp_path):
    members.to_csv(tmp_path / "health.csv", index=False)
    config = {"test_size": 0.5, "datasets": {"heritage_health": {"path": str(tmp_path)}}, "setups": ["lightgbm"]}
    [row] = run_experiment(config, tmp_path / "out", verbose=False).to_dict("records")
    assert row["status"] == "ok"
    assert row["dp"] > 0.2


def test_it_can_be_prepared_as_song_et_al_do(members, tmp_path):
    kept = members.query("YEAR_t == 'Y3' and age_MISS == 0 and sexMISS == 0")
    members.assign(rare=members.index.isin(kept.index[: len(kept) // 20]) * 7).to_csv(
        tmp_path / "health.csv", index=False
    )
    X, _, s = load_heritage_health(tmp_path, binarise=True, with_sex=True)
    assert list(X) == ["no_Claims", "no_Providers"]
    assert X["no_Claims"].tolist() == (kept["no_Claims"] > kept["no_Claims"].median()).tolist()
    assert (s["sex"] == "male").tolist() == (kept["sexMALE"] == 1).tolist()
    task = load_dataset("heritage_health", {"path": ".", "binarise": True, "sensitive": ["age", "sex"]}, tmp_path)
    assert (task.data.X.equals(X), list(task.data.s)) == (True, ["age", "sex"])
