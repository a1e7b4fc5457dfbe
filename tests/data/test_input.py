import datetime

import numpy as np
import pandas as pd
import pytest
from helpers import Moody, noticed, quick

from fairgenml import Evolution, FairGenMLWarning, InputError
from fairgenml._errors import Remarks
from fairgenml.data._rows import Rows
from fairgenml.data._training import check_training_data


def checked(X, y, s, **settings):
    return check_training_data(Rows(X, y, s), Remarks(), **settings)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y, s: (X, y[:-1], s), "different numbers of rows: X has 3,000, y has 2,999"),
        (lambda X, y, s: (X, y, s[::-1]), "indexes of X and s differ"),
        (lambda X, y, s: (X, y * 0, s), "only one class"),
        (lambda X, y, s: (X, y + (X["age"] > 50), s), "has 3 classes"),
        (lambda X, y, s: (X, y.mask(y.index == 7), s), "missing .* in 1 of 3,000 rows, first at index 7"),
        (lambda X, y, s: (X, y, ["all"] * len(y)), "a single group, 's=all'"),
        (lambda X, y, s: (X, y, "age"), r"'age' has \d+ distinct numbers. Cut it into groups"),
        (lambda X, y, s: (X, y, ["sex", "ethnicty"]), "Did you mean 'ethnicity'"),
        (lambda X, y, s: (X, y, None), "needs the sensitive attributes"),
        (lambda X, y, s: (X, y, X["application_id"].map("p{}".format)), "3,000 groups; the limit is 1,000"),
        (lambda X, y, s: (X.assign(approved=y), y, s), "still holds the outcome"),
        (lambda X, y, s: (X[["sex", "application_id"]], y, s), "No column of X is left"),
        (lambda X, y, s: (X.rename(columns={"age": "income"}), y, s), "several columns named 'income'"),
        (lambda X, y, s: (np.zeros((len(y), 10_001), bool), y, s), "10,001 columns; the limit is 10,000"),
    ],
)
def test_data_that_cannot_be_meant_is_refused_before_any_fit(loans, tmp_path, spoil, message):
    with pytest.raises(InputError, match=message):
        quick(learners=[Moody(log=str(tmp_path / "log"))]).fit(*spoil(*loans))
    assert not (tmp_path / "log").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": 1.5}, "alpha must be a number from 0 to 1"),
        ({"time_budget": -1}, "time_budget must be"),
        ({"max_evaluations": None}, "would not end"),
        ({"cv": 1}, "cv must be a whole number of at least 2"),
        ({"cv": [(range(2000), range(1000, 3000))]}, "tests rows that it trains on"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"learners": ["lightgmb"]}, "Did you mean 'lightgbm'"),
        ({"learners": [(Moody(), {"c": (1, 2)})]}, "no parameter 'c'. Did you mean 'C'"),
        ({"learners": [(Moody(), {"C": (2, 1)})]}, "Give a list of choices, a range"),
        ({"constraints": {"pd": 0.1}}, "not a metric"),
        ({"constraints": {"dp_ratio": 80}}, "from 0 to 1, not 80"),
        ({"constraints": {"selection_rate": (0.3, 0.2)}}, "is empty"),
        ({"constraints": {("dp", "race"): 0.1}}, "'race', which is not a sensitive attribute"),
        ({"fairness_metrics": ["mcc"]}, "belongs in performance_metrics"),
        ({"pos_label": "yes"}, "the classes are 0, 1"),
        ({"bins": {"age": [25]}}, "not a sensitive attribute"),
        ({"exclude": ["incme"]}, "Did you mean 'income'"),
        ({"min_group_size": 5000}, "No fairness metric is defined"),
    ],
)
def test_impossible_settings_are_refused(loans, settings, message):
    with pytest.raises(InputError, match=message):
        quick(**settings).fit(*loans)


def test_evolution_checks_its_settings():
    with pytest.raises(InputError, match="elite_size must be a whole number from 0 to 4"):
        Evolution(population_size=5, elite_size=5)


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


def test_identifiers_and_constants_are_set_aside_but_not_distinct_measurements(loans):
    rng = np.random.default_rng(0)
    X = loans.X.assign(name=[f"p{row}" for row in loans.X.index], bank="ours", cents=rng.choice(10**9, 3000, False))
    with noticed("'application_id', 'name', because such a column tells people apart"):
        withheld = checked(X, *loans[1:], use_sensitive=True).withheld
    assert withheld == {"application_id": "identifier", "name": "identifier", "bank": "constant", "applied_on": "date"}


def test_each_edge_starts_a_band(loans):
    groups = checked(loans.X, loans.y, "age", bins={"age": [25, 61]}).groups
    assert groups.levels == {"age": ["<25", "25 to <61", ">=61"]}
    assert groups.of_rows().tolist() == ((loans.X["age"] >= 25) * 1 + (loans.X["age"] >= 61)).tolist()


def test_rows_of_unknown_group_are_trained_on_and_form_no_group(loans):
    s = loans.s.assign(sex=loans.s["sex"].mask(loans.s.index < 300))
    with noticed("300 of 3,000 rows lack a sensitive value"):
        fitted = quick().fit(loans.X, loans.y, s)
    groups = {cell["group"]: cell for cell in fitted.best_genome_["kept_by_group"]}
    assert len(groups) == 5
    assert sum(groups["unknown group"]["rows"]) == 300
    assert fitted.instance_mask_[:300].any()


@pytest.mark.parametrize(("no", "yes"), [(False, True), ("no", "yes"), (-1, 1), (0.0, 1.0), ("N", "Y")])
def test_obvious_labels_come_back_as_given(loans, no, yes):
    y = np.where(loans.y, yes, no)
    fitted = quick(max_evaluations=1).fit(loans.X, y, loans.s)
    assert not any("positive class" in notice for notice in fitted.notices_)
    assert fitted.classes_.tolist() == [no, yes]
    assert type(fitted.predict(loans.X).tolist()[0]) is type(yes)
    assert (fitted.predict(loans.X) == y).mean() > 0.7


def test_the_positive_class_may_come_first(loans):
    y = loans.y.map({1: "approved", 0: "refused"})
    assert checked(loans.X, y, loans.s).labels.names == ("approved", "refused")
    named, plain = quick(pos_label="approved").fit(loans.X, y, loans.s), quick().fit(*loans)
    assert np.array_equal(named.predict_proba(loans.X)[:, 0], plain.predict_proba(loans.X)[:, 1])
    assert np.array_equal(named.predict(loans.X) == "approved", named.predict_proba(loans.X)[:, 0] >= named.threshold_)


def test_the_type_in_which_a_column_comes_does_not_matter(loans):
    other = loans.X.assign(
        occupation=loans.X["occupation"].astype("category"),
        income=loans.X["income"].astype(str),
        late_payments=loans.X["late_payments"].astype("Int64"),
        credit_score=loans.X["credit_score"].astype("Float64"),
        part_time=loans.X["part_time"].astype(object),
        applied_on=loans.X["applied_on"].map(lambda day: datetime.date(day.year, day.month, day.day)),
    )
    assert checked(other, *loans[1:]).reading() == checked(*loans).reading()
    assert np.array_equal(checked(loans.X.to_numpy(), *loans[1:]).matrix, checked(*loans).matrix, equal_nan=True)


def test_spellings_are_merged_with_a_notice(loans):
    def respell(column):
        return column.mask(column.index % 7 == 0, column.str.upper() + " ")

    X, y = loans.X.assign(district=respell(loans.X["district"])), respell(loans.y.map({0: "no", 1: "yes"}))
    remarks = Remarks()
    data = check_training_data(Rows(X, y, loans.s.assign(sex=respell(loans.s["sex"]))), remarks)
    assert sum("count as one value" in each for each in remarks) == 3
    assert data.reading() == checked(*loans).reading()


def test_a_number_column_with_stray_words_stays_numbers(loans):
    X = loans.X.assign(income=loans.X["income"].astype(object).mask(loans.X.index < 5, "see notes"))
    with noticed(r"'income' holds numbers, so 5 cell\(s\) with other text count as missing\.$"):
        data = checked(X, *loans[1:])
    assert {column.name: column.kind for column in data.columns}["income"] == "number"


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["lightgbm", "logistic_regression", "random_forest"])
def test_predict_matches_by_name_takes_the_unseen_and_ignores_the_batch(loans, new_loans, learner):
    fitted = quick(learners=[learner], max_evaluations=1).fit(*loans)
    X = new_loans.X[:40].copy()
    X.loc[3, "occupation"], X.loc[4, "district"], X.loc[5, "income"] = "astronaut", None, np.nan
    with pytest.warns(FairGenMLWarning, match="'occupation' holds categories that were not learned"):
        together = fitted.predict_proba(X)
    assert np.array_equal(together, np.vstack([fitted.predict_proba(X[row : row + 1]) for row in range(len(X))]))
    assert np.array_equal(together, fitted.predict_proba(X[X.columns[::-1]].assign(extra=1)))
    assert np.array_equal(together, fitted.predict_proba(X.assign(purpose=X["purpose"].str.upper())))
    assert fitted.predict_proba(X[:0]).shape == (0, 2)
    with pytest.raises(InputError, match=r"needs the column.*'income'.*Did you mean 'incomes'"):
        fitted.predict(X.rename(columns={"income": "incomes"}))
