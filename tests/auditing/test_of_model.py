"""The audit of a fitted model: what it takes from the fit, and what it says of the rows."""

import json
import warnings

import numpy as np
import pytest
from audit_helpers import FOUR_FIFTHS
from helpers import borrowers, page_of, quick
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from fairgenml import FairGenMLWarning, InputError, audit


def test_a_models_audit_takes_the_same_settings(loans, new_loans):
    model = quick(constraints={("dp_ratio", "sex"): 0.8, "eo": 0.3}, max_evaluations=1).fit(*loans)
    X, _, s = (part[:3_000] for part in new_loans)
    settings = {
        "reference": {"sex": "female"},
        "sample_weight": X["age"],
        "period": X["applied_on"].dt.year,
        "min_share": 0.2,
    }
    with pytest.warns(FairGenMLWarning, match="The model's bound on 'eo' was not checked"):
        ours = model.audit(X, n_resamples=19, **settings)
    plain = audit(None, model.predict(X), s, model.predict_proba(X)[:, 1], n_resamples=19, **settings)
    assert ours.by_group.equals(plain.by_group)
    assert ours.by_period.equals(plain.by_period)
    assert [check["period"] for check in ours.to_dict()["bounds"]] == [None, None, "2024"]
    assert not ours.constraints_met
    assert "eo <= 0.3 was NOT checked: it needs the outcomes" in repr(ours)
    assert "The winning pipeline" in page_of(ours)
    y = new_loans.y[:3_000]
    reordered, fewer = (model.audit(X, y, names, n_resamples=19).to_dict() for names in (["ethnicity", "sex"], ["sex"]))
    assert (len(reordered["bounds"]), reordered["alarms"]) == (2, [])
    assert [check["constraint"] for check in fewer["bounds"] if not check["unchecked"]] == ["dp_ratio[sex] >= 0.8"]
    assert "bound on 'eo' was not checked" in fewer["alarms"][0]


def test_a_model_that_was_fitted_with_weights_is_not_audited_without():
    (X, y, s), (new, truth, groups) = borrowers(500), borrowers(500, 1)
    model = quick(max_evaluations=1, cv=2).fit(X, y, s["sex"], 1 + X.index % 3)
    with pytest.raises(InputError, match="sample_weight=1"):
        model.audit(new, truth, groups["sex"])
    unweighted = model.audit(new, truth, groups["sex"], sample_weight=1, n_resamples=19)
    assert unweighted.summary.loc["accuracy", "value"] == pytest.approx(model.score(new, truth))


def test_a_models_audit_takes_the_persons_that_fit_did_or_warns_once():
    (X, y, s), (new, truth, groups) = borrowers(600), borrowers(600, 1)
    model = quick(max_evaluations=1, cv=2).fit(X, y, s["sex"], groups=X.index // 3)

    def persons_and_warnings(table, **settings):
        with warnings.catch_warnings(record=True, action="always") as caught:
            result = model.audit(table, truth, groups["sex"], n_resamples=19, **settings)
        return result.to_dict()["persons"], sum("groups=" in str(each.message) for each in caught)

    assert persons_and_warnings(new) == (None, 1)
    assert persons_and_warnings(new, groups=new.index // 3) == (200, 0)
    model = quick(max_evaluations=1, cv=2).fit(X.assign(client_id=X.index // 3), y, s["sex"])
    assert persons_and_warnings(new.assign(client_id=np.where(new.index < 30, np.nan, new.index // 3))) == (220, 0)


def test_an_unseen_category_is_kept_for_the_report(model, new_loans):
    X = new_loans.X[:500].copy()
    X.loc[:99, "occupation"] = "astronaut"
    result = model.audit(X, new_loans.y[:500], n_resamples=19)
    assert sum("'occupation' holds categories" in notice for notice in json.loads(result.to_json())["notices"]) == 1


def test_auditing_the_training_rows_is_called_out(model, loans, audited):
    with pytest.warns(FairGenMLWarning, match="rows that the model was trained on"):
        model.audit(loans.X, loans.y, n_resamples=19)
    assert not any("trained on" in notice for notice in audited.notices)


def test_fit_takes_any_two_labels_until_a_result_depends_on_the_wanted_one():
    X, y, s = borrowers(600)
    y = y.map({0: "A", 1: "B"})
    with pytest.raises(InputError, match=r"For dp_ratio.*favourable_label"):
        quick(constraints=FOUR_FIFTHS).fit(X, y, s["sex"])
    model = quick(max_evaluations=1, cv=2).fit(X[:400], y[:400], s["sex"][:400])
    with pytest.raises(InputError, match="favourable_label"):
        model.reasons(X[:1])
    with pytest.warns(FairGenMLWarning, match="which people may not want"):
        assert "avoured" not in page_of(model.audit(X[400:], y[400:], s["sex"][400:], n_resamples=19))


def test_the_users_baseline_gets_the_columns_of_fit_and_its_errors_quote_nobody():
    (X, y, s), (new, truth, groups) = borrowers(600), borrowers(600, 1)
    settings = {"baseline": LogisticRegression(), "max_loss": {"auc": 0.2}, "favourable_label": 0}
    model = quick(max_evaluations=1, cv=2, **settings).fit(X, y, s["sex"])
    wider = new.join(groups).iloc[:, ::-1].rename(columns={"debt": "Debt"})
    result = model.audit(wider, truth, n_resamples=19)
    expected = LogisticRegression().fit(X, y).score(new, truth)
    assert result.baseline_summary.loc["accuracy", "value"] == pytest.approx(expected)
    assert result.constraints_met
    assert max(result.to_dict()["importances"], key=lambda row: row["baseline"])["column"] in ("debt", "income")
    wider["noise"] = wider["noise"].astype(object).mask(wider.index == 3, "ring applicant7")
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = model.audit(wider, truth, n_resamples=19)
    [said] = [str(each.message) for each in caught if "your baseline" in str(each.message)]
    assert "applicant7" not in said
    assert not result.constraints_met


@pytest.mark.parametrize("baseline", [("bureau", 600.0), LinearSVC()])
def test_a_baseline_that_gives_no_probabilities_is_not_held_to_them(baseline):
    X, y, s = borrowers(3_000)
    X["bureau"] = 650 - 40 * (X["debt"] - X["income"])
    model = quick(baseline=baseline, favourable_label=0, max_evaluations=1).fit(X[:2_000], y[:2_000], s[:2_000])
    result = model.audit(X[2_000:], y[2_000:], s[2_000:], n_resamples=19)
    assert result.baseline_summary.loc["auc", "value"] > 0.7
    assert np.isnan(result.baseline_summary.loc["brier", "value"])
    assert set(result.calibration["classifier"]) == {"model"}
    assert "The baseline gave no probabilities" in page_of(result)
