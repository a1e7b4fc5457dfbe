"""Columns that should not be learned, and rows that belong together."""

import numpy as np
import pandas as pd
import pytest
from helpers import debtors, noticed, quick
from sklearn.metrics import matthews_corrcoef, roc_auc_score
from sklearn.model_selection import KFold

from fairgenml import InputError, datasets
from fairgenml._errors import Remarks
from fairgenml.data._rows import Rows
from fairgenml.data._training import check_training_data
from fairgenml.evaluation._folds import make_folds

X, Y, S = debtors()
ROWS = len(X)


def draw(*values):
    return np.random.default_rng(1).choice(values, ROWS)


def days(start, span):
    return pd.Series(pd.Timestamp(start) + pd.to_timedelta(np.random.default_rng(1).integers(span, size=ROWS), "D"))


def checked(table, y=Y, s=S, groups=None, **settings):
    return check_training_data(Rows(table, y, s, groups=groups), Remarks(), **settings)


NOT_LEARNED = {
    "sensitive": {
        "salutation": S.map({"F": "a", "M": "b"}).mask(S.index < 60, "c"),
        "voice_pitch": (S == "F") + np.random.default_rng(1).normal(0, 0.2, ROWS),
    },
    "protected": {
        "ethnicity": draw("a", "b"),
        "CoApplicantSex": draw(1, 2),
        "asian": draw(0, 1),
        "race_Black": draw(True, False),
        "religious_affiliation": draw(*range(9)),
        "x7": draw("White", "Black", "Asian", "Other"),
        "x8": draw("Mr.", "Mrs.", "Miss"),
        "x9": draw("male : single", "female : married"),
    },
    "date": {
        "applied_on": days("2022-01-01", 700),
        "decision_date": days("2000-01-01", 8_000).dt.strftime("%Y-%m-%d"),
        "x1": days("2000-01-01", 8_000).sort_values(ignore_index=True),
        "app_dt": days("2022-01-01", 700).dt.strftime("%Y%m%d").astype(int),
        "x2": days("2022-01-01", 700).dt.strftime("%Y-%m"),
        "application_month": draw(*range(30)),
        "week": np.arange(ROWS) // 20,
    },
    "identifier": {"surname": draw(*(f"name{each}" for each in range(60)))},
    "free text": {"remark": [f"remark {each // 2}" for each in np.random.default_rng(1).permutation(ROWS)]},
}
LEARNED = {
    "age": draw(*range(18, 80)),
    "marital_status": draw("single", "married"),
    "date_of_birth": days("2001-01-01", 1_500),
    "x3": days("1950-01-01", 18_000),
    "account_opened": days("2020-01-01", 1_000),
    "month": draw(*range(1, 13)),
    "colour": draw("white", "black"),
    "sex_offences": draw(0, 1),
    "pct_hispanic": np.random.default_rng(1).random(ROWS),
    "white_collar": draw(0, 1),
    "days_since_application": draw(*range(900)),
    "essex": draw(0, 1),
    "branch_id": draw(*range(100)),
    "admission_type_id": draw(*range(8)),
    "number_of_accounts": draw(*range(30)),
}


def test_each_column_is_withheld_for_its_reason_and_ordinary_ones_stay():
    odd = {name: values for columns in NOT_LEARNED.values() for name, values in columns.items()}
    data = checked(X.assign(**odd, **LEARNED))
    assert data.withheld == {name: reason for reason, columns in NOT_LEARNED.items() for name in columns}
    assert data.clusters is None


def test_use_sensitive_lets_in_the_columns_that_it_names():
    table = X.assign(sex=S, ethnicity=draw("a", "b"), applied_on=days("2022-01-01", 700))
    for allowed, withheld in (
        (["ethnicity"], "sex applied_on"),
        (["sex", "applied_on"], "ethnicity"),
        (True, "applied_on"),
    ):
        assert list(checked(table, use_sensitive=allowed).withheld) == withheld.split()
    assert "applied_on" not in checked(table, monotone={"applied_on": 1}).withheld
    with pytest.raises(InputError, match="use_sensitive names 'gender', which is not a column"):
        checked(table, use_sensitive=["gender"])
    with pytest.raises(InputError, match="through 'sex', which train_on_groups=False forbids"):
        quick(use_sensitive=["sex"], train_on_groups=False).fit(table, Y, S)


def test_a_title_and_an_ethnicity_change_no_decision():
    table = X.assign(title=S.map({"F": "Ms", "M": "Mr"}).mask(S.index < 5, "Dr"), ethnicity=draw("a", "b"))
    with noticed("Withheld from the learners: 'title'"):
        model = quick(max_evaluations=1).fit(table, Y.mask((table["ethnicity"] == "a") & (S == "M"), 1), S)
    assert np.array_equal(model.predict_proba(table), model.predict_proba(X))


def test_a_column_of_many_values_that_tells_one_small_group_stays():
    rng = np.random.default_rng(0)
    race = rng.choice(["White", "Black", "Asian"], 4_000, p=[0.6, 0.3, 0.1])
    born_in = np.where(race == "Asian", 3 * rng.integers(5, 15, 4_000), 3 * rng.integers(20, size=4_000) + 1)
    table = pd.DataFrame({"as_text": [f"c{each}" for each in born_in], "as_code": born_in})
    table["language"] = (race == "Asian") ^ (rng.random(4_000) < 0.01)
    assert checked(table, rng.integers(2, size=4_000), race).withheld == {"language": "sensitive"}


@pytest.mark.parametrize(("name", "as_text"), [("patient_id", False), ("x1", False), ("x1", True)])
def test_a_repeated_patient_number_is_not_learned_and_keeps_its_rows_together(name, as_text):
    rng, who = np.random.default_rng(0), np.repeat(np.arange(600), 6)
    number = pd.Series((100_000 + 7 * rng.permutation(600))[who])
    table = pd.DataFrame({name: "P" + number.astype(str) if as_text else number, "a": rng.normal(size=3_600)})
    table["height"] = rng.normal(170, 9, 600)[who]
    y = (2 * rng.normal(size=600)[who] + table["a"] + 0.7 * rng.normal(size=3_600) > 0) * 1
    model = quick(learners=["lightgbm"], max_evaluations=1)
    model.fit(table[:2_400], y[:2_400], rng.choice(["F", "M"], 600)[who[:2_400]])
    assert model.best_genome_["columns"] == ["a", "height"]
    assert model.best_scores_["auc"] < roc_auc_score(y[2_400:], model.predict_proba(table[2_400:])[:, 1]) + 0.06


def test_a_measurement_that_is_each_persons_own_stays_and_keeps_their_rows_together():
    who = np.repeat(np.arange(300), 4)
    data = checked(X.assign(salary=np.random.default_rng(0).lognormal(10, 0.5, 300)[who]), s=S.to_numpy()[who])
    assert (data.withheld, data.clusters.tolist()) == ({}, who.tolist())


def test_the_column_that_is_given_as_groups_is_not_learned_and_must_be_given_again():
    school = draw(*range(12))
    table = X.assign(
        school=[f"school {each}" for each in school], pupils=np.array([310, 95, 1200] * 4)[school] + school
    )
    model = quick(max_evaluations=1).fit(table, Y, S, groups=school)
    assert "Columns withheld beforehand: 'school' (groups)\n" in model.explain()
    assert checked(X.assign(site=school), groups=school).withheld == {"site": "groups"}
    for again in (model.from_front, model.from_trial):
        with pytest.raises(InputError, match="Pass the same groups="):
            again(0, table, Y, S)
        assert "school" not in again(0, table, Y, S, groups=school).best_genome_["columns"]


def test_copied_rows_stay_in_one_fold():
    rows, (new, truth, _) = np.tile(np.arange(600), 4), debtors(5_000, 1)
    copied = [each.iloc[rows].reset_index(drop=True) for each in (X, Y, S)]
    with noticed("1,800 of 2,400 rows are copies"):
        model = quick(learners=["lightgbm"], max_evaluations=1).fit(*copied)
    assert model.best_scores_["mcc"] < matthews_corrcoef(truth, model.predict(new)) + 0.06
    folds = make_folds(KFold(3, shuffle=True, random_state=0), checked(*copied), copied[0], 0)[0]
    assert not any(set(rows[train]) & set(rows[test]) for train, test in folds)
    assert sum(len(test) for _, test in folds) == len(rows)


@pytest.mark.parametrize("name", ["adult", "credit", "bank", "german", "census"])
def test_real_tables_lose_only_their_attributes(real_data, name):
    table, y, s = (each[:40_000] for each in getattr(datasets, f"load_{name}")())
    data = checked(table, y, s)
    assert (data.withheld, data.clusters) == (dict.fromkeys(s, "sensitive"), None)
