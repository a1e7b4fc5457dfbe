"""Heritage Health may not be shared, so these tests generate a table of its shape."""

import numpy as np
import pandas as pd
import pytest

from fairgenml import InputError
from fairgenml.datasets import load_heritage_health
from fairgenml.study import run_experiment

AGES = [f"age_{decade}5" for decade in range(9)] + ["age_MISS"]


@pytest.fixture
def members():
    rng, rows = np.random.default_rng(0), 3_000
    age, sex = rng.integers(0, 10, rows), rng.integers(0, 3, rows)
    claims = rng.poisson(2 + age)
    table = {"MemberID_t": np.arange(rows), "YEAR_t": rng.choice(["Y1", "Y2", "Y3", "Y3"], rows), "trainset": 1}
    table |= {"DaysInHospital": rng.poisson(0.4, rows), "no_Claims": claims, "no_Providers": rng.poisson(3, rows)}
    table |= {name: (age == code) * 1 for code, name in enumerate(AGES)}
    table |= {name: (sex == code) * 1 for code, name in enumerate(["sexMALE", "sexFEMALE", "sexMISS"])}
    charlson = rng.binomial(2, claims / (claims + 20))
    return pd.DataFrame(table | {"CharlsonIndexI_max": charlson, "CharlsonIndexI_ave": charlson / 2})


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
