"""Columns that are not what they seem, and are withheld or named."""

import numpy as np
import pandas as pd
import pytest
from data_helpers import ROWS, S, X, Y, checked, draw, fit_once, people
from helpers import noticed, quick

from fairgenml import FairGenMLWarning, InputError, datasets
from fairgenml._errors import Remarks


def days(start, span):
    return pd.Series(pd.Timestamp(start) + pd.to_timedelta(np.random.default_rng(1).integers(span, size=ROWS), "D"))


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


def test_columns_that_are_or_repeat_an_attribute_are_withheld(loans):
    X = loans.X.assign(is_male=loans.X["sex"] == "male", gender=loans.X["sex"].str[0], years=loans.X["age"])
    s = pd.DataFrame({"sex": X["sex"], "band": pd.cut(X["age"], [0, 30, 50, 99])})
    with noticed("Withheld from the learners: 'sex', 'age', 'is_male', 'gender', 'years', because"):
        data = checked(X, loans.y, s)
    assert not {"sex", "age", "is_male"} & {column.name for column in data.columns}
    assert "sex" in {column.name for column in checked(X, loans.y, s, use_sensitive=True).columns}


def test_predictions_do_not_depend_on_sensitive_columns(model, new_loans):
    assert np.array_equal(
        model.predict_proba(new_loans.X), model.predict_proba(new_loans.X.drop(columns=new_loans.s.columns))
    )


def test_one_hot_attributes_change_no_decision():
    X, y, s = people()
    X = pd.get_dummies(X.assign(race=s["race"]))
    model = fit_once(X, y, s)
    as_a, as_b = (model.predict_proba(X.assign(race_A=a, race_B=not a, race_C=False)) for a in (True, False))
    assert (as_a == as_b).all()
    assert "'race_A' (sensitive), 'race_B' (sensitive), 'race_C' (sensitive)" in model.explain()
    assert "Sensitive columns as inputs: 'race_A'" in fit_once(X, y, s, use_sensitive=True).explain()


def test_whatever_the_attributes_determine_is_withheld():
    X, y, s = people()
    rng = np.random.default_rng(1)
    s["age"], s["race"] = rng.integers(18, 80, len(y)), s["race"].mask(rng.random(len(y)) < 0.1)
    derived = {
        "coarser": s["race"].map({"A": "x", "B": "y", "C": "x"}),
        "race_unknown": s["race"].isna(),
        "interaction": (s["race"] == "B") & (s["sex"] == "F"),
        "group_mean": y.groupby([s["race"], s["sex"]]).transform("mean"),
        "patchy": (s["race"] == "C").mask(rng.random(len(y)) < 0.2).astype(float),
        "asked_of_women": np.where(s["sex"] == "F", 1, np.nan),
        "from_middle_age": (s["age"] - 45) ** 2,
        "pensioner": s["age"] >= 67,
    }
    rare = np.arange(len(y)) % 300 == 0
    data = checked(X.assign(rare=rare, **derived), y, s, bins={"age": [40]})
    assert data.withheld == dict.fromkeys(derived, "sensitive")


def test_an_exact_age_that_tells_people_apart_determines_nothing():
    X, y, _ = people(300)
    X["owner"], age = X["b"] > 0, np.random.default_rng(1).uniform(18, 80, 300)
    person = np.repeat(np.arange(300), 6)
    table = X.iloc[person].reset_index(drop=True), y.to_numpy()[person], {"age": age[person]}
    assert not checked(*table, bins={"age": [40]}).withheld


def test_a_column_that_nearly_repeats_an_attribute_is_withheld_and_a_weak_proxy_is_not():
    X, y, s = people()
    rng, female = np.random.default_rng(1), s["sex"] == "F"
    X["title"] = np.where(female ^ (rng.random(len(y)) < 0.04), "Ms", "Mr")
    X["surname_score"] = (s["race"] == "B") + rng.normal(0, 0.2, len(y))
    X["height"] = rng.normal(-0.8 * female)
    X["town"] = rng.integers(100, size=len(y)).astype(str).astype(object) + "t"
    assert checked(X, y, s).withheld == {"title": "sensitive", "surname_score": "sensitive"}


@pytest.mark.parametrize(
    "leak",
    [
        lambda y, rng: y.map({0: "no", 1: "yes"}),
        lambda y, rng: y | (rng.random(len(y)) < 0.05),
        lambda y, rng: np.where(y, rng.random(len(y)), np.nan),
        lambda y, rng: y * (rng.random(len(y)) < 0.7) * rng.random(len(y)),
        lambda y, rng: y + rng.normal(0, 0.15, len(y)),
    ],
    ids=["as text", "nearly", "by being present", "in part", "as a number"],
)
def test_a_column_that_gives_the_outcome_away_is_named(leak):
    X, y, s = people()
    assert checked(X.assign(status=leak(y, np.random.default_rng(1))), y, s).leaks == ["status"]


def test_columns_that_together_give_the_outcome_away_are_named_and_open_the_report():
    X, _, s = people()
    y = (X["b"] > X["c"]) * 1
    with pytest.warns(FairGenMLWarning, match="together may give the outcome away. The strongest are '[bc]', '[bc]'"):
        model = fit_once(X[:900], y[:900], s[:900])
    page = model.audit(X[900:], y[900:], s[900:], n_resamples=19).to_html()
    assert "give the outcome away" in page.partition("<details")[0]


@pytest.mark.parametrize("name", ["adult", "credit", "bank", "german"])
def test_the_public_data_sets_raise_no_alarm(real_data, name):
    X, y, s = getattr(datasets, f"load_{name}")()
    few_values = X.loc[:, X.nunique() < 100]
    for table in (X, few_values):
        remarks = Remarks()
        data = checked(table, y, s, remarks=remarks)
        assert (data.leaks, "copies" in " ".join(remarks)) == ([], False)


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


@pytest.mark.parametrize("name", ["adult", "credit", "bank", "german", "census"])
def test_real_tables_lose_only_their_attributes(real_data, name):
    table, y, s = (each[:40_000] for each in getattr(datasets, f"load_{name}")())
    data = checked(table, y, s)
    assert (data.withheld, data.clusters) == (dict.fromkeys(s, "sensitive"), None)
